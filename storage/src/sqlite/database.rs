//! A connection to the file: opening, migrating, and durable transactions.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use crate::Error;
use crate::schema::{self, Migration};

/// How long opening waits for other processes that are making or migrating the file.
const OPEN_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Database {
    path: PathBuf,
    connection: Connection,
    /// The write-ahead log. SQLite holds no lock on this file, so a second handle disturbs nothing.
    log: File,
    generation: i64,
}

/// SQLite's error as ours.
pub(super) struct Failure(Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        Self(match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy) => Error::Locked,
            _ => Error::Unavailable(error.to_string()),
        })
    }
}

impl Database {
    pub(super) fn open(path: &Path, migrations: &[Migration]) -> Result<Self, Error> {
        let deadline = Instant::now() + OPEN_TIMEOUT;
        loop {
            match Self::try_open(path, migrations).map_err(|failure| failure.0) {
                Err(Error::Locked) if Instant::now() < deadline => {}
                Err(Error::Unavailable(cause)) => {
                    return Err(Error::Setup(format!(
                        "cannot use {} as a SQLite database: {cause}; name a new file or one of \
                         Myriad's, in a writable folder on a local disk",
                        path.display()
                    )));
                }
                opened => return opened,
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn try_open(path: &Path, migrations: &[Migration]) -> Result<Self, Failure> {
        let unusable = |error: std::io::Error| Error::Unavailable(error.to_string());
        // An absolute path is never taken for `:memory:` or a URI.
        let path = std::path::absolute(path).map_err(unusable)?;
        let mut connection = Connection::open_with_flags(&path, OpenFlags::default())?;
        connection.busy_timeout(Duration::ZERO)?;
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
             PRAGMA journal_size_limit = 67108864",
        )?;
        // Looking first takes no lock, so a server can start while another is frozen in a write.
        if !schema::pending(migrations, version(&connection)?)?.is_empty() {
            migrate(&mut connection, migrations)?;
        }
        let generation = generation(&connection)?;
        let path = path.canonicalize().map_err(unusable)?;
        let mut log = path.clone().into_os_string();
        log.push("-wal");
        Ok(Self {
            log: File::options().write(true).open(log).map_err(unusable)?,
            path,
            connection,
            generation,
        })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Does `work` in a transaction, and returns once that is on disk.
    ///
    /// The log is flushed after the commit rather than within it. Processes therefore share the
    /// file's one write lock only for as long as it takes to copy pages, and one that is frozen while
    /// it waits for the disk blocks nobody. Whoever reads a commit before its flush is itself a
    /// writer, whose own flush covers it.
    pub(super) fn write<T>(
        &mut self,
        work: impl FnOnce(&Connection) -> Result<T, Failure>,
    ) -> Result<T, Error> {
        let answer = self.transact(TransactionBehavior::Immediate, work);
        let answer = answer.map_err(|failure| failure.0)?;
        let flushed = self.log.sync_data();
        flushed.map_err(|error| Error::Unknown(format!("cannot flush the log: {error}")))?;
        Ok(answer)
    }

    /// Does `work` on the contents as of one moment, blocking no writer.
    pub(super) fn read<T>(
        &mut self,
        work: impl FnOnce(&Connection) -> Result<T, Failure>,
    ) -> Result<T, Error> {
        let answer = self.transact(TransactionBehavior::Deferred, work);
        answer.map_err(|failure| failure.0.of_a_read())
    }

    pub(super) fn wait_for_locks(&self, timeout: Duration) -> Result<(), Error> {
        let set = self.connection.busy_timeout(timeout);
        set.map_err(|error| Failure::from(error).0)
    }

    fn transact<T>(
        &mut self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Connection) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let transaction = self.connection.transaction_with_behavior(behavior)?;
        if generation(&transaction)? != self.generation {
            return Err(Error::Replaced.into());
        }
        let answer = work(&transaction)?;
        let committed = transaction.commit();
        committed.map_err(|error| Error::Unknown(error.to_string()))?;
        Ok(answer)
    }
}

fn generation(sql: &Connection) -> rusqlite::Result<i64> {
    sql.prepare_cached("SELECT generation FROM myriad_meta")?
        .query_row([], |row| row.get(0))
}

fn version(sql: &Connection) -> rusqlite::Result<u32> {
    // `table_exists` would go by the schema as this connection last saw it, before another's migration.
    let mut meta = sql.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'myriad_meta'")?;
    if !meta.exists([])? {
        return Ok(0);
    }
    sql.query_row("SELECT version FROM myriad_meta", [], |row| row.get(0))
}

fn migrate(connection: &mut Connection, migrations: &[Migration]) -> Result<(), Failure> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for step in schema::pending(migrations, version(&transaction)?)? {
        transaction.execute_batch(step.sqlite)?;
        transaction.execute("UPDATE myriad_meta SET version = version + 1", [])?;
    }
    Ok(transaction.commit()?)
}
