//! `myriad config`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use myriad_loadtest::World;
use myriad_proto::snapshot::Tiling;

use crate::config::Config;
use crate::failure::Failure;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Validate a configuration, and print it as understood.
    ///
    /// The output has every default filled in, the grid fitted, the cells given out, and the
    /// secrets hidden.
    Check {
        /// The configuration.
        file: PathBuf,
    },
}

pub(crate) fn run(Command::Check { file }: Command) -> Result<(), Failure> {
    let mut config = Config::load(&file).map_err(Failure::input)?;
    let world = config.world_plan().build();
    let world = world.with_context(|| format!("{}: world.level", file.display()));
    let World { level, grid, .. } = world.map_err(Failure::input)?;
    if config.view.fog_of_war {
        let fog = level.visibility(&Tiling::new(grid, config.world.tick_hz, config.view)?);
        let fog = fog.with_context(|| format!("{}: view.fog_of_war", file.display()));
        fog.map_err(Failure::input)?;
    }
    crate::fleet::check_support(&config).map_err(Failure::input)?;
    config.warn();
    config.cluster.warn_of_bad_keys();
    let ownership = config.ownership(&grid).map_err(Failure::input)?;
    config.pin_grid(&grid);
    let is_static = config.etcd.is_none();
    for server in config.world_server.iter_mut().filter(|_| is_static) {
        server.cells = Some(
            ownership
                .cells_of(server.id)
                .map(|(cell, _)| cell)
                .collect(),
        );
    }
    config.storage.hide();
    Ok(std::io::stdout().write_all(toml::to_string(&config)?.as_bytes())?)
}
