//! `myriad console`.

use myriad_fleet::http::HttpClient;
use myriad_net::tls::Role;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::Cluster;
use crate::process::{Process, eventually};
use crate::web::{get, get_json};

impl Cluster {
    /// Also returns its address.
    fn console(&self, flags: &str) -> (Process, String) {
        let command = format!("console --listen 127.0.0.1:0 {flags}");
        let (process, line) = Process::start(&mut self.command(&command));
        (process, line.split_whitespace().nth(1).unwrap().to_owned())
    }
}

#[test]
fn the_console_reads_a_cluster_with_its_keys_and_shows_a_server_that_is_lost() {
    let mut cluster = Cluster::start();
    cluster.add_player();
    let (_console, url) = cluster.console("");
    let fleet = || get_json(&format!("{url}api/fleet/0"));
    let states =
        || Value::from_iter((0..4).map(|index| fleet()["servers"][index]["state"].clone()));
    cluster.play_until(|_| {
        get(&format!("{url}api/positions/0"))
            .body()
            .starts_with(&[1, 0])
    });
    assert_eq!(
        get_json(&format!("{url}api/identities/1")),
        json!([{"player": "1", "name": null, "server": 0}])
    );
    eventually(|| (states() == json!(["ready", "ready", "ready", "ready"])).then_some(()));

    cluster.servers[1].process.stop(Signal::KILL);
    eventually(|| (states() == json!(["ready", "ready", "ready", "down"])).then_some(()));
    assert_eq!(fleet()["cells"], json!([{"owner": 0, "players": null}]));
    assert_eq!(
        get(&format!("{url}api/positions/0")).headers()["myriad-silent-cells"],
        "1"
    );

    // Any certificate serves for HTTPS. This client knows how to check a join server's.
    let (_secure, url) = cluster.console(
        "--certificate-file keys/join-server/cert.pem --key-file keys/join-server/key.pem",
    );
    let https = HttpClient::new(&url, &cluster.operator(), &[Role::JoinServer]).unwrap();
    let page = cluster.runtime.block_on(https.get("/")).unwrap();
    assert!(page.starts_with(b"<!doctype html>"));
}
