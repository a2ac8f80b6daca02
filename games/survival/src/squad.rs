//! Squads. A squad's id never comes from a client: only a member's invitation carries it.

use std::time::Duration;

use myriad_game::prelude::*;
use myriad_game::world_db::Error;

use crate::messages::Outcome;
use crate::weapons::RANGE_METRES;
use crate::{Refusal, State, Thing, Update, World};

const INVITATION: u16 = 1;
const MARKER_LIFETIME: Duration = Duration::from_secs(10);
/// Markers are numbered from here by their players' ids, above the keepers' piles.
const MARKERS: u64 = 1 << 60;

pub(crate) async fn invite(world: &World, player: EntityId) -> Outcome {
    world.update(Update::Found(GroupId(world.new_id().await.0)));
    let Some(squad) = world.state().await.and_then(|state| state.squad()) else {
        return Ok(Err(Refusal::NoSquad));
    };
    match world.event(player, INVITATION, squad.to_bytes()).await {
        Err(ActionError::Database(Error::NoSuchTarget(_))) => Ok(Err(Refusal::NoSuchPlayer)),
        sent => sent.map(|_| Ok(())),
    }
}

pub(crate) fn take_event(state: &mut State, kind: u16, payload: &[u8], cause: Cause) {
    if let Some(squad) = GroupId::unpack(payload).filter(|_| kind == INVITATION) {
        (state.inviter, state.invitation) = (cause.source, squad);
    }
}

/// Shows the squad, and nobody else, where the player is looking. Each player has one marker.
pub(crate) async fn mark(world: &World, state: &State) -> Outcome {
    let Some(squad) = state.squad() else {
        return Ok(Err(Refusal::NoSquad));
    };
    let gaze = world.setup().clip(state.gaze(RANGE_METRES));
    let pose = Pose {
        position: gaze.at(gaze.max_distance),
        ..Pose::default()
    };
    let marker = Thing::Marker
        .make(pose, Solid::sphere(0.5))
        .on(Layers::NONE);
    let marker = marker
        .seen_by(Audience::Group(squad))
        .expiring(world.now() + MARKER_LIFETIME);
    let id = EntityId::object(MARKERS | world.player().0);
    world
        .put(id, marker, Condition::Always)
        .await
        .map(|_| Ok(()))
}
