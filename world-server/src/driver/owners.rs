//! Makes a server own exactly the cells that the newest layout gives it.

use myriad_net::world_time;
use myriad_proto::{Epoch, ServerId};
use myriad_world_db::Error;
use myriad_world_db::grpc::Layout;

use crate::WorldServer;

/// The owner with the highest epoch that each cell has been seen to have.
#[derive(Default)]
pub(super) struct Owners(Vec<Option<(ServerId, Epoch)>>);

impl Owners {
    /// Takes on and gives up cells. Where `layout` is out of date, it is corrected.
    pub(super) fn follow(
        &mut self,
        server: &mut WorldServer,
        layout: &mut Layout,
    ) -> Result<(), Error> {
        let (id, grid) = (server.node().config().id, server.node().config().grid);
        if layout.grid != grid || layout.owners.len() != grid.cells().len() {
            let rule = "a layout must have the server's grid, and an entry for each of its cells";
            return Err(Error::Invalid(rule.into()));
        }
        self.0.resize(layout.owners.len(), None);
        let epoch_of = |owner: Option<(ServerId, Epoch)>| owner.map(|(_, epoch)| epoch);
        for ((cell, told), newest) in grid.cells().zip(&mut layout.owners).zip(&mut self.0) {
            if told.is_some() && epoch_of(*told) < epoch_of(*newest) {
                *told = *newest;
                continue;
            }
            match *told {
                Some((owner, epoch)) if owner == id => {
                    let last = layout.predecessors.get(&cell).copied();
                    let last = last.or(newest.map(|(last, _)| last));
                    let alive =
                        last.filter(|last| *last != id && layout.addresses.contains_key(last));
                    let taken = match alive {
                        Some(from) => server.inherit(world_time(), cell, epoch, from),
                        None => server.assign(world_time(), cell, epoch),
                    };
                    // Storage, or the cell's next owner, told the core before the layout did.
                    taken.unwrap_or_else(|error| tracing::debug!(%cell, "not taken on: {error}"));
                }
                _ => server.release(cell),
            }
            *newest = told.or(*newest);
        }
        Ok(())
    }
}
