//! Two world servers, whose cells meet at X = 0.

use std::net::SocketAddr;

use myriad_net::tls::{Credentials, Keyring, Role};
use myriad_proto::{Epoch, Grid, ServerId, TickRate};
use myriad_storage::Storage;
use myriad_world_server::{Handle, Layout, Options, start};

pub(crate) static KEYS: std::sync::LazyLock<Keyring> = std::sync::LazyLock::new(Keyring::generate);

pub(crate) struct Cluster {
    credentials: Credentials,
    layout: Layout,
    servers: Vec<Handle>,
}

impl Cluster {
    pub(crate) fn start(has_keys: bool) -> Self {
        Self::new(has_keys, None, 1)
    }

    /// Cells beyond the first row are the first server's.
    pub(crate) fn with_storage(storage: Option<Storage>, rows: u32) -> Self {
        Self::new(false, storage, rows)
    }

    fn new(has_keys: bool, storage: Option<Storage>, rows: u32) -> Self {
        let grid = Grid::new([-1000.0, 0.0], 1000.0, 2, rows).unwrap();
        let mut layout = Layout::new(grid, TickRate::default(), ServerId(0));
        layout.owners[1] = Some((ServerId(1), Epoch(1)));
        let credentials = match has_keys {
            true => KEYS.credentials(Role::WorldServer),
            false => Credentials::development(Role::WorldServer),
        };
        let mut servers = Vec::new();
        for id in [0, 1].map(ServerId) {
            let mut options = Options::new(id, credentials.clone(), layout.clone());
            options.storage = storage.clone();
            let server = start(options).unwrap();
            layout.addresses.insert(id, server.address());
            servers.push(server);
        }
        servers[0].set_layout(layout.clone()).unwrap();
        Self {
            credentials,
            layout,
            servers,
        }
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.servers[0].address()
    }

    pub(crate) fn stop_second(&mut self) {
        self.servers.truncate(1);
    }

    /// Starts the second server at a new address, and tells the first.
    pub(crate) fn replace_second(&mut self) {
        let server = start(Options::new(
            ServerId(1),
            self.credentials.clone(),
            self.layout.clone(),
        ))
        .unwrap();
        self.layout.addresses.insert(ServerId(1), server.address());
        self.servers.push(server);
        self.announce();
    }

    pub(crate) fn give(&mut self, cell: usize, server: u16, epoch: u64) {
        self.layout.owners[cell] = Some((ServerId(server), Epoch(epoch)));
        self.announce();
    }

    fn announce(&self) {
        for server in &self.servers {
            server.set_layout(self.layout.clone()).unwrap();
        }
    }

    pub(crate) fn restart_second(&mut self) {
        let mut options = Options::new(ServerId(1), self.credentials.clone(), self.layout.clone());
        options.listen = self.layout.addresses[&ServerId(1)];
        self.servers.push(start(options).unwrap());
    }
}
