//! The sending half of a queue.

use std::net::UdpSocket;

use myriad_proto::limits::MAX_PACKET_BYTES;
use myriad_proto::packet::Outlet;

use super::{Peer, socket, xdp};

/// What an [`Outbox`] has done since it was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SendCounters {
    /// Packets that the socket took.
    pub sent: u64,
    /// Packets that it refused: a full buffer, or no route.
    pub dropped: u64,
    /// Packets that went through AF_XDP instead.
    pub sent_by_xdp: u64,
}

/// Collects packets, written in place, and sends them in batches.
///
/// On a socket, consecutive packets to one peer that have one size (the last may be shorter) cross the kernel as
/// a single packet, by UDP segmentation offload.
#[derive(Debug)]
pub struct Outbox {
    socket: socket::Sender,
    pub(super) xdp: Option<xdp::Sender>,
}

impl Outbox {
    pub(super) fn new(socket: UdpSocket) -> Self {
        Self {
            socket: socket::Sender::new(socket),
            xdp: None,
        }
    }

    /// Where to write the next packet. It holds stale bytes, and is the same until [`Outbox::send`]
    /// or [`Outbox::flush`].
    #[inline]
    pub fn buffer(&mut self) -> &mut [u8; MAX_PACKET_BYTES] {
        match self.xdp.as_mut().and_then(xdp::Sender::buffer) {
            Some(frame) => frame,
            None => self.socket.buffer(),
        }
    }

    /// Queues the first `bytes` of [`Outbox::buffer`]. A full outbox flushes itself.
    #[inline]
    pub fn send(&mut self, bytes: usize, to: &Peer) {
        assert!(bytes <= MAX_PACKET_BYTES);
        if let Some(xdp) = &mut self.xdp {
            if xdp.send(bytes, to) {
                return;
            }
            // Only the kernel knows the way to this peer.
            if let Some(frame) = xdp.buffer() {
                self.socket.buffer()[..bytes].copy_from_slice(&frame[..bytes]);
            }
        }
        self.socket.send(bytes, to);
    }

    /// Hands everything queued to the kernel, without blocking.
    pub fn flush(&mut self) {
        if let Some(xdp) = &mut self.xdp {
            xdp.flush();
        }
        self.socket.flush();
    }

    /// The totals so far.
    pub fn counters(&self) -> SendCounters {
        SendCounters {
            sent_by_xdp: self.xdp.as_ref().map_or(0, |xdp| xdp.sent),
            ..self.socket.counters
        }
    }
}

impl Outlet<Peer> for Outbox {
    #[inline]
    fn buffer(&mut self) -> &mut [u8; MAX_PACKET_BYTES] {
        self.buffer()
    }

    #[inline]
    fn send(&mut self, bytes: usize, to: &Peer) {
        self.send(bytes, to);
    }
}
