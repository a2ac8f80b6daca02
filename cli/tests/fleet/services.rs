//! Processes that end with their test: etcd and PostgreSQL among them.

use std::fs::File;
use std::net::Ipv4Addr;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};

use myriad_net::testbed::Namespace;
use rustix::process::{Pid, Signal, kill_process};

use crate::{programs, within};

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
            child: command.spawn().unwrap(),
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

/// With its data and its keys in `folder`.
pub(crate) fn etcd(namespace: &Namespace, host: Ipv4Addr, folder: &Path) -> Process {
    let mut command = programs::etcd((host, 2379).into(), folder, &folder.join("keys/etcd"));
    Process::spawn(namespace.command(&mut command), &folder.join("etcd.log"))
}

/// On a socket in `folder`. Dropping it is a crash.
pub(crate) fn postgresql(folder: &Path) -> Process {
    let log = folder.join("postgresql.log");
    if !folder.join("data").exists() {
        let mut initdb = Process::spawn(&mut programs::initdb(folder).unwrap(), &log);
        assert!(initdb.exit_status().success(), "install postgresql");
    }
    let mut server = Process::spawn(&mut programs::postgres(folder), &log);
    server.last_signal = Signal::QUIT;
    server
}
