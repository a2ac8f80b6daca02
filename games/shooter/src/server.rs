//! The game's server-side code. Each function runs beside its player's movement, never in its way.

use std::time::Duration;

use myriad_game::{ActionError, Damage, World};
use myriad_proto::Position;
use myriad_proto::fields::Value;
use myriad_world_db::{Effect, EntityKind};

use crate::player::{FIRE_INTERVAL_MICROS, MAGAZINE, RANGE_METRES, RELOAD_MICROS};
use crate::{Shooter, Shot, State, hitboxes};

/// The effect of a shot, at the eye. Its payload is the packed aim.
pub const SHOT_EFFECT: u16 = 1;
/// The effect of a death. Its payload is the victim's id and the killer's, packed.
pub const DEATH_EFFECT: u16 = 2;

const BODY_DAMAGE: u16 = 25;
const HEAD_DAMAGE: u16 = 50;
const RESPAWN_DELAY: Duration = Duration::from_secs(2);

/// How server code changes its player.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    /// It has killed someone.
    Kill,
    /// It comes back to life here.
    Respawn(Position),
}

pub(crate) async fn fire(world: &World<Shooter>, shot: Shot) -> Result<(), ActionError> {
    world.effect(Effect::new(shot.eye, SHOT_EFFECT, shot.aim.to_bytes()))?;
    let Some(hit) = world
        .raycast(shot.ray())
        .await?
        .filter(|hit| hit.kind == EntityKind::Player)
    else {
        return Ok(());
    };
    world.confirm_hit(hit.id);
    let part = world.setup().rig().hitbox_name(hit.pose.stance, hit.hitbox);
    let amount = if part == Some(hitboxes::HEAD) {
        HEAD_DAMAGE
    } else {
        BODY_DAMAGE
    };
    if world
        .damage(hit.id, Damage { amount, kind: 0 })
        .await?
        .fatal
    {
        world.update(Update::Kill);
    }
    Ok(())
}

pub(crate) async fn die(world: &World<Shooter>, state: &State) -> Result<(), ActionError> {
    let shown = world.effect(Effect::new(
        state.body.position,
        DEATH_EFFECT,
        [world.player(), state.killer].to_bytes(),
    ));
    respawn(world).await;
    shown
}

pub(crate) async fn respawn(world: &World<Shooter>) {
    world.sleep(RESPAWN_DELAY).await;
    world.update(Update::Respawn(world.level().spawn(world.random())));
}

/// The rule book, as TOML, for a client's menus.
pub(crate) fn weapon_table() -> String {
    format!(
        "[rifle]\nbody_damage = {BODY_DAMAGE}\nhead_damage = {HEAD_DAMAGE}\nmagazine = {MAGAZINE}\n\
         fire_interval_ms = {}\nreload_ms = {}\nrange_metres = {RANGE_METRES}\n",
        FIRE_INTERVAL_MICROS / 1000,
        RELOAD_MICROS / 1000,
    )
}
