//! Callers of other releases, and player servers of other games.

use std::sync::Arc;
use std::time::Duration;

use myriad_net::tls::{Credentials, Role};
use myriad_proto::terms::{Terms, Versions};
use myriad_proto::{Layers, Rig, Stance};
use myriad_world_db::grpc::link::link_service_client::LinkServiceClient;
use myriad_world_db::grpc::{self, Client, ClientOptions};
use myriad_world_db::{Error, GameData};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Code, Request};

use crate::client::{PATIENCE, PLAYER};
use crate::cluster::Cluster;

#[tokio::test]
async fn a_client_works_if_its_range_of_versions_meets_the_servers() {
    let cluster = Cluster::start(false);
    let speaking = |oldest, newest| {
        let mut options = ClientOptions::default();
        options.terms = Terms::speaking(Versions::new(oldest, newest));
        options.timeout = PATIENCE;
        Client::connect(cluster.address(), options)
    };
    assert_eq!(speaking(1, 4).await.unwrap().get(PLAYER).await, Ok(None));
    let refusal = speaking(2, 4).await.err().unwrap().to_string();
    assert!(
        refusal.contains("speaks protocol 2-4 and the server 1-1"),
        "{refusal}"
    );
}

#[tokio::test]
async fn a_player_server_of_another_level_or_version_is_refused_only_while_others_are_linked() {
    let cluster = Cluster::start(false);
    let channel = grpc::dial(
        cluster.address(),
        &Credentials::development(Role::PlayerServer),
    )
    .await;
    let client = LinkServiceClient::new(channel.unwrap());
    let open = async |terms: &str| {
        let (batches, outgoing) = tokio::sync::mpsc::channel(1);
        let mut request = Request::new(ReceiverStream::new(outgoing));
        (request.metadata_mut()).insert("myriad-terms", terms.parse().unwrap());
        client
            .clone()
            .open(request)
            .await
            .map(|link| (batches, link))
    };
    let (old, new) = ("protocol=1-1;game=g;level=a", "protocol=1-2;game=g;level=b");
    let linked = [open(old).await.unwrap(), open(old).await.unwrap()];
    for (terms, cause) in [
        (new, "level is b at the caller but a in the cluster"),
        ("protocol=1-1;game=h", "game is h at the caller but g"),
        (
            "protocol=1-1;world.cells=1x1",
            "world.cells is 1x1 at the caller but 2x1",
        ),
        (
            "protocol=1-1;view.fog_of_war=true",
            "view.fog_of_war is true",
        ),
    ] {
        let refusal = open(terms).await.unwrap_err();
        assert_eq!(refusal.code(), Code::FailedPrecondition);
        assert!(refusal.message().starts_with(cause), "{refusal}");
    }
    let await_welcome = async |terms: &str| {
        let accepted = async {
            while open(terms).await.is_err() {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        tokio::time::timeout(PATIENCE, accepted).await.unwrap();
    };

    // Each of these two matches the first servers, but they do not match each other.
    let [gems, stars] = ["2:gems:u8", "3:stars:u8"].map(|it| format!("{old};fields.state={it}"));
    let withdrawn = open(&gems).await.unwrap();
    let refusal = open(&stars).await.unwrap_err();
    assert!(refusal.message().contains("`3 => stars: u8`"), "{refusal}");
    drop(withdrawn);
    await_welcome(&stars).await;

    drop(linked);
    await_welcome(new).await;
}

#[tokio::test]
async fn a_publisher_with_other_hitboxes_reports_its_refusal_and_is_taken_once_the_others_go() {
    let cluster = Cluster::start(false);
    let connect = async |layers| {
        let mut options = ClientOptions::default();
        options.game = Some(Arc::new(GameData {
            rig: Rig::new([Stance::new(layers, [])]).unwrap(),
            ..GameData::default()
        }));
        Client::connect(cluster.address(), options).await.unwrap()
    };
    let until = async |client: &Client, is_so: fn(&Result<_, Error>) -> bool| {
        let start = std::time::Instant::now();
        while let answer = client.get(PLAYER).await
            && !is_so(&answer)
        {
            assert!(start.elapsed() < PATIENCE, "{answer:?}");
        }
    };
    let old = connect(Layers::DEFAULT).await;
    until(&old, Result::is_ok).await;
    let new = connect(Layers::NONE).await;
    until(&new, |answer| matches!(answer, Err(Error::Refused(_)))).await;
    // Each call ends just as the link is opened again, and must still give the reason.
    assert!(matches!(new.get(PLAYER).await, Err(Error::Refused(_))));
    assert!(myriad_net::refusal::current().is_some());
    drop(old);
    until(&new, Result::is_ok).await;
}
