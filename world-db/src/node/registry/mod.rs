//! Where writes to objects are decided.
//!
//! An object's id picks the cell that keeps its record, wherever the object is. That cell orders
//! its writes, so compare-and-set holds across borders. A durable write is committed first. Then
//! each cell that the object touches, or touched, updates its copy, and the writer is answered.

mod durable;
mod estate;
mod settling;
mod transfers;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use myriad_proto::stash::Change;
use myriad_proto::{CellId, EntityId, Epoch, Grid, TickRate, WorldTime};
use rustc_hash::FxHashMap;

use self::durable::{Pending, Shelf};
pub(super) use self::estate::Estate;
use self::estate::Inheritance;
use self::settling::Unsettled;
use super::links::{Caller, Links};
use super::post::Outgoing;
use super::{DurableChange, NodeConfig};
use crate::limits::{MAX_CALLS, MAX_OBJECT_CELLS, MAX_OBJECTS};
use crate::mail::{RECORD_BYTES, SKEW, Stamp, Term, WriteId};
use crate::{Answer, Condition, Error, Object, Record, Version};

/// The most writes that a cell remembers, each until its deadline, in order to recognise a retry.
const MAX_RECENT_WRITES: usize = 1 << 20;
/// The most objects whose copies may be out of date at once.
const MAX_UNSETTLED: usize = 4 * MAX_CALLS;
/// The most that waits for storage in one cell.
const MAX_WAITING_BYTES: usize = 16 << 20;

pub(super) struct Write {
    pub(super) key: WriteId,
    pub(super) sent: WorldTime,
    pub(super) deadline: WorldTime,
    /// An earlier attempt may have been applied.
    pub(super) repeat: bool,
    pub(super) caller: Caller,
    pub(super) id: EntityId,
    /// `None` deletes.
    pub(super) object: Option<Object>,
    pub(super) condition: Condition,
    /// What must be committed with it, if it is a transfer.
    pub(super) stash: Option<Box<Change<DurableChange>>>,
}

impl Write {
    fn bytes(&self) -> usize {
        let stash = self.stash.as_ref().map_or(0, |stash| stash.bytes.len());
        RECORD_BYTES + stash + (self.object.as_ref()).map_or(0, Object::data_bytes)
    }
}

pub(super) struct Registry {
    cell: CellId,
    grid: Grid,
    rate: TickRate,
    opened: Stamp,
    /// The newest version or stamp. They follow the clock, so that they also rise across a restart.
    count: u64,
    records: BTreeMap<EntityId, Record>,
    expiries: BTreeSet<(WorldTime, EntityId)>,
    recent: FxHashMap<WriteId, Result<Answer, Error>>,
    recent_deadlines: BTreeSet<(WorldTime, WriteId)>,
    /// A write that was sent before this may have been applied by another owner.
    remembers_since: WorldTime,
    unsettled: BTreeMap<EntityId, Unsettled>,
    /// The cells that each object has just left, and until when they want news of it.
    trails: BTreeMap<(EntityId, CellId), WorldTime>,
    shelf: Shelf,
    last_loaded: Option<EntityId>,
    /// Expired objects that storage may still have.
    dead_rows: BTreeSet<EntityId>,
    pending: BTreeMap<EntityId, Pending>,
    waiting_bytes: usize,
    inheritance: Option<Inheritance>,
    inherited: bool,
}

impl Registry {
    pub(super) fn new(now: WorldTime, cell: CellId, epoch: Epoch, config: &NodeConfig) -> Self {
        let count = now.0;
        Self {
            cell,
            grid: config.grid,
            rate: config.rate,
            opened: Stamp { epoch, count },
            count,
            records: BTreeMap::new(),
            expiries: BTreeSet::new(),
            recent: FxHashMap::default(),
            recent_deadlines: BTreeSet::new(),
            remembers_since: now,
            unsettled: BTreeMap::new(),
            trails: BTreeMap::new(),
            shelf: match config.storage {
                true => Shelf::Loading,
                false => Shelf::Absent,
            },
            last_loaded: None,
            dead_rows: BTreeSet::new(),
            pending: BTreeMap::new(),
            waiting_bytes: 0,
            inheritance: None,
            inherited: false,
        }
    }

    /// Nothing while it is still gathering its records, and so answers nobody.
    pub(super) fn term(&self) -> Option<Term> {
        let open = self.inheritance.is_none() && self.shelf != Shelf::Loading;
        open.then_some(Term {
            opened: self.opened,
            loaded: !matches!(self.shelf, Shelf::Failed(_)),
        })
    }

    pub(super) fn has_room(&self) -> bool {
        self.recent.len() < MAX_RECENT_WRITES
            && self.unsettled.len() < MAX_UNSETTLED
            && self.waiting_bytes < MAX_WAITING_BYTES
    }

    /// Later than all that it has said.
    pub(super) fn stamp(&mut self, now: WorldTime) -> Stamp {
        self.count = now.0.max(self.count.saturating_add(1));
        let (epoch, count) = (self.opened.epoch, self.count);
        Stamp { epoch, count }
    }

    /// An object as last committed. Without its durable objects, it cannot say that there is none.
    pub(super) fn get(&self, now: WorldTime, id: EntityId) -> Result<Option<&Record>, Error> {
        let record = self.records.get(&id);
        let record = record.filter(|record| record.object.expires.is_none_or(|end| now < end));
        match &self.shelf {
            Shelf::Failed(error) if record.is_none() => Err(error.clone()),
            _ => Ok(record),
        }
    }

    /// Its records by id, from the one after `after`.
    pub(super) fn records(&self, after: Option<EntityId>) -> impl Iterator<Item = &Record> {
        let start = after.map_or(Bound::Unbounded, Bound::Excluded);
        (self.records.range((start, Bound::Unbounded))).map(|(_, record)| record)
    }

    /// Makes a write, recognises one already made, or refuses it. Its caller is answered in `out`,
    /// now or later. `outage` is why storage takes no writes, if it does not.
    pub(super) fn write(
        &mut self,
        now: WorldTime,
        outage: Option<&Error>,
        write: Write,
        out: &mut Outgoing,
    ) {
        if self.recent.contains_key(&write.key) {
            return self.answer_when_settled(now, &write, out);
        }
        let pending = self.pending.get_mut(&write.id);
        if let Some(pending) = pending.filter(|pending| pending.write.key == write.key) {
            pending.write.caller = write.caller;
            return;
        }
        match self.decide(now, outage, &write) {
            Ok(true) => self.wait_for_storage(now, write, out),
            Ok(false) => {
                // It has expired since the last tick.
                if (self.records.get(&write.id)).is_some_and(|old| old.object.durable) {
                    self.clear_row(write.id, out);
                }
                let version = Version(self.stamp(now).count);
                self.apply(now, write, version, out);
            }
            Err(error) => out.answer(write.caller, Err(error)),
        }
    }

    /// Refuses a write, or says whether it has to wait for storage.
    fn decide(&self, now: WorldTime, outage: Option<&Error>, write: &Write) -> Result<bool, Error> {
        if write.repeat && write.sent < self.remembers_since + SKEW {
            return Err(Error::Unknown);
        }
        if self.pending.contains_key(&write.id) {
            return self.check_storage(outage).map(|()| true);
        }
        let blind = write.condition == Condition::Always && write.object.is_some();
        let old = match self.get(now, write.id) {
            Err(_) if blind => None,
            old => old?,
        };
        write.condition.check(old.map(|old| old.version))?;
        if let Some(object) = &write.object {
            let cells = object.cells(&self.grid).count();
            Error::check_limit("cells under one object", cells, MAX_OBJECT_CELLS)?;
            let count = self.records.len() + usize::from(old.is_none());
            Error::check_limit("objects", count, MAX_OBJECTS)?;
        }
        let mut objects = write.object.iter().chain(old.map(|old| &old.object));
        match write.stash.is_some() || objects.any(|object| object.durable) {
            true => self.check_storage(outage).map(|()| true),
            false => Ok(false),
        }
    }

    /// Makes a write that is decided, and if need be committed, visible.
    fn apply(&mut self, now: WorldTime, mut write: Write, version: Version, out: &mut Outgoing) {
        let id = write.id;
        let record = write.object.take().map(|object| Record {
            id,
            version,
            object,
        });
        let is_put = record.is_some();
        let old = self.replace(id, record);
        self.unsettle(now, id, old.as_ref(), write.caller.link);
        let answer = match is_put || write.stash.is_some() {
            true => Answer::Written(version),
            false => Answer::Object(old.filter(|old| old.object.expires.is_none_or(|e| now < e))),
        };
        self.remember(write.key, write.deadline, Ok(answer));
        out.writes += 1;
        self.answer_when_settled(now, &write, out);
    }

    fn replace(&mut self, id: EntityId, record: Option<Record>) -> Option<Record> {
        let ending = |record: &Record| Some((record.object.expires?, id));
        let ends = record.as_ref().and_then(ending);
        let old = match record {
            Some(record) => {
                self.count = self.count.max(record.version.0);
                self.records.insert(id, record)
            }
            None => self.records.remove(&id),
        };
        if let Some(ended) = old.as_ref().and_then(ending) {
            self.expiries.remove(&ended);
        }
        self.expiries.extend(ends);
        old
    }

    fn remember(&mut self, key: WriteId, deadline: WorldTime, result: Result<Answer, Error>) {
        self.recent.insert(key, result);
        self.recent_deadlines.insert((deadline, key));
    }

    /// Forgets what has run out, and sends again what went unanswered.
    pub(super) fn advance(&mut self, now: WorldTime, links: &Links, out: &mut Outgoing) {
        while let Some(&(_, key)) = self.recent_deadlines.first().filter(|(end, _)| *end < now) {
            self.recent_deadlines.pop_first();
            self.recent.remove(&key);
        }
        while let Some(&(_, id)) = self.expiries.first().filter(|(end, _)| *end <= now) {
            if self.replace(id, None).is_some_and(|old| old.object.durable) {
                self.clear_row(id, out);
            }
        }
        self.resend(now, links, out);
        self.give_up_waiting(now, out);
    }
}
