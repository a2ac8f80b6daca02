//! Estimates world time and the round trip from the server's replies.

use myriad_proto::WorldTime;
use myriad_proto::packet::widen;
use myriad_proto::session::RoundTrip;

/// The share of a sample's error that is taken. At 100 replies a second it follows a clock that
/// is 1% off to within 4 ms.
const GAIN: i64 = 16;
/// An estimate this far out is replaced.
const SNAP_MICROS: i64 = 250_000;

#[derive(Debug)]
pub(crate) struct Clock {
    /// World time less local time.
    offset_micros: i64,
    round_trip: RoundTrip,
    /// The newest server time seen, and the local time at which it arrived.
    heard: (WorldTime, WorldTime),
    latest: WorldTime,
}

impl Clock {
    pub(crate) fn new(now: WorldTime, server_now: WorldTime) -> Self {
        Self {
            offset_micros: server_now.0.wrapping_sub(now.0) as i64,
            round_trip: RoundTrip::default(),
            heard: (server_now, now),
            latest: WorldTime::default(),
        }
    }

    /// Takes a reply that the server sent at `server_now`, for a packet sent at `echo`.
    pub(crate) fn handle_reply(&mut self, now: WorldTime, server_now: u32, echo: u32) {
        let server_now = WorldTime(widen(server_now.into(), 32, self.estimate(now).0));
        self.heard = (server_now, now);
        let first = self.round_trip.mean().is_zero();
        let Some(round_trip) = self.round_trip.sample(now.0 as u32, echo) else {
            return;
        };
        // A slow round trip was slow in one direction, and nothing tells which.
        if round_trip <= self.round_trip.mean() + self.round_trip.jitter() {
            let error = (server_now + round_trip / 2)
                .0
                .wrapping_sub(self.estimate(now).0) as i64;
            let taken = if first || error.abs() > SNAP_MICROS {
                error
            } else {
                error / GAIN
            };
            self.offset_micros = self.offset_micros.wrapping_add(taken);
        }
    }

    /// Lets the server measure the round trip without remembering when it sent what.
    pub(crate) fn echo(&self, now: WorldTime) -> u32 {
        (self.heard.0 + now.since(self.heard.1)).0 as u32
    }

    pub(crate) const fn round_trip(&self) -> RoundTrip {
        self.round_trip
    }

    /// Moves [`Clock::world_time`] up to `now`.
    pub(crate) fn advance(&mut self, now: WorldTime) {
        self.latest = self.latest.max(self.estimate(now));
    }

    /// World time, which never steps back.
    pub(crate) const fn world_time(&self) -> WorldTime {
        self.latest
    }

    fn estimate(&self, now: WorldTime) -> WorldTime {
        WorldTime(now.0.wrapping_add_signed(self.offset_micros))
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn world_time_is_found_through_jitter_a_skewed_clock_and_the_stamps_wrap() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(5);
        let start = (900 << 32) - 3_000_000;
        let local = |world: u64| WorldTime((world - start) * 101 / 100 + (1 << 32) - 5_000_000);
        let mut clock = Clock::new(local(start + 50_000), WorldTime(start));
        for sent in (10..1000).map(|n| start + n * 10_000) {
            let served = sent + rng.random_range(40_000..60_000);
            let arrived = served + rng.random_range(40_000..60_000);
            clock.handle_reply(local(arrived), served as u32, local(sent).0 as u32);
            let before = clock.world_time();
            clock.advance(local(sent + 120_000));
            assert!(clock.world_time() >= before);
            assert!(
                sent < start + 1_000_000 || clock.world_time().0.abs_diff(sent + 120_000) < 6000
            );
        }
        assert!(clock.round_trip().mean().as_millis().abs_diff(101) <= 5);
    }
}
