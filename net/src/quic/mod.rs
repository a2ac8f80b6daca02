//! QUIC set-up: logins from clients, links between servers, and messages on a stream.
//!
//! Endpoints must be made inside a tokio runtime. A client pins the hash that came with its
//! join token. Servers know each other by their [`Credentials`](crate::tls::Credentials).

mod cluster;
mod greeting;
mod links;
mod login;
mod messages;
mod pinned;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};

use crate::tls::{Exposed, SUITE_FITS};

pub use cluster::{cluster_client, cluster_server, connect_cluster};
pub use links::{LinkEvent, Links, MAX_LINK_MESSAGE_BYTES};
pub use login::{connect_login, export_secret, login_client, login_client_at, login_server};
pub use messages::{MessageError, MessageReader, frame_message, write_message};
pub use quinn;

/// Why an endpoint or a connection could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum QuicError {
    /// The kernel refused the socket.
    #[error(
        "cannot bind QUIC to {address}: {cause}; choose a free port on an address of this host"
    )]
    Bind {
        /// What was asked for.
        address: SocketAddr,
        /// What the kernel said.
        cause: io::Error,
    },
    /// The address needs keys.
    #[error(transparent)]
    Exposed(#[from] Exposed),
    /// The endpoint cannot reach such an address.
    #[error("cannot connect: {0}")]
    Connect(#[from] quinn::ConnectError),
    /// The peer did not answer, refused, or is not who it should be.
    #[error("cannot connect: {0}")]
    Handshake(#[from] quinn::ConnectionError),
}

/// No name is checked, but TLS wants one.
const SERVER_NAME: &str = "myriad";

fn server_config(mut tls: rustls::ServerConfig, protocol: &[u8]) -> quinn::ServerConfig {
    tls.alpn_protocols = vec![protocol.to_vec()];
    tls.send_tls13_tickets = 0;
    quinn::ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(tls).expect(SUITE_FITS)))
}

fn client_config(mut tls: rustls::ClientConfig, protocol: &[u8]) -> quinn::ClientConfig {
    tls.alpn_protocols = vec![protocol.to_vec()];
    tls.resumption = rustls::client::Resumption::disabled();
    quinn::ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).expect(SUITE_FITS)))
}

fn bind(
    address: SocketAddr,
    server: Option<quinn::ServerConfig>,
) -> Result<quinn::Endpoint, QuicError> {
    match server {
        Some(config) => quinn::Endpoint::server(config, address),
        None => quinn::Endpoint::client(address),
    }
    .map_err(|cause| QuicError::Bind { address, cause })
}

/// A local address from which `remote` can be reached. It leaves loopback only if `remote` does.
pub fn local_address_for(remote: SocketAddr) -> SocketAddr {
    use std::net::{Ipv4Addr, Ipv6Addr};
    match (remote, remote.ip().is_loopback()) {
        (SocketAddr::V4(_), true) => (Ipv4Addr::LOCALHOST, 0).into(),
        (SocketAddr::V4(_), false) => (Ipv4Addr::UNSPECIFIED, 0).into(),
        (SocketAddr::V6(_), true) => (Ipv6Addr::LOCALHOST, 0).into(),
        (SocketAddr::V6(_), false) => (Ipv6Addr::UNSPECIFIED, 0).into(),
    }
}
