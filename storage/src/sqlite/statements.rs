//! The servers' calls as SQL, each within a transaction that the caller holds.

use std::cmp::Ordering;

use myriad_proto::EntityId;
use rusqlite::{Connection, OptionalExtension};

use super::database::Failure;
use crate::{CellFence, Claimed, ObjectWrite, PlayerClaim, PlayerSave, StoredObject};

pub(super) fn claim_players(
    sql: &Connection,
    claims: &[PlayerClaim],
) -> Result<Vec<Claimed>, Failure> {
    let mut take = sql.prepare_cached(
        "INSERT INTO myriad_players (id, epoch, held) VALUES (?1, ?2, TRUE)
         ON CONFLICT (id) DO UPDATE SET epoch = ?2, last_call = 0, was_held = held, held = TRUE
         WHERE epoch < ?2 AND NOT (held AND ?3)",
    )?;
    let mut look =
        sql.prepare_cached("SELECT epoch, was_held, record FROM myriad_players WHERE id = ?1")?;
    let mut answers = Vec::with_capacity(claims.len());
    for claim in claims {
        let (id, epoch) = (claim.player.0.cast_signed(), claim.epoch.0.cast_signed());
        take.execute((id, epoch, claim.if_released))?;
        answers.push(look.query_row([id], |row| {
            Ok(match row.get::<_, i64>(0)?.cmp(&epoch) {
                Ordering::Less => Claimed::Held,
                Ordering::Greater => Claimed::Superseded,
                Ordering::Equal => Claimed::Granted {
                    was_held: row.get(1)?,
                    record: row.get(2)?,
                },
            })
        })?);
    }
    Ok(answers)
}

pub(super) fn save_players(
    sql: &Connection,
    call: i64,
    saves: &[PlayerSave],
) -> Result<Vec<EntityId>, Failure> {
    let mut update = sql.prepare_cached(
        "UPDATE myriad_players SET last_call = ?3, held = NOT ?4, record = ?5
         WHERE id = ?1 AND epoch = ?2 AND last_call <= ?3",
    )?;
    let mut owned =
        sql.prepare_cached("SELECT 1 FROM myriad_players WHERE id = ?1 AND epoch = ?2")?;
    let mut fenced = Vec::new();
    for save in saves {
        let (id, epoch) = (save.player.0.cast_signed(), save.epoch.0.cast_signed());
        if update.execute((id, epoch, call, save.release, &save.record))? == 0
            && !owned.exists((id, epoch))?
        {
            fenced.push(save.player);
        }
    }
    Ok(fenced)
}

/// Returns the number of the cell's last call.
pub(super) fn claim_cell(sql: &Connection, call: i64, fence: CellFence) -> Result<i64, Failure> {
    let mut take = sql.prepare_cached(
        "INSERT INTO myriad_cells (cell, epoch, last_call) VALUES (?1, ?2, ?3)
         ON CONFLICT (cell) DO UPDATE SET epoch = ?2, last_call = max(last_call, ?3)
         WHERE epoch <= ?2 RETURNING last_call",
    )?;
    let claim = (fence.cell.0, fence.epoch.0.cast_signed(), call);
    match take.query_row(claim, |row| row.get(0)).optional()? {
        Some(last_call) => Ok(last_call),
        None => Err(fence.refusal(epoch_of(sql, fence)?).into()),
    }
}

pub(super) fn objects_of(
    sql: &Connection,
    fence: CellFence,
    slots: (u32, u32),
) -> Result<Vec<StoredObject>, Failure> {
    let current = epoch_of(sql, fence)?;
    if current != Some(fence.epoch.0.cast_signed()) {
        return Err(fence.refusal(current).into());
    }
    let mut select =
        sql.prepare_cached("SELECT id, body FROM myriad_objects WHERE slot BETWEEN ?1 AND ?2")?;
    let objects = select.query_map(slots, |row| {
        Ok(StoredObject {
            id: EntityId(row.get::<_, i64>(0)?.cast_unsigned()),
            body: row.get(1)?,
        })
    })?;
    Ok(objects.collect::<Result<_, _>>()?)
}

pub(super) fn write_objects(
    sql: &Connection,
    call: i64,
    fences: &[CellFence],
    writes: &[ObjectWrite],
) -> Result<(), Failure> {
    let mut pass = sql.prepare_cached(
        "UPDATE myriad_cells SET last_call = ?3 WHERE cell = ?1 AND epoch = ?2 AND last_call <= ?3",
    )?;
    for &fence in fences {
        if pass.execute((fence.cell.0, fence.epoch.0.cast_signed(), call))? == 0 {
            return Err(fence.refusal(epoch_of(sql, fence)?).into());
        }
    }
    let mut put = sql.prepare_cached(
        "INSERT INTO myriad_objects (id, slot, body) VALUES (?1, ?2, ?3)
         ON CONFLICT (id) DO UPDATE SET slot = ?2, body = ?3",
    )?;
    let mut delete = sql.prepare_cached("DELETE FROM myriad_objects WHERE id = ?1")?;
    for write in writes {
        let id = write.id.0.cast_signed();
        match &write.body {
            Some(body) => put.execute((id, write.slot, body))?,
            None => delete.execute([id])?,
        };
    }
    Ok(())
}

fn epoch_of(sql: &Connection, fence: CellFence) -> rusqlite::Result<Option<i64>> {
    sql.prepare_cached("SELECT epoch FROM myriad_cells WHERE cell = ?1")?
        .query_row([fence.cell.0], |row| row.get(0))
        .optional()
}
