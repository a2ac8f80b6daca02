//! How one version of a region's colliders becomes the next.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Collider, Region};
use crate::{EntityId, WorldTime};

/// The most changes in one [`ColliderNews`], which keeps it within a reliable message.
pub const MAX_NEWS_CHANGES: usize = 192;

/// The difference between two lists of colliders, each in order of id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ColliderChanges {
    /// Those that have gone.
    pub removed: Vec<EntityId>,
    /// Those that are new or different.
    pub placed: Vec<Collider>,
}

impl ColliderChanges {
    /// What makes `new` of `old`.
    pub fn between(old: &[Collider], new: &[Collider]) -> Self {
        let (mut changes, mut old) = (Self::default(), old.iter().peekable());
        for collider in new {
            while let Some(gone) = old.next_if(|old| old.id < collider.id) {
                changes.removed.push(gone.id);
            }
            if old.next_if(|old| old.id == collider.id) != Some(collider) {
                changes.placed.push(*collider);
            }
        }
        changes.removed.extend(old.map(|gone| gone.id));
        changes
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.removed.len() + self.placed.len()
    }

    /// Whether the lists are the same.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// What becomes of `old`, cut to the `limit` lowest ids. Colliders that are not valid are left
    /// out.
    pub fn apply(&self, old: &[Collider], limit: usize) -> Vec<Collider> {
        let mut by_id = BTreeMap::from_iter(old.iter().map(|collider| (collider.id, collider)));
        for id in &self.removed {
            by_id.remove(id);
        }
        let placed = self.placed.iter().filter(|collider| collider.is_valid());
        by_id.extend(placed.map(|collider| (collider.id, collider)));
        by_id.into_values().take(limit).copied().collect()
    }

    /// Takes up to `count` of them. Removals go first, so no list outgrows its limit on the way.
    pub fn take(&mut self, count: usize) -> Self {
        let removed = Vec::from_iter(self.removed.drain(..count.min(self.removed.len())));
        let count = (count - removed.len()).min(self.placed.len());
        let placed = self.placed.drain(..count).collect();
        Self { removed, placed }
    }
}

/// A part of the next version of the colliders around a client.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColliderNews {
    /// The world time from which the version holds, which is also its name.
    pub version: WorldTime,
    /// The middle one of its nine regions.
    pub middle: Region,
    /// A bit for each region of that [block](Region::block) whose colliders are known.
    pub known: u16,
    /// How regions differ from the version before. One that was not known then counts as empty.
    pub changes: Vec<(Region, ColliderChanges)>,
    /// Whether this part completes the version.
    pub is_last: bool,
}

impl ColliderNews {
    /// How many colliders it removes or places.
    pub fn change_count(&self) -> usize {
        self.changes.iter().map(|(_, changes)| changes.len()).sum()
    }
}

#[cfg(test)]
mod tests {
    use glam::Vec3;
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::session::{MAX_MESSAGE_BYTES, ServerMessage};
    use crate::{Layers, Pose, Position, Solid};

    #[test]
    fn changes_taken_in_parts_turn_any_list_into_any_other_within_its_limit() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let mut list = || {
            let ball = |id| {
                let solid = Solid::sphere(rng.random_range(1..3) as f32);
                let collider = Collider::new(EntityId(id), Pose::default(), solid);
                rng.random_bool(0.5).then_some(collider)
            };
            Vec::from_iter((0..30).filter_map(ball).take(12))
        };
        for _ in 0..200 {
            let (mut held, new) = (list(), list());
            let mut changes = ColliderChanges::between(&held, &new);
            while !changes.is_empty() {
                held = changes.take(3).apply(&held, 12);
            }
            assert_eq!(held, new);
            assert!(ColliderChanges::between(&new, &new).is_empty());
        }
    }

    #[test]
    fn the_largest_news_fits_a_reliable_message() {
        let largest = Collider {
            id: EntityId(u64::MAX),
            position: Position::new(i32::MIN, i32::MIN, i32::MIN),
            solid: Solid::cuboid(Vec3::ONE),
            layers: Layers::ALL,
        };
        let changes = ColliderChanges {
            removed: Vec::new(),
            placed: vec![largest; MAX_NEWS_CHANGES.div_ceil(9)],
        };
        let middle = Region::of(largest.position);
        let news = ColliderNews {
            version: WorldTime(u64::MAX),
            middle,
            known: 511,
            changes: middle.block().map(|it| (it, changes.clone())).into(),
            is_last: true,
        };
        let bytes = postcard::to_stdvec(&ServerMessage::Colliders(Box::new(news))).unwrap();
        assert!(bytes.len() <= MAX_MESSAGE_BYTES, "{}", bytes.len());
    }
}
