//! The `[storage]` table.

use std::collections::BTreeSet;
use std::net::{IpAddr, UdpSocket};
use std::path::{Path, PathBuf};

use myriad_storage::Options;
use serde::{Deserialize, Serialize};

use super::{Config, Fault, Role, millis, reached_at};

const DEFAULT_FILE: &str = "myriad.db";
const MAX_CONNECTIONS: usize = 64;

#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Storage {
    sqlite: Option<PathBuf>,
    postgres: Option<String>,
    postgres_file: Option<PathBuf>,
    ca_file: Option<PathBuf>,
    certificate_file: Option<PathBuf>,
    key_file: Option<PathBuf>,
    connections: usize,
    timeout_ms: u32,
    /// Whether the file named no database.
    #[serde(skip)]
    is_default: bool,
}

impl Default for Storage {
    fn default() -> Self {
        let usual = Options::sqlite(DEFAULT_FILE);
        Self {
            sqlite: None,
            postgres: None,
            postgres_file: None,
            ca_file: None,
            certificate_file: None,
            key_file: None,
            connections: usual.connections,
            timeout_ms: super::as_millis(usual.timeout),
            is_default: false,
        }
    }
}

impl std::fmt::Debug for Storage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.options().fmt(f)
    }
}

impl Storage {
    pub(crate) fn sqlite(file: PathBuf) -> Self {
        Self {
            sqlite: Some(file),
            ..Self::default()
        }
    }

    pub(crate) fn postgres(url: String) -> Self {
        Self {
            postgres: Some(url),
            ..Self::default()
        }
    }

    /// For a cluster that lasts one run. The data goes when the folder is dropped.
    pub(crate) fn temporary() -> std::io::Result<(Self, tempfile::TempDir)> {
        let folder = tempfile::Builder::new().prefix("myriad-").tempdir()?;
        Ok((Self::sqlite(folder.path().join(DEFAULT_FILE)), folder))
    }

    /// Opens the SQLite file, making it if need be. PostgreSQL need not be up.
    pub(crate) fn open(&self) -> Result<myriad_storage::Storage, myriad_storage::Error> {
        myriad_storage::Storage::open(self.options())
    }

    /// The SQLite file, unless the database is PostgreSQL.
    pub(crate) fn file(&self) -> Option<&Path> {
        let file = self.sqlite.as_deref().unwrap_or(Path::new(DEFAULT_FILE));
        (self.postgres.is_none() && self.postgres_file.is_none()).then_some(file)
    }

    /// Makes the table safe to print. A URL has several places for a password, so none of it shows.
    pub(crate) fn hide(&mut self) {
        if self.postgres.is_some() {
            let place = self.open().map(|storage| storage.location());
            self.postgres = Some(format!("(hidden) {}", place.unwrap_or_default()));
        }
    }

    fn options(&self) -> Options {
        let mut options = match self.file() {
            Some(file) => Options::sqlite(file),
            None => Options::postgres(self.postgres.clone().unwrap_or_default()),
        };
        options.timeout = millis(self.timeout_ms);
        options.connections = self.connections;
        options.ca_file.clone_from(&self.ca_file);
        options.certificate_file.clone_from(&self.certificate_file);
        options.key_file.clone_from(&self.key_file);
        options
    }

    /// Resolves the paths, reads the URL's file, and checks the table without touching the database.
    pub(super) fn read_files(&mut self, folder: &Path) -> Result<(), Fault> {
        let key = self.chosen_key()?;
        self.is_default = self.sqlite.is_none() && self.file().is_some();
        self.sqlite = self.file().map(|file| folder.join(file));
        for (name, path) in [
            ("ca_file", &mut self.ca_file),
            ("certificate_file", &mut self.certificate_file),
            ("key_file", &mut self.key_file),
        ] {
            if path.is_some() && self.sqlite.is_some() {
                let problem = "this is for PostgreSQL; set `postgres` or `postgres_file` too";
                return Err(Fault::at(format!("storage.{name}"), problem));
            }
            *path = path.take().map(|path| folder.join(path));
        }
        if let Some(file) = self.postgres_file.take().map(|file| folder.join(file)) {
            let url = std::fs::read(&file).map_err(|error| {
                Fault::at(key, format!("cannot read {}: {error}", file.display()))
            })?;
            self.postgres = Some(encoding_rs::UTF_8.decode(&url).0.trim().to_owned());
        }
        super::check::within("storage.connections", self.connections, 1..=MAX_CONNECTIONS)?;
        super::check::within("storage.timeout_ms", self.timeout_ms, 100..=60_000)?;
        self.options()
            .check()
            .map_err(|error| Fault::at(key, error))
    }

    /// The key that names the database.
    fn chosen_key(&self) -> Result<&'static str, Fault> {
        match (&self.sqlite, &self.postgres, &self.postgres_file) {
            (_, None, None) => Ok("storage.sqlite"),
            (None, Some(_), None) => Ok("storage.postgres"),
            (None, None, Some(_)) => Ok("storage.postgres_file"),
            _ => {
                let problem = "give only one of `sqlite`, `postgres` and `postgres_file`";
                Err(Fault::at("storage", problem))
            }
        }
    }
}

impl Config {
    /// Each host would have a SQLite file of its own, and a player's saves would depend on its server.
    pub(super) fn check_storage_is_shared(&self) -> Result<(), Fault> {
        let hosts: BTreeSet<_> = self
            .servers()
            .filter(|server| matches!(server.role(), Role::Player | Role::World))
            .map(|server| reached_at(server.listeners()[0].2, server.advertise()).ip())
            .filter(|host| !host.is_loopback())
            .collect();
        // One host may have several addresses. Some kernels bind any, but none routes from it.
        let is_here = |host: &IpAddr| {
            let socket = UdpSocket::bind((*host, 0));
            socket.is_ok_and(|socket| {
                socket
                    .local_addr()
                    .and_then(|own| socket.connect(own))
                    .is_ok()
            })
        };
        let problem = match Vec::from_iter(&hosts)[..] {
            _ if self.storage.file().is_none() => return Ok(()),
            [first, .., last] if !hosts.iter().all(is_here) => {
                format!("player and world servers are at {first} and {last}")
            }
            // This file need not list the other hosts.
            [_, ..] if self.etcd.is_some() && self.storage.is_default => {
                "[etcd] lets other hosts join (name a `sqlite` file if none will)".to_owned()
            }
            _ => return Ok(()),
        };
        let problem = format!(
            "a SQLite file serves one host, but {problem}; set `postgres` or `postgres_file` in [storage]"
        );
        Err(Fault::at("storage.sqlite", problem))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sqlite_is_refused_where_servers_may_be_on_several_hosts() {
        let one = "[cluster]\nkeys = 'keys'\n[[world_server]]\nlisten = '192.0.2.1:1'\n";
        let second = "[[world_server]]\nid = 1\nlisten = '192.0.2.2:1'\n";
        let etcd = "[etcd]\nendpoints = ['https://192.0.2.9:2379']\n";
        let sqlite = "[storage]\nsqlite = 'one.db'";
        let postgres = "[storage]\npostgres = 'host=localhost'";
        let outcome = |more: &[&str]| {
            let parsed = Config::parse(&(one.to_owned() + &more.concat()), Path::new(""));
            format!("{:?}", parsed.map(drop))
        };
        for accepted in [
            &[][..],
            &[second, postgres],
            &[etcd, postgres],
            &[etcd, sqlite],
        ] {
            assert_eq!(outcome(accepted), "Ok(())");
        }
        for refused in [&[second][..], &[second, sqlite], &[etcd]] {
            assert!(outcome(refused).contains("set `postgres` or `postgres_file`"));
        }
    }
}
