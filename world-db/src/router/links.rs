//! Who owns each cell, and the batch being built for each world server.

use std::borrow::Cow;
use std::collections::VecDeque;

use myriad_proto::{CellId, Epoch, ServerId, WorldTime};
use rustc_hash::FxHashMap;

use super::RouterConfig;
use crate::mail::{Address, Mail};
use crate::wire::{BACKLOG_BYTES, Up};

/// The most emptied batches that are kept for reuse.
const MAX_SPARE_BATCHES: usize = 256;
/// The most mail that waits for a link to open.
const MAX_HELD_MAIL_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Route {
    /// The owner's place among the links.
    pub(super) link: u32,
    pub(super) epoch: Epoch,
}

#[derive(Default)]
pub(super) struct Link {
    pub(super) server: ServerId,
    pub(super) up: bool,
    pub(super) paused: bool,
    pub(super) refusal: Option<String>,
    /// The refusal of an earlier connection, until this one is answered.
    pub(super) last_refusal: Option<String>,
    /// Counts the times it has gone down. Seat numbers last as long as it stays the same.
    pub(super) connection: u32,
    /// Rises when the world server may have missed who sits where.
    pub(super) seating: u32,
    pub(super) reseat_at: Option<WorldTime>,
    /// How many of all the router's fences need not be sent on it again.
    pub(super) fences_told: u64,
    pub(super) batch: Vec<u8>,
    /// Mail that came while it was being opened.
    pub(super) held_mail: Vec<u8>,
    wanted: bool,
    queued: bool,
    pub(super) free_seats: Vec<u32>,
    seats: u32,
}

impl Link {
    #[inline]
    pub(super) fn has_room(&self) -> bool {
        self.up && self.batch.len() < BACKLOG_BYTES
    }

    pub(super) fn take_seat(&mut self) -> u32 {
        self.free_seats.pop().unwrap_or_else(|| {
            self.seats += 1;
            self.seats - 1
        })
    }
}

#[derive(Default)]
pub(super) struct Links {
    pub(super) all: Vec<Link>,
    pub(super) routes: Vec<Option<Route>>,
    /// The highest epoch that each cell has been known to have.
    pub(super) epochs: Vec<Epoch>,
    indices: FxHashMap<ServerId, u32>,
    ready: VecDeque<u32>,
    pub(super) wanted: VecDeque<ServerId>,
    spare: Vec<Vec<u8>>,
}

impl Links {
    pub(super) fn new(cells: usize) -> Self {
        Self {
            routes: vec![None; cells],
            epochs: vec![Epoch(0); cells],
            ..Self::default()
        }
    }

    pub(super) fn of(&self, server: ServerId) -> Option<&Link> {
        self.all.get(*self.indices.get(&server)? as usize)
    }

    pub(super) fn index_of(&mut self, server: ServerId) -> u32 {
        *self.indices.entry(server).or_insert_with(|| {
            self.all.push(Link {
                server,
                ..Link::default()
            });
            self.all.len() as u32 - 1
        })
    }

    /// The way to a cell, if its link is up. If not, the link is asked for.
    pub(super) fn route(&mut self, cell: CellId) -> Option<Route> {
        let route = (*self.routes.get(cell.0 as usize)?)?;
        self.reach(route.link).then_some(route)
    }

    /// Whether a link is up. If not, it is asked for.
    pub(super) fn reach(&mut self, index: u32) -> bool {
        let link = &mut self.all[index as usize];
        if !link.up && !std::mem::replace(&mut link.wanted, true) {
            self.wanted.push_back(link.server);
        }
        link.up
    }

    /// The way to a cell, if its link can take more.
    pub(super) fn clear_route(&mut self, cell: CellId) -> Option<Route> {
        let route = self.route(cell);
        route.filter(|route| self.all[route.link as usize].has_room())
    }

    pub(super) fn open(&mut self, index: u32, config: &RouterConfig) {
        let link = &mut self.all[index as usize];
        (link.up, link.wanted, link.refusal) = (true, true, None);
        let hello = Up::Hello {
            origin: config.origin,
            session: config.session,
            grid: config.grid,
            rate: config.rate,
            game: config.game.as_deref().map(Cow::Borrowed),
        };
        self.send(index, &hello);
    }

    pub(super) fn close(&mut self, index: u32) {
        let link = &mut self.all[index as usize];
        *link = Link {
            server: link.server,
            connection: link.connection.wrapping_add(1),
            wanted: link.wanted,
            queued: link.queued,
            last_refusal: link.refusal.take().or(link.last_refusal.take()),
            ..Link::default()
        };
    }

    /// Adds a record that can wait for the tick's batch.
    pub(super) fn add(&mut self, index: u32, record: &Up) {
        record.write(&mut self.all[index as usize].batch);
    }

    /// Adds a record, and has the batch go out at the next poll.
    pub(super) fn send(&mut self, index: u32, record: &Up) {
        self.add(index, record);
        self.flush(index);
    }

    /// Mail finishes calls that are already under way, so it has more room than new ones.
    pub(super) fn forward(&mut self, mail: Mail) {
        let (from, to, record) = (mail.from, mail.to, Up::Mail(mail));
        let only = |index: Option<u32>| index.map_or(0..0, |index| index..index + 1);
        let indices = match to {
            Address::Cell(cell) => {
                let route = self.routes.get(cell.0 as usize).copied().flatten();
                only(route.map(|route| route.link))
            }
            Address::Server(server) => only(Some(self.index_of(server))),
            Address::Everyone => 0..self.all.len() as u32,
        };
        for index in indices {
            if self.all[index as usize].server == from {
                continue;
            }
            let (up, link) = (self.reach(index), &mut self.all[index as usize]);
            if !up && link.held_mail.len() < MAX_HELD_MAIL_BYTES {
                record.write(&mut link.held_mail);
            } else if up && link.batch.len() < 2 * BACKLOG_BYTES {
                self.send(index, &record);
            }
        }
    }

    pub(super) fn flush(&mut self, index: u32) {
        let link = &mut self.all[index as usize];
        if !link.batch.is_empty() && !link.paused && !std::mem::replace(&mut link.queued, true) {
            self.ready.push_back(index);
        }
    }

    pub(super) fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    pub(super) fn poll_transmit(&mut self) -> Option<(ServerId, Vec<u8>)> {
        loop {
            let link = &mut self.all[self.ready.pop_front()? as usize];
            link.queued = false;
            if !link.batch.is_empty() && !link.paused {
                let fresh = self.spare.pop();
                let fresh = fresh.unwrap_or_else(|| Vec::with_capacity(link.batch.len()));
                return Some((link.server, std::mem::replace(&mut link.batch, fresh)));
            }
        }
    }

    pub(super) fn recycle(&mut self, mut batch: Vec<u8>) {
        if self.spare.len() < MAX_SPARE_BATCHES && batch.capacity() <= BACKLOG_BYTES / 8 {
            batch.clear();
            self.spare.push(batch);
        }
    }
}
