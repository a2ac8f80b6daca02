//! Seals and opens packets as a peer that holds the real keys.

use myriad_proto::ConnectionId;
use myriad_proto::limits::MAX_PACKET_BYTES;
use myriad_proto::packet::{Channel, Header, MAX_BODY_BYTES, Secret};
use myriad_proto::snapshot::datagram::{Handshake, KIND_HANDSHAKE, agree};
use myriad_proto::ticket::Checker;

use crate::cluster::SECRET;

/// Seals as much of `body` as a packet holds.
pub(crate) fn seal(channel: &mut Channel, body: &[u8]) -> Vec<u8> {
    let body = &body[..body.len().min(MAX_BODY_BYTES)];
    let mut packet = vec![0; MAX_PACKET_BYTES];
    Channel::body_of(&mut packet)[..body.len()].copy_from_slice(body);
    let bytes = channel.seal(&mut packet, body.len());
    packet.truncate(bytes);
    packet
}

pub(crate) fn open(channel: &mut Channel, packet: &[u8]) -> Option<Vec<u8>> {
    Some(channel.open(&mut packet.to_vec()).ok()?.body.to_vec())
}

/// A copy of `packet`, with the bit flipped that `payload` numbers.
pub(crate) fn replay(packet: &[u8], payload: &[u8]) -> Vec<u8> {
    let mut packet = packet.to_vec();
    if let Some(bit) = payload.first_chunk().map(|&bit| u16::from_le_bytes(bit))
        && let Some(byte) = packet.get_mut(usize::from(bit / 8))
    {
        *byte ^= 1 << (bit % 8);
    }
    packet
}

/// The connection and its secret, if `packet` is the last of a viewer's handshake with a relay.
pub(crate) fn overhear(packet: &[u8]) -> Option<(ConnectionId, Secret)> {
    let header = Header::read(packet).ok()?;
    match Handshake::read(packet) {
        Ok(Handshake::Hello {
            random,
            answer: Some((cookie, _)),
            ticket,
        }) if header.kind == KIND_HANDSHAKE => {
            let (secret, _) = agree(&Checker::new(&SECRET).secret_of(ticket), &random, &cookie);
            Some((header.connection, secret))
        }
        _ => None,
    }
}
