//! A body in the middle of a step: unpacked to floats, steered, moved in substeps, and rounded.
//!
//! Lengths are millimetres from where the step began. Every substep ends with the capsule clear of
//! all triangles and less than a radius from where it was, so it cannot pass through one.

use glam::{DVec3, I8Vec3, IVec3};
use myriad_proto::Position;
use myriad_proto::limits::MAX_COORDINATE_MM;

use super::surroundings::Nearby;
use super::{Body, Controls, Surroundings, Tuning};
use crate::level::Capsule;

/// The gap kept from walls. It stops the foot from finding a ledge in the seams of a flat wall.
pub(super) const SKIN: f64 = 1.0;

/// An overlap this shallow is left alone. It is well above the rounding at the end of a step.
pub(super) const SLACK: f64 = 0.05;

const MIN_RADIUS: f64 = 50.0;

/// The longest substep, as a share of the radius.
pub(super) const SUBSTEP: f64 = 0.45;

/// The remainder's units in a millimetre.
const FINE: f64 = 256.0;

#[derive(Clone)]
pub(super) struct Mover<'a> {
    tuning: &'a Tuning,
    pub(super) surroundings: Surroundings<'a>,
    pub(super) origin: Position,
    pub(super) radius: f64,
    /// The length of the capsule's axis.
    pub(super) length: f64,
    pub(super) step_height: f64,
    pub(super) max_slope: f64,
    /// The least Y of a walkable normal.
    pub(super) walkable: f64,
    /// The centre of the capsule's lower sphere.
    pub(super) base: DVec3,
    pub(super) velocity: DVec3,
    /// On the ground, the height at which it last touched a walkable surface.
    pub(super) footing: Option<f64>,
    pub(super) wedged: bool,
    crouched: bool,
}

#[inline]
fn millimetres(metres: f32) -> f64 {
    f64::from(metres) * 1000.0
}

/// To the nearest whole number, without the library call that `round` is on x86-64.
#[inline]
fn nearest(value: f64) -> i64 {
    (value + 0.5f64.copysign(value)) as i64
}

/// `vector`, shortened to `limit` if it is longer.
#[inline]
fn at_most(vector: DVec3, limit: f64) -> DVec3 {
    let squared = vector.length_squared();
    if squared > limit * limit {
        vector * (limit / squared.sqrt())
    } else {
        vector
    }
}

impl<'a> Mover<'a> {
    #[inline]
    pub(super) fn new(body: &Body, tuning: &'a Tuning, surroundings: &Surroundings<'a>) -> Self {
        let radius = (nearest(millimetres(tuning.radius)) as f64).max(MIN_RADIUS);
        let max_slope = f64::from(tuning.max_slope);
        let mut mover = Self {
            tuning,
            surroundings: *surroundings,
            origin: body.position,
            radius,
            length: 0.0,
            step_height: nearest(millimetres(tuning.step_height)) as f64,
            max_slope,
            walkable: 1.0 / (1.0 + max_slope * max_slope).sqrt(),
            base: I8Vec3::from(body.remainder).as_dvec3() / FINE + DVec3::new(0.0, radius, 0.0),
            velocity: IVec3::from(body.velocity).as_dvec3(),
            footing: body.grounded.then_some(body.footing.into()),
            wedged: body.wedged,
            crouched: body.crouched,
        };
        mover.length = mover.length_when(body.crouched);
        mover
    }

    #[inline]
    fn length_when(&self, crouched: bool) -> f64 {
        (millimetres(self.tuning.height_when(crouched)) - 2.0 * self.radius).max(0.0)
    }

    /// The capsule at `base`, with the skin that keeps it off walls.
    #[inline]
    pub(super) fn hull(&self, base: DVec3) -> Capsule {
        Capsule {
            base,
            length: self.length,
            radius: self.radius + SKIN,
        }
    }

    /// Crouches at once, and stands up when there is room. The feet stay where they are.
    #[inline]
    pub(super) fn crouch(&mut self, wanted: bool) {
        if wanted != self.crouched && (wanted || self.can_stand()) {
            self.crouched = wanted;
            self.length = self.length_when(wanted);
        }
    }

    fn can_stand(&self) -> bool {
        let added = Capsule {
            base: self.base + DVec3::new(0.0, self.length, 0.0),
            length: (self.length_when(false) - self.length).max(0.0),
            radius: self.radius,
        };
        let mut nearby = Nearby::new(self.surroundings, self.origin);
        nearby.gather(added);
        nearby.deepest(&added, SLACK).is_none()
    }

    /// Turns the level velocity toward what the stick asks, and jumps.
    #[inline]
    pub(super) fn steer(&mut self, controls: &Controls, seconds: f64) {
        let tuning = self.tuning;
        let level = self.velocity.with_y(0.0);
        let stick = DVec3::new(controls.forward.into(), 0.0, controls.strafe.into());
        let stick = at_most(stick * (1.0 / f64::from(Controls::FULL)), 1.0);
        let ahead = controls.aim.forward().as_dvec3();
        let way = ahead * stick.x + DVec3::new(-ahead.z, 0.0, ahead.x) * stick.z;
        let speed = millimetres(if self.crouched {
            tuning.crouch_speed
        } else {
            tuning.run_speed
        });
        if self.footing.is_some() {
            let change = millimetres(tuning.ground_acceleration) * seconds;
            self.velocity = level + at_most(way * speed - level, change);
        } else if stick != DVec3::ZERO || self.wedged {
            // Steering in the air may turn or slow a fast body, but adds no speed beyond a run.
            let speed = if self.wedged {
                speed
            } else {
                speed.max(level.length_squared().sqrt())
            };
            let change = millimetres(tuning.air_acceleration) * seconds;
            self.velocity += at_most(way * speed - level, change);
        }
        if controls.jump && (self.footing.is_some() || self.wedged) {
            self.velocity.y = millimetres(tuning.jump_speed);
            self.footing = None;
        }
        self.velocity = at_most(self.velocity, millimetres(Body::MAX_SPEED));
    }

    /// Moves for `seconds`, in equal substeps.
    #[inline]
    pub(super) fn travel(&mut self, seconds: f64) {
        let gravity = millimetres(self.tuning.gravity);
        let fall_speed = millimetres(self.tuning.fall_speed);
        let fastest = self.velocity.length_squared().sqrt() + gravity.abs() * seconds;
        let substeps = ((fastest * seconds / (self.radius * SUBSTEP)) as u16).saturating_add(1);
        let seconds = seconds / f64::from(substeps);
        let mut nearby = Nearby::new(self.surroundings, self.origin);
        for _ in 0..substeps {
            if let Some(footing) = self.footing {
                self.walk(&mut nearby, footing, self.velocity * seconds);
            } else {
                // Moving at the mean velocity makes a jump's arc the same at every `dt`.
                let before = self.velocity;
                self.velocity.y = (before.y - gravity * seconds).max(before.y.min(-fall_speed));
                self.fly(&mut nearby, (before + self.velocity) * (seconds / 2.0));
            }
        }
    }

    /// The state, rounded.
    #[inline]
    pub(super) fn finish(&self) -> Body {
        let feet = self.base - DVec3::new(0.0, self.radius, 0.0);
        let fine = feet.to_array().map(|mm| nearest(mm * FINE));
        let whole = fine.map(|fine| fine.saturating_add(128) >> 8);
        let limit = i64::from(MAX_COORDINATE_MM);
        let moved = |from: i32, by: i64| (i64::from(from) + by).clamp(-limit, limit) as i32;
        let Position { x, y, z } = self.origin;
        Body {
            position: Position::new(moved(x, whole[0]), moved(y, whole[1]), moved(z, whole[2])),
            velocity: self.velocity.to_array().map(|speed| nearest(speed) as i32),
            grounded: self.footing.is_some(),
            crouched: self.crouched,
            wedged: self.wedged,
            footing: self
                .footing
                .map_or(0, |footing| (nearest(footing) - whole[1]) as i16),
            remainder: fine.map(|fine| fine as i8),
        }
    }
}
