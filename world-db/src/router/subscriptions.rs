//! Subscriptions. Each is a query that is repeated, and compared with its last answer, so it has
//! no state on any server to lose, and sees borders exactly as a query does.

use std::time::Duration;

use myriad_proto::WorldTime;

use super::Router;
use super::calls::{Purpose, Terms};
use crate::limits::MAX_SUBSCRIPTIONS;
use crate::{Answer, Changes, Error, Query, Watch, When};

/// Names a subscription of one router.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SubscriptionId(u64);

pub(super) struct Subscription {
    query: Query,
    interval: Duration,
    pub(super) due: WorldTime,
    /// It is being asked, or its last changes have not been polled. Either way it is not asked
    /// again, so a slow reader gets fewer, larger changes and no backlog.
    pub(super) busy: bool,
    watch: Watch,
}

impl Router {
    /// Watches the region of a query that answers with entities, every `interval` or every tick.
    pub fn subscribe(&mut self, query: Query, interval: Duration) -> Result<SubscriptionId, Error> {
        query.validate()?;
        let region = query.question.is_census();
        let rule = "a subscription needs a within, box, overlap or nearest query about now";
        Error::require(region && query.when == When::Now, rule)?;
        Error::check_limit(
            "subscriptions",
            self.subscriptions.len() + 1,
            MAX_SUBSCRIPTIONS,
        )?;
        self.last_call += 1;
        let subscription = Subscription {
            query,
            interval: interval.max(self.config.rate.period()),
            due: WorldTime(0),
            busy: false,
            watch: Watch::default(),
        };
        let id = SubscriptionId(self.last_call);
        self.subscriptions.insert(id, subscription);
        self.census_at = Some(WorldTime(0));
        Ok(id)
    }

    /// Ends a subscription.
    pub fn unsubscribe(&mut self, id: SubscriptionId) {
        self.subscriptions.remove(&id);
        self.changes.remove(&id);
    }

    /// Who has entered or left since the last poll. After an error the subscription goes on, and
    /// its next changes make up for the gap.
    pub fn poll_changes(&mut self, id: SubscriptionId) -> Option<Result<Changes, Error>> {
        let changes = self.changes.remove(&id)?;
        self.rest(id);
        Some(changes)
    }

    fn rest(&mut self, id: SubscriptionId) {
        if let Some(subscription) = self.subscriptions.get_mut(&id) {
            subscription.busy = false;
            let due = subscription.due;
            self.census_at = Some(self.census_at.map_or(due, |at| at.min(due)));
        }
    }

    pub(super) fn start_censuses(&mut self, now: WorldTime) {
        let mut due = Vec::new();
        for (id, subscription) in &mut self.subscriptions {
            if !subscription.busy && subscription.due <= now {
                subscription.busy = true;
                subscription.due = now + subscription.interval;
                due.push((*id, subscription.query.clone()));
            }
        }
        let idle = self.subscriptions.values().filter(|one| !one.busy);
        self.census_at = idle.map(|one| one.due).min();
        for (id, query) in due {
            let terms = Terms::new(now, self.config.timeout);
            match self.next_call() {
                Ok(call) => self.start(now, call, query.into(), Purpose::Subscription(id), terms),
                Err(busy) => self.take_census(id, Err(busy)),
            }
        }
    }

    pub(super) fn take_census(&mut self, id: SubscriptionId, result: Result<Answer, Error>) {
        let Some(subscription) = self.subscriptions.get_mut(&id) else {
            return;
        };
        let found = result.and_then(Answer::into_entities);
        match found.map(|found| subscription.watch.update(found)) {
            Ok(changes) if changes.is_empty() => self.rest(id),
            news => _ = self.changes.insert(id, news),
        }
    }
}
