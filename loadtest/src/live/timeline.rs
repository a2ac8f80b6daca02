//! A load test, second by second.

use serde::Serialize;

/// What a test was doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    /// Bots are joining, or warming up.
    #[default]
    Ramp,
    /// The measured window.
    Hold,
}

/// Percentiles of one histogram of all bots, in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Percentiles {
    /// The median.
    pub p50: f64,
    /// The 99th.
    pub p99: f64,
    /// The 99.9th.
    pub p999: f64,
    /// The longest.
    pub max: f64,
}

/// What a process, or several together, took of their hosts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// The mean over the time in question.
    pub cpu_cores: f64,
    /// At its end.
    pub resident_bytes: u64,
    /// At its end.
    pub open_descriptors: u64,
}

/// What happened since the point before: in a second, or in a long run several.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Point {
    /// When it ended, counted from the first login.
    pub seconds: f64,
    /// What the test was doing.
    pub stage: Stage,
    /// Bots that were playing at its end.
    pub players: u64,
    /// Logins that ended in play.
    pub logins_per_second: f64,
    /// Unplanned disconnects.
    pub disconnects: u64,
    /// Inputs that bots made.
    pub inputs_per_second: f64,
    /// From when an input was due to the state after it. `None` if no state came.
    pub input_to_state_ms: Option<Percentiles>,
    /// From when a bot's frame was due to when it ran. `None` if none did.
    pub generator_lag_ms: Option<Percentiles>,
    /// From all bots, IP and UDP headers included.
    pub up_bits_per_second: f64,
    /// To all bots, likewise.
    pub down_bits_per_second: f64,
    /// The processes that ran bots, together.
    pub generator: Usage,
    /// In the order of the report's `servers`. `None` for one that did not answer.
    pub servers: Vec<Option<Usage>>,
}
