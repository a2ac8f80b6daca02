//! How a node sends and reads [mail](crate::mail).

use std::time::Duration;

use myriad_proto::{CellId, EntityId, Epoch, ServerId, WorldTime};

use super::links::{Caller, Links};
use super::{LinkId, Node};
use crate::mail::{Address, EstatePage, Letter, Mail, Placement, registrar};
use crate::wire::{Down, Reply};
use crate::{Answer, Error};

/// How long a question first waits for its answer. The wait doubles up to the second value.
const RETRY: [Duration; 2] = [Duration::from_millis(40), Duration::from_secs(1)];

/// What a step of a registry, or of restocking, wants done.
#[derive(Default)]
pub(super) struct Outgoing {
    mail: Vec<(LinkId, Address, Letter)>,
    pub(super) replies: Vec<(Caller, Reply)>,
    /// Objects for the next transaction.
    pub(super) commits: Vec<(CellId, EntityId)>,
    pub(super) writes: u64,
}

impl Outgoing {
    pub(super) fn send(&mut self, carrier: LinkId, to: Address, letter: Letter) {
        self.mail.push((carrier, to, letter));
    }

    pub(super) fn answer(&mut self, caller: Caller, result: Result<Answer, Error>) {
        self.replies.push((caller, Reply::Done(result)));
    }
}

/// When a letter is next sent, and by which link: each time another, and each time later.
#[derive(Default)]
pub(super) struct Retry {
    carrier: LinkId,
    due: WorldTime,
    patience: Duration,
}

impl Retry {
    /// At once, by a link that has just been seen to work.
    pub(super) fn by(carrier: LinkId) -> Self {
        Self {
            carrier,
            ..Self::default()
        }
    }

    /// The link to use, if it is time. An attempt with no link to take it does not count.
    pub(super) fn poll(&mut self, now: WorldTime, links: &Links) -> Option<LinkId> {
        if now < self.due {
            return None;
        }
        let carrier = self.carrier;
        if links.carrier(carrier).is_some() {
            self.patience = (2 * self.patience).clamp(RETRY[0], RETRY[1]);
            (self.carrier, self.due) = (links.after(carrier), now + self.patience);
        }
        Some(carrier)
    }
}

impl Node {
    /// Does what `out` asks. Mail for this node is read at once.
    pub(super) fn post(&mut self, now: WorldTime, mut out: Outgoing) {
        let from = self.config.id;
        while let Some((link, to, letter)) = out.mail.pop() {
            let local = match to {
                Address::Cell(cell) => self.index_of(cell).is_some(),
                Address::Server(server) => server == from,
                Address::Everyone => false,
            };
            if local {
                self.read_mail(now, link, from, letter, &mut out);
            } else if let Some(carrier) = self.links.carrier(link) {
                (self.links).send(carrier, &Down::Mail(Mail { from, to, letter }));
            }
        }
        for (caller, reply) in out.replies {
            self.links.reply(caller, reply);
        }
        self.persistence.queue.extend(out.commits);
        self.counters.writes += out.writes;
    }

    /// Answers go back by the link that brought the letter, whose router knows both ends.
    pub(super) fn read_mail(
        &mut self,
        now: WorldTime,
        link: LinkId,
        from: ServerId,
        letter: Letter,
        out: &mut Outgoing,
    ) {
        match letter {
            Letter::Place(cell, placement) => self.place(now, link, cell, *placement, out),
            Letter::Placed(placed) => {
                if let Some(cell) = self.cell_mut(registrar(&self.config.grid, placed.id)) {
                    cell.registry.placed(now, placed, out);
                }
            }
            Letter::Roll { terms, curious } => {
                self.hear_roll(from, link, terms, out);
                if curious {
                    out.send(link, Address::Server(from), self.roll(false));
                }
            }
            Letter::AskStock(request) => {
                if let Some(page) = self.stock_page(now, &request) {
                    out.send(link, Address::Server(from), Letter::Stock(Box::new(page)));
                }
            }
            Letter::Stock(page) => self.take_stock(now, link, *page),
            Letter::AskEstate(cell, heir, first) => {
                let page = Box::new(self.estate_page(now, (cell, heir), first, out));
                let letter = Letter::Estate(cell, heir, page);
                out.send(link, Address::Server(from), letter);
            }
            Letter::Estate(cell, heir, page) => {
                if let Some(cell) = self.cell_mut(cell).filter(|cell| cell.epoch == heir) {
                    cell.registry.inherit(now, link, *page);
                    self.restless = true;
                }
            }
        }
    }

    fn place(
        &mut self,
        now: WorldTime,
        link: LinkId,
        cell: CellId,
        placement: Placement,
        out: &mut Outgoing,
    ) {
        let (grid, id) = (self.config.grid, placement.id);
        let keeper = registrar(&grid, id);
        if self.stock.is_current(keeper, placement.stamp)
            && let Some(placed) = (self.cell_mut(cell)).and_then(|c| c.place(now, &grid, placement))
        {
            self.stock.spare(cell, id);
            out.send(link, Address::Cell(keeper), Letter::Placed(placed));
        }
    }

    /// That its heir asks is news enough that a cell has moved.
    fn estate_page(
        &mut self,
        now: WorldTime,
        (cell, heir): (CellId, Epoch),
        first: usize,
        out: &mut Outgoing,
    ) -> EstatePage {
        self.yield_to(cell, heir, out);
        match self.estates.get_mut(&cell) {
            Some(estate) => estate.page(now, heir, first),
            None => EstatePage {
                first,
                ..EstatePage::default()
            },
        }
    }
}
