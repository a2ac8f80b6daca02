//! A sweep's shadow on the ground, which tests four rows at once.

use myriad_proto::glam::{IVec4, Vec4};

use super::row::Row;
use crate::sweep::Sweep;

/// How many rows are tested together.
pub(super) const LANES: usize = 4;

/// In centimetres from its own start, so that single precision is enough anywhere in the world.
pub(super) struct Shadow {
    start: [i32; 2],
    way: [f32; 2],
    /// `way` divided by the square of its length.
    inverse: [f32; 2],
    radius_squared: f32,
}

impl Shadow {
    #[inline]
    pub(super) fn of(sweep: Sweep) -> Self {
        let (start, way, radius) = sweep.parts();
        let [x, z] = [way.x, way.z].map(|mm| (mm * 0.1) as f32);
        let scale = (x * x + z * z).max(1e-6).recip();
        let radius = (radius * 0.1) as f32;
        let rounding = 2.0 + (x.abs() + z.abs() + radius) * 4e-6;
        Self {
            start: [start.x, start.z].map(|mm| (mm * 0.1) as i32),
            way: [x, z],
            inverse: [x * scale, z * scale],
            radius_squared: (radius + rounding).powi(2),
        }
    }

    /// A bit for each row that may lie in it.
    #[inline(always)]
    pub(super) fn covers(&self, [a, b, c, d]: &[Row; LANES]) -> u32 {
        let [a, b, c, d] = [a.level_cm(), b.level_cm(), c.level_cm(), d.level_cm()];
        let x = (IVec4::new(a[0], b[0], c[0], d[0]) - self.start[0]).as_vec4();
        let z = (IVec4::new(a[1], b[1], c[1], d[1]) - self.start[1]).as_vec4();
        let along = (x * self.inverse[0] + z * self.inverse[1]).clamp(Vec4::ZERO, Vec4::ONE);
        let (x, z) = (x - along * self.way[0], z - along * self.way[1]);
        let radius_squared = Vec4::splat(self.radius_squared);
        (x * x + z * z).cmple(radius_squared).bitmask()
    }
}
