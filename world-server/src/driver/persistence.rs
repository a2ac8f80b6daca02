//! Does the core's storage jobs. It has a thread of its own, so that no tick waits for one.

use std::sync::Arc;
use std::time::Instant;

use myriad_net::world_time;
use myriad_proto::{CellId, Epoch};
use myriad_storage::{CellFence, Error, ObjectWrite, Storage};
use myriad_world_db::{DurableChange, StorageAnswer, StorageFailure, StorageJob, slot_of};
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
        let (began, claims) = (Instant::now(), Claims::of(&job));
        let result = run(&storage, job).await;
        seconds.record(began.elapsed());
        match &result {
            Err(Error::Fenced { cell, current }) => claims.report_loss(*cell, *current),
            Err(error @ Error::Replaced) => {
                let is_news = shared.lock().failure.replace(error.to_string()).is_none();
                if is_news {
                    tracing::error!("{error}");
                }
            }
            Err(error) if complained.is_none_or(|at| at.elapsed().as_secs() >= 10) => {
                tracing::warn!("durable objects and stashes cannot be loaded or written: {error}");
                complained = Some(began);
            }
            _ => {}
        }
        let mut core = shared.lock();
        (core.server).handle_storage(world_time(), result.map_err(failure));
        core.transmit();
    }
}

/// The cells that a job names.
struct Claims {
    epochs: Vec<(CellId, Epoch)>,
    is_load: bool,
}

impl Claims {
    fn of(job: &StorageJob) -> Self {
        let (epochs, is_load) = match job {
            StorageJob::Load { cell, epoch, .. } => (vec![(*cell, *epoch)], true),
            StorageJob::Commit { fences, .. } => (fences.clone(), false),
            StorageJob::Open(_) => (Vec::new(), false),
        };
        Self { epochs, is_load }
    }

    fn report_loss(&self, cell: CellId, stored: Epoch) {
        if self.epochs.contains(&(cell, stored)) {
            tracing::error!(
                "giving up cell {cell}: another running server has claimed it in the same epoch, \
                 {stored}; give each cell one server, and each cluster its own storage"
            );
        } else if self.is_load {
            tracing::error!(
                "giving up cell {cell}: storage has it in epoch {stored}, which is above this \
                 server's; under a static list, raise `epoch` above {stored}"
            );
        } else {
            tracing::warn!("giving up cell {cell}: it has been claimed in epoch {stored}");
        }
    }
}

async fn run(storage: &Storage, job: StorageJob) -> Result<StorageAnswer, Error> {
    match job {
        StorageJob::Load {
            cell,
            epoch,
            slots,
            after,
        } => {
            if after.is_none() {
                storage.claim_cell(cell, epoch).await?;
            }
            let after = after.map(|id| (slot_of(id), id));
            let page = storage.read_objects(CellFence { cell, epoch }, slots, after);
            (page.await?.into_iter())
                .map(|object| stored::decode(object.id, &object.body))
                .collect::<Result<_, _>>()
                .map(StorageAnswer::Load)
                .map_err(|error| Error::Unavailable(error.to_string()))
        }
        StorageJob::Commit {
            fences,
            changes,
            stashes,
        } => {
            let fence = |(cell, epoch)| CellFence { cell, epoch };
            let write = |DurableChange { id, record, .. }| ObjectWrite {
                id,
                slot: slot_of(id),
                body: record.map(stored::encode),
            };
            let fences: Vec<_> = fences.into_iter().map(fence).collect();
            let writes: Vec<_> = changes.into_iter().map(write).collect();
            let stashes: Vec<_> = stashes.into_iter().map(|one| one.map(write)).collect();
            let refusals = storage.commit(&fences, &writes, &stashes).await;
            refusals.map(StorageAnswer::Commit)
        }
        StorageJob::Open(openings) => storage
            .open_stashes(&openings)
            .await
            .map(StorageAnswer::Open),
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
