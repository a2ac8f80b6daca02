//! Batched packet I/O over sockets or AF_XDP, and TLS and QUIC set-up, for Myriad.
//!
//! It is internal to Myriad: any release may change its API.
//!
//! [`quic`], [`tls`] and [`world_time`] are portable. [`udp`] is for servers, and needs Linux.
//! Nothing here opens a packet or knows what a player is.
//!
//! ```
//! use std::time::Duration;
//! use myriad_net::udp;
//!
//! let mut listener = udp::bind(&udp::Options::new("127.0.0.1:0".parse()?))?;
//! let queue = &mut listener.queues[0];
//!
//! // One turn of an echo server.
//! queue.inbox.wait(Duration::from_millis(1));
//! for (packet, from) in queue.inbox.receive() {
//!     queue.outbox.buffer()[..packet.len()].copy_from_slice(packet);
//!     queue.outbox.send(packet.len(), from);
//! }
//! queue.outbox.flush();
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![doc(hidden)]
#![allow(unsafe_code, reason = "this crate is the boundary to the kernel")]

mod clock;
#[cfg(target_os = "linux")]
pub mod doctor;
#[cfg(target_os = "linux")]
mod interface;
#[cfg(target_os = "linux")]
mod netlink;
mod prefetch;
pub mod quic;
pub mod refusal;
mod reminder;
#[cfg(target_os = "linux")]
mod sys;
#[cfg(target_os = "linux")]
pub mod testbed;
#[cfg(target_os = "linux")]
pub mod thread;
pub mod tls;
#[cfg(target_os = "linux")]
pub mod udp;

pub use clock::world_time;
pub use prefetch::{prefetch, prefetch_bytes};
pub use reminder::Reminder;
