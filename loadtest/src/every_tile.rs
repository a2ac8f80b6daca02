//! What relays ask of a world server when there are viewers all over its cells.

use myriad_proto::CellId;
use myriad_proto::snapshot::link::{MAX_CHANGES, Subscriptions};
use myriad_proto::snapshot::{Tier, TileId, Tiling};

/// The messages that subscribe to every tile of every tier in `cells`.
pub(crate) fn every_tile(tiling: &Tiling, cells: impl Iterator<Item = CellId>) -> Vec<Vec<u8>> {
    let (grid, mut changes) = (tiling.grid(), Vec::new());
    for cell in cells {
        let (column, row) = (cell.0 % grid.columns(), cell.0 / grid.columns());
        for tier in Tier::ALL {
            let [columns, rows] = tiling.extent(tier);
            let (wide, deep) = (columns / grid.columns(), rows / grid.rows());
            for z in row * deep..(row + 1) * deep {
                let across = column * wide..(column + 1) * wide;
                changes.extend(across.map(|x| (TileId { tier, x, z }, true)));
            }
        }
    }
    let message = |changes: &[_]| {
        let (tiling, changes) = (tiling.fingerprint(), changes.to_vec());
        Subscriptions::of_tiles(tiling, changes).to_bytes()
    };
    changes.chunks(MAX_CHANGES).map(message).collect()
}
