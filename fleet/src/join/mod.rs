//! The join service's core: it hears from player servers and grants seats on them.
//!
//! Every [`Heartbeat`] lists all the players that its server holds, so the service keeps nothing
//! that the next heartbeats will not tell it again. Any number of instances may run, and restart.

mod heartbeat;
mod server;
#[cfg(test)]
mod tests;
mod whereabouts;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use myriad_proto::packet::Secret;
use myriad_proto::token::{Claims, ClaimsError, Grant, Seat, Signer};
use myriad_proto::{EntityId, Epoch, ServerId, WorldTime};
use serde::{Deserialize, Serialize};

pub use heartbeat::{
    HEARTBEAT_INTERVAL, Heartbeat, HeartbeatError, MAX_HEARTBEAT_BYTES, MAX_PLAYERS_PER_SERVER,
    SILENCE_LIMIT,
};
use server::Server;
use whereabouts::Whereabouts;

/// How long a token lasts unless the configuration says otherwise.
pub const DEFAULT_TOKEN_LIFETIME: Duration = Duration::from_secs(30);

/// The studio's request to let someone in.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct JoinRequest {
    /// The studio's id for the player.
    pub player: EntityId,
    /// Player or spectator.
    pub seat: Seat,
    /// The studio's data, which the token carries to its game code.
    pub claims: String,
    pub(crate) is_moving: bool,
}

impl JoinRequest {
    /// For a player with no claims.
    pub fn new(player: EntityId) -> Self {
        Self {
            player,
            seat: Seat::Player,
            claims: String::new(),
            is_moving: false,
        }
    }
}

/// Why no seat was granted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum JoinRefusal {
    /// The request is past a limit.
    #[error(transparent)]
    Claims(#[from] ClaimsError),
    /// No recent heartbeat.
    #[error("no player server is up")]
    NoServer,
    /// No free seat.
    #[error("every player server is full")]
    Full,
}

impl JoinRefusal {
    /// Its label in metrics and in the HTTP answer.
    pub const fn label(self) -> &'static str {
        match self {
            Self::Claims(_) => "bad_request",
            Self::NoServer => "no_server",
            Self::Full => "full",
        }
    }
}

/// A live player server, as the join service sees it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ServerStatus {
    /// Which server.
    pub id: ServerId,
    /// Where clients log in.
    pub login: SocketAddr,
    /// Its endpoint for health and metrics.
    pub admin: SocketAddr,
    /// The path that its players' packets take.
    pub io: String,
    /// Seats that are held, or promised by a token.
    pub taken: usize,
    /// All its seats.
    pub capacity: usize,
}

/// Chooses a player server for each player, and signs the token.
#[derive(Debug)]
pub struct JoinService {
    signer: Signer,
    token_lifetime: Duration,
    seed: u64,
    last_epoch: Epoch,
    servers: BTreeMap<ServerId, Server>,
    whereabouts: Whereabouts,
}

impl JoinService {
    /// `seed` must be random: it keeps this instance's tokens apart from every other's.
    pub fn new(token_key: &Secret, token_lifetime: Duration, seed: u64) -> Self {
        Self {
            signer: Signer::new(token_key),
            token_lifetime,
            seed,
            last_epoch: Epoch(0),
            servers: BTreeMap::new(),
            whereabouts: Whereabouts::default(),
        }
    }

    /// Signs with another key from now on.
    pub fn set_token_key(&mut self, key: &Secret) {
        self.signer = Signer::new(key);
    }

    /// Takes a player server's word for its state.
    pub fn handle_heartbeat(
        &mut self,
        now: WorldTime,
        heartbeat: Heartbeat,
    ) -> Result<(), HeartbeatError> {
        let offset = now.since(heartbeat.sent).max(heartbeat.sent.since(now));
        if offset > SILENCE_LIMIT {
            return Err(HeartbeatError::Stale(offset));
        }
        let id = heartbeat.server;
        let before = self.servers.get(&id).map(Server::everyone);
        match self.servers.get_mut(&id) {
            Some(server) => server.handle_heartbeat(now, heartbeat)?,
            None => {
                self.servers.insert(id, Server::new(now, heartbeat));
            }
        }
        let after = self.servers[&id].everyone();
        (self.whereabouts).follow(id, &before.unwrap_or_default(), &after);
        Ok(())
    }

    /// Notes that a player server is draining, in case its heartbeat has yet to say so.
    pub fn handle_stopping(&mut self, server: ServerId) {
        self.servers.entry(server).and_modify(Server::stop);
    }

    /// Grants a seat: where the player already has one, or else on the emptiest server.
    pub fn join(&mut self, now: WorldTime, request: &JoinRequest) -> Result<Grant, JoinRefusal> {
        let id = self.choose(now, request.player)?;
        let server = self.servers.get_mut(&id).expect("it was chosen from these");
        // World time orders the epochs of different instances, and of one across a restart.
        let epoch = Epoch(now.0.max(self.last_epoch.0 + 1));
        let claims = Claims {
            player: request.player,
            epoch,
            seat: request.seat,
            server: id,
            boot: server.latest().boot,
            expires: now + self.token_lifetime,
            nonce: (u128::from(self.seed) << 64 | u128::from(epoch.0)).to_le_bytes(),
            is_moving: request.is_moving,
            studio: request.claims.clone().into_bytes(),
        };
        let token = self.signer.sign(&claims)?;
        self.last_epoch = epoch;
        server.promise(request.player, claims.expires);
        let grant = Grant {
            token,
            login: server.latest().login,
            certificate_hash: server.latest().certificate_hash,
        };
        for other in self.whereabouts.of(request.player).to_vec() {
            if let Some(server) = self.servers.get_mut(&other).filter(|_| other != id) {
                server.retract(request.player);
                (self.whereabouts).set(request.player, other, server.holds(request.player));
            }
        }
        self.whereabouts.set(request.player, id, true);
        Ok(grant)
    }

    /// The player servers that are up, in order of id.
    pub fn player_servers(&self, now: WorldTime) -> Vec<ServerStatus> {
        self.live(now).map(Server::status).collect()
    }

    fn live(&self, now: WorldTime) -> impl Iterator<Item = &Server> {
        self.servers.values().filter(move |s| s.is_live(now))
    }

    fn choose(&self, now: WorldTime, player: EntityId) -> Result<ServerId, JoinRefusal> {
        let has_storage = |server: &Server| server.latest().has_storage;
        // If no server has storage, one is still chosen, and tells the client so.
        let fitness = |a: &&Server, b: &&Server| {
            let share_taken = (a.taken() * b.capacity()).cmp(&(b.taken() * a.capacity()));
            has_storage(b).cmp(&has_storage(a)).then(share_taken)
        };
        let known = (self.whereabouts.of(player).iter()).map(|id| &self.servers[id]);
        let mut known = known.filter(|server| server.is_live(now));
        // A promise is newer than any avatar that an unreachable server was left holding.
        let chosen = (known
            .clone()
            .find(|s| s.has_promised(player) && has_storage(s)))
        .or_else(|| known.find(|server| server.holds(player)))
        .or_else(|| {
            let with_room = self.live(now).filter(|s| s.taken() < s.capacity());
            with_room.min_by(fitness)
        });
        match chosen {
            Some(server) => Ok(server.latest().server),
            None if self.live(now).next().is_some() => Err(JoinRefusal::Full),
            None => Err(JoinRefusal::NoServer),
        }
    }
}
