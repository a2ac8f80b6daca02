//! Which database to use, and how.

use std::path::PathBuf;
use std::time::Duration;

use crate::schema::{MIGRATIONS, Migration};

/// What [`Storage::open`](crate::Storage::open) takes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    pub(crate) location: Location,
    pub(crate) migrations: &'static [Migration],
    /// How long a call may take. 2 s by default.
    pub timeout: Duration,
    /// The most connections to PostgreSQL, each opened when it is first needed. 4 by default.
    pub connections: usize,
    /// The PEM certificates that PostgreSQL's must be signed by. With them, TLS is required.
    pub ca_file: Option<PathBuf>,
    /// A PEM certificate to show PostgreSQL.
    pub certificate_file: Option<PathBuf>,
    /// That certificate's PEM key.
    pub key_file: Option<PathBuf>,
}

#[derive(Clone)]
pub(crate) enum Location {
    Sqlite(PathBuf),
    Postgres(String),
}

impl std::fmt::Debug for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Sqlite(path) => write!(f, "Sqlite({path:?})"),
            // The URL may hold a password.
            Self::Postgres(_) => f.write_str("Postgres(..)"),
        }
    }
}

impl Options {
    /// A SQLite file on a local disk, made if it is missing. The processes of one host may share it.
    pub fn sqlite(path: impl Into<PathBuf>) -> Self {
        Self::at(Location::Sqlite(path.into()))
    }

    /// A PostgreSQL database that exists, as `postgres://user:password@host:port/name` or as
    /// `key=value` pairs.
    pub fn postgres(url: impl Into<String>) -> Self {
        Self::at(Location::Postgres(url.into()))
    }

    /// Checks the options and the TLS files that they name, without touching the database.
    pub fn check(&self) -> Result<(), crate::Error> {
        match &self.location {
            Location::Sqlite(_) => Ok(()),
            Location::Postgres(url) => crate::postgres::Postgres::new(url, self).map(drop),
        }
    }

    fn at(location: Location) -> Self {
        Self {
            location,
            migrations: MIGRATIONS,
            timeout: Duration::from_secs(2),
            connections: 4,
            ca_file: None,
            certificate_file: None,
            key_file: None,
        }
    }
}
