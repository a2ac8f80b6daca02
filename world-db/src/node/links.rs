//! The node's open links and what waits to be sent on them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use myriad_proto::{EntityId, ServerId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::GameData;
use crate::limits::MAX_PLAYERS;
use crate::store::Tenure;
use crate::wire::{self, BACKLOG_BYTES, Down, Reply};

/// One stream from a router to a node. A node never gives out the same one twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(pub(crate) u64);

/// Where the reply to one part of a call goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Caller {
    pub(super) link: LinkId,
    pub(super) call: u64,
    pub(super) part: u32,
}

/// What a router said in its greeting.
#[derive(Clone, Copy)]
pub(super) struct Peer {
    pub(super) origin: ServerId,
    pub(super) session: u64,
    pub(super) publishes: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Seat {
    /// Its cell's place in the node's list.
    pub(super) index: u32,
    pub(super) tenure: Tenure,
}

#[derive(Default)]
pub(super) struct Link {
    pub(super) peer: Option<Peer>,
    /// The version of the game that it publishes, shared with the other links of that version.
    pub(super) game: Option<Arc<GameData>>,
    pub(super) refused: bool,
    /// Its certificate is not a player server's, whatever its greeting says.
    pub(super) is_barred_from_stashes: bool,
    pub(super) seats: Vec<Option<Seat>>,
    /// The ids of its players that this node is registrar of.
    names: FxHashSet<EntityId>,
    outbox: Vec<u8>,
    paused: bool,
}

#[derive(Default)]
pub(super) struct Links {
    pub(super) open: BTreeMap<LinkId, Link>,
    ready: VecDeque<LinkId>,
    opened: u64,
    /// How many links have a player with each id.
    names: FxHashMap<EntityId, u32>,
}

impl Links {
    pub(super) fn open(&mut self) -> LinkId {
        self.opened += 1;
        self.open.insert(LinkId(self.opened), Link::default());
        LinkId(self.opened)
    }

    pub(super) fn close(&mut self, id: LinkId) -> Option<Link> {
        let link = self.open.remove(&id)?;
        link.names.iter().for_each(|name| self.drop_name(*name));
        Some(link)
    }

    pub(super) fn set_name(&mut self, id: LinkId, name: EntityId, taken: bool) {
        let Some(names) = self.open.get_mut(&id).map(|link| &mut link.names) else {
            return;
        };
        if taken && names.len() < MAX_PLAYERS && names.insert(name) {
            *self.names.entry(name).or_default() += 1;
        } else if !taken && names.remove(&name) {
            self.drop_name(name);
        }
    }

    fn drop_name(&mut self, name: EntityId) {
        if let Some(links @ 2..) = self.names.remove(&name) {
            self.names.insert(name, links - 1);
        }
    }

    pub(super) fn has_player(&self, id: EntityId) -> bool {
        self.names.contains_key(&id)
    }

    /// Where to start looking for a carrier, when mail sent by `preferred` has had no answer.
    pub(super) fn after(&self, preferred: LinkId) -> LinkId {
        LinkId(self.carrier(preferred).map_or(0, |used| used.0 + 1))
    }

    pub(super) fn has_room(&self, link: LinkId) -> bool {
        let link = self.open.get(&link);
        link.is_some_and(|link| link.outbox.len() < BACKLOG_BYTES)
    }

    /// `preferred` if it can carry mail, and otherwise the next link that can.
    pub(super) fn carrier(&self, preferred: LinkId) -> Option<LinkId> {
        let mut round = self.open.range(preferred..).chain(&self.open);
        let found = round.find(|(id, link)| link.peer.is_some() && self.has_room(**id));
        found.map(|(id, _)| *id)
    }

    pub(super) fn send(&mut self, id: LinkId, record: &Down) {
        let link = self.open.get_mut(&id);
        if let Some(link) = link.filter(|link| link.outbox.len() < 2 * BACKLOG_BYTES) {
            if link.outbox.is_empty() {
                self.ready.push_back(id);
            }
            wire::write(record, &mut link.outbox);
        }
    }

    pub(super) fn reply(&mut self, Caller { link, call, part }: Caller, reply: Reply) {
        let reply = if self.has_room(link) {
            reply
        } else {
            Reply::Lost
        };
        self.send(link, &Down::Reply { call, part, reply });
    }

    pub(super) fn set_paused(&mut self, id: LinkId, paused: bool) {
        if let Some(link) = self.open.get_mut(&id) {
            link.paused = paused;
            self.ready.extend((!paused).then_some(id));
        }
    }

    pub(super) fn poll_transmit(&mut self) -> Option<(LinkId, Vec<u8>)> {
        loop {
            let id = self.ready.pop_front()?;
            let link = self.open.get_mut(&id);
            if let Some(link) = link.filter(|link| !link.paused && !link.outbox.is_empty()) {
                // The next batch is likely to be as long, and growing to that would copy it often.
                let room = (link.outbox.len() * 9 / 8).min(BACKLOG_BYTES / 16);
                let next = Vec::with_capacity(room);
                return Some((id, std::mem::replace(&mut link.outbox, next)));
            }
        }
    }
}
