//! Where writes to objects are decided.
//!
//! An object's id picks the cell that keeps its record, wherever the object is. That cell orders
//! its writes, so compare-and-set holds across borders. It then has each cell that the object
//! touches, or touched, update its copy, and answers the writer once all of them have.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use myriad_proto::{CellId, EntityId, Grid, WorldTime};
use rustc_hash::FxHashMap;

use super::LinkId;
use super::links::Caller;
use crate::limits::{MAX_CALLS, MAX_OBJECT_CELLS, MAX_OBJECTS};
use crate::sweep::Sweep;
use crate::wire::{Letter, Mail, Placement};
use crate::{Answer, Condition, Error, Object, Record, Version};

/// How long a letter first waits for its answer. The wait doubles up to the second value.
const RESEND: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(3200)];
/// Roughly the most that is sent again in one tick, so that a slow link is not buried in repeats.
const RESEND_BYTES: usize = 64 << 10;
const LETTER_BYTES: usize = 128;
/// The most writes that a cell remembers, each until its deadline, in order to recognise a retry.
const MAX_RECENT_WRITES: usize = 1 << 20;
/// The most objects whose copies may be out of date at once.
const MAX_UNSETTLED: usize = 4 * MAX_CALLS;

/// The router's session, and its number for the call.
type WriteId = (u64, u64);

pub(super) struct Write {
    pub(super) key: WriteId,
    pub(super) deadline: WorldTime,
    pub(super) caller: Caller,
    pub(super) id: EntityId,
    /// `None` deletes.
    pub(super) object: Option<Object>,
    pub(super) condition: Condition,
}

/// An object whose copies are not all up to date.
struct Unsettled {
    version: Version,
    effective: WorldTime,
    /// Cells that must take the new version. They go first, so that it is never in no cell.
    gaining: Vec<CellId>,
    losing: Vec<CellId>,
    waiting: Vec<(Caller, WriteId)>,
    carrier: LinkId,
    sent: WorldTime,
    patience: Duration,
}

/// What the registry wants sent.
#[derive(Default)]
pub(super) struct Outgoing {
    pub(super) mail: Vec<(LinkId, Mail)>,
    pub(super) answers: Vec<(Caller, Answer)>,
}

pub(super) struct Registry {
    cell: CellId,
    grid: Grid,
    records: FxHashMap<EntityId, Record>,
    expiries: BTreeSet<(WorldTime, EntityId)>,
    unsettled: BTreeMap<EntityId, Unsettled>,
    recent: FxHashMap<WriteId, Answer>,
    recent_deadlines: BTreeSet<(WorldTime, WriteId)>,
    last_version: u64,
}

fn cells_of(grid: &Grid, object: &Object) -> impl Iterator<Item = CellId> {
    Sweep::sphere(object.pose.position, object.solid.reach()).cells(grid)
}

impl Registry {
    pub(super) fn new(cell: CellId, grid: Grid) -> Self {
        Self {
            cell,
            grid,
            records: FxHashMap::default(),
            expiries: BTreeSet::new(),
            unsettled: BTreeMap::new(),
            recent: FxHashMap::default(),
            recent_deadlines: BTreeSet::new(),
            last_version: 0,
        }
    }

    pub(super) fn get(&self, now: WorldTime, id: EntityId) -> Option<&Record> {
        let record = self.records.get(&id);
        record.filter(|record| record.object.expires.is_none_or(|end| now < end))
    }

    pub(super) fn has_room(&self) -> bool {
        self.recent.len() < MAX_RECENT_WRITES && self.unsettled.len() < MAX_UNSETTLED
    }

    /// Makes a write, or recognises one already made. It shows in frames from `effective` on.
    pub(super) fn write(
        &mut self,
        now: WorldTime,
        effective: WorldTime,
        write: Write,
        out: &mut Outgoing,
    ) -> Result<(), Error> {
        let (id, key, caller) = (write.id, write.key, write.caller);
        if !self.recent.contains_key(&key) {
            let deadline = write.deadline;
            let answer = self.apply(now, effective, write)?;
            self.recent.insert(key, answer);
            self.recent_deadlines.insert((deadline, key));
        }
        match self.unsettled.get_mut(&id) {
            Some(unsettled) => {
                unsettled.waiting.push((caller, key));
                unsettled.carrier = caller.link;
                self.push_on(now, id, out);
            }
            None => out.answers.push((caller, self.recent[&key].clone())),
        }
        Ok(())
    }

    fn apply(
        &mut self,
        now: WorldTime,
        effective: WorldTime,
        write: Write,
    ) -> Result<Answer, Error> {
        let id = write.id;
        let old = self.get(now, id).cloned();
        write.condition.check(old.as_ref().map(|old| old.version))?;
        let grid = self.grid;
        let gaining: Vec<_> = (write.object.iter().flat_map(|new| cells_of(&grid, new))).collect();
        Error::check_limit("cells under one object", gaining.len(), MAX_OBJECT_CELLS)?;
        if old.is_none() && write.object.is_some() {
            Error::check_limit("objects", self.records.len() + 1, MAX_OBJECTS)?;
        }

        // Versions follow the clock so that they also rise across a restart.
        self.last_version = now.0.max(self.last_version + 1);
        let version = Version(self.last_version);
        let (mut losing, waiting) = match self.unsettled.remove(&id) {
            Some(before) => (before.losing, before.waiting),
            None => Default::default(),
        };
        if let Some(replaced) = self.records.remove(&id) {
            losing.extend(cells_of(&grid, &replaced.object));
            replaced
                .object
                .expires
                .map(|end| self.expiries.remove(&(end, id)));
        }
        losing.retain(|cell| !gaining.contains(cell));
        let unsettled = Unsettled {
            version,
            effective,
            gaining,
            losing,
            waiting,
            carrier: write.caller.link,
            sent: now,
            patience: RESEND[0],
        };
        self.unsettled.insert(id, unsettled);

        let Some(object) = write.object else {
            return Ok(Answer::Object(old));
        };
        self.expiries.extend(object.expires.map(|end| (end, id)));
        let record = Record {
            id,
            version,
            object,
        };
        self.records.insert(id, record);
        Ok(Answer::Written(version))
    }

    /// Takes a cell's word that its copy is at `version`.
    pub(super) fn placed(
        &mut self,
        now: WorldTime,
        cell: CellId,
        (id, version): (EntityId, Version),
        out: &mut Outgoing,
    ) {
        let Some(unsettled) = self.unsettled.get_mut(&id).filter(|u| u.version == version) else {
            return;
        };
        let stage = match unsettled.gaining.is_empty() {
            true => &mut unsettled.losing,
            false => &mut unsettled.gaining,
        };
        stage.retain(|waited_for| *waited_for != cell);
        if stage.is_empty() {
            self.push_on(now, id, out);
        }
    }

    /// Writes to the cells that are next to change, or if there are none, answers the writers.
    fn push_on(&mut self, now: WorldTime, id: EntityId, out: &mut Outgoing) {
        let Some(unsettled) = self.unsettled.get_mut(&id) else {
            return;
        };
        unsettled.sent = now;
        unsettled
            .waiting
            .retain(|(_, key)| self.recent.contains_key(key));
        let (cells, record) = match unsettled.gaining.is_empty() {
            true => (&unsettled.losing, None),
            false => (&unsettled.gaining, self.records.get(&id)),
        };
        out.mail.extend(cells.iter().map(|&to| {
            let letter = Letter::Place(Box::new(Placement {
                id,
                version: unsettled.version,
                effective: unsettled.effective,
                sent: now,
                record: record.cloned(),
            }));
            let from = self.cell;
            (unsettled.carrier, Mail { from, to, letter })
        }));
        if cells.is_empty() {
            let answer = |(caller, key): &(Caller, WriteId)| (*caller, self.recent[key].clone());
            out.answers.extend(unsettled.waiting.iter().map(answer));
            self.unsettled.remove(&id);
        }
    }

    /// Forgets what has run out, and sends again what went unanswered, each time by another link.
    pub(super) fn advance(&mut self, now: WorldTime, out: &mut Outgoing) {
        while let Some(&(_, key)) = self.recent_deadlines.first().filter(|(end, _)| *end < now) {
            self.recent_deadlines.pop_first();
            self.recent.remove(&key);
        }
        while let Some(&(_, id)) = self.expiries.first().filter(|(end, _)| *end <= now) {
            self.expiries.pop_first();
            self.records.remove(&id);
        }
        let (mut overdue, mut bytes) = (Vec::new(), 0);
        for (id, unsettled) in &mut self.unsettled {
            if bytes < RESEND_BYTES && now.since(unsettled.sent) >= unsettled.patience {
                let payload = self
                    .records
                    .get(id)
                    .map_or(0, |record| record.object.payload.len());
                bytes += LETTER_BYTES + payload;
                unsettled.patience = RESEND[1].min(2 * unsettled.patience);
                unsettled.carrier.0 += 1;
                overdue.push(*id);
            }
        }
        overdue
            .into_iter()
            .for_each(|id| self.push_on(now, id, out));
    }
}
