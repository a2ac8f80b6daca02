//! How a node serves calls: queries, writes and events.

use std::time::Duration;

use myriad_proto::{EntityId, WorldTime};

use super::cell::{Asked, Parked};
use super::links::{Caller, Peer};
use super::post::Outgoing;
use super::registry::Write;
use super::{LinkId, Node};
use crate::limits::{MAX_CALLS, MAX_EVENT_BYTES, MAX_TIMEOUT};
use crate::store::{Present, last_tick};
use crate::wire::{Call, Down, Reply};
use crate::{Answer, Condition, Delivery, Error, Event, Outcome, Receipt, Request, When};

/// A query about a moment up to this far ahead waits for it, which covers clocks that disagree.
const MAX_WAIT: Duration = Duration::from_millis(100);

impl Node {
    pub(super) fn serve(&mut self, now: WorldTime, link: LinkId, peer: Peer, call: Call) {
        let caller = Caller {
            link,
            call: call.call,
            part: call.part,
        };
        let cell = self.owned(call.cell, call.cell_epoch);
        let able = !self.is_suspended() && self.links.has_room(link) && now <= call.deadline();
        let reply = match cell.filter(|_| able) {
            Some(cell) => self.dispatch(now, cell, caller, peer, call),
            None => Some(Reply::Again),
        };
        if let Some(reply) = reply {
            self.counters.calls_deferred += u64::from(matches!(reply, Reply::Again));
            self.links.reply(caller, reply);
        }
    }

    /// Returns the reply, unless it comes later.
    fn dispatch(
        &mut self,
        now: WorldTime,
        cell: usize,
        caller: Caller,
        peer: Peer,
        call: Call,
    ) -> Option<Reply> {
        let deadline = call.deadline().min(now + 2 * MAX_TIMEOUT);
        let done = |result| Some(Reply::Done(result));
        if let Err(error) = call.request.validate() {
            return done(Err(error));
        }
        let sender = match &*call.request {
            Request::Event { event, .. } => Some((event.key.caller, event.key.epoch)),
            _ => None,
        };
        for (player, epoch) in call.author.into_iter().chain(sender) {
            if self.is_void(caller.link, player, epoch) {
                let stale = Error::StaleEpoch(player);
                return done(Err(if call.repeat { Error::Unknown } else { stale }));
            }
        }
        let write = |id, object, condition| Write {
            key: (peer.session, call.call),
            sent: call.sent,
            deadline,
            repeat: call.repeat,
            caller,
            id,
            object,
            condition,
            stash: None,
        };
        let (id, object, condition) = match call.request.into_owned() {
            Request::Query(query) => {
                let (tick, sent) = (call.present, call.sent);
                let present = Present { tick, now };
                return self.query(
                    now,
                    cell,
                    caller,
                    Asked {
                        query,
                        sent,
                        present,
                    },
                );
            }
            Request::Get(_) if self.cells[cell].registry.term().is_none() => {
                return Some(Reply::Again);
            }
            Request::Get(id) => {
                let record = self.cells[cell].registry.get(now, id);
                return done(record.map(|record| Answer::Object(record.cloned())));
            }
            Request::Event { target, event } => {
                let delivery = |target_epoch| Delivery {
                    target,
                    target_epoch,
                    event: event.clone(),
                    blast: call.blast,
                    origin: peer.origin,
                    sent: call.sent,
                    deadline,
                    receipt: Receipt::default(),
                };
                return self.deliver(cell, caller, target, &event, delivery);
            }
            Request::AreaEvent { .. } => {
                return done(Err(Error::Invalid("routers split area events".into())));
            }
            Request::Stash(request) => {
                let terms = write(EntityId(0), None, Condition::Always);
                return self.serve_stash(now, cell, (peer, call.author), *request, terms);
            }
            Request::Put {
                id,
                object,
                condition,
            } => (id, Some(object), condition),
            Request::Delete { id, condition } => (id, None, condition),
        };
        self.write(now, cell, write(id, object, condition))
    }

    fn query(
        &mut self,
        now: WorldTime,
        cell: usize,
        caller: Caller,
        asked: Asked,
    ) -> Option<Reply> {
        let (query, rate) = (&asked.query, self.config.rate);
        if !self.cells[cell].stocked && !query.filter.players_only {
            let census = query.question.is_census();
            if self.is_worth_waiting(now, census) {
                return Some(Reply::Again);
            }
            // Shots go on without the missing objects, but a list that lacks some would mislead.
            if let Some(error) = self.shortage().filter(|_| census) {
                return Some(Reply::Done(Err(error)));
            }
        }
        let needs = match query.when {
            When::Now => rate.time_of(asked.present.tick),
            When::Time(time) => time,
            When::Moment(moment) => rate.time_of(last_tick(moment)),
        };
        let cell = &mut self.cells[cell];
        if needs <= cell.store.clock() || needs > now + MAX_WAIT {
            self.counters.queries += 1;
            return Some(Reply::Done(cell.answer(&asked)));
        }
        if cell.parked.len() >= MAX_CALLS {
            return Some(Reply::Again);
        }
        cell.parked.push(Parked {
            needs,
            caller,
            asked,
        });
        None
    }

    fn deliver(
        &mut self,
        cell: usize,
        caller: Caller,
        target: EntityId,
        event: &Event,
        delivery: impl FnOnce(myriad_proto::Epoch) -> Delivery,
    ) -> Option<Reply> {
        let (store, key) = (&self.cells[cell].store, event.key);
        if (store.owner_of(key.caller)).is_some_and(|owner| owner.epoch > key.epoch) {
            return Some(Reply::Done(Err(Error::StaleEpoch(key.caller))));
        }
        let Some(owner) = store.owner_of(target) else {
            return Some(Reply::Done(Err(Error::NoSuchTarget(target))));
        };
        if !self.links.has_room(LinkId(owner.link)) {
            return Some(Reply::Again);
        }
        let receipt = Receipt {
            server: self.config.id,
            link: caller.link.0,
            call: caller.call,
            part: caller.part,
            target,
            epoch: owner.epoch,
        };
        let delivery = Delivery {
            receipt,
            ..delivery(owner.epoch)
        };
        self.counters.events += 1;
        self.links
            .send(LinkId(owner.link), &Down::Deliver(delivery));
        None
    }

    pub(super) fn return_outcome(&mut self, receipt: Receipt, outcome: Outcome) {
        let caller = Caller {
            link: LinkId(receipt.link),
            call: receipt.call,
            part: receipt.part,
        };
        let reply = match outcome {
            // What a void avatar did is gone with it, so the event is offered to its successor.
            _ if self.fences.above(receipt.target, receipt.epoch).is_some() => Reply::Lost,
            Outcome::Applied(reply) if reply.len() > MAX_EVENT_BYTES => Reply::Lost,
            Outcome::Applied(reply) => Reply::Done(Ok(Answer::Outcome(reply))),
            Outcome::NoSuchTarget => Reply::Done(Err(Error::NoSuchTarget(receipt.target))),
            Outcome::Deferred => Reply::Again,
        };
        self.links.reply(caller, reply);
    }

    pub(super) fn write(&mut self, now: WorldTime, cell: usize, write: Write) -> Option<Reply> {
        let registry = &mut self.cells[cell].registry;
        if !registry.has_room() || registry.term().is_none() {
            return Some(Reply::Again);
        }
        if write.object.is_some() && self.links.has_player(write.id) {
            let taken = Error::Invalid("a player has this id".into());
            return Some(Reply::Done(Err(if write.repeat {
                Error::Unknown
            } else {
                taken
            })));
        }
        let mut out = Outgoing::default();
        registry.write(now, self.persistence.outage(), write, &mut out);
        self.post(now, out);
        None
    }
}
