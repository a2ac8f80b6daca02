use std::collections::BTreeSet;

use super::*;
use crate::storage::on_backend;

on_both!(
    a_claim_returns_the_objects_of_its_slots,
    one_stale_fence_refuses_the_whole_write,
    a_claim_sees_exactly_the_writes_that_were_acknowledged,
    a_write_from_before_a_restart_cannot_land_after_it,
    within_an_epoch_the_latest_claimant_keeps_a_cell,
    a_cell_is_read_in_pages_of_bounded_length_and_size,
);

fn fenced<T>(cell: u32, current: u64) -> Result<T, Error> {
    Err(Error::Fenced {
        cell: CellId(cell),
        current: Epoch(current),
    })
}

async fn a_claim_returns_the_objects_of_its_slots(database: &Database) {
    let storage = database.open();
    assert_eq!(take(&storage, 0, 1).await, Ok(vec![]));
    let delete = |id| ObjectWrite {
        body: None,
        ..put(id, 5, b"")
    };
    let first = [
        put(u64::MAX, 5, b"a"),
        put(2, 9, b""),
        put(3, u32::MAX, b"c"),
        put(4, 5, b"d"),
    ];
    let second = [
        delete(4),
        delete(77),
        put(5, 4, b"e"),
        delete(6),
        put(6, 6, b"x"),
        put(6, 6, b"f"),
    ];
    for writes in [&first[..], &second] {
        storage.write_objects(&[fence(0, 1)], writes).await.unwrap();
    }
    drop(storage);

    let storage = database.open();
    let middle = vec![object(2, b""), object(6, b"f"), object(u64::MAX, b"a")];
    assert_eq!(
        storage.load_cell(CellId(0), Epoch(1), 5..=9).await,
        Ok(middle)
    );
    let top = storage.load_cell(CellId(1), Epoch(1), 10..=u32::MAX).await;
    assert_eq!(top, Ok(vec![object(3, b"c")]));
}

async fn one_stale_fence_refuses_the_whole_write(database: &Database) {
    let (old, new) = (database.open(), database.open());
    for cell in [1, 2] {
        take(&old, cell, 5).await.unwrap();
    }
    take(&new, 2, 6).await.unwrap();
    let write = async |fences: &[CellFence]| old.write_objects(fences, &[put(1, 0, b"x")]).await;
    assert_eq!(write(&[fence(2, 5), fence(1, 5)]).await, fenced(2, 6));
    assert_eq!(write(&[fence(1, 5), fence(3, 5)]).await, fenced(3, 0));
    assert_eq!(write(&[fence(1, 5), fence(1, 6)]).await, fenced(1, 5));
    assert_eq!(write(&[]).await, Err(Error::Unfenced));
    assert_eq!(old.write_objects(&[fence(2, 5)], &[]).await, fenced(2, 6));
    assert_eq!(old.write_objects(&[fence(1, 5)], &[]).await, Ok(()));
    assert_eq!(take(&old, 2, 5).await, fenced(2, 6));
    assert_eq!(take(&new, 2, 6).await, Ok(vec![]));
}

async fn a_claim_sees_exactly_the_writes_that_were_acknowledged(database: &Database) {
    let (old, new) = (database.open(), database.open());
    for cell in 0..20 {
        let claim = async |storage: &Storage, epoch| {
            storage
                .load_cell(CellId(cell), Epoch(epoch), cell..=cell)
                .await
                .unwrap()
        };
        claim(&old, 1).await;
        let old = old.clone();
        let writer = tokio::spawn(async move {
            let mut acknowledged = Vec::new();
            for id in u64::from(cell) << 32.. {
                match old
                    .write_objects(&[fence(cell, 1)], &[put(id, cell, b"x")])
                    .await
                {
                    Ok(()) => acknowledged.push(object(id, b"x")),
                    refused => {
                        assert_eq!(refused, fenced(cell, 2));
                        break;
                    }
                }
            }
            acknowledged
        });
        tokio::time::sleep(Duration::from_millis(cell.into())).await;
        assert_eq!(claim(&new, 2).await, writer.await.unwrap());
    }
}

async fn a_write_from_before_a_restart_cannot_land_after_it(database: &Database) {
    let before = database.open();
    take(&before, 0, 1).await.unwrap();
    let writes = [put(1, 0, b"old")];
    let batch = crate::batch::ObjectBatch::new(&[fence(0, 1)], &writes, &[]).unwrap();
    let call = |number| crate::call::Call {
        number,
        deadline: tokio::time::Instant::now() + database.options.timeout,
        claimant: before.calls.claimant,
    };
    let write = async |number| on_backend!(before, write_objects(call(number), &batch));
    assert_eq!(write(1).await, Err(Error::Overtaken(CellId(0))));

    // A run whose clock was an hour ahead does not lock out the next.
    let ahead = std::time::UNIX_EPOCH.elapsed().unwrap().as_micros() as i64 + 3_600_000_000;
    write(ahead).await.unwrap();
    let after = database.open();
    take(&after, 0, 1).await.unwrap();
    assert_eq!(write(2 * ahead).await, fenced(0, 1));
    let late_claim = on_backend!(before, claim_cell(call(2 * ahead), fence(0, 1), None));
    assert_eq!(late_claim, fenced(0, 1));
    assert_eq!(after.write_objects(&[fence(0, 1)], &writes).await, Ok(()));
}

async fn within_an_epoch_the_latest_claimant_keeps_a_cell(database: &Database) {
    let servers = [(); 3].map(|()| database.open());
    let write = async |server: &Storage, epoch| {
        (server.write_objects(&[fence(0, epoch)], &[put(1, 0, b"x")])).await
    };
    for (index, latest) in servers.iter().enumerate() {
        take(latest, 0, 1).await.unwrap();
        for earlier in &servers[..index] {
            assert_eq!(write(earlier, 1).await, fenced(0, 1));
            assert_eq!(earlier.pages(fence(0, 1), 0..=0).await, fenced(0, 1));
            assert_eq!(take(earlier, 0, 1).await, fenced(0, 1));
        }
        assert_eq!(write(&latest.clone(), 1).await, Ok(()));
        assert_eq!(take(latest, 0, 1).await, Ok(vec![object(1, b"x")]));
    }
    for server in &servers[..2] {
        take(server, 0, 2).await.unwrap();
    }
    assert_eq!(take(&servers[0], 0, 2).await, fenced(0, 2));
    assert_eq!(write(&servers[1], 2).await, Ok(()));
}

async fn a_cell_is_read_in_pages_of_bounded_length_and_size(database: &Database) {
    let (storage, fence) = (database.open(), fence(0, 1));
    assert_eq!(storage.pages(fence, 0..=9).await, fenced(0, 0));
    take(&storage, 0, 1).await.unwrap();
    // Pages end within a slot, and half of the ids are negative as the databases keep them.
    let ids = Vec::from_iter((0..9000u64).map(|index| index.rotate_right(1)));
    let small = ids.iter().map(|&id| put(id, 1 + (id % 3) as u32, b"x"));
    let large = (0..40).map(|index| put(10_000 + index, 4, &[7; 128 * 1024]));
    let writes = Vec::from_iter(small.chain(large).chain([put(20_000, 0, b"")]));
    for batch in writes.chunks(4096) {
        storage.write_objects(&[fence], batch).await.unwrap();
    }
    let lengths = |pages: &[Vec<StoredObject>]| Vec::from_iter(pages.iter().map(Vec::len));
    let pages = storage.pages(fence, 1..=3).await.unwrap();
    assert_eq!(lengths(&pages), [4096, 4096, 808]);
    let read = BTreeSet::from_iter(pages.iter().flatten().map(|object| object.id.0));
    assert_eq!(read, BTreeSet::from_iter(ids));
    assert_eq!(
        lengths(&storage.pages(fence, 4..=4).await.unwrap()),
        [16, 16, 8]
    );
}
