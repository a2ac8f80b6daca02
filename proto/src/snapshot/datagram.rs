//! The UDP packets between a client and a relay.
//!
//! A [`Handshake`] travels in the clear. Everything after it is sealed by a
//! [`Channel`](crate::packet::Channel): [`Report`]s go up and [`Downlink`]s come down.

use serde::{Deserialize, Serialize};

use super::chunk::split_chunk;
use super::{Origin, TileId};
use crate::packet::{HEADER_BYTES, Header, OVERHEAD_BYTES, Rejection, Secret};
use crate::{Aim, ConnectionId, Tick};

/// The second byte of a packet that holds a [`Handshake`].
pub const KIND_HANDSHAKE: u8 = 1;

/// The most lanes that one report asks to have repaired.
pub const MAX_REPAIRS: usize = 64;

/// Ticks on the wire are below this, which is 69,000 years at 128 Hz.
const TICK_LIMIT: u64 = 1 << 48;

/// Bytes that cannot start a chunk, and so mean something else between chunks.
const END: u8 = 0;
const MARK: u8 = 1;

/// After a mark, says that its number is in the next four bytes.
const LONG: u8 = u8::MAX;

/// Sixteen bytes that nobody else can guess.
pub type Random = [u8; 16];

/// A packet outside any connection. No reply is larger than its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Handshake<'a> {
    /// A client asks for a view: first without an answer, to be given a cookie.
    Hello {
        /// The client's part in the keys.
        random: Random,
        /// The relay's cookie, and the proof that the client holds the ticket's secret.
        answer: Option<(Random, Random)>,
        /// The sealed ticket.
        ticket: &'a [u8],
    },
    /// The relay's part in the keys. Its return proves the client's address.
    Cookie(Random),
    /// A client measures its round trip to a site.
    Ping,
    /// The reply to a ping.
    Pong,
}

impl<'a> Handshake<'a> {
    /// Writes a whole packet, and returns its size. `None` if it does not fit.
    pub fn write(&self, connection: ConnectionId, packet: &mut [u8]) -> Option<usize> {
        let (header, body) = packet.split_at_mut_checked(HEADER_BYTES)?;
        Header {
            kind: KIND_HANDSHAKE,
            connection,
            sequence: 0,
        }
        .write(header);
        Some(HEADER_BYTES + postcard::to_slice(self, body).ok()?.len())
    }

    /// Reads a whole packet whose header has [`KIND_HANDSHAKE`].
    pub fn read(packet: &'a [u8]) -> Result<Self, Rejection> {
        let body = packet.get(HEADER_BYTES..).ok_or(Rejection::Malformed)?;
        postcard::from_bytes(body).map_err(|_| Rejection::Malformed)
    }
}

/// A connection's secret, and the proof of it that a hello carries.
pub fn agree(ticket_secret: &Secret, random: &Random, cookie: &Random) -> (Secret, Random) {
    let secret = ticket_secret.derive(&[b"view", random, cookie]);
    let proof = random_from(&secret, &[b"proof"]);
    (secret, proof)
}

/// The first half of what `secret` derives for `context`.
pub fn random_from(secret: &Secret, context: &[&[u8]]) -> Random {
    let derived = secret.derive(context);
    std::array::from_fn(|index| derived.0[index])
}

/// What a client tells its relay, ten times a second.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report<'a> {
    /// The relay's clock in its newest packet, plus the milliseconds since that arrived.
    pub echo_ms: Option<u16>,
    /// The share of recent packets that were lost, in 256ths.
    pub loss: u8,
    /// The most that the client wants, in kilobits a second.
    pub budget_kilobits: u32,
    /// Where it aims.
    pub aim: Option<Aim>,
    /// Whether that aim is sweeping past. It then raises the cone, but not the long beam, whose
    /// tiles would be out of the aim before they arrived.
    pub turning: bool,
    /// The answer to a [`Downlink::Challenge`].
    pub path_token: Option<u64>,
    /// Whether it is leaving this relay.
    pub goodbye: bool,
    /// A newer sealed ticket, or nothing.
    pub ticket: &'a [u8],
    /// The tiles and lanes whose keyframe it lacks, at most [`MAX_REPAIRS`].
    pub repairs: Vec<(TileId, u32)>,
}

impl<'a> Report<'a> {
    /// Whether an aim has all but stopped since the frame before: it has turned less than a fifth
    /// of a degree.
    pub const fn is_settled(frame_before: Aim, aim: Aim) -> bool {
        turn(frame_before, aim) < 36
    }

    /// Whether an aim is sweeping: unsettled, and over two degrees from the last that was reported.
    pub const fn is_turning(reported: Aim, frame_before: Aim, aim: Aim) -> bool {
        !Self::is_settled(frame_before, aim) && turn(reported, aim) > 364
    }

    /// Writes a body, long enough to earn a challenge, and returns its size. `None` if it does not fit.
    pub fn write(&self, body: &mut [u8]) -> Option<usize> {
        let bytes = postcard::to_slice(self, body).ok()?.len();
        let padded = bytes.max(Downlink::CHALLENGE_PACKET_BYTES - OVERHEAD_BYTES);
        body.get_mut(bytes..padded)?.fill(0);
        Some(padded)
    }

    /// Reads a body.
    pub fn read(body: &'a [u8]) -> Result<Self, Rejection> {
        let report = postcard::from_bytes::<Self>(body).ok();
        report
            .filter(|report| report.repairs.len() <= MAX_REPAIRS)
            .ok_or(Rejection::Malformed)
    }
}

/// In 65,536ths of a turn.
const fn turn(from: Aim, to: Aim) -> u16 {
    to.yaw.wrapping_sub(from.yaw).cast_signed().unsigned_abs()
}

/// The start of a body that a relay sends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Downlink {
    /// Chunks follow.
    Snapshot {
        /// The relay's clock, in milliseconds that wrap.
        clock_ms: u16,
        /// The newest tick that the relay has, and that of each chunk until a mark says otherwise.
        tick: Tick,
        /// What the chunks' addresses are near to.
        origin: Origin,
    },
    /// The relay is alive, but has no new frame of the viewer's own cell.
    Idle {
        /// The relay's clock.
        clock_ms: u16,
    },
    /// Sent to a new address, which the relay follows once the token comes back from it.
    Challenge(u64),
}

impl Downlink {
    /// The most that one takes.
    pub const MAX_BYTES: usize = 22;

    /// The most that a sealed challenge takes. No smaller packet is answered with one.
    pub const CHALLENGE_PACKET_BYTES: usize = OVERHEAD_BYTES + 11;

    /// Writes to the start of `body`, and returns the size.
    ///
    /// # Panics
    /// If `body` is shorter than [`Downlink::MAX_BYTES`].
    #[inline]
    pub fn write(&self, body: &mut [u8]) -> usize {
        postcard::to_slice(self, body).expect("it fits").len()
    }

    /// Reads the start of a body, and returns the rest with it.
    pub fn read(body: &[u8]) -> Result<(Self, &[u8]), Rejection> {
        match postcard::take_from_bytes(body) {
            Ok((Self::Snapshot { tick, .. }, _)) if tick.0 >= TICK_LIMIT => {
                Err(Rejection::Malformed)
            }
            read => read.map_err(|_| Rejection::Malformed),
        }
    }
}

/// The most that [`write_mark`] takes.
pub const MAX_MARK_BYTES: usize = 6;

/// Says that the chunks after it are `ticks_ago` older than their packet. Returns its size.
#[inline]
pub fn write_mark(ticks_ago: u32, out: &mut [u8]) -> usize {
    if ticks_ago < LONG.into() {
        out[..2].copy_from_slice(&[MARK, ticks_ago as u8]);
        return 2;
    }
    out[..2].copy_from_slice(&[MARK, LONG]);
    out[2..MAX_MARK_BYTES].copy_from_slice(&ticks_ago.to_le_bytes());
    MAX_MARK_BYTES
}

/// The chunks after a [`Downlink::Snapshot`] of `tick`, each with its own tick.
#[inline]
pub fn dated_chunks(tick: Tick, mut bytes: &[u8]) -> impl Iterator<Item = (Tick, &[u8])> {
    let mut ticks_ago = 0;
    std::iter::from_fn(move || {
        loop {
            (ticks_ago, bytes) = match *bytes {
                [MARK, short, ref rest @ ..] if short != LONG => (short.into(), rest),
                [MARK, LONG, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
                [END | MARK, ..] => return None,
                _ => break,
            };
        }
        let dated = Tick(tick.0.checked_sub(ticks_ago.into())?);
        Some((dated, split_chunk(&mut bytes)?))
    })
}
