//! Links between servers. Each end proves that it holds a key derived from the cluster's secret.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use myriad_proto::packet::Secret;
use quinn::{Connection, Endpoint, TransportConfig};
use rustls::client::AlwaysResolvesClientRawPublicKeys;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::server::AlwaysResolvesServerRawPublicKeys;
use rustls::sign::CertifiedKey;

use super::pinned::{self, Pinned};
use super::{QuicError, SERVER_NAME};

const PROTOCOL: &[u8] = b"myriad-cluster/1";

const KEEP_ALIVE: Duration = Duration::from_millis(500);
/// Outlasts a server that is paused for 2 s.
const IDLE_TIMEOUT_MS: u32 = 4000;
const MAX_STREAMS: u32 = 64;
/// A gigabit a second over 60 ms.
const WINDOW_BYTES: u32 = 8 << 20;

/// What precedes the seed in an Ed25519 private key's PKCS #8 form (RFC 8410, section 7).
const ED25519_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

/// The key that every server derives, and the check that a peer has it.
fn identity(secret: &Secret) -> (Arc<CertifiedKey>, Pinned) {
    let seed = secret.derive(&[b"cluster link key"]);
    let der = PrivatePkcs8KeyDer::from([ED25519_PREFIX, &seed.0].concat());
    let key = pinned::PROVIDER.key_provider.load_private_key(der.into());
    let key = key.expect("any 32 bytes are an Ed25519 seed");
    let public = key.public_key().expect("ring gives public keys").to_vec();
    let peer = Pinned {
        hash: pinned::sha256(&public),
        is_raw_key: true,
    };
    (Arc::new(CertifiedKey::new(vec![public.into()], key)), peer)
}

fn transport() -> Arc<TransportConfig> {
    let mut transport = TransportConfig::default();
    transport
        .max_concurrent_bidi_streams(MAX_STREAMS.into())
        .max_concurrent_uni_streams(MAX_STREAMS.into())
        .stream_receive_window(WINDOW_BYTES.into())
        .receive_window(WINDOW_BYTES.into())
        .send_window(WINDOW_BYTES.into())
        .initial_rtt(Duration::from_millis(20))
        .keep_alive_interval(Some(KEEP_ALIVE))
        .max_idle_timeout(Some(quinn::VarInt::from(IDLE_TIMEOUT_MS).into()));
    Arc::new(transport)
}

fn endpoint(address: SocketAddr, secret: &Secret, listens: bool) -> Result<Endpoint, QuicError> {
    let (key, peer) = identity(secret);
    let server = listens.then(|| {
        let tls = pinned::server_builder()
            .with_client_cert_verifier(Arc::new(peer))
            .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(
                key.clone(),
            )));
        let mut config = pinned::quic_server(tls, PROTOCOL);
        config.transport_config(transport());
        config
    });
    let tls = pinned::client_builder(peer)
        .with_client_cert_resolver(Arc::new(AlwaysResolvesClientRawPublicKeys::new(key)));
    let mut client = pinned::quic_client(tls, PROTOCOL);
    client.transport_config(transport());
    let mut endpoint = super::bind(address, server)?;
    endpoint.set_default_client_config(client);
    Ok(endpoint)
}

/// An endpoint that accepts the cluster's other servers, and can connect to them.
pub fn cluster_server(address: SocketAddr, secret: &Secret) -> Result<Endpoint, QuicError> {
    endpoint(address, secret, true)
}

/// An endpoint that only connects, to servers of `server`'s address family.
pub fn cluster_client(server: SocketAddr, secret: &Secret) -> Result<Endpoint, QuicError> {
    endpoint(super::local_address_for(server), secret, false)
}

/// Connects from either kind of cluster endpoint.
pub async fn connect_cluster(
    endpoint: &Endpoint,
    server: SocketAddr,
) -> Result<Connection, QuicError> {
    Ok(endpoint.connect(server, SERVER_NAME)?.await?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_client_that_trusts_the_server_but_lacks_the_secret_is_not_accepted() {
        let secret = Secret([1; 32]);
        let server = cluster_server("127.0.0.1:0".parse().unwrap(), &secret).unwrap();
        let address = server.local_addr().unwrap();
        let other_key = AlwaysResolvesClientRawPublicKeys::new(identity(&Secret([2; 32])).0);
        let tls = pinned::client_builder(identity(&secret).1)
            .with_client_cert_resolver(Arc::new(other_key));
        let client = cluster_client(address, &secret).unwrap();
        let config = pinned::quic_client(tls, PROTOCOL);
        let _connecting = client.connect_with(config, address, SERVER_NAME).unwrap();

        let refusal = server.accept().await.unwrap().await.unwrap_err();
        assert!(refusal.to_string().contains("UnknownIssuer"), "{refusal}");
    }
}
