//! Packet bodies from a client to its player server.

use bytes::{Buf, BufMut};

use super::MAX_INPUTS_PER_PACKET;
use crate::Position;
use crate::fields::Value;
use crate::packet::Rejection;

/// The size of what a client tells its server about the view that it wants.
pub const WISH_BYTES: usize = 8;

const INPUTS: u8 = 0;
const WATCH: u8 = 1;
const RESPONSE: u8 = 2;
const AUDITED_INPUTS: u8 = 3;

/// What a client reports in every packet that expects a reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// The newest version of the deep state that it holds; zero for none.
    pub state_version: u32,
    /// Its own clock, in microseconds. The reply echoes it.
    pub sent_at: u32,
    /// The newest server time that it has seen, plus how long ago it saw it.
    pub echo: u32,
    /// The view that it wants, which only the ticket issuer reads.
    pub wish: [u8; WISH_BYTES],
    /// Whether a player is recording, and wants each [`Stretch`](super::Stretch) and
    /// [`Verdict`](super::Verdict). It travels in the body's type.
    pub audit: bool,
}

impl Status {
    fn read(body: &mut &[u8], audit: bool) -> Result<Self, Rejection> {
        let mut status = Self {
            state_version: body.try_get_u32_le()?,
            sent_at: body.try_get_u32_le()?,
            echo: body.try_get_u32_le()?,
            wish: [0; WISH_BYTES],
            audit,
        };
        body.try_copy_to_slice(&mut status.wish)?;
        Ok(status)
    }

    fn write(&self, out: &mut &mut [u8]) {
        out.put_u32_le(self.state_version);
        out.put_u32_le(self.sent_at);
        out.put_u32_le(self.echo);
        out.put_slice(&self.wish);
    }
}

/// Which inputs a packet holds. Numbers are their low 16 bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InputRange {
    /// The number after the newest input that the client has made.
    pub head: u16,
    /// The number after the newest input in this packet.
    pub end: u16,
    /// How many inputs there are. None makes the packet a keep-alive.
    pub count: u8,
}

/// A packet body from a client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Uplink<'a> {
    /// A player's inputs.
    Inputs {
        /// The client's status.
        status: Status,
        /// Which inputs follow.
        range: InputRange,
        /// The inputs, as an [`InputChain`](super::InputChain).
        chain: &'a [u8],
    },
    /// Where a spectator wants to look from.
    Watch {
        /// The client's status.
        status: Status,
        /// The camera.
        position: Position,
    },
    /// Proves that the client receives at the address that it sends from.
    Response(u64),
}

impl<'a> Uplink<'a> {
    /// Reads an opened body.
    #[inline]
    pub fn read(mut body: &'a [u8]) -> Result<Self, Rejection> {
        match body.try_get_u8()? {
            kind @ (INPUTS | AUDITED_INPUTS) => {
                let status = Status::read(&mut body, kind == AUDITED_INPUTS)?;
                let range = InputRange {
                    head: body.try_get_u16_le()?,
                    end: body.try_get_u16_le()?,
                    count: body.try_get_u8()?,
                };
                if usize::from(range.count) > MAX_INPUTS_PER_PACKET {
                    return Err(Rejection::Malformed);
                }
                Ok(Self::Inputs {
                    status,
                    range,
                    chain: body,
                })
            }
            WATCH => Ok(Self::Watch {
                status: Status::read(&mut body, false)?,
                position: Position::unpack(body).ok_or(Rejection::Malformed)?,
            }),
            RESPONSE => Ok(Self::Response(body.try_get_u64_le()?)),
            _ => Err(Rejection::Malformed),
        }
    }

    /// Writes a body and returns its size. The chain is last, so a caller may give an empty one
    /// and write the real one in place after it.
    #[inline]
    pub fn write(&self, mut out: &mut [u8]) -> usize {
        let room = out.len();
        match *self {
            Self::Inputs {
                status,
                range,
                chain,
            } => {
                out.put_u8(if status.audit { AUDITED_INPUTS } else { INPUTS });
                status.write(&mut out);
                out.put_u16_le(range.head);
                out.put_u16_le(range.end);
                out.put_u8(range.count);
                out.put_slice(chain);
            }
            Self::Watch { status, position } => {
                out.put_u8(WATCH);
                status.write(&mut out);
                position.pack(out);
                out = &mut out[Position::BYTES..];
            }
            Self::Response(nonce) => {
                out.put_u8(RESPONSE);
                out.put_u64_le(nonce);
            }
        }
        room - out.len()
    }
}
