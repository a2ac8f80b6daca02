//! Rays against a level. parry's tree finds the triangles, and `f64` measures the distance.

use std::cell::Cell;

use glam::{DVec2, DVec3, IVec2, Vec3, Vec3Swizzles};
use myriad_proto::{EntityId, Position};
use parry3d::partitioning::BvhNode;

use super::Level;
use super::generate::PATCH_MM;
use super::layout::{Layout, Tiling};
use super::patch::Patch;

/// The share of its size by which a triangle is widened, so no ray slips between two neighbours.
const SEAM: f64 = 1e-9;

/// The sine of the angle under which a ray counts as parallel, or a triangle as having no area.
const PARALLEL: f64 = 1e-12;

/// How far above a point [`Level::probe`] starts, in metres: feet may rest exactly on the ground.
const PROBE_LIFT: f64 = 0.05;

/// The most surfaces that one upright line is followed through.
const MAX_LAYERS: usize = 256;

/// Where a ray first meets a level or a collider.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SurfaceHit {
    /// From the ray's origin, in metres.
    pub distance: f32,
    /// The point, to the nearest millimetre.
    pub position: Position,
    /// The surface's unit normal, on the side that the ray came from.
    pub normal: Vec3,
    /// The blocking object that it met. `None` is the level.
    pub object: Option<EntityId>,
}

/// What lies straight below and above a point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Probe {
    /// This is the first surface below. Its distance is how far there is to fall.
    Ground(SurfaceHit),
    /// Nothing below, but something above: the point is under the level.
    Beneath,
    /// Nothing below or above: the point is past the level's edge, or over a hole.
    Void,
}

/// A ray in metres, with a direction of unit length.
#[derive(Clone, Copy)]
pub(super) struct Ray {
    origin: DVec3,
    direction: DVec3,
}

/// A ray's meeting with one triangle of a patch.
#[derive(Clone, Copy)]
pub(super) struct Crossing {
    pub(super) distance: f64,
    pub(super) triangle: u32,
    /// Of any length, and on either side.
    pub(super) normal: DVec3,
}

impl Crossing {
    /// Whether the Y of its upward unit normal is at least `normal_y`.
    pub(super) fn is_flatter_than(&self, normal_y: f64) -> bool {
        self.normal.y.abs() >= normal_y * self.normal.length()
    }
}

impl Level {
    /// The first triangle, from either side, within `max_distance` metres along `direction`.
    ///
    /// `direction` may have any length. If it is zero or not finite, the ray misses.
    pub fn raycast(
        &self,
        origin: Position,
        direction: Vec3,
        max_distance: f32,
    ) -> Option<SurfaceHit> {
        let ray = Ray::new(origin.to_metres(), direction.as_dvec3())?;
        ray.hit(self.cast(ray, max_distance.into())?)
    }

    /// The distance to the first triangle at full precision, for an origin in metres.
    #[doc(hidden)]
    pub fn raycast_exact(&self, origin: DVec3, direction: DVec3, max_distance: f64) -> Option<f64> {
        Some(
            self.cast(Ray::new(origin, direction)?, max_distance)?
                .distance,
        )
    }

    /// Whether a triangle lies on the straight line between two points.
    ///
    /// Given a body's [`center`](crate::movement::Body::center) before and after a step, it tells
    /// passing through the level from walking off its edge.
    pub fn blocks(&self, from: Position, to: Position) -> bool {
        self.blocks_exact(from.to_metres(), to.to_metres())
    }

    /// Looks for ground under `at`, such as a body's feet or the place that a bot is about to go.
    pub fn probe(&self, at: Position) -> Probe {
        let origin = at.to_metres() + DVec3::Y * PROBE_LIFT;
        let down = Ray::upright(origin, -1.0);
        if let Some(mut hit) = self
            .cast(down, f64::INFINITY)
            .and_then(|found| down.hit(found))
        {
            hit.distance = (hit.distance - PROBE_LIFT as f32).max(0.0);
            Probe::Ground(hit)
        } else if self
            .cast(Ray::upright(origin, 1.0), f64::INFINITY)
            .is_some()
        {
            Probe::Beneath
        } else {
            Probe::Void
        }
    }

    pub(super) fn blocks_exact(&self, from: DVec3, to: DVec3) -> bool {
        self.raycast_exact(from, to - from, from.distance(to))
            .is_some()
    }

    /// Each surface straight under `at`, from the top. Distances are from the surface before.
    pub(super) fn surfaces_under(&self, mut at: DVec3) -> impl Iterator<Item = (DVec3, Crossing)> {
        (0..MAX_LAYERS).map_while(move |_| {
            let surface = self.cast(Ray::upright(at, -1.0), f64::INFINITY)?;
            let point = at - DVec3::Y * surface.distance;
            at.y = point.y - 0.001;
            Some((point, surface))
        })
    }

    pub(super) fn cast(&self, ray: Ray, max_distance: f64) -> Option<Crossing> {
        match &self.layout {
            Layout::Single => ray.through_patch(&self.patches[0], max_distance),
            Layout::Tiled(tiling) => self.cast_over(tiling, ray, max_distance),
        }
    }

    /// Tries each square that the ray passes over, nearest first.
    fn cast_over(&self, tiling: &Tiling, ray: Ray, max_distance: f64) -> Option<Crossing> {
        let side = f64::from(PATCH_MM) / 1000.0;
        let (low, high) = self.bounds;
        let covered = tiling.squares.as_dvec2() * side;
        let far = DVec3::new(low.x + covered.x, high.y, low.z + covered.y);
        let inverse = ray.inverse();
        let (enter, leave) = span(
            low - DVec3::Y - ray.origin,
            far + DVec3::Y - ray.origin,
            inverse,
        );
        let leave = leave.min(max_distance);
        if enter > leave {
            return None;
        }
        let start = ray.origin.xz() - low.xz();
        let entry = (start + ray.direction.xz() * enter) / side;
        let mut square = entry.as_ivec2().clamp(IVec2::ZERO, tiling.squares - 1);
        let forward = inverse.xz().cmpgt(DVec2::ZERO);
        loop {
            let (patch, at) = tiling.patch_in(square);
            let origin = ray.origin - at.as_dvec3() / 1000.0;
            let found = Ray { origin, ..ray }.through_patch(&self.patches[patch], max_distance);
            let borders = (square + IVec2::from(forward)).as_dvec2() * side;
            let exits = (borders - start) * inverse.xz();
            let axis = usize::from(exits.y < exits.x);
            square[axis] += if forward.test(axis) { 1 } else { -1 };
            let inside = (0..tiling.squares[axis]).contains(&square[axis]);
            if found.is_some() || exits[axis] > leave || !inside {
                return found;
            }
        }
    }
}

/// Tests many similar lines. Most are blocked by a triangle that blocked a recent one, which is far
/// quicker to try than the tree.
pub(super) struct Occluders<'a> {
    level: &'a Level,
    /// The most recently useful first.
    recent: [[DVec3; 3]; 16],
}

impl<'a> Occluders<'a> {
    pub(super) fn new(level: &'a Level) -> Self {
        let recent = Default::default();
        Self { level, recent }
    }

    /// Whether a triangle lies between two points.
    pub(super) fn block(&mut self, from: DVec3, to: DVec3) -> bool {
        let Some(ray) = Ray::new(from, to - from) else {
            return false;
        };
        let length = from.distance(to);
        let blocks = |&corners: &_| {
            ray.through_triangle(0, corners)
                .is_some_and(|at| at.distance <= length)
        };
        if let Some(place) = self.recent.iter().position(blocks) {
            self.recent.swap(place, place / 2);
            return true;
        }
        let crossing = self.level.cast(ray, length);
        if let (Some(crossing), Layout::Single) = (crossing, &self.level.layout) {
            self.recent.rotate_right(1);
            self.recent[0] = self.level.patches[0].corners(crossing.triangle);
        }
        crossing.is_some()
    }
}

impl Ray {
    pub(super) fn new(origin: DVec3, direction: DVec3) -> Option<Self> {
        let direction = direction.try_normalize()?;
        origin.is_finite().then_some(Self { origin, direction })
    }

    /// Straight up for a `sign` of 1, and straight down for −1.
    pub(super) fn upright(origin: DVec3, sign: f64) -> Self {
        let direction = DVec3::new(0.0, sign, 0.0);
        Self { origin, direction }
    }

    /// Kept finite, so that a product with zero is zero.
    fn inverse(self) -> DVec3 {
        let limit = DVec3::splat(1e100);
        self.direction.recip().clamp(-limit, limit)
    }

    fn hit(self, crossing: Crossing) -> Option<SurfaceHit> {
        let facing = -crossing.normal.dot(self.direction).signum();
        Some(SurfaceHit {
            object: None,
            distance: crossing.distance as f32,
            position: Position::from_metres(self.origin + self.direction * crossing.distance)?,
            normal: (crossing.normal.normalize() * facing).as_vec3(),
        })
    }

    fn through_patch(self, patch: &Patch, max_distance: f64) -> Option<Crossing> {
        let (origin, inverse) = (self.origin - patch.centre, self.inverse());
        // parry ranks by `f32`, too coarse at tens of kilometres, so it is only told upper bounds.
        let bound = |distance: f64| (distance as f32).next_up().next_up().min(f32::MAX);
        let nearest = Cell::new(None::<Crossing>);
        let to_box = |node: &BvhNode, _| {
            let (low, high) = (node.mins().as_dvec3(), node.maxs().as_dvec3());
            let (enter, leave) = span(low - origin, high - origin, inverse);
            if enter <= leave {
                enter as f32
            } else {
                f32::MAX
            }
        };
        let to_triangle = |triangle, _| {
            let crossing = self.through_triangle(triangle, patch.corners(triangle))?;
            let limit = nearest.get().map_or(max_distance, |best| best.distance);
            (crossing.distance <= limit).then(|| {
                nearest.set(Some(crossing));
                bound(crossing.distance)
            })
        };
        patch
            .tree
            .find_best(bound(max_distance), to_box, to_triangle);
        nearest.get()
    }

    #[inline]
    fn through_triangle(self, triangle: u32, [a, b, c]: [DVec3; 3]) -> Option<Crossing> {
        let (first, second, to_corner) = (b - a, c - a, a - self.origin);
        let normal = first.cross(second);
        let facing = normal.dot(self.direction);
        let size = first.length_squared() * second.length_squared();
        if facing * facing <= PARALLEL * PARALLEL * size {
            return None;
        }
        let (across, scale) = (to_corner.cross(self.direction), 1.0 / facing);
        let (u, v) = (across.dot(second) * scale, -across.dot(first) * scale);
        let distance = normal.dot(to_corner) * scale;
        (u >= -SEAM && v >= -SEAM && u + v <= 1.0 + SEAM && distance >= 0.0).then_some(Crossing {
            distance: distance.abs(),
            triangle,
            normal,
        })
    }
}

/// The distances at which a ray from zero enters and leaves a box. It misses if they are reversed.
#[inline]
fn span(low: DVec3, high: DVec3, inverse: DVec3) -> (f64, f64) {
    let (a, b) = (low * inverse, high * inverse);
    (
        a.min(b).max(DVec3::ZERO).max_element(),
        a.max(b).min_element(),
    )
}
