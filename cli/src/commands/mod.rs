//! The commands, one a module.

mod bench;
mod config;
mod console;
mod db;
mod dev;
mod doctor;
mod keys;
pub(crate) mod level;
mod loadtest;
mod new;
mod operate;
mod plan;
mod replay;
mod serve;
mod sim;
mod storage;

use myriad_client::Bot;
use myriad_game::Game;

use crate::config::Role;
use crate::failure::Failure;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Write a small game to start from, which has every one of these commands.
    New(new::Args),
    /// Run a whole cluster on loopback, with no set-up.
    Dev(dev::Args),
    /// Check a level file, or cast rays at it.
    #[command(subcommand)]
    Level(level::Command),
    /// Use the world database: a prompt at a terminal, JSON Lines in a pipe.
    Db(db::Args),
    /// Step a recording again and compare it with the server, show its shots, or export it.
    Replay(replay::Args),
    /// Run the whole cluster and its bots in virtual time.
    Sim(sim::Args),
    /// Play bots over real packets, and report how the cluster served them.
    Loadtest(Box<loadtest::Args>),
    /// Run bots on this host for a `loadtest` on another.
    LoadAgent(loadtest::agent::Args),
    /// Measure one part beside its baseline.
    #[command(subcommand)]
    Bench(bench::Command),
    /// Extrapolate machines, bandwidth and cost from benchmark reports.
    Plan(plan::Args),
    /// Check a configuration file.
    #[command(subcommand)]
    Config(config::Command),
    /// Make, renew and rotate the certificates and keys of a cluster.
    #[command(subcommand)]
    Keys(keys::Command),
    /// Check this host for a player server, and print each remedy.
    Doctor(doctor::Args),
    /// Run a join server, which gives each player a token and a player server.
    JoinServer(serve::Args),
    /// Run a player server, which steps players and runs the game's code.
    PlayerServer(serve::Args),
    /// Run a world server, which keeps its cells' history and encodes their snapshots.
    WorldServer(serve::Args),
    /// Run a relay, which sends snapshots to clients.
    Relay(serve::Args),
    /// Serve a web page with a running cluster's map, servers and plots.
    Console(console::Args),
    #[command(flatten)]
    Operate(operate::Command),
    /// Back up, restore or wipe the saved players, stashes and durable objects.
    #[command(subcommand)]
    Storage(storage::Command),
}

impl Command {
    pub(crate) fn run<G: Game + Clone, B: Bot<G>>(self, game: G) -> Result<(), Failure> {
        match self {
            Self::New(args) => new::run(args),
            Self::Dev(args) => dev::run::<G, B>(args, game),
            Self::Loadtest(args) => loadtest::run::<G, B>(*args, game),
            Self::LoadAgent(args) => loadtest::agent::run::<G, B>(args, game),
            Self::JoinServer(args) => serve::run(Role::Join, args, game),
            Self::PlayerServer(args) => serve::run(Role::Player, args, game),
            Self::WorldServer(args) => serve::run(Role::World, args, game),
            Self::Relay(args) => serve::run(Role::Relay, args, game),
            Self::Plan(args) => plan::run(args),
            Self::Config(command) => config::run(command),
            Self::Console(args) => console::run(args),
            Self::Operate(command) => operate::run(command),
            Self::Keys(command) => keys::run(command),
            Self::Bench(command) => command.run::<G, B>(game),
            Self::Storage(command) => storage::run(command),
            Self::Db(args) => db::run(args),
            Self::Doctor(args) => doctor::run(args),
            Self::Replay(args) => replay::run(args, game),
            Self::Sim(args) => sim::run::<G, B>(game, args),
            Self::Level(command) => command.run(),
        }
    }
}
