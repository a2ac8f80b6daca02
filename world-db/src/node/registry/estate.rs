//! A planned move. A cell's former owner keeps what only it knew, its transient objects and its
//! recent writes, and the new owner fetches that a page at a time before it answers anybody.

use std::time::Duration;

use myriad_proto::{Epoch, ServerId, WorldTime};

use super::Registry;
use crate::mail::{Address, EstatePage, Heirloom, Letter, PAGE_BYTES, RECORD_BYTES, registrar};
use crate::node::LinkId;
use crate::node::links::Links;
use crate::node::post::{Outgoing, Retry};
use crate::wire::Reply;
use crate::{Answer, Error};

/// How long a new owner waits for a page before it goes on with what it has.
const PATIENCE: Duration = Duration::from_secs(1);
/// How long an estate is kept after it was last asked for.
const KEPT: Duration = Duration::from_secs(3);

pub(in crate::node) struct Estate {
    items: Vec<Heirloom>,
    remembers_since: WorldTime,
    /// The epoch that first asked. To any other, the estate would be out of date.
    heir: Option<Epoch>,
    pub(in crate::node) collected: bool,
    pub(in crate::node) until: WorldTime,
}

impl Estate {
    pub(in crate::node) fn page(
        &mut self,
        now: WorldTime,
        heir: Epoch,
        first: usize,
    ) -> EstatePage {
        let mut page = EstatePage {
            first,
            ..EstatePage::default()
        };
        if *self.heir.get_or_insert(heir) != heir {
            return page;
        }
        let mut bytes = 0;
        let fitting = self.items.iter().skip(first).take_while(|item| {
            let fits = bytes < PAGE_BYTES;
            bytes += match item {
                Heirloom::Record(record)
                | Heirloom::Write(.., Ok(Answer::Object(Some(record)))) => record.bytes(),
                Heirloom::Write(..) => RECORD_BYTES,
            };
            fits
        });
        page.items = fitting.cloned().collect();
        page.remembers_since = Some(self.remembers_since);
        (self.collected, self.until) = (self.collected || page.items.is_empty(), now + KEPT);
        page
    }
}

pub(super) struct Inheritance {
    from: ServerId,
    taken: usize,
    retry: Retry,
    until: WorldTime,
}

impl Registry {
    /// Ends it. Those who wait for an answer are told to ask again, which the next owner hears.
    pub(in crate::node) fn bequeath(mut self, now: WorldTime, out: &mut Outgoing) -> Estate {
        let unsettled = self.unsettled.values().flat_map(|one| &one.waiting);
        (out.replies).extend(unsettled.map(|(caller, _)| (*caller, Reply::Lost)));
        for pending in std::mem::take(&mut self.pending).into_values() {
            let (write, doubtful) = (&pending.write, pending.may_be_committed());
            if doubtful {
                self.remember(write.key, write.deadline, Err(Error::Unknown));
                if write.stash.is_some() {
                    // Only storage knows whether the stash has what the object held.
                    self.replace(write.id, None);
                } else if let Some(record) = pending.record().filter(|one| !one.object.durable) {
                    // Its commit deletes the row. If that is never made, the heir loads the row over it.
                    self.replace(record.id, Some(record));
                }
            }
            let reply = if doubtful { Reply::Lost } else { Reply::Again };
            out.replies.push((write.caller, reply));
            (out.replies).extend(pending.behind.iter().map(|one| (one.caller, Reply::Again)));
        }
        let transient = (self.records.into_values()).filter(|record| !record.object.durable);
        let writes = (self.recent_deadlines.into_iter())
            .filter_map(|(end, key)| Some(Heirloom::Write(key, end, self.recent.remove(&key)?)));
        let items: Vec<_> = transient.map(Heirloom::Record).chain(writes).collect();
        Estate {
            collected: items.is_empty(),
            items,
            remembers_since: self.remembers_since,
            heir: None,
            until: now + KEPT,
        }
    }

    pub(in crate::node) fn inherit_from(&mut self, now: WorldTime, from: ServerId) {
        self.inheritance = Some(Inheritance {
            from,
            taken: 0,
            retry: Retry::default(),
            until: now + PATIENCE,
        });
    }

    pub(in crate::node) fn ask_estate(
        &mut self,
        now: WorldTime,
        links: &Links,
        out: &mut Outgoing,
    ) {
        self.inheritance.take_if(|one| now > one.until);
        if let Some(inheritance) = &mut self.inheritance
            && let Some(carrier) = inheritance.retry.poll(now, links)
        {
            let letter = Letter::AskEstate(self.cell, self.opened.epoch, inheritance.taken);
            out.send(carrier, Address::Server(inheritance.from), letter);
        }
    }

    /// Takes a page that came by `link`. Ask for the next after this.
    pub(in crate::node) fn inherit(&mut self, now: WorldTime, link: LinkId, page: EstatePage) {
        let expected = self.inheritance.as_mut();
        let Some(inheritance) = expected.filter(|one| one.taken == page.first) else {
            return;
        };
        inheritance.taken += page.items.len();
        (inheritance.retry, inheritance.until) = (Retry::by(link), now + PATIENCE);
        if page.items.is_empty() {
            self.inheritance = None;
            self.inherited = page.remembers_since.is_some();
            self.remembers_since = page.remembers_since.unwrap_or(self.remembers_since);
        }
        for item in page.items {
            match item {
                Heirloom::Write(key, deadline, result) => self.remember(key, deadline, result),
                Heirloom::Record(record) => {
                    if registrar(&self.grid, record.id) == self.cell
                        && record.object.validate().is_ok()
                        && !self.records.contains_key(&record.id)
                    {
                        self.replace(record.id, Some(record));
                    }
                }
            }
        }
    }
}
