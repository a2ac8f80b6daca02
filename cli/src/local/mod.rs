//! A whole cluster on this host, for `myriad dev` and `myriad loadtest`.

mod child;
mod database;
mod programs;

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use myriad_fleet::http::{HttpClient, JoinClient};
use myriad_fleet::join::MAX_PLAYERS_PER_SERVER;
use myriad_loadtest::{Load, Trace};
use myriad_net::tls::{DEFAULT_DAYS, Role};
use myriad_proto::ServerId;

use crate::commands::level::LevelFlags;
use crate::config::{Config, JoinServer, PlayerServer, Relay, Server, WorldServer};
use crate::failure::Failure;
use crate::keys::KeyFolder;
pub(crate) use child::Child;
pub(crate) use database::Database;

/// How long servers have to make themselves known.
const READY_TIMEOUT: Duration = Duration::from_secs(10);

/// The flags that say what a local cluster runs, beside those of a [`Load`].
#[derive(clap::Args)]
#[command(next_help_heading = "World")]
pub(crate) struct WorldFlags {
    /// Take the world and its rules from this configuration. Flags override it.
    ///
    /// Its [world], [level], [netcode] and [view] count. `dev` also reads [storage], and a command
    /// for a running cluster [cluster] and [etcd].
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    level: LevelFlags,
}

impl WorldFlags {
    pub(crate) fn has_config(&self) -> bool {
        self.config.is_some()
    }

    /// The world and its rules. The servers are still to be [laid out](lay_out).
    pub(crate) fn config(&self, load: &Load) -> Result<Config, Failure> {
        let config = self.config_with_etcd(load)?;
        Ok(Config {
            etcd: None,
            ..config
        })
    }

    /// The same, for a cluster that is already running.
    pub(crate) fn config_with_etcd(&self, load: &Load) -> Result<Config, Failure> {
        let mut config = match &self.config {
            Some(path) => Config::load(path).map_err(Failure::input)?,
            None => Config::default(),
        };
        config.level = self.level.over(config.level);
        config.level.validate().map_err(Failure::input)?;
        if self.config.is_none() || load.cells.is_some() {
            config.world.cells = load.world_plan(config.level.clone()).cells;
        }
        config.world.tick_hz = load.tick_rate.unwrap_or(config.world.tick_hz);
        config.world.level = load.level.clone().or(config.world.level);
        Ok(config)
    }
}

pub(crate) fn read_trace(path: Option<&Path>) -> Result<Option<Arc<Trace>>, Failure> {
    let trace = path.map(Trace::load).transpose();
    Ok(trace.map_err(Failure::input)?.map(Arc::new))
}

/// Lists the servers that `load` asks for, all on free ports of `host`.
pub(crate) fn lay_out(config: &mut Config, load: &Load, host: IpAddr) {
    config.netcode.audits = true;
    let free = SocketAddr::new(host, 0);
    let ids = |count| (0..count).map(ServerId);
    let (listen, admin) = (free, free);
    // Room for everyone on any one server, which the others' bots come to if they die.
    let capacity =
        (load.players as usize + PlayerServer::default().capacity).min(MAX_PLAYERS_PER_SERVER);
    config.join_server = vec![JoinServer {
        listen,
        admin,
        ..JoinServer::default()
    }];
    config.world_server = ids(load.world_servers)
        .map(|id| WorldServer {
            id,
            listen,
            feed: free,
            admin,
            ..WorldServer::default()
        })
        .collect();
    config.relay = ids(load.relays)
        .map(|id| Relay {
            id,
            listen,
            admin,
            ..Relay::default()
        })
        .collect();
    config.player_server = ids(load.player_servers())
        .map(|id| PlayerServer {
            id,
            login: free,
            listen,
            admin,
            capacity,
            ..PlayerServer::default()
        })
        .collect();
}

/// Makes keys that last as long as the folder that is returned.
pub(crate) fn throwaway_keys(config: &mut Config) -> anyhow::Result<tempfile::TempDir> {
    let folder = tempfile::Builder::new().prefix("myriad-keys-").tempdir()?;
    KeyFolder::create(folder.path(), &[], DEFAULT_DAYS)?;
    config.cluster.keys = Some(folder.path().to_owned());
    Ok(folder)
}

/// Starts every server with `launch`, which returns the entry with the ports that it got. Each is
/// given a configuration that has the ports of those before it.
pub(crate) async fn bring_up(
    config: &mut Config,
    mut launch: impl AsyncFnMut(&Config, Server) -> Result<Server, Failure>,
) -> Result<JoinClient, Failure> {
    for entry in config.servers().collect::<Vec<_>>() {
        let entry = launch(config, entry).await?;
        config.replace(entry);
    }
    let operator = config.cluster.credentials(Role::Operator)?;
    let join = JoinClient::new(&join_url(config), &operator)?;
    let heard = async {
        while join.player_servers().await?.len() < config.player_server.len() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        // A server that etcd coordinates is ready only once it has its cells.
        for server in config.servers().filter(|_| config.etcd.is_some()) {
            let admin = HttpClient::at(server.admin(), &operator, Role::SERVERS)?;
            while admin.get("/readyz").await.is_err() {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
        anyhow::Ok(())
    };
    let heard = tokio::time::timeout(READY_TIMEOUT, heard).await;
    heard.context("the local cluster's servers have not all become ready")??;
    Ok(join)
}

pub(crate) fn join_url(config: &Config) -> String {
    format!(
        "{}://{}",
        config.cluster.scheme(),
        config.join_server[0].listen
    )
}

/// Each bot and each link has a socket, and the usual limit of 1,024 descriptors is only a soft one.
pub(crate) fn raise_descriptor_limit() {
    use rustix::process::{Resource, getrlimit, setrlimit};
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    let _ = setrlimit(Resource::Nofile, limit);
}
