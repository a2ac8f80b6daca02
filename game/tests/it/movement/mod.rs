//! Movement, through its public API. Expected values come from geometry and from the tuning.

mod colliders;
mod determinism;
mod fog;
mod ground;
mod soak;
mod walls;

use std::time::Duration;

use glam::DVec3;
use myriad_game::Colliders;
use myriad_game::level::Level;
use myriad_game::movement::{self, Body, Controls, Surroundings, Tuning};
use myriad_proto::{Aim, Position};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Behaviours are checked at each of these step lengths, in milliseconds.
const RATES: [u64; 4] = [1, 10, 17, 50];

/// A body in a level, stepped at one rate.
#[derive(Clone)]
struct Player<'a> {
    around: Surroundings<'a>,
    body: Body,
    dt_ms: u64,
}

impl<'a> Player<'a> {
    fn new(level: &'a Level, feet: Position, dt_ms: u64) -> Self {
        let body = Body::at(feet);
        let around = Surroundings::new(level);
        Self {
            around,
            body,
            dt_ms,
        }
    }

    fn among(self, colliders: &'a Colliders) -> Self {
        let around = self.around.among(colliders);
        Self { around, ..self }
    }

    /// One player for each rate, left to settle for a moment.
    fn at_each_rate(level: &'a Level, feet: Position) -> [Self; 4] {
        RATES.map(|dt_ms| {
            let mut player = Self::new(level, feet, dt_ms);
            player.hold(Controls::default(), 0.2);
            player
        })
    }

    fn step(&mut self, controls: &Controls) {
        let (dt, around) = (Duration::from_millis(self.dt_ms), self.around);
        movement::step(&mut self.body, controls, dt, &Tuning::DEFAULT, &around);
    }

    /// Holds `controls` for a time, and returns the body after each step.
    fn hold(&mut self, controls: Controls, seconds: f64) -> Vec<Body> {
        let steps = (seconds * 1000.0 / self.dt_ms as f64).round() as usize;
        let after_a_step = |_| {
            self.step(&controls);
            self.body
        };
        (0..steps).map(after_a_step).collect()
    }

    fn feet(&self) -> DVec3 {
        self.body.position.to_metres()
    }

    /// Checks that holding `controls` no longer moves it by a millimetre.
    #[track_caller]
    fn assert_still(&mut self, controls: Controls) {
        let start = self.body;
        for body in self.hold(controls, 1.0) {
            let state = |body: Body| (body.position, body.grounded);
            assert_eq!(state(body), state(start), "at {} ms", self.dt_ms);
        }
    }
}

/// Running with the given yaw: 0 is +X and 90 is −Z.
fn run(yaw_degrees: f32) -> Controls {
    Controls {
        forward: Controls::FULL,
        aim: Aim::from_degrees(yaw_degrees, 0.0),
        ..Controls::default()
    }
}

#[track_caller]
fn assert_near(value: f64, expected: f64, tolerance: f64) {
    assert!(
        (value - expected).abs() <= tolerance,
        "{value} is not {expected} ± {tolerance}"
    );
}

/// Erratic controls and step lengths from a seed.
struct Wanderer {
    random: ChaCha8Rng,
    controls: Controls,
}

impl Wanderer {
    fn new(seed: u64) -> Self {
        Self {
            random: ChaCha8Rng::seed_from_u64(seed),
            controls: run(seed as f32 * 37.0),
        }
    }

    fn step(&mut self, player: &mut Player<'_>) {
        let Self { random, controls } = self;
        if random.random_ratio(1, 40) {
            controls.aim.yaw = random.random();
            controls.strafe = random.random();
            controls.crouch = random.random_ratio(1, 6);
            player.dt_ms = [1, 10, 10, 16, 33, 50][random.random_range(0..6)];
        }
        controls.jump = random.random_ratio(1, 50);
        player.step(controls);
    }
}
