//! The driver, with the SDK's core as its client, on real sockets.

mod actors;
mod allocations;
mod harness;
mod sockets;
mod versions;
#[cfg(feature = "xdp")]
mod xdp;
