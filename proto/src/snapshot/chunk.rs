//! A chunk: the unit that a world server encodes once and a relay copies whole.

use super::bits::{BitReader, BitWriter};
use super::{Tier, TileId};

/// The largest chunk, length included. One always fits in a packet.
pub const MAX_CHUNK_BYTES: usize = 1140;

/// The most that a chunk's length, address and header take.
pub(super) const MAX_HEADER_BYTES: usize = 20;

/// A chunk's first byte below this is its length.
const BRIEF: u8 = 128;

/// From [`BRIEF`] to here, it is that much above the length of a brief chunk: a delta of a near
/// tile's first lane. Most chunks are such, and so small that the bits to say so would count.
const LONG_BRIEF: u8 = 192;

/// From [`LONG_BRIEF`] for a brief chunk, and from here for another, it holds the low bits of a
/// length whose rest is in the second byte.
const LONG: u8 = 224;
const LOW_BITS: u32 = 5;

/// What a chunk holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChunkKind {
    /// A lane's entities.
    Delta,
    /// A lane's entities, which later chunks are written against.
    Keyframe,
    /// Effects.
    Effects,
    /// Nothing: the relay has stopped sending this near tile.
    Dropped,
    /// Part of a [`bulletin`](super::bulletin), which belongs to no tile.
    Bulletin,
}

/// A chunk whose header has been read.
#[derive(Clone, Copy, Debug)]
pub struct Chunk<'a> {
    /// The low bytes of its tile's column and row.
    pub address: [u8; 2],
    /// Its tile's tier.
    pub tier: Tier,
    /// What it holds.
    pub kind: ChunkKind,
    /// Which of the tile's lanes it belongs to; for effects, its place among the tick's chunks.
    pub lane: u32,
    /// How many updates ago the keyframe that it needs was made. Zero if it stands alone.
    pub age: u32,
    pub(super) body: BitReader<'a>,
}

impl<'a> Chunk<'a> {
    /// The whole chunk of [`ChunkKind::Dropped`] for a near tile.
    pub const fn dropped(tile: TileId) -> [u8; 3] {
        [2, tile.x as u8, tile.z as u8]
    }

    /// Reads the header of a whole chunk, as [`chunks`] yields it.
    #[inline]
    pub fn read(whole: &'a [u8]) -> Option<Self> {
        let (length_bytes, _) = length_of(whole)?;
        let (&address, rest) = whole[length_bytes..].split_first_chunk()?;
        let mut body = BitReader::new(rest);
        let (tier, kind, lane, age) = if (BRIEF..LONG).contains(&whole[0]) {
            (
                Tier::Near,
                ChunkKind::Delta,
                0,
                body.golomb(2).saturating_add(1),
            )
        } else if rest.is_empty() {
            (Tier::Near, ChunkKind::Dropped, 0, 0)
        } else {
            let tier = Tier::ALL[body.take(2) as usize];
            let kind = match (body.flag(), tier == Tier::Scene && body.flag()) {
                (true, true) => ChunkKind::Bulletin,
                (_, true) => ChunkKind::Effects,
                (true, _) => ChunkKind::Keyframe,
                _ => ChunkKind::Delta,
            };
            (tier, kind, body.golomb(0), body.golomb(2))
        };
        body.is_sound().then_some(Self {
            address,
            tier,
            kind,
            lane,
            age,
            body,
        })
    }
}

/// The size of a chunk's length, and of what follows it.
#[inline]
fn length_of(bytes: &[u8]) -> Option<(usize, usize)> {
    let first = *bytes.first()?;
    if first < LONG_BRIEF {
        return Some((1, (first % BRIEF).into()));
    }
    let low = usize::from(first) % (1 << LOW_BITS);
    Some((2, usize::from(*bytes.get(1)?) << LOW_BITS | low))
}

/// Takes one whole chunk off the front of `bytes`.
#[inline]
pub(super) fn split_chunk<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length_bytes, length) = length_of(bytes)?;
    let size = Some(length_bytes + length).filter(|&size| size <= MAX_CHUNK_BYTES)?;
    bytes.split_off(..size)
}

/// Splits chunks that lie end to end, up to the first that is cut short or too long.
#[inline]
pub fn chunks(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || split_chunk(&mut bytes))
}

/// Starts a chunk at the end of `out`. [`close`] finishes it.
#[inline]
pub(super) fn open(
    out: &mut Vec<u8>,
    tile: TileId,
    kind: ChunkKind,
    lane: u32,
    age: u32,
) -> BitWriter<'_> {
    let is_brief = tile.tier == Tier::Near && kind == ChunkKind::Delta && lane == 0 && age > 0;
    out.extend_from_slice(&[BRIEF * u8::from(is_brief), tile.x as u8, tile.z as u8]);
    let mut bits = BitWriter::new(out);
    if is_brief {
        bits.golomb(age - 1, 2);
        return bits;
    }
    bits.put(tile.tier as u64, 2);
    bits.flag(matches!(kind, ChunkKind::Keyframe | ChunkKind::Bulletin));
    if tile.tier == Tier::Scene {
        bits.flag(matches!(kind, ChunkKind::Effects | ChunkKind::Bulletin));
    }
    bits.golomb(lane, 0);
    bits.golomb(age, 2);
    bits
}

/// Fills in the length of the chunk that runs from `start` to the end of `out`.
#[inline]
pub(super) fn close(out: &mut Vec<u8>, start: usize) {
    let length = out.len() - start - 1;
    debug_assert!(length + 2 <= MAX_CHUNK_BYTES);
    let (shorts, long) = match out[start] {
        BRIEF => (LONG_BRIEF - BRIEF, LONG_BRIEF),
        _ => (BRIEF, LONG),
    };
    if length < shorts.into() {
        out[start] += length as u8;
    } else {
        out[start] = long + (length % (1 << LOW_BITS)) as u8;
        out.insert(start + 1, (length >> LOW_BITS) as u8);
    }
}
