//! A door on the border between two world servers, and what is thrown at it.

use myriad_loadtest::sandbox::Server;

use super::*;

fn strength(camp: &Camp, door: EntityId) -> Option<u16> {
    let payload = camp.view(BOB).object(door)?.appearance.payload?;
    Some(Look::from_bytes(payload)?.strength)
}

/// Ann is 2 m west of her door, and Bob 2 m east of it.
fn doorway(options: &Options) -> (Camp, EntityId) {
    let mut camp = camp_with(options, &[ANN, BOB]);
    walk_to(&mut camp, BOB, 2000, 0);
    let door = build(&mut camp, ANN, ItemKind::Door);
    (camp, door)
}

#[test]
fn a_shut_door_stops_bodies_and_bullets_from_both_sides_and_an_open_one_does_not() {
    let mut options = plain(&[-2000]);
    (options.round_trip, options.loss_percent) = (ms(100), 5.0);
    let (mut camp, door) = doorway(&options);
    act(&mut camp, ANN, looking(EAST, -10.0), |input| {
        &mut input.fire
    });
    act(&mut camp, BOB, looking(WEST, -10.0), |input| {
        &mut input.fire
    });
    assert_eq!([health(&camp, ANN), health(&camp, BOB)], [100; 2]);
    assert_eq!(strength(&camp, door), Some(250));

    camp.hold(ANN, walking(EAST));
    camp.hold(BOB, walking(WEST));
    camp.run(ms(1500));
    let (ann, bob) = (place(&camp, ANN).x, place(&camp, BOB).x);
    assert!(
        (-500..0).contains(&ann) && (0..500).contains(&bob),
        "{ann} {bob}"
    );

    walk_to(&mut camp, BOB, 3000, 0);
    act(&mut camp, ANN, looking(EAST, 0.0), |input| {
        &mut input.interact
    });
    act(&mut camp, ANN, looking(EAST, -10.0), |input| {
        &mut input.fire
    });
    assert_eq!(health(&camp, BOB), 75);
    walk_to(&mut camp, ANN, 2000, 0);
    for player in [ANN, BOB] {
        assert_eq!(camp.client(player).statistics().mispredictions, 0);
    }
}

#[test]
fn a_door_outlives_every_server_until_it_is_shot_down() {
    let (mut camp, door) = doorway(&plain(&[-2000]));
    camp.leave(ANN);
    camp.run(ms(10));
    for server in [0, 1]
        .map(|n| [Server::Player(n), Server::World(n)])
        .concat()
    {
        camp.restart(server);
    }
    camp.join(ANN);
    camp.hold(ANN, walking(EAST));
    camp.run(ms(1500));
    assert!((-500..0).contains(&place(&camp, ANN).x));

    camp.hold(
        ANN,
        Input {
            fire: true,
            ..walking(EAST)
        },
    );
    camp.run_until(ms(3000), |camp| place(camp, ANN).x > 0);
    assert!(camp.state(ANN).unwrap().rounds <= 60 - 300 / 25);
    camp.run_until(ms(1000), |camp| {
        camp.stored_objects().all(|record| record.id != door)
    });
}

#[test]
fn a_grenade_crosses_the_border_and_goes_off_once_though_its_thrower_has_left() {
    let mut camp = camp(&[ANN, BOB, EVE]);
    // Bob shelters behind his door, and Eve stands in the open, as far from where it will land.
    walk_to(&mut camp, BOB, 8500, 0);
    camp.hold(BOB, looking(WEST, 0.0));
    camp.run(ms(100));
    let door = build(&mut camp, BOB, ItemKind::Door);
    walk_to(&mut camp, EVE, 3800, 4700);
    camp.run(ms(200));

    act(&mut camp, ANN, looking(EAST, -45.0), |input| {
        &mut input.throw
    });
    camp.leave(ANN);
    let (mut heights, mut blasts) = (Vec::new(), Vec::new());
    for _ in 0..400 {
        camp.run(ms(10));
        let flying = camp
            .view(EVE)
            .entities()
            .filter(|seen| Figure::Grenade.is(seen.pose));
        heights.extend(flying.map(|seen| seen.pose.position.y));
        let view = camp.client_mut(EVE).view_mut().unwrap();
        let effects = std::iter::from_fn(|| view.poll_effect());
        blasts.extend(effects.filter(|effect| effect.kind == BLAST_EFFECT));
    }
    let [blast] = &blasts[..] else {
        panic!("{blasts:?}")
    };
    assert!((1000..6400).contains(&blast.position.x), "{blast:?}");
    assert!(heights.iter().any(|&y| y > 500), "it bounced: {heights:?}");

    let from_blast = |player| place(&camp, player).relative_to(blast.position).length();
    assert!(from_blast(BOB) < 7.0, "Bob is in range: {blast:?}");
    assert_eq!(health(&camp, BOB), 100);
    let wound = 160.0 * (1.0 - (from_blast(EVE) - 0.3) / 8.0);
    assert!(
        (100.0 - f32::from(health(&camp, EVE)) - wound).abs() < 3.0,
        "{wound}"
    );
    let dent = 160.0 * (1.0 - (6450 - blast.position.x) as f32 / 8000.0);
    assert!(
        (300.0 - f32::from(strength(&camp, door).unwrap()) - dent).abs() < 4.0,
        "{dent}"
    );
}

#[test]
fn nothing_is_built_through_a_door_or_a_wall() {
    let corners = [[-100.0, 0.0, -50.0], [-100.0, 0.0, 50.0], [100.0, 0.0, 0.0]];
    let wall = [[-3.0, 0.0, -9.0], [-3.0, 0.0, 9.0], [-3.0, 9.0, 0.0]];
    let points = corners.into_iter().chain(wall).map(Into::into).collect();
    let mesh = Mesh::new(points, vec![[0, 1, 2], [3, 4, 5]]).unwrap();
    let level = Level::from_mesh(mesh, vec![Position::new(-2000, 0, 0)]);
    let mut camp = camp_with(&Options::new(level, Options::flat().grid), &[ANN]);
    build(&mut camp, ANN, ItemKind::Door);
    for (x_mm, yaw) in [(-2000, WEST), (-1000, EAST)] {
        walk_to(&mut camp, ANN, x_mm, 0);
        camp.hold(ANN, looking(yaw, 80.0));
        camp.run(ms(100));
        build(&mut camp, ANN, ItemKind::Chest);
        assert_eq!(news(&mut camp, ANN), [News::Refused(Refusal::OutOfReach)]);
    }
    assert_eq!(backpack(&camp, ANN).len(), 4);
}
