//! An operator's calls, each on a connection of its own.

use rusqlite::Connection;

use super::database::{Database, Failure};
use super::{Sqlite, blocking};
use crate::backup::{ENTRIES_QUERY, Entry, OBJECT, PLAYER, Reader, Writer};
use crate::maintenance::{INFO_QUERY, STEP_TIMEOUT};
use crate::schema::new_generation;
use crate::{Error, Info};

impl Sqlite {
    pub(super) async fn maintain<T: Send + 'static>(
        &self,
        work: impl FnOnce(Database) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (path, migrations) = (self.path.clone(), self.migrations);
        blocking(move || {
            let database = Database::open(&path, migrations)?;
            database.wait_for_locks(STEP_TIMEOUT)?;
            work(database)
        })
        .await
    }

    pub(crate) async fn info(&self) -> Result<Info, Error> {
        self.maintain(|mut database| database.read(info)).await
    }

    pub(crate) async fn backup(&self, mut writer: Writer) -> Result<Writer, Error> {
        let copy = move |sql: &Connection| {
            let mut select = sql.prepare(ENTRIES_QUERY)?;
            let mut rows = select.query([])?;
            while let Some(row) = rows.next()? {
                let (tag, slot, id, bytes) = row.try_into()?;
                writer.write(&Entry {
                    tag,
                    slot,
                    id,
                    bytes,
                })?;
            }
            Ok(writer)
        };
        self.maintain(|mut database| database.read(copy)).await
    }

    /// Puts a backup in place of nothing, or nothing in place of everything.
    pub(crate) async fn replace(&self, backup: Option<Reader>) -> Result<(), Error> {
        let replace = |sql: &Connection| {
            if backup.is_some() {
                info(sql)?.require_empty()?;
            }
            sql.execute_batch(
                "DELETE FROM myriad_players; DELETE FROM myriad_cells; DELETE FROM myriad_objects;
                 DELETE FROM myriad_stashes",
            )?;
            sql.execute("UPDATE myriad_meta SET generation = ?1", [new_generation()])?;
            backup.map_or(Ok(()), |backup| load(sql, backup))
        };
        self.maintain(|mut database| database.write(replace)).await
    }
}

fn info(sql: &Connection) -> Result<Info, Failure> {
    Ok(sql.query_row(INFO_QUERY, [], |row| Info::from_row(|index| row.get(index)))?)
}

fn load(sql: &Connection, mut backup: Reader) -> Result<(), Failure> {
    let mut player = sql.prepare("INSERT INTO myriad_players (id, record) VALUES (?1, ?2)")?;
    let mut object =
        sql.prepare("INSERT INTO myriad_objects (slot, id, body) VALUES (?1, ?2, ?3)")?;
    let mut stash = sql.prepare("INSERT INTO myriad_stashes (id, body) VALUES (?1, ?2)")?;
    while let Some(entry) = backup.next()? {
        match entry.tag {
            PLAYER => player.execute((entry.id, entry.bytes))?,
            OBJECT => object.execute((entry.slot, entry.id, entry.bytes))?,
            _ => stash.execute((entry.id, entry.bytes))?,
        };
    }
    Ok(())
}
