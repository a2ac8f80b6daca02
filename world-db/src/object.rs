//! Objects: doors, walls, loot.

use myriad_proto::{Audience, CellId, EntityId, Grid, Layers, Pose, Position, Solid, WorldTime};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::limits::MAX_OBJECT_BYTES;
use crate::mail::RECORD_BYTES;
use crate::query::check_position;
use crate::sweep::Sweep;

/// Passive data with a place and a shape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Object {
    /// Where it is and how it is turned. `stance` is the game's to use.
    pub pose: Pose,
    /// Its shape, which turns with the pose's yaw and pitch.
    pub solid: Solid,
    /// Which queries see it.
    pub layers: Layers,
    /// The game's own data, which its viewers are sent.
    pub payload: Vec<u8>,
    /// When it vanishes by itself.
    pub expires: Option<WorldTime>,
    /// Whether it outlives every server. Only a cluster with storage takes such an object.
    pub durable: bool,
    /// Who is sent it. Queries find it whatever this is.
    pub audience: Audience,
    /// More of the game's data, which no client is sent, such as what a chest holds.
    pub server_data: Vec<u8>,
    /// Whether bodies collide with it, in a game that has them collide with objects.
    pub blocking: bool,
}

impl Object {
    /// A transient object in the default layer, with no payload and no expiry.
    pub fn new(position: Position, solid: Solid) -> Self {
        Self {
            pose: Pose {
                position,
                ..Pose::default()
            },
            solid,
            layers: Layers::DEFAULT,
            payload: Vec::new(),
            expires: None,
            durable: false,
            audience: Audience::Everyone,
            server_data: Vec::new(),
            blocking: false,
        }
    }

    /// In `layers`.
    #[must_use]
    pub fn on(self, layers: Layers) -> Self {
        Self { layers, ..self }
    }

    /// Carrying `payload`.
    #[must_use]
    pub fn with_payload(self, payload: impl Into<Vec<u8>>) -> Self {
        let payload = payload.into();
        Self { payload, ..self }
    }

    /// Carrying `data`, which only servers can read.
    #[must_use]
    pub fn with_server_data(mut self, data: impl Into<Vec<u8>>) -> Self {
        self.server_data = data.into();
        self
    }

    /// Shown to `audience`, and sent to nobody else. A group or an owner is shown it even in
    /// [`Layers::NONE`], where it stops no ray.
    #[must_use]
    pub fn seen_by(self, audience: Audience) -> Self {
        Self { audience, ..self }
    }

    /// Vanishing at `time`.
    #[must_use]
    pub fn expiring(self, time: WorldTime) -> Self {
        let expires = Some(time);
        Self { expires, ..self }
    }

    /// Kept in storage. A write to it is answered, and shown, only once it is committed.
    #[must_use]
    pub fn durable(self) -> Self {
        Self {
            durable: true,
            ..self
        }
    }

    pub(crate) fn data_bytes(&self) -> usize {
        self.payload.len() + self.server_data.len()
    }

    /// The cell that tells viewers of it.
    pub(crate) fn publisher(&self, grid: &Grid) -> CellId {
        (self.audience).publisher(grid.cell_of(self.pose.position), grid)
    }

    /// In the way of bodies. Its id, shape and place are then sent to every player near it.
    #[must_use]
    pub fn blocking(self) -> Self {
        Self {
            blocking: true,
            ..self
        }
    }

    /// The cells that hold a copy: those that it may touch, and its publisher.
    pub(crate) fn cells(&self, grid: &Grid) -> impl Iterator<Item = CellId> + use<> {
        let cells = Sweep::sphere(self.pose.position, self.solid.reach()).cells(grid);
        let mut cells: smallvec::SmallVec<[CellId; 4]> = cells.collect();
        cells.extend(Some(self.publisher(grid)).filter(|cell| !cells.contains(cell)));
        cells.into_iter()
    }

    /// Checks every number and limit.
    pub fn validate(&self) -> Result<(), Error> {
        check_position(self.pose.position)?;
        self.solid.validate()?;
        self.validate_blocking()?;
        Error::check_limit("payload bytes", self.data_bytes(), MAX_OBJECT_BYTES)
    }
}

/// Names one write of an object. It rises with each, and never repeats, even after a delete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Version(pub u64);

/// An object as stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Its id.
    pub id: EntityId,
    /// The write that made it so.
    pub version: Version,
    /// The object.
    pub object: Object,
}

impl Record {
    /// Roughly what it takes to send or to store.
    pub(crate) fn bytes(&self) -> usize {
        RECORD_BYTES + self.object.data_bytes()
    }
}

/// What must be true for a write to happen. Otherwise it fails with [`Error::Conflict`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Condition {
    /// Nothing.
    #[default]
    Always,
    /// The object does not exist.
    Absent,
    /// The object exists and has not been written since this version: compare-and-set.
    Version(Version),
}

impl Condition {
    /// Checks it against an object's `current` version.
    #[doc(hidden)]
    pub fn check(self, current: Option<Version>) -> Result<(), Error> {
        let holds = match self {
            Self::Always => true,
            Self::Absent => current.is_none(),
            Self::Version(version) => current == Some(version),
        };
        holds.then_some(()).ok_or(Error::Conflict { current })
    }
}
