//! `myriad loadtest`: bots on real sockets, against a local cluster or a running one.

pub(super) mod agent;
mod joined;
mod local;

use std::io::Write;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use clap::value_parser;
use myriad_client::Bot;
use myriad_fleet::http::JoinClient;
use myriad_game::Game;
use myriad_loadtest::live::{
    BotRecording, Capacity, Host, LiveObjectives, LiveReport, Scenarios, Search, Test,
};
use myriad_loadtest::{Load, Trace};
use myriad_proto::EntityId;
use myriad_proto::token::MAX_PLAYER_ID;

use crate::failure::Failure;
use crate::html_report::HtmlReport;
use crate::local::WorldFlags;
use crate::report_file::ReportFile;
use crate::stop::Stop;
use joined::Joined;
use local::{Local, LocalFlags};

/// The flags that only a local cluster heeds.
const LOCAL_FLAGS: [&str; 10] = [
    "io",
    "ipv6",
    "workers",
    "etcd",
    "postgres",
    "cells",
    "player_servers",
    "world_servers",
    "relays",
    "tick_rate",
];

/// The flags that only this process's own bots heed.
const HOST_FLAGS: [&str; 3] = ["threads", "sources", "record"];

/// In a search, how much the servers may add to the network's delay unless a flag says otherwise.
const SEARCH_LATENCY_MS: f64 = 50.0;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Test the running cluster that has this join server, instead of starting a local one.
    ///
    /// If it has keys, give its configuration with --config. If it runs a level from
    /// a file, give that too, with --config or --level.
    #[arg(long, value_name = "URL", conflicts_with_all = LOCAL_FLAGS)]
    join: Option<String>,
    /// Run the bots on these load agents, and none here. Separate them with commas.
    #[arg(long, value_name = "IP:PORT", value_delimiter = ',')]
    #[arg(requires = "join", conflicts_with_all = HOST_FLAGS)]
    agents: Vec<SocketAddr>,
    /// Run the bots on every agent that is listed in the etcd of --config.
    #[arg(long, requires_all = ["join", "config"], conflicts_with = "agents")]
    #[arg(conflicts_with_all = HOST_FLAGS)]
    find_agents: bool,
    /// The first bot's player id [default: 1, or with --join a random one above 2^40].
    #[arg(long, value_name = "ID", value_parser = value_parser!(u64).range(..=MAX_PLAYER_ID.0))]
    first_player: Option<u64>,
    /// Record the first bot's game, for `replay`.
    #[arg(long, value_name = "FILE", conflicts_with = "find_capacity")]
    record: Option<PathBuf>,
    #[command(flatten)]
    host: HostFlags,
    #[command(flatten)]
    report: ReportFile,
    #[command(flatten)]
    html: HtmlReport,
    #[command(flatten)]
    local: LocalFlags,
    #[command(flatten)]
    load: Load,
    #[command(flatten)]
    scenarios: Scenarios,
    #[command(flatten)]
    objectives: LiveObjectives,
    #[command(flatten)]
    search: Search,
    #[command(flatten)]
    world: WorldFlags,
}

#[derive(clap::Args)]
struct HostFlags {
    /// Threads that run bots [default: half the cores, or all in a load agent or on two cores].
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    threads: Option<u16>,
    /// Addresses of this host that bots send from, in turn. Each bot takes a port of one.
    #[arg(long, value_name = "IP", value_delimiter = ',')]
    sources: Vec<IpAddr>,
}

impl HostFlags {
    fn over(&self, mut host: Host) -> Result<Host, Failure> {
        for &source in &self.sources {
            UdpSocket::bind((source, 0))
                .with_context(|| format!("--sources: this host cannot send from {source}"))
                .map_err(Failure::input)?;
        }
        host.threads = self.threads.unwrap_or(host.threads);
        host.sources.clone_from(&self.sources);
        Ok(host)
    }
}

pub(crate) fn run<G: Game, B: Bot<G>>(mut args: Args, game: G) -> Result<(), Failure> {
    args.report.check()?;
    args.html.check()?;
    args.scenarios.check(&args.load).map_err(Failure::input)?;
    args.load.conduct = args.scenarios.conduct();
    if args.search.find_capacity {
        let most = SEARCH_LATENCY_MS + args.load.rtt_ms + 2.0 * args.load.jitter_ms;
        (args.objectives.common.max_input_to_state_ms).get_or_insert(most as u32);
    }
    crate::local::raise_descriptor_limit();
    let run = Run {
        args: &args,
        host: args.host.over(Host::shared())?,
        trace: crate::local::read_trace(args.load.trace.as_deref())?,
        recording: BotRecording::create(args.record.as_deref()).map_err(Failure::input)?,
    };
    // On this very thread, which may enter a network namespace.
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let outcome = runtime
        .enable_all()
        .build()?
        .block_on(run.all::<G, B>(game));
    let report = match outcome {
        Ok(report) => report,
        Err(failure @ Failure::Input(_)) => return Err(failure),
        Err(failure) => {
            args.write(&LiveReport::not_run(args.load.players, failure.to_string()))?;
            return Err(failure);
        }
    };
    args.write(&report)?;
    // After a hangup there is no terminal, and the recording must still be finished.
    let _ = write!(std::io::stdout(), "{report}");
    run.recording.wait()?;
    match &*report.common.objectives_missed {
        [] => Ok(()),
        missed => Err(anyhow!("the run missed its objectives: {}", missed.join("; ")).into()),
    }
}

impl Args {
    fn write(&self, report: &LiveReport) -> Result<(), Failure> {
        self.report.write(report).and(self.html.write(report))
    }
}

/// What is tested.
enum Target<G> {
    Joined(Box<Joined<G>>),
    Local(Box<Local<G>>),
}

struct Run<'a> {
    args: &'a Args,
    host: Host,
    trace: Option<Arc<Trace>>,
    recording: BotRecording,
}

impl Run<'_> {
    /// One trial, or a search.
    async fn all<G: Game, B: Bot<G>>(&self, game: G) -> Result<LiveReport, Failure> {
        let Args { load, search, .. } = self.args;
        let target = match &self.args.join {
            Some(url) => Target::Joined(Box::new(Joined::new(self.args, url, game).await?)),
            None => Target::Local(Box::new(Local::new(self.args, game)?)),
        };
        let stop = &mut Stop::with_hangup()?;
        if !search.find_capacity {
            return self.trial::<G, B>(&target, load.players, stop).await;
        }
        let (mut found, mut best) = (Capacity::default(), LiveReport::default());
        while let Some(players) = search.next(load.players, &found) {
            let report = match self.trial::<G, B>(&target, players, stop).await {
                Ok(report) => report,
                Err(failure) if found.trials.is_empty() => return Err(failure),
                Err(failure) => LiveReport::not_run(players, failure.to_string()),
            };
            // Such a trial says nothing of the capacity, and those before it still stand.
            if report.interrupted || !report.has_whole_generator() {
                let causes = report.common.objectives_missed.join("; ");
                let cut = format!("the search was cut short at {players} players ({causes})");
                best = if found.players == 0 { report } else { best };
                best.common.objectives_missed = vec![cut];
                break;
            }
            tracing::info!("{}", found.record(&report));
            if found.players == 0 || found.players == players {
                best = report;
            }
        }
        best.capacity = Some(found);
        Ok(best)
    }

    async fn trial<G: Game, B: Bot<G>>(
        &self,
        target: &Target<G>,
        players: u32,
        stop: &mut Stop,
    ) -> Result<LiveReport, Failure> {
        let mut load = self.args.load.clone();
        load.players = players;
        let mut report = match target {
            Target::Joined(cluster) => cluster.test::<B>(self, load, stop).await?,
            Target::Local(cluster) => cluster.test::<B>(self, load, stop).await?,
        };
        report.judge(&self.args.objectives);
        Ok(report)
    }

    fn test(&self, load: Load, join: JoinClient, first_player: u64) -> Test {
        let mut test = Test::new(load, join);
        test.first_player = EntityId(self.args.first_player.unwrap_or(first_player));
        test.scenarios = self.args.scenarios.clone();
        test.host = self.host.clone();
        test.trace.clone_from(&self.trace);
        test.recording.clone_from(&self.recording);
        test.shows_bar = !crate::logging::is_json();
        test
    }
}
