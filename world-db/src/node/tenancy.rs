//! Taking on cells, and giving them up.

use myriad_proto::{CellId, Epoch, ServerId, Tick, WorldTime};

use super::Node;
use super::cell::Cell;
use super::post::Outgoing;
use super::registry::Registry;
use crate::wire::{Down, Reply};
use crate::{Error, Store};

impl Node {
    /// Makes it the owner of `cell`, whose history starts now. An epoch lower than one that it
    /// knows the cell to have had is refused. In a higher one, a cell that it owns starts afresh,
    /// and keeps its transient objects only if no epoch lies between.
    pub fn assign(&mut self, now: WorldTime, cell: CellId, epoch: Epoch) -> Result<(), Error> {
        let owned = self.cell_mut(cell).map(|owned| owned.epoch);
        let unbroken = owned.is_some_and(|owned| owned.0.checked_add(1) == Some(epoch.0));
        self.take_on(now, cell, epoch, unbroken.then_some(self.config.id))
    }

    /// Like [`Node::assign`], for a cell whose last owner, `from`, is still running. The transient
    /// objects that it kept for the cell are fetched from it.
    pub fn inherit(
        &mut self,
        now: WorldTime,
        cell: CellId,
        epoch: Epoch,
        from: ServerId,
    ) -> Result<(), Error> {
        self.take_on(now, cell, epoch, Some(from))
    }

    fn take_on(
        &mut self,
        now: WorldTime,
        cell: CellId,
        epoch: Epoch,
        predecessor: Option<ServerId>,
    ) -> Result<(), Error> {
        self.stir(now);
        let floor = self.epochs.get(cell.0 as usize);
        Error::require(floor.is_some(), "the grid has no such cell")?;
        Error::require(Some(&epoch) >= floor, "the cell has a higher epoch")?;
        let mut out = Outgoing::default();
        self.yield_to(cell, epoch, &mut out);
        self.post(now, out);
        if self.index_of(cell).is_some() {
            return Ok(());
        }
        let newest = self.newest_due(now).min(Tick(self.upcoming.0.0 - 1));
        let start = self.config.rate.time_of(newest);
        let mut store = Store::new(self.store_config.clone(), start)?;
        store.advance(start);
        let mut registry = Registry::new(now, cell, epoch, &self.config);
        if let Some(from) = predecessor {
            registry.inherit_from(now, from);
        }
        if registry.needs_load() {
            self.persistence.loads.push_front((now, cell));
        }
        let index = self
            .cells
            .insert(Cell::new(now, cell, epoch, store, registry));
        self.indices.insert(cell, index);
        self.stock.add_cell(cell);
        self.restless = true;
        Ok(())
    }

    /// Gives up `cell`. Its transient objects are kept a few seconds for a node that
    /// [inherits](Node::inherit) it.
    pub fn release(&mut self, cell: CellId) {
        let mut out = Outgoing::default();
        self.give_up(cell, &mut out);
        self.post(self.stirred, out);
    }

    /// Whether it still has objects of a released cell that the next owner may come for.
    pub fn is_handing_over(&self) -> bool {
        self.estates.values().any(|estate| !estate.collected)
    }

    /// Takes news that `cell` has reached `epoch`, and gives it up if it has it in a lower one.
    pub(super) fn yield_to(&mut self, cell: CellId, epoch: Epoch, out: &mut Outgoing) {
        if let Some(floor) = self.epochs.get_mut(cell.0 as usize) {
            *floor = epoch.max(*floor);
        }
        if self.cell_mut(cell).is_some_and(|owned| owned.epoch < epoch) {
            self.give_up(cell, out);
        }
    }

    fn give_up(&mut self, id: CellId, out: &mut Outgoing) {
        let Some(index) = self.indices.remove(&id) else {
            return;
        };
        let cell = self.cells.remove(index);
        cell.watches.dismiss(id, &mut self.links);
        (out.replies).extend(cell.parked.iter().map(|one| (one.caller, Reply::Again)));
        let estate = cell.registry.bequeath(self.stirred, out);
        self.estates.insert(id, estate);
        let mut unseated = Vec::new();
        for (id, link) in &mut self.links.open {
            let seats = link.seats.iter_mut();
            let lost = seats.filter_map(|seat| seat.take_if(|seat| seat.index as usize == index));
            unseated.extend((lost.count() > 0).then_some(*id));
        }
        for link in unseated {
            self.links.send(link, &Down::Unseated);
        }
    }
}
