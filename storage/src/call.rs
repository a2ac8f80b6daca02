//! What every call has: a place in the queue, a number, a deadline and its metrics.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::{Duration, SystemTime};

use metrics::{counter, gauge, histogram};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::Error;
use crate::limits::MAX_CALLS;

/// The wait before a call that met a lock is made again.
const LOCK_RETRY: Duration = Duration::from_millis(1);

/// The `call` labels of the metrics.
const CALL_NAMES: [&str; 7] = [
    "claim_players",
    "save_players",
    "claim_cell",
    "read_objects",
    "write_objects",
    "open_stashes",
    "check",
];

#[derive(Clone, Copy)]
pub(crate) struct Call {
    /// Rows keep the number of the call that last wrote them and refuse lower ones, so that a call
    /// that was given up on, and is still on its way, cannot undo a later one.
    pub(crate) number: i64,
    pub(crate) deadline: Instant,
    /// Tells the claims of one opened `Storage` from any other's in the same epoch.
    pub(crate) claimant: i64,
}

pub(crate) struct Calls {
    timeout: Duration,
    pub(crate) claimant: i64,
    places: Semaphore,
    last_number: AtomicI64,
    is_down: AtomicBool,
}

impl Calls {
    pub(crate) fn new(timeout: Duration) -> Self {
        // A rate misses the first failure of a counter that did not exist before it.
        for call in CALL_NAMES {
            for outcome in ["ok", "fenced", "unavailable", "unknown", "refused"] {
                counter!("myriad_storage_calls_total", "call" => call, "outcome" => outcome)
                    .increment(0);
            }
        }
        Self {
            timeout,
            claimant: crate::schema::random(),
            places: Semaphore::new(MAX_CALLS),
            last_number: AtomicI64::new(0),
            is_down: AtomicBool::new(false),
        }
    }

    /// Makes every later call's number higher than `number`.
    pub(crate) fn follow(&self, number: i64) {
        self.last_number.fetch_max(number, Ordering::Relaxed);
    }

    /// Numbers follow the clock, so that a restarted server's are above those of its last run.
    fn next_number(&self) -> i64 {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        self.follow(now.as_micros() as i64);
        self.last_number.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// Makes `attempt` until it meets no lock. None begins in the last third of the time, where the
    /// deadline could cut it short and leave its outcome unknown.
    pub(crate) async fn run<T, F: Future<Output = Result<T, Error>>>(
        &self,
        name: &'static str,
        attempt: impl Fn(Call) -> F,
    ) -> Result<T, Error> {
        let start = Instant::now();
        let call = Call {
            number: self.next_number(),
            deadline: start + self.timeout,
            claimant: self.claimant,
        };
        let result = match self.places.try_acquire() {
            Ok(_place) => until_unlocked(start + self.timeout * 2 / 3, || attempt(call)).await,
            Err(_) => Err(Error::Overloaded),
        };
        let outcome = result.as_ref().map_or_else(Error::outcome, |_| "ok");
        counter!("myriad_storage_calls_total", "call" => name, "outcome" => outcome).increment(1);
        histogram!("myriad_storage_call_seconds", "call" => name).record(start.elapsed());
        self.note_health(result.as_ref().err());
        result
    }

    fn note_health(&self, error: Option<&Error>) {
        let outage = error.filter(|error| error.outcome() != "fenced");
        gauge!("myriad_storage_up").set(u8::from(outage.is_none()));
        let was_down = self.is_down.swap(outage.is_some(), Ordering::Relaxed);
        match outage {
            Some(error) if !was_down => tracing::warn!(%error, "storage calls are failing"),
            None if was_down => tracing::info!("storage calls succeed again"),
            _ => {}
        }
    }
}

async fn until_unlocked<T, F: Future<Output = Result<T, Error>>>(
    last_start: Instant,
    attempt: impl Fn() -> F,
) -> Result<T, Error> {
    loop {
        match attempt().await {
            Err(Error::Locked) if Instant::now() < last_start => {}
            result => return result,
        }
        tokio::time::sleep(LOCK_RETRY).await;
    }
}
