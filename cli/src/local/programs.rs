//! The commands that run a throwaway etcd and a throwaway PostgreSQL.

use std::ffi::OsStr;
use std::io;
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// The database's user.
pub(crate) const USER: &str = "myriad";

/// A command that is sent `signal` when the thread that spawned it ends, however that happens.
fn tied(program: impl AsRef<OsStr>, signal: &str, folder: &Path) -> Command {
    let mut command = Command::new("setpriv");
    command.args(["--pdeathsig", signal]).arg(program);
    command.current_dir(folder);
    command
}

/// One member that asks its clients for certificates, with its data in `folder`.
pub(crate) fn etcd(address: SocketAddr, folder: &Path, keys: &Path) -> Command {
    // It has no peers, so their port is a Unix socket in its folder.
    let (url, peers) = (format!("https://{address}"), "unix://peers:0");
    let mut command = tied("etcd", "KILL", folder);
    command
        .args(["--data-dir", "etcd", "--client-cert-auth"])
        .args([
            "--listen-client-urls",
            &url,
            "--advertise-client-urls",
            &url,
        ])
        .args(["--listen-peer-urls", peers]);
    for (flag, file) in [
        ("--trusted-ca-file", "ca.pem"),
        ("--cert-file", "cert.pem"),
        ("--key-file", "key.pem"),
    ] {
        command.arg(flag).arg(keys.join(file));
    }
    command
}

fn postgres_program(name: &str, folder: &Path) -> Command {
    // Debian keeps them off the PATH, in a folder for each version.
    let versions = std::fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten();
    let newest = versions
        .flatten()
        .map(|version| version.path().join("bin").join(name))
        .max();
    let mut command = tied(newest.unwrap_or(PathBuf::from(name)), "QUIT", folder);
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.args(["-D", "data"]);
    command
}

/// Makes a database in `folder`, which it takes over.
pub(crate) fn initdb(folder: &Path) -> io::Result<Command> {
    if rustix::process::geteuid().is_root() {
        std::os::unix::fs::chown(folder, Some(NOBODY), Some(NOBODY))?;
    }
    let mut command = postgres_program("initdb", folder);
    command.args(["--no-sync", "--no-locale", "--auth=trust", "-U", USER]);
    Ok(command)
}

/// Serves that database on a socket in `folder`, which every network namespace can reach.
pub(crate) fn postgres(folder: &Path) -> Command {
    let mut command = postgres_program("postgres", folder);
    command.args(["-h", "", "-k"]).arg(folder);
    command
}
