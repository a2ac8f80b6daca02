//! A bot that does a little of everything: it loots, builds, opens doors, joins squads and fights.

use myriad_client::view::View;
use myriad_client::{Bot, Client, Notice, Orders};
use myriad_game::level::Probe;
use myriad_game::prelude::*;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::survivor::{ARM_METRES, TUNING};
use crate::{Figure, Input, Items, News, Order, State, Survival, Thing};

const SIGHT_METRES: f32 = 40.0;
const GRENADE_METRES: std::ops::Range<f32> = 10.0..16.0;
/// How long its aim rests on a target before it fires.
const REACTION_SECONDS: f32 = 0.3;
const LOOK_AHEAD_METRES: f32 = 1.5;

#[derive(Clone, Copy, Debug)]
enum Plan {
    Roam(Aim),
    Visit(EntityId),
    Fight(EntityId),
}

/// The survival game's bot.
#[derive(Debug)]
pub struct SurvivalBot {
    rng: ChaCha8Rng,
    plan: Plan,
    /// Seconds since the plan was made, and how long it lasts.
    age: f32,
    patience: f32,
    order: Option<Order>,
    /// The last chest that it looked into, and something that is in it.
    chest: Option<(EntityId, Option<EntityId>)>,
}

impl Bot<Survival> for SurvivalBot {
    fn new(seed: u64) -> Self {
        Self {
            rng: ChaCha8Rng::seed_from_u64(seed),
            plan: Plan::Roam(Aim::default()),
            age: 0.0,
            patience: 0.0,
            order: None,
            chest: None,
        }
    }

    fn think(&mut self, client: &Client<Survival>, orders: &Orders) -> Input {
        self.age += orders.dt.as_secs_f32();
        if self.age >= self.patience {
            (self.age, self.patience) = (0.0, self.rng.random_range(1.0..3.0));
            self.plan = self.make_plan(client, orders);
            self.order = orders.may_fire.then(|| self.whim(client)).flatten();
        }
        let mut input = self.follow_plan(client, orders).unwrap_or_else(|| {
            self.patience = 0.0;
            Input::default()
        });
        let (controls, state) = (&mut input.controls, client.state());
        if let Some(motion) = orders.motion {
            let ahead = controls.aim.forward();
            let stick = |axis| (motion.velocity.dot(axis) / TUNING.run_speed * 127.0) as i8;
            (controls.forward, controls.strafe) = (stick(ahead), stick(ahead.cross(Vec3::Y)));
        } else if controls.forward > 0 {
            let ahead = controls.aim.forward() * LOOK_AHEAD_METRES + Vec3::Y;
            let ground = client
                .setup()
                .level()
                .probe(state.body.center(&TUNING).offset(ahead));
            controls.forward *= i8::from(matches!(ground, Probe::Ground(_)));
        }
        input
    }

    fn notice(&mut self, notice: Notice) {
        if let Notice::Message(message) = notice
            && let Some(News::Contents { chest, items }) = News::read(&message)
        {
            self.chest = Some((chest, items.first().map(|item| item.id)));
        }
    }

    fn poll_message(&mut self) -> Option<Vec<u8>> {
        self.order.take().map(Order::to_bytes)
    }
}

/// The middle of someone who is on their feet.
fn mark_on(pose: Pose) -> Option<Position> {
    let is_target = !Figure::Fallen.is(pose) && !Figure::Grenade.is(pose);
    is_target.then(|| pose.position.offset(Vec3::Y * 0.8))
}

fn middle_of(view: &View, object: EntityId) -> Option<Position> {
    let seen = view.object(object)?;
    let (center, ahead) = (seen.appearance.solid.center, seen.pose.aim.forward());
    Some((seen.pose.position).offset(Vec3::Y * center.y + ahead.cross(Vec3::Y) * center.z))
}

impl SurvivalBot {
    fn make_plan(&mut self, client: &Client<Survival>, orders: &Orders) -> Plan {
        let eye = client.state().body.eye(&TUNING);
        let way = orders
            .destination
            .map(|place| place.relative_to(eye).with_y(0.0));
        let heading = way.map_or_else(
            || Aim::from_degrees(self.rng.random_range(0.0..360.0), 0.0),
            Aim::along,
        );
        let Some(view) = client.view().filter(|_| orders.may_fire) else {
            return Plan::Roam(heading);
        };
        let is_in_sight = |place: Position| {
            place.relative_to(eye).length() < SIGHT_METRES
                && !client.setup().level().blocks(eye, place)
        };
        let enemies = view.entities().filter(|seen| {
            seen.id != client.player()
                && mark_on(seen.pose).is_some_and(is_in_sight)
                && view.mates().all(|mate| mate.id != seen.id)
        });
        let things = view.objects().filter(|seen| {
            Thing::of(seen.appearance.payload.unwrap_or_default()) != Some(Thing::Marker)
                && is_in_sight(seen.pose.position.offset(Vec3::Y * 0.3))
        });
        let nearness =
            |id: EntityId, pose: Pose| (pose.position.relative_to(eye).length().to_bits(), id);
        let plan = match self.rng.random_range(0..5) {
            0 | 1 => enemies
                .map(|seen| nearness(seen.id, seen.pose))
                .min()
                .map(|(_, id)| Plan::Fight(id)),
            2 | 3 => things
                .map(|seen| nearness(seen.id, seen.pose))
                .min()
                .map(|(_, id)| Plan::Visit(id)),
            _ => None,
        };
        plan.unwrap_or(Plan::Roam(heading))
    }

    /// `None` once the plan's target is gone.
    fn follow_plan(&self, client: &Client<Survival>, orders: &Orders) -> Option<Input> {
        let (eye, mut input) = (client.state().body.eye(&TUNING), Input::default());
        let is_ready = orders.may_fire && self.age > REACTION_SECONDS;
        let (aim, walks) = match self.plan {
            Plan::Roam(heading) => (orders.motion.map_or(heading, |motion| motion.aim), true),
            Plan::Visit(object) => {
                let way = middle_of(client.view()?, object)?.relative_to(eye);
                let is_there = way.length() < ARM_METRES - 0.5;
                input.interact = is_there && is_ready;
                (Aim::along(way), !is_there)
            }
            Plan::Fight(enemy) => {
                let way = mark_on(client.view()?.get(enemy)?.pose)?.relative_to(eye);
                input.fire = is_ready;
                input.throw = is_ready && self.age < 0.4 && GRENADE_METRES.contains(&way.length());
                (Aim::along(way), false)
            }
        };
        (input.controls.aim, input.controls.forward) = (aim, i8::from(walks) * Controls::FULL);
        Some(input)
    }

    /// Something for its menus to do.
    fn whim(&mut self, client: &Client<Survival>) -> Option<Order> {
        let state: &State = client.state();
        if state.inviter != EntityId::ZERO && state.squad().is_none() {
            return Some(Order::Accept(state.inviter));
        }
        let backpack = Items::read(client.stash()?).ok()?;
        let item = backpack.choose(&mut self.rng).map(|item| item.id);
        match (self.rng.random_range(0..10), self.chest.take()) {
            (0..5, Some((chest, Some(item)))) => Some(Order::Take { chest, item }),
            (_, Some((chest, _))) => Some(Order::Store { chest, item: item? }),
            (0..3, _) => item.map(Order::Use),
            (3, _) => item.map(Order::Drop),
            (4, _) if state.squad().is_some() => Some(Order::Mark),
            (4, _) => {
                let others = client.view()?.entities().map(|seen| seen.id);
                let players = others.filter(|&id| id != client.player() && !id.is_actor());
                players.choose_stable(&mut self.rng).map(Order::Invite)
            }
            _ => None,
        }
    }
}
