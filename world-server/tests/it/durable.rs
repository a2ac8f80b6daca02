//! Durable objects in a real SQLite file.

use std::time::Duration;

use myriad_net::tls::{Credentials, Role};
use myriad_proto::*;
use myriad_storage::Storage;
use myriad_world_db::grpc::Client;
use myriad_world_db::*;
use myriad_world_server::{Handle, Layout, Options, start};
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

/// A server that believes the whole world, of one cell, to be its own.
async fn alone(folder: &TempDir, epoch: u64) -> (Handle, Client) {
    let (id, grid) = (ServerId(0), Grid::new([-500.0; 2], 1000.0, 1, 1).unwrap());
    let mut layout = Layout::new(grid, TickRate::default(), id);
    layout.owners[0] = Some((id, Epoch(epoch)));
    let mut settings = Options::new(id, Credentials::development(Role::WorldServer), layout);
    settings.storage = open(folder);
    let server = start(settings).unwrap();
    let client = Client::connect(server.address(), options()).await.unwrap();
    (server, client)
}

async fn until(is_so: impl Fn() -> bool) {
    let wait = async {
        while !is_so() {
            sleep(Duration::from_millis(5)).await;
        }
    };
    timeout(PATIENCE, wait).await.unwrap();
}

#[tokio::test]
async fn of_two_servers_in_one_epoch_only_the_later_writes_and_one_in_a_lower_epoch_yields() {
    let folder = TempDir::new().unwrap();
    let (first, of_first) = alone(&folder, 2).await;
    patiently(&of_first, put(0)).await;
    let (_second, of_second) = alone(&folder, 2).await;
    patiently(&of_second, put(2)).await;
    tokio::select! {
        result = of_first.call(put(2)) => assert!(result.is_err(), "{result:?}"),
        () = until(|| first.load().cells == 0) => {}
    }
    assert_eq!((first.load().cells, first.counters().commits), (0, 1));

    let (stale, _) = alone(&folder, 1).await;
    until(|| stale.load().cells == 0).await;
    patiently(&of_second, put(4)).await;
}

#[tokio::test]
async fn a_cell_of_several_pages_loads_whole() {
    let folder = TempDir::new().unwrap();
    let (server, client) = alone(&folder, 1).await;
    let crates = (0..100).map(|id| (EntityId(id), chest(0).with_payload(vec![id as u8; 60_000])));
    for (id, object) in crates.clone() {
        let condition = Condition::Absent;
        patiently(
            &client,
            Request::Put {
                id,
                object,
                condition,
            },
        )
        .await;
    }
    drop(server);
    let (_server, client) = alone(&folder, 1).await;
    for (id, object) in crates {
        let record = patiently(&client, Request::Get(id)).await;
        assert!(record.into_object().unwrap().unwrap().object == object);
    }
}

#[tokio::test]
async fn a_server_whose_storage_is_wiped_says_why_it_cannot_go_on() {
    let folder = TempDir::new().unwrap();
    let (server, client) = alone(&folder, 1).await;
    patiently(&client, put(0)).await;
    assert_eq!(server.failure(), None);
    open(&folder).unwrap().wipe().await.unwrap();
    assert!(matches!(client.call(put(2)).await, Err(Error::Storage(_))));
    assert!(server.failure().unwrap().contains("wiped or restored"));
}
