//! One call's use of one connection: its deadline, its errors, and migration.

use std::sync::atomic::{AtomicBool, Ordering};

use deadpool_postgres::{Object, Pool, PoolError};
use tokio::time::{Instant, timeout_at};
use tokio_postgres::Row;
use tokio_postgres::error::{Severity, SqlState};
use tokio_postgres::types::ToSql;

use crate::Error;
use crate::schema::{self, Migration};

/// Raised by `myriad_require_generation`.
const REPLACED: &str = "MY001";

/// Ends the sessions of servers that stopped in mid-statement and so hold locks. No timeout of
/// PostgreSQL's covers the wait for a statement's last message.
const END_STALLED_SESSIONS: &str = "
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND application_name = 'myriad'
        AND backend_xid IS NOT NULL AND wait_event_type = 'Client'
        AND xact_start < now() - interval '500 ms'";

pub(super) type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

pub(super) struct Session {
    client: Option<Object>,
    pub(super) deadline: Instant,
    /// A connection goes back to the pool only if nothing is left unanswered or open on it.
    is_reusable: AtomicBool,
    is_single_use: bool,
}

impl Session {
    pub(super) async fn take(pool: &Pool, deadline: Instant) -> Result<Self, Error> {
        let client = timeout_at(deadline, pool.get()).await;
        let client = client.map_err(|_| Error::timed_out())?;
        let client = client.map_err(|error| match error {
            PoolError::Backend(error) => Error::Unavailable(causes(&error)),
            other => Error::Unavailable(other.to_string()),
        })?;
        Ok(Self {
            client: Some(client),
            deadline,
            is_reusable: AtomicBool::new(true),
            is_single_use: false,
        })
    }

    pub(super) fn client(&self) -> &Object {
        self.client.as_ref().expect("it is there until the drop")
    }

    /// Awaits a request, as one that may commit something.
    pub(super) async fn finish<T>(
        &self,
        request: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, Error> {
        self.is_reusable.store(false, Ordering::Relaxed);
        let Ok(answer) = timeout_at(self.deadline, request).await else {
            return Err(Error::Unknown("no answer before the deadline".to_owned()));
        };
        let answer = answer.map_err(classify);
        // Any other failure may be that of a primary that has become a standby.
        let is_sound = matches!(answer, Ok(_) | Err(Error::Locked | Error::Replaced));
        self.is_reusable.store(is_sound, Ordering::Relaxed);
        answer
    }

    /// Awaits a request that commits nothing.
    pub(super) async fn step<T>(
        &self,
        request: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, Error> {
        self.finish(request).await.map_err(Error::of_a_read)
    }

    pub(super) async fn read(&self, sql: &str, values: Parameters<'_>) -> Result<Vec<Row>, Error> {
        let statement = self.step(self.client().prepare_cached(sql)).await?;
        self.step(self.client().query(&statement, values)).await
    }

    /// Runs a statement as a transaction of its own.
    pub(super) async fn write(&self, sql: &str, values: Parameters<'_>) -> Result<Row, Error> {
        let statement = self.step(self.client().prepare_cached(sql)).await?;
        // Unlike the row, the end of the answer comes only after the commit.
        match self.finish(self.client().query(&statement, values)).await {
            Ok(mut rows) => Ok(rows.pop().expect("a function call has a row")),
            Err(Error::Locked) => {
                let ended = self.read(END_STALLED_SESSIONS, &[]).await?.len();
                if ended > 0 {
                    tracing::warn!(
                        ended,
                        "ended PostgreSQL sessions that stalled holding locks"
                    );
                }
                Err(Error::Locked)
            }
            Err(error) => Err(error),
        }
    }

    /// Brings the schema up to date, and returns the generation. The connection is closed after this
    /// session, which also rolls back whatever it leaves open.
    pub(super) async fn migrate(&mut self, migrations: &[Migration]) -> Result<i64, Error> {
        self.is_single_use = true;
        if !schema::pending(migrations, self.version().await?)?.is_empty() {
            // The lock's key is "Myriad" in ASCII. A server frozen while it has it loses it.
            let begin = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '1s';
                 SELECT pg_advisory_xact_lock(x'4d7972696164'::bigint)";
            self.script(begin).await?;
            let pending = schema::pending(migrations, self.version().await?)?;
            let count = ";\nUPDATE myriad_meta SET version = version + 1;";
            let steps: String = pending
                .iter()
                .flat_map(|step| [step.postgres, count])
                .collect();
            // Sent with its commit, a migration that outlasts the deadline still completes.
            self.script(&(steps + "COMMIT")).await?;
        }
        let rows = self.read("SELECT generation FROM myriad_meta", &[]).await?;
        column(only(&rows)?, 0)
    }

    pub(super) async fn script(&self, sql: &str) -> Result<(), Error> {
        self.step(self.client().batch_execute(sql)).await
    }

    async fn version(&self) -> Result<u32, Error> {
        let exists = "SELECT FROM pg_class WHERE relname = 'myriad_meta' AND relnamespace IN
             (SELECT oid FROM pg_namespace WHERE nspname = ANY (current_schemas(false)))";
        if self.read(exists, &[]).await?.is_empty() {
            return Ok(0);
        }
        let rows = self.read("SELECT version FROM myriad_meta", &[]).await?;
        column(only(&rows)?, 0).map(i32::cast_unsigned)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.is_single_use || !*self.is_reusable.get_mut() {
            drop(self.client.take().map(Object::take));
        }
    }
}

pub(super) fn only(rows: &[Row]) -> Result<&Row, Error> {
    match rows {
        [row] => Ok(row),
        _ => Err(Error::Unavailable(
            "myriad_meta has been altered".to_owned(),
        )),
    }
}

pub(super) fn column<'a, T: tokio_postgres::types::FromSql<'a>>(
    row: &'a Row,
    index: usize,
) -> Result<T, Error> {
    let value = row.try_get(index);
    value.map_err(|error| Error::Unavailable(causes(&error)))
}

fn classify(error: tokio_postgres::Error) -> Error {
    // An error of this severity has rolled the statement back; a worse one can follow its commit.
    let refusal = error
        .as_db_error()
        .filter(|refusal| refusal.parsed_severity() == Some(Severity::Error));
    match refusal.map(|refusal| refusal.code()) {
        None => Error::Unknown(causes(&error)),
        Some(&SqlState::LOCK_NOT_AVAILABLE | &SqlState::T_R_DEADLOCK_DETECTED) => Error::Locked,
        Some(code) if code.code() == REPLACED => Error::Replaced,
        Some(_) => Error::Unavailable(causes(&error)),
    }
}

/// The library's own message names only the kind of failure.
pub(super) fn causes(error: &tokio_postgres::Error) -> String {
    match std::error::Error::source(error) {
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    }
}
