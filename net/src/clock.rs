//! World time, for drivers.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use myriad_proto::WorldTime;

/// The host's disciplined clock as world time. If the host's clock is set back, this stands still
/// until it has caught up.
pub fn world_time() -> WorldTime {
    static LATEST: AtomicU64 = AtomicU64::new(0);
    let since_epoch = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    let now = since_epoch.as_micros() as u64;
    WorldTime(LATEST.fetch_max(now, Ordering::Relaxed).max(now))
}
