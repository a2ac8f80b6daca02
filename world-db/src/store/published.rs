//! A read-only view of a cell's newest frame, for whoever encodes snapshots.

use std::sync::Arc;

use myriad_proto::fields::Schema;
use myriad_proto::{CellId, EntityId, Epoch, Pose, Position, Tick};

use super::Store;
use super::frame::Frame;
use super::row::Role;
use crate::sweep::Area;
use crate::{Effect, MemberState, Record};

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
    /// What has come since then of the groups that this cell publishes.
    pub members: &'a [MemberState<'static>],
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
            members: &[],
            store,
            frame,
        })
    }

    /// How players' fields are packed. It is empty until a player server has linked.
    #[inline]
    pub fn schema(&self) -> &'a Schema {
        &self.store.history.game.schema
    }

    /// The players whose home this cell is. Those that stand near each other mostly come together.
    #[inline]
    pub fn players(&self) -> impl Iterator<Item = PlayerView<'a>> + use<'a> {
        let closed = *self;
        self.positions()
            .map(move |(place, _)| closed.player_at(place))
    }

    /// More than the highest place.
    pub fn places(&self) -> usize {
        self.frame.rows.len()
    }

    /// The place of each of [`ClosedFrame::players`] in this frame, and its position.
    #[inline]
    pub fn positions(&self) -> impl Iterator<Item = (usize, Position)> + use<'a> {
        let rows = self.frame.rows.iter().enumerate();
        rows.filter(|(_, row)| row.is(Role::Home))
            .map(|(place, row)| (place, row.position()))
    }

    /// The player at a place.
    ///
    /// # Panics
    /// It may, if the place is not from this frame's [`ClosedFrame::positions`].
    #[inline]
    pub fn player_at(&self, place: usize) -> PlayerView<'a> {
        let (width, slot) = (self.schema().bytes(), self.frame.slot_at(place));
        PlayerView {
            slot,
            id: self.frame.id_at(place),
            pose: self.frame.rows[place].pose(),
            fields: &self.frame.fields[slot as usize * width..][..width],
        }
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
