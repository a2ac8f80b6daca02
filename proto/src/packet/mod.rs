//! Sealed UDP packets: the header, keys, sequence numbers and the replay window.
//!
//! A player server and a relay each hold one [`Channel`] a client.

mod channel;
mod header;
mod outlet;
mod replay_window;
mod secret;

#[doc(hidden)]
pub use channel::{Channel, FIRST_SEQUENCE, MAX_BODY_BYTES, OVERHEAD_BYTES, Opened, Side};
#[doc(hidden)]
pub use header::{HEADER_BYTES, Header, KIND_SEALED, VERSION};
#[doc(hidden)]
pub use outlet::{Outlet, Packets};
pub use secret::Secret;

/// The size on the network of a packet to or from `peer`: its payload, and its IP and UDP headers.
#[inline]
#[doc(hidden)]
pub const fn wire_bytes(peer: std::net::SocketAddr, payload: usize) -> u64 {
    (payload + if peer.is_ipv4() { 28 } else { 48 }) as u64
}

/// Why a packet was dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[doc(hidden)]
pub enum Rejection {
    /// Too short, too long, or not in the format.
    #[error("malformed packet")]
    Malformed,
    /// Another version of the protocol.
    #[error("packet of another protocol version")]
    Version,
    /// No connection has its id.
    #[error("packet for an unknown connection")]
    UnknownConnection,
    /// Seen before, or too old to tell.
    #[error("replayed packet")]
    Replayed,
    /// Not sealed with the connection's key.
    #[error("packet failed authentication")]
    Forged,
}

impl Rejection {
    /// Every rejection, in the order of `as usize`, for tables of counters.
    pub const ALL: [Self; 5] = [
        Self::Malformed,
        Self::Version,
        Self::UnknownConnection,
        Self::Replayed,
        Self::Forged,
    ];

    /// Its label in metrics.
    pub const fn label(self) -> &'static str {
        match self {
            Self::Malformed => "malformed",
            Self::Version => "version",
            Self::UnknownConnection => "unknown_connection",
            Self::Replayed => "replayed",
            Self::Forged => "forged",
        }
    }
}

impl From<bytes::TryGetError> for Rejection {
    fn from(_: bytes::TryGetError) -> Self {
        Self::Malformed
    }
}

/// The number nearest to `near` whose low `bits` bits are `short`.
///
/// Counters are 64 bits wide everywhere but on the wire; this is the way back.
#[inline]
#[doc(hidden)]
pub fn widen(short: u64, bits: u32, near: u64) -> u64 {
    let spare_bits = 64 - bits;
    let ahead = (short.wrapping_sub(near) << spare_bits) as i64 >> spare_bits;
    near.checked_add_signed(ahead).unwrap_or(short)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_counter_widens_across_its_wrap_in_both_directions() {
        assert_eq!(widen(2, 16, 0x1_fffe), 0x2_0002);
        assert_eq!(widen(0xfffe, 16, 0x2_0002), 0x1_fffe);
        assert_eq!(widen(0xfffe, 16, 1), 0xfffe);
    }
}
