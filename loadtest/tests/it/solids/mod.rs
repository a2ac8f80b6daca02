//! Blocking objects on a whole cluster. The door stands on the border between two world servers.

mod failures;
mod yard;

use std::time::Duration;

use myriad_client::Notice;
use myriad_client::recording::{Reader, RecordingOptions, Replay};
use myriad_game::prelude::*;
use myriad_loadtest::sandbox::{Options, Sandbox, Server};
use myriad_proto::session::ServerMessage;
use myriad_world_db::Request;
use yard::{Input, Yard};

const ANN: EntityId = EntityId(1);
const BOB: EntityId = EntityId(2);
const DOOR: EntityId = EntityId(100);
const SECOND: Duration = Duration::from_secs(1);
/// Where the door stops a body: half its thickness, the body's radius and its skin.
const STOP_MM: i32 = 50 + 350 + 1;

fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

fn at(x: i32, y: i32, z: i32) -> Position {
    Position::new(x * 1000, y * 1000, z * 1000)
}

/// It is hinged at Z = -2. Shut, it spans the line X = 0 up to Z = 2; open, it lies along X.
fn door(is_open: bool) -> Object {
    let leaf = Solid::cuboid(Vec3::new(0.05, 1.5, 2.0)).at(Vec3::new(0.0, 1.5, 2.0));
    let mut door = Object::new(at(0, 0, -2), leaf).blocking().durable();
    door.pose.aim = Aim::from_degrees(if is_open { 90.0 } else { 0.0 }, 0.0);
    door
}

fn chest(position: Position) -> Object {
    Object::new(position, Solid::cuboid(Vec3::ONE)).blocking()
}

#[track_caller]
fn put(sandbox: &mut Sandbox<Yard>, id: EntityId, object: Object) {
    let condition = Condition::Always;
    sandbox
        .call(Request::Put {
            id,
            object,
            condition,
        })
        .unwrap();
}

/// The door is shut, and Ann stands 3 m before it.
fn yard(round_trip_ms: u64, loss_percent: f64, seed: u64) -> Sandbox<Yard> {
    let mut options = Options::flat();
    (options.round_trip, options.loss_percent) = (ms(round_trip_ms), loss_percent);
    options.seed = seed;
    let mut sandbox = Sandbox::new(Yard, &options);
    assert_ne!(sandbox.owner_of(CellId(0)), sandbox.owner_of(CellId(1)));
    put(&mut sandbox, DOOR, door(false));
    sandbox.join(ANN);
    sandbox
}

/// Along +X, or with `false` along -X.
fn running(is_east: bool) -> Input {
    let mut input = Input::default();
    input.controls.forward = Controls::FULL;
    input.controls.aim = Aim::from_degrees(if is_east { 0.0 } else { 180.0 }, 0.0);
    input
}

fn feet(sandbox: &Sandbox<Yard>, player: EntityId) -> Position {
    sandbox.state(player).unwrap().body.position
}

fn teleport(sandbox: &mut Sandbox<Yard>, player: EntityId, to: Position) {
    let (mut message, warp) = ([0; Position::BYTES], sandbox.state(player).unwrap().warp);
    to.pack(&mut message);
    sandbox.send(player, message);
    sandbox.run_until(SECOND, |it| it.state(player).unwrap().warp != warp);
}

/// What the server says that a shot hit.
fn shoot(sandbox: &mut Sandbox<Yard>, player: EntityId, is_east: bool) -> EntityId {
    let (mut input, mut hit) = (running(is_east), None);
    (input.controls.forward, input.fire) = (0, true);
    sandbox.press(player, input);
    sandbox.run_until(SECOND, |sandbox| {
        for notice in sandbox.take_notices(player) {
            if let Notice::Message(bytes) = notice {
                hit = u64::unpack(&bytes);
            }
        }
        hit.is_some()
    });
    EntityId(hit.unwrap())
}

#[track_caller]
fn assert_foreseen(sandbox: &Sandbox<Yard>, player: EntityId) {
    assert_eq!(sandbox.client(player).statistics().mispredictions, 0);
}

#[test]
fn a_shut_door_stops_bodies_and_shots_from_both_sides_and_an_open_one_does_not() {
    let mut sandbox = yard(20, 0.0, 1);
    sandbox.join(BOB);
    teleport(&mut sandbox, BOB, at(3, 0, 0));
    let sides = [(ANN, BOB, true), (BOB, ANN, false)];
    for is_open in [true, false] {
        put(&mut sandbox, DOOR, door(is_open));
        sandbox.run(SECOND);
        for (shooter, target, is_east) in sides {
            let expected = if is_open { target } else { DOOR };
            assert_eq!(shoot(&mut sandbox, shooter, is_east), expected);
            let told = sandbox.client(shooter).statistics();
            assert_eq!((told.hits_on_screen, told.hits_confirmed), (1, 1));
        }
    }
    for (player, _, is_east) in sides {
        sandbox.hold(player, running(is_east));
    }
    sandbox.run(SECOND);
    assert_eq!(
        [ANN, BOB].map(|it| feet(&sandbox, it).x),
        [-STOP_MM, STOP_MM]
    );
    put(&mut sandbox, DOOR, door(true));
    sandbox.run(SECOND / 2);
    assert!(feet(&sandbox, ANN).x > 1000 && feet(&sandbox, BOB).x < -1000);
    assert_foreseen(&sandbox, ANN);
    assert_foreseen(&sandbox, BOB);
}

#[test]
fn a_shot_meets_the_door_as_it_was_at_the_shooters_moment() {
    let mut sandbox = yard(200, 0.0, 1);
    sandbox.join(BOB);
    teleport(&mut sandbox, BOB, at(3, 0, 0));
    sandbox.run(SECOND * 2);
    for (is_open, expected) in [(true, DOOR), (false, BOB)] {
        put(&mut sandbox, DOOR, door(is_open));
        assert_eq!(shoot(&mut sandbox, ANN, true), expected);
        sandbox.run(SECOND);
    }
}

#[test]
fn a_player_behind_a_door_beyond_the_mirror_is_no_hit_on_screen() {
    let mut sandbox = yard(20, 0.0, 1);
    sandbox.join(BOB);
    teleport(&mut sandbox, BOB, at(3, 0, 0));
    teleport(&mut sandbox, ANN, at(-70, 0, 0));
    sandbox.run(SECOND * 2);
    assert_eq!(sandbox.client(ANN).colliders().iter().count(), 0);
    for (is_open, expected, hits) in [(false, DOOR, 0), (true, BOB, 1)] {
        put(&mut sandbox, DOOR, door(is_open));
        sandbox.run(SECOND);
        assert_eq!(shoot(&mut sandbox, ANN, true), expected);
        assert_eq!(sandbox.client(ANN).statistics().hits_on_screen, hits);
    }
}

/// Has Ann run to and fro through the doorway while the door swings. Returns how often she got
/// through, and for how many steps it stopped her.
fn run_the_gauntlet(sandbox: &mut Sandbox<Yard>, swings: u64) -> (u32, u32) {
    let mut is_east = true;
    sandbox.script(ANN, move |client| {
        let x = client.state().body.position.x;
        is_east = x < if is_east { 700 } else { -700 };
        running(is_east)
    });
    let (mut crossings, mut stops, mut side) = (0, 0, -1);
    for swing in 0..swings {
        put(sandbox, DOOR, door(swing % 2 == 0));
        for _ in 0..3 + swing * 7 % 31 {
            sandbox.run(ms(10));
            let x = feet(sandbox, ANN).x;
            stops += u32::from(x.abs() == STOP_MM);
            crossings += u32::from(std::mem::replace(&mut side, x.signum()) != x.signum());
        }
    }
    (crossings, stops)
}

#[test]
fn a_door_that_swings_at_a_runner_causes_no_misprediction_at_100_ms_and_5_percent_loss() {
    for seed in 1..=3 {
        let mut sandbox = yard(100, 5.0, seed);
        let (crossings, stops) = run_the_gauntlet(&mut sandbox, 60);
        assert!(crossings > 10 && stops > 50, "{crossings} and {stops}");
        assert_foreseen(&sandbox, ANN);
    }
}

#[test]
fn pending_inputs_are_stepped_again_each_against_its_own_version() {
    let mut sandbox = yard(200, 0.0, 1);
    for delay in [10, 60, 110, 160] {
        put(&mut sandbox, DOOR, door(false));
        sandbox.hold(ANN, running(true));
        sandbox.run(SECOND);
        // The correction comes while inputs from before and after the opening are pending.
        let mut message = [0; Position::BYTES];
        Position::new(-STOP_MM - 10, 0, 0).pack(&mut message);
        sandbox.send(ANN, message);
        sandbox.run(ms(delay) / 2);
        put(&mut sandbox, DOOR, door(true));
        sandbox.run(SECOND / 2);
        assert!(feet(&sandbox, ANN).x > 0);
        teleport(&mut sandbox, ANN, at(-3, 0, 0));
    }
    assert_foreseen(&sandbox, ANN);
}

#[test]
fn a_client_that_names_a_stale_version_has_the_door_open_for_750_ms_and_no_longer() {
    // From a standstill 3 m away, she is at the door's middle after 550 ms.
    for (start_ms, gets_through) in [(100, true), (300, false)] {
        let mut sandbox = yard(20, 0.0, 1);
        put(&mut sandbox, DOOR, door(true));
        sandbox.run(SECOND);
        sandbox.hold_up_messages(ANN, SECOND * 3);
        put(&mut sandbox, DOOR, door(false));
        sandbox.run(ms(start_ms));
        sandbox.hold(ANN, running(true));
        sandbox.run(SECOND * 2);
        assert_eq!(feet(&sandbox, ANN).x == -STOP_MM, !gets_through);
        let mispredictions = sandbox.client(ANN).statistics().mispredictions;
        assert_eq!(mispredictions > 0, !gets_through);

        sandbox.run(SECOND * 3 / 2);
        let mispredictions = sandbox.client(ANN).statistics().mispredictions;
        sandbox.run(SECOND);
        assert_eq!(
            sandbox.client(ANN).statistics().mispredictions,
            mispredictions
        );
    }
}

#[test]
fn a_recording_among_colliders_replays_exactly_even_where_it_was_clamped() {
    let mut sandbox = yard(100, 5.0, 1);
    sandbox.run(SECOND / 2);
    sandbox.start_recording(ANN, RecordingOptions::default());
    run_the_gauntlet(&mut sandbox, 10);
    sandbox.hold_up_messages(ANN, SECOND * 2);
    run_the_gauntlet(&mut sandbox, 20);
    sandbox.drain(sandbox.server_of(ANN));
    run_the_gauntlet(&mut sandbox, 10);
    let file = sandbox.client_mut(ANN).stop_recording();
    let replay = Replay::run(sandbox.client(ANN).setup(), Reader::new(&file[..]).unwrap()).unwrap();
    assert_eq!(replay.difference.map(|it| it.number), None);
    assert_eq!(replay.connections, 2);
    let inputs = replay.inputs;
    assert!(inputs.checked > 600 && inputs.unanswered < 80, "{inputs:?}");
}

#[test]
fn nothing_is_sent_while_no_shape_changes_and_a_payload_never_is() {
    let mut sandbox = yard(20, 0.0, 1);
    let mut second = |change: Option<Object>| {
        let before = sandbox.client(ANN).statistics().bytes_up;
        sandbox.take_plaintext(ANN);
        if let Some(object) = change {
            put(&mut sandbox, DOOR, object);
        }
        sandbox.run(SECOND);
        let is_news = |bytes: &Vec<u8>| {
            matches!(postcard::from_bytes(bytes), Ok(ServerMessage::Colliders(_)))
        };
        let news = Vec::from_iter(sandbox.take_plaintext(ANN).into_iter().filter(is_news));
        (
            news.concat(),
            sandbox.client(ANN).statistics().bytes_up - before,
        )
    };
    second(None);
    let (_, quiet_bytes) = second(None);
    let secret = [0xab; 200];
    assert_eq!(second(Some(door(false).with_payload(secret))).0.len(), 0);
    let (news, _) = second(Some(door(true).with_payload(secret)));
    assert!((40..400).contains(&news.len()), "{}", news.len());
    assert!(!news.windows(4).any(|bytes| bytes == &secret[..4]));
    // A name in each packet would add 400 bytes.
    let (news, bytes) = second(None);
    assert!(
        news.is_empty() && bytes < quiet_bytes + 200,
        "{bytes} after {quiet_bytes}"
    );
}

#[test]
fn a_teleport_and_a_long_run_find_their_colliders_and_an_expired_one_gives_way() {
    let mut sandbox = yard(100, 0.0, 1);
    let end = sandbox.now() + SECOND * 2;
    put(
        &mut sandbox,
        EntityId(101),
        chest(at(90, 1, 40)).expiring(end),
    );
    put(&mut sandbox, EntityId(102), chest(at(10, 1, 40)));
    teleport(&mut sandbox, ANN, at(90, 2, 40));
    while sandbox.now() < end {
        assert!(feet(&sandbox, ANN).y >= 2000);
        sandbox.run(ms(1));
    }
    sandbox.run(SECOND);
    assert_eq!(feet(&sandbox, ANN).y, 0);

    sandbox.hold(ANN, running(false));
    let took = sandbox.run_until(SECOND * 20, |it| feet(it, ANN).x == 11_351);
    // She was never held up: 78.65 m at 6 m/s, and half a round trip and the start.
    assert!(took < ms(13_110 + 150), "{took:?}");
    assert_foreseen(&sandbox, ANN);
}

#[test]
fn an_actor_is_stopped_by_the_door() {
    let mut sandbox = yard(20, 0.0, 1);
    teleport(&mut sandbox, ANN, at(-70, 0, 0));
    sandbox.send(ANN, yard::ROLL);
    sandbox.run(SECOND);
    let near = Query::within(at(0, 0, 0), 60.0).players_only();
    let found = sandbox.call(near).unwrap().into_entities().unwrap();
    assert_eq!(Vec::from_iter(found.iter().map(|it| it.position.x)), [-150]);
}

#[test]
fn of_too_many_in_a_region_both_ends_keep_those_with_the_lowest_ids() {
    let mut sandbox = yard(20, 0.0, 1);
    let limit = myriad_world_db::limits::MAX_REGION_COLLIDERS as u64;
    // The door is one of the region's, so the last of these is one too many.
    put(
        &mut sandbox,
        EntityId(1000 + limit - 1),
        chest(at(-3, 1, 4)),
    );
    for id in 1000..1000 + limit - 1 {
        put(&mut sandbox, EntityId(id), chest(at(-20, 1, 20)));
    }
    let mut input = running(true);
    input.controls.aim = Aim::from_degrees(-90.0, 0.0);
    sandbox.run(SECOND / 2);
    sandbox.join(ANN);
    sandbox.hold(ANN, input);
    sandbox.run(SECOND * 3 / 2);
    assert!(feet(&sandbox, ANN).z > 6000);
    assert_eq!(sandbox.client(ANN).colliders().iter().count() as u64, limit);

    let (id, condition) = (EntityId(1000), Condition::Always);
    sandbox.call(Request::Delete { id, condition }).unwrap();
    input.controls.forward = -Controls::FULL;
    sandbox.hold(ANN, input);
    sandbox.run(SECOND * 2);
    assert_eq!(feet(&sandbox, ANN).z, 5351);
    assert_foreseen(&sandbox, ANN);
}

#[test]
fn a_blocking_object_that_is_too_large_or_has_an_audience_is_refused() {
    let ball = |radius| Object::new(at(0, 0, 0), Solid::sphere(radius)).blocking();
    assert_eq!(ball(64.0).validate(), Ok(()));
    for (object, cause) in [
        (ball(64.1), "64 m"),
        (ball(1.0).seen_by(Audience::Owner(ANN)), "audience"),
    ] {
        assert!(object.validate().unwrap_err().to_string().contains(cause));
    }
}
