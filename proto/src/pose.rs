//! Where an entity is and which way it looks.

use std::f32::consts::TAU;

use glam::Vec3;
use serde::{Deserialize, Serialize};

use crate::{Fraction, Position};

const UNITS_PER_TURN: f32 = 65_536.0;
const QUARTER_TURN: i32 = 16_384;

/// A look direction, in 65,536ths of a turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Aim {
    /// Zero faces +X and a quarter turn faces −Z.
    pub yaw: u16,
    /// Positive is up.
    pub pitch: i16,
}

impl Aim {
    /// From degrees. Yaw wraps; pitch stops at straight up and straight down.
    pub fn from_degrees(yaw: f32, pitch: f32) -> Self {
        let units = |degrees: f32| (degrees / 360.0 * UNITS_PER_TURN).round() as i64;
        Self {
            yaw: units(yaw) as u16,
            pitch: units(pitch.clamp(-90.0, 90.0)) as i16,
        }
    }

    /// The aim that looks along `direction`, of any length.
    pub fn along(direction: Vec3) -> Self {
        let level = libm::hypotf(direction.x, direction.z);
        Self::from_degrees(
            libm::atan2f(-direction.z, direction.x).to_degrees(),
            libm::atan2f(direction.y, level).to_degrees(),
        )
    }

    /// Yaw, from 0 to 360, and pitch.
    pub fn to_degrees(self) -> (f32, f32) {
        let scale = 360.0 / UNITS_PER_TURN;
        (f32::from(self.yaw) * scale, f32::from(self.pitch) * scale)
    }

    /// The level unit vector that the yaw faces.
    #[inline]
    pub fn forward(self) -> Vec3 {
        let (sin, cos) = libm::sincosf(f32::from(self.yaw) * (TAU / UNITS_PER_TURN));
        Vec3::new(cos, 0.0, -sin)
    }

    /// The unit vector looked along.
    #[inline]
    pub fn direction(self) -> Vec3 {
        let (sin, cos) = libm::sincosf(f32::from(self.pitch) * (TAU / UNITS_PER_TURN));
        self.forward() * cos + Vec3::Y * sin
    }

    /// The aim at `fraction` of the shorter way to `other`.
    #[inline]
    #[must_use]
    pub fn blend(self, other: Self, fraction: Fraction) -> Self {
        let turn = other.yaw.wrapping_sub(self.yaw) as i16;
        let tilt = i64::from(other.pitch) - i64::from(self.pitch);
        let pitch = i32::from(self.pitch) + fraction.of(tilt) as i32;
        Self {
            yaw: self.yaw.wrapping_add(fraction.of(turn.into()) as u16),
            pitch: pitch.clamp(-QUARTER_TURN, QUARTER_TURN) as i16,
        }
    }
}

/// The part of a shallow state that the engine understands. Hitboxes follow from it alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pose {
    /// For a player, the point between its feet.
    pub position: Position,
    /// Where it looks.
    pub aim: Aim,
    /// Which of the game's sets of hitboxes applies, such as standing or crouching.
    pub stance: u8,
    /// Changes with each teleport or respawn. Poses that differ here are never blended.
    pub warp: u8,
}

impl Pose {
    /// The pose at `fraction` of the way to `other`. Screens and rewinds both use this function.
    #[inline]
    #[must_use]
    pub fn blend(self, other: Self, fraction: Fraction) -> Self {
        let reached = if fraction < Fraction::ONE {
            self
        } else {
            other
        };
        if self.warp != other.warp {
            return reached;
        }
        Self {
            position: self.position.blend(other.position, fraction),
            aim: self.aim.blend(other.aim, fraction),
            ..reached
        }
    }

    /// Rounded to the near tier's precision: 1 cm and 12-bit angles. Frames store this, so that
    /// the frame stored is the frame published.
    #[inline]
    #[must_use]
    pub fn rounded(self) -> Self {
        let centimetre = |mm: i32| mm.saturating_add(5).div_euclid(10).saturating_mul(10);
        let Position { x, y, z } = self.position;
        Self {
            position: Position::new(centimetre(x), centimetre(y), centimetre(z)),
            aim: Aim {
                yaw: self.aim.yaw.wrapping_add(8) & !15,
                pitch: self.aim.pitch.saturating_add(8) & !15,
            },
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yaw_90_faces_minus_z_and_positive_pitch_is_up() {
        let looks = |yaw, pitch, expected| {
            Aim::from_degrees(yaw, pitch)
                .direction()
                .abs_diff_eq(expected, 1e-6)
        };
        assert!(looks(0.0, 0.0, Vec3::X));
        assert!(looks(90.0, 0.0, Vec3::NEG_Z));
        assert!(looks(0.0, 90.0, Vec3::Y));
        assert_eq!(Aim::along(Vec3::Z), Aim::from_degrees(-90.0, 0.0));
    }

    #[test]
    fn yaw_blends_the_short_way_round() {
        let half =
            Aim::from_degrees(350.0, 0.0).blend(Aim::from_degrees(10.0, 0.0), Fraction(2048));
        assert_eq!(half.yaw, 0);
    }

    #[test]
    fn a_teleport_is_never_blended() {
        let before = Pose::default();
        let after = Pose {
            position: Position::new(9000, 0, 0),
            warp: 1,
            ..before
        };
        assert_eq!(before.blend(after, Fraction(4095)), before);
        assert_eq!(before.blend(after, Fraction(6000)), after);
    }
}
