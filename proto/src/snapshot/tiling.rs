//! Tiles: where each lies, and on which ticks it is sent.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::{SettingsError, ViewSettings};
use crate::packet::widen;
use crate::{CellId, Grid, Position, Tick, TickRate};

/// No tier reaches further than this many of its own tiles, so one byte an axis names a tile.
pub const MAX_REACH_TILES: u32 = 120;

/// The unit of an [`Origin`].
const ORIGIN_STEP_MM: i64 = 2000;

/// A level of detail. Each tier covers the whole world with tiles of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Tier {
    /// Players every tick, to 1 cm and 12-bit angles: exactly the stored frame.
    Near,
    /// Players to 4 cm and 8-bit angles.
    Mid,
    /// Players to 25 cm and 5-bit angles.
    Far,
    /// Objects when they change, at near precision, and effects.
    Scene,
}

impl Tier {
    /// Every tier, in the order of `as usize`.
    #[doc(hidden)]
    pub const ALL: [Self; 4] = [Self::Near, Self::Mid, Self::Far, Self::Scene];
    /// The tiers that carry players, finest first.
    #[doc(hidden)]
    pub const OF_PLAYERS: [Self; 3] = [Self::Near, Self::Mid, Self::Far];

    /// Its name in metrics and reports.
    pub const fn label(self) -> &'static str {
        ["near", "mid", "far", "scene"][self as usize]
    }

    const fn keyframe_seconds(self) -> f32 {
        [0.16, 0.5, 1.0, 0.16][self as usize]
    }
}

/// One tile of one tier, counted from the grid's origin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TileId {
    /// Its tier.
    pub tier: Tier,
    /// Its column.
    pub x: u32,
    /// Its row.
    pub z: u32,
}

/// Roughly where a viewer stands. A packet's tiles are the ones nearest to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin(pub u16, pub u16);

#[derive(Clone, Copy, Debug)]
struct Layer {
    tiles_per_cell: u32,
    interval_ticks: u32,
    updates_per_keyframe: u32,
}

/// The grid, the tick rate and the view settings, worked out into tiles and schedules.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    grid: Grid,
    rate: TickRate,
    settings: ViewSettings,
    layers: [Layer; 4],
}

impl Tiling {
    /// Checks the settings and lays out the tiles.
    pub fn new(grid: Grid, rate: TickRate, settings: ViewSettings) -> Result<Self, SettingsError> {
        settings.check()?;
        let hz = rate.hz() as f32;
        let layers = Tier::ALL.map(|tier| {
            let side_metres = match tier {
                _ if settings.fog_of_war => settings.near_tile_metres,
                Tier::Near if !settings.everyone_at_full_rate => settings.near_tile_metres,
                Tier::Near | Tier::Far => settings.far_tile_metres,
                Tier::Mid | Tier::Scene => settings.mid_tile_metres,
            };
            let updates_hz = [hz, settings.mid_hz, settings.far_hz, hz][tier as usize];
            let interval = (hz / updates_hz).round().max(1.0);
            // A power of two, so that every second or fourth update is evenly spaced.
            let updates = tier.keyframe_seconds() * hz / interval * std::f32::consts::SQRT_2;
            Layer {
                tiles_per_cell: (grid.cell_mm() as u32).div_ceil((side_metres * 1000.0) as u32),
                interval_ticks: interval as u32,
                updates_per_keyframe: 1 << (updates as u32).max(1).ilog2(),
            }
        });
        Ok(Self {
            grid,
            rate,
            settings,
            layers,
        })
    }

    /// The grid of cells.
    pub const fn grid(&self) -> &Grid {
        &self.grid
    }

    /// The world's tick rate.
    pub const fn rate(&self) -> TickRate {
        self.rate
    }

    /// The settings that it was made from.
    pub const fn settings(&self) -> &ViewSettings {
        &self.settings
    }

    /// A number that differs between two tilings whose tiles or schedules differ.
    pub fn fingerprint(&self) -> u64 {
        let (grid, origin) = (&self.grid, self.grid.origin());
        let world = [origin.x, origin.z, grid.cell_mm()].map(i32::cast_unsigned);
        let layers = self.layers.iter().flat_map(|layer| {
            [
                layer.tiles_per_cell,
                layer.interval_ticks,
                layer.updates_per_keyframe,
            ]
        });
        let counts = [grid.columns(), grid.rows(), self.rate.hz()];
        let numbers = world.into_iter().chain(counts).chain(layers);
        numbers.fold(0, |sum: u64, number| {
            sum.wrapping_mul(1_000_003).wrapping_add(number.into())
        })
    }

    /// The side of the tier's tiles.
    pub fn side_metres(&self, tier: Tier) -> f32 {
        self.grid.cell_mm() as f32 / 1000.0 / self.tiles_per_cell(tier) as f32
    }

    /// The tier's tiles along X and along Z.
    #[inline]
    pub fn extent(&self, tier: Tier) -> [u32; 2] {
        [self.grid.columns(), self.grid.rows()].map(|cells| cells * self.tiles_per_cell(tier))
    }

    /// Whether the tile is in the world.
    pub fn contains(&self, tile: TileId) -> bool {
        let [columns, rows] = self.extent(tile.tier);
        tile.x < columns && tile.z < rows
    }

    /// The tile that holds `position`. As with cells, the outer ones reach outward without end.
    #[inline]
    pub fn tile_of(&self, tier: Tier, position: Position) -> TileId {
        let origin = self.grid.origin();
        let [columns, rows] = self.extent(tier);
        let index = |at: i32, origin: i32, count: u32| {
            let offset = (i64::from(at) - i64::from(origin)).max(0) as u64;
            let index = offset * u64::from(self.tiles_per_cell(tier)) / self.grid.cell_mm() as u64;
            index.min(u64::from(count - 1)) as u32
        };
        TileId {
            tier,
            x: index(position.x, origin.x, columns),
            z: index(position.z, origin.z, rows),
        }
    }

    /// What finds a tier's tiles for the entities of one cell.
    pub fn locator(&self, tier: Tier, cell: CellId) -> Locator {
        let (per_cell, columns) = (self.tiles_per_cell(tier), self.grid.columns());
        Locator {
            first: TileId {
                tier,
                x: cell.0 % columns * per_cell,
                z: cell.0 / columns * per_cell,
            },
            corner: self.grid.corner_of(cell),
            last_mm: self.grid.cell_mm() - 1,
            tiles_per_mm: (u128::from(per_cell) << 64).div_ceil(self.grid.cell_mm() as u128) as u64,
        }
    }

    /// The cell that a tile lies in.
    #[inline]
    pub fn cell_of(&self, tile: TileId) -> CellId {
        let per_cell = self.tiles_per_cell(tile.tier);
        CellId(tile.z / per_cell * self.grid.columns() + tile.x / per_cell)
    }

    /// The millimetres that a tile spans along X and along Z, without an outer tile's endless part.
    pub fn span_of(&self, tile: TileId) -> [RangeInclusive<i32>; 2] {
        let per_cell = u64::from(self.tiles_per_cell(tile.tier));
        let edge = |index: u32| (u64::from(index) * self.grid.cell_mm() as u64).div_ceil(per_cell);
        let span =
            |index, origin| origin + edge(index) as i32..=origin + edge(index + 1) as i32 - 1;
        let origin = self.grid.origin();
        [span(tile.x, origin.x), span(tile.z, origin.z)]
    }

    /// The ticks from one of the tier's updates to the next.
    #[inline]
    pub const fn interval_ticks(&self, tier: Tier) -> u32 {
        self.layers[tier as usize].interval_ticks
    }

    /// The ticks from one of the tier's keyframes to the next.
    #[inline]
    pub const fn keyframe_ticks(&self, tier: Tier) -> u32 {
        self.interval_ticks(tier) * self.layers[tier as usize].updates_per_keyframe
    }

    /// The tile's keyframes fall on the ticks that leave this remainder. Tiles take turns, so that
    /// every tick carries about as much as any other.
    pub fn phase_of(&self, tile: TileId) -> Tick {
        let scattered = (u64::from(tile.x) * 7 + u64::from(tile.z) * 11 + tile.tier as u64) * 37;
        Tick(scattered % u64::from(self.keyframe_ticks(tile.tier)))
    }

    /// The origin for a viewer at `position`.
    pub fn origin_at(&self, position: Position) -> Origin {
        let steps = |at: i32, origin: i32| {
            ((i64::from(at) - i64::from(origin)) / ORIGIN_STEP_MM).clamp(0, u16::MAX.into()) as u16
        };
        let origin = self.grid.origin();
        Origin(steps(position.x, origin.x), steps(position.z, origin.z))
    }

    /// The tile nearest to `origin` whose column and row end in the bytes of `address`.
    #[inline]
    pub fn resolve(&self, origin: Origin, tier: Tier, address: [u8; 2]) -> Option<TileId> {
        let along = |steps: u16, origin: i32| origin + i32::from(steps) * ORIGIN_STEP_MM as i32;
        let corner = self.grid.origin();
        let position = Position::new(along(origin.0, corner.x), 0, along(origin.1, corner.z));
        let near = self.tile_of(tier, position);
        let tile = TileId {
            tier,
            x: widen(address[0].into(), 8, near.x.into()) as u32,
            z: widen(address[1].into(), 8, near.z.into()) as u32,
        };
        self.contains(tile).then_some(tile)
    }

    #[inline]
    const fn tiles_per_cell(&self, tier: Tier) -> u32 {
        self.layers[tier as usize].tiles_per_cell
    }
}

/// [`Tiling::tile_of`] within one cell, without a division. A position outside the cell, such as a
/// player's just before its handover, is given the cell's nearest tile.
#[derive(Clone, Copy, Debug)]
pub struct Locator {
    first: TileId,
    corner: Position,
    last_mm: i32,
    /// In 2^64ths.
    tiles_per_mm: u64,
}

impl Locator {
    /// The tile for `position`.
    #[inline]
    pub fn tile_of(&self, position: Position) -> TileId {
        let index = |at: i32, corner: i32| {
            let offset = at.saturating_sub(corner).max(0).min(self.last_mm) as u128;
            ((offset * u128::from(self.tiles_per_mm)) >> 64) as u32
        };
        TileId {
            x: self.first.x + index(position.x, self.corner.x),
            z: self.first.z + index(position.z, self.corner.z),
            ..self.first
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn every_position_has_one_tile_inside_its_own_cell_whatever_the_sizes() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(5);
        for (cell_metres, cells) in [(23.7, 3), (1000.0, 10), (4.0, 2), (1000.0, 100)] {
            let grid = Grid::new([-31.5, 7.0], cell_metres, cells, cells).unwrap();
            let tiling = Tiling::new(grid, TickRate::default(), ViewSettings::default()).unwrap();
            let across = grid.cell_mm() * cells as i32;
            for _ in 0..2000 {
                let mut along = || rng.random_range(0..across);
                let at = Position::new(along() - 31_500, 0, along() + 7000);
                for tier in Tier::ALL {
                    let tile = tiling.tile_of(tier, at);
                    let [x, z] = tiling.span_of(tile);
                    assert!(x.contains(&at.x) && z.contains(&at.z));
                    assert_eq!(tiling.cell_of(tile), grid.cell_of(at));
                    let locator = tiling.locator(tier, grid.cell_of(at));
                    for [x, z] in [[*x.start(), *z.end()], [*x.end(), *z.start()]] {
                        assert_eq!(locator.tile_of(Position::new(x, 0, z)), tile);
                    }
                    let address = [tile.x as u8, tile.z as u8];
                    let origin = tiling.origin_at(at.offset(glam::Vec3::X * 400.0));
                    assert_eq!(tiling.resolve(origin, tier, address), Some(tile));
                }
            }
            let outside = Position::new(i32::MIN, 0, i32::MAX);
            let tile = tiling.tile_of(Tier::Near, outside);
            assert_eq!(tiling.cell_of(tile), grid.cell_of(outside));
        }
    }
}
