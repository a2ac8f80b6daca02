//! How a node reads a batch.

use myriad_proto::limits::MAX_SHALLOW_BYTES;
use myriad_proto::{Audience, CellId, EntityId, Epoch, Tick, WorldTime};

use super::links::{Peer, Seat};
use super::post::Outgoing;
use super::{LinkId, Node};
use crate::limits::MAX_PLAYERS;
use crate::store::{Owner, Role};
use crate::wire::{Down, Malformed, State, Up};
use crate::{Effect, GameData, MemberState};

/// The most effects in one frame of one cell.
const MAX_EFFECTS: usize = 16_384;
/// The most states of groups' members in one frame of one cell.
const MAX_MEMBER_STATES: usize = 1 << 18;
/// The most seats on one link: a player has one in each cell that it is near.
const MAX_SEATS: usize = 4 * MAX_PLAYERS;
/// How far ahead a change of role may be planned.
const MAX_PLAN: std::time::Duration = std::time::Duration::from_secs(5);

impl Node {
    pub(super) fn read_batch(
        &mut self,
        now: WorldTime,
        link: LinkId,
        mut batch: &[u8],
    ) -> Result<(), Malformed> {
        let batch = &mut batch;
        while !batch.is_empty() {
            let Some(open) = self.links.open.get(&link).filter(|open| !open.refused) else {
                return Ok(());
            };
            let Some(peer) = open.peer else {
                self.greet(link, Up::read(batch)?)?;
                continue;
            };
            let width = self.store_config.game.schema.bytes();
            let sent = open.game.as_ref().map_or(width, |game| game.schema.bytes());
            let mut padded = [0; MAX_SHALLOW_BYTES];
            while let Some(mut state) = State::read(batch, sent) {
                if sent < width {
                    padded[..sent].copy_from_slice(state.fields);
                    state.fields = &padded[..width];
                }
                let seat = open.seats.get(state.seat as usize).copied().flatten();
                let stored = seat.is_some_and(|seat| {
                    let store = &mut self.cells[seat.index as usize].store;
                    store.record(seat.tenure, state.time, state.pose, state.fields)
                });
                self.counters.states += u64::from(stored);
                self.counters.states_refused += u64::from(!stored);
            }
            if !batch.is_empty() {
                self.read_record(now, link, peer, Up::read(batch)?)?;
            }
        }
        Ok(())
    }

    fn read_record(
        &mut self,
        now: WorldTime,
        link: LinkId,
        peer: Peer,
        record: Up,
    ) -> Result<(), Malformed> {
        match record {
            Up::Call(call) => self.serve(now, link, peer, call),
            Up::Seat {
                seat,
                cell,
                cell_epoch,
                id,
                epoch,
            } if peer.publishes && (seat as usize) < MAX_SEATS => {
                self.seat(link, seat as usize, (cell, cell_epoch), (id, epoch));
            }
            Up::Handover { seat, tick, home } => {
                let role = if home { Role::Home } else { Role::Margin };
                self.change_role(now, link, seat, tick, role);
            }
            Up::Leave { seat, tick } => self.change_role(now, link, seat, tick, Role::Absent),
            Up::Supersede(player, epoch) => self.supersede(now, player, epoch),
            Up::Echo(id, echo) => self.links.send(link, &Down::Echo(id, echo)),
            Up::Outcome(receipt, outcome) => self.return_outcome(receipt, outcome),
            Up::Watch(cell, epoch, region) => self.watch(now, link, (cell, epoch), region),
            Up::Unwatch(cell, region) => self.unwatch(link, cell, region),
            Up::Effect(effect) => self.add_effect(effect),
            Up::Member(member) => self.add_member(now, member),
            Up::Name(id, taken) => self.links.set_name(link, id, taken),
            Up::Offer(offer) if peer.publishes => self.take_offer(now, link, peer, offer),
            Up::Mail(_) if self.is_suspended() => {}
            Up::Mail(mail) => {
                let mut out = Outgoing::default();
                self.read_mail(now, link, mail.from, mail.letter, &mut out);
                self.post(now, out);
            }
            Up::Hello { .. } | Up::Seat { .. } | Up::Offer(_) => return Err(Malformed),
        }
        Ok(())
    }

    fn greet(&mut self, link: LinkId, hello: Up) -> Result<(), Malformed> {
        let Up::Hello {
            origin,
            session,
            grid,
            rate,
            game,
        } = hello
        else {
            return Err(Malformed);
        };
        let publishes = game.is_some();
        let verdict = if grid != self.config.grid {
            Err("it has another grid; give every server the same configuration".to_owned())
        } else if rate != self.config.rate {
            Err(format!(
                "it ticks at {} Hz, not {}",
                self.config.rate.hz(),
                rate.hz()
            ))
        } else {
            game.map(|game| self.adopt(game.into_owned())).transpose()
        };
        let open = self.links.open.get_mut(&link).ok_or(Malformed)?;
        match verdict {
            Ok(game) => {
                open.game = game;
                open.peer = Some(Peer {
                    origin,
                    session,
                    publishes,
                });
                self.restless |= self.stock.is_wanting();
                if !publishes {
                    let game = GameData::clone(&self.store_config.game);
                    self.links.send(link, &Down::Game(game));
                }
            }
            Err(reason) => {
                open.refused = true;
                self.counters.links_refused += 1;
                self.links.send(link, &Down::Refused(reason));
            }
        }
        Ok(())
    }

    fn seat(
        &mut self,
        link: LinkId,
        number: usize,
        (cell, cell_epoch): (CellId, Epoch),
        (id, epoch): (EntityId, Epoch),
    ) {
        let index = self.owned(cell, cell_epoch);
        if index.is_none() {
            self.links.send(link, &Down::Unseated);
        }
        let index = index.filter(|_| !self.is_void(link, id, epoch));
        let seat = index.and_then(|index| {
            let owner = Owner {
                epoch,
                link: link.0,
            };
            if let Some(rival) = self.cells[index].store.owner_of(id)
                && rival.epoch != epoch
                && rival.link != link.0
            {
                let loser = if rival.epoch < epoch { rival } else { owner };
                let news = Down::Superseded(id, rival.epoch.max(epoch));
                self.links.send(LinkId(loser.link), &news);
            }
            Some(Seat {
                tenure: self.cells[index].store.admit(id, owner).ok()?,
                index: index as u32,
            })
        });
        if let Some(open) = self.links.open.get_mut(&link) {
            if open.seats.len() <= number {
                open.seats.resize(number + 1, None);
            }
            open.seats[number] = seat;
        }
    }

    fn change_role(&mut self, now: WorldTime, link: LinkId, seat: u32, tick: Tick, role: Role) {
        let open = self.links.open.get(&link);
        if let Some(seat) = open.and_then(|open| *open.seats.get(seat as usize)?) {
            let tick = tick.min(self.config.rate.tick_at(now + MAX_PLAN));
            let store = &mut self.cells[seat.index as usize].store;
            store.schedule(seat.tenure, tick, role);
        }
    }

    fn add_member(&mut self, now: WorldTime, member: MemberState) {
        let is_sound = member.is_sound() && member.tick <= self.config.rate.tick_at(now + MAX_PLAN);
        let cell = self.cell_mut(Audience::Group(member.group).cell(&self.config.grid));
        match cell.filter(|cell| is_sound && cell.members.len() < MAX_MEMBER_STATES) {
            Some(cell) => cell.members.push(member.into_owned()),
            None => self.counters.states_refused += 1,
        }
    }

    fn add_effect(&mut self, effect: Effect) {
        let index = self.index_of(effect.cell(&self.config.grid));
        match index.map(|index| &mut self.cells[index].effects) {
            Some(effects) if effects.len() < MAX_EFFECTS && effect.validate().is_ok() => {
                effects.push(effect);
            }
            _ => self.counters.effects_dropped += 1,
        }
    }
}
