//! Who may do what, over real TLS.

use std::time::Duration;

use myriad_fleet::http::admin::{self, Load, OperatorClient, Request};
use myriad_fleet::http::heartbeats::Heartbeats;
use myriad_fleet::http::{HttpClient, HttpError, JoinClient, join_server};
use myriad_net::tls::{Credentials, Keyring, Role};
use myriad_proto::terms::Terms;
use myriad_proto::{EntityId, ServerId};

use crate::{heartbeat, status};

#[tokio::test]
async fn only_an_operator_kicks_and_drains_and_a_monitor_only_looks() {
    let keys = Keyring::generate();
    let (free, id) = (([127, 0, 0, 1], 0).into(), ServerId(4));
    let started = admin::start(free, keys.credentials(Role::PlayerServer), id);
    let (admin, mut requests) = started.await.unwrap();
    let role = tokio::spawn(async move {
        let mut orders = 0;
        while let Some(request) = requests.recv().await {
            match request {
                Request::Status(reply) => drop(reply.send(Load::default())),
                Request::LookUp(_, reply) => drop(reply.send(Vec::new())),
                Request::Kick(_, reply) => orders += u32::from(reply.send(true).is_ok()),
                Request::Drain(reply) => return orders + u32::from(reply.send(()).is_ok()),
            }
        }
        orders
    });
    for (caller, look, order) in [
        (Role::Relay, 403, 403),
        (Role::PlayerServer, 403, 403),
        (Role::Tool, 403, 403),
        (Role::Monitor, 200, 403),
        (Role::Operator, 200, 200),
    ] {
        let credentials = keys.credentials(caller);
        let http = HttpClient::at(admin.address(), &credentials, Role::SERVERS).unwrap();
        let client = OperatorClient::new(admin.address(), &credentials).unwrap();
        if caller == Role::Operator {
            assert_eq!(
                status(client.drain(Role::PlayerServer, ServerId(5)).await),
                409
            );
        }
        let answers = [
            status(http.get("/healthz").await),
            status(http.get("/metrics").await),
            status(client.status().await),
            status(client.look_up(vec![EntityId(1)]).await),
            status(client.kick(EntityId(1)).await),
            status(client.drain(Role::PlayerServer, id).await),
        ];
        assert_eq!(answers, [200, look, look, order, order, order], "{caller}");
    }
    assert_eq!(role.await.unwrap(), 2);

    let stranger = Keyring::generate().credentials(Role::Operator);
    let refusal = OperatorClient::new(admin.address(), &stranger)
        .unwrap()
        .status()
        .await;
    assert!(refusal.unwrap_err().explain().contains("UnknownIssuer"));
}

#[tokio::test]
async fn the_studios_key_goes_only_to_a_join_server_and_only_over_tls() {
    let keys = Keyring::generate();
    let operator = keys.credentials(Role::Operator);
    let free = ([127, 0, 0, 1], 0).into();
    let (relay, _) = admin::start(free, keys.credentials(Role::Relay), ServerId(0))
        .await
        .unwrap();
    let client = |scheme| JoinClient::new(&format!("{scheme}://{}", relay.address()), &operator);
    assert!(matches!(client("http"), Err(HttpError::Scheme(_))));
    let refusal = client("https").unwrap().player_servers().await.unwrap_err();
    assert!(refusal.explain().contains("for join-server, not for relay"));
}

#[tokio::test]
async fn heartbeats_count_only_from_player_servers_that_agree_with_the_rest() {
    let keys = Keyring::generate();
    let options = join_server::Options::new(keys.credentials(Role::JoinServer));
    let server = join_server::start(options).await.unwrap();
    let beat = async |credentials: Credentials, id, terms: &str| {
        let terms = Terms::read(terms.as_bytes()).unwrap();
        let mut heartbeats = Heartbeats::new(&credentials, &terms);
        heartbeats.set_join_servers([server.address()]);
        let mut heartbeat = heartbeat();
        heartbeat.server = ServerId(id);
        heartbeats.send(&heartbeat);
        heartbeats
    };
    let listed = || Vec::from_iter(server.player_servers().iter().map(|server| server.id.0));
    let until_listed = async |id| {
        for _ in 0..4000 {
            if listed().contains(&id) {
                return;
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        panic!("player server {id} was not heard");
    };
    let player = || keys.credentials(Role::PlayerServer);
    let _first = beat(player(), 0, "protocol=1-1;game=g;level=a").await;
    until_listed(0).await;
    let _others = [
        beat(
            keys.credentials(Role::Relay),
            1,
            "protocol=1-1;game=g;level=a",
        )
        .await,
        beat(player(), 2, "protocol=2-3;game=g;level=a").await,
        beat(player(), 3, "protocol=1-1;game=g;level=b").await,
        beat(player(), 4, "protocol=1-3;game=g;level=a;later=yes").await,
    ];
    until_listed(4).await;
    tokio::time::sleep(Duration::from_millis(100)).await;
    assert_eq!(listed(), [0, 4]);
}
