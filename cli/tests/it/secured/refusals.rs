//! Servers that are set up differently, and callers that are not Myriad.

use std::process::Command;

use myriad_net::tls::Role;

use super::Cluster;

#[test]
fn a_server_of_another_level_or_view_is_refused_with_the_reason_in_both_logs() {
    let mut cluster = Cluster::start();
    cluster.add_player();
    let relay = cluster.launch(Role::Relay, &[("MYRIAD_VIEW__MID_HZ", "7")]);
    let other_level = [
        ("MYRIAD_WORLD__SEED", "2"),
        ("MYRIAD_PLAYER_SERVER__0__ID", "1"),
    ];
    let player = cluster.launch(Role::PlayerServer, &other_level);
    let (view, level) = ("view.mid_hz is 7 at the caller", "level is ");
    cluster.play_until(|cluster| {
        relay.has_logged("a source and this relay cannot link", view)
            && (cluster.server(Role::WorldServer)).has_logged("refusing a relay", view)
            && player.has_logged("a join server refuses this player server", level)
            && (cluster.server(Role::JoinServer)).has_logged("refusing a player server", level)
    });
    let join = cluster.join_as(&cluster.operator());
    assert_eq!(
        cluster
            .runtime
            .block_on(join.player_servers())
            .unwrap()
            .len(),
        1
    );
}

#[test]
#[ignore = "needs curl"]
fn a_probe_a_monitor_and_a_backend_get_in_with_just_what_their_folders_hold() {
    let mut cluster = Cluster::start();
    cluster.add_player();
    let join = cluster.server(Role::JoinServer);
    let status = |listener: &str, path: &str, arguments: &[&str]| {
        let mut curl = Command::new("curl");
        curl.args([
            "-s",
            "--noproxy",
            "*",
            "-o",
            "/dev/null",
            "-w",
            "%{http_code}",
        ])
        .args(["--cacert", "keys/backend/ca.pem", "--connect-to"])
        .arg(format!("::{}", join.address(listener)))
        .arg(format!("https://join-server.myriad.internal{path}"));
        let output = curl.args(arguments).current_dir(&cluster.folder).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    let monitor = [
        "--cert",
        "keys/monitor/cert.pem",
        "--key",
        "keys/monitor/key.pem",
    ];
    let key = std::fs::read_to_string(cluster.path("keys/backend/studio.key")).unwrap();
    let (body, key) = (r#"{"player": 9}"#, key.trim());
    let answers = [
        status("admin", "/readyz", &[]),
        status("admin", "/metrics", &[]),
        status("admin", "/metrics", &monitor),
        status("admin", "/v1/kick", &["--json", body]),
        status("listen", "/v1/join", &["-d", body]),
        status(
            "listen",
            "/v1/heartbeat",
            &["-d", "", "--oauth2-bearer", key],
        ),
        status("listen", "/v1/join", &["-d", body, "--oauth2-bearer", key]),
    ];
    assert_eq!(answers, ["200", "401", "200", "401", "401", "401", "200"]);
}
