//! What a shot can hit.

use myriad_proto::glam::Vec3;
use myriad_proto::{Hitbox, Layers, Rig, RigError, Solid, Stance};

use crate::{State, TUNING};

pub(crate) const HEAD: &str = "head";

const HEAD_RADIUS: f32 = 0.15;
const TORSO_RADIUS: f32 = 0.28;
const LEG_RADIUS: f32 = 0.2;

const STANDING: u8 = 0;
/// The stance of a player who crouches.
pub const CROUCHING: u8 = 1;
/// The stance of a dead player, which has no hitboxes.
pub const DEAD: u8 = 2;

#[inline]
pub(crate) const fn stance(state: &State) -> u8 {
    match (state.health, state.body.crouched) {
        (0, _) => DEAD,
        (_, true) => CROUCHING,
        (_, false) => STANDING,
    }
}

pub(crate) fn rig() -> Result<Rig, RigError> {
    Rig::new([
        body(TUNING.height),
        body(TUNING.crouch_height),
        Stance::new(Layers::NONE, []),
    ])
}

fn body(height: f32) -> Stance {
    let up = |metres: f32| Vec3::Y * metres;
    let (neck, hips) = (height - 2.0 * HEAD_RADIUS, height * 0.45);
    let head = Solid::sphere(HEAD_RADIUS).at(up(height - HEAD_RADIUS));
    let hitboxes = [
        Hitbox::new(HEAD, head).pitching_about(up(neck)),
        Hitbox::new(
            "torso",
            Solid::capsule(up(hips), up(neck - TORSO_RADIUS), TORSO_RADIUS),
        ),
        Hitbox::new("legs", Solid::capsule(up(LEG_RADIUS), up(hips), LEG_RADIUS)),
    ];
    Stance::new(Layers::DEFAULT, hitboxes)
}
