//! The calls that an operator makes.

use std::path::Path;
use std::time::Duration;

use crate::backup::{Reader, Writer};
use crate::storage::{Backend, on_backend};
use crate::{Error, Storage};

/// The longest wait for a lock, or for one step of a backup, restore or wipe.
pub(crate) const STEP_TIMEOUT: Duration = Duration::from_secs(60);

/// How much a database or a backup holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Contents {
    /// Players that have a record.
    pub players: u64,
    /// Stashes that are not empty.
    pub stashes: u64,
    /// Objects.
    pub objects: u64,
    /// The size of those records, stashes and bodies.
    pub bytes: u64,
}

/// The state of a database.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Info {
    /// The version of its schema.
    pub schema_version: u32,
    /// What a backup would hold.
    pub contents: Contents,
    /// Players whose owner has not released them: those in play, and those whose server died.
    pub held_players: u64,
    /// Cells that have been claimed.
    pub cells: u64,
}

/// Both dialects read this alike.
pub(crate) const INFO_QUERY: &str = "SELECT
    (SELECT CAST(version AS bigint) FROM myriad_meta),
    (SELECT count(record) FROM myriad_players),
    (SELECT count(*) FROM myriad_objects),
    (SELECT coalesce(sum(length(record)), 0) FROM myriad_players)
        + (SELECT coalesce(sum(length(body)), 0) FROM myriad_objects)
        + (SELECT coalesce(sum(length(body)), 0) FROM myriad_stashes),
    (SELECT count(*) FROM myriad_players WHERE held),
    (SELECT count(*) FROM myriad_cells),
    (SELECT count(*) FROM myriad_stashes WHERE length(body) > 0)";

impl Info {
    /// From the columns of [`INFO_QUERY`].
    pub(crate) fn from_row<E>(column: impl Fn(usize) -> Result<i64, E>) -> Result<Self, E> {
        let count = |index| column(index).map(i64::cast_unsigned);
        Ok(Self {
            schema_version: count(0)? as u32,
            contents: Contents {
                players: count(1)?,
                stashes: count(6)?,
                objects: count(2)?,
                bytes: count(3)?,
            },
            held_players: count(4)?,
            cells: count(5)?,
        })
    }

    pub(crate) fn require_empty(&self) -> Result<(), Error> {
        let contents = self.contents;
        match (contents.players, contents.stashes, contents.objects) {
            (0, 0, 0) => Ok(()),
            (players, stashes, objects) => Err(Error::NotEmpty {
                players,
                stashes,
                objects,
            }),
        }
    }
}

/// These take as long as the data needs, and read and write files on the calling thread.
impl Storage {
    /// Where the data is, without any password.
    pub fn location(&self) -> String {
        match &*self.backend {
            Backend::Sqlite(backend) => backend.location(),
            Backend::Postgres(backend) => backend.location(),
        }
    }

    /// Counts what the database holds.
    pub async fn info(&self) -> Result<Info, Error> {
        on_backend!(self, info())
    }

    /// Writes every record, stash and object as of one moment to a new file, while servers go on
    /// writing. The file appears only once it is whole and on disk.
    pub async fn backup(&self, file: &Path) -> Result<Contents, Error> {
        let writer = Writer::create(file)?;
        on_backend!(self, backup(writer))?.finish()
    }

    /// Fills an empty database from a backup of either kind of database, wholly or not at all.
    /// Handles that used it before, this one included, get [`Error::Replaced`] from then on.
    pub async fn restore(&self, file: &Path) -> Result<Contents, Error> {
        // A first reading finds a damaged file before any server is locked out.
        let contents = Reader::open(file)?.verify()?;
        on_backend!(self, replace(Some(Reader::open(file)?)))?;
        Ok(contents)
    }

    /// Deletes every player, stash, object and claim. Handles that used the database before, this
    /// one too, get [`Error::Replaced`] from then on, so none can write back what it remembers.
    pub async fn wipe(&self) -> Result<(), Error> {
        on_backend!(self, replace(None))
    }
}
