//! One cell that a node owns: its history, and its copies of the objects that touch it.

use std::collections::VecDeque;
use std::sync::Arc;

use myriad_proto::{CellId, EntityId, Epoch, Grid, WorldTime};
use rustc_hash::FxHashMap;

use super::departures::Departures;
use super::keepers::Post;
use super::links::{Caller, Links};
use super::registry::Registry;
use super::watches::Watches;
use crate::mail::{LIFETIME, Placed, Placement, Stamp, Term};
use crate::store::Present;
use crate::wire::Reply;
use crate::{Answer, ClosedFrame, Effect, Error, MemberState, NodeCounters, Query, Record, Store};

/// A query, and when it was asked.
pub(super) struct Asked {
    pub(super) query: Query,
    pub(super) sent: WorldTime,
    pub(super) present: Present,
}

/// A query that waits for the frame at `needs` to close.
pub(super) struct Parked {
    pub(super) needs: WorldTime,
    pub(super) caller: Caller,
    pub(super) asked: Asked,
}

pub(super) struct Cell {
    pub(super) id: CellId,
    pub(super) epoch: Epoch,
    pub(super) store: Store,
    pub(super) registry: Registry,
    /// What the node's roll says of the registry.
    pub(super) announced: Option<Term>,
    /// It has had a copy of every object that touches it.
    pub(super) stocked: bool,
    pub(super) parked: Vec<Parked>,
    pub(super) effects: Vec<Effect>,
    pub(super) watches: Watches,
    pub(super) keeper: Post,
    pub(super) members: Vec<MemberState<'static>>,
    /// What was placed lately, for as long as something older could still be on its way.
    placed: FxHashMap<EntityId, Stamp>,
    placed_order: VecDeque<(WorldTime, EntityId, Stamp)>,
    departures: Departures,
}

impl Cell {
    pub(super) fn new(
        now: WorldTime,
        id: CellId,
        epoch: Epoch,
        store: Store,
        registry: Registry,
    ) -> Self {
        Self {
            keeper: Post::new(now),
            id,
            epoch,
            store,
            registry,
            announced: None,
            stocked: false,
            parked: Vec::new(),
            effects: Vec::new(),
            watches: Watches::default(),
            members: Vec::new(),
            placed: FxHashMap::default(),
            placed_order: VecDeque::new(),
            departures: Departures::default(),
        }
    }

    pub(super) fn frame(&self) -> Option<ClosedFrame<'_>> {
        let mut frame = ClosedFrame::newest(&self.store, self.id, self.epoch, &self.effects)?;
        frame.members = &self.members;
        Some(frame)
    }

    #[inline]
    pub(super) fn answer(&self, asked: &Asked) -> Result<Answer, Error> {
        let answer = self.store.query_in(asked.present, &asked.query)?;
        self.departures.add_to(asked, answer)
    }

    /// Answers the queries that were waiting for frames that have now closed.
    pub(super) fn wake_parked(&mut self, links: &mut Links, counters: &mut NodeCounters) {
        let (clock, mut parked) = (self.store.clock(), std::mem::take(&mut self.parked));
        for due in parked.extract_if(.., |parked| parked.needs <= clock) {
            counters.queries += 1;
            links.reply(due.caller, Reply::Done(self.answer(&due.asked)));
        }
        self.parked = parked;
    }

    /// Updates the copy of an object. If that is now at least as new as asked, it says so.
    pub(super) fn place(
        &mut self,
        now: WorldTime,
        grid: &Grid,
        placement: Placement,
    ) -> Option<Placed> {
        let Placement { id, stamp, .. } = placement;
        let is_sound = |record: &Record| record.id == id && record.object.validate().is_ok();
        if now.since(placement.sent) > LIFETIME
            || placement.effective > now + LIFETIME
            || !placement.record.as_ref().is_none_or(is_sound)
        {
            return None;
        }
        if self.placed.get(&id) < Some(&stamp) {
            self.update(now, grid, placement).ok()?;
            self.placed.insert(id, stamp);
            self.placed_order.push_back((now, id, stamp));
        }
        Some(Placed {
            cell: self.id,
            id,
            stamp,
            lingers: self.departures.lingers(now, id),
        })
    }

    fn update(&mut self, now: WorldTime, grid: &Grid, placement: Placement) -> Result<(), Error> {
        let (id, record) = (placement.id, placement.record.map(Arc::new));
        let touches = |record: &Arc<Record>| record.object.cells(grid).any(|cell| cell == self.id);
        let held = self.store.version_of(id);
        match record {
            Some(record) if touches(&record) => {
                self.departures.forget(id);
                if held != Some(record.version) {
                    let home = record.object.publisher(grid) == self.id;
                    (self.store).place(placement.effective, id, Some((record, home)))?;
                }
                return Ok(());
            }
            Some(record) => self.departures.note(now, record, held.is_some()),
            None => self.departures.forget(id),
        }
        self.store.place(placement.effective, id, None)
    }

    pub(super) fn drop_copies(&mut self, now: WorldTime, stray: impl Fn(&Record) -> bool) {
        let strays = self.store.copies().filter(|copy| stray(copy));
        for id in strays.map(|copy| copy.id).collect::<Vec<_>>() {
            // Only adding a copy can fail.
            let _ = self.store.place(now, id, None);
        }
    }

    pub(super) fn forget_placements(&mut self, now: WorldTime) {
        self.departures.advance(now);
        let old = |(at, ..): &mut (WorldTime, _, _)| now.since(*at) > 2 * LIFETIME;
        while let Some((_, id, stamp)) = self.placed_order.pop_front_if(old) {
            if self.placed.get(&id) == Some(&stamp) {
                self.placed.remove(&id);
            }
        }
    }
}
