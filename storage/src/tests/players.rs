use rand::SeedableRng;
use rand::seq::SliceRandom;

use super::*;
use crate::limits::*;

on_both!(
    a_player_passes_from_epoch_to_epoch,
    limits_are_usable_and_refuse_whole_batches,
    overlapping_batches_leave_the_highest_epoch_in_charge,
    a_save_that_was_overtaken_changes_nothing,
);

async fn a_player_passes_from_epoch_to_epoch(database: &Database) {
    let (old, new) = (database.open(), database.open());
    let ask = async |claim| new.claim_players(&[claim]).await.unwrap().remove(0);
    let politely = |epoch| PlayerClaim {
        if_released: true,
        ..claim(1, epoch)
    };
    let first = old.claim_players(&[claim(1, 10)]).await;
    assert_eq!(first, Ok(vec![granted(None, false)]));
    // Player 2 was never claimed, and player 1 not with epoch 11.
    let saves = [save(2, 10, b"x"), save(1, 10, b"a")];
    assert_eq!(old.save_players(&saves).await, Ok(vec![EntityId(2)]));
    assert_eq!(
        old.save_players(&[save(1, 11, b"x")]).await,
        Ok(vec![EntityId(1)])
    );

    assert_eq!(ask(claim(1, 9)).await, Claimed::Superseded);
    assert_eq!(ask(politely(20)).await, Claimed::Held);
    let last = PlayerSave {
        release: true,
        ..save(1, 10, b"b")
    };
    assert_eq!(old.save_players(&[last]).await, Ok(vec![]));
    for _ in 0..2 {
        assert_eq!(ask(politely(20)).await, granted(Some(b"b"), false));
    }
    assert_eq!(
        old.save_players(&[save(1, 10, b"x")]).await,
        Ok(vec![EntityId(1)])
    );
    for _ in 0..2 {
        assert_eq!(ask(claim(1, 30)).await, granted(Some(b"b"), true));
    }

    let mixed = new
        .claim_players(&[claim(u64::MAX, 0), claim(1, 29), claim(0, MAX_EPOCH)])
        .await;
    let fresh = || granted(None, false);
    assert_eq!(mixed, Ok(vec![fresh(), Claimed::Superseded, fresh()]));
    new.save_players(&[save(u64::MAX, 0, b"")]).await.unwrap();
    assert_eq!(ask(claim(u64::MAX, 1)).await, granted(Some(b""), true));
}

async fn limits_are_usable_and_refuse_whole_batches(database: &Database) {
    let storage = database.open();
    let claims = |count: usize, epoch| Vec::from_iter((0..count as u64).map(|id| claim(id, epoch)));
    storage
        .claim_players(&claims(MAX_BATCH_ITEMS, 1))
        .await
        .unwrap();
    let largest = Vec::from_iter((0..MAX_RECORD_BYTES).map(|index| (index % 251) as u8));
    let mut saves = Vec::from_iter((0..128).map(|id| save(id, 1, &largest)));
    assert_eq!(storage.save_players(&saves).await, Ok(vec![]));

    saves.push(save(128, 1, b"x"));
    let refusals = [
        storage.save_players(&saves).await.unwrap_err(),
        storage
            .save_players(&[save(0, 1, b"x"), save(1, 1, &[0; 131_073])])
            .await
            .unwrap_err(),
        storage
            .save_players(&[save(0, 1, b"x"), save(0, 1, b"y")])
            .await
            .unwrap_err(),
        storage.claim_players(&claims(4097, 5)).await.unwrap_err(),
        storage
            .claim_players(&[claim(0, u64::MAX)])
            .await
            .unwrap_err(),
    ];
    assert_eq!(
        refusals.map(|error| error.to_string()),
        [
            "a batch's size in bytes is at most 16777216, not 16777217",
            "a record's size in bytes is at most 131072, not 131073",
            "player 0 is in the batch twice",
            "a batch's length is at most 4096, not 4097",
            "an epoch is at most 9223372036854775807, not 18446744073709551615",
        ]
    );
    let kept = storage.claim_players(&[claim(0, 2), claim(128, 2)]).await;
    assert!(kept == Ok(vec![granted(Some(&largest), true), granted(None, true)]));
}

async fn overlapping_batches_leave_the_highest_epoch_in_charge(database: &Database) {
    let mut servers = tokio::task::JoinSet::new();
    for server in 0..4 {
        let storage = database.open();
        servers.spawn(async move {
            let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(server);
            let mut ids = Vec::from_iter(0..200);
            for epoch in (0..10).map(|round| round * 4 + server) {
                ids.shuffle(&mut random);
                let claims = Vec::from_iter(ids.iter().map(|&id| claim(id, epoch)));
                storage.claim_players(&claims).await.unwrap();
                let saves = Vec::from_iter(ids.iter().map(|&id| save(id, epoch, &[epoch as u8])));
                storage.save_players(&saves).await.unwrap();
            }
        });
    }
    servers.join_all().await;
    let claims = Vec::from_iter((0..200).map(|id| claim(id, 100)));
    let answers = database.open().claim_players(&claims).await.unwrap();
    assert_eq!(answers, vec![granted(Some(&[39]), true); 200]);
    if let Some(server) = &database.server {
        // A deadlock would have been retried, but only after a lock's wait had run out.
        let log = std::fs::read_to_string(server.folder().join("log")).unwrap();
        assert!(!log.contains("deadlock"), "{log}");
    }
}

async fn a_save_that_was_overtaken_changes_nothing(database: &Database) {
    let storage = database.open();
    storage.claim_players(&[claim(1, 1)]).await.unwrap();
    storage.save_players(&[save(1, 1, b"new")]).await.unwrap();
    let deadline = tokio::time::Instant::now() + database.options.timeout;
    let early = crate::call::Call {
        claimant: storage.calls.claimant,
        number: 1,
        deadline,
    };
    let late = crate::storage::on_backend!(storage, save_players(early, &[save(1, 1, b"old")]));
    assert_eq!(late, Ok(vec![]));
    let kept = storage.claim_players(&[claim(1, 2)]).await;
    assert_eq!(kept, Ok(vec![granted(Some(b"new"), true)]));
}
