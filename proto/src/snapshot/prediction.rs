//! Where an entity is expected to be some updates after its keyframe, and how wrong that will be.

use super::Tier;
use super::codes::Code;

/// How long a run, a rise or fall, and a turn are expected to last, in milliseconds. People jump,
/// flick and stop.
const LASTS_MS: [u32; 3] = [250, 120, 100];

/// The largest velocity on any axis that is measured, in steps an update.
pub(super) const MAX_VELOCITY: i32 = 1023;

/// The codes of a keyframe's corrections to the velocities of X, Y, Z and yaw.
pub(super) const VELOCITY_CODES: [Code; 4] = [Code(3), Code(12), Code(3), Code(2)];

/// The codes of a chunk's residuals: on the level, in height, in yaw and in pitch.
pub(super) type Codes = [Code; 4];

/// By tier, for the level, yaw and pitch: what to take from a time's class to get the usual width,
/// and the most that it grows to.
const GROWTH: [[(u8, u8); 3]; 4] = [
    [(8, 7), (5, 9), (6, 5)],
    [(10, 6), (10, 5), (12, 2)],
    [(13, 5), (13, 3), (0, 0)],
    [(8, 7), (5, 9), (6, 5)],
];

/// What one tier's rate means for prediction.
#[derive(Clone, Copy, Debug)]
pub(super) struct Horizon {
    tier: Tier,
    interval_ms: u16,
    /// [`LASTS_MS`], in sixteenths of an update.
    lasts: [u16; 3],
}

impl Horizon {
    pub(super) fn new(tier: Tier, interval_ms: u16) -> Self {
        Self {
            tier,
            interval_ms,
            lasts: LASTS_MS.map(|ms| (ms * 16 / u32::from(interval_ms)) as u16),
        }
    }

    /// For how many sixteenths of an update the velocities of X, Y, Z and yaw count at `age`.
    #[inline]
    pub(super) fn reach(self, age: u32) -> [i32; 4] {
        let ([run, rise, turn], time) = (self.lasts.map(u32::from), age.min(4096) * 16);
        let turned = time * turn / (time + turn).max(1);
        [time.min(run), time.min(rise), time.min(run), turned].map(u32::cast_signed)
    }

    /// The usual widths of residuals on the level, in yaw and in pitch. They grow with a time's
    /// class, which counts its half-doublings from a millisecond.
    #[inline]
    fn widths(self, age: u32) -> [u8; 3] {
        let ms = u64::from(age.min(4096)) * u64::from(self.interval_ms);
        let class = (ms * ms).max(1).ilog2() as u8;
        GROWTH[self.tier as usize].map(|(less, most)| class.saturating_sub(less).min(most))
    }

    /// The codes of a chunk that names none.
    #[inline]
    pub(super) fn codes(self, age: u32) -> Codes {
        let [level, yaw, pitch] = self.widths(age);
        [level, 10 + level.clamp(1, 5), yaw, pitch].map(Code)
    }

    /// The low bits of each velocity that a keyframe leaves out, because the very next update will
    /// be further off than they are worth.
    #[inline]
    pub(super) fn coarseness(self) -> [u32; 4] {
        let [level, yaw, _] = self.widths(1);
        [level, level, level, yaw].map(|width| width.saturating_sub(1).into())
    }
}
