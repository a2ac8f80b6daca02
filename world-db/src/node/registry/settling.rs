//! Brings the cells' copies of an object up to its record, before its writer is answered.

use std::time::Duration;

use myriad_proto::{CellId, EntityId, Tick, WorldTime};

use super::{Registry, Write};
use crate::Record;
use crate::mail::{Address, Letter, Placed, Placement, RECORD_BYTES, SKEW, Stamp, WriteId};
use crate::node::LinkId;
use crate::node::links::{Caller, Links};
use crate::node::post::Outgoing;

/// How long a letter first waits for its answer. The wait doubles up to the second value.
const RESEND: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(800)];
/// Roughly the most that is sent again in one tick, so that a slow link is not buried in repeats.
const RESEND_BYTES: usize = 64 << 10;

/// An object whose copies are not all up to date.
pub(super) struct Unsettled {
    stamp: Stamp,
    effective: WorldTime,
    /// Cells that must take the new version. They go first, so that it is never in no cell.
    gaining: Vec<CellId>,
    losing: Vec<CellId>,
    pub(super) waiting: Vec<(Caller, WriteId)>,
    carrier: LinkId,
    sent: WorldTime,
    patience: Duration,
}

impl Registry {
    /// Notes which cells must hear that an object's record is no longer `old`.
    pub(super) fn unsettle(
        &mut self,
        now: WorldTime,
        id: EntityId,
        old: Option<&Record>,
        carrier: LinkId,
    ) {
        let grid = self.grid;
        let cells = |record: &Record| record.object.cells(&grid);
        let gaining: Vec<_> = self.records.get(&id).into_iter().flat_map(cells).collect();
        let (mut losing, waiting) = match self.unsettled.remove(&id) {
            Some(before) => (before.losing, before.waiting),
            None => Default::default(),
        };
        losing.extend(old.into_iter().flat_map(cells));
        let trail = self.trails.range((id, CellId(0))..=(id, CellId(u32::MAX)));
        losing.extend(trail.map(|((_, cell), _)| *cell));
        losing.retain(|cell| !gaining.contains(cell));
        losing.sort_unstable();
        losing.dedup();
        let unsettled = Unsettled {
            stamp: self.stamp(now),
            // That frame stays open for the frame delay, in which every cell hears of the write.
            effective: self.rate.time_of(Tick(self.rate.tick_at(now).0 + 1)),
            gaining,
            losing,
            waiting,
            carrier,
            sent: now,
            patience: RESEND[0],
        };
        self.unsettled.insert(id, unsettled);
    }

    /// Answers a write that is remembered, as soon as every copy shows it.
    pub(super) fn answer_when_settled(
        &mut self,
        now: WorldTime,
        write: &Write,
        out: &mut Outgoing,
    ) {
        match self.unsettled.get_mut(&write.id) {
            Some(unsettled) => {
                unsettled.waiting.push((write.caller, write.key));
                unsettled.carrier = write.caller.link;
                self.push_on(now, write.id, out);
            }
            None => out.answer(write.caller, self.recent[&write.key].clone()),
        }
    }

    pub(in crate::node) fn placed(&mut self, now: WorldTime, placed: Placed, out: &mut Outgoing) {
        let unsettled = self.unsettled.get_mut(&placed.id);
        let Some(unsettled) = unsettled.filter(|unsettled| unsettled.stamp == placed.stamp) else {
            return;
        };
        if placed.lingers && unsettled.losing.contains(&placed.cell) {
            self.trails.insert((placed.id, placed.cell), now + 2 * SKEW);
        }
        let stage = match unsettled.gaining.is_empty() {
            true => &mut unsettled.losing,
            false => &mut unsettled.gaining,
        };
        stage.retain(|waited_for| *waited_for != placed.cell);
        if stage.is_empty() {
            self.push_on(now, placed.id, out);
        }
    }

    /// Writes to the cells that are next to change, or if there are none, answers the writers.
    fn push_on(&mut self, now: WorldTime, id: EntityId, out: &mut Outgoing) {
        let Some(unsettled) = self.unsettled.get_mut(&id) else {
            return;
        };
        unsettled.sent = now;
        (unsettled.waiting).retain(|(_, key)| self.recent.contains_key(key));
        let cells = match unsettled.gaining.is_empty() {
            true => &unsettled.losing,
            false => &unsettled.gaining,
        };
        for &cell in cells {
            let placement = Box::new(Placement {
                id,
                stamp: unsettled.stamp,
                effective: unsettled.effective,
                sent: now,
                record: self.records.get(&id).cloned(),
            });
            let letter = Letter::Place(cell, placement);
            out.send(unsettled.carrier, Address::Cell(cell), letter);
        }
        if cells.is_empty() {
            for (caller, key) in &unsettled.waiting {
                out.answer(*caller, self.recent[key].clone());
            }
            self.unsettled.remove(&id);
        }
    }

    /// Sends again what went unanswered, each time by another link.
    pub(super) fn resend(&mut self, now: WorldTime, links: &Links, out: &mut Outgoing) {
        self.trails.retain(|_, until| now <= *until);
        let (mut overdue, mut bytes) = (Vec::new(), 0);
        for (id, unsettled) in &mut self.unsettled {
            if bytes < RESEND_BYTES && now.since(unsettled.sent) >= unsettled.patience {
                bytes += self.records.get(id).map_or(RECORD_BYTES, Record::bytes);
                unsettled.patience = RESEND[1].min(2 * unsettled.patience);
                unsettled.carrier = links.after(unsettled.carrier);
                overdue.push(*id);
            }
        }
        for id in overdue {
            self.push_on(now, id, out);
        }
    }
}
