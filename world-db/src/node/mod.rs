//! One server's share of a cluster: some cells, and links from routers.

mod calls;
mod cell;
mod config;
mod departures;
mod fences;
mod keeper_hosts;
mod keepers;
mod links;
mod persistence;
mod post;
mod receive;
mod registry;
mod restock;
mod stashes;
mod tenancy;
mod versions;
mod watches;

use std::time::Duration;

use myriad_proto::{CellId, Epoch, Tick, WorldTime};
use rustc_hash::FxHashMap;
use slab::Slab;

use cell::Cell;
pub use config::{NodeConfig, NodeCounters, NodeLoad, default_frame_delay};
pub use links::LinkId;
use links::Links;
pub use persistence::{DurableChange, StorageAnswer, StorageFailure, StorageJob};
use post::Outgoing;

use crate::store::Role;
use crate::wire::Malformed;
use crate::{ClosedFrame, Error, StoreConfig};

/// How long a closed link's players stay, so that they do not blink while it reconnects.
const RECONNECT_GRACE: Duration = Duration::from_millis(500);
/// After a stall, frames older than this are stored but not handed on to be published.
const MAX_CATCH_UP: Duration = Duration::from_millis(100);

/// The server side of the database, with no I/O. It takes [`Router`](crate::Router)s' batches.
pub struct Node {
    config: NodeConfig,
    store_config: StoreConfig,
    cells: Slab<Cell>,
    indices: FxHashMap<CellId, usize>,
    /// The highest epoch that each cell of the grid is known to have had.
    epochs: Vec<Epoch>,
    estates: FxHashMap<CellId, registry::Estate>,
    stock: restock::Stock,
    persistence: persistence::Persistence,
    /// Restocking has work that should not wait for the tick.
    restless: bool,
    links: Links,
    /// The tick that closes next, and when.
    upcoming: (Tick, WorldTime),
    fences: fences::Fences,
    keeper_hosts: keeper_hosts::Hosts,
    /// When cells that lack a keeper are next looked for.
    next_appointments: WorldTime,
    /// When it last ran.
    stirred: WorldTime,
    /// When it woke from a pause that may have cost it its cells, until it is confirmed.
    woke: Option<WorldTime>,
    counters: NodeCounters,
}

impl Node {
    /// A node that owns no cell yet.
    pub fn new(config: NodeConfig, now: WorldTime) -> Result<Self, Error> {
        let store_config = StoreConfig {
            rate: config.rate,
            history: config.history,
            ..StoreConfig::default()
        };
        store_config.validate()?;
        let brief = config.frame_delay <= Duration::from_secs(1);
        Error::require(brief, "the frame delay must be at most 1 s")?;
        let mut node = Self {
            epochs: vec![Epoch(0); config.grid.cells().len()],
            config,
            store_config,
            cells: Slab::new(),
            indices: FxHashMap::default(),
            estates: FxHashMap::default(),
            stock: restock::Stock::default(),
            persistence: persistence::Persistence::default(),
            restless: false,
            links: Links::default(),
            upcoming: Default::default(),
            fences: fences::Fences::default(),
            keeper_hosts: keeper_hosts::Hosts::default(),
            next_appointments: now,
            stirred: now,
            woke: None,
            counters: NodeCounters::default(),
        };
        node.expect_after(node.newest_due(now));
        Ok(node)
    }

    /// What it was made with.
    pub fn config(&self) -> &NodeConfig {
        &self.config
    }

    /// Its totals.
    pub fn counters(&self) -> NodeCounters {
        self.counters
    }

    /// What it holds. This walks every cell's newest frame.
    pub fn load(&self) -> NodeLoad {
        let mut load = NodeLoad {
            cells: self.cells.len(),
            links: self.links.open.len(),
            ..NodeLoad::default()
        };
        for (_, cell) in &self.cells {
            for player in cell.frame().iter().flat_map(ClosedFrame::players) {
                load.players += usize::from(!player.id.is_actor());
                load.actors += usize::from(player.id.is_actor());
            }
            load.cells_loading += usize::from(!cell.stocked);
            load.objects += cell.store.object_count();
            load.history_bytes += cell.store.history_bytes();
        }
        load
    }

    /// Starts a link. Its first batch must be the first that its router sent after `link_up`.
    pub fn open_link(&mut self) -> LinkId {
        self.links.open()
    }

    /// Ends a link. Its players vanish half a second later, unless another link takes them on.
    pub fn close_link(&mut self, now: WorldTime, link: LinkId) {
        let tick = self.config.rate.tick_at(now + RECONNECT_GRACE);
        (self.cells.iter_mut()).for_each(|(_, cell)| cell.watches.forget_link(link));
        let closed = self.links.close(link);
        for seat in closed.into_iter().flat_map(|link| link.seats).flatten() {
            let store = &mut self.cells[seat.index as usize].store;
            store.schedule(seat.tenure, tick, Role::Absent);
        }
    }

    /// Takes one batch. After an error the link is closed.
    pub fn handle_message(
        &mut self,
        now: WorldTime,
        link: LinkId,
        batch: &[u8],
    ) -> Result<(), Malformed> {
        self.stir(now);
        self.counters.batches += 1;
        self.tend(now);
        let read = self.read_batch(now, link, batch);
        self.tend(now);
        read.inspect_err(|_| {
            self.counters.links_refused += 1;
            self.close_link(now, link);
        })
    }

    /// While a link is paused its batch is held back. When that has grown to 8 MiB, the link's
    /// calls, and events for its players, are turned away.
    pub fn set_paused(&mut self, link: LinkId, paused: bool) {
        self.links.set_paused(link, paused);
    }

    /// The next batch to send.
    pub fn poll_transmit(&mut self) -> Option<(LinkId, Vec<u8>)> {
        self.links.poll_transmit()
    }

    /// When [`Node::advance`] next has work.
    pub fn next_deadline(&self) -> WorldTime {
        self.upcoming.1
    }

    /// Closes the frames that are due, and shows each to `publish`. After a stall, ticks are
    /// skipped, and the next frame's object changes cover them.
    pub fn advance(&mut self, now: WorldTime, mut publish: impl FnMut(ClosedFrame<'_>)) {
        self.stir(now);
        if now < self.upcoming.1 {
            return;
        }
        if self.is_suspended() {
            return self.expect_after(self.newest_due(now));
        }
        let first = self.upcoming.0.max(self.newest_due(now - MAX_CATCH_UP));
        let last = self.newest_due(now);
        for time in (first.0..=last.0).map(|tick| self.config.rate.time_of(Tick(tick))) {
            for (_, cell) in &mut self.cells {
                cell.store.advance(time);
                cell.frame().map(&mut publish);
                cell.effects.clear();
                cell.members.clear();
                self.counters.frames += 1;
                self.counters.poses_guessed += cell.store.take_guessed_poses();
            }
        }
        self.expect_after(last);
        let mut out = Outgoing::default();
        for (_, cell) in &mut self.cells {
            cell.wake_parked(&mut self.links, &mut self.counters);
            cell.registry.advance(now, &self.links, &mut out);
            cell.forget_placements(now);
            cell.tell_watchers(now, &mut self.links);
        }
        self.post(now, out);
        self.fences.forget(now);
        self.estates.retain(|_, estate| now <= estate.until);
        self.watch_storage(now);
        self.restless = true;
        self.tend(now);
    }

    #[inline]
    fn tend(&mut self, now: WorldTime) {
        while !self.is_suspended() && std::mem::take(&mut self.restless) {
            let mut out = Outgoing::default();
            self.restock(now, &mut out);
            self.post(now, out);
        }
    }

    /// The newest frame of a cell that it owns. Effects are shown only as their frame closes.
    pub fn frame(&self, cell: CellId) -> Option<ClosedFrame<'_>> {
        let cell = &self.cells[self.index_of(cell)?];
        ClosedFrame::newest(&cell.store, cell.id, cell.epoch, &[])
    }

    fn newest_due(&self, now: WorldTime) -> Tick {
        self.config.rate.tick_at(now - self.config.frame_delay)
    }

    fn expect_after(&mut self, closed: Tick) {
        let tick = Tick(closed.0 + 1);
        self.upcoming = (
            tick,
            self.config.rate.time_of(tick) + self.config.frame_delay,
        );
    }

    fn index_of(&self, cell: CellId) -> Option<usize> {
        self.indices.get(&cell).copied()
    }

    fn cell_mut(&mut self, cell: CellId) -> Option<&mut Cell> {
        self.index_of(cell).map(|index| &mut self.cells[index])
    }

    /// A caller that knows of a higher epoch knows that this node has been replaced.
    fn owned(&self, cell: CellId, epoch: Epoch) -> Option<usize> {
        self.index_of(cell)
            .filter(|&index| self.cells[index].epoch >= epoch)
    }
}
