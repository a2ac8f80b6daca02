//! Which servers to ask about a player, so that a join searches no other server's list.

use myriad_proto::{EntityId, ServerId};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// For each player, the servers that hold it or have promised it a seat, in order of id.
#[derive(Debug, Default)]
pub(super) struct Whereabouts(FxHashMap<EntityId, SmallVec<[ServerId; 4]>>);

impl Whereabouts {
    pub(super) fn of(&self, player: EntityId) -> &[ServerId] {
        self.0.get(&player).map_or(&[], |servers| servers)
    }

    pub(super) fn set(&mut self, player: EntityId, server: ServerId, is_there: bool) {
        let servers = self.0.entry(player).or_default();
        match (servers.binary_search(&server), is_there) {
            (Err(place), true) => servers.insert(place, server),
            (Ok(place), false) => _ = servers.remove(place),
            _ => {}
        }
        if servers.is_empty() {
            self.0.remove(&player);
        }
    }

    /// Follows a server from one sorted list of players to the next.
    pub(super) fn follow(&mut self, server: ServerId, before: &[EntityId], after: &[EntityId]) {
        let mut after = after.iter().copied().peekable();
        for &player in before {
            while let Some(new) = after.next_if(|&new| new < player) {
                self.set(new, server, true);
            }
            if after.next_if_eq(&player).is_none() {
                self.set(player, server, false);
            }
        }
        after.for_each(|new| self.set(new, server, true));
    }
}
