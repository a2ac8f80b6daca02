//! The snapshot path from end to end, in virtual time: a world server, relays and views, all real,
//! with scripted poses in place of player servers.

mod budgets;
mod drawing;
mod fog;
mod groups;
mod hostile;
mod moves;
mod relays;
mod scene;
mod shooting;
mod sockets;
mod stage;

use std::time::Duration;

use myriad_proto::snapshot::{Tiling, ViewSettings};
use myriad_proto::{Grid, Pose, Position, TickRate};

pub(crate) use self::stage::Stage;
use crate::impairment::Impairment;

fn tiling(cell_metres: f64, cells: [u32; 2], settings: ViewSettings) -> Tiling {
    let grid = Grid::new([0.0; 2], cell_metres, cells[0], cells[1]).unwrap();
    Tiling::new(grid, TickRate::default(), settings).unwrap()
}

/// One cell of 1 km, with the default settings.
pub(crate) fn one_cell() -> Tiling {
    tiling(1000.0, [1, 1], ViewSettings::default())
}

pub(crate) fn at(x: f64, z: f64) -> Pose {
    Pose {
        position: Position::from_metres([x, 0.0, z]).unwrap(),
        ..Pose::default()
    }
}

pub(crate) fn network(round_trip_ms: u64, jitter_ms: u64, loss_percent: u8) -> Impairment {
    Impairment {
        round_trip: Duration::from_millis(round_trip_ms),
        jitter: Duration::from_millis(jitter_ms),
        loss: f64::from(loss_percent) / 100.0,
        burst: 1.0,
        duplication: 0.0,
    }
}
