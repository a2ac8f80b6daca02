//! Turns an entry of the configuration into a running server.

mod player;

use std::sync::Arc;

use anyhow::Context;
use myriad_fleet::http::{admin, join_server};
use myriad_game::{Game, Setup};
use myriad_net::tls::Credentials;
use myriad_proto::Grid;
use myriad_proto::snapshot::Tiling;
use myriad_relay::Source;
use tokio::task::JoinSet;

use crate::config::{Config, JoinServer, Relay, Server, WorldServer, millis, reached_at};
use crate::failure::Failure;

/// A game with its level, and the grid over that level.
pub(crate) struct Stage<G> {
    pub(crate) setup: Arc<Setup<G>>,
    pub(crate) grid: Grid,
}

impl<G: Game> Stage<G> {
    pub(crate) fn new(game: G, config: &Config) -> Result<Self, Failure> {
        let world = config.world_plan().build().map_err(Failure::input)?;
        let setup = Setup::new(game, world.level)?;
        Ok(Self {
            setup,
            grid: world.grid,
        })
    }
}

/// A server that is listening.
pub(crate) struct Running {
    /// Its entry, with the ports that it really has.
    pub(crate) entry: Server,
    admin: admin::Handle,
    _reloader: JoinSet<()>,
    service: Service,
}

enum Service {
    Player(Box<player::Service>),
    /// A handle that only has to be kept.
    Other(#[expect(dead_code, reason = "it is held until it is dropped")] Box<dyn Send>),
}

impl Running {
    /// Starts `entry`. Only a player server calls `stage`, so no other role loads the game.
    pub(crate) async fn start<G: Game>(
        config: &Config,
        mut entry: Server,
        stage: impl FnOnce() -> Result<Stage<G>, Failure>,
    ) -> Result<Self, Failure> {
        let name = entry.to_string();
        let role = entry.role().identity();
        let credentials = config.cluster.credentials(role).map_err(Failure::input)?;
        let (admin, _) = admin::start(entry.admin(), credentials.clone(), entry.id())
            .await
            .with_context(|| format!("{name}: admin"))?;
        entry.set_admin(admin.address());
        let mut _reloader = JoinSet::new();
        if let Some(folder) = config.cluster.folder_of(role) {
            _reloader.spawn(crate::keys::follow(folder, credentials.clone()));
        }
        let service = match &mut entry {
            Server::Join(entry) => start_join_server(config, credentials, entry).await,
            Server::World(entry) => start_world_server(config, credentials, entry, grid(config)?),
            Server::Relay(entry) => start_relay(config, credentials, entry, grid(config)?).await,
            Server::Player(entry) => player::start(config, credentials, entry, stage()?)
                .map(Box::new)
                .map(Service::Player),
        };
        let service = service.context(name)?;
        admin.set_ready(true);
        Ok(Self {
            entry,
            admin,
            _reloader,
            service,
        })
    }

    /// Serves until `stop`, and then takes its leave of clients and of other servers.
    pub(crate) async fn serve(self, stop: impl Future) -> anyhow::Result<()> {
        let stop = async {
            stop.await;
            self.admin.set_ready(false);
        };
        match self.service {
            Service::Player(service) => service.serve(stop).await,
            Service::Other(_) => {
                stop.await;
                Ok(())
            }
        }
    }
}

fn grid(config: &Config) -> Result<Grid, Failure> {
    config.world_plan().grid().map_err(Failure::input)
}

async fn start_join_server(
    config: &Config,
    credentials: Credentials,
    entry: &mut JoinServer,
) -> anyhow::Result<Service> {
    let mut options = join_server::Options::new(credentials);
    options.listen = entry.listen;
    options.token_lifetime = millis(config.netcode.token_lifetime_ms);
    let handle = join_server::start(options).await?;
    entry.listen = handle.address();
    Ok(Service::Other(Box::new(handle)))
}

fn start_world_server(
    config: &Config,
    credentials: Credentials,
    entry: &mut WorldServer,
    grid: Grid,
) -> anyhow::Result<Service> {
    let mut options =
        myriad_world_server::Options::new(entry.id, credentials, config.layout(grid)?);
    (options.listen, options.feed) = (entry.listen, entry.feed);
    options.history = millis(config.world.history_ms);
    options.view = config.view;
    let handle = myriad_world_server::start(options)?;
    (entry.listen, entry.feed) = (handle.address(), handle.feed_address());
    Ok(Service::Other(Box::new(handle)))
}

async fn start_relay(
    config: &Config,
    credentials: Credentials,
    entry: &mut Relay,
    grid: Grid,
) -> anyhow::Result<Service> {
    let tiling = Tiling::new(grid, config.world.tick_hz, config.view)?;
    let sources = sources(config, entry, &grid)?;
    let mut options =
        myriad_relay::Options::new(entry.id, credentials, tiling, entry.listen, sources);
    (options.children, options.max_viewers) = (entry.feed, entry.capacity);
    if config.view.fog_of_war {
        let level = config.world_plan().build()?.level;
        options.visibility = Some(Arc::new(level.visibility(&tiling)?));
    }
    let handle = myriad_relay::start(options).await?;
    (entry.listen, entry.feed) = (handle.address(), handle.children_address());
    Ok(Service::Other(Box::new(handle)))
}

/// A relay takes every cell from its parent, or else each from its world server.
fn sources(config: &Config, relay: &Relay, grid: &Grid) -> anyhow::Result<Vec<Source>> {
    if let Some(parent) = config.parent_of(relay)
        && let Some(feed) = parent.feed
    {
        let (address, cells) = (reached_at(feed, parent.advertise), grid.cells().collect());
        return Ok(vec![Source { address, cells }]);
    }
    let ownership = config.ownership(grid)?;
    let sources = config.world_server.iter().map(|server| Source {
        address: reached_at(server.feed, server.advertise),
        cells: ownership
            .cells_of(server.id)
            .map(|(cell, _)| cell)
            .collect(),
    });
    Ok(sources.collect())
}
