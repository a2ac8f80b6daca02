//! `myriad status`, `kick` and `drain`.

use myriad_proto::session::DisconnectReason;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::Cluster;
use crate::process::eventually;

impl Cluster {
    /// The exit status, standard output and standard error.
    fn run(&self, arguments: &str) -> (i32, String, String) {
        let output = self.command(arguments).output().unwrap();
        let [out, errors] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        (output.status.code().unwrap(), out, errors)
    }
}

#[test]
fn status_shows_every_server_and_fails_once_one_is_down() {
    let mut cluster = Cluster::start();
    cluster.add_player();
    cluster.play_until(|cluster| cluster.run("status").0 == 0);
    let (code, text, errors) = cluster.run("status --json");
    assert_eq!(code, 0, "{errors}");
    let status: Value = serde_json::from_str(&text).unwrap();
    let column = |key| {
        Value::from_iter(
            status["servers"]
                .as_array()
                .unwrap()
                .iter()
                .map(|server| server[key].clone()),
        )
    };
    assert_eq!(
        column("role"),
        json!(["join-server", "player-server", "relay", "world-server"])
    );
    assert_eq!(column("ready"), json!([true, true, true, true]));
    assert_eq!(
        status["cells"],
        json!([{"cell": 0, "owner": 0, "epoch": 1}])
    );
    for server in status["servers"].as_array().unwrap() {
        // They share this host's clock.
        let figure = |key: &str| server[key].as_f64().unwrap();
        assert!(figure("clock_offset_ms").abs() <= figure("round_trip_ms") / 2.0 + 1.0);
    }
    assert_eq!([&column("load")[1], &column("load")[2]], [1, 1]);

    cluster.servers[2].process.stop(Signal::KILL);
    let (code, text, errors) = cluster.run("status");
    let relay = text.lines().find(|line| line.starts_with("relay")).unwrap();
    assert_eq!(
        Vec::from_iter(relay.split_whitespace()),
        ["relay", "0", "down"]
    );
    assert!(code == 1 && errors.contains("relay 0 is down"), "{errors}");
}

#[test]
fn an_operator_kicks_a_player_and_drains_a_server() {
    let mut cluster = Cluster::start();
    cluster.add_player();
    let (code, _, errors) = cluster.run("kick 2");
    assert!(
        code == 1 && errors.contains("no player server has player 2"),
        "{errors}"
    );
    let (code, text, _) = cluster.run("kick 1");
    assert_eq!(
        (code, &*text),
        (0, "kicked player 1 from player-server 0\n")
    );
    assert_eq!(
        eventually(|| cluster.players[0].poll().err()),
        DisconnectReason::Kicked
    );

    assert_eq!(cluster.run("drain player-server 1").0, 2);
    assert_eq!(cluster.run("drain player-server 0").0, 0);
    assert_eq!(cluster.servers[3].process.status(), Some(0));
}
