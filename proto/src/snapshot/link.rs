//! Messages on the reliable, ordered link from a relay to its source: a world server, or a parent
//! relay. Subscriptions go up and frames come down.

use serde::{Deserialize, Serialize};

use super::TileId;
pub use super::publisher::{Interest, Publisher, Readers};
use crate::{Audience, CellId, Epoch, Tick};

/// The most changes in one [`Subscriptions`] message.
pub const MAX_CHANGES: usize = 16_384;

/// The most tiles and audiences that one link may subscribe to.
pub const MAX_SUBSCRIPTIONS: usize = 4_000_000;

/// One link, as numbered by whoever carries its messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(pub u64);

/// Why a message was refused. The link should be closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LinkError {
    /// Not in the format.
    #[error("malformed message on a snapshot link")]
    Malformed,
    /// The two ends cut the world into different tiles.
    #[error("the link's two ends differ in grid, tick rate or view settings; give both the same")]
    Tiling,
    /// Too many subscriptions.
    #[error("a link has at most {MAX_SUBSCRIPTIONS} subscriptions, {MAX_CHANGES} to a message")]
    TooMany,
}

impl From<postcard::Error> for LinkError {
    fn from(_: postcard::Error) -> Self {
        Self::Malformed
    }
}

/// What a relay sends up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subscriptions {
    /// The sender's [`Tiling::fingerprint`](super::Tiling::fingerprint).
    pub tiling: u64,
    /// In order, each tile and whether it is now wanted.
    pub changes: Vec<(TileId, bool)>,
    /// The same for the bulletins of groups and owners.
    pub audiences: Vec<(Audience, bool)>,
}

impl Subscriptions {
    /// Changes to tiles alone.
    pub const fn of_tiles(tiling: u64, changes: Vec<(TileId, bool)>) -> Self {
        let audiences = Vec::new();
        Self {
            tiling,
            changes,
            audiences,
        }
    }

    /// The message.
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("a vector takes any amount")
    }
}

/// The start of a message that comes down. [`Record`]s follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FrameHeader {
    /// Whether more messages of this frame follow.
    pub continued: bool,
    /// Whose frame it is.
    pub cell: CellId,
    /// Its owner's epoch.
    pub epoch: Epoch,
    /// Its tick.
    pub tick: Tick,
}

/// One tile's part in a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    /// The tile.
    pub tile: TileId,
    /// Updates since its keyframe. Zero if `live` is one, or if the record only brings `full`.
    pub age: u32,
    /// Chunks for viewers who have been following the tile.
    pub live: &'a [u8],
    /// With an age of zero: how many ticks ago the newest keyframe was made.
    pub full_ticks_ago: u32,
    /// With an age of zero: that keyframe, in chunks that stand alone.
    pub full: &'a [u8],
}

/// The start of a message of [`Bulletin`]s, which comes down between frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BulletinsHeader {
    /// The cell that publishes them.
    pub cell: CellId,
    /// Its owner's epoch.
    pub epoch: Epoch,
}

/// What a [`Bulletin`] tells of. Relays budget each by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Topic {
    /// The audience's objects.
    Objects,
    /// A group's members.
    Members,
    /// The audience's effects.
    Effects,
}

/// What one audience is told at one tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bulletin<'a> {
    /// The only viewers that may be sent it.
    pub audience: Audience,
    /// What it tells of.
    pub topic: Topic,
    /// Its chunks, end to end.
    pub chunks: &'a [u8],
}

impl BulletinsHeader {
    /// The first byte of such a message. A frame's is zero or one.
    pub const TAG: u8 = 2;

    /// Reads a message's header, and returns its bulletins' bytes with it.
    pub fn read(message: &[u8]) -> Result<(Self, &[u8]), LinkError> {
        let rest = message.strip_prefix(&[Self::TAG]);
        Ok(postcard::take_from_bytes(
            rest.ok_or(LinkError::Malformed)?,
        )?)
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        append(&(Self::TAG, self), out);
    }
}

impl<'a> Bulletin<'a> {
    /// Takes one bulletin off the front of `bytes`.
    pub fn read(bytes: &mut &'a [u8]) -> Result<Self, LinkError> {
        let bulletin;
        (bulletin, *bytes) = postcard::take_from_bytes(bytes)?;
        Ok(bulletin)
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        append(&(self.audience, self.topic, self.chunks.len()), out);
        out.extend_from_slice(self.chunks);
    }
}

fn append(value: &impl Serialize, out: &mut Vec<u8>) {
    *out = postcard::to_extend(value, std::mem::take(out)).expect("a vector takes any amount");
}

impl FrameHeader {
    /// Reads a message's header, and returns its records' bytes with it.
    pub fn read(message: &[u8]) -> Result<(Self, &[u8]), LinkError> {
        Ok(postcard::take_from_bytes(message)?)
    }
}

impl<'a> Record<'a> {
    /// Takes one record off the front of `bytes`.
    #[inline]
    pub fn read(bytes: &mut &'a [u8]) -> Result<Self, LinkError> {
        let tier = super::Tier::ALL.get(take_varint(bytes)? as usize);
        let tile = TileId {
            tier: *tier.ok_or(LinkError::Malformed)?,
            x: take_varint(bytes)?,
            z: take_varint(bytes)?,
        };
        let (age, live) = (take_varint(bytes)?, take_bytes(bytes)?);
        let (full_ticks_ago, full) = match age {
            0 => (take_varint(bytes)?, take_bytes(bytes)?),
            _ => (0, &[][..]),
        };
        Ok(Self {
            tile,
            age,
            live,
            full_ticks_ago,
            full,
        })
    }

    #[inline]
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        let TileId { tier, x, z } = self.tile;
        for number in [tier as u32, x, z, self.age, self.live.len() as u32] {
            put_varint(out, number);
        }
        out.extend_from_slice(self.live);
        if self.age == 0 {
            put_varint(out, self.full_ticks_ago);
            put_varint(out, self.full.len() as u32);
            out.extend_from_slice(self.full);
        }
    }
}

#[inline]
fn put_varint(out: &mut Vec<u8>, mut number: u32) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
fn take_varint(bytes: &mut &[u8]) -> Result<u32, LinkError> {
    let number;
    (number, *bytes) = postcard::take_from_bytes(bytes)?;
    Ok(number)
}

#[inline]
fn take_bytes<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8], LinkError> {
    let length = take_varint(bytes)? as usize;
    bytes.split_off(..length).ok_or(LinkError::Malformed)
}
