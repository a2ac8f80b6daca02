use std::process::Command;

use myriad_net::tls::Role::WorldServer;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::cluster::{Cluster, Kind};
use crate::within;

pub(crate) fn follows_a_failover_from_another_host_and_outlasts_etcd() {
    let mut cluster = Cluster::start(Kind::EtcdAndPostgresql);
    let (folder, address) = (
        cluster.folder.path().to_owned(),
        format!("{}:7780", cluster.host(0)),
    );
    std::fs::write(folder.join("password"), "0123456789abcdef\n").unwrap();
    let command = format!(
        "console --config cluster.toml --listen {address} --password-file password \
         --certificate-file keys/join-server/cert.pem --key-file keys/join-server/key.pem"
    );
    let _console = cluster.spawn(cluster.myriad(&command), "console");
    let curl = |password: &str| {
        let flags = format!("-s -m 10 --noproxy * --cacert keys/backend/ca.pem -u me:{password}");
        let mut curl = Command::new("curl");
        curl.args(flags.split(' '))
            .arg(format!("https://{address}/api/fleet/0"));
        String::from_utf8(curl.current_dir(&folder).output().unwrap().stdout).unwrap()
    };
    let fleet = || serde_json::from_str::<Value>(&curl("0123456789abcdef")).unwrap_or_default();
    let ready = |fleet: &Value| {
        let servers = fleet["servers"].as_array().into_iter().flatten();
        servers.filter(|server| server["state"] == "ready").count()
    };
    within(20, "it shows eight servers", || ready(&fleet()) == 8);
    assert!(curl("0123456789abcdeg").starts_with("give the console's password"));

    cluster.signal((WorldServer, 0), Signal::KILL);
    let heirs = json!([{"owner": 1, "players": 0}, {"owner": 1, "players": 0}]);
    within(20, "it shows the heir", || fleet()["cells"] == heirs);

    cluster.etcd = None;
    within(30, "it blames etcd", || {
        fleet()["problem"].to_string().contains("etcd")
    });
    let last = fleet();
    assert_eq!((ready(&last), &last["cells"]), (7, &heirs));
}
