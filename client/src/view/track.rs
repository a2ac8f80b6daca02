//! One player's recent updates in one tier, and the pose between them.

use std::collections::VecDeque;

use myriad_proto::snapshot::{FieldBytes, Update};
use myriad_proto::{Fraction, Moment, Pose, Tick};

const PARTS: u64 = Fraction::ONE.0 as u64;

/// The most updates kept: over a second of the near tier, for a client that draws far behind.
const MAX_SAMPLES: usize = 160;

/// A time in 4,096ths of a tick, so that drawing needs no conversions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Instant(pub(super) u64);

impl Instant {
    pub(super) const fn of(tick: Tick) -> Self {
        Self(tick.0 * PARTS)
    }

    pub(super) const fn tick(self) -> Tick {
        Tick(self.0 / PARTS)
    }

    pub(super) const fn minus_ticks(self, ticks: u32) -> Self {
        Self(self.0.saturating_sub(ticks as u64 * PARTS))
    }

    pub(super) const fn plus_ticks(self, ticks: u32) -> Self {
        Self(self.0 + ticks as u64 * PARTS)
    }

    pub(super) const fn moment(self) -> Moment {
        Moment {
            from: self.tick(),
            to: Tick(self.tick().0 + 1),
            fraction: Fraction((self.0 % PARTS) as u16),
        }
    }
}

impl From<Moment> for Instant {
    fn from(moment: Moment) -> Self {
        Self(Self::of(moment.from).0 + u64::from(moment.fraction.0))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Sample {
    pub(super) tick: Tick,
    pub(super) pose: Pose,
    pub(super) fields: FieldBytes,
}

#[derive(Debug, Default)]
pub(super) struct Track {
    /// Oldest first.
    samples: VecDeque<Sample>,
    /// The tick of the newest, or zero.
    pub(super) newest: Tick,
    /// The usual ticks between updates.
    pub(super) interval: u32,
    /// The last tick at which it counts as being updated, unless another update comes.
    pub(super) live_until: Tick,
    /// When this tier stops vouching for the player, unless another update comes.
    pub(super) expires: Tick,
}

impl Track {
    pub(super) fn last(&self) -> Option<&Sample> {
        self.samples.back()
    }

    /// Reads what an insertion will, and returns a number of no meaning.
    #[inline]
    pub(super) fn touch(&self) -> u64 {
        let ends = [
            self.samples.front(),
            self.samples.get(1),
            self.samples.back(),
        ];
        ends.into_iter()
            .flatten()
            .fold(self.expires.0, |sum, sample| sum ^ sample.tick.0)
    }

    /// How far behind the near tier it is drawn, so that the next update is there in time.
    pub(super) const fn lag(&self) -> u32 {
        self.interval.saturating_sub(1)
    }

    /// Adds an update, and drops those that will not be drawn after `drawn`.
    #[inline]
    pub(super) fn insert(&mut self, tick: Tick, update: &Update, drawn: Instant) {
        let needed = drawn.minus_ticks(self.lag() + self.interval).tick();
        while self.samples.len() >= MAX_SAMPLES
            || self.samples.len() > 2 && self.samples[1].tick <= needed
        {
            self.samples.pop_front();
        }
        let sample = Sample {
            tick,
            pose: update.pose,
            fields: FieldBytes::from_slice(update.fields),
        };
        if tick > self.newest {
            // Tiles take turns, so a player that changes tile may be told of twice in quick
            // succession. Two such coarse poses would give a wild velocity.
            if tick.0 - self.newest.0 < u64::from(self.interval / 2) {
                self.samples.pop_back();
            }
            // A slow tier shows a teleport once it is known, or shots would go to where nobody is.
            if self.interval > 1
                && self
                    .last()
                    .is_some_and(|last| last.pose.warp != sample.pose.warp)
            {
                self.samples.clear();
            }
            self.newest = tick;
            self.samples.push_back(sample);
        } else if let Err(place) = self.samples.binary_search_by_key(&tick, |held| held.tick) {
            self.samples.insert(place, sample);
        }
    }

    /// The two updates to blend at `at`, which go on for at most `overrun` ticks past the newest.
    #[inline]
    pub(super) fn around(&self, at: Instant, overrun: u32) -> Option<([&Sample; 2], Moment)> {
        let at = at.min(Instant::of(self.newest).plus_ticks(overrun));
        let is_past = |sample: &Sample| sample.tick <= at.tick();
        let last_past = self.samples.iter().rposition(is_past);
        let Some(last_past) = last_past.filter(|_| self.samples.len() > 1) else {
            let only = self.samples.front()?;
            return Some(([only; 2], Instant::of(only.tick).moment()));
        };
        let first = last_past.min(self.samples.len() - 2);
        let [from, to] = [&self.samples[first], &self.samples[first + 1]];
        let parts = (at.0 - Instant::of(from.tick).0) / (to.tick.0 - from.tick.0);
        let moment = Moment {
            from: from.tick,
            to: to.tick,
            fraction: Fraction(parts.min(u16::MAX.into()) as u16),
        };
        Some(([from, to], moment))
    }
}
