//! The versions of a window that its client has been sent, and which of them it may still name.

use std::collections::VecDeque;
use std::time::Duration;

use myriad_game::Colliders;
use myriad_proto::collider::MAX_COLLIDER_LAG;
use myriad_proto::session::{ServerMessage, VersionName};
use myriad_proto::{ConnectionId, WorldTime};

use crate::Output;

/// The least time between two versions, which also keeps their names apart.
const VERSION_INTERVAL: Duration = Duration::from_millis(5);
/// How much longer the next waits for each change in the last. Later changes merge meanwhile, so a
/// client is sent at most 10,000 a second, however many there are.
const CHANGE_INTERVAL: Duration = Duration::from_micros(100);

pub(super) struct Feed {
    connection: ConnectionId,
    /// From the one that inputs are stepped against to the newest sent. It is never empty.
    versions: VecDeque<Colliders>,
    /// Whether the first is newer than the client has named.
    is_clamped: bool,
    quiet_until: WorldTime,
}

impl Feed {
    pub(super) fn new(connection: ConnectionId) -> Self {
        Self {
            connection,
            versions: [Colliders::default()].into(),
            is_clamped: false,
            quiet_until: WorldTime(0),
        }
    }

    /// Whether the client may be sent another version yet.
    pub(super) fn is_due(&self, now: WorldTime) -> bool {
        now >= self.quiet_until
    }

    /// Sends `latest`, which holds from now on.
    pub(super) fn send(&mut self, latest: &Colliders, outputs: &mut VecDeque<Output>) {
        let now = latest.version();
        self.quiet_until = now + VERSION_INTERVAL;
        for news in latest.news_since(self.versions.back().expect("it is never empty")) {
            self.quiet_until += CHANGE_INTERVAL * news.change_count() as u32;
            let message = ServerMessage::Colliders(Box::new(news));
            outputs.push_back(Output::Message(self.connection, message));
        }
        self.versions.push_back(latest.clone());
        self.expire(now);
    }

    /// There is no way back to an older version, and a name that it does not hold changes nothing.
    pub(super) fn name(&mut self, name: VersionName) {
        let is_named = |colliders: &Colliders| VersionName::of(colliders.version()) == name;
        if let Some(index) = self.versions.iter().rposition(is_named) {
            self.versions.drain(..index);
            self.is_clamped = false;
        }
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
