//! Damage: the one event whose form the engine knows.

use myriad_proto::{EntityId, fields};
use myriad_world_db::Blast;

/// The event kind of damage. A game's own events have any other.
pub const DAMAGE_EVENT: u16 = 0;

fields! {
    /// Harm on its way to a player.
    pub struct Damage {
        /// How much, in the game's own unit.
        1 => pub amount: u16,
        /// What sort, such as the weapon, in the game's own numbering.
        2 => pub kind: u16,
    }

    /// What damage did.
    pub struct Injury {
        /// How much was taken, after armour and the like.
        1 => pub taken: u16,
        /// Whether this was the damage that killed.
        2 => pub fatal: bool,
    }
}

/// Where an event came from.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cause {
    /// Who sent it.
    pub source: EntityId,
    /// For an area event, where the target stood in the area.
    pub blast: Option<Blast>,
}

impl Cause {
    /// An event from `source`.
    pub const fn new(source: EntityId, blast: Option<Blast>) -> Self {
        Self { source, blast }
    }
}
