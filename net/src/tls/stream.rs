//! An accepted connection, which lasts only as long as its caller is welcome.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, Sleep};
use tokio_rustls::server::TlsStream;

use super::{Credentials, Peer};

/// How long a caller without a certificate may send nothing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);

trait Io: AsyncRead + AsyncWrite + Send {}

impl<T: AsyncRead + AsyncWrite + Send> Io for T {}

/// What ends a connection from this side.
enum Term {
    Unlimited,
    Distrust(Pin<Box<dyn Future<Output = ()> + Send>>),
    Silence {
        timer: Pin<Box<Sleep>>,
        _place: OwnedSemaphorePermit,
    },
    Over,
}

/// A connection that a [`Listener`](super::Listener) accepted.
pub struct Stream {
    io: Pin<Box<dyn Io>>,
    peer: Peer,
    term: Term,
}

impl Stream {
    pub(super) fn plain(tcp: TcpStream) -> Self {
        Self {
            io: Box::pin(tcp),
            peer: Peer::Local,
            term: Term::Unlimited,
        }
    }

    /// A caller without a certificate needs one of the `place`s, which are limited.
    pub(super) fn secure(
        tls: TlsStream<TcpStream>,
        credentials: &Credentials,
        place: impl FnOnce() -> Option<OwnedSemaphorePermit>,
    ) -> Option<Self> {
        let chain = tls.get_ref().1.peer_certificates().unwrap_or_default();
        let term = match chain {
            [] => Term::Silence {
                _place: place()?,
                timer: Box::pin(tokio::time::sleep(IDLE_TIMEOUT)),
            },
            _ => Term::Distrust(Box::pin(credentials.distrusts(chain.to_vec()))),
        };
        Some(Self {
            peer: Peer::holding(chain.first()),
            io: Box::pin(tls),
            term,
        })
    }

    /// Who is calling.
    pub const fn peer(&self) -> Peer {
        self.peer
    }
}

/// Puts the [`Peer`] among the extensions of every request.
#[cfg(feature = "grpc")]
impl tonic::transport::server::Connected for Stream {
    type ConnectInfo = Peer;

    fn connect_info(&self) -> Peer {
        self.peer
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { io, term, .. } = &mut *self;
        let is_over = match term {
            Term::Unlimited => false,
            Term::Distrust(distrust) => distrust.as_mut().poll(context).is_ready(),
            Term::Silence { timer, .. } => timer.as_mut().poll(context).is_ready(),
            Term::Over => true,
        };
        if is_over {
            *term = Term::Over;
            return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
        }
        let read = io.as_mut().poll_read(context, buffer);
        if let (Poll::Ready(_), Term::Silence { timer, .. }) = (&read, term) {
            timer.as_mut().reset(Instant::now() + IDLE_TIMEOUT);
        }
        read
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.io.as_mut().poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.io.as_mut().poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io.as_mut().poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io.as_mut().poll_shutdown(context)
    }
}
