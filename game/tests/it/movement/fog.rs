//! Fog of war, against direct sight lines between players who really walked and jumped there.

use glam::Vec3;
use myriad_game::level::{Probe, VisibilityError};
use myriad_proto::snapshot::{Tier, Tiling, ViewSettings};
use myriad_proto::{Grid, TickRate};

use super::*;
use crate::scene::{Scene, real_level};

fn tiling(tile_metres: f32) -> Tiling {
    let mut settings = ViewSettings::default();
    settings.fog_of_war = true;
    settings.near_tile_metres = tile_metres;
    let grid = Grid::new([-121.3, -120.6], 120.0, 2, 2).unwrap();
    Tiling::new(grid, TickRate::default(), settings).unwrap()
}

/// Bodies caught at moments of many wanders, but for those that are falling out of the level.
fn bodies(level: &Level, players: u64) -> Vec<Body> {
    let mut bodies = Vec::new();
    for seed in (0..players).map(|n| n + 1_000_000) {
        let (mut player, mut wanderer) = (
            Player::new(level, level.spawn(seed), 10),
            Wanderer::new(seed),
        );
        for _ in 0..50 {
            (0..20).for_each(|_| wanderer.step(&mut player));
            if !matches!(level.probe(player.body.position), Probe::Ground(_)) {
                break;
            }
            bodies.push(player.body);
        }
    }
    bodies
}

/// Whether an eye sees the target's crown, feet or either shoulder.
fn is_in_sight(level: &Level, eye: Position, target: &Body) -> bool {
    let height = Tuning::DEFAULT.height_when(target.crouched);
    let side = target
        .position
        .relative_to(eye)
        .cross(Vec3::Y)
        .normalize_or_zero()
        * 0.34;
    let chest = Vec3::Y * (height - 0.35);
    [
        Vec3::Y * (height - 0.01),
        Vec3::Y * 0.01,
        chest + side,
        chest - side,
    ]
    .into_iter()
    .any(|part| !level.blocks(eye, target.position.offset(part)))
}

/// Checks that no visible player is withheld, and returns the share of hidden ones that are.
fn share_withheld(level: &Level, tile_metres: f32, players: u64, pairs: u32) -> f64 {
    let tiling = tiling(tile_metres);
    let visibility = level.visibility(&tiling).unwrap();
    let bodies = bodies(level, players);
    let random = &mut ChaCha8Rng::seed_from_u64(1);
    let (mut hidden, mut withheld) = (0u32, 0u32);
    for _ in 0..pairs {
        let [viewer, target] = [(); 2].map(|()| bodies[random.random_range(0..bodies.len())]);
        let [from, to] = [viewer, target].map(|body| tiling.tile_of(Tier::Near, body.position));
        let is_sent = visibility.sees(from, to);
        if is_in_sight(level, viewer.eye(&Tuning::DEFAULT), &target) {
            assert!(is_sent, "{viewer:?} sees {target:?}");
        } else {
            hidden += 1;
            withheld += u32::from(!is_sent);
        }
    }
    let share = f64::from(withheld) / f64::from(hidden);
    println!(
        "{tile_metres} m tiles: {hidden} of {pairs} pairs hidden, {:.1}% of them withheld",
        share * 100.0
    );
    share
}

#[test]
fn a_wall_hides_what_its_doorway_and_its_slit_do_not_show() {
    let level = Scene::default()
        .block([-16.0, 0.0, -8.0], [16.0, 3.0, 8.0])
        .wall([0.0, -6.5], [0.0, 6.0])
        .wall([0.0, 6.2], [0.0, 8.0])
        .level();
    assert!(share_withheld(&level, 2.0, 100, 200_000) > 0.2);
}

#[test]
fn a_level_too_large_or_too_finely_tiled_is_refused_with_the_remedy() {
    let world = Level::generate(1, &Grid::new([0.0; 2], 1000.0, 10, 10).unwrap());
    assert_eq!(
        world.visibility(&tiling(16.0)),
        Err(VisibilityError::TooLarge)
    );
    let error = Scene::floor().level().visibility(&tiling(1.0)).unwrap_err();
    assert!(
        error
            .to_string()
            .ends_with("allows 4096; raise `near_tile_metres`")
    );
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_dungeon_withholds_most_hidden_players_and_no_visible_one() {
    let level = real_level("dungeon.obj");
    for tile_metres in [3.0, 8.0] {
        assert!(share_withheld(&level, tile_metres, 500, 1_000_000) > 0.5);
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_arena_withholds_no_visible_player() {
    assert!(share_withheld(&real_level("zdm2.glb"), 4.0, 300, 500_000) > 0.2);
}
