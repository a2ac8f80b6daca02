//! Places and directions. The world is right-handed, with Y up.

use myriad_proto::glam::Vec3;
use myriad_proto::limits::MAX_COORDINATE_MM;
use myriad_proto::{Aim, Pose, Position};

use crate::float_mode;
use crate::status::{Outcome, invalid};

/// A point in whole millimetres, within 1,000 km of the origin.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MyriadPosition {
    /// Ahead, at a yaw of zero.
    pub x: i32,
    /// Up.
    pub y: i32,
    /// To the right, at a yaw of zero.
    pub z: i32,
}

/// A direction, or an offset in metres.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct MyriadVector {
    /// Along X.
    pub x: f32,
    /// Up.
    pub y: f32,
    /// Along Z.
    pub z: f32,
}

/// A look direction, in 65,536ths of a turn.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MyriadAim {
    /// Zero faces +X, and a quarter turn faces -Z.
    pub yaw: u16,
    /// Positive is up.
    pub pitch: i16,
}

/// Where something is, and how it stands.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MyriadPose {
    /// For a player, the point between its feet.
    pub position: MyriadPosition,
    /// Where it looks.
    pub aim: MyriadAim,
    /// Which of the game's sets of hitboxes applies.
    pub stance: u8,
    /// Changes with each teleport or respawn. Poses that differ here are never blended.
    pub warp: u8,
}

/// An aim from degrees. Yaw wraps; pitch stops at straight up and straight down.
#[unsafe(no_mangle)]
pub extern "C" fn myriad_aim_from_degrees(yaw: f32, pitch: f32) -> MyriadAim {
    float_mode::with_default(|| Aim::from_degrees(yaw, pitch).into())
}

/// The aim that looks along a direction of any length.
#[unsafe(no_mangle)]
pub extern "C" fn myriad_aim_along(direction: MyriadVector) -> MyriadAim {
    float_mode::with_default(|| Aim::along(direction.into()).into())
}

/// The unit vector of an aim. Unlike `sinf` and `cosf`, it gives the same bits on every platform.
#[unsafe(no_mangle)]
pub extern "C" fn myriad_aim_direction(aim: MyriadAim) -> MyriadVector {
    float_mode::with_default(|| Aim::from(aim).direction().into())
}

impl MyriadPosition {
    pub(crate) fn checked(self, name: &str) -> Outcome<Position> {
        let (Self { x, y, z }, reach) = (self, -MAX_COORDINATE_MM..=MAX_COORDINATE_MM);
        match [x, y, z].iter().all(|mm| reach.contains(mm)) {
            true => Ok(self.into()),
            false => Err(invalid(format_args!(
                "`{name}` is over 1,000 km from the origin"
            ))),
        }
    }
}

/// Converts both ways between structs that have the same fields.
macro_rules! mirror {
    ($c:ty, $rust:ty: $($field:ident),*) => {
        mirror!(@from $c, $rust: $($field),*);
        mirror!(@from $rust, $c: $($field),*);
    };
    (@from $from:ty, $to:ty: $($field:ident),*) => {
        impl From<$from> for $to {
            #[inline]
            fn from(value: $from) -> Self {
                Self { $($field: value.$field.into()),* }
            }
        }
    };
}

mirror!(MyriadPosition, Position: x, y, z);
mirror!(MyriadAim, Aim: yaw, pitch);
mirror!(MyriadPose, Pose: position, aim, stance, warp);
mirror!(MyriadVector, Vec3: x, y, z);
