//! What the join service knows of one player server.

use myriad_proto::{EntityId, WorldTime};
use rustc_hash::FxHashMap;

use super::{Heartbeat, HeartbeatError, MAX_PLAYERS_PER_SERVER, SILENCE_LIMIT, ServerStatus};

#[derive(Debug)]
pub(super) struct Server {
    /// Its players are sorted.
    latest: Heartbeat,
    heard: WorldTime,
    /// Players that have a token but are in no heartbeat yet, with the token's expiry. Counting them
    /// spreads a burst of joins between two heartbeats. The server's capacity bounds them.
    promised: FxHashMap<EntityId, WorldTime>,
}

impl Server {
    pub(super) fn new(now: WorldTime, mut heartbeat: Heartbeat) -> Self {
        heartbeat.players.sort_unstable();
        Self {
            latest: heartbeat,
            heard: now,
            promised: FxHashMap::default(),
        }
    }

    pub(super) fn handle_heartbeat(
        &mut self,
        now: WorldTime,
        heartbeat: Heartbeat,
    ) -> Result<(), HeartbeatError> {
        if heartbeat.boot != self.latest.boot {
            if heartbeat.started < self.latest.started && self.is_live(now) {
                return Err(HeartbeatError::Superseded(heartbeat.server));
            }
            *self = Self::new(now, heartbeat);
        } else if heartbeat.sent >= self.latest.sent {
            let mut promised = std::mem::take(&mut self.promised);
            *self = Self::new(now, heartbeat);
            promised.retain(|&player, expires| *expires > now && !self.holds(player));
            self.promised = promised;
        }
        Ok(())
    }

    pub(super) const fn stop(&mut self) {
        self.latest.stopping = true;
    }

    pub(super) fn latest(&self) -> &Heartbeat {
        &self.latest
    }

    pub(super) fn status(&self) -> ServerStatus {
        ServerStatus {
            id: self.latest.server,
            login: self.latest.login,
            admin: self.latest.admin,
            io: self.latest.io.clone(),
            taken: self.taken(),
            capacity: self.capacity(),
        }
    }

    pub(super) fn is_live(&self, now: WorldTime) -> bool {
        !self.latest.stopping && now.since(self.heard) <= SILENCE_LIMIT
    }

    pub(super) fn holds(&self, player: EntityId) -> bool {
        self.latest.players.binary_search(&player).is_ok()
    }

    /// Those that it holds or has promised a seat, sorted.
    pub(super) fn everyone(&self) -> Vec<EntityId> {
        let mut players = self.latest.players.clone();
        players.extend(self.promised.keys());
        players.sort();
        players.dedup();
        players
    }

    pub(super) fn has_promised(&self, player: EntityId) -> bool {
        self.promised.contains_key(&player)
    }

    pub(super) fn promise(&mut self, player: EntityId, expires: WorldTime) {
        if !self.holds(player) {
            self.promised.insert(player, expires);
        }
    }

    pub(super) fn retract(&mut self, player: EntityId) {
        self.promised.remove(&player);
    }

    pub(super) fn taken(&self) -> usize {
        self.latest.players.len() + self.promised.len()
    }

    pub(super) fn capacity(&self) -> usize {
        self.latest.capacity.min(MAX_PLAYERS_PER_SERVER)
    }
}
