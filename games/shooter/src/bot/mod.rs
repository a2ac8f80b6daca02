//! A bot that roams, aims at what its own view shows, and fires.

mod gunner;
mod legs;

use myriad_client::{Bot, Client, Orders};
use myriad_proto::Aim;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::{Input, Shooter};
use gunner::Gunner;
use legs::Legs;

/// How fast it turns: a quick person's flick.
const DEGREES_PER_SECOND: f32 = 540.0;

/// The sample game's bot.
#[derive(Debug)]
pub struct ShooterBot {
    rng: ChaCha8Rng,
    aim: Aim,
    legs: Legs,
    gunner: Gunner,
}

impl Bot<Shooter> for ShooterBot {
    fn new(seed: u64) -> Self {
        Self {
            rng: ChaCha8Rng::seed_from_u64(seed),
            aim: Aim::default(),
            legs: Legs::default(),
            gunner: Gunner::default(),
        }
    }

    fn think(&mut self, client: &Client<Shooter>, orders: &Orders) -> Input {
        let (state, seconds) = (client.state(), orders.dt.as_secs_f32());
        let gait = match orders.motion {
            Some(motion) => legs::Gait::copying(motion),
            None => self.legs.roam(
                client.setup().level(),
                &state.body,
                orders.destination,
                seconds,
                &mut self.rng,
            ),
        };
        let armed = orders.may_fire && state.health > 0;
        let target = armed
            .then(|| self.gunner.track(client, seconds, &mut self.rng))
            .flatten();
        self.aim = match (target, orders.motion) {
            (None, Some(motion)) => motion.aim,
            _ => turn(
                self.aim,
                target.unwrap_or(gait.facing),
                DEGREES_PER_SECOND * seconds,
            ),
        };
        let fire = self.gunner.squeeze(target == Some(self.aim), seconds);
        Input {
            controls: gait.controls(self.aim),
            fire,
            reload: false,
        }
    }
}

/// `from`, turned toward `to` by at most `degrees` about each axis.
fn turn(from: Aim, to: Aim, degrees: f32) -> Aim {
    let most = (degrees / 360.0 * 65_536.0) as i16;
    let toward = |difference: i16| difference.clamp(-most, most);
    Aim {
        yaw: from
            .yaw
            .wrapping_add_signed(toward(to.yaw.wrapping_sub(from.yaw) as i16)),
        pitch: from.pitch + toward(to.pitch.saturating_sub(from.pitch)),
    }
}
