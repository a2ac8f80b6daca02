//! `myriad bench`: one part beside its baseline, in one run.

mod codec;
mod input;
mod relay;
mod world;

use std::path::PathBuf;
use std::time::Duration;

use myriad_client::Bot;
use myriad_game::Game;
use myriad_loadtest::Trace;
use serde::Serialize;

use crate::failure::Failure;
use crate::report_file::ReportFile;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Bytes an update and errors of the snapshot codec, beside a changed-field bitmask.
    Codec(codec::Args),
    /// CPU a packet and viewers a core of one relay, beside a plain `send_to` loop.
    Relay(relay::Args),
    /// A player server's CPU for one input, over AF_XDP and sockets, beside a UDP echo. Needs root.
    Input(input::Args),
    /// The world database per server core, beside a redis-server that it starts.
    World(world::Args),
}

impl Command {
    pub(crate) fn run<G: Game + Clone, B: Bot<G>>(self, game: G) -> Result<(), Failure> {
        match self {
            Self::Codec(args) => codec::run(args),
            Self::Relay(args) => relay::run(args),
            Self::Input(args) => input::run::<G, B>(args, game),
            Self::World(args) => world::run(args, &game),
        }
    }
}

/// The flags that every benchmark takes.
#[derive(clap::Args, Debug)]
pub(crate) struct Flags {
    /// How long to measure.
    #[arg(long, value_name = "S", value_parser = myriad_loadtest::parse_seconds)]
    seconds: Option<Duration>,
    /// Drive movement from this recording.
    #[arg(long, value_name = "FILE.csv")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    report: ReportFile,
}

impl Flags {
    /// The recording that `--trace` names, or else generated movement.
    fn trace(&self) -> Result<Trace, Failure> {
        let Some(path) = &self.trace else {
            eprintln!("no --trace: using generated movement, which is not how people move");
            return Ok(Trace::generate(1));
        };
        Trace::load(path).map_err(Failure::input)
    }

    /// Runs a benchmark, prints its report and writes it where `--report` says.
    fn measure<R: Serialize>(
        &self,
        benchmark: impl FnOnce() -> Result<R, Failure>,
    ) -> Result<(), Failure> {
        self.report.check()?;
        let report = benchmark()?;
        self.report.write(&report)?;
        println!("{}", serde_json::to_string_pretty(&report)?);
        Ok(())
    }
}
