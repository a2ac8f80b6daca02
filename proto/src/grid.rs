//! The grid of cells that divides the world.

use serde::{Deserialize, Serialize};

use crate::limits::{MAX_CELLS, MAX_WORLD_METRES};
use crate::{CellId, Position};

const MIN_CELL_METRES: f64 = 4.0;

/// Square cells on the XZ plane, of unlimited height.
///
/// The outer cells reach outward without end, so every position has exactly one cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Dimensions", into = "Dimensions")]
pub struct Grid {
    origin: Position,
    cell_mm: i32,
    columns: u32,
    rows: u32,
}

/// Why a grid cannot be made.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum GridError {
    /// No cells, or too many.
    #[error("a grid has from 1 to {MAX_CELLS} cells, not {0}x{1}")]
    CellCount(u32, u32),
    /// Cells that are too small.
    #[error("a cell is at least {MIN_CELL_METRES} m wide, not {0} m")]
    CellSize(f64),
    /// A world that is too wide.
    #[error("a world is at most {MAX_WORLD_METRES} m across, not {0} m")]
    TooWide(f64),
    /// An origin that is not a position.
    #[error("the grid's origin must be finite and within 1,000 km of zero")]
    Origin,
}

impl Grid {
    /// A grid that starts at `origin` (X and Z, in metres) and runs along +X and +Z.
    pub fn new(
        origin: [f64; 2],
        cell_metres: f64,
        columns: u32,
        rows: u32,
    ) -> Result<Self, GridError> {
        if !(1..=MAX_CELLS).contains(&columns.saturating_mul(rows)) {
            return Err(GridError::CellCount(columns, rows));
        }
        if cell_metres.is_nan() || cell_metres < MIN_CELL_METRES {
            return Err(GridError::CellSize(cell_metres));
        }
        let across = cell_metres * f64::from(columns.max(rows));
        if across > MAX_WORLD_METRES {
            return Err(GridError::TooWide(across));
        }
        Ok(Self {
            origin: Position::from_metres([origin[0], 0.0, origin[1]]).ok_or(GridError::Origin)?,
            cell_mm: (cell_metres * 1000.0).round() as i32,
            columns,
            rows,
        })
    }

    /// The corner with the least X and Z, at height zero.
    pub const fn origin(&self) -> Position {
        self.origin
    }

    /// The side of a cell.
    pub const fn cell_mm(&self) -> i32 {
        self.cell_mm
    }

    /// Cells along X.
    pub const fn columns(&self) -> u32 {
        self.columns
    }

    /// Cells along Z.
    pub const fn rows(&self) -> u32 {
        self.rows
    }

    /// Every cell, in order.
    pub fn cells(&self) -> impl ExactSizeIterator<Item = CellId> + use<> {
        (0..self.columns * self.rows).map(CellId)
    }

    /// The cell that holds `position`.
    #[inline]
    pub fn cell_of(&self, position: Position) -> CellId {
        let (column, row) = self.column_and_row(position.x, position.z);
        CellId(row * self.columns + column)
    }

    /// The corner of `cell` with the least X and Z, at height zero.
    pub fn corner_of(&self, cell: CellId) -> Position {
        let along = |index: u32| index as i32 * self.cell_mm;
        Position::new(
            self.origin.x + along(cell.0 % self.columns),
            0,
            self.origin.z + along(cell.0 / self.columns),
        )
    }

    /// The cells that the box from `min` to `max` touches, in order.
    #[inline]
    pub fn cells_touching(
        &self,
        min: Position,
        max: Position,
    ) -> impl Iterator<Item = CellId> + use<> {
        let (first_column, first_row) = self.column_and_row(min.x, min.z);
        let (last_column, last_row) = self.column_and_row(max.x, max.z);
        let columns = self.columns;
        (first_row..=last_row).flat_map(move |row| {
            (first_column..=last_column).map(move |column| CellId(row * columns + column))
        })
    }

    #[inline]
    fn column_and_row(&self, x: i32, z: i32) -> (u32, u32) {
        let index = |at: i32, origin: i32, count: u32| {
            (at.saturating_sub(origin).max(0) as u32 / self.cell_mm as u32).min(count - 1)
        };
        (
            index(x, self.origin.x, self.columns),
            index(z, self.origin.z, self.rows),
        )
    }
}

/// The serialised form, which passes through [`Grid::new`] when it is read.
#[derive(Serialize, Deserialize)]
struct Dimensions {
    origin: [f64; 2],
    cell_metres: f64,
    columns: u32,
    rows: u32,
}

impl TryFrom<Dimensions> for Grid {
    type Error = GridError;

    fn try_from(read: Dimensions) -> Result<Self, GridError> {
        Self::new(read.origin, read.cell_metres, read.columns, read.rows)
    }
}

impl From<Grid> for Dimensions {
    fn from(grid: Grid) -> Self {
        let origin = grid.origin.to_metres();
        Self {
            origin: [origin.x, origin.z],
            cell_metres: f64::from(grid.cell_mm) / 1000.0,
            columns: grid.columns,
            rows: grid.rows,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_border_belongs_to_the_cell_after_it_and_outer_cells_have_no_end() {
        let grid = Grid::new([-10.0, -10.0], 10.0, 2, 2).unwrap();
        let cell = |x, z| grid.cell_of(Position::new(x, 0, z)).0;
        assert_eq!(
            [cell(-1, -1), cell(0, -1), cell(-1, 0), cell(0, 0)],
            [0, 1, 2, 3]
        );
        assert_eq!(cell(i32::MIN, i32::MAX), 2);
        assert_eq!(grid.corner_of(CellId(2)), Position::new(-10_000, 0, 0));
    }

    #[test]
    fn impossible_grids_name_their_limit() {
        assert_eq!(
            Grid::new([0.0; 2], 10.0, 0, 3),
            Err(GridError::CellCount(0, 3))
        );
        assert_eq!(
            Grid::new([0.0; 2], 1000.0, 101, 1),
            Err(GridError::TooWide(101_000.0))
        );
        assert_eq!(Grid::new([f64::NAN; 2], 10.0, 1, 1), Err(GridError::Origin));
    }
}
