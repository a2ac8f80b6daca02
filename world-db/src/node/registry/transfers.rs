//! Writes that are made only together with a stash's, which storage may refuse.

use myriad_proto::stash::{Change, Refusal};
use myriad_proto::{EntityId, WorldTime};

use super::Registry;
use super::durable::Pending;
use crate::Error;
use crate::node::post::Outgoing;
use crate::node::{DurableChange, stashes};

impl Pending {
    /// Whether an earlier attempt at a transfer that storage now refuses was committed.
    ///
    /// Its player may have settled the doubt for itself and gone on, so the stash need not tell.
    /// The object's row does, since nothing else has been allowed to write it.
    fn was_committed(&self, change: &Change<DurableChange>, refusal: Refusal) -> Option<bool> {
        match (self.doubtful, self.changes_row) {
            (false, _) => Some(false),
            (true, true) => Some(refusal.object_matches),
            (true, false) => refusal.mark.shows(change.version, change.key),
        }
    }
}

impl Registry {
    /// The stash's half of the write that an object is waiting for, if that is a transfer.
    pub(in crate::node) fn stash_change(&self, id: EntityId) -> Option<Change<DurableChange>> {
        self.pending.get(&id)?.write.stash.as_deref().cloned()
    }

    /// A transfer's transaction was committed, but without it.
    pub(in crate::node) fn end_refused_transfer(
        &mut self,
        now: WorldTime,
        id: EntityId,
        refusal: Refusal,
        out: &mut Outgoing,
    ) {
        let pending = self.pending.get(&id);
        let Some((pending, change)) = pending.and_then(|p| Some((p, p.write.stash.as_ref()?)))
        else {
            return;
        };
        let was_committed = pending.was_committed(change, refusal);
        if was_committed == Some(true) {
            return self.commit(now, id, out);
        }
        let error = stashes::refused(change.player, change.epoch, refusal);
        let Some(Pending { write, behind, .. }) = self.take_pending(id, |one| one.in_flight) else {
            return;
        };
        if was_committed.is_none() {
            // What it holds may be in the stash too. A transient object may be lost; never doubled.
            let old = self.replace(id, None);
            self.unsettle(now, id, old.as_ref(), write.caller.link);
            self.remember(write.key, write.deadline, Err(Error::Unknown));
            self.answer_when_settled(now, &write, out);
        } else {
            out.answer(write.caller, Err(error));
        }
        if self.dead_rows.contains(&id) {
            self.clear_row(id, out);
        }
        self.resume(now, behind, out);
    }
}
