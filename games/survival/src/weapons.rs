//! The rifle, and what damage does to the living.

use myriad_game::prelude::*;

use crate::{World, things};

/// The effect of a shot, at the eye. Its payload is the packed aim.
pub const SHOT_EFFECT: u16 = 1;
/// The effect of a grenade going off.
pub const BLAST_EFFECT: u16 = 2;

pub(crate) const RANGE_METRES: f32 = 300.0;
const BULLET: Damage = Damage {
    amount: 25,
    kind: SHOT_EFFECT,
};

/// Players and raiders both shoot with this.
pub(crate) async fn fire(world: &World, ray: Ray) -> Result<(), ActionError> {
    let aim = Aim::along(ray.direction);
    world.effect(Effect::new(ray.origin, SHOT_EFFECT, aim.to_bytes()))?;
    match world.raycast_on(ray, Layers::DEFAULT).await? {
        Some(hit) if hit.kind == EntityKind::Object => {
            things::batter(world, hit.id, BULLET.amount).await
        }
        Some(hit) => {
            world.confirm_hit(hit.id);
            world.damage(hit.id, BULLET).await.map(drop)
        }
        None => Ok(()),
    }
}

pub(crate) fn wound(health: &mut u8, damage: Damage) -> Injury {
    let taken = damage.amount.min((*health).into());
    *health -= taken as u8;
    let fatal = taken > 0 && *health == 0;
    Injury { taken, fatal }
}
