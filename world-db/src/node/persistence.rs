//! What a node asks of storage. One job is under way at a time, so all the writes that come
//! meanwhile, in any of its cells, share the next transaction.

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;
use std::time::Duration;

use myriad_proto::stash::{Change, Opening, Refusal, Stash};
use myriad_proto::{CellId, EntityId, Epoch, WorldTime};

use super::Node;
use super::links::Caller;
use super::post::Outgoing;
use super::stashes::{Party, Stashes, answer_openings};
use crate::limits::{MAX_COMMIT_BYTES, MAX_COMMIT_OBJECTS};
use crate::mail::slots;
use crate::{Error, Record};

/// How soon storage is tried again after a commit has failed, and after a load.
const RETRY_COMMIT: Duration = Duration::from_millis(100);
const RETRY_LOAD: Duration = Duration::from_millis(500);
/// When a job has taken this long, new cells stop waiting for their durable objects.
const STALL: Duration = Duration::from_millis(700);

/// Work for a node's driver, who reports its end to [`Node::handle_storage`].
#[derive(Clone, Debug, PartialEq)]
pub enum StorageJob {
    /// Read a page of a cell's objects, which come in a fixed order. An empty page is the end.
    Load {
        /// The cell.
        cell: CellId,
        /// This node's epoch for it.
        epoch: Epoch,
        /// Its objects are those whose [slot](crate::slot_of) is one of these.
        slots: RangeInclusive<u32>,
        /// The last object so far. With none, first fence out the cell's earlier owners.
        after: Option<EntityId>,
    },
    /// One transaction, which must never take effect after a later job.
    Commit {
        /// It must fail whole unless these are the cells' current epochs.
        fences: Vec<(CellId, Epoch)>,
        /// In order. With none, and no stashes, the job only finds out whether storage works again.
        changes: Vec<DurableChange>,
        /// Each is made together with its object's change, or is refused and spoils nothing else.
        stashes: Vec<Change<DurableChange>>,
    },
    /// Open stashes.
    Open(Vec<Opening>),
}

/// What a [`StorageJob`] of the same name gives.
#[derive(Clone, Debug, PartialEq)]
pub enum StorageAnswer {
    /// A page of objects.
    Load(Vec<Record>),
    /// For each of its stashes, why it was refused, if it was.
    Commit(Vec<Option<Refusal>>),
    /// Each stash.
    Open(Vec<Stash>),
}

/// What must be stored of one object.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DurableChange {
    /// The cell that keeps its record.
    pub cell: CellId,
    /// The object.
    pub id: EntityId,
    /// `None` deletes it.
    pub record: Option<Record>,
}

/// Why a [`StorageJob`] failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StorageFailure {
    /// Nothing was done, because another owner has claimed this cell, in this epoch or a higher one.
    #[error("cell {0} has been claimed by another owner")]
    Fenced(CellId),
    /// Nothing was done, and why.
    #[error("{0}")]
    Unavailable(String),
    /// It may have been done.
    #[error("{0}")]
    Unknown(String),
}

enum Running {
    Load(CellId, Epoch),
    Commit(Transaction),
    Open(Vec<(Opening, Caller)>),
}

/// What waits for a commit.
#[derive(Default)]
struct Transaction {
    fences: BTreeMap<CellId, Epoch>,
    objects: Vec<(CellId, EntityId)>,
    parties: Vec<Party>,
}

#[derive(Default)]
pub(super) struct Persistence {
    pub(super) queue: VecDeque<(CellId, EntityId)>,
    /// Cells to load, each not before its time.
    pub(super) loads: VecDeque<(WorldTime, CellId)>,
    running: Option<(WorldTime, Running)>,
    pub(super) stashes: Stashes,
    /// Pages of loads, commits and openings take turns, so that none starves another.
    turn: usize,
    /// Why the last commit failed, and when to try again.
    outage: Option<(Error, WorldTime)>,
}

impl Persistence {
    pub(super) fn outage(&self) -> Option<&Error> {
        self.outage.as_ref().map(|(error, _)| error)
    }
}

impl Node {
    /// Whether [`Node::poll_storage`] may have a job, now or after a short wait.
    pub fn wants_storage(&self) -> bool {
        let work = &self.persistence;
        let idle = work.queue.is_empty() && work.loads.is_empty() && work.outage.is_none();
        work.running.is_none() && !(idle && work.stashes.is_empty())
    }

    /// The next job for storage, unless one is under way.
    pub fn poll_storage(&mut self, now: WorldTime) -> Option<StorageJob> {
        self.stir(now);
        if !self.wants_storage() || self.is_suspended() {
            return None;
        }
        let kinds = [Self::next_load, Self::next_commit, Self::next_opening];
        let (job, running) = kinds.iter().find_map(|_| {
            let turn = self.persistence.turn;
            self.persistence.turn = (turn + 1) % kinds.len();
            kinds[turn](self, now)
        })?;
        self.persistence.running = Some((now, running));
        Some(job)
    }

    fn next_load(&mut self, now: WorldTime) -> Option<(StorageJob, Running)> {
        loop {
            let loads = &mut self.persistence.loads;
            let (_, id) = loads.pop_front_if(|(due, _)| *due <= now)?;
            if let Some(cell) = self.cell_mut(id).filter(|cell| cell.registry.needs_load()) {
                let (epoch, after) = (cell.epoch, cell.registry.last_loaded());
                let job = StorageJob::Load {
                    cell: id,
                    epoch,
                    slots: slots(&self.config.grid, id),
                    after,
                };
                return Some((job, Running::Load(id, epoch)));
            }
        }
    }

    fn next_opening(&mut self, now: WorldTime) -> Option<(StorageJob, Running)> {
        let (openings, callers) = self.persistence.stashes.take_openings(now);
        let running = Running::Open(openings.iter().copied().zip(callers).collect());
        (!openings.is_empty()).then_some((StorageJob::Open(openings), running))
    }

    fn next_commit(&mut self, now: WorldTime) -> Option<(StorageJob, Running)> {
        let outage = self.persistence.outage.as_ref().map(|(_, retry)| *retry);
        if outage.is_some_and(|retry| now < retry) {
            return None;
        }
        let (mut running, mut changes, mut stashes) = (Transaction::default(), vec![], vec![]);
        let mut bytes = 0;
        // Stashes that change alone get up to half of it, so that objects are never left out.
        while stashes.len() < MAX_COMMIT_OBJECTS / 2
            && bytes < MAX_COMMIT_BYTES / 2
            && let Some((change, party)) = self.persistence.stashes.take_change(now)
        {
            bytes += change.bytes.len();
            stashes.push(change);
            running.parties.push(party);
        }
        while changes.len() + stashes.len() < MAX_COMMIT_OBJECTS
            && bytes < MAX_COMMIT_BYTES
            && let Some((cell, id)) = self.persistence.queue.pop_front()
        {
            if let Some(cell) = self.cell_mut(cell)
                && let Some(change) = cell.registry.take_change(id)
            {
                bytes += change.record.as_ref().map_or(0, Record::bytes);
                running.fences.insert(cell.id, cell.epoch);
                if let Some(stash) = cell.registry.stash_change(id) {
                    bytes += stash.bytes.len();
                    let object = Some(change);
                    stashes.push(Change { object, ..stash });
                    running.parties.push(Party::Transfer(cell.id, id));
                } else {
                    changes.push(change);
                    running.objects.push((cell.id, id));
                }
            }
        }
        if changes.is_empty() && stashes.is_empty() {
            outage?;
            let (_, cell) = (self.cells.iter()).find(|(_, cell)| !cell.registry.needs_load())?;
            running.fences.insert(cell.id, cell.epoch);
        }
        let job = StorageJob::Commit {
            fences: running.fences.clone().into_iter().collect(),
            changes,
            stashes,
        };
        Some((job, Running::Commit(running)))
    }

    /// Takes the result of the job that is under way.
    pub fn handle_storage(
        &mut self,
        now: WorldTime,
        result: Result<StorageAnswer, StorageFailure>,
    ) {
        self.stir(now);
        self.counters.storage_failures += u64::from(result.is_err());
        let mut out = Outgoing::default();
        let mismatch = || StorageFailure::Unknown("the answer is to another job".into());
        match self.persistence.running.take() {
            Some((_, Running::Load(cell, epoch))) => {
                let page = result.and_then(|answer| match answer {
                    StorageAnswer::Load(page) => Ok(page),
                    _ => Err(mismatch()),
                });
                self.end_load(now, cell, epoch, page, &mut out);
            }
            Some((_, Running::Commit(running))) => {
                let refusals = result.and_then(|answer| match answer {
                    StorageAnswer::Commit(each) if each.len() == running.parties.len() => Ok(each),
                    _ => Err(mismatch()),
                });
                self.end_commit(now, running, refusals, &mut out);
            }
            Some((_, Running::Open(asked))) => {
                let stashes = result.and_then(|answer| match answer {
                    StorageAnswer::Open(stashes) if stashes.len() == asked.len() => Ok(stashes),
                    _ => Err(mismatch()),
                });
                answer_openings(asked, stashes, &mut out);
            }
            None => {}
        }
        self.post(now, out);
        self.tend(now);
    }

    fn end_load(
        &mut self,
        now: WorldTime,
        id: CellId,
        epoch: Epoch,
        result: Result<Vec<Record>, StorageFailure>,
        out: &mut Outgoing,
    ) {
        let cell = self.cell_mut(id);
        let Some(cell) = cell.filter(|cell| cell.epoch == epoch && cell.registry.needs_load())
        else {
            return;
        };
        match result {
            Ok(records) => {
                cell.registry.load(now, records, out);
                if cell.registry.needs_load() {
                    self.persistence.loads.push_front((now, id));
                }
            }
            Err(StorageFailure::Fenced(_)) => self.lose(id, epoch, out),
            Err(failure) => {
                (cell.registry).fail_load(&Error::Storage(failure.to_string().into()));
                self.persistence.loads.push_back((now + RETRY_LOAD, id));
            }
        }
        self.restless = true;
    }

    /// Gives up a cell that storage has refused it, and will not take it again in that epoch.
    fn lose(&mut self, cell: CellId, epoch: Epoch, out: &mut Outgoing) {
        self.yield_to(cell, Epoch(epoch.0.saturating_add(1)), out);
    }

    fn end_commit(
        &mut self,
        now: WorldTime,
        running: Transaction,
        result: Result<Vec<Option<Refusal>>, StorageFailure>,
        out: &mut Outgoing,
    ) {
        for (place, party) in running.parties.into_iter().enumerate() {
            self.end_change(now, party, result.as_ref().map(|each| each[place]), out);
        }
        let (fences, failure) = (running.fences, result.err());
        let doubtful = matches!(failure, Some(StorageFailure::Unknown(_)));
        for (cell, id) in running.objects {
            match (self.cell_mut(cell), &failure) {
                (Some(cell), None) => cell.registry.commit(now, id, out),
                (Some(cell), Some(_)) => cell.registry.requeue(id, doubtful, out),
                (None, _) => {}
            }
        }
        self.persistence.outage = None;
        match failure {
            None => self.counters.commits += 1,
            Some(StorageFailure::Fenced(cell)) if let Some(epoch) = fences.get(&cell) => {
                self.lose(cell, *epoch, out);
            }
            Some(failure) => {
                let error = Error::Storage(failure.to_string().into());
                for (_, cell) in &mut self.cells {
                    cell.registry.refuse_waiting(now, &error, out);
                }
                self.persistence.outage = Some((error, now + RETRY_COMMIT));
            }
        }
    }

    pub(super) fn watch_storage(&mut self, now: WorldTime) {
        let work = &self.persistence;
        if (work.running.as_ref()).is_some_and(|(began, _)| now.since(*began) > STALL) {
            let error = Error::Storage("it is slow to answer".into());
            (self.cells.iter_mut()).for_each(|(_, cell)| cell.registry.fail_load(&error));
        }
    }
}
