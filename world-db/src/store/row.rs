//! One player in one frame, in sixteen bytes.

use myriad_proto::limits::MAX_COORDINATE_MM;
use myriad_proto::{Aim, Pose, Position};

/// What a store is to a player, in one frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Role {
    #[default]
    Absent,
    /// It keeps a copy, only so that a rewind across the border has both ends of its blend.
    Margin,
    /// It answers for the player and publishes it.
    Home,
}

/// A [rounded](Pose::rounded) pose and a role. The default is absent.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(16))]
pub(super) struct Row {
    /// Centimetres take 28 bits. Below them are the two halves of the warp, and the role.
    axes: [i32; 3],
    /// Twelve bits of yaw, twelve of pitch, and the stance.
    look: u32,
}

impl Row {
    /// The position must be within the world's limits.
    #[inline]
    pub(super) fn new(pose: Pose, role: Role) -> Self {
        // Lifted above zero, where division rounds down by itself.
        let lifted = |mm: i32| (mm + MAX_COORDINATE_MM + 5).cast_unsigned();
        let centimetres = |mm: i32| (lifted(mm) / 10).cast_signed() - MAX_COORDINATE_MM / 10;
        let axis = |mm: i32, spare: u8| centimetres(mm) << 4 | i32::from(spare);
        let (Position { x, y, z }, aim) = (pose.position, pose.rounded().aim);
        Self {
            axes: [
                axis(x, pose.warp & 15),
                axis(y, pose.warp >> 4),
                axis(z, role as u8),
            ],
            look: u32::from(aim.yaw) << 16
                | u32::from(aim.pitch.cast_unsigned()) << 4
                | u32::from(pose.stance),
        }
    }

    #[inline]
    pub(super) fn is(self, role: Role) -> bool {
        self.axes[2] & 15 == role as i32
    }

    #[inline]
    pub(super) fn set_role(&mut self, role: Role) {
        self.axes[2] = self.axes[2] & !15 | role as i32;
    }

    /// X and Z, in centimetres.
    #[inline]
    pub(super) fn level_cm(self) -> [i32; 2] {
        [self.axes[0] >> 4, self.axes[2] >> 4]
    }

    #[inline]
    pub(super) fn position(self) -> Position {
        let [x, y, z] = self.axes;
        Position::new((x >> 4) * 10, (y >> 4) * 10, (z >> 4) * 10)
    }

    #[inline]
    pub(super) fn warp(self) -> u8 {
        (self.axes[0] & 15 | self.axes[1] << 4) as u8
    }

    #[inline]
    pub(super) fn pose(self) -> Pose {
        Pose {
            position: self.position(),
            aim: Aim {
                yaw: (self.look >> 16) as u16 & !15,
                pitch: (self.look >> 4) as i16 & !15,
            },
            stance: self.look as u8,
            warp: self.warp(),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn a_row_gives_back_the_rounded_pose_out_to_the_worlds_limits() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let end = MAX_COORDINATE_MM;
        for _ in 0..50_000 {
            let mut axis = || rng.random_range(-2 * end..=2 * end).clamp(-end, end);
            let pose = Pose {
                position: Position::new(axis(), axis(), axis()),
                aim: Aim {
                    yaw: rng.random(),
                    pitch: rng.random(),
                },
                stance: rng.random(),
                warp: rng.random(),
            };
            let mut row = Row::new(pose, Role::Margin);
            row.set_role(Role::Home);
            assert!(row.is(Role::Home) && !row.is(Role::Margin));
            assert_eq!(row.pose(), pose.rounded());
        }
    }
}
