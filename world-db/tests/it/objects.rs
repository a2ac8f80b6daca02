//! Objects: compare-and-set, moves across cells, expiry and glides.

use myriad_proto::*;
use myriad_world_db::*;

use crate::cluster::{Cluster, metres, millis, standing};

const ID: EntityId = EntityId(7);

fn ball(x: f64, z: f64) -> Object {
    Object::new(metres(x, 0.0, z), Solid::sphere(0.5))
}

fn put(object: Object, condition: Condition) -> Request {
    Request::Put {
        id: ID,
        object,
        condition,
    }
}

fn near(x: f64, z: f64) -> Query {
    Query::within(metres(x, 0.0, z), 1.0)
}

#[test]
fn two_players_cannot_both_take_one_item() {
    let mut cluster = Cluster::of_four();
    let version = cluster
        .call(put(ball(0.0, 0.0), Condition::Absent))
        .unwrap()
        .into_version()
        .unwrap();
    let condition = Condition::Version(version);
    let calls = [0, 1].map(|router| cluster.start(router, Request::Delete { id: ID, condition }));
    let [first, second] = calls.map(|call| cluster.wait(call));
    assert_eq!(
        first.unwrap().into_object().unwrap().unwrap().object,
        ball(0.0, 0.0)
    );
    assert_eq!(second, Err(Error::Conflict { current: None }));
    assert_eq!(cluster.ids(near(0.0, 0.0)), [0u64; 0]);

    cluster
        .call(put(ball(0.0, 0.0), Condition::Absent))
        .unwrap();
    let stale = cluster.call(Request::Delete { id: ID, condition });
    assert!(matches!(stale, Err(Error::Conflict { current: Some(newer) }) if newer > version));
}

#[test]
fn a_write_whose_answer_was_lost_is_not_made_twice() {
    let mut cluster = Cluster::of_four();
    (0..4).for_each(|node| cluster.wire(0, node).deaf = true);
    let call = cluster.start(0, put(ball(70.0, 70.0), Condition::Absent));
    cluster.run(millis(20));
    (0..4).for_each(|node| cluster.connect(0, node));
    assert!(matches!(cluster.wait(call), Ok(Answer::Written(_))));
    assert_eq!(cluster.ids(near(70.0, 70.0)), [7]);
}

#[test]
fn an_object_moves_between_servers_in_one_frame_and_leaves_its_past_behind() {
    let mut cluster = Cluster::of_four();
    cluster
        .call(put(ball(-70.0, -70.0), Condition::Always))
        .unwrap();
    cluster.run(millis(100));
    let before = cluster.now - millis(10);
    cluster
        .call(put(ball(70.0, 70.0), Condition::Always))
        .unwrap();
    assert_eq!(cluster.ids(near(70.0, 70.0)), [7]);
    assert_eq!(cluster.ids(near(-70.0, -70.0)), [0u64; 0]);
    assert_eq!(cluster.ids(near(-70.0, -70.0).at(before)), [7]);
    cluster.run(millis(1500));

    let [_, (left_at, CellId(0), left), (came_at, CellId(3), came)] = &cluster.object_changes[..]
    else {
        panic!("{:?}", cluster.object_changes);
    };
    assert_eq!(
        (left_at, &left.after, &came.before),
        (came_at, &None, &None)
    );
    assert_eq!(
        cluster
            .nodes
            .iter()
            .map(|node| node.load().objects)
            .sum::<usize>(),
        1
    );
    let frame = cluster.nodes[3].frame(CellId(3)).unwrap();
    assert_eq!(
        frame
            .objects_in(metres(0.0, -9.0, 0.0), metres(70.0, 9.0, 70.0))
            .len(),
        1
    );
}

#[test]
fn a_move_is_finished_through_another_router_when_its_writer_dies() {
    for (x, z) in [(70.0, 70.0), (-70.0, 70.0)] {
        let mut cluster = Cluster::of_four();
        cluster
            .call(put(ball(-70.0, -70.0), Condition::Always))
            .unwrap();
        cluster.start(1, put(ball(x, z), Condition::Always));
        cluster.step();
        (0..4).for_each(|node| cluster.cut(1, node));
        cluster.run(millis(300));
        assert_eq!(cluster.ids(near(x, z)), [7]);
        assert_eq!(cluster.ids(near(-70.0, -70.0)), [0u64; 0]);
    }
}

#[test]
fn an_expired_object_is_gone_from_reads_queries_and_subscriptions() {
    let mut cluster = Cluster::of_four();
    let watching = cluster.routers[0]
        .subscribe(near(0.0, 0.0), millis(0))
        .unwrap();
    let loot = ball(0.0, 0.0).expiring(cluster.now + millis(100));
    cluster.call(put(loot, Condition::Always)).unwrap();
    cluster.run(millis(90));
    assert_eq!(
        cluster.routers[0]
            .poll_changes(watching)
            .unwrap()
            .unwrap()
            .entered[0]
            .id,
        ID
    );
    cluster.run(millis(50));
    assert_eq!(
        cluster.routers[0]
            .poll_changes(watching)
            .unwrap()
            .unwrap()
            .left,
        [ID]
    );
    assert_eq!(cluster.call(Request::Get(ID)), Ok(Answer::Object(None)));
    assert!(cluster.object_changes.last().unwrap().2.after.is_none());
    cluster
        .call(put(ball(0.0, 0.0), Condition::Absent))
        .unwrap();
}

#[test]
fn timed_puts_glide_to_the_millimetre_unless_they_warp() {
    let mut store = Store::new(StoreConfig::default(), WorldTime(0)).unwrap();
    for (ms, x, warp) in [(100, 0.0, 0), (400, 3000.003, 0), (500, 0.0, 1)] {
        let mut object = ball(x, 0.0);
        object.pose.warp = warp;
        store
            .put_at(WorldTime::from_millis(ms), ID, object, Condition::Always)
            .unwrap();
    }
    let other = EntityId(8);
    for (ms, z) in [(300, 10.0), (500, 30.0)] {
        let time = WorldTime::from_millis(ms);
        store
            .put_at(time, other, ball(0.0, z), Condition::Always)
            .unwrap();
    }
    store.delete(other, Condition::Always).unwrap();
    let midway = store.query(&near(0.0, 20.0).at(WorldTime::from_millis(400)));
    assert_eq!(midway.unwrap().into_entities().unwrap()[0].id, other);

    let found = |x, ms| {
        let query = Query::within(metres(x, 0.0, 0.0), 0.0).at(WorldTime::from_millis(ms));
        store.query(&query).unwrap().into_entities().unwrap().len()
    };
    assert_eq!(
        [found(0.0, 99), found(0.0, 100), found(1000.001, 200)],
        [0, 1, 1]
    );
    assert_eq!(
        [found(1500.0, 450), found(3000.003, 450), found(0.0, 500)],
        [0, 1, 1]
    );
}

#[test]
fn a_query_about_now_never_misses_an_object_that_is_moving_between_servers() {
    for slow in 0..4 {
        let mut cluster = Cluster::of_four();
        cluster
            .call(put(ball(70.0, 70.0), Condition::Always))
            .unwrap();
        cluster.wire(0, slow).latency = millis(8);
        let mut looks = Vec::new();
        for step in 0..120 {
            if step % 6 == 0 {
                let [x, z] = [6, 12].map(|period| [-70.0, 70.0][step / period % 2]);
                cluster.start(1, put(ball(x, z), Condition::Always));
            }
            looks.push(cluster.start(0, Query::within(Position::default(), 200.0)));
            cluster.run(millis(1));
        }
        for look in looks {
            assert_eq!(
                cluster.wait(look).unwrap().into_entities().unwrap().len(),
                1
            );
        }
        // No cell that it has just left goes on answering for it.
        let (id, condition) = (ID, Condition::Always);
        cluster.wire(0, slow).latency = millis(0);
        cluster.call(put(ball(-70.0, -70.0), condition)).unwrap();
        cluster.call(Request::Delete { id, condition }).unwrap();
        assert_eq!(
            cluster.ids(Query::within(Position::default(), 200.0)),
            [0u64; 0]
        );
    }
}

#[test]
fn an_object_cannot_take_the_id_of_a_player_in_any_cell_until_it_has_left() {
    for (x, z) in [(70.0, 70.0), (-70.0, -70.0)] {
        let (mut cluster, mut player) = (Cluster::of_four(), Presence::new(ID, Epoch(1)));
        for _ in 0..2 {
            cluster.publish(1, &mut player, standing(metres(x, 0.0, z)));
            cluster.run(millis(20));
            let refused = cluster.call(put(ball(-70.0, 70.0), Condition::Always));
            assert_eq!(refused.unwrap_err().to_string(), "a player has this id");
            (0..4).for_each(|node| cluster.connect(1, node));
        }
        cluster.publish(1, &mut player, standing(metres(x, 0.0, z)));
        cluster.routers[1].withdraw(cluster.now, player);
        cluster.run(millis(20));
        assert!(
            cluster
                .call(put(ball(-70.0, 70.0), Condition::Always))
                .is_ok()
        );

        // A player is not kept out by an object, and does not hide it.
        let mut player = Presence::new(ID, Epoch(2));
        cluster.publish(1, &mut player, standing(metres(x, 0.0, z)));
        cluster.run(millis(50));
        assert_eq!(
            cluster.ids(Query::within(Position::default(), 200.0)),
            [7, 7]
        );
    }
}
