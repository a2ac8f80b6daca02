//! `myriad bench input`: what one input costs a player server, beside a bare UDP echo.
//!
//! Each round starts a fresh server, as a child process on one CPU, in a network namespace behind a
//! veth pair. Bots and a world server share another CPU. The server is charged for all its threads
//! and for the kernel thread that receives its packets.

mod crowd;
mod largest;
mod report;
mod round;
mod server;
mod stopwatch;
mod wire;

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use myriad_client::Bot;
use myriad_game::{Game, Setup};
use myriad_proto::{ServerId, TickRate};
use myriad_world_db::grpc::Layout;

pub use report::{Comparison, Junk, Latency, Report, Scale};
pub use server::serve;

use crate::{Cells, Trace, World, WorldPlan};
use largest::{Largest, LargestBot};
use round::{Load, Path, Rig, Sample};

const ROUNDS: u32 = 3;
const INPUT_HZ: u32 = 100;

/// A measurement that can be run alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Part {
    /// The game on the generated world.
    Default,
    /// The game on the level that was given.
    Level,
    /// A game with 100-byte inputs and a 1,000-byte state, all of which change in every step.
    Largest,
    /// A fifth, twice and ten times the players.
    Scale,
    /// The time to a reply, with the server's CPU 70% busy.
    Latency,
    /// Junk at five times the players' packet rate.
    Junk,
}

/// What to measure.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The measured time for each figure, split over its rounds.
    pub duration: Duration,
    /// How many players, each at 100 inputs a second.
    pub players: u32,
    /// A level to measure beside the generated world.
    pub level: Option<PathBuf>,
    /// Movement for the bots to copy.
    pub trace: Option<Arc<Trace>>,
    /// Which parts to run; none means all.
    pub only: Vec<Part>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            duration: Duration::from_secs(3),
            players: 500,
            level: None,
            trace: None,
            only: Vec::new(),
        }
    }
}

/// A game on a level.
struct Scene<G> {
    setup: Arc<Setup<G>>,
    world: World,
    level: Option<PathBuf>,
}

impl<G: Game> Scene<G> {
    fn new(game: G, level: Option<PathBuf>) -> Result<Self> {
        let mut plan = WorldPlan::new(Cells::at_least(1));
        plan.level.clone_from(&level);
        let world = plan.build()?;
        Ok(Self {
            setup: Setup::new(game, world.level.clone())?,
            world,
            level,
        })
    }

    fn layout(&self) -> Layout {
        Layout::new(self.world.grid, TickRate::default(), ServerId(0))
    }
}

/// Runs the benchmark. `server` makes a command that calls [`serve`] with the same game.
pub fn run<G: Game + Clone, B: Bot<G>>(
    game: G,
    options: &Options,
    server: &(dyn Fn() -> Command + Sync),
) -> Result<Report> {
    let cpus = myriad_net::thread::allowed_cpus()?;
    ensure!(
        cpus.len() >= 2,
        "the server and the load need a CPU each, and only one is available"
    );
    let rig = Rig {
        server,
        load_cpu: cpus[0],
        // With more than one core, the first CPU and the last are not twins on the same one.
        server_cpu: cpus[cpus.len() - 1],
        window: options.duration / ROUNDS,
        trace: options.trace.clone(),
    };
    let wants = |part| options.only.is_empty() || options.only.contains(&part);
    let load = Load {
        players: options.players,
        hz: INPUT_HZ,
        junk_per_input: 0,
    };
    let level = options.level.clone().filter(|_| wants(Part::Level));
    let level = level
        .map(|level| Scene::new(game.clone(), Some(level)))
        .transpose()?;
    let scene = Scene::new(game, None)?;
    let over_xdp = |load| repeat(|| rig.play::<G, B>(&scene, Path::Xdp, load));

    let mut report = Report::default();
    if wants(Part::Default) {
        report.default = Some(compare::<G, B>(&rig, &scene, load)?);
    }
    if let Some(level) = &level {
        report.level = Some(compare::<G, B>(&rig, level, load)?);
    }
    if wants(Part::Largest) {
        report.largest_game = Some(compare::<_, LargestBot>(
            &rig,
            &Scene::new(Largest, None)?,
            load,
        )?);
    }
    if wants(Part::Scale) {
        // No core can serve the last at the full rate. It keeps the packet rate of the one before.
        for (players, hz) in [
            (load.players.div_ceil(5), INPUT_HZ),
            (load.players * 2, INPUT_HZ),
            (load.players * 10, INPUT_HZ / 5),
        ] {
            let load = Load {
                players,
                hz,
                ..load
            };
            report.scale.push(Scale::new(load, &over_xdp(load)?));
        }
    }
    if wants(Part::Latency) {
        let load = seventy_percent(load, |load| rig.play::<G, B>(&scene, Path::Xdp, load))?;
        report.latency = Some(Latency::new(load, &over_xdp(load)?));
    }
    if wants(Part::Junk) {
        let load = Load {
            junk_per_input: 5,
            ..load
        };
        report.junk = Some(Junk::new(&over_xdp(load)?));
    }
    Ok(report)
}

fn repeat(round: impl Fn() -> Result<Sample>) -> Result<Vec<Sample>> {
    (0..ROUNDS).map(|_| round()).collect()
}

/// The three paths in alternation, so that a drift in the machine's speed favours none.
fn compare<G: Game, B: Bot<G>>(rig: &Rig<'_>, scene: &Scene<G>, load: Load) -> Result<Comparison> {
    let (mut xdp, mut sockets, mut echo) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let sample = rig
            .play::<G, B>(scene, Path::Xdp, load)
            .context("over AF_XDP")?;
        echo.push(
            rig.echo(load, sample.bytes_up(), sample.bytes_down())
                .context("with the echo")?,
        );
        sockets.push(
            rig.play::<G, B>(scene, Path::Sockets, load)
                .context("over sockets")?,
        );
        xdp.push(sample);
    }
    Ok(Comparison::new(load, &xdp, &sockets, &echo))
}

/// The load that keeps the server 70% busy. An input gets cheaper as batches grow, so it takes steps.
fn seventy_percent(mut load: Load, round: impl Fn(Load) -> Result<Sample>) -> Result<Load> {
    for _ in 0..3 {
        load.players = (0.7e6 / round(load)?.us_per_input() / f64::from(load.hz)).ceil() as u32;
    }
    Ok(load)
}
