//! Snapshots for relays. When a frame closes, each tile that any relay wants is encoded once.

mod bulletins;
mod players;
mod scene;

use bytes::Bytes;
use myriad_proto::snapshot::link::{FrameHeader, Interest, Publisher, Readers, Record};
pub use myriad_proto::snapshot::link::{LinkError, LinkId};
use myriad_proto::snapshot::{Encoded, Tier, TileEncoder, TileId, Tiling};
use myriad_proto::{CellId, Epoch, Tick};
use myriad_world_db::ClosedFrame;
use rustc_hash::FxHashMap;

use self::bulletins::Boards;
use self::players::{PlayerTiles, PublicFields};
use self::scene::SceneTiles;

/// Totals since the feed started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FeedCounters {
    /// Updates of tiles that were encoded.
    pub tile_updates: u64,
    /// Entities in them.
    pub entity_updates: u64,
    /// Bytes of messages to relays.
    pub bytes_sent: u64,
    /// Bulletins to groups and owners that were encoded.
    pub bulletins: u64,
    /// States of members that were left out because their group was full.
    pub members_refused: u64,
}

/// The wanted tiles of one cell.
#[derive(Debug)]
struct CellTiles {
    players: [PlayerTiles; 3],
    scene: SceneTiles,
    last: (Epoch, Tick),
}

/// Where one frame's tiles go.
struct Output<'a> {
    frame: FrameHeader,
    encoded: &'a mut Encoded,
    publisher: &'a mut Publisher,
    counters: &'a mut FeedCounters,
}

impl Output<'_> {
    /// Publishes what is in `encoded`, unless viewers could learn nothing from it.
    #[inline]
    fn publish(&mut self, tile: TileId, readers: Option<Readers>, entities: usize) {
        let Encoded { age, live, full } = &*self.encoded;
        if *age > 0 && live.is_empty() {
            return;
        }
        let record = Record {
            tile,
            age: *age,
            live,
            full_ticks_ago: 0,
            full,
        };
        if let Some(readers) = readers {
            self.publisher.publish_to(readers, self.frame, &record);
        }
        self.counters.tile_updates += 1;
        self.counters.entity_updates += entities as u64;
    }
}

/// The source of snapshots for a world server's cells. Each link is one relay.
#[derive(Debug)]
pub struct Feed {
    tiling: Tiling,
    publisher: Publisher,
    cells: FxHashMap<CellId, CellTiles>,
    /// For the cells that have had anything for a group or an owner.
    boards: FxHashMap<CellId, Boards>,
    public: PublicFields,
    encoded: Encoded,
    counters: FeedCounters,
}

impl Feed {
    /// A feed without links.
    pub fn new(tiling: Tiling) -> Self {
        Self {
            tiling,
            publisher: Publisher::new(tiling),
            cells: FxHashMap::default(),
            boards: FxHashMap::default(),
            public: PublicFields::default(),
            encoded: Encoded::default(),
            counters: FeedCounters::default(),
        }
    }

    /// Takes a message from a relay, whose first message opens its link.
    pub fn handle_message(&mut self, link: LinkId, message: &[u8]) -> Result<(), LinkError> {
        let changes = self.publisher.handle_message(link, message)?;
        self.follow(changes);
        Ok(())
    }

    /// Forgets a relay.
    pub fn close_link(&mut self, link: LinkId) {
        let changes = self.publisher.close(link);
        self.follow(changes);
    }

    /// The next message for a relay. Call until it returns `None` after frames have closed.
    pub fn poll_message(&mut self) -> Option<(LinkId, Bytes)> {
        let (link, message) = self.publisher.poll_message()?;
        self.counters.bytes_sent += message.len() as u64;
        Some((link, message))
    }

    /// How it cuts the world.
    pub const fn tiling(&self) -> &Tiling {
        &self.tiling
    }

    /// The totals so far.
    pub const fn counters(&self) -> FeedCounters {
        self.counters
    }

    fn follow(&mut self, changes: Vec<Interest>) {
        let tiling = &self.tiling;
        for change in changes {
            let (Interest::Gained(tile) | Interest::Lost(tile)) = change else {
                continue;
            };
            let cell = self.cells.entry(tiling.cell_of(tile));
            let cell = cell.or_insert_with(|| CellTiles {
                players: Tier::OF_PLAYERS.map(|tier| PlayerTiles::new(tiling, tier)),
                scene: SceneTiles::default(),
                last: Default::default(),
            });
            match (change, cell.players.get_mut(tile.tier as usize)) {
                (Interest::Gained(_), Some(players)) => {
                    players.open(tiling, tile, self.publisher.readers(tile))
                }
                (_, Some(players)) => players.close(tile),
                (Interest::Gained(_), None) => cell.scene.open(tiling, tile),
                (_, None) => cell.scene.close(tile),
            }
        }
    }

    /// Encodes and publishes a frame that has just closed.
    pub fn publish(&mut self, closed: &ClosedFrame) {
        // Before the tiles, so that they are in time for the round that those end.
        if self.boards.contains_key(&closed.cell) || Boards::are_needed_for(closed) {
            let boards = self.boards.entry(closed.cell);
            let boards = boards.or_insert_with(|| Boards::new(self.tiling.rate()));
            boards.publish(closed, &mut self.publisher, &mut self.counters);
        }
        let Some(cell) = self.cells.get_mut(&closed.cell) else {
            return;
        };
        let (epoch, tick) = std::mem::replace(&mut cell.last, (closed.epoch, closed.tick));
        if epoch != closed.epoch || tick >= closed.tick {
            // The cell was given up and taken again, so what the streams remember no longer holds.
            cell.players
                .iter_mut()
                .for_each(|tiles| tiles.restart(&self.tiling));
            cell.scene.restart(&self.tiling);
        }
        let frame = FrameHeader {
            continued: false,
            cell: closed.cell,
            epoch: closed.epoch,
            tick: closed.tick,
        };
        self.publisher.begin(frame, |tile, out| {
            let encoder = cell.encoder(tile)?;
            encoder.write_keyframe(out);
            encoder.keyframe_tick()
        });
        let mut output = Output {
            frame,
            encoded: &mut self.encoded,
            publisher: &mut self.publisher,
            counters: &mut self.counters,
        };
        self.public.take(closed);
        for tiles in &mut cell.players {
            tiles.publish(&self.tiling, (closed, &self.public), &mut output);
        }
        cell.scene.publish(&self.tiling, closed, &mut output);
        self.publisher.finish(frame);
    }
}

impl CellTiles {
    fn encoder(&self, tile: TileId) -> Option<&TileEncoder> {
        match self.players.get(tile.tier as usize) {
            Some(players) => players.encoder(tile),
            None => self.scene.encoder(tile),
        }
    }
}
