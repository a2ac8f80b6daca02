//! The cluster as its configuration lists it.

use myriad_fleet::{Member, Membership, Owner, Ownership, OwnershipError, Service};
use myriad_proto::{Grid, ServerId};
use myriad_world_server::Layout;

use super::{Config, Server, millis, reached_at};

impl Config {
    /// Who owns each cell: as the world servers' `cells` say, or else shared evenly in order of id.
    pub(crate) fn ownership(&self, grid: &Grid) -> Result<Ownership, OwnershipError> {
        let mut ids: Vec<ServerId> = self.world_server.iter().map(|server| server.id).collect();
        ids.sort_unstable();
        let is_listed = self
            .world_server
            .iter()
            .any(|server| server.cells.is_some());
        let even = Ownership::spread(grid, &ids)?;
        let owners = self.world_server.iter().flat_map(|server| {
            let cells = match &server.cells {
                None if !is_listed => even.cells_of(server.id).map(|(cell, _)| cell).collect(),
                listed => listed.clone().unwrap_or_default(),
            };
            let (server, epoch) = (server.id, server.epoch);
            cells
                .into_iter()
                .map(move |cell| (cell, Owner { server, epoch }))
        });
        Ownership::assign(grid, owners)
    }

    /// The servers that have their ports, and their cells. Under etcd, nobody until it says so.
    pub(crate) fn membership(&self) -> Membership {
        if self.etcd.is_some() {
            return Membership::default();
        }
        let cells = self.world.cells;
        let grid = Grid::new([0.0; 2], 4.0, cells.columns, cells.rows);
        let ownership = self.ownership(&grid.expect("it was checked"));
        let listening = self.servers().filter(|s| s.listeners()[0].2.port() != 0);
        let members = listening.map(|server| server.member()).collect();
        Membership::new(members, ownership.expect("it was checked").iter())
    }

    /// The world's layout, with nobody in it.
    pub(crate) fn layout(&self, grid: Grid) -> Layout {
        let mut layout = Layout::new(grid, self.world.tick_hz, ServerId::default());
        layout.frame_delay = self.world.frame_delay_ms.map_or(layout.frame_delay, millis);
        layout.owners.fill(None);
        layout
    }
}

impl Server {
    /// How the rest of the cluster sees it.
    pub(crate) fn member(&self) -> Member {
        let reached = |address| reached_at(address, self.advertise());
        let service = match self {
            Self::Join(entry) => Service::JoinServer {
                address: reached(entry.listen),
            },
            Self::Player(_) => Service::PlayerServer,
            Self::World(entry) => Service::WorldServer {
                address: reached(entry.listen),
                feed: reached(entry.feed),
            },
            Self::Relay(entry) => Service::Relay {
                address: reached(entry.listen),
                site: entry.site,
                feed: entry.feed.map(reached),
            },
        };
        let host = reached(self.listeners()[0].2).ip();
        let is_everywhere = self.admin().ip().is_unspecified();
        let admin = reached_at(self.admin(), is_everywhere.then_some(host));
        Member::new(self.id(), service, admin)
    }
}
