//! Which link brings each cell, what has been asked of it, and when a tick is complete.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use myriad_proto::snapshot::link::{
    BulletinsHeader, FrameHeader, LinkId, MAX_CHANGES, Subscriptions,
};
use myriad_proto::snapshot::{TileId, Tiling};
use myriad_proto::{Audience, CellId, Epoch, Position, Tick, WorldTime};

/// A cell that has been silent this long is not waited for.
const SILENCE: Duration = Duration::from_millis(250);

/// One unbroken run of a cell's frames, over one link and of one epoch. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Author(u32);

#[derive(Clone, Copy, Debug, Default)]
struct Cell {
    /// `None` until a frame has come over this link.
    author: Option<Author>,
    link: Option<LinkId>,
    epoch: Epoch,
    /// When its last frame came, while it counts as live.
    heard: Option<WorldTime>,
    /// The last round that it was in.
    round: u64,
}

#[derive(Debug)]
pub(crate) struct Sources {
    tiling: Tiling,
    cells: Vec<Cell>,
    live: Vec<CellId>,
    requests: BTreeMap<LinkId, Subscriptions>,
    newest: Tick,
    authors: u32,
    /// A round gathers one frame from every live cell, so that they share packets.
    round: u64,
    arrived: usize,
    due: Option<WorldTime>,
}

impl Sources {
    pub(crate) fn new(tiling: Tiling) -> Self {
        Self {
            tiling,
            cells: vec![Cell::default(); tiling.grid().cells().len()],
            live: Vec::new(),
            requests: BTreeMap::new(),
            newest: Tick(0),
            authors: 0,
            round: 1,
            arrived: 0,
            due: None,
        }
    }

    /// Routes exactly `cells` to `link`. Those of `wanted` and `heard` whose cells move are given back to the
    /// link that they leave, and asked of the one that they join.
    pub(crate) fn connect(
        &mut self,
        link: LinkId,
        cells: impl IntoIterator<Item = CellId>,
        wanted: impl Iterator<Item = TileId>,
        heard: impl Iterator<Item = Audience>,
    ) {
        let cells: BTreeSet<_> = cells.into_iter().collect();
        let mut moved = BTreeMap::new();
        for (id, cell) in (0..).map(CellId).zip(&mut self.cells) {
            let is_listed = cells.contains(&id);
            if is_listed != (cell.link == Some(link)) {
                let left = std::mem::replace(&mut cell.link, is_listed.then_some(link));
                moved.insert(id, left);
                cell.author = None;
            }
        }
        if moved.is_empty() {
            return;
        }
        for tile in wanted {
            if let Some(&left) = moved.get(&self.tiling.cell_of(tile)) {
                if let Some(left) = left {
                    self.message_for(left).changes.push((tile, false));
                }
                self.request(tile, true);
            }
        }
        for audience in heard {
            if let Some(&left) = moved.get(&audience.cell(self.tiling.grid())) {
                if let Some(left) = left {
                    self.message_for(left).audiences.push((audience, false));
                }
                self.request_audience(audience, true);
            }
        }
    }

    pub(crate) fn disconnect(&mut self, link: LinkId) {
        self.requests.remove(&link);
        for cell in &mut self.cells {
            cell.link.take_if(|routed| *routed == link);
        }
    }

    fn link_of(&self, tile: TileId) -> Option<LinkId> {
        self.cells[self.tiling.cell_of(tile).0 as usize].link
    }

    pub(crate) fn request(&mut self, tile: TileId, wanted: bool) {
        if let Some(link) = self.link_of(tile) {
            self.message_for(link).changes.push((tile, wanted));
        }
    }

    pub(crate) fn request_audience(&mut self, audience: Audience, wanted: bool) {
        if let Some(link) = self.cells[audience.cell(self.tiling.grid()).0 as usize].link {
            self.message_for(link).audiences.push((audience, wanted));
        }
    }

    fn message_for(&mut self, link: LinkId) -> &mut Subscriptions {
        self.requests.entry(link).or_default()
    }

    pub(crate) fn poll_request(&mut self) -> Option<(LinkId, Vec<u8>)> {
        let (link, mut message) = self.requests.pop_first()?;
        let Subscriptions {
            changes, audiences, ..
        } = &mut message;
        if changes.len() + audiences.len() > MAX_CHANGES {
            let rest = self.message_for(link);
            rest.audiences = audiences.split_off(audiences.len().min(MAX_CHANGES));
            rest.changes = changes.split_off(MAX_CHANGES - audiences.len());
        }
        message.tiling = self.tiling.fingerprint();
        Some((link, message.to_bytes()))
    }

    /// Whether bulletins are from their cell's present owner.
    pub(crate) fn accept_bulletins(&mut self, link: LinkId, header: BulletinsHeader) -> bool {
        let cell = self.cells.get_mut(header.cell.0 as usize);
        let cell = cell.filter(|cell| cell.link == Some(link) && cell.epoch <= header.epoch);
        let Some(cell) = cell else {
            return false;
        };
        if cell.epoch < header.epoch {
            (cell.author, cell.epoch) = (None, header.epoch);
        }
        true
    }

    /// The frame's author, if that is its cell's present owner. It then joins the round.
    pub(crate) fn accept(
        &mut self,
        now: WorldTime,
        link: LinkId,
        frame: FrameHeader,
    ) -> Option<Author> {
        let cell = self.cells.get_mut(frame.cell.0 as usize);
        let cell = cell.filter(|cell| cell.link == Some(link) && cell.epoch <= frame.epoch)?;
        if cell.author.is_none() || cell.epoch < frame.epoch {
            self.authors = self.authors % u32::MAX + 1;
            (cell.author, cell.epoch) = (Some(Author(self.authors)), frame.epoch);
        }
        if cell.heard.replace(now).is_none() {
            self.live.push(frame.cell);
        }
        self.newest = self.newest.max(frame.tick);
        if !frame.continued && std::mem::replace(&mut cell.round, self.round) != self.round {
            self.arrived += 1;
        }
        if self.arrived >= self.live.len() {
            self.due = Some(now);
        }
        self.due
            .get_or_insert(now + self.tiling.rate().period() / 3);
        cell.author
    }

    /// Whether frames are coming from the cell that holds `position`.
    pub(crate) fn is_live_at(&self, position: Position) -> bool {
        self.cells[self.tiling.grid().cell_of(position).0 as usize]
            .heard
            .is_some()
    }

    /// When the round ends, with or without the cells that are late.
    pub(crate) const fn due(&self) -> Option<WorldTime> {
        self.due
    }

    /// Ends the round if it is due, and returns its tick.
    pub(crate) fn end_round(&mut self, now: WorldTime) -> Option<Tick> {
        self.due.take_if(|due| *due <= now)?;
        self.round += 1;
        self.arrived = 0;
        Some(self.newest)
    }

    pub(crate) fn forget_silent(&mut self, now: WorldTime) {
        self.live.retain(|cell| {
            let heard = &mut self.cells[cell.0 as usize].heard;
            heard.take_if(|heard| now.since(*heard) > SILENCE).is_none()
        });
    }
}
