//! A game that keeps count. Each player stands on one of two spots, in different cells, and pokes
//! the next player with numbered damage.

use myriad_client::{Bot, Client, Orders};
use myriad_game::{ActionError, Cause, Damage, Game, Injury, Level, Step, World};
use myriad_proto::{EntityId, Layers, Pose, Position, Rig, RigError, Stance, fields};

pub(crate) const PLAYERS: u64 = 8;
pub(crate) const SPOTS: [Position; 2] = [
    Position::new(20_000, 0, 30_000),
    Position::new(100_000, 0, 30_000),
];

fields! {
    pub(crate) struct Input {
        1 => pub(crate) is_real: bool,
        /// The number of a poke, or zero.
        2 => pub(crate) poke: u16,
    }

    pub(crate) struct State {
        /// Its client's inputs, over all its servers.
        1 => pub(crate) steps: u32,
        2 => pub(crate) spot: u8,
        /// How often it has come back from a save.
        3 => pub(crate) returns: u8,
        /// A bit for each poke that it has taken.
        4 => pub(crate) poked: [u8; 256],
        5 => pub(crate) poked_twice: u16,
        /// A long frame becomes several equal inputs, of which only the first pokes.
        6 => pub(crate) last_poke: u16,
    }

    pub(crate) struct Shallow {
        1 => returns: u8,
    }
}

impl State {
    pub(crate) fn has_taken(&self, poke: u16) -> bool {
        self.poked[usize::from(poke / 8)] >> (poke % 8) & 1 == 1
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Tally;

impl Game for Tally {
    type Input = Input;
    type State = State;
    type Shallow = Shallow;
    type Action = u16;
    type Update = ();

    const NAME: &'static str = "tally";
    const VERSION: u32 = 1;
    const HAS_STASH: bool = true;

    fn rig(&self) -> Result<Rig, RigError> {
        Rig::new([Stance::new(Layers::DEFAULT, [])])
    }

    fn spawn(&self, _: &Level, random: u64) -> State {
        State {
            spot: random as u8 % 2,
            ..State::default()
        }
    }

    /// To the other spot, so that an avatar that was left behind is in another cell.
    fn restore(&self, saved: State, _: Option<&Level>, _: u64) -> State {
        State {
            spot: 1 - saved.spot,
            returns: saved.returns + 1,
            ..saved
        }
    }

    fn step(&self, state: &mut State, input: &Input, step: &mut Step<'_, u16>) {
        state.steps += u32::from(input.is_real);
        if input.poke > state.last_poke {
            state.last_poke = input.poke;
            step.start(input.poke);
        }
    }

    fn idle(&self, _: &Input) -> Input {
        Input::default()
    }

    fn pose(&self, state: &State) -> Pose {
        let mut position = SPOTS[usize::from(state.spot)];
        position.z += (state.steps % 200).abs_diff(100) as i32 * 20;
        Pose {
            position,
            warp: state.returns,
            ..Pose::default()
        }
    }

    fn shallow(&self, state: &State) -> Shallow {
        let returns = state.returns;
        Shallow { returns }
    }

    fn take_damage(&self, state: &mut State, damage: Damage, _: Cause) -> Injury {
        state.poked_twice += u16::from(state.has_taken(damage.amount));
        state.poked[usize::from(damage.amount / 8)] |= 1 << (damage.amount % 8);
        Injury::default()
    }

    async fn act(&self, world: World<Self>, amount: u16) -> Result<(), ActionError> {
        let next = EntityId(world.player().0 % PLAYERS + 1);
        world.damage(next, Damage { amount, kind: 0 }).await?;
        world.send(amount.to_le_bytes().into())
    }

    async fn on_message(&self, world: World<Self>, message: Vec<u8>) -> Result<(), ActionError> {
        crate::stashes::trade(world, &message).await
    }
}

/// The commands want a bot, though these tests bring their own.
pub(crate) struct Idler;

impl Bot<Tally> for Idler {
    fn new(_: u64) -> Self {
        Self
    }

    fn think(&mut self, _: &Client<Tally>, _: &Orders) -> Input {
        Input::default()
    }
}
