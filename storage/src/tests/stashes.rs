use myriad_proto::limits::MAX_STASH_BYTES;
use myriad_proto::stash::{Change, Mark, Opening, Refusal, Stash};

use super::*;

on_both!(
    a_transfer_is_whole_and_its_refusal_spoils_nothing_else,
    a_repeated_transfer_writes_nothing_and_is_told_what_its_object_is,
    an_opening_voids_what_is_on_its_way_and_a_late_one_does_nothing,
    a_lost_cell_takes_the_stashs_half_with_it,
    of_a_write_and_its_voiding_exactly_one_wins,
    stashes_are_backed_up_restored_and_wiped,
    the_largest_stash_fits_and_a_larger_one_is_refused,
);

fn opening(player: u64, epoch: u64, least_version: u64) -> Opening {
    Opening {
        player: EntityId(player),
        epoch: Epoch(epoch),
        least_version,
    }
}

fn mark(epoch: u64, version: u64, key: u64) -> Mark {
    Mark {
        epoch: Epoch(epoch),
        version,
        key,
    }
}

/// From the `epoch` and `version` of `terms`, with its `key`.
fn change(
    player: u64,
    terms: Mark,
    bytes: &[u8],
    object: Option<ObjectWrite>,
) -> Change<ObjectWrite> {
    Change {
        player: EntityId(player),
        epoch: terms.epoch,
        version: terms.version,
        key: terms.key,
        bytes: bytes.to_vec(),
        object,
    }
}

fn delete(id: u64) -> ObjectWrite {
    ObjectWrite {
        body: None,
        ..put(id, 0, b"")
    }
}

fn refusal(mark: Mark, object_matches: bool) -> Option<Refusal> {
    Some(Refusal {
        mark,
        object_matches,
    })
}

impl Storage {
    async fn open_one(&self, player: u64, epoch: u64, least_version: u64) -> Stash {
        let openings = [opening(player, epoch, least_version)];
        self.open_stashes(&openings).await.unwrap().remove(0)
    }

    async fn commit_one(&self, change: Change<ObjectWrite>) -> Option<Refusal> {
        let fences = Vec::from_iter(change.object.as_ref().map(|_| fence(0, 1)));
        self.commit(&fences, &[], &[change]).await.unwrap()[0]
    }

    async fn bytes_of(&self, player: u64) -> Vec<u8> {
        self.read_stash(EntityId(player)).await.unwrap()
    }
}

/// With a cell, objects 1 and 2, and the stashes of players 7 to 9 open in epoch 5.
async fn stocked(database: &Database) -> Storage {
    let storage = database.open();
    take(&storage, 0, 1).await.unwrap();
    let loot = [put(1, 0, b"axe"), put(2, 0, b"bow")];
    storage.write_objects(&[fence(0, 1)], &loot).await.unwrap();
    let openings = [9, 7, 8].map(|player| opening(player, 5, 0));
    let (mark, bytes) = (mark(5, 0, 0), Vec::new());
    let stashes = storage.open_stashes(&openings).await;
    assert_eq!(stashes, Ok(vec![Stash { mark, bytes }; 3]));
    storage
}

async fn a_transfer_is_whole_and_its_refusal_spoils_nothing_else(database: &Database) {
    let storage = stocked(database).await;
    let changes = [
        change(9, mark(4, 0, 1), b"bow", Some(delete(2))),
        change(7, mark(5, 0, u64::MAX), b"axe", Some(delete(1))),
        change(8, mark(5, 3, 2), b"x", Some(put(4, 0, b"x"))),
        change(7, mark(5, 0, 3), b"x", None),
        change(8, mark(6, 0, 4), b"coin", None),
        change(6, mark(5, 0, 5), b"x", None),
    ];
    let door = [put(3, 0, b"door")];
    assert_eq!(
        storage.commit(&[fence(0, 1)], &door, &changes).await,
        Ok(vec![
            refusal(mark(5, 0, 0), false),
            None,
            refusal(mark(5, 0, 0), false),
            refusal(mark(5, 1, u64::MAX), false),
            None,
            refusal(mark(0, 0, 0), false),
        ])
    );
    let objects = take(&database.open(), 0, 2).await.unwrap();
    assert_eq!(objects, [object(2, b"bow"), object(3, b"door")]);
    for (player, bytes) in [(6, ""), (7, "axe"), (8, "coin"), (9, "")] {
        assert_eq!(storage.bytes_of(player).await, bytes.as_bytes());
    }
    assert_eq!(storage.open_one(8, 5, 0).await.mark, mark(6, 1, 4));
}

async fn a_repeated_transfer_writes_nothing_and_is_told_what_its_object_is(database: &Database) {
    let storage = stocked(database).await;
    let pickup = change(7, mark(5, 0, 11), b"axe", Some(delete(1)));
    let drop = change(7, mark(5, 1, 12), b"", Some(put(3, 0, b"axe")));
    assert_eq!(storage.commit_one(pickup.clone()).await, None);
    assert_eq!(storage.commit_one(drop.clone()).await, None);
    for repeat in [pickup, drop] {
        let found = storage.commit_one(repeat).await;
        assert_eq!(found, refusal(mark(5, 2, 12), true));
    }
    let other = change(7, mark(5, 1, 13), b"", Some(put(3, 0, b"saw")));
    let found = storage.commit_one(other).await;
    assert_eq!(found, refusal(mark(5, 2, 12), false));
    assert_eq!(storage.bytes_of(7).await, b"");
    let objects = take(&storage, 0, 1).await.unwrap();
    assert_eq!(objects, [object(2, b"bow"), object(3, b"axe")]);
}

async fn an_opening_voids_what_is_on_its_way_and_a_late_one_does_nothing(database: &Database) {
    let storage = stocked(database).await;
    assert_eq!(storage.open_one(7, 5, 1).await.mark, mark(5, 1, 0));
    assert_eq!(storage.open_one(8, 6, 0).await.mark, mark(6, 0, 0));
    for player in [7, 8] {
        let late = change(player, mark(5, 0, 11), b"axe", Some(delete(1)));
        assert!(storage.commit_one(late).await.is_some());
    }
    let next = change(7, mark(5, 1, 12), b"axe", Some(delete(1)));
    assert_eq!(storage.commit_one(next).await, None);
    let late = [opening(7, 5, 1), opening(7, 4, 9), opening(7, 5, 0)];
    let (mark, bytes) = (mark(5, 2, 12), b"axe".to_vec());
    let stashes = storage.open_stashes(&late).await;
    assert_eq!(stashes, Ok(vec![Stash { mark, bytes }; 3]));
}

async fn a_lost_cell_takes_the_stashs_half_with_it(database: &Database) {
    let storage = stocked(database).await;
    assert_eq!(take(&database.open(), 0, 2).await.unwrap().len(), 2);
    let pickup = [change(7, mark(5, 0, 11), b"axe", Some(delete(1)))];
    let fenced = storage.commit(&[fence(0, 1)], &[], &pickup).await;
    assert!(matches!(fenced, Err(Error::Fenced { .. })));
    let unfenced = storage.commit(&[], &[], &pickup).await;
    assert_eq!(unfenced, Err(Error::Unfenced));
    assert_eq!(storage.bytes_of(7).await, b"");
}

async fn of_a_write_and_its_voiding_exactly_one_wins(database: &Database) {
    let (writer, settler) = (stocked(database).await, database.open());
    let mut dropped = vec![object(1, b"axe"), object(2, b"bow")];
    for version in 0..100 {
        let (key, id) = (version + 1, version + 100);
        let drop = change(7, mark(5, version, key), b"", Some(put(id, 0, b"x")));
        let settle = async {
            tokio::time::sleep(Duration::from_millis(version % 3)).await;
            settler.open_one(7, 5, version + 1).await
        };
        let write = async {
            tokio::time::sleep(Duration::from_millis(1)).await;
            writer.commit_one(drop).await
        };
        let (refusal, settled) = tokio::join!(write, settle);
        assert_eq!(settled.mark.shows(version, key), Some(refusal.is_none()));
        dropped.extend(refusal.is_none().then(|| object(id, b"x")));
    }
    assert_eq!(take(&writer, 0, 1).await, Ok(dropped));
}

async fn stashes_are_backed_up_restored_and_wiped(database: &Database) {
    let (storage, other) = (stocked(database).await, Database::sqlite());
    let changes = [
        change(7, mark(5, 0, 11), b"axe", Some(delete(1))),
        change(8, mark(5, 0, 12), b"bow", Some(delete(2))),
    ];
    storage.commit(&[fence(0, 1)], &[], &changes).await.unwrap();
    let all = Contents {
        stashes: 2,
        bytes: 6,
        ..Contents::default()
    };
    assert_eq!(storage.info().await.unwrap().contents, all);
    assert_eq!(storage.backup(&database.file("out")).await, Ok(all));
    assert_eq!(other.open().restore(&database.file("out")).await, Ok(all));
    assert_eq!(other.open().backup(&database.file("in")).await, Ok(all));
    let refused = storage.restore(&database.file("in")).await;
    assert!(matches!(refused, Err(Error::NotEmpty { stashes: 2, .. })));

    storage.wipe().await.unwrap();
    assert_eq!(database.open().bytes_of(7).await, b"");
    let stale = storage.open_stashes(&[opening(7, 5, 0)]).await;
    assert_eq!(stale, Err(Error::Replaced));
    assert_eq!(storage.restore(&database.file("in")).await, Ok(all));

    // A new cluster's epochs may start lower than the old one's.
    let (mark, bytes) = (mark(1, 0, 0), b"bow".to_vec());
    let restored = database.open().open_one(8, 1, 0).await;
    assert_eq!(restored, Stash { mark, bytes });
}

async fn the_largest_stash_fits_and_a_larger_one_is_refused(database: &Database) {
    let storage = stocked(database).await;
    let bytes = Vec::from_iter((0..=MAX_STASH_BYTES).map(|n| (n % 251) as u8));
    let larger = [change(7, mark(5, 0, 11), &bytes, None)];
    let refused = storage.commit(&[], &[], &larger).await;
    assert!(matches!(refused, Err(Error::Limit { limit: 65_536, .. })));
    let largest = change(7, mark(5, 0, 11), &bytes[1..], None);
    assert_eq!(storage.commit_one(largest).await, None);
    assert_eq!(storage.open_one(7, 6, 0).await.bytes, bytes[1..]);
}
