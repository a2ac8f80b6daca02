//! The tiles that this relay takes: each one's newest chunks, and its cached keyframe.

use myriad_proto::snapshot::link::{FrameHeader, Record};
use myriad_proto::snapshot::{Tier, TileId};

use crate::keyframe::{Keyframe, Taken};
use crate::packer::SHORT_BYTES;
use crate::pages::{Handle, Pages};
use crate::sources::{Author, Sources};

/// An unwanted tile is kept for this many sweeps, which are a second apart: an aim soon returns.
const LINGER_SWEEPS: u8 = 2;

/// The most overtaken scene records that one round keeps.
const MAX_EARLIER: usize = 1024;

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
        (self.age == 0) & !self.has_keyframe
    }
}

/// What every record and every plan touches of a stream.
#[derive(Clone, Copy, Debug, Default)]
struct Account {
    /// Whose chain of keyframes viewers are following.
    author: Author,
    /// The usual size of an update. For the scene, which is mostly silent, of a second's.
    size: u32,
    bytes_since_sweep: u32,
    /// The viewers that want it, and one more if any child relay does.
    holders: u32,
    /// How many more sweeps it lasts unwanted. Zero if the tile is not taken.
    sweeps_left: u8,
}

#[derive(Debug, Default)]
pub(crate) struct Streams {
    pages: Pages,
    open: usize,
    accounts: Vec<Account>,
    fresh: Vec<Fresh>,
    keyframes: Vec<Keyframe>,
    /// This round's chunks, end to end.
    chunks: Vec<u8>,
    touched: Vec<Handle>,
    /// Scene records that a later one of this round overtook. Their effects are in no other.
    earlier: Vec<(Handle, Fresh)>,
}

impl Streams {
    pub(crate) const fn len(&self) -> usize {
        self.open
    }

    #[inline]
    fn is_open(&self, handle: Handle) -> bool {
        self.accounts[handle as usize].sweeps_left > 0
    }

    pub(crate) fn tiles(&self) -> impl Iterator<Item = TileId> {
        let open = (0..self.accounts.len() as Handle).filter(|&handle| self.is_open(handle));
        open.map(|handle| self.tile(handle))
    }

    #[inline]
    pub(crate) fn find(&self, tile: TileId) -> Option<Handle> {
        self.pages.find(tile).filter(|&handle| self.is_open(handle))
    }

    #[inline]
    pub(crate) fn tile(&self, handle: Handle) -> TileId {
        self.pages.tile(handle)
    }

    #[inline]
    pub(crate) fn keyframe(&self, handle: Handle) -> &Keyframe {
        &self.keyframes[handle as usize]
    }

    #[inline]
    pub(crate) fn fresh(&self, handle: Handle) -> &Fresh {
        &self.fresh[handle as usize]
    }

    /// The round's bytes from where these chunks start, and how many of them are theirs.
    #[inline]
    pub(crate) fn chunks(&self, fresh: &Fresh) -> (&[u8], usize) {
        (&self.chunks[fresh.start as usize..], fresh.bytes as usize)
    }

    pub(crate) fn earlier(&self, handle: Handle) -> impl Iterator<Item = &Fresh> {
        let records = self.earlier.iter();
        records.filter_map(move |(stream, fresh)| (*stream == handle).then_some(fresh))
    }

    #[inline]
    pub(crate) fn size(&self, handle: Handle) -> u32 {
        self.accounts[handle as usize].size
    }

    /// The tile's stream, which is asked of its source if it is new.
    #[inline]
    pub(crate) fn open(&mut self, tile: TileId, sources: &mut Sources) -> Handle {
        self.find(tile)
            .unwrap_or_else(|| self.subscribe(tile, sources))
    }

    #[cold]
    fn subscribe(&mut self, tile: TileId, sources: &mut Sources) -> Handle {
        sources.request(tile, true);
        let (handle, places) = (self.pages.make(tile), self.pages.capacity());
        self.accounts.resize(places, Account::default());
        self.fresh.resize(places, Fresh::default());
        self.keyframes.resize(places, Keyframe::default());
        self.accounts[handle as usize].sweeps_left = LINGER_SWEEPS + 1;
        self.open += 1;
        handle
    }

    #[inline]
    pub(crate) fn hold(&mut self, handle: Handle) {
        self.accounts[handle as usize].holders += 1;
    }

    #[inline]
    pub(crate) fn release(&mut self, handle: Handle) {
        self.accounts[handle as usize].holders -= 1;
    }

    /// Takes a record in. If it was wanted, returns what child relays should be told. If frames come
    /// faster than rounds, the newer delta replaces the older: viewers get fresher and less, never
    /// a queue.
    #[inline]
    pub(crate) fn take_in<'a>(
        &'a mut self,
        (author, frame): (Author, FrameHeader),
        mut record: Record<'a>,
    ) -> Option<Record<'a>> {
        let handle = self.find(record.tile)?;
        let index = handle as usize;
        let (account, fresh) = (&mut self.accounts[index], &mut self.fresh[index]);
        let (is_same_author, mut tick) = (account.author == author, frame.tick);
        // Nobody follows a stream before its first keyframe: they are all owed the full one.
        let is_keyframe_to_send = record.age == 0 && account.author != Author::default();
        if record.age == 0 {
            tick.0 = tick.0.saturating_sub(record.full_ticks_ago.into());
            let keyframe = &mut self.keyframes[index];
            let taken = keyframe.take((is_same_author, frame.epoch), tick, &record);
            if taken != Taken::Refused {
                account.author = author;
            }
            record.live = (taken == Taken::New).then_some(&keyframe.chained)?;
        } else if !is_same_author {
            return None;
        }
        if fresh.is_empty() {
            self.touched.push(handle);
        } else if record.tile.tier == Tier::Scene && self.earlier.len() < MAX_EARLIER {
            self.earlier.push((handle, *fresh));
            fresh.has_earlier = true;
        }
        let bytes = record.live.len() as u32;
        fresh.has_keyframe |= is_keyframe_to_send;
        (fresh.start, fresh.bytes) = (self.chunks.len() as u32, bytes);
        (fresh.tick, fresh.age) = (tick.0 as u32, record.age.min(u16::MAX.into()) as u16);
        self.chunks.extend_from_slice(record.live);
        account.bytes_since_sweep = account.bytes_since_sweep.saturating_add(bytes);
        account.size = match record.age {
            _ if record.tile.tier == Tier::Scene => account.size,
            // Until there is a delta to go by: one is about a third of a keyframe that stands alone.
            0 if account.size == 0 || record.full.is_empty() => record.full.len() as u32 / 3,
            _ => (account.size * 3 + bytes + 2) / 4,
        };
        Some(record)
    }

    /// Lets the last chunks be copied as short ones are.
    pub(crate) fn begin_round(&mut self) {
        self.chunks.extend([0; SHORT_BYTES]);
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
        let accounts = self.accounts.iter_mut().enumerate();
        for (index, account) in accounts.filter(|(_, account)| account.sweeps_left > 0) {
            let tile = self.pages.tile(index as Handle);
            let bytes = std::mem::take(&mut account.bytes_since_sweep);
            if tile.tier == Tier::Scene {
                account.size = bytes;
            }
            account.sweeps_left = match account.holders {
                0 => account.sweeps_left - 1,
                _ => LINGER_SWEEPS + 1,
            };
            if account.sweeps_left == 0 {
                (*account, self.fresh[index], self.keyframes[index]) = Default::default();
                self.open -= 1;
                sources.request(tile, false);
            }
        }
        self.pages
            .retain(|handle| self.accounts[handle as usize].sweeps_left > 0);
    }
}
