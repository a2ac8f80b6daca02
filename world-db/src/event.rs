//! Events, which reach one player exactly once, and effects, which viewers see for a moment.

use myriad_proto::{
    Audience, CellId, EntityId, Epoch, EventKey, Grid, Position, ServerId, WorldTime,
};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::limits::{MAX_EFFECT_BYTES, MAX_EVENT_BYTES};
use crate::query::check_position;

/// Damage, or any other message from game code to a player or an actor.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// Events with the same key apply to a target only once.
    pub key: EventKey,
    /// What it means, to the game.
    pub kind: u16,
    /// The game's own data.
    pub payload: Vec<u8>,
}

impl Event {
    /// Checks the payload's size.
    pub fn validate(&self) -> Result<(), Error> {
        Error::check_limit("event bytes", self.payload.len(), MAX_EVENT_BYTES)
    }
}

/// Where an area event's target stood, so that game code can weaken it with distance or cover.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blast {
    /// The middle of the area.
    pub center: Position,
    /// Its radius, in metres.
    pub radius: f32,
    /// Metres from the middle to the target's position.
    pub distance: f32,
}

/// An event that has reached its target's owner, who must pass it through the target's
/// [`EventLedger`](crate::EventLedger): it may arrive more than once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    /// Who it is for.
    pub target: EntityId,
    /// The target's epoch, as the world server knew it.
    pub target_epoch: Epoch,
    /// The event.
    pub event: Event,
    /// Present for an area event.
    pub blast: Option<Blast>,
    /// The server that sent it.
    pub origin: ServerId,
    /// When the caller made the call.
    pub sent: WorldTime,
    /// It must not be applied after this.
    pub deadline: WorldTime,
    /// The way back to the caller.
    pub receipt: Receipt,
}

/// The way back to an event's caller. Only the database reads it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    pub(crate) server: ServerId,
    pub(crate) link: u64,
    pub(crate) call: u64,
    pub(crate) part: u32,
    pub(crate) target: EntityId,
    pub(crate) epoch: Epoch,
}

/// What became of a delivery.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// It has been applied, now or before, and this is the target's reply.
    Applied(Vec<u8>),
    /// It was not applied this time, and may be sent again until its deadline.
    Deferred,
    /// The target is not here, or not in that epoch.
    NoSuchTarget,
}

/// Something brief that viewers nearby are shown, such as a shot. It is neither stored nor resent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Effect {
    /// Where it happens.
    pub position: Position,
    /// What it means, to the game.
    pub kind: u16,
    /// The game's own data.
    pub payload: Vec<u8>,
    /// Who is shown it.
    pub audience: Audience,
}

impl Effect {
    /// An effect for everyone nearby.
    pub fn new(position: Position, kind: u16, payload: impl Into<Vec<u8>>) -> Self {
        Self {
            position,
            kind,
            payload: payload.into(),
            audience: Audience::Everyone,
        }
    }

    /// Shown to `audience`, and sent to nobody else.
    #[must_use]
    pub fn seen_by(self, audience: Audience) -> Self {
        Self { audience, ..self }
    }

    /// The cell that publishes it.
    pub(crate) fn cell(&self, grid: &Grid) -> CellId {
        self.audience.publisher(grid.cell_of(self.position), grid)
    }

    /// Checks the position and the payload's size.
    pub fn validate(&self) -> Result<(), Error> {
        check_position(self.position)?;
        Error::check_limit("effect bytes", self.payload.len(), MAX_EFFECT_BYTES)
    }
}
