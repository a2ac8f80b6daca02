//! The servers' calls. A claim reads what it has won in a second statement, which takes no lock, so
//! a long answer to a client that has stopped reading holds nobody up.

use std::cmp::Ordering;

use myriad_proto::stash::Refusal;
use myriad_proto::{CellId, EntityId};
use tokio_postgres::Row;

use super::Postgres;
use super::session::{Parameters, column};
use crate::batch::{Holder, ObjectBatch, Span};
use crate::call::Call;
use crate::limits::{MAX_PAGE_OBJECTS, PAGE_BYTES};
use crate::{CellFence, Claimed, Error, PlayerClaim, PlayerSave, StoredObject};

/// The limit holds the planner to one look-up for each claim.
const READ_CLAIMS: &str = "
    SELECT p.epoch, p.was_held, CASE WHEN p.epoch = c.epoch THEN p.record END
    FROM unnest($2::bigint[], $3::bigint[]) WITH ORDINALITY AS c (id, epoch, place),
        LATERAL (SELECT * FROM myriad_players WHERE id = c.id LIMIT 1) AS p
    WHERE $1 = (SELECT generation FROM myriad_meta) ORDER BY place";

const REQUIRE_GENERATION: &str = "SELECT myriad_require_generation($1)";

const READ_PAGE: &str = "
    SELECT c.epoch, c.claimant, o.id, o.slot, o.body
    FROM myriad_cells AS c LEFT JOIN (
        SELECT *, sum(length(body)) OVER (ORDER BY slot, id) - length(body) AS bytes_before
        FROM (
            SELECT slot, id, body FROM myriad_objects
            WHERE (slot, id) > ($3, $4) AND slot <= $5 ORDER BY slot, id LIMIT $6
        ) AS candidates
    ) AS o ON o.bytes_before < $7
    WHERE c.cell = $2 AND $1 = (SELECT generation FROM myriad_meta) ORDER BY o.slot, o.id";

/// A cell's last claim, from a row's first two columns.
fn holder_in(row: &Row) -> Result<Option<Holder>, Error> {
    let claim = Option::zip(column::<Option<i64>>(row, 0)?, column(row, 1)?);
    Ok(claim.map(|(epoch, claimant)| Holder { epoch, claimant }))
}

pub(super) fn each<'a, T, V>(items: &'a [T], field: impl Fn(&'a T) -> V) -> Vec<V> {
    items.iter().map(field).collect()
}

impl Postgres {
    pub(crate) async fn claim_players(
        &self,
        call: Call,
        claims: &[PlayerClaim],
    ) -> Result<Vec<Claimed>, Error> {
        let (session, generation) = self.session(call.deadline).await?;
        let ids = each(claims, |claim| claim.player.0.cast_signed());
        let epochs = each(claims, |claim| claim.epoch.0.cast_signed());
        let if_released = each(claims, |claim| claim.if_released);
        let values: Parameters = &[&generation, &ids, &epochs, &if_released];
        let sql = "SELECT myriad_claim_players($1, $2, $3, $4)";
        session.write(sql, values).await?;
        let rows = session.read(READ_CLAIMS, &values[..3]).await;
        let rows = rows.map_err(after_commit)?;
        if rows.len() != claims.len() {
            return Err(Error::Replaced);
        }
        let answer = |(row, epoch)| {
            Ok(match column::<i64>(row, 0)?.cmp(epoch) {
                Ordering::Less => Claimed::Held,
                Ordering::Greater => Claimed::Superseded,
                Ordering::Equal => Claimed::Granted {
                    was_held: column(row, 1)?,
                    record: column(row, 2)?,
                },
            })
        };
        rows.iter().zip(&epochs).map(answer).collect()
    }

    pub(crate) async fn save_players(
        &self,
        call: Call,
        saves: &[PlayerSave],
    ) -> Result<Vec<EntityId>, Error> {
        let (session, generation) = self.session(call.deadline).await?;
        let values: Parameters = &[
            &generation,
            &call.number,
            &each(saves, |save| save.player.0.cast_signed()),
            &each(saves, |save| save.epoch.0.cast_signed()),
            &each(saves, |save| save.release),
            &each(saves, |save| &save.record[..]),
        ];
        let sql = "SELECT myriad_save_players($1, $2, $3, $4, $5, $6)";
        let row = session.write(sql, values).await?;
        let verdicts = saves.iter().zip(column::<&[u8]>(&row, 0)?);
        let fenced = verdicts.filter(|(_, is_fenced)| **is_fenced == 1);
        Ok(fenced.map(|(save, _)| save.player).collect())
    }

    pub(crate) async fn holder(&self, call: Call, cell: CellId) -> Result<Option<Holder>, Error> {
        let (session, _) = self.session(call.deadline).await?;
        let sql = "SELECT epoch, claimant FROM myriad_cells WHERE cell = $1";
        let rows = session.read(sql, &[&i64::from(cell.0)]).await?;
        rows.first().map_or(Ok(None), holder_in)
    }

    /// Returns the number of the cell's last call.
    pub(crate) async fn claim_cell(
        &self,
        call: Call,
        fence: CellFence,
        predecessor: Option<i64>,
    ) -> Result<i64, Error> {
        let (session, generation) = self.session(call.deadline).await?;
        let values: Parameters = &[
            &generation,
            &call.number,
            &call.claimant,
            &i64::from(fence.cell.0),
            &fence.epoch.0.cast_signed(),
            &predecessor,
        ];
        let sql = "SELECT * FROM myriad_claim_cell($1, $2, $3, $4, $5, $6)";
        let row = session.write(sql, values).await?;
        fence.check(call, holder_in(&row)?)?;
        column(&row, 2)
    }

    pub(crate) async fn read_objects(
        &self,
        call: Call,
        fence: CellFence,
        span: Span,
    ) -> Result<Vec<StoredObject>, Error> {
        let (session, generation) = self.session(call.deadline).await?;
        let values: Parameters = &[
            &generation,
            &i64::from(fence.cell.0),
            &span.after.0,
            &span.after.1,
            &span.last_slot,
            &(MAX_PAGE_OBJECTS as i64),
            &(PAGE_BYTES as i64),
        ];
        let rows = session.read(READ_PAGE, values).await?;
        if rows.is_empty() {
            // Either the contents were replaced, or nobody has claimed the cell.
            session.read(REQUIRE_GENERATION, &[&generation]).await?;
        }
        fence.check(call, rows.first().map_or(Ok(None), holder_in)?)?;
        let mut page = Vec::with_capacity(rows.len());
        for row in &rows {
            if let Some(id) = column::<Option<i64>>(row, 2)? {
                page.push(StoredObject {
                    id: EntityId(id.cast_unsigned()),
                    slot: column::<i64>(row, 3)? as u32,
                    body: column(row, 4)?,
                });
            }
        }
        Ok(page)
    }

    pub(crate) async fn write_objects(
        &self,
        call: Call,
        batch: &ObjectBatch<'_>,
    ) -> Result<Vec<Option<Refusal>>, Error> {
        let (stashes, objects) = (
            batch.stashes,
            each(batch.stashes, |one| one.object.as_ref()),
        );
        let (session, generation) = self.session(call.deadline).await?;
        let values: Parameters = &[
            &generation,
            &call.number,
            &call.claimant,
            &each(&batch.fences, |fence| i64::from(fence.cell.0)),
            &each(&batch.fences, |fence| fence.epoch.0.cast_signed()),
            &each(&batch.writes, |write| i64::from(write.slot)),
            &each(&batch.writes, |write| write.id.0.cast_signed()),
            &each(&batch.writes, |write| write.body.as_deref()),
            &each(stashes, |one| one.player.0.cast_signed()),
            &each(stashes, |one| one.epoch.0.cast_signed()),
            &each(stashes, |one| one.version.cast_signed()),
            &each(stashes, |one| one.key.cast_signed()),
            &each(stashes, |one| &one.bytes[..]),
            &each(&objects, |one| one.map(|one| i64::from(one.slot))),
            &each(&objects, |one| one.map(|one| one.id.0.cast_signed())),
            &each(&objects, |one| one.and_then(|one| one.body.as_deref())),
        ];
        let sql = "SELECT * FROM myriad_commit(
            $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)";
        let row = session.write(sql, values).await?;
        match column::<Option<i32>>(&row, 2)? {
            Some(place) => Err(batch.fences[place as usize].refusal(call, holder_in(&row)?)),
            None => {
                let numbers: Vec<i64> = column(&row, 3).map_err(after_commit)?;
                Ok(super::stashes::refusals(&numbers, stashes.len()))
            }
        }
    }

    pub(crate) async fn check(&self, call: Call) -> Result<(), Error> {
        let (session, generation) = self.session(call.deadline).await?;
        let checked = session.read(REQUIRE_GENERATION, &[&generation]).await;
        checked.map(drop)
    }
}

/// A claim whose answer was lost has still fenced the last owner out.
pub(super) fn after_commit(error: Error) -> Error {
    match error {
        Error::Unavailable(cause) => Error::Unknown(cause),
        other => Error::Unknown(other.to_string()),
    }
}
