//! The calls for players' stashes. Their writes share [`Storage::commit`] with objects'.

use myriad_proto::EntityId;
use myriad_proto::stash::{Mark, Opening, Stash};

use crate::batch::{at_most, check_epoch};
use crate::limits::{MAX_EPOCH, MAX_OPENINGS};
use crate::storage::on_backend;
use crate::{Error, Storage};

pub(crate) fn check_version(version: u64) -> Result<(), Error> {
    at_most("a stash's version", MAX_EPOCH - 1, version)
}

/// From the columns `epoch`, `version` and `last_key`.
pub(crate) const fn mark([epoch, version, key]: [i64; 3]) -> Mark {
    Mark {
        epoch: myriad_proto::Epoch(epoch.cast_unsigned()),
        version: version.cast_unsigned(),
        key: key.cast_unsigned(),
    }
}

impl Storage {
    /// Opens stashes, and answers in the order asked. A write that an opening voids is either in
    /// its answer or refused. Repeating one is harmless, however late.
    pub async fn open_stashes(&self, openings: &[Opening]) -> Result<Vec<Stash>, Error> {
        let count = openings.len() as u64;
        at_most("the number of stashes to open", MAX_OPENINGS as u64, count)?;
        for opening in openings {
            check_epoch(opening.epoch)?;
            check_version(opening.least_version)?;
        }
        let attempt = |call| async move { on_backend!(self, open_stashes(call, openings)) };
        self.calls.run("open_stashes", attempt).await
    }

    /// A stash's bytes, for an operator. It changes nothing, and disturbs no owner.
    pub async fn read_stash(&self, player: EntityId) -> Result<Vec<u8>, Error> {
        Ok(on_backend!(self, read_stash(player))?.unwrap_or_default())
    }
}
