//! The versions of the colliders that the client holds: the newest, and those of its pending inputs.

use std::collections::VecDeque;

use myriad_game::Colliders;
use myriad_game::host::Assembly;
use myriad_proto::collider::ColliderNews;
use myriad_proto::session::VersionName;

#[derive(Default)]
struct Held {
    assembly: Assembly,
    /// Each with the first input that is stepped against it. The oldest is that of the last input
    /// that was acknowledged, which the server therefore knows the client to have.
    versions: VecDeque<(u64, Colliders)>,
}

/// It takes no memory until colliders come.
#[derive(Default)]
pub(crate) struct Versions(Option<Box<Held>>);

impl Versions {
    /// Takes news, which counts from the input `next` on.
    pub(crate) fn take(&mut self, news: &ColliderNews, next: u64) {
        let Held { assembly, versions } = &mut **self.0.get_or_insert_default();
        if versions.is_empty() {
            versions.push_back((0, Colliders::default()));
        }
        if let Some(newer) = assembly.take(&versions[versions.len() - 1].1, news) {
            versions.pop_back_if(|(first, _)| *first == next);
            versions.push_back((next, newer));
        }
    }

    pub(crate) fn newest(&self) -> &Colliders {
        self.of_input(u64::MAX)
    }

    /// The version that an input was first stepped against, and must be again.
    #[inline]
    pub(crate) fn of_input(&self, number: u64) -> &Colliders {
        let mut versions = self.0.iter().flat_map(|held| &held.versions);
        let found = versions.rfind(|(first, _)| *first <= number);
        found.map_or(Colliders::UNKNOWN, |(_, colliders)| colliders)
    }

    /// The name to write before an input, in a packet whose last name so far is `written`.
    pub(crate) fn name_for(
        &self,
        number: u64,
        written: Option<VersionName>,
    ) -> Option<VersionName> {
        let (_, oldest) = self.0.as_ref()?.versions.front()?;
        let name = VersionName::of(self.of_input(number).version());
        (name != written.unwrap_or(VersionName::of(oldest.version()))).then_some(name)
    }

    /// Forgets what no input from `next` on needs.
    pub(crate) fn acknowledge(&mut self, next: u64) {
        while let Some(held) = &mut self.0
            && (held.versions.get(1)).is_some_and(|(first, _)| *first < next)
        {
            held.versions.pop_front();
        }
    }
}
