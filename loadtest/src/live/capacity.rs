//! The search for the most players that meet the objectives.

use serde::Serialize;

use super::ServerReport;

/// What a search found.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Capacity {
    /// The most players with whom a trial passed, or zero if none did.
    pub players: u32,
    /// Whether the servers may hold more: no trial failed, or the generator fell behind in the
    /// smallest that did.
    pub is_lower_bound: bool,
    /// In the order in which they ran.
    pub trials: Vec<Trial>,
}

/// One run of a search.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Trial {
    /// How many bots played.
    pub players: u32,
    /// Why it failed. It passed if there is nothing here.
    pub objectives_missed: Vec<String>,
    /// As in a report.
    pub input_to_state_ms_p99: f64,
    /// As in a report.
    pub generator_fell_behind: bool,
    /// As in a report.
    pub bots_cpu_cores: f64,
    /// As in a report.
    pub servers: Vec<ServerReport>,
}
