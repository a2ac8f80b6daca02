//! The same inputs give the same bits, everywhere.

use myriad_proto::Grid;
use myriad_proto::fields::Value;

use super::*;
use crate::scene::at;

fn packed(body: &Body) -> [u8; Body::BYTES] {
    let mut bytes = [0; Body::BYTES];
    body.pack(&mut bytes);
    bytes
}

/// These digests are a record, not a derivation: they fail on a platform that computes otherwise,
/// and on any change that would make old clients mispredict.
#[test]
fn a_long_walk_has_the_recorded_digest() {
    let level = Level::generate(1, &Grid::new([0.0, 0.0], 128.0, 1, 1).unwrap());
    let mut digest = 0xcbf2_9ce4_8422_2325_u64;
    for seed in 0..20 {
        let (mut player, mut wanderer) = (
            Player::new(&level, level.spawn(seed), 10),
            Wanderer::new(seed),
        );
        for _ in 0..10_000 {
            wanderer.step(&mut player);
            for byte in packed(&player.body) {
                digest = (digest ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
            }
        }
    }
    assert_eq!(
        (level.digest(), digest),
        (798_421_969_054_895_688, 14_126_447_304_880_643_036)
    );
}

#[test]
fn the_far_corner_of_the_world_behaves_exactly_as_the_centre() {
    let world = |origin| Level::generate(3, &Grid::new(origin, 100.0, 1, 1).unwrap());
    let (centre, corner) = (world([0.0, 0.0]), world([99_900.0, -100_000.0]));
    let shift = |at: Position| Position::new(at.x + 99_900_000, at.y, at.z - 100_000_000);
    for seed in 0..20 {
        let mut here = Player::new(&centre, centre.spawn(seed), 10);
        let mut there = Player::new(&corner, shift(centre.spawn(seed)), 10);
        let mut wanderers = [Wanderer::new(seed), Wanderer::new(seed)];
        for _ in 0..3000 {
            wanderers[0].step(&mut here);
            wanderers[1].step(&mut there);
            let mut expected = here.body;
            expected.position = shift(expected.position);
            assert_eq!(there.body, expected);
        }
    }
}

#[test]
fn a_slope_of_two_triangles_100_km_wide_is_true_to_the_millimetre() {
    let corners = [
        [-5e4, -5e3, -5e4],
        [-5e4, -5e3, 5e4],
        [5e4, 5e3, 5e4],
        [5e4, 5e3, -5e4],
    ];
    let level = crate::scene::Scene::default().quad(corners).level();
    for mut player in Player::at_each_rate(&level, at(40_000.0, 4000.0, 39_998.0)) {
        for body in player.hold(run(-80.0), 1.0) {
            let feet = body.position.to_metres();
            assert!(body.grounded);
            assert_near(
                feet.y,
                feet.x / 10.0 + 0.35 * (1.01f64.sqrt() - 1.0),
                0.0006,
            );
        }
    }
}

#[test]
fn any_bytes_that_unpack_as_a_body_step_to_a_valid_position() {
    let level = Level::generate(1, &Grid::new([0.0, 0.0], 100.0, 1, 1).unwrap());
    let random = &mut ChaCha8Rng::seed_from_u64(1);
    let mut stepped = 0;
    for _ in 0..20_000 {
        let bytes =
            [(); Body::BYTES].map(|()| [0, 0, 1, 1, 127, 128, 255][random.random_range(0..7)]);
        if let Some(body) = Body::unpack(&bytes) {
            let dt_ms = [0, 1, 50, u64::MAX][random.random_range(0..4)];
            let mut player = Player {
                around: Surroundings::new(&level),
                body,
                dt_ms,
            };
            player.step(&run(0.0));
            assert!(Position::from_metres(player.feet()).is_some());
            stepped += 1;
        }
    }
    assert!(stepped > 1000);
}
