//! A stand-in for a person. It knows only what its client shows.

use myriad_client::{Bot, Client, Orders};
use myriad_game::prelude::*;

use crate::{Input, Rules, TUNING};

/// Walks in a wide circle, unless a load test orders otherwise.
pub struct Robot {
    yaw_degrees: f32,
}

impl Bot<Rules> for Robot {
    fn new(seed: u64) -> Self {
        let yaw_degrees = (seed % 360) as f32;
        Self { yaw_degrees }
    }

    fn think(&mut self, client: &Client<Rules>, orders: &Orders) -> Input {
        let body = client.state().body;
        self.yaw_degrees = (self.yaw_degrees + 20.0 * orders.dt.as_secs_f32()) % 360.0;
        let velocity = match (orders.motion, orders.destination) {
            (Some(recorded), _) => recorded.velocity,
            (None, Some(goal)) => goal.relative_to(body.position),
            (None, None) => Aim::from_degrees(self.yaw_degrees, 0.0).forward() * TUNING.run_speed,
        };
        let run = velocity.with_y(0.0) / TUNING.run_speed;

        let mut input = Input::default();
        input.controls.aim = Aim::along(run);
        input.controls.forward = (run.length().min(1.0) * f32::from(Controls::FULL)) as i8;
        input
    }
}
