//! Storage in virtual time, which can be slow, down, or lose its answers.

use std::collections::BTreeMap;
use std::time::Duration;

use myriad_proto::*;
use myriad_world_db::*;

const PAGE: usize = 3;

type Outcome = Result<StorageAnswer, StorageFailure>;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Health {
    #[default]
    Up,
    Down,
    /// It does the work, and its answer is lost.
    Mute,
}

#[derive(Default)]
pub(crate) struct Disk {
    pub(crate) health: Health,
    /// Each way.
    pub(crate) latency: Duration,
    pub(crate) rows: BTreeMap<EntityId, Record>,
    pub(crate) epochs: BTreeMap<CellId, Epoch>,
    asked: BTreeMap<usize, (WorldTime, StorageJob)>,
    answered: BTreeMap<usize, (WorldTime, Outcome)>,
}

impl Disk {
    pub(crate) fn serve(&mut self, now: WorldTime, index: usize, node: &mut Node) {
        if let Some(job) = node.poll_storage(now) {
            self.asked.insert(index, (now + self.latency, job));
        }
        if self.asked.get(&index).is_some_and(|(due, _)| *due <= now) {
            let (_, job) = self.asked.remove(&index).unwrap();
            let outcome = match self.health {
                Health::Up => self.run(job),
                Health::Down => Err(StorageFailure::Unavailable("down".into())),
                Health::Mute => (self.run(job)).and(Err(StorageFailure::Unknown("mute".into()))),
            };
            self.answered.insert(index, (now + self.latency, outcome));
        }
        if self
            .answered
            .get(&index)
            .is_some_and(|(due, _)| *due <= now)
        {
            node.handle_storage(now, self.answered.remove(&index).unwrap().1);
        }
    }

    pub(crate) fn disconnect(&mut self, index: usize) {
        self.asked.remove(&index);
        self.answered.remove(&index);
    }

    fn run(&mut self, job: StorageJob) -> Outcome {
        match job {
            StorageJob::Load {
                cell,
                epoch,
                slots,
                after,
            } => {
                if self.epochs.get(&cell) > Some(&epoch) {
                    return Err(StorageFailure::Fenced(cell));
                }
                self.epochs.insert(cell, epoch);
                let rows = self.rows.values().cloned();
                let rows = rows.filter(|row| slots.contains(&slot_of(row.id)));
                let page = rows.filter(|row| Some(row.id) > after).take(PAGE);
                Ok(StorageAnswer::Load(page.collect()))
            }
            StorageJob::Commit {
                fences, changes, ..
            } => {
                if let Some((cell, _)) = fences.iter().find(|f| self.epochs[&f.0] != f.1) {
                    return Err(StorageFailure::Fenced(*cell));
                }
                for change in changes {
                    assert!(fences.iter().any(|(cell, _)| *cell == change.cell));
                    self.rows.remove(&change.id);
                    self.rows.extend(change.record.map(|row| (row.id, row)));
                }
                Ok(StorageAnswer::Commit(Vec::new()))
            }
            StorageJob::Open(_) => unreachable!("these tests have no stashes"),
        }
    }
}
