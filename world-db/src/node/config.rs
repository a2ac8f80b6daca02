//! What a node is made with, and what it counts.

use std::time::Duration;

use myriad_proto::{Grid, ServerId, TickRate};

/// How long after its tick a frame closes by default: two ticks, and at most 40 ms.
pub fn default_frame_delay(rate: TickRate) -> Duration {
    (2 * rate.period()).min(Duration::from_millis(40))
}

/// How one world server's part of the database runs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NodeConfig {
    /// Which world server it is.
    pub id: ServerId,
    /// The cluster's cells.
    pub grid: Grid,
    /// The cluster's tick.
    pub rate: TickRate,
    /// How far back queries can look. 1 s by default, and 10 s at most.
    pub history: Duration,
    /// How long after its tick a frame closes; at most 1 s. Longer suits states that come late or
    /// seldom, and delays every view by as much.
    pub frame_delay: Duration,
    /// The longest pause after which its cells are surely still its own. After a longer one it
    /// serves and publishes nothing until it is [confirmed](super::Node::confirm). None by default.
    pub lease: Option<Duration>,
    /// Whether its driver does [storage jobs](super::Node::poll_storage). If not, which is the
    /// default, durable objects are refused.
    pub storage: bool,
}

impl NodeConfig {
    /// With the default history and frame delay.
    pub fn new(id: ServerId, grid: Grid, rate: TickRate) -> Self {
        Self {
            id,
            grid,
            rate,
            history: Duration::from_secs(1),
            frame_delay: default_frame_delay(rate),
            lease: None,
            storage: false,
        }
    }
}

/// Totals since a node was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeCounters {
    /// Batches received.
    pub batches: u64,
    /// States stored, copies in the margin included.
    pub states: u64,
    /// States dropped for a replaced owner, a falling or distant stamp, or an unowned cell.
    pub states_refused: u64,
    /// Poses that were held or extrapolated because no later state had come when their frame closed.
    pub poses_guessed: u64,
    /// Frames closed.
    pub frames: u64,
    /// Queries answered.
    pub queries: u64,
    /// Objects put or deleted.
    pub writes: u64,
    /// Events passed on to their target's owner.
    pub events: u64,
    /// Calls turned away because a queue was full or the cell was not this node's.
    pub calls_deferred: u64,
    /// Effects dropped because their frame was full or their cell was not this node's.
    pub effects_dropped: u64,
    /// Links refused, or closed for a malformed batch.
    pub links_refused: u64,
    /// Times that a cell put out a player because it had a new owner.
    pub players_superseded: u64,
    /// Times that a cell's keeper was given to a host.
    pub keepers_appointed: u64,
    /// Pauses longer than the lease.
    pub pauses: u64,
    /// Transactions committed.
    pub commits: u64,
    /// Loads and transactions that failed.
    pub storage_failures: u64,
}

/// What a node holds at present.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeLoad {
    /// Cells owned.
    pub cells: usize,
    /// Those of them that have not yet got all of their objects.
    pub cells_loading: usize,
    /// Links open.
    pub links: usize,
    /// Players in the cells' newest frames.
    pub players: usize,
    /// Actors in them.
    pub actors: usize,
    /// Objects in the cells.
    pub objects: usize,
    /// The memory that frames take.
    pub history_bytes: usize,
}
