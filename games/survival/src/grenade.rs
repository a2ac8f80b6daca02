//! The grenade: an actor, so it goes off whatever becomes of its thrower.

use std::time::Duration;

use myriad_game::prelude::*;

use crate::messages::Outcome;
use crate::{BLAST_EFFECT, Figure, ItemKind, Survival, World, backpack, things};

const FUSE: Duration = Duration::from_millis(2500);
const THROW_METRES_PER_SECOND: f32 = 12.0;
const GRAVITY: Vec3 = Vec3::new(0.0, -9.8, 0.0);
const RADIUS: f32 = 0.1;
/// The share of its speed that it keeps at a bounce.
const BOUNCE: f32 = 0.45;
const BLAST_METRES: f32 = 8.0;
const BLAST_DAMAGE: f32 = 160.0;

struct Grenade {
    position: Position,
    velocity: Vec3,
}

pub(crate) async fn throw(world: &World, gaze: Ray) -> Outcome {
    if let Err(refusal) = backpack::spend(world, |item| item.kind == ItemKind::Grenade).await? {
        return Ok(Err(refusal));
    }
    world.spawn(Grenade {
        position: gaze.origin,
        velocity: gaze.direction * THROW_METRES_PER_SECOND,
    })?;
    Ok(Ok(()))
}

impl Actor<Survival> for Grenade {
    fn step(&mut self, dt: Duration, surroundings: &Surroundings<'_>) {
        if !surroundings.knows(self.position) {
            return;
        }
        self.velocity += GRAVITY * dt.as_secs_f32();
        let stride = self.velocity * dt.as_secs_f32();
        match surroundings.raycast(self.position, stride, stride.length() + RADIUS) {
            Some(hit) => self.velocity = self.velocity.reflect(hit.normal) * BOUNCE,
            None => self.position = self.position.offset(stride),
        }
    }

    fn pose(&self) -> Option<Pose> {
        Some(Figure::Grenade.at(self.position, Aim::default()))
    }

    async fn run(world: &World, me: &Me<Self>) -> Result<(), ActionError> {
        world.sleep(FUSE).await;
        let center = me.with(|grenade| grenade.position);
        world.effect(Effect::new(center, BLAST_EFFECT, []))?;
        let exposed = world.exposed(center, BLAST_METRES).await?;
        let of_kind = |kind| {
            let caught = exposed.iter().filter(move |one| one.kind == kind);
            caught.map(|one| {
                (
                    one.id,
                    (BLAST_DAMAGE * (1.0 - one.distance / BLAST_METRES)) as u16,
                )
            })
        };
        let kind = BLAST_EFFECT;
        let wounds = of_kind(EntityKind::Player).map(|(id, amount)| (id, Damage { amount, kind }));
        world.damage_each(wounds).await;
        let mut outcome = Ok(());
        for (object, amount) in of_kind(EntityKind::Object) {
            outcome = outcome.and(things::batter(world, object, amount).await);
        }
        outcome
    }
}
