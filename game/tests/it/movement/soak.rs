//! Crowds of erratic players, watched with rays, which share no code with movement's contacts.

use myriad_game::level::Probe;
use myriad_proto::Grid;

use super::*;
use crate::scene::{Scene, real_level};

/// The lower sphere's centre.
fn hips(player: &Player<'_>) -> DVec3 {
    player.feet() + DVec3::Y * 0.35
}

/// Rays along the capsule's axis and out from it meet nothing.
fn is_clear(player: &Player<'_>, random: &mut ChaCha8Rng) -> bool {
    let length = if player.body.crouched { 0.5 } else { 1.1 };
    let from = hips(player)
        + DVec3::Y
            * random
                .random_range(-0.3..length + 0.3f64)
                .clamp(0.0, length);
    let way = DVec3::from([(); 3].map(|()| random.random_range(-1.0..1.0)));
    let sole = player.feet() + DVec3::Y * 0.003;
    let hit = |from, way, reach| {
        player
            .around
            .level()
            .raycast_exact(from, way, reach)
            .is_some()
    };
    !hit(from, way, 0.347) && !hit(sole, DVec3::Y, length + 0.694)
}

/// Some plain way of running, jumping or crouching takes it a metre away.
fn can_leave(player: &Player<'_>) -> bool {
    (0..48).any(|attempt| {
        let mut trial = Player {
            dt_ms: 10,
            ..player.clone()
        };
        let (jump, crouch) = (attempt / 16 == 1, attempt / 16 == 2);
        let path = trial.hold(
            Controls {
                jump,
                crouch,
                ..run(attempt as f32 * 22.5)
            },
            1.5,
        );
        path.iter()
            .any(|body| body.position.relative_to(player.body.position).length() > 1.0)
    })
}

/// Returns how many players left the level over an edge. Nobody may leave it any other way.
fn soak(level: &Level, players: u64, steps: usize) -> usize {
    let random = &mut ChaCha8Rng::seed_from_u64(0);
    let left_over_an_edge = |&seed: &u64| {
        let (mut player, mut wanderer) = (
            Player::new(level, level.spawn(seed), 10),
            Wanderer::new(seed),
        );
        for step in 1..=steps {
            let (before, from) = (player.body, hips(&player));
            wanderer.step(&mut player);
            let way = hips(&player) - from;
            let crossed = level.raycast_exact(from, way, way.length()).is_some();
            let case = || format!("seed {seed}, step {step}: {before:?} to {:?}", player.body);
            assert!(!crossed, "crossed a triangle, {}", case());
            assert!(is_clear(&player, random), "overlaps, {}", case());
            assert!(step % 500 != 0 || can_leave(&player), "stuck, {}", case());
            if player.feet().y < level.bounds().0.y - 1.0 {
                assert!(!matches!(
                    level.probe(player.body.position),
                    Probe::Ground(_)
                ));
                return true;
            }
        }
        false
    };
    (0..players).filter(left_over_an_edge).count()
}

#[test]
fn a_crowd_roams_the_generated_world() {
    let level = Level::generate(5, &Grid::new([-150.0, -150.0], 150.0, 2, 2).unwrap());
    assert_eq!(soak(&level, 200, 1500), 0);
}

#[test]
fn a_crowd_roams_a_room_strewn_with_shards() {
    let random = &mut ChaCha8Rng::seed_from_u64(2);
    let room = Scene::default().block([-12.0, 0.0, -12.0], [12.0, 9.0, 12.0]);
    let scene = (0..150).fold(room, |scene, _| {
        let mut draw =
            |reach: f64| DVec3::from([(); 3].map(|()| random.random_range(-reach..reach)));
        let middle = draw(11.0) * DVec3::new(1.0, 0.1, 1.0);
        scene.quad([(); 4].map(|()| (middle + draw(1.2)).into()))
    });
    assert_eq!(soak(&scene.level(), 100, 1500), 0);
}

#[test]
#[ignore = "needs ../shared/data"]
fn a_crowd_roams_the_arena() {
    assert_eq!(soak(&real_level("zdm2.glb"), 200, 2000), 0);
}

#[test]
#[ignore = "needs ../shared/data"]
fn a_crowd_roams_the_dungeon() {
    // Its mesh has open ends.
    assert!(soak(&real_level("dungeon.obj"), 200, 2000) <= 4);
}

#[test]
#[ignore = "needs ../shared/data"]
fn a_crowd_roams_the_alps() {
    assert_eq!(soak(&real_level("alps-montblanc.png"), 200, 2000), 0);
}

/// Players who hold one direction end up in corners, where they should neither shiver nor stick.
#[test]
#[ignore = "needs ../shared/data"]
fn the_corners_of_the_real_levels_hold_a_player_still_and_let_it_go() {
    for level in ["zdm2.glb", "dungeon.obj"].map(real_level) {
        let (mut cornered, mut restless) = (0, 0);
        for seed in 0..400 {
            let mut player = Player::new(&level, level.spawn(seed), 10);
            let controls = run(seed as f32 * 37.3);
            player.hold(controls, 6.0);
            let path = player.hold(controls, 0.5);
            let apart = |a: &Body, b: &Body| a.position.relative_to(b.position).length();
            let walked: f32 = path.windows(2).map(|pair| apart(&pair[0], &pair[1])).sum();
            let reached = path
                .iter()
                .map(|body| apart(body, &path[0]))
                .fold(0.0, f32::max);
            restless += u32::from(reached > 0.003 && walked > 3.0 * reached + 0.01);
            if reached <= 0.003 {
                cornered += 1;
                let ways_out = (0..16u8).filter(|&way| {
                    let mut trial = player.clone();
                    trial.hold(run(f32::from(way) * 22.5), 0.3);
                    apart(&trial.body, &player.body) > 0.05
                });
                assert!(ways_out.count() >= 7, "{:?}", player.body);
            }
        }
        // One crevice in the arena can be climbed a little and slid out of.
        assert!(
            cornered > 200 && restless <= 2,
            "{cornered} cornered, {restless} restless"
        );
    }
}
