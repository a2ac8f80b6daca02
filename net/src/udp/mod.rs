//! Batched UDP for servers: one port, served by one [`Queue`] for each worker thread.
//!
//! A worker's turn is [`Inbox::wait`], [`Inbox::receive`], any number of [`Outbox::buffer`] and
//! [`Outbox::send`] pairs, and [`Outbox::flush`]. None of them allocates, locks or fails: as on the
//! network itself, a packet that cannot be carried is dropped, and here it is also counted.

mod inbox;
mod outbox;
mod peer;
pub(crate) mod socket;
mod waker;
pub(crate) mod xdp;

use std::io;
use std::net::SocketAddr;

pub use inbox::{Batch, Inbox, MAX_BATCH};
pub use outbox::{Outbox, SendCounters};
pub use peer::Peer;
pub use socket::worker_of;
pub use waker::Waker;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use xdp::echo_frame;
pub use xdp::{Filter, FilterCounters, XdpError, XdpOptions, receive_queues};

/// The most workers on one port.
pub const MAX_WORKERS: usize = 256;

/// How to serve a port.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Port 0 takes a free one. `[::]` serves IPv4 too.
    pub address: SocketAddr,
    /// How many queues to make. On sockets, a packet goes to the one that [`worker_of`] names. Under
    /// XDP the card chooses, and this must equal [`receive_queues`].
    pub workers: usize,
    /// Serves the port through AF_XDP, or fails. Only packets of connections that have been
    /// [admitted](Filter::admit) then arrive from that interface.
    pub xdp: Option<XdpOptions>,
}

/// How a listener's packets cross the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Io {
    /// Plain sockets.
    Sockets,
    /// AF_XDP, with one copy each way.
    XdpCopy,
    /// AF_XDP, with the card reading and writing the server's own memory.
    XdpZeroCopy,
}

impl Io {
    /// `sockets` or `xdp`, as on the command line.
    pub const fn label(self) -> &'static str {
        match self {
            Self::Sockets => "sockets",
            Self::XdpCopy | Self::XdpZeroCopy => "xdp",
        }
    }
}

impl Options {
    /// One worker on a plain socket.
    pub const fn new(address: SocketAddr) -> Self {
        Self {
            address,
            workers: 1,
            xdp: None,
        }
    }
}

/// A bound port.
#[derive(Debug)]
#[non_exhaustive]
pub struct Listener {
    /// The address really bound.
    pub address: SocketAddr,
    /// One for each worker thread.
    pub queues: Vec<Queue>,
    /// The path really in use.
    pub io: Io,
    /// Under XDP, the program's controls. It stays attached until this and every queue are dropped.
    pub filter: Option<Filter>,
}

/// One worker's share of a port.
#[derive(Debug)]
#[non_exhaustive]
pub struct Queue {
    /// The receiving half.
    pub inbox: Inbox,
    /// The sending half.
    pub outbox: Outbox,
}

/// Why a port cannot be served.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BindError {
    /// [`Options::workers`] is out of range.
    #[error("a port takes from 1 to {MAX_WORKERS} workers, not {0}")]
    Workers(usize),
    /// The kernel refused the socket.
    #[error("cannot bind UDP {address}: {cause}; choose a free port on an address of this host")]
    Socket {
        /// What was asked for.
        address: SocketAddr,
        /// What the kernel said.
        cause: io::Error,
    },
    /// XDP was asked for, and cannot be had.
    #[error(transparent)]
    Xdp(#[from] XdpError),
}

/// Binds a port.
pub fn bind(options: &Options) -> Result<Listener, BindError> {
    if !(1..=MAX_WORKERS).contains(&options.workers) {
        return Err(BindError::Workers(options.workers));
    }
    let address = options.address;
    let mut listener = bind_sockets(address, options.workers)
        .map_err(|cause| BindError::Socket { address, cause })?;
    if let Some(xdp) = &options.xdp {
        xdp::attach(xdp, &mut listener)?;
    }
    Ok(listener)
}

fn bind_sockets(address: SocketAddr, workers: usize) -> io::Result<Listener> {
    let sockets = socket::bind_group(address, workers)?;
    let address = sockets[0].local_addr()?;
    let queue = |socket: std::net::UdpSocket| {
        Ok(Queue {
            outbox: Outbox::new(socket.try_clone()?),
            inbox: Inbox::new(socket)?,
        })
    };
    let queues = sockets.into_iter().map(queue).collect::<io::Result<_>>()?;
    Ok(Listener {
        address,
        queues,
        io: Io::Sockets,
        filter: None,
    })
}
