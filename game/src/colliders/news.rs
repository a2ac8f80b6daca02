//! Versions as the messages that carry them, and back.

use std::sync::Arc;

use myriad_proto::Collider;
use myriad_proto::collider::{
    ColliderChanges, ColliderNews, MAX_NEWS_CHANGES, MAX_REGION_COLLIDERS, Region,
};

use super::{Colliders, RegionColliders};

impl Colliders {
    /// The messages that make this version of `older`: always at least one.
    #[doc(hidden)]
    pub fn news_since(&self, older: &Self) -> Vec<ColliderNews> {
        let known = (self.regions.iter().rev())
            .fold(0, |bits, region| bits << 1 | u16::from(region.is_some()));
        let blank = ColliderNews {
            version: self.version,
            middle: self.middle,
            known,
            changes: Vec::new(),
            is_last: false,
        };
        let (mut parts, mut part, mut room) = (Vec::new(), blank.clone(), MAX_NEWS_CHANGES);
        for (region, new) in self.middle.block().into_iter().zip(&self.regions) {
            let old = older.region(region);
            let Some(new) = (new.as_ref()).filter(|new| old.is_none_or(|it| !Arc::ptr_eq(it, new)))
            else {
                continue;
            };
            let mut changes = ColliderChanges::between(older.list(region), new.colliders());
            while !changes.is_empty() {
                if room == 0 {
                    parts.push(std::mem::replace(&mut part, blank.clone()));
                    room = MAX_NEWS_CHANGES;
                }
                let taken = changes.take(room);
                room -= taken.len();
                part.changes.push((region, taken));
            }
        }
        part.is_last = true;
        parts.push(part);
        parts
    }

    fn list(&self, region: Region) -> &[Collider] {
        self.region(region).map_or(&[], |known| known.colliders())
    }
}

/// Puts a version together from its messages.
#[derive(Debug, Default)]
pub struct Assembly {
    /// The regions that have changed so far, by their place in the block.
    changed: [Option<Vec<Collider>>; 9],
}

impl Assembly {
    /// Takes the next part of the version that follows `older`. The last gives that version.
    pub fn take(&mut self, older: &Colliders, news: &ColliderNews) -> Option<Colliders> {
        for (region, changes) in &news.changes {
            if let Some(place) = news.middle.place_of(*region) {
                let so_far = self.changed[place].as_deref();
                let so_far = so_far.unwrap_or_else(|| older.list(*region));
                self.changed[place] = Some(changes.apply(so_far, MAX_REGION_COLLIDERS));
            }
        }
        news.is_last.then(|| {
            Colliders::of_regions(news.version, news.middle, |region| {
                let place = news.middle.place_of(region)?;
                let region = match (self.changed[place].take(), older.region(region)) {
                    (None, Some(same)) => same.clone(),
                    (changed, _) => RegionColliders::new(region, changed.unwrap_or_default()),
                };
                (news.known >> place & 1 == 1).then_some(region)
            })
        })
    }
}
