//! Pushing a capsule out of several surfaces, and the velocity that is left.

use arrayvec::ArrayVec;
use glam::DVec3;

/// How many times a substep may push before it gives up.
pub(super) const MAX_PUSHES: usize = 8;

/// A move into a plane of less than this share of its length counts as along the plane.
const GRAZE: f64 = 1e-6;

/// The unit normals of the surfaces that pushed in this substep, oldest first.
#[derive(Default)]
pub(super) struct Planes(ArrayVec<DVec3, MAX_PUSHES>);

impl Planes {
    /// A move that gains `depth` along `normal` without re-entering an earlier surface. Pushing
    /// from each in turn would only creep out of a sharp crease.
    pub(super) fn push(&mut self, normal: DVec3, depth: f64) -> Option<DVec3> {
        let way = self.slide(normal);
        let gain = way.dot(normal);
        self.0.try_push(normal).ok()?;
        (gain > GRAZE).then(|| way * (depth / gain))
    }

    /// The nearest vector to `wanted` that enters no surface: itself, along one, along the crease
    /// of two, or zero.
    #[inline]
    pub(super) fn slide(&self, wanted: DVec3) -> DVec3 {
        if self.0.is_empty() {
            return wanted;
        }
        let tolerance = -GRAZE * wanted.abs().max_element();
        let free = |way: &DVec3| self.0.iter().all(|normal| normal.dot(*way) >= tolerance);
        if free(&wanted) {
            return wanted;
        }
        let entered = self.0.iter().filter(|normal| normal.dot(wanted) < 0.0);
        let mut along_one = entered.map(|&normal| wanted - normal * normal.dot(wanted));
        along_one.find(free).unwrap_or_else(|| {
            let pairs = (0..self.0.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
            pairs
                .map(|(a, b)| self.0[a].cross(self.0[b]))
                .filter(|crease| crease.length_squared() > GRAZE * GRAZE)
                .map(|crease| crease * (crease.dot(wanted) / crease.length_squared()))
                .filter(free)
                .max_by(|a, b| a.length_squared().total_cmp(&b.length_squared()))
                .unwrap_or(DVec3::ZERO)
        })
    }
}
