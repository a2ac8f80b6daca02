//! Sliding, creases and tunnelling.

use glam::Vec3;

use super::*;
use crate::scene::{Scene, at};

#[test]
fn a_wall_of_many_triangles_is_as_smooth_as_a_wall_of_two() {
    // Six cuts leave triangles of 5 cm, more around the body than a substep keeps at hand.
    for cuts in [0, 3, 6] {
        let wall = Scene::default()
            .wall([1.0, 0.5], [1.0, -2.5])
            .subdivided(cuts);
        let level = Scene::floor().and(wall).level();
        for mut player in Player::at_each_rate(&level, at(0.649, 0.0, 0.0)) {
            for body in player.hold(run(30.0), 0.7) {
                assert_eq!((body.position.x, body.position.y), (649, 0), "{cuts} cuts");
            }
            assert_near(player.body.velocity().z.into(), -3.0, 0.05);
        }
    }
}

#[test]
fn a_leaning_wall_neither_lifts_nor_holds_a_body() {
    for lean in [-1.0, -0.1, 0.01, 0.3, 1.5] {
        let level = Scene::floor()
            .profile(&[[1.0, 0.0], [1.0 + lean, 3.0]])
            .level();
        for mut player in Player::at_each_rate(&level, at(-0.5, 0.0, 0.0)) {
            player.hold(run(30.0), 1.0);
            let touching = player.body.position;
            for body in player.hold(run(30.0), 1.0) {
                assert_eq!(
                    (body.position.x, body.position.y),
                    (touching.x, 0),
                    "{lean}"
                );
            }
            assert_near(player.body.velocity().z.into(), -3.0, 0.01);
        }
    }
}

#[test]
fn a_corner_of_any_angle_stops_a_body_dead_and_lets_it_go() {
    for degrees in [6.0f64, 30.0, 90.0, 150.0] {
        let (sin, cos) = (degrees / 2.0).to_radians().sin_cos();
        let level = Scene::floor()
            .wall([0.0, 0.0], [-20.0 * cos, 20.0 * sin])
            .wall([0.0, 0.0], [-20.0 * cos, -20.0 * sin])
            .level();
        for mut player in Player::at_each_rate(&level, at(-12.0, 0.0, 0.1)) {
            player.hold(run(5.0), 4.0);
            assert_near(player.feet().x, -0.351 / sin, 0.02);
            player.assert_still(run(5.0));
            let hops = player.hold(
                Controls {
                    jump: true,
                    ..run(5.0)
                },
                1.0,
            );
            assert!(hops.iter().any(|body| body.position.y > 1000), "{degrees}°");
            player.hold(run(180.0), 1.5);
            assert!(player.feet().x < -0.351 / sin - 5.0);
        }
    }
}

#[test]
fn a_gap_just_wider_than_the_body_is_passed_and_a_narrower_one_is_not() {
    for (half, passes) in [(0.355, true), (0.345, false)] {
        let level = Scene::floor()
            .block([0.0, 0.0, half], [2.0, 3.0, 9.0])
            .block([0.0, 0.0, -9.0], [2.0, 3.0, -half])
            .level();
        for mut player in Player::at_each_rate(&level, at(-2.0, 0.0, 0.15)) {
            player.hold(run(0.0), 2.0);
            assert_eq!(player.feet().x > 2.0, passes, "at {} ms", player.dt_ms);
        }
    }
}

#[test]
fn no_speed_carries_a_body_out_of_a_box_with_walls_of_no_thickness() {
    let level = Scene::default()
        .block([-2.0, 0.0, -2.0], [2.0, 3.0, 2.0])
        .level();
    let random = &mut ChaCha8Rng::seed_from_u64(1);
    for mut player in Player::at_each_rate(&level, at(0.0, 0.0, 0.0)) {
        for _ in 0..500 {
            let way = Vec3::from([(); 3].map(|()| random.random_range(-1.0..1.0)));
            player
                .body
                .set_velocity(way * 10f32.powi(random.random_range(0..8)));
            player.step(&run(random.random_range(0.0..360.0)));
            let Position { x, y, z } = player.body.position;
            assert!(
                x.abs().max(z.abs()) <= 1650 && (0..=1200).contains(&y),
                "{:?}",
                player.body
            );
        }
    }
}

#[test]
fn nobody_leaves_the_generated_world() {
    let grid = myriad_proto::Grid::new([-100.0, 30.0], 3.0 * 128.0, 1, 1).unwrap();
    let level = Level::generate(1, &grid);
    for mut player in Player::at_each_rate(&level, at(-98.0, 15.0, 32.0)) {
        player.hold(
            Controls {
                jump: true,
                ..run(135.0)
            },
            3.0,
        );
        player.hold(run(135.0), 1.0);
        let Position { x, z, .. } = player.body.position;
        assert_eq!((x, z, player.body.grounded), (-99_649, 30_351, true));
    }
}
