//! The console's port: HTTP or HTTPS, for a bounded number of connections.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

/// A browser opens up to six. One more than this is closed at once.
const MAX_CONNECTIONS: usize = 256;
/// Off loopback, one address may hold this many of them.
const MAX_CONNECTIONS_PER_ADDRESS: usize = 64;
/// How long a connection may take over its handshake, or over the head of its next request.
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
}

impl Listener {
    pub(crate) async fn bind(address: SocketAddr) -> anyhow::Result<Self> {
        let socket = TcpListener::bind(address).await.with_context(|| {
            format!("the console cannot listen on {address}; choose a free port on an address that this host has")
        })?;
        let address = socket.local_addr()?;
        let tls = None;
        Ok(Self {
            socket,
            address,
            tls,
        })
    }

    /// Makes it speak HTTPS, with a chain of certificates and its key, in PEM.
    pub(crate) fn secure(&mut self, certificates: &Path, key: &Path) -> anyhow::Result<()> {
        let chain = CertificateDer::pem_file_iter(certificates)
            .and_then(Iterator::collect)
            .with_context(|| format!("cannot read certificates from {}", certificates.display()))?;
        let private = PrivateKeyDer::from_pem_file(key)
            .with_context(|| format!("cannot read a key from {}", key.display()))?;
        #[allow(deprecated, reason = "the other provider needs more than a C compiler")]
        let provider = crypto::ring::default_provider();
        let config = ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, private)
            .with_context(|| {
                format!(
                    "{} does not go with {}",
                    key.display(),
                    certificates.display()
                )
            })?;
        self.tls = Some(Arc::new(config).into());
        Ok(())
    }

    pub(crate) fn url(&self) -> String {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        format!("{scheme}://{}/", self.address)
    }

    pub(super) async fn serve(mut self, routes: Router) {
        let (mut connections, mut peers) = (JoinSet::new(), HashMap::new());
        loop {
            let (tcp, from) = axum::serve::Listener::accept(&mut self.socket).await;
            while let Some(ended) = connections.try_join_next_with_id() {
                peers.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
            }
            let from = from.ip().to_canonical();
            let held = peers.values().filter(|&&peer| peer == from).count();
            if connections.len() >= MAX_CONNECTIONS
                || held >= MAX_CONNECTIONS_PER_ADDRESS && !from.is_loopback()
            {
                continue;
            }
            let _ = tcp.set_nodelay(true);
            let (tls, routes) = (self.tls.clone(), routes.clone());
            let task = connections.spawn(async move {
                let Some(tls) = tls else {
                    return converse(tcp, routes).await;
                };
                if let Ok(Ok(secured)) = timeout(PATIENCE, tls.accept(tcp)).await {
                    converse(secured, routes).await;
                }
            });
            peers.insert(task.id(), from);
        }
    }
}

/// How a browser's connection ends is no news.
async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, routes: Router) {
    let _ = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes))
        .await;
}
