//! Where a relay's packets go.

use std::net::SocketAddr;

pub use myriad_proto::packet::{Outlet, Packets};

/// The way back to a client, which may hold more than its socket address.
pub trait Address: Copy {
    /// The client's IP address and port.
    fn socket(&self) -> SocketAddr;
}

impl Address for SocketAddr {
    fn socket(&self) -> SocketAddr {
        *self
    }
}
