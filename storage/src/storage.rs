//! The calls that servers make.

use std::ops::RangeInclusive;
use std::sync::Arc;

use metrics::counter;
use myriad_proto::{CellId, EntityId, Epoch};

use crate::batch::{self, ObjectBatch};
use crate::call::Calls;
use crate::options::Location;
use crate::postgres::Postgres;
use crate::sqlite::Sqlite;
use crate::{
    CellFence, Claimed, Error, ObjectWrite, Options, PlayerClaim, PlayerSave, StoredObject,
};

/// A handle on the database. Clones share their connections.
///
/// Calls need a tokio runtime, and each ends within [`Options::timeout`]. One that returns `Ok` is
/// on disk. Calls for one player or cell never take effect against the order in which they were
/// first polled, even if the earlier one timed out or was dropped.
#[derive(Clone)]
pub struct Storage {
    pub(crate) backend: Arc<Backend>,
    calls: Arc<Calls>,
}

pub(crate) enum Backend {
    Sqlite(Sqlite),
    Postgres(Box<Postgres>),
}

/// Awaits the method of that name, which both backends have.
macro_rules! on_backend {
    ($storage:expr, $method:ident($($argument:expr),*)) => {
        match &*$storage.backend {
            $crate::storage::Backend::Sqlite(backend) => backend.$method($($argument),*).await,
            $crate::storage::Backend::Postgres(backend) => backend.$method($($argument),*).await,
        }
    };
}
pub(crate) use on_backend;

impl std::fmt::Debug for Storage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Storage(..)")
    }
}

impl Storage {
    /// Opens a SQLite file and migrates it. For PostgreSQL it only checks the options: connecting
    /// and migrating are done by whichever call needs them.
    pub fn open(options: Options) -> Result<Self, Error> {
        let backend = match &options.location {
            Location::Sqlite(path) => Backend::Sqlite(Sqlite::open(path, options.migrations)?),
            Location::Postgres(url) => Backend::Postgres(Box::new(Postgres::new(url, &options)?)),
        };
        Ok(Self {
            backend: Arc::new(backend),
            calls: Arc::new(Calls::new(options.timeout)),
        })
    }

    /// Claims players, and answers in the order asked. Repeating a claim is harmless.
    pub async fn claim_players(&self, claims: &[PlayerClaim]) -> Result<Vec<Claimed>, Error> {
        batch::check_players(claims.iter().map(|claim| (claim.player, claim.epoch)))?;
        if claims.is_empty() {
            return Ok(Vec::new());
        }
        let attempt = |call| async move { on_backend!(self, claim_players(call, claims)) };
        self.calls.run("claim_players", attempt).await
    }

    /// Saves players in one transaction. Returns, in the order asked, those that were not saved
    /// because their last claim is not of that epoch.
    pub async fn save_players(&self, saves: &[PlayerSave]) -> Result<Vec<EntityId>, Error> {
        batch::check_players(saves.iter().map(|save| (save.player, save.epoch)))?;
        batch::check_sizes(saves.iter().map(|save| &save.record))?;
        if saves.is_empty() {
            return Ok(Vec::new());
        }
        let attempt = |call| async move { on_backend!(self, save_players(call, saves)) };
        let fenced = self.calls.run("save_players", attempt).await?;
        counter!("myriad_storage_rows_written_total", "table" => "players")
            .increment((saves.len() - fenced.len()) as u64);
        Ok(fenced)
    }

    /// Raises a cell's epoch to `epoch` and returns the objects in `slots`, in order of id. Each write
    /// of an earlier owner is either in the answer or refused. Repeating a claim is harmless.
    pub async fn claim_cell(
        &self,
        cell: CellId,
        epoch: Epoch,
        slots: RangeInclusive<u32>,
    ) -> Result<Vec<StoredObject>, Error> {
        batch::check_epoch(epoch)?;
        let (fence, slots) = (CellFence { cell, epoch }, slots.into_inner());
        let attempt = |call| async move { on_backend!(self, claim_cell(call, fence, slots)) };
        let (last_call, mut objects) = self.calls.run("claim_cell", attempt).await?;
        // An earlier run under the same epoch may have had a clock that was ahead.
        self.calls.follow(last_call);
        objects.sort_unstable_by_key(|object| object.id);
        Ok(objects)
    }

    /// Makes all of `writes`, or none if any of `fences` is not its cell's last claim. The fences
    /// must be those of every cell whose slots are written. Of two writes of one object, the later
    /// counts. With no writes, it only tests the fences.
    ///
    /// Keep one call under way for each cell: of two, the first may be [`Error::Overtaken`].
    pub async fn write_objects(
        &self,
        fences: &[CellFence],
        writes: &[ObjectWrite],
    ) -> Result<(), Error> {
        let batch = &ObjectBatch::new(fences, writes)?;
        let attempt = |call| async move { on_backend!(self, write_objects(call, batch)) };
        self.calls.run("write_objects", attempt).await?;
        counter!("myriad_storage_rows_written_total", "table" => "objects")
            .increment(batch.writes.len() as u64);
        Ok(())
    }

    /// Whether the database answers, and has not been wiped or restored.
    pub async fn check(&self) -> Result<(), Error> {
        let attempt = |call| async move { on_backend!(self, check(call)) };
        self.calls.run("check", attempt).await
    }
}
