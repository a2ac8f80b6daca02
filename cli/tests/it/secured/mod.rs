//! Processes that have keys, each on a "host" with only its own, and ports from the environment.

mod agents;
mod operating;
mod refusals;
mod rotation;
mod watching;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::MutexGuard;

use myriad_client::Options;
use myriad_client::driver::{Connection, Network};
use myriad_fleet::http::{HttpClient, JoinClient};
use myriad_fleet::join::JoinRequest;
use myriad_game::Setup;
use myriad_net::tls::{Credentials, KeyFiles, Role};
use myriad_proto::EntityId;
use myriad_shooter::{Input, Shooter};
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::keys::keys;
use crate::process::{Process, eventually, myriad, take_turn};

const ROLES: [Role; 4] = [
    Role::JoinServer,
    Role::WorldServer,
    Role::Relay,
    Role::PlayerServer,
];

struct Server {
    process: Process,
    entry: Value,
    log: PathBuf,
}

impl Server {
    fn address(&self, key: &str) -> SocketAddr {
        self.entry[key].as_str().unwrap().parse().unwrap()
    }

    /// Whether it has logged `message` with such a reason. Every line must be JSON.
    fn has_logged(&self, message: &str, reason: &str) -> bool {
        let log = std::fs::read_to_string(&self.log).unwrap();
        let whole = log
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n'));
        let mut events = whole.map(|line| serde_json::from_str::<Value>(line).expect(line));
        events.any(|event| {
            event["message"] == message && event["reason"].to_string().contains(reason)
        })
    }
}

struct Cluster {
    /// In the order of [`ROLES`].
    servers: Vec<Server>,
    players: Vec<Connection<Shooter>>,
    /// The addresses of the servers so far.
    variables: Vec<(String, String)>,
    folder: tempfile::TempDir,
    network: Network,
    runtime: Runtime,
    _turn: MutexGuard<'static, ()>,
}

fn variable(role: Role, key: &str) -> String {
    format!("MYRIAD_{role}__0__{key}")
        .replace('-', "_")
        .to_uppercase()
}

fn listeners(role: Role) -> &'static [&'static str] {
    match role {
        Role::WorldServer => &["listen", "admin", "feed"],
        Role::PlayerServer => &["listen", "admin", "login"],
        _ => &["listen", "admin"],
    }
}

impl Cluster {
    fn start() -> Self {
        let mut cluster = Self {
            _turn: take_turn(),
            servers: Vec::new(),
            players: Vec::new(),
            variables: Vec::new(),
            folder: tempfile::tempdir().unwrap(),
            network: Network::new().unwrap(),
            runtime: Runtime::new().unwrap(),
        };
        std::fs::write(cluster.path("myriad.toml"), "cluster.keys = 'hosts'").unwrap();
        cluster.keys("init keys");
        cluster.copy_keys(Role::Operator);
        for role in ROLES {
            cluster.copy_keys(role);
            let server = cluster.launch(role, &[]);
            let address = |&key| (variable(role, key), server.address(key).to_string());
            cluster
                .variables
                .extend(listeners(role).iter().map(address));
            cluster.servers.push(server);
        }
        cluster
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    fn keys(&self, arguments: &str) {
        let (status, text) = keys(self.folder.path(), arguments);
        assert_eq!(status, 0, "{text}");
    }

    /// Returns the fingerprint of what it copied.
    fn copy_keys(&self, role: Role) -> String {
        let files = KeyFiles::read(&self.path(format!("keys/{role}")), role).unwrap();
        let host = self.path(format!("hosts/{role}"));
        std::fs::create_dir_all(&host).unwrap();
        for (name, text) in files.iter() {
            std::fs::write(host.join(name), text).unwrap();
        }
        files.fingerprint()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = myriad(&format!("{arguments} --config myriad.toml"));
        command
            .current_dir(&self.folder)
            .envs(self.variables.clone());
        command
    }

    fn launch(&self, role: Role, variables: &[(&str, &str)]) -> Server {
        let file = tempfile::NamedTempFile::new_in(&self.folder).unwrap();
        let (file, log) = file.keep().unwrap();
        let free = listeners(role)
            .iter()
            .map(|key| (variable(role, key), "127.0.0.1:0"));
        let mut command = self.command(&format!("{role} --stop-with-stdin --log-format json"));
        command
            .envs(free)
            .envs(variables.iter().copied())
            .stderr(file);
        let (process, line) = Process::start(&mut command);
        let entry = serde_json::from_str(&line);
        let entry = entry.unwrap_or_else(|_| panic!("{:?}", std::fs::read_to_string(&log)));
        Server {
            process,
            entry,
            log,
        }
    }

    fn server(&self, role: Role) -> &Server {
        &self.servers[ROLES.iter().position(|&other| other == role).unwrap()]
    }

    fn operator(&self) -> Credentials {
        let files = KeyFiles::read(&self.path("hosts/operator"), Role::Operator);
        Credentials::new(Role::Operator, files.unwrap()).unwrap()
    }

    fn join_as(&self, credentials: &Credentials) -> JoinClient {
        let url = format!(
            "https://{}",
            self.server(Role::JoinServer).address("listen")
        );
        JoinClient::new(&url, credentials).unwrap()
    }

    /// The sum of the series whose names and labels start with `start`.
    fn metric(&self, role: Role, start: &str) -> f64 {
        let admin = HttpClient::at(
            self.server(role).address("admin"),
            &self.operator(),
            Role::SERVERS,
        );
        let text = self
            .runtime
            .block_on(admin.unwrap().get("/metrics"))
            .unwrap();
        let lines = str::from_utf8(&text).unwrap().lines();
        let values = lines.filter(|line| line.starts_with(start));
        values
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }

    /// Nobody may be disconnected meanwhile.
    #[track_caller]
    fn play_until(&mut self, is_done: impl Fn(&Self) -> bool) {
        eventually(|| {
            for player in &mut self.players {
                while player.poll().unwrap().is_some() {}
                player.frame(|_| Input::default());
            }
            is_done(self).then_some(())
        });
    }

    /// Returns once the next player is in the world and on the relay, and so has used every key.
    fn add_player(&mut self) {
        let count = self.players.len() + 1;
        let (join, request) = (
            self.join_as(&self.operator()),
            JoinRequest::new(EntityId(count as u64)),
        );
        let grant = eventually(|| self.runtime.block_on(join.join(&request)).ok());
        let link = self.network.log_in::<Shooter>(grant).wait().unwrap();
        let setup = Setup::new(Shooter, link.generated_level().unwrap()).unwrap();
        self.players
            .push(Connection::new(link, setup, Options::default()).unwrap());
        self.play_until(|cluster| {
            cluster.metric(Role::Relay, "myriad_relay_viewers ") == count as f64
                && cluster.metric(Role::WorldServer, "myriad_world_server_players{") == count as f64
        });
    }
}
