//! A load test of a cluster that is already running.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, ensure};
use myriad_client::Bot;
use myriad_fleet::Service;
use myriad_fleet::http::JoinClient;
use myriad_game::{Game, Level, Setup};
use myriad_loadtest::Load;
use myriad_loadtest::live::{Agents, LiveReport, Probe, scout};
use myriad_net::tls::Role;
use myriad_proto::EntityId;
use myriad_proto::session::Welcome;

use super::{Args, Run};
use crate::config::Config;
use crate::failure::Failure;
use crate::stop::Stop;

pub(super) struct Joined<G> {
    join: JoinClient,
    setup: Arc<Setup<G>>,
    agents: Option<Agents>,
    others: Vec<(String, Probe)>,
}

impl<G: Game> Joined<G> {
    pub(super) async fn new(args: &Args, url: &str, game: G) -> Result<Self, Failure> {
        let config = args.world.config_with_etcd(&args.load)?;
        let operator = config.cluster.credentials(Role::Operator);
        let join = JoinClient::new(url, &operator.map_err(Failure::input)?);
        let join = join.map_err(Failure::input)?;
        let addresses = match args.find_agents {
            true => crate::fleet::find_agents(&config).await?,
            false => args.agents.clone(),
        };
        for &address in &addresses {
            (join.credentials().allow_listener(address)).map_err(Failure::input)?;
        }
        let welcome = scout::<G>(&join, EntityId(unused_id()?)).await?;
        let level = level_of(&welcome, &config).map_err(Failure::input)?;
        Ok(Self {
            join,
            setup: Setup::new(game, level)?,
            agents: (!addresses.is_empty()).then(|| Agents {
                addresses: Vec::from_iter(BTreeSet::from_iter(addresses)),
                join: url.to_owned(),
            }),
            others: other_servers(&config).await,
        })
    }

    pub(super) async fn test<B: Bot<G>>(
        &self,
        run: &Run<'_>,
        load: Load,
        stop: &mut Stop,
    ) -> Result<LiveReport, Failure> {
        let mut test = run.test(load, self.join.clone(), unused_id()?);
        (test.agents, test.others) = (self.agents.clone(), self.others.clone());
        Ok(test
            .run::<G, B>(self.setup.clone(), stop.signalled())
            .await?)
    }
}

/// Apart from people's ids and from those of other tests, whom the bots would replace.
fn unused_id() -> Result<u64, Failure> {
    Ok(1 << 40 | getrandom::u64()? >> 24)
}

/// The level that the sender of `welcome` runs.
pub(super) fn level_of(welcome: &Welcome, config: &Config) -> anyhow::Result<Level> {
    let level = match &config.world.level {
        Some(path) => Level::load(path, &config.level)?,
        None => {
            let problem = "the cluster runs a level from a file; give it with --level";
            Level::generate(welcome.level.seed.context(problem)?, &welcome.grid)
        }
    };
    ensure!(
        level.digest() == welcome.level.digest,
        "the cluster runs another level, or reads it with other options; \
         give its configuration with --config"
    );
    Ok(level)
}

/// The servers that no join server lists. An admin address on loopback is another host's own.
async fn other_servers(config: &Config) -> Vec<(String, Probe)> {
    let membership = crate::fleet::discover(config).await.inspect_err(|error| {
        tracing::warn!("only the player servers will be watched: {error:#}");
    });
    let is_reached = |admin: SocketAddr| !admin.ip().is_loopback() && !admin.ip().is_unspecified();
    let members = membership.iter().flat_map(|membership| &membership.members);
    members
        .filter(|member| member.service != Service::PlayerServer && is_reached(member.admin))
        .map(|member| {
            let name = format!("{} {}", member.service.role(), member.id);
            (name, Probe::Admin(member.admin))
        })
        .collect()
}
