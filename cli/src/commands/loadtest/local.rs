//! A load test of a cluster that it starts itself, afresh for each trial.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use clap::value_parser;
use myriad_client::Bot;
use myriad_game::Game;
use myriad_loadtest::Load;
use myriad_loadtest::live::{LiveReport, Probe};
use myriad_net::testbed::{Link, Testbed};

use super::{Args, Run};
use crate::config::{Config, Io, Role, Storage};
use crate::failure::Failure;
use crate::local::{self, Child, Database};
use crate::roles::Stage;
use crate::stop::Stop;

#[derive(clap::Args)]
#[command(next_help_heading = "Local cluster")]
pub(super) struct LocalFlags {
    /// The player servers' packet path. XDP runs in network namespaces, and needs root.
    #[arg(long, value_enum, default_value = "sockets")]
    io: Io,
    /// Run on IPv6.
    #[arg(long)]
    ipv6: bool,
    /// Worker threads in each player server.
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u8).range(1..))]
    workers: u8,
    /// Start a throwaway etcd, and use it instead of a static list.
    #[arg(long)]
    etcd: bool,
    /// Start a throwaway PostgreSQL, and use it instead of SQLite.
    #[arg(long)]
    postgres: bool,
}

pub(super) struct Local<G> {
    config: Config,
    stage: Stage<G>,
}

impl<G: Game> Local<G> {
    pub(super) fn new(args: &Args, game: G) -> Result<Self, Failure> {
        let mut config = args.world.config(&args.load)?;
        config.etcd = args.local.etcd.then(Default::default);
        crate::fleet::check_support(&config).map_err(Failure::input)?;
        let stage = Stage::new(game, &config)?;
        config.pin_grid(&stage.grid);
        config.world.level = config.world.level.map(std::path::absolute).transpose()?;
        Ok(Self { config, stage })
    }

    pub(super) async fn test<B: Bot<G>>(
        &self,
        run: &Run<'_>,
        load: Load,
        stop: &mut Stop,
    ) -> Result<LiveReport, Failure> {
        let (flags, mut config) = (&run.args.local, self.config.clone());
        let _keys = local::throwaway_keys(&mut config)?;
        let _folder;
        (config.storage, _folder) = Storage::temporary()?;
        let testbed = flags.lay_out(&load, &mut config)?;
        let namespace = testbed.as_ref().map(|testbed| &testbed.servers);
        let mut databases = Vec::new();
        if flags.postgres {
            databases.push(Database::postgres(&mut config).await?);
        }
        if flags.etcd {
            databases.push(Database::etcd(&mut config, namespace).await?);
        }
        let mut children = Vec::new();
        let join = local::bring_up(&mut config, async |config, entry| {
            let child = Child::start(config, entry, namespace).await?;
            tracing::info!("{} is process {}", child.entry, child.process_id());
            Ok(children.push_mut(child).entry.clone())
        });
        let mut test = run.test(load, join.await?, 1);
        let others = config
            .servers()
            .filter(|entry| entry.role() != Role::Player);
        test.others = others
            .map(|entry| (entry.to_string(), Probe::Admin(entry.admin())))
            .chain(databases.iter().map(Database::probe))
            .collect();
        let mut report = (test.run::<G, B>(self.stage.setup.clone(), stop.signalled())).await?;
        for child in &mut children {
            if let Some(status) = child.exit_status() {
                report.record_death(&child.entry.to_string(), status.to_string());
            }
        }
        for child in children.into_iter().rev() {
            child.stop().await;
        }
        Ok(report)
    }
}

impl LocalFlags {
    /// Gives every server its address. For XDP, this thread moves into the clients' namespace.
    fn lay_out(&self, load: &Load, config: &mut Config) -> Result<Option<Testbed>, Failure> {
        let choose = |v4, v6| match self.ipv6 {
            true => IpAddr::V6(v6),
            false => IpAddr::V4(v4),
        };
        let host_on = |link: &Link| choose(link.server.v4, link.server.v6);
        // A link for each player server, and one more for all the others.
        let links = usize::from(load.player_servers()) + 1;
        let testbed = (self.io == Io::Xdp)
            .then(|| Testbed::new(links, self.workers.into()))
            .transpose()?;
        let links = testbed.as_ref().map_or(&[][..], |testbed| &testbed.links);
        let host = links
            .last()
            .map_or(choose(Ipv4Addr::LOCALHOST, Ipv6Addr::LOCALHOST), host_on);
        local::lay_out(config, load, host);
        for (index, server) in config.player_server.iter_mut().enumerate() {
            (server.io, server.workers) = (self.io, Some(self.workers.into()));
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
