//! What nodes say to each other about objects. They have no links of their own, so any router
//! carries it, and any of it may be lost, late or repeated.

use std::ops::RangeInclusive;
use std::time::Duration;

use myriad_proto::{CellId, EntityId, Epoch, Grid, ServerId, WorldTime};
use serde::{Deserialize, Serialize};

use crate::{Answer, Error, Record};

/// How long a letter with copies in it may be on its way.
pub(crate) const LIFETIME: Duration = Duration::from_secs(2);
/// How far apart two hosts' clocks may be.
pub(crate) const SKEW: Duration = Duration::from_millis(50);
/// Roughly the most in one letter of a series.
pub(crate) const PAGE_BYTES: usize = 256 << 10;
/// Roughly what a record takes, beside its payload.
pub(crate) const RECORD_BYTES: usize = 128;

/// Where an object's id falls among 2^32 slots. It is part of the protocol, and of what is stored.
pub fn slot_of(id: EntityId) -> u32 {
    (id.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}

/// The cell that keeps an object's record.
pub(crate) fn registrar(grid: &Grid, id: EntityId) -> CellId {
    CellId(((u64::from(slot_of(id)) * grid.cells().len() as u64) >> 32) as u32)
}

/// The slots whose registrar is `cell`.
pub(crate) fn slots(grid: &Grid, cell: CellId) -> RangeInclusive<u32> {
    let first = |cell: u32| (u64::from(cell) << 32).div_ceil(grid.cells().len() as u64);
    first(cell.0) as u32..=(first(cell.0 + 1) - 1) as u32
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Address {
    /// Whoever owns it.
    Cell(CellId),
    Server(ServerId),
    /// Every server but the sender.
    Everyone,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Mail {
    pub(crate) from: ServerId,
    pub(crate) to: Address,
    pub(crate) letter: Letter,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Letter {
    /// What a cell's copy of an object must become.
    Place(CellId, Box<Placement>),
    Placed(Placed),
    /// The registries that the sender keeps. If it is `curious`, it wants the reader's in return.
    Roll {
        terms: Vec<(CellId, Term)>,
        curious: bool,
    },
    AskStock(Box<StockRequest>),
    Stock(Box<StockPage>),
    /// From a cell's new owner, in that epoch, to the one before: its estate from this item on.
    AskEstate(CellId, Epoch, usize),
    Estate(CellId, Epoch, Box<EstatePage>),
}

/// One life of a cell's registry. A later one is greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Term {
    pub(crate) opened: Stamp,
    /// It has its durable objects.
    pub(crate) loaded: bool,
}

/// Orders what a cell's registries have said, across their owners.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub(crate) epoch: Epoch,
    pub(crate) count: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Placement {
    pub(crate) id: EntityId,
    pub(crate) stamp: Stamp,
    pub(crate) effective: WorldTime,
    pub(crate) sent: WorldTime,
    /// The object, even if it does not touch the cell.
    pub(crate) record: Option<Record>,
}

/// A cell's word that its copy is at least as new as `stamp`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Placed {
    pub(crate) cell: CellId,
    pub(crate) id: EntityId,
    pub(crate) stamp: Stamp,
    /// The object has just left the cell, which still wants to hear what becomes of it.
    pub(crate) lingers: bool,
}

/// Asks for the objects of `registrars` that touch any of `cells`, which are in order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StockRequest {
    pub(crate) ticket: u64,
    pub(crate) registrars: Vec<CellId>,
    pub(crate) cells: Vec<CellId>,
    /// How far the last page got in one registrar's ids.
    pub(crate) after: Option<(CellId, EntityId)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct StockPage {
    pub(crate) ticket: u64,
    pub(crate) sent: WorldTime,
    pub(crate) lots: Vec<(CellId, Stamp, Vec<Record>)>,
    /// Set if the last lot is not all of its registrar's.
    pub(crate) after: Option<(CellId, EntityId)>,
}

/// The router's session, and its number for the call.
pub(crate) type WriteId = (u64, u64);

/// What a registry leaves to the next.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Heirloom {
    Record(Record),
    /// A write that may be repeated until its deadline, and the answer to that.
    Write(WriteId, WorldTime, Result<Answer, Error>),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct EstatePage {
    pub(crate) first: usize,
    /// None on the page after the last.
    pub(crate) items: Vec<Heirloom>,
    /// The estate has every write that was sent since then.
    pub(crate) remembers_since: Option<WorldTime>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_slots_of_a_cell_are_exactly_those_that_it_is_registrar_of() {
        assert_eq!(slot_of(EntityId(1)), 0x9e37_79b9);
        for columns in [1, 2, 3, 7, 100] {
            let grid = Grid::new([0.0; 2], 10.0, columns, 3).unwrap();
            let ranges: Vec<_> = grid.cells().map(|cell| slots(&grid, cell)).collect();
            assert!(ranges.is_sorted_by(|a, b| a.end() + 1 == *b.start()));
            assert_eq!(*ranges.last().unwrap().end(), u32::MAX);
            for id in (0..1000).map(EntityId) {
                assert!(ranges[registrar(&grid, id).0 as usize].contains(&slot_of(id)));
            }
        }
    }
}
