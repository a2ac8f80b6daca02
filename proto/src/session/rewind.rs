//! Decides which moment a shot is judged at.

use std::time::Duration;

use super::RoundTrip;
use crate::limits::MAX_MOMENT_TICKS;
use crate::{Moment, TickRate, WorldTime};

/// What an honest view may trail by, beyond the round trip: the frame's closing delay, the
/// interpolation delay, and an input that had to be sent again.
const MAX_VIEW_DELAY: Duration = Duration::from_millis(200);
/// The furthest apart that a screen's two frames are, on the slowest tier.
const MAX_SPAN: Duration = Duration::from_millis(500);
/// The furthest that a screen draws past its newer frame.
pub const MAX_EXTRAPOLATION: Duration = Duration::from_millis(100);

/// The moments at which a player's shot may be judged.
#[derive(Clone, Copy, Debug)]
pub struct RewindWindow {
    rate: TickRate,
    newest: WorldTime,
    oldest: WorldTime,
    now: WorldTime,
}

impl RewindWindow {
    /// The window at `now`, when frames close `frame_delay` late. It reaches back at most `cap`.
    pub fn new(
        rate: TickRate,
        now: WorldTime,
        frame_delay: Duration,
        round_trip: RoundTrip,
        cap: Duration,
    ) -> Self {
        let newest = rate.time_of(rate.tick_at(now - frame_delay));
        let reach = (round_trip.mean() + round_trip.jitter() * 2 + MAX_VIEW_DELAY).min(cap);
        Self {
            rate,
            newest,
            oldest: (now - reach).min(newest),
            now,
        }
    }

    /// The newest time whose frame has closed.
    pub const fn newest(self) -> WorldTime {
        self.newest
    }

    /// `seen` itself if a screen could have shown it, and otherwise the nearest moment that one
    /// could have.
    pub fn clamp(self, seen: Moment) -> Moment {
        let time = seen.time(self.rate);
        let (from, to) = (self.rate.time_of(seen.from), self.rate.time_of(seen.to));
        let possible = (self.oldest..=self.now).contains(&time)
            && (self.oldest..=self.newest).contains(&to)
            && from < to
            && to.since(from) <= MAX_SPAN
            && seen.to.0 - seen.from.0 <= MAX_MOMENT_TICKS as u64
            && time.since(to) <= MAX_EXTRAPOLATION;
        if possible {
            seen
        } else {
            self.rate.moment_at(time.clamp(self.oldest, self.newest))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Fraction, Tick};

    /// At tick 1,000,000, with frames closing 20 ms late and a cap of 350 ms.
    fn judged(round_trip_ms: u32, from: u64, to: u64, fraction: u16) -> (u64, u64, u16) {
        let mut round_trip = RoundTrip::default();
        round_trip.sample(round_trip_ms * 1000, 0);
        let (now, ms) = (WorldTime::from_millis(10_000_000), Duration::from_millis);
        let window = RewindWindow::new(TickRate::default(), now, ms(20), round_trip, ms(350));
        let moment = window.clamp(Moment {
            from: Tick(from),
            to: Tick(to),
            fraction: Fraction(fraction),
        });
        (moment.from.0, moment.to.0, moment.fraction.0)
    }

    #[test]
    fn an_honest_moment_is_kept_exactly_even_across_lost_frames() {
        assert_eq!(judged(100, 999_985, 999_988, 777), (999_985, 999_988, 777));
        assert_eq!(
            judged(100, 999_985, 999_986, 9000),
            (999_985, 999_986, 9000)
        );
    }

    #[test]
    fn a_view_an_hour_behind_is_clamped_to_the_round_trip_and_then_to_the_cap() {
        assert_eq!(judged(30, 640_000, 640_001, 0), (999_977, 999_978, 0));
        assert_eq!(judged(900, 640_000, 640_001, 0), (999_965, 999_966, 0));
    }

    #[test]
    fn a_view_an_hour_ahead_is_clamped_to_the_newest_frame() {
        assert_eq!(judged(30, 1_360_000, 1_360_001, 0), (999_998, 999_999, 0));
    }

    #[test]
    fn extrapolation_reaches_neither_the_future_nor_frames_past_the_cap() {
        assert_eq!(
            judged(30, 999_997, 999_998, 8 * 4096),
            (999_998, 999_999, 0)
        );
        assert_eq!(
            judged(900, 999_959, 999_960, 7 * 4096),
            (999_966, 999_967, 0)
        );
    }

    #[test]
    fn old_frames_stretched_to_the_present_are_not_believed() {
        assert_eq!(
            judged(30, 999_900, 999_910, 9 * 4096),
            (999_990, 999_991, 0)
        );
    }
}
