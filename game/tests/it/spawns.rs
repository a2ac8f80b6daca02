//! Where players start, and what makes two levels the same.

use glam::DVec3;
use myriad_game::Territory;
use myriad_game::level::{Level, Mesh, Probe};
use myriad_proto::{CellId, Grid, Position};

use crate::scene::{Scene, at, real_level};

fn spawns(level: &Level, count: u64) -> impl Iterator<Item = DVec3> {
    (0..count).map(|random| level.spawn(random).to_metres())
}

#[test]
fn spawns_avoid_roofs_sealed_boxes_and_the_skybox() {
    let hall = Scene::default()
        .block([0.0, 0.0, 0.0], [30.0, 6.0, 20.0])
        .block([5.0, 0.0, 5.0], [10.0, 3.0, 10.0])
        .subdivided(2);
    let level = hall.block([-900.0; 3], [900.0; 3]).level();
    let mut quarters = [0; 4];
    for spot in spawns(&level, 1000) {
        let within = |x: std::ops::Range<f64>, z: std::ops::Range<f64>| {
            x.contains(&spot.x) && z.contains(&spot.z)
        };
        assert!(
            spot.y == 0.001 && within(0.35..29.65, 0.35..19.65),
            "{spot}"
        );
        assert!(!within(4.75..10.25, 4.75..10.25), "{spot}");
        quarters[usize::from(spot.x > 15.0) + 2 * usize::from(spot.z > 10.0)] += 1;
    }
    assert!(quarters.iter().all(|&count| count > 150), "{quarters:?}");
}

#[test]
fn open_ground_is_preferred_to_the_inside_of_a_crate() {
    let level = Scene::floor()
        .block([0.0, -0.1, 0.0], [12.0, 3.0, 12.0])
        .level();
    for spot in spawns(&level, 1000) {
        assert!(
            spot.y == 0.001 && (spot - 6.0).with_y(0.0).abs().max_element() > 6.0,
            "{spot}"
        );
    }
}

#[test]
fn given_spawns_are_all_used_and_a_level_with_no_ground_has_none() {
    let points = vec![at(1.0, 0.0, 1.0), at(-7.0, 3.0, 2.0)];
    let level = Level::from_mesh(Scene::floor().mesh(), points.clone());
    let picked: Vec<_> = (0..20).map(|random| level.spawn(random)).collect();
    assert!(picked.iter().all(|spot| points.contains(spot)));
    assert!(points.iter().all(|point| picked.contains(point)));

    let wall = Scene::default().wall([0.0, 0.0], [4.0, 0.0]).level();
    assert_eq!((wall.spawn_count(), wall.spawn(1)), (0, at(2.0, 3.0, 0.0)));
}

#[test]
fn the_generated_world_spreads_players_evenly_on_open_ground_at_any_size() {
    for cell_metres in [4.0, 1000.0, 25_000.0] {
        let grid = Grid::new([-500.0, 12.5], cell_metres, 4, 2).unwrap();
        let level = Level::generate(2, &grid);
        let mut cells = [0; 8];
        for spot in (0..4000).map(|random| level.spawn(random)) {
            assert!(matches!(level.probe(spot), Probe::Ground(hit) if hit.distance < 0.003));
            assert_eq!(level.raycast(spot, glam::Vec3::Y, 99.0), None);
            cells[grid.cell_of(spot).0 as usize] += 1;
        }
        assert!(
            cells.iter().all(|count| (400..600).contains(count)),
            "{cells:?}"
        );
    }
}

#[test]
fn the_digest_changes_with_a_millimetre_a_seed_or_the_grid() {
    let floor = |lift| Scene::floor().moved(DVec3::Y * lift).level().digest();
    let world =
        |seed, rows| Level::generate(seed, &Grid::new([0.0; 2], 99.0, 1, rows).unwrap()).digest();
    assert_eq!((floor(0.0), world(1, 1)), (floor(1e-9), world(1, 1)));
    assert_ne!(floor(0.0), floor(0.001));
    assert_ne!(world(1, 1), world(2, 1));
    assert_ne!(world(1, 1), world(1, 2));
}

#[test]
#[ignore = "needs ../shared/data"]
fn spawns_in_the_real_levels_are_on_the_floors_that_people_play_on() {
    // The heights of those floors, read from drawings of the meshes. The arena lies inside a closed
    // block with a flat base at −12 m and roofs from 9 m; the dungeon's vaults start above its walls.
    for (name, floors) in [("zdm2.glb", -9.0..2.0), ("dungeon.obj", -0.1..20.0)] {
        let level = real_level(name);
        let walls_around = |spot: DVec3| {
            let eye = spot + DVec3::Y * 1.6;
            let ways = [DVec3::X, DVec3::Z, DVec3::NEG_X, DVec3::NEG_Z].into_iter();
            ways.filter_map(|way| level.raycast_exact(eye, way, 200.0))
                .count()
        };
        let mut squares = std::collections::BTreeSet::new();
        for spot in spawns(&level, 2000) {
            assert!(
                floors.contains(&spot.y) && walls_around(spot) >= 3,
                "{name}: {spot}"
            );
            squares.insert((spot / 10.0).floor().as_ivec3().with_y(0).to_array());
        }
        assert!(squares.len() >= 20, "{name}: {}", squares.len());
    }
}

#[test]
fn a_territorys_spawn_points_are_on_the_ground_of_its_own_cell() {
    let grid = Grid::new([-40.0, 0.0], 40.0, 3, 1).unwrap();
    let corners = [(-40.0, 0.0), (-40.0, 40.0), (39.0, 40.0), (39.0, 0.0)];
    let corners = corners.map(|(x, z)| DVec3::new(x, 0.0, z));
    let floor = || Mesh::new(corners.into(), vec![[0, 1, 2], [0, 2, 3]]).unwrap();
    let given = vec![Position::new(-1, 0, 5000), Position::new(0, 0, 5000)];
    for (level, cells_with_ground) in [
        (Level::generate(3, &grid), 3),
        (Level::from_mesh(floor(), Vec::new()), 2),
        (Level::from_mesh(floor(), given), 2),
    ] {
        for (cell, random) in (0..3).flat_map(|cell| (0..20).map(move |n| (cell, n))) {
            let point = Territory::new(grid, CellId(cell)).spawn_point(&level, random);
            assert_eq!(point.is_some(), cell < cells_with_ground);
            if let Some(point) = point {
                assert_eq!((point.x + 40_000).div_euclid(40_000), cell as i32);
                assert!(matches!(level.probe(point), Probe::Ground(hit) if hit.distance < 0.01));
            }
        }
    }
}
