use super::*;

on_both!(
    a_claim_returns_the_objects_of_its_slots,
    one_stale_fence_refuses_the_whole_write,
    a_claim_sees_exactly_the_writes_that_were_acknowledged,
    a_write_from_before_a_restart_cannot_land_after_it,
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
        storage.claim_cell(CellId(0), Epoch(1), 5..=9).await,
        Ok(middle)
    );
    let top = storage.claim_cell(CellId(1), Epoch(1), 10..=u32::MAX).await;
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
                .claim_cell(CellId(cell), Epoch(epoch), cell..=cell)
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
    let batch = crate::batch::ObjectBatch::new(&[fence(0, 1)], &writes).unwrap();
    let deadline = tokio::time::Instant::now() + database.options.timeout;
    let write = async |number| {
        let call = crate::call::Call { number, deadline };
        crate::storage::on_backend!(before, write_objects(call, &batch))
    };
    let started = std::time::UNIX_EPOCH.elapsed().unwrap().as_micros() as i64;
    assert_eq!(take(&database.open(), 0, 1).await, Ok(vec![]));
    assert_eq!(write(started).await, Err(Error::Overtaken(CellId(0))));

    // Nor does a run whose clock was an hour ahead lock out the next.
    write(started + 3_600_000_000).await.unwrap();
    let after = database.open();
    take(&after, 0, 1).await.unwrap();
    assert_eq!(after.write_objects(&[fence(0, 1)], &writes).await, Ok(()));
}
