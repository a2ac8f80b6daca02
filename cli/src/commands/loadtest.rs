//! `myriad loadtest`: bots on real sockets, against a local cluster or a running one.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use anyhow::anyhow;
use clap::value_parser;
use myriad_client::Bot;
use myriad_fleet::http::JoinClient;
use myriad_game::{Game, Level, Setup};
use myriad_loadtest::live::{BotRecording, LiveReport, Test};
use myriad_loadtest::{Load, Objectives, Trace};
use myriad_net::testbed::{Link, Testbed};
use myriad_net::tls;
use myriad_proto::EntityId;
use myriad_proto::token::MAX_PLAYER_ID;

use crate::config::{Config, Io, Role, Storage};
use crate::failure::Failure;
use crate::local::{self, Child, WorldFlags};
use crate::report_file::ReportFile;
use crate::roles::Stage;
use crate::stop::Stop;

/// The flags that only a local cluster heeds.
const LOCAL_FLAGS: [&str; 8] = [
    "io",
    "ipv6",
    "workers",
    "cells",
    "player_servers",
    "world_servers",
    "relays",
    "tick_rate",
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Test the running cluster that has this join server, instead of starting a local one.
    ///
    /// If it has keys, give its configuration with --config. If it runs a level from
    /// a file, give that too, with --config or --level.
    #[arg(long, value_name = "URL", conflicts_with_all = LOCAL_FLAGS)]
    join: Option<String>,
    /// The local player servers' packet path. XDP runs in network namespaces, and needs root.
    #[arg(long, value_enum, default_value = "sockets")]
    io: Io,
    /// Run the local cluster on IPv6.
    #[arg(long)]
    ipv6: bool,
    /// Worker threads in each local player server.
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u8).range(1..))]
    workers: u8,
    /// Threads that run bots [default: one for every two cores, but two on two cores].
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    threads: Option<u16>,
    /// The first bot's player id [default: 1, or with --join a random one above 2^40].
    #[arg(long, value_name = "ID", value_parser = value_parser!(u64).range(..=MAX_PLAYER_ID.0))]
    first_player: Option<u64>,
    /// Record the first bot's game, for `myriad replay`.
    #[arg(long, value_name = "FILE")]
    record: Option<std::path::PathBuf>,
    #[command(flatten)]
    report: ReportFile,
    #[command(flatten)]
    load: Load,
    #[command(flatten)]
    objectives: Objectives,
    #[command(flatten)]
    world: WorldFlags,
}

pub(crate) fn run<G: Game, B: Bot<G>>(args: Args, game: G) -> Result<(), Failure> {
    args.report.check()?;
    let config = args.world.config(&args.load)?;
    let trace = local::read_trace(args.load.trace.as_deref())?;
    local::raise_descriptor_limit();
    let recording = BotRecording::create(args.record.as_deref()).map_err(Failure::input)?;
    let run = Run {
        args: &args,
        trace,
        recording,
    };
    let outcome = match &args.join {
        Some(url) => block_on(run.against::<G, B>(url, &config, game)),
        None => run.locally::<G, B>(config, game),
    };
    let mut report = match outcome {
        Ok(report) => report,
        Err(failure @ Failure::Input(_)) => return Err(failure),
        Err(failure) => {
            args.report
                .write(&LiveReport::not_run(args.load.players, failure.to_string()))?;
            return Err(failure);
        }
    };
    report.judge(&args.objectives);
    args.report.write(&report)?;
    print!("{report}");
    run.recording.wait()?;
    match &*report.common.objectives_missed {
        [] => Ok(()),
        missed => Err(anyhow!("the run missed its objectives: {}", missed.join("; ")).into()),
    }
}

/// On this very thread, which may have entered a network namespace.
fn block_on<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(work)
}

struct Run<'a> {
    args: &'a Args,
    trace: Option<Arc<Trace>>,
    recording: BotRecording,
}

impl Run<'_> {
    fn test(&self, join: JoinClient, first_player: u64) -> Test {
        let mut test = Test::new(self.args.load.clone(), join);
        test.first_player = EntityId(self.args.first_player.unwrap_or(first_player));
        test.threads = self.args.threads.map_or(test.threads, usize::from);
        test.trace.clone_from(&self.trace);
        test.recording.clone_from(&self.recording);
        test
    }

    async fn against<G: Game, B: Bot<G>>(
        &self,
        url: &str,
        config: &Config,
        game: G,
    ) -> Result<LiveReport, Failure> {
        let operator = config.cluster.credentials(tls::Role::Operator);
        let operator = operator.map_err(Failure::input)?;
        let join = JoinClient::new(url, &operator).map_err(Failure::input)?;
        // Apart from people's ids and from those of other tests, whom the bots would replace.
        let test = self.test(join, 1 << 40 | getrandom::u64()? >> 24);
        let welcome = test.scout::<G>().await?;
        let level = match (welcome.level.seed, &config.world.level) {
            (Some(seed), None) => Level::generate(seed, &welcome.grid),
            (_, Some(path)) => Level::load(path, &config.level).map_err(Failure::input)?,
            (None, None) => {
                return Err(Failure::input(anyhow!(
                    "the cluster runs a level from a file; give it with --level"
                )));
            }
        };
        if level.digest() != welcome.level.digest {
            let problem = "the cluster runs another level, or reads it with other options";
            return Err(Failure::input(anyhow!(
                "{problem}; give its configuration with --config"
            )));
        }
        Ok(test
            .run::<G, B>(Setup::new(game, level)?, Stop::new()?.signalled())
            .await?)
    }

    fn locally<G: Game, B: Bot<G>>(
        &self,
        mut config: Config,
        game: G,
    ) -> Result<LiveReport, Failure> {
        let stage = Stage::new(game, &config)?;
        config.pin_grid(&stage.grid);
        config.world.level = config.world.level.map(std::path::absolute).transpose()?;
        let _keys = local::throwaway_keys(&mut config)?;
        let _folder;
        (config.storage, _folder) = Storage::temporary()?;
        let testbed = self.lay_out(&mut config)?;
        block_on(async {
            let mut stop = Stop::new()?;
            let mut children = Vec::new();
            let join = local::bring_up(&mut config, async |config, entry| {
                let child = Child::start(
                    config,
                    entry,
                    testbed.as_ref().map(|testbed| &testbed.servers),
                )
                .await?;
                tracing::info!("{} is process {}", child.entry, child.process_id());
                Ok(children.push_mut(child).entry.clone())
            });
            let mut test = self.test(join.await?, 1);
            let others = config
                .servers()
                .filter(|entry| entry.role() != Role::Player);
            test.others = others
                .map(|entry| (entry.to_string(), entry.admin()))
                .collect();
            let mut report = test.run::<G, B>(stage.setup, stop.signalled()).await?;
            for child in &mut children {
                if let Some(status) = child.exit_status() {
                    report.record_death(&child.entry.to_string(), status.to_string());
                }
            }
            for child in children.into_iter().rev() {
                child.stop().await;
            }
            Ok(report)
        })
    }

    /// Gives every server its address. For XDP, this thread moves into the clients' namespace.
    fn lay_out(&self, config: &mut Config) -> Result<Option<Testbed>, Failure> {
        let Args {
            load,
            io,
            ipv6,
            workers,
            ..
        } = self.args;
        let choose = |v4, v6| {
            if *ipv6 {
                IpAddr::V6(v6)
            } else {
                IpAddr::V4(v4)
            }
        };
        let host_on = |link: &Link| choose(link.server.v4, link.server.v6);
        // A link for each player server, and one more for all the others.
        let links = usize::from(load.player_servers()) + 1;
        let testbed = (*io == Io::Xdp)
            .then(|| Testbed::new(links, (*workers).into()))
            .transpose()?;
        let links = testbed.as_ref().map_or(&[][..], |testbed| &testbed.links);
        let host = links
            .last()
            .map_or(choose(Ipv4Addr::LOCALHOST, Ipv6Addr::LOCALHOST), host_on);
        local::lay_out(config, load, host);
        for (index, server) in config.player_server.iter_mut().enumerate() {
            (server.io, server.workers) = (*io, Some((*workers).into()));
            if let Some(link) = links.get(index) {
                server.login = SocketAddr::new(host_on(link), 0);
                server.listen = server.login;
                server.interface = Some(link.server.interface.clone());
            }
        }
        if let Some(testbed) = &testbed {
            testbed.clients.enter()?;
        }
        Ok(testbed)
    }
}
