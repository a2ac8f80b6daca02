//! The async client.

use std::sync::Arc;
use std::time::Duration;

use myriad_net::tls::{Credentials, Keyring, Role};
use myriad_proto::glam::Vec3;
use myriad_proto::*;
use myriad_world_db::grpc::{Client, ClientOptions, ConnectError};
use myriad_world_db::*;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::cluster::{Cluster, KEYS};

pub(crate) const PATIENCE: Duration = Duration::from_secs(20);
pub(crate) const PLAYER: EntityId = EntityId(1);

pub(crate) fn options() -> ClientOptions {
    let mut options = ClientOptions::default();
    options.timeout = PATIENCE;
    options
}

/// Keeps a player, whose head is a ball of 0.5 m, 5 m along +X. It replies to each event with how
/// many it has taken.
pub(crate) async fn host_player(cluster: &Cluster) -> JoinSet<()> {
    let head = Stance::new(Layers::DEFAULT, [Hitbox::new("head", Solid::sphere(0.5))]);
    let mut options = options();
    options.game = Some(Arc::new(GameData {
        rig: Rig::new([head]).unwrap(),
        ..GameData::default()
    }));
    let owner = Client::connect(cluster.address(), options).await.unwrap();
    let (mut tasks, mut player) = (JoinSet::new(), owner.player(PLAYER, Epoch(1)));
    tasks.spawn(async move {
        let position = Position::new(5000, 0, 0);
        while player
            .publish(
                Pose {
                    position,
                    ..Pose::default()
                },
                &[],
            )
            .is_ok()
        {
            sleep(Duration::from_millis(10)).await;
        }
    });
    tasks.spawn(async move {
        let (mut ledger, mut taken) = (EventLedger::default(), 0);
        loop {
            let mut count = || {
                taken += 1;
                vec![taken]
            };
            (owner.take_event(|delivery| ledger.apply(owner.now(), delivery, &mut count))).await;
        }
    });
    tasks
}

async fn until_seen(client: &Client) {
    let nearby = Query::within(Position::default(), 10.0);
    let mut watcher = client.subscribe(nearby, Duration::ZERO).unwrap();
    let changes = timeout(PATIENCE, watcher.next()).await.unwrap().unwrap();
    assert_eq!(changes.entered[0].id, PLAYER);
}

#[tokio::test]
async fn a_shot_crosses_servers_and_play_resumes_after_a_restart() {
    let mut cluster = Cluster::start(false);
    let _player = host_player(&cluster).await;
    let shooter = Client::connect(cluster.address(), options()).await.unwrap();
    let shot = Query::raycast(Ray::new(Position::new(-90_000, 0, 0), Vec3::X, 200.0).unwrap());
    let key = EventKey {
        caller: EntityId(2),
        epoch: Epoch(1),
        input: InputNumber(1),
        call: 0,
    };
    for _ in 0..2 {
        until_seen(&shooter).await;
        let hit = shooter
            .call(shot.clone())
            .await
            .unwrap()
            .into_hit()
            .unwrap()
            .unwrap();
        assert_eq!(
            (hit.distance, hit.hitbox_name(&shooter.game().rig)),
            (94.5, Some("head"))
        );
        let damage = Event {
            key,
            kind: 0,
            payload: Vec::new(),
        };
        assert_eq!(shooter.event(hit.id, damage).await, Ok(vec![1]));
        cluster.stop_second();
        cluster.restart_second();
    }
}

#[tokio::test]
async fn a_burst_of_calls_and_large_objects_is_held_back_and_all_served() {
    let cluster = Cluster::start(false);
    let client = Client::connect(cluster.address(), options()).await.unwrap();
    let mut calls = JoinSet::new();
    for id in 0..10_000 {
        let object = Object::new(Position::new(id * 20 - 100_000, 0, 0), Solid::sphere(0.1));
        let object = object.with_payload(vec![1; if id < 300 { 65_536 } else { 0 }]);
        let client = client.clone();
        calls.spawn(async move {
            client
                .put(EntityId(id as u64), object, Condition::Absent)
                .await
        });
    }
    let results = calls.join_all().await;
    assert_eq!(results.iter().find(|result| result.is_err()), None);
    let all = client
        .call(Query::within(Position::default(), 200.0))
        .await
        .unwrap();
    assert_eq!(all.into_entities().unwrap().len(), 10_000);
}

#[tokio::test]
async fn a_stopped_server_is_an_error_and_never_a_miss() {
    let mut cluster = Cluster::start(false);
    let client = Client::connect(cluster.address(), ClientOptions::default())
        .await
        .unwrap();
    cluster.stop_second();
    let result = client
        .call(Query::within(Position::new(500_000, 0, 0), 1.0))
        .await;
    assert_eq!(result, Err(Error::Unavailable(CellId(1))));
}

#[tokio::test]
async fn only_this_clusters_writers_are_served() {
    let cluster = Cluster::start(true);
    let with = |credentials| {
        let mut options = options();
        options.credentials = credentials;
        Client::connect(cluster.address(), options)
    };
    for (wrong, cause) in [
        (Credentials::development(Role::Tool), "keys"),
        (Keyring::generate().credentials(Role::Tool), "keys"),
        (KEYS.credentials(Role::Relay), "not for relay"),
        (KEYS.credentials(Role::Monitor), "not for monitor"),
    ] {
        let refusal = with(wrong).await.err().unwrap();
        let is_clear = matches!(&refusal, ConnectError::Refused(_, why) if why.contains(cause));
        assert!(is_clear, "{refusal}");
    }
    let tool = with(KEYS.credentials(Role::Tool)).await.unwrap();
    assert_eq!(tool.get(PLAYER).await, Ok(None));

    let relay = grpc::dial(cluster.address(), &KEYS.credentials(Role::Relay)).await;
    let mut link = grpc::link::link_service_client::LinkServiceClient::new(relay.unwrap());
    let refused = link.open(tokio_stream::empty()).await.unwrap_err();
    assert_eq!(refused.code(), tonic::Code::PermissionDenied);
}

#[tokio::test]
async fn clients_follow_a_server_to_a_new_address_and_a_cell_to_a_new_server() {
    let mut cluster = Cluster::start(false);
    let _player = host_player(&cluster).await;
    let client = Client::connect(cluster.address(), options()).await.unwrap();
    until_seen(&client).await;
    cluster.stop_second();
    cluster.replace_second();
    until_seen(&client).await;
    cluster.stop_second();
    cluster.give(1, 0, 2);
    until_seen(&client).await;
    // A layout that is out of date takes nothing back.
    cluster.give(1, 1, 1);
    until_seen(&Client::connect(cluster.address(), options()).await.unwrap()).await;
}
