//! Virtual time, and what is to happen in it.

use std::collections::VecDeque;
use std::time::Duration;

use myriad_proto::WorldTime;

/// The grain of virtual time. It is also the latency between servers.
pub(crate) const QUANTUM: Duration = Duration::from_micros(QUANTUM_MICROS);
const QUANTUM_MICROS: u64 = 250;

/// A timing wheel: adding an event costs the same however many there are.
pub(crate) struct Agenda<E> {
    now: WorldTime,
    /// The events of each coming quantum, in the order in which they were added.
    slots: VecDeque<Vec<E>>,
}

impl<E> Agenda<E> {
    pub(crate) const fn new(now: WorldTime) -> Self {
        Self {
            now,
            slots: VecDeque::new(),
        }
    }

    pub(crate) const fn now(&self) -> WorldTime {
        self.now
    }

    /// Adds an event at the quantum nearest to `time`, and no sooner than the next.
    pub(crate) fn add(&mut self, time: WorldTime, event: E) {
        let ahead = (time.0.saturating_sub(self.now.0) + QUANTUM_MICROS / 2) / QUANTUM_MICROS;
        let slot = ahead.saturating_sub(1) as usize;
        if slot >= self.slots.len() {
            self.slots.resize_with(slot + 1, Vec::new);
        }
        self.slots[slot].push(event);
    }

    /// Moves on by one quantum, and returns its events.
    pub(crate) fn advance(&mut self) -> Vec<E> {
        self.now += QUANTUM;
        self.slots.pop_front().unwrap_or_default()
    }
}
