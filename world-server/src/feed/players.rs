//! One tier's wanted tiles in one cell, and the sorting of a frame's players into them.

use myriad_net::{prefetch, prefetch_bytes};
use myriad_proto::fields::FieldAudience;
use myriad_proto::snapshot::link::Readers;
use myriad_proto::snapshot::{Subject, Tier, TileEncoder, TileId, Tiling};
use myriad_world_db::ClosedFrame;

use super::Output;

/// Ends a tile's chain of players.
const NOBODY: u32 = u32::MAX;

/// An encoder has left the cache since its last turn, so it is fetched this many tiles ahead, and
/// what it points to half as many.
const LOOKAHEAD: usize = 6;

#[derive(Debug)]
struct Tile {
    id: TileId,
    readers: Option<Readers>,
    encoder: TileEncoder,
}

/// Where a tile's encoder is. The default is no tile's.
#[derive(Clone, Copy, Debug, Default)]
struct Seat {
    turn: u32,
    /// Counted from one.
    number: u32,
}

/// A frame's fields without those that are restricted, which tiles therefore cannot reveal.
#[derive(Debug, Default)]
pub(super) struct PublicFields {
    /// Each player's bytes. `None` if the game restricts none, and the frame's own will do.
    width: Option<usize>,
    /// By place.
    bytes: Vec<u8>,
}

impl PublicFields {
    pub(super) fn take(&mut self, closed: &ClosedFrame) {
        let (schema, everyone) = (closed.schema(), FieldAudience::Everyone);
        self.width = (!schema.is_public()).then(|| schema.bytes_for(everyone));
        let Some(width) = self.width else {
            return;
        };
        self.bytes.clear();
        for (place, _) in closed.positions() {
            self.bytes.resize(place * width, 0);
            schema.gather(everyone, closed.player_at(place).fields, &mut self.bytes);
        }
        self.bytes.resize(closed.places() * width, 0);
    }

    #[inline]
    fn of(&self, place: usize) -> Option<&[u8]> {
        self.width
            .map(|width| &self.bytes[place * width..][..width])
    }
}

#[derive(Debug)]
pub(super) struct PlayerTiles {
    tier: Tier,
    tiles_per_side: usize,
    /// By row and column within the cell. A row is empty until one of its tiles is wanted.
    seats: Vec<Vec<Seat>>,
    /// The tiles that are updated on the same ticks lie together.
    turns: Vec<Vec<Tile>>,
    /// For the frame at hand: each tile's first player, by its number, and each place's next.
    first: Vec<u32>,
    next: Vec<u32>,
}

impl PlayerTiles {
    pub(super) fn new(tiling: &Tiling, tier: Tier) -> Self {
        let tiles_per_side = (tiling.extent(tier)[0] / tiling.grid().columns()) as usize;
        Self {
            tier,
            tiles_per_side,
            seats: vec![Vec::new(); tiles_per_side],
            turns: (0..tiling.interval_ticks(tier))
                .map(|_| Vec::new())
                .collect(),
            first: Vec::new(),
            next: Vec::new(),
        }
    }

    fn seat_of(&mut self, tile: TileId) -> &mut Seat {
        let row = &mut self.seats[tile.z as usize % self.tiles_per_side];
        row.resize(self.tiles_per_side, Seat::default());
        &mut row[tile.x as usize % self.tiles_per_side]
    }

    pub(super) fn open(&mut self, tiling: &Tiling, tile: TileId, readers: Option<Readers>) {
        let encoder = TileEncoder::new(tiling, tile);
        let turn = encoder.turn();
        self.turns[turn].push(Tile {
            id: tile,
            readers,
            encoder,
        });
        *self.seat_of(tile) = Seat {
            turn: turn as u32,
            number: self.turns[turn].len() as u32,
        };
    }

    /// The tile must be open.
    pub(super) fn close(&mut self, tile: TileId) {
        let seat = std::mem::take(self.seat_of(tile));
        let (tiles, place) = (
            &mut self.turns[seat.turn as usize],
            seat.number as usize - 1,
        );
        tiles.swap_remove(place);
        if let Some(moved) = tiles.get(place).map(|tile| tile.id) {
            *self.seat_of(moved) = seat;
        }
    }

    pub(super) fn restart(&mut self, tiling: &Tiling) {
        for tile in self.turns.iter_mut().flatten() {
            tile.encoder = TileEncoder::new(tiling, tile.id);
        }
    }

    pub(super) fn encoder(&self, tile: TileId) -> Option<&TileEncoder> {
        let row = &self.seats[tile.z as usize % self.tiles_per_side];
        let seat = row.get(tile.x as usize % self.tiles_per_side)?;
        Some(&self.turns[seat.turn as usize][seat.number.checked_sub(1)? as usize].encoder)
    }

    /// Encodes the tiles whose turn it is.
    pub(super) fn publish(
        &mut self,
        tiling: &Tiling,
        (closed, public): (&ClosedFrame, &PublicFields),
        output: &mut Output,
    ) {
        let turn = (closed.tick.0 % self.turns.len() as u64) as usize;
        if self.turns[turn].is_empty() {
            return;
        }
        self.chain_players(tiling, closed, turn);
        let (tiles, first) = (&mut self.turns[turn], &self.first[1..]);
        let mut subjects = Vec::new();
        for number in 0..tiles.len() {
            let occupied = |number| first.get(number).is_some_and(|&first| first != NOBODY);
            if occupied(number + LOOKAHEAD) {
                prefetch(&tiles[number + LOOKAHEAD]);
            }
            if occupied(number + LOOKAHEAD / 2) {
                tiles[number + LOOKAHEAD / 2]
                    .encoder
                    .prefetch(prefetch_bytes);
            }
            let (tile, mut place) = (&mut tiles[number], first[number]);
            if place == NOBODY && tile.encoder.is_idle() {
                continue;
            }
            subjects.clear();
            while place != NOBODY {
                let player = closed.player_at(place as usize);
                subjects.push(Subject {
                    id: player.id,
                    pose: player.pose,
                    fields: public.of(place as usize).unwrap_or(player.fields),
                });
                place = self.next[place as usize];
            }
            let keyframe = tile.encoder.wants_keyframe(closed.tick);
            tile.encoder
                .encode(closed.tick, keyframe, &mut subjects, output.encoded);
            output.publish(tile.id, tile.readers, subjects.len());
        }
    }

    fn chain_players(&mut self, tiling: &Tiling, closed: &ClosedFrame, turn: usize) {
        self.first.clear();
        self.first.resize(1 + self.turns[turn].len(), NOBODY);
        self.next.resize(closed.places(), NOBODY);
        let (first, next, seats) = (&mut self.first[..], &mut self.next[..], &self.seats[..]);
        let locator = tiling.locator(self.tier, closed.cell);
        let corner = locator.tile_of(tiling.grid().corner_of(closed.cell));
        for (place, position) in closed.positions() {
            let tile = locator.tile_of(position);
            let row = &seats[(tile.z - corner.z) as usize];
            let seat = row
                .get((tile.x - corner.x) as usize)
                .copied()
                .unwrap_or_default();
            // Everyone else goes on chain zero, which is cheaper than a branch that cannot be foreseen.
            let number = seat.number * u32::from(seat.turn == turn as u32);
            next[place] = std::mem::replace(&mut first[number as usize], place as u32);
        }
    }
}
