//! The servers' calls. A claim reads what it has won in a second statement, which takes no lock, so
//! a long answer to a client that has stopped reading holds nobody up.

use std::cmp::Ordering;

use myriad_proto::EntityId;

use super::Postgres;
use super::session::{Parameters, column};
use crate::batch::ObjectBatch;
use crate::call::Call;
use crate::{CellFence, Claimed, Error, PlayerClaim, PlayerSave, StoredObject};

/// The limit holds the planner to one look-up for each claim.
const READ_CLAIMS: &str = "
    SELECT p.epoch, p.was_held, CASE WHEN p.epoch = c.epoch THEN p.record END
    FROM unnest($2::bigint[], $3::bigint[]) WITH ORDINALITY AS c (id, epoch, place),
        LATERAL (SELECT * FROM myriad_players WHERE id = c.id LIMIT 1) AS p
    WHERE $1 = (SELECT generation FROM myriad_meta) ORDER BY place";

const READ_CELL: &str = "
    SELECT c.epoch, c.last_call, o.id, o.body
    FROM myriad_cells AS c LEFT JOIN myriad_objects AS o ON o.slot BETWEEN $4 AND $5 AND c.epoch = $3
    WHERE c.cell = $2 AND $1 = (SELECT generation FROM myriad_meta)";

fn each<'a, T, V>(items: &'a [T], field: impl Fn(&'a T) -> V) -> Vec<V> {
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

    /// Returns the number of the cell's last call, and its objects.
    pub(crate) async fn claim_cell(
        &self,
        call: Call,
        fence: CellFence,
        slots: (u32, u32),
    ) -> Result<(i64, Vec<StoredObject>), Error> {
        let (session, generation) = self.session(call.deadline).await?;
        let (cell, epoch) = (i64::from(fence.cell.0), fence.epoch.0.cast_signed());
        let values: Parameters = &[&generation, &call.number, &cell, &epoch];
        let sql = "SELECT myriad_claim_cell($1, $2, $3, $4)";
        session.write(sql, values).await?;
        let (first, last) = (i64::from(slots.0), i64::from(slots.1));
        let values: Parameters = &[&generation, &cell, &epoch, &first, &last];
        let rows = session.read(READ_CELL, values).await;
        let rows = rows.map_err(after_commit)?;
        let first = rows.first().ok_or(Error::Replaced)?;
        let current = column(first, 0)?;
        if current != epoch {
            return Err(fence.refusal(Some(current)));
        }
        let mut objects = Vec::with_capacity(rows.len());
        for row in &rows {
            if let Some(id) = column::<Option<i64>>(row, 2)? {
                let (id, body) = (EntityId(id.cast_unsigned()), column(row, 3)?);
                objects.push(StoredObject { id, body });
            }
        }
        Ok((column(first, 1)?, objects))
    }

    pub(crate) async fn write_objects(
        &self,
        call: Call,
        batch: &ObjectBatch<'_>,
    ) -> Result<(), Error> {
        let (session, generation) = self.session(call.deadline).await?;
        let values: Parameters = &[
            &generation,
            &call.number,
            &each(&batch.fences, |fence| i64::from(fence.cell.0)),
            &each(&batch.fences, |fence| fence.epoch.0.cast_signed()),
            &each(&batch.writes, |write| i64::from(write.slot)),
            &each(&batch.writes, |write| write.id.0.cast_signed()),
            &each(&batch.writes, |write| write.body.as_deref()),
        ];
        let sql = "SELECT * FROM myriad_write_objects($1, $2, $3, $4, $5, $6, $7)";
        let row = session.write(sql, values).await?;
        match column::<Option<i32>>(&row, 0)? {
            Some(place) => Err(batch.fences[place as usize].refusal(column(&row, 1)?)),
            None => Ok(()),
        }
    }

    pub(crate) async fn check(&self, call: Call) -> Result<(), Error> {
        let (session, generation) = self.session(call.deadline).await?;
        let sql = "SELECT myriad_require_generation($1)";
        session.read(sql, &[&generation]).await.map(drop)
    }
}

/// A claim whose answer was lost has still fenced the last owner out.
fn after_commit(error: Error) -> Error {
    match error {
        Error::Unavailable(cause) => Error::Unknown(cause),
        other => Error::Unknown(other.to_string()),
    }
}
