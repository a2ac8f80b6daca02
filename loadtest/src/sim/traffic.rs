//! What the world servers took and gave in the window.

use std::time::Duration;

use myriad_game::Game;
use serde::{Deserialize, Serialize};

use super::cluster::Cluster;

/// The work of all world servers in the window, counted by them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Traffic {
    /// States stored, with the copies that neighbouring cells get.
    pub states_stored: u64,
    /// Players in the frames that were encoded, once for each tier.
    pub updates_encoded: u64,
    /// The mean size of a message from a player server to a world server.
    pub states_per_batch: f64,
    /// From player servers to world servers, without the transport's headers.
    pub state_bits_per_second: f64,
    /// One copy of every tile of every tier. It is measured only when some players do not view.
    pub snapshot_bits_per_second: Option<f64>,
}

/// Counters since the start.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    states: u64,
    updates: u64,
    batches: u64,
    bytes_received: u64,
    bytes_published: u64,
}

impl Totals {
    pub(super) fn of<G: Game>(cluster: &mut Cluster<G>) -> Self {
        let mut totals = Self::default();
        for host in &mut cluster.worlds {
            totals.states += host.core.counters().states;
            totals.updates += host.core.feed().counters().entity_updates;
            totals.batches += host.core.counters().batches;
            totals.bytes_received += host.bytes_received;
            totals.bytes_published += host.bytes_published;
        }
        totals
    }

    pub(super) fn since(self, before: Self, window: Duration) -> Traffic {
        let rate = |bytes: u64| (8.0 * bytes as f64 / window.as_secs_f64()).round();
        let states = self.states - before.states;
        let published = self.bytes_published - before.bytes_published;
        Traffic {
            states_stored: states,
            updates_encoded: self.updates - before.updates,
            states_per_batch: states as f64 / (self.batches - before.batches).max(1) as f64,
            state_bits_per_second: rate(self.bytes_received - before.bytes_received),
            snapshot_bits_per_second: (published > 0).then(|| rate(published)),
        }
    }
}
