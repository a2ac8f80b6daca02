//! SQLite: one connection a process, used on tokio's blocking threads.

mod database;
mod maintenance;
mod stashes;
mod statements;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use myriad_proto::stash::Refusal;
use myriad_proto::{CellId, EntityId};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};

use crate::batch::{Holder, ObjectBatch, Span};
use crate::call::Call;
use crate::schema::Migration;
use crate::{CellFence, Claimed, Error, PlayerClaim, PlayerSave, StoredObject};
use database::Database;

pub(crate) struct Sqlite {
    path: PathBuf,
    migrations: &'static [Migration],
    database: Arc<Mutex<Database>>,
}

impl Sqlite {
    pub(crate) fn open(path: &Path, migrations: &'static [Migration]) -> Result<Self, Error> {
        let database = Database::open(path, migrations)?;
        Ok(Self {
            path: database.path().to_owned(),
            migrations,
            database: Arc::new(Mutex::new(database)),
        })
    }

    pub(crate) fn location(&self) -> String {
        format!("SQLite file {}", self.path.display())
    }

    async fn run<T: Send + 'static>(
        &self,
        deadline: Instant,
        work: impl FnOnce(&mut Database) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let turn = timeout_at(deadline, self.database.clone().lock_owned()).await;
        let mut database = turn.map_err(|_| Error::timed_out())?;
        let done = timeout_at(deadline, blocking(move || work(&mut database))).await;
        done.map_err(|_| Error::Unknown("the disk did not answer before the deadline".to_owned()))?
    }

    pub(crate) async fn claim_players(
        &self,
        call: Call,
        claims: &[PlayerClaim],
    ) -> Result<Vec<Claimed>, Error> {
        let claims = claims.to_vec();
        self.run(call.deadline, move |database| {
            database.write(|sql| statements::claim_players(sql, &claims))
        })
        .await
    }

    pub(crate) async fn save_players(
        &self,
        call: Call,
        saves: &[PlayerSave],
    ) -> Result<Vec<EntityId>, Error> {
        let saves = saves.to_vec();
        self.run(call.deadline, move |database| {
            database.write(|sql| statements::save_players(sql, call.number, &saves))
        })
        .await
    }

    pub(crate) async fn holder(&self, call: Call, cell: CellId) -> Result<Option<Holder>, Error> {
        let read = self.run(call.deadline, move |database| {
            database.read(|sql| statements::holder(sql, cell))
        });
        read.await.map_err(Error::of_a_read)
    }

    pub(crate) async fn claim_cell(
        &self,
        call: Call,
        fence: CellFence,
        predecessor: Option<i64>,
    ) -> Result<i64, Error> {
        self.run(call.deadline, move |database| {
            database.write(|sql| statements::claim_cell(sql, call, fence, predecessor))
        })
        .await
    }

    pub(crate) async fn read_objects(
        &self,
        call: Call,
        fence: CellFence,
        span: Span,
    ) -> Result<Vec<StoredObject>, Error> {
        let read = self.run(call.deadline, move |database| {
            database.read(|sql| statements::read_objects(sql, call, fence, span))
        });
        read.await.map_err(Error::of_a_read)
    }

    pub(crate) async fn write_objects(
        &self,
        call: Call,
        batch: &ObjectBatch<'_>,
    ) -> Result<Vec<Option<Refusal>>, Error> {
        let (fences, changes) = (batch.fences.clone(), batch.stashes.to_vec());
        let writes: Vec<_> = batch.writes.iter().copied().cloned().collect();
        self.run(call.deadline, move |database| {
            database.write(|sql| {
                statements::write_objects(sql, call, &fences, &writes)?;
                changes
                    .iter()
                    .map(|change| stashes::change(sql, change))
                    .collect()
            })
        })
        .await
    }

    pub(crate) async fn check(&self, call: Call) -> Result<(), Error> {
        let checked = self.run(call.deadline, |database| database.read(|_| Ok(())));
        checked.await.map_err(Error::of_a_read)
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|error| Error::Unknown(error.to_string()))?
}
