//! The bots that are not in the game, on their way in.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use myriad_client::driver::{Link, Network, local_time};
use myriad_fleet::http::JoinClient;
use myriad_fleet::join::JoinRequest;
use myriad_game::Game;
use myriad_proto::{EntityId, WorldTime};
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use super::LiveError;

/// A login that is over.
pub(super) struct Login {
    /// The bot's place in its crew.
    pub(super) place: usize,
    pub(super) began: WorldTime,
    /// From when it was due until then.
    pub(super) queued: Duration,
    pub(super) outcome: Result<Link, LiveError>,
}

pub(super) struct Lobby {
    join: JoinClient,
    /// One for each source address.
    networks: Vec<Network>,
    /// When each may try, its place, and its id.
    waiting: BTreeSet<(WorldTime, usize, EntityId)>,
    logins: JoinSet<Login>,
}

impl Lobby {
    pub(super) fn new(join: JoinClient, sources: &[IpAddr]) -> Self {
        let from = |&source| Network::from_source(Handle::current(), source);
        Self {
            join,
            networks: match sources {
                [] => vec![Network::on(Handle::current())],
                _ => sources.iter().map(from).collect(),
            },
            waiting: BTreeSet::new(),
            logins: JoinSet::new(),
        }
    }

    pub(super) fn expect(&mut self, due: WorldTime, place: usize, player: EntityId) {
        self.waiting.insert((due, place, player));
    }

    /// Starts the logins that are due, with at most `at_once` under way, and returns one that is over.
    pub(super) fn poll<G: Game>(&mut self, now: WorldTime, at_once: usize) -> Option<Login> {
        while self.logins.len() < at_once
            && let Some(&(due, place, player)) = self.waiting.first().filter(|next| next.0 <= now)
        {
            self.waiting.pop_first();
            let network = self.networks[place % self.networks.len()].clone();
            let login = log_in::<G>(self.join.clone(), network, player);
            self.logins.spawn(async move {
                let began = local_time();
                Login {
                    place,
                    began,
                    queued: began.since(due),
                    outcome: login.await,
                }
            });
        }
        let over = self.logins.try_join_next()?;
        Some(over.expect("a login does not panic"))
    }
}

async fn log_in<G: Game>(
    join: JoinClient,
    network: Network,
    player: EntityId,
) -> Result<Link, LiveError> {
    let grant = join.join(&JoinRequest::new(player)).await?;
    let mut link = network.log_in::<G>(grant).await?;
    link.rejoin_with(move || {
        let join = join.clone();
        async move { Ok(join.join(&JoinRequest::new(player)).await?) }
    });
    Ok(link)
}
