//! Durable objects and stashes in memory, by the rules of the real storage.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use myriad_proto::stash::{Change, Mark, Opening, Refusal, Stash};
use myriad_proto::{CellId, EntityId, Epoch, WorldTime};
use myriad_world_db::{DurableChange, Record, StorageAnswer, StorageFailure, StorageJob, slot_of};

const PAGE_OBJECTS: usize = 4096;

type Outcome = Result<StorageAnswer, StorageFailure>;

/// One run of one world server.
pub(super) type Process = u32;

/// How the database behind a [`Sandbox`](crate::sandbox::Sandbox) treats world servers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum StorageHealth {
    /// It works.
    #[default]
    Up,
    /// It does nothing, and says so.
    Down,
    /// It does the work, and its answers are lost.
    Mute,
}

/// A job that is on its way is done even if its server has died since.
#[derive(Default)]
pub(crate) struct Disk {
    pub(crate) health: StorageHealth,
    /// Each way.
    pub(crate) latency: Duration,
    pub(crate) objects: BTreeMap<EntityId, Record>,
    pub(crate) stashes: BTreeMap<EntityId, Stash>,
    /// Until when each of these processes' jobs are held up on their way.
    stalls: BTreeMap<Process, WorldTime>,
    claims: BTreeMap<CellId, (Epoch, Process)>,
    jobs: VecDeque<(WorldTime, Process, StorageJob)>,
    answers: VecDeque<(WorldTime, Process, Outcome)>,
}

impl Disk {
    pub(super) fn ask(&mut self, now: WorldTime, process: Process, job: StorageJob) {
        let stalled_until = self.stalls.get(&process).copied().unwrap_or_default();
        let due = stalled_until.max(now + self.latency);
        let place = self.jobs.partition_point(|(earlier, ..)| *earlier <= due);
        self.jobs.insert(place, (due, process, job));
    }

    /// Holds up the jobs that a process asks for from now on.
    pub(super) fn stall(&mut self, process: Process, until: WorldTime) {
        self.stalls.insert(process, until);
    }

    /// Does the jobs that have arrived, and returns the next answer that has come back.
    pub(super) fn poll(&mut self, now: WorldTime) -> Option<(Process, Outcome)> {
        while let Some((_, process, job)) = self.jobs.pop_front_if(|(due, ..)| *due <= now) {
            let outcome = match self.health {
                StorageHealth::Up => self.run(process, job),
                StorageHealth::Down => Err(StorageFailure::Unavailable("storage is down".into())),
                StorageHealth::Mute => (self.run(process, job))
                    .and(Err(StorageFailure::Unknown("the answer was lost".into()))),
            };
            (self.answers).push_back((now + self.latency, process, outcome));
        }
        let (_, process, outcome) = self.answers.pop_front_if(|(due, ..)| *due <= now)?;
        Some((process, outcome))
    }

    fn run(&mut self, process: Process, job: StorageJob) -> Outcome {
        match job {
            StorageJob::Load {
                cell,
                epoch,
                slots,
                after,
            } => {
                let claim = self.claims.entry(cell).or_default();
                if *claim > (epoch, process) {
                    return Err(StorageFailure::Fenced(cell));
                }
                *claim = (epoch, process);
                let rows = self.objects.values();
                let rows = rows.filter(|row| slots.contains(&slot_of(row.id)));
                let rest = rows.filter(|row| Some(row.id) > after);
                Ok(StorageAnswer::Load(
                    rest.take(PAGE_OBJECTS).cloned().collect(),
                ))
            }
            StorageJob::Commit {
                fences,
                changes,
                stashes,
            } => {
                for (cell, epoch) in fences {
                    if self.claims.get(&cell) != Some(&(epoch, process)) {
                        return Err(StorageFailure::Fenced(cell));
                    }
                }
                changes.into_iter().for_each(|change| self.write(change));
                let refusals = stashes.into_iter().map(|change| self.change_stash(change));
                Ok(StorageAnswer::Commit(refusals.collect()))
            }
            StorageJob::Open(openings) => {
                // All are raised before any is read.
                openings.iter().for_each(|opening| self.open_stash(opening));
                let read = |opening: &Opening| self.stashes[&opening.player].clone();
                Ok(StorageAnswer::Open(openings.iter().map(read).collect()))
            }
        }
    }

    fn write(&mut self, change: DurableChange) {
        match change.record {
            Some(record) => self.objects.insert(change.id, record),
            None => self.objects.remove(&change.id),
        };
    }

    fn open_stash(&mut self, opening: &Opening) {
        let stash = self.stashes.entry(opening.player).or_default();
        if stash.mark.epoch <= opening.epoch {
            stash.mark.epoch = opening.epoch;
            stash.mark.version = stash.mark.version.max(opening.least_version);
        }
    }

    fn change_stash(&mut self, change: Change<DurableChange>) -> Option<Refusal> {
        // Only an opening makes a row.
        let stash = self.stashes.get_mut(&change.player);
        let mark = stash.as_ref().map(|stash| stash.mark).unwrap_or_default();
        let follows = mark.epoch <= change.epoch && mark.version == change.version;
        let Some(stash) = stash.filter(|_| follows) else {
            let is_stored = |one: DurableChange| self.objects.get(&one.id) == one.record.as_ref();
            return Some(Refusal {
                mark,
                object_matches: change.object.is_some_and(is_stored),
            });
        };
        stash.mark = Mark {
            epoch: change.epoch,
            version: change.version + 1,
            key: change.key,
        };
        stash.bytes = change.bytes;
        if let Some(object) = change.object {
            self.write(object);
        }
        None
    }
}
