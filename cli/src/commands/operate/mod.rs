//! `myriad status`, `kick` and `drain`: an operator's requests to the servers' admin endpoints.

mod status;

use std::net::TcpStream;
use std::path::PathBuf;

use anyhow::{Context, anyhow};
use myriad_fleet::http::HttpError;
use myriad_fleet::http::admin::OperatorClient;
use myriad_fleet::{Member, Membership};
use myriad_net::tls::{Credentials, Role};
use myriad_proto::token::MAX_PLAYER_ID;
use myriad_proto::{EntityId, ServerId};
use tokio::task::JoinSet;

use super::keys::one_of;
use crate::config::Config;
use crate::failure::Failure;

#[derive(clap::Args)]
pub(crate) struct Target {
    /// The cluster's configuration. If it has keys, this host needs their `operator/` folder
    /// [default: the cluster of `dev`].
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show every server and who owns which cells. Exits with 1 if something is down.
    Status {
        /// Print JSON.
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        target: Target,
    },
    /// Disconnect a player and remove its avatar. It may join again if the backend lets it.
    Kick {
        /// The studio's id for the player.
        #[arg(value_parser = clap::value_parser!(u64).range(..=MAX_PLAYER_ID.0))]
        player: u64,
        #[command(flatten)]
        target: Target,
    },
    /// Have a server hand its work to the others, and stop.
    Drain {
        /// Its role.
        #[arg(value_parser = one_of(Role::SERVERS.iter().map(|&role| (role.name(), role))))]
        role: Role,
        /// Its id.
        id: u16,
        #[command(flatten)]
        target: Target,
    },
}

struct Fleet {
    membership: Membership,
    credentials: Credentials,
}

pub(crate) fn run(command: Command) -> Result<(), Failure> {
    let (Command::Status { target, .. }
    | Command::Kick { target, .. }
    | Command::Drain { target, .. }) = &command;
    let given = target.config.as_deref().map(Config::load).transpose();
    let given = given.map_err(Failure::input)?;
    let config = given.clone().unwrap_or_default();
    if given.is_none() {
        check_dev_is_up(&config)?;
    }
    let credentials = config.cluster.credentials(Role::Operator);
    let credentials = credentials.map_err(Failure::input)?;
    crate::local::raise_descriptor_limit();
    tokio::runtime::Runtime::new()?.block_on(async {
        let fleet = Fleet {
            membership: crate::fleet::discover(&config).await?,
            credentials,
        };
        match command {
            Command::Status { json, .. } => status::show(&fleet, given.as_ref(), json).await,
            Command::Kick { player, .. } => fleet.kick(EntityId(player)).await,
            Command::Drain { role, id, .. } => fleet.drain(role, ServerId(id)).await,
        }
    })
}

/// Whoever forgot `--config` is told so, and not that four servers are down.
fn check_dev_is_up(config: &Config) -> Result<(), Failure> {
    let admin = config.join_server[0].admin;
    TcpStream::connect(admin).map(drop).map_err(|error| {
        Failure::input(anyhow!(
            "no `myriad dev` answers at {admin}: {error}; name a cluster with --config FILE"
        ))
    })
}

impl Fleet {
    fn members_in(&self, role: Role) -> impl Iterator<Item = &Member> {
        let members = self.membership.members.iter();
        members.filter(move |member| member.service.role() == role.name())
    }

    /// Asks all of `members` at once, and answers in their order.
    async fn ask_each<
        'a,
        T: Send + 'static,
        F: Future<Output = Result<T, HttpError>> + Send + 'static,
    >(
        &self,
        members: impl Iterator<Item = &'a Member>,
        ask: impl Fn(OperatorClient) -> F,
    ) -> Vec<(&'a Member, Result<T, HttpError>)> {
        let (members, mut asking) = (Vec::from_iter(members), JoinSet::new());
        for (index, member) in members.iter().enumerate() {
            let asked = OperatorClient::new(member.admin, &self.credentials).map(&ask);
            asking.spawn(async move { (index, async { asked?.await }.await) });
        }
        let mut answers = asking.join_all().await;
        answers.sort_by_key(|(index, _)| *index);
        let answers = answers.into_iter().map(|(_, answer)| answer);
        members.into_iter().zip(answers).collect()
    }

    /// Only the player's own server knows that it has it, so all are asked.
    async fn kick(&self, player: EntityId) -> Result<(), Failure> {
        let servers = self.members_in(Role::PlayerServer);
        let kick = |admin: OperatorClient| async move { admin.kick(player).await };
        let (mut was_found, mut problems) = (false, String::new());
        for (member, answer) in self.ask_each(servers, kick).await {
            match answer {
                Ok(true) => println!("kicked player {player} from player-server {}", member.id),
                Ok(false) => continue,
                Err(error) => {
                    problems += &format!("; player-server {}: {}", member.id, error.explain());
                    continue;
                }
            }
            was_found = true;
        }
        match (was_found, problems.is_empty()) {
            (true, _) => Ok(()),
            (false, true) => Err(anyhow!("no player server has player {player}").into()),
            _ => {
                Err(anyhow!("no player server that answered has player {player}{problems}").into())
            }
        }
    }

    async fn drain(&self, role: Role, id: ServerId) -> Result<(), Failure> {
        let member = self.members_in(role).find(|member| member.id == id);
        let member = member.ok_or_else(|| {
            let ids = Vec::from_iter(self.members_in(role).map(|member| member.id.0));
            Failure::input(anyhow!("there is no {role} {id}; the ids are {ids:?}"))
        })?;
        let admin = OperatorClient::new(member.admin, &self.credentials)?;
        let asked = admin.drain(role, id).await;
        asked.with_context(|| format!("{role} {id}"))?;
        println!("{role} {id} is draining");
        Ok(())
    }
}
