use std::time::{Duration, Instant};

use myriad_client::Relink;
use myriad_client::driver::LoginError;
use myriad_net::tls::Role::{self, PlayerServer};
use myriad_proto::session::Refusal;
use myriad_world_db::Error;
use rustix::process::Signal;

use crate::bots::{self, Bots, INPUT_HZ};
use crate::cluster::{Cluster, Kind, every_server};
use crate::witness::{self, Witness};
use crate::{wait, within};

const NEWCOMER: u64 = 100;
const LEAVER: u64 = 101;

fn play_for_a_minute(bots: &Bots) {
    let start = Instant::now();
    while start.elapsed().as_secs() < 60 {
        bots.expect_full_play();
    }
}

pub(crate) fn play_goes_on_for_a_minute_without_etcd() {
    let mut cluster = Cluster::start(Kind::EtcdAndPostgresql);
    let (bots, witness) = (Bots::start(&cluster), Witness::start(&cluster));
    let cells = |cluster: &Cluster| [0, 1].map(|id| cluster.status((Role::WorldServer, id)));
    let cells = |cluster: &Cluster| cells(cluster).map(|r| r.unwrap().load.unwrap().cells);
    let before = cells(&cluster);
    cluster.etcd = None;
    let status = cluster
        .myriad("status --config cluster.toml")
        .output()
        .unwrap();
    assert!(!status.status.success());
    assert!(String::from_utf8_lossy(&status.stderr).contains("etcd"));
    play_for_a_minute(&bots);
    witness.expect_service();
    let newcomer = bots::log_in(&cluster, cluster.join_clients()[1].clone(), NEWCOMER);
    drop(newcomer.unwrap());

    // No cell moves for its coming back, and they fail over again once it is.
    cluster.start_etcd();
    wait(6.0);
    cluster.run("status --config cluster.toml");
    assert_eq!(cells(&cluster), before);
    cluster.signal((Role::WorldServer, 1), Signal::KILL);
    within(6, "its cell moves", || cluster.cells_of(0).len() == 2);
    witness.expect_nothing_amiss(&cluster, 0);
    bots.expect_each_poke_once();
    bots.expect_undisturbed();
}

pub(crate) fn play_goes_on_for_a_minute_without_postgresql() {
    let mut cluster = Cluster::start(Kind::EtcdAndPostgresql);
    let (bots, witness) = (Bots::start(&cluster), Witness::start(&cluster));
    let join = cluster.join_clients()[0].clone();
    let mut leaver = bots::log_in(&cluster, join.clone(), LEAVER).unwrap();
    bots::play(&mut leaver, 1);
    cluster.postgresql = None;
    bots::play(&mut leaver, 50);
    leaver.leave();
    let written = witness.testimony().written.len();
    let refusal = bots::log_in(&cluster, join.clone(), NEWCOMER).err();
    assert!(matches!(
        refusal,
        Some(LoginError::Refused(Refusal::Storage))
    ));
    let world = witness::connect(&cluster, 0);
    let put = |number, durable| (cluster.runtime).block_on(witness::put(&world, number, durable));
    assert_eq!(put(9000, false), Ok(()));
    let durable = put(9001, true);
    assert!(matches!(durable, Err(Error::Storage(_))), "{durable:?}");
    play_for_a_minute(&bots);
    assert_eq!(witness.testimony().written.len(), written);

    cluster.start_postgresql();
    witness.expect_nothing_amiss(&cluster, 0);
    within(10, "logins work again", || {
        bots::log_in(&cluster, join.clone(), NEWCOMER).is_ok()
    });
    let mut returner = bots::log_in(&cluster, join, LEAVER).unwrap();
    assert!(
        bots::play(&mut returner, 0).steps >= 51,
        "its last save was dropped"
    );
    bots.expect_each_poke_once();
    bots.expect_undisturbed();

    // The minute's progress has been saved.
    cluster.signal((PlayerServer, 0), Signal::KILL);
    wait(1.0);
    bots.expect_full_play();
    let lost = bots
        .diaries()
        .iter()
        .map(|diary| diary.lost)
        .max()
        .flatten();
    assert!(lost < Some(Duration::from_secs(10)), "{lost:?}");
}

pub(crate) fn restarting_every_server_in_turn_loses_no_player_and_no_object() {
    let mut cluster = Cluster::start(Kind::EtcdAndPostgresql);
    let (bots, witness) = (Bots::start(&cluster), Witness::start(&cluster));
    let (world, transient) = (witness::connect(&cluster, 0), [9000, 9001]);
    for number in transient {
        (cluster
            .runtime
            .block_on(witness::put(&world, number, false)))
        .unwrap();
    }
    for name @ (role, id) in every_server() {
        match id {
            0 => cluster.signal(name, Signal::TERM),
            _ => drop(cluster.run(&format!("drain {} {id} --config cluster.toml", role.name()))),
        }
        cluster.expect_clean_exit(name);
        cluster.launch(name);
        cluster.expect_ready(name);
        bots.expect_full_play();
    }
    bots.expect_each_poke_once();
    for diary in bots.diaries() {
        assert!(!diary.relinks.is_empty());
        assert!(diary.relinks.iter().all(|&cause| cause == Relink::Moved));
        assert_eq!((diary.lost, diary.state.returns), (None, 0));
    }
    witness.expect_nothing_amiss(&cluster, 0);
    assert_eq!(witness::missing(&cluster, 0, &transient), [0u64; 0]);
    let gap = witness.testimony().longest_gap;
    println!("in a rolling restart the world went unanswered for at most {gap:?}");
    assert!(gap < Duration::from_secs(2));
}

pub(crate) fn a_backup_taken_in_play_restores_onto_an_empty_cluster() {
    let old = Cluster::start(Kind::EtcdAndPostgresql);
    let (bots, witness) = (Bots::start(&old), Witness::start(&old));
    let steps: Vec<_> = bots.diaries().iter().map(|diary| diary.steps).collect();
    wait(6.0);
    let (written, backup) = (witness.testimony().written, tempfile::tempdir().unwrap());
    let backup = backup.path().join("world.backup").display().to_string();
    old.run(&format!("storage backup {backup} --config cluster.toml"));
    bots.expect_undisturbed();
    drop((bots, witness, old));

    let mut new = Cluster::plan(Kind::StaticAndSqlite);
    new.run(&format!("storage restore {backup} --config cluster.toml"));
    new.start_all();
    assert_eq!(witness::missing(&new, 0, &written), [0u64; 0]);
    for (diary, steps) in Bots::start(&new).diaries().iter().zip(steps) {
        assert_eq!(diary.state.returns, 1);
        assert!(diary.steps > steps + INPUT_HZ);
    }
}
