//! What was measured. Every `_per_second` but the cell's is for one server core.

use serde::Serialize;

/// The parts that were run. In JSON their fields lie side by side.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// One full cell.
    #[serde(flatten)]
    pub cell: Option<Cell>,
    /// Radius queries.
    #[serde(flatten)]
    pub within: Option<Within>,
    /// Updates and rays.
    #[serde(flatten)]
    pub moving: Option<Moving>,
    /// The baseline.
    #[serde(flatten)]
    pub redis: Option<Baseline>,
    /// Ten times the entities.
    #[serde(flatten)]
    pub scale: Option<Scale>,
    /// The same cell, fed by many workers.
    #[serde(flatten)]
    pub fleet: Option<Fleet>,
}

/// A full cell whose players are on 1,250 workers.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Fleet {
    /// Ten workers to a stream, as player servers have it.
    pub shared_streams: Cell,
    /// The baseline.
    pub a_stream_each: Cell,
}

/// One full cell: its players stored and encoded, its objects and its rays.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Cell {
    /// Server CPU seconds for each second's worth of states and rays that it really took.
    pub cell_cores: f64,
    /// The states that it took.
    pub cell_updates_per_second: f64,
    /// The size of one, on its way there.
    pub cell_bytes_per_update: usize,
    /// The rays that it answered.
    pub cell_raycasts_per_second: f64,
    /// Those of its rays that it read after their moment had left the history.
    pub cell_raycasts_too_late: u64,
    /// The frames that it closed and encoded.
    pub cell_frames_per_second: f64,
    /// Entities that it encoded, over all tiers, for a relay that takes every tile.
    pub cell_encoded_per_second: f64,
    /// The share of its poses whose next state came too late, and were extrapolated.
    pub cell_poses_guessed_share: f64,
    /// The cores that loading it took. Near 1, the load may have come late.
    pub cell_generator_cores: f64,
    /// Its frames' memory, in megabytes for each second kept.
    pub history_mb_per_second: f64,
    /// Objects created, each acknowledged.
    pub object_puts_per_second: f64,
}

/// Radius queries.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Within {
    /// Queries answered.
    pub within_per_second: f64,
    /// Their mean number of results.
    pub within_results: f64,
}

/// Players that move, and shots at them.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Moving {
    /// Players' states, resampled, indexed and kept in the history.
    pub updates_per_second: f64,
    /// Rewound 100 m rays against hitboxes. The CPU time includes the players' moving.
    pub raycasts_per_second: f64,
    /// The share of them that hit.
    pub raycast_hit_share: f64,
}

/// Redis, with the same points.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Baseline {
    /// `GEOSEARCH` with the same centres and radius.
    pub redis_geosearch_per_second: f64,
    /// Its mean number of results.
    pub redis_geosearch_results: f64,
    /// `GEOADD` with the same movement.
    pub redis_geoadd_per_second: f64,
}

/// An embedded store with ten times the entities at the same density.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Scale {
    /// What a radius query costs there, as a multiple.
    pub within_cost_at_ten_times: f64,
    /// The same for a rewound ray.
    pub raycast_cost_at_ten_times: f64,
    /// A radius query's microseconds, among 10,000 players and among 100,000.
    pub embedded_within_us: [f64; 2],
    /// The same for a rewound ray.
    pub embedded_raycast_us: [f64; 2],
}
