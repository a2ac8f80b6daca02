use super::*;

on_both!(
    a_backup_moves_everything_to_sqlite_and_back,
    a_backup_taken_during_writes_shows_one_moment,
    a_damaged_file_or_a_full_target_is_refused,
    a_running_server_cannot_undo_a_wipe,
);

async fn fill(storage: &Storage, players: u64) {
    for ids in Vec::from_iter(0..players).chunks(4096) {
        let claims = Vec::from_iter(ids.iter().map(|&id| claim(id, 900)));
        storage.claim_players(&claims).await.unwrap();
        let saves = Vec::from_iter(ids.iter().map(|&id| save(id, 900, &id.to_le_bytes())));
        storage.save_players(&saves).await.unwrap();
    }
    take(storage, 0, 900).await.unwrap();
    let writes = [put(1, 0, b""), put(u64::MAX, u32::MAX, b"door")];
    storage
        .write_objects(&[fence(0, 900)], &writes)
        .await
        .unwrap();
}

async fn a_backup_moves_everything_to_sqlite_and_back(database: &Database) {
    let (storage, other) = (database.open(), Database::sqlite());
    fill(&storage, 5000).await;
    storage.claim_players(&[claim(9999, 900)]).await.unwrap();
    let all = Contents {
        players: 5000,
        stashes: 0,
        objects: 2,
        bytes: 40_004,
    };
    let info = storage.info().await.unwrap();
    assert_eq!(
        (info.contents, info.held_players, info.cells),
        (all, 5001, 1)
    );
    assert_eq!(storage.backup(&database.file("out")).await, Ok(all));
    assert_eq!(other.open().restore(&database.file("out")).await, Ok(all));
    assert_eq!(other.open().backup(&database.file("in")).await, Ok(all));
    storage.wipe().await.unwrap();
    assert_eq!(storage.restore(&database.file("in")).await, Ok(all));

    // A new cluster's epochs may start lower than the old one's.
    let storage = database.open();
    assert_eq!(
        storage
            .claim_players(&[claim(4999, 0), claim(9999, 0)])
            .await,
        Ok(vec![
            granted(Some(&4999u64.to_le_bytes()), false),
            granted(None, false)
        ])
    );
    let top = storage
        .load_cell(CellId(0), Epoch(1), u32::MAX..=u32::MAX)
        .await;
    assert_eq!(top, Ok(vec![object(u64::MAX, b"door")]));
}

async fn a_backup_taken_during_writes_shows_one_moment(database: &Database) {
    let storage = database.open();
    fill(&storage, 2000).await;
    let (writer, (rounds, mut written)) = (storage.clone(), tokio::sync::watch::channel(()));
    // The player is saved first, so it is never behind the objects, and never two rounds ahead.
    tokio::spawn(async move {
        for round in (0u64..).map(u64::to_le_bytes) {
            let writes = Vec::from_iter((0..50).map(|id| put(id, 7, &round)));
            let saved = writer.save_players(&[save(0, 900, &round)]).await;
            let put = writer.write_objects(&[fence(0, 900)], &writes).await;
            if saved.is_err() || put.is_err() || rounds.send(()).is_err() {
                break;
            }
        }
    });
    for _ in 0..5 {
        written.changed().await.unwrap();
        let copy = Database::sqlite();
        storage.backup(&copy.file("backup")).await.unwrap();
        copy.open().restore(&copy.file("backup")).await.unwrap();
        let objects = copy
            .open()
            .load_cell(CellId(0), Epoch(1), 7..=7)
            .await
            .unwrap();
        assert_eq!(
            objects,
            Vec::from_iter((0..50).map(|id| object(id, &objects[0].1)))
        );
        let round = u64::from_le_bytes(objects[0].1[..].try_into().unwrap());
        let player = copy
            .open()
            .claim_players(&[claim(0, 1)])
            .await
            .unwrap()
            .remove(0);
        let possible = [round, round + 1].map(|round| granted(Some(&round.to_le_bytes()), false));
        assert!(possible.contains(&player), "{player:?} in round {round}");
    }
}

async fn a_damaged_file_or_a_full_target_is_refused(database: &Database) {
    let (source, target) = (Database::sqlite(), database.open());
    let (good, bad) = (database.file("good"), database.file("bad"));
    fill(&source.open(), 2).await;
    source.open().backup(&good).await.unwrap();
    let whole = std::fs::read(&good).unwrap();
    let refusal = async |bytes: &[u8]| {
        std::fs::write(&bad, bytes).unwrap();
        match target.restore(&bad).await {
            Err(Error::BackupFile(problem)) => problem,
            other => panic!("{other:?}"),
        }
    };
    target.check().await.unwrap();
    for place in 0..whole.len() {
        assert!(refusal(&whole[..place]).await.ends_with("cut off"));
        let mut flipped = whole.clone();
        flipped[place] ^= 0x10;
        refusal(&flipped).await;
    }
    assert!(
        refusal(&[&whole[..], b"\n"].concat())
            .await
            .ends_with("after its end")
    );
    assert!(
        refusal(b"MYRIADBK\x02\0\0\0")
            .await
            .contains("has format 2")
    );
    assert_eq!(target.info().await.unwrap().contents, Contents::default());

    fill(&target, 1).await;
    assert_eq!(
        target.restore(&good).await,
        Err(Error::NotEmpty {
            players: 1,
            stashes: 0,
            objects: 2
        })
    );
    assert_eq!(take(&target, 0, 900).await.unwrap().len(), 2);
    assert!(matches!(
        target.backup(&good).await,
        Err(Error::BackupFile(_))
    ));
    assert_eq!(std::fs::read(&good).unwrap(), whole);
}

async fn a_running_server_cannot_undo_a_wipe(database: &Database) {
    let running = database.open();
    fill(&running, 1).await;
    database.open().wipe().await.unwrap();
    // The same claims again, by a server that has been restarted.
    let restarted = database.open();
    assert_eq!(
        restarted.claim_players(&[claim(0, 900)]).await,
        Ok(vec![granted(None, false)])
    );
    assert_eq!(take(&restarted, 0, 900).await, Ok(vec![]));
    let refusals = [
        running.claim_players(&[claim(0, 901)]).await.err(),
        running.save_players(&[save(0, 900, b"x")]).await.err(),
        take(&running, 0, 901).await.err(),
        running
            .write_objects(&[fence(0, 900)], &[put(1, 0, b"x")])
            .await
            .err(),
        running.read_objects(fence(0, 900), 0..=0, None).await.err(),
        running.check().await.err(),
    ];
    assert_eq!(refusals, [const { Some(Error::Replaced) }; 6]);
    assert_eq!(
        restarted.info().await.unwrap().contents,
        Contents::default()
    );
}

/// The layout that the documentation gives, built by hand, so that old backups stay readable.
#[tokio::test]
async fn format_1_is_read() {
    let mut file = b"MYRIADBK\x01\0\0\0\
        \x01\x07\0\0\0\0\0\0\0\0\0\0\0\x02\0\0\0hi\
        \x03\x07\0\0\0\0\0\0\0\0\0\0\0\x03\0\0\0axe\
        \x02\x08\x01\0\0\0\0\0\0\x09\0\0\0\x04\0\0\0door\0"
        .to_vec();
    file.extend(ring::digest::digest(&ring::digest::SHA256, &file).as_ref());
    let database = Database::sqlite();
    std::fs::write(database.file("backup"), file).unwrap();
    database
        .open()
        .restore(&database.file("backup"))
        .await
        .unwrap();
    let storage = database.open();
    assert_eq!(
        storage.claim_players(&[claim(7, 1)]).await,
        Ok(vec![granted(Some(b"hi"), false)])
    );
    assert_eq!(storage.read_stash(EntityId(7)).await, Ok(b"axe".into()));
    let objects = storage.load_cell(CellId(0), Epoch(1), 9..=9).await;
    assert_eq!(objects, Ok(vec![object(264, b"door")]));
}
