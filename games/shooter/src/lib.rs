//! Myriad's sample game: a deathmatch with one rifle. It uses the public API alone.
//!
//! `player.rs` is the predicted part, which runs on both ends; `server.rs` is what happens when a
//! shot is fired or a player dies; `bot.rs` plays it.
//!
//! ```
//! use std::time::Duration;
//!
//! use myriad_game::{Game, Level, Setup};
//! use myriad_shooter::{Input, Shooter};
//!
//! let grid = myriad_proto::Grid::new([0.0, 0.0], 1000.0, 1, 1)?;
//! let setup = Setup::new(Shooter, Level::generate(1, &grid))?;
//! let mut state = Shooter.spawn(setup.level(), 7);
//! let trigger = Input { fire: true, ..Input::default() };
//! assert_eq!(setup.step(&mut state, &trigger, Duration::from_millis(10)).len(), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bot;
mod hitboxes;
mod player;
mod server;

use myriad_game::{ActionError, Cause, Damage, Game, Injury, Level, Step, World};
use myriad_proto::{Pose, Ray, Rig, RigError};

pub use bot::ShooterBot;
pub use hitboxes::{CROUCHING, DEAD};
pub use player::{FIRE_INTERVAL_MICROS, Input, Shallow, Shot, State, TUNING};
pub use server::{DEATH_EFFECT, SHOT_EFFECT, Update};

/// The game.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shooter;

impl Game for Shooter {
    type Input = Input;
    type State = State;
    type Shallow = Shallow;
    type Action = Shot;
    type Update = Update;

    const NAME: &'static str = "shooter";
    const VERSION: u32 = 1;

    fn rig(&self) -> Result<Rig, RigError> {
        hitboxes::rig()
    }

    fn spawn(&self, level: &Level, random: u64) -> State {
        State::default().respawned(level.spawn(random))
    }

    fn restore(&self, saved: State, changed_level: Option<&Level>, random: u64) -> State {
        changed_level.map_or(saved, |level| saved.respawned(level.spawn(random)))
    }

    #[inline]
    fn step(&self, state: &mut State, input: &Input, step: &mut Step<'_, Shot>) {
        state.step(input, step);
    }

    fn idle(&self, last: &Input) -> Input {
        let mut input = Input::default();
        input.controls.aim = last.controls.aim;
        input.controls.crouch = last.controls.crouch;
        input
    }

    #[inline]
    fn pose(&self, state: &State) -> Pose {
        Pose {
            position: state.body.position,
            aim: state.aim,
            stance: hitboxes::stance(state),
            warp: state.lives,
        }
    }

    #[inline]
    fn shallow(&self, state: &State) -> Shallow {
        Shallow {
            health: state.health,
        }
    }

    #[inline]
    fn is_alive(&self, state: &State) -> bool {
        state.health > 0
    }

    fn shot(&self, shot: &Shot) -> Option<Ray> {
        Some(shot.ray())
    }

    fn take_damage(&self, state: &mut State, damage: Damage, cause: Cause) -> Injury {
        state.take_damage(damage.amount, cause.source)
    }

    fn update(&self, state: &mut State, update: Update) {
        match update {
            Update::Kill => state.kills = state.kills.saturating_add(1),
            Update::Respawn(position) => *state = state.respawned(position),
        }
    }

    fn rule_book(&self) -> Vec<u8> {
        server::weapon_table().into_bytes()
    }

    async fn act(&self, world: World<Self>, shot: Shot) -> Result<(), ActionError> {
        server::fire(&world, shot).await
    }

    async fn on_death(&self, world: World<Self>, state: State) -> Result<(), ActionError> {
        server::die(&world, &state).await
    }

    async fn on_resume(&self, world: World<Self>, state: State) -> Result<(), ActionError> {
        if !self.is_alive(&state) {
            server::respawn(&world).await;
        }
        Ok(())
    }
}
