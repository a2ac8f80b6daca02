//! Who enters and leaves a region.

use myriad_proto::EntityId;

use crate::Nearby;

/// How the entities in a region differ from when it was last looked at.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Changes {
    /// Those that are new to it, by id. At first, that is all of them.
    pub entered: Vec<Nearby>,
    /// Those that moved out, expired or were removed, by id.
    pub left: Vec<EntityId>,
}

impl Changes {
    /// Whether nobody came or went.
    pub fn is_empty(&self) -> bool {
        self.entered.is_empty() && self.left.is_empty()
    }
}

/// Turns successive answers about one region into [`Changes`]. Subscriptions are built on it, and
/// it gives an embedded store the same.
#[derive(Clone, Debug, Default)]
pub struct Watch {
    inside: Vec<EntityId>,
}

impl Watch {
    /// Takes the entities that are in the region now.
    pub fn update(&mut self, mut found: Vec<Nearby>) -> Changes {
        found.sort_unstable_by_key(|nearby| nearby.id);
        let inside = found.iter().map(|nearby| nearby.id).collect();
        let mut left = std::mem::replace(&mut self.inside, inside);
        found.retain(|nearby| left.binary_search(&nearby.id).is_err());
        left.retain(|id| self.inside.binary_search(id).is_err());
        Changes {
            entered: found,
            left,
        }
    }
}
