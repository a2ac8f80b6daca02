//! What makes an event apply exactly once.

use std::time::Duration;

use myriad_proto::{EventKey, WorldTime};
use serde::{Deserialize, Serialize};

use crate::limits::MAX_LEDGER_EVENTS;
use crate::{Delivery, Outcome};

/// How long past its deadline a key is kept while there is room, for a caller that was told
/// `Unknown` and calls again.
const AFTERLIFE: Duration = Duration::from_secs(5);

/// The most bytes of replies that it holds, so that a player always fits in storage.
const MAX_REPLY_BYTES: usize = 64 << 10;

/// One player's recent events and their outcomes. It is part of the player, and moves with it.
///
/// No event applies after its deadline and none is forgotten before, so none applies twice.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EventLedger {
    entries: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Entry {
    key: EventKey,
    deadline: WorldTime,
    reply: Vec<u8>,
}

impl EventLedger {
    /// Runs `apply` and records its reply, unless the event was applied before, is past its
    /// deadline, or finds the ledger full of events that may still be repeated.
    pub fn apply(
        &mut self,
        now: WorldTime,
        delivery: &Delivery,
        apply: impl FnOnce() -> Vec<u8>,
    ) -> Outcome {
        let (key, deadline) = (delivery.event.key, delivery.deadline);
        if let Some(entry) = self.entries.iter_mut().find(|entry| entry.key == key) {
            entry.deadline = entry.deadline.max(deadline);
            return Outcome::Applied(entry.reply.clone());
        }
        let kind = delivery.event.kind;
        let forgotten = if self.is_full(kind) {
            now
        } else {
            now - AFTERLIFE
        };
        self.entries.retain(|entry| entry.deadline >= forgotten);
        if now > deadline || self.is_full(kind) {
            return Outcome::Deferred;
        }
        let reply = apply();
        self.entries.push(Entry {
            key,
            deadline,
            reply: reply.clone(),
        });
        Outcome::Applied(reply)
    }

    /// The last quarter is for kind 0, damage, so that no flood of other events shields a player.
    fn is_full(&self, kind: u16) -> bool {
        let room = |whole: usize| if kind == 0 { whole } else { whole / 4 * 3 };
        let reply_bytes: usize = self.entries.iter().map(|entry| entry.reply.len()).sum();
        self.entries.len() >= room(MAX_LEDGER_EVENTS) || reply_bytes >= room(MAX_REPLY_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use myriad_proto::{EntityId, Epoch, InputNumber, ServerId};

    use super::*;
    use crate::{Event, Receipt};

    fn delivery(call: usize, deadline: u64) -> Delivery {
        let key = EventKey {
            caller: EntityId(1),
            epoch: Epoch(1),
            input: InputNumber(9),
            call: call as u32,
        };
        Delivery {
            target: EntityId(2),
            target_epoch: Epoch(1),
            event: Event {
                key,
                kind: 0,
                payload: Vec::new(),
            },
            blast: None,
            origin: ServerId(0),
            sent: WorldTime(0),
            deadline: WorldTime(deadline),
            receipt: Receipt::default(),
        }
    }

    #[test]
    fn long_replies_fill_it_sooner() {
        let mut ledger = EventLedger::default();
        let outcomes =
            (0..300).map(|n| ledger.apply(WorldTime(0), &delivery(n, 9), || vec![0; 256]));
        assert_eq!(
            outcomes.filter(|one| *one != Outcome::Deferred).count(),
            256
        );
    }

    #[test]
    fn a_flood_defers_new_events_rather_than_forget_one_that_may_be_repeated() {
        let mut ledger = EventLedger::default();
        let mut offer = |now, call, deadline, reply| {
            ledger.apply(WorldTime(now), &delivery(call, deadline), || vec![reply])
        };
        for call in 0..MAX_LEDGER_EVENTS {
            assert_eq!(offer(0, call, 100, 1), Outcome::Applied(vec![1]));
        }
        assert_eq!(offer(100, 9999, 200, 2), Outcome::Deferred);
        assert_eq!(offer(100, 0, 100, 2), Outcome::Applied(vec![1]));
        assert_eq!(offer(101, 9999, 200, 2), Outcome::Applied(vec![2]));
        assert_eq!(offer(101, 1, 100, 2), Outcome::Deferred);
    }
}
