//! The closed forms against marching along a distance field, which shares none of their algebra.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

const GRAZE_METRES: f32 = 0.002;

fn nearest_point(solid: &Solid, point: Vec3) -> Vec3 {
    let local = solid.rotation.inverse() * (point - solid.center);
    let (half, radius) = match solid.shape {
        Shape::Sphere { radius } => (Vec3::ZERO, radius),
        Shape::Capsule {
            half_height,
            radius,
        } => (Vec3::Y * half_height, radius),
        Shape::Box { half_extents } => (half_extents, 0.0),
    };
    let core = local.clamp(-half, half);
    solid.center + solid.rotation * (core + (local - core).clamp_length_max(radius))
}

fn vector(rng: &mut ChaCha8Rng, size: f32) -> Vec3 {
    Vec3::from_array(std::array::from_fn(|_| rng.random_range(-size..size)))
}

fn solid(rng: &mut ChaCha8Rng) -> Solid {
    let size = vector(rng, 1.0).abs() + 0.1;
    let solid = match rng.random_range(0..3) {
        0 => Solid::sphere(size.x),
        1 => Solid::capsule(vector(rng, 1.0), vector(rng, 1.0), size.x),
        _ => Solid::cuboid(size),
    };
    let turn = vector(rng, 3.0) * f32::from(rng.random_bool(0.7));
    solid
        .turned(Quat::from_scaled_axis(turn))
        .at(vector(rng, 1.5))
}

#[test]
fn a_cast_stops_where_a_march_first_touches() {
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    let corner = Position::new(100_000_000, 0, -100_000_000);
    let mut hits = 0;
    for case in 0..4000 {
        let (solid, radius) = (solid(rng), [0.0, 0.4][case % 2]);
        let origin = corner.offset(vector(rng, 3.0));
        let start = origin.relative_to(corner);
        let direction = match case % 5 {
            0 => Vec3::AXES[case % 3],
            _ => vector(rng, 1.5) - start,
        };
        let ray = Ray::new(origin, direction, 4.0).unwrap();
        let gap = |along: f32| {
            let point = start + ray.direction * along;
            point.distance(nearest_point(&solid, point)) - radius
        };
        let cast = ray
            .approach(corner, solid.reach() + radius)
            .and_then(|near| near.cast(&solid, radius));
        let clear = cast.map_or(4.0, |distance| distance - 0.05);
        let touched = (0..=400)
            .map(|step| step as f32 * 0.01)
            .any(|along| along <= clear && gap(along) < 1e-5 - radius.min(GRAZE_METRES));
        assert!(!touched, "case {case}: passed through");
        if let Some(distance) = cast {
            assert!(gap(distance) < GRAZE_METRES, "case {case}: stopped short");
            hits += 1;
        }
    }
    assert!((500..3000).contains(&hits), "{hits} hits");
}

#[test]
fn solids_overlap_when_alternating_projections_meet() {
    let rng = &mut ChaCha8Rng::seed_from_u64(2);
    let mut overlaps = 0;
    for case in 0..2000 {
        let (a, b) = (solid(rng), solid(rng));
        let on_a = (0..500).fold(a.center, |point, _| {
            nearest_point(&a, nearest_point(&b, point))
        });
        let gap = on_a.distance(nearest_point(&b, on_a));
        if !(1e-5..0.02).contains(&gap) {
            assert_eq!(a.overlaps(&b), gap < 1e-5, "case {case}");
            overlaps += usize::from(gap < 1e-5);
        }
    }
    assert!((400..1600).contains(&overlaps), "{overlaps} overlaps");
}

#[test]
fn bad_rays_and_shapes_are_refused() {
    let ray = |direction, length| Ray::new(Position::default(), direction, length);
    assert_eq!(ray(Vec3::ZERO, 1.0), Err(ShapeError::Direction));
    assert_eq!(ray(Vec3::NAN, 1.0), Err(ShapeError::Direction));
    assert_eq!(ray(Vec3::X, f32::NAN), Err(ShapeError::Distance));
    assert_eq!(ray(Vec3::X * 1e-30, 1.0).unwrap().direction, Vec3::X);
    for radius in [-1.0, f32::NAN, 1001.0] {
        assert_eq!(Solid::sphere(radius).validate(), Err(ShapeError::Size));
    }
}
