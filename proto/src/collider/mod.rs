//! Colliders: the shapes of blocking objects, as player servers and clients mirror them.

mod changes;

use std::time::Duration;

pub use changes::{ColliderChanges, ColliderNews, MAX_NEWS_CHANGES};
use glam::{DMat3, DQuat, DVec3, IVec3};
use serde::{Deserialize, Serialize};

use crate::limits::MAX_COORDINATE_MM;
use crate::{EntityId, Layers, Pose, Position, Shape, Solid};

/// How far a blocking object's shape may reach from its position.
pub const MAX_COLLIDER_REACH_METRES: f32 = 64.0;

/// The most colliders in one [`Region`]. Of more, those with the lowest ids count.
pub const MAX_REGION_COLLIDERS: usize = 1024;

/// For how long a client's inputs may name a version of the colliders, once its server has sent the
/// next. It is the longest that a cheat can keep a door open.
pub const MAX_COLLIDER_LAG: Duration = Duration::from_millis(750);

/// Covers the rounding of a collider's corners, in millimetres.
const PADDING: f64 = 2.0;

/// All that a body needs to know of a blocking object.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Collider {
    /// The object's id.
    pub id: EntityId,
    /// Its position.
    pub position: Position,
    /// Its shape, already turned by its pose.
    pub solid: Solid,
    /// Its layers. Bodies ignore them, but no shot stops at an object that is in none.
    pub layers: Layers,
}

impl Collider {
    /// The collider of an object in the default layer.
    pub fn new(id: EntityId, pose: Pose, solid: Solid) -> Self {
        Self {
            id,
            position: pose.position,
            solid: solid.turned(pose.aim.rotation()),
            layers: Layers::DEFAULT,
        }
    }

    /// Whether its numbers are in range. Those of every valid blocking object are.
    #[doc(hidden)]
    pub fn is_valid(&self) -> bool {
        let Position { x, y, z } = self.position;
        let range = -MAX_COORDINATE_MM..=MAX_COORDINATE_MM;
        let solid = Solid {
            rotation: self.solid.rotation.normalize(),
            ..self.solid
        };
        [x, y, z].iter().all(|mm| range.contains(mm))
            && solid.validate().is_ok()
            && solid.reach() <= MAX_COLLIDER_REACH_METRES * 1.01
    }

    /// The shape's own axes, of unit length. They have the same bits on every platform.
    #[doc(hidden)]
    pub fn axes(&self) -> DMat3 {
        let [x, y, z, w] = self.solid.rotation.to_array().map(f64::from);
        DMat3::from_quat(DQuat::from_xyzw(x, y, z, w).normalize())
    }

    /// The lowest and the highest corner of a box that holds it.
    pub fn bounds(&self) -> (Position, Position) {
        let (core, radius) = match self.solid.shape {
            Shape::Sphere { radius } => (DVec3::ZERO, radius),
            Shape::Capsule {
                half_height,
                radius,
            } => (DVec3::Y * f64::from(half_height), radius),
            Shape::Box { half_extents } => (half_extents.as_dvec3(), 0.0),
        };
        let half = (self.axes().abs() * core + f64::from(radius)) * 1000.0 + PADDING;
        let centre = self.solid.center.as_dvec3() * 1000.0;
        let Position { x, y, z } = self.position;
        let corner = |offset: DVec3| {
            let corner = IVec3::new(x, y, z).saturating_add(offset.as_ivec3());
            Position::new(corner.x, corner.y, corner.z)
        };
        (corner(centre - half), corner(centre + half))
    }

    /// The regions that it counts in.
    #[doc(hidden)]
    pub fn regions(&self) -> impl Iterator<Item = Region> + use<> {
        let (low, high) = self.bounds();
        Region::between(low, high)
    }
}

/// A square of the world, of unlimited height, whose colliders are mirrored together. Regions are
/// counted from the world's zero, whatever its cells are.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Region {
    /// Its place along X.
    pub column: i16,
    /// Its place along Z.
    pub row: i16,
}

impl Region {
    /// The length of its side.
    pub const SIDE_MM: i32 = 32_000;

    /// The region that holds `position`.
    #[inline]
    pub fn of(position: Position) -> Self {
        let place = |mm: i32| {
            let mm = mm.clamp(-MAX_COORDINATE_MM, MAX_COORDINATE_MM);
            mm.div_euclid(Self::SIDE_MM) as i16
        };
        Self {
            column: place(position.x),
            row: place(position.z),
        }
    }

    /// The regions that the box from `low` to `high` touches, in order.
    #[inline]
    pub fn between(low: Position, high: Position) -> impl Iterator<Item = Self> {
        let (first, last) = (Self::of(low), Self::of(high));
        (first.column..last.column + 1)
            .flat_map(move |column| (first.row..last.row + 1).map(move |row| Self { column, row }))
    }

    /// Its first and its last millimetre, at height zero.
    #[inline]
    pub fn corners(self) -> (Position, Position) {
        let [x, z] = [self.column, self.row].map(|place| i32::from(place) * Self::SIDE_MM);
        let last = Self::SIDE_MM - 1;
        (Position::new(x, 0, z), Position::new(x + last, 0, z + last))
    }

    /// The three by three regions of which it is the middle, in order.
    pub fn block(self) -> [Self; 9] {
        std::array::from_fn(|index| Self {
            column: self.column.wrapping_add(index as i16 / 3 - 1),
            row: self.row.wrapping_add(index as i16 % 3 - 1),
        })
    }

    /// Where `other` is in its [`block`](Self::block), if it is.
    #[inline]
    pub fn place_of(self, other: Self) -> Option<usize> {
        let along = |from: i16, to: i16| usize::from(to.wrapping_sub(from).wrapping_add(1) as u16);
        let (column, row) = (along(self.column, other.column), along(self.row, other.row));
        (column < 3 && row < 3).then_some(column * 3 + row)
    }
}

#[cfg(test)]
mod tests {
    use glam::Vec3;

    use super::*;
    use crate::Aim;

    #[test]
    fn a_turned_door_on_a_corner_counts_in_the_regions_that_it_touches() {
        let regions = |yaw| {
            let pose = Pose {
                position: Position::new(-500, 0, 31_500),
                aim: Aim::from_degrees(yaw, 0.0),
                ..Pose::default()
            };
            let door = Collider::new(EntityId(1), pose, Solid::cuboid(Vec3::new(1.0, 1.0, 0.1)));
            Vec::from_iter(door.regions().map(|region| (region.column, region.row)))
        };
        assert_eq!(regions(0.0), [(-1, 0), (0, 0)]);
        assert_eq!(regions(90.0), [(-1, 0), (-1, 1)]);
        assert_eq!(regions(45.0), [(-1, 0), (-1, 1), (0, 0), (0, 1)]);
    }
}
