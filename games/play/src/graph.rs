//! The history behind the network graph.

use std::collections::VecDeque;
use std::time::Duration;

use myriad_client::Statistics;

pub(crate) const SAMPLES: usize = 100;
const INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Sample {
    pub(crate) round_trip_ms: f32,
    pub(crate) kilobits_down: f32,
    /// The mean time that a frame took, before the graphics driver.
    pub(crate) frame_ms: f32,
    pub(crate) lossy: bool,
    pub(crate) mispredicted: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Graph {
    samples: VecDeque<Sample>,
    since: Duration,
    before: Statistics,
    frames: u32,
    busy: Duration,
}

impl Graph {
    /// Notes a frame that took `busy`.
    pub(crate) fn add(&mut self, now: Duration, statistics: &Statistics, busy: Duration) {
        (self.frames, self.busy) = (self.frames + 1, self.busy + busy);
        let elapsed = now.saturating_sub(self.since);
        if elapsed < INTERVAL {
            return;
        }
        // Counts start over on another server.
        let bytes = statistics.bytes_down.saturating_sub(self.before.bytes_down);
        if self.samples.len() == SAMPLES {
            self.samples.pop_front();
        }
        self.samples.push_back(Sample {
            round_trip_ms: statistics.round_trip.as_secs_f32() * 1000.0,
            kilobits_down: bytes as f32 * 0.008 / elapsed.as_secs_f32(),
            frame_ms: (self.busy / self.frames).as_secs_f32() * 1000.0,
            lossy: statistics.loss_up + statistics.loss_down > 0.0,
            mispredicted: statistics.mispredictions > self.before.mispredictions,
        });
        (self.since, self.before) = (now, *statistics);
        (self.frames, self.busy) = (0, Duration::ZERO);
    }

    /// Oldest first.
    pub(crate) fn samples(&self) -> &VecDeque<Sample> {
        &self.samples
    }

    pub(crate) fn median_frame_ms(&self) -> f32 {
        let mut times = Vec::from_iter(self.samples.iter().map(|sample| sample.frame_ms));
        times.sort_by(f32::total_cmp);
        times.get(times.len() / 2).copied().unwrap_or(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_seconds_of_rates_are_kept_and_a_misprediction_marks_one_sample() {
        let (mut graph, mut statistics) = (Graph::default(), Statistics::default());
        for frame in 1..=2000 {
            statistics.bytes_down += 1250;
            statistics.mispredictions += u64::from(frame == 1995);
            graph.add(
                Duration::from_millis(10 * frame),
                &statistics,
                Duration::from_millis(2),
            );
        }
        let marked = graph
            .samples()
            .iter()
            .position(|sample| sample.mispredicted);
        assert_eq!((graph.samples().len(), marked), (100, Some(99)));
        assert_eq!(graph.samples()[0].kilobits_down.round(), 1000.0);
        assert_eq!(graph.median_frame_ms().round(), 2.0);

        graph.add(
            Duration::from_secs(21),
            &Statistics::default(),
            Duration::ZERO,
        );
        assert_eq!(graph.samples()[99].kilobits_down, 0.0);
    }
}
