//! Links from relays to their sources. Each end proves its role with its certificate.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use quinn::{Connection, Endpoint, TransportConfig};

use super::{QuicError, SERVER_NAME};
use crate::tls::{Callers, Credentials, Role};

const PROTOCOL: &[u8] = b"myriad-cluster/1";

const KEEP_ALIVE: Duration = Duration::from_millis(500);
/// Outlasts a server that is paused for 2 s.
const IDLE_TIMEOUT_MS: u32 = 4000;
const MAX_STREAMS: u32 = 64;
/// A gigabit a second over 60 ms.
const WINDOW_BYTES: u32 = 8 << 20;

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

fn endpoint(
    address: SocketAddr,
    credentials: &Credentials,
    server: Option<quinn::ServerConfig>,
) -> Result<Endpoint, QuicError> {
    let tls = credentials.client_config(&[Role::WorldServer, Role::Relay]);
    let mut client = super::client_config(tls, PROTOCOL);
    client.transport_config(transport());
    let mut endpoint = super::bind(address, server)?;
    endpoint.set_default_client_config(client);
    Ok(endpoint)
}

/// An endpoint that accepts relays, and can connect to world servers and relays.
pub fn cluster_server(
    address: SocketAddr,
    credentials: &Credentials,
) -> Result<Endpoint, QuicError> {
    credentials.allow_listener(address)?;
    let tls = credentials.server_config(Callers::Only(&[Role::Relay]));
    let mut server = super::server_config(tls, PROTOCOL);
    server.transport_config(transport());
    endpoint(address, credentials, Some(server))
}

/// An endpoint that only connects, to servers of `server`'s address family.
pub fn cluster_client(
    server: SocketAddr,
    credentials: &Credentials,
) -> Result<Endpoint, QuicError> {
    endpoint(super::local_address_for(server), credentials, None)
}

/// Connects from either kind of cluster endpoint.
pub async fn connect_cluster(
    endpoint: &Endpoint,
    server: SocketAddr,
) -> Result<Connection, QuicError> {
    Ok(endpoint.connect(server, SERVER_NAME)?.await?)
}
