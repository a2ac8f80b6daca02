//! Positions in whole millimetres.

use glam::{DVec3, Vec3};
use serde::{Deserialize, Serialize};

use crate::Fraction;
use crate::limits::MAX_COORDINATE_MM;

/// A point in the world, in millimetres. Y is up.
///
/// Float maths works on offsets from a nearby position, so that the far corner of the world is as
/// precise as its centre.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Position {
    /// Millimetres along +X.
    pub x: i32,
    /// Millimetres up.
    pub y: i32,
    /// Millimetres along +Z.
    pub z: i32,
}

#[inline]
fn within_limit(millimetres: i64) -> i32 {
    millimetres.clamp((-MAX_COORDINATE_MM).into(), MAX_COORDINATE_MM.into()) as i32
}

impl Position {
    /// From millimetres.
    #[inline]
    pub const fn new(x: i32, y: i32, z: i32) -> Self {
        Self { x, y, z }
    }

    /// The nearest position, or `None` if a coordinate is not finite or is beyond 1,000 km.
    pub fn from_metres(metres: impl Into<DVec3>) -> Option<Self> {
        let mm = metres.into().to_array().map(|m| (m * 1000.0).round());
        mm.iter()
            .all(|mm| mm.abs() <= MAX_COORDINATE_MM.into())
            .then(|| Self::new(mm[0] as i32, mm[1] as i32, mm[2] as i32))
    }

    /// In metres.
    #[inline]
    pub fn to_metres(self) -> DVec3 {
        DVec3::new(self.x.into(), self.y.into(), self.z.into()) / 1000.0
    }

    /// The way from `origin` to here, in metres.
    #[inline]
    pub fn relative_to(self, origin: Self) -> Vec3 {
        Vec3::new(
            self.x.wrapping_sub(origin.x) as f32,
            self.y.wrapping_sub(origin.y) as f32,
            self.z.wrapping_sub(origin.z) as f32,
        ) / 1000.0
    }

    /// This position moved by `metres`, to the nearest millimetre.
    #[inline]
    #[must_use]
    pub fn offset(self, metres: Vec3) -> Self {
        let moved = |from: i32, metres: f32| {
            let mm = metres * 1000.0;
            within_limit(i64::from(from) + i64::from((mm + 0.5f32.copysign(mm)) as i32))
        };
        Self::new(
            moved(self.x, metres.x),
            moved(self.y, metres.y),
            moved(self.z, metres.z),
        )
    }

    /// The point at `fraction` of the way to `other`. Integer maths, so equal on every machine.
    #[inline]
    #[must_use]
    pub fn blend(self, other: Self, fraction: Fraction) -> Self {
        let blend =
            |a: i32, b: i32| within_limit(i64::from(a) + fraction.of(i64::from(b) - i64::from(a)));
        Self::new(
            blend(self.x, other.x),
            blend(self.y, other.y),
            blend(self.z, other.z),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_millimetre_is_still_a_millimetre_at_100_km() {
        let far = Position::from_metres([100_000.0, 0.0, -100_000.0]).unwrap();
        let moved = far.offset(Vec3::new(0.001, 0.0, -0.001));
        assert_eq!(moved, Position::new(100_000_001, 0, -100_000_001));
        assert_eq!(moved.relative_to(far), Vec3::new(0.001, 0.0, -0.001));
    }

    #[test]
    fn coordinates_that_are_not_finite_or_too_far_are_refused() {
        for bad in [f64::NAN, f64::INFINITY, -1_000_001.0] {
            assert_eq!(Position::from_metres([0.0, bad, 0.0]), None);
        }
    }
}
