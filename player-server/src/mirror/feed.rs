//! The versions of a window that its client has been sent, and which of them it may still name.

use std::collections::VecDeque;
use std::time::Duration;

use myriad_game::Colliders;
use myriad_proto::collider::{ColliderNews, MAX_COLLIDER_LAG, Region};
use myriad_proto::session::{ServerMessage, VersionName};
use myriad_proto::{ConnectionId, WorldTime};
use rustc_hash::FxHashMap;

use crate::Output;

/// The least time between two versions, which also keeps their names apart.
const VERSION_INTERVAL: Duration = Duration::from_millis(5);
/// The same, for each window of the worker that is out of date. However large a crowd around a busy
/// door is, it is thus sent about 50,000 versions a second in all.
const CROWD_INTERVAL: Duration = Duration::from_micros(20);
/// How much longer the next waits for each change in the last. Later changes merge meanwhile, so a
/// client is sent at most 10,000 a second, however many there are.
const CHANGE_INTERVAL: Duration = Duration::from_micros(100);
/// A client that has yet to name this many changes is sent no more until it does, so they never
/// pile up on a slow link. Each version counts as one more.
const MAX_UNNAMED_CHANGES: usize = 1024;

/// Windows that have the same middle in the same [`Round`] have the same colliders.
type Source = (u64, Region);

/// One pass over the windows that are out of date.
pub(super) struct Round {
    number: u64,
    interval: Duration,
    /// By what a client has and the middle that it needs, so a crowd's difference is found once.
    news: FxHashMap<(Source, Region), Vec<ColliderNews>>,
}

impl Round {
    /// Numbers count from one. `crowd` is how many windows there are in the pass.
    pub(super) fn new(number: u64, crowd: usize) -> Self {
        Self {
            number,
            interval: VERSION_INTERVAL.max(CROWD_INTERVAL * crowd as u32),
            news: FxHashMap::default(),
        }
    }
}

pub(super) struct Feed {
    connection: ConnectionId,
    /// From the one that inputs are stepped against to the newest. It is never empty. Those that
    /// were withheld are here too, so a client keeps no door open by falling behind.
    versions: VecDeque<Colliders>,
    /// Whether the first is newer than the client has named.
    is_clamped: bool,
    quiet_until: WorldTime,
    /// The newest version that was sent.
    sent: (Source, Colliders),
    /// Those that were sent since the last that was named, each with its count of changes.
    unnamed: VecDeque<(VersionName, usize)>,
    unnamed_changes: usize,
    /// Whether the newest version was withheld.
    is_owed: bool,
}

impl Feed {
    pub(super) fn new(connection: ConnectionId) -> Self {
        Self {
            connection,
            versions: [Colliders::default()].into(),
            is_clamped: false,
            quiet_until: WorldTime(0),
            sent: Default::default(),
            unnamed: VecDeque::new(),
            unnamed_changes: 0,
            is_owed: false,
        }
    }

    /// When it may take another version.
    pub(super) fn due(&self) -> WorldTime {
        self.quiet_until
    }

    /// Takes `latest`, which holds from now on, and sends it unless the client is too far behind.
    pub(super) fn offer(
        &mut self,
        (middle, latest): (Region, &Colliders),
        round: &mut Round,
        outputs: &mut VecDeque<Output>,
    ) {
        let now = latest.version();
        self.quiet_until = now + round.interval;
        self.versions.push_back(latest.clone());
        self.expire(now);
        self.is_owed = self.unnamed_changes >= MAX_UNNAMED_CHANGES;
        if self.is_owed {
            return;
        }
        let sent = ((round.number, middle), latest.clone());
        let (source, older) = std::mem::replace(&mut self.sent, sent);
        let parts = round.news.entry((source, middle));
        let mut changes = 0;
        for news in parts.or_insert_with(|| latest.news_since(&older)) {
            changes += news.change_count();
            let message = ServerMessage::Colliders(Box::new(news.clone()));
            outputs.push_back(Output::Message(self.connection, message));
        }
        self.quiet_until += CHANGE_INTERVAL * changes as u32;
        self.unnamed.push_back((VersionName::of(now), changes + 1));
        self.unnamed_changes += changes + 1;
    }

    /// There is no way back to an older version, and a name that it does not hold changes nothing.
    /// Returns whether the client has now made room for a version that it is owed.
    pub(super) fn name(&mut self, name: VersionName) -> bool {
        let is_named = |colliders: &Colliders| VersionName::of(colliders.version()) == name;
        if let Some(index) = self.versions.iter().rposition(is_named) {
            self.versions.drain(..index);
            self.is_clamped = false;
        }
        if let Some(index) = self.unnamed.iter().rposition(|(sent, _)| *sent == name) {
            let named = self.unnamed.drain(..=index);
            self.unnamed_changes -= named.map(|(_, changes)| changes).sum::<usize>();
        }
        self.unnamed_changes < MAX_UNNAMED_CHANGES && std::mem::take(&mut self.is_owed)
    }

    #[inline]
    pub(super) fn named(&mut self, now: WorldTime) -> (&Colliders, bool) {
        self.expire(now);
        (&self.versions[0], self.is_clamped)
    }

    #[inline]
    fn expire(&mut self, now: WorldTime) {
        while (self.versions.get(1)).is_some_and(|next| next.version() + MAX_COLLIDER_LAG <= now) {
            self.versions.pop_front();
            self.is_clamped = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use myriad_game::host::{Assembly, RegionColliders};
    use myriad_proto::{Collider, EntityId, Pose, Solid};

    use super::*;

    /// The version of round `number`, in which each region has one collider that is its alone.
    fn version(number: u64, middle: Region) -> Colliders {
        Colliders::of_regions(WorldTime::from_millis(number * 1000), middle, |region| {
            let place = (region.column + 1) * 10 + region.row + 1;
            let id = EntityId(number * 100 + place as u64);
            let ball = Collider::new(id, Pose::default(), Solid::sphere(1.0));
            Some(RegionColliders::new(region, vec![ball]))
        })
    }

    #[test]
    fn a_crowd_shares_its_news_and_waits_longer_and_each_client_gets_its_own_version() {
        let client = |_| {
            let feed = Feed::new(ConnectionId(1));
            (feed, Assembly::default(), Colliders::default())
        };
        let mut clients = Vec::from_iter((0..60).map(client));
        for number in 1..=6 {
            let mut round = Round::new(number, 5000);
            for (index, (feed, assembly, held)) in (0..).zip(&mut clients) {
                // A third of them miss each round, and half of them pace between two regions.
                if (index + number) % 3 == 0 {
                    continue;
                }
                let column = (index % 2 * (number % 2)) as i16;
                let (middle, mut outputs) = (Region { column, row: 0 }, VecDeque::new());
                let latest = version(number, middle);
                feed.offer((middle, &latest), &mut round, &mut outputs);
                let Some(Output::Message(_, ServerMessage::Colliders(news))) = outputs.pop_back()
                else {
                    panic!("nothing was sent");
                };
                *held = assembly.take(held, &news).unwrap();
                assert!(held.iter().eq(latest.iter()));
                assert_eq!(feed.due().since(latest.version()).as_millis() / 10, 10);
            }
            assert!(round.news.len() <= 4, "{}", round.news.len());
        }
    }
}
