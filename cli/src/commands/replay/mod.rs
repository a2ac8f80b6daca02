//! `myriad replay`: steps a recording again, shows its shots, or exports it as a trace.

mod export;
mod shots;
mod summary;

use std::fs::File;
use std::io::{BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use myriad_client::recording::{Ending, Header, Reader, Replay};
use myriad_game::{Game, Level, Setup};
use myriad_loadtest::Load;

use crate::failure::Failure;
use crate::local::WorldFlags;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A recording, from `--record` or from the SDK.
    #[arg(value_name = "FILE")]
    recording: PathBuf,
    /// List every shot, and mark those that are disputed.
    #[arg(long, group = "show")]
    shots: bool,
    /// Show the Nth shot as the shooter saw it and as the server judged it.
    #[arg(long, value_name = "N", group = "show")]
    shot: Option<usize>,
    /// List each change of the player's state from outside, such as damage.
    #[arg(long, group = "show")]
    events: bool,
    /// Write the player's movement as a trace, for `--trace`. It needs neither game nor level.
    #[arg(long, value_name = "FILE.csv", group = "show")]
    export: Option<PathBuf>,
    /// Also export the players that it saw in the near tier.
    #[arg(long, requires = "export", conflicts_with_all = ["shots", "shot", "events"])]
    others: bool,
    /// The level's file, unless it was the generated world.
    #[arg(long, value_name = "FILE")]
    level: Option<PathBuf>,
    #[command(flatten)]
    world: WorldFlags,
}

pub(crate) fn run<G: Game>(args: Args, game: G) -> Result<(), Failure> {
    let bad_file =
        |error: anyhow::Error| Failure::Input(error.context(args.recording.display().to_string()));
    let reader = open(&args.recording).map_err(bad_file)?;
    if let Some(path) = &args.export {
        let ending = export::run(reader, path, args.others)?;
        return judge_ending(ending).map_err(bad_file);
    }
    let header = reader.header().clone();
    (header.check_game::<G>()).map_err(|error| bad_file(error.into()))?;
    let setup = Setup::new(game, level_for(&header, &args)?)?;
    let replay = Replay::run(&setup, reader).map_err(|error| {
        bad_file(anyhow!(
            "{error}; give the server's level and its options, with --level or --config"
        ))
    })?;
    let screen = shots::Screen {
        rig: setup.rig(),
        rate: header.tick_rate,
    };
    let text = match args.shot {
        Some(number) => screen.detail::<G::Shallow>(&replay.shots, number),
        None if args.shots => Ok(screen.list(&replay.shots)),
        None if args.events => Ok(summary::events(&replay.changes)),
        None => Ok(summary::describe(&header, &replay)),
    };
    let shown = text.map_err(Failure::Input).and_then(|text| print(&text));
    judge_ending(replay.ending).map_err(bad_file)?;
    shown?;
    if replay.inputs.checked == 0 && replay.inputs.recorded > 0 {
        let remedy = "a fleet gives it only with `audits = true` in [netcode]";
        return Err(
            anyhow!("the recording holds no word from the server on any input; {remedy}").into(),
        );
    }
    replay.difference.map_or(Ok(()), |difference| {
        let input = summary::name(&difference, replay.connections);
        Err(anyhow!("{input} is the first whose result differs from the server's").into())
    })
}

fn open(path: &Path) -> anyhow::Result<Reader<BufReader<File>>> {
    let file = File::open(path).context("cannot open the recording")?;
    Ok(Reader::new(BufReader::new(file))?)
}

fn level_for(header: &Header, args: &Args) -> Result<Level, Failure> {
    let mut load = Load::default();
    load.level.clone_from(&args.level);
    let config = args.world.config(&load)?;
    match (&config.world.level, header.level_seed) {
        (Some(path), _) => Level::load(path, &config.level).map_err(Failure::input),
        (None, Some(seed)) => Ok(Level::generate(seed, &header.grid)),
        (None, None) => Err(Failure::input(anyhow!(
            "the recording was made on a level from a file; give it with --level or --config"
        ))),
    }
}

/// A reader that has seen enough, such as `head`, is no failure.
fn print(text: &str) -> Result<(), Failure> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn judge_ending(ending: Ending) -> anyhow::Result<()> {
    match ending {
        Ending::Whole => {}
        Ending::Cut => tracing::warn!("the recording is cut off; it was played up to the cut"),
        Ending::Unreadable(error) => bail!("{error}; it was played up to there"),
    }
    Ok(())
}
