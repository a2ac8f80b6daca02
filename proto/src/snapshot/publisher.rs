//! The source's end of snapshot links: who wants which tile, and the messages owed to each.

mod bulletins;

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::link::{
    FrameHeader, LinkError, LinkId, MAX_CHANGES, MAX_SUBSCRIPTIONS, Record, Subscriptions,
};
use super::{TileId, Tiling};
use crate::{Audience, CellId};

/// A frame goes on in another message once it has this many bytes.
const MESSAGE_BYTES: usize = 128 * 1024;

/// A change in whether any link wants a tile, or an audience's bulletins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    /// It has its first subscriber.
    Gained(TileId),
    /// It has lost its last.
    Lost(TileId),
    /// An audience has its first listener.
    Heard(Audience),
    /// It has lost its last.
    Unheard(Audience),
}

/// Stands for the links that want one tile, until the tile is [lost](Interest::Lost).
#[derive(Clone, Copy, Debug)]
pub struct Readers(u32);

#[derive(Debug, Default)]
struct Link {
    id: LinkId,
    subscriptions: usize,
    /// How many of each cell's tiles it wants.
    cells: FxHashMap<CellId, u32>,
    /// The records of the frame being written.
    records: Vec<u8>,
    /// The message of bulletins being written.
    bulletins: Vec<u8>,
}

/// Copies each record to the links that want its tile. World servers and parent relays both use it.
#[derive(Debug)]
pub struct Publisher {
    tiling: Tiling,
    links: slab::Slab<Link>,
    places: BTreeMap<LinkId, usize>,
    tiles: FxHashMap<TileId, Readers>,
    /// By [`Readers`].
    subscribers: slab::Slab<SmallVec<[u32; 4]>>,
    /// Subscriptions that have not been given the tile's keyframe.
    newcomers: FxHashMap<CellId, FxHashMap<TileId, SmallVec<[u32; 4]>>>,
    listeners: FxHashMap<Audience, SmallVec<[u32; 4]>>,
    outbox: VecDeque<(LinkId, Bytes)>,
}

impl Publisher {
    /// A publisher without links.
    pub fn new(tiling: Tiling) -> Self {
        Self {
            tiling,
            links: slab::Slab::new(),
            places: BTreeMap::new(),
            tiles: FxHashMap::default(),
            subscribers: slab::Slab::new(),
            newcomers: FxHashMap::default(),
            listeners: FxHashMap::default(),
            outbox: VecDeque::new(),
        }
    }

    /// Whether no link has sent anything.
    pub fn is_empty(&self) -> bool {
        self.links.is_empty()
    }

    /// Applies a message from `link`, which its first message opens. An error changes nothing.
    pub fn handle_message(
        &mut self,
        link: LinkId,
        message: &[u8],
    ) -> Result<Vec<Interest>, LinkError> {
        let Subscriptions {
            tiling,
            changes,
            audiences,
        } = postcard::from_bytes(message)?;
        let foreign = |(tile, _): &(TileId, bool)| !self.tiling.contains(*tile);
        if tiling != self.tiling.fingerprint() || changes.iter().any(foreign) {
            return Err(LinkError::Tiling);
        }
        let place = *self.places.entry(link).or_insert_with(|| {
            self.links.insert(Link {
                id: link,
                ..Link::default()
            })
        });
        let count = changes.len() + audiences.len();
        if count > MAX_CHANGES || self.links[place].subscriptions + count > MAX_SUBSCRIPTIONS {
            return Err(LinkError::TooMany);
        }
        let apply = |(tile, wanted)| match wanted {
            true => self.subscribe(place as u32, tile),
            false => self.unsubscribe(place as u32, tile),
        };
        let mut interests: Vec<_> = changes.into_iter().filter_map(apply).collect();
        let apply = |(audience, wanted)| match wanted {
            true => self.listen(place as u32, audience),
            false => self.stop_listening(place as u32, audience),
        };
        interests.extend(audiences.into_iter().filter_map(apply));
        Ok(interests)
    }

    /// Forgets a link and what it wanted.
    pub fn close(&mut self, link: LinkId) -> Vec<Interest> {
        let Some(place) = self.places.remove(&link) else {
            return Vec::new();
        };
        let tiles: Vec<_> = self.tiles.keys().copied().collect();
        let mut lost: Vec<_> = tiles
            .into_iter()
            .filter_map(|tile| self.unsubscribe(place as u32, tile))
            .collect();
        // Every viewer in the world may have an entry here, so none is copied or looked up.
        self.listeners.retain(|audience, listeners| {
            listeners.retain(|other| *other != place as u32);
            lost.extend(listeners.is_empty().then_some(Interest::Unheard(*audience)));
            !listeners.is_empty()
        });
        self.links.remove(place);
        self.outbox.retain(|(to, _)| *to != link);
        lost
    }

    fn subscribe(&mut self, place: u32, tile: TileId) -> Option<Interest> {
        let fresh = || Readers(self.subscribers.insert(SmallVec::new()) as u32);
        let readers = *self.tiles.entry(tile).or_insert_with(fresh);
        let subscribers = &mut self.subscribers[readers.0 as usize];
        if subscribers.contains(&place) {
            return None;
        }
        subscribers.push(place);
        let (link, cell) = (&mut self.links[place as usize], self.tiling.cell_of(tile));
        link.subscriptions += 1;
        *link.cells.entry(cell).or_default() += 1;
        let newcomers = self.newcomers.entry(cell).or_default();
        newcomers.entry(tile).or_default().push(place);
        (subscribers.len() == 1).then_some(Interest::Gained(tile))
    }

    fn unsubscribe(&mut self, place: u32, tile: TileId) -> Option<Interest> {
        let readers = self.readers(tile)?;
        let subscribers = &mut self.subscribers[readers.0 as usize];
        subscribers.swap_remove(subscribers.iter().position(|&other| other == place)?);
        let (link, cell) = (&mut self.links[place as usize], self.tiling.cell_of(tile));
        link.subscriptions -= 1;
        link.cells.entry(cell).and_modify(|tiles| *tiles -= 1);
        let newcomers = self.newcomers.entry(cell).or_default();
        if let Some(waiting) = newcomers.get_mut(&tile) {
            waiting.retain(|other| *other != place);
        }
        if !subscribers.is_empty() {
            return None;
        }
        newcomers.remove(&tile);
        self.tiles.remove(&tile);
        self.subscribers.remove(readers.0 as usize);
        Some(Interest::Lost(tile))
    }

    /// Starts a frame by giving each new subscriber its tile's keyframe. `keyframe` appends that
    /// to the vector and returns its tick, or `None` if the tile's stream has yet to start.
    pub fn begin(
        &mut self,
        frame: FrameHeader,
        mut keyframe: impl FnMut(TileId, &mut Vec<u8>) -> Option<crate::Tick>,
    ) {
        let mut full = Vec::new();
        for (tile, places) in self.newcomers.remove(&frame.cell).into_iter().flatten() {
            full.clear();
            let Some(tick) = keyframe(tile, &mut full) else {
                continue;
            };
            let record = Record {
                tile,
                age: 0,
                live: &[],
                full_ticks_ago: frame.tick.0.saturating_sub(tick.0) as u32,
                full: &full,
            };
            for place in places {
                self.links[place as usize].append(frame, &record, &mut self.outbox);
            }
        }
    }

    /// Adds a record to the frame, for every link that wants its tile.
    #[inline]
    pub fn publish(&mut self, frame: FrameHeader, record: &Record) {
        if let Some(readers) = self.readers(record.tile) {
            self.publish_to(readers, frame, record);
        }
    }

    /// Who wants a tile, if anyone does.
    #[inline]
    pub fn readers(&self, tile: TileId) -> Option<Readers> {
        self.tiles.get(&tile).copied()
    }

    /// As [`Publisher::publish`], for a source that keeps each tile's readers to save finding it.
    #[inline]
    pub fn publish_to(&mut self, readers: Readers, frame: FrameHeader, record: &Record) {
        for &place in self
            .subscribers
            .get(readers.0 as usize)
            .into_iter()
            .flatten()
        {
            self.links[place as usize].append(frame, record, &mut self.outbox);
        }
    }

    /// Ends the frame. Every link that wants any of the cell gets a message, which marks the tick.
    pub fn finish(&mut self, frame: FrameHeader) {
        for (_, link) in &mut self.links {
            if link.cells.get(&frame.cell).is_some_and(|&tiles| tiles > 0) {
                link.flush(frame, &mut self.outbox);
            }
        }
    }

    /// The next message to send. Call until it returns `None` after each frame.
    pub fn poll_message(&mut self) -> Option<(LinkId, Bytes)> {
        self.outbox.pop_front()
    }
}

impl Link {
    #[inline]
    fn append(&mut self, frame: FrameHeader, record: &Record, out: &mut VecDeque<(LinkId, Bytes)>) {
        record.write(&mut self.records);
        if self.records.len() >= MESSAGE_BYTES {
            let continued = true;
            self.flush(FrameHeader { continued, ..frame }, out);
        }
    }

    fn flush(&mut self, frame: FrameHeader, out: &mut VecDeque<(LinkId, Bytes)>) {
        let message = Vec::with_capacity(size_of::<FrameHeader>() + self.records.len());
        let mut message = postcard::to_extend(&frame, message).expect("a vector takes any amount");
        message.append(&mut self.records);
        out.push_back((self.id, message.into()));
    }
}
