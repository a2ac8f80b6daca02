//! The calls that servers make.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, PoisonError};

use metrics::counter;
use myriad_proto::stash::{Change, Refusal};
use myriad_proto::{CellId, EntityId, Epoch};

use crate::batch::{self, ObjectBatch, Span};
use crate::call::{Call, Calls};
use crate::options::Location;
use crate::postgres::Postgres;
use crate::sqlite::Sqlite;
use crate::{
    CellFence, Claimed, Error, ObjectWrite, Options, PlayerClaim, PlayerSave, StoredObject,
};

/// A handle on the database. Clones share their connections, and their claims of cells.
///
/// Calls need a tokio runtime, and each ends within [`Options::timeout`]. One that returns `Ok` is
/// on disk. Calls for one player or cell never take effect against the order in which they were
/// first polled, even if the earlier one timed out or was dropped.
#[derive(Clone)]
pub struct Storage {
    pub(crate) backend: Arc<Backend>,
    pub(crate) calls: Arc<Calls>,
    predecessors: Arc<Mutex<Predecessors>>,
}

/// For each cell, the highest epoch that was asked for, and who had it in that epoch at the time.
type Predecessors = BTreeMap<CellId, (Epoch, Option<i64>)>;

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
            predecessors: Arc::default(),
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

    /// Raises a cell's epoch to `epoch`, and fences out its earlier owners. Each of their writes is
    /// either seen by [`Storage::read_objects`] or refused. Repeating a claim is harmless.
    ///
    /// It also takes the cell from another `Storage` that has it in the same epoch, as a restarted
    /// server must. That one cannot take it back.
    pub async fn claim_cell(&self, cell: CellId, epoch: Epoch) -> Result<(), Error> {
        batch::check_epoch(epoch)?;
        let fence = CellFence { cell, epoch };
        let attempt = |call| async move {
            let predecessor = self.predecessor(call, fence).await?;
            on_backend!(self, claim_cell(call, fence, predecessor))
        };
        let last_call = self.calls.run("claim_cell", attempt).await?;
        // An earlier run under the same epoch may have had a clock that was ahead.
        self.calls.follow(last_call);
        Ok(())
    }

    /// The one claimant that a claim may displace within its epoch. It is looked up once, so a claim
    /// that is repeated, or that arrives late, cannot undo a newer one.
    async fn predecessor(&self, call: Call, fence: CellFence) -> Result<Option<i64>, Error> {
        let holder = on_backend!(self, holder(call, fence.cell))?;
        let holder = holder.filter(|holder| holder.epoch == fence.epoch.0.cast_signed());
        let found = (fence.epoch, holder.map(|holder| holder.claimant));
        let known = self.predecessors.lock();
        let mut known = known.unwrap_or_else(PoisonError::into_inner);
        let first = known.entry(fence.cell).or_insert(found);
        if first.0 < fence.epoch {
            *first = found;
        }
        Ok(first.1.filter(|_| first.0 == fence.epoch))
    }

    /// Reads one page of the objects in `slots`, unless `fence` is not its cell's last claim. For the
    /// next, give the slot and id of this page's last object as `after`. An empty page is the end.
    pub async fn read_objects(
        &self,
        fence: CellFence,
        slots: RangeInclusive<u32>,
        after: Option<(u32, EntityId)>,
    ) -> Result<Vec<StoredObject>, Error> {
        let start = (i64::from(*slots.start()) - 1, i64::MAX);
        let after = after.map_or(start, |(slot, id)| (slot.into(), id.0.cast_signed()));
        let span = Span {
            after: after.max(start),
            last_slot: (*slots.end()).into(),
        };
        let attempt = |call| async move { on_backend!(self, read_objects(call, fence, span)) };
        self.calls.run("read_objects", attempt).await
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
        self.commit(fences, writes, &[]).await.map(drop)
    }

    /// [`Storage::write_objects`], and after it in the same transaction, changes to stashes. Each of
    /// those is made together with its object's write, or is refused and spoils nothing else. Returns
    /// their refusals, in the order asked. One that has no object needs no fence.
    pub async fn commit(
        &self,
        fences: &[CellFence],
        writes: &[ObjectWrite],
        stashes: &[Change<ObjectWrite>],
    ) -> Result<Vec<Option<Refusal>>, Error> {
        let batch = &ObjectBatch::new(fences, writes, stashes)?;
        let attempt = |call| async move { on_backend!(self, write_objects(call, batch)) };
        let refusals = self.calls.run("write_objects", attempt).await?;
        let made = stashes.iter().zip(&refusals);
        let made = made.filter_map(|(change, refusal)| refusal.is_none().then_some(change));
        let transfers = made.clone().filter(|one| one.object.is_some()).count();
        counter!("myriad_storage_rows_written_total", "table" => "objects")
            .increment((batch.writes.len() + transfers) as u64);
        counter!("myriad_storage_rows_written_total", "table" => "stashes")
            .increment(made.count() as u64);
        Ok(refusals)
    }

    /// Whether the database answers, and has not been wiped or restored.
    pub async fn check(&self) -> Result<(), Error> {
        let attempt = |call| async move { on_backend!(self, check(call)) };
        self.calls.run("check", attempt).await
    }
}
