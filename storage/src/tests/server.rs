//! A PostgreSQL server of a test's own.

use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// Listens only on a socket in its folder, unless it is started with other settings.
pub(super) struct Server {
    folder: TempDir,
}

impl Server {
    pub(super) fn new() -> Self {
        let server = Self {
            folder: tempfile::tempdir().unwrap(),
        };
        if server.folder().metadata().unwrap().uid() == 0 {
            chown(server.folder(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let mut initdb = server.program("initdb");
        succeed(initdb.args(["--no-sync", "--no-locale", "--auth=trust", "-U", "myriad"]));
        server
    }

    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(super) fn url(&self) -> String {
        format!(
            "host={} user=myriad dbname=postgres",
            self.folder().display()
        )
    }

    pub(super) fn start(&self, settings: &str) {
        let settings = format!("-h '' -k {} {settings}", self.folder().display());
        succeed(
            self.program("pg_ctl")
                .args(["start", "-l", "log", "-o", &settings]),
        );
    }

    /// Ends it without a checkpoint, so that the next start recovers from the log.
    pub(super) fn crash(&self) {
        succeed(self.program("pg_ctl").args(["stop", "-m", "immediate"]));
    }

    fn program(&self, name: &str) -> Command {
        // Debian keeps these off the path.
        let versions = std::fs::read_dir("/usr/lib/postgresql")
            .into_iter()
            .flatten();
        let found = versions
            .flatten()
            .map(|version| version.path().join("bin").join(name));
        let program = found.filter(|path| path.exists()).max();
        let mut command = Command::new(program.unwrap_or(PathBuf::from(name)));
        let owner = self.folder().metadata().unwrap();
        command.uid(owner.uid()).gid(owner.gid());
        command
            .current_dir(self.folder())
            .env_remove("PGPORT")
            .args(["-D", "data"]);
        command
    }
}

fn succeed(command: &mut Command) {
    let output = command.output().expect("PostgreSQL's server is installed");
    assert!(output.status.success(), "{command:?}: {output:?}");
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self
            .program("pg_ctl")
            .args(["stop", "-m", "immediate"])
            .output();
    }
}
