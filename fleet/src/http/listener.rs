//! An HTTP listener that lasts as long as its handle.

use std::io;
use std::net::SocketAddr;

use axum::Router;
use axum::extract::connect_info::Connected;
use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::request::Parts;
use axum::serve::IncomingStream;
use myriad_net::tls::{self, Callers, Credentials, Exposed, Peer};
use tokio::sync::oneshot;

/// An address that cannot be listened on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ListenError {
    /// The kernel refused it.
    #[error("cannot listen on {0}; choose a free port on an address that this host has")]
    Bind(SocketAddr, #[source] io::Error),
    /// It needs keys.
    #[error(transparent)]
    Exposed(#[from] Exposed),
}

#[derive(Debug)]
pub(super) struct Listener {
    pub(super) address: SocketAddr,
    /// Dropping it closes the port, and each connection once its request is answered.
    _stop: oneshot::Sender<()>,
}

impl Listener {
    /// A caller needs no certificate to connect, so each route says whom it serves.
    pub(super) async fn serve(
        address: SocketAddr,
        credentials: &Credentials,
        routes: Router,
    ) -> Result<Self, ListenError> {
        credentials.allow_listener(address)?;
        let failed = |source| ListenError::Bind(address, source);
        let listener = tls::Listener::bind(address, credentials, Callers::Anyone, b"http/1.1");
        let listener = listener.await.map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        let (_stop, stopped) = oneshot::channel();
        let routes = routes.into_make_service_with_connect_info::<Caller>();
        let server = axum::serve(Socket(listener), routes).with_graceful_shutdown(async {
            let _ = stopped.await;
        });
        tokio::spawn(server.into_future());
        Ok(Self { address, _stop })
    }
}

struct Socket(tls::Listener);

impl axum::serve::Listener for Socket {
    type Io = tls::Stream;
    type Addr = ();

    async fn accept(&mut self) -> (tls::Stream, ()) {
        (self.0.accept().await, ())
    }

    fn local_addr(&self) -> io::Result<()> {
        Ok(())
    }
}

/// Who made a request. A route takes it as an argument.
#[derive(Clone, Copy, Debug)]
pub(super) struct Caller(pub(super) Peer);

impl Connected<IncomingStream<'_, Socket>> for Caller {
    fn connect_info(stream: IncomingStream<'_, Socket>) -> Self {
        Self(stream.io().peer())
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Self::Rejection> {
        let info = parts.extensions.get::<ConnectInfo<Self>>();
        Ok(info.map_or(Self(Peer::Anonymous), |info| info.0))
    }
}
