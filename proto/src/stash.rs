//! What player servers, world servers and storage say to each other about a stash. Not for games.
//!
//! Every write names the version that it follows, so of all the writes that were ever sent for one
//! version, at most one is committed. An owner that did not hear what became of a write opens the
//! stash at the next version, which voids the write if it is still on its way.

use serde::{Deserialize, Serialize};

use crate::{EntityId, Epoch};

/// How far a stash has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// The highest that has opened or written it.
    pub epoch: Epoch,
    /// Rises by one with each write, and with each opening that voids one.
    pub version: u64,
    /// Of its last write.
    pub key: u64,
}

impl Mark {
    /// Whether the write with `key` that follows `version` was committed, unless later ones hide
    /// that. It is final once that write can no longer be.
    pub const fn shows(self, version: u64, key: u64) -> Option<bool> {
        if self.key == key {
            Some(true)
        } else if self.version <= version.saturating_add(1) {
            Some(false)
        } else {
            None
        }
    }
}

/// A stash as stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stash {
    /// How far it has come.
    pub mark: Mark,
    /// The game's own.
    pub bytes: Vec<u8>,
}

/// Raises a stash's epoch and version to these, and reads it. A stash of a higher epoch is only read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opening {
    /// Whose.
    pub player: EntityId,
    /// Its owner's.
    pub epoch: Epoch,
    /// Writes that follow a lower version are void from now on.
    pub least_version: u64,
}

/// Writes a stash, and with it an object, if it is at `version` and has no higher epoch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change<O> {
    /// Whose.
    pub player: EntityId,
    /// Its owner's.
    pub epoch: Epoch,
    /// The version that it follows.
    pub version: u64,
    /// Random, and not the key of the write before.
    pub key: u64,
    /// What the stash becomes.
    pub bytes: Vec<u8>,
    /// The other half of a transfer.
    pub object: Option<O>,
}

impl<O> Change<O> {
    /// With its object in another form.
    pub fn map<P>(self, convert: impl FnOnce(O) -> P) -> Change<P> {
        Change {
            player: self.player,
            epoch: self.epoch,
            version: self.version,
            key: self.key,
            bytes: self.bytes,
            object: self.object.map(convert),
        }
    }
}

/// What was found in place of a [`Change`]'s condition. Neither half was written this time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The stash's.
    pub mark: Mark,
    /// Whether the object's row is already as the change would leave it.
    pub object_matches: bool,
}
