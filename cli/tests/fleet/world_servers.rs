use std::time::Duration;

use myriad_net::tls::Role::WorldServer;
use rustix::process::Signal;

use crate::bots::Bots;
use crate::cluster::{Cluster, Kind};
use crate::witness::{self, Witness};
use crate::{wait, within};

pub(crate) fn a_killed_servers_cells_answer_elsewhere_within_5_s() {
    let mut cluster = Cluster::start(Kind::EtcdAndPostgresql);
    let (bots, witness) = (Bots::start(&cluster), Witness::start(&cluster));
    // Each in turn, so that one of them is the leader.
    for (victim, survivor) in [(0, 1), (1, 0)] {
        cluster.signal((WorldServer, victim), Signal::KILL);
        wait(1.0);
        witness.expect_nothing_amiss(&cluster, survivor);
        assert_eq!(cluster.cells_of(survivor).len(), 2);
        bots.expect_full_play();
        cluster.launch((WorldServer, victim));
        cluster.expect_a_cell_each();
    }
    witness.expect_nothing_amiss(&cluster, 0);
    bots.expect_each_poke_once();
    bots.expect_undisturbed();
    let gap = witness.testimony().longest_gap;
    println!("a killed world server's cell answered again after {gap:?}");
    assert!(gap > Duration::from_secs(1) && gap < Duration::from_secs(5));
}

pub(crate) fn a_killed_server_of_a_static_list_comes_back_with_its_objects() {
    let mut cluster = Cluster::start(Kind::StaticAndSqlite);
    let (bots, witness) = (Bots::start(&cluster), Witness::start(&cluster));
    cluster.signal((WorldServer, 1), Signal::KILL);
    within(5, "writes fail", || !witness.testimony().errors.is_empty());
    cluster.launch((WorldServer, 1));
    witness.expect_nothing_amiss(&cluster, 0);
    bots.expect_each_poke_once();
    bots.expect_undisturbed();
}

pub(crate) fn a_frozen_server_accepts_no_write_for_cells_that_it_has_lost() {
    let cluster = Cluster::start(Kind::EtcdAndPostgresql);
    let (bots, witness) = (Bots::start(&cluster), Witness::start(&cluster));
    let stale = witness::connect(&cluster, 0).with_timeout(Duration::from_secs(12));
    cluster.signal((WorldServer, 0), Signal::STOP);
    // These wait in the frozen server's socket, in time to be served when it wakes.
    let writes = (1000..1040).map(|number| {
        let stale = stale.clone();
        let write = async move { witness::put(&stale, number, number % 4 < 2).await };
        (number, cluster.runtime.spawn(write))
    });
    let writes: Vec<_> = writes.collect();
    within(6, "its cell moves", || cluster.cells_of(1).len() == 2);
    cluster.signal((WorldServer, 0), Signal::CONT);
    let acknowledged = writes.into_iter().filter_map(|(number, write)| {
        let written = cluster.runtime.block_on(write).unwrap();
        written.is_ok().then_some(number)
    });
    let acknowledged: Vec<_> = acknowledged.collect();
    assert!(acknowledged.len() >= 20, "{acknowledged:?}");

    // It joins anew, and is given a cell in a new epoch.
    cluster.expect_a_cell_each();
    assert_eq!(witness::missing(&cluster, 1, &acknowledged), [0u64; 0]);
    witness.expect_nothing_amiss(&cluster, 0);
    bots.expect_each_poke_once();
    bots.expect_undisturbed();
}
