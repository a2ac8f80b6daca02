//! A grenade that is thrown over the border at X = 0, and what its blast reaches.

use myriad_game::level::Mesh;

use super::*;

const BEHIND_DOOR: EntityId = EntityId(3);
const BEHIND_WALL: EntityId = EntityId(4);
const BEHIND_FENCE: EntityId = EntityId(5);
const FAR_OFF: EntityId = EntityId(6);
const DOOR: EntityId = EntityId::object(1);
const INNER_DOOR: EntityId = EntityId::object(2);
const BUSH: EntityId = EntityId::object(3);

/// A floor with a wall 3 m high along Z = 3, and a fence 1.1 m high along Z = −5.
fn yard() -> Options {
    let floor = [[-100, 0, -50], [-100, 0, 50], [100, 0, 50], [100, 0, -50]];
    let floor = floor.map(|corner| DVec3::from_array(corner.map(f64::from)));
    let wall = |z, top| {
        [(-9.0, 0.0), (9.0, 0.0), (9.0, top), (-9.0, top)].map(|(x, y)| DVec3::new(x, y, z))
    };
    let corners = [floor, wall(3.0, 3.0), wall(-5.0, 1.1)].concat();
    let triangles = [0, 4, 8].map(|n| [[n, n + 1, n + 2], [n, n + 2, n + 3]]);
    let mesh = Mesh::new(corners, triangles.concat()).unwrap();
    let level = Level::from_mesh(mesh, vec![Position::default()]);
    Options::new(level, Options::flat().grid)
}

fn slab(x: f64) -> Object {
    Object::new(
        metres(x, 1.5, 0.0),
        Solid::cuboid(Vec3::new(0.05, 1.5, 1.0)),
    )
}

/// Ann has just thrown. The grenade lands at about X = −2, and comes to rest at about X = 3.
fn throw() -> (Sandbox<Range>, Notes) {
    let (mut sandbox, notes) = start(Range::default(), &yard());
    put(&mut sandbox, DOOR, slab(6.0).blocking().durable());
    put(&mut sandbox, INNER_DOOR, slab(7.0).blocking());
    for (player, x, z) in [
        (ANN, -7.0, 0.0),
        (BOB, -2.0, 1.0),
        (BEHIND_DOOR, 8.0, 0.0),
        (BEHIND_WALL, 3.0, 4.0),
        (BEHIND_FENCE, 3.0, -5.5),
        (FAR_OFF, 3.0, -12.0),
    ] {
        join_at(&mut sandbox, player, metres(x, 0.0, z));
    }
    let bush = Object::new(metres(-1.0, 1.0, 1.0), Solid::sphere(0.6));
    put(&mut sandbox, BUSH, bush);
    let at = metres(4.0, 1.0, 0.0);
    sandbox.press(ANN, Input { order: THROW, at });
    sandbox.run_until(SECOND, |_| !thrown(&notes).is_empty());
    (sandbox, notes)
}

fn explosions(notes: &Notes) -> Vec<(Position, Vec<Exposed>)> {
    notes.find(|note| match note {
        Note::Exploded(center, caught) => Some((center, caught)),
        _ => None,
    })
}

#[track_caller]
fn assert_it_exploded_once(sandbox: &mut Sandbox<Range>, notes: &Notes) {
    sandbox.run(FUSE + SECOND);
    let [(center, caught)] = &explosions(notes)[..] else {
        panic!("{:?}", explosions(notes));
    };
    assert!((1000..5500).contains(&center.x), "{center:?}");
    let wounds = [BOB, BEHIND_FENCE, BEHIND_DOOR, BEHIND_WALL, FAR_OFF];
    let wounds = wounds.map(|player| sandbox.state(player).unwrap().wounds);
    assert_eq!(wounds, [1, 1, 0, 0, 0]);
    let dents = [DOOR, BUSH, INNER_DOOR].map(|id| payload(sandbox, id).len());
    assert_eq!(dents, [1, 1, 0]);

    let distance = |id| caught.iter().find(|one| one.id == id).unwrap().distance;
    let to_bob = metres(-2.0, 0.3, 1.0).relative_to(*center).length() - 0.3;
    let to_head = metres(3.0, 1.65, -5.5).relative_to(*center).length() - 0.15;
    let to_door = 5.95 - center.x as f32 / 1000.0;
    for (id, expected) in [(BOB, to_bob), (BEHIND_FENCE, to_head), (DOOR, to_door)] {
        assert!((distance(id) - expected).abs() < 0.02, "{id} of {caught:?}");
    }
    let bob = sandbox.state(BOB).unwrap();
    assert_eq!((bob.source, bob.credit), (thrown(notes)[0], ANN));
    assert!(sandbox.view(BOB).get(bob.source).is_none());
}

#[test]
fn a_grenade_bounces_across_a_border_and_explodes_once_though_its_thrower_has_left() {
    let (mut sandbox, notes) = throw();
    assert_ne!(sandbox.owner_of(CellId(0)), sandbox.owner_of(CellId(1)));
    sandbox.leave(ANN);
    let grenade = thrown(&notes)[0];
    let seen = |sandbox: &Sandbox<Range>| Some(sandbox.view(BOB).get(grenade)?.pose.position.x);
    sandbox.run_until(SECOND, |sandbox| seen(sandbox).is_some_and(|x| x < -3000));
    sandbox.run_until(SECOND, |sandbox| seen(sandbox).expect("it blinked") > 1000);
    assert!(sandbox.state(ANN).is_none());
    assert_it_exploded_once(&mut sandbox, &notes);
    let bounces = notes.find(|note| match note {
        Note::Bounced(at) => Some(at.x),
        _ => None,
    });
    assert!(
        bounces[0] < 0 && *bounces.last().unwrap() > 0,
        "{bounces:?}"
    );
}

#[test]
fn a_drain_waits_for_a_grenade_in_flight() {
    let (mut sandbox, notes) = throw();
    let began = sandbox.now();
    sandbox.drain(sandbox.server_of(ANN));
    assert!((FUSE..FUSE + SECOND / 5).contains(&sandbox.now().since(began)));
    assert_it_exploded_once(&mut sandbox, &notes);
}

#[test]
fn a_crash_loses_a_grenade_and_leaves_no_ghost() {
    let (mut sandbox, notes) = throw();
    let server = sandbox.server_of(ANN);
    let witness = [BOB, BEHIND_DOOR].into_iter();
    let witness = { witness }
        .find(|&id| sandbox.server_of(id) != server)
        .unwrap();
    let is_seen =
        |sandbox: &mut Sandbox<Range>| sandbox.view(witness).get(thrown(&notes)[0]).is_some();
    sandbox.run_until(SECOND, is_seen);
    sandbox.restart(server);
    sandbox.run(FUSE + SECOND);
    assert!(explosions(&notes).is_empty() && !is_seen(&mut sandbox));
}

#[test]
fn a_grenade_bounces_off_a_closed_door() {
    let (mut sandbox, notes) = start(Range::default(), &yard());
    put(&mut sandbox, DOOR, slab(1.0).blocking());
    join_at(&mut sandbox, ANN, metres(-3.0, 0.0, 0.0));
    let at = metres(12.0, 2.0, 0.0);
    sandbox.press(ANN, Input { order: THROW, at });
    sandbox.run(FUSE + SECOND / 2);
    assert!(explosions(&notes)[0].0.x < 950);
    assert_eq!(sandbox.state(ANN).unwrap().credit, ANN);
}
