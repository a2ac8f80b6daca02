//! The sending half of a queue.

use std::net::UdpSocket;

use myriad_proto::limits::MAX_PACKET_BYTES;

use super::{Peer, socket};

/// What an [`Outbox`] has done since it was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SendCounters {
    /// Packets that the kernel took.
    pub sent: u64,
    /// Packets that it refused: a full buffer, or no route.
    pub dropped: u64,
}

/// Collects packets, written in place, and sends them in batches.
///
/// Consecutive packets to one peer that have one size (the last may be shorter) cross the kernel as
/// a single packet, by UDP segmentation offload.
#[derive(Debug)]
pub struct Outbox {
    socket: socket::Sender,
}

impl Outbox {
    pub(super) fn new(socket: UdpSocket) -> Self {
        Self {
            socket: socket::Sender::new(socket),
        }
    }

    /// Where to write the next packet. It holds stale bytes, and is the same until [`Outbox::send`]
    /// or [`Outbox::flush`].
    #[inline]
    pub fn buffer(&mut self) -> &mut [u8; MAX_PACKET_BYTES] {
        self.socket.buffer()
    }

    /// Queues the first `bytes` of [`Outbox::buffer`]. A full outbox flushes itself.
    #[inline]
    pub fn send(&mut self, bytes: usize, to: &Peer) {
        assert!(bytes <= MAX_PACKET_BYTES);
        self.socket.send(bytes, to);
    }

    /// Hands everything queued to the kernel, without blocking.
    pub fn flush(&mut self) {
        self.socket.flush();
    }

    /// The totals so far.
    pub fn counters(&self) -> SendCounters {
        self.socket.counters
    }
}
