//! From a description of a world to its level and its grid.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use myriad_game::level::{Level, LevelOptions, LoadError, Mesh};
use myriad_proto::glam::{DVec2, DVec3, Vec3Swizzles};
use myriad_proto::limits::MAX_CELLS;
use myriad_proto::{Grid, GridError};
use serde::{Deserialize, Serialize};

const GENERATED_CELL_METRES: f64 = 1000.0;
const SMALLEST_FITTED_CELL_METRES: f64 = 16.0;

/// How many cells a grid has each way. Written as `10x10`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Cells {
    /// Along X.
    pub columns: u32,
    /// Along Z.
    pub rows: u32,
}

impl Cells {
    /// The squarest grid that has a cell for each of `servers`.
    pub fn at_least(servers: u32) -> Self {
        let rows = servers.max(1).isqrt();
        let columns = servers.max(1).div_ceil(rows);
        Self { columns, rows }
    }
}

impl FromStr for Cells {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let sides = text.split_once(['x', 'X', '×']);
        let cells = sides.and_then(|(columns, rows)| {
            let (columns, rows) = (columns.trim().parse().ok()?, rows.trim().parse().ok()?);
            Some(Self { columns, rows })
        });
        cells
            .filter(|cells| (1..=MAX_CELLS).contains(&cells.columns.saturating_mul(cells.rows)))
            .ok_or_else(|| format!("give columns and rows, as in 2x2, for 1 to {MAX_CELLS} cells"))
    }
}

impl fmt::Display for Cells {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.columns, self.rows)
    }
}

impl TryFrom<String> for Cells {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Cells> for String {
    fn from(cells: Cells) -> Self {
        cells.to_string()
    }
}

/// A world as flags or a configuration describe it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct WorldPlan {
    /// The level's file. Without one, the world is generated.
    pub level: Option<PathBuf>,
    /// How to read that file.
    pub level_options: LevelOptions,
    /// The seed of the generated world.
    pub seed: u64,
    /// How many cells.
    pub cells: Cells,
    /// The side of a cell. By default 1 km, or for a level file the least that covers it.
    pub cell_metres: Option<f64>,
    /// The grid's least X and Z. By default zero, or for a level file whatever centres the grid on
    /// it.
    pub origin: Option<[f64; 2]>,
}

/// A level and the grid over it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct World {
    /// The level.
    pub level: Arc<Level>,
    /// The cells.
    pub grid: Grid,
    /// The level's seed, if it was generated.
    pub seed: Option<u64>,
}

/// Why a plan makes no world.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WorldError {
    /// A file that cannot be read.
    #[error(transparent)]
    Level(#[from] LoadError),
    /// Cells that no grid can have.
    #[error(transparent)]
    Grid(#[from] GridError),
}

impl WorldPlan {
    /// The seed of the generated world unless another is given.
    pub const DEFAULT_SEED: u64 = 1;

    /// The generated world, on 1 km cells.
    pub fn new(cells: Cells) -> Self {
        Self {
            level: None,
            level_options: LevelOptions::default(),
            seed: Self::DEFAULT_SEED,
            cells,
            cell_metres: None,
            origin: None,
        }
    }

    /// Loads or generates the level.
    pub fn build(&self) -> Result<World, WorldError> {
        let (level, grid, seed) = match &self.level {
            Some(path) => {
                let level = Level::load(path, &self.level_options)?;
                let grid = self.grid_over(Some(level.bounds()))?;
                (level, grid, None)
            }
            None => {
                let grid = self.grid_over(None)?;
                (Level::generate(self.seed, &grid), grid, Some(self.seed))
            }
        };
        let level = Arc::new(level);
        Ok(World { level, grid, seed })
    }

    /// The grid alone. The level's file is read only if the grid has to be fitted to it.
    pub fn grid(&self) -> Result<Grid, WorldError> {
        let is_fitted = self.cell_metres.is_none() || self.origin.is_none();
        let path = self.level.as_ref().filter(|_| is_fitted);
        let mesh = path.map(|path| Mesh::load(path, &self.level_options));
        Ok(self.grid_over(mesh.transpose()?.map(|mesh| mesh.bounds()))?)
    }

    fn grid_over(&self, level: Option<(DVec3, DVec3)>) -> Result<Grid, GridError> {
        let Cells { columns, rows } = self.cells;
        let Some((low, high)) = level.map(|(low, high)| (low.xz(), high.xz())) else {
            let side = self.cell_metres.unwrap_or(GENERATED_CELL_METRES);
            return Grid::new(self.origin.unwrap_or_default(), side, columns, rows);
        };
        let counts = DVec2::new(columns.into(), rows.into());
        let to_cover = high - self.origin.map_or(low, DVec2::from);
        // Whole millimetres, rounded down so that a level of the greatest width still fits: the
        // outer cells take in whatever lies beyond them.
        let fitted = ((to_cover / counts).max_element() * 1000.0).floor() / 1000.0;
        let side = (self.cell_metres).unwrap_or(fitted.max(SMALLEST_FITTED_CELL_METRES));
        let centred = (low + high - counts * side) / 2.0;
        Grid::new(self.origin.unwrap_or(centred.into()), side, columns, rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(cells: &str) -> WorldPlan {
        WorldPlan::new(cells.parse().unwrap())
    }

    #[test]
    fn a_grid_is_centred_on_a_level_unless_the_plan_says_where_it_lies() {
        let level = Some((DVec3::new(-30.0, 5.0, 100.0), DVec3::new(70.0, 9.0, 160.0)));
        let mut plan = plan("2x2");
        assert_eq!(plan.grid_over(level), Grid::new([-30.0, 80.0], 50.0, 2, 2));
        assert_eq!(plan.grid_over(None), Grid::new([0.0, 0.0], 1000.0, 2, 2));
        plan.origin = Some([-40.0, 0.0]);
        assert_eq!(plan.grid_over(level), Grid::new([-40.0, 0.0], 80.0, 2, 2));
        (plan.origin, plan.cell_metres) = (None, Some(500.0));
        assert_eq!(
            plan.grid_over(level),
            Grid::new([-480.0, -370.0], 500.0, 2, 2)
        );
    }

    #[test]
    fn the_widest_and_the_smallest_levels_get_a_grid() {
        for width in [100_000.0, 0.5] {
            let level = Some((DVec3::ZERO, DVec3::splat(width)));
            assert!(plan("3x3").grid_over(level).is_ok(), "{width}");
        }
    }

    #[test]
    fn cells_are_two_positive_numbers() {
        assert_eq!(plan("10 X 4").cells.to_string(), "10x4");
        for bad in ["4", "0x2", "2x", "-1x1", "2x2x2", "70000x70000"] {
            assert!(bad.parse::<Cells>().is_err(), "{bad}");
        }
        let fitting = [0, 1, 2, 5, 100].map(|servers| Cells::at_least(servers).to_string());
        assert_eq!(fitting, ["1x1", "1x1", "2x1", "3x2", "10x10"]);
    }
}
