//! `myriad bench input`.

use std::path::PathBuf;
use std::process::Command;

use myriad_client::Bot;
use myriad_game::Game;
use myriad_loadtest::WorldError;
use myriad_loadtest::bench::input::{self, Options, Part};

use crate::failure::Failure;

#[derive(clap::Args, Debug)]
pub(crate) struct Args {
    #[command(flatten)]
    flags: super::Flags,
    /// How many players, each at 100 inputs a second.
    #[arg(long, value_name = "N", default_value_t = Options::default().players)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=2000))]
    players: u32,
    /// Measure this level too.
    #[arg(long, value_name = "FILE", required_if_eq("only", "level"))]
    level: Option<PathBuf>,
    /// Run only these parts.
    #[arg(long, value_name = "PART", value_delimiter = ',')]
    only: Vec<Part>,
    /// Be the measured process. The benchmark starts its servers with this.
    #[arg(long, hide = true)]
    serve: bool,
}

pub(crate) fn run<G: Game + Clone, B: Bot<G>>(args: Args, game: G) -> Result<(), Failure> {
    if args.serve {
        return Ok(input::serve(game)?);
    }
    let program = std::env::current_exe()?;
    let server = || {
        let mut command = Command::new(&program);
        command.args(["bench", "input", "--serve"]);
        command
    };
    let mut options = Options::default();
    options.duration = args.flags.seconds.unwrap_or(options.duration);
    (options.players, options.level, options.only) = (args.players, args.level, args.only);
    if args.flags.trace.is_some() {
        options.trace = Some(args.flags.trace()?.into());
    }
    args.flags.measure(|| {
        input::run::<G, B>(game, &options, &server).map_err(|error| {
            match error.is::<WorldError>() {
                true => Failure::Input(error),
                false => Failure::Run(error),
            }
        })
    })
}
