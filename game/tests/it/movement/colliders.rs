//! Bodies among colliders.

use glam::Vec3;
use myriad_game::Colliders;
use myriad_proto::fields::Value;
use myriad_proto::{Collider, EntityId, Pose, Ray, Solid};

use super::*;
use crate::scene::{Scene, at};

/// The default radius and the skin, in metres.
const CLEARANCE: f64 = 0.351;

fn collider(id: u64, position: Position, yaw: f32, solid: Solid) -> Collider {
    let pose = Pose {
        position,
        aim: Aim::from_degrees(yaw, 0.0),
        ..Pose::default()
    };
    Collider::new(EntityId(id), pose, solid)
}

/// 10 cm thick along X, 2.4 m high and `width` along Z, standing at `x`.
fn door(id: u64, x: f64, width: f32) -> Collider {
    let solid = Solid::cuboid(Vec3::new(0.05, 1.2, width / 2.0));
    collider(id, at(x, 1.2, 0.0), 0.0, solid)
}

fn around(all: impl IntoIterator<Item = Collider>) -> Colliders {
    Colliders::around(Position::default(), all)
}

/// Boxes, balls and rods of every size and slant, within 8 m of `centre`.
fn junk(seed: u64, centre: Position, count: u64) -> Vec<Collider> {
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    let piece = |id| {
        let mut draw =
            |low: f32, high: f32| Vec3::from([(); 3].map(|()| random.random_range(low..high)));
        let (size, place, end) = (draw(0.02, 1.2), draw(-8.0, 8.0), draw(-1.5, 1.5));
        let solid = match id % 4 {
            0 => Solid::sphere(size.x),
            1 => Solid::capsule(Vec3::ZERO, end, size.x / 2.0),
            _ => Solid::cuboid(size),
        };
        let pitch = if id % 8 == 2 { end.y * 40.0 } else { 0.0 };
        let pose = Pose {
            position: centre.offset(place.with_y(place.y.abs() / 6.0)),
            aim: Aim::from_degrees(end.x * 120.0, pitch),
            ..Pose::default()
        };
        Collider::new(EntityId(id), pose, solid)
    };
    (0..count).map(piece).collect()
}

/// Whether a body's capsule, less `margin` metres, touches a collider, by the database's own test.
fn overlaps(body: &Body, collider: &Collider, margin: f32) -> bool {
    let (feet, tuning) = (
        body.position.relative_to(collider.position),
        Tuning::DEFAULT,
    );
    let ends = [
        tuning.radius,
        tuning.height_when(body.crouched) - tuning.radius,
    ];
    let [low, high] = ends.map(|height| feet + Vec3::Y * height);
    Solid::capsule(low, high, tuning.radius - margin).overlaps(&collider.solid)
}

#[test]
fn each_shape_stops_a_body_at_its_surface() {
    let (level, middle) = (Scene::floor().level(), at(3.0, 1.0, 0.0));
    for (solid, yaw, half_depth) in [
        (Solid::cuboid(Vec3::new(0.05, 1.0, 2.0)), 0.0, 0.05),
        (Solid::cuboid(Vec3::new(2.0, 1.0, 0.25)), 90.0, 0.25),
        (Solid::sphere(0.9), 0.0, 0.9),
        (Solid::capsule(Vec3::NEG_Y, Vec3::Y, 0.3), 0.0, 0.3),
        (Solid::capsule(Vec3::NEG_X, Vec3::X, 0.2), 90.0, 0.2),
    ] {
        let colliders = around([collider(1, middle, yaw, solid)]);
        for player in Player::at_each_rate(&level, Position::default()) {
            let mut player = player.among(&colliders);
            player.hold(run(0.0), 1.0);
            assert_near(player.feet().x, 3.0 - half_depth - CLEARANCE, 0.002);
            player.assert_still(run(0.0));
        }
    }
}

#[test]
fn a_body_stands_on_each_shape_and_falls_when_it_goes() {
    let (level, nothing) = (Scene::floor().level(), around([]));
    for solid in [
        Solid::cuboid(Vec3::splat(0.6)),
        Solid::sphere(0.6),
        Solid::capsule(Vec3::NEG_Z, Vec3::Z, 0.6),
        Solid::capsule(Vec3::Y * -0.3, Vec3::Y * 0.3, 0.3),
    ] {
        let colliders = around([collider(1, at(0.0, 0.6, 0.0), 30.0, solid)]);
        for dt_ms in RATES {
            let mut player = Player::new(&level, at(0.0, 3.0, 0.0), dt_ms).among(&colliders);
            player.hold(Controls::default(), 1.0);
            assert!(player.body.grounded);
            assert_near(player.feet().y, 1.2, 0.002);
            player.assert_still(Controls::default());
            let mut player = player.among(&nothing);
            player.hold(Controls::default(), 1.0);
            assert_near(player.feet().y, 0.0, 0.001);
        }
    }
}

#[test]
fn crates_are_climbed_as_stairs_and_a_low_beam_keeps_a_body_crouched() {
    let level = Scene::floor().level();
    let stair = |n: u64| {
        let half = Vec3::new(0.5, 0.2 * n as f32, 2.0);
        collider(
            n,
            at(n as f64, half.y.into(), 0.0),
            0.0,
            Solid::cuboid(half),
        )
    };
    let stairs = around((1..=6).map(stair));
    let beam = Solid::cuboid(Vec3::new(1.0, 0.1, 1.0));
    let beam = around([collider(1, at(2.5, 1.5, 0.0), 0.0, beam)]);
    for player in Player::at_each_rate(&level, Position::default()) {
        let mut climber = player.clone().among(&stairs);
        assert!(climber.hold(run(0.0), 1.0).iter().all(|body| body.grounded));
        assert_near(climber.feet().y, 2.4, 0.001);

        let (mut creeper, crouch) = (player.among(&beam), true);
        creeper.hold(Controls { crouch, ..run(0.0) }, 1.0);
        creeper.hold(Controls::default(), 0.2);
        assert!(creeper.body.crouched && creeper.feet().x > 2.0);
    }
}

#[test]
fn nothing_tunnels_through_a_sheet_at_any_speed_with_the_longest_step() {
    let (level, random) = (Scene::floor().level(), &mut ChaCha8Rng::seed_from_u64(1));
    for round in 0..300 {
        let (x, half) = (random.random_range(1.0..20.0), Vec3::new(0.0, 40.0, 40.0));
        let sheet = around([collider(1, at(x, 0.0, 0.0), 0.0, Solid::cuboid(half))]);
        let mut player = Player::new(&level, at(0.0, 0.5, 0.0), 50).among(&sheet);
        let speed = [25.0, 60.0, Body::MAX_SPEED][round % 3];
        let aim = Aim::from_degrees(
            random.random_range(-1.0..1.0),
            random.random_range(-1.0..1.0),
        );
        player.body.set_velocity(aim.direction() * speed);
        player.hold(run(0.0), 3.0);
        assert_near(player.feet().x, x - CLEARANCE, 0.002);
    }
}

#[test]
fn a_door_that_shuts_on_a_body_puts_it_out_on_the_nearer_side() {
    let (level, colliders) = (Scene::floor().level(), around([door(1, 0.0, 3.0)]));
    for x in [-0.39, -0.2, -0.04, -0.01, 0.01, 0.04, 0.3] {
        for player in Player::at_each_rate(&level, at(x, 0.0, 0.0)) {
            let mut player = player.among(&colliders);
            player.step(&Controls::default());
            assert_near(player.feet().x, 0.44f64.copysign(x), 0.042);
            assert!(player.body.grounded && player.body.position.y == 0);
        }
    }
}

#[test]
fn the_way_out_is_never_through_a_wall_the_floor_or_another_collider() {
    let walled = Scene::floor().wall([0.4, -9.0], [0.4, 9.0]).level();
    let open = Scene::floor().level();
    let slab = Solid::cuboid(Vec3::new(3.0, 0.5, 3.0));
    let slab = collider(2, at(0.0, 1.0, 0.0), 0.0, slab);
    for (level, all, expected) in [
        (&walled, vec![door(1, -0.1, 4.0)], [-0.56, 0.0]),
        (
            &open,
            vec![door(1, -0.1, 4.0), door(2, 0.45, 9.0)],
            [-0.56, 0.0],
        ),
        (&open, vec![slab], [0.0, 1.5]),
    ] {
        let colliders = around(all);
        for player in Player::at_each_rate(level, Position::default()) {
            let mut player = player.among(&colliders);
            player.hold(Controls::default(), 0.5);
            assert_near(player.feet().x, expected[0], 0.06);
            assert_near(player.feet().y, expected[1], 0.001);
        }
    }
}

#[test]
fn a_body_deep_inside_a_collider_can_walk_out_but_not_back_in() {
    let (level, hall) = (Scene::floor().level(), Solid::cuboid(Vec3::splat(9.0)));
    let colliders = around([collider(1, Position::default(), 0.0, hall)]);
    for player in Player::at_each_rate(&level, Position::default()) {
        let mut player = player.among(&colliders);
        player.assert_still(Controls::default());
        player.hold(run(0.0), 1.2);
        player.hold(run(180.0), 1.0);
        assert_near(player.feet().x, 9.0 + CLEARANCE, 0.002);
    }
}

#[test]
fn a_body_in_a_sealed_room_stays_in_it_whatever_closes_on_it() {
    let level = Scene::default()
        .block([-2.0, 0.0, -2.0], [2.0, 2.5, 2.0])
        .level();
    let versions = Vec::from_iter((0..100).map(|seed| around(junk(seed, at(0.0, 0.0, 0.0), 60))));
    let (mut player, mut wanderer) = (Player::new(&level, at(0.0, 0.1, 0.0), 10), Wanderer::new(1));
    for colliders in &versions {
        player = player.among(colliders);
        for _ in 0..10 {
            wanderer.step(&mut player);
            let feet = player.feet();
            assert!(feet.x.abs().max(feet.z.abs()) < 1.651, "{feet}");
            assert!((-0.001..1.302).contains(&feet.y), "{feet}");
        }
    }
}

#[test]
fn a_wanderer_never_enters_junk_and_walks_alike_in_any_order_and_in_the_far_corner() {
    let far = at(99_987.0, 0.0, -99_971.0);
    let yard = Scene::default().block([-8.0, 0.0, -8.0], [8.0, 20.0, 8.0]);
    let levels = [yard.clone().level(), yard.moved(far.to_metres()).level()];
    let (mut digest, mut touches) = (0u64, 0);
    for seed in 0..8 {
        let near_junk = junk(seed, Position::default(), 50);
        let near = around(near_junk.clone());
        let far_junk = Colliders::around(far, junk(seed, far, 50).into_iter().rev());
        let mut here = Player::new(&levels[0], at(0.0, 5.0, 0.0), 10).among(&near);
        let mut there = Player::new(&levels[1], far.offset(Vec3::Y * 5.0), 10).among(&far_junk);
        let mut wanderers = [Wanderer::new(seed), Wanderer::new(seed)];
        for _ in 0..2500 {
            wanderers[0].step(&mut here);
            wanderers[1].step(&mut there);
            let (mut expected, mut bytes) = (here.body, [0; Body::BYTES]);
            expected.position.x += far.x;
            expected.position.z += far.z;
            assert_eq!(there.body, expected);
            assert!(!near_junk.iter().any(|it| overlaps(&here.body, it, 0.002)));
            touches += u32::from(near_junk.iter().any(|it| overlaps(&here.body, it, -0.003)));
            here.body.pack(&mut bytes);
            digest =
                (bytes.iter()).fold(digest, |sum, &byte| sum.wrapping_mul(257) ^ u64::from(byte));
        }
    }
    assert!(touches > 4000, "{touches}");
    // A record, not a derivation: it fails on a platform that computes otherwise.
    assert_eq!(digest, 8_412_154_052_398_051_206);
}

#[test]
fn a_body_waits_where_the_colliders_are_not_known() {
    let (level, colliders) = (Scene::floor().level(), around([]));
    let mut player = Player::new(&level, at(0.0, 2.0, 0.0), 10).among(Colliders::UNKNOWN);
    player.assert_still(run(0.0));

    // The regions around the origin begin at X = -32.
    let mut player = player.among(&colliders);
    player.hold(run(180.0), 10.0);
    assert_near(player.feet().x, -28.0, 0.5);
    let surroundings = Surroundings::new(&level).among(&colliders);
    assert!(surroundings.knows(at(-32.0, 0.0, 0.0)) && !surroundings.knows(at(-32.001, 0.0, 0.0)));
}

#[test]
fn rays_meet_colliders_where_the_database_does_and_stop_at_the_level() {
    let (level, random) = (Scene::floor().level(), &mut ChaCha8Rng::seed_from_u64(2));
    let all = junk(3, Position::default(), 80);
    let colliders = around(all.clone());
    let (surroundings, mut hits) = (Surroundings::new(&level).among(&colliders), 0);
    for _ in 0..3000 {
        let [from, to] = [12.0, 4.0].map(|spread: f64| {
            let [x, z] = [(); 2].map(|()| random.random_range(-spread..spread));
            at(x, random.random_range(0.01..spread / 2.0), z)
        });
        let ray = Ray::new(from, to.relative_to(from), 25.0).unwrap();
        let cast = |it: &Collider| {
            let distance = ray
                .approach(it.position, it.solid.reach())?
                .cast(&it.solid, 0.0)?;
            Some((distance, Some(it.id)))
        };
        let floor = level
            .raycast(from, ray.direction, 25.0)
            .map(|hit| (hit.distance, None));
        let expected =
            (all.iter().filter_map(cast).chain(floor)).min_by(|a, b| a.0.total_cmp(&b.0));
        if expected.is_some_and(|(distance, _)| distance == 0.0) {
            continue;
        }
        let hit = surroundings.raycast(from, ray.direction * 3.0, 25.0);
        assert_eq!(hit.map(|hit| hit.object), expected.map(|(_, id)| id));
        if let Some((hit, (distance, Some(id)))) = hit.zip(expected) {
            assert_near(hit.distance.into(), distance.into(), 0.001);
            // A ball that rests along the normal touches only there.
            let met = all[id.0 as usize];
            let centre = hit.position.relative_to(met.position) + hit.normal;
            let touches = |radius| Solid::sphere(radius).at(centre).overlaps(&met.solid);
            assert!(touches(1.002) && !touches(0.998), "{hit:?}");
            hits += 1;
        }
    }
    assert!(hits > 1000, "{hits}");
}

#[test]
fn a_ray_leaves_a_collider_by_the_nearest_face_and_goes_no_deeper() {
    let (level, colliders) = (Scene::floor().level(), around([door(7, 0.0, 3.0)]));
    let (surroundings, inside) = (
        Surroundings::new(&level).among(&colliders),
        at(0.04, 1.0, 0.0),
    );
    assert_eq!(surroundings.raycast(inside, Vec3::X, f32::INFINITY), None);
    let hit = surroundings
        .raycast(inside, Vec3::NEG_X, f32::INFINITY)
        .unwrap();
    assert_eq!(
        (hit.distance, hit.normal, hit.object),
        (0.0, Vec3::X, Some(EntityId(7)))
    );
    for (direction, reach) in [(Vec3::ZERO, 1.0), (Vec3::NAN, 1.0), (Vec3::NEG_X, f32::NAN)] {
        assert_eq!(surroundings.raycast(inside, direction, reach), None);
    }
}
