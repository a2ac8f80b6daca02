//! What a server tells a client that [asks for an audit](super::Status::audit): the result of each
//! input, each change from outside, and how each shot was judged.

use serde::{Deserialize, Serialize};

use crate::fields::Value;
use crate::limits::MAX_DEEP_BYTES;
use crate::{EntityId, InputNumber, Moment, Pose, Ray, WorldTime};

/// The CRC-32 of the first `bytes` of a packed deep state: the fields that both ends have.
/// Recordings store it, so it can never change.
pub fn state_checksum<S: Value>(state: &S, bytes: usize) -> u32 {
    let mut packed = [0; MAX_DEEP_BYTES];
    state.pack(&mut packed);
    crc32fast::hash(&packed[..bytes.min(S::BYTES)])
}

/// A state of the server's, and the consecutive inputs that it then applied with nothing between.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stretch {
    /// What led to the state.
    pub origin: Origin,
    /// The packed deep state, as far as both ends have its fields.
    pub state: Vec<u8>,
    /// The first input. It means nothing if there are no checksums.
    pub first: InputNumber,
    /// The [`state_checksum`] after each input.
    pub checksums: Vec<u32>,
}

/// What led to the state that begins a [`Stretch`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    /// The audit began.
    Start,
    /// Nothing: it is the state in which the stretch before ended.
    Continued,
    /// Damage from this source.
    Damage(EntityId),
    /// One of the game's own events, with its source and its kind.
    Event(EntityId, u16),
    /// The game's server code, as for a respawn.
    Update,
    /// Steps that the server made for a silent client.
    Idle,
    /// No change of state. The inputs named colliders that were too old, and were stepped against
    /// this version.
    Colliders(WorldTime),
}

/// How a server judged a shot.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// The input that fired.
    pub input: InputNumber,
    /// The moment that it rewound to.
    pub moment: Moment,
    /// The ray that it cast, ending at the level.
    pub ray: Ray,
    /// What it found.
    pub finding: Finding,
}

/// What a server's ray found.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Finding {
    /// Nothing.
    Miss,
    /// A player or an actor.
    Player(Impact),
    /// An object, so many metres along the ray. It may be one that the shooter must not know of.
    Object(f32),
    /// The world database refused, or did not answer.
    Failed,
}

/// Where a ray met an entity.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Impact {
    /// The entity.
    pub id: EntityId,
    /// Its pose.
    pub pose: Pose,
    /// The hitbox's place in the pose's stance.
    pub hitbox: u8,
    /// Metres along the ray.
    pub distance: f32,
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_checksum_is_the_standard_crc_32() {
        assert_eq!(super::state_checksum(b"1234567890", 9), 0xcbf4_3926);
    }
}
