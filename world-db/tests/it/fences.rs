//! Former owners, of players and of cells, are not listened to.

use std::time::Duration;

use myriad_proto::*;
use myriad_world_db::*;

use crate::cluster::{Cluster, metres, millis, standing};

const ID: EntityId = EntityId(1);
const DOOR: EntityId = EntityId(1 << 63);

/// Publishes each avatar at its X and Z from the router with its index.
fn play(cluster: &mut Cluster, avatars: &mut [(&mut Presence, f64)], ms: u64) {
    for _ in 0..ms / 10 {
        for (router, (presence, at)) in avatars.iter_mut().enumerate() {
            cluster.publish(router, presence, standing(metres(*at, 0.0, *at)));
        }
        cluster.run(millis(10));
    }
}

fn newest_xs(cluster: &Cluster) -> Vec<i32> {
    let (_, players) = cluster.published.last_key_value().unwrap();
    players.iter().map(|(_, pose)| pose.position.x).collect()
}

fn put_door() -> Request {
    Request::Put {
        id: DOOR,
        object: Object::new(metres(-70.0, 0.0, -70.0), Solid::sphere(1.0)),
        condition: Condition::Always,
    }
}

#[test]
fn a_superseded_avatar_vanishes_from_a_cell_that_its_successor_never_visits() {
    let mut cluster = Cluster::of_four();
    let [old, new] = &mut [1, 2].map(|epoch| Presence::new(ID, Epoch(epoch)));
    play(&mut cluster, &mut [(old, -70.0)], 100);
    assert_eq!(newest_xs(&cluster), [-70_000]);
    assert_eq!(cluster.routers[0].poll_superseded(), None);

    cluster.routers[1].supersede(cluster.now, ID, Epoch(2));
    let from = cluster.published.last_key_value().unwrap().0.0 + 2;
    play(&mut cluster, &mut [(old, -70.0), (new, 70.0)], 100);
    assert_eq!(cluster.routers[0].poll_superseded(), Some((ID, Epoch(2))));
    // Neither a new link nor a new cell lets it back in.
    (0..4).for_each(|node| cluster.connect(0, node));
    play(&mut cluster, &mut [(old, 60.0), (new, 70.0)], 700);
    let since = cluster.published.range(Tick(from)..);
    assert!((since.flat_map(|(_, players)| players)).all(|(_, pose)| pose.position.x == 70_000));
    assert_eq!(newest_xs(&cluster), [70_000]);
    assert_eq!(cluster.routers[1].poll_superseded(), None);
}

#[test]
fn a_superseded_player_can_neither_write_nor_send_events() {
    let mut cluster = Cluster::of_four();
    cluster.routers[1].supersede(cluster.now, ID, Epoch(5));
    cluster.run(millis(5));
    let mut put_as = |epoch| {
        let call = cluster.routers[0].call_for(cluster.now, ID, Epoch(epoch), put_door());
        let written = cluster.wait((0, call.unwrap())).map(drop);
        let door = cluster.call(Request::Get(DOOR)).unwrap().into_object();
        (written, door.unwrap().is_some())
    };
    assert_eq!(put_as(4), (Err(Error::StaleEpoch(ID)), false));
    assert_eq!(put_as(5), (Ok(()), true));

    let key = EventKey {
        caller: ID,
        epoch: Epoch(4),
        input: InputNumber(0),
        call: 0,
    };
    let (kind, payload, target) = (0, Vec::new(), EntityId(2));
    let event = Event { key, kind, payload };
    let sent = cluster.call(Request::Event { target, event });
    assert_eq!(sent, Err(Error::StaleEpoch(ID)));
    assert_eq!(cluster.routers[0].poll_superseded(), Some((ID, Epoch(5))));
}

#[test]
fn a_fence_reaches_a_server_that_was_away_and_lasts_a_minute() {
    let mut cluster = Cluster::of_four();
    let old = &mut Presence::new(ID, Epoch(1));
    cluster.cut(1, 0);
    cluster.routers[1].supersede(cluster.now, ID, Epoch(2));
    play(&mut cluster, &mut [(old, -70.0)], 100);
    assert_eq!(newest_xs(&cluster), [-70_000]);
    cluster.connect(1, 0);
    play(&mut cluster, &mut [(old, -70.0)], 100);
    assert_eq!(newest_xs(&cluster), [0; 0]);

    for (seconds, seen) in [(58, 0), (3, 1)] {
        cluster.now += Duration::from_secs(seconds);
        cluster.step();
        (0..4).for_each(|node| cluster.connect(0, node));
        play(&mut cluster, &mut [(old, -70.0)], 100);
        assert_eq!(newest_xs(&cluster).len(), seen);
    }
}

#[test]
fn a_node_that_slept_through_its_lease_does_nothing_until_a_later_word() {
    let grid = Grid::new([0.0; 2], 100.0, 1, 1).unwrap();
    let mut cluster = Cluster::new(grid, 1);
    let mut config = cluster.nodes[0].config().clone();
    config.lease = Some(millis(500));
    cluster.restart(0, config);
    cluster.assign(CellId(0), 0, Epoch(1));
    cluster.run(millis(1000));
    cluster.now += millis(450);
    assert!(cluster.call(put_door()).is_ok());

    let (before, frames) = (cluster.now + millis(500), cluster.published.len());
    cluster.now += millis(550);
    assert_eq!(cluster.call(put_door()), Err(Error::Unavailable(CellId(0))));
    cluster.nodes[0].confirm(cluster.now, before);
    cluster.run(millis(50));
    assert_eq!(cluster.published.len(), frames);
    assert_eq!(cluster.nodes[0].counters().writes, 1);

    cluster.nodes[0].confirm(cluster.now, cluster.now);
    assert!(cluster.call(put_door()).is_ok());
    cluster.run(millis(10));
    assert!(cluster.published.len() > frames);
}

#[test]
fn a_call_waits_for_a_cell_to_get_an_owner_and_otherwise_names_it() {
    let mut cluster = Cluster::of_four();
    let query = Query::within(metres(-70.0, 0.0, -70.0), 1.0);
    cluster.assign(CellId(0), 0, Epoch(3));
    cluster.routers[0].clear_owner(CellId(0));
    cluster.routers[0].set_owner(CellId(0), ServerId(0), Epoch(2));
    assert_eq!(cluster.call(query.clone()), Err(Error::Unowned(CellId(0))));
    let call = cluster.start(0, query);
    cluster.run(millis(300));
    cluster.assign(CellId(0), 1, Epoch(4));
    assert_eq!(cluster.wait(call), Ok(Answer::Entities(Vec::new())));
}
