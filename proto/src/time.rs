//! World time, ticks, and the moment that a screen showed.

use std::ops::{Add, AddAssign, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};

const MICROS_PER_SECOND: u128 = 1_000_000;

/// Microseconds since the cluster's epoch, which is the Unix epoch. Arithmetic saturates.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct WorldTime(pub u64);

impl WorldTime {
    /// The time `millis` after the epoch.
    pub const fn from_millis(millis: u64) -> Self {
        Self(millis.saturating_mul(1000))
    }

    /// How long after `earlier` this is; zero if it is before.
    #[inline]
    pub const fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0))
    }
}

#[inline]
fn micros(duration: Duration) -> u64 {
    u64::try_from(duration.as_micros()).unwrap_or(u64::MAX)
}

impl Add<Duration> for WorldTime {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(micros(duration)))
    }
}

impl AddAssign<Duration> for WorldTime {
    #[inline]
    fn add_assign(&mut self, duration: Duration) {
        *self = *self + duration;
    }
}

impl Sub<Duration> for WorldTime {
    type Output = Self;

    #[inline]
    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(micros(duration)))
    }
}

/// A world tick, counted from the epoch, so every server agrees on it without talking.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct Tick(pub u64);

/// Ticks a second, from 10 to 128.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct TickRate(u32);

/// A tick rate outside the supported range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the tick rate must be from 10 to 128 Hz, not {0}")]
pub struct TickRateError(u32);

impl TickRate {
    /// Checks the range.
    pub const fn new(hz: u32) -> Result<Self, TickRateError> {
        match hz {
            10..=128 => Ok(Self(hz)),
            _ => Err(TickRateError(hz)),
        }
    }

    /// Ticks a second.
    pub const fn hz(self) -> u32 {
        self.0
    }

    /// The length of a tick, rounded down to a microsecond.
    pub const fn period(self) -> Duration {
        Duration::from_micros(MICROS_PER_SECOND as u64 / self.0 as u64)
    }

    /// When `tick` falls, rounded up to a microsecond.
    #[inline]
    pub fn time_of(self, tick: Tick) -> WorldTime {
        let micros = (u128::from(tick.0) * MICROS_PER_SECOND).div_ceil(self.0.into());
        WorldTime(u64::try_from(micros).unwrap_or(u64::MAX))
    }

    /// The newest tick at or before `time`.
    #[inline]
    pub fn tick_at(self, time: WorldTime) -> Tick {
        Tick((u128::from(time.0) * u128::from(self.0) / MICROS_PER_SECOND) as u64)
    }

    /// The two ticks around `time`, and how far between them it lies.
    pub fn moment_at(self, time: WorldTime) -> Moment {
        let from = self.tick_at(time);
        let to = Tick(from.0 + 1);
        let fraction = Fraction::between(self.time_of(from), self.time_of(to), time);
        Moment { from, to, fraction }
    }
}

impl Default for TickRate {
    fn default() -> Self {
        Self(100)
    }
}

impl TryFrom<u32> for TickRate {
    type Error = TickRateError;

    fn try_from(hz: u32) -> Result<Self, TickRateError> {
        Self::new(hz)
    }
}

impl From<TickRate> for u32 {
    fn from(rate: TickRate) -> u32 {
        rate.0
    }
}

/// How far from one frame toward another, in 4,096ths. Above [`Fraction::ONE`] it extrapolates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Fraction(pub u16);

impl Fraction {
    /// Exactly the first frame.
    pub const ZERO: Self = Self(0);
    /// Exactly the second frame.
    pub const ONE: Self = Self(1 << Self::BITS);
    const BITS: u32 = 12;

    /// Where `time` lies on the way from `start` to `end`, rounded down.
    #[inline]
    pub fn between(start: WorldTime, end: WorldTime, time: WorldTime) -> Self {
        let elapsed = time.0.saturating_sub(start.0);
        let span = end.0.saturating_sub(start.0).max(1);
        let scaled = elapsed.saturating_mul(1 << Self::BITS) / span;
        Self(u16::try_from(scaled).unwrap_or(u16::MAX))
    }

    /// This fraction of `distance`, to the nearest whole number.
    #[inline]
    pub const fn of(self, distance: i64) -> i64 {
        (distance
            .saturating_mul(self.0 as i64)
            .saturating_add(1 << (Self::BITS - 1)))
            >> Self::BITS
    }

    /// As a number in which 1.0 is the second frame.
    #[inline]
    pub fn to_f32(self) -> f32 {
        f32::from(self.0) / f32::from(Self::ONE.0)
    }
}

/// Two frames and the blend between them: what a screen drew, and what a rewind rebuilds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Moment {
    /// The older frame.
    pub from: Tick,
    /// The newer frame. After packet loss it is more than one tick on.
    pub to: Tick,
    /// How far from the older toward the newer.
    pub fraction: Fraction,
}

impl Moment {
    /// The world time that this moment stands for.
    pub fn time(self, rate: TickRate) -> WorldTime {
        let start = rate.time_of(self.from);
        let span = rate.time_of(self.to).0.saturating_sub(start.0);
        let elapsed = self.fraction.of(i64::try_from(span).unwrap_or(i64::MAX));
        WorldTime(start.0.saturating_add(elapsed as u64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tick_is_found_again_from_its_own_time_at_every_rate() {
        for hz in 10..=128 {
            let rate = TickRate::new(hz).unwrap();
            for tick in (0..300).map(|n| Tick(230_000_000_000 + n)) {
                let time = rate.time_of(tick);
                assert_eq!(rate.tick_at(time), tick);
                assert_eq!(rate.tick_at(WorldTime(time.0 - 1)).0, tick.0 - 1);
            }
        }
    }

    #[test]
    fn a_moment_names_the_ticks_around_its_time() {
        let rate = TickRate::default();
        let moment = rate.moment_at(WorldTime(1_002_500));
        assert_eq!((moment.from, moment.to), (Tick(100), Tick(101)));
        assert_eq!(moment.fraction, Fraction(1024));
        assert_eq!(moment.time(rate), WorldTime(1_002_500));
    }
}
