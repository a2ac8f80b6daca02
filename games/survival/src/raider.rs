//! The NPC. It guards its camp, with the players' own movement and rifle.

use std::time::Duration;

use myriad_game::prelude::*;

use crate::survivor::{FULL_HEALTH, TUNING};
use crate::{Figure, Item, Survival, World, things, weapons};

const SIGHT_METRES: f32 = 20.0;
/// It comes no closer to a player than this, and goes no further from its camp.
const STAND_OFF_METRES: f32 = 6.0;
const LEASH_METRES: f32 = 10.0;
const THINK_INTERVAL: Duration = Duration::from_millis(700);
/// From seeing a player to firing at where it was, so that one who moves is missed.
const AIMING: Duration = Duration::from_millis(300);
const LYING: Duration = Duration::from_secs(2);

pub(crate) struct Raider {
    camp: Position,
    body: Body,
    controls: Controls,
    health: u8,
}

impl Raider {
    pub(crate) fn at(camp: Position) -> Self {
        Self {
            camp,
            body: Body::at(camp),
            controls: Controls::default(),
            health: FULL_HEALTH,
        }
    }

    fn head_for(&mut self, target: Position, near_enough: f32) {
        let way = target.relative_to(self.body.center(&TUNING));
        self.controls.aim = Aim::along(way);
        self.controls.forward = i8::from(way.length() > near_enough) * (Controls::FULL / 2);
    }
}

/// The chest of the nearest player that it can see.
async fn look_out(world: &World, eye: Position) -> Result<Option<Position>, ActionError> {
    let exposed = world.exposed(eye, SIGHT_METRES).await?;
    let player = exposed
        .iter()
        .find(|one| one.kind == EntityKind::Player && !one.id.is_actor());
    Ok(player.map(|player| player.position.offset(Vec3::Y * 0.8)))
}

impl Actor<Survival> for Raider {
    fn step(&mut self, dt: Duration, surroundings: &Surroundings<'_>) {
        if self.health > 0 {
            movement::step(&mut self.body, &self.controls, dt, &TUNING, surroundings);
        }
        // It has walked off a ledge.
        if self.body.position.relative_to(self.camp).y < -SIGHT_METRES {
            self.health = 0;
        }
    }

    fn pose(&self) -> Option<Pose> {
        let figure = if self.health > 0 {
            Figure::Raider
        } else {
            Figure::Fallen
        };
        Some(figure.at(self.body.position, self.controls.aim))
    }

    fn is_alive(&self) -> bool {
        self.health > 0
    }

    fn take_damage(&mut self, damage: Damage, _: Cause) -> Injury {
        weapons::wound(&mut self.health, damage)
    }

    async fn run(world: &World, me: &Me<Self>) -> Result<(), ActionError> {
        let eye = || me.with(|raider| raider.body.eye(&TUNING));
        loop {
            world.sleep(THINK_INTERVAL).await;
            // A cell that does not answer blinds it for a moment, and no more.
            let target = look_out(world, eye()).await.unwrap_or_default();
            me.with(|raider| {
                let is_near_camp =
                    raider.body.position.relative_to(raider.camp).length() < LEASH_METRES;
                match target.filter(|_| is_near_camp) {
                    Some(player) => raider.head_for(player, STAND_OFF_METRES),
                    None => raider.head_for(raider.camp, 2.0),
                }
            });
            if let Some(target) = target {
                world.sleep(AIMING).await;
                let ray = Ray {
                    max_distance: SIGHT_METRES,
                    ..Ray::between(eye(), target)
                };
                let _ = weapons::fire(world, ray).await;
            }
        }
    }

    async fn on_death(world: &World, me: &Me<Self>) -> Result<(), ActionError> {
        let (place, loot) = (
            me.with(|raider| raider.body.position),
            Item::mint_any(world).await,
        );
        let pile = things::litter(place, &loot.into(), world.now());
        world
            .put(world.new_id().await, pile, Condition::Absent)
            .await?;
        world.sleep(LYING).await;
        Ok(())
    }
}
