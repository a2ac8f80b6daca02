//! A TCP listener whose connections say who is calling.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use super::{Credentials, Role, Stream};
use crate::Reminder;

/// Past this many handshakes under way, a new connection is closed at once.
const MAX_HANDSHAKES: usize = 4096;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);

/// The most open connections from callers without a certificate, who so cannot crowd out servers.
const MAX_ANONYMOUS: usize = 8192;

/// The pause after the kernel fails to accept, as it does while descriptors are short.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// Who may finish a handshake. What each may then do is for [`Peer::require`](super::Peer::require).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callers {
    /// Anyone, with a certificate from the cluster's authority or with none.
    Anyone,
    /// Any holder of such a certificate.
    Certified,
    /// Holders of one with any of these roles.
    Only(&'static [Role]),
}

/// Speaks TLS, or in development plain TCP on loopback. A slow handshake holds up no other.
pub struct Listener {
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
    handshakes: JoinSet<(SocketAddr, io::Result<TlsStream<TcpStream>>)>,
    credentials: Credentials,
    anonymous: Arc<Semaphore>,
    reminder: Reminder,
}

impl Listener {
    /// Listens for `protocol`, which is a name in ALPN such as `h2`.
    pub async fn bind(
        address: SocketAddr,
        credentials: &Credentials,
        callers: Callers,
        protocol: &[u8],
    ) -> io::Result<Self> {
        let allowed = credentials.allow_listener(address);
        allowed.map_err(|exposed| io::Error::new(io::ErrorKind::PermissionDenied, exposed))?;
        let tls = (!credentials.is_development()).then(|| {
            let mut config = credentials.server_config(callers);
            config.alpn_protocols = vec![protocol.to_vec()];
            TlsAcceptor::from(Arc::new(config))
        });
        Ok(Self {
            socket: TcpListener::bind(address).await?,
            tls,
            handshakes: JoinSet::new(),
            credentials: credentials.clone(),
            anonymous: Arc::new(Semaphore::new(MAX_ANONYMOUS)),
            reminder: Reminder::default(),
        })
    }

    /// Where it listens.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// The next connection whose handshake is done. Cancelling loses nothing.
    pub async fn accept(&mut self) -> Stream {
        loop {
            tokio::select! {
                Some(Ok((from, outcome))) = self.handshakes.join_next() => match outcome {
                    Ok(tls) => {
                        let place = || self.anonymous.clone().try_acquire_owned().ok();
                        if let Some(stream) = Stream::secure(tls, &self.credentials, place) {
                            return stream;
                        }
                    }
                    Err(error) => self.report(from, &error),
                },
                accepted = self.socket.accept() => match accepted {
                    Ok((tcp, from)) => {
                        let _ = tcp.set_nodelay(true);
                        match self.tls.clone() {
                            None => return Stream::plain(tcp),
                            Some(_) if self.handshakes.len() >= MAX_HANDSHAKES => {}
                            Some(tls) => {
                                self.handshakes.spawn(async move { (from, shake(tls, tcp).await) });
                            }
                        }
                    }
                    Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                    Err(error) => {
                        if self.reminder.is_due() {
                            tracing::error!(%error, "cannot accept connections");
                        }
                        tokio::time::sleep(ACCEPT_BACKOFF).await;
                    }
                },
            }
        }
    }

    /// A caller that only opens and closes, as a load balancer's check does, is no news.
    fn report(&mut self, peer: SocketAddr, error: &io::Error) {
        if error.kind() == io::ErrorKind::InvalidData && self.reminder.is_due() {
            tracing::warn!(%peer, %error, "a TLS handshake failed; has the caller this cluster's keys?");
        }
    }
}

async fn shake(tls: TlsAcceptor, tcp: TcpStream) -> io::Result<TlsStream<TcpStream>> {
    tokio::time::timeout(HANDSHAKE_TIMEOUT, tls.accept(tcp)).await?
}
