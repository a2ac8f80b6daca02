//! The colliders of a replay: each version, for as long as an input may need it.

use std::collections::VecDeque;

use myriad_game::Colliders;
use myriad_game::host::Assembly;
use myriad_proto::WorldTime;
use myriad_proto::collider::ColliderNews;

/// The most versions that wait for the server's word: a minute of the fastest change.
const MAX_VERSIONS: usize = 12_000;

#[derive(Default)]
pub(super) struct Timeline {
    assembly: Assembly,
    versions: VecDeque<Colliders>,
}

impl Timeline {
    pub(super) fn take(&mut self, news: &ColliderNews) {
        let older = self.versions.back().unwrap_or(Colliders::UNKNOWN);
        self.versions.extend(self.assembly.take(older, news));
        if self.versions.len() > MAX_VERSIONS {
            self.versions.pop_front();
        }
    }

    /// The version that an input recorded now was stepped against.
    pub(super) fn newest(&self) -> WorldTime {
        (self.versions.back()).map_or(WorldTime(0), Colliders::version)
    }

    /// The colliders of `version`, and forgets older ones. `None` if the recording lacks them.
    pub(super) fn reach(&mut self, version: WorldTime) -> Option<&Colliders> {
        while (self.versions.get(1)).is_some_and(|next| next.version() <= version) {
            self.versions.pop_front();
        }
        match version {
            WorldTime(0) => Some(Colliders::UNKNOWN),
            _ => self.versions.front().filter(|it| it.version() == version),
        }
    }
}
