//! Processes that end with their test: etcd and PostgreSQL among them.

use std::fs::File;
use std::net::Ipv4Addr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};

use myriad_net::testbed::Namespace;
use rustix::process::{Pid, Signal, kill_process};

use crate::within;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

pub(crate) struct Process {
    child: Child,
    /// What ends it at once, with all that it has started.
    last_signal: Signal,
}

impl Process {
    pub(crate) fn spawn(command: &mut Command, log: &Path) -> Self {
        let log = File::options().create(true).append(true).open(log).unwrap();
        command.stdout(log.try_clone().unwrap()).stderr(log);
        Self {
            child: command.spawn().expect("install etcd-server and postgresql"),
            last_signal: Signal::KILL,
        }
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    #[track_caller]
    pub(crate) fn exit_status(&mut self) -> ExitStatus {
        within(30, "it exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            self.signal(self.last_signal);
            self.child.wait().unwrap();
        }
    }
}

/// One member that asks its clients for certificates, with its data and its keys in `folder`.
pub(crate) fn etcd(namespace: &Namespace, host: Ipv4Addr, folder: &Path) -> Process {
    let url = format!("https://{host}:2379");
    let mut command = Command::new("etcd");
    command
        .current_dir(folder)
        .args(["--data-dir", "etcd", "--client-cert-auth"])
        .args([
            "--listen-client-urls",
            &url,
            "--advertise-client-urls",
            &url,
        ])
        .args(["--trusted-ca-file", "keys/etcd/ca.pem"])
        .args(["--cert-file", "keys/etcd/cert.pem"])
        .args(["--key-file", "keys/etcd/key.pem"]);
    Process::spawn(namespace.command(&mut command), &folder.join("etcd.log"))
}

/// On a socket in `folder`, which every namespace can reach. Dropping it is a crash.
pub(crate) fn postgresql(folder: &Path) -> Process {
    let versions = std::fs::read_dir("/usr/lib/postgresql").expect("install postgresql");
    let programs: PathBuf = versions
        .map(|v| v.unwrap().path())
        .max()
        .unwrap()
        .join("bin");
    let command = |name| {
        let mut command = Command::new(programs.join(name));
        command.uid(NOBODY).gid(NOBODY).current_dir(folder);
        command.args(["-D", "data"]);
        command
    };
    let log = folder.join("postgresql.log");
    if !folder.join("data").exists() {
        std::os::unix::fs::chown(folder, Some(NOBODY), Some(NOBODY)).unwrap();
        let flags = ["--no-sync", "--no-locale", "--auth=trust", "-U", "myriad"];
        let mut initdb = Process::spawn(command("initdb").args(flags), &log);
        assert!(initdb.exit_status().success());
    }
    let mut server = Process::spawn(command("postgres").args(["-h", "", "-k"]).arg(folder), &log);
    server.last_signal = Signal::QUIT;
    server
}
