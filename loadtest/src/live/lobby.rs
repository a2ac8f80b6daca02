//! The bots that are not in the game, on their way in.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use myriad_client::driver::{Link, Network};
use myriad_fleet::http::JoinClient;
use myriad_fleet::join::JoinRequest;
use myriad_game::Game;
use myriad_proto::EntityId;
use tokio::task::JoinSet;

use super::LiveError;

/// Handshakes share a thread with the bots that are already playing.
const LOGINS_AT_ONCE: usize = 8;
const RETRY_DELAY: Duration = Duration::from_millis(500);

/// A bot's place in its crew, and its player id.
type Ticket = (usize, EntityId);

pub(super) struct Lobby {
    join: JoinClient,
    network: Network,
    /// In order of the time at which each may try.
    waiting: VecDeque<(Instant, Ticket)>,
    logins: JoinSet<(usize, Result<Link, LiveError>)>,
}

impl Lobby {
    pub(super) fn new(join: JoinClient, bots: impl Iterator<Item = Ticket>) -> Self {
        let now = Instant::now();
        Self {
            join,
            network: Network::on(tokio::runtime::Handle::current()),
            waiting: bots.map(|bot| (now, bot)).collect(),
            logins: JoinSet::new(),
        }
    }

    pub(super) fn retry(&mut self, bot: Ticket) {
        self.waiting.push_back((Instant::now() + RETRY_DELAY, bot));
    }

    /// Starts the logins that are due, and returns one that is over.
    pub(super) fn poll<G: Game>(&mut self) -> Option<(usize, Result<Link, LiveError>)> {
        while self.logins.len() < LOGINS_AT_ONCE
            && let Some((_, (place, player))) =
                self.waiting.pop_front_if(|next| next.0 <= Instant::now())
        {
            let (join, network) = (self.join.clone(), self.network.clone());
            let login = async move {
                let grant = join.join(&JoinRequest::new(player)).await?;
                let mut link = network.log_in::<G>(grant).await?;
                link.rejoin_with(move || {
                    let join = join.clone();
                    async move { Ok(join.join(&JoinRequest::new(player)).await?) }
                });
                Ok(link)
            };
            self.logins.spawn(async move { (place, login.await) });
        }
        Some(
            self.logins
                .try_join_next()?
                .expect("a login does not panic"),
        )
    }
}
