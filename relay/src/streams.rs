//! The tiles that this relay takes: each one's newest chunks, and its cached keyframe.

use myriad_proto::snapshot::link::{FrameHeader, LinkId, Record};
use myriad_proto::snapshot::{Chunk, Tier, TileId, chunks, write_empty_lane};
use myriad_proto::{Epoch, Tick};
use rustc_hash::{FxHashMap, FxHashSet};
use slab::Slab;

use crate::sources::Sources;

/// An unwanted tile is kept for this many sweeps, which are a second apart: an aim soon returns.
const LINGER_SWEEPS: u8 = 2;

/// The most overtaken scene records that one round keeps.
const MAX_EARLIER: usize = 1024;

/// A stream's place in the tables.
pub(crate) type Handle = u32;

/// What a stream has for this round. Every viewer reads these every tick, so they are small and
/// lie together.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Fresh {
    /// Where its chunks are: the delta's if it has one, or else the keyframe's.
    start: u32,
    bytes: u32,
    /// The low bits of their tick.
    pub(crate) tick: u32,
    /// Updates from the keyframe to the delta. Zero if there is no delta.
    pub(crate) age: u16,
    pub(crate) has_keyframe: bool,
    /// Whether [`Streams::earlier`] has any of its records.
    pub(crate) has_earlier: bool,
}

impl Fresh {
    #[inline]
    pub(crate) const fn is_empty(&self) -> bool {
        self.age == 0 && !self.has_keyframe
    }
}

#[derive(Debug)]
pub(crate) struct Stream {
    pub(crate) tile: TileId,
    /// Whose chain of keyframes viewers are following.
    author: Option<(LinkId, Epoch)>,
    idle_sweeps: u8,
    /// The tick of the newest keyframe, once the source has sent one.
    pub(crate) keyframe_tick: Option<Tick>,
    /// That keyframe, written against the one before.
    pub(crate) chained: Vec<u8>,
    /// That keyframe, standing alone.
    pub(crate) full: Vec<u8>,
    bytes_since_sweep: u32,
}

impl Stream {
    /// Returns whether viewers should be sent the keyframe. One from a new author, or one that
    /// follows a gap, is written against nothing that they hold, so they get it standing alone.
    #[inline]
    fn take_keyframe(&mut self, author: (LinkId, Epoch), made: Tick, record: &Record) -> bool {
        let is_newest = Some(made) > self.keyframe_tick;
        let follows_gap = record.live.is_empty() && !record.full.is_empty();
        if self.author == Some(author) && is_newest && !follows_gap {
            record.live.clone_into(&mut self.chained);
        } else if Some(made) == self.keyframe_tick {
            // Viewers know a keyframe by its tick, so another owner's of the same tick is of no use.
            if self.author.is_some_and(|(_, epoch)| epoch == author.1) {
                self.author = Some(author);
            }
            return false;
        } else if is_newest || self.tile.tier == Tier::Scene {
            self.start_afresh(record);
        } else {
            return false;
        }
        (self.author, self.keyframe_tick) = (Some(author), Some(made));
        record.full.clone_into(&mut self.full);
        true
    }

    #[cold]
    fn start_afresh(&mut self, record: &Record) {
        // A first keyframe stands alone as it is, and may come with effects.
        let read = |bytes| chunks(bytes).filter_map(Chunk::read);
        let stands_alone = !record.live.is_empty() && read(record.live).all(|chunk| chunk.age == 0);
        let start = if stands_alone {
            record.live
        } else {
            record.full
        };
        start.clone_into(&mut self.chained);
        // Players lapse by themselves, but an object stays until its lane says otherwise.
        if self.tile.tier == Tier::Scene {
            let kept: FxHashSet<_> = read(record.full).map(|chunk| chunk.lane).collect();
            for ended in read(&self.full).filter(|chunk| !kept.contains(&chunk.lane)) {
                write_empty_lane(self.tile, ended.lane, &mut self.chained);
            }
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Streams {
    handles: FxHashMap<TileId, Handle>,
    streams: Slab<Stream>,
    fresh: Vec<Fresh>,
    /// The usual size of each stream's update. For the scene, which is mostly silent, of a second's.
    sizes: Vec<u32>,
    /// The viewers that want each stream, and one more if any child relay does.
    holders: Vec<u32>,
    /// This round's chunks, end to end.
    chunks: Vec<u8>,
    touched: Vec<Handle>,
    /// Scene records that a later one of this round overtook. Their effects are in no other.
    earlier: Vec<(Handle, Fresh)>,
}

impl Streams {
    pub(crate) fn len(&self) -> usize {
        self.streams.len()
    }

    pub(crate) fn tiles(&self) -> impl Iterator<Item = TileId> {
        self.streams.iter().map(|(_, stream)| stream.tile)
    }

    #[inline]
    pub(crate) fn find(&self, tile: TileId) -> Option<Handle> {
        self.handles.get(&tile).copied()
    }

    #[inline]
    pub(crate) fn get(&self, handle: Handle) -> &Stream {
        &self.streams[handle as usize]
    }

    #[inline]
    pub(crate) fn fresh(&self, handle: Handle) -> &Fresh {
        &self.fresh[handle as usize]
    }

    #[inline]
    pub(crate) fn chunks(&self, fresh: &Fresh) -> &[u8] {
        &self.chunks[fresh.start as usize..][..fresh.bytes as usize]
    }

    pub(crate) fn earlier(&self, handle: Handle) -> impl Iterator<Item = &Fresh> {
        let records = self.earlier.iter();
        records.filter_map(move |(stream, fresh)| (*stream == handle).then_some(fresh))
    }

    #[inline]
    pub(crate) fn size(&self, handle: Handle) -> u32 {
        self.sizes[handle as usize]
    }

    /// The tile's stream, which is asked of its source if it is new.
    #[inline]
    pub(crate) fn open(&mut self, tile: TileId, sources: &mut Sources) -> Handle {
        *self.handles.entry(tile).or_insert_with(|| {
            sources.request(tile, true);
            let index = self.streams.insert(Stream {
                tile,
                author: None,
                idle_sweeps: 0,
                keyframe_tick: None,
                chained: Vec::new(),
                full: Vec::new(),
                bytes_since_sweep: 0,
            });
            self.fresh.resize(self.streams.capacity(), Fresh::default());
            self.sizes.resize(self.streams.capacity(), 0);
            self.holders.resize(self.streams.capacity(), 0);
            (self.fresh[index], self.sizes[index]) = (Fresh::default(), 0);
            index as Handle
        })
    }

    #[inline]
    pub(crate) fn hold(&mut self, handle: Handle) {
        self.holders[handle as usize] += 1;
    }

    #[inline]
    pub(crate) fn release(&mut self, handle: Handle) {
        self.holders[handle as usize] -= 1;
    }

    /// Takes a record in. If it was wanted, returns what child relays should be told. If frames come
    /// faster than rounds, the newer delta replaces the older: viewers get fresher and less, never
    /// a queue.
    #[inline]
    pub(crate) fn take_in<'a>(
        &'a mut self,
        (link, frame): (LinkId, FrameHeader),
        mut record: Record<'a>,
    ) -> Option<Record<'a>> {
        let handle = self.find(record.tile)?;
        let index = handle as usize;
        let (stream, fresh) = (&mut self.streams[index], &mut self.fresh[index]);
        let (author, mut tick) = (Some((link, frame.epoch)), frame.tick);
        if record.age > 0 && stream.author != author {
            return None;
        }
        let is_first = stream.keyframe_tick.is_none();
        if record.age == 0 {
            tick.0 = tick.0.saturating_sub(record.full_ticks_ago.into());
            if !stream.take_keyframe((link, frame.epoch), tick, &record) {
                return None;
            }
            record.live = &stream.chained;
        }
        if fresh.is_empty() {
            self.touched.push(handle);
        } else if record.tile.tier == Tier::Scene && self.earlier.len() < MAX_EARLIER {
            self.earlier.push((handle, *fresh));
            fresh.has_earlier = true;
        }
        // Nobody follows a stream before its first keyframe: they are all owed the full one.
        fresh.has_keyframe |= record.age == 0 && !is_first;
        let (size, bytes) = (&mut self.sizes[index], record.live.len() as u32);
        (fresh.start, fresh.bytes) = (self.chunks.len() as u32, bytes);
        (fresh.tick, fresh.age) = (tick.0 as u32, record.age.min(u16::MAX.into()) as u16);
        self.chunks.extend_from_slice(record.live);
        stream.bytes_since_sweep = stream.bytes_since_sweep.saturating_add(bytes);
        *size = match record.age {
            _ if record.tile.tier == Tier::Scene => *size,
            // Until there is a delta to go by: one is about a third of a keyframe that stands alone.
            0 if *size == 0 || record.full.is_empty() => record.full.len() as u32 / 3,
            _ => (*size * 3 + bytes + 2) / 4,
        };
        Some(record)
    }

    pub(crate) fn end_round(&mut self) {
        for handle in self.touched.drain(..) {
            self.fresh[handle as usize] = Fresh::default();
        }
        self.chunks.clear();
        self.earlier.clear();
    }

    /// Gives back the tiles that nobody has wanted for a while. Call it once a second.
    pub(crate) fn sweep(&mut self, sources: &mut Sources) {
        self.streams.retain(|index, stream| {
            let bytes = std::mem::take(&mut stream.bytes_since_sweep);
            if stream.tile.tier == Tier::Scene {
                self.sizes[index] = bytes;
            }
            stream.idle_sweeps = (stream.idle_sweeps + 1) * u8::from(self.holders[index] == 0);
            if stream.idle_sweeps <= LINGER_SWEEPS {
                return true;
            }
            self.handles.remove(&stream.tile);
            sources.request(stream.tile, false);
            false
        });
    }
}
