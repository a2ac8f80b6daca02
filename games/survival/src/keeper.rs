//! Each cell's keeper, which restocks its loot and runs its raider.

use std::time::Duration;

use myriad_game::prelude::*;

use crate::raider::Raider;
use crate::{Item, Survival, World, things};

const PILES_PER_CELL: u64 = 8;
const RESTOCK_INTERVAL: Duration = Duration::from_secs(20);

pub(crate) struct Keeper(pub(crate) Territory);

impl Actor<Survival> for Keeper {
    async fn run(world: &World, me: &Me<Self>) -> Result<(), ActionError> {
        let (territory, mut raider) = (me.with(|keeper| keeper.0), None);
        // To fail would take the raider away, so whatever goes wrong is left to the next round.
        loop {
            for slot in 0..PILES_PER_CELL {
                restock(world, territory, slot).await;
            }
            if !world.setup().game().is_peaceful
                && raider.is_none_or(|raider| !world.is_running(raider))
                && let Some(camp) = territory.spawn_point(world.level(), world.random())
            {
                raider = world.spawn(Raider::at(camp)).ok();
            }
            world.sleep(RESTOCK_INTERVAL).await;
        }
    }
}

/// A slot's pile has the same id whichever keeper lays it, so a new keeper adds none to those there.
async fn restock(world: &World, territory: Territory, slot: u64) {
    let id = EntityId::object(u64::from(territory.cell().0) * PILES_PER_CELL + slot);
    let Some(place) = territory.spawn_point(world.level(), world.random()) else {
        return;
    };
    let pile = things::pile(place, &Item::mint_any(world).await.into());
    let _ = world.put(id, pile, Condition::Absent).await;
}
