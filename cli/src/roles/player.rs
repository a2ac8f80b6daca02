//! A player server, and its dealings with the join servers.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use myriad_fleet::assignment::Workload;
use myriad_fleet::http::admin::{Load, Resident};
use myriad_fleet::http::heartbeats::Heartbeats;
use myriad_fleet::join::Heartbeat;
use myriad_fleet::{LEASE, Membership};
use myriad_game::Game;
use myriad_net::tls::Credentials;
use myriad_net::udp::XdpOptions;
use myriad_net::world_time;
use myriad_player_server::{Handle, Options, Settings};
use myriad_proto::{EntityId, Grid};
use myriad_world_server::Layout;

use super::Stage;
use super::service::{Later, Service, staffed};
use crate::config::{Config, Io, PlayerServer, Server, millis, reached_at};

struct Player {
    handle: Handle,
    layout: Layout,
    heartbeats: Heartbeats,
    heartbeat: Heartbeat,
}

pub(super) fn start<G: Game>(
    config: &Config,
    credentials: Credentials,
    entry: &mut PlayerServer,
    stage: Stage<G>,
) -> anyhow::Result<Box<dyn Service>> {
    let mut options = options(config, entry, stage.grid);
    options.credentials = credentials.clone();
    options.storage = Some(config.storage.open()?);
    let (terms, layout) = (options.settings.terms(&stage.setup), options.layout.clone());
    let handle = myriad_player_server::start(options, stage.setup)?;
    (entry.login, entry.listen) = (handle.login_address(), handle.address());
    let heartbeat = Heartbeat {
        server: entry.id,
        boot: handle.boot(),
        started: world_time(),
        sent: world_time(),
        login: reached_at(entry.login, entry.advertise),
        certificate_hash: handle.certificate_hash(),
        admin: Server::Player(entry.clone()).member().admin,
        io: handle.io().label().to_owned(),
        capacity: entry.capacity,
        stopping: false,
        has_storage: true,
        players: Vec::new(),
    };
    Ok(Box::new(Player {
        handle,
        layout,
        heartbeats: Heartbeats::new(&credentials, &terms),
        heartbeat,
    }))
}

fn options(config: &Config, entry: &PlayerServer, grid: Grid) -> Options {
    let mut options = Options::new(settings(config, entry, grid), config.layout(grid));
    (options.login, options.listen) = (entry.login, entry.listen);
    options.capacity = entry.capacity;
    options.workers = entry.workers;
    options.cpus.clone_from(&entry.cpus);
    let interface = entry.interface.as_ref().filter(|_| entry.io == Io::Xdp);
    options.xdp = interface.map(|interface| {
        let mut xdp = XdpOptions::new(interface);
        xdp.generic = entry.generic_xdp;
        xdp.packets_per_second = entry.xdp_packets_per_second;
        xdp
    });
    options
}

fn settings(config: &Config, entry: &PlayerServer, grid: Grid) -> Settings {
    let (world, netcode) = (&config.world, &config.netcode);
    let mut settings = Settings::new(entry.id, grid, world.tick_hz);
    settings.view = config.view;
    settings.level_seed = world.level.is_none().then_some(world.seed);
    settings.frame_delay = world.frame_delay_ms.map_or(settings.frame_delay, millis);
    settings.input_grace = millis(netcode.input_grace_ms);
    settings.audits = netcode.audits;
    settings.rewind_cap = millis(netcode.rewind_cap_ms);
    settings.posthumous = millis(netcode.posthumous_ms);
    settings.timeout = millis(netcode.timeout_ms);
    settings.reconnect_grace = millis(netcode.reconnect_grace_ms);
    settings.lease = LEASE;
    settings.save_interval = millis(netcode.save_interval_ms);
    settings
}

impl Service for Player {
    fn grid(&self) -> Option<Grid> {
        Some(self.layout.grid)
    }

    fn follow(&mut self, membership: Arc<Membership>) -> Later<'_, anyhow::Result<()>> {
        Box::pin(async move {
            let layout = staffed(&self.layout, &membership);
            self.handle.set_fleet(layout, membership.relays()).await;
            self.heartbeats.set_join_servers(membership.join_servers());
            self.make_round();
            Ok(())
        })
    }

    fn make_round(&mut self) -> Option<Workload> {
        (self.heartbeat.sent, self.heartbeat.players) = (world_time(), self.handle.players());
        self.heartbeat.has_storage = self.handle.has_storage();
        self.heartbeats.send(&self.heartbeat);
        None
    }

    fn load(&self) -> Load {
        Load {
            used: self.handle.players().len(),
            capacity: Some(self.heartbeat.capacity),
            ..Load::default()
        }
    }

    fn look_up(&self, players: &[EntityId]) -> Vec<Resident> {
        let names = self.handle.names(players).into_iter();
        Vec::from_iter(names.map(|(player, name)| Resident { player, name }))
    }

    fn kick(&self, player: EntityId) -> Later<'_, bool> {
        Box::pin(self.handle.kick(player))
    }

    fn failed(&self) -> Later<'_, anyhow::Error> {
        Box::pin(async { anyhow!(self.handle.failed().await) })
    }

    fn begin_drain(&mut self) -> Later<'_, ()> {
        self.heartbeat.stopping = true;
        self.make_round();
        let relocator = self.heartbeats.relocator();
        Box::pin(self.handle.drain(move |claims| {
            let relocator = relocator.clone();
            async move { relocator.find_place(&claims).await }
        }))
    }

    fn is_drained(&self, _: Duration, _: bool) -> bool {
        self.handle.is_drained()
    }

    fn stop(self: Box<Self>) -> Later<'static, anyhow::Result<()>> {
        Box::pin(async move {
            // The join servers hear first, so that the clients who come straight back go elsewhere.
            self.heartbeats.stop(self.heartbeat).await;
            let unsaved = self.handle.shutdown().await;
            ensure!(
                unsaved == 0,
                "storage was out of reach, so {unsaved} players go back to their last saves"
            );
            Ok(())
        })
    }
}
