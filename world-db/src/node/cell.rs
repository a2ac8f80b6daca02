//! One cell that a node owns.

use std::collections::VecDeque;
use std::sync::Arc;

use myriad_proto::{CellId, EntityId, Epoch, Grid, WorldTime};
use rustc_hash::FxHashMap;

use super::links::{Caller, Links};
use super::registry::Registry;
use crate::store::Present;
use crate::wire::{PLACEMENT_LIFETIME, Placement, Reply};
use crate::{ClosedFrame, Effect, NodeCounters, Query, Store, Version};

/// A query that waits for the frame at `needs` to close.
pub(super) struct Parked {
    pub(super) needs: WorldTime,
    pub(super) caller: Caller,
    pub(super) present: Present,
    pub(super) query: Query,
}

pub(super) struct Cell {
    pub(super) id: CellId,
    pub(super) epoch: Epoch,
    pub(super) store: Store,
    pub(super) registry: Registry,
    pub(super) parked: Vec<Parked>,
    pub(super) effects: Vec<Effect>,
    /// The versions placed lately, for as long as an older one could still be on its way.
    placed: FxHashMap<EntityId, Version>,
    placed_order: VecDeque<(WorldTime, EntityId, Version)>,
}

impl Cell {
    pub(super) fn new(id: CellId, epoch: Epoch, grid: Grid, store: Store) -> Self {
        Self {
            id,
            epoch,
            store,
            registry: Registry::new(id, grid),
            parked: Vec::new(),
            effects: Vec::new(),
            placed: FxHashMap::default(),
            placed_order: VecDeque::new(),
        }
    }

    pub(super) fn frame(&self) -> Option<ClosedFrame<'_>> {
        ClosedFrame::newest(&self.store, self.id, self.epoch, &self.effects)
    }

    /// Answers the queries that were waiting for frames that have now closed.
    pub(super) fn wake_parked(&mut self, links: &mut Links, counters: &mut NodeCounters) {
        let clock = self.store.clock();
        for parked in self.parked.extract_if(.., |parked| parked.needs <= clock) {
            counters.queries += 1;
            let result = self.store.query_in(parked.present, &parked.query);
            links.reply(parked.caller, Reply::Done(result));
        }
    }

    /// Updates the copy of an object, and says whether it is now at least that new.
    pub(super) fn place(&mut self, now: WorldTime, grid: &Grid, placement: Placement) -> bool {
        let Placement { id, version, .. } = placement;
        let is_sound = |record: &crate::Record| record.id == id && record.object.validate().is_ok();
        if now.since(placement.sent) > PLACEMENT_LIFETIME
            || placement.effective > now + PLACEMENT_LIFETIME
            || !placement.record.as_ref().is_none_or(is_sound)
        {
            return false;
        }
        let known = self.placed.get(&id).copied().max(self.store.version_of(id));
        if known >= Some(version) {
            return true;
        }
        let copy = placement.record.map(|record| {
            let home = grid.cell_of(record.object.pose.position) == self.id;
            (Arc::new(record), home)
        });
        let placed = self.store.place(placement.effective, id, copy).is_ok();
        if placed {
            self.placed.insert(id, version);
            self.placed_order.push_back((now, id, version));
        }
        placed
    }

    pub(super) fn forget_placements(&mut self, now: WorldTime) {
        let old = |(at, ..): &mut (WorldTime, _, _)| now.since(*at) > 2 * PLACEMENT_LIFETIME;
        while let Some((_, id, version)) = self.placed_order.pop_front_if(old) {
            if self.placed.get(&id) == Some(&version) {
                self.placed.remove(&id);
            }
        }
    }
}
