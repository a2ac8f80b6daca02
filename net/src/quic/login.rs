//! The connection on which a client logs in to its player server, and which it keeps for messages.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use myriad_proto::packet::Secret;
use myriad_proto::token::CertificateHash;
use quinn::{Connection, Endpoint, TransportConfig};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};

use super::{QuicError, SERVER_NAME, pinned};
use crate::tls;

const PROTOCOL: &[u8] = b"myriad-login/1";

/// Under the 30 s after which many NATs forget a flow. The UDP path notices a lost client sooner.
const KEEP_ALIVE: Duration = Duration::from_secs(10);
const IDLE_TIMEOUT_MS: u32 = 35_000;

/// The most unread or unacknowledged bytes that one client can make a server hold, each way.
const WINDOW_BYTES: u32 = 16 << 10;

/// Handshakes that may wait to be accepted.
const MAX_WAITING: usize = 4096;

/// The client opens every stream: one for messages, and one at a time for a download.
fn transport(streams_from_peer: u32) -> TransportConfig {
    let mut transport = TransportConfig::default();
    transport
        .max_concurrent_bidi_streams(streams_from_peer.into())
        .max_concurrent_uni_streams(0u32.into())
        .stream_receive_window(WINDOW_BYTES.into())
        .receive_window(WINDOW_BYTES.into())
        .send_window(WINDOW_BYTES.into())
        .datagram_receive_buffer_size(None)
        .mtu_discovery_config(None)
        .initial_rtt(Duration::from_millis(100))
        .max_idle_timeout(Some(quinn::VarInt::from(IDLE_TIMEOUT_MS).into()));
    transport
}

/// Listens for logins, with a new self-signed certificate whose hash clients must be told.
pub fn login_server(address: SocketAddr) -> Result<(Endpoint, CertificateHash), QuicError> {
    let (certificate, key) = self_signed();
    let hash = tls::sha256(&certificate);
    let tls = tls::server_builder()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key.into())
        .expect("the key is the certificate's own");
    Ok((listen(address, tls)?, CertificateHash(hash)))
}

/// P-256 signs several times as fast as rcgen's default, and every TLS library can check it.
fn self_signed() -> (CertificateDer<'static>, PrivatePkcs8KeyDer<'static>) {
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
        .expect("the system has randomness");
    let certificate = rcgen::CertificateParams::new([SERVER_NAME.to_owned()])
        .and_then(|parameters| parameters.self_signed(&key))
        .expect("the name is valid");
    (certificate.into(), key.serialize_der().into())
}

fn listen(address: SocketAddr, tls: rustls::ServerConfig) -> Result<Endpoint, QuicError> {
    let mut config = super::server_config(tls, PROTOCOL);
    config
        .transport_config(Arc::new(transport(2)))
        .max_incoming(MAX_WAITING)
        .incoming_buffer_size(WINDOW_BYTES.into());
    super::bind(address, Some(config))
}

/// An endpoint from which any number of clients can log in to servers of `server`'s address family.
pub fn login_client(server: SocketAddr) -> Result<Endpoint, QuicError> {
    login_client_at(super::local_address_for(server))
}

/// The same, from a chosen `local` address.
pub fn login_client_at(local: SocketAddr) -> Result<Endpoint, QuicError> {
    super::bind(local, None)
}

/// Connects to the player server that holds the key of the certificate with this hash. The client
/// then opens a bidirectional stream.
pub async fn connect_login(
    endpoint: &Endpoint,
    server: SocketAddr,
    CertificateHash(hash): CertificateHash,
) -> Result<Connection, QuicError> {
    let mut transport = transport(0);
    transport.keep_alive_interval(Some(KEEP_ALIVE));
    let mut config = super::client_config(pinned::client_config(hash), PROTOCOL);
    config.transport_config(Arc::new(transport));
    Ok(endpoint.connect_with(config, server, SERVER_NAME)?.await?)
}

/// A secret that both ends of an established connection, and nobody else, can compute.
pub fn export_secret(connection: &Connection) -> Secret {
    let mut secret = Secret([0; 32]);
    connection
        .export_keying_material(&mut secret.0, b"EXPORTER-myriad-channel", b"")
        .expect("the handshake is over, and 32 bytes is within the exporter's limit");
    secret
}

#[cfg(test)]
mod tests {
    use rustls::sign::{CertifiedKey, SingleCertAndKey};

    use super::*;

    #[tokio::test]
    async fn a_server_with_the_right_certificate_but_not_its_key_is_refused() {
        let ((real, _), (_, key)) = (self_signed(), self_signed());
        let key = tls::PROVIDER.key_provider.load_private_key(key.into());
        let mismatched = CertifiedKey::new(vec![real.clone()], key.unwrap());
        let tls = tls::server_builder()
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(mismatched)));
        let server = listen("127.0.0.1:0".parse().unwrap(), tls).unwrap();
        let address = server.local_addr().unwrap();
        tokio::spawn(async move { server.accept().await.unwrap().await });

        let client = login_client(address).unwrap();
        let refusal = connect_login(&client, address, CertificateHash(tls::sha256(&real))).await;
        let refusal = refusal.unwrap_err().to_string();
        assert!(refusal.contains("BadSignature"), "{refusal}");
    }
}
