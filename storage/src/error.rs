//! Why a call failed, and whether it may have had an effect.

use myriad_proto::{CellId, EntityId, Epoch};

/// Why a call failed. After every error but [`Error::Unknown`], nothing has changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The cell's last claim is not the caller's.
    #[error("cell {cell} belongs to another claim, of epoch {current}")]
    Fenced {
        /// The first cell that was refused.
        cell: CellId,
        /// The epoch that last claimed it, or 0 if none has. If that is the caller's own, two
        /// servers have been given the cell in one epoch.
        current: Epoch,
    },
    /// A call that was started later reached this cell first.
    #[error("a later call for cell {0} was committed first")]
    Overtaken(CellId),
    /// The database could not be reached, or could not do the work.
    #[error("storage is unavailable: {0}")]
    Unavailable(String),
    /// Another writer held a lock for most of the time allowed.
    #[error("storage stayed locked by another writer")]
    Locked,
    /// The write was sent and no answer came. It may be committed, but never after a later call.
    #[error("storage did not confirm the write: {0}")]
    Unknown(String),
    /// A limit of [`limits`](crate::limits) was passed.
    #[error("{what} is at most {limit}, not {found}")]
    Limit {
        /// What is limited.
        what: &'static str,
        /// The limit.
        limit: u64,
        /// What the call had.
        found: u64,
    },
    /// A batch names a player twice.
    #[error("player {0} is in the batch twice")]
    RepeatedPlayer(EntityId),
    /// A batch writes objects and names no cell.
    #[error("a write of objects needs the fence of each cell that keeps them")]
    Unfenced,
    /// Too many calls are under way.
    #[error("{} storage calls are already under way", crate::limits::MAX_CALLS)]
    Overloaded,
    /// The contents were wiped or restored since this process first used them.
    #[error("storage was wiped or restored while this server ran; restart the server")]
    Replaced,
    /// A newer program has migrated the database.
    #[error(
        "the database has schema version {found}, and this program knows up to {known}; \
         run a newer program, or restore a backup into an empty database"
    )]
    NewerSchema {
        /// The database's version.
        found: u32,
        /// The newest that this program has.
        known: u32,
    },
    /// The options are wrong, or a file that they name is.
    #[error("{0}")]
    Setup(String),
    /// A backup file cannot be read or written, or is damaged.
    #[error("{0}")]
    BackupFile(String),
    /// A restore would overwrite something.
    #[error(
        "the database is not empty (players: {players}, stashes: {stashes}, objects: {objects}); \
         back it up and wipe it first, or restore into another"
    )]
    NotEmpty {
        /// How many saved players it has.
        players: u64,
        /// How many stashes it has.
        stashes: u64,
        /// How many objects it has.
        objects: u64,
    },
}

impl Error {
    /// Whether the write may have been committed all the same.
    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown(_))
    }

    /// Whether the same call may succeed later. Repeating a call is always harmless.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::Unavailable(_)
                | Self::Locked
                | Self::Unknown(_)
                | Self::Overloaded
                | Self::Overtaken(_)
        )
    }

    /// The `outcome` label of a call that ended so.
    pub(crate) fn outcome(&self) -> &'static str {
        match self {
            Self::Fenced { .. } | Self::Overtaken(_) => "fenced",
            Self::Unavailable(_) | Self::Locked | Self::Overloaded => "unavailable",
            Self::Unknown(_) => "unknown",
            _ => "refused",
        }
    }

    pub(crate) fn timed_out() -> Self {
        Self::Unavailable("no answer before the deadline".to_owned())
    }

    /// The same failure, of a step that changes nothing.
    pub(crate) fn of_a_read(self) -> Self {
        match self {
            Self::Unknown(cause) => Self::Unavailable(cause),
            other => other,
        }
    }
}
