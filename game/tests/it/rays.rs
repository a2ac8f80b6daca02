//! Rays and probes.

use glam::{DVec3, Vec3};
use myriad_game::level::{Level, Mesh, Probe};
use myriad_proto::Grid;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::scene::{Scene, at, data_path, real_level};

#[test]
fn a_triangle_is_hit_from_either_side_and_only_within_range() {
    let level = Scene::floor().level();
    for side in [1.0, -1.0] {
        let (origin, way) = (
            at(0.0, 4.0 * f64::from(side), 1.0),
            Vec3::new(6.0, -8.0 * side, 0.0),
        );
        let hit = level.raycast(origin, way, 5.001).unwrap();
        assert_eq!(
            (hit.distance, hit.position, hit.normal),
            (5.0, at(3.0, 0.0, 1.0), Vec3::Y * side)
        );
        assert_eq!(level.raycast(origin, way, 4.999), None);
        assert_eq!(level.raycast(origin, -way, f32::INFINITY), None);
    }
}

#[test]
fn a_ray_that_is_not_a_ray_misses() {
    let generated = Level::generate(1, &Grid::new([-50.0, -50.0], 100.0, 1, 1).unwrap());
    for level in [Scene::floor().level(), generated] {
        let (origin, way) = (DVec3::Y * 50.0, DVec3::NEG_Y);
        assert!(level.raycast_exact(origin, way, 99.0).is_some());
        for bad in [DVec3::NAN, DVec3::INFINITY] {
            assert_eq!(level.raycast_exact(bad, way, 99.0), None);
            assert_eq!(level.raycast_exact(origin, bad, 99.0), None);
        }
        assert_eq!(level.raycast_exact(origin, DVec3::ZERO, 99.0), None);
        assert_eq!(level.raycast_exact(origin, way, f64::NAN), None);
        assert_eq!(level.raycast_exact(origin, way, -1.0), None);
    }
}

#[test]
fn no_ray_slips_through_a_seam_and_none_hits_a_triangle_of_no_area() {
    let offset = DVec3::new(90_000.1, 0.3, -70_000.7);
    let sliver = [
        [-9.0, 1.0, 0.0],
        [0.0, 1.0, 0.0],
        [9.0, 1.0, 0.0],
        [9.0, 1.0, 0.0],
    ];
    let level = Scene::floor()
        .subdivided(3)
        .quad(sliver)
        .moved(offset)
        .level();
    let eye = offset + DVec3::new(0.0, 2.0, 0.0);
    for n in -79..80 {
        for target in [DVec3::X, DVec3::Z, DVec3::new(1.0, 0.0, 1.0)] {
            let way = offset + target * f64::from(n) * 0.625 - eye;
            let distance = level.raycast_exact(eye, way, f64::INFINITY).unwrap();
            assert!((distance - way.length()).abs() < 1e-6);
        }
    }
}

#[test]
fn rays_over_the_generated_world_agree_with_one_mesh_of_its_triangles() {
    let tiled = Level::generate(9, &Grid::new([-200.0, 70.0], 128.0, 3, 2).unwrap());
    let vertices: Vec<_> = tiled.triangles().flatten().collect();
    let triangles = (0..tiled.triangle_count() as u32).map(|n| [3 * n, 3 * n + 1, 3 * n + 2]);
    let whole = Level::from_mesh(
        Mesh::new(vertices, triangles.collect()).unwrap(),
        Vec::new(),
    );
    let random = &mut ChaCha8Rng::seed_from_u64(1);
    let mut draw = || {
        DVec3::from([-300.0..300.0, 0.0..20.0, 0.0..400.0].map(|range| random.random_range(range)))
    };
    let mut hits = 0;
    for round in 0..20_000 {
        let origin = draw();
        let mut way = draw() - origin;
        if round % 4 < 3 {
            way[round % 4] = 0.0;
        }
        let [found, expected] =
            [&tiled, &whole].map(|level| level.raycast_exact(origin, way, 300.0));
        assert!(
            (found.unwrap_or(-1.0) - expected.unwrap_or(-1.0)).abs() < 1e-6,
            "{origin} {way}"
        );
        hits += usize::from(found.is_some());
    }
    assert!(hits > 2000);
}

#[test]
fn a_probe_tells_ground_from_beneath_from_void() {
    let level = Scene::floor().level();
    for height in [0.0, 7.0] {
        let Probe::Ground(hit) = level.probe(at(1.0, height, 2.0)) else {
            panic!("no ground from {height} m");
        };
        assert_eq!(hit.position, at(1.0, 0.0, 2.0));
        assert!((f64::from(hit.distance) - height).abs() < 1e-5);
    }
    assert_eq!(level.probe(at(1.0, -0.5, 2.0)), Probe::Beneath);
    assert_eq!(level.probe(at(51.0, -0.5, 2.0)), Probe::Void);
    assert!(level.blocks(at(1.0, 1.0, 2.0), at(1.0, -0.5, 2.0)));
    assert!(!level.blocks(at(49.9, 1.0, 2.0), at(51.0, -0.5, 2.0)));
}

#[test]
#[ignore = "needs ../shared/data"]
fn rays_through_the_real_levels_agree_with_trimesh_to_a_millimetre() {
    for (level, rays) in [("zdm2.glb", "zdm2"), ("dungeon.obj", "dungeon")] {
        let level = real_level(level);
        let rows = std::fs::read_to_string(data_path(&format!("rays/{rays}_rays.csv"))).unwrap();
        assert_eq!(rows.lines().count(), 1001);
        for row in rows.lines().skip(1) {
            let numbers: Vec<f64> = row
                .split(',')
                .map(|text| text.parse().unwrap_or(-1.0))
                .collect();
            let (origin, way) = (
                DVec3::from_slice(&numbers),
                DVec3::from_slice(&numbers[3..]),
            );
            let found = level.raycast_exact(origin, way, f64::INFINITY);
            assert!(
                (found.unwrap_or(-1.0) - numbers[6]).abs() < 0.001,
                "{row}: {found:?}"
            );
        }
    }
}
