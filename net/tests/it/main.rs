//! The public API, on real sockets.

mod keys;
mod quic;
#[cfg(target_os = "linux")]
mod sockets;
#[cfg(all(target_os = "linux", feature = "xdp"))]
mod veth;
