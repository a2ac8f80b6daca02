//! Writes that wait for storage. Until one is committed nothing shows it, and later writes to the
//! same object wait behind it, so that not even a conflict gives it away.

use std::collections::VecDeque;

use myriad_proto::{EntityId, WorldTime};

use super::{Registry, Write};
use crate::node::DurableChange;
use crate::node::post::Outgoing;
use crate::{Error, Record, Version};

/// Whether a registry has its durable objects.
#[derive(PartialEq)]
pub(super) enum Shelf {
    /// The node has no storage.
    Absent,
    Loading,
    /// They could not be loaded so far, and it serves what it can without them.
    Failed(Error),
    Loaded,
}

pub(super) struct Pending {
    pub(super) write: Write,
    version: Version,
    /// It is in the transaction that is under way.
    pub(super) in_flight: bool,
    /// It was in one that may have been committed, so it is repeated until one surely is.
    pub(super) doubtful: bool,
    /// The object is durable before it or after it.
    pub(super) changes_row: bool,
    pub(super) behind: VecDeque<Write>,
}

impl Pending {
    /// What it puts.
    pub(super) fn record(&self) -> Option<Record> {
        Some(Record {
            id: self.write.id,
            version: self.version,
            object: self.write.object.clone()?,
        })
    }

    pub(super) fn may_be_committed(&self) -> bool {
        self.in_flight || self.doubtful
    }
}

impl Registry {
    pub(in crate::node) fn needs_load(&self) -> bool {
        matches!(self.shelf, Shelf::Loading | Shelf::Failed(_))
    }

    pub(in crate::node) fn last_loaded(&self) -> Option<EntityId> {
        self.last_loaded
    }

    /// Takes a page of durable objects, or with an empty one, their end. Each that has not expired
    /// displaces a transient one that was put without knowing of it.
    pub(in crate::node) fn load(&mut self, now: WorldTime, page: Vec<Record>, out: &mut Outgoing) {
        if page.is_empty() {
            if !self.inherited {
                self.remembers_since = now;
            }
            self.shelf = Shelf::Loaded;
        }
        for record in page {
            self.last_loaded = Some(record.id);
            if record.object.expires.is_some_and(|end| end <= now) {
                self.count = self.count.max(record.version.0);
                self.clear_row(record.id, out);
            } else {
                self.replace(record.id, Some(record));
            }
        }
    }

    /// Has the row of an expired object deleted, whatever becomes of its id meanwhile.
    pub(super) fn clear_row(&mut self, id: EntityId, out: &mut Outgoing) {
        self.dead_rows.insert(id);
        out.commits.push((self.cell, id));
    }

    pub(in crate::node) fn fail_load(&mut self, error: &Error) {
        if self.needs_load() {
            self.shelf = Shelf::Failed(error.clone());
        }
    }

    pub(super) fn check_storage(&self, outage: Option<&Error>) -> Result<(), Error> {
        let rule = "this world server has no storage, so an object cannot be durable";
        Error::require(self.shelf != Shelf::Absent, rule)?;
        match (&self.shelf, outage) {
            (Shelf::Failed(error), _) | (_, Some(error)) => Err(error.clone()),
            _ => Ok(()),
        }
    }

    pub(super) fn wait_for_storage(&mut self, now: WorldTime, write: Write, out: &mut Outgoing) {
        self.waiting_bytes += write.bytes();
        if let Some(pending) = self.pending.get_mut(&write.id) {
            return pending.behind.push_back(write);
        }
        out.commits.push((self.cell, write.id));
        let old = self.get(now, write.id).ok().flatten();
        let mut objects = write.object.iter().chain(old.map(|old| &old.object));
        let pending = Pending {
            changes_row: objects.any(|object| object.durable),
            version: Version(self.stamp(now).count),
            write,
            in_flight: false,
            doubtful: false,
            behind: VecDeque::new(),
        };
        self.pending.insert(pending.write.id, pending);
    }

    /// What the next transaction must do about an object: a write, or else clearing away the
    /// remains of one that has expired.
    pub(in crate::node) fn take_change(&mut self, id: EntityId) -> Option<DurableChange> {
        let record = match self.pending.get_mut(&id) {
            Some(pending) if pending.in_flight => return None,
            Some(pending) => {
                pending.in_flight = true;
                pending.record().filter(|record| record.object.durable)
            }
            None if self.dead_rows.contains(&id) => None,
            None => return None,
        };
        let cell = self.cell;
        Some(DurableChange { cell, id, record })
    }

    /// An object's transaction is committed.
    pub(in crate::node) fn commit(&mut self, now: WorldTime, id: EntityId, out: &mut Outgoing) {
        self.dead_rows.remove(&id);
        if let Some(pending) = self.take_pending(id, |pending| pending.in_flight) {
            self.apply(now, pending.write, pending.version, out);
            self.resume(now, pending.behind, out);
        }
    }

    /// An object's transaction has failed, or with `doubtful` may have, and it is for the next.
    pub(in crate::node) fn requeue(&mut self, id: EntityId, doubtful: bool, out: &mut Outgoing) {
        if let Some(pending) = self.pending.get_mut(&id).filter(|one| one.in_flight) {
            (pending.in_flight, pending.doubtful) = (false, pending.doubtful || doubtful);
        } else if !self.dead_rows.contains(&id) {
            return;
        }
        out.commits.push((self.cell, id));
    }

    /// Refuses, with `error`, every write that waits and that storage surely does not have.
    pub(in crate::node) fn refuse_waiting(
        &mut self,
        now: WorldTime,
        error: &Error,
        out: &mut Outgoing,
    ) {
        self.refuse(now, |_| true, error, out);
    }

    /// A write that storage is too slow for is refused while its caller can still be told so.
    pub(super) fn give_up_waiting(&mut self, now: WorldTime, out: &mut Outgoing) {
        if !self.pending.is_empty() {
            let late = |write: &Write| now + write.deadline.since(write.sent) / 8 >= write.deadline;
            let error = Error::Storage("earlier writes are taking too long".into());
            self.refuse(now, late, &error, out);
        }
    }

    fn refuse(
        &mut self,
        now: WorldTime,
        picked: impl Fn(&Write) -> bool,
        error: &Error,
        out: &mut Outgoing,
    ) {
        let mut refused = Vec::new();
        for (id, pending) in &mut self.pending {
            pending.behind.retain(|write| {
                if picked(write) {
                    self.waiting_bytes -= write.bytes();
                    out.answer(write.caller, Err(error.clone()));
                }
                !picked(write)
            });
            refused.extend((!pending.may_be_committed() && picked(&pending.write)).then_some(*id));
        }
        for id in refused {
            if let Some(pending) = self.take_pending(id, |_| true) {
                out.answer(pending.write.caller, Err(error.clone()));
                self.resume(now, pending.behind, out);
            }
        }
    }

    pub(super) fn take_pending(
        &mut self,
        id: EntityId,
        only: impl Fn(&Pending) -> bool,
    ) -> Option<Pending> {
        self.pending.get(&id).filter(|pending| only(pending))?;
        let pending = self.pending.remove(&id)?;
        self.waiting_bytes -= pending.write.bytes();
        Some(pending)
    }

    pub(super) fn resume(&mut self, now: WorldTime, writes: VecDeque<Write>, out: &mut Outgoing) {
        for write in writes {
            self.waiting_bytes -= write.bytes();
            self.write(now, None, write, out);
        }
    }
}
