//! Stashes in PostgreSQL.

use myriad_proto::EntityId;
use myriad_proto::stash::{Opening, Refusal, Stash};
use tokio_postgres::Row;

use super::Postgres;
use super::session::{Parameters, column};
use super::statements::{after_commit, each};
use crate::Error;
use crate::call::Call;
use crate::stashes::mark;

/// The limit holds the planner to one look-up for each stash.
const READ_OPENED: &str = "
    SELECT s.epoch, s.version, s.last_key, s.body
    FROM unnest($2::bigint[]) WITH ORDINALITY AS o (id, place),
        LATERAL (SELECT * FROM myriad_stashes WHERE id = o.id LIMIT 1) AS s
    WHERE $1 = (SELECT generation FROM myriad_meta) ORDER BY place";

impl Postgres {
    pub(crate) async fn open_stashes(
        &self,
        call: Call,
        openings: &[Opening],
    ) -> Result<Vec<Stash>, Error> {
        let (session, generation) = self.session(call.deadline).await?;
        let values: Parameters = &[
            &generation,
            &each(openings, |one| one.player.0.cast_signed()),
            &each(openings, |one| one.epoch.0.cast_signed()),
            &each(openings, |one| one.least_version.cast_signed()),
        ];
        let sql = "SELECT myriad_open_stashes($1, $2, $3, $4)";
        session.write(sql, values).await?;
        let rows = session.read(READ_OPENED, &values[..2]).await;
        let rows = rows.map_err(after_commit)?;
        if rows.len() != openings.len() {
            return Err(Error::Replaced);
        }
        let stash = |row: &Row| {
            let mark = mark([column(row, 0)?, column(row, 1)?, column(row, 2)?]);
            column(row, 3).map(|bytes| Stash { mark, bytes })
        };
        rows.iter().map(stash).collect()
    }

    pub(crate) async fn read_stash(&self, player: EntityId) -> Result<Option<Vec<u8>>, Error> {
        let select = "SELECT body FROM myriad_stashes WHERE id = $1";
        let session = self.maintain().await?;
        let rows = session.read(select, &[&player.0.cast_signed()]).await?;
        rows.first().map(|row| column(row, 0)).transpose()
    }
}

/// What became of each of `count` changes, from the `stash_refusals` of `myriad_commit`.
pub(super) fn refusals(numbers: &[i64], count: usize) -> Vec<Option<Refusal>> {
    let mut refusals = vec![None; count];
    for &[place, epoch, version, key, object_matches] in numbers.as_chunks().0 {
        refusals[place as usize] = Some(Refusal {
            mark: mark([epoch, version, key]),
            object_matches: object_matches == 1,
        });
    }
    refusals
}
