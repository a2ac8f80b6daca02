//! The other end of a packet.

use std::net::{IpAddr, SocketAddr};

/// An address, and the way back to it.
///
/// A reply to the peer that a packet came with leaves from the local address that the packet was
/// sent to. For a peer made from a bare address, the kernel chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peer {
    /// An IPv4 peer's is always [`SocketAddr::V4`], on a dual-stack port too.
    pub address: SocketAddr,
    pub(crate) local: Option<IpAddr>,
}

impl From<SocketAddr> for Peer {
    #[inline]
    fn from(address: SocketAddr) -> Self {
        Self {
            address,
            local: None,
        }
    }
}
