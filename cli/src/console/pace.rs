//! A budget of work a second, which its users wait for in turn.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

/// How much unused budget is kept.
const BURST: Duration = Duration::from_millis(250);

pub(super) struct Pace {
    per_second: u32,
    /// When all the work so far will have been paid for.
    paid: Mutex<Instant>,
}

impl Pace {
    pub(super) fn new(per_second: u32) -> Self {
        let paid = Mutex::new(Instant::now());
        Self { per_second, paid }
    }

    /// Returns when `work` may begin. One who gives up waiting has spent nothing.
    pub(super) async fn spend(&self, work: u32) {
        let mut paid = self.paid.lock().await;
        sleep_until(*paid - BURST).await;
        *paid = Instant::now().max(*paid) + Duration::from_secs(work.into()) / self.per_second;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn work_past_the_burst_waits_for_its_budget() {
        let (start, pace) = (Instant::now(), Pace::new(1000));
        tokio::join!(pace.spend(200), pace.spend(200), pace.spend(200));
        // The third starts once the 400 ms of the others, less the burst, have passed.
        assert!(start.elapsed() >= Duration::from_millis(150));
    }
}
