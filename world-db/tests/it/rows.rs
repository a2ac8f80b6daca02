//! Loading stored rows, and clearing them away.

use myriad_proto::*;
use myriad_world_db::*;

use crate::cluster::{Cluster, STEP, millis};
use crate::disk::Health;
use crate::recovery::{ball, ids_of, put, with_storage};

fn stored(cluster: &mut Cluster, id: EntityId, object: Object) {
    let record = Record {
        id,
        version: Version(1),
        object: object.durable(),
    };
    cluster.disk.rows.insert(id, record);
}

#[test]
fn an_owner_whose_epoch_is_below_the_stored_one_gives_up_the_cell() {
    let (mut cluster, cell) = (with_storage(), CellId(0));
    cluster.disk.epochs.insert(cell, Epoch(9));
    cluster.crash(0);
    cluster.assign(cell, 0, Epoch(1));
    let refused = cluster.set(ids_of(0).next().unwrap(), ball(0));
    assert_eq!(refused, Err(Error::Unavailable(cell)));
    assert_eq!(cluster.nodes[0].load().cells, 0);
    assert!((cluster.nodes[0].assign(cluster.now, cell, Epoch(1))).is_err());
}

#[test]
fn a_long_load_lets_commits_by_and_goes_on_from_where_it_failed() {
    let mut cluster = with_storage();
    let ids: Vec<_> = ids_of(0).take(300).collect();
    for &id in &ids {
        stored(&mut cluster, id, ball(0));
    }
    // A hundred pages take over a second.
    cluster.disk.latency = millis(5);
    cluster.crash(0);
    cluster.assign(CellId(0), 1, Epoch(2));
    cluster.run(millis(800));
    let (other, began) = (ids_of(1).next().unwrap(), cluster.now);
    cluster.set(other, ball(1).durable()).unwrap();
    assert!(cluster.now.since(began) < millis(50));

    cluster.disk.health = Health::Down;
    cluster.run(millis(50));
    cluster.disk.health = Health::Up;
    assert!(matches!(cluster.get(ids[299]), Err(Error::Storage(_))));
    cluster.run(millis(900));
    assert_eq!(cluster.all_ids().len(), 301);
}

#[test]
fn an_expired_row_goes_whenever_its_id_is_put_again_and_though_storage_fails() {
    let id = ids_of(0).next().unwrap();
    for health in [Health::Up, Health::Down] {
        for steps in (0..60).step_by(4) {
            let mut cluster = with_storage();
            let end = cluster.now + millis(50);
            cluster.set(id, ball(0).durable().expiring(end)).unwrap();
            cluster.disk.health = health;
            cluster.run(end.since(cluster.now) + STEP * steps);
            cluster.set(id, ball(1)).unwrap();
            cluster.run(millis(50));
            cluster.disk.health = Health::Up;
            cluster.run(millis(150));
            assert!(cluster.disk.rows.is_empty(), "{steps} steps after its end");
            assert_eq!(cluster.get(id).unwrap().unwrap().object, ball(1));
        }
    }
}

#[test]
fn an_expired_row_does_not_displace_an_inherited_object() {
    let id = ids_of(0).next().unwrap();
    // The row comes before the estate, and after it.
    for latency in [0, 20] {
        let mut cluster = with_storage();
        cluster.set(id, ball(1)).unwrap();
        let expired = ball(0).expiring(cluster.now);
        stored(&mut cluster, id, expired);
        cluster.disk.latency = millis(latency);
        cluster.hand_over(0, (0, 2), 2);
        cluster.run(millis(300));
        assert_eq!(cluster.get(id).unwrap().unwrap().object, ball(1));
        assert!(cluster.disk.rows.is_empty());
    }
}

#[test]
fn a_move_at_any_point_of_a_put_that_makes_an_object_transient_keeps_the_object() {
    let id = ids_of(0).next().unwrap();
    for health in [Health::Up, Health::Mute, Health::Down] {
        for delay in (0..28).step_by(3) {
            let mut cluster = with_storage();
            cluster.set(id, ball(0).durable()).unwrap();
            (cluster.disk.latency, cluster.disk.health) = (millis(10), health);
            let call = cluster.start(0, put(id, ball(1), Condition::Always));
            cluster.run(millis(delay));
            (cluster.disk.latency, cluster.disk.health) = (millis(0), Health::Up);
            cluster.hand_over(0, (0, 2), 2);
            let written = cluster.wait(call).is_ok();
            cluster.run(millis(50));
            let expected = match cluster.disk.rows.contains_key(&id) && !written {
                true => ball(0).durable(),
                false => ball(1),
            };
            let found = cluster.get(id).unwrap().map(|record| record.object);
            assert_eq!(found, Some(expected), "moved after {delay} ms");
            assert_eq!(cluster.all_ids(), [id.0]);
        }
    }
}
