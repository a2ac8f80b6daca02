//! The commands, one a module.

mod bench;
mod doctor;
mod level;

use myriad_client::Bot;
use myriad_game::Game;

use crate::failure::Failure;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Measure one part beside its baseline.
    #[command(subcommand)]
    Bench(bench::Command),
    /// Check this host for a player server, and print each remedy.
    Doctor(doctor::Args),
    /// Check a level file, or cast rays at it.
    #[command(subcommand)]
    Level(level::Command),
}

impl Command {
    pub(crate) fn run<G: Game + Clone, B: Bot<G>>(self, game: G) -> Result<(), Failure> {
        match self {
            Self::Bench(command) => command.run(),
            Self::Doctor(args) => doctor::run(args),
            Self::Level(command) => command.run(),
        }
    }
}
