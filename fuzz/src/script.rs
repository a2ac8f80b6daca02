//! Reads a fuzzer's input as a series of timed steps, and writes genuine traffic in the same form.
//!
//! A step is a byte for its kind and peer, a byte for the time before it, and its payload. Steps
//! are separated by a marker and carry no length, so inserting or deleting bytes spoils only one.

use std::time::Duration;

use myriad_proto::WorldTime;

use crate::cluster::START;

const SEPARATOR: &[u8] = b"\xf7\xa5|\xc3";

/// Waits are milliseconds, but for the highest values, which outlast each of the timeouts.
const LONG_WAITS_MS: [u64; 5] = [400, 1100, 3100, 11_000, 31_000];
const FIRST_LONG_WAIT: u8 = u8::MAX - LONG_WAITS_MS.len() as u8 + 1;

/// What a payload is. Each target takes the kinds that can reach its core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Nothing: the core's timers run.
    Advance,
    /// A UDP packet as it is.
    Raw,
    /// A body to seal with the keys between client and player server.
    Session,
    /// A body to seal with the keys between client and relay.
    View,
    /// A reliable message.
    Message,
    /// A world database batch.
    Batch,
    /// A frame on a snapshot link.
    Frame,
    /// Subscriptions on a snapshot link.
    Subscriptions,
    /// A request to the world database.
    Request,
    /// A player's packed input.
    Input,
    /// Nothing: the peer's connection ends and a new one begins.
    Reconnect,
    /// A bit number: the last sealed packet comes again, with that bit flipped if it has one.
    Replay,
}

const KINDS: [Kind; 12] = {
    use Kind::*;
    [
        Advance,
        Raw,
        Session,
        View,
        Message,
        Batch,
        Frame,
        Subscriptions,
        Request,
        Input,
        Reconnect,
        Replay,
    ]
};

pub(crate) struct Step<'a> {
    pub(crate) now: WorldTime,
    pub(crate) kind: Kind,
    /// Which client, address or link it comes from, below 16.
    pub(crate) peer: usize,
    pub(crate) payload: &'a [u8],
}

/// Splits at the first separator. Without one, the second part is empty.
pub(crate) fn split(bytes: &[u8]) -> (&[u8], &[u8]) {
    match bytes
        .windows(SEPARATOR.len())
        .position(|at| at == SEPARATOR)
    {
        Some(end) => (&bytes[..end], &bytes[end + SEPARATOR.len()..]),
        None => (bytes, &[]),
    }
}

/// The reverse of [`split`].
pub(crate) fn join(parts: &[&[u8]]) -> Vec<u8> {
    parts.join(SEPARATOR)
}

pub(crate) fn steps(mut input: &[u8]) -> impl Iterator<Item = Step<'_>> {
    let mut now = START;
    std::iter::from_fn(move || {
        let (&[head, wait], rest) = input.split_first_chunk()?;
        let payload;
        (payload, input) = split(rest);
        now += Duration::from_millis(match wait.checked_sub(FIRST_LONG_WAIT) {
            Some(long) => LONG_WAITS_MS[usize::from(long)],
            None => wait.into(),
        });
        Some(Step {
            now,
            kind: KINDS[usize::from(head & 15) % KINDS.len()],
            peer: (head >> 4).into(),
            payload,
        })
    })
}

/// Steps being written.
#[derive(Default)]
pub(crate) struct Script {
    bytes: Vec<u8>,
    /// Each step's time and end.
    ends: Vec<(WorldTime, usize)>,
}

impl Script {
    pub(crate) fn push(&mut self, now: WorldTime, kind: Kind, peer: usize, payload: &[u8]) {
        let last = self.ends.last().map_or(START, |&(time, _)| time);
        let wait = now.since(last).as_millis();
        assert!(wait < FIRST_LONG_WAIT.into());
        self.bytes
            .extend([kind as u8 | (peer as u8) << 4, wait as u8]);
        self.bytes.extend(payload);
        self.bytes.extend(SEPARATOR);
        self.ends.push((now, self.bytes.len()));
    }

    /// Openings of three lengths: short ones run fast, and long ones go deep.
    pub(crate) fn seeds(&self) -> Vec<Vec<u8>> {
        let opening = |millis| {
            let end = START + Duration::from_millis(millis);
            let steps = self.ends.partition_point(|&(time, _)| time <= end);
            self.bytes[..self.ends[steps - 1].1].to_vec()
        };
        [300, 500, 1500].map(opening).into()
    }
}
