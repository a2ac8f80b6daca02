//! The dearest game that the limits allow: no byte of an input or a state repeats the last one's.

use myriad_client::{Bot, Client, Orders};
use myriad_game::movement::{self, Body, Controls, Tuning};
use myriad_game::{Game, Level, Step};
use myriad_proto::fields::Value;
use myriad_proto::limits::{MAX_DEEP_BYTES, MAX_INPUT_BYTES};
use myriad_proto::{Layers, Pose, Rig, RigError, Stance};
use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;

myriad_proto::fields! {
    pub(super) struct Input {
        1 => controls: Controls,
        2 => noise: [u8; MAX_INPUT_BYTES - Controls::BYTES],
    }

    pub(super) struct State {
        1 => body: Body,
        2 => noise: [u8; MAX_DEEP_BYTES - Body::BYTES],
    }

    pub(super) struct Shallow {
        1 => noise: u8,
    }
}

pub(super) struct Largest;

impl Game for Largest {
    type Input = Input;
    type State = State;
    type Shallow = Shallow;
    type Action = ();
    type Update = ();

    const NAME: &'static str = "largest";
    const VERSION: u32 = 1;

    fn rig(&self) -> Result<Rig, RigError> {
        Rig::new([Stance::new(Layers::DEFAULT, [])])
    }

    fn spawn(&self, level: &Level, random: u64) -> State {
        State {
            body: Body::at(level.spawn(random)),
            ..State::default()
        }
    }

    fn step(&self, state: &mut State, input: &Input, step: &mut Step<'_, ()>) {
        movement::step(
            &mut state.body,
            &input.controls,
            step.dt(),
            &Tuning::DEFAULT,
            step.surroundings(),
        );
        for chunk in state.noise.chunks_mut(input.noise.len()) {
            for (byte, noise) in chunk.iter_mut().zip(&input.noise) {
                *byte = byte.wrapping_add(noise | 1);
            }
        }
    }

    fn idle(&self, _: &Input) -> Input {
        Input::default()
    }

    fn pose(&self, state: &State) -> Pose {
        Pose {
            position: state.body.position,
            ..Pose::default()
        }
    }

    fn shallow(&self, state: &State) -> Shallow {
        Shallow {
            noise: state.noise[0],
        }
    }
}

/// Runs in wide circles.
pub(super) struct LargestBot {
    input: Input,
    rng: ChaCha8Rng,
}

impl Bot<Largest> for LargestBot {
    fn new(seed: u64) -> Self {
        Self {
            input: Input::default(),
            rng: ChaCha8Rng::seed_from_u64(seed),
        }
    }

    fn think(&mut self, _: &Client<Largest>, _: &Orders) -> Input {
        let controls = &mut self.input.controls;
        controls.forward = Controls::FULL;
        controls.aim.yaw = controls.aim.yaw.wrapping_add(30);
        self.rng.fill_bytes(&mut self.input.noise);
        self.input
    }
}
