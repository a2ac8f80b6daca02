//! The `myriad` command line, for any game.
//!
//! It parses flags and the configuration, and starts the other crates' drivers. It knows no game
//! and no wire format.
//!
//! ```no_run
//! use myriad_shooter::{Shooter, ShooterBot};
//!
//! fn main() -> std::process::ExitCode {
//!     myriad_cli::main::<_, ShooterBot>(Shooter)
//! }
//! ```

mod commands;
mod config;
mod console;
mod failure;
mod fleet;
mod html_report;
mod keys;
mod local;
mod logging;
mod program;
mod report_file;
mod roles;
mod stop;
mod table;
mod web;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use clap::error::ErrorKind;
use myriad_client::Bot;
use myriad_game::Game;

use crate::commands::Command;

/// One shooter world for up to a million players.
#[derive(Parser)]
#[command(name = "myriad", version)]
struct Cli {
    #[command(flatten)]
    logging: logging::Logging,
    #[command(subcommand)]
    command: Command,
}

/// Runs the command that the process's arguments name, for `game` and its bot `B`.
///
/// The status is 0 on success, 1 when a run fails or misses its objectives, and 2 for bad usage or
/// bad input.
pub fn main<G: Game + Clone, B: Bot<G>>(game: G) -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if error.kind() == ErrorKind::DisplayVersion => {
            let _ = std::io::stdout().write_all(program::version::<G>().as_bytes());
            return ExitCode::SUCCESS;
        }
        Err(error) => error.exit(),
    };
    cli.logging.start();
    match cli.command.run::<G, B>(game) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            logging::report(&failure);
            failure.status()
        }
    }
}
