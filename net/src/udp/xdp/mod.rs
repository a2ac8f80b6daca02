//! AF_XDP behind the same queues as plain sockets.
//!
//! The sockets stay bound: they reserve the port, serve what the program passes to the kernel, and
//! send to peers whose next hop is unknown.

mod error;
mod frame;
#[cfg_attr(not(feature = "xdp"), path = "no_program.rs")]
mod program;
mod receiver;
mod ring;
mod sender;
#[cfg_attr(not(feature = "xdp"), allow(dead_code))]
mod shared;
pub(crate) mod xsk;

use std::net::SocketAddr;
use std::sync::Arc;

use myriad_proto::ConnectionId;

pub use error::XdpError;
pub(crate) use frame::Hop;
#[cfg(feature = "fuzzing")]
pub use frame::echo_frame;
pub(super) use receiver::Receiver;
pub(super) use sender::Sender;

use super::{Io, Listener};
use crate::interface::Interface;
use error::Step;
use program::Program;

/// How to use XDP.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct XdpOptions {
    /// The network interface that players' packets arrive on.
    pub interface: String,
    /// Runs the program in the kernel's generic layer, for a driver that has no XDP. It is slower.
    pub generic: bool,
    /// The most connections that can be admitted at once.
    pub max_connections: u32,
    /// The rate above which a connection's packets are dropped.
    pub packets_per_second: u32,
    /// How many packets may come at once, as they do after a stall.
    pub burst_packets: u32,
}

impl XdpOptions {
    /// Native XDP, with limits several times what a client at 128 Hz needs.
    pub fn new(interface: impl Into<String>) -> Self {
        Self {
            interface: interface.into(),
            generic: false,
            max_connections: 65_536,
            packets_per_second: 500,
            burst_packets: 256,
        }
    }
}

/// What the XDP program has done with packets for the server's port.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FilterCounters {
    /// Handed to a worker through AF_XDP.
    pub redirected: u64,
    /// Left to the ordinary socket: the queue has no worker, or the card stripped a VLAN tag.
    pub passed: u64,
    /// Dropped for a wrong size, version or kind.
    pub malformed: u64,
    /// Dropped because no such connection is admitted.
    pub unknown_connection: u64,
    /// Dropped because the connection sends too fast.
    pub over_rate: u64,
}

/// Controls the attached XDP program. Each call is a system call: not for every packet.
#[derive(Clone, Debug)]
pub struct Filter(Arc<Program>);

impl Filter {
    /// Lets a connection's packets through.
    pub fn admit(&self, connection: ConnectionId) -> Result<(), XdpError> {
        self.0.admit(connection)
    }

    /// Gives an admitted connection's address a rate limit of its own, so that a stranger who has
    /// seen its id cannot crowd it out.
    pub fn prefer(&self, connection: ConnectionId, address: SocketAddr) {
        self.0.prefer(connection, address);
    }

    /// Drops a connection's packets from now on.
    pub fn expel(&self, connection: ConnectionId) {
        self.0.expel(connection);
    }

    /// The totals so far.
    pub fn counters(&self) -> FilterCounters {
        self.0.counters()
    }
}

fn find(name: &str) -> Result<Interface, XdpError> {
    Interface::find(name).map_err(|_| XdpError::NoInterface(name.to_owned()))
}

/// How many receive queues an interface has. XDP needs a worker for each.
pub fn receive_queues(interface: &str) -> Result<usize, XdpError> {
    Ok(find(interface)?.receive_queues())
}

/// Puts an AF_XDP socket beside each of the listener's plain ones, and then attaches the program.
pub(super) fn attach(options: &XdpOptions, listener: &mut Listener) -> Result<(), XdpError> {
    let interface = find(&options.interface)?;
    let name = || interface.name.clone();
    let (queues, workers) = (interface.receive_queues(), listener.queues.len());
    if queues != workers {
        let interface = name();
        return Err(XdpError::Queues {
            interface,
            queues,
            workers,
        });
    }
    let bound = listener.address.ip().to_canonical();
    let mut addresses = interface
        .served_addresses()
        .map_err(|cause| Step::Addresses.failed(&interface.name, &cause))?;
    addresses.retain(|&(ip, _)| {
        ip == bound || bound.is_unspecified() && (bound.is_ipv6() || ip.is_ipv4())
    });
    if addresses.is_empty() {
        let interface = name();
        return Err(XdpError::Address {
            interface,
            address: bound,
        });
    }

    let mut program = Program::load(options, listener.address.port(), &addresses, queues)?;
    let open = |queue| xsk::open(interface.index, queue, options.generic);
    let sockets: Vec<_> = (0..queues as u32)
        .map(open)
        .collect::<Result<_, _>>()
        .map_err(|cause| Step::Socket.failed(&interface.name, &cause))?;
    program.attach(
        options,
        interface.index,
        sockets.iter().map(|parts| &*parts.xsk),
    )?;

    let filter = Filter(Arc::new(program));
    let is_zero_copy = sockets.iter().all(|parts| parts.xsk.is_zero_copy());
    listener.io = if is_zero_copy {
        Io::XdpZeroCopy
    } else {
        Io::XdpCopy
    };
    for (queue, parts) in listener.queues.iter_mut().zip(sockets) {
        let port = listener.address.port();
        let sender = Sender::new(parts.xsk.clone(), parts.transmit, parts.completion, port);
        queue.outbox.xdp = Some(sender);
        queue.inbox.xdp = Some(Receiver::new(
            parts.xsk,
            parts.receive,
            parts.fill,
            filter.clone(),
        ));
    }
    listener.filter = Some(filter);
    Ok(())
}
