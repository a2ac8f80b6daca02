//! What each role does at each turn of a server's life.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use myriad_fleet::Membership;
use myriad_fleet::assignment::Workload;
use myriad_fleet::http::admin::{Load, Resident};
use myriad_proto::{EntityId, Grid, WorldTime};
use myriad_world_server::Layout;

pub(super) type Later<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

pub(super) fn at_once<'a, T: Send + 'a>(value: T) -> Later<'a, T> {
    Box::pin(std::future::ready(value))
}

#[expect(unused_variables, reason = "the names document the default methods")]
pub(super) trait Service: Send + Sync {
    /// The grid, if the role has one.
    fn grid(&self) -> Option<Grid> {
        None
    }

    /// Takes a change of who is up, or of who owns a cell.
    fn follow(&mut self, membership: Arc<Membership>) -> Later<'_, anyhow::Result<()>> {
        at_once(Ok(()))
    }

    /// Notes that the last membership still held at `as_of`.
    fn confirm(&self, as_of: WorldTime) {}

    /// Runs twice a second. A world server returns what its leader should know.
    fn make_round(&mut self) -> Option<Workload> {
        None
    }

    fn is_ready(&self) -> bool {
        true
    }

    fn load(&self) -> Load;

    /// Those of `players` that are here.
    fn look_up(&self, players: &[EntityId]) -> Vec<Resident> {
        Vec::new()
    }

    /// Returns whether the player was here.
    fn kick(&self, player: EntityId) -> Later<'_, bool> {
        at_once(false)
    }

    /// Completes if the role cannot go on. It is called anew at least once a round.
    fn failed(&self) -> Later<'_, anyhow::Error> {
        Box::pin(std::future::pending())
    }

    fn begin_drain(&mut self) -> Later<'_, ()> {
        at_once(())
    }

    /// Whether nothing is to be gained by waiting longer. `is_known` says whether the other servers
    /// learn of drains, as they do through etcd.
    fn is_drained(&self, waited: Duration, is_known: bool) -> bool {
        true
    }

    fn stop(self: Box<Self>) -> Later<'static, anyhow::Result<()>> {
        at_once(Ok(()))
    }
}

/// `layout`, with the owners and the addresses of `membership`.
pub(crate) fn staffed(layout: &Layout, membership: &Membership) -> Layout {
    let mut layout = layout.clone();
    let owners = layout.grid.cells().map(|cell| membership.owners.get(&cell));
    layout.owners = (owners.map(|owner| owner.map(|o| (o.server, o.epoch)))).collect();
    layout.predecessors.clone_from(&membership.predecessors);
    let addresses = membership.world_servers();
    layout.addresses = addresses.map(|(id, address, _)| (id, address)).collect();
    layout
}
