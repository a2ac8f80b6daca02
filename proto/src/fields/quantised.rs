//! Numbers held at a declared precision.

use super::{Kind, Value};

/// A number from `MIN` to `MAX` in `BITS` bits (1 to 32).
///
/// It is rounded when it is made, so game code sees exactly what travels. The default is `MIN`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Quantised<const MIN: i32, const MAX: i32, const BITS: u32>(u32);

impl<const MIN: i32, const MAX: i32, const BITS: u32> Quantised<MIN, MAX, BITS> {
    /// One short of what the bits could hold, so that the middle of the range is exact.
    const STEPS: u32 = {
        assert!(MIN < MAX && BITS >= 1 && BITS <= 32);
        if BITS == 1 {
            1
        } else {
            (u32::MAX >> (32 - BITS)) - 1
        }
    };
    const RANGE: f64 = MAX as f64 - MIN as f64;

    /// The nearest step to `value`, within the range. NaN gives `MIN`.
    pub fn new(value: f32) -> Self {
        let share = (f64::from(value) - f64::from(MIN)) / Self::RANGE;
        Self(((share * f64::from(Self::STEPS) + 0.5) as u32).min(Self::STEPS))
    }

    /// The number.
    pub fn get(self) -> f32 {
        (f64::from(MIN) + Self::RANGE * f64::from(self.0) / f64::from(Self::STEPS)) as f32
    }
}

impl<const MIN: i32, const MAX: i32, const BITS: u32> Value for Quantised<MIN, MAX, BITS> {
    const KIND: Kind = Kind::Quantised {
        min: MIN,
        max: MAX,
        bits: BITS,
    };
    const BYTES: usize = BITS.div_ceil(8) as usize;
    const ZERO: Self = Self(0);

    #[inline]
    fn pack(&self, out: &mut [u8]) {
        out[..Self::BYTES].copy_from_slice(&self.0.to_le_bytes()[..Self::BYTES]);
    }

    #[inline]
    fn unpack(bytes: &[u8]) -> Option<Self> {
        let mut word = [0; 4];
        word[..Self::BYTES].copy_from_slice(bytes.get(..Self::BYTES)?);
        let step = u32::from_le_bytes(word);
        (step <= Self::STEPS).then_some(Self(step))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ends_and_the_middle_are_exact_and_the_range_is_kept() {
        let through = |value| Quantised::<-1, 1, 8>::new(value).get();
        assert_eq!(
            [-9.0, -1.0, 0.0, 1.0, 9.0].map(through),
            [-1.0, -1.0, 0.0, 1.0, 1.0]
        );
        assert!((through(0.3) - 0.3).abs() <= 1.0 / 254.0);
        assert_eq!(Quantised::<0, 1, 4>::unpack(&[15]), None);
    }
}
