//! One tier's wanted tiles in one cell, and the sorting of a frame's players into them.

use myriad_proto::Tick;
use myriad_proto::snapshot::{Subject, Tier, TileEncoder, TileId, Tiling};

use super::Output;

/// Ends a tile's chain of players.
const NOBODY: u32 = u32::MAX;

/// Where a tile's encoder is. The default is no tile's.
#[derive(Clone, Copy, Debug, Default)]
struct Seat {
    turn: u32,
    /// Counted from one.
    number: u32,
}

#[derive(Debug)]
pub(super) struct PlayerTiles {
    tier: Tier,
    tiles_per_side: usize,
    /// By row and column within the cell. A row is empty until one of its tiles is wanted.
    seats: Vec<Vec<Seat>>,
    /// The tiles that are updated on the same ticks lie together.
    turns: Vec<Vec<(TileId, TileEncoder)>>,
    /// For the frame at hand: each tile's first player, by its number, and each player's next.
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

    pub(super) fn open(&mut self, tiling: &Tiling, tile: TileId) {
        let encoder = TileEncoder::new(tiling, tile);
        let turn = encoder.turn();
        self.turns[turn].push((tile, encoder));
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
        if let Some(&(moved, _)) = tiles.get(place) {
            *self.seat_of(moved) = seat;
        }
    }

    pub(super) fn restart(&mut self, tiling: &Tiling) {
        for (tile, encoder) in self.turns.iter_mut().flatten() {
            *encoder = TileEncoder::new(tiling, *tile);
        }
    }

    pub(super) fn encoder(&self, tile: TileId) -> Option<&TileEncoder> {
        let row = &self.seats[tile.z as usize % self.tiles_per_side];
        let seat = row.get(tile.x as usize % self.tiles_per_side)?;
        Some(&self.turns[seat.turn as usize][seat.number.checked_sub(1)? as usize].1)
    }

    fn turn_at(&self, tick: Tick) -> usize {
        (tick.0 % self.turns.len() as u64) as usize
    }

    pub(super) fn has_turn(&self, tick: Tick) -> bool {
        !self.turns[self.turn_at(tick)].is_empty()
    }

    /// Encodes the tiles whose turn it is.
    pub(super) fn publish(&mut self, tiling: &Tiling, players: &[Subject], output: &mut Output) {
        let (tick, turn) = (output.frame.tick, self.turn_at(output.frame.tick));
        let tiles = &mut self.turns[turn];
        self.first.clear();
        self.first.resize(1 + tiles.len(), NOBODY);
        self.next.resize(players.len(), NOBODY);
        let locator = tiling.locator(self.tier, output.frame.cell);
        let corner = locator.tile_of(tiling.grid().corner_of(output.frame.cell));
        for (index, (player, next)) in players.iter().zip(&mut self.next).enumerate().rev() {
            let tile = locator.tile_of(player.pose.position);
            let row = &self.seats[(tile.z - corner.z) as usize];
            let seat = row
                .get((tile.x - corner.x) as usize)
                .copied()
                .unwrap_or_default();
            // Everyone else goes on chain zero, which is cheaper than a branch that cannot be foreseen.
            let number = seat.number * u32::from(seat.turn == turn as u32);
            *next = std::mem::replace(&mut self.first[number as usize], index as u32);
        }
        let mut subjects = Vec::new();
        for ((tile, encoder), &first) in tiles.iter_mut().zip(&self.first[1..]) {
            if first == NOBODY && encoder.is_idle() {
                continue;
            }
            subjects.clear();
            let mut index = first;
            while index != NOBODY {
                subjects.push(players[index as usize]);
                index = self.next[index as usize];
            }
            let keyframe = encoder.wants_keyframe(tick);
            encoder.encode(tick, keyframe, &mut subjects, output.encoded);
            output.publish(*tile, subjects.len());
        }
    }
}
