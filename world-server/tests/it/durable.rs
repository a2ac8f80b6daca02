//! Durable objects in a real SQLite file.

use std::time::Duration;

use myriad_proto::*;
use myriad_storage::Storage;
use myriad_world_db::grpc::Client;
use myriad_world_db::*;
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

use crate::client::{PATIENCE, options};
use crate::cluster::Cluster;

fn open(folder: &TempDir) -> Option<Storage> {
    let mut options = myriad_storage::Options::sqlite(folder.path().join("world.db"));
    options.timeout = Duration::from_secs(1);
    Some(Storage::open(options).unwrap())
}

fn chest(id: u64) -> Object {
    let x = [-5000, 5000][id as usize / 2 % 2];
    let mut chest = Object::new(Position::new(x, 0, 0), Solid::sphere(0.5));
    (chest.payload, chest.durable) = (vec![id as u8], id.is_multiple_of(2));
    chest
}

/// Repeats a call for as long as storage is not ready for it.
async fn patiently(client: &Client, request: impl Into<Request>) -> Answer {
    let request = request.into();
    let repeat = async {
        loop {
            match client.call(request.clone()).await {
                Err(Error::Storage(_)) => sleep(Duration::from_millis(50)).await,
                result => return result.unwrap(),
            }
        }
    };
    timeout(PATIENCE, repeat).await.unwrap()
}

fn put(id: u64) -> Request {
    Request::Put {
        id: EntityId(id),
        object: chest(id),
        condition: Condition::Absent,
    }
}

/// Checks that exactly the chests of `ids` are seen, and can be read.
async fn expect(cluster: &Cluster, ids: impl Iterator<Item = u64>) {
    let client = Client::connect(cluster.address(), options()).await.unwrap();
    let found = patiently(&client, Query::within(Position::default(), 10.0)).await;
    let mut seen: Vec<_> = (found.into_entities().unwrap().iter())
        .map(|one| one.id.0)
        .collect();
    seen.sort_unstable();
    assert_eq!(seen, ids.collect::<Vec<_>>());
    for id in seen {
        let record = patiently(&client, Request::Get(EntityId(id))).await;
        assert_eq!(record.into_object().unwrap().unwrap().object, chest(id));
    }
}

#[tokio::test]
async fn every_object_follows_a_planned_move_and_durable_ones_outlive_the_cluster_and_its_grid() {
    let folder = TempDir::new().unwrap();
    let mut cluster = Cluster::with_storage(open(&folder), 1);
    let client = Client::connect(cluster.address(), options()).await.unwrap();
    for id in 0..24 {
        patiently(&client, put(id)).await;
    }
    cluster.give(1, 0, 2);
    expect(&cluster, 0..24).await;
    cluster.stop_second();
    expect(&cluster, 0..24).await;

    drop(cluster);
    let mut cluster = Cluster::with_storage(open(&folder), 3);
    cluster.give(1, 1, 3);
    expect(&cluster, (0..24).step_by(2)).await;
}

#[tokio::test]
async fn while_storage_is_locked_only_durable_writes_fail() {
    let folder = TempDir::new().unwrap();
    let cluster = Cluster::with_storage(open(&folder), 1);
    let client = Client::connect(cluster.address(), options()).await.unwrap();
    expect(&cluster, 0..0).await;
    let rival = rusqlite::Connection::open(folder.path().join("world.db")).unwrap();
    rival.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let (durable, transient) = tokio::join!(client.call(put(0)), client.call(put(1)));
    assert!(matches!(durable, Err(Error::Storage(_))), "{durable:?}");
    assert!(transient.is_ok());
    expect(&cluster, 1..2).await;
    drop(rival);
    patiently(&client, put(0)).await;
    expect(&cluster, 0..2).await;
}
