//! Who owns each cell.

use myriad_proto::{CellId, Epoch, Grid, ServerId};

/// A cell's world server, and the epoch that fences out earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner {
    /// The world server.
    pub server: ServerId,
    /// Higher with each new owner.
    pub epoch: Epoch,
}

/// Exactly one owner for each cell of a grid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ownership(Vec<Owner>);

/// Why cells cannot be given out as asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OwnershipError {
    /// A cell that nobody was given.
    #[error("cell {0} has no world server")]
    Unowned(CellId),
    /// A cell that was given twice.
    #[error("cell {0} is given to world server {1} and again to world server {2}")]
    Contested(CellId, ServerId, ServerId),
    /// A cell outside the grid.
    #[error("there is no cell {cell}: the grid's cells are 0 to {last}")]
    NoSuchCell {
        /// The cell that was named.
        cell: CellId,
        /// The grid's last cell.
        last: CellId,
    },
}

impl Ownership {
    /// The epoch of a cell's first owner.
    pub const FIRST_EPOCH: Epoch = Epoch(1);

    /// Shares the cells evenly. Each server gets a run of neighbours, so that most queries and
    /// margins stay within one server.
    pub fn spread(grid: &Grid, servers: &[ServerId]) -> Result<Self, OwnershipError> {
        let cells = grid.cells().len();
        let shares = servers.len().min(cells);
        let owners = grid.cells().filter_map(|cell| {
            let server = *servers.get(cell.0 as usize * shares / cells)?;
            let epoch = Self::FIRST_EPOCH;
            Some((cell, Owner { server, epoch }))
        });
        Self::assign(grid, owners)
    }

    /// Gives each cell to the owner listed with it.
    pub fn assign(
        grid: &Grid,
        owners: impl IntoIterator<Item = (CellId, Owner)>,
    ) -> Result<Self, OwnershipError> {
        let mut table = vec![None::<Owner>; grid.cells().len()];
        let last = CellId(table.len() as u32 - 1);
        for (cell, owner) in owners {
            let slot = table.get_mut(cell.0 as usize);
            let slot = slot.ok_or(OwnershipError::NoSuchCell { cell, last })?;
            if let Some(first) = slot.replace(owner) {
                return Err(OwnershipError::Contested(cell, first.server, owner.server));
            }
        }
        let owned = grid.cells().zip(table);
        owned
            .map(|(cell, owner)| owner.ok_or(OwnershipError::Unowned(cell)))
            .collect::<Result<_, _>>()
            .map(Self)
    }

    /// The owner of `cell`, or `None` if the grid has no such cell.
    pub fn owner_of(&self, cell: CellId) -> Option<Owner> {
        self.0.get(cell.0 as usize).copied()
    }

    /// Every cell with its owner, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (CellId, Owner)> {
        let owners = self.0.iter().enumerate();
        owners.map(|(cell, owner)| (CellId(cell as u32), *owner))
    }

    /// The cells of one server, with their epochs.
    pub fn cells_of(&self, server: ServerId) -> impl Iterator<Item = (CellId, Epoch)> {
        let owned = self.iter().filter(move |(_, owner)| owner.server == server);
        owned.map(|(cell, owner)| (cell, owner.epoch))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grid() -> Grid {
        Grid::new([0.0; 2], 100.0, 3, 2).unwrap()
    }

    #[test]
    fn cells_are_spread_in_even_runs_and_spare_servers_get_none() {
        let owners = |servers: u16| {
            let servers: Vec<_> = (10..10 + servers).map(ServerId).collect();
            let ownership = Ownership::spread(&grid(), &servers)?;
            Ok(ownership.iter().map(|(_, owner)| owner.server.0).collect())
        };
        assert_eq!(owners(2), Ok(vec![10, 10, 10, 11, 11, 11]));
        assert_eq!(owners(4), Ok(vec![10, 10, 11, 12, 12, 13]));
        assert_eq!(owners(9), Ok(vec![10, 11, 12, 13, 14, 15]));
        assert_eq!(owners(0), Err(OwnershipError::Unowned(CellId(0))));
    }

    #[test]
    fn a_cell_that_is_missed_doubled_or_outside_the_grid_is_named() {
        let error = |cells: &[u32]| {
            let owners = cells.iter().zip(0..).map(|(&cell, server)| {
                let (server, epoch) = (ServerId(server), Epoch(1));
                (CellId(cell), Owner { server, epoch })
            });
            Ownership::assign(&grid(), owners).unwrap_err().to_string()
        };
        assert_eq!(error(&[0, 1, 2, 3, 5]), "cell 4 has no world server");
        assert!(error(&[2, 2]).starts_with("cell 2 is given to world server 0 and again"));
        assert!(error(&[6]).ends_with("cells are 0 to 5"));
    }
}
