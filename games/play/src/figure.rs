//! Players, rifles and tracers, made of boxes so that one instanced draw shows them all.

use myriad_proto::glam::{Mat3, Quat, Vec3, vec3};
use myriad_proto::{EntityId, Pose};
use myriad_shooter::{CROUCHING, DEAD, TUNING};

use crate::camera::Camera;

/// A player who is fewer pixels tall than this is one box.
const DETAIL_PIXELS: f32 = 14.0;
const STEEL: Vec3 = vec3(0.17, 0.18, 0.21);
const SHIRTS: [Vec3; 6] = [
    vec3(0.95, 0.25, 0.20),
    vec3(1.00, 0.58, 0.10),
    vec3(0.20, 0.45, 1.00),
    vec3(0.85, 0.25, 0.80),
    vec3(1.00, 0.85, 0.15),
    vec3(0.10, 0.80, 0.90),
];

/// One instance of the unit cube, in metres from the eye.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cuboid {
    pub(crate) centre: Vec3,
    /// From the centre to three faces.
    pub(crate) half_axes: Mat3,
    pub(crate) colour: Vec3,
    /// One for something that shines by itself.
    pub(crate) glow: f32,
}

/// A frame of reference: X ahead, Y up and Z to the right.
#[derive(Clone, Copy)]
struct Joint(Vec3, Mat3);

impl Joint {
    fn at(self, offset: Vec3) -> Self {
        Self(self.0 + self.1 * offset, self.1)
    }

    fn pitched(self, radians: f32) -> Self {
        Self(self.0, self.1 * Mat3::from_rotation_z(radians))
    }

    fn cuboid(self, centre: [f32; 3], half: [f32; 3], colour: Vec3) -> Cuboid {
        Cuboid {
            centre: self.at(centre.into()).0,
            half_axes: self.1 * Mat3::from_diagonal(half.into()),
            colour,
            glow: 0.0,
        }
    }
}

/// Adds a player, unless it is off screen. Returns whether it did.
pub(crate) fn player(out: &mut Vec<Cuboid>, camera: &Camera, id: EntityId, pose: Pose) -> bool {
    let feet = pose.position.relative_to(camera.eye);
    if !camera.sees(feet, TUNING.height) {
        return false;
    }
    let height = TUNING.height_when(pose.stance == CROUCHING);
    let (shirt, pixel) = (
        SHIRTS[id.0 as usize % SHIRTS.len()],
        camera.pixel_at(feet.length()),
    );
    if TUNING.height < DETAIL_PIXELS * pixel {
        let height = if pose.stance == DEAD { 0.3 } else { height };
        // Thinner than a pixel, it would flicker.
        let half = vec3(0.25, height / 2.0, 0.25).max(Vec3::splat(pixel * 0.7));
        let body = Joint(feet, Mat3::IDENTITY).cuboid([0.0, half.y, 0.0], half.into(), shirt);
        out.push(Cuboid { glow: 0.5, ..body });
        return true;
    }
    let (yaw, pitch) = pose.aim.to_degrees();
    let root = Joint(feet, Mat3::from_rotation_y(yaw.to_radians()));
    if pose.stance == DEAD {
        let fallen = root.at(vec3(0.9, 0.12, 0.0)).pitched(90f32.to_radians());
        limbs(out, fallen, height, (0.0, -1.5), shirt * 0.45);
    } else {
        // The stride follows the ground covered, so a figure needs no memory.
        let place = pose.position.to_metres();
        let stride = (place.x * 1.7).sin() + (place.z * 1.7).sin();
        limbs(
            out,
            root,
            height,
            (stride as f32 * 0.25, pitch.to_radians()),
            shirt,
        );
    }
    true
}

fn limbs(
    out: &mut Vec<Cuboid>,
    root: Joint,
    height: f32,
    (stride, pitch): (f32, f32),
    shirt: Vec3,
) {
    let (hips, neck) = (height * 0.45, height - 0.3);
    let chest = (neck - hips) / 2.0;
    out.push(root.cuboid([0.0, hips + chest, 0.0], [0.15, chest, 0.23], shirt));
    let shoulders = root.at(Vec3::Y * (neck - 0.14)).pitched(pitch);
    for side in [-1.0, 1.0] {
        let (leg, half) = (root.at(Vec3::Y * hips).pitched(stride * side), hips / 2.0);
        out.push(leg.cuboid(
            [0.0, -half, 0.11 * side],
            [0.1, half, 0.09],
            STEEL + shirt * 0.15,
        ));
        out.push(shoulders.cuboid([0.14, 0.0, 0.27 * side], [0.22, 0.06, 0.055], shirt * 0.8));
    }
    out.push(shoulders.cuboid([0.5, 0.05, 0.18], [0.36, 0.045, 0.03], STEEL));
    let head = root.at(Vec3::Y * neck).pitched(pitch * 0.6);
    out.push(head.cuboid([0.0, 0.15, 0.0], [0.13, 0.14, 0.125], vec3(0.9, 0.88, 0.82)));
    out.push(head.cuboid([0.09, 0.17, 0.0], [0.05, 0.04, 0.11], STEEL));
}

/// Where the player's own shots seem to start, from the eye.
pub(crate) const MUZZLE: Vec3 = vec3(1.15, -0.2, 0.24);

/// The player's own rifle. `kick` and `lowered` run from zero to one.
pub(crate) fn rifle(out: &mut Vec<Cuboid>, camera: &Camera, kick: f32, lowered: f32) {
    let grip = Joint(Vec3::ZERO, camera.axes).at(vec3(0.6 - 0.04 * kick, -0.22, MUZZLE.z));
    let grip = grip.at(Vec3::Y * -0.16 * lowered);
    let grip = grip.pitched(0.04 * kick - 0.15 * lowered);
    out.extend([
        grip.cuboid([-0.1, 0.0, 0.0], [0.3, 0.035, 0.024], STEEL * 1.7),
        grip.cuboid([0.27, 0.01, 0.0], [0.09, 0.027, 0.021], SHIRTS[1] * 0.8),
        grip.cuboid([0.44, 0.022, 0.0], [0.1, 0.009, 0.009], STEEL),
        grip.cuboid([0.05, 0.042, 0.0], [0.11, 0.007, 0.01], STEEL),
        grip.cuboid([0.33, 0.05, 0.0], [0.006, 0.016, 0.004], STEEL),
        grip.cuboid([0.12, -0.09, 0.0], [0.035, 0.065, 0.016], STEEL),
    ]);
    if kick > 0.5 {
        let flash = grip.cuboid([0.6, 0.022, 0.0], [0.06, 0.028, 0.028], vec3(1.0, 0.9, 0.5));
        out.push(Cuboid { glow: 1.0, ..flash });
    }
}

/// A shining line between two points.
pub(crate) fn streak(from: Vec3, to: Vec3, half_width: f32) -> Option<Cuboid> {
    let (way, length) = ((to - from).try_normalize()?, from.distance(to));
    let along = Joint(from, Mat3::from_quat(Quat::from_rotation_arc(Vec3::X, way)));
    let half = [length / 2.0, half_width, half_width];
    let line = along.cuboid([length / 2.0, 0.0, 0.0], half, vec3(1.0, 0.93, 0.6));
    Some(Cuboid { glow: 1.0, ..line })
}

#[cfg(test)]
mod tests {
    use myriad_proto::glam::Vec2;
    use myriad_proto::{Aim, Position};

    use super::*;

    /// The boxes of a player who stands `metres` along X, and the height of its crown.
    fn drawn(metres: i32, stance: u8) -> (usize, f32) {
        let far_corner = Position::new(99_000_000, 0, 99_000_000);
        let camera = Camera::new(far_corner, Aim::default(), Vec2::new(1280.0, 720.0));
        let position = far_corner.offset(Vec3::X * metres as f32);
        let (mut out, pose) = (
            Vec::new(),
            Pose {
                position,
                stance,
                ..Pose::default()
            },
        );
        player(&mut out, &camera, EntityId(1), pose);
        let top = |part: &Cuboid| part.centre.y + part.half_axes.row(1).abs().element_sum();
        (
            out.len(),
            (out.iter().map(top).fold(0.0, f32::max) * 10.0).round() / 10.0,
        )
    }

    #[test]
    fn a_figure_is_as_tall_as_its_hitboxes_and_is_one_box_far_off_and_none_behind() {
        assert_eq!([drawn(10, 0), drawn(10, CROUCHING)], [(8, 1.8), (8, 1.2)]);
        assert!(drawn(10, DEAD).1 < 0.5);
        assert_eq!([drawn(300, 0), drawn(-10, 0)], [(1, 1.8), (0, 0.0)]);
    }
}
