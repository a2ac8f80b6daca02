//! The drivers, over loopback.

mod access;

use std::net::SocketAddr;
use std::time::Duration;

use myriad_fleet::http::heartbeats::Heartbeats;
use myriad_fleet::http::{HttpClient, HttpError, JoinClient, admin, join_server};
use myriad_fleet::join::{Heartbeat, JoinRequest};
use myriad_net::tls::{Credentials, KeyKind, Keyring, Role, RotationStep};
use myriad_net::world_time;
use myriad_proto::token::{BootId, CertificateHash, Grant, Seat, Verifier};
use myriad_proto::{EntityId, ServerId};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

fn heartbeat() -> Heartbeat {
    Heartbeat {
        server: ServerId(3),
        boot: BootId(9),
        started: world_time(),
        sent: world_time(),
        login: "[::1]:4000".parse().unwrap(),
        certificate_hash: CertificateHash([0xab; 32]),
        admin: "[::1]:4009".parse().unwrap(),
        io: "xdp".to_owned(),
        capacity: 10,
        stopping: false,
        has_storage: true,
        players: Vec::new(),
    }
}

async fn join_server_with_a_player_server(
    keys: Option<&Keyring>,
) -> (join_server::Handle, Heartbeats) {
    let of = |role| {
        keys.map_or(Credentials::development(role), |keys| {
            keys.credentials(role)
        })
    };
    let server = join_server::start(join_server::Options::new(of(Role::JoinServer)))
        .await
        .unwrap();
    let mut heartbeats = Heartbeats::new(&of(Role::PlayerServer), &Default::default());
    heartbeats.set_join_servers([server.address()]);
    for _ in 0..500 {
        if server.player_servers().len() == 1 {
            return (server, heartbeats);
        }
        heartbeats.send(&heartbeat());
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("no heartbeat arrived");
}

/// The status and body of a join, written out by hand as another language's backend would send it.
async fn post(address: SocketAddr, body: &str) -> (u16, String) {
    let mut stream = TcpStream::connect(address).await.unwrap();
    let head = "POST /v1/join HTTP/1.1\r\nHost: x\r\nConnection: close\r\nContent-Length";
    let request = format!("{head}: {}\r\n\r\n{body}", body.len());
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).await.unwrap();
    let (head, body) = answer.split_once("\r\n\r\n").unwrap();
    (head[9..12].parse().unwrap(), body.to_owned())
}

fn status<T>(result: Result<T, HttpError>) -> u16 {
    match result {
        Ok(_) => 200,
        Err(HttpError::Refused { status, .. }) => status,
        Err(error) => panic!("{error}"),
    }
}

#[tokio::test]
async fn a_backend_gets_a_grant_that_carries_its_claims() {
    let (server, _heartbeats) = join_server_with_a_player_server(None).await;
    let request = r#"{"player": "76561198000000001", "seat": "spectator", "claims": {"team": 2}}"#;
    let (status, body) = post(server.address(), request).await;
    assert_eq!(status, 200);
    assert!(body.contains(r#""login":"[::1]:4000","certificate_hash":"abab"#));
    let grant: Grant = serde_json::from_str(&body).unwrap();
    let claims = Verifier::new(&Credentials::DEVELOPMENT_SECRET)
        .verify(&grant.token)
        .unwrap();
    assert_eq!(claims.player, EntityId(76_561_198_000_000_001));
    assert_eq!((claims.server, claims.boot), (ServerId(3), BootId(9)));
    assert_eq!(claims.seat, Seat::Spectator);
    assert_eq!(claims.studio, br#"{"team":2}"#);
}

#[tokio::test]
async fn a_bad_request_is_told_its_cause_and_takes_no_seat() {
    let (server, _heartbeats) = join_server_with_a_player_server(None).await;
    let long_claims = format!(r#"{{"player": 1, "claims": "{}"}}"#, "x".repeat(5000));
    for (request, cause) in [
        ("{}", "missing field `player`"),
        (r#"{"player": -1}"#, "whole number"),
        (r#"{"player": 9223372036854775808}"#, "at most"),
        (r#"{"player": 1, "sead": "player"}"#, "unknown field `sead`"),
        (&long_claims, "at most 4096 bytes, not 5000"),
    ] {
        let (status, body) = post(server.address(), request).await;
        assert!(status == 400 && body.contains(cause), "{status} {body}");
    }
    assert_eq!(server.player_servers()[0].taken, 0);
}

#[tokio::test]
async fn only_the_studios_key_gets_a_grant_and_only_until_the_player_server_stops() {
    let mut keys = Keyring::generate();
    let (server, heartbeats) = join_server_with_a_player_server(Some(&keys)).await;
    let url = format!("https://{}/", server.address());
    let client = |keys: &Keyring, role| JoinClient::new(&url, &keys.credentials(role)).unwrap();
    let (operator, keyless) = (client(&keys, Role::Operator), client(&keys, Role::Relay));
    keys.rotate(KeyKind::Studio, RotationStep::Add).unwrap();
    keys.rotate(KeyKind::Studio, RotationStep::Switch).unwrap();
    let request = JoinRequest::new(EntityId(1));
    for refused in [keyless, client(&keys, Role::Operator)] {
        assert_eq!(status(refused.join(&request).await), 401);
        assert_eq!(status(refused.player_servers().await), 401);
    }
    assert_eq!(status(operator.join(&request).await), 200);
    let listed = &operator.player_servers().await.unwrap()[0];
    assert_eq!(
        (listed.id, &*listed.io, listed.taken),
        (ServerId(3), "xdp", 1)
    );
    heartbeats.stop(heartbeat()).await;
    assert_eq!(status(operator.join(&request).await), 503);
}

#[tokio::test]
async fn a_join_server_does_not_leave_loopback_without_a_key() {
    let mut options = join_server::Options::new(Credentials::development(Role::JoinServer));
    options.listen = "192.0.2.1:0".parse().unwrap();
    let refusal = join_server::start(options).await.err().unwrap().to_string();
    assert!(
        refusal.starts_with("192.0.2.1:0 is off loopback"),
        "{refusal}"
    );
}

#[tokio::test]
async fn the_admin_endpoint_serves_health_readiness_and_metrics() {
    let (free, relay) = (
        ([127, 0, 0, 1], 0).into(),
        Credentials::development(Role::Relay),
    );
    let (admin, _) = admin::start(free, relay.clone(), ServerId(0))
        .await
        .unwrap();
    let client = HttpClient::at(admin.address(), &relay, Role::SERVERS).unwrap();
    assert_eq!(status(client.get("/healthz").await), 200);
    assert_eq!(status(client.get("/readyz").await), 503);
    admin.set_ready(true);
    assert_eq!(status(client.get("/readyz").await), 200);
    metrics::counter!("myriad_test_total").increment(7);
    let text = client.get("/metrics").await.unwrap();
    let text = std::str::from_utf8(&text).unwrap();
    assert!(text.contains("\nmyriad_test_total 7\n"), "{text}");
    assert!(text.contains("\nprocess_cpu_seconds_total "), "{text}");
}
