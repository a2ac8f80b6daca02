//! Does the core's storage jobs. It has a thread of its own, so that no tick waits for one.

use std::sync::Arc;
use std::time::Instant;

use myriad_net::world_time;
use myriad_storage::{CellFence, Error, ObjectWrite, Storage};
use myriad_world_db::{DurableChange, Record, StorageFailure, StorageJob, slot_of};
use tokio::sync::Notify;

use super::shared::Shared;
use crate::stored;

pub(super) async fn forever(shared: Shared, storage: Storage, work: Arc<Notify>) {
    let seconds = metrics::histogram!("myriad_world_server_storage_seconds");
    let mut complained = None::<Instant>;
    loop {
        let job = shared.lock().server.poll_storage(world_time());
        let Some(job) = job else {
            work.notified().await;
            continue;
        };
        let began = Instant::now();
        let result = run(&storage, job).await;
        seconds.record(began.elapsed());
        if let Err(failure) = &result
            && complained.is_none_or(|at| at.elapsed().as_secs() >= 10)
        {
            tracing::warn!("durable objects cannot be loaded or written: {failure}");
            complained = Some(began);
        }
        let mut core = shared.lock();
        core.server.handle_storage(world_time(), result);
        core.transmit();
    }
}

async fn run(storage: &Storage, job: StorageJob) -> Result<Vec<Record>, StorageFailure> {
    match job {
        StorageJob::Load { cell, epoch, slots } => {
            let objects = storage.claim_cell(cell, epoch, slots).await;
            let records = objects.map_err(failure)?.into_iter();
            records
                .map(|object| stored::decode(object.id, &object.body))
                .collect::<Result<_, _>>()
                .map_err(|error| StorageFailure::Unavailable(error.to_string()))
        }
        StorageJob::Commit { fences, changes } => {
            let fence = |(cell, epoch)| CellFence { cell, epoch };
            let write = |DurableChange { id, record, .. }| ObjectWrite {
                id,
                slot: slot_of(id),
                body: record.map(stored::encode),
            };
            let fences: Vec<_> = fences.into_iter().map(fence).collect();
            let writes: Vec<_> = changes.into_iter().map(write).collect();
            let written = storage.write_objects(&fences, &writes).await;
            written.map(|()| Vec::new()).map_err(failure)
        }
    }
}

fn failure(error: Error) -> StorageFailure {
    match error {
        Error::Fenced { cell, .. } => StorageFailure::Fenced(cell),
        Error::Unavailable(cause) => StorageFailure::Unavailable(cause),
        _ if error.is_unknown() => StorageFailure::Unknown(error.to_string()),
        _ => StorageFailure::Unavailable(error.to_string()),
    }
}
