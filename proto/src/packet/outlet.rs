//! Where a core's packets go.

use std::net::SocketAddr;

use crate::limits::MAX_PACKET_BYTES;

/// Takes packets that are written in place.
pub trait Outlet<A> {
    /// Where to write the next packet. It is the same until [`Outlet::send`].
    fn buffer(&mut self) -> &mut [u8; MAX_PACKET_BYTES];

    /// Sends the first `bytes` of the buffer.
    fn send(&mut self, bytes: usize, to: &A);
}

/// An outlet that keeps packets in memory.
#[derive(Debug, Default)]
pub struct Packets {
    buffers: Vec<[u8; MAX_PACKET_BYTES]>,
    sent: Vec<(SocketAddr, usize)>,
}

impl Packets {
    /// Takes every packet, oldest first.
    pub fn drain(&mut self) -> impl Iterator<Item = (SocketAddr, &mut [u8])> {
        let packets = self.sent.drain(..).zip(&mut self.buffers);
        packets.map(|((to, bytes), buffer)| (to, &mut buffer[..bytes]))
    }
}

impl Outlet<SocketAddr> for Packets {
    fn buffer(&mut self) -> &mut [u8; MAX_PACKET_BYTES] {
        if self.buffers.len() == self.sent.len() {
            self.buffers.push([0; MAX_PACKET_BYTES]);
        }
        &mut self.buffers[self.sent.len()]
    }

    fn send(&mut self, bytes: usize, to: &SocketAddr) {
        self.sent.push((*to, bytes));
    }
}
