//! The sandbox itself: what survives each way of breaking it.

use std::time::Duration;

use myriad_loadtest::sandbox::{Options, Sandbox, Server, StorageHealth};
use myriad_proto::{CellId, EntityId, Position, Solid};
use myriad_shooter::{Input, Shooter};
use myriad_world_db::{Condition, Error, Object, Request};

const ANN: EntityId = EntityId(1);
const BOB: EntityId = EntityId(2);
const SECOND: Duration = Duration::from_secs(1);

fn pair() -> Sandbox<Shooter> {
    let mut sandbox = Sandbox::new(Shooter, &Options::flat());
    sandbox.join(ANN);
    sandbox.join(BOB);
    sandbox
}

fn walking() -> Input {
    let mut input = Input::default();
    input.controls.forward = i8::MAX;
    input
}

fn put(id: u64, is_durable: bool) -> Request {
    let mut object = Object::new(Position::new(5000, 0, 0), Solid::sphere(0.5));
    object.durable = is_durable;
    Request::Put {
        id: EntityId(id),
        object,
        condition: Condition::Always,
    }
}

fn exists(sandbox: &mut Sandbox<Shooter>, id: u64) -> bool {
    let answer = sandbox.call(Request::Get(EntityId(id))).unwrap();
    answer.into_object().unwrap().is_some()
}

#[test]
fn a_view_comes_back_after_each_server_on_its_way_is_restarted() {
    let mut sandbox = pair();
    sandbox.hold(ANN, walking());
    for server in [sandbox.owner_of(CellId(1)), Server::Relay(0)] {
        sandbox.restart(server);
        let ahead = sandbox.state(ANN).unwrap().body.position.x + 1000;
        sandbox.run_until(SECOND * 3, |sandbox| {
            (sandbox.view(BOB).get(ANN)).is_some_and(|ann| ann.pose.position.x > ahead)
        });
    }
}

#[test]
fn only_durable_objects_outlive_their_servers() {
    let mut sandbox = pair();
    sandbox.call(put(100, true)).unwrap();
    sandbox.call(put(101, false)).unwrap();
    sandbox.kill(Server::World(0));
    sandbox.restart(Server::World(1));
    sandbox.fail_over(Server::World(0), Server::World(1));
    assert!(exists(&mut sandbox, 100) && !exists(&mut sandbox, 101));

    sandbox.set_storage(StorageHealth::Down);
    assert!(matches!(
        sandbox.call(put(102, true)),
        Err(Error::Storage(_))
    ));
    assert_eq!(sandbox.stored_objects().count(), 1);
}

#[test]
fn a_drain_keeps_a_players_place_and_a_crash_goes_back_to_its_save() {
    let mut sandbox = pair();
    sandbox.hold(ANN, walking());
    sandbox.run(SECOND / 2);
    sandbox.hold(ANN, Input::default());
    sandbox.run(SECOND / 2);
    let (place, first) = (
        sandbox.state(ANN).unwrap().body.position,
        sandbox.server_of(ANN),
    );
    assert!(place.x > 1000);

    sandbox.drain(first);
    assert_eq!(sandbox.server_of(ANN), sandbox.server_of(BOB));
    assert_eq!(sandbox.client(ANN).state().body.position, place);

    sandbox.restart(first);
    sandbox.kill(sandbox.server_of(ANN));
    sandbox.join(ANN);
    assert_eq!(sandbox.server_of(ANN), first);
    assert_eq!(sandbox.state(ANN).unwrap().body.position, place);
}

#[test]
fn plaintext_is_what_a_client_could_read() {
    let mut sandbox = pair();
    sandbox.take_plaintext(ANN);
    sandbox.hold(ANN, walking());
    sandbox.run(SECOND / 2);
    let x = sandbox.state(ANN).unwrap().body.position.x.to_le_bytes();
    sandbox.run(SECOND / 10);
    let received = sandbox.take_plaintext(ANN);
    assert!(
        received
            .iter()
            .any(|packet| packet.windows(4).any(|bytes| bytes == x))
    );
}
