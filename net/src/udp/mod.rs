//! Batched UDP for servers: one port, served by one [`Queue`] for each worker thread.
//!
//! A worker's turn is [`Inbox::wait`], [`Inbox::receive`], any number of [`Outbox::buffer`] and
//! [`Outbox::send`] pairs, and [`Outbox::flush`]. None of them allocates, locks or fails: as on the
//! network itself, a packet that cannot be carried is dropped, and here it is also counted.

mod inbox;
mod outbox;
mod peer;
mod socket;
mod waker;

use std::io;
use std::net::SocketAddr;

pub use inbox::{Batch, Inbox, MAX_BATCH};
pub use outbox::{Outbox, SendCounters};
pub use peer::Peer;
pub use socket::worker_of;
pub use waker::Waker;

/// The most workers on one port.
pub const MAX_WORKERS: usize = 256;

/// How to serve a port.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Port 0 takes a free one. `[::]` serves IPv4 too.
    pub address: SocketAddr,
    /// How many queues to make. A packet goes to the one that [`worker_of`] names.
    pub workers: usize,
}

impl Options {
    /// One worker on a plain socket.
    pub const fn new(address: SocketAddr) -> Self {
        Self {
            address,
            workers: 1,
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
}

/// Binds a port.
pub fn bind(options: &Options) -> Result<Listener, BindError> {
    if !(1..=MAX_WORKERS).contains(&options.workers) {
        return Err(BindError::Workers(options.workers));
    }
    bind_sockets(options.address, options.workers).map_err(|cause| BindError::Socket {
        address: options.address,
        cause,
    })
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
    Ok(Listener { address, queues })
}
