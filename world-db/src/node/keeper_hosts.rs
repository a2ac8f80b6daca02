//! The routers that offer to host keepers, and which of them gets the next.

use std::collections::BTreeMap;
use std::time::Duration;

use myriad_proto::{CellId, ServerId, WorldTime};
use rustc_hash::FxHashMap;

use super::LinkId;
use super::links::{Links, Peer};
use crate::keeping::{OFFER_INTERVAL, Offer};

/// A host whose last offer is older than this gets no new role.
const FRESH: Duration = OFFER_INTERVAL.saturating_mul(2);

/// How long the first host to offer waits for others to share the roles with.
const GATHERING: Duration = Duration::from_secs(1);

/// How long a host must have had too many before it loses any. A move starts a keeper afresh, so it
/// is not worth making for a count that is only out of date.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub(super) struct Host {
    pub(super) peer: Peer,
    /// When its last offer was sent.
    pub(super) offered: WorldTime,
    /// How many cells it kept then, on all nodes.
    keeps: u32,
    overloaded_since: Option<WorldTime>,
}

/// The routers that take new roles.
#[derive(Default)]
pub(super) struct Hosts {
    willing: BTreeMap<LinkId, Host>,
    /// When the first of them offered.
    since: WorldTime,
    /// The most that one should keep: half as many again as the mean, and two more.
    fair: u32,
}

impl Hosts {
    /// Notes an offer, and returns whether its host should give up a role.
    pub(super) fn hear(&mut self, now: WorldTime, link: LinkId, peer: Peer, offer: &Offer) -> bool {
        if self.willing.is_empty() {
            self.since = now;
        }
        let earlier = self.willing.remove(&link);
        if !offer.is_willing {
            return false;
        }
        let since = earlier.and_then(|host| host.overloaded_since);
        let host = Host {
            peer,
            offered: offer.sent,
            keeps: offer.keeps,
            overloaded_since: (offer.keeps > self.fair).then_some(since.unwrap_or(now)),
        };
        self.willing.insert(link, host);
        (host.overloaded_since).is_some_and(|since| now.since(since) >= PATIENCE)
    }

    /// Forgets those that have gone quiet, and returns whether roles may be given to the rest.
    pub(super) fn review(&mut self, now: WorldTime, links: &Links) -> bool {
        let is_there = |link: &LinkId| links.open.contains_key(link);
        (self.willing).retain(|link, host| is_there(link) && now.since(host.offered) <= FRESH);
        let total: u64 = self
            .willing
            .values()
            .map(|host| u64::from(host.keeps))
            .sum();
        let fair = (total * 3).checked_div(self.willing.len() as u64 * 2);
        self.fair = fair.map_or(0, |fair| u32::try_from(fair + 2).unwrap_or(u32::MAX));
        now >= self.since + GATHERING
    }

    /// Of the hosts that have room, the one whose server has fewest of this node's cells, and then
    /// that has fewest itself. A hash settles ties, so that nodes do not all choose alike.
    pub(super) fn choose(&self, cell: CellId, load: &Load) -> Option<(LinkId, Host)> {
        let spread = |word: u64| (word ^ word >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let best = self.willing.iter().min_by_key(|(_, host)| {
            (
                host.keeps >= self.fair,
                load.servers.get(&host.peer.origin),
                load.routers.get(&host.peer.session),
                spread(spread(host.peer.session ^ spread(cell.0.into()))),
            )
        });
        best.map(|(link, host)| (*link, *host))
    }
}

/// How many of one node's cells each server and each router keeps.
#[derive(Default)]
pub(super) struct Load {
    servers: FxHashMap<ServerId, u32>,
    routers: FxHashMap<u64, u32>,
}

impl Load {
    pub(super) fn add(&mut self, server: ServerId, session: u64) {
        *self.servers.entry(server).or_default() += 1;
        *self.routers.entry(session).or_default() += 1;
    }
}
