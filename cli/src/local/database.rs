//! An etcd or a PostgreSQL that lasts as long as one local cluster.

use std::fs::{self, File, Permissions};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use myriad_loadtest::live::Probe;
use myriad_net::testbed::Namespace;
use myriad_net::tls::{DEFAULT_DAYS, Role};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::programs;
use crate::config::{Config, Storage};
use crate::keys::KeyFolder;

const START_TIMEOUT: Duration = Duration::from_secs(20);

/// Dropping it ends the server and removes its data.
pub(crate) struct Database {
    name: &'static str,
    process: Child,
    folder: TempDir,
}

impl Database {
    /// Starts etcd beside the join server, with mutual TLS, and points `config` at it.
    pub(crate) async fn etcd(config: &mut Config, namespace: Option<&Namespace>) -> Result<Self> {
        let host = config.join_server[0].listen.ip();
        let port = match namespace {
            Some(_) => 2379,
            None => TcpListener::bind((host, 0))?.local_addr()?.port(),
        };
        let address = SocketAddr::new(host, port);
        let keys = config.cluster.keys.as_ref().context("etcd needs keys")?;
        KeyFolder::open(keys)?.issue("etcd", Role::Etcd, &[host.to_string()], DEFAULT_DAYS)?;
        let folder = private_folder()?;
        let mut command = programs::etcd(address, folder.path(), &keys.join("etcd"));
        if let Some(namespace) = namespace {
            namespace.command(&mut command);
        }
        config.etcd.get_or_insert_default().endpoints = vec![format!("https://{address}")];
        Self::start("etcd", command, folder, |_| {
            TcpStream::connect(address).is_ok()
        })
        .await
    }

    /// Starts PostgreSQL on a Unix socket, and points `config` at it.
    pub(crate) async fn postgres(config: &mut Config) -> Result<Self> {
        let folder = private_folder()?;
        let made = programs::initdb(folder.path())?.output();
        let made = made.context("cannot run `setpriv`; install util-linux")?;
        let complaint = String::from_utf8_lossy(&made.stderr);
        ensure!(
            made.status.success(),
            "initdb failed; is PostgreSQL installed? {}",
            complaint.trim()
        );
        let (path, user) = (folder.path().display(), programs::USER);
        config.storage = Storage::postgres(format!("host='{path}' user={user} dbname=postgres"));
        let is_ready = |folder: &Path| {
            let state = fs::read_to_string(folder.join("data/postmaster.pid"));
            state.is_ok_and(|state| state.trim_end().ends_with("ready"))
        };
        Self::start(
            "postgres",
            programs::postgres(folder.path()),
            folder,
            is_ready,
        )
        .await
    }

    async fn start(
        name: &'static str,
        mut command: Command,
        folder: TempDir,
        is_ready: impl Fn(&Path) -> bool,
    ) -> Result<Self> {
        let log = File::create(folder.path().join("log"))?;
        command
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log);
        // Ctrl-C is for the parent, which stops the servers first.
        let process = command.process_group(0).spawn();
        let process = process.context("cannot run `setpriv`; install util-linux")?;
        let (mut database, began) = (
            Self {
                name,
                process,
                folder,
            },
            Instant::now(),
        );
        while !is_ready(database.folder.path()) {
            if database.process.try_wait()?.is_some() || began.elapsed() > START_TIMEOUT {
                let log = fs::read_to_string(database.folder.path().join("log"))?;
                let last = log.lines().last().unwrap_or_default();
                bail!("{name} did not start; is it installed? {last}");
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        tracing::info!("{name} is process {}", database.process.id());
        Ok(database)
    }

    /// Its name in a report, and how to watch it.
    pub(crate) fn probe(&self) -> (String, Probe) {
        (self.name.to_owned(), Probe::Process(self.process.id()))
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        // Either ends at once on this, and PostgreSQL takes its children and shared memory with it.
        if matches!(self.process.try_wait(), Ok(None)) {
            let _ = kill_process(Pid::from_child(&self.process), Signal::QUIT);
            let _ = self.process.wait();
        }
    }
}

/// PostgreSQL trusts whoever can reach its socket.
fn private_folder() -> std::io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    (builder
        .prefix("myriad-")
        .permissions(Permissions::from_mode(0o700)))
    .tempdir()
}
