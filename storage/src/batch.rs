//! What calls carry, and the checks that a batch passes before it is sent.

use std::collections::BTreeMap;

use myriad_proto::limits::MAX_STASH_BYTES;
use myriad_proto::stash::Change;
use myriad_proto::{CellId, EntityId, Epoch};

use crate::Error;
use crate::call::Call;
use crate::limits::{MAX_BATCH_BYTES, MAX_BATCH_ITEMS, MAX_EPOCH, MAX_RECORD_BYTES};

/// Asks to become a player's owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PlayerClaim {
    /// The player.
    pub player: EntityId,
    /// The new owner's epoch.
    pub epoch: Epoch,
    /// Gives way to an owner that has not made its last save, rather than fencing it out.
    pub if_released: bool,
}

/// The answer to a [`PlayerClaim`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Claimed {
    /// The player is the caller's, and no lower epoch can save it any more.
    Granted {
        /// What was last saved, if anything.
        record: Option<Vec<u8>>,
        /// Whether it was taken from an owner that had not released it.
        was_held: bool,
    },
    /// A lower epoch holds it, and the claim was `if_released`.
    Held,
    /// A higher epoch has claimed it.
    Superseded,
}

/// A player's record, from its owner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlayerSave {
    /// The player.
    pub player: EntityId,
    /// The epoch that it was claimed with.
    pub epoch: Epoch,
    /// What the next claim gets.
    pub record: Vec<u8>,
    /// Lets go of the player. A later save without it takes hold again, unless it has been claimed.
    pub release: bool,
}

/// The epoch that a cell must still have for a write to be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CellFence {
    /// The cell.
    pub cell: CellId,
    /// The epoch that it was claimed with.
    pub epoch: Epoch,
}

/// Puts or deletes an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectWrite {
    /// The object.
    pub id: EntityId,
    /// Where it is filed. Cells share out the slots, so a new grid finds every object again.
    pub slot: u32,
    /// Its new body. `None` deletes it.
    pub body: Option<Vec<u8>>,
}

/// One of a cell's objects.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredObject {
    /// The object.
    pub id: EntityId,
    /// Where it is filed.
    pub slot: u32,
    /// What was last written.
    pub body: Vec<u8>,
}

pub(crate) fn at_most(what: &'static str, limit: u64, found: u64) -> Result<(), Error> {
    if found > limit {
        return Err(Error::Limit { what, limit, found });
    }
    Ok(())
}

fn check_count(count: usize) -> Result<(), Error> {
    at_most("a batch's length", MAX_BATCH_ITEMS as u64, count as u64)
}

pub(crate) fn check_epoch(epoch: Epoch) -> Result<(), Error> {
    at_most("an epoch", MAX_EPOCH, epoch.0)
}

pub(crate) fn check_sizes<'a>(records: impl Iterator<Item = &'a Vec<u8>>) -> Result<(), Error> {
    let mut total = 0;
    for size in records.map(|record| record.len() as u64) {
        at_most("a record's size in bytes", MAX_RECORD_BYTES as u64, size)?;
        total += size;
    }
    at_most("a batch's size in bytes", MAX_BATCH_BYTES as u64, total)
}

pub(crate) fn check_players(
    players: impl ExactSizeIterator<Item = (EntityId, Epoch)>,
) -> Result<(), Error> {
    check_count(players.len())?;
    let mut ids = Vec::with_capacity(players.len());
    for (player, epoch) in players {
        check_epoch(epoch)?;
        ids.push(player);
    }
    ids.sort_unstable();
    match ids.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => Err(Error::RepeatedPlayer(pair[0])),
        None => Ok(()),
    }
}

/// Checked writes, each object once, and their fences, both in the order in which every server locks.
pub(crate) struct ObjectBatch<'a> {
    pub(crate) fences: Vec<CellFence>,
    pub(crate) writes: Vec<&'a ObjectWrite>,
    /// As they were given.
    pub(crate) stashes: &'a [Change<ObjectWrite>],
}

impl<'a> ObjectBatch<'a> {
    pub(crate) fn new(
        fences: &[CellFence],
        writes: &'a [ObjectWrite],
        stashes: &'a [Change<ObjectWrite>],
    ) -> Result<Self, Error> {
        check_count(fences.len())?;
        check_count(writes.len() + stashes.len())?;
        let transferred = stashes.iter().filter_map(|change| change.object.as_ref());
        let objects = writes.iter().chain(transferred);
        let bodies = objects.clone().filter_map(|write| write.body.as_ref());
        check_sizes(bodies.chain(stashes.iter().map(|change| &change.bytes)))?;
        for change in stashes {
            let size = change.bytes.len() as u64;
            at_most("a stash's size in bytes", MAX_STASH_BYTES as u64, size)?;
            check_epoch(change.epoch)?;
            crate::stashes::check_version(change.version)?;
        }
        fences
            .iter()
            .try_for_each(|fence| check_epoch(fence.epoch))?;
        let mut fences = fences.to_vec();
        fences.sort_unstable();
        fences.dedup();
        if fences.is_empty() && objects.count() > 0 {
            return Err(Error::Unfenced);
        }
        let mut newest = BTreeMap::new();
        newest.extend(writes.iter().map(|write| (write.id, write)));
        let writes = newest.into_values().collect();
        Ok(Self {
            fences,
            writes,
            stashes,
        })
    }
}

/// A cell's last claim, as it is stored.
#[derive(Clone, Copy)]
pub(crate) struct Holder {
    pub(crate) epoch: i64,
    pub(crate) claimant: i64,
}

/// The objects that come after a slot and an id, up to the end of `last_slot`.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub(crate) after: (i64, i64),
    pub(crate) last_slot: i64,
}

impl CellFence {
    /// Whether this fence, in this call, is the cell's last claim.
    pub(crate) fn check(self, call: Call, holder: Option<Holder>) -> Result<(), Error> {
        let current = holder.map(|holder| Epoch(holder.epoch.cast_unsigned()));
        if current == Some(self.epoch) && holder.is_some_and(|one| one.claimant == call.claimant) {
            return Ok(());
        }
        Err(Error::Fenced {
            cell: self.cell,
            current: current.unwrap_or_default(),
        })
    }

    /// Why a write under this fence was refused.
    pub(crate) fn refusal(self, call: Call, holder: Option<Holder>) -> Error {
        let fenced = self.check(call, holder).err();
        fenced.unwrap_or(Error::Overtaken(self.cell))
    }
}
