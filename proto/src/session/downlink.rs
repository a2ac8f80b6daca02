//! Packet bodies from a player server to a client.

use bytes::{Buf, BufMut};

use crate::packet::Rejection;

const STATE: u8 = 0;
const CHALLENGE: u8 = 1;
const TICKET: u8 = 2;

/// How far the server has got with a client's inputs. Counters are their low bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// World time, in microseconds.
    pub now: u32,
    /// The `sent_at` of the packet that this answers.
    pub echo: u32,
    /// The first input that is neither applied nor skipped.
    pub next_input: u16,
    /// How many inputs have been applied.
    pub applied: u16,
    /// How many packets have arrived.
    pub received: u16,
    /// How far the player's inputs trail the server's clock. The client steers it to zero.
    pub lag_ms: i16,
    /// Rises when something outside the player changes its state, which no client can predict.
    pub revision: u8,
}

/// A packet body from a player server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Downlink<'a> {
    /// The answer to inputs.
    State {
        /// How far the server has got.
        progress: Progress,
        /// A [state delta](super::apply_state_delta), then a relay ticket if one is due.
        rest: &'a [u8],
    },
    /// Asks for proof that the client receives at a new address.
    Challenge(u64),
    /// A relay ticket that did not fit behind a state.
    Ticket(&'a [u8]),
}

impl<'a> Downlink<'a> {
    /// Reads an opened body.
    #[inline]
    pub fn read(mut body: &'a [u8]) -> Result<Self, Rejection> {
        match body.try_get_u8()? {
            STATE => Ok(Self::State {
                progress: Progress {
                    now: body.try_get_u32_le()?,
                    echo: body.try_get_u32_le()?,
                    next_input: body.try_get_u16_le()?,
                    applied: body.try_get_u16_le()?,
                    received: body.try_get_u16_le()?,
                    lag_ms: body.try_get_i16_le()?,
                    revision: body.try_get_u8()?,
                },
                rest: body,
            }),
            CHALLENGE => Ok(Self::Challenge(body.try_get_u64_le()?)),
            TICKET => Ok(Self::Ticket(body)),
            _ => Err(Rejection::Malformed),
        }
    }

    /// Writes a body and returns its size. Bytes of open length are last, so a caller may give
    /// none and write them in place afterwards.
    #[inline]
    pub fn write(&self, mut out: &mut [u8]) -> usize {
        let room = out.len();
        match *self {
            Self::State { progress, rest } => {
                out.put_u8(STATE);
                out.put_u32_le(progress.now);
                out.put_u32_le(progress.echo);
                out.put_u16_le(progress.next_input);
                out.put_u16_le(progress.applied);
                out.put_u16_le(progress.received);
                out.put_i16_le(progress.lag_ms);
                out.put_u8(progress.revision);
                out.put_slice(rest);
            }
            Self::Challenge(nonce) => {
                out.put_u8(CHALLENGE);
                out.put_u64_le(nonce);
            }
            Self::Ticket(ticket) => {
                out.put_u8(TICKET);
                out.put_slice(ticket);
            }
        }
        room - out.len()
    }
}
