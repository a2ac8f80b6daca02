//! Who may see something, and where and when a group's news is gathered.

use serde::{Deserialize, Serialize};

use crate::{CellId, EntityId, Grid, GroupId, Tick, TickRate};

/// How many times a second an audience is told of its members and its objects.
const BEAT_HZ: u32 = 10;

/// Who is sent an object or an effect. Servers see everything, whatever its audience.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Audience {
    /// Every viewer within range, unless fog hides it.
    #[default]
    Everyone,
    /// The players of one group, at any distance and through fog.
    Group(GroupId),
    /// One player, at any distance and through fog.
    Owner(EntityId),
}

impl Audience {
    /// The SplitMix64 finaliser, so that ids in a row are spread evenly.
    const fn scattered(self) -> u64 {
        let (Self::Group(GroupId(mut id)) | Self::Owner(EntityId(mut id))) = self else {
            return 0;
        };
        id = (id ^ id >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        id = (id ^ id >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        id ^ id >> 31
    }

    /// The cell that publishes something of this audience's that lies in the cell `at`. All that
    /// is for one group, or for one player, is published by one cell, wherever it is.
    #[doc(hidden)]
    pub fn publisher(self, at: CellId, grid: &Grid) -> CellId {
        match self {
            Self::Everyone => at,
            _ => CellId((((self.scattered() >> 32) * grid.cells().len() as u64) >> 32) as u32),
        }
    }

    /// The one cell that publishes to a group or an owner.
    #[doc(hidden)]
    pub fn cell(self, grid: &Grid) -> CellId {
        self.publisher(CellId(0), grid)
    }

    /// The ticks from one beat to the next.
    #[doc(hidden)]
    pub const fn beat_ticks(rate: TickRate) -> u32 {
        rate.hz().div_ceil(BEAT_HZ)
    }

    /// Its first beat from `tick` on. Audiences take turns, so every tick has about as many.
    #[doc(hidden)]
    pub const fn next_beat(self, rate: TickRate, tick: Tick) -> Tick {
        let interval = Self::beat_ticks(rate) as u64;
        Tick(tick.0 + (self.scattered() % interval + interval - tick.0 % interval) % interval)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_in_a_row_are_spread_over_cells_and_ticks() {
        let (grid, rate) = (
            Grid::new([0.0; 2], 100.0, 5, 2).unwrap(),
            TickRate::default(),
        );
        let (mut cells, mut ticks) = ([0; 10], [0; 10]);
        for group in (0..10_000).map(|id| Audience::Group(GroupId(id))) {
            let beat = group.next_beat(rate, Tick(1003));
            assert_eq!(group.next_beat(rate, beat), beat);
            assert_eq!(group.next_beat(rate, Tick(beat.0 + 1)).0, beat.0 + 10);
            cells[group.cell(&grid).0 as usize] += 1;
            ticks[beat.0 as usize - 1003] += 1;
        }
        let is_even = |count: &u32| (900..1100).contains(count);
        assert!(
            cells.iter().chain(&ticks).all(is_even),
            "{cells:?} {ticks:?}"
        );
    }
}
