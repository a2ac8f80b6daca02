//! Hitboxes as data, so that a screen and a rewind test the very same shapes.

use std::f32::consts::PI;

use glam::{Quat, Vec3};
use serde::{Deserialize, Serialize};

use crate::{Aim, Layers, Pose, Ray, Shape, ShapeError, Solid};

/// The most stances in a rig.
pub const MAX_STANCES: usize = 256;
/// The most hitboxes in a stance.
pub const MAX_HITBOXES: usize = 64;
/// The longest name of a hitbox.
pub const MAX_HITBOX_NAME_BYTES: usize = 32;
/// How far a hitbox may reach from its entity's position.
pub const MAX_RIG_REACH_METRES: f32 = 32.0;

/// Why stances make no rig.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RigError {
    /// Too many stances or hitboxes.
    #[error("a rig has at most {MAX_STANCES} stances of at most {MAX_HITBOXES} hitboxes each")]
    TooMany,
    /// A name that is empty or too long.
    #[error("hitbox name `{0}` must have from 1 to {MAX_HITBOX_NAME_BYTES} bytes")]
    Name(String),
    /// A shape that is not valid.
    #[error("hitbox `{0}`: {1}")]
    Shape(String, ShapeError),
    /// A hitbox too far from its entity.
    #[error("hitbox `{0}` must stay within {MAX_RIG_REACH_METRES} m of its entity's position")]
    Reach(String),
}

impl Aim {
    /// The rotation that takes +X to the direction looked along, with no roll.
    pub fn rotation(self) -> Quat {
        yaw_rotation(self) * pitch_rotation(self)
    }
}

fn yaw_rotation(aim: Aim) -> Quat {
    let (sin, cos) = libm::sincosf(f32::from(aim.yaw) * (PI / 65_536.0));
    Quat::from_xyzw(0.0, sin, 0.0, cos)
}

fn pitch_rotation(aim: Aim) -> Quat {
    let (sin, cos) = libm::sincosf(f32::from(aim.pitch) * (PI / 65_536.0));
    Quat::from_xyzw(0.0, 0.0, sin, cos)
}

/// A named part of a body. In its entity's frame +X is forward, +Y up and +Z to the right.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hitbox {
    name: String,
    solid: Solid,
    pivot: Option<Vec3>,
}

impl Hitbox {
    /// A hitbox that follows its entity's position and yaw.
    pub fn new(name: impl Into<String>, solid: Solid) -> Self {
        Self {
            name: name.into(),
            solid,
            pivot: None,
        }
    }

    /// Makes it follow pitch too, swinging about `pivot` as a head does about the neck.
    #[must_use]
    pub fn pitching_about(self, pivot: Vec3) -> Self {
        Self {
            pivot: Some(pivot),
            ..self
        }
    }

    /// What the game calls it.
    pub fn name(&self) -> &str {
        &self.name
    }

    fn reach(&self) -> f32 {
        let pivot = self.pivot.unwrap_or_default();
        pivot.length() + self.solid.at(self.solid.center - pivot).reach()
    }

    fn girth(&self) -> f32 {
        let level = |point: Vec3| point.with_y(0.0).length();
        let Solid {
            shape,
            center,
            rotation,
        } = self.solid;
        let girth = match (self.pivot, shape) {
            (Some(pivot), _) => level(pivot) + self.solid.at(center - pivot).reach(),
            (
                None,
                Shape::Capsule {
                    half_height,
                    radius,
                },
            ) => level(center) + level(rotation * Vec3::Y * half_height) + radius,
            (None, _) => level(center) + self.solid.at(Vec3::ZERO).reach(),
        };
        // A rotation need not be exactly a unit quaternion, and a capsule's length magnifies that.
        girth + self.reach() * 0.005
    }

    fn validate(&self) -> Result<(), RigError> {
        let name = || self.name.clone();
        if !(1..=MAX_HITBOX_NAME_BYTES).contains(&self.name.len()) {
            return Err(RigError::Name(name()));
        }
        let checked = self.solid.validate();
        checked.map_err(|error| RigError::Shape(name(), error))?;
        let near = self.reach() <= MAX_RIG_REACH_METRES;
        near.then_some(()).ok_or_else(|| RigError::Reach(name()))
    }
}

/// One way to hold a body, such as standing or crouching. A dead one may have no hitboxes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stance {
    layers: Layers,
    hitboxes: Vec<Hitbox>,
}

impl Stance {
    /// A stance that queries on `layers` can see.
    pub fn new(layers: Layers, hitboxes: impl IntoIterator<Item = Hitbox>) -> Self {
        Self {
            layers,
            hitboxes: hitboxes.into_iter().collect(),
        }
    }
}

/// Where a ray met a body.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct RigHit {
    /// Metres along the ray; zero if it began inside.
    pub distance: f32,
    /// The hitbox's place in its stance.
    pub hitbox: u8,
}

/// A game's stances. [`Pose::stance`] picks one; a number beyond them has no hitboxes.
///
/// ```
/// use myriad_proto::glam::Vec3;
/// use myriad_proto::{Hitbox, Layers, Pose, Position, Ray, Rig, Solid, Stance};
///
/// let body = Hitbox::new("body", Solid::capsule(Vec3::Y * 0.3, Vec3::Y * 1.2, 0.3));
/// let head = Hitbox::new("head", Solid::sphere(0.15).at(Vec3::Y * 1.65));
/// let standing = Stance::new(Layers::DEFAULT, [body, head.pitching_about(Vec3::Y * 1.5)]);
/// let rig = Rig::new([standing, Stance::new(Layers::NONE, [])])?;
///
/// let ray = Ray::new(Position::new(-10_000, 1650, 0), Vec3::X, 100.0)?;
/// let hit = rig.raycast(Pose::default(), &ray).unwrap();
/// assert_eq!(rig.hitbox_name(0, hit.hitbox), Some("head"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Stance>", into = "Vec<Stance>")]
pub struct Rig {
    stances: Vec<Stance>,
    reach: f32,
    girth: f32,
}

impl Rig {
    /// Checks counts, names and shapes. Stances are numbered from zero, in the order given.
    pub fn new(stances: impl IntoIterator<Item = Stance>) -> Result<Self, RigError> {
        let stances: Vec<Stance> = stances.into_iter().collect();
        let crowded = |stance: &Stance| stance.hitboxes.len() > MAX_HITBOXES;
        if stances.len() > MAX_STANCES || stances.iter().any(crowded) {
            return Err(RigError::TooMany);
        }
        let hitboxes = || stances.iter().flat_map(|stance| &stance.hitboxes);
        hitboxes().try_for_each(Hitbox::validate)?;
        let reach = hitboxes().map(Hitbox::reach).fold(0.0, f32::max);
        let girth = hitboxes().map(Hitbox::girth).fold(0.0, f32::max);
        Ok(Self {
            stances,
            reach,
            girth,
        })
    }

    /// How far from its position any hitbox of any pose can be, in metres.
    pub fn reach(&self) -> f32 {
        self.reach
    }

    /// How far from the upright line through its position any hitbox of any pose can be, in metres.
    #[doc(hidden)]
    pub fn girth(&self) -> f32 {
        self.girth
    }

    /// How many stances it has.
    pub fn stances(&self) -> usize {
        self.stances.len()
    }

    /// The first stance that both rigs have, and have differently.
    #[doc(hidden)]
    pub fn first_difference(&self, other: &Self) -> Option<usize> {
        (self.stances.iter().zip(&other.stances)).position(|(ours, theirs)| ours != theirs)
    }

    /// The layers of a stance.
    #[inline]
    pub fn layers(&self, stance: u8) -> Layers {
        let stance = self.stances.get(usize::from(stance));
        stance.map_or(Layers::DEFAULT, |stance| stance.layers)
    }

    /// The hitboxes of a stance.
    #[inline]
    pub fn hitboxes(&self, stance: u8) -> &[Hitbox] {
        let stance = self.stances.get(usize::from(stance));
        stance.map_or(&[], |stance| &stance.hitboxes)
    }

    /// The name of a hitbox that was hit.
    pub fn hitbox_name(&self, stance: u8, hitbox: u8) -> Option<&str> {
        let hitbox = self.hitboxes(stance).get(usize::from(hitbox));
        hitbox.map(Hitbox::name)
    }

    /// The hitboxes as `pose` holds them, in order, relative to its position.
    #[inline]
    pub fn solids(&self, pose: Pose) -> impl Iterator<Item = Solid> {
        let (yaw, pitch) = (yaw_rotation(pose.aim), pitch_rotation(pose.aim));
        self.hitboxes(pose.stance).iter().map(move |hitbox| {
            let pitched = hitbox.pivot.map_or(hitbox.solid, |pivot| {
                let swung = hitbox.solid.at(hitbox.solid.center - pivot).turned(pitch);
                swung.at(swung.center + pivot)
            });
            pitched.turned(yaw)
        })
    }

    /// The first hitbox that `ray` meets on a body in `pose`.
    #[inline]
    pub fn raycast(&self, pose: Pose, ray: &Ray) -> Option<RigHit> {
        self.sphere_cast(pose, ray, 0.0)
    }

    /// The first hitbox that a sphere touches as it travels along `ray`.
    pub fn sphere_cast(&self, pose: Pose, ray: &Ray, radius: f32) -> Option<RigHit> {
        let near = ray.approach(pose.position, self.reach + radius)?;
        self.solids(pose)
            .zip(0..)
            .filter_map(|(solid, hitbox)| {
                let distance = near.cast(&solid, radius)?;
                Some(RigHit { distance, hitbox })
            })
            .min_by(|a, b| a.distance.total_cmp(&b.distance))
    }
}

impl TryFrom<Vec<Stance>> for Rig {
    type Error = RigError;

    fn try_from(stances: Vec<Stance>) -> Result<Self, RigError> {
        Self::new(stances)
    }
}

impl From<Rig> for Vec<Stance> {
    fn from(rig: Rig) -> Self {
        rig.stances
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Position;

    #[test]
    fn a_head_swings_forward_when_its_owner_looks_down() {
        let head = Hitbox::new("head", Solid::sphere(0.1).at(Vec3::Y * 2.0));
        let stance = Stance::new(Layers::DEFAULT, [head.pitching_about(Vec3::Y * 1.5)]);
        let rig = Rig::new([stance]).unwrap();
        let pose = Pose {
            aim: Aim::from_degrees(90.0, -90.0),
            ..Pose::default()
        };
        let from_above = |z| Ray::new(Position::new(0, 10_000, z), Vec3::NEG_Y, 20.0).unwrap();
        let hit = rig.raycast(pose, &from_above(-500)).unwrap();
        assert!((hit.distance - 8.4).abs() < 1e-4);
        assert_eq!(rig.raycast(pose, &from_above(0)), None);
        assert_eq!(
            rig.raycast(Pose { stance: 1, ..pose }, &from_above(-500)),
            None
        );
    }

    #[test]
    fn a_bad_hitbox_is_named() {
        let far = Hitbox::new("tail", Solid::sphere(1.0).at(Vec3::X * 40.0));
        let rig = Rig::new([Stance::new(Layers::DEFAULT, [far])]);
        assert_eq!(rig, Err(RigError::Reach("tail".into())));
    }
}
