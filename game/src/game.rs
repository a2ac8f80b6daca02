//! What a studio implements.

use std::time::Duration;

use arrayvec::ArrayVec;
use myriad_proto::fields::Fields;
use myriad_proto::{GroupId, Pose, Ray, Rig, RigError};

use crate::movement::Surroundings;
use crate::{ActionError, Actor, Cause, Damage, Injury, Level, Territory, World};

/// The most actions that one step may start.
pub const MAX_ACTIONS_PER_STEP: usize = 8;

/// The actions that one step started.
pub type Actions<A> = ArrayVec<A, MAX_ACTIONS_PER_STEP>;

/// What a step may know and do, beyond its state and its input.
pub struct Step<'a, A> {
    pub(crate) dt: Duration,
    pub(crate) surroundings: Surroundings<'a>,
    pub(crate) actions: &'a mut Actions<A>,
}

impl<'a, A> Step<'a, A> {
    /// The time that the step covers: from 1 to 50 ms, in whole microseconds.
    pub const fn dt(&self) -> Duration {
        self.dt
    }

    /// What a body can bump into.
    pub const fn surroundings(&self) -> &Surroundings<'a> {
        &self.surroundings
    }

    /// Starts an action: [`Game::act`] on the server, and an event on the predicting client.
    ///
    /// Returns `false`, and starts nothing, past [`MAX_ACTIONS_PER_STEP`].
    pub fn start(&mut self, action: A) -> bool {
        self.actions.try_push(action).is_ok()
    }
}

/// A game: its data, its step, and what happens on the server when a player acts.
///
/// The plain functions are pure. Those that take a state run on servers and on clients, and must
/// give the same bits on both: use no clock, no randomness and no `std` trigonometry in them.
///
/// The `async` functions run only on the player's server, and movement never waits for them. They
/// may await only their [`World`]. They are cancelled when the player leaves, or moves to
/// another server.
#[expect(unused_variables, reason = "the names document the default methods")]
pub trait Game: Sized + Send + Sync + 'static {
    /// What a player does in one step. At most 100 bytes, and never to be trusted.
    type Input: Fields;
    /// The deep state: everything that the owner predicts. At most 1,000 bytes.
    type State: Fields;
    /// What others see, beside the pose. At most 100 bytes.
    type Shallow: Fields;
    /// Something that a step starts and that reaches beyond the player, such as a shot.
    type Action: std::fmt::Debug;
    /// A change that server code makes to its player's state.
    type Update;

    /// Clients and servers of different names refuse each other.
    const NAME: &'static str;
    /// Raise it whenever the step changes. Different versions refuse each other too.
    const VERSION: u32;
    /// Whether each player has a [stash](World::stash): up to 64 KiB that outlive every server, and
    /// that only its own client is sent.
    const HAS_STASH: bool = false;

    /// Whether a step's [surroundings](Step::surroundings) include the
    /// [blocking](myriad_world_db::Object::blocking) objects nearby. Servers and clients then mirror
    /// them. Changing it changes the step.
    const COLLIDES_WITH_OBJECTS: bool = false;

    /// The name and the version that count. Only a game that learns them once the process is
    /// running, as one written in another language does, has reason to replace this.
    #[doc(hidden)]
    fn name_and_version() -> (&'static str, u32) {
        (Self::NAME, Self::VERSION)
    }

    /// The hitboxes of each [`Pose::stance`].
    fn rig(&self) -> Result<Rig, RigError>;

    /// The state of a player who has just joined.
    fn spawn(&self, level: &Level, random: u64) -> Self::State;

    /// The state of a player who comes back, from the one that was saved. Fields that the game has
    /// gained since hold what [`Game::spawn`] gave. If the level has changed since, `changed_level`
    /// is the new one, in which the saved position may be inside a wall.
    fn restore(
        &self,
        saved: Self::State,
        changed_level: Option<&Level>,
        random: u64,
    ) -> Self::State {
        saved
    }

    /// Advances a player by one input.
    fn step(&self, state: &mut Self::State, input: &Self::Input, step: &mut Step<'_, Self::Action>);

    /// The input for a player who sends none: usually the `last` aim, with no key held.
    fn idle(&self, last: &Self::Input) -> Self::Input;

    /// Where the player is, and how it stands.
    fn pose(&self, state: &Self::State) -> Pose;

    /// What others see of it.
    fn shallow(&self, state: &Self::State) -> Self::Shallow;

    /// The player's group, such as its squad. Members see each other at any distance and through
    /// fog, with the shallow fields that are declared `for Group`.
    ///
    /// Whoever is in a group sees all of its secrets, so never take this from an input unchecked.
    fn group(&self, state: &Self::State) -> Option<GroupId> {
        None
    }

    /// Each change of this starts [`Game::on_death`] or [`Game::on_spawn`]. Shortly after death,
    /// the player's actions can do no more damage.
    fn is_alive(&self, state: &Self::State) -> bool {
        true
    }

    /// The ray of an action that is a shot. The client then names the very frames in which it
    /// drew the target, so that [`World::raycast`] sees what the shooter saw.
    fn shot(&self, action: &Self::Action) -> Option<Ray> {
        None
    }

    /// Applies damage, exactly once. The result goes back to whoever dealt it.
    fn take_damage(&self, state: &mut Self::State, damage: Damage, cause: Cause) -> Injury {
        Injury::default()
    }

    /// Applies one of the game's own events, exactly once. The reply, which is cut to 256 bytes,
    /// goes back to the sender.
    fn take_event(
        &self,
        state: &mut Self::State,
        kind: u16,
        payload: &[u8],
        cause: Cause,
    ) -> Vec<u8> {
        Vec::new()
    }

    /// Applies what server code passed to [`World::update`].
    fn update(&self, state: &mut Self::State, update: Self::Update) {}

    /// Large data that rarely changes, which clients fetch once; up to 16 MiB. A player server asks
    /// again every 5 s, on a thread that may block, and tells its clients of a change.
    fn rule_book(&self) -> Vec<u8> {
        Vec::new()
    }

    /// The actor that looks after a cell, such as by respawning its loot. One runs for each cell,
    /// on some player server, whether or not anyone is playing.
    ///
    /// When it must move, it ends with every actor that descends from it, and a new one starts. So
    /// it should learn from the world what is left to do. If it fails, it starts again in a second.
    /// This is also called to learn whether the game has keepers, so it should only make the value.
    fn keeper(&self, territory: Territory) -> Option<impl Actor<Self>> {
        None::<std::convert::Infallible>
    }

    /// Carries out an action that a step started.
    fn act(
        &self,
        world: World<Self>,
        action: Self::Action,
    ) -> impl Future<Output = Result<(), ActionError>> {
        async { Ok(()) }
    }

    /// Runs once, when a player enters the world; not when it reconnects or changes server.
    fn on_join(&self, world: World<Self>) -> impl Future<Output = Result<(), ActionError>> {
        async { Ok(()) }
    }

    /// Runs when a player comes to life, the first time too.
    fn on_spawn(
        &self,
        world: World<Self>,
        state: Self::State,
    ) -> impl Future<Output = Result<(), ActionError>> {
        async { Ok(()) }
    }

    /// Runs when a player goes on from a saved state, or on another server, in place of
    /// [`Game::on_spawn`]. Whatever was running before was cancelled, so start timers again here.
    ///
    /// By default a dead player's [`Game::on_death`] starts over, since that is what revives it.
    fn on_resume(
        &self,
        world: World<Self>,
        state: Self::State,
    ) -> impl Future<Output = Result<(), ActionError>> {
        async move {
            match self.is_alive(&state) {
                true => Ok(()),
                false => self.on_death(world, state).await,
            }
        }
    }

    /// Runs when a player dies.
    fn on_death(
        &self,
        world: World<Self>,
        state: Self::State,
    ) -> impl Future<Output = Result<(), ActionError>> {
        async { Ok(()) }
    }

    /// Runs when a player has left the world, for up to 10 s. A crash skips it.
    fn on_leave(
        &self,
        world: World<Self>,
        state: Self::State,
    ) -> impl Future<Output = Result<(), ActionError>> {
        async { Ok(()) }
    }

    /// Runs for each reliable message from the player's client, in order.
    fn on_message(
        &self,
        world: World<Self>,
        message: Vec<u8>,
    ) -> impl Future<Output = Result<(), ActionError>> {
        async { Ok(()) }
    }
}
