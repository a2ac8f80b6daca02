//! A load test, second by second.

use std::time::{Duration, Instant};

use myriad_fleet::http::admin::Consumption;
use serde::Serialize;

use super::score::Flow;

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

impl Usage {
    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            cpu_cores: self.cpu_cores + other.cpu_cores,
            resident_bytes: self.resident_bytes + other.resident_bytes,
            open_descriptors: self.open_descriptors + other.open_descriptors,
        }
    }
}

/// What a process had consumed at one instant.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reading(pub(super) Instant, pub(super) Consumption);

impl Reading {
    pub(super) fn since(&self, earlier: &Self) -> Usage {
        let elapsed = (self.0 - earlier.0).max(Duration::from_millis(1));
        Usage {
            cpu_cores: self
                .1
                .cpu
                .saturating_sub(earlier.1.cpu)
                .div_duration_f64(elapsed),
            resident_bytes: self.1.resident_bytes,
            open_descriptors: self.1.open_descriptors,
        }
    }
}

/// The most points in a window, and the most values of servers in them all.
const MAX_WINDOW_POINTS: usize = 1800;
const MAX_SERVER_VALUES: usize = 30_000;

/// Nobody knows how long a ramp will take, so its points double in length after each so many.
const RAMP_POINTS_AT_ONE_LENGTH: usize = 64;

/// The end of a stage makes no point shorter than this, whose rates would be noise.
const SHORTEST_POINT_SECONDS: f64 = 0.25;

/// Makes points. One that spans several seconds has the percentiles of all of them together.
pub(super) struct Timeline {
    pub(super) points: Vec<Point>,
    window_point_seconds: f64,
    /// Since the last point.
    flow: Flow,
}

impl Timeline {
    pub(super) fn new(window: Duration, servers: usize) -> Self {
        let most = MAX_WINDOW_POINTS.min(MAX_SERVER_VALUES.div_ceil(servers.max(1)));
        Self {
            points: Vec::new(),
            window_point_seconds: (window.as_secs_f64() / most as f64).ceil(),
            flow: Flow::default(),
        }
    }

    pub(super) fn add(&mut self, flow: &Flow) {
        self.flow.merge(flow);
    }

    fn seconds_to(&self, end: f64) -> f64 {
        end - self.points.last().map_or(0.0, |last| last.seconds)
    }

    /// The point that would end now, without what the processes used.
    pub(super) fn point(&self, elapsed: Duration, stage: Stage, players: u64) -> Point {
        let (flow, seconds) = (&self.flow, elapsed.as_millis() as f64 / 1000.0);
        let rate = |count: u64| count as f64 / self.seconds_to(seconds).max(0.001);
        Point {
            seconds,
            stage,
            players,
            logins_per_second: rate(flow.logins),
            disconnects: flow.disconnects,
            inputs_per_second: rate(flow.inputs).round(),
            input_to_state_ms: flow.latency.percentiles(),
            generator_lag_ms: flow.lag.percentiles(),
            up_bits_per_second: rate(8 * flow.bytes_up).round(),
            down_bits_per_second: rate(8 * flow.bytes_down).round(),
            ..Point::default()
        }
    }

    /// Whether `point` is long enough to keep.
    pub(super) fn is_due(&self, point: &Point, ends_stage: bool) -> bool {
        let least = match point.stage {
            _ if ends_stage => SHORTEST_POINT_SECONDS,
            Stage::Ramp => ((self.points.len() / RAMP_POINTS_AT_ONE_LENGTH) as f64).exp2() - 0.5,
            Stage::Hold => self.window_point_seconds - 0.5,
        };
        self.seconds_to(point.seconds) >= least
    }

    pub(super) fn push(&mut self, point: Point) {
        self.points.push(point);
        self.flow = Flow::default();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With 500 inputs in every second.
    fn points(ramp: u64, window: u64, servers: usize) -> Vec<Point> {
        let mut timeline = Timeline::new(Duration::from_secs(window), servers);
        for second in 1..=ramp + window {
            timeline.flow.inputs += 500;
            let stage = if second <= ramp {
                Stage::Ramp
            } else {
                Stage::Hold
            };
            let point = timeline.point(Duration::from_secs(second), stage, 5);
            if timeline.is_due(&point, second == ramp) {
                timeline.push(point);
            }
        }
        timeline.points
    }

    #[test]
    fn half_an_hour_has_a_point_a_second_and_longer_runs_have_longer_points() {
        assert_eq!(points(10, 1800, 6).len(), 1810);
        for (servers, most) in [(6, 2300), (240, 600)] {
            let points = points(3600, 36_000, servers);
            assert!((most / 2..most).contains(&points.len()), "{}", points.len());
            assert!(points.iter().all(|point| point.inputs_per_second == 500.0));
        }
    }
}
