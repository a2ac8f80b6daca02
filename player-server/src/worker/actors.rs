//! A worker's actors, and the keepers that world servers have given it.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use myriad_game::host::Rank;
use myriad_game::host::actors::Launch;
use myriad_game::{Game, Territory};
use myriad_proto::{CellId, EntityId, Epoch, WorldTime};
use myriad_world_db::{Delivery, Outcome};

use super::Worker;
use crate::actor::Actor;

/// How long a drain waits for one actor, with all that it spawns.
const DRAIN_PATIENCE: Duration = Duration::from_secs(10);

/// How soon a keeper that failed starts again.
const RESTART_DELAY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
struct Post {
    epoch: Epoch,
    /// When its keeper starts, if it is yet to.
    starts: Option<WorldTime>,
}

pub(super) struct Cast<G: Game> {
    actors: BTreeMap<EntityId, Actor<G>>,
    posts: BTreeMap<CellId, Post>,
    drain_began: Option<WorldTime>,
}

impl<G: Game> Cast<G> {
    pub(super) fn new() -> Self {
        Self {
            actors: BTreeMap::new(),
            posts: BTreeMap::new(),
            drain_began: None,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.actors.is_empty() && self.posts.is_empty()
    }
}

impl<G: Game, A: Copy + PartialEq> Worker<G, A> {
    /// Tells it that it is number `index` of its server's `workers`, so that the ids that they make
    /// differ. A server with several must do this before it gives them anything else.
    pub fn set_rank(&mut self, index: usize, workers: usize) {
        self.services.tasks.set_rank(Rank {
            server: self.services.settings.id,
            index: index as u64,
            workers: workers.max(index + 1) as u64,
        });
    }

    /// How many actors it runs, keepers included.
    pub fn actor_count(&self) -> usize {
        self.cast.actors.len()
    }

    /// The cells whose keepers it hosts.
    pub fn kept_cells(&self) -> impl ExactSizeIterator<Item = CellId> {
        self.cast.posts.keys().copied()
    }

    /// Whether it drains, and has nothing left to wait for.
    pub(crate) fn is_drained(&self) -> bool {
        self.is_draining && self.is_vacant()
    }

    /// Whether an actor has yet to end, or a keeper to be handed back.
    pub(super) fn has_actors(&self) -> bool {
        !self.cast.is_empty() || self.services.router.is_resigning()
    }

    /// Takes the rank of an only worker, and offers to host keepers if the game has any.
    pub(super) fn ready_for_actors(mut self) -> Self {
        self.set_rank(0, 1);
        let (game, grid) = (self.services.setup.game(), self.services.settings.grid);
        let has_keeper = |cell| {
            let ask = || game.keeper(Territory::new(grid, cell)).is_some();
            catch_unwind(AssertUnwindSafe(ask)).unwrap_or(true)
        };
        if grid.cells().any(has_keeper) {
            self.services.router.host_keepers();
        }
        self
    }

    /// Ends every actor, since the worker has been held up for too long, or has yet to begin.
    #[cold]
    pub(super) fn reset_actors(&mut self, now: WorldTime) {
        // The first run of game code starts the count of ids, which then has time in hand.
        self.services.stirred = true;
        self.end_actors(now, |_| true);
        for post in self.cast.posts.values_mut() {
            post.starts = Some(now);
        }
    }

    /// Hands its keepers back. Other actors get a while to finish.
    pub(super) fn drain_actors(&mut self, now: WorldTime) {
        self.cast.drain_began.get_or_insert(now);
        self.services.router.resign_keepers(now);
        self.follow_posts(now);
    }

    /// Hands its keepers back, and ends every actor.
    pub(super) fn dismiss_actors(&mut self, now: WorldTime) {
        self.drain_actors(now);
        self.end_actors(now, |_| true);
    }

    /// Takes on and gives up keepers as their leases begin and end.
    #[inline]
    pub(super) fn follow_posts(&mut self, now: WorldTime) {
        if let Some(first) = self.services.router.poll_keeper(now) {
            self.change_posts(now, first);
        }
    }

    #[cold]
    fn change_posts(&mut self, now: WorldTime, first: (CellId, Option<Epoch>)) {
        let rest = std::iter::from_fn(|| self.services.router.poll_keeper(now));
        let mut changed = BTreeSet::new();
        for (cell, epoch) in std::iter::once(first).chain(rest) {
            changed.insert(cell);
            let starts = Some(now);
            match epoch {
                Some(epoch) => self.cast.posts.insert(cell, Post { epoch, starts }),
                None => self.cast.posts.remove(&cell),
            };
        }
        self.end_keepers(now, &changed);
    }

    /// Starts an actor, which `parent` spawned unless it is a keeper.
    pub(super) fn launch(&mut self, now: WorldTime, launch: Launch<G>, parent: Option<EntityId>) {
        let id = launch.caller.player;
        let mut actor = Actor::start(now, launch, &mut self.services);
        if let Some(parent) = parent.and_then(|parent| self.cast.actors.get(&parent)) {
            actor.born = parent.born;
        }
        self.cast.actors.insert(id, actor);
    }

    /// One round: it buries those that have ended, starts keepers that are due, and steps the rest.
    pub(super) fn step_actors(&mut self, now: WorldTime) {
        if self.cast.is_empty() {
            return;
        }
        self.follow_posts(now);
        let failed = self
            .cast
            .actors
            .iter()
            .filter(|(_, actor)| actor.has_failed());
        let failed = BTreeSet::from_iter(failed.filter_map(|(id, _)| id.kept_cell()));
        if !failed.is_empty() {
            self.end_keepers(now, &failed);
        }
        for cell in failed {
            let post = self.cast.posts.entry(cell);
            post.and_modify(|post| post.starts = Some(now + RESTART_DELAY));
        }
        let drain_began = self.cast.drain_began;
        self.end_actors(now, |actor| {
            let is_overdue = |began: WorldTime| began.max(actor.born) + DRAIN_PATIENCE <= now;
            actor.is_over() || drain_began.is_some_and(is_overdue)
        });
        self.start_keepers(now);
        for actor in self.cast.actors.values_mut() {
            actor.advance(now, &mut self.services);
        }
        self.services.stirred = true;
    }

    /// Applies an event that is for an actor.
    pub(super) fn deliver_to_actor(&mut self, now: WorldTime, delivery: &Delivery) -> Outcome {
        self.services.stirred = true;
        let actor = self.cast.actors.get_mut(&delivery.target);
        actor.map_or(Outcome::NoSuchTarget, |actor| {
            actor.deliver(now, delivery, &mut self.services)
        })
    }

    fn start_keepers(&mut self, now: WorldTime) {
        let (game, grid) = (self.services.setup.game(), self.services.settings.grid);
        let mut launches = Vec::new();
        for (&cell, post) in &mut self.cast.posts {
            if post.starts.take_if(|at| *at <= now).is_none() {
                continue;
            }
            let make = || Launch::keeper(game, Territory::new(grid, cell), post.epoch);
            match catch_unwind(AssertUnwindSafe(make)) {
                Ok(launch) => launches.extend(launch),
                Err(_) => {
                    self.services.counters.actors_failed += 1;
                    post.starts = Some(now + RESTART_DELAY);
                }
            }
        }
        for launch in launches {
            self.launch(now, launch, None);
        }
    }

    /// Ends the keepers of `cells`, and all that descends from them.
    #[cold]
    fn end_keepers(&mut self, now: WorldTime, cells: &BTreeSet<CellId>) {
        self.end_actors(now, |actor| {
            let (author, _) = actor.caller.author();
            author.kept_cell().is_some_and(|cell| cells.contains(&cell))
        });
    }

    fn end_actors(&mut self, now: WorldTime, which: impl Fn(&Actor<G>) -> bool) {
        for (id, actor) in self.cast.actors.extract_if(.., |_, actor| which(actor)) {
            actor.end(now, &mut self.services);
            self.services.tasks.discharge(id);
            self.services.stirred = true;
        }
    }
}
