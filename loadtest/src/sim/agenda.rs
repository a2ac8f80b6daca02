//! Virtual time, and what is to happen in it.

use std::collections::VecDeque;
use std::time::Duration;

use myriad_proto::WorldTime;

/// The grain of virtual time. It is also the latency between servers.
pub(crate) const QUANTUM: Duration = Duration::from_micros(QUANTUM_MICROS);
const QUANTUM_MICROS: u64 = 250;

/// The number of the quantum that is nearest to `time`.
const fn quantum_of(time: WorldTime) -> u64 {
    (time.0 + QUANTUM_MICROS / 2) / QUANTUM_MICROS
}

/// Whether `time` belongs to the quantum of `now`, or to an earlier one.
pub(crate) const fn has_come(time: WorldTime, now: WorldTime) -> bool {
    quantum_of(time) <= quantum_of(now)
}

/// A timing wheel: adding an event costs the same however many there are.
pub(crate) struct Agenda<E> {
    /// The quantum of the first slot, which is never empty.
    first: u64,
    /// The events of each coming quantum, in the order in which they were added.
    slots: VecDeque<Vec<E>>,
}

impl<E> Default for Agenda<E> {
    fn default() -> Self {
        let (first, slots) = Default::default();
        Self { first, slots }
    }
}

impl<E> Agenda<E> {
    /// Adds an event at the quantum nearest to `time`, and no sooner than the one after `now`.
    #[inline]
    pub(crate) fn add(&mut self, now: WorldTime, time: WorldTime, event: E) {
        let quantum = quantum_of(time).max(quantum_of(now) + 1);
        if self.slots.is_empty() {
            self.first = quantum;
        }
        while quantum < self.first {
            self.slots.push_front(Vec::new());
            self.first -= 1;
        }
        let slot = (quantum - self.first) as usize;
        if slot >= self.slots.len() {
            self.slots.resize_with(slot + 1, Vec::new);
        }
        self.slots[slot].push(event);
    }

    pub(crate) fn is_due(&self, now: WorldTime) -> bool {
        !self.slots.is_empty() && self.first <= quantum_of(now)
    }

    /// The events of the quantum of `now`. Call it in every quantum in which any are due.
    pub(crate) fn take(&mut self, now: WorldTime) -> Vec<E> {
        if !self.is_due(now) {
            return Vec::new();
        }
        let due = std::mem::take(&mut self.slots[0]);
        while self.slots.pop_front_if(|slot| slot.is_empty()).is_some() {
            self.first += 1;
        }
        due
    }
}
