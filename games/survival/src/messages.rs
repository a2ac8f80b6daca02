//! What a client's menus ask for, and what they are told. Any bytes may arrive.

use myriad_game::prelude::*;
use serde::{Deserialize, Serialize};

use crate::backpack::{self, Way};
use crate::{Items, Update, World, squad};

/// The engine's failure, or else the game's own yes or no.
pub(crate) type Outcome = Result<Result<(), Refusal>, ActionError>;

/// A reliable message from a client. Items are named by id, so a repeated order is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    /// Use this item, or build it.
    Use(EntityId),
    /// Leave this item on the ground.
    Drop(EntityId),
    /// Put an item into the chest that the player is looking at.
    Store {
        /// That chest.
        chest: EntityId,
        /// The item.
        item: EntityId,
    },
    /// Take an item from it.
    Take {
        /// That chest.
        chest: EntityId,
        /// The item.
        item: EntityId,
    },
    /// Invite this player to the squad, and start one if need be.
    Invite(EntityId),
    /// Accept this player's invitation.
    Accept(EntityId),
    /// Leave the squad.
    Desert,
    /// Show the squad where the player is looking.
    Mark,
}

/// A reliable message to a client. Its backpack comes by itself, as its stash.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum News {
    /// What a chest holds.
    Contents {
        /// The chest.
        chest: EntityId,
        /// Its items.
        items: Items,
    },
    /// Why something was not done.
    Refused(Refusal),
}

/// Why the game says no.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[expect(missing_docs, reason = "each message says it")]
pub enum Refusal {
    #[error("the dead can do nothing")]
    Dead,
    #[error("that item is not there")]
    NoSuchItem,
    #[error("there is no room for more than {} items", Items::MAX)]
    Full,
    #[error("it is out of reach")]
    OutOfReach,
    #[error("that player is not in the world")]
    NoSuchPlayer,
    #[error("you are in no squad")]
    NoSquad,
    #[error("that is from a later version of the game")]
    Unreadable,
    #[error("a grenade is thrown with its key")]
    NotByOrder,
}

impl Order {
    /// Its form as a message.
    pub fn to_bytes(self) -> Vec<u8> {
        postcard::to_stdvec(&self).expect("a Vec has room")
    }
}

impl News {
    /// Reads a message. `None` for one that this version does not know.
    pub fn read(message: &[u8]) -> Option<Self> {
        postcard::from_bytes(message).ok()
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("a Vec has room")
    }
}

pub(crate) async fn obey(world: &World, message: &[u8]) -> Outcome {
    let Ok(order) = postcard::from_bytes(message) else {
        return Ok(Err(Refusal::Unreadable));
    };
    let Some(state) = world.state().await.filter(|state| state.health > 0) else {
        return Ok(Err(Refusal::Dead));
    };
    let exchange = |ids, way| backpack::exchange(world, &state, ids, way);
    let update = match order {
        Order::Use(item) => return backpack::use_item(world, &state, item).await,
        Order::Drop(item) => return backpack::drop_item(world, state.body.position, item).await,
        Order::Store { chest, item } => return exchange((chest, item), Way::IntoChest).await,
        Order::Take { chest, item } => return exchange((chest, item), Way::OutOfChest).await,
        Order::Invite(player) => return squad::invite(world, player).await,
        Order::Mark => return squad::mark(world, &state).await,
        Order::Accept(inviter) => Update::Accept(inviter),
        Order::Desert => Update::Desert,
    };
    world.update(update);
    Ok(Ok(()))
}

/// Tells the client of a refusal.
pub(crate) fn report(world: &World, outcome: Result<(), Refusal>) -> Result<(), ActionError> {
    outcome.or_else(|refusal| world.send(News::Refused(refusal).to_bytes()))
}
