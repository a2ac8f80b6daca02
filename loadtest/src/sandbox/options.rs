//! The world, the fleet and the network of a sandbox.

use std::sync::Arc;
use std::time::Duration;

use myriad_game::level::{Level, Mesh};
use myriad_proto::glam::DVec3;
use myriad_proto::snapshot::ViewSettings;
use myriad_proto::{Grid, Position, TickRate};

/// What a [`Sandbox`](super::Sandbox) is made of.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The level.
    pub level: Arc<Level>,
    /// The cells, which are shared out among the world servers.
    pub grid: Grid,
    /// How many player servers; 2 by default. Each login goes to the emptiest.
    pub player_servers: u16,
    /// How many world servers; by default 2, or 1 for one cell.
    pub world_servers: u16,
    /// How many relays; 1 by default.
    pub relays: u16,
    /// The world's tick.
    pub tick_rate: TickRate,
    /// Tiles, tiers and fog.
    pub view: ViewSettings,
    /// Every client's round trip; 20 ms by default.
    pub round_trip: Duration,
    /// Each packet's delay varies by up to this much, either way.
    pub jitter: Duration,
    /// The share of clients' packets that is lost, in each direction.
    pub loss_percent: f64,
    /// The time from a world server to storage, and the same again back; 1 ms by default.
    pub storage_latency: Duration,
    /// Decides everything that is random.
    pub seed: u64,
}

impl Options {
    /// The defaults, for a level and a grid over it.
    pub fn new(level: impl Into<Arc<Level>>, grid: Grid) -> Self {
        Self {
            level: level.into(),
            grid,
            player_servers: 2,
            world_servers: grid.cells().len().min(2) as u16,
            relays: 1,
            tick_rate: TickRate::default(),
            view: ViewSettings::default(),
            round_trip: Duration::from_millis(20),
            jitter: Duration::ZERO,
            loss_percent: 0.0,
            storage_latency: Duration::from_millis(1),
            seed: 1,
        }
    }

    /// Two cells of 100 m on a flat floor at height zero. Their border is the line X = 0, and the one
    /// spawn is at the origin.
    pub fn flat() -> Self {
        let corners = [[-1.0, -1.0], [-1.0, 1.0], [1.0, 1.0], [1.0, -1.0]];
        let corners = corners.map(|[x, z]| DVec3::new(100.0 * x, 0.0, 50.0 * z));
        let floor = Mesh::new(corners.into(), vec![[0, 1, 2], [0, 2, 3]]);
        let level = Level::from_mesh(floor.expect("it is valid"), vec![Position::default()]);
        let grid = Grid::new([-100.0, -50.0], 100.0, 2, 1);
        Self::new(level, grid.expect("it is valid"))
    }
}
