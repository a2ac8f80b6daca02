//! The clear header that starts every UDP packet. The XDP program reads it too.

use bytes::{Buf, BufMut};

use super::Rejection;
use crate::ConnectionId;
use crate::limits::MAX_PACKET_BYTES;

/// The first byte of every packet.
pub const VERSION: u8 = 1;

/// The second byte of a packet that a [`Channel`](super::Channel) sealed.
pub const KIND_SEALED: u8 = 0;

/// Version, kind, connection id and sequence number, little-endian.
pub const HEADER_BYTES: usize = 14;

/// A packet's header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// What follows. Player servers take only [`KIND_SEALED`].
    pub kind: u8,
    /// Whose packet it is.
    pub connection: ConnectionId,
    /// The low 32 bits of the sequence number.
    pub sequence: u32,
}

impl Header {
    /// Reads the start of a whole packet, and checks its size and version.
    #[inline]
    pub fn read(mut packet: &[u8]) -> Result<Self, Rejection> {
        if !(HEADER_BYTES..=MAX_PACKET_BYTES).contains(&packet.len()) {
            return Err(Rejection::Malformed);
        }
        if packet.get_u8() != VERSION {
            return Err(Rejection::Version);
        }
        Ok(Self {
            kind: packet.get_u8(),
            connection: ConnectionId(packet.get_u64_le()),
            sequence: packet.get_u32_le(),
        })
    }

    /// Writes to the start of `packet`.
    #[inline]
    pub fn write(self, mut packet: &mut [u8]) {
        packet.put_u8(VERSION);
        packet.put_u8(self.kind);
        packet.put_u64_le(self.connection.0);
        packet.put_u32_le(self.sequence);
    }
}
