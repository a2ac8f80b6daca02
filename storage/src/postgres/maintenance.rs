//! An operator's calls, each on a connection of its own.

use std::pin::pin;

use futures_util::TryStreamExt;
use tokio::time::Instant;

use super::Postgres;
use super::session::{Session, column, only};
use crate::backup::{ENTRIES_QUERY, Entry, Reader, Writer};
use crate::limits::{MAX_BATCH_BYTES, MAX_BATCH_ITEMS};
use crate::maintenance::{INFO_QUERY, STEP_TIMEOUT};
use crate::schema::new_generation;
use crate::{Error, Info};

const INSERT_ENTRIES: &str = "
    WITH entries AS (
        SELECT * FROM unnest($1::integer[], $2::bigint[], $3::bigint[], $4::bytea[]) AS e (tag, slot, id, bytes)
    ),
    players AS (INSERT INTO myriad_players (id, record) SELECT id, bytes FROM entries WHERE tag = 1),
    stashes AS (INSERT INTO myriad_stashes (id, body) SELECT id, bytes FROM entries WHERE tag = 3)
    INSERT INTO myriad_objects (slot, id, body) SELECT slot, id, bytes FROM entries WHERE tag = 2";

fn next_step() -> Instant {
    Instant::now() + STEP_TIMEOUT
}

impl Postgres {
    pub(super) async fn maintain(&self) -> Result<Session, Error> {
        let mut session = Session::take(&self.operators, next_step()).await?;
        session.migrate(self.migrations).await?;
        Ok(session)
    }

    pub(crate) async fn info(&self) -> Result<Info, Error> {
        info(&self.maintain().await?).await
    }

    pub(crate) async fn backup(&self, mut writer: Writer) -> Result<Writer, Error> {
        let mut session = self.maintain().await?;
        // A wipe's TRUNCATE is not hidden by a snapshot, but it needs this lock too.
        session
            .script("BEGIN; LOCK myriad_meta IN ACCESS SHARE MODE")
            .await?;
        let rows = session.client().query_raw(ENTRIES_QUERY, [0; 0]);
        let mut rows = pin!(session.step(rows).await?);
        while let Some(row) = session.step(rows.try_next()).await? {
            let tag = column::<i32>(&row, 0)? as u8;
            let (slot, id, bytes) = (column(&row, 1)?, column(&row, 2)?, column(&row, 3)?);
            writer.write(&Entry {
                tag,
                slot,
                id,
                bytes,
            })?;
            session.deadline = next_step();
        }
        Ok(writer)
    }

    /// Puts a backup in place of nothing, or nothing in place of everything.
    pub(crate) async fn replace(&self, backup: Option<Reader>) -> Result<(), Error> {
        let mut session = self.maintain().await?;
        if backup.is_some() {
            // Counting under the lock alone would stall a live cluster that was named by mistake.
            info(&session).await?.require_empty()?;
        }
        session.script("BEGIN; LOCK myriad_meta").await?;
        if backup.is_some() {
            info(&session).await?.require_empty()?;
        }
        session
            .script("TRUNCATE myriad_cells, myriad_players, myriad_stashes, myriad_objects")
            .await?;
        let renew = "UPDATE myriad_meta SET generation = $1";
        session.read(renew, &[&new_generation()]).await?;
        if let Some(backup) = backup {
            load(&mut session, backup).await?;
        }
        session
            .finish(session.client().batch_execute("COMMIT"))
            .await
    }
}

async fn info(session: &Session) -> Result<Info, Error> {
    let rows = session.read(INFO_QUERY, &[]).await?;
    Info::from_row(|index| column(only(&rows)?, index))
}

async fn load(session: &mut Session, mut backup: Reader) -> Result<(), Error> {
    let mut next = backup.next()?;
    while next.is_some() {
        let (mut tags, mut slots, mut ids, mut bodies) = (vec![], vec![], vec![], vec![]);
        let mut size = 0;
        while let Some(entry) =
            next.take_if(|_| ids.len() < MAX_BATCH_ITEMS && size < MAX_BATCH_BYTES)
        {
            size += entry.bytes.len();
            tags.push(i32::from(entry.tag));
            slots.push(entry.slot);
            ids.push(entry.id);
            bodies.push(entry.bytes);
            next = backup.next()?;
        }
        session.deadline = next_step();
        session
            .read(INSERT_ENTRIES, &[&tags, &slots, &ids, &bodies])
            .await?;
    }
    Ok(())
}
