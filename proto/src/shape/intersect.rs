//! The closed-form tests. Each works in the solid's own frame, where it is centred and upright.

use glam::{Mat3, Vec3};

use super::{Shape, Solid};

/// How far a sphere of `radius` travels from `origin` before it touches `solid`.
#[inline]
pub(super) fn cast(solid: &Solid, origin: Vec3, direction: Vec3, radius: f32) -> Option<f32> {
    let origin = origin - solid.center;
    let upright = |vector: Vec3| solid.rotation.conjugate() * vector;
    match solid.shape {
        Shape::Sphere { radius: own } => sphere(origin, direction, own + radius),
        Shape::Capsule {
            half_height,
            radius: own,
        } => capsule(
            upright(origin),
            upright(direction),
            half_height,
            own + radius,
        ),
        Shape::Box { half_extents } => {
            rounded_box(upright(origin), upright(direction), half_extents, radius)
        }
    }
}

/// `direction` may have any length; the answer is in multiples of it.
#[inline]
fn sphere(origin: Vec3, direction: Vec3, radius: f32) -> Option<f32> {
    if origin.length_squared() <= radius * radius {
        return Some(0.0);
    }
    let speed_squared = direction.length_squared();
    let nearest = -origin.dot(direction) / speed_squared;
    let spare = radius * radius - (origin + direction * nearest).length_squared();
    (nearest >= 0.0 && spare >= 0.0).then(|| (nearest - (spare / speed_squared).sqrt()).max(0.0))
}

/// Where the ray enters the endless cylinder decides which of the three parts it can hit first.
#[inline]
fn capsule(origin: Vec3, direction: Vec3, half_height: f32, radius: f32) -> Option<f32> {
    let entry = sphere(origin.with_y(0.0), direction.with_y(0.0), radius)?;
    let height = origin.y + direction.y * entry;
    if height.abs() <= half_height {
        return Some(entry);
    }
    let end = Vec3::Y * half_height.copysign(height);
    sphere(origin - end, direction, radius)
}

#[inline]
fn sharp_box(origin: Vec3, direction: Vec3, half: Vec3) -> Option<f32> {
    let (mut entry, mut exit) = (0.0f32, f32::INFINITY);
    for axis in 0..3 {
        if direction[axis] == 0.0 {
            if origin[axis].abs() > half[axis] {
                return None;
            }
            continue;
        }
        let face = half[axis].copysign(direction[axis]);
        entry = entry.max((-face - origin[axis]) / direction[axis]);
        exit = exit.min((face - origin[axis]) / direction[axis]);
    }
    (entry <= exit).then_some(entry)
}

/// A box grown by `radius` is three longer boxes and a capsule along each edge.
fn rounded_box(origin: Vec3, direction: Vec3, half: Vec3, radius: f32) -> Option<f32> {
    let bound = sharp_box(origin, direction, half + radius)?;
    if radius == 0.0 {
        return Some(bound);
    }
    let mut first = f32::INFINITY;
    for axis in 0..3 {
        let roll = |v: Vec3| Vec3::new(v[(axis + 2) % 3], v[axis], v[(axis + 1) % 3]);
        let (origin, direction, half) = (roll(origin), roll(direction), roll(half));
        let face = sharp_box(origin, direction, half + Vec3::Y * radius);
        let edges = [(1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (-1.0, -1.0)].map(|(x, z)| {
            let edge = half * Vec3::new(x, 0.0, z);
            capsule(origin - edge, direction, half.y, radius)
        });
        first = edges
            .into_iter()
            .chain([face])
            .flatten()
            .fold(first, f32::min);
    }
    first.is_finite().then_some(first)
}

/// A sphere or a capsule is a sphere swept along a segment, so its overlap is a short cast.
pub(super) fn overlap(a: &Solid, b: &Solid) -> bool {
    let swept = |half_height: f32, radius: f32| {
        let axis = a.rotation * Vec3::Y;
        cast(b, a.center - axis * half_height, axis, radius)
            .is_some_and(|distance| distance <= 2.0 * half_height)
    };
    match (a.shape, b.shape) {
        (Shape::Sphere { radius }, _) => swept(0.0, radius),
        (
            Shape::Capsule {
                half_height,
                radius,
            },
            _,
        ) => swept(half_height, radius),
        (Shape::Box { half_extents: own }, Shape::Box { half_extents }) => {
            boxes_overlap(a, own, b, half_extents)
        }
        (Shape::Box { .. }, _) => overlap(b, a),
    }
}

/// Two boxes are apart exactly when a face normal or a product of two edges separates them.
fn boxes_overlap(a: &Solid, a_half: Vec3, b: &Solid, b_half: Vec3) -> bool {
    let b_axes = Mat3::from_quat(a.rotation.conjugate() * b.rotation);
    let between = a.rotation.conjugate() * (b.center - a.center);
    let separates = |axis: Vec3| {
        let extents = axis.abs().dot(a_half) + (b_axes.transpose() * axis).abs().dot(b_half);
        between.dot(axis).abs() > extents
    };
    !(0..3).any(|i| {
        separates(Vec3::AXES[i])
            || separates(b_axes.col(i))
            || (0..3).any(|j| separates(Vec3::AXES[i].cross(b_axes.col(j))))
    })
}
