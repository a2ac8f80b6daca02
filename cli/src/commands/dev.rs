//! `myriad dev`: a whole cluster in this process, on loopback, with no set-up.

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use clap::value_parser;
use myriad_client::Bot;
use myriad_game::level::Level;
use myriad_game::{Game, Setup};
use myriad_loadtest::live::{BotRecording, Test};
use myriad_loadtest::{Cells, Load, MAX_PLAYERS, parse_seconds};
use myriad_proto::EntityId;
use tempfile::NamedTempFile;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::config::{Config, Storage};
use crate::console::{self, Access, Listener, Subject};
use crate::failure::Failure;
use crate::local::{self, WorldFlags};
use crate::roles::{Running, Stage};
use crate::stop::Stop;

/// Leaves the small ids to people.
const FIRST_BOT: EntityId = EntityId(1_000_001);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many bots play.
    #[arg(long, value_name = "N", default_value_t = 0)]
    #[arg(value_parser = value_parser!(u32).range(..=i64::from(MAX_PLAYERS)))]
    bots: u32,
    /// A glTF, OBJ or PNG level [default: the generated world].
    #[arg(long, value_name = "FILE")]
    level: Option<PathBuf>,
    /// The grid: 1 km cells, or cells fitted to the level [default: 1x1].
    #[arg(long, value_name = "WxH")]
    cells: Option<Cells>,
    /// Stop after this long [default: at Ctrl-C].
    #[arg(long, value_name = "S", value_parser = parse_seconds)]
    seconds: Option<Duration>,
    /// The join server's port. The other servers then take free ones [default: 7700, or a free one
    /// if that is taken].
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// The web console's port [default: 7780, or a free one if that is taken].
    #[arg(long, value_name = "N")]
    console_port: Option<u16>,
    /// Keep saved players and durable objects in this SQLite file [default: as --config says, or
    /// without it only for this run].
    #[arg(long, value_name = "FILE")]
    storage: Option<PathBuf>,
    /// Record the first bot's game, for `replay`.
    #[arg(long, value_name = "FILE", requires = "bots")]
    record: Option<PathBuf>,
    #[command(flatten)]
    world: WorldFlags,
}

pub(crate) fn run<G: Game, B: Bot<G>>(args: Args, game: G) -> Result<(), Failure> {
    let mut load = Load::default();
    (load.players, load.level, load.cells) = (args.bots, args.level, args.cells);
    load.player_servers = Some(1);
    load.seconds = args.seconds.unwrap_or(Load::ENDLESS);
    let mut config = args.world.config(&load)?;
    let world = config.world_plan().build().map_err(Failure::input)?;
    let stage = Stage {
        setup: Setup::new(game, world.level.clone())?,
        grid: world.grid,
    };
    config.pin_grid(&stage.grid);
    config.cluster.keys = None;
    let (temporary, _folder) = Storage::temporary()?;
    match args.storage {
        Some(file) => config.storage = Storage::sqlite(file),
        None if args.world.has_config() => {}
        None => config.storage = temporary,
    }
    local::lay_out(&mut config, &load, Ipv4Addr::LOCALHOST.into());
    match args.port {
        Some(port) => config.join_server[0].listen.set_port(port),
        None => take_usual_ports(&mut config),
    }
    local::raise_descriptor_limit();
    let recording = BotRecording::create(args.record.as_deref()).map_err(Failure::input)?;
    let mut address = console::DEFAULT_ADDRESS;
    address.set_port(args.console_port.unwrap_or_else(|| if_free(address)));
    tokio::runtime::Runtime::new()?.block_on(async {
        let listener = Listener::bind(address).await?;
        serve::<G, B>(config, stage, load, recording, listener, world.level).await
    })
}

/// Puts the servers where the other commands look by default. The admin addresses go all or none,
/// so that `status` never shows parts of two clusters.
fn take_usual_ports(config: &mut Config) {
    let usual = Config::default();
    (config.join_server[0].listen).set_port(if_free(usual.join_server[0].listen));
    (config.world_server[0].listen).set_port(if_free(usual.world_server[0].listen));
    if usual.servers().all(|server| if_free(server.admin()) != 0) {
        for (mut server, usual) in config.clone().servers().zip(usual.servers()) {
            server.set_admin(usual.admin());
            config.replace(server);
        }
    }
}

/// A configuration that lists the servers, if `status`, `kick` and `drain` need one to find them.
fn write_directory(config: &Config) -> anyhow::Result<Option<NamedTempFile>> {
    let mut directory = Config::default();
    if config.join_server[0].admin == directory.join_server[0].admin {
        return Ok(None);
    }
    directory.world.cells = config.world.cells;
    config
        .servers()
        .for_each(|server| directory.replace(server));
    let mut file = NamedTempFile::with_suffix(".toml")?;
    file.write_all(toml::to_string(&directory)?.as_bytes())?;
    Ok(Some(file))
}

/// The port of `usual`, or if that is taken zero, which asks for any.
fn if_free(usual: SocketAddr) -> u16 {
    TcpListener::bind(usual).map_or(0, |_| usual.port())
}

async fn serve<G: Game, B: Bot<G>>(
    mut config: Config,
    stage: Stage<G>,
    load: Load,
    recording: BotRecording,
    listener: Listener,
    level: Arc<Level>,
) -> Result<(), Failure> {
    let mut stop = Stop::new()?;
    let (mut servers, mut switches) = (JoinSet::new(), Vec::new());
    let join = local::bring_up(&mut config, async |config, entry| {
        let stage = || {
            Ok(Stage {
                setup: stage.setup.clone(),
                grid: stage.grid,
            })
        };
        let server = Running::start(config, entry, stage).await?;
        let (entry, (switch, switched)) = (server.entry.clone(), mpsc::channel(1));
        servers.spawn(server.serve(switched));
        switches.push(switch);
        Ok(entry)
    });
    let mut test = Test::new(load, join.await?);
    (test.first_player, test.recording) = (FIRST_BOT, recording);
    let directory = write_directory(&config)?;
    print_addresses(
        &config,
        &listener,
        directory.as_ref().map(NamedTempFile::path),
    );
    let subject = Subject {
        config,
        grid: stage.grid,
        level: Some(level),
        is_one_process: true,
    };
    let console = console::start(subject, listener, Access::Loopback)?;

    let mut ended = None;
    let until = async {
        tokio::select! {
            () = stop.signalled() => {}
            server = servers.join_next() => ended = server,
        }
    };
    let played = play::<G, B>(test, stage.setup.clone(), until).await;
    if let Some(server) = ended {
        server??;
        tracing::info!("a server has drained, and no other has its role; stopping");
    }
    played?;
    drop(console);
    // Each that still runs stops before those that it is connected to.
    switches.retain(|switch| !switch.is_closed());
    while let Some(switch) = switches.pop() {
        drop(switch);
        servers.join_next().await.transpose()?.transpose()?;
    }
    Ok(())
}

/// Runs the bots, if there are any, for the test's time or `until` it must stop.
async fn play<G: Game, B: Bot<G>>(
    test: Test,
    setup: Arc<Setup<G>>,
    until: impl Future,
) -> anyhow::Result<()> {
    if test.load.players > 0 {
        let report = test.run::<G, B>(setup, until).await?;
        print!("{}", report.common);
        let failures = Vec::from_iter(report.login_failures.into_keys()).join("; ");
        let all_joined = report.common.players_joined == report.common.players;
        ensure!(
            all_joined || report.interrupted,
            "not every bot joined: {failures}"
        );
    } else {
        let _ = tokio::time::timeout(test.load.seconds, until).await;
    }
    Ok(test.recording.wait()?)
}

fn print_addresses(config: &Config, console: &Listener, directory: Option<&Path>) {
    let (url, program) = (local::join_url(config), crate::program::name());
    println!("join      {url}");
    println!("console   {}", console.url());
    println!("grant     curl {url}/v1/join -d '{{\"player\": 1}}'");
    println!(
        "database  {program} db --connect {}",
        config.world_server[0].listen
    );
    println!("metrics   http://{}/metrics", config.join_server[0].admin);
    match directory {
        Some(file) => println!("status    {program} status --config {}", file.display()),
        None => println!("status    {program} status"),
    }
}
