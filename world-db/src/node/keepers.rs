//! Leases the role of each cell's keeper to one of the routers that offer to host it.

use std::collections::BTreeMap;

use myriad_proto::{EntityId, Epoch, ServerId, WorldTime};

use super::keeper_hosts::Load;
use super::links::Peer;
use super::{LinkId, Node};
use crate::keeping::{LEASE, Leases, OFFER_INTERVAL, Offer, Role, Ruling};
use crate::wire::Down;

/// Who keeps one cell.
#[derive(Clone, Copy)]
pub(super) struct Post {
    holder: Holder,
    epoch: Epoch,
    /// Nobody else is given the role before this.
    until: WorldTime,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Holder {
    /// Whoever the cell's last owner chose, if anyone.
    Unknown,
    /// A router, by its server and its session.
    Known(ServerId, u64),
}

impl Post {
    /// For a cell that is taken on now. Its last owner may just have renewed a lease.
    pub(super) fn new(now: WorldTime) -> Self {
        Self {
            holder: Holder::Unknown,
            epoch: Epoch(0),
            until: now + LEASE,
        }
    }
}

impl Node {
    pub(super) fn take_offer(&mut self, now: WorldTime, link: LinkId, peer: Peer, offer: Offer) {
        let has_too_many = self.keeper_hosts.hear(now, link, peer, &offer);
        if self.is_suspended() {
            return;
        }
        let host = Holder::Known(peer.origin, peer.session);
        for role in offer.resigned {
            if let Some(post) = self.post_of(now, host, role) {
                post.until = now;
                self.next_appointments = now;
            }
        }
        let mut roles = offer.held;
        roles.retain(|&role| {
            let post = self.post_of(now, host, role);
            post.map(|post| post.until = now + LEASE).is_some()
        });
        let recalled = Vec::from_iter(roles.pop_if(|_| has_too_many));
        self.send_leases(link, offer.sent, roles, Ruling::Renewed);
        self.send_leases(link, offer.sent, recalled, Ruling::Recalled);
        if now >= self.next_appointments {
            self.fill_posts(now);
        }
    }

    /// The post that `host` holds, or brings with it from the cell's last owner.
    fn post_of(&mut self, now: WorldTime, host: Holder, (cell, epoch): Role) -> Option<&mut Post> {
        let post = &mut self.cell_mut(cell)?.keeper;
        if post.holder == Holder::Unknown {
            (post.holder, post.epoch) = (host, epoch);
        }
        ((post.holder, post.epoch) == (host, epoch) && now < post.until).then_some(post)
    }

    fn fill_posts(&mut self, now: WorldTime) {
        self.next_appointments = now + OFFER_INTERVAL / 5;
        let is_vacant = |post: &Post| post.until <= now;
        if !self.keeper_hosts.review(now, &self.links)
            || !self.cells.iter().any(|(_, cell)| is_vacant(&cell.keeper))
        {
            return;
        }
        let mut load = Load::default();
        for post in self.cells.iter().map(|(_, cell)| &cell.keeper) {
            if let (Holder::Known(server, session), false) = (post.holder, is_vacant(post)) {
                load.add(server, session);
            }
        }
        let mut granted = BTreeMap::<_, Vec<Role>>::new();
        for (_, cell) in (self.cells.iter_mut()).filter(|(_, cell)| is_vacant(&cell.keeper)) {
            let Some((link, host)) = self.keeper_hosts.choose(cell.id, &load) else {
                break;
            };
            let (peer, sent) = (host.peer, host.offered);
            load.add(peer.origin, peer.session);
            // Epochs follow the clock, so that they also rise from one owner of the cell to the next.
            let (keeper, last) = (EntityId::keeper_of(cell.id), cell.keeper.epoch);
            let last = self.fences.above(keeper, last).unwrap_or(last);
            let epoch = Epoch(now.0.max(last.0.saturating_add(1)));
            cell.keeper = Post {
                holder: Holder::Known(peer.origin, peer.session),
                epoch,
                until: now + LEASE,
            };
            self.counters.keepers_appointed += 1;
            granted
                .entry((link, sent))
                .or_default()
                .push((cell.id, epoch));
        }
        for ((link, sent), roles) in granted {
            self.send_leases(link, sent, roles, Ruling::Granted);
        }
    }

    fn send_leases(&mut self, link: LinkId, from: WorldTime, roles: Vec<Role>, ruling: Ruling) {
        if !roles.is_empty() {
            let leases = Leases {
                from,
                roles,
                ruling,
            };
            self.links.send(link, &Down::Leases(leases));
        }
    }
}
