//! Batched packet I/O over sockets or AF_XDP, and QUIC set-up, for Myriad.

mod clock;

pub use clock::world_time;
