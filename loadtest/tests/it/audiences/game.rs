//! A game whose players are wherever, and hold whatever, the test says.

use myriad_game::prelude::*;
use myriad_world_db::Request;
use serde::{Deserialize, Serialize};

fields! {
    pub(super) struct Orders {
        /// A change of it is a teleport.
        1 => pub(super) start: Position,
        /// Along X, in each step.
        2 => pub(super) pace_mm: i32,
        /// Zero is none.
        3 => pub(super) squad: GroupId,
        4 => pub(super) ammo: u64,
        5 => pub(super) hunger: u64,
    }

    pub(super) struct State {
        1 => pub(super) orders: Orders,
        2 => pub(super) position: Position,
        3 => pub(super) warp: u8,
    }

    pub(super) struct Shown {
        1 => pub(super) health: u8,
        2 for Group => pub(super) ammo: u64,
        3 for Owner => pub(super) hunger: u64,
        4 => pub(super) hat: u8,
    }
}

impl Shown {
    pub(super) const PUBLIC: Self = Self {
        health: 100,
        hat: 7,
        ..Self::ZERO
    };
}

/// What a message has the server's game code do.
#[derive(Serialize, Deserialize)]
pub(super) enum Errand {
    Call(Request),
    Show(Effect),
}

impl Errand {
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(self).unwrap()
    }
}

pub(super) struct Squads;

impl Game for Squads {
    type Input = Orders;
    type State = State;
    type Shallow = Shown;
    type Action = ();
    type Update = ();

    const NAME: &'static str = "squads";
    const VERSION: u32 = 1;

    fn rig(&self) -> Result<Rig, RigError> {
        myriad_shooter::Shooter.rig()
    }

    fn spawn(&self, _: &Level, _: u64) -> State {
        State::default()
    }

    fn step(&self, state: &mut State, orders: &Orders, _: &mut Step<'_, ()>) {
        if orders.start != state.orders.start {
            (state.position, state.warp) = (orders.start, state.warp.wrapping_add(1));
        }
        state.position.x += orders.pace_mm;
        state.orders = *orders;
    }

    fn idle(&self, last: &Orders) -> Orders {
        *last
    }

    fn pose(&self, state: &State) -> Pose {
        Pose {
            position: state.position,
            warp: state.warp,
            ..Pose::default()
        }
    }

    fn shallow(&self, state: &State) -> Shown {
        Shown {
            ammo: state.orders.ammo,
            hunger: state.orders.hunger,
            ..Shown::PUBLIC
        }
    }

    fn group(&self, state: &State) -> Option<GroupId> {
        Some(state.orders.squad).filter(|squad| squad.0 != 0)
    }

    async fn on_message(&self, world: World<Self>, message: Vec<u8>) -> Result<(), ActionError> {
        match postcard::from_bytes(&message).unwrap() {
            Errand::Call(request) => world.call(request).await.map(drop),
            Errand::Show(effect) => world.effect(effect),
        }
    }
}
