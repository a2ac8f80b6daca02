use std::net::SocketAddr;
use std::time::Duration;

use myriad_net::quic::quinn::{Connection, Endpoint};
use myriad_net::quic::{self, LinkEvent, Links, MessageError, MessageReader};
use myriad_net::tls::{Credentials, Keyring, Role};
use myriad_proto::terms::{Terms, Versions};

fn loopback() -> SocketAddr {
    "127.0.0.1:0".parse().unwrap()
}

async fn accept(server: &Endpoint) -> Option<Connection> {
    server.accept().await?.await.ok()
}

/// The client's end and the server's.
async fn login() -> (Connection, Connection) {
    let (server, hash) = quic::login_server(loopback()).unwrap();
    let address = server.local_addr().unwrap();
    let client = quic::login_client(address).unwrap();
    let (near, far) = tokio::join!(quic::connect_login(&client, address, hash), accept(&server));
    (near.unwrap(), far.unwrap())
}

#[tokio::test]
async fn both_ends_export_one_secret_that_no_other_login_shares() {
    let ((near, far), (other, _)) = (login().await, login().await);
    assert_eq!(quic::export_secret(&near).0, quic::export_secret(&far).0);
    assert_ne!(quic::export_secret(&near).0, quic::export_secret(&other).0);
}

#[tokio::test]
async fn a_server_with_another_certificate_is_refused() {
    let (server, mut hash) = quic::login_server(loopback()).unwrap();
    hash.0[31] ^= 1;
    let address = server.local_addr().unwrap();
    let client = quic::login_client(address).unwrap();
    let (near, far) = tokio::join!(quic::connect_login(&client, address, hash), accept(&server));
    assert!(near.is_err() && far.is_none());
}

#[tokio::test]
async fn only_a_relay_of_the_same_cluster_links_and_only_to_a_source() {
    let (ours, theirs) = (Keyring::generate(), Keyring::generate());
    let link = async |server: Role, client: Credentials| {
        let server = quic::cluster_server(loopback(), &ours.credentials(server)).unwrap();
        let address = server.local_addr().unwrap();
        let client = quic::cluster_client(address, &client).unwrap();
        let far = async { server.accept().await.unwrap().await };
        let (_near, far) = tokio::join!(quic::connect_cluster(&client, address), far);
        far.map(drop).map_err(|error| error.to_string())
    };
    let relay = ours.credentials(Role::Relay);
    assert_eq!(link(Role::WorldServer, relay.clone()).await, Ok(()));
    assert_eq!(link(Role::Relay, relay.clone()).await, Ok(()));
    for (server, client, cause) in [
        (
            Role::WorldServer,
            theirs.credentials(Role::Relay),
            "UnknownIssuer",
        ),
        (
            Role::WorldServer,
            Credentials::development(Role::Relay),
            "UnknownIssuer",
        ),
        (
            Role::WorldServer,
            ours.credentials(Role::Monitor),
            "for relay, not for monitor",
        ),
        (Role::Tool, relay, "for world-server or relay, not for tool"),
    ] {
        let refusal = link(server, client).await.unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[tokio::test]
async fn a_link_opens_only_between_ranges_of_versions_that_overlap() {
    let links = |oldest, newest| {
        Links::new(|| {}).with_terms(Terms::speaking(Versions::new(oldest, newest)))
    };
    let relay = Credentials::development(Role::Relay);
    let server = quic::cluster_server(loopback(), &relay).unwrap();
    let address = server.local_addr().unwrap();
    let (mut source, mut older) = (links(2, 4), links(1, 2));
    source.listen(server, &relay);
    let client = quic::cluster_client(address, &relay).unwrap();

    // A later release, whose greeting has more in it.
    let newer = quic::connect_cluster(&client, address).await.unwrap();
    let (mut stream, _answer) = newer.open_bi().await.unwrap();
    quic::write_message(&mut stream, b"protocol=5-7;codec=new")
        .await
        .unwrap();
    let refusal = newer.closed().await.to_string();
    assert!(
        refusal.contains("the caller speaks protocol 5-7 and the server 2-4"),
        "{refusal}"
    );
    assert!(source.poll().is_none());

    older.dial(client, address);
    let delivery = async {
        loop {
            if let Some(LinkEvent::Opened(link, _)) = older.poll() {
                older.send(link, "tiles".into());
            }
            if let Some(LinkEvent::Message(_, message)) = source.poll() {
                return message;
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    let delivered = tokio::time::timeout(Duration::from_secs(20), delivery).await;
    assert_eq!(delivered.unwrap(), "tiles");
}

#[tokio::test]
async fn messages_arrive_whole_up_to_the_limit_and_a_longer_one_is_refused() {
    let (near, far) = login().await;
    let sizes = [0, 1, 5000, 100_000, 100_001];
    let (mut stream, _) = near.open_bi().await.unwrap();
    tokio::spawn(async move {
        for size in sizes {
            let _ = quic::write_message(&mut stream, &vec![size as u8; size]).await;
        }
    });
    let mut reader = MessageReader::new(far.accept_bi().await.unwrap().1, 100_000);
    for &size in &sizes[..4] {
        assert_eq!(
            reader.next().await.unwrap().unwrap(),
            vec![size as u8; size]
        );
    }
    let refusal = reader.next().await.unwrap_err();
    assert!(matches!(
        refusal,
        MessageError::TooLong { bytes: 100_001, .. }
    ));
}

#[tokio::test]
async fn a_stream_that_ends_inside_a_message_is_an_error() {
    let (near, far) = login().await;
    let (mut stream, _) = near.open_bi().await.unwrap();
    stream.write_all(&[9, 0, 0, 0, 1]).await.unwrap();
    stream.finish().unwrap();
    let mut reader = MessageReader::new(far.accept_bi().await.unwrap().1, 100);
    assert!(matches!(reader.next().await, Err(MessageError::Truncated)));
}
