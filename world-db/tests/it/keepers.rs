//! Keepers' leases, over links that are cut, deaf or slow.

use myriad_proto::*;
use myriad_world_db::*;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::cluster::{Cluster, metres, millis};

/// The epoch in which each router keeps each cell.
#[derive(Default)]
struct Hosts([[Option<Epoch>; 4]; 2]);

impl Hosts {
    /// Runs the cluster, in which no cell may ever be kept by both.
    fn run(&mut self, cluster: &mut Cluster, ms: u64) {
        for _ in 0..ms / 2 {
            cluster.run(millis(2));
            self.follow(cluster);
            assert!((0..4).all(|cell| self.0[0][cell].and(self.0[1][cell]).is_none()));
        }
    }

    fn follow(&mut self, cluster: &mut Cluster) {
        for (router, kept) in cluster.routers.iter_mut().zip(&mut self.0) {
            while let Some((cell, epoch)) = router.poll_keeper(cluster.now) {
                kept[cell.0 as usize] = epoch;
            }
        }
    }

    fn of(&self, cell: usize) -> (usize, Epoch) {
        let found = (0..2).find_map(|router| Some((router, self.0[router][cell]?)));
        found.expect("it has no keeper")
    }
}

fn kept() -> (Cluster, Hosts) {
    let (mut cluster, mut hosts) = (Cluster::of_four(), Hosts::default());
    cluster.routers.iter_mut().for_each(Router::host_keepers);
    hosts.run(&mut cluster, 3600);
    (cluster, hosts)
}

#[test]
fn a_router_that_hosts_nothing_opens_no_link_and_has_no_timer() {
    let cluster = Cluster::of_four();
    let mut router = Router::new(cluster.routers[0].config().clone()).unwrap();
    router.set_owner(CellId(0), ServerId(3), Epoch(1));
    assert!(router.poll_transmit(cluster.now).is_none());
    assert_eq!(
        (router.poll_connect(), router.next_deadline()),
        (None, None)
    );
    router.host_keepers();
    router.poll_transmit(cluster.now);
    assert_eq!(router.poll_connect(), Some(ServerId(3)));
}

#[test]
fn a_write_that_is_held_up_past_its_keepers_lease_is_not_applied() {
    let (mut cluster, mut hosts) = kept();
    let ((router, epoch), keeper) = (hosts.of(0), EntityId::keeper_of(CellId(0)));
    let id = (0..)
        .map(EntityId::object)
        .find(|id| slot_of(*id) >> 30 == 3)
        .unwrap();
    let put = Request::Put {
        id,
        object: Object::new(metres(70.0, 0.0, 70.0), Solid::sphere(1.0)),
        condition: Condition::Always,
    };
    // The next keeper's fence cannot reach the object's node, so the lease alone must stop it.
    cluster.cut(router, 0);
    cluster.wire(1 - router, 3).latency = millis(5000);
    let call_for = |cluster: &mut Cluster| {
        cluster.routers[router].call_for(cluster.now, keeper, epoch, put.clone())
    };
    hosts.run(&mut cluster, 2500);
    cluster.wire(router, 3).latency = millis(900);
    let late = call_for(&mut cluster).unwrap();
    hosts.run(&mut cluster, 1500);
    assert!(matches!(hosts.of(0), (other, later) if other != router && later > epoch));
    assert_eq!(cluster.wait((router, late)), Err(Error::Unknown));
    assert_eq!(call_for(&mut cluster), Err(Error::StaleEpoch(keeper)));
    cluster.connect(0, 3);
    assert_eq!(cluster.call(Request::Get(id)), Ok(Answer::Object(None)));
}

#[test]
fn no_cell_ever_has_two_keepers_and_each_has_one_once_the_faults_stop() {
    for seed in 0..4 {
        let (mut rng, (mut cluster, mut hosts)) = (ChaCha8Rng::seed_from_u64(seed), kept());
        let first = hosts.0;
        for _ in 0..25 {
            let (router, node) = (rng.random_range(0..2), rng.random_range(0..4));
            match rng.random_range(0..6) {
                0 => cluster.cut(router, node),
                1 => cluster.connect(router, node),
                2 => cluster.wire(router, node).deaf ^= true,
                3 | 4 => cluster.wire(router, node).latency = millis(rng.random_range(0..2500)),
                _ => {
                    cluster.restart(node, cluster.nodes[node].config().clone());
                    cluster.assign(CellId(node as u32), node, Epoch(1));
                }
            }
            hosts.run(&mut cluster, rng.random_range(0..1500));
        }
        (0..8).for_each(|wire| cluster.connect(wire % 2, wire / 2));
        hosts.run(&mut cluster, 4600);
        (0..4).for_each(|cell| _ = hosts.of(cell));
        assert_ne!(hosts.0, first, "seed {seed} moved no keeper");
    }
}

#[test]
fn a_host_that_comes_late_is_given_keepers_until_the_first_has_no_more_than_its_share() {
    let mut cluster = Cluster::new(Grid::new([0.0; 2], 10.0, 10, 4).unwrap(), 4);
    let mut kept = [[false; 40]; 2];
    let mut run = |cluster: &mut Cluster, ms| {
        let mut changes = 0;
        for _ in 0..ms / 10 {
            cluster.run(millis(10));
            for (router, kept) in cluster.routers.iter_mut().zip(&mut kept) {
                while let Some((cell, epoch)) = router.poll_keeper(cluster.now) {
                    (kept[cell.0 as usize], changes) = (epoch.is_some(), changes + 1);
                }
            }
            assert!((0..40).all(|cell| !(kept[0][cell] && kept[1][cell])));
        }
        (
            kept.map(|kept| kept.iter().filter(|is_kept| **is_kept).count()),
            changes,
        )
    };
    cluster.routers[0].host_keepers();
    assert_eq!(run(&mut cluster, 9000), ([40, 0], 40));
    cluster.routers[1].host_keepers();
    assert_eq!(run(&mut cluster, 4000), ([40, 0], 0));
    let ([first, second], _) = run(&mut cluster, 3000);
    assert!(
        first.max(second) <= 32 && first + second == 40,
        "{first} and {second}"
    );
    assert_eq!(run(&mut cluster, 7000), ([first, second], 0));
}

#[test]
fn an_owner_that_is_replaced_unawares_learns_of_it_before_there_are_two_keepers() {
    let (mut cluster, mut hosts) = kept();
    let (stale, _) = hosts.of(0);
    (cluster.nodes[1].assign(cluster.now, CellId(0), Epoch(2))).unwrap();
    cluster.routers[1 - stale].set_owner(CellId(0), ServerId(1), Epoch(2));
    hosts.run(&mut cluster, 8000);
    assert_ne!(hosts.of(0).0, stale);
}

#[test]
fn of_two_owners_that_cannot_hear_of_each_other_the_older_keeper_is_ended_by_its_next_call() {
    let (mut cluster, mut hosts) = kept();
    let ((stale, epoch), keeper) = (hosts.of(0), EntityId::keeper_of(CellId(0)));
    cluster.cut(stale, 1);
    cluster.cut(1 - stale, 0);
    (cluster.nodes[1].assign(cluster.now, CellId(0), Epoch(2))).unwrap();
    cluster.routers[1 - stale].set_owner(CellId(0), ServerId(1), Epoch(2));
    cluster.run(millis(4000));
    hosts.follow(&mut cluster);
    assert!(hosts.0.iter().all(|kept| kept[0].is_some()));

    let put = Request::Put {
        id: (0..)
            .map(EntityId::object)
            .find(|id| slot_of(*id) >> 30 == 3)
            .unwrap(),
        object: Object::new(metres(70.0, 0.0, 70.0), Solid::sphere(1.0)),
        condition: Condition::Always,
    };
    let call = cluster.routers[stale].call_for(cluster.now, keeper, epoch, put);
    assert_eq!(
        cluster.wait((stale, call.unwrap())),
        Err(Error::StaleEpoch(keeper))
    );
    hosts.run(&mut cluster, 100);
    let successor = hosts.of(0);
    assert_ne!(successor.0, stale);

    cluster.routers[stale].set_owner(CellId(0), ServerId(1), Epoch(2));
    cluster.connect(stale, 1);
    cluster.connect(1 - stale, 0);
    hosts.run(&mut cluster, 4000);
    assert_eq!(hosts.of(0), successor);
}
