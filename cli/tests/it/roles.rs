//! The four roles as processes, with clients on the SDK's driver.

use std::sync::MutexGuard;
use std::time::Duration;

use myriad_client::driver::{Connection, LoginError, Network, SendError};
use myriad_client::{Client, Notice, Options};
use myriad_fleet::http::{HttpClient, JoinClient};
use myriad_fleet::join::JoinRequest;
use myriad_game::Setup;
use myriad_net::tls::{Credentials, Role};
use myriad_proto::EntityId;
use myriad_proto::session::{DisconnectReason, Refusal};
use myriad_proto::token::{Grant, TokenRefusal};
use myriad_shooter::{Input, Shooter};
use rustix::process::Signal;
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::process::{Process, eventually, myriad, take_turn};

struct Cluster {
    /// Each role's process and the entry that it printed: join, world, relay, player.
    servers: Vec<(Process, Value)>,
    /// The configuration, with the ports of every server started so far.
    config: String,
    folder: tempfile::TempDir,
    network: Network,
    runtime: Runtime,
    _turn: MutexGuard<'static, ()>,
}

impl Cluster {
    fn start(host: &str, tables: &str) -> Self {
        let mut cluster = Self {
            _turn: take_turn(),
            servers: Vec::new(),
            config: format!("{tables}\n"),
            folder: tempfile::tempdir().unwrap(),
            network: Network::new().unwrap(),
            runtime: Runtime::new().unwrap(),
        };
        for (role, keys) in [
            ("join-server", &["listen", "admin"][..]),
            ("world-server", &["listen", "feed", "admin"]),
            ("relay", &["listen", "admin"]),
            ("player-server", &["login", "listen", "admin"]),
        ] {
            let entry = |address: &dyn Fn(&str) -> String| {
                let lines: String = keys
                    .iter()
                    .map(|key| format!("{key} = {}\n", address(key)))
                    .collect();
                format!("[[{}]]\n{lines}", role.replace('-', "_"))
            };
            let server = cluster.launch(role, &entry(&|_| format!("'{host}:0'")));
            assert_eq!(server.1["role"], role);
            cluster.config += &entry(&|key| server.1[key].to_string());
            cluster.servers.push(server);
        }
        cluster
    }

    fn launch(&self, role: &str, entry: &str) -> (Process, Value) {
        let path = self.folder.path().join("myriad.toml");
        std::fs::write(&path, format!("{}{entry}", self.config)).unwrap();
        let (process, line) = Process::start(
            myriad(role)
                .args(["--stop-with-stdin", "--log=warn", "--config"])
                .arg(path),
        );
        (process, serde_json::from_str(&line).unwrap())
    }

    fn url(&self, server: usize, key: &str) -> String {
        format!("http://{}", self.servers[server].1[key].as_str().unwrap())
    }

    fn join(&self) -> JoinClient {
        JoinClient::new(
            &self.url(0, "listen"),
            &Credentials::development(Role::Operator),
        )
        .unwrap()
    }

    fn grant(&self, player: u64) -> Grant {
        eventually(|| {
            self.runtime
                .block_on(self.join().join(&JoinRequest::new(EntityId(player))))
                .ok()
        })
    }

    fn refusal(&self, grant: Grant) -> Option<TokenRefusal> {
        match self.network.log_in::<Shooter>(grant).wait() {
            Ok(_) => None,
            Err(LoginError::Refused(Refusal::Token(refusal))) => Some(refusal),
            Err(error) => panic!("{error}"),
        }
    }

    fn connect(&self, player: u64) -> Connection<Shooter> {
        let mut login = self.network.log_in::<Shooter>(self.grant(player));
        let link = eventually(|| login.check()).unwrap();
        let setup = Setup::new(Shooter, link.generated_level().unwrap()).unwrap();
        let mut connection = Connection::new(link, setup, Options::default()).unwrap();
        play_until(&mut connection, Input::default(), Client::is_playing);
        connection
    }

    fn get(&self, server: usize, path: &str) -> String {
        let admin = HttpClient::new(
            &self.url(server, "admin"),
            &Credentials::development(Role::Monitor),
            Role::SERVERS,
        )
        .unwrap();
        String::from_utf8(self.runtime.block_on(admin.get(path)).unwrap().into()).unwrap()
    }

    fn await_player_metric(&self, line: &str) {
        let line = format!("myriad_player_server_{line}");
        eventually(|| {
            self.get(3, "/metrics")
                .lines()
                .any(|found| found == line)
                .then_some(())
        });
    }
}

#[track_caller]
fn play_until(
    connection: &mut Connection<Shooter>,
    input: Input,
    is_done: impl Fn(&Client<Shooter>) -> bool,
) {
    eventually(|| {
        while connection.poll().unwrap().is_some() {}
        connection.frame(|_| input);
        is_done(connection.client()).then_some(())
    });
}

/// Plays on until the server has applied an input that is made after this call.
fn settle(connection: &mut Connection<Shooter>) {
    let made = connection.client().statistics().inputs_made;
    play_until(connection, Input::default(), |client| {
        client.statistics().inputs_settled > made
    });
}

/// Fires three rounds of the thirty, which marks the avatar.
fn spend_three_rounds(connection: &mut Connection<Shooter>) {
    let trigger = Input {
        fire: true,
        ..Input::default()
    };
    play_until(connection, trigger, |client| {
        client.state().ammunition == 27
    });
    settle(connection);
}

#[test]
fn rejoining_at_once_replaces_the_connection_and_keeps_the_one_avatar() {
    let cluster = Cluster::start("127.0.0.1", "");
    let mut first = cluster.connect(7);
    spend_three_rounds(&mut first);
    let mut second = cluster.connect(7);
    assert_eq!(second.client().state().ammunition, 27);
    assert_eq!(
        eventually(|| first.poll().err()),
        DisconnectReason::Replaced
    );
    assert_eq!(first.send_message(b"hello"), Err(SendError::Ended));

    first
        .reconnect(
            cluster
                .network
                .log_in::<Shooter>(cluster.grant(7))
                .wait()
                .unwrap(),
        )
        .unwrap();
    settle(&mut first);
    assert_eq!(first.client().state().ammunition, 27);
    assert_eq!(
        eventually(|| second.poll().err()),
        DisconnectReason::Replaced
    );
    cluster.await_player_metric("reconnects_total 2");
    cluster.await_player_metric("players 1");
}

#[test]
fn a_lost_connection_keeps_its_avatar_and_a_goodbye_leaves_only_its_save() {
    let cluster = Cluster::start("127.0.0.1", "");
    spend_three_rounds(&mut cluster.connect(7));
    cluster.await_player_metric("disconnects_total{reason=\"timed_out\"} 1");
    let back = cluster.connect(7);
    assert_eq!(back.client().state().ammunition, 27);
    back.leave();
    cluster.await_player_metric("disconnects_total{reason=\"left\"} 1");
    cluster.await_player_metric("players 0");
    assert_eq!(cluster.connect(7).client().state().ammunition, 27);
    cluster.await_player_metric("reconnects_total 1");
}

#[test]
fn used_and_expired_tokens_are_refused_with_their_reason() {
    let cluster = Cluster::start("127.0.0.1", "netcode.token_lifetime_ms = 2000");
    let (used, kept) = (cluster.grant(1), cluster.grant(2));
    assert_eq!(cluster.refusal(used.clone()), None);
    assert_eq!(cluster.refusal(used), Some(TokenRefusal::Used));
    std::thread::sleep(Duration::from_secs(2));
    assert_eq!(cluster.refusal(kept), Some(TokenRefusal::Expired));
}

#[test]
fn a_token_from_before_a_restart_is_refused_after_it() {
    let mut cluster = Cluster::start("127.0.0.1", "");
    let used = cluster.grant(1);
    assert_eq!(cluster.refusal(used.clone()), None);
    cluster.servers[3].0.stop(Signal::KILL);
    cluster.servers[3] = cluster.launch("player-server", "");
    let fresh = eventually(|| {
        Some(cluster.grant(1)).filter(|grant| grant.certificate_hash != used.certificate_hash)
    });

    let stale = cluster.network.log_in::<Shooter>(used.clone()).wait();
    assert!(
        matches!(stale, Err(LoginError::Connect(_))),
        "the pinned certificate is gone"
    );
    let replayed = Grant {
        token: used.token,
        ..fresh.clone()
    };
    assert_eq!(cluster.refusal(replayed), Some(TokenRefusal::Restarted));
    assert_eq!(cluster.refusal(fresh), None);
}

#[test]
fn on_ipv6_the_player_server_and_the_relay_follow_a_client_to_a_new_port() {
    let cluster = Cluster::start("[::1]", "");
    let mut players = [cluster.connect(1), cluster.connect(2)];
    let mut play_until_seen = |rebind: bool| {
        if rebind {
            players[0].rebind();
        }
        let from = players[0].client().world_time() + Duration::from_millis(1200);
        eventually(|| {
            for player in &mut players {
                while player.poll().unwrap().is_some() {}
                player.frame(|_| Input::default());
            }
            let client = players[0].client();
            let updated = client
                .view()?
                .players_updated(myriad_client::driver::local_time());
            (client.world_time() > from && updated == 2).then_some(())
        });
    };
    play_until_seen(false);
    play_until_seen(true);
    settle(&mut players[0]);
    cluster.await_player_metric("address_changes_total 1");
    eventually(|| {
        cluster
            .get(2, "/metrics")
            .find("\nmyriad_relay_address_changes_total 1\n")
    });
}

#[test]
fn the_rule_book_is_announced_once_it_has_arrived() {
    let cluster = Cluster::start("127.0.0.1", "");
    let link = cluster
        .network
        .log_in::<Shooter>(cluster.grant(1))
        .wait()
        .unwrap();
    let setup = Setup::new(Shooter, link.generated_level().unwrap()).unwrap();
    let mut connection = Connection::new(link, setup, Options::default()).unwrap();
    let notice = eventually(|| {
        connection.frame(|_| Input::default());
        connection.poll().unwrap()
    });
    let book = connection.rule_book().unwrap();
    assert_eq!(notice, Notice::RuleBook(book.version()));
    assert!(book.bytes().starts_with(b"[rifle]"));
    assert_eq!(
        connection.send_message(&[0; 16_385]),
        Err(SendError::TooLong(16_385))
    );
}

#[test]
fn every_role_serves_its_metrics_and_stops_cleanly_on_a_signal() {
    let mut cluster = Cluster::start("127.0.0.1", "");
    let mut player = cluster.connect(1);
    for (server, prefix) in ["join", "world", "relay", "player_server"]
        .iter()
        .enumerate()
    {
        assert_eq!(cluster.get(server, "/readyz"), "ready\n");
        eventually(|| {
            cluster
                .get(server, "/metrics")
                .find(&format!("\nmyriad_{prefix}_"))
        });
    }
    assert_eq!(cluster.servers[3].0.stop(Signal::TERM), Some(0));
    assert_eq!(
        eventually(|| player.poll().err()),
        DisconnectReason::Shutdown
    );
    assert_eq!(
        cluster
            .runtime
            .block_on(cluster.join().player_servers())
            .unwrap(),
        []
    );
    for (server, signal) in [Signal::TERM, Signal::INT, Signal::TERM]
        .into_iter()
        .enumerate()
    {
        assert_eq!(cluster.servers[server].0.stop(signal), Some(0));
    }
}

#[test]
fn a_configuration_is_printed_in_a_form_that_reads_back_and_a_bad_one_exits_with_2() {
    let folder = tempfile::tempdir().unwrap();
    let run = |command: &str, text: &[u8]| {
        std::fs::write(folder.path().join("a.toml"), text).unwrap();
        myriad(command)
            .arg("a.toml")
            .current_dir(&folder)
            .output()
            .unwrap()
    };
    std::fs::write(
        folder.path().join("floor.obj"),
        "v 0 0 0\nv 80 0 0\nv 80 0 40\nv 0 0 40\nf 1 2 3 4",
    )
    .unwrap();
    let printed = run(
        "config check",
        b"[world]\nlevel = 'floor.obj'\ncells = '2x2'",
    )
    .stdout;
    let text = String::from_utf8_lossy(&printed);
    assert!(
        text.contains("cell_metres = 40.0\norigin = [0.0, -20.0]"),
        "{text}"
    );
    assert_eq!(run("config check", &printed).stdout, printed);

    for (command, text, cause) in [
        (
            "config check",
            "[world]\ntick_hz = 1",
            "a.toml:2: world.tick_hz: ",
        ),
        ("config check", "world.level = 'gone.glb'", "gone.glb"),
        ("relay --id 3 --config", "", "have the ids [0]"),
    ] {
        let output = run(command, text.as_bytes());
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2) && error.contains(cause),
            "{error}"
        );
    }
}
