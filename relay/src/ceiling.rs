//! Holds what a viewer is sent in any one second to its budget.

use myriad_proto::WorldTime;

/// The slots before the present one cover a second.
const SLOTS: usize = 33;
const SLOT_MICROS: u64 = 1_000_000 / (SLOTS as u64 - 1);

/// The bytes sent in the last second, in slots of time.
#[derive(Debug)]
pub(crate) struct Ceiling {
    total: u32,
    slot: u64,
    slots: [u32; SLOTS],
}

impl Ceiling {
    pub(crate) const fn new() -> Self {
        Self {
            total: 0,
            slot: 0,
            slots: [0; SLOTS],
        }
    }

    /// What may be sent at `now`, so that no second holds more than `budget`.
    #[inline]
    pub(crate) fn room(&mut self, now: WorldTime, budget: u32) -> u32 {
        self.reach(now);
        budget.saturating_sub(self.total)
    }

    #[inline]
    pub(crate) fn spend(&mut self, now: WorldTime, bytes: u32) {
        self.reach(now);
        self.slots[self.slot as usize % SLOTS] += bytes;
        self.total += bytes;
    }

    /// Counts the last second as `most` bytes if it held more, so that a lowered budget does not
    /// begin with a silence.
    pub(crate) fn forgive_above(&mut self, most: u32) {
        if self.total > most {
            self.slots = [most / SLOTS as u32; SLOTS];
            self.total = self.slots.iter().sum();
        }
    }

    #[inline]
    fn reach(&mut self, now: WorldTime) {
        let slot = (now.0 / SLOT_MICROS).max(self.slot);
        for passed in (self.slot + 1..=slot).take(SLOTS) {
            self.total -= std::mem::take(&mut self.slots[passed as usize % SLOTS]);
        }
        self.slot = slot;
    }
}
