//! Bulletins: what one group, or one player, is told that nobody else is.
//!
//! Every item stands alone. So a loss needs no repair, a change of relay or of publisher needs no
//! keyframe, and a new member can work out nothing of what was said before it came.

use serde::{Deserialize, Serialize};

use super::chunk::{self, Chunk, ChunkKind, MAX_CHUNK_BYTES};
use super::{Effect, MAX_ENTITY_BYTES, Tier, TileId};
use crate::packet::widen;
use crate::{Audience, EntityId, Pose, Tick};

/// The most that an item takes: an appearance, two ids and a pose.
const MAX_ITEM_BYTES: usize = MAX_ENTITY_BYTES + 64;

/// One thing that a bulletin says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Item<'a> {
    /// A member of the group.
    Member {
        /// Who it is.
        id: EntityId,
        /// How much older than the bulletin this state is.
        ticks_ago: u32,
        /// Its pose, at the near tier's precision.
        pose: Pose,
        /// Its fields that are for everyone, as tiles carry them.
        public_fields: &'a [u8],
        /// Those that are for its group.
        group_fields: &'a [u8],
    },
    /// Someone is a member no more.
    Left(EntityId),
    /// The audience has no object with an id from `first` to `last`, but for `object`.
    Objects {
        /// The lowest id that this speaks for.
        first: EntityId,
        /// The highest.
        last: EntityId,
        /// The pose and the packed [`Appearance`](super::Appearance) of the object `last`.
        #[serde(borrow)]
        object: Option<(Pose, &'a [u8])>,
    },
    /// An effect.
    Effect(Effect),
}

/// Appends items to a vector, in as many chunks as they need.
#[derive(Debug)]
pub struct Writer<'a> {
    out: &'a mut Vec<u8>,
    audience: Audience,
    tick: Tick,
    /// Where the open chunk starts.
    start: Option<usize>,
    chunks: u32,
}

impl<'a> Writer<'a> {
    /// Starts the bulletin of `tick` in `out`, which it empties.
    pub fn new(audience: Audience, tick: Tick, out: &'a mut Vec<u8>) -> Self {
        out.clear();
        Self {
            out,
            audience,
            tick,
            start: None,
            chunks: 0,
        }
    }

    /// The bytes so far.
    pub const fn bytes(&self) -> usize {
        self.out.len()
    }

    /// Adds an item.
    ///
    /// # Panics
    /// If its fields, appearance or payload are over [`MAX_ENTITY_BYTES`].
    pub fn put(&mut self, item: &Item) {
        let mut scratch = [0; MAX_ITEM_BYTES];
        let item = postcard::to_slice(item, &mut scratch).expect("the item is within limits");
        let overflows = |start: &mut usize| self.out.len() - *start + item.len() >= MAX_CHUNK_BYTES;
        if let Some(full) = self.start.take_if(overflows) {
            chunk::close(self.out, full);
        }
        if self.start.is_none() {
            self.open();
        }
        self.out.extend_from_slice(item);
    }

    /// A bulletin has no tile, so its address is the low bytes of its tick.
    fn open(&mut self) {
        let (tier, x, z) = (Tier::Scene, self.tick.0 as u32, self.tick.0 as u32 >> 8);
        self.start = Some(self.out.len());
        let address = TileId { tier, x, z };
        chunk::open(self.out, address, ChunkKind::Bulletin, self.chunks, 0).finish();
        let mut scratch = [0; 16];
        let audience = postcard::to_slice(&self.audience, &mut scratch).expect("an id fits");
        self.out.extend_from_slice(audience);
        self.chunks += 1;
    }

    /// The chunks, end to end. There are none if it was given no item.
    pub fn finish(self) -> &'a [u8] {
        if let Some(start) = self.start {
            chunk::close(self.out, start);
        }
        self.out
    }
}

impl<'a> Chunk<'a> {
    /// The audience and the tick of a chunk of [`ChunkKind::Bulletin`] that came in the packet of
    /// `near`, and its items up to the first that is malformed.
    pub fn bulletin(
        &self,
        near: Tick,
    ) -> Option<(Audience, Tick, impl Iterator<Item = Item<'a>> + use<'a>)> {
        let (audience, mut rest) = postcard::take_from_bytes(self.body.rest()).ok()?;
        let tick = Tick(widen(u16::from_le_bytes(self.address).into(), 16, near.0));
        let items = std::iter::from_fn(move || {
            let item;
            (item, rest) = postcard::take_from_bytes(rest).ok()?;
            Some(item)
        });
        Some((audience, tick, items))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::snapshot::chunks;
    use crate::{Aim, GroupId, Position};

    const GROUP: Audience = Audience::Group(GroupId(7));

    #[test]
    fn a_bulletin_is_the_bytes_in_the_specification() {
        let pose = Pose {
            position: Position::new(10, 0, -20),
            aim: Aim { yaw: 16, pitch: 0 },
            ..Pose::default()
        };
        let mut out = Vec::new();
        let mut writer = Writer::new(GROUP, Tick(0x5_0102), &mut out);
        writer.put(&Item::Member {
            id: EntityId(9),
            ticks_ago: 0,
            pose,
            public_fields: &[100],
            group_fields: &[30],
        });
        writer.put(&Item::Left(EntityId(4)));
        let member = [0, 9, 0, 0x14, 0, 0x27, 0x10, 0, 0, 0, 1, 0x64, 1, 0x1e];
        let expected = [&[0x15, 2, 1, 0x3f, 1, 7][..], &member, &[1, 4]].concat();
        assert_eq!(writer.finish(), expected);
    }

    #[test]
    fn the_largest_items_are_dealt_into_chunks_that_each_stand_alone() {
        let pose = Pose {
            position: Position::new(i32::MIN, i32::MIN, i32::MIN),
            aim: Aim {
                yaw: u16::MAX,
                pitch: i16::MIN,
            },
            ..Pose::default()
        };
        let (appearance, last) = ([7; MAX_ENTITY_BYTES], EntityId(u64::MAX));
        let items = (0..=MAX_ENTITY_BYTES).rev().map(|bytes| Item::Objects {
            first: last,
            last,
            object: Some((pose, &appearance[..bytes])),
        });
        let (owner, tick, mut out) = (Audience::Owner(last), Tick(0x2_fffe), Vec::new());
        let mut writer = Writer::new(owner, tick, &mut out);
        items.clone().for_each(|item| writer.put(&item));
        let read = chunks(writer.finish()).flat_map(|whole| {
            let chunk = Chunk::read(whole).unwrap();
            let (audience, dated, items) = chunk.bulletin(Tick(0x3_0003)).unwrap();
            assert_eq!((chunk.kind, audience), (ChunkKind::Bulletin, owner));
            assert_eq!(dated, tick);
            items
        });
        assert!(read.eq(items));
    }
}
