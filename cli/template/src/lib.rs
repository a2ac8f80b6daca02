//! The rules of a game in which people walk about and see each other.

mod bot;

use myriad_game::prelude::*;

pub use bot::Robot;

/// How big a player is, and how it moves.
pub const TUNING: Tuning = Tuning::DEFAULT;

// Each field has an id, which must rise. A later version may add fields, but never change one.
fields! {
    /// What a player does in one step. It comes from the client, so never trust it.
    pub struct Input {
        1 => pub controls: Controls,
    }

    /// The deep state: what the player's own client predicts, and what is saved.
    pub struct State {
        1 => pub body: Body,
        2 => pub aim: Aim,
        /// Counts teleports, so that nobody is drawn sliding between the two places.
        3 => pub warp: u8,
    }

    /// The shallow state: what others see, beside the pose.
    pub struct Shallow {}
}

impl State {
    /// The same player, starting afresh at `position`.
    fn respawned(self, position: Position) -> Self {
        let mut fresh = Self::default();
        (fresh.body, fresh.warp) = (Body::at(position), self.warp.wrapping_add(1));
        fresh
    }
}

/// What a step starts that reaches beyond the player, such as a shot.
#[derive(Debug)]
pub enum Action {}

/// A change that server code makes to its own player.
pub enum Update {}

/// The game.
#[derive(Clone, Copy)]
pub struct Rules;

impl Game for Rules {
    type Input = Input;
    type State = State;
    type Shallow = Shallow;
    type Action = Action;
    type Update = Update;

    const NAME: &str = "{{name}}";
    /// Raise it when the step changes, so that clients with the old one are refused.
    const VERSION: u32 = 1;

    /// What a ray can hit in each stance. There is one stance, with one capsule.
    fn rig(&self) -> Result<Rig, RigError> {
        let radius = 0.3;
        let (feet, head) = (Vec3::Y * radius, Vec3::Y * (TUNING.height - radius));
        let body = Hitbox::new("body", Solid::capsule(feet, head, radius));
        Rig::new([Stance::new(Layers::DEFAULT, [body])])
    }

    fn spawn(&self, level: &Level, random: u64) -> State {
        State::default().respawned(level.spawn(random))
    }

    /// The client and the server both run this, and must agree to the bit: use no clock, no
    /// randomness and no `std` trigonometry.
    fn step(&self, state: &mut State, input: &Input, step: &mut Step<'_, Action>) {
        let (dt, around) = (step.dt(), step.surroundings());
        state.aim = input.controls.aim;
        movement::step(&mut state.body, &input.controls, dt, &TUNING, around);

        // Whoever has fallen off the level starts again.
        let (lowest, _) = around.level().bounds();
        if state.body.position.to_metres().y < lowest.y - 20.0 {
            *state = state.respawned(around.level().spawn(state.warp.into()));
        }
    }

    /// What the server does for a player whose inputs have stopped.
    fn idle(&self, last: &Input) -> Input {
        let mut input = Input::default();
        input.controls.aim = last.controls.aim;
        input
    }

    fn pose(&self, state: &State) -> Pose {
        Pose {
            position: state.body.position,
            aim: state.aim,
            stance: 0,
            warp: state.warp,
        }
    }

    fn shallow(&self, _state: &State) -> Shallow {
        Shallow {}
    }
}
