//! Tells every world server that a player has a new owner, and hears when one of its own has.

use std::collections::{BTreeMap, VecDeque};

use myriad_proto::{EntityId, Epoch, WorldTime};

use super::Router;
use crate::limits::{FENCE_LIFETIME, MAX_FENCES, MAX_PLAYERS};
use crate::wire::Up;

#[derive(Default)]
pub(super) struct Fences {
    /// Kept for servers that start, or reconnect, while they matter.
    raised: VecDeque<(WorldTime, EntityId, Epoch)>,
    /// How many came before those.
    forgotten: u64,
    /// Some server may not have been told of them all.
    pub(super) owed: bool,
    superseded: BTreeMap<EntityId, Epoch>,
}

impl Fences {
    pub(super) fn hear(&mut self, player: EntityId, epoch: Epoch) {
        if self.superseded.len() < MAX_PLAYERS {
            let known = self.superseded.entry(player).or_default();
            *known = epoch.max(*known);
        }
    }

    /// To be called when a link or an owner is new.
    pub(super) fn review(&mut self) {
        self.owed = !self.raised.is_empty();
    }
}

impl Router {
    /// Voids every epoch of `player` below `epoch`, on every world server, for a minute. Such an
    /// avatar leaves the next frame, its events and its [calls](Router::call_for) are refused, and
    /// its router is told.
    pub fn supersede(&mut self, now: WorldTime, player: EntityId, epoch: Epoch) {
        let fences = &mut self.fences;
        fences.raised.push_back((now, player, epoch));
        if fences.raised.len() > MAX_FENCES {
            fences.raised.pop_front();
            fences.forgotten += 1;
        }
        self.tell_fences(now);
    }

    /// A player that this router has published or called for, and the epoch that it now has
    /// somewhere. An avatar of a lower epoch must be dropped; any other is not concerned.
    pub fn poll_superseded(&mut self) -> Option<(EntityId, Epoch)> {
        self.fences.superseded.pop_first()
    }

    pub(super) fn tell_fences(&mut self, now: WorldTime) {
        let fences = &mut self.fences;
        let lapsed = |(at, ..): &mut (WorldTime, _, _)| now.since(*at) > FENCE_LIFETIME;
        while fences.raised.pop_front_if(lapsed).is_some() {
            fences.forgotten += 1;
        }
        fences.owed = false;
        for index in 0..self.links.all.len() as u32 {
            let link = &mut self.links.all[index as usize];
            let told = link.fences_told.saturating_sub(fences.forgotten) as usize;
            if told >= fences.raised.len() || !self.links.reach(index) {
                continue;
            }
            let link = &mut self.links.all[index as usize];
            if !link.has_room() {
                fences.owed = true;
                continue;
            }
            link.fences_told = fences.forgotten + fences.raised.len() as u64;
            for &(_, player, epoch) in fences.raised.range(told..) {
                self.links.send(index, &Up::Supersede(player, epoch));
            }
        }
    }
}
