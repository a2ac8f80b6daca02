//! Where a bot goes.

use myriad_client::Motion;
use myriad_game::Level;
use myriad_game::level::Probe;
use myriad_game::movement::{Body, Controls};
use myriad_proto::glam::Vec3;
use myriad_proto::{Aim, Position};
use rand::Rng;

use crate::TUNING;

/// How often it checks the way ahead.
const GLANCE_SECONDS: f32 = 0.1;
/// Further than it runs between two glances and then needs to stop.
const LOOK_AHEAD_METRES: f32 = 2.5;
/// Within this distance of its destination, it mills about.
const ARRIVED_METRES: f32 = 8.0;
/// Rising faster than this, a recorded person has jumped rather than climbed.
const JUMP_METRES_PER_SECOND: f32 = 4.0;

/// How a bot wants to move, whichever way it happens to be looking.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Gait {
    /// Level, and as long as the share of full speed.
    run: Vec3,
    /// Where to look, with nobody to aim at.
    pub(super) facing: Aim,
    jump: bool,
    crouch: bool,
}

impl Gait {
    pub(super) fn copying(motion: Motion) -> Self {
        Self {
            run: (motion.velocity.with_y(0.0) / TUNING.run_speed).clamp_length_max(1.0),
            facing: motion.aim,
            jump: motion.velocity.y > JUMP_METRES_PER_SECOND,
            crouch: false,
        }
    }

    pub(super) fn controls(self, aim: Aim) -> Controls {
        let ahead = aim.forward();
        let stick = |axis: Vec3| (self.run.dot(axis) * f32::from(Controls::FULL)) as i8;
        Controls {
            forward: stick(ahead),
            strafe: stick(ahead.cross(Vec3::Y)),
            jump: self.jump,
            crouch: self.crouch,
            aim,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Legs {
    gait: Gait,
    until_whim: f32,
    until_glance: f32,
}

impl Legs {
    pub(super) fn roam(
        &mut self,
        level: &Level,
        body: &Body,
        destination: Option<Position>,
        seconds: f32,
        rng: &mut impl Rng,
    ) -> Gait {
        self.until_whim -= seconds;
        self.until_glance -= seconds;
        if self.until_glance > 0.0 {
            return self.gait;
        }
        self.until_glance = GLANCE_SECONDS;
        self.gait.jump = rng.random_bool(0.03);
        let stuck = body.grounded && body.velocity().length() < 1.0;
        if stuck || self.until_whim <= 0.0 {
            // A dash in any direction is what takes it round a wall.
            let way = destination
                .map(|place| place.relative_to(body.center(&TUNING)).with_y(0.0))
                .filter(|way| !stuck && way.length() > ARRIVED_METRES);
            self.head(Aim {
                yaw: way.map_or_else(|| rng.random(), |way| Aim::along(way).yaw),
                pitch: rng.random_range(-1500..1500),
            });
            self.gait.crouch = rng.random_bool(0.1);
            self.until_whim = rng.random_range(0.5..3.0);
        }
        let ahead = body
            .center(&TUNING)
            .offset(self.gait.run * LOOK_AHEAD_METRES + Vec3::Y);
        if !matches!(level.probe(ahead), Probe::Ground(_)) {
            let facing = self.gait.facing;
            self.head(Aim {
                yaw: facing.yaw.wrapping_add(rng.random_range(0x6000..0xa000)),
                ..facing
            });
            self.gait.jump = false;
        }
        self.gait
    }

    fn head(&mut self, facing: Aim) {
        self.gait.facing = facing;
        self.gait.run = facing.forward();
    }
}
