//! Rays against colliders, in `f64` and with only exactly rounded operations, since steps cast them.

use glam::{DMat3, DVec3};
use myriad_proto::{Collider, Position, Shape};

use super::{Colliders, millimetres};
use crate::level::SurfaceHit;

/// A collider in its own frame, where it is centred and upright. Lengths are metres.
pub(crate) struct Local {
    /// The frame's axes.
    pub(crate) axes: DMat3,
    shape: Shape,
    /// From the collider's centre to the origin that it was made for.
    offset: DVec3,
}

impl Local {
    pub(crate) fn new(collider: &Collider, origin: Position) -> Self {
        let apart = millimetres(origin).as_dvec3() - millimetres(collider.position).as_dvec3();
        Self {
            axes: collider.axes(),
            shape: collider.solid.shape,
            offset: apart / 1000.0 - collider.solid.center.as_dvec3(),
        }
    }

    /// For a point that is `from_origin`: whether it is inside, and the normal of the nearest
    /// surface.
    pub(crate) fn locate(&self, from_origin: DVec3) -> (bool, DVec3) {
        let point = self.axes.transpose() * (self.offset + from_origin);
        let (is_inside, normal) = match self.rod() {
            Ok((half_height, radius)) => {
                let away = point - DVec3::Y * point.y.clamp(-half_height, half_height);
                let is_inside = away.length_squared() < radius * radius;
                (is_inside, away.normalize_or(DVec3::X))
            }
            Err(half) => {
                let beyond = point.abs() - half;
                let axis = beyond.max_position();
                let normal = DVec3::AXES[axis] * 1f64.copysign(point[axis]);
                (beyond[axis] < 0.0, normal)
            }
        };
        (is_inside, self.axes * normal)
    }

    /// Its half height and radius or, if it is a box, its half extents.
    fn rod(&self) -> Result<(f64, f64), DVec3> {
        match self.shape {
            Shape::Sphere { radius } => Ok((0.0, radius.into())),
            Shape::Capsule {
                half_height,
                radius,
            } => Ok((half_height.into(), radius.into())),
            Shape::Box { half_extents } => Err(half_extents.as_dvec3()),
        }
    }

    /// How far from the origin a ray meets it, and the normal there.
    fn cast(&self, direction: DVec3) -> Option<(f64, DVec3)> {
        if let (true, normal) = self.locate(DVec3::ZERO) {
            return (normal.dot(direction) < 0.0).then_some((0.0, normal));
        }
        let [origin, along] = [self.offset, direction].map(|it| self.axes.transpose() * it);
        match self.rod() {
            Ok((half_height, radius)) => {
                let distance = enter_rod(origin, along, half_height, radius)?;
                Some((distance, self.locate(direction * distance).1))
            }
            Err(half) => {
                enter_box(origin, along, half).map(|(at, normal)| (at, self.axes * normal))
            }
        }
    }
}

/// The answer is in multiples of `along`, and is negative if the way in lies behind.
fn enter_sphere(origin: DVec3, along: DVec3, radius: f64) -> Option<f64> {
    let speed_squared = along.length_squared();
    let nearest = -origin.dot(along) / speed_squared;
    let spare = radius * radius - (origin + along * nearest).length_squared();
    (nearest > 0.0 && spare >= 0.0).then(|| nearest - (spare / speed_squared).sqrt())
}

fn enter_rod(origin: DVec3, along: DVec3, half_height: f64, radius: f64) -> Option<f64> {
    let side = enter_sphere(origin.with_y(0.0), along.with_y(0.0), radius)
        .filter(|&at| (origin.y + along.y * at.max(0.0)).abs() <= half_height);
    let end = |height: f64| enter_sphere(origin - DVec3::Y * height, along, radius);
    let ways_in = [side, end(half_height), end(-half_height)];
    Some(ways_in.into_iter().flatten().reduce(f64::min)?.max(0.0))
}

fn enter_box(origin: DVec3, along: DVec3, half: DVec3) -> Option<(f64, DVec3)> {
    let (mut entry, mut exit, mut normal) = (f64::MIN, f64::MAX, DVec3::ZERO);
    for axis in 0..3 {
        if along[axis] == 0.0 {
            if origin[axis].abs() > half[axis] {
                return None;
            }
            continue;
        }
        let face = half[axis].copysign(along[axis]);
        let crossing = (-face - origin[axis]) / along[axis];
        if crossing > entry {
            (entry, normal) = (crossing, DVec3::AXES[axis] * -1f64.copysign(along[axis]));
        }
        exit = exit.min((face - origin[axis]) / along[axis]);
    }
    (0.0 <= entry && entry <= exit).then_some((entry, normal))
}

impl Colliders {
    /// The first of the colliders that `counts`, within `max_distance` metres along `direction`.
    /// Of two that are as near, it is the one with the lower id.
    pub(crate) fn raycast(
        &self,
        origin: Position,
        direction: DVec3,
        max_distance: f64,
        counts: impl Fn(&Collider) -> bool,
    ) -> Option<SurfaceHit> {
        let direction = direction.try_normalize().filter(|_| max_distance >= 0.0)?;
        let way = direction * max_distance.min(f32::MAX.into()) * 1000.0;
        let mut first = None;
        let bounds = (way.min(DVec3::ZERO), way.max(DVec3::ZERO));
        self.within(origin, bounds, |collider, _| {
            if counts(collider)
                && let Some((distance, normal)) = Local::new(collider, origin).cast(direction)
                && distance <= max_distance
                && first.is_none_or(|(rank, _)| (distance, collider.id) < rank)
            {
                first = Some(((distance, collider.id), normal));
            }
        });
        let ((distance, id), normal) = first?;
        Some(SurfaceHit {
            distance: distance as f32,
            position: origin.offset((direction * distance).as_vec3()),
            normal: normal.as_vec3(),
            object: Some(id),
        })
    }
}
