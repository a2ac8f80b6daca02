//! Every way in which an item enters or leaves a backpack.
//!
//! Each is one transfer, so the backpack and the object change together or not at all. The closures
//! work on copies and may run again, so they do nothing else.

use myriad_game::prelude::*;

use crate::messages::Outcome;
use crate::survivor::ARM_METRES;
use crate::things::{self, Thing};
use crate::{Item, ItemKind, Items, Refusal, State, Update, World};

const ROUNDS_IN_A_BOX: u16 = 30;
const BUILDING_METRES: f32 = 2.0;

/// A stash that has never been written is a new player's.
pub(crate) async fn give_first_kit(world: &World) -> Result<(), ActionError> {
    let kit = Item::mint_one_of_each(world).await;
    let give = |stash: &mut Vec<u8>| stash.is_empty().then(|| *stash = kit.to_bytes()).ok_or(());
    world.change_stash(give).await.map(drop)
}

/// Takes an item out of the game.
pub(crate) async fn spend(
    world: &World,
    wanted: impl Fn(&Item) -> bool,
) -> Result<Result<Item, Refusal>, ActionError> {
    (world.change_stash(|stash| Items::edit(stash, |backpack| backpack.take(&wanted)))).await
}

pub(crate) async fn use_item(world: &World, state: &State, id: EntityId) -> Outcome {
    let stash = world.stash().await?;
    let item = Items::read(&stash).and_then(|mut backpack| backpack.take(|item| item.id == id));
    let update = match item.map(|item| item.kind) {
        Ok(ItemKind::Ammunition) => Update::Reload(ROUNDS_IN_A_BOX),
        Ok(ItemKind::Bandage) => Update::Heal,
        // Only the step paces the hands. By orders, a client could throw all that it has at once.
        Ok(ItemKind::Grenade) => return Ok(Err(Refusal::NotByOrder)),
        Ok(ItemKind::Door) => return build(world, state, id, things::door).await,
        Ok(ItemKind::Chest) => return build(world, state, id, things::chest).await,
        Err(refusal) => return Ok(Err(refusal)),
    };
    Ok(spend(world, |item| item.id == id)
        .await?
        .map(|_| world.update(update)))
}

/// The item becomes an object, under the same id, unless a wall or a door is in the way.
async fn build(world: &World, state: &State, id: EntityId, make: fn(Pose) -> Object) -> Outcome {
    let ahead = Ray {
        direction: state.aim.forward(),
        ..state.gaze(BUILDING_METRES)
    };
    if world.setup().clip(ahead).max_distance < BUILDING_METRES
        || world.raycast_on(ahead, things::DOORS).await?.is_some()
    {
        return Ok(Err(Refusal::OutOfReach));
    }
    let pose = Pose {
        position: (state.body.position).offset(state.aim.forward() * BUILDING_METRES),
        aim: Aim {
            pitch: 0,
            ..state.aim
        },
        ..Pose::default()
    };
    let turn_into_object = |stash: &mut Vec<u8>, place: &mut Option<Object>| {
        Items::edit(stash, |backpack| backpack.take(|item| item.id == id))?;
        *place = Some(make(pose));
        Ok(())
    };
    world.transfer(id, turn_into_object).await
}

pub(crate) async fn pick_up(world: &World, pile: EntityId) -> Outcome {
    let take_all = |stash: &mut Vec<u8>, place: &mut Option<Object>| {
        let object = place.as_mut().ok_or(Refusal::NoSuchItem)?;
        let is_bare = Items::edit(&mut object.server_data, |lying| {
            Items::edit(stash, |backpack| backpack.fill_from(lying))?;
            Ok(lying.is_empty())
        })?;
        place.take_if(|_| is_bare);
        Ok(())
    };
    world.transfer(pile, take_all).await
}

pub(crate) async fn drop_item(world: &World, at: Position, id: EntityId) -> Outcome {
    lay_down(world, at, |backpack| {
        Ok(backpack.take(|item| item.id == id)?.into())
    })
    .await
}

/// Leaves all that a dead player carried where it fell. Doing so twice is harmless.
pub(crate) async fn spill(world: &World, at: Position) -> Result<(), ActionError> {
    let everything = |backpack: &mut Items| match backpack.is_empty() {
        true => Err(Refusal::NoSuchItem),
        false => Ok(std::mem::take(backpack)),
    };
    lay_down(world, at, everything).await.map(drop)
}

async fn lay_down(
    world: &World,
    at: Position,
    choose: impl Fn(&mut Items) -> Result<Items, Refusal>,
) -> Outcome {
    let now = world.now();
    let make_pile = |stash: &mut Vec<u8>, place: &mut Option<Object>| {
        *place = Some(things::litter(at, &Items::edit(stash, &choose)?, now));
        Ok(())
    };
    world.transfer(world.new_id().await, make_pile).await
}

/// Which way an item goes, between a backpack and a chest.
#[derive(Clone, Copy)]
pub(crate) enum Way {
    IntoChest,
    OutOfChest,
}

pub(crate) async fn exchange(
    world: &World,
    state: &State,
    (chest, id): (EntityId, EntityId),
    way: Way,
) -> Outcome {
    // A client can name any chest, so the hand has to find it again: in reach, and with no door between.
    let touched = world.raycast(state.gaze(ARM_METRES)).await?;
    if touched.is_none_or(|hit| hit.id != chest) {
        return Ok(Err(Refusal::OutOfReach));
    }
    let hand_over = |stash: &mut Vec<u8>, place: &mut Option<Object>| {
        let is_chest = |object: &&mut Object| Thing::of(&object.payload) == Some(Thing::Chest);
        let contents = &mut place
            .as_mut()
            .filter(is_chest)
            .ok_or(Refusal::OutOfReach)?
            .server_data;
        let (from, to) = match way {
            Way::IntoChest => (stash, &mut *contents),
            Way::OutOfChest => (&mut *contents, stash),
        };
        let item = Items::edit(from, |items| items.take(|item| item.id == id))?;
        Items::edit(to, |items| items.add(item))?;
        Items::read(contents)
    };
    match world.transfer(chest, hand_over).await? {
        Ok(items) => things::show_contents(world, chest, items),
        Err(refusal) => Ok(Err(refusal)),
    }
}
