//! Damage: the one event whose form the engine knows.

use myriad_proto::fields::Value;
use myriad_proto::{EntityId, fields};
use myriad_world_db::{Blast, Delivery};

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
    /// Who sent it: a player or an actor.
    pub source: EntityId,
    /// Who is to answer for it. For damage by an actor that descends from a player, such as a
    /// grenade, that is the player. Otherwise it is the source.
    pub credit: EntityId,
    /// For an area event, where the target stood in the area.
    pub blast: Option<Blast>,
}

impl Cause {
    /// An event from `source`.
    pub const fn new(source: EntityId, blast: Option<Blast>) -> Self {
        Self {
            source,
            credit: source,
            blast,
        }
    }

    /// Where a delivery came from, and its damage if it is that. The id of an actor's owner
    /// follows the damage in its payload.
    #[doc(hidden)]
    pub fn of(delivery: &Delivery) -> (Self, Option<Damage>) {
        let event = &delivery.event;
        let mut cause = Self::new(event.key.caller, delivery.blast);
        let parts = (event.payload).split_at_checked(Damage::BYTES);
        let damage = parts
            .filter(|_| event.kind == DAMAGE_EVENT)
            .and_then(|(damage, owner)| {
                if !owner.is_empty() {
                    cause.credit = EntityId(u64::from_le_bytes(owner.try_into().ok()?));
                }
                Damage::unpack(damage)
            });
        (cause, damage)
    }
}
