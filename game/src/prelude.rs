//! What most of a game's code names: `use myriad_game::prelude::*;`.
//!
//! The rest is under [`proto`](crate::proto) and [`world_db`](crate::world_db), so a game's rules
//! depend on this crate alone.

pub use myriad_proto::fields;
pub use myriad_proto::fields::{Fields, Quantised, Value};
pub use myriad_proto::glam::{DVec3, Vec3};
pub use myriad_proto::{
    Aim, Audience, CellId, EntityId, GroupId, Hitbox, Layers, Pose, Position, Ray, Rig, RigError,
    Solid, Stance, WorldTime,
};
pub use myriad_world_db::{Condition, Effect, EntityKind, Hit, Object, Query, Record};

pub use crate::movement::{self, Body, Controls, Surroundings, Tuning};
pub use crate::{ActionError, Cause, Damage, Game, Injury, Level, Step, World};
pub use crate::{Actor, Exposed, Me, Territory};
