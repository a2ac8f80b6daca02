//! A player server, and its heartbeats to the join servers.

use std::pin::pin;

use anyhow::bail;
use myriad_fleet::http::heartbeats::Heartbeats;
use myriad_fleet::join::{HEARTBEAT_INTERVAL, Heartbeat};
use myriad_game::Game;
use myriad_net::tls::Credentials;
use myriad_net::udp::XdpOptions;
use myriad_net::world_time;
use myriad_player_server::{Handle, Options, Settings};
use myriad_proto::Grid;
use myriad_proto::ticket::RelayEntry;

use super::Stage;
use crate::config::{Config, Io, PlayerServer, millis, reached_at};

pub(super) struct Service {
    handle: Handle,
    heartbeats: Heartbeats,
    heartbeat: Heartbeat,
}

pub(super) fn start<G: Game>(
    config: &Config,
    credentials: Credentials,
    entry: &mut PlayerServer,
    stage: Stage<G>,
) -> anyhow::Result<Service> {
    let mut options = options(config, entry, stage.grid)?;
    options.credentials = credentials.clone();
    let terms = options.settings.terms(&stage.setup);
    let handle = myriad_player_server::start(options, stage.setup)?;
    (entry.login, entry.listen) = (handle.login_address(), handle.address());
    let join_servers = config.join_server.iter();
    let join_servers: Vec<_> = join_servers
        .map(|server| reached_at(server.listen, server.advertise))
        .collect();
    let is_admin_everywhere = entry.admin.ip().is_unspecified();
    let login = reached_at(entry.login, entry.advertise);
    let heartbeat = Heartbeat {
        server: entry.id,
        boot: handle.boot(),
        started: world_time(),
        sent: world_time(),
        login,
        certificate_hash: handle.certificate_hash(),
        admin: reached_at(entry.admin, is_admin_everywhere.then_some(login.ip())),
        io: handle.io().label().to_owned(),
        capacity: entry.capacity,
        stopping: false,
        players: Vec::new(),
    };
    let heartbeats = Heartbeats::new(&credentials, &terms, &join_servers);
    Ok(Service {
        handle,
        heartbeats,
        heartbeat,
    })
}

fn options(config: &Config, entry: &PlayerServer, grid: Grid) -> anyhow::Result<Options> {
    let mut options = Options::new(settings(config, entry, grid), config.layout(grid)?);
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
    Ok(options)
}

fn settings(config: &Config, entry: &PlayerServer, grid: Grid) -> Settings {
    let (world, netcode) = (&config.world, &config.netcode);
    let mut settings = Settings::new(entry.id, grid, world.tick_hz);
    settings.view = config.view;
    settings.level_seed = world.level.is_none().then_some(world.seed);
    settings.frame_delay = world.frame_delay_ms.map_or(settings.frame_delay, millis);
    settings.input_grace = millis(netcode.input_grace_ms);
    settings.rewind_cap = millis(netcode.rewind_cap_ms);
    settings.posthumous = millis(netcode.posthumous_ms);
    settings.timeout = millis(netcode.timeout_ms);
    settings.reconnect_grace = millis(netcode.reconnect_grace_ms);
    settings
        .relays
        .extend(config.relay.iter().map(|relay| RelayEntry {
            id: relay.id,
            site: relay.site,
            address: reached_at(relay.listen, relay.advertise),
        }));
    settings
}

impl Service {
    pub(super) async fn serve(mut self, stop: impl Future) -> anyhow::Result<()> {
        let mut stop = pin!(stop);
        let has_failed = loop {
            (self.heartbeat.sent, self.heartbeat.players) = (world_time(), self.handle.players());
            self.heartbeats.send(&self.heartbeat);
            tokio::select! {
                () = tokio::time::sleep(HEARTBEAT_INTERVAL) => {}
                () = self.handle.failed() => break true,
                _ = &mut stop => break false,
            }
        };
        // The join servers hear first, so that the clients who come straight back go elsewhere.
        self.heartbeats.stop(self.heartbeat).await;
        self.handle.shutdown().await;
        if has_failed {
            bail!("a worker thread panicked");
        }
        Ok(())
    }
}
