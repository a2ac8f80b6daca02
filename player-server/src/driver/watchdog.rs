//! Notices a worker that game code never returns to. The rest of the server would go on telling the
//! fleet that its players are well.

use std::sync::Arc;
use std::time::Duration;

use super::{Shared, lock};

const LOOK_INTERVAL: Duration = Duration::from_millis(500);

/// Looks are counted, and not time, so that a pause of the whole process is not blamed on a worker.
/// Even an idle one takes a turn each second.
const LOOKS_WHEN_STUCK: u32 = 10;

pub(super) async fn watch(shared: Arc<Shared>) {
    let mut seen = vec![(0, 0); shared.mailboxes.len()];
    loop {
        tokio::time::sleep(LOOK_INTERVAL).await;
        let statistics = lock(&shared.statistics);
        for ((turns, looks), worker) in seen.iter_mut().zip(&statistics.workers) {
            *looks = if worker.turns == *turns {
                *looks + 1
            } else {
                0
            };
            *turns = worker.turns;
        }
        if let Some(worker) = seen.iter().position(|seen| seen.1 >= LOOKS_WHEN_STUCK) {
            let time = LOOK_INTERVAL * LOOKS_WHEN_STUCK;
            return shared.fail(format!("worker {worker} has been stuck for {time:?}"));
        }
    }
}
