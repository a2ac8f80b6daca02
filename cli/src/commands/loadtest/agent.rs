//! `myriad load-agent`: runs bots for a `myriad loadtest` on another host.

use std::net::SocketAddr;
use std::sync::Mutex;

use anyhow::{Context, anyhow};
use myriad_client::Bot;
use myriad_game::{Game, Setup};
use myriad_loadtest::Load;
use myriad_loadtest::live::{Agent, Host};
use myriad_net::tls::Role;
use myriad_proto::session::Welcome;

use super::HostFlags;
use super::joined::level_of;
use crate::failure::Failure;
use crate::local::WorldFlags;
use crate::stop::Stop;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where tests reach it. Off loopback it needs the cluster's keys, from --config.
    ///
    /// If that has [etcd], the agent lists this address there.
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:7750")]
    listen: SocketAddr,
    /// The cluster's level, if it is a file that --config does not name.
    #[arg(long, value_name = "FILE")]
    level: Option<std::path::PathBuf>,
    #[command(flatten)]
    host: HostFlags,
    #[command(flatten)]
    world: WorldFlags,
}

pub(crate) fn run<G: Game + Clone, B: Bot<G>>(args: Args, game: G) -> Result<(), Failure> {
    let mut load = Load::default();
    load.level = args.level;
    let config = args.world.config_with_etcd(&load)?;
    crate::fleet::check_support(&config).map_err(Failure::input)?;
    let keys = (config.cluster.credentials(Role::LoadAgent)).map_err(Failure::input)?;
    keys.allow_listener(args.listen).map_err(Failure::input)?;
    if config.etcd.is_some() && args.listen.ip().is_unspecified() {
        let problem = "with [etcd], --listen must be an address at which others reach this host";
        return Err(Failure::input(anyhow!(problem)));
    }
    let host = args.host.over(Host::whole())?;
    crate::local::raise_descriptor_limit();
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime
        .worker_threads(2)
        .enable_all()
        .build()?
        .block_on(async {
            let mut stop = Stop::new()?;
            let agent = Agent::bind(args.listen, keys.clone(), host).await;
            let agent = agent.with_context(|| format!("cannot listen on {}", args.listen))?;
            let address = agent.address()?;
            if let Some(folder) = config.cluster.folder_of(Role::LoadAgent) {
                tokio::spawn(crate::keys::follow(folder, keys));
            }
            crate::fleet::announce_agent(&config, address)?;
            println!("{address}");
            // The last level is kept, since a search asks for the same one again and again.
            let last = Mutex::new(None::<std::sync::Arc<Setup<G>>>);
            let setup = move |welcome: &Welcome| {
                let mut last = last.lock().expect("no holder panics");
                let kept = last
                    .take()
                    .filter(|setup| setup.level().digest() == welcome.level.digest);
                let made = || anyhow::Ok(Setup::new(game.clone(), level_of(welcome, &config)?)?);
                let setup = kept
                    .map_or_else(made, Ok)
                    .map_err(|error| format!("{error:#}"))?;
                Ok(last.insert(setup).clone())
            };
            tokio::select! {
                () = agent.serve::<G, B>(setup) => {}
                () = stop.signalled() => {}
            }
            Ok(())
        })
}
