//! Leases the role of each cell's keeper to one of the routers that offer to host it.

use std::collections::BTreeMap;
use std::time::Duration;

use myriad_proto::{CellId, EntityId, Epoch, ServerId, WorldTime};
use rustc_hash::FxHashMap;

use super::links::Peer;
use super::{LinkId, Node};
use crate::keeping::{LEASE, Leases, OFFER_INTERVAL, Offer, Role};
use crate::wire::Down;

/// A host whose last offer is older than this gets no new role.
const FRESH: Duration = OFFER_INTERVAL.saturating_mul(2);

/// How long the first host to offer waits for others to share the roles with.
const GATHERING: Duration = Duration::from_secs(1);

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

/// The routers that take new roles.
#[derive(Default)]
pub(super) struct Hosts {
    willing: BTreeMap<LinkId, (Peer, WorldTime)>,
    /// When the first of them offered.
    since: WorldTime,
    next_review: WorldTime,
}

impl Node {
    pub(super) fn take_offer(&mut self, now: WorldTime, link: LinkId, peer: Peer, offer: Offer) {
        let hosts = &mut self.keeper_hosts;
        if hosts.willing.is_empty() {
            hosts.since = now;
        }
        match offer.is_willing {
            true => hosts.willing.insert(link, (peer, offer.sent)),
            false => hosts.willing.remove(&link),
        };
        if self.is_suspended() {
            return;
        }
        let host = Holder::Known(peer.origin, peer.session);
        for role in offer.resigned {
            if let Some(post) = self.post_of(now, host, role) {
                post.until = now;
                self.keeper_hosts.next_review = now;
            }
        }
        let mut roles = offer.held;
        roles.retain(|&role| {
            let post = self.post_of(now, host, role);
            post.map(|post| post.until = now + LEASE).is_some()
        });
        self.send_leases(link, offer.sent, roles, false);
        if now >= self.keeper_hosts.next_review {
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

    /// Gives each vacant post to the server that has fewest, and there to the router that has fewest.
    /// A hash settles ties, so that nodes with one cell each do not all choose the same.
    fn fill_posts(&mut self, now: WorldTime) {
        let hosts = &mut self.keeper_hosts;
        hosts.next_review = now + OFFER_INTERVAL / 5;
        (hosts.willing).retain(|link, (_, sent)| {
            self.links.open.contains_key(link) && now.since(*sent) <= FRESH
        });
        let is_vacant = |post: &Post| post.until <= now;
        if now < hosts.since + GATHERING || !self.cells.iter().any(|c| is_vacant(&c.1.keeper)) {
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
            let rank = |(_, (peer, _)): &(_, &(Peer, _))| load.rank(peer, cell.id);
            let Some((&link, &(peer, sent))) = hosts.willing.iter().min_by_key(rank) else {
                break;
            };
            load.add(peer.origin, peer.session);
            // Epochs follow the clock, so that they also rise from one owner of the cell to the next.
            let fence = self
                .fences
                .above(EntityId::keeper_of(cell.id), cell.keeper.epoch);
            let epoch = Epoch(
                now.0
                    .max(fence.unwrap_or(cell.keeper.epoch).0.saturating_add(1)),
            );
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
            self.send_leases(link, sent, roles, true);
        }
    }

    fn send_leases(&mut self, link: LinkId, from: WorldTime, roles: Vec<Role>, are_new: bool) {
        if !roles.is_empty() {
            let leases = Leases {
                from,
                roles,
                are_new,
            };
            self.links.send(link, &Down::Leases(leases));
        }
    }
}

/// How many of this node's posts each server and each router has.
#[derive(Default)]
struct Load {
    servers: FxHashMap<ServerId, u32>,
    routers: FxHashMap<u64, u32>,
}

impl Load {
    fn add(&mut self, server: ServerId, session: u64) {
        *self.servers.entry(server).or_default() += 1;
        *self.routers.entry(session).or_default() += 1;
    }

    fn rank(&self, peer: &Peer, cell: CellId) -> (Option<u32>, Option<u32>, u64) {
        let spread = |word: u64| (word ^ word >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (
            self.servers.get(&peer.origin).copied(),
            self.routers.get(&peer.session).copied(),
            spread(spread(peer.session ^ spread(cell.0.into()))),
        )
    }
}
