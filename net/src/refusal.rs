//! Whether a peer is refusing this process, for its status. Like metrics, it is one for the process.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Longer than any link waits before it asks again.
const LIFETIME: Duration = Duration::from_secs(3);

static LATEST: Mutex<Option<(Instant, String)>> = Mutex::new(None);

/// Records a refusal. Call it each time that one comes.
pub fn note(reason: String) {
    *LATEST.lock().unwrap_or_else(PoisonError::into_inner) = Some((Instant::now(), reason));
}

/// The reason, while refusals keep coming.
pub fn current() -> Option<String> {
    let latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    let (noted, reason) = latest.as_ref()?;
    (noted.elapsed() < LIFETIME).then(|| reason.clone())
}
