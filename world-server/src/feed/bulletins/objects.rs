//! One audience's objects. A change is told a few times, and all of them go round once a second,
//! which is how a viewer learns of what it missed or came too late for.

use std::collections::BTreeMap;

use myriad_proto::snapshot::bulletin::{Item, Writer};
use myriad_proto::{EntityId, Pose};
use myriad_world_db::Record;

use crate::feed::scene::appearance_of;

/// On how many beats in a row a change is told.
const TELLINGS: u8 = 3;

/// A beat tells no more changes once it has this many bytes. The round brings the others.
const CHANGE_BYTES: usize = 4096;

/// How far a round gets on one beat.
const ROUND_BYTES: usize = 1024;

/// The beats from the start of one round to that of the next, if it has ended by then.
const ROUND_BEATS: u8 = 10;

/// For how many beats rounds go on after the last object has gone, so that no ghost stays.
const FAREWELL_BEATS: u8 = 4 * ROUND_BEATS;

#[derive(Debug, Default)]
pub(super) struct Objects {
    shown: BTreeMap<EntityId, (Pose, Vec<u8>)>,
    /// With how many more times each is told.
    changed: BTreeMap<EntityId, u8>,
    /// The lowest id that the round under way has not spoken for.
    round: Option<EntityId>,
    beats_to_round: u8,
    farewells: u8,
}

impl Objects {
    pub(super) fn is_idle(&self) -> bool {
        self.shown.is_empty() && self.farewells == 0
    }

    /// A write that changes nothing that viewers see is not told.
    pub(super) fn put(&mut self, Record { id, object, .. }: &Record) {
        let shown = (object.pose.rounded(), appearance_of(object));
        if self.shown.get(id) != Some(&shown) {
            self.shown.insert(*id, shown);
            self.changed.insert(*id, TELLINGS);
        }
    }

    pub(super) fn remove(&mut self, id: EntityId) {
        self.shown.remove(&id);
        self.changed.insert(id, TELLINGS);
        self.farewells = FAREWELL_BEATS;
    }

    pub(super) fn write(&mut self, writer: &mut Writer) {
        for &id in self.changed.keys() {
            if writer.bytes() >= CHANGE_BYTES {
                break;
            }
            writer.put(&self.item(id, id));
        }
        if self.round.is_none() && self.beats_to_round == 0 && !self.is_idle() {
            (self.round, self.beats_to_round) = (Some(EntityId(0)), ROUND_BEATS);
        }
        let end = writer.bytes() + ROUND_BYTES;
        while let Some(first) = self.round.filter(|_| writer.bytes() < end) {
            let next = self.shown.range(first..).next();
            let last = next.map_or(EntityId(u64::MAX), |(id, _)| *id);
            writer.put(&self.item(first, last));
            self.round = last.0.checked_add(1).map(EntityId);
        }
    }

    fn item(&self, first: EntityId, last: EntityId) -> Item<'_> {
        let object = self.shown.get(&last);
        Item::Objects {
            first,
            last,
            object: object.map(|(pose, appearance)| (*pose, &appearance[..])),
        }
    }

    pub(super) fn end_beat(&mut self) {
        self.changed.retain(|_, tellings| {
            *tellings -= 1;
            *tellings > 0
        });
        self.beats_to_round = self.beats_to_round.saturating_sub(1);
        self.farewells = self.farewells.saturating_sub(1);
    }
}
