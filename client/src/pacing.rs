//! Decides when an input is made and how much time it covers.

use std::time::Duration;

use myriad_proto::WorldTime;
use myriad_proto::session::MIN_DT;

/// Lag is steered away over about this long.
const STEERING_MICROS: f32 = 2e6;
/// The most by which inputs run faster or slower than the local clock.
const MAX_STEERING: f32 = 0.03;

/// Something that happens at a steady rate, polled by frames that come at another.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cadence {
    interval: Duration,
    next: WorldTime,
}

impl Cadence {
    pub(crate) fn new(hz: u32) -> Self {
        Self {
            interval: Duration::from_secs(1) / hz,
            next: WorldTime::default(),
        }
    }

    pub(crate) const fn interval(self) -> Duration {
        self.interval
    }

    /// A little early counts, so that frames at the very same rate are not skipped for jitter.
    pub(crate) fn is_due(self, now: WorldTime) -> bool {
        now + self.interval / 4 >= self.next
    }

    /// Notes that it has happened. Happening early does not put off the next time.
    pub(crate) fn mark(&mut self, now: WorldTime) {
        if self.is_due(now) {
            self.next = (self.next + self.interval).max(now + self.interval / 2);
        }
    }
}

/// The local time that inputs have covered.
#[derive(Debug)]
pub(crate) struct InputClock {
    covered: Option<WorldTime>,
    /// How far the server says that our inputs trail its clock, smoothed.
    lag_micros: f32,
}

impl InputClock {
    pub(crate) const fn new() -> Self {
        Self {
            covered: None,
            lag_micros: 0.0,
        }
    }

    pub(crate) fn handle_lag(&mut self, lag_ms: i16) {
        if self.covered.is_some() {
            self.lag_micros += (f32::from(lag_ms) * 1000.0 - self.lag_micros) / 16.0;
        }
    }

    /// The time that an input made now would cover, if that is enough for one.
    ///
    /// It is stretched or shrunk a little, so that a clock that runs fast or slow never reaches
    /// the edge of the server's time budget. After a gap longer than `grace` the server has
    /// stepped the player itself, and only `fresh` is left to cover.
    pub(crate) fn uncovered(
        &self,
        now: WorldTime,
        grace: Duration,
        fresh: Duration,
    ) -> Option<Duration> {
        let elapsed = self.covered.map(|covered| now.since(covered));
        let elapsed = elapsed.filter(|&elapsed| elapsed <= grace).unwrap_or(fresh);
        let rate = 1.0 + (self.lag_micros / STEERING_MICROS).clamp(-MAX_STEERING, MAX_STEERING);
        let dt = Duration::from_micros((elapsed.as_micros() as f32 * rate + 0.5) as u64);
        (dt >= MIN_DT).then_some(dt)
    }

    pub(crate) fn cover(&mut self, now: WorldTime) {
        self.covered = Some(now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inputs_in_ten_seconds(frame_hz: u64, jitter_micros: u64) -> usize {
        let mut cadence = Cadence::new(100);
        (0..frame_hz * 10)
            .map(|frame| WorldTime(frame * 1_000_000 / frame_hz + frame % 2 * jitter_micros))
            .filter(|&now| {
                let due = cadence.is_due(now);
                cadence.mark(now);
                due
            })
            .count()
    }

    #[test]
    fn the_input_rate_is_the_lesser_of_its_own_and_the_frame_rate() {
        assert_eq!(inputs_in_ten_seconds(30, 0), 300);
        assert_eq!(inputs_in_ten_seconds(100, 2000), 1000);
        for frame_hz in [144, 240, 360] {
            assert!(inputs_in_ten_seconds(frame_hz, 0).abs_diff(1000) <= 1);
        }
    }
}
