//! Every role's real driver on loopback, with SQLite. Only the player servers are ever replaced.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::Arc;

use myriad_fleet::http::heartbeats::Heartbeats;
use myriad_fleet::http::{JoinClient, join_server};
use myriad_fleet::join::{Heartbeat, JoinRequest};
use myriad_game::{Level, Setup};
use myriad_net::tls::{Credentials, Role};
use myriad_net::world_time;
use myriad_player_server::Settings;
use myriad_proto::snapshot::Tiling;
use myriad_proto::ticket::{RelayEntry, SiteId};
use myriad_proto::token::Grant;
use myriad_proto::{CellId, EntityId, Epoch, Grid, ServerId, TickRate};
use myriad_storage::Storage;
use myriad_world_server::Layout;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::game::{Quarry, Version};
use crate::process::PATIENCE;

pub(super) struct PlayerServer {
    pub(super) handle: myriad_player_server::Handle,
    heartbeats: Heartbeats,
    heartbeat: Heartbeat,
}

pub(super) struct Cluster {
    /// Oldest first.
    pub(super) players: VecDeque<PlayerServer>,
    pub(super) worlds: [myriad_world_server::Handle; 2],
    join: join_server::Handle,
    _relay: myriad_relay::Handle,
    settings: Settings,
    layout: Layout,
    level: Arc<Level>,
    storage: Storage,
    pub(super) runtime: Runtime,
    _folder: TempDir,
}

impl Cluster {
    /// Without player servers.
    pub(super) fn start() -> Self {
        let (runtime, folder) = (Runtime::new().unwrap(), TempDir::new().unwrap());
        let grid = Grid::new([0.0; 2], 64.0, 2, 1).unwrap();
        let rate = TickRate::new(30).unwrap();
        let mut layout = Layout::new(grid, rate, ServerId(0));
        layout.owners[1] = Some((ServerId(1), Epoch(1)));
        let worlds = [0, 1].map(|id| {
            let keys = Credentials::development(Role::WorldServer);
            let options = myriad_world_server::Options::new(ServerId(id), keys, layout.clone());
            let world = myriad_world_server::start(options).unwrap();
            layout.addresses.insert(ServerId(id), world.address());
            world
        });

        let mut settings = Settings::new(ServerId(0), grid, rate);
        // A busy machine must not make a server step a player itself, which no client predicts.
        (settings.input_grace, settings.lease) = (PATIENCE, PATIENCE);
        settings.audits = true;
        let sources = (0..)
            .zip(&worlds)
            .map(|(cell, world)| myriad_relay::Source {
                address: world.feed_address(),
                cells: vec![CellId(cell)],
            });
        let options = myriad_relay::Options::new(
            ServerId(0),
            Credentials::development(Role::Relay),
            Tiling::new(grid, rate, settings.view).unwrap(),
            ([127, 0, 0, 1], 0).into(),
            sources.collect(),
        );
        let relay = runtime.block_on(myriad_relay::start(options)).unwrap();
        settings.relays.push(RelayEntry {
            id: ServerId(0),
            site: SiteId(0),
            address: relay.address(),
        });
        let options = join_server::Options::new(Credentials::development(Role::JoinServer));
        let file = myriad_storage::Options::sqlite(folder.path().join("players.db"));
        Self {
            players: VecDeque::new(),
            worlds,
            join: runtime.block_on(join_server::start(options)).unwrap(),
            _relay: relay,
            settings,
            layout,
            level: Arc::new(Level::generate(1, &grid)),
            storage: runtime.block_on(async { Storage::open(file) }).unwrap(),
            runtime,
            _folder: folder,
        }
    }

    pub(super) fn setup<V: Version>(&self) -> Arc<Setup<Quarry<V>>> {
        Setup::new(Quarry(PhantomData), self.level.clone()).unwrap()
    }

    pub(super) fn add_player_server<V: Version>(&mut self) {
        let (setup, _entered) = (self.setup::<V>(), self.runtime.enter());
        self.settings.id.0 += 1;
        let mut options =
            myriad_player_server::Options::new(self.settings.clone(), self.layout.clone());
        options.storage = Some(self.storage.clone());
        let mut heartbeats = Heartbeats::new(&options.credentials, &self.settings.terms(&setup));
        heartbeats.set_join_servers([self.join.address()]);
        let handle = myriad_player_server::start(options, setup).unwrap();
        let heartbeat = Heartbeat {
            server: self.settings.id,
            boot: handle.boot(),
            started: world_time(),
            sent: world_time(),
            login: handle.login_address(),
            certificate_hash: handle.certificate_hash(),
            admin: handle.login_address(),
            io: String::new(),
            capacity: 100,
            stopping: false,
            has_storage: true,
            players: Vec::new(),
        };
        self.players.push_back(PlayerServer {
            handle,
            heartbeats,
            heartbeat,
        });
    }

    pub(super) fn send_heartbeats(&mut self) {
        for server in &mut self.players {
            (server.heartbeat.sent, server.heartbeat.players) =
                (world_time(), server.handle.players());
            server.heartbeats.send(&server.heartbeat);
        }
    }

    pub(super) fn is_newest_listed(&self) -> bool {
        let listed = self.join.player_servers();
        listed.iter().any(|server| server.id == self.settings.id)
    }

    pub(super) fn drain_oldest(&mut self) {
        let server = &mut self.players[0];
        server.heartbeat.stopping = true;
        server.heartbeats.send(&server.heartbeat);
        let relocator = server.heartbeats.relocator();
        self.runtime.block_on(server.handle.drain(move |claims| {
            let relocator = relocator.clone();
            async move { relocator.find_place(&claims).await }
        }));
    }

    pub(super) fn stop_oldest(&mut self) {
        let server = self.players.pop_front().unwrap();
        self.runtime.block_on(async {
            server.heartbeats.stop(server.heartbeat).await;
            assert_eq!(server.handle.shutdown().await, 0, "players were not saved");
        });
    }

    pub(super) fn grant(&self, player: EntityId) -> Grant {
        let keys = Credentials::development(Role::Operator);
        let join = JoinClient::new(&format!("http://{}", self.join.address()), &keys).unwrap();
        let request = JoinRequest::new(player);
        self.runtime.block_on(join.join(&request)).unwrap()
    }
}
