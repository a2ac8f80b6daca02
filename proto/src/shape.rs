//! Rays, layers and convex shapes, with closed-form tests that agree on every machine.

use std::ops::BitOr;

use glam::{Quat, Vec3};
use serde::{Deserialize, Serialize};

use crate::Position;

mod intersect;

/// The longest ray or query radius: more than the diagonal of the largest world.
pub const MAX_DISTANCE_METRES: f32 = 200_000.0;

/// How far a shape may reach from the position that it is attached to.
pub const MAX_REACH_METRES: f32 = 1000.0;

/// Why a ray or a shape is not valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum ShapeError {
    /// A direction that points nowhere.
    #[error("a direction must be finite and not zero")]
    Direction,
    /// A direction that was not normalised.
    #[error("a ray's direction must have length 1; `Ray::new` normalises it")]
    NotUnit,
    /// A distance that is negative, too long or not a number.
    #[error("a distance or radius must be from 0 to {MAX_DISTANCE_METRES} m")]
    Distance,
    /// A size that is negative, too large or not a number.
    #[error("a shape's sizes must not be negative, and it may reach at most {MAX_REACH_METRES} m")]
    Size,
    /// A rotation that is not one.
    #[error("a rotation must be a unit quaternion")]
    Rotation,
}

/// A set of up to 32 groups, which a game names. A query sees the entities that share one with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Layers(pub u32);

impl Layers {
    /// In no layer, so unseen by every spatial query.
    pub const NONE: Self = Self(0);
    /// The first layer, where entities are unless the game says otherwise.
    pub const DEFAULT: Self = Self(1);
    /// Every layer.
    pub const ALL: Self = Self(u32::MAX);

    /// Whether the two share a layer.
    #[inline]
    pub const fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Layers {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// A half-line of limited length.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ray {
    /// Where it starts.
    pub origin: Position,
    /// A unit vector.
    pub direction: Vec3,
    /// Its length, in metres.
    pub max_distance: f32,
}

impl Ray {
    /// A checked ray along `direction`, which may have any length but zero.
    pub fn new(origin: Position, direction: Vec3, max_distance: f32) -> Result<Self, ShapeError> {
        let unit = direction.as_dvec3().try_normalize();
        let ray = Self {
            origin,
            direction: unit.ok_or(ShapeError::Direction)?.as_vec3(),
            max_distance,
        };
        ray.validate().map(|()| ray)
    }

    /// The ray from one point to another. Between equal points it has no length.
    pub fn between(from: Position, to: Position) -> Self {
        let way = to.to_metres() - from.to_metres();
        Self {
            origin: from,
            direction: way.try_normalize().map_or(Vec3::X, |unit| unit.as_vec3()),
            max_distance: way.length() as f32,
        }
    }

    /// Checks a ray that was built field by field.
    pub fn validate(&self) -> Result<(), ShapeError> {
        if !self.direction.is_finite() || self.direction == Vec3::ZERO {
            Err(ShapeError::Direction)
        } else if !is_unit(self.direction.length_squared()) {
            Err(ShapeError::NotUnit)
        } else if !(0.0..=MAX_DISTANCE_METRES).contains(&self.max_distance) {
            Err(ShapeError::Distance)
        } else {
            Ok(())
        }
    }

    /// The point `distance` metres along it.
    #[inline]
    pub fn at(&self, distance: f32) -> Position {
        self.origin.offset(self.direction * distance)
    }

    /// The part of this ray that may touch what lies within `reach` of `position`, relative to
    /// that position. Small numbers keep a test as precise at 100 km as at arm's length.
    #[inline]
    #[doc(hidden)]
    pub fn approach(&self, position: Position, reach: f32) -> Option<Approach> {
        let axis = |to: i32, from: i32| (f64::from(to) - f64::from(from)) * 0.001;
        let origin = glam::DVec3::new(
            axis(self.origin.x, position.x),
            axis(self.origin.y, position.y),
            axis(self.origin.z, position.z),
        );
        let direction = self.direction.as_dvec3();
        let length = f64::from(self.max_distance);
        let reach = f64::from(reach) + 0.01;
        let nearest = (-origin.dot(direction) / direction.length_squared())
            .min(length)
            .max(0.0);
        if (origin + direction * nearest).length_squared() > reach * reach {
            return None;
        }
        let skipped = (nearest - reach).max(0.0);
        Some(Approach {
            origin: (origin + direction * skipped).as_vec3(),
            direction: self.direction,
            skipped,
            max_distance: self.max_distance,
        })
    }
}

fn is_unit(length_squared: f32) -> bool {
    (length_squared - 1.0).abs() < 1e-3
}

/// A ray as seen from a nearby position. Made by [`Ray::approach`].
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Approach {
    origin: Vec3,
    direction: Vec3,
    skipped: f64,
    max_distance: f32,
}

impl Approach {
    /// How far along the whole ray a sphere of `radius` first touches `solid`; zero if it starts
    /// in touch. A radius of zero is a plain raycast.
    #[inline]
    pub fn cast(&self, solid: &Solid, radius: f32) -> Option<f32> {
        let near = intersect::cast(solid, self.origin, self.direction, radius)?;
        let distance = (self.skipped + f64::from(near)) as f32;
        (distance <= self.max_distance).then_some(distance)
    }
}

/// A convex shape about its own centre. Sizes are in metres.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    /// A ball.
    Sphere {
        /// From its centre to its surface.
        radius: f32,
    },
    /// Every point within `radius` of a segment along Y.
    Capsule {
        /// Half the segment's length, without the round ends.
        half_height: f32,
        /// From the segment to the surface.
        radius: f32,
    },
    /// A box.
    Box {
        /// Half its size along each axis.
        half_extents: Vec3,
    },
}

/// A shape that is moved and turned within some frame of reference, such as an entity's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Solid {
    /// Its form and size.
    pub shape: Shape,
    /// Where its centre is.
    pub center: Vec3,
    /// How it is turned about its centre.
    pub rotation: Quat,
}

impl From<Shape> for Solid {
    fn from(shape: Shape) -> Self {
        Self {
            shape,
            center: Vec3::ZERO,
            rotation: Quat::IDENTITY,
        }
    }
}

impl Solid {
    /// A ball about the origin.
    pub fn sphere(radius: f32) -> Self {
        Shape::Sphere { radius }.into()
    }

    /// A capsule around the segment from `a` to `b`.
    pub fn capsule(a: Vec3, b: Vec3, radius: f32) -> Self {
        let half_height = a.distance(b) / 2.0;
        Self {
            shape: Shape::Capsule {
                half_height,
                radius,
            },
            center: a.midpoint(b),
            rotation: Quat::from_rotation_arc(Vec3::Y, (b - a).normalize_or(Vec3::Y)),
        }
    }

    /// A box about the origin.
    pub fn cuboid(half_extents: Vec3) -> Self {
        Shape::Box { half_extents }.into()
    }

    /// With its centre at `center`.
    #[must_use]
    pub fn at(self, center: Vec3) -> Self {
        Self { center, ..self }
    }

    /// Swung about the origin.
    #[inline]
    #[must_use]
    pub fn turned(self, rotation: Quat) -> Self {
        Self {
            shape: self.shape,
            center: rotation * self.center,
            rotation: rotation * self.rotation,
        }
    }

    /// The radius of a sphere about the origin that holds it, however it is turned.
    pub fn reach(&self) -> f32 {
        self.center.length()
            + match self.shape {
                Shape::Sphere { radius } => radius,
                Shape::Capsule {
                    half_height,
                    radius,
                } => half_height + radius,
                Shape::Box { half_extents } => half_extents.length(),
            }
    }

    /// Checks its sizes and rotation.
    pub fn validate(&self) -> Result<(), ShapeError> {
        let sizes = match self.shape {
            Shape::Sphere { radius } => Vec3::splat(radius),
            Shape::Capsule {
                half_height,
                radius,
            } => Vec3::new(radius, half_height, radius),
            Shape::Box { half_extents } => half_extents,
        };
        if !(sizes.cmpge(Vec3::ZERO).all() && self.reach() <= MAX_REACH_METRES) {
            Err(ShapeError::Size)
        } else if !is_unit(self.rotation.length_squared()) {
            Err(ShapeError::Rotation)
        } else {
            Ok(())
        }
    }

    /// Whether it touches `other`, which is in the same frame of reference.
    pub fn overlaps(&self, other: &Self) -> bool {
        intersect::overlap(self, other)
    }
}

#[cfg(test)]
mod tests;
