//! When each sleeping task wakes.

use std::collections::BTreeMap;

use futures_channel::oneshot;
use myriad_proto::WorldTime;

/// Fewer than this are not worth a sweep.
const MIN_SWEEP: usize = 1024;

#[derive(Default)]
pub(super) struct Alarms {
    due: BTreeMap<WorldTime, Vec<oneshot::Sender<()>>>,
    count: usize,
    /// How many the last sweep left.
    kept: usize,
}

impl Alarms {
    pub(super) fn set(&mut self, time: WorldTime) -> oneshot::Receiver<()> {
        if self.count >= MIN_SWEEP.max(2 * self.kept) {
            self.sweep();
        }
        let (ring, alarm) = oneshot::channel();
        self.due.entry(time).or_default().push(ring);
        self.count += 1;
        alarm
    }

    #[inline]
    pub(super) fn ring(&mut self, now: WorldTime) {
        while let Some(due) = self.due.first_entry().filter(|due| *due.key() <= now) {
            for ring in due.remove() {
                // A cancelled task no longer listens.
                let _ = ring.send(());
                self.count -= 1;
            }
        }
    }

    #[inline]
    pub(super) fn first(&self) -> Option<WorldTime> {
        self.due.keys().next().copied()
    }

    /// Forgets those of cancelled tasks, which may be hours from ringing, or never ring.
    #[cold]
    fn sweep(&mut self) {
        self.due.retain(|_, rings| {
            rings.retain(|ring| !ring.is_canceled());
            !rings.is_empty()
        });
        self.count = self.due.values().map(Vec::len).sum();
        self.kept = self.count;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sleeps_that_were_cancelled_do_not_pile_up_and_the_others_still_ring() {
        let mut alarms = Alarms::default();
        let mut awaited = alarms.set(WorldTime(5));
        (0..10_000).for_each(|n| drop(alarms.set(WorldTime(n % 100))));
        assert!(alarms.due.values().flatten().count() <= MIN_SWEEP);
        alarms.ring(WorldTime(4));
        assert_eq!(awaited.try_recv(), Ok(None));
        alarms.ring(WorldTime(5));
        assert_eq!(awaited.try_recv(), Ok(Some(())));
    }
}
