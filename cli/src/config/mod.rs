//! The configuration: one TOML file for every role.

mod check;
mod cluster;
mod error;
mod etcd;
mod membership;
mod overrides;
mod servers;
mod storage;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::time::Duration;

use myriad_fleet::join::DEFAULT_TOKEN_LIFETIME;
use myriad_game::level::LevelOptions;
use myriad_loadtest::{Cells, WorldPlan};
use myriad_player_server::Settings;
use myriad_proto::snapshot::ViewSettings;
use myriad_proto::{Grid, ServerId, TickRate};
use serde::{Deserialize, Serialize};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub(crate) use cluster::Cluster;
use error::Fault;
pub(crate) use error::{ConfigError, stray_character};
use overrides::Override;
pub(crate) use overrides::is_override;
pub(crate) use servers::{
    Io, JoinServer, PlayerServer, Relay, Role, Server, WorldServer, reached_at,
};
pub(crate) use storage::Storage;

/// Every table may be left out. An empty file is one server of each role, on loopback.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    pub(crate) cluster: Cluster,
    pub(crate) etcd: Option<etcd::Etcd>,
    pub(crate) world: World,
    pub(crate) level: LevelOptions,
    pub(crate) netcode: Netcode,
    pub(crate) view: ViewSettings,
    pub(crate) storage: Storage,
    pub(crate) join_server: Vec<JoinServer>,
    pub(crate) player_server: Vec<PlayerServer>,
    pub(crate) world_server: Vec<WorldServer>,
    pub(crate) relay: Vec<Relay>,
}

/// The `[world]` table.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct World {
    pub(crate) level: Option<PathBuf>,
    pub(crate) seed: u64,
    pub(crate) cells: Cells,
    pub(crate) cell_metres: Option<f64>,
    pub(crate) origin: Option<[f64; 2]>,
    pub(crate) tick_hz: TickRate,
    pub(crate) history_ms: u32,
    pub(crate) frame_delay_ms: Option<u32>,
}

/// The `[netcode]` table.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Netcode {
    pub(crate) token_lifetime_ms: u32,
    pub(crate) input_grace_ms: u32,
    pub(crate) rewind_cap_ms: u32,
    pub(crate) posthumous_ms: u32,
    pub(crate) timeout_ms: u32,
    pub(crate) reconnect_grace_ms: u32,
    pub(crate) save_interval_ms: u32,
    pub(crate) audits: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            cluster: Cluster::default(),
            etcd: None,
            world: World::default(),
            level: LevelOptions::default(),
            netcode: Netcode::default(),
            view: ViewSettings::default(),
            storage: Storage::default(),
            join_server: vec![JoinServer::default()],
            player_server: vec![PlayerServer::default()],
            world_server: vec![WorldServer::default()],
            relay: vec![Relay::default()],
        }
    }
}

impl Default for World {
    fn default() -> Self {
        Self {
            level: None,
            seed: WorldPlan::DEFAULT_SEED,
            cells: Cells::at_least(1),
            cell_metres: None,
            origin: None,
            tick_hz: TickRate::default(),
            history_ms: 1000,
            frame_delay_ms: None,
        }
    }
}

impl Default for Netcode {
    fn default() -> Self {
        let any_grid = Grid::new([0.0; 2], 1000.0, 1, 1).expect("one cell is a grid");
        let usual = Settings::new(ServerId(0), any_grid, TickRate::default());
        Self {
            token_lifetime_ms: as_millis(DEFAULT_TOKEN_LIFETIME),
            input_grace_ms: as_millis(usual.input_grace),
            rewind_cap_ms: as_millis(usual.rewind_cap),
            posthumous_ms: as_millis(usual.posthumous),
            timeout_ms: as_millis(usual.timeout),
            reconnect_grace_ms: as_millis(usual.reconnect_grace),
            save_interval_ms: as_millis(usual.save_interval),
            audits: usual.audits,
        }
    }
}

fn as_millis(duration: Duration) -> u32 {
    duration.as_millis().try_into().unwrap_or(u32::MAX)
}

/// The duration that a key ending in `_ms` stands for.
pub(crate) fn millis(key: u32) -> Duration {
    Duration::from_millis(key.into())
}

impl Config {
    /// Reads a file, overrides it from the environment, and checks the result. The paths in both
    /// are relative to the file's folder.
    pub(crate) fn load(path: &Path) -> Result<Self, ConfigError> {
        let bytes = std::fs::read(path).map_err(|e| ConfigError::unreadable(path, &e))?;
        let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
        if is_damaged {
            return Err(ConfigError::new(path, &text, Fault::not_unicode(&text)));
        }
        Self::overridden(path, &text, &overrides::among(std::env::vars_os()))
    }

    fn overridden(path: &Path, text: &str, overrides: &[Override]) -> Result<Self, ConfigError> {
        let folder = path.parent().unwrap_or(Path::new(""));
        Self::parse_with(text, folder, overrides).map_err(|fault| {
            let alone = Self::parse(text, folder).err();
            match alone.as_ref() == Some(&fault) && !overrides.iter().any(|o| fault.is_under(o)) {
                true => ConfigError::new(path, text, fault),
                false => ConfigError::overridden(path, text, fault, overrides),
            }
        })
    }

    fn parse(text: &str, folder: &Path) -> Result<Self, Fault> {
        Self::parse_with(text, folder, &[])
    }

    fn parse_with(text: &str, folder: &Path, overrides: &[Override]) -> Result<Self, Fault> {
        let table = DeTable::parse(text).map_err(|error| Fault::syntax(text, error))?;
        error::check_escapes(table.get_ref())?;
        let mut root = DeValue::Table(table.into_inner());
        (overrides.iter()).try_for_each(|variable| variable.apply(&mut root))?;
        let document = toml::de::ValueDeserializer::from(Spanned::new(0..0, root));
        let mut config: Self = serde_path_to_error::deserialize(document)?;
        config.world.level = config.world.level.map(|level| folder.join(level));
        config.cluster.keys = config.cluster.keys.map(|keys| folder.join(keys));
        config.storage.read_files(folder)?;
        if let Some(etcd) = &mut config.etcd {
            etcd.resolve_paths(folder);
        }
        config.check()?;
        config.check_storage_is_shared()?;
        Ok(config)
    }

    pub(crate) fn world_plan(&self) -> WorldPlan {
        let mut plan = WorldPlan::new(self.world.cells);
        plan.level.clone_from(&self.world.level);
        plan.level_options = self.level.clone();
        plan.seed = self.world.seed;
        plan.cell_metres = self.world.cell_metres;
        plan.origin = self.world.origin;
        plan
    }

    /// Writes down where a fitted grid lies, so that no server reads the level only to fit it.
    pub(crate) fn pin_grid(&mut self, grid: &Grid) {
        let origin = grid.origin().to_metres();
        self.world.origin = Some([origin.x, origin.z]);
        self.world.cell_metres = Some(f64::from(grid.cell_mm()) / 1000.0);
    }

    pub(crate) fn parent_of(&self, relay: &Relay) -> Option<&Relay> {
        self.relay
            .iter()
            .find(|other| Some(other.id) == relay.parent)
    }

    /// Every server, each after those that it connects to.
    pub(crate) fn servers(&self) -> impl Iterator<Item = Server> {
        (self.join_server.iter().cloned().map(Server::Join))
            .chain(self.world_server.iter().cloned().map(Server::World))
            .chain(self.relay.iter().cloned().map(Server::Relay))
            .chain(self.player_server.iter().cloned().map(Server::Player))
    }

    /// Puts `server` in place of the one that has its role and id.
    pub(crate) fn replace(&mut self, server: Server) {
        let mut peers = self.servers().filter(|other| other.role() == server.role());
        let index = peers.position(|other| other.id() == server.id());
        drop(peers);
        let index = index.expect("only listed servers are started");
        match server {
            Server::Join(server) => self.join_server[index] = server,
            Server::World(server) => self.world_server[index] = server,
            Server::Relay(server) => self.relay[index] = server,
            Server::Player(server) => self.player_server[index] = server,
        }
    }
}
