//! Runs game code's futures for a player server. Not for games to call.
//!
//! There is no thread and no clock here. Tasks are polled in the order in which they became ready,
//! and all that they ask for comes out as [`Command`]s, so the same inputs give the same run.

pub mod actors;
mod alarms;
mod ids;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_channel::oneshot;
use futures_executor::LocalPool;
use futures_util::FutureExt;
use futures_util::future::{AbortHandle, Abortable, select};
use futures_util::task::LocalSpawnExt;
use myriad_proto::session::ServerMessage;
use myriad_proto::{EntityId, Epoch, InputNumber, WorldTime};
use myriad_world_db::{Answer, Effect, Error, Request, When};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};
use slab::Slab;

pub use self::ids::Rank;
pub use crate::colliders::{Assembly, RegionColliders};
use crate::{ActionError, Game, Setup, World};

/// The most actions and messages of one player that may be running at once. Hooks are not counted
/// against it, so a flood of actions cannot keep a player from respawning.
pub const MAX_TASKS_PER_PLAYER: usize = 128;

const LEAVE_TIMEOUT: Duration = Duration::from_secs(10);

/// Where the answer to a call goes.
pub type Reply = oneshot::Sender<Result<Answer, Error>>;

/// What game code asks of its server.
pub enum Command<G: Game> {
    /// Call the database.
    Call(Request, Reply),
    /// Change the player's state.
    Update(G::Update),
    /// Read it.
    Read(oneshot::Sender<Option<G::State>>),
    /// Show an effect.
    Effect(Effect),
    /// Tell the client.
    Send(ServerMessage),
    /// Start [`Work::ShowStash`].
    ShowStash,
    /// Remove the player.
    Kick,
    /// Start an actor.
    Spawn(actors::Launch<G>),
}

/// Which of the game's `async` functions to run.
pub enum Work<G: Game> {
    /// [`Game::act`].
    Act(G::Action, When),
    /// [`Game::on_message`].
    Message(Vec<u8>),
    /// Opens the stash, and sends it to the client.
    ShowStash,
    /// [`Game::on_join`].
    Join,
    /// [`Game::on_spawn`].
    Spawn(G::State),
    /// [`Game::on_resume`].
    Resume(G::State),
    /// [`Game::on_death`].
    Death(G::State),
    /// [`Game::on_leave`].
    Leave(G::State),
    /// An actor's whole life.
    Actor(Rc<dyn actors::AnyActor<G>>),
}

/// The player on whose behalf tasks run.
#[derive(Debug)]
pub struct Caller {
    /// Its id.
    pub player: EntityId,
    /// Its epoch, which goes into event keys.
    pub epoch: Cell<Epoch>,
    /// While it is dead, the time from which it can do no damage.
    pub harmless_from: Cell<Option<WorldTime>>,
    /// Whether its client is to be told how each shot was judged.
    pub is_audited: Cell<bool>,
    pub(crate) claims: Box<[u8]>,
    pub(crate) calls: Cell<u32>,
    pub(crate) stash: OnceCell<Box<crate::stash::Custody>>,
    /// Boxed, since players have none.
    ancestor: Option<Box<actors::Ancestor>>,
    tasks: RefCell<Slab<AbortHandle>>,
}

impl Caller {
    /// A player with no tasks.
    pub fn new(player: EntityId, epoch: Epoch, claims: Vec<u8>) -> Rc<Self> {
        Rc::new(Self {
            player,
            epoch: Cell::new(epoch),
            harmless_from: Cell::new(None),
            is_audited: Cell::new(false),
            claims: claims.into(),
            calls: Cell::new(0),
            stash: OnceCell::new(),
            ancestor: None,
            tasks: RefCell::default(),
        })
    }

    /// Lets its tasks use its stash.
    pub fn allow_stash(&self) {
        self.stash.get_or_init(Box::default);
    }

    /// Whether any of its tasks has yet to finish.
    pub fn has_tasks(&self) -> bool {
        !self.tasks.borrow().is_empty()
    }

    /// Has each of its tasks dropped in the next [`Tasks::run`].
    pub fn cancel_tasks(&self) {
        for (_, task) in self.tasks.borrow().iter() {
            task.abort();
        }
    }
}

/// What all tasks of one worker share.
pub(crate) struct Shared<G: Game> {
    pub(crate) setup: Arc<Setup<G>>,
    pub(crate) now: Cell<WorldTime>,
    pub(crate) actors: actors::Roll,
    pub(crate) commands: RefCell<VecDeque<(Rc<Caller>, Command<G>)>>,
    alarms: RefCell<alarms::Alarms>,
    rng: RefCell<ChaCha8Rng>,
    running: Cell<usize>,
    failed: Cell<u64>,
}

impl<G: Game> Shared<G> {
    pub(crate) fn random(&self) -> u64 {
        self.rng.borrow_mut().next_u64()
    }

    /// Rings at `time`, and never within the run that set it, so that a loop of sleeps yields.
    pub(crate) fn alarm(&self, time: WorldTime) -> oneshot::Receiver<()> {
        let time = time.max(self.now.get() + Duration::from_micros(1));
        self.alarms.borrow_mut().set(time)
    }
}

/// One worker's running game code.
pub struct Tasks<G: Game> {
    shared: Rc<Shared<G>>,
    pool: LocalPool,
}

impl<G: Game> Tasks<G> {
    /// No tasks yet. `seed` feeds [`World::random`].
    pub fn new(setup: Arc<Setup<G>>, seed: [u8; 32]) -> Self {
        let shared = Shared {
            setup,
            now: Cell::default(),
            actors: actors::Roll::default(),
            commands: RefCell::default(),
            alarms: RefCell::default(),
            rng: RefCell::new(ChaCha8Rng::from_seed(seed)),
            running: Cell::new(0),
            failed: Cell::new(0),
        };
        Self {
            shared: Rc::new(shared),
            pool: LocalPool::new(),
        }
    }

    /// Queues `work`, unless the player has too much running already.
    pub fn spawn(&mut self, caller: &Rc<Caller>, input: InputNumber, work: Work<G>) -> bool {
        let mut tasks = caller.tasks.borrow_mut();
        if matches!(work, Work::Act(..) | Work::Message(_)) && tasks.len() >= MAX_TASKS_PER_PLAYER {
            return false;
        }
        let (handle, registration) = AbortHandle::new_pair();
        let key = tasks.insert(handle);
        let (shared, caller) = (self.shared.clone(), caller.clone());
        let world = World {
            shared: shared.clone(),
            caller: caller.clone(),
            input,
            seen: When::Now,
            owes_verdict: Cell::new(false),
        };
        // A panic in one player's game code must not take down everyone else on the worker.
        // `map` drops a cancelled future as it polls it, so a panic in a destructor is caught too.
        let task = Abortable::new(perform(world, work), registration).map(std::convert::identity);
        let task = AssertUnwindSafe(task).catch_unwind();
        shared.running.set(shared.running.get() + 1);
        let finish = task.map(move |result| {
            caller.tasks.borrow_mut().remove(key);
            shared.running.set(shared.running.get() - 1);
            let failed = matches!(result, Err(_) | Ok(Ok(Err(ActionError::Database(_)))));
            shared.failed.set(shared.failed.get() + u64::from(failed));
        });
        self.pool.spawner().spawn_local(finish).is_ok()
    }

    /// Polls every task that can go on.
    pub fn run(&mut self, now: WorldTime) {
        self.shared.now.set(now);
        self.shared.actors.ids(now);
        self.shared.alarms.borrow_mut().ring(now);
        self.pool.run_until_stalled();
    }

    /// The next thing that game code has asked for.
    pub fn poll_command(&mut self) -> Option<(Rc<Caller>, Command<G>)> {
        self.shared.commands.borrow_mut().pop_front()
    }

    /// When the first sleeping task wakes.
    pub fn next_deadline(&self) -> Option<WorldTime> {
        self.shared.alarms.borrow().first()
    }

    /// How many tasks have not finished.
    pub fn running(&self) -> usize {
        self.shared.running.get()
    }

    /// How many tasks have ended with a database error or a panic.
    pub fn failed(&self) -> u64 {
        self.shared.failed.get()
    }
}

async fn perform<G: Game>(world: World<G>, work: Work<G>) -> Result<(), ActionError> {
    let shared = world.shared.clone();
    let game = shared.setup.game();
    match work {
        Work::Act(action, seen) => {
            (world.owes_verdict).set(world.caller.is_audited.get() && game.shot(&action).is_some());
            game.act(World { seen, ..world }, action).await
        }
        Work::Message(message) => game.on_message(world, message).await,
        // Boxed, since every task would otherwise carry its size.
        Work::ShowStash => Box::pin(world.show_stash()).await,
        Work::Join => game.on_join(world).await,
        Work::Spawn(state) => game.on_spawn(world, state).await,
        Work::Resume(state) => game.on_resume(world, state).await,
        Work::Death(state) => game.on_death(world, state).await,
        Work::Actor(actor) => actor.live(world).await,
        Work::Leave(state) => {
            let timeout = shared.alarm(shared.now.get() + LEAVE_TIMEOUT);
            let hook = std::pin::pin!(game.on_leave(world, state));
            select(hook, timeout.map(|_| Err(Error::Unknown.into())))
                .await
                .factor_first()
                .0
        }
    }
}
