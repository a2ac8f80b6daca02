//! What bots have counted, added up.

use std::time::Duration;

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use crate::Report;
use crate::spread::Spread;

/// The sums of any number of bots.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) players_fallen: u64,
    pub(crate) players_below_level: u64,
    pub(crate) inputs_sent: u64,
    pub(crate) inputs_applied: u64,
    pub(crate) mispredictions: u64,
    pub(crate) shots: u64,
    pub(crate) hits_on_screen: u64,
    pub(crate) hits_confirmed: u64,
    pub(crate) false_hits: u64,
    pub(crate) latency: Spread,
    in_view: Spread,
    download: Spread,
}

/// For durations of up to a minute, to three significant figures.
pub(crate) fn micros_histogram() -> Histogram<u64> {
    Histogram::new_with_max(60_000_000, 3).expect("the bounds are valid")
}

impl Tally {
    /// Counts the time from one input to receiving the state after it.
    pub(crate) fn count_latency(&mut self, latency: Duration) {
        self.latency.count_micros(latency);
    }

    pub(crate) fn count_in_view(&mut self, players: u64) {
        self.in_view.count(players);
    }

    pub(crate) fn count_download(&mut self, bits_per_second: u64) {
        self.download.count(bits_per_second);
    }

    /// Adds another thread's bots.
    pub(crate) fn merge(&mut self, other: Self) {
        self.players_fallen += other.players_fallen;
        self.players_below_level += other.players_below_level;
        self.inputs_sent += other.inputs_sent;
        self.inputs_applied += other.inputs_applied;
        self.mispredictions += other.mispredictions;
        self.shots += other.shots;
        self.hits_on_screen += other.hits_on_screen;
        self.hits_confirmed += other.hits_confirmed;
        self.false_hits += other.false_hits;
        self.latency.merge(&other.latency);
        self.in_view.merge(&other.in_view);
        self.download.merge(&other.download);
    }

    /// Writes the keys that clients count.
    pub(crate) fn fill(&self, report: &mut Report) {
        report.players_fallen = self.players_fallen;
        report.players_below_level = self.players_below_level;
        report.viewers = self.download.len();
        report.inputs_sent = self.inputs_sent;
        report.inputs_applied = self.inputs_applied;
        report.mispredictions = self.mispredictions;
        report.shots_fired = self.shots;
        report.shots_hit_on_screen = self.hits_on_screen;
        report.shots_confirmed = self.hits_confirmed;
        report.false_hits = self.false_hits;
        report.players_in_view_median = self.in_view.median();
        report.down_bits_per_second_median = self.download.median();
        report.input_to_state_ms_p99 = self.latency.percentiles().unwrap_or_default().p99;
    }
}
