//! Who may no longer speak: a player's former owners, and a node that slept through its lease.

use std::collections::VecDeque;

use myriad_proto::{EntityId, Epoch, Tick, WorldTime};
use rustc_hash::FxHashMap;

use super::{LinkId, Node};
use crate::limits::{FENCE_LIFETIME, MAX_PLAYERS};
use crate::store::Role;
use crate::wire::Down;

/// The least epoch that each of some players may have.
#[derive(Default)]
pub(super) struct Fences {
    floors: FxHashMap<EntityId, Epoch>,
    raised: VecDeque<(WorldTime, EntityId, Epoch)>,
}

impl Fences {
    /// The epoch that has replaced `epoch`, if one has.
    pub(super) fn above(&self, player: EntityId, epoch: Epoch) -> Option<Epoch> {
        let floor = self.floors.get(&player).copied();
        floor.filter(|floor| *floor > epoch)
    }

    pub(super) fn forget(&mut self, now: WorldTime) {
        while let Some(&(at, player, epoch)) = self.raised.front()
            && (now.since(at) > FENCE_LIFETIME || self.raised.len() > MAX_PLAYERS)
        {
            self.raised.pop_front();
            if self.floors.get(&player) == Some(&epoch) {
                self.floors.remove(&player);
            }
        }
    }
}

impl Node {
    pub(super) fn supersede(&mut self, now: WorldTime, player: EntityId, epoch: Epoch) {
        let fences = &mut self.fences;
        if fences.floors.get(&player) >= Some(&epoch) {
            return;
        }
        fences.floors.insert(player, epoch);
        fences.raised.push_back((now, player, epoch));
        fences.forget(now);
        for (_, cell) in &mut self.cells {
            let store = &mut cell.store;
            // Admitting the owner that it has already only yields that owner's tenure.
            if let Some(owner) = store.owner_of(player).filter(|owner| owner.epoch < epoch)
                && let Ok(tenure) = store.admit(player, owner)
            {
                store.schedule(tenure, Tick(0), Role::Absent);
                self.counters.players_superseded += 1;
                (self.links).send(LinkId(owner.link), &Down::Superseded(player, epoch));
            }
        }
    }

    /// Says whether a player's `epoch` is void, and if so tells the link that used it.
    pub(super) fn is_void(&mut self, link: LinkId, player: EntityId, epoch: Epoch) -> bool {
        let floor = self.fences.above(player, epoch);
        let told = floor.map(|floor| self.links.send(link, &Down::Superseded(player, floor)));
        told.is_some()
    }

    /// Notes that the node is running, and whether it has been stopped for longer than its lease.
    pub(super) fn stir(&mut self, now: WorldTime) {
        if (self.config.lease).is_some_and(|lease| now.since(self.stirred) > lease) {
            self.woke = Some(now);
            self.counters.pauses += 1;
        }
        self.stirred = self.stirred.max(now);
    }

    /// Takes word that the cells that it has were its own at `as_of`. If that is after it woke
    /// from a pause longer than its [lease](super::NodeConfig::lease), it serves again.
    pub fn confirm(&mut self, now: WorldTime, as_of: WorldTime) {
        self.stir(now);
        self.woke.take_if(|woke| *woke <= as_of);
    }

    /// Whether it has woken from such a pause, and waits to be [confirmed](Node::confirm).
    pub fn is_suspended(&self) -> bool {
        self.woke.is_some()
    }
}
