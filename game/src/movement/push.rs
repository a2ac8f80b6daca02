//! Pushing a capsule out of several surfaces, and the velocity that is left.
//!
//! Both are the same problem: the shortest change that gains enough along each surface's normal.
//! It is solved exactly, since pushing from each surface in turn creeps out of a sharp crease and
//! rattles in a blunt one.

use arrayvec::ArrayVec;
use glam::DVec3;

/// How many times a substep may push before it gives up.
pub(super) const MAX_PUSHES: usize = 8;

/// A shortfall of this many millimetres is rounding.
const TOLERANCE: f64 = 1e-4;

/// Normals that span less area or volume than this are parallel.
const PARALLEL: f64 = 1e-8;

/// A change must reach `gain` along the unit vector `normal`.
#[derive(Clone, Copy)]
struct Demand {
    normal: DVec3,
    gain: f64,
}

/// The surfaces that have pushed in this substep.
#[derive(Default)]
pub(super) struct Planes {
    demands: ArrayVec<Demand, MAX_PUSHES>,
    pushed: DVec3,
}

impl Planes {
    /// The further move that gains `depth` along `normal` and re-enters no earlier surface.
    pub(super) fn push(&mut self, normal: DVec3, depth: f64) -> Option<DVec3> {
        let gain = depth + normal.dot(self.pushed);
        self.demands.try_push(Demand { normal, gain }).ok()?;
        let total = shortest_change(&self.demands)?;
        Some(total - std::mem::replace(&mut self.pushed, total))
    }

    /// The nearest vector to `wanted` that enters no surface.
    #[inline]
    pub(super) fn slide(&self, wanted: DVec3) -> DVec3 {
        if self
            .demands
            .iter()
            .all(|demand| demand.normal.dot(wanted) >= 0.0)
        {
            return wanted;
        }
        let mut demands = self.demands.clone();
        for demand in &mut demands {
            demand.gain = -demand.normal.dot(wanted);
        }
        shortest_change(&demands).map_or(DVec3::ZERO, |change| wanted + change)
    }
}

/// The answer lies on one plane, on the line of two, or at the corner of three.
fn shortest_change(demands: &[Demand]) -> Option<DVec3> {
    let meets_all = |change: &DVec3| {
        let met = |demand: &Demand| demand.normal.dot(*change) >= demand.gain - TOLERANCE;
        demands.iter().all(met)
    };
    let mut on_one = demands
        .iter()
        .map(|demand| demand.normal * demand.gain.max(0.0));
    on_one.find(meets_all).or_else(|| {
        let pairs = (0..demands.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        let candidates = pairs.flat_map(|(a, b)| {
            let (earlier, a, b) = (&demands[..b], demands[a], demands[b]);
            let across_the_line = Demand {
                normal: a.normal.cross(b.normal),
                gain: 0.0,
            };
            let thirds = earlier.iter().copied().chain([across_the_line]);
            thirds.filter_map(move |c| corner(a, b, c))
        });
        candidates
            .filter(meets_all)
            .min_by(|a, b| a.length_squared().total_cmp(&b.length_squared()))
    })
}

/// Where three planes meet.
fn corner(a: Demand, b: Demand, c: Demand) -> Option<DVec3> {
    let [bc, ca, ab] = [(b, c), (c, a), (a, b)].map(|(one, other)| one.normal.cross(other.normal));
    let volume = a.normal.dot(bc);
    (volume.abs() > PARALLEL).then(|| (bc * a.gain + ca * b.gain + ab * c.gain) / volume)
}
