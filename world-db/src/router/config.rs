//! What a router is made with, and what it counts.

use std::sync::Arc;
use std::time::Duration;

use myriad_proto::{Grid, ServerId, TickRate};

use crate::limits::MAX_TIMEOUT;
use crate::{Error, GameData, default_frame_delay};

/// How a [`Router`](super::Router) reaches a cluster.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RouterConfig {
    /// The server that it runs on, which the targets of its events are told.
    pub origin: ServerId,
    /// Tells it apart from every other router, past or present. Pick it at random.
    pub session: u64,
    /// The cluster's cells.
    pub grid: Grid,
    /// The cluster's tick.
    pub rate: TickRate,
    /// The game, if it publishes players.
    pub game: Option<Arc<GameData>>,
    /// The world servers' frame delay. States are sent just before each frame closes.
    pub frame_delay: Duration,
    /// How near a cell a player must be for it to get copies of its states: 16 m by default, and
    /// the same for every router. A rewind across a border is exact if nobody moves farther
    /// between its two frames, teleports aside.
    pub margin_metres: f32,
    /// How long a call may take, retries included. 1 s by default.
    pub timeout: Duration,
}

impl RouterConfig {
    /// For a router that publishes no players, with every default.
    pub fn new(origin: ServerId, session: u64, grid: Grid, rate: TickRate) -> Self {
        Self {
            origin,
            session,
            grid,
            rate,
            game: None,
            frame_delay: default_frame_delay(rate),
            margin_metres: 16.0,
            timeout: Duration::from_secs(1),
        }
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        let margin = (0.0..=1000.0).contains(&self.margin_metres);
        Error::require(margin, "the margin must be from 0 to 1,000 m")?;
        check_timeout(self.timeout)?;
        self.game.as_deref().map_or(Ok(()), GameData::validate)
    }
}

pub(super) fn check_timeout(timeout: Duration) -> Result<(), Error> {
    Error::require(timeout <= MAX_TIMEOUT, "a timeout must be at most 30 s")
}

/// Totals since a router was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RouterCounters {
    /// States queued, once for each cell that gets them.
    pub states: u64,
    /// States dropped because a link was down or backed up.
    pub states_dropped: u64,
    /// Times that a player's home cell changed.
    pub handovers: u64,
    /// Batches sent.
    pub batches: u64,
    /// Calls accepted.
    pub calls: u64,
    /// Parts of calls that were sent again.
    pub retries: u64,
    /// Calls that reached their deadline.
    pub timeouts: u64,
}
