//! An HTTP listener that lasts as long as its handle.

use std::io;
use std::net::SocketAddr;

use axum::Router;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

/// An address that cannot be listened on.
#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}; choose a free port on an address that this host has")]
pub struct ListenError {
    address: SocketAddr,
    source: io::Error,
}

#[derive(Debug)]
pub(super) struct Listener {
    pub(super) address: SocketAddr,
    /// Dropping it closes the port, and each connection once its request is answered.
    _stop: oneshot::Sender<()>,
}

impl Listener {
    pub(super) async fn serve(address: SocketAddr, routes: Router) -> Result<Self, ListenError> {
        let failed = |source| ListenError { address, source };
        let listener = TcpListener::bind(address).await.map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let (_stop, stopped) = oneshot::channel();
        let server = axum::serve(listener, routes).with_graceful_shutdown(async {
            let _ = stopped.await;
        });
        tokio::spawn(server.into_future());
        Ok(Self { address, _stop })
    }
}
