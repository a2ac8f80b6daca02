//! The objects: doors, chests and piles. All are durable.

use std::time::Duration;

use myriad_game::prelude::*;

use crate::messages::Outcome;
use crate::{Items, News, Refusal, World, backpack};

/// A hand finds what is in this layer, and a bullet passes through it.
const LOOSE: Layers = Layers(2);
/// Doors are in this layer as well as the default one, so that a ray can look past players for them.
pub(crate) const DOORS: Layers = Layers(4);
const DOOR_STRENGTH: u16 = 300;
const DOOR_HALF_EXTENTS: Vec3 = Vec3::new(0.05, 1.1, 0.75);
const CHEST_HALF_EXTENTS: Vec3 = Vec3::new(0.3, 0.3, 0.5);
const PILE_RADIUS: f32 = 0.4;
const LITTER_LIFETIME: Duration = Duration::from_secs(600);
const QUARTER_TURN: u16 = 0x4000;

fields! {
    /// An object's payload: all that its viewers are told. What it holds is in its server data.
    pub struct Look {
        /// Which [`Thing`] it is.
        1 => thing: u8,
        /// How much more damage a door takes.
        2 => pub strength: u16,
        /// Whether a door has been swung aside.
        3 => pub is_open: bool,
    }
}

/// What an object is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Thing {
    /// It swings about its hinge, and is in the way of bodies, bullets and blasts.
    Door = 1,
    /// It keeps items, unseen.
    Chest,
    /// Items on the ground.
    Pile,
    /// A place that a player has pointed out to its squad.
    Marker,
}

impl Thing {
    /// What the object with this payload is.
    pub fn of(payload: &[u8]) -> Option<Self> {
        let look = Look::from_bytes(payload)?;
        let all = [Self::Door, Self::Chest, Self::Pile, Self::Marker];
        all.into_iter().find(|&thing| thing as u8 == look.thing)
    }

    pub(crate) fn make(self, pose: Pose, solid: Solid) -> Object {
        let look = Look {
            thing: self as u8,
            strength: if self == Self::Door { DOOR_STRENGTH } else { 0 },
            is_open: false,
        };
        let mut object = Object::new(pose.position, solid).with_payload(look.to_bytes());
        object.pose = pose;
        object
    }
}

/// A shut door across the way that `pose` faces. An object turns about its position, so that
/// is the hinge.
pub(crate) fn door(pose: Pose) -> Object {
    let half = DOOR_HALF_EXTENTS;
    let hinge = (pose.position).offset(pose.aim.forward().cross(Vec3::Y) * -half.z);
    let leaf = Solid::cuboid(half).at(half.with_x(0.0));
    let pose = Pose {
        position: hinge,
        ..pose
    };
    let door = Thing::Door.make(pose, leaf);
    door.on(Layers(Layers::DEFAULT.0 | DOORS.0))
        .blocking()
        .durable()
}

pub(crate) fn chest(pose: Pose) -> Object {
    let half = CHEST_HALF_EXTENTS;
    let solid = Solid::cuboid(half).at(Vec3::Y * half.y);
    Thing::Chest.make(pose, solid).blocking().durable()
}

pub(crate) fn pile(position: Position, items: &Items) -> Object {
    let pose = Pose {
        position,
        ..Pose::default()
    };
    let object = Thing::Pile.make(pose, Solid::sphere(PILE_RADIUS));
    object
        .on(LOOSE)
        .with_server_data(items.to_bytes())
        .durable()
}

/// A pile that goes if nobody wants it.
pub(crate) fn litter(position: Position, items: &Items, now: WorldTime) -> Object {
    pile(position, items).expiring(now + LITTER_LIFETIME)
}

pub(crate) async fn interact(world: &World, hand: Ray) -> Outcome {
    let hit = world.raycast(hand).await?;
    let record = match hit.filter(|hit| hit.kind == EntityKind::Object) {
        Some(hit) => world.get(hit.id).await?,
        None => None,
    };
    let Some(Record { id, object, .. }) = record else {
        return Ok(Err(Refusal::OutOfReach));
    };
    match (Thing::of(&object.payload), Items::read(&object.server_data)) {
        (Some(Thing::Door), _) => world.modify(id, swing).await.map(|_| Ok(())),
        (Some(Thing::Pile), _) => backpack::pick_up(world, id).await,
        (Some(Thing::Chest), Ok(items)) => show_contents(world, id, items),
        _ => Ok(Err(Refusal::Unreadable)),
    }
}

pub(crate) fn show_contents(world: &World, chest: EntityId, items: Items) -> Outcome {
    world
        .send(News::Contents { chest, items }.to_bytes())
        .map(Ok)
}

fn swing(door: &mut Object) {
    let yaw = &mut door.pose.aim.yaw;
    Look::edit(&mut door.payload, |look| {
        look.is_open = !look.is_open;
        *yaw = match look.is_open {
            true => yaw.wrapping_add(QUARTER_TURN),
            false => yaw.wrapping_sub(QUARTER_TURN),
        };
    });
}

/// Damages an object, if it is a door. One that has no strength left expires in the same write.
pub(crate) async fn batter(world: &World, id: EntityId, amount: u16) -> Result<(), ActionError> {
    let now = world.now();
    let weaken = |object: &mut Object| {
        if Thing::of(&object.payload) == Some(Thing::Door) {
            Look::edit(&mut object.payload, |look| {
                look.strength = look.strength.saturating_sub(amount);
                object.expires = (look.strength == 0).then_some(now);
            });
        }
    };
    world.modify(id, weaken).await.map(drop)
}
