//! What comes back.

use myriad_proto::{EntityId, Layers, Pose, Position, Rig, Solid, WorldTime};
use serde::{Deserialize, Serialize};

use crate::{Error, Record, Version};

/// The two sorts of entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum EntityKind {
    /// A player or an actor: it has an owner, publishes states and takes events.
    Player,
    /// Passive data, which anyone may write.
    Object,
}

/// Where a ray met an entity.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hit {
    /// Who was hit.
    pub id: EntityId,
    /// What it is.
    pub kind: EntityKind,
    /// Metres along the ray; zero if the ray began inside.
    pub distance: f32,
    /// The hitbox's place in the pose's stance. Zero for an object.
    pub hitbox: u8,
    /// The entity's pose at the moment asked about.
    pub pose: Pose,
}

impl Hit {
    /// What the game calls the part that was hit, such as "head". An object has no parts.
    pub fn hitbox_name<'a>(&self, rig: &'a Rig) -> Option<&'a str> {
        let name = rig.hitbox_name(self.pose.stance, self.hitbox);
        name.filter(|_| self.kind == EntityKind::Player)
    }
}

/// An entity in a region.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Nearby {
    /// Which one.
    pub id: EntityId,
    /// What it is.
    pub kind: EntityKind,
    /// Where it was.
    pub position: Position,
    /// Metres from the region's centre to that position.
    pub distance: f32,
}

/// Where an entity is, and what shape it has.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Outline {
    /// Which one.
    pub id: EntityId,
    /// Where it was.
    pub pose: Pose,
    /// An object's shape. A player's or an actor's follows from its pose and the game's rig.
    pub solid: Option<Solid>,
    /// Whether it is an object that bodies collide with.
    pub blocking: bool,
}

/// One entity at one moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EntityState {
    /// What it is.
    pub kind: EntityKind,
    /// Where it was.
    pub pose: Pose,
    /// Its layers.
    pub layers: Layers,
    /// A player's packed shallow fields, or an object's payload.
    pub data: Vec<u8>,
}

/// The answer to a [`Request`](crate::Request), whose documentation names the variant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Answer {
    /// The first hit, if there was one.
    Hit(Option<Hit>),
    /// Every hit, nearest first.
    Hits(Vec<Hit>),
    /// The first hit of each ray, in the rays' order.
    EachHit(Vec<Option<Hit>>),
    /// Entities, nearest first.
    Entities(Vec<Nearby>),
    /// Shapes, by id.
    #[doc(hidden)]
    #[doc(hidden)]
    Outlines(Vec<Outline>),
    /// The entity, if it existed then.
    Entity(Option<EntityState>),
    /// The entity's pose at each tick in which it existed, oldest first.
    Track(Vec<(WorldTime, Pose)>),
    /// The object that was read, or that was deleted.
    Object(Option<Record>),
    /// The version that a put made.
    Written(Version),
    /// What an event's target replied.
    Outcome(Vec<u8>),
    /// What became of an area event at each player in the area, by id.
    Outcomes(Vec<(EntityId, Result<Vec<u8>, Error>)>),
    /// A stash that was opened.
    #[doc(hidden)]
    Stash(myriad_proto::stash::Stash),
}

macro_rules! accessors {
    ($($name:ident: $variant:ident($inner:ty)),* $(,)?) => {
        impl Answer {$(
            #[doc = concat!("The contents of [`Answer::", stringify!($variant), "`].")]
            ///
            /// # Errors
            /// If the request was of a kind that is answered with another variant.
            pub fn $name(self) -> Result<$inner, Error> {
                match self {
                    Self::$variant(inner) => Ok(inner),
                    _ => Err(Error::Invalid(
                        concat!("this request's answer is not `", stringify!($variant), "`").into(),
                    )),
                }
            }
        )*}
    };
}

accessors! {
    into_hit: Hit(Option<Hit>),
    into_hits: Hits(Vec<Hit>),
    into_each_hit: EachHit(Vec<Option<Hit>>),
    into_entities: Entities(Vec<Nearby>),
    into_entity: Entity(Option<EntityState>),
    into_track: Track(Vec<(WorldTime, Pose)>),
    into_object: Object(Option<Record>),
    into_version: Written(Version),
    into_outcome: Outcome(Vec<u8>),
    into_outcomes: Outcomes(Vec<(EntityId, Result<Vec<u8>, Error>)>),
}
