//! Seals and opens one connection's packets.

use ring::aead::{Aad, LessSafeKey, Nonce};

use super::replay_window::{ReplayWindow, WINDOW};
use super::{HEADER_BYTES, Header, KIND_SEALED, Rejection, Secret, widen};
use crate::ConnectionId;
use crate::limits::MAX_PACKET_BYTES;

const TAG_BYTES: usize = 16;

/// What sealing adds to a body: the header and the tag.
pub const OVERHEAD_BYTES: usize = HEADER_BYTES + TAG_BYTES;

/// The largest body.
pub const MAX_BODY_BYTES: usize = MAX_PACKET_BYTES - OVERHEAD_BYTES;

/// Each key seals 2^18 packets, which is 44 minutes at 100 Hz. The sequence number says which key,
/// so rotation needs no messages.
const GENERATION_BITS: u32 = 18;

/// Sequence numbers start just below the wrap of their wire form, which is also a change of key.
/// Every connection then crosses both within seconds, and a fault there cannot stay hidden.
pub const FIRST_SEQUENCE: u64 = (1 << 32) - 200;

/// Which end of a connection this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The game client.
    Client,
    /// A player server or a relay.
    Server,
}

/// One direction's key, for one generation of sequence numbers.
#[derive(Debug)]
struct Key {
    generation: u64,
    aead: LessSafeKey,
    /// Only the next secret is kept, so a stolen key opens no earlier traffic.
    next: Secret,
}

impl Key {
    fn new(generation: u64, secret: &Secret) -> Self {
        Self {
            generation,
            aead: secret.key(),
            next: secret.derive(&[b"next"]),
        }
    }

    #[cold]
    fn successor(&self) -> Self {
        Self::new(self.generation + 1, &self.next)
    }
}

#[inline]
fn nonce(sequence: u64) -> Nonce {
    let mut nonce = [0; 12];
    nonce[..8].copy_from_slice(&sequence.to_le_bytes());
    Nonce::assume_unique_for_key(nonce)
}

/// A genuine packet, seen for the first time.
#[derive(Debug)]
pub struct Opened<'a> {
    /// Its full sequence number.
    pub sequence: u64,
    /// Whether no later packet has been opened.
    pub is_newest: bool,
    /// What was sealed.
    pub body: &'a [u8],
}

/// Both directions of one connection.
#[derive(Debug)]
pub struct Channel {
    connection: ConnectionId,
    next_sequence: u64,
    window: ReplayWindow,
    sealing: Key,
    opening: Key,
    /// Around a rotation, the opening key on the other side of it.
    neighbour: Option<Box<Key>>,
}

impl Channel {
    /// Derives both directions' keys. A secret must serve one connection only: nonces restart.
    pub fn new(connection: ConnectionId, secret: &Secret, side: Side) -> Self {
        let key =
            |label: &[u8]| Key::new(FIRST_SEQUENCE >> GENERATION_BITS, &secret.derive(&[label]));
        let (sealing, opening) = match side {
            Side::Client => (key(b"up"), key(b"down")),
            Side::Server => (key(b"down"), key(b"up")),
        };
        Self {
            connection,
            next_sequence: FIRST_SEQUENCE,
            window: ReplayWindow::starting_at(FIRST_SEQUENCE),
            sealing,
            opening,
            neighbour: None,
        }
    }

    /// The id in this connection's headers.
    pub const fn connection(&self) -> ConnectionId {
        self.connection
    }

    /// The sequence number that the next sealed packet gets.
    pub const fn next_sequence(&self) -> u64 {
        self.next_sequence
    }

    /// The part of a packet buffer in which to write a body.
    #[inline]
    pub fn body_of(packet: &mut [u8]) -> &mut [u8] {
        let end = packet.len().min(MAX_PACKET_BYTES) - TAG_BYTES;
        &mut packet[HEADER_BYTES..end]
    }

    /// Seals in place the `body_bytes` written to [`Channel::body_of`]. Returns the packet's size.
    #[inline]
    pub fn seal(&mut self, packet: &mut [u8], body_bytes: usize) -> usize {
        assert!(body_bytes <= MAX_BODY_BYTES);
        let sequence = self.next_sequence;
        self.next_sequence += 1;
        if sequence >> GENERATION_BITS != self.sealing.generation {
            self.sealing = self.sealing.successor();
        }
        let (header, rest) = packet.split_at_mut(HEADER_BYTES);
        let (body, rest) = rest.split_at_mut(body_bytes);
        Header {
            kind: KIND_SEALED,
            connection: self.connection,
            sequence: sequence as u32,
        }
        .write(header);
        let tag = self
            .sealing
            .aead
            .seal_in_place_separate_tag(nonce(sequence), Aad::from(&*header), body)
            .expect("a packet is far below AES-GCM's size limit");
        rest[..TAG_BYTES].copy_from_slice(tag.as_ref());
        body_bytes + OVERHEAD_BYTES
    }

    /// Checks a whole packet and opens it in place. A rejected packet changes nothing that a later
    /// one depends on.
    #[inline]
    pub fn open<'a>(&mut self, packet: &'a mut [u8]) -> Result<Opened<'a>, Rejection> {
        let header = Header::read(packet)?;
        if header.kind != KIND_SEALED || packet.len() < OVERHEAD_BYTES {
            return Err(Rejection::Malformed);
        }
        if header.connection != self.connection {
            return Err(Rejection::UnknownConnection);
        }
        let sequence = widen(header.sequence.into(), 32, self.window.newest());
        if !self.window.is_fresh(sequence) {
            return Err(Rejection::Replayed);
        }
        let (clear, sealed) = packet.split_at_mut(HEADER_BYTES);
        let body = self
            .key_for(sequence >> GENERATION_BITS)?
            .open_in_place(nonce(sequence), Aad::from(&*clear), sealed)
            .map_err(|_| Rejection::Forged)?;
        let is_newest = sequence > self.window.newest();
        self.window.accept(sequence);
        if self.neighbour.is_some() {
            self.retire_keys();
        }
        Ok(Opened {
            sequence,
            is_newest,
            body,
        })
    }

    #[inline]
    fn key_for(&mut self, generation: u64) -> Result<&LessSafeKey, Rejection> {
        if generation == self.opening.generation {
            return Ok(&self.opening.aead);
        }
        if generation == self.opening.generation + 1 && self.neighbour.is_none() {
            self.neighbour = Some(Box::new(self.opening.successor()));
        }
        match &self.neighbour {
            Some(key) if key.generation == generation => Ok(&key.aead),
            _ => Err(Rejection::Forged),
        }
    }

    /// Moves on to the next key once it has opened a packet, and forgets the one before once the
    /// replay window has left it behind.
    #[cold]
    fn retire_keys(&mut self) {
        let newest = self.window.newest();
        let Some(neighbour) = &mut self.neighbour else {
            return;
        };
        if neighbour.generation == newest >> GENERATION_BITS {
            std::mem::swap(&mut self.opening, neighbour);
        }
        if neighbour.generation < (newest - WINDOW) >> GENERATION_BITS {
            self.neighbour = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair() -> (Channel, Channel) {
        let channel = |side| Channel::new(ConnectionId(9), &Secret([7; 32]), side);
        (channel(Side::Client), channel(Side::Server))
    }

    fn sealed(channel: &mut Channel, body: &[u8]) -> Vec<u8> {
        let mut packet = vec![0; body.len() + OVERHEAD_BYTES];
        Channel::body_of(&mut packet).copy_from_slice(body);
        assert_eq!(channel.seal(&mut packet, body.len()), packet.len());
        packet
    }

    #[test]
    fn reordered_packets_open_once_across_the_wrap_and_two_changes_of_key() {
        let (mut client, mut server) = pair();
        for batch in 0..4200u64 {
            let packets: Vec<_> = (0..63).map(|_| sealed(&mut client, b"hi")).collect();
            for (index, packet) in packets.iter().enumerate().rev().step_by(31) {
                let mut copy = packet.clone();
                let opened = server.open(&mut copy).unwrap();
                assert_eq!(opened.sequence, FIRST_SEQUENCE + batch * 63 + index as u64);
                assert_eq!((opened.body, opened.is_newest), (&b"hi"[..], index == 62));
                assert_eq!(
                    server.open(&mut packet.clone()).unwrap_err(),
                    Rejection::Replayed
                );
            }
        }
        assert_eq!(
            server.opening.generation,
            (FIRST_SEQUENCE >> GENERATION_BITS) + 2
        );
        assert!(server.neighbour.is_none());
    }

    #[test]
    fn any_flipped_bit_or_a_reflection_is_refused_and_the_original_still_opens() {
        let (mut client, mut server) = pair();
        let mut packet = sealed(&mut client, b"hello");
        for bit in 0..packet.len() * 8 {
            let mut changed = packet.clone();
            changed[bit / 8] ^= 1 << (bit % 8);
            assert!(server.open(&mut changed).is_err(), "bit {bit}");
        }
        assert_eq!(
            client.open(&mut packet.clone()).unwrap_err(),
            Rejection::Forged
        );
        assert_eq!(server.open(&mut packet).unwrap().body, b"hello");
    }
}
