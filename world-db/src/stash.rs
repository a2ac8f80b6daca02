//! What a player server asks about the stash of the player that it calls for.

use myriad_proto::EntityId;
use myriad_proto::limits::MAX_STASH_BYTES;
use serde::{Deserialize, Serialize};

use crate::{Condition, Error, Object};

/// The most that storage can count to, with room for one more.
pub(crate) const MAX_COUNT: u64 = i64::MAX as u64 - 1;

/// See [`myriad_proto::stash`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum StashRequest {
    /// Answered with [`Answer::Stash`](crate::Answer::Stash).
    Open {
        /// Writes that follow a lower version are void from now on.
        least_version: u64,
    },
    /// Answered with [`Answer::Written`](crate::Answer::Written). If the stash is at another
    /// version, the answer is [`Error::Unknown`], and an opening tells the rest.
    Write {
        /// The version that it follows.
        version: u64,
        /// Tells it from every other write.
        key: u64,
        /// What the stash becomes.
        bytes: Vec<u8>,
        /// An object to put, or with `None` to delete, in the same transaction.
        object: Option<Box<(EntityId, Option<Object>, Condition)>>,
    },
}

impl StashRequest {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        let (Self::Open {
            least_version: version,
        }
        | Self::Write { version, .. }) = self;
        Error::require(*version <= MAX_COUNT, "no stash has such a version")?;
        let Self::Write { bytes, object, .. } = self else {
            return Ok(());
        };
        Error::check_limit("stash bytes", bytes.len(), MAX_STASH_BYTES)?;
        match object.as_deref() {
            Some((_, Some(object), _)) => object.validate(),
            _ => Ok(()),
        }
    }

    /// The object whose cell must serve it. With none, any cell will do.
    pub(crate) fn object(&self) -> Option<EntityId> {
        match self {
            Self::Write { object, .. } => object.as_deref().map(|(id, ..)| *id),
            Self::Open { .. } => None,
        }
    }
}
