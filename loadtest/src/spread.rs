//! A histogram that can be sent to another host and added to others.

use std::time::Duration;

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use crate::live::Percentiles;

/// Far above any duration in microseconds, and any rate.
const HIGHEST: u64 = 1 << 48;

/// Whole numbers, exact to 2,047 and to three significant figures above.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Counts", into = "Counts")]
pub(crate) struct Spread(Histogram<u64>);

/// Each value that occurred, and how often.
type Counts = Vec<(u64, u64)>;

impl Default for Spread {
    fn default() -> Self {
        Self(Histogram::new(3).expect("the precision is valid"))
    }
}

impl From<Counts> for Spread {
    fn from(counts: Counts) -> Self {
        let mut spread = Self::default();
        (counts.into_iter()).for_each(|(value, times)| spread.count_times(value, times));
        spread
    }
}

impl From<Spread> for Counts {
    fn from(spread: Spread) -> Self {
        let steps = spread.0.iter_recorded();
        Vec::from_iter(steps.map(|step| (step.value_iterated_to(), step.count_at_value())))
    }
}

impl Spread {
    pub(crate) fn count(&mut self, value: u64) {
        self.count_times(value, 1);
    }

    fn count_times(&mut self, value: u64, times: u64) {
        let counted = self.0.record_n(value.min(HIGHEST), times);
        counted.expect("it grows to fit");
    }

    pub(crate) fn count_micros(&mut self, duration: Duration) {
        self.count(duration.as_micros() as u64);
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.0.add(&other.0).expect("it grows to fit");
    }

    pub(crate) fn len(&self) -> u64 {
        self.0.len()
    }

    /// Of an even number of values, the upper of the middle two. Of none, zero.
    pub(crate) fn median(&self) -> u64 {
        let rank = (self.len() / 2) as f64 + 0.5;
        self.0.value_at_quantile(rank / self.len().max(1) as f64)
    }

    /// How many of its durations were longer than `limit`.
    pub(crate) fn longer_than(&self, limit: Duration) -> u64 {
        self.len() - self.0.count_between(0, limit.as_micros() as u64)
    }

    /// Of its durations, if it has any.
    pub(crate) fn percentiles(&self) -> Option<Percentiles> {
        let millis = |quantile| self.0.value_at_quantile(quantile) as f64 / 1000.0;
        (self.len() > 0).then(|| Percentiles {
            p50: millis(0.5),
            p99: millis(0.99),
            p999: millis(0.999),
            max: millis(1.0),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_of_two_hosts_are_those_of_all_their_values() {
        let sent = |values: Counts| -> Spread {
            postcard::from_bytes(&postcard::to_stdvec(&Spread::from(values)).unwrap()).unwrap()
        };
        // The slow host's own 99th percentile is 90 ms, but it has only 0.5% of the values.
        let mut all = sent(vec![(1000, 9000), (2000, 950)]);
        all.merge(&sent(vec![(90_000, 50)]));
        let found = all.percentiles().unwrap();
        assert_eq!((found.p50, found.p99, found.p999.round()), (1.0, 2.0, 90.0));
        assert_eq!(all.longer_than(Duration::from_millis(2)), 50);
        assert_eq!(Spread::from(vec![(3, 2), (7, 2)]).median(), 7);
        assert_eq!(Spread::default().median(), 0);
    }
}
