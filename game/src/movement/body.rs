//! What a game keeps in its deep state and sends in its input.

use glam::{IVec3, Vec3};
use myriad_proto::{Aim, Position, fields};

use super::Tuning;

fields! {
    /// A moving capsule. It holds only integers, so it survives the network exactly.
    pub struct Body {
        /// The lowest point of the capsule. To teleport, make a new body with [`Body::at`].
        1 => pub position: Position,
        /// Millimetres a second. Y is zero on the ground.
        2 => pub(super) velocity: [i32; 3],
        /// Whether it stands on something.
        3 => pub grounded: bool,
        /// Whether it is crouched, by choice or for lack of headroom.
        4 => pub crouched: bool,
        /// Held up between slopes too steep to stand on, from where it may still jump.
        5 => pub(super) wedged: bool,
        /// How far above the feet it last touched walkable ground, in millimetres. Steps are
        /// measured from there, since a capsule on an edge hangs below that edge.
        6 => pub(super) footing: i16,
        /// What rounding left of the position, in 256ths of a millimetre. Without it, short steps
        /// would bend slow movement toward the axes.
        7 => pub(super) remainder: [i8; 3],
    }

    /// What a player asks of its body. Every value is valid.
    pub struct Controls {
        /// Along the aim's yaw, from −[`FULL`](Self::FULL) to `FULL`.
        1 => pub forward: i8,
        /// To the right, likewise. A diagonal is no faster than a straight run.
        2 => pub strafe: i8,
        /// Jumps whenever the body can.
        3 => pub jump: bool,
        /// Crouches while held.
        4 => pub crouch: bool,
        /// Where the player looks.
        5 => pub aim: Aim,
    }
}

impl Controls {
    /// A stick pushed all the way.
    pub const FULL: i8 = i8::MAX;
}

impl Body {
    /// The greatest speed, in metres a second. It bounds the work of one step.
    pub const MAX_SPEED: f32 = 1000.0;

    /// A body at rest with its feet at `position`. Its first step settles it on the ground.
    pub fn at(position: Position) -> Self {
        Self {
            position,
            ..Self::default()
        }
    }

    /// In metres a second. Y is zero on the ground, even on a slope.
    pub fn velocity(&self) -> Vec3 {
        IVec3::from(self.velocity).as_vec3() / 1000.0
    }

    /// Sets the velocity, as a blast or a jump pad does. An upward one leaves the ground.
    pub fn set_velocity(&mut self, metres_per_second: Vec3) {
        self.velocity = (metres_per_second * 1000.0).round().as_ivec3().into();
        self.grounded &= self.velocity[1] <= 0;
    }

    /// The middle of the capsule.
    pub fn center(&self, tuning: &Tuning) -> Position {
        self.position
            .offset(Vec3::Y * (tuning.height_when(self.crouched) / 2.0))
    }

    /// Where it looks and shoots from.
    pub fn eye(&self, tuning: &Tuning) -> Position {
        self.position
            .offset(Vec3::Y * (tuning.height_when(self.crouched) - tuning.eye_depth))
    }
}
