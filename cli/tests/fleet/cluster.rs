//! Two servers of each role, each at an address of its own, apart from their clients.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::process::{Command, Output};

use myriad_fleet::http::JoinClient;
use myriad_fleet::http::admin::{OperatorClient, Report};
use myriad_net::testbed::Testbed;
use myriad_net::tls::{Credentials, KeyFiles, Role};
use myriad_proto::CellId;
use rustix::process::Signal;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::services::{self, Process};
use crate::{AS_MYRIAD, within};

pub(crate) type Name = (Role, u16);

/// Each role with its table, its ports' keys, and its first port.
const ROLES: [(Role, &str, &[&str], u16); 4] = [
    (Role::JoinServer, "join_server", &["listen"], 7700),
    (Role::WorldServer, "world_server", &["listen", "feed"], 7400),
    (Role::Relay, "relay", &["listen"], 7730),
    (
        Role::PlayerServer,
        "player_server",
        &["login", "listen"],
        7710,
    ),
];

pub(crate) fn every_server() -> impl Iterator<Item = Name> {
    (ROLES.into_iter()).flat_map(|(role, ..)| [(role, 0), (role, 1)])
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    EtcdAndPostgresql,
    StaticAndSqlite,
}

pub(crate) struct Cluster {
    pub(crate) servers: BTreeMap<(&'static str, u16), Process>,
    pub(crate) etcd: Option<Process>,
    pub(crate) postgresql: Option<Process>,
    pub(crate) runtime: Runtime,
    pub(crate) operator: Credentials,
    pub(crate) folder: TempDir,
    database: TempDir,
    pub(crate) testbed: Testbed,
}

impl Cluster {
    /// With keys and a configuration, and nothing running. The calling thread becomes a client's.
    pub(crate) fn plan(kind: Kind) -> Self {
        let testbed = Testbed::new(2, 1).unwrap();
        testbed.clients.enter().unwrap();
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let mut cluster = Self {
            servers: BTreeMap::new(),
            etcd: None,
            postgresql: None,
            runtime: runtime.worker_threads(1).enable_all().build().unwrap(),
            operator: Credentials::development(Role::Operator),
            folder: TempDir::new().unwrap(),
            database: TempDir::new().unwrap(),
            testbed,
        };
        let [first, second] = [0, 1].map(|id| cluster.host(id));
        cluster.run(&format!("keys init keys --host {first} --host {second}"));
        cluster.run(&format!("keys issue keys etcd --host {first}"));
        let files = KeyFiles::read(&cluster.folder.path().join("keys/operator"), Role::Operator);
        cluster.operator = Credentials::new(Role::Operator, files.unwrap()).unwrap();
        let text = cluster.configuration(kind);
        std::fs::write(cluster.folder.path().join("cluster.toml"), text).unwrap();
        cluster
    }

    pub(crate) fn start(kind: Kind) -> Self {
        let mut cluster = Self::plan(kind);
        if kind == Kind::EtcdAndPostgresql {
            cluster.start_etcd();
            cluster.start_postgresql();
        }
        cluster.start_all();
        cluster
    }

    pub(crate) fn start_all(&mut self) {
        every_server().for_each(|name| self.launch(name));
        every_server().for_each(|name| self.expect_ready(name));
        self.expect_a_cell_each();
        let joins = self.join_clients();
        within(10, "the join servers know both player servers", || {
            let known = |join: &JoinClient| self.runtime.block_on(join.player_servers()).unwrap();
            joins.iter().all(|join| known(join).len() == 2)
        });
    }

    fn configuration(&self, kind: Kind) -> String {
        let mut text = "cluster.keys = 'keys'\nworld.cells = '2x1'\nworld.cell_metres = 64\n\
                        world.tick_hz = 20\n"
            .to_owned();
        if kind == Kind::EtcdAndPostgresql {
            text += &format!(
                "etcd.endpoints = ['https://{}:2379']\n\
                 storage.postgres = 'host={} user=myriad dbname=postgres'\n",
                self.host(0),
                self.database.path().display()
            );
        }
        for (role, table, keys, port) in ROLES {
            for id in [0, 1] {
                text += &format!(
                    "[[{table}]]\nid = {id}\nadmin = '{}'\n",
                    self.admin((role, id))
                );
                for (key, port) in keys.iter().zip(port..) {
                    text += &format!("{key} = '{}:{port}'\n", self.host(id));
                }
            }
        }
        text
    }

    pub(crate) fn host(&self, id: u16) -> Ipv4Addr {
        self.testbed.links[usize::from(id)].server.v4
    }

    pub(crate) fn address(&self, (role, id): Name) -> SocketAddr {
        let port = ROLES.iter().find(|entry| entry.0 == role).unwrap().3;
        (self.host(id), port).into()
    }

    fn admin(&self, name: Name) -> SocketAddr {
        let address = self.address(name);
        (address.ip(), address.port() + 9).into()
    }

    pub(crate) fn start_etcd(&mut self) {
        let (servers, folder) = (&self.testbed.servers, self.folder.path());
        self.etcd = Some(services::etcd(servers, self.host(0), folder));
    }

    pub(crate) fn start_postgresql(&mut self) {
        self.postgresql = Some(services::postgresql(self.database.path()));
    }

    pub(crate) fn myriad(&self, arguments: &str) -> Command {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.env(AS_MYRIAD, "1").current_dir(self.folder.path());
        command.args(arguments.split(' '));
        command
    }

    /// Runs an operator's command, which must succeed.
    #[track_caller]
    pub(crate) fn run(&self, arguments: &str) -> String {
        let Output {
            status,
            stdout,
            stderr,
        } = (self.testbed.servers.command(&mut self.myriad(arguments)))
            .output()
            .unwrap();
        assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    pub(crate) fn spawn(&self, mut command: Command, log: &str) -> Process {
        let log = self.folder.path().join(format!("{log}.log"));
        Process::spawn(self.testbed.servers.command(&mut command), &log)
    }

    pub(crate) fn launch(&mut self, (role, id): Name) {
        let role = role.name();
        let command = self.myriad(&format!("{role} --config cluster.toml --id {id}"));
        let process = self.spawn(command, &format!("{role}-{id}"));
        self.servers.insert((role, id), process);
    }

    pub(crate) fn signal(&self, (role, id): Name, signal: Signal) {
        self.servers[&(role.name(), id)].signal(signal);
    }

    #[track_caller]
    pub(crate) fn expect_clean_exit(&mut self, (role, id): Name) {
        let mut process = self.servers.remove(&(role.name(), id)).unwrap();
        assert!(process.exit_status().success());
    }

    pub(crate) fn status(&self, name: Name) -> Option<Report> {
        let client = OperatorClient::new(self.admin(name), &self.operator).unwrap();
        self.runtime.block_on(client.status()).ok()
    }

    #[track_caller]
    pub(crate) fn expect_ready(&self, name: Name) {
        within(20, &format!("{name:?} is ready"), || {
            self.status(name).is_some_and(|report| report.ready)
        });
    }

    /// How many players a server has.
    pub(crate) fn players_of(&self, name: Name) -> usize {
        self.status(name).unwrap().load.unwrap().used
    }

    pub(crate) fn cells_of(&self, id: u16) -> Vec<CellId> {
        let load = self.status((Role::WorldServer, id)).and_then(|r| r.load);
        Vec::from_iter(load.unwrap_or_default().cells.iter().map(|cell| cell.0))
    }

    #[track_caller]
    pub(crate) fn expect_a_cell_each(&self) {
        within(15, "each world server has one cell", || {
            let mut cells = [0, 1].map(|id| self.cells_of(id));
            cells.sort();
            cells == [[CellId(0)], [CellId(1)]]
        });
    }

    pub(crate) fn join_clients(&self) -> [JoinClient; 2] {
        [0, 1].map(|id| {
            let url = format!("https://{}", self.address((Role::JoinServer, id)));
            JoinClient::new(&url, &self.operator).unwrap()
        })
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let files = std::fs::read_dir(self.folder.path()).unwrap();
        let files = files.map(|file| file.unwrap().path());
        let logs = files.filter(|path| path.extension().is_some_and(|end| end == "log"));
        for log in logs.filter(|_| std::thread::panicking()) {
            let text = std::fs::read_to_string(&log).unwrap();
            let lines: Vec<_> = text.lines().collect();
            let last = lines[lines.len().saturating_sub(12)..].join("\n");
            eprintln!("--- {}\n{last}", log.display());
        }
    }
}
