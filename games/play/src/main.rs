//! A first-person client for the sample shooter, on the SDK's public API alone.
//!
//! `round` plays and `picture` says what is on screen, as plain lists of boxes and quads. Only `window`
//! and `gpu` know that there is a window.

mod camera;
mod feed;
mod figure;
mod gpu;
mod graph;
mod hud;
mod join;
mod picture;
mod pilot;
mod round;
mod terrain;
mod window;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use myriad_client::driver::RecordingFile;
use myriad_client::recording::RecordingOptions;

/// Play Myriad's sample shooter. Start a cluster first, with `myriad dev --bots 50`.
#[derive(Parser)]
#[command(version)]
struct Args {
    /// Record the game to this file, for `myriad replay`.
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Degrees of turn for each count of the mouse.
    #[arg(long, value_name = "DEGREES", default_value_t = 0.08)]
    sensitivity: f32,
    #[command(flatten)]
    window: window::Flags,
    #[command(flatten)]
    join: join::Flags,
}

fn main() -> ExitCode {
    let played = play(Args::parse());
    played.map_or_else(|error| report(&error), |()| ExitCode::SUCCESS)
}

fn report(error: &anyhow::Error) -> ExitCode {
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn play(args: Args) -> anyhow::Result<()> {
    let mut connection = args.join.connect()?;
    let file = window::check_display()
        .and_then(|()| Ok(args.record.map(RecordingFile::create).transpose()?));
    match file {
        Ok(Some(file)) => connection.record(file, RecordingOptions::default()),
        Ok(None) => {}
        Err(error) => {
            connection.leave();
            return Err(error);
        }
    }
    let round = round::Round::new(connection, pilot::Pilot::new(args.sensitivity));
    window::run(round, &args.window);
    Ok(())
}
