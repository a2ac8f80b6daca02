//! Runs the scenes of `probe_client.c`, as its backend and as the cluster's operator.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::Stdio;

use tempfile::TempDir;

use crate::{Cluster, cc, post, run};

const PLAIN: &str = "v -400 0 -400\nv 400 0 -400\nv 400 0 400\nv -400 0 400\nf 1 2 3 4\n";

fn play(scenes: &[&str]) {
    let folder = TempDir::new().unwrap();
    let build = |main: &str, library| {
        let sources = [main, "probe.c"].map(|file| format!("../server/tests/it/{file}"));
        cc(&folder, &[&sources[0], &sources[1]], library)
    };
    let server = build("probe_server.c", "myriad_c_server");
    let client = build("probe_client.c", "myriad_c");
    let level = folder.path().join("plain.obj");
    std::fs::write(&level, PLAIN).unwrap();
    let mut cluster = Cluster::start(&server, &level);
    for scene in scenes {
        let mut command = run(&client);
        command.arg(&level).arg(scene);
        let mut child = (command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()).unwrap();
        for request in BufReader::new(child.stdout.take().unwrap()).lines() {
            let answer = match request.unwrap().split_once(' ').unwrap() {
                ("join", json) => post(&cluster.join, "join", json),
                ("kick", json) => post(&player_servers_admin(&cluster), "kick", json),
                ("db", json) => db(&server, &cluster, json),
                ("crash", _) => {
                    cluster = Cluster::start(&server, &level);
                    String::new()
                }
                other => panic!("{other:?}"),
            };
            writeln!(child.stdin.as_ref().unwrap(), "{}", answer.trim()).unwrap();
        }
        assert!(child.wait().unwrap().success(), "{scene}");
    }
}

fn player_servers_admin(cluster: &Cluster) -> String {
    let list = minreq::get(format!("{}/v1/player-servers", cluster.join)).send();
    let list = list.unwrap();
    let (_, rest) = list.as_str().unwrap().split_once("\"admin\":\"").unwrap();
    format!("http://{}", rest.split_once('"').unwrap().0)
}

fn db(server: &Path, cluster: &Cluster, request: &str) -> String {
    let mut command = run(server);
    command.args(["db", "--connect", &cluster.database]);
    let mut db = (command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()).unwrap();
    writeln!(db.stdin.take().unwrap(), "{request}").unwrap();
    String::from_utf8(db.wait_with_output().unwrap().stdout).unwrap()
}

#[test]
fn a_step_walks_alike_on_threads_that_flush_to_zero_and_messages_objects_and_a_camera_work() {
    play(&["walk", "talk", "watch"]);
}

#[test]
fn a_client_is_told_not_to_retry_when_replaced_kicked_or_built_with_other_rules() {
    play(&["dismissed", "version", "input", "state", "shallow"]);
}

#[test]
fn a_client_whose_server_dies_asks_for_a_grant_and_rejoins_or_is_told_to_retry() {
    play(&["crash"]);
}
