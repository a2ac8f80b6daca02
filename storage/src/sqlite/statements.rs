//! The servers' calls as SQL, each within a transaction that the caller holds.

use std::cmp::Ordering;

use myriad_proto::{CellId, EntityId};
use rusqlite::{Connection, OptionalExtension};

use super::database::Failure;
use crate::batch::{Holder, Span};
use crate::call::Call;
use crate::limits::{MAX_PAGE_OBJECTS, PAGE_BYTES};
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
pub(super) fn claim_cell(
    sql: &Connection,
    call: Call,
    fence: CellFence,
    predecessor: Option<i64>,
) -> Result<i64, Failure> {
    let mut take = sql.prepare_cached(
        "INSERT INTO myriad_cells (cell, epoch, last_call, claimant) VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT (cell) DO UPDATE SET epoch = ?2, last_call = max(last_call, ?3), claimant = ?4
         WHERE epoch < ?2 OR (epoch = ?2 AND claimant IN (?4, ?5)) RETURNING last_call",
    )?;
    let (cell, epoch) = (fence.cell.0, fence.epoch.0.cast_signed());
    let claim = (cell, epoch, call.number, call.claimant, predecessor);
    match take.query_row(claim, |row| row.get(0)).optional()? {
        Some(last_call) => Ok(last_call),
        None => Err(fence.refusal(call, holder(sql, fence.cell)?).into()),
    }
}

pub(super) fn read_objects(
    sql: &Connection,
    call: Call,
    fence: CellFence,
    span: Span,
) -> Result<Vec<StoredObject>, Failure> {
    fence.check(call, holder(sql, fence.cell)?)?;
    let mut select = sql.prepare_cached(
        "SELECT id, slot, body FROM myriad_objects
         WHERE slot BETWEEN ?1 AND ?3 AND (slot > ?1 OR id > ?2) ORDER BY slot, id",
    )?;
    let mut rows = select.query((span.after.0, span.after.1, span.last_slot))?;
    let (mut page, mut bytes) = (Vec::new(), 0);
    while page.len() < MAX_PAGE_OBJECTS
        && bytes < PAGE_BYTES
        && let Some(row) = rows.next()?
    {
        let (id, slot, body): (i64, u32, Vec<u8>) = row.try_into()?;
        bytes += body.len();
        let id = EntityId(id.cast_unsigned());
        page.push(StoredObject { id, slot, body });
    }
    Ok(page)
}

pub(super) fn write_objects(
    sql: &Connection,
    call: Call,
    fences: &[CellFence],
    writes: &[ObjectWrite],
) -> Result<(), Failure> {
    let mut pass = sql.prepare_cached(
        "UPDATE myriad_cells SET last_call = ?3
         WHERE cell = ?1 AND epoch = ?2 AND last_call <= ?3 AND claimant = ?4",
    )?;
    for &fence in fences {
        let (cell, epoch) = (fence.cell.0, fence.epoch.0.cast_signed());
        if pass.execute((cell, epoch, call.number, call.claimant))? == 0 {
            return Err(fence.refusal(call, holder(sql, fence.cell)?).into());
        }
    }
    writes.iter().try_for_each(|write| write_object(sql, write))
}

pub(super) fn write_object(sql: &Connection, write: &ObjectWrite) -> Result<(), Failure> {
    let put = "INSERT INTO myriad_objects (id, slot, body) VALUES (?1, ?2, ?3)
         ON CONFLICT (id) DO UPDATE SET slot = ?2, body = ?3";
    let delete = "DELETE FROM myriad_objects WHERE id = ?1";
    let id = write.id.0.cast_signed();
    match &write.body {
        Some(body) => sql.prepare_cached(put)?.execute((id, write.slot, body))?,
        None => sql.prepare_cached(delete)?.execute([id])?,
    };
    Ok(())
}

pub(super) fn holder(sql: &Connection, cell: CellId) -> Result<Option<Holder>, Failure> {
    let mut select =
        sql.prepare_cached("SELECT epoch, claimant FROM myriad_cells WHERE cell = ?1")?;
    let holder = select.query_row([cell.0], |row| {
        let (epoch, claimant) = row.try_into()?;
        Ok(Holder { epoch, claimant })
    });
    Ok(holder.optional()?)
}
