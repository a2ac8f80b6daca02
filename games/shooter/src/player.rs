//! A player's data and its step. Client and server both run this, and agree to the bit.

use myriad_game::movement::{self, Body, Controls, Tuning};
use myriad_game::{Injury, Step};
use myriad_proto::{Aim, EntityId, Position, Ray, fields};

/// An arena shooter's movement, as quick as the people in public match recordings.
pub const TUNING: Tuning = {
    let mut tuning = Tuning::DEFAULT;
    tuning.run_speed = 10.0;
    tuning.crouch_speed = 4.0;
    tuning.ground_acceleration = 100.0;
    tuning
};

pub(crate) const MAGAZINE: u8 = 30;
/// The time between shots. A longer [`State::cooldown`] is a reload.
pub const FIRE_INTERVAL_MICROS: u32 = 150_000;
pub(crate) const RELOAD_MICROS: u32 = 1_500_000;
pub(crate) const RANGE_METRES: f32 = 1000.0;
const FULL_HEALTH: u8 = 100;

/// Inputs that were on their way when the player was killed still count, for this long. Otherwise
/// a shot that hit on screen would vanish whenever its shooter died first on the server.
const LAST_BREATH_MICROS: u32 = 200_000;
/// A player this far below the whole level has fallen off it.
const ABYSS_METRES: f64 = 20.0;

fields! {
    /// What a player does.
    pub struct Input {
        /// Keys and mouse.
        1 => pub controls: Controls,
        /// Fires while held.
        2 => pub fire: bool,
        /// Reloads a magazine that is not full.
        3 => pub reload: bool,
    }

    /// What the owner predicts.
    pub struct State {
        /// Where it is and how it moves.
        1 => pub body: Body,
        /// Where it looks.
        2 => pub aim: Aim,
        /// Zero is dead.
        3 => pub health: u8,
        /// Rounds in the magazine.
        4 => pub ammunition: u8,
        /// Microseconds until the rifle can fire.
        5 => pub cooldown: u32,
        /// Microseconds of inputs since it died, until its last breath.
        6 => dying: u32,
        /// How many times it has spawned, wrapping.
        7 => pub lives: u8,
        /// Its score.
        8 => pub kills: u16,
        /// Who killed it; zero for a fall.
        9 => pub killer: EntityId,
    }

    /// What others see, beside the pose.
    pub struct Shallow {
        /// Zero is dead.
        1 => pub health: u8,
    }
}

/// One round fired.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shot {
    /// From where.
    pub eye: Position,
    /// Which way.
    pub aim: Aim,
}

impl Shot {
    /// Its path, as far as the rifle reaches.
    pub fn ray(self) -> Ray {
        Ray {
            origin: self.eye,
            direction: self.aim.direction(),
            max_distance: RANGE_METRES,
        }
    }
}

impl State {
    pub(crate) fn respawned(self, position: Position) -> Self {
        Self {
            body: Body::at(position),
            aim: self.aim,
            health: FULL_HEALTH,
            ammunition: MAGAZINE,
            lives: self.lives.wrapping_add(1),
            kills: self.kills,
            ..Self::default()
        }
    }

    #[inline]
    pub(crate) fn step(&mut self, input: &Input, step: &mut Step<'_, Shot>) {
        let dt = step.dt();
        if self.health == 0 {
            self.dying = self
                .dying
                .saturating_add(dt.subsec_micros())
                .min(LAST_BREATH_MICROS);
            if self.dying == LAST_BREATH_MICROS {
                return;
            }
        }
        self.aim = input.controls.aim;
        movement::step(
            &mut self.body,
            &input.controls,
            dt,
            &TUNING,
            step.surroundings(),
        );
        if self.body.position.to_metres().y
            < step.surroundings().level().bounds().0.y - ABYSS_METRES
        {
            (self.health, self.dying) = (0, LAST_BREATH_MICROS);
            return;
        }
        self.work_rifle(input, step);
    }

    fn work_rifle(&mut self, input: &Input, step: &mut Step<'_, Shot>) {
        let dt = step.dt().subsec_micros();
        // What is left of the step after a cooldown ends counts toward the next one, so that the
        // rate of fire is the same at every frame rate.
        let spare = if self.cooldown > 0 {
            dt.saturating_sub(self.cooldown)
        } else {
            0
        };
        self.cooldown = self.cooldown.saturating_sub(dt);
        if self.cooldown > 0 {
            return;
        }
        if self.ammunition == 0 || input.reload && self.ammunition < MAGAZINE {
            (self.ammunition, self.cooldown) = (MAGAZINE, RELOAD_MICROS);
        } else if input.fire {
            self.ammunition -= 1;
            self.cooldown = FIRE_INTERVAL_MICROS - spare;
            step.start(Shot {
                eye: self.body.eye(&TUNING),
                aim: self.aim,
            });
        }
    }

    pub(crate) fn take_damage(&mut self, amount: u16, source: EntityId) -> Injury {
        let taken = amount.min(self.health.into());
        self.health -= taken as u8;
        let fatal = taken > 0 && self.health == 0;
        if fatal {
            self.killer = source;
        }
        Injury { taken, fatal }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use myriad_game::{Game, Level, Setup};
    use myriad_proto::Grid;

    use super::*;
    use crate::Shooter;

    fn shots(prepare: impl Fn(&mut State), dt_ms: u64, total_ms: u64) -> usize {
        let level = Level::generate(1, &Grid::new([0.0; 2], 100.0, 1, 1).unwrap());
        let setup = Setup::new(Shooter, level).unwrap();
        let mut state = Shooter.spawn(setup.level(), 1);
        prepare(&mut state);
        let (trigger, dt) = (
            Input {
                fire: true,
                ..Input::default()
            },
            Duration::from_millis(dt_ms),
        );
        (0..total_ms / dt_ms)
            .map(|_| setup.step(&mut state, &trigger, dt).len())
            .sum()
    }

    #[test]
    fn the_rate_of_fire_and_the_magazine_hold_at_every_frame_rate() {
        for dt_ms in [1, 4, 10, 40] {
            assert_eq!(shots(|_| {}, dt_ms, 3000), 20, "{dt_ms} ms");
            assert_eq!(shots(|_| {}, dt_ms, 5800), 30, "{dt_ms} ms");
        }
    }

    #[test]
    fn a_dead_player_fires_for_200_ms_and_no_longer() {
        let kill = |state: &mut State| assert!(state.take_damage(500, EntityId(9)).fatal);
        assert_eq!(shots(kill, 10, 5000), 2);
    }

    /// A client predicts from whatever state its server sends.
    #[test]
    fn a_player_dead_for_longer_than_can_be_counted_does_not_fire() {
        let bury = |state: &mut State| (state.health, state.dying) = (0, u32::MAX);
        assert_eq!(shots(bury, 10, 1000), 0);
    }
}
