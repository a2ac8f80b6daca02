//! What a recording holds.

use std::time::Duration;

use myriad_proto::collider::ColliderNews;
use myriad_proto::fields::Field;
use myriad_proto::session::{Impact, Stretch, Verdict};
use myriad_proto::{EntityId, Grid, InputNumber, Moment, Pose, Ray, TickRate};

use crate::view::Tier;

/// What was played. It comes first in a recording.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Header {
    /// The game's name.
    pub game: String,
    /// The version of its step.
    pub game_version: u32,
    /// The id and the size of each field of its input.
    pub input_fields: Vec<(u16, u16)>,
    /// The same of its deep state.
    pub state_fields: Vec<(u16, u16)>,
    /// The level's digest.
    pub level_digest: u64,
    /// The level's seed, if it is the generated world.
    pub level_seed: Option<u64>,
    /// The world's cells.
    pub grid: Grid,
    /// The world's tick.
    pub tick_rate: TickRate,
    /// Whose recording it is.
    pub player: EntityId,
    /// The world time at its start, in microseconds since the Unix epoch.
    pub started_micros: u64,
}

/// A list of fields, as a [`Header`] states it.
pub(super) fn layout(fields: &[Field]) -> Vec<(u16, u16)> {
    let each = fields.iter().map(|field| (field.id, field.bytes as u16));
    each.collect()
}

/// One thing that happened.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Record {
    /// The player made an input.
    Input(Input),
    /// The server applied inputs, or changed the state.
    Stretch(Stretch),
    /// The screen showed these players.
    Snapshot(Snapshot),
    /// The player fired.
    Shot(Shot),
    /// The server judged a shot.
    Verdict(Verdict),
    /// The game's server code confirmed that an input hit this target.
    Hit(InputNumber, EntityId),
    /// A game message of this many bytes came. Its content is the studio's, and may be secret.
    Message(u32),
    /// The player went on over another connection, whose input numbers start again.
    Relinked,
    /// This many records were dropped, because they were not written out in time.
    Gap(u64),
    /// The recording was stopped.
    End,
    /// The colliders changed, for the inputs that follow. After a gap or a new connection, they
    /// start from nothing.
    Colliders(ColliderNews),
}

/// One input.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Input {
    /// Its number on its connection.
    pub number: InputNumber,
    /// The time that it covers.
    pub dt: Duration,
    /// The game's input, packed.
    pub packed: Vec<u8>,
    /// The checksum of the state that the client first predicted from it, if it predicts.
    pub predicted: Option<u32>,
}

/// One frame of the screen.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Snapshot {
    /// The player's predicted pose. A spectator has none.
    pub own: Option<Pose>,
    /// The nearest others, nearest first.
    pub others: Vec<Drawn>,
}

/// A player or an actor, as it was drawn.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Drawn {
    /// Its id.
    pub id: EntityId,
    /// Its pose.
    pub pose: Pose,
    /// The tier that it came from.
    pub tier: Tier,
    /// Whether it was [gliding](crate::view::Entity::gliding).
    pub gliding: bool,
    /// Its shallow fields, packed.
    pub fields: Vec<u8>,
}

/// A shot, as the shooter saw it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Shot {
    /// The input that fired.
    pub input: InputNumber,
    /// The ray, ending at the level or at a collider.
    pub ray: Ray,
    /// The moment that the input named. A client without a view names none.
    pub named: Option<Moment>,
    /// Whom the ray hit on the screen.
    pub hit: Option<Impact>,
    /// Those drawn closest to the ray, closest first, each with the moment that it was drawn at.
    pub nearby: Vec<(Drawn, Moment)>,
}
