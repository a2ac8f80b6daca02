//! Every test outside `sqlite` and `postgres` runs against both databases.

/// Runs each `async fn(&Database)` as two tests.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::tests::Database;

            #[tokio::test(flavor = "multi_thread")]
            async fn sqlite() {
                super::$test(&Database::sqlite()).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs PostgreSQL"]
            async fn postgres() {
                super::$test(&Database::postgres()).await;
            }
        }
    )*};
}

mod backups;
mod cells;
mod migrations;
mod players;
mod postgres;
mod server;
mod sqlite;
mod stashes;

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use myriad_proto::{CellId, EntityId, Epoch};
use tempfile::TempDir;

use crate::*;
use server::Server;

/// An empty database, and a folder beside it.
struct Database {
    options: Options,
    folder: TempDir,
    server: Option<Server>,
}

impl Database {
    fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self::new(Options::sqlite(folder.path().join("test.db")), folder, None)
    }

    fn postgres() -> Self {
        let server = Server::new();
        server.start("");
        let options = Options::postgres(server.url());
        Self::new(options, tempfile::tempdir().unwrap(), Some(server))
    }

    fn new(mut options: Options, folder: TempDir, server: Option<Server>) -> Self {
        // Only the tests of deadlines should meet one, however busy the machine is.
        options.timeout = Duration::from_secs(20);
        Self {
            options,
            folder,
            server,
        }
    }

    /// As one more process would.
    fn open(&self) -> Storage {
        Storage::open(self.options.clone()).unwrap()
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

fn claim(player: u64, epoch: u64) -> PlayerClaim {
    PlayerClaim {
        player: EntityId(player),
        epoch: Epoch(epoch),
        if_released: false,
    }
}

fn save(player: u64, epoch: u64, record: &[u8]) -> PlayerSave {
    PlayerSave {
        player: EntityId(player),
        epoch: Epoch(epoch),
        record: record.to_vec(),
        release: false,
    }
}

fn granted(record: Option<&[u8]>, was_held: bool) -> Claimed {
    Claimed::Granted {
        record: record.map(<[u8]>::to_vec),
        was_held,
    }
}

fn fence(cell: u32, epoch: u64) -> CellFence {
    CellFence {
        cell: CellId(cell),
        epoch: Epoch(epoch),
    }
}

fn put(id: u64, slot: u32, body: &[u8]) -> ObjectWrite {
    ObjectWrite {
        id: EntityId(id),
        slot,
        body: Some(body.to_vec()),
    }
}

/// An id and a body.
type Object = (u64, Vec<u8>);

fn object(id: u64, body: &[u8]) -> Object {
    (id, body.to_vec())
}

impl Storage {
    async fn pages(
        &self,
        fence: CellFence,
        slots: RangeInclusive<u32>,
    ) -> Result<Vec<Vec<StoredObject>>, Error> {
        let (mut pages, mut after) = (Vec::new(), None);
        loop {
            let page = self.read_objects(fence, slots.clone(), after).await?;
            let Some(last) = page.last() else {
                return Ok(pages);
            };
            after = Some((last.slot, last.id));
            pages.push(page);
        }
    }

    /// Claims a cell, and gives all of its objects by id.
    async fn load_cell(
        &self,
        cell: CellId,
        epoch: Epoch,
        slots: RangeInclusive<u32>,
    ) -> Result<Vec<Object>, Error> {
        self.claim_cell(cell, epoch).await?;
        let pages = self.pages(CellFence { cell, epoch }, slots).await?;
        let objects = pages.into_iter().flatten();
        let mut objects = Vec::from_iter(objects.map(|object| (object.id.0, object.body)));
        objects.sort_unstable();
        Ok(objects)
    }
}

/// Claims a cell that has every slot.
async fn take(storage: &Storage, cell: u32, epoch: u64) -> Result<Vec<Object>, Error> {
    storage
        .load_cell(CellId(cell), Epoch(epoch), 0..=u32::MAX)
        .await
}
