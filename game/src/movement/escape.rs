//! A step among colliders, which unlike the level may be unknown, or may have closed on the body.
//!
//! A body that is inside one is not pushed by its faces, which would push against each other. It
//! tries each way out with ordinary substeps, which the level and all other colliders still stop,
//! and takes the first that gets it clear.

use arrayvec::ArrayVec;
use glam::DVec3;
use myriad_proto::{Collider, EntityId};

use super::mover::{Mover, SUBSTEP};
use super::surroundings::{Nearby, Surroundings};
use super::{Body, Controls, Tuning};
use crate::colliders::{Colliders, Local};
use crate::level::Capsule;

/// No step leaves a body this many millimetres inside anything, so the collider came to the body.
const ENGULFED: f64 = 4.0;

/// The most colliders that a body escapes at once. Any more are walls to it.
const MAX_ENGULFING: usize = 16;

/// The longest way out, in millimetres.
const MAX_ESCAPE: f64 = 4000.0;

/// The first substep of an escape, in millimetres, and how much longer each is than the last.
const FIRST_STRIDE: f64 = 8.0;
const STRIDE_GROWTH: f64 = 1.2;

/// The most ways out that are tried, and the cosine above which two are the same.
const MAX_WAYS: usize = 10;
const SAME_WAY: f64 = 0.999;

/// A way out is shut when a substep gains less than this share of its length.
const SHUT: f64 = 0.2;

/// The furthest that one step moves, in millimetres, so that it stays within the mirrored regions.
const MAX_TRAVEL: f64 = 16_000.0;

/// The furthest from its start that a step needs the colliders to be known, in millimetres.
const MAX_REACH: f64 = 24_000.0;

/// [`step`](super::step), where `surroundings` has `colliders`.
#[inline(never)]
pub(super) fn step_among(
    body: &mut Body,
    controls: &Controls,
    seconds: f64,
    tuning: &Tuning,
    (surroundings, colliders): (&Surroundings<'_>, &Colliders),
) {
    let mut engulfing = ArrayVec::<EntityId, MAX_ENGULFING>::new();
    let mut mover = Mover::new(body, tuning, surroundings);
    let speed = mover.velocity.length_squared().sqrt();
    let seconds = seconds.min(MAX_TRAVEL / speed);
    let reach = speed * seconds + mover.radius + MAX_ESCAPE;
    if !colliders.knows(body.position, reach.min(MAX_REACH) as i32) {
        return;
    }
    let mut first = None;
    mover.engulfing(colliders, |collider| {
        if !engulfing.contains(&collider.id) && engulfing.try_push(collider.id).is_ok() {
            first.get_or_insert(*collider);
        }
    });
    if let Some(first) = first {
        // With no way out, it moves as if they were not there, and so can still walk free.
        mover.surroundings.passed = &engulfing;
        if let Some(clear) = mover.escape(colliders, &first) {
            (mover.base, mover.footing) = (clear.base, clear.footing);
            mover.surroundings.passed = &[];
        }
    }
    mover.crouch(controls.crouch);
    mover.steer(controls, seconds);
    mover.travel(seconds);
    *body = mover.finish();
}

impl Mover<'_> {
    /// Visits the colliders that the body is inside, perhaps more than once each.
    fn engulfing(&self, colliders: &Colliders, mut visit: impl FnMut(&Collider)) {
        let core = Capsule {
            base: self.base,
            length: self.length,
            radius: self.radius - ENGULFED,
        };
        let top = core.base + DVec3::Y * core.length;
        let bounds = (core.base - core.radius, top + core.radius);
        colliders.within(self.origin, bounds, |collider, form| {
            let mut is_inside = Local::new(collider, self.origin)
                .locate(core.base / 1000.0)
                .0;
            form.facets(collider.id, self.origin, &core, &mut |facet| {
                is_inside |= facet.contact(&core).is_some();
            });
            if is_inside {
                visit(collider);
            }
        });
    }

    /// The body at the nearest place clear of colliders that it can get to from inside `collider`.
    #[cold]
    fn escape(&self, colliders: &Colliders, collider: &Collider) -> Option<Self> {
        let mut tries: ArrayVec<_, MAX_WAYS> = (self.ways_out(collider).into_iter())
            .map(|way| (way, self.clone()))
            .collect();
        let mut nearby = Nearby::new(self.surroundings, self.origin);
        let (mut stride, mut covered) = (FIRST_STRIDE, 0.0);
        while covered < MAX_ESCAPE && !tries.is_empty() {
            tries.retain(|(way, mover)| mover.shove(&mut nearby, *way, stride));
            for (_, mover) in &tries {
                let mut is_clear = true;
                mover.engulfing(colliders, |_| is_clear = false);
                if is_clear {
                    return Some(mover.clone());
                }
            }
            covered += stride;
            stride = (stride * STRIDE_GROWTH).min(self.radius * SUBSTEP);
        }
        None
    }

    /// Up, down, and level: away from the nearest surface, and along each of the collider's axes.
    /// Those that would end inside it are left out, so a body deep in a large one costs little.
    fn ways_out(&self, collider: &Collider) -> ArrayVec<DVec3, MAX_WAYS> {
        let local = Local::new(collider, self.origin);
        let middle = self.base + DVec3::Y * (self.length / 2.0);
        let (_, away) = local.locate(middle / 1000.0);
        let [x, y, z] = [0, 1, 2].map(|axis| local.axes.col(axis));
        let level = [away, x, y, z].map(|way| way.with_y(0.0)).into_iter();
        let level = level
            .filter(|way| way.length_squared() > 0.01)
            .map(DVec3::normalize);
        let mut ways = ArrayVec::new();
        for way in level.chain([DVec3::Y]).flat_map(|way| [way, -way]) {
            let (ends_inside, _) = local.locate((middle + way * MAX_ESCAPE) / 1000.0);
            if !ends_inside && ways.iter().all(|&other| way.dot(other) < SAME_WAY) {
                ways.push(way);
            }
        }
        ways
    }

    /// Moves `stride` along `way`, and says whether that got it anywhere.
    fn shove(&mut self, nearby: &mut Nearby<'_>, way: DVec3, stride: f64) -> bool {
        let start = self.base;
        self.velocity = way;
        match self.footing.filter(|_| way.y == 0.0) {
            Some(footing) => self.walk(nearby, footing, way * stride),
            None => {
                self.footing = None;
                self.fly(nearby, way * stride);
            }
        }
        (self.base - start).dot(way) > stride * SHUT
    }
}
