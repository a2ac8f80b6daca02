//! A small persistent survival game, on Myriad's public API alone.
//!
//! | File | Shows |
//! |---|---|
//! | `survivor.rs` | The predicted step, among solid objects; fields for a squad's eyes only |
//! | `items.rs`, `backpack.rs` | The stash, and transfers that neither lose nor double an item |
//! | `things.rs` | Durable objects: doors, chests and piles |
//! | `weapons.rs`, `grenade.rs` | A rewound shot; an actor, and a blast with cover |
//! | `keeper.rs`, `raider.rs` | A cell's keeper, and the NPC that it runs |
//! | `squad.rs` | Groups, and events between players |
//! | `messages.rs` | Reliable messages, both ways |
//!
//! ```
//! use std::time::Duration;
//!
//! use myriad_game::prelude::*;
//! use myriad_loadtest::sandbox::{Options, Sandbox};
//! use myriad_survival::{Items, Survival};
//!
//! let (mut sandbox, ann) = (Sandbox::new(Survival::default(), &Options::flat()), EntityId(1));
//! sandbox.join(ann);
//! sandbox.run(Duration::from_millis(200));
//! let backpack = Items::read(sandbox.client(ann).stash().unwrap()).unwrap();
//! assert!(!backpack.is_empty());
//! ```

mod backpack;
mod bot;
mod grenade;
mod items;
mod keeper;
mod messages;
mod raider;
mod squad;
mod survivor;
mod things;
mod weapons;

use std::time::Duration;

use myriad_game::prelude::*;

pub use bot::SurvivalBot;
pub use items::{Item, ItemKind, Items};
pub use messages::{News, Order, Refusal};
pub use survivor::{Action, Figure, Input, Shallow, State, Update};
pub use things::{Look, Thing};
pub use weapons::{BLAST_EFFECT, SHOT_EFFECT};

const RESPAWN_DELAY: Duration = Duration::from_secs(3);

/// The game.
#[derive(Clone, Copy, Debug, Default)]
pub struct Survival {
    /// Whether keepers leave their raiders out.
    pub is_peaceful: bool,
}

/// The handle that all of its server code is given.
type World = myriad_game::World<Survival>;

impl Game for Survival {
    type Input = Input;
    type State = State;
    type Shallow = Shallow;
    type Action = Action;
    type Update = Update;

    const NAME: &'static str = "survival";
    const VERSION: u32 = 1;
    const HAS_STASH: bool = true;
    const COLLIDES_WITH_OBJECTS: bool = true;

    fn rig(&self) -> Result<Rig, RigError> {
        Figure::rig()
    }

    fn spawn(&self, level: &Level, random: u64) -> State {
        State::default().respawned(level.spawn(random))
    }

    fn restore(&self, saved: State, changed_level: Option<&Level>, random: u64) -> State {
        changed_level.map_or(saved, |level| saved.moved_to(level.spawn(random)))
    }

    fn step(&self, state: &mut State, input: &Input, step: &mut Step<'_, Action>) {
        state.step(input, step);
    }

    fn idle(&self, last: &Input) -> Input {
        let mut input = Input::default();
        input.controls.aim = last.controls.aim;
        input
    }

    fn pose(&self, state: &State) -> Pose {
        state.pose()
    }

    fn shallow(&self, state: &State) -> Shallow {
        state.shallow()
    }

    fn group(&self, state: &State) -> Option<GroupId> {
        state.squad()
    }

    fn is_alive(&self, state: &State) -> bool {
        state.health > 0
    }

    fn shot(&self, action: &Action) -> Option<Ray> {
        match *action {
            Action::Fire(ray) => Some(ray),
            Action::Throw(_) | Action::Interact(_) => None,
        }
    }

    fn take_damage(&self, state: &mut State, damage: Damage, cause: Cause) -> Injury {
        let injury = weapons::wound(&mut state.health, damage);
        if injury.fatal {
            state.killer = cause.credit;
        }
        injury
    }

    fn take_event(&self, state: &mut State, kind: u16, payload: &[u8], cause: Cause) -> Vec<u8> {
        squad::take_event(state, kind, payload, cause);
        Vec::new()
    }

    fn update(&self, state: &mut State, update: Update) {
        state.update(update);
    }

    fn keeper(&self, territory: Territory) -> Option<impl Actor<Self>> {
        Some(keeper::Keeper(territory))
    }

    async fn act(&self, world: World, action: Action) -> Result<(), ActionError> {
        let outcome = match action {
            Action::Fire(ray) => return weapons::fire(&world, ray).await,
            Action::Throw(ray) => grenade::throw(&world, ray).await,
            Action::Interact(ray) => things::interact(&world, ray).await,
        };
        messages::report(&world, outcome?)
    }

    async fn on_join(&self, world: World) -> Result<(), ActionError> {
        backpack::give_first_kit(&world).await
    }

    async fn on_death(&self, world: World, state: State) -> Result<(), ActionError> {
        // If storage is down, the player keeps its backpack, and the game goes on.
        let spilled = backpack::spill(&world, state.body.position).await;
        world.sleep(RESPAWN_DELAY).await;
        world.update(Update::Respawn(world.level().spawn(world.random())));
        spilled
    }

    async fn on_leave(&self, world: World, state: State) -> Result<(), ActionError> {
        // Leaving cancels `on_death`, perhaps before the backpack is on the ground.
        match self.is_alive(&state) {
            true => Ok(()),
            false => backpack::spill(&world, state.body.position).await,
        }
    }

    async fn on_message(&self, world: World, message: Vec<u8>) -> Result<(), ActionError> {
        let outcome = messages::obey(&world, &message).await?;
        messages::report(&world, outcome)
    }
}
