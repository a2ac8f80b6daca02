//! Where the players of some cells are, from the world database; and who they are, from their servers.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use myriad_fleet::http::admin::MAX_LOOKED_UP;
use myriad_proto::limits::MAX_COORDINATE_MM;
use myriad_proto::{CellId, EntityId, Grid, Position, ServerId};
use myriad_world_db::grpc::Client;
use myriad_world_db::{Answer, Query, Question};
use serde::Serialize;
use tokio::task::JoinSet;

use super::cache::Cache;
use super::pace::Pace;
use super::survey::Sample;

/// The most players, and the most cells, that one browser follows. Past either it shows counts.
pub(super) const MAX_PLAYERS: u32 = 50_000;
pub(super) const MAX_CELLS: usize = 256;

/// What all browsers together may read from the world servers. Past this, they wait.
const PLAYERS_PER_SECOND: u32 = 4 * MAX_PLAYERS;
/// A query of an emptier cell is charged as this many players.
const LEAST_CHARGE: u32 = 200;
/// Just under the time between a page's requests.
const POSITIONS_LIFETIME: Duration = Duration::from_millis(200);
/// Only a player's own server knows that it has it, so each look-up goes to them all.
const LOOK_UPS_PER_SECOND: u32 = 2;
const LOOK_UP_TIMEOUT: Duration = Duration::from_secs(1);

/// An id, and X and Z in millimetres.
type Dot = (EntityId, i32, i32);

pub(super) struct Players {
    /// `None` for a cell that did not answer.
    cells: Cache<CellId, Option<Arc<[Dot]>>>,
    reads: Pace,
    look_ups: Pace,
}

#[derive(Serialize)]
pub(super) struct Identity {
    /// As text, since JavaScript's numbers would round it.
    player: String,
    name: Option<String>,
    server: ServerId,
}

impl Players {
    pub(super) fn new() -> Arc<Self> {
        Arc::new(Self {
            cells: Cache::new(POSITIONS_LIFETIME, 4 * MAX_CELLS),
            reads: Pace::new(PLAYERS_PER_SECOND),
            look_ups: Pace::new(LOOK_UPS_PER_SECOND),
        })
    }

    /// Sixteen little-endian bytes for each player of `cells`, by rising id: a [`Dot`]. Also returns
    /// how many of the cells did not answer.
    pub(super) async fn positions(
        self: &Arc<Self>,
        sample: &Sample,
        cells: BTreeSet<CellId>,
    ) -> anyhow::Result<(Vec<u8>, usize)> {
        ensure!(
            cells.len() <= MAX_CELLS,
            "ask for at most {MAX_CELLS} cells"
        );
        let count = |cell: CellId| {
            let known = sample.cells.get(cell.0 as usize);
            let known = known.with_context(|| format!("there is no cell {cell}"))?;
            anyhow::Ok((cell, known.players.unwrap_or_default()))
        };
        let counts = cells
            .into_iter()
            .map(count)
            .collect::<Result<Vec<_>, _>>()?;
        let total: u64 = counts.iter().map(|&(_, count)| u64::from(count)).sum();
        ensure!(
            total <= MAX_PLAYERS.into(),
            "those cells have {total} players, over {MAX_PLAYERS}"
        );

        let mut reading = JoinSet::new();
        for (cell, count) in counts {
            let (this, database) = (self.clone(), sample.database.clone());
            reading.spawn(async move {
                let read = async {
                    this.reads.spend(count.max(LEAST_CHARGE)).await;
                    read_cell(&database, cell).await
                };
                this.cells.get(cell, read).await
            });
        }
        let answers = reading.join_all().await;
        let mut dots = Vec::from_iter(answers.iter().flatten().flat_map(|dots| dots.iter()));
        // Cells are read at different moments, so one who crossed a border may be in two.
        dots.sort_by_key(|dot| dot.0);
        dots.dedup_by_key(|dot| dot.0);
        let mut bytes = Vec::with_capacity(size_of::<Dot>() * dots.len());
        for (id, x, z) in dots {
            bytes.extend_from_slice(&id.0.to_le_bytes());
            bytes.extend_from_slice(&x.to_le_bytes());
            bytes.extend_from_slice(&z.to_le_bytes());
        }
        Ok((bytes, answers.iter().filter(|dots| dots.is_none()).count()))
    }

    /// Those of `players` that a server which answers has.
    pub(super) async fn identify(
        &self,
        sample: &Sample,
        players: BTreeSet<EntityId>,
    ) -> anyhow::Result<Vec<Identity>> {
        ensure!(
            players.len() <= MAX_LOOKED_UP,
            "ask for at most {MAX_LOOKED_UP} players"
        );
        self.look_ups.spend(1).await;
        let mut asking = JoinSet::new();
        for (server, admin) in sample.player_servers.iter().cloned() {
            let players = Vec::from_iter(players.iter().copied());
            asking.spawn(tokio::time::timeout(LOOK_UP_TIMEOUT, async move {
                let residents = admin.look_up(players).await.unwrap_or_default();
                residents.into_iter().map(move |resident| Identity {
                    player: resident.player.to_string(),
                    name: resident.name,
                    server,
                })
            }));
        }
        Ok(asking
            .join_all()
            .await
            .into_iter()
            .flatten()
            .flatten()
            .collect())
    }
}

async fn read_cell(database: &Client, cell: CellId) -> Option<Arc<[Dot]>> {
    let (min, max) = extent(&database.grid(), cell);
    let query = Query::from(Question::WithinBox { min, max }).players_only();
    let found = database.call(query).await.and_then(Answer::into_entities);
    let dots = found.ok()?.into_iter().filter(|one| !one.id.is_actor());
    Some(
        dots.map(|player| (player.id, player.position.x, player.position.z))
            .collect(),
    )
}

/// The corners of all that is in `cell` and in no other. Outer cells reach outward without end.
fn extent(grid: &Grid, cell: CellId) -> (Position, Position) {
    const FAR: i32 = MAX_COORDINATE_MM;
    let span = |index: u32, count: u32, start: i32| {
        let low = if index == 0 { -FAR } else { start };
        let is_last = index + 1 == count;
        (
            low,
            if is_last {
                FAR
            } else {
                start + grid.cell_mm() - 1
            },
        )
    };
    let (corner, columns) = (grid.corner_of(cell), grid.columns());
    let x = span(cell.0 % columns, columns, corner.x);
    let z = span(cell.0 / columns, grid.rows(), corner.z);
    (Position::new(x.0, -FAR, z.0), Position::new(x.1, FAR, z.1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_is_read_whole_without_troubling_its_neighbours() {
        let grid = Grid::new([-50.0, 20.0], 10.0, 3, 4).unwrap();
        for cell in grid.cells() {
            let (min, max) = extent(&grid, cell);
            assert_eq!(Vec::from_iter(grid.cells_touching(min, max)), [cell]);
        }
        let (min, max) = extent(&grid, CellId(5));
        assert_eq!(
            [min.x, min.z, max.x, max.z],
            [-30_000, 30_000, 1_000_000_000, 39_999]
        );
    }
}
