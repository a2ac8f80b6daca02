//! Load tests of a whole fleet: from agents, and of a local cluster with every part.

use std::fs::File;
use std::os::fd::AsRawFd;

use myriad_net::testbed::{Namespace, Testbed};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::cluster::{Cluster, Kind};
use crate::services::Process;
use crate::within;

/// Other fleets run beside these, so nothing is asked of their timing.
const FLAGS: &str = "--report r.json --max-late-percent 100 --max-input-to-state-ms 9000 \
                     --min-applied-percent 50 --max-mispredicted-percent 100";

/// An agent on a host of its own, which has two addresses and is wired to the servers'.
fn agent(cluster: &Cluster, number: u8) -> (Process, Namespace) {
    let host = Testbed::new(0, 1).unwrap().clients;
    let handle = host
        .run(|| File::open("/proc/thread-self/ns/net").unwrap())
        .unwrap();
    let path = format!("/proc/{}/fd/{}", std::process::id(), handle.as_raw_fd());
    let net = format!("10.78.{number}");
    let near = format!(
        "link add agent{number} up type veth peer name wire netns {path}\n\
         address add {net}.1/24 dev agent{number}\n"
    );
    cluster.testbed.servers.ip(&near).unwrap();
    let far = format!(
        "address add {net}.2/24 dev wire\naddress add {net}.3/24 dev wire\n\
         link set wire up\nroute add default via {net}.1\n"
    );
    host.ip(&far).unwrap();
    let mut command = cluster.myriad(&format!(
        "load-agent --config cluster.toml --listen {net}.2:7750 --threads 1 --sources {net}.2,{net}.3"
    ));
    let log = format!("agent-{number}");
    let process = Process::spawn(host.command(&mut command), &log_of(cluster, &log));
    await_log(cluster, &log, "is listed in etcd");
    (process, host)
}

fn log_of(cluster: &Cluster, name: &str) -> std::path::PathBuf {
    cluster.folder.path().join(format!("{name}.log"))
}

#[track_caller]
fn await_log(cluster: &Cluster, name: &str, text: &str) {
    let log = || std::fs::read_to_string(log_of(cluster, name)).unwrap();
    within(30, text, || log().contains(text));
}

fn report(cluster: &Cluster) -> Value {
    let text = std::fs::read(cluster.folder.path().join("r.json")).unwrap();
    serde_json::from_slice(&text).unwrap()
}

/// Each item's `key`, in a list.
fn column(items: &Value, key: &str) -> Value {
    Value::from_iter(
        items
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item[key].clone()),
    )
}

pub(crate) fn agents_are_found_in_etcd_and_one_that_dies_fails_the_run() {
    let cluster = Cluster::start(Kind::EtcdAndPostgresql);
    let agents = [1, 2, 3].map(|number| agent(&cluster, number));
    let test = |name| {
        let command = cluster.myriad(&format!(
            "loadtest --join https://{}:7700 --config cluster.toml --find-agents --players 6 \
             --seconds 2 {FLAGS}",
            cluster.host(0)
        ));
        let process = cluster.spawn(command, name);
        await_log(&cluster, name, "measuring");
        process
    };

    let mut whole = test("whole");
    let sockets = agents[0]
        .1
        .run(|| std::fs::read_to_string("/proc/thread-self/net/udp"));
    let sockets = sockets.unwrap().unwrap();
    // From each of 10.78.1.2 and 10.78.1.3, one socket for logins and one for its bot.
    assert_eq!(
        [": 02014E0A:", ": 03014E0A:"].map(|at| sockets.matches(at).count()),
        [2, 2]
    );
    assert!(whole.exit_status().success());
    let found = report(&cluster);
    assert_eq!(column(&found["generators"], "bots"), json!([2, 2, 2]));
    assert_eq!(found["players_joined"], 6);
    assert!(found["inputs_applied"].as_u64() > Some(600));
    assert_eq!(found["servers"].as_array().unwrap().len(), 8);

    let mut maimed = test("maimed");
    agents[1].0.signal(Signal::KILL);
    assert_eq!(maimed.exit_status().code(), Some(1));
    let found = report(&cluster);
    assert_eq!(found["agents_died"], json!(["agent 10.78.2.2:7750"]));
    assert!(found["inputs_applied"].as_u64() > Some(400));
}

pub(crate) fn a_search_runs_on_xdp_with_its_own_etcd_and_postgresql() {
    let cluster = Cluster::plan(Kind::StaticAndSqlite);
    cluster.run(&format!(
        "loadtest --io xdp --etcd --postgres --tick-hz 20 --scenario churn --session-seconds 2 \
         --find-capacity --players 2 --max-players 4 --seconds 1.5 {FLAGS}"
    ));
    let found = report(&cluster);
    assert_eq!(
        column(&found["capacity"]["trials"], "players"),
        json!([2, 4])
    );
    assert_eq!(
        (&found["io"], &found["players_joined"]),
        (&json!("xdp"), &json!(4))
    );
    let databases = &found["servers"].as_array().unwrap()[4..];
    assert_eq!(
        column(&databases.into(), "name"),
        json!(["postgres", "etcd"])
    );
    assert!(
        databases
            .iter()
            .all(|each| each["resident_bytes"].as_u64() > Some(1 << 20))
    );
}
