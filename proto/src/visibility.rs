//! Fog of war: which tiles may be seen from which, as plain data that a relay can use without the
//! level.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use glam::Vec3;
use serde::{Deserialize, Serialize};

use crate::Position;
use crate::snapshot::{Tier, TileId, Tiling};

/// The points along a viewer's look-ahead, its own position included.
const LOOKOUTS: usize = 5;

/// A table of the pairs of near tiles that are hidden from each other.
///
/// A tile that the table doesn't list sees, and is seen from, everywhere. So the default hides
/// nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Visibility {
    /// The fingerprint of the tiling that it was made for.
    tiling: u64,
    /// The least column and row that it lists, and the width of `slots`.
    corner: [u32; 2],
    width: u32,
    /// For each tile of a rectangle, its row and bit in `hidden`.
    slots: Vec<Option<u16>>,
    /// One row of bits for each listed tile, of `row_words` words.
    hidden: Vec<u64>,
    row_words: u16,
}

/// What one viewer may be sent.
#[derive(Clone, Copy, Debug)]
pub struct Sight<'a> {
    visibility: &'a Visibility,
    rows: [&'a [u64]; LOOKOUTS],
}

impl Visibility {
    /// The most tiles that a table lists. Its bits then take 2 MiB.
    pub const MAX_TILES: usize = 4096;

    /// Lists `tiles`, and asks `is_hidden` once about each two of them, by their places in the set.
    ///
    /// # Panics
    /// With more than [`MAX_TILES`](Self::MAX_TILES).
    pub fn new(
        tiling: &Tiling,
        tiles: &BTreeSet<TileId>,
        mut is_hidden: impl FnMut(usize, usize) -> bool,
    ) -> Self {
        assert!(tiles.len() <= Self::MAX_TILES);
        let range = |axis: fn(&TileId) -> u32| {
            let least = tiles.iter().map(axis).min().unwrap_or(0);
            (
                least,
                tiles
                    .iter()
                    .map(axis)
                    .max()
                    .map_or(0, |most| most - least + 1),
            )
        };
        let ((x, width), (z, depth)) = (range(|tile| tile.x), range(|tile| tile.z));
        let mut slots = vec![None; width as usize * depth as usize];
        let row_words = tiles.len().div_ceil(64);
        let mut hidden = vec![0; row_words * tiles.len()];
        for (a, tile) in tiles.iter().enumerate() {
            slots[(tile.z - z) as usize * width as usize + (tile.x - x) as usize] = Some(a as u16);
            for b in (0..a).filter(|&b| is_hidden(a, b)) {
                hidden[a * row_words + b / 64] |= 1 << (b % 64);
                hidden[b * row_words + a / 64] |= 1 << (a % 64);
            }
        }
        Self {
            tiling: tiling.fingerprint(),
            corner: [x, z],
            width,
            slots,
            hidden,
            row_words: row_words as u16,
        }
    }

    /// The columns and the rows that hold every listed tile, if there are any.
    pub fn area(&self) -> Option<[Range<u32>; 2]> {
        let ([x, z], depth) = (
            self.corner,
            (self.slots.len() as u32).checked_div(self.width)?,
        );
        Some([x..x.saturating_add(self.width), z..z.saturating_add(depth)])
    }

    /// Whether its tiles are those of `tiling`.
    pub fn fits(&self, tiling: &Tiling) -> bool {
        self.slots.is_empty() || self.tiling == tiling.fingerprint()
    }

    /// Whether a player in `to` may be visible from `from`. Under fog every tier has near tiles, so
    /// tiers are ignored.
    pub fn sees(&self, from: TileId, to: TileId) -> bool {
        let rows = [self.row(from).unwrap_or_default(); LOOKOUTS];
        Sight {
            visibility: self,
            rows,
        }
        .includes(to)
    }

    /// What a viewer may see now, or within `look_ahead` at `velocity` (metres a second).
    pub fn sight(
        &self,
        tiling: &Tiling,
        position: Position,
        velocity: Vec3,
        look_ahead: Duration,
    ) -> Sight<'_> {
        let stride = velocity * (look_ahead.as_secs_f32() / (LOOKOUTS - 1) as f32);
        let tile_at = |at| tiling.tile_of(Tier::Near, at);
        let own = self.row(tile_at(position)).unwrap_or_default();
        // An unlisted tile adds nothing, and lookouts end at the first that is hidden from the viewer,
        // who cannot get there in a straight line. Otherwise running at a wall would lift the fog.
        let (home, mut is_open) = (tile_at(position), true);
        let lookout = |strides| {
            let tile = tile_at(position.offset(stride * strides as f32));
            is_open &= self.sees(home, tile);
            self.row(tile).filter(|_| is_open).unwrap_or(own)
        };
        Sight {
            visibility: self,
            rows: std::array::from_fn(lookout),
        }
    }

    #[inline]
    fn slot(&self, tile: TileId) -> Option<usize> {
        let x = tile
            .x
            .checked_sub(self.corner[0])
            .filter(|&x| x < self.width)?;
        let index =
            u64::from(tile.z.checked_sub(self.corner[1])?) * u64::from(self.width) + u64::from(x);
        self.slots
            .get(usize::try_from(index).ok()?)?
            .map(usize::from)
    }

    fn row(&self, tile: TileId) -> Option<&[u64]> {
        let words = usize::from(self.row_words);
        self.hidden.get(self.slot(tile)? * words..)?.get(..words)
    }
}

impl Sight<'_> {
    /// Whether the players in `tile` may be sent.
    #[inline]
    pub fn includes(&self, tile: TileId) -> bool {
        self.visibility.slot(tile).is_none_or(|slot| {
            let hides = |row: &&[u64]| {
                row.get(slot / 64)
                    .is_some_and(|word| word >> (slot % 64) & 1 == 1)
            };
            !self.rows.iter().all(hides)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::snapshot::ViewSettings;
    use crate::{Grid, TickRate};

    fn tiling(cell_metres: f64) -> Tiling {
        let grid = Grid::new([0.0; 2], cell_metres, 1, 1).unwrap();
        Tiling::new(grid, TickRate::default(), ViewSettings::default()).unwrap()
    }

    fn tile(x: u32, z: u32) -> TileId {
        TileId {
            tier: Tier::Near,
            x,
            z,
        }
    }

    /// A row of 70 tiles of 16 m, each of which sees two along.
    fn corridor() -> Visibility {
        let tiles = (10..80).map(|x| tile(x, 3)).collect();
        Visibility::new(&tiling(1600.0), &tiles, |a, b| a.abs_diff(b) > 2)
    }

    #[test]
    fn only_listed_pairs_are_hidden() {
        let visibility = corridor();
        for (a, b) in (0..90u32).flat_map(|a| (0..90).map(move |b| (a, b))) {
            let is_listed = (10..80).contains(&a) && (10..80).contains(&b);
            assert_eq!(
                visibility.sees(tile(a, 3), tile(b, 3)),
                !is_listed || a.abs_diff(b) <= 2
            );
            assert!(
                visibility.sees(tile(a, 3), tile(b, 2)) && visibility.sees(tile(a, 4), tile(b, 3))
            );
        }
        assert!(visibility.fits(&tiling(1600.0)) && !visibility.fits(&tiling(800.0)));
        assert!(Visibility::default().sees(tile(0, 0), tile(9, 9)));
    }

    #[test]
    fn look_ahead_adds_what_is_coming_and_a_wall_adds_nothing() {
        let (visibility, tiling) = (corridor(), tiling(1600.0));
        let seen = |velocity| {
            let at = Position::new(20 * 16_000 + 8000, 0, 3 * 16_000 + 8000);
            let sight = visibility.sight(&tiling, at, velocity, Duration::from_secs(1));
            (10..80)
                .filter(|&x| sight.includes(tile(x, 3)))
                .collect::<Vec<_>>()
        };
        assert_eq!(seen(Vec3::X * 10.0), [18, 19, 20, 21, 22, 23]);
        assert_eq!(seen(Vec3::Z * 30.0), [18, 19, 20, 21, 22]);
        // Tile 23 is hidden from tile 20, so nothing is seen from it or beyond it.
        assert_eq!(seen(Vec3::X * 128.0), [18, 19, 20, 21, 22, 23, 24]);
    }
}
