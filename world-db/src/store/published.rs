//! A read-only view of a cell's newest frame, for whoever encodes snapshots.

use std::sync::Arc;

use myriad_proto::fields::Schema;
use myriad_proto::{CellId, EntityId, Epoch, Pose, Position, Tick};

use super::Store;
use super::frame::Frame;
use super::player_index::PlayerIndex;
use super::row::{Role, Row};
use crate::sweep::Area;
use crate::{Effect, Record};

/// A player or an actor in a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PlayerView<'a> {
    /// A small number that is the player's while it is in or near the cell, and a second longer.
    pub slot: u32,
    /// Who it is.
    pub id: EntityId,
    /// Its rounded pose. Just before a handover, it may lie a little outside the cell.
    pub pose: Pose,
    /// Its packed shallow fields.
    pub fields: &'a [u8],
}

/// How one of a cell's objects differs from the frame before.
#[derive(Clone, Debug, PartialEq)]
pub struct ObjectChange {
    /// Which object.
    pub id: EntityId,
    /// What it was, unless it is new to the cell.
    pub before: Option<Arc<Record>>,
    /// What it is, unless it has left the cell, expired or been deleted.
    pub after: Option<Arc<Record>>,
}

/// A cell's newest frame. Every entity is in that of exactly one cell.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct ClosedFrame<'a> {
    /// Whose frame it is.
    pub cell: CellId,
    /// The epoch in which this server owns the cell.
    pub epoch: Epoch,
    /// The frame's tick.
    pub tick: Tick,
    /// The effects emitted since the frame before.
    pub effects: &'a [Effect],
    store: &'a Store,
    frame: &'a Frame,
}

impl<'a> ClosedFrame<'a> {
    pub(crate) fn newest(
        store: &'a Store,
        cell: CellId,
        epoch: Epoch,
        effects: &'a [Effect],
    ) -> Option<Self> {
        store.history.newest().map(|frame| Self {
            cell,
            epoch,
            tick: frame.tick,
            effects,
            store,
            frame,
        })
    }

    /// How players' fields are packed. It is empty until a player server has linked.
    pub fn schema(&self) -> &'a Schema {
        &self.store.history.game.schema
    }

    /// One more than the highest slot in use.
    pub fn slots(&self) -> usize {
        self.store.history.roster.ids.len()
    }

    /// The players whose home this cell is. Those that stand near each other mostly come together.
    #[inline]
    pub fn players(&self) -> impl Iterator<Item = PlayerView<'a>> + use<'a> {
        let (width, frame) = (self.schema().bytes(), self.frame);
        let (shared, strays) = frame.rows.split_at(frame.shared.slots.len());
        let places = |rows: &'a [Row], index: &'a PlayerIndex| {
            rows.iter().zip(index.slots.iter().zip(&index.ids))
        };
        (places(shared, &frame.shared).chain(places(strays, &frame.strays)))
            .filter(|(row, _)| row.is(Role::Home))
            .map(move |(row, (&slot, &id))| PlayerView {
                slot,
                id,
                pose: row.pose(),
                fields: &frame.fields[slot as usize * width..][..width],
            })
    }

    /// The objects that came, changed or went since the frame before, by id.
    pub fn object_changes(&self) -> &'a [ObjectChange] {
        &self.store.changes
    }

    /// The cell's objects whose position lies from `min` to `max`, both included, by id.
    pub fn objects_in(&self, min: Position, max: Position) -> Vec<&'a Arc<Record>> {
        let area = Area {
            min: [min.x, min.z],
            max: [max.x, max.z],
        };
        let mut found = self.store.objects.homes_in(area, self.frame.time);
        found.retain(|record| (min.y..=max.y).contains(&record.object.pose.position.y));
        found.sort_unstable_by_key(|record| record.id);
        found
    }
}
