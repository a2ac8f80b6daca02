//! Running, jumping, crouching, stairs and slopes.

use glam::Vec3;

use super::*;
use crate::scene::{Scene, at};

const IDLE: Controls = <Controls as myriad_proto::fields::Value>::ZERO;
const JUMP: Controls = Controls { jump: true, ..IDLE };

/// A floor, then steps along +X from zero, then a landing. Each nose is cut back by `bevel`.
fn stairs(steps: u32, rise: f64, tread: f64, bevel: f64) -> Level {
    let mut points = vec![[-50.0, 0.0]];
    for step in (0..steps).map(f64::from) {
        let (x, y) = (step * tread, step * rise);
        points.extend([[x, y], [x, y + rise - 2.0 * bevel], [x + bevel, y + rise]]);
    }
    points.push([50.0, f64::from(steps) * rise]);
    Scene::default().profile(&points).level()
}

/// A floor, then a slope that rises along +X from zero.
fn slope(degrees: f64) -> Level {
    let top = [30.0, 30.0 * degrees.to_radians().tan()];
    Scene::default()
        .profile(&[[-50.0, 0.0], [0.0, 0.0], top])
        .level()
}

#[test]
fn a_run_has_the_same_speed_and_heading_at_every_rate_and_stops() {
    let level = Scene::floor().level();
    for mut player in Player::at_each_rate(&level, at(0.0, 0.0, 0.0)) {
        player.hold(
            Controls {
                strafe: Controls::FULL,
                ..run(48.0)
            },
            1.7,
        );
        assert_near(player.body.velocity().length().into(), 6.0, 0.002);
        let feet = player.feet();
        assert_near((-feet.z).atan2(feet.x).to_degrees(), 3.0, 0.1);
        assert_near(feet.length(), 6.0 * 1.7 - 0.3, 0.16);
        assert_eq!(feet.y, 0.0);
        player.hold(IDLE, 0.2);
        player.assert_still(IDLE);
    }
}

#[test]
fn a_jump_reaches_the_height_that_its_speed_buys_and_lands() {
    let level = Scene::floor().level();
    for mut player in Player::at_each_rate(&level, at(0.0, 0.0, 0.0)) {
        player.step(&JUMP);
        let apex = player
            .hold(IDLE, 1.0)
            .iter()
            .map(|body| body.position.y)
            .max();
        assert_near(apex.unwrap().into(), 6.5 * 6.5 / 40.0 * 1000.0, 8.0);
        assert!(player.body.grounded && player.body.position == at(0.0, 0.0, 0.0));
    }
}

#[test]
fn a_ceiling_stops_a_jump() {
    let level = Scene::floor().profile(&[[-9.0, 2.0], [9.0, 2.0]]).level();
    for mut player in Player::at_each_rate(&level, at(0.0, 0.0, 0.0)) {
        let apex = player
            .hold(JUMP, 1.0)
            .iter()
            .map(|body| body.position.y)
            .max();
        assert_near(apex.unwrap().into(), 197.0, 3.0);
    }
}

#[test]
fn a_low_roof_admits_only_a_crouch_and_keeps_it_down() {
    let level = Scene::floor()
        .block([2.0, 1.3, -9.0], [6.0, 3.0, 9.0])
        .level();
    for mut player in Player::at_each_rate(&level, at(0.0, 0.0, 0.0)) {
        player.hold(run(0.0), 1.0);
        assert_near(player.feet().x, 2.0 - 0.35, 0.002);
        player.hold(
            Controls {
                crouch: true,
                ..run(0.0)
            },
            1.0,
        );
        assert!(player.hold(IDLE, 0.3).iter().all(|body| body.crouched));
        player.hold(run(0.0), 1.5);
        assert!(player.feet().x > 6.35 && !player.body.crouched);
    }
}

#[test]
fn stairs_are_climbed_and_descended_without_leaving_the_ground() {
    let flights = [
        (0.18, 0.28, 0.0),
        (0.3, 0.25, 0.0),
        (0.5, 0.5, 0.0),
        (0.3, 0.4, 0.06),
    ];
    for (rise, tread, bevel) in flights {
        let level = stairs(8, rise, tread, bevel);
        for (forward, yaw, seconds) in [(127, 0.0, 1.2), (127, 50.0, 1.8), (10, 0.0, 12.0)] {
            for mut player in Player::at_each_rate(&level, at(-1.0, 0.0, 0.0)) {
                let case = format!(
                    "{rise} by {tread}, {forward} at {yaw}°, {} ms",
                    player.dt_ms
                );
                let up = player.hold(
                    Controls {
                        forward,
                        ..run(yaw)
                    },
                    seconds,
                );
                assert_eq!(player.body.position.y, (8000.0 * rise) as i32, "{case}");
                assert!(up.is_sorted_by_key(|body| body.position.y), "{case}");
                let down = player.hold(
                    Controls {
                        forward,
                        ..run(yaw + 180.0)
                    },
                    seconds + 0.2,
                );
                assert_eq!(player.body.position.y, 0, "{case}");
                assert!(up.iter().chain(&down).all(|body| body.grounded), "{case}");
            }
        }
    }
}

#[test]
fn a_ledge_over_the_step_height_needs_a_jump() {
    let level = stairs(1, 0.52, 1.0, 0.0);
    for mut player in Player::at_each_rate(&level, at(-1.0, 0.0, 0.0)) {
        player.hold(run(0.0), 1.0);
        assert_eq!(player.body.position, at(-0.351, 0.0, 0.0));
        player.step(&Controls {
            jump: true,
            ..run(0.0)
        });
        player.hold(run(0.0), 1.0);
        assert_eq!(player.body.position.y, 520);
    }
}

#[test]
fn a_step_with_no_headroom_over_it_is_a_wall_to_slide_along() {
    let level = Scene::floor()
        .block([0.0, 0.0, -50.0], [9.0, 0.4, 50.0])
        .profile(&[[-9.0, 1.9], [9.0, 1.9]])
        .level();
    for mut player in Player::at_each_rate(&level, at(-1.0, 0.0, 0.0)) {
        player.hold(run(45.0), 2.0);
        let feet = player.feet();
        assert!(feet.x < -0.3 && feet.y <= 0.1 && feet.z < -7.0, "{feet}");
    }
}

#[test]
fn a_walkable_slope_holds_a_body_still_and_is_run_up_and_down() {
    for degrees in [5.0f64, 30.0, 49.0] {
        let level = slope(degrees);
        let (tan, cos) = (degrees.to_radians().tan(), degrees.to_radians().cos());
        for mut player in Player::at_each_rate(&level, at(5.0, 5.0 * tan, 0.0)) {
            assert_near(player.feet().x, 5.0, 0.0);
            player.assert_still(IDLE);
            for body in [player.hold(run(0.0), 1.0), player.hold(run(180.0), 1.0)].concat() {
                let feet = body.position.to_metres();
                assert!(body.grounded);
                assert_near(feet.y, feet.x * tan + 0.35 / cos - 0.35, 0.003);
            }
        }
    }
}

#[test]
fn a_steep_slope_is_slid_down_and_cannot_be_climbed() {
    let level = slope(55.0);
    for mut player in Player::at_each_rate(&level, at(5.0, 8.0, 0.0)) {
        player.hold(IDLE, 2.0);
        assert!(player.body.grounded && player.body.position.y == 0);
        player.hold(run(0.0), 2.0);
        player.assert_still(run(0.0));
        let hops = player.hold(
            Controls {
                jump: true,
                ..run(0.0)
            },
            10.0,
        );
        assert!(hops.iter().all(|body| body.position.y < 2500));
    }
}

#[test]
fn the_brink_of_a_steep_slope_is_crossed_at_any_pace() {
    for drop in [2.5, 3.0, 6.0] {
        let hill = [[-9.0, drop], [0.0, drop], [2.0, 0.0], [50.0, 0.0]];
        let level = Scene::default().profile(&hill).subdivided(2).level();
        for forward in [10, 40, 127] {
            for mut player in Player::at_each_rate(&level, at(-0.1, drop, 1.0)) {
                player.hold(
                    Controls {
                        forward,
                        ..run(0.0)
                    },
                    4.0,
                );
                assert_eq!(
                    player.body.position.y, 0,
                    "{drop} m at {forward}: {:?}",
                    player.body
                );
            }
        }
    }
}

#[test]
fn a_gully_between_steep_slopes_holds_a_body_that_can_still_move_and_jump() {
    let level = Scene::default()
        .profile(&[[-2.0, 5.0], [0.0, 0.0], [3.0, 5.0]])
        .level();
    for mut player in Player::at_each_rate(&level, at(0.5, 3.0, 0.0)) {
        player.hold(IDLE, 3.0);
        player.assert_still(IDLE);
        let bottom = player.feet();
        player.hold(run(90.0), 1.0);
        assert!(player.feet().z < -3.0);
        player.step(&JUMP);
        player.hold(IDLE, 0.3);
        assert!(player.feet().y > bottom.y + 1.0);
    }
}

#[test]
fn walking_off_a_cliff_falls_and_a_blast_lifts() {
    let level = stairs(1, 3.0, 1.0, 0.0);
    for mut player in Player::at_each_rate(&level, at(1.0, 3.0, 0.0)) {
        assert!(
            player
                .hold(run(180.0), 1.5)
                .iter()
                .any(|body| body.velocity().y < -8.0)
        );
        assert!(player.body.grounded && player.body.position.y == 0);
        player.body.set_velocity(Vec3::Y * 20.0);
        player.hold(IDLE, 1.0);
        assert_near(player.feet().y, 10.0, 0.01);
    }
}

#[test]
fn a_body_placed_inside_the_floor_or_a_wall_works_its_way_out() {
    let level = Scene::floor().wall([0.0, -9.0], [0.0, 9.0]).level();
    for feet in [at(5.0, -0.3, 0.0), at(0.05, 0.0, 0.0), at(0.1, -0.6, 0.0)] {
        for mut player in Player::at_each_rate(&level, feet) {
            player.hold(IDLE, 0.5);
            assert!(player.body.grounded && player.feet().y == 0.0 && player.feet().x >= 0.35);
        }
    }
}
