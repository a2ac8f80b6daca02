//! Objects while cells move, servers crash and storage fails.

use std::collections::BTreeMap;

use myriad_proto::glam::Vec3;
use myriad_proto::*;
use myriad_world_db::*;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::cluster::{Cluster, metres, millis, standing};
use crate::disk::Health;

/// The middle of each cell.
const SPOTS: [(f64, f64); 4] = [(-50.0, -50.0), (50.0, -50.0), (-50.0, 50.0), (50.0, 50.0)];

pub(crate) fn with_storage() -> Cluster {
    let mut cluster = Cluster::of_four();
    for node in 0..4 {
        let mut config = cluster.nodes[node].config().clone();
        config.storage = true;
        cluster.restart(node, config);
        cluster.assign(CellId(node as u32), node, Epoch(1));
    }
    cluster.run(millis(50));
    cluster
}

/// Ids whose record is kept by that one of four cells.
pub(crate) fn ids_of(cell: u32) -> impl Iterator<Item = EntityId> {
    (1000..)
        .map(EntityId)
        .filter(move |id| slot_of(*id) >> 30 == cell)
}

pub(crate) fn ball(cell: usize) -> Object {
    Object::new(
        metres(SPOTS[cell].0, 0.0, SPOTS[cell].1),
        Solid::sphere(0.5),
    )
}

pub(crate) fn put(id: EntityId, object: Object, condition: Condition) -> Request {
    Request::Put {
        id,
        object,
        condition,
    }
}

fn everything() -> Query {
    Query::within(Position::default(), 200.0)
}

fn shot_at(cell: usize) -> Query {
    let above = ball(cell).pose.position.offset(Vec3::Y * 9.0);
    Query::raycast(Ray::new(above, -Vec3::Y, 20.0).unwrap())
}

impl Cluster {
    pub(crate) fn crash(&mut self, node: usize) {
        self.restart(node, self.nodes[node].config().clone());
    }

    pub(crate) fn set(&mut self, id: EntityId, object: Object) -> Result<Version, Error> {
        self.call(put(id, object, Condition::Always))?
            .into_version()
    }

    pub(crate) fn get(&mut self, id: EntityId) -> Result<Option<Record>, Error> {
        self.call(Request::Get(id))?.into_object()
    }

    pub(crate) fn all_ids(&mut self) -> Vec<u64> {
        let mut ids = self.ids(everything());
        ids.sort_unstable();
        ids
    }

    pub(crate) fn hand_over(&mut self, cell: u32, (from, to): (usize, usize), epoch: u64) {
        let (cell, epoch) = (CellId(cell), Epoch(epoch));
        (self.nodes[to].inherit(self.now, cell, epoch, ServerId(from as u16))).unwrap();
        self.assign(cell, to, epoch);
    }
}

#[test]
fn after_a_crash_exactly_the_objects_that_can_be_read_are_seen() {
    for (heir, epoch) in [(0, 1), (1, 2)] {
        let (mut cluster, mut survivors) = (with_storage(), Vec::new());
        for keeper in 0..4 {
            for (index, id) in ids_of(keeper).take(8).enumerate() {
                let mut object = ball(index % 4);
                object.durable = index < 4;
                survivors.extend((object.durable || keeper != 0).then_some(id.0));
                cluster.set(id, object).unwrap();
            }
        }
        cluster.crash(0);
        cluster.assign(CellId(0), heir, Epoch(epoch));
        cluster.run(millis(100));
        survivors.sort_unstable();
        assert_eq!(cluster.all_ids(), survivors);
        for id in survivors.into_iter().map(EntityId) {
            let condition = Condition::Always;
            let deleted = cluster.call(Request::Delete { id, condition }).unwrap();
            assert!(deleted.into_object().unwrap().is_some());
        }
        assert_eq!((cluster.all_ids().len(), cluster.disk.rows.len()), (0, 0));
    }
}

#[test]
fn a_planned_move_takes_transient_objects_and_unanswered_writes_along() {
    let mut cluster = with_storage();
    let ids: Vec<_> = ids_of(0).take(40).collect();
    let big = |index: usize| ball(index % 4).with_payload(vec![7; 60_000]);
    let versions = (1..40).map(|index| cluster.set(ids[index], big(index)).unwrap());
    let versions: Vec<_> = versions.collect();
    cluster.wire(0, 0).deaf = true;
    let unanswered = cluster.start(0, put(ids[0], ball(0), Condition::Absent));
    cluster.run(millis(5));

    cluster.hand_over(0, (0, 2), 2);
    assert!(matches!(cluster.wait(unanswered), Ok(Answer::Written(_))));
    assert_eq!(cluster.all_ids().len(), 40);
    assert!(!cluster.nodes[0].is_handing_over());
    assert_eq!(cluster.nodes[0].load().cells, 0);
    for (index, version) in (1..).zip(versions) {
        let record = cluster.get(ids[index]).unwrap().unwrap();
        assert_eq!((record.version, record.object), (version, big(index)));
    }
}

#[test]
fn nothing_shows_a_durable_write_until_it_is_committed_and_writes_share_a_transaction() {
    let mut cluster = with_storage();
    cluster.disk.latency = millis(50);
    let ids: Vec<_> = ids_of(1).take(100).collect();
    let mut create = |id| cluster.start(1, put(id, ball(3).durable(), Condition::Absent));
    let calls: Vec<_> = ids.iter().copied().map(&mut create).collect();
    let rival = create(ids[0]);
    cluster.run(millis(80));
    assert_eq!((cluster.get(ids[0]), cluster.all_ids()), (Ok(None), vec![]));
    assert!(cluster.answers.is_empty() && cluster.object_changes.is_empty());

    assert!(calls.into_iter().all(|call| cluster.wait(call).is_ok()));
    let current = Some(cluster.disk.rows[&ids[0]].version);
    assert_eq!(cluster.wait(rival), Err(Error::Conflict { current }));
    assert_eq!(cluster.nodes[1].counters().commits, 1);
}

#[test]
fn a_row_goes_when_its_object_expires_or_is_put_as_transient() {
    let mut cluster = with_storage();
    let brief = ball(0).durable().expiring(cluster.now + millis(50));
    cluster.set(EntityId(1), brief).unwrap();
    cluster.set(EntityId(2), ball(0).durable()).unwrap();
    assert_eq!(cluster.disk.rows.len(), 2);
    cluster.set(EntityId(2), ball(0)).unwrap();
    cluster.run(millis(100));
    assert_eq!((cluster.disk.rows.len(), cluster.all_ids()), (0, vec![2]));
}

#[test]
fn with_storage_down_a_new_cell_serves_what_it_soundly_can_and_then_recovers() {
    let mut cluster = with_storage();
    let [wall, far_wall, loot] = ids_of(0).take(3).collect::<Vec<_>>()[..] else {
        unreachable!();
    };
    let other = ids_of(1).next().unwrap();
    cluster.set(wall, ball(0).durable()).unwrap();
    cluster.set(far_wall, ball(3).durable()).unwrap();
    cluster.disk.health = Health::Down;
    cluster.crash(0);
    cluster.assign(CellId(0), 2, Epoch(2));

    let around = Query::within(ball(0).pose.position, 5.0);
    for request in [
        Request::Get(wall),
        put(wall, ball(0), Condition::Absent),
        put(loot, ball(0).durable(), Condition::Always),
        put(other, ball(1).durable(), Condition::Always),
        around.clone().into(),
    ] {
        let refused = cluster.call(request.clone());
        assert!(matches!(refused, Err(Error::Storage(_))), "{request:?}");
    }
    let version = cluster.set(loot, ball(0)).unwrap();
    assert!((cluster.call(put(loot, ball(0), Condition::Version(version)))).is_ok());
    for (cell, id) in [(0, loot), (3, far_wall)] {
        let hit = cluster.call(shot_at(cell)).unwrap().into_hit().unwrap();
        assert_eq!(hit.unwrap().id, id);
    }
    let mut player = Presence::new(EntityId(1), Epoch(1));
    cluster.publish(0, &mut player, standing(ball(0).pose.position));
    cluster.run(millis(50));
    assert_eq!(cluster.ids(around.players_only()), [1]);

    cluster.disk.health = Health::Up;
    cluster.run(millis(600));
    assert_eq!(cluster.all_ids(), [1, wall.0, far_wall.0, loot.0]);
    assert!(cluster.set(other, ball(1).durable()).is_ok());
}

#[test]
fn a_write_that_storage_did_not_confirm_is_unknown_and_is_settled_later() {
    let (mut cluster, id) = (with_storage(), EntityId(7));
    cluster.disk.health = Health::Mute;
    assert_eq!(cluster.set(id, ball(0).durable()), Err(Error::Unknown));
    assert!(matches!(cluster.set(id, ball(1)), Err(Error::Storage(_))));
    cluster.disk.health = Health::Up;
    cluster.run(millis(200));
    assert_eq!(
        cluster.get(id).unwrap().as_ref(),
        Some(&cluster.disk.rows[&id])
    );
}

#[test]
fn an_owner_that_is_cut_off_from_its_successor_is_stopped_by_storage() {
    let (mut cluster, id) = (with_storage(), ids_of(0).next().unwrap());
    cluster.cut(1, 0);
    (1..4).for_each(|node| cluster.cut(0, node));
    (cluster.nodes[1].assign(cluster.now, CellId(0), Epoch(2))).unwrap();
    cluster.run(millis(50));
    assert_eq!(cluster.nodes[0].load().cells, 1);
    assert_eq!(
        cluster.set(id, ball(0).durable()),
        Err(Error::Unavailable(CellId(0)))
    );
    assert_eq!(
        (cluster.nodes[0].load().cells, cluster.disk.rows.len()),
        (0, 0)
    );
}

#[test]
fn without_storage_a_durable_object_is_refused() {
    let mut store = Store::new(StoreConfig::default(), WorldTime(0)).unwrap();
    let embedded = store.put(EntityId(1), ball(0).durable(), Condition::Always);
    for refused in [
        embedded,
        Cluster::of_four().set(EntityId(1), ball(0).durable()),
    ] {
        assert!(refused.unwrap_err().to_string().contains("no storage"));
    }
}

/// Counters are raised by compare-and-set and moved about, through every kind of fault.
fn count_through_faults(seed: u64) {
    let (rng, mut cluster) = (&mut ChaCha8Rng::seed_from_u64(seed), with_storage());
    let (mut owners, mut epoch) = ([0, 1, 2, 3], 1);
    // For each counter: the most that was ever read, and the increments that were tried.
    let mut counters: BTreeMap<_, (u8, Vec<_>)> = BTreeMap::new();
    for _ in 0..500 {
        let (id, router) = (EntityId(rng.random_range(0..12)), rng.random_range(0..2));
        let read = cluster.routers[0].call_within(cluster.now, Request::Get(id), millis(30));
        if let Ok(Answer::Object(record)) = cluster.wait((0, read.unwrap())) {
            let (seen, tries) = counters.entry(id).or_default();
            let count = record.as_ref().map_or(0, |record| record.object.payload[0]);
            assert!(count >= *seen, "seed {seed}: {id} went back");
            *seen = count;
            let condition = record.map_or(Condition::Absent, |old| Condition::Version(old.version));
            let next = ball(rng.random_range(0..4)).with_payload([count + 1]);
            tries.push(cluster.start(router, put(id, next.durable(), condition)));
        }
        cluster.run(millis(rng.random_range(0..6)));
        let (cell, node) = (rng.random_range(0..4), rng.random_range(0..4));
        epoch += 1;
        match rng.random_range(0..60) {
            0..3 => {
                cluster.crash(node);
                for cell in (0..4)
                    .filter(|&cell| owners[cell] == node)
                    .collect::<Vec<_>>()
                {
                    owners[cell] = rng.random_range(0..4);
                    cluster.assign(CellId(cell as u32), owners[cell], Epoch(epoch));
                }
            }
            3..6 => {
                let from = std::mem::replace(&mut owners[cell], node);
                cluster.hand_over(cell as u32, (from, node), epoch);
            }
            6..12 => cluster.connect(router, node),
            12 => cluster.disk.health = Health::Down,
            13 => cluster.disk.health = Health::Mute,
            14..20 => cluster.wire(router, node).latency = millis(rng.random_range(0..4)),
            20..24 => cluster.disk.latency = millis(rng.random_range(0..6)),
            24..44 => cluster.disk.health = Health::Up,
            _ => {}
        }
    }
    cluster.disk.health = Health::Up;
    cluster.run(millis(2500));
    let found = cluster.call(everything()).unwrap().into_entities().unwrap();
    let mut total = 0;
    for (id, (_, tries)) in counters {
        let record = cluster.get(id).unwrap().unwrap();
        assert_eq!(record, cluster.disk.rows[&id], "seed {seed}");
        let places = found
            .iter()
            .filter(|one| one.id == id)
            .map(|one| one.position);
        assert!(places.eq([record.object.pose.position]), "seed {seed}");
        let results = || tries.iter().map(|call| &cluster.answers[call]);
        let done = results().filter(|result| result.is_ok()).count();
        let unknown = results().filter(|result| **result == Err(Error::Unknown));
        let count = usize::from(record.object.payload[0]);
        assert!(
            (done..=done + unknown.count()).contains(&count),
            "seed {seed}"
        );
        total += done;
    }
    for (cell, node) in owners.into_iter().enumerate() {
        let frame = cluster.nodes[node].frame(CellId(cell as u32)).unwrap();
        for copy in frame.objects_in(metres(-99.0, -9.0, -99.0), metres(99.0, 9.0, 99.0)) {
            assert_eq!(**copy, cluster.disk.rows[&copy.id], "seed {seed}");
        }
    }
    assert!(total > 100, "seed {seed}: only {total} writes succeeded");
}

#[test]
fn no_acknowledged_write_is_lost_and_no_refused_one_is_made() {
    (0..12).for_each(count_through_faults);
}
