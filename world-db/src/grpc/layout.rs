//! What a client must know of a cluster.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use myriad_proto::{CellId, Epoch, Grid, ServerId, TickRate, WorldTime};

use super::v1;
use crate::{Router, default_frame_delay};

/// Of `world.proto`. Raise it when that gains a field.
const REVISION: u32 = 1;

/// A cluster's cells, who owns them, and where the owners are.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layout {
    /// The cells.
    pub grid: Grid,
    /// The tick.
    pub rate: TickRate,
    /// How long after its tick a frame closes.
    pub frame_delay: Duration,
    /// Each cell's world server and epoch, if it has one, in the order of [`Grid::cells`].
    pub owners: Vec<Option<(ServerId, Epoch)>>,
    /// Who had a cell last, where that is known and it was still running. Otherwise an owner goes
    /// by the layouts that it has seen.
    pub predecessors: BTreeMap<CellId, ServerId>,
    /// Where each world server takes gRPC.
    pub addresses: BTreeMap<ServerId, SocketAddr>,
}

impl Layout {
    /// A cluster in which `server` owns every cell, and no address is known yet.
    pub fn new(grid: Grid, rate: TickRate, server: ServerId) -> Self {
        Self {
            grid,
            rate,
            frame_delay: default_frame_delay(rate),
            owners: vec![Some((server, Epoch(1))); grid.cells().len()],
            predecessors: BTreeMap::new(),
            addresses: BTreeMap::new(),
        }
    }

    /// Each cell that has an owner, with that owner.
    pub fn cells(&self) -> impl Iterator<Item = (CellId, ServerId, Epoch)> {
        let owned = self.grid.cells().zip(&self.owners);
        owned.filter_map(|(cell, owner)| owner.map(|(server, epoch)| (cell, server, epoch)))
    }

    /// Tells `router` who owns each cell.
    pub fn inform(&self, router: &mut Router) {
        for (cell, owner) in self.grid.cells().zip(&self.owners) {
            match *owner {
                Some((server, epoch)) => router.set_owner(cell, server, epoch),
                None => router.clear_owner(cell),
            }
        }
    }

    pub(super) fn describe(&self, server: ServerId, now: WorldTime) -> v1::DescribeResponse {
        let owner = |owner: &Option<(ServerId, Epoch)>| v1::describe_response::Owner {
            server: owner.map(|(server, _)| server.0.into()),
            epoch: owner.map_or(0, |(_, epoch)| epoch.0),
        };
        let addresses = self.addresses.iter();
        v1::DescribeResponse {
            server: server.0.into(),
            revision: REVISION,
            now_us: now.0,
            tick_hz: self.rate.hz(),
            frame_delay_us: self.frame_delay.as_micros() as u64,
            origin: Some(self.grid.origin().into()),
            cell_metres: f64::from(self.grid.cell_mm()) / 1000.0,
            columns: self.grid.columns(),
            rows: self.grid.rows(),
            owners: self.owners.iter().map(owner).collect(),
            addresses: (addresses.map(|(id, address)| (id.0.into(), address.to_string())))
                .collect(),
        }
    }

    /// Reads a description. The server that gave it is reached as it was just now, at `dialled`.
    pub(super) fn described(cluster: v1::DescribeResponse, dialled: SocketAddr) -> Option<Self> {
        let id = |number: u32| u16::try_from(number).ok().map(ServerId);
        let origin = cluster.origin.map(|origin| [origin.x, origin.z])?;
        let owners = cluster.owners.iter();
        let addresses = (cluster.addresses.iter())
            .map(|(&server, address)| Some((id(server)?, address.parse().ok()?)));
        let mut layout = Self {
            grid: Grid::new(origin, cluster.cell_metres, cluster.columns, cluster.rows).ok()?,
            rate: TickRate::new(cluster.tick_hz).ok()?,
            frame_delay: Duration::from_micros(cluster.frame_delay_us),
            owners: (owners.map(|owner| Some((id(owner.server?)?, Epoch(owner.epoch))))).collect(),
            predecessors: BTreeMap::new(),
            addresses: addresses.collect::<Option<_>>()?,
        };
        layout.addresses.insert(id(cluster.server)?, dialled);
        Some(layout)
    }
}
