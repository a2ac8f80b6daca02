//! Poses as small whole numbers, at each tier's precision.

use super::prediction::Horizon;
use super::{Tier, TileId, Tiling};
use crate::{Aim, Pose, Position};

/// X, Y, Z, yaw and pitch, in a tier's units.
pub(super) type Steps = [i32; 5];

/// The index of the first angle in [`Steps`].
pub(super) const YAW: usize = 3;

/// How one tile's numbers are scaled, and what they are measured from.
#[derive(Clone, Copy, Debug)]
pub(super) struct Precision {
    tier: Tier,
    /// The middle of the tile, on X and Z.
    pub(super) centre: [i32; 2],
    /// The Golomb order that suits an offset from the centre.
    pub(super) offset_order: u32,
    pub(super) horizon: Horizon,
}

impl Precision {
    pub(super) fn of(tiling: &Tiling, tile: TileId) -> Self {
        let step_mm = step_mm(tile.tier);
        let [x, z] = tiling.span_of(tile);
        let side = (x.end() - x.start()) / step_mm;
        let interval_ms = tiling.interval_ticks(tile.tier) * 1000 / tiling.rate().hz();
        Self {
            tier: tile.tier,
            horizon: Horizon::new(tile.tier, interval_ms as u16),
            centre: [x, z].map(|span| span.start().midpoint(*span.end()) / step_mm),
            offset_order: (side + side / 2).max(1).ilog2(),
        }
    }

    /// Whether keyframes carry velocities. Far updates are too far apart for one to hold, and
    /// objects mostly rest.
    #[inline]
    pub(super) const fn predicts(self) -> bool {
        matches!(self.tier, Tier::Near | Tier::Mid)
    }

    #[inline]
    pub(super) const fn angle_bits(self) -> u32 {
        [12, 8, 5, 12][self.tier as usize]
    }

    /// The Golomb order that suits the difference in height between two neighbours.
    pub(super) const fn height_order(self) -> u32 {
        [8, 6, 4, 8][self.tier as usize]
    }

    /// An angle, or a difference of angles, brought within half a turn of zero.
    #[inline]
    pub(super) const fn wrap(self, angle: i32) -> i32 {
        let spare_bits = 32 - self.angle_bits();
        angle << spare_bits >> spare_bits
    }

    /// `to - from`, with angles going the shorter way.
    #[inline]
    pub(super) fn difference(self, to: Steps, from: Steps) -> Steps {
        self.wrap_angles(std::array::from_fn(|i| to[i].wrapping_sub(from[i])))
    }

    #[inline]
    pub(super) fn sum(self, a: Steps, b: Steps) -> Steps {
        self.wrap_angles(std::array::from_fn(|i| a[i].wrapping_add(b[i])))
    }

    #[inline]
    fn wrap_angles(self, [x, y, z, yaw, pitch]: Steps) -> Steps {
        [x, y, z, self.wrap(yaw), self.wrap(pitch)]
    }

    #[inline]
    pub(super) fn quantise(self, pose: &Pose) -> Steps {
        // A constant divisor compiles to a multiplication.
        #[inline]
        fn nearest<const STEP: i32>(at: Position) -> [i32; 3] {
            [at.x, at.y, at.z].map(|mm| mm.saturating_add(STEP / 2).div_euclid(STEP))
        }
        let [x, y, z] = match self.tier {
            Tier::Near | Tier::Scene => nearest::<{ step_mm(Tier::Near) }>(pose.position),
            Tier::Mid => nearest::<{ step_mm(Tier::Mid) }>(pose.position),
            Tier::Far => nearest::<{ step_mm(Tier::Far) }>(pose.position),
        };
        let shift = 16 - self.angle_bits();
        let angle = |units: i32| (units + (1 << (shift - 1))) >> shift;
        let Aim { yaw, pitch } = pose.aim;
        self.wrap_angles([x, y, z, angle(yaw.into()), angle(pitch.into())])
    }

    #[inline]
    pub(super) fn restore(self, [x, y, z, yaw, pitch]: Steps) -> (Position, Aim) {
        let [x, y, z] = [x, y, z].map(|steps| steps.saturating_mul(step_mm(self.tier)));
        let shift = 16 - self.angle_bits();
        let aim = Aim {
            yaw: (yaw << shift) as u16,
            pitch: (pitch << shift) as i16,
        };
        (Position::new(x, y, z), aim)
    }
}

#[inline]
const fn step_mm(tier: Tier) -> i32 {
    [10, 40, 250, 10][tier as usize]
}
