//! Gives each shallow state its world time.
//!
//! Inputs arrive unevenly, but their `dt`s are even. States are therefore stamped by the sum of the
//! `dt`s, pushed just far enough ahead that the state after a tick has nearly always arrived when
//! that tick's frame closes. It is a jitter buffer for each player: a bad connection delays its
//! own player in others' views, and nobody else.

use std::time::Duration;

use myriad_proto::WorldTime;

/// One late packet raises the estimate by no more than this, so a single stall is soon forgotten.
const MAX_RISE_MICROS: i64 = 4000;
/// Packets this close together were held up together, and count as one.
const BURST: Duration = Duration::from_micros(500);
/// A punctual packet lowers the estimate by this share of the difference.
const DECAY: i64 = 128;
/// Stamps run at most one part in this many faster or slower than the inputs.
const SLEW: i64 = 16;
/// A stamp this far from its target jumps there.
const SNAP_MICROS: i64 = 250_000;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamper {
    newest: WorldTime,
    /// A high percentile of how long the server waits for the next input.
    wait_micros: i64,
    observed: WorldTime,
}

impl Stamper {
    pub(crate) const fn new(now: WorldTime) -> Self {
        Self {
            newest: now,
            wait_micros: 0,
            observed: now,
        }
    }

    #[cfg(test)]
    const fn newest(&self) -> WorldTime {
        self.newest
    }

    /// Notes that new inputs have come, with the player `lag_micros` behind the clock.
    #[inline]
    pub(crate) fn observe(&mut self, now: WorldTime, lag_micros: i64) {
        if now.since(std::mem::replace(&mut self.observed, now)) < BURST {
            return;
        }
        let surprise = lag_micros - self.wait_micros;
        self.wait_micros += if surprise > 0 {
            surprise.min(MAX_RISE_MICROS)
        } else {
            surprise / DECAY
        };
    }

    /// Forgets the waits seen so far, when someone else starts to supply the inputs.
    pub(crate) fn restart(&mut self, lag_micros: i64) {
        self.wait_micros = lag_micros;
    }

    /// Stamps the state after a step of `dt` that ends at `stepped_until`. `slack` is how late a
    /// state may be and still make its frame. Stamps always rise.
    #[inline]
    pub(crate) fn stamp(
        &mut self,
        stepped_until: WorldTime,
        dt: Duration,
        slack: Duration,
    ) -> WorldTime {
        let dt = i64::from(dt.subsec_micros());
        let target = (stepped_until - slack).0 as i64 + self.wait_micros;
        let error = target - (self.newest.0 as i64 + dt);
        let correction = if error > SNAP_MICROS {
            error
        } else {
            error.clamp(-dt / SLEW, dt / SLEW)
        };
        self.newest.0 += (dt + correction) as u64;
        self.newest
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn stamps_are_even_and_ahead_of_a_jittery_senders_next_input() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(4);
        let (start, dt) = (WorldTime::from_millis(5000), Duration::from_millis(10));
        let mut stamper = Stamper::new(start);
        let mut late = 0;
        for n in 1..=2000 {
            let (before, stepped_until) = (stamper.newest(), start + dt * n);
            let jitter = rng.random_range(0..30_000);
            stamper.observe(stepped_until, 10_000 + jitter);
            let step = stamper.stamp(stepped_until, dt, Duration::ZERO).0 - before.0;
            assert!((9375..=10_625).contains(&step));
            late += u32::from(n > 200 && stepped_until.0 + jitter as u64 > before.0);
        }
        assert!(
            late < 180,
            "{late} of 1,800 states came after they were needed"
        );
        assert!(stamper.newest() <= start + dt * 2000 + Duration::from_millis(40));
    }
}
