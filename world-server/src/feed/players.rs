//! One tier's wanted tiles in one cell, and the sorting of a frame's players into them.

use myriad_proto::Tick;
use myriad_proto::snapshot::{Subject, Tier, TileEncoder, TileId, Tiling};
use rustc_hash::FxHashMap;

use super::Output;

/// Ends a tile's chain of players.
const NOBODY: u32 = u32::MAX;

/// The tiles that are updated on the same ticks.
#[derive(Debug, Default)]
struct Turn {
    places: FxHashMap<[u32; 2], u32>,
    tiles: Vec<(TileId, TileEncoder)>,
}

#[derive(Debug)]
pub(super) struct PlayerTiles {
    tier: Tier,
    turns: Vec<Turn>,
    /// For the frame at hand: each tile's first player, and each player's next.
    first: Vec<u32>,
    next: Vec<u32>,
}

impl PlayerTiles {
    pub(super) fn new(tiling: &Tiling, tier: Tier) -> Self {
        let turns = (0..tiling.interval_ticks(tier)).map(|_| Turn::default());
        Self {
            tier,
            turns: turns.collect(),
            first: Vec::new(),
            next: Vec::new(),
        }
    }

    pub(super) fn open(&mut self, tiling: &Tiling, tile: TileId) {
        let encoder = TileEncoder::new(tiling, tile);
        let turn = &mut self.turns[encoder.turn()];
        turn.places
            .insert([tile.x, tile.z], turn.tiles.len() as u32);
        turn.tiles.push((tile, encoder));
    }

    pub(super) fn close(&mut self, tile: TileId) {
        for turn in &mut self.turns {
            if let Some(place) = turn.places.remove(&[tile.x, tile.z]) {
                turn.tiles.swap_remove(place as usize);
                if let Some((moved, _)) = turn.tiles.get(place as usize) {
                    turn.places.insert([moved.x, moved.z], place);
                }
            }
        }
    }

    pub(super) fn restart(&mut self, tiling: &Tiling) {
        for (tile, encoder) in self.turns.iter_mut().flat_map(|turn| &mut turn.tiles) {
            *encoder = TileEncoder::new(tiling, *tile);
        }
    }

    pub(super) fn encoder(&self, tile: TileId) -> Option<&TileEncoder> {
        self.turns.iter().find_map(|turn| {
            let place = *turn.places.get(&[tile.x, tile.z])?;
            Some(&turn.tiles[place as usize].1)
        })
    }

    fn turn_at(&self, tick: Tick) -> usize {
        (tick.0 % self.turns.len() as u64) as usize
    }

    pub(super) fn has_turn(&self, tick: Tick) -> bool {
        !self.turns[self.turn_at(tick)].tiles.is_empty()
    }

    /// Encodes the tiles whose turn it is.
    pub(super) fn publish(&mut self, tiling: &Tiling, players: &[Subject], output: &mut Output) {
        let (tick, turn) = (output.frame.tick, self.turn_at(output.frame.tick));
        let Turn { places, tiles } = &mut self.turns[turn];
        self.first.clear();
        self.first.resize(tiles.len(), NOBODY);
        self.next.resize(players.len(), NOBODY);
        let locator = tiling.locator(self.tier, output.frame.cell);
        for (index, player) in players.iter().enumerate().rev() {
            let tile = locator.tile_of(player.pose.position);
            if let Some(&place) = places.get(&[tile.x, tile.z]) {
                self.next[index] = std::mem::replace(&mut self.first[place as usize], index as u32);
            }
        }
        let mut subjects = Vec::new();
        for ((tile, encoder), &first) in tiles.iter_mut().zip(&self.first) {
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
