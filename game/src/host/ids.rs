//! Counts out ids that no other worker, and no other run of this server, has.
//!
//! A count starts at the clock's reading when the worker does, and never passes the clock, so each
//! run's lie between the last run's and the next's. A server's workers take turns within that.

use std::cell::Cell;
use std::time::Duration;

use myriad_proto::{EntityId, ServerId, WorldTime};

/// The time that pays for one object's id. Their 46 bits last 35 years.
const MICROS_PER_OBJECT: u64 = 16;

/// One worker's place among all the fleet's.
#[derive(Clone, Copy, Debug)]
pub struct Rank {
    /// Its server.
    pub server: ServerId,
    /// Which of that server's workers it is.
    pub index: u64,
    /// How many there are.
    pub workers: u64,
}

impl Default for Rank {
    fn default() -> Self {
        Self {
            server: ServerId(0),
            index: 0,
            workers: 1,
        }
    }
}

pub(super) struct Ids {
    rank: Rank,
    next_actor: Cell<u64>,
    next_object: Cell<u64>,
}

impl Ids {
    pub(super) fn new(now: WorldTime, rank: Rank) -> Self {
        let first = |clock: u64| Cell::new(clock.next_multiple_of(rank.workers) + rank.index);
        Self {
            rank,
            next_actor: first(now.0),
            next_object: first(now.0 / MICROS_PER_OBJECT),
        }
    }

    /// Actors end with their server, so this count may pass the clock.
    pub(super) fn actor(&self) -> EntityId {
        EntityId::spawned_by(self.rank.server, self.take(&self.next_actor))
    }

    /// An object's id, or how long to wait for one.
    pub(super) fn object(&self, now: WorldTime) -> Result<EntityId, Duration> {
        let paid = WorldTime((self.next_object.get() + 1) * MICROS_PER_OBJECT);
        if now < paid {
            return Err(paid.since(now));
        }
        let count = self.take(&self.next_object);
        Ok(EntityId::made_by(self.rank.server, count))
    }

    fn take(&self, count: &Cell<u64>) -> u64 {
        count.replace(count.get() + self.rank.workers)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn no_id_repeats_across_servers_workers_and_instant_restarts() {
        let (mut now, mut made) = (WorldTime(1_800_000_000_000_003), Vec::new());
        for workers in [3, 1, 7, 2] {
            let ranks = (0..workers).flat_map(|index| {
                [0, 1].map(|server| Rank {
                    server: ServerId(server),
                    index,
                    workers,
                })
            });
            let run = Vec::from_iter(ranks.map(|rank| Ids::new(now, rank)));
            for _ in 0..10 {
                now += Duration::from_micros(1601);
                for ids in &run {
                    made.extend(std::iter::from_fn(|| ids.object(now).ok()));
                }
            }
        }
        // Two servers, for 64 ms, at 62,500 a second; less what each start rounds away.
        assert!((7950..=8010).contains(&made.len()), "{}", made.len());
        assert_eq!(BTreeSet::from_iter(&made).len(), made.len());
    }
}
