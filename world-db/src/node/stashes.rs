//! Takes stashes' openings and writes to storage. A node keeps no stash: storage alone judges them,
//! so any node will do, unless an object changes too.

use std::collections::VecDeque;

use myriad_proto::stash::{Change, Opening, Refusal, Stash};
use myriad_proto::{CellId, EntityId, Epoch, WorldTime};

use super::links::{Caller, Peer};
use super::post::Outgoing;
use super::registry::Write;
use super::{DurableChange, LinkId, Node, StorageFailure};
use crate::limits::{MAX_CALLS, MAX_COMMIT_BYTES};
use crate::stash::{MAX_COUNT, StashRequest};
use crate::wire::Reply;
use crate::{Answer, Error, Version};

/// The most stashes that one job opens.
const MAX_OPENINGS: usize = 256;
/// The most bytes of stashes, written without an object, that wait for storage.
const MAX_WAITING_BYTES: usize = 4 * MAX_COMMIT_BYTES;

/// A request that waits for storage, its caller, and its deadline.
type Waiting<T> = VecDeque<(T, Caller, WorldTime)>;

#[derive(Default)]
pub(super) struct Stashes {
    openings: Waiting<Opening>,
    changes: Waiting<Change<DurableChange>>,
    waiting_bytes: usize,
}

/// One of a transaction's changes to a stash.
pub(super) enum Party {
    /// It has no object, and this is who waits for it.
    Alone(Caller, EntityId, Epoch, Version),
    Transfer(CellId, EntityId),
}

impl Stashes {
    pub(super) fn is_empty(&self) -> bool {
        self.openings.is_empty() && self.changes.is_empty()
    }

    pub(super) fn take_openings(&mut self, now: WorldTime) -> (Vec<Opening>, Vec<Caller>) {
        std::iter::from_fn(|| self.openings.pop_front())
            .filter(|(.., deadline)| now <= *deadline)
            .map(|(opening, caller, _)| (opening, caller))
            .take(MAX_OPENINGS)
            .unzip()
    }

    /// The oldest change whose caller still waits.
    pub(super) fn take_change(&mut self, now: WorldTime) -> Option<(Change<DurableChange>, Party)> {
        loop {
            let (change, caller, deadline) = self.changes.pop_front()?;
            self.waiting_bytes -= change.bytes.len();
            if now <= deadline {
                let version = Version(change.version + 1);
                let party = Party::Alone(caller, change.player, change.epoch, version);
                return Some((change, party));
            }
        }
    }
}

/// What a writer is told of a refusal. An earlier attempt may be what the stash has moved on by.
pub(super) fn refused(player: EntityId, epoch: Epoch, refusal: Refusal) -> Error {
    match refusal.mark.epoch > epoch {
        true => Error::StaleEpoch(player),
        false => Error::Unknown,
    }
}

/// Answers the callers of a job of openings.
pub(super) fn answer_openings(
    asked: Vec<(Opening, Caller)>,
    result: Result<Vec<Stash>, StorageFailure>,
    out: &mut Outgoing,
) {
    let mut stashes = result.map(Vec::into_iter);
    for (opening, caller) in asked {
        let answer = match stashes.as_mut().map(Iterator::next) {
            Ok(Some(stash)) if stash.mark.epoch == opening.epoch => Ok(Answer::Stash(stash)),
            Ok(_) => Err(Error::StaleEpoch(opening.player)),
            Err(failure) => Err(Error::Storage(failure.to_string().into())),
        };
        out.answer(caller, answer);
    }
}

impl Node {
    /// Refuses whatever `link` asks about stashes. A tool may publish players and name any author,
    /// so only the driver, which has seen its certificate, can tell it from a player server.
    pub fn bar_from_stashes(&mut self, link: LinkId) {
        if let Some(link) = self.links.open.get_mut(&link) {
            link.is_barred_from_stashes = true;
        }
    }

    /// `write` has the call's terms, and lacks only what is written.
    pub(super) fn serve_stash(
        &mut self,
        now: WorldTime,
        cell: usize,
        (peer, author): (Peer, Option<(EntityId, Epoch)>),
        request: StashRequest,
        mut write: Write,
    ) -> Option<Reply> {
        let (player, epoch) = match self.check_stash_call(write.caller.link, peer, author) {
            Ok(owner) => owner,
            Err(error) => return Some(Reply::Done(Err(error))),
        };
        let waiting = &mut self.persistence.stashes;
        let is_full = waiting.openings.len() + waiting.changes.len() >= MAX_CALLS
            || waiting.waiting_bytes >= MAX_WAITING_BYTES;
        match request {
            _ if is_full => return Some(Reply::Again),
            StashRequest::Open { least_version } => {
                let opening = Opening {
                    player,
                    epoch,
                    least_version,
                };
                (waiting.openings).push_back((opening, write.caller, write.deadline));
            }
            StashRequest::Write {
                version,
                key,
                bytes,
                object,
            } => {
                let change = Change {
                    player,
                    epoch,
                    version,
                    key,
                    bytes,
                    object: None,
                };
                if let Some(object) = object {
                    (write.id, write.object, write.condition) = *object;
                    write.stash = Some(Box::new(change));
                    return self.write(now, cell, write);
                }
                waiting.waiting_bytes += change.bytes.len();
                (waiting.changes).push_back((change, write.caller, write.deadline));
            }
        }
        None
    }

    fn check_stash_call(
        &self,
        link: LinkId,
        peer: Peer,
        author: Option<(EntityId, Epoch)>,
    ) -> Result<(EntityId, Epoch), Error> {
        let link = self.links.open.get(&link);
        let is_server = peer.publishes && link.is_some_and(|link| !link.is_barred_from_stashes);
        let owner = author.filter(|(_, epoch)| is_server && epoch.0 <= MAX_COUNT);
        let rule = "only a player's own server may use its stash";
        let owner = owner.ok_or(Error::Invalid(rule.into()))?;
        let rule = "this world server has no storage, so a player cannot have a stash";
        Error::require(self.config.storage, rule)?;
        self.persistence.outage().cloned().map_or(Ok(owner), Err)
    }

    /// Takes what became of one of a transaction's changes to a stash.
    pub(super) fn end_change(
        &mut self,
        now: WorldTime,
        party: Party,
        result: Result<Option<Refusal>, &StorageFailure>,
        out: &mut Outgoing,
    ) {
        match party {
            Party::Alone(caller, player, epoch, version) => {
                let reply = match result {
                    Ok(None) => Reply::Done(Ok(Answer::Written(version))),
                    Ok(Some(refusal)) => Reply::Done(Err(refused(player, epoch, refusal))),
                    Err(StorageFailure::Fenced(_)) => Reply::Again,
                    Err(StorageFailure::Unknown(_)) => Reply::Done(Err(Error::Unknown)),
                    Err(failure) => Reply::Done(Err(Error::Storage(failure.to_string().into()))),
                };
                out.replies.push((caller, reply));
            }
            Party::Transfer(cell, id) => match (self.cell_mut(cell), result) {
                (Some(cell), Ok(None)) => cell.registry.commit(now, id, out),
                (Some(cell), Ok(Some(refusal))) => {
                    cell.registry.end_refused_transfer(now, id, refusal, out);
                }
                (Some(cell), Err(failure)) => {
                    let doubtful = matches!(failure, StorageFailure::Unknown(_));
                    cell.registry.requeue(id, doubtful, out);
                }
                (None, _) => {}
            },
        }
    }
}
