//! The cluster client's core.

mod area;
mod calls;
mod colliders;
mod config;
mod fences;
mod groups;
mod handover;
mod keepers;
mod links;
mod presence;
mod routing;
mod subscriptions;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use myriad_proto::{CellId, EntityId, Epoch, ServerId, Tick, WorldTime};
use rustc_hash::FxHashMap;

pub use calls::CallId;
pub use config::{RouterConfig, RouterCounters};
use links::{Links, Route};
pub use presence::Presence;
pub use subscriptions::SubscriptionId;

use crate::limits::MAX_CALLS;
use crate::wire::{self, Down, Malformed, Up};
use crate::{Answer, Changes, Delivery, Effect, Error, GameData, Outcome, Receipt};

/// How long before a frame closes its states are sent.
const TRANSIT: Duration = Duration::from_micros(2500);
/// How soon seats are asked for again from a server that did not yet own their cell.
const RESEAT: Duration = Duration::from_millis(100);

/// A client of a cluster, with no I/O. It sends states and calls to the cells that they concern,
/// and merges the answers into what one store would have said.
///
/// Its driver opens a reliable, ordered link to each server that [`Router::poll_connect`] names,
/// keeps it open, and carries batches between it and a [`Node`](crate::Node).
pub struct Router {
    config: RouterConfig,
    links: Links,
    /// Rises whenever a route or a link changes, which has each player's seats reviewed.
    generation: u64,
    flush_at: Option<WorldTime>,
    transfers: FxHashMap<EntityId, handover::Transfer>,
    fences: fences::Fences,
    keeping: keepers::Keeping,
    calls: FxHashMap<CallId, calls::Call>,
    last_call: u64,
    check_calls_at: Option<WorldTime>,
    areas: FxHashMap<CallId, area::AreaEvent>,
    sightings: routing::Sightings,
    subscriptions: BTreeMap<SubscriptionId, subscriptions::Subscription>,
    census_at: Option<WorldTime>,
    watches: colliders::Watches,
    changes: FxHashMap<SubscriptionId, Result<Changes, Error>>,
    answers: VecDeque<(CallId, Result<Answer, Error>)>,
    deliveries: VecDeque<Delivery>,
    game: Arc<GameData>,
    counters: RouterCounters,
}

impl Router {
    /// A router that knows no cell's owner yet.
    pub fn new(config: RouterConfig) -> Result<Self, Error> {
        config.validate()?;
        Ok(Self {
            links: Links::new(config.grid.cells().len()),
            generation: 0,
            flush_at: None,
            transfers: FxHashMap::default(),
            fences: fences::Fences::default(),
            keeping: keepers::Keeping::default(),
            calls: FxHashMap::default(),
            last_call: 0,
            check_calls_at: None,
            areas: FxHashMap::default(),
            sightings: routing::Sightings::default(),
            subscriptions: BTreeMap::new(),
            census_at: None,
            watches: colliders::Watches::default(),
            changes: FxHashMap::default(),
            answers: VecDeque::new(),
            deliveries: VecDeque::new(),
            game: config.game.clone().unwrap_or_default(),
            counters: RouterCounters::default(),
            config,
        })
    }

    /// What it was made with.
    pub fn config(&self) -> &RouterConfig {
        &self.config
    }

    /// Its totals.
    pub fn counters(&self) -> RouterCounters {
        self.counters
    }

    /// Its own game or, if it has none, the one that world servers have told it of.
    pub fn game(&self) -> &Arc<GameData> {
        &self.game
    }

    /// Records who owns a cell. An epoch lower than the one it knows is ignored, as is a cell
    /// outside the grid.
    pub fn set_owner(&mut self, cell: CellId, server: ServerId, epoch: Epoch) {
        let floor = self.links.epochs.get_mut(cell.0 as usize);
        if let Some(floor) = floor.filter(|floor| **floor <= epoch) {
            *floor = epoch;
            let link = self.links.index_of(server);
            self.set_route(cell, Some(Route { link, epoch }));
        }
    }

    /// Records that nobody owns a cell. Its calls wait for an owner until their deadlines.
    pub fn clear_owner(&mut self, cell: CellId) {
        self.set_route(cell, None);
    }

    fn set_route(&mut self, cell: CellId, route: Option<Route>) {
        if let Some(known) = self.links.routes.get_mut(cell.0 as usize)
            && std::mem::replace(known, route) != route
        {
            self.generation += 1;
            self.fences.review();
            self.keeping.review();
            self.recall(|asked, by| asked == cell && route.is_none_or(|route| route.link != by));
        }
    }

    /// Asks for a link to `server` before any call or state needs one.
    pub fn want_link(&mut self, server: ServerId) {
        let link = self.links.index_of(server);
        self.links.reach(link);
    }

    /// A world server that it needs and has never had a link to.
    pub fn poll_connect(&mut self) -> Option<ServerId> {
        self.links.wanted.pop_front()
    }

    /// A new link to `server` is open. Any older one is forgotten.
    pub fn link_up(&mut self, server: ServerId) {
        let link = self.links.index_of(server);
        let mail = std::mem::take(&mut self.links.all[link as usize].held_mail);
        self.link_down(server);
        self.links.open(link, &self.config);
        self.links.all[link as usize].batch.extend(mail);
        self.fences.review();
        self.keeping.review();
    }

    /// The link to `server` is lost. Its calls wait for a new one until their deadlines.
    pub fn link_down(&mut self, server: ServerId) {
        let link = self.links.index_of(server);
        self.links.close(link);
        self.generation += 1;
        self.recall(|_, by| by == link);
    }

    /// While a link is paused its batch is held back. When that has grown to 8 MiB, states are
    /// dropped and calls wait.
    pub fn set_paused(&mut self, server: ServerId, paused: bool) {
        let link = self.links.index_of(server);
        self.links.all[link as usize].paused = paused;
        self.links.flush(link);
    }

    /// Why `server` turned this router away, if it has.
    pub fn refusal(&self, server: ServerId) -> Option<&str> {
        self.links.of(server)?.refusal.as_deref()
    }

    /// Has an effect shown to the viewers near it, or to its audience, if its cell can be reached.
    pub fn emit(&mut self, effect: Effect) -> Result<(), Error> {
        effect.validate()?;
        let cell = effect.cell(&self.config.grid);
        let route = self
            .links
            .clear_route(cell)
            .ok_or(Error::Unavailable(cell))?;
        self.links.add(route.link, &Up::Effect(effect));
        self.flush_at.get_or_insert(WorldTime(0));
        Ok(())
    }

    /// The next call that has ended.
    pub fn poll_answer(&mut self) -> Option<(CallId, Result<Answer, Error>)> {
        self.answers.pop_front()
    }

    /// The next event for one of this router's players. Answer it with [`Router::complete`].
    pub fn poll_delivery(&mut self) -> Option<Delivery> {
        self.deliveries.pop_front()
    }

    /// Tells an event's caller what became of it. A reply of more than
    /// [`MAX_EVENT_BYTES`](crate::limits::MAX_EVENT_BYTES) is not carried.
    pub fn complete(&mut self, receipt: Receipt, outcome: Outcome) {
        let link = self.links.index_of(receipt.server);
        if self.links.all[link as usize].has_room() {
            self.links.send(link, &Up::Outcome(receipt, outcome));
        }
    }

    /// Takes one batch from `server`. After an error, close the link.
    pub fn handle_message(
        &mut self,
        now: WorldTime,
        server: ServerId,
        mut batch: &[u8],
    ) -> Result<(), Malformed> {
        let link = self.links.index_of(server) as usize;
        self.links.all[link].last_refusal = None;
        while !batch.is_empty() {
            match wire::read(&mut batch)? {
                Down::Reply { call, part, reply } => {
                    self.take_reply(now, link as u32, (CallId(call), part), reply)
                }
                Down::Deliver(mut delivery) => {
                    delivery.receipt.server = server;
                    if self.deliveries.len() < MAX_CALLS {
                        self.deliveries.push_back(delivery);
                    } else {
                        self.complete(delivery.receipt, Outcome::Deferred);
                    }
                }
                Down::Superseded(player, epoch) => {
                    self.fences.hear(player, epoch);
                    self.keeping.hear(player, epoch);
                }
                Down::Leases(leases) => self.take_leases(now, link as u32, leases),
                Down::Colliders {
                    cell,
                    region,
                    is_whole,
                    changes,
                } => {
                    (self.watches).hear(now, (link as u32, cell, region), is_whole, &changes);
                }
                Down::Unwatched(cell, region) => {
                    self.watches.hear_refusal(now, link as u32, cell, region);
                }
                Down::Mail(mail) => self.links.forward(mail),
                Down::Echo(id, echo) => self.take_echo(now, id, echo),
                Down::Unseated => _ = self.links.all[link].reseat_at.get_or_insert(now + RESEAT),
                Down::Game(game) if game != GameData::default() => self.game = Arc::new(game),
                Down::Game(_) => {}
                Down::Refused(reason) => self.links.all[link].refusal = Some(reason),
            }
        }
        Ok(())
    }

    /// Runs whatever is due, and gives the next batch to send. States go once a tick, or sooner
    /// along with a call or an outcome, which never wait. Poll answers after this.
    pub fn poll_transmit(&mut self, now: WorldTime) -> Option<(ServerId, Vec<u8>)> {
        let due = |timer: Option<WorldTime>| timer.is_some_and(|at| at <= now);
        if self.fences.owed {
            self.tell_fences(now);
        }
        if due(self.keeping.offer_at) {
            self.send_offers(now);
        }
        self.review_watches(now);
        if due(self.census_at) {
            self.start_censuses(now);
        }
        if due(self.check_calls_at) {
            self.check_calls(now);
        }
        if due(self.flush_at) {
            self.flush_at = None;
            self.settle_lapsed(now);
            for index in 0..self.links.all.len() {
                let link = &mut self.links.all[index];
                if link.reseat_at.take_if(|at| *at <= now).is_some() {
                    link.seating = link.seating.wrapping_add(1);
                    self.generation += 1;
                }
                self.links.flush(index as u32);
            }
        }
        let batch = self.links.poll_transmit();
        self.counters.batches += u64::from(batch.is_some());
        batch
    }

    /// Whether the next poll gives the tick's batches.
    #[cfg(feature = "grpc")]
    pub(crate) fn is_flush_due(&self, now: WorldTime) -> bool {
        self.flush_at.is_some_and(|at| at <= now)
    }

    /// Takes back a batch that has been sent, to build another in.
    pub fn recycle(&mut self, batch: Vec<u8>) {
        self.links.recycle(batch);
    }

    /// When [`Router::poll_transmit`] next has work. It may be in the past.
    pub fn next_deadline(&self) -> Option<WorldTime> {
        let ready = self.links.has_ready().then_some(WorldTime(0));
        let timers = [ready, self.flush_at, self.check_calls_at, self.census_at];
        timers
            .into_iter()
            .flatten()
            .chain(self.keeping.offer_at)
            .chain(self.watches.review_at)
            .min()
    }

    /// Has every batch go out just before the next frame closes.
    #[inline]
    fn flush_with_tick(&mut self, now: WorldTime) {
        if self.flush_at.is_none() {
            let (rate, lead) = (
                self.config.rate,
                self.config.frame_delay.saturating_sub(TRANSIT),
            );
            self.flush_at = Some(rate.time_of(Tick(rate.tick_at(now - lead).0 + 1)) + lead);
        }
    }
}
