//! The other end of a packet.

use std::net::{IpAddr, SocketAddr};

use super::xdp::Hop;

/// An address, and the way back to it.
///
/// A reply to the peer that a packet came with leaves from the local address that the packet was
/// sent to, and under XDP goes to the next hop that the packet came from. For a peer made from
/// a bare address, the kernel chooses both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peer {
    /// An IPv4 peer's is always [`SocketAddr::V4`], on a dual-stack port too.
    pub address: SocketAddr,
    pub(crate) local: Option<IpAddr>,
    pub(crate) hop: Option<Hop>,
}

impl From<SocketAddr> for Peer {
    #[inline]
    fn from(address: SocketAddr) -> Self {
        Self {
            address,
            local: None,
            hop: None,
        }
    }
}
