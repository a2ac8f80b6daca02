//! Stashes in SQLite.

use myriad_proto::EntityId;
use myriad_proto::stash::{Change, Opening, Refusal, Stash};
use rusqlite::{Connection, OptionalExtension};

use super::Sqlite;
use super::database::Failure;
use super::statements::write_object;
use crate::call::Call;
use crate::stashes::mark;
use crate::{Error, ObjectWrite};

impl Sqlite {
    pub(crate) async fn open_stashes(
        &self,
        call: Call,
        openings: &[Opening],
    ) -> Result<Vec<Stash>, Error> {
        let openings = openings.to_vec();
        self.run(call.deadline, move |database| {
            database.write(|sql| open(sql, &openings))
        })
        .await
    }

    pub(crate) async fn read_stash(&self, player: EntityId) -> Result<Option<Vec<u8>>, Error> {
        let read = move |sql: &Connection| {
            let select = "SELECT body FROM myriad_stashes WHERE id = ?1";
            let body = sql.query_row(select, [player.0.cast_signed()], |row| row.get(0));
            Ok(body.optional()?)
        };
        self.maintain(move |mut database| database.read(read)).await
    }
}

fn open(sql: &Connection, openings: &[Opening]) -> Result<Vec<Stash>, Failure> {
    let mut raise = sql.prepare_cached(
        "INSERT INTO myriad_stashes (id, epoch, version) VALUES (?1, ?2, ?3)
         ON CONFLICT (id) DO UPDATE SET epoch = ?2, version = max(version, ?3) WHERE epoch <= ?2",
    )?;
    for opening in openings {
        let (id, epoch) = (opening.player.0, opening.epoch.0);
        raise.execute([id, epoch, opening.least_version].map(u64::cast_signed))?;
    }
    let mut look = sql.prepare_cached(
        "SELECT epoch, version, last_key, body FROM myriad_stashes WHERE id = ?1",
    )?;
    let read = |opening: &Opening| {
        Ok(look.query_row([opening.player.0.cast_signed()], |row| {
            let (epoch, version, key, bytes) = row.try_into()?;
            let mark = mark([epoch, version, key]);
            Ok(Stash { mark, bytes })
        })?)
    };
    openings.iter().map(read).collect()
}

/// Makes both halves of a change, or neither.
pub(super) fn change(
    sql: &Connection,
    change: &Change<ObjectWrite>,
) -> Result<Option<Refusal>, Failure> {
    let mut update = sql.prepare_cached(
        "UPDATE myriad_stashes SET epoch = ?2, version = version + 1, last_key = ?4, body = ?5
         WHERE id = ?1 AND epoch <= ?2 AND version = ?3",
    )?;
    let numbers = [change.player.0, change.epoch.0, change.version, change.key];
    let [id, epoch, version, key] = numbers.map(u64::cast_signed);
    if update.execute((id, epoch, version, key, &change.bytes))? == 1 {
        (change.object.iter()).try_for_each(|object| write_object(sql, object))?;
        return Ok(None);
    }
    let mut look =
        sql.prepare_cached("SELECT epoch, version, last_key FROM myriad_stashes WHERE id = ?1")?;
    let found = look.query_row([id], |row| Ok([row.get(0)?, row.get(1)?, row.get(2)?]));
    let mut compare =
        sql.prepare_cached("SELECT (SELECT body FROM myriad_objects WHERE id = ?1) IS ?2")?;
    let object_matches = match &change.object {
        Some(one) => compare.query_row((one.id.0.cast_signed(), &one.body), |row| row.get(0))?,
        None => false,
    };
    Ok(Some(Refusal {
        mark: mark(found.optional()?.unwrap_or_default()),
        object_matches,
    }))
}
