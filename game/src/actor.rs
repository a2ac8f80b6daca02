//! Actors: entities with no client, such as a grenade, an NPC or a cell's keeper.

use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use myriad_proto::{CellId, EntityId, Grid, Pose, Position};

use crate::host::actors::{Home, MAX_ACTORS};
use crate::movement::Surroundings;
use crate::{ActionError, Cause, Damage, Game, Injury, Level, World};

/// Something that a player server runs with no client: [`World::spawn`] starts one.
///
/// It lives until [`run`](Actor::run) returns, or until it has died and
/// [`on_death`](Actor::on_death) returns. A panic in any of its methods ends it, and nothing else.
/// Nobody predicts it, so its code need not be deterministic. It is neither saved nor moved.
///
/// ```
/// # use std::time::Duration;
/// # use myriad_game::prelude::*;
/// struct Mine(Position);
///
/// impl<G: Game> Actor<G> for Mine {
///     async fn run(world: &World<G>, me: &Me<Self>) -> Result<(), ActionError> {
///         world.sleep(Duration::from_secs(3)).await;
///         let caught = world.exposed(me.with(|mine| mine.0), 5.0).await?;
///         let players = caught.iter().filter(|one| one.kind == EntityKind::Player);
///         world.damage_each(players.map(|one| (one.id, Damage { amount: 50, kind: 0 }))).await;
///         Ok(())
///     }
/// }
/// ```
#[expect(unused_variables, reason = "the names document the default methods")]
pub trait Actor<G: Game>: Sized + 'static {
    /// The `dt` of each step. It is held to the range from 10 to 50 ms.
    const STEP_INTERVAL: Duration = Duration::from_millis(20);

    /// Its life. `world` is its own: its calls go on when whoever spawned it has died or left.
    fn run(world: &World<G>, me: &Me<Self>) -> impl Future<Output = Result<(), ActionError>>;

    /// Advances it by `dt`, whatever its `async` code is waiting for.
    fn step(&mut self, dt: Duration, surroundings: &Surroundings<'_>) {}

    /// Where it is, and which stance of the game's rig it has. With none it is not in the world:
    /// nobody sees it, and no damage or event reaches it.
    fn pose(&self) -> Option<Pose> {
        None
    }

    /// What others see of it.
    fn shallow(&self) -> G::Shallow {
        G::Shallow::default()
    }

    /// Once this is false, [`run`](Actor::run) is cancelled and [`on_death`](Actor::on_death) starts.
    fn is_alive(&self) -> bool {
        true
    }

    /// Applies damage, exactly once. The result goes back to whoever dealt it.
    fn take_damage(&mut self, damage: Damage, cause: Cause) -> Injury {
        Injury::default()
    }

    /// Applies one of the game's own events, exactly once. The reply, which is cut to 256 bytes,
    /// goes back to the sender.
    fn take_event(&mut self, kind: u16, payload: &[u8], cause: Cause) -> Vec<u8> {
        Vec::new()
    }

    /// Runs when it has died. It stays in the world, and is stepped, until this returns.
    fn on_death(world: &World<G>, me: &Me<Self>) -> impl Future<Output = Result<(), ActionError>> {
        async { Ok(()) }
    }
}

/// The keeper of a game that has none.
impl<G: Game> Actor<G> for std::convert::Infallible {
    async fn run(_: &World<G>, _: &Me<Self>) -> Result<(), ActionError> {
        Ok(())
    }
}

/// How an actor's `async` code reaches the actor, which steps and damage change between its awaits.
pub struct Me<A> {
    pub(crate) id: EntityId,
    pub(crate) home: Rc<Home<A>>,
}

impl<A> Me<A> {
    /// Its id.
    pub const fn id(&self) -> EntityId {
        self.id
    }

    /// Reads or changes it.
    ///
    /// # Panics
    /// If it is called from within its own closure.
    pub fn with<T>(&self, visit: impl FnOnce(&mut A) -> T) -> T {
        self.home.change(visit)
    }

    /// Waits until `condition` holds. It is tested now and after each change.
    pub async fn until(&self, mut condition: impl FnMut(&A) -> bool) {
        std::future::poll_fn(|context| match self.home.watch(context, &mut condition) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        })
        .await;
    }
}

/// The cell that a [keeper](Game::keeper) looks after.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Territory {
    grid: Grid,
    cell: CellId,
}

impl Territory {
    /// One cell of `grid`.
    pub const fn new(grid: Grid, cell: CellId) -> Self {
        Self { grid, cell }
    }

    /// Which cell it is. Its number makes [ids](EntityId::object) that no other keeper uses.
    pub const fn cell(&self) -> CellId {
        self.cell
    }

    /// Its corners with the least and the greatest X and Z, at height zero. Both are in it.
    pub fn bounds(&self) -> (Position, Position) {
        let (low, side) = (self.grid.corner_of(self.cell), self.grid.cell_mm() - 1);
        (low, Position::new(low.x + side, 0, low.z + side))
    }

    /// Whether `position` is in it. The outer cells also hold what lies beyond the grid.
    pub fn contains(&self, position: Position) -> bool {
        self.grid.cell_of(position) == self.cell
    }

    /// Like [`Level::spawn`], a place to stand that `random` picks, but in this cell, if it has one.
    pub fn spawn_point(&self, level: &Level, random: u64) -> Option<Position> {
        level.spawn_where(self.bounds(), |at| self.contains(at), random)
    }
}

impl<G: Game> World<G> {
    /// Starts `actor` on this server, and returns its id.
    ///
    /// It outlives the player or the actor that spawned it. Only what descends from a keeper ends
    /// with that keeper, so that the next one never finds it doubled.
    pub fn spawn(&self, actor: impl Actor<G>) -> Result<EntityId, ActionError> {
        let id = self.shared.actors.enlist(self.now());
        let id = id.ok_or(ActionError::TooManyActors(MAX_ACTORS))?;
        self.launch(id, actor);
        Ok(id)
    }

    /// Whether an actor that this code spawned has yet to end.
    pub fn is_running(&self, actor: EntityId) -> bool {
        self.shared.actors.is_running(actor)
    }

    /// The player that this code works for: the player itself, or the one that an actor descends
    /// from. A keeper and its actors have none.
    pub fn owner(&self) -> Option<EntityId> {
        self.caller.owner()
    }

    /// An id for a new object, which no server has made before or will again.
    ///
    /// It waits only if the server has made more than 62,500 a second since it started.
    pub async fn new_id(&self) -> EntityId {
        loop {
            match self.shared.actors.make_id(self.now()) {
                Ok(id) => return id,
                Err(wait) => self.sleep(wait).await,
            }
        }
    }
}
