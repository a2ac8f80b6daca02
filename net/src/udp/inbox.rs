//! The receiving half of a queue.

use std::io;
use std::net::UdpSocket;
use std::os::fd::AsRawFd;
use std::ptr::NonNull;
use std::time::Duration;

use super::{Peer, Waker, socket, xdp};

/// The most packets that one [`Inbox::receive`] takes from one source.
pub const MAX_BATCH: usize = 64;

/// A payload in a receiver's buffer, which stays untouched until that receiver is next used.
#[derive(Debug)]
pub(crate) struct Arrival {
    pub(crate) payload: NonNull<[u8]>,
    pub(crate) from: Peer,
}

// SAFETY: an arrival lives in the same `Inbox` as the heap buffer that it points into.
unsafe impl Send for Arrival {}

/// Receives packets in batches.
#[derive(Debug)]
pub struct Inbox {
    socket: socket::Receiver,
    pub(super) xdp: Option<xdp::Receiver>,
    arrivals: Vec<Arrival>,
    waker: Waker,
}

impl Inbox {
    pub(super) fn new(socket: UdpSocket) -> io::Result<Self> {
        Ok(Self {
            socket: socket::Receiver::new(socket),
            xdp: None,
            arrivals: Vec::with_capacity(2 * MAX_BATCH),
            waker: Waker::new()?,
        })
    }

    /// A handle with which other threads end [`Inbox::wait`].
    pub fn waker(&self) -> Waker {
        self.waker.clone()
    }

    /// Sleeps until a packet is waiting, the waker is used, or `timeout` has passed.
    pub fn wait(&mut self, timeout: Duration) {
        let xdp = self.xdp.as_ref().map_or(-1, AsRawFd::as_raw_fd);
        self.waker.sleep([self.socket.as_raw_fd(), xdp], timeout);
    }

    /// How many packets the kernel has dropped because this inbox was full.
    pub fn overflows(&self) -> u64 {
        self.socket.overflows() + self.xdp.as_ref().map_or(0, xdp::Receiver::overflows)
    }

    /// Takes the packets that are waiting, without blocking. One that is too long arrives cut to a
    /// size above [`MAX_PACKET_BYTES`](myriad_proto::limits::MAX_PACKET_BYTES), for its reader to refuse.
    pub fn receive(&mut self) -> Batch<'_> {
        self.arrivals.clear();
        if let Some(xdp) = &mut self.xdp {
            xdp.receive(&mut self.arrivals);
        }
        // Under XDP, the socket serves what the program passed to the kernel.
        self.socket.receive(&mut self.arrivals);
        Batch(self.arrivals.iter())
    }
}

/// Received packets, each with its sender. They may be opened in place.
#[derive(Debug)]
pub struct Batch<'a>(std::slice::Iter<'a, Arrival>);

impl Batch<'_> {
    /// The packets that have yet to be taken.
    #[inline]
    pub fn peek(&self) -> impl Iterator<Item = &[u8]> {
        // SAFETY: none of these has been handed out, nor can be while the batch is borrowed.
        self.0
            .clone()
            .map(|arrival| unsafe { arrival.payload.as_ref() })
    }
}

impl<'a> Iterator for Batch<'a> {
    type Item = (&'a mut [u8], &'a Peer);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let arrival = self.0.next()?;
        // SAFETY: payloads don't overlap, each is handed out once, and the inbox that owns their
        // memory is borrowed mutably for `'a`.
        Some((unsafe { &mut *arrival.payload.as_ptr() }, &arrival.from))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl ExactSizeIterator for Batch<'_> {}
