//! `myriad join-server`, `player-server`, `world-server` and `relay`: one server of a cluster.

use std::path::PathBuf;

use anyhow::anyhow;
use myriad_game::Game;

use crate::config::{Config, Role, Server};
use crate::failure::Failure;
use crate::roles::{Running, Stage};
use crate::stop::{Stop, end_of_input};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The cluster's configuration.
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// Which of this role's entries to run, if the configuration has several.
    #[arg(long, value_name = "N")]
    id: Option<u16>,
    /// Stop when standard input ends, so as never to outlive the process that holds it.
    #[arg(long, hide = true)]
    stop_with_stdin: bool,
}

pub(crate) fn run<G: Game>(role: Role, args: Args, game: G) -> Result<(), Failure> {
    let config = Config::load(&args.config).map_err(Failure::input)?;
    let entry = choose(&config, role, &args).map_err(Failure::input)?;
    config.warn();
    crate::local::raise_descriptor_limit();
    if role != Role::Player {
        exit_on_panic();
    }
    tokio::runtime::Runtime::new()?.block_on(async {
        let mut stop = Stop::new()?;
        let server = Running::start(&config, entry, || Stage::new(game, &config)).await?;
        let name = server.entry.to_string();
        // For whatever started this process: it is ready, and these are its ports.
        println!("{}", serde_json::to_string(&server.entry)?);
        tracing::info!(
            "{name} is ready; metrics are at {}://{}/metrics",
            config.cluster.scheme(),
            server.entry.admin()
        );
        let (order, orders) = tokio::sync::mpsc::channel(1);
        tokio::spawn(async move {
            let signals = async {
                loop {
                    stop.signalled().await;
                    let _ = order.send(()).await;
                }
            };
            tokio::select! {
                () = signals => {}
                () = end_of_input(), if args.stop_with_stdin => {}
            }
        });
        server.serve(orders).await?;
        tracing::info!("{name} has stopped");
        Ok(())
    })
}

/// A server that has lost a thread would still answer `/healthz`, and never be restarted. A player
/// server watches its own workers, since it has clients to tell first.
fn exit_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(1);
    }));
}

fn choose(config: &Config, role: Role, args: &Args) -> anyhow::Result<Server> {
    let entries: Vec<_> = config
        .servers()
        .filter(|entry| entry.role() == role)
        .collect();
    let chosen = match args.id {
        Some(id) => entries.iter().find(|entry| entry.id().0 == id),
        None => entries.first().filter(|_| entries.len() == 1),
    };
    chosen.cloned().ok_or_else(|| {
        let ids: Vec<_> = entries.iter().map(|entry| entry.id().0).collect();
        let (file, table) = (args.config.display(), role.table());
        anyhow!("the [[{table}]] entries of {file} have the ids {ids:?}; choose one with --id")
    })
}
