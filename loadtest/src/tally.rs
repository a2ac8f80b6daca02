//! What bots have counted, added up.

use std::time::Duration;

use hdrhistogram::Histogram;

use crate::Report;

/// The sums of any number of bots.
#[derive(Clone, Debug)]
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
    latency_micros: Histogram<u64>,
    in_view: Vec<u64>,
    download: Vec<u64>,
}

impl Default for Tally {
    fn default() -> Self {
        Self {
            players_fallen: 0,
            players_below_level: 0,
            inputs_sent: 0,
            inputs_applied: 0,
            mispredictions: 0,
            shots: 0,
            hits_on_screen: 0,
            hits_confirmed: 0,
            false_hits: 0,
            latency_micros: micros_histogram(),
            in_view: Vec::new(),
            download: Vec::new(),
        }
    }
}

/// For durations of up to a minute, to three significant figures.
pub(crate) fn micros_histogram() -> Histogram<u64> {
    Histogram::new_with_max(60_000_000, 3).expect("the bounds are valid")
}

fn median(values: &[u64]) -> u64 {
    let mut sorted = values.to_vec();
    sorted.sort_unstable();
    sorted.get(sorted.len() / 2).copied().unwrap_or(0)
}

impl Tally {
    /// Counts the time from making one input to receiving the state after it.
    pub(crate) fn count_latency(&mut self, latency: Duration) {
        self.latency_micros
            .saturating_record(latency.as_micros() as u64);
    }

    pub(crate) fn count_in_view(&mut self, players: u64) {
        self.in_view.push(players);
    }

    pub(crate) fn count_download(&mut self, bits_per_second: u64) {
        self.download.push(bits_per_second);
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
        self.latency_micros += other.latency_micros;
        self.in_view.extend(other.in_view);
        self.download.extend(other.download);
    }

    /// Writes the keys that clients count.
    pub(crate) fn fill(&self, report: &mut Report) {
        report.players_fallen = self.players_fallen;
        report.players_below_level = self.players_below_level;
        report.viewers = self.download.len() as u64;
        report.inputs_sent = self.inputs_sent;
        report.inputs_applied = self.inputs_applied;
        report.mispredictions = self.mispredictions;
        report.shots_fired = self.shots;
        report.shots_hit_on_screen = self.hits_on_screen;
        report.shots_confirmed = self.hits_confirmed;
        report.false_hits = self.false_hits;
        report.players_in_view_median = median(&self.in_view);
        report.down_bits_per_second_median = median(&self.download);
        report.input_to_state_ms_p99 = self.latency_micros.value_at_quantile(0.99) as f64 / 1000.0;
    }
}
