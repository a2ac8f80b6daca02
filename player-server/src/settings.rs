//! What a player server's cores are told at start.

use std::time::Duration;

use myriad_game::{Game, Setup};
use myriad_proto::snapshot::ViewSettings;
use myriad_proto::terms::Terms;
use myriad_proto::ticket::RelayEntry;
use myriad_proto::{Grid, ServerId, TickRate};

/// The rules of one player server. Its gate and all its workers take the same.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// This server.
    pub id: ServerId,
    /// The world's cells.
    pub grid: Grid,
    /// The world's tick.
    pub tick_rate: TickRate,
    /// Tiles and tiers.
    pub view: ViewSettings,
    /// The relays that clients are sent to.
    pub relays: Vec<RelayEntry>,
    /// If the level is the generated world, its seed, which clients are told.
    pub level_seed: Option<u64>,
    /// How long after its time world servers close a frame.
    pub frame_delay: Duration,
    /// How far a player's inputs may fall behind before the server steps it itself.
    pub input_grace: Duration,
    /// The furthest back that a shot is judged.
    pub rewind_cap: Duration,
    /// How long after its death a player's actions may still start damage.
    pub posthumous: Duration,
    /// How long a client may be silent before it is disconnected.
    pub timeout: Duration,
    /// How long the avatar of a client that did not say goodbye waits for it to come back.
    pub reconnect_grace: Duration,
    /// How often each player is saved.
    pub save_interval: Duration,
    /// How long the server may be held up before its players may have been given to others.
    pub lease: Duration,
    /// Whether a client that records is told its checksums, who changed it, and what its shots hit.
    /// That is more than a game may want its players to know.
    pub audits: bool,
}

impl Settings {
    /// What world servers and join servers hold this server to.
    pub fn terms<G: Game>(&self, setup: &Setup<G>) -> Terms {
        Terms::default()
            .with_world(&self.grid, self.tick_rate, &self.view)
            .with_game(setup.identity(), setup.level().digest())
            .with_rig(setup.rig())
    }

    /// The defaults, for one world.
    pub fn new(id: ServerId, grid: Grid, tick_rate: TickRate) -> Self {
        Self {
            id,
            grid,
            tick_rate,
            view: ViewSettings::default(),
            relays: Vec::new(),
            level_seed: None,
            frame_delay: myriad_world_db::default_frame_delay(tick_rate),
            input_grace: Duration::from_millis(350),
            rewind_cap: Duration::from_millis(350),
            posthumous: Duration::from_millis(300),
            timeout: Duration::from_secs(10),
            reconnect_grace: Duration::from_secs(20),
            save_interval: Duration::from_secs(5),
            lease: Duration::from_secs(3),
            audits: false,
        }
    }
}
