//! An actor as its worker sees it: of any type, and with who it descends from.

use std::cell::{Cell, OnceCell, Ref, RefCell};
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures_util::future::{Either, LocalBoxFuture, select};
use myriad_proto::{EntityId, Epoch, Pose, WorldTime};

use super::ids::{Ids, Rank};
use super::{Caller, Command, Tasks};
use crate::movement::{MAX_DT, Surroundings};
use crate::{ActionError, Actor, Cause, Damage, Game, Injury, Me, Territory, World};

/// The most actors on one worker, not counting keepers themselves.
pub const MAX_ACTORS: usize = 4096;

const IN_USE: &str = "its home is in use";
const MIN_DT: Duration = Duration::from_millis(10);

/// Who an actor descends from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ancestor {
    /// A player, who gets the credit for its damage.
    Player(EntityId),
    /// A keeper in one epoch. Its calls are void once that is over.
    Keeper(EntityId, Epoch),
}

impl Caller {
    /// For an actor, who it descends from.
    pub fn ancestor(&self) -> Option<Ancestor> {
        self.ancestor.as_deref().copied()
    }

    /// Whose epoch decides whether its calls count.
    #[inline]
    pub fn author(&self) -> (EntityId, Epoch) {
        match self.ancestor() {
            Some(Ancestor::Keeper(keeper, epoch)) => (keeper, epoch),
            _ => (self.player, self.epoch.get()),
        }
    }

    pub(crate) fn owner(&self) -> Option<EntityId> {
        match self.ancestor() {
            None => Some(self.player),
            Some(Ancestor::Player(owner)) => Some(owner),
            Some(Ancestor::Keeper(..)) => None,
        }
    }
}

/// An actor's state, which its worker and its `async` code share.
pub(crate) struct Home<A> {
    /// `None` only as it is dropped.
    actor: RefCell<Option<A>>,
    is_alive: fn(&A) -> bool,
    watchers: RefCell<Vec<Waker>>,
    /// Apart from the watchers, so that a step wakes nothing in an actor that only sleeps.
    mourner: Cell<Option<Waker>>,
    has_succeeded: Cell<bool>,
}

/// The worker may be the last to let go of it, and must outlive a destructor that panics.
impl<A> Drop for Home<A> {
    fn drop(&mut self) {
        let actor = self.actor.take();
        let _ = catch_unwind(AssertUnwindSafe(|| drop(actor)));
    }
}

impl<A> Home<A> {
    fn actor(&self) -> Ref<'_, A> {
        Ref::map(self.actor.borrow(), |actor| actor.as_ref().expect(IN_USE))
    }

    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut A) -> T) -> T {
        let mut actor = self.actor.borrow_mut();
        let actor = actor.as_mut().expect(IN_USE);
        let result = change(actor);
        self.watchers.borrow_mut().drain(..).for_each(Waker::wake);
        if !(self.is_alive)(actor)
            && let Some(mourner) = self.mourner.take()
        {
            mourner.wake();
        }
        result
    }

    /// Whether `condition` holds. If not, the task is woken by the next change.
    pub(crate) fn watch(&self, context: &Context<'_>, condition: impl FnOnce(&A) -> bool) -> bool {
        let holds = condition(&self.actor());
        if !holds {
            self.watchers.borrow_mut().push(context.waker().clone());
        }
        holds
    }

    fn poll_death(&self, context: &Context<'_>) -> Poll<()> {
        if !(self.is_alive)(&self.actor()) {
            return Poll::Ready(());
        }
        self.mourner.set(Some(context.waker().clone()));
        Poll::Pending
    }
}

/// An [`Actor`] of any type.
pub trait AnyActor<G: Game> {
    /// [`Actor::STEP_INTERVAL`], within its range.
    fn step_interval(&self) -> Duration;
    /// [`Actor::step`].
    fn step(&self, dt: Duration, surroundings: &Surroundings<'_>);
    /// [`Actor::pose`] and [`Actor::shallow`].
    fn appearance(&self) -> Option<(Pose, G::Shallow)>;
    /// [`Actor::take_damage`].
    fn take_damage(&self, damage: Damage, cause: Cause) -> Injury;
    /// [`Actor::take_event`].
    fn take_event(&self, kind: u16, payload: &[u8], cause: Cause) -> Vec<u8>;
    /// All of its `async` code.
    fn live(self: Rc<Self>, world: World<G>) -> LocalBoxFuture<'static, Result<(), ActionError>>;
    /// Whether that has returned, and with no error.
    fn has_succeeded(&self) -> bool;
}

impl<G: Game, A: Actor<G>> AnyActor<G> for Home<A> {
    fn step_interval(&self) -> Duration {
        A::STEP_INTERVAL.clamp(MIN_DT, MAX_DT)
    }

    fn step(&self, dt: Duration, surroundings: &Surroundings<'_>) {
        self.change(|actor| actor.step(dt, surroundings));
    }

    fn appearance(&self) -> Option<(Pose, G::Shallow)> {
        let actor = self.actor();
        Some((actor.pose()?, actor.shallow()))
    }

    fn take_damage(&self, damage: Damage, cause: Cause) -> Injury {
        self.change(|actor| actor.take_damage(damage, cause))
    }

    fn take_event(&self, kind: u16, payload: &[u8], cause: Cause) -> Vec<u8> {
        self.change(|actor| actor.take_event(kind, payload, cause))
    }

    fn live(self: Rc<Self>, world: World<G>) -> LocalBoxFuture<'static, Result<(), ActionError>> {
        Box::pin(async move {
            let id = world.caller.player;
            let me = Me { id, home: self };
            let death = std::future::poll_fn(|context| me.home.poll_death(context));
            let returned = match select(death, pin!(A::run(&world, &me))).await {
                Either::Right((result, _)) => Some(result),
                Either::Left(_) => None,
            };
            match returned {
                Some(result) if (me.home.is_alive)(&me.home.actor()) => result?,
                _ => A::on_death(&world, &me).await?,
            }
            me.home.has_succeeded.set(true);
            Ok(())
        })
    }

    fn has_succeeded(&self) -> bool {
        self.has_succeeded.get()
    }
}

/// An actor that is yet to start.
pub struct Launch<G: Game> {
    /// Its identity.
    pub caller: Rc<Caller>,
    /// Its state and its code.
    pub actor: Rc<dyn AnyActor<G>>,
}

impl<G: Game> Launch<G> {
    fn new<A: Actor<G>>(id: EntityId, epoch: Epoch, ancestor: Ancestor, actor: A) -> Self {
        let mut caller = Caller::new(id, epoch, Vec::new());
        let unshared = Rc::get_mut(&mut caller).expect("it has just been made");
        unshared.ancestor = Some(Box::new(ancestor));
        let actor = Rc::new(Home {
            actor: RefCell::new(Some(actor)),
            is_alive: A::is_alive,
            watchers: RefCell::default(),
            mourner: Cell::new(None),
            has_succeeded: Cell::new(false),
        });
        Self { caller, actor }
    }

    /// The keeper of `territory`, if the game gives it one.
    pub fn keeper(game: &G, territory: Territory, epoch: Epoch) -> Option<Self> {
        let (id, keeper) = (
            EntityId::keeper_of(territory.cell()),
            game.keeper(territory)?,
        );
        Some(Self::new(id, epoch, Ancestor::Keeper(id, epoch), keeper))
    }
}

impl<G: Game> World<G> {
    pub(crate) fn launch(&self, id: EntityId, actor: impl Actor<G>) {
        let ancestor = (self.caller.ancestor()).unwrap_or(Ancestor::Player(self.caller.player));
        let launch = Launch::new(id, Epoch(self.now().0), ancestor, actor);
        self.command(Command::Spawn(launch));
    }
}

/// The actors that one worker's game code has spawned, and where their ids come from.
#[derive(Default)]
pub(crate) struct Roll {
    rank: Cell<Rank>,
    ids: OnceCell<Ids>,
    running: RefCell<BTreeSet<EntityId>>,
}

impl Roll {
    /// The first call starts the count.
    pub(super) fn ids(&self, now: WorldTime) -> &Ids {
        self.ids.get_or_init(|| Ids::new(now, self.rank.get()))
    }

    /// A new actor's id, unless there are too many.
    pub(crate) fn enlist(&self, now: WorldTime) -> Option<EntityId> {
        let mut running = self.running.borrow_mut();
        let id = (running.len() < MAX_ACTORS).then(|| self.ids(now).actor())?;
        running.insert(id);
        Some(id)
    }

    pub(crate) fn is_running(&self, id: EntityId) -> bool {
        self.running.borrow().contains(&id)
    }

    pub(crate) fn make_id(&self, now: WorldTime) -> Result<EntityId, Duration> {
        self.ids(now).object(now)
    }
}

impl<G: Game> Tasks<G> {
    /// Sets which ids are this worker's. It counts only before the first run.
    pub fn set_rank(&mut self, rank: Rank) {
        self.shared.actors.rank.set(rank);
    }

    /// Notes that an actor has ended, which makes room for another.
    pub fn discharge(&mut self, actor: EntityId) {
        self.shared.actors.running.borrow_mut().remove(&actor);
    }
}
