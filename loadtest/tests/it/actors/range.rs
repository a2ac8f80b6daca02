//! A firing range: players who stand where they are told, grenades, and a keeper with a guard.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use myriad_game::prelude::*;

pub(super) const FUSE: Duration = Duration::from_secs(2);
pub(super) const BLAST_METRES: f32 = 8.0;
pub(super) const GUARD_HEALTH: u16 = 200;
pub(super) const CHEST: Vec3 = Vec3::Y;
const STANDING: u8 = 0;
const INTANGIBLE: u8 = 1;

pub(super) const PLACE: u8 = 1;
pub(super) const SHOOT: u8 = 2;
pub(super) const THROW: u8 = 3;

/// Messages, each of one byte.
pub(super) const FLOOD: u8 = 0;
pub(super) const PRANKS: u8 = 1;
pub(super) const TALLY: u8 = 2;
pub(super) const EMBERS: u8 = 3;
pub(super) const BRITTLE: u8 = 4;

pub(super) const TALLIED: EntityId = EntityId::object(1000);

fields! {
    pub(super) struct Input {
        1 => pub(super) order: u8,
        2 => pub(super) at: Position,
    }

    pub(super) struct State {
        1 => pub(super) position: Position,
        2 => pub(super) wounds: u16,
        3 => pub(super) harm: u16,
        4 => pub(super) source: EntityId,
        5 => pub(super) credit: EntityId,
    }

    pub(super) struct Shallow {
        1 => pub(super) health: u16,
    }
}

/// What the server's code saw.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Note {
    Thrown(EntityId),
    Bounced(Position),
    Exploded(Position, Vec<Exposed>),
    /// The keeper of a cell, with a number that it drew when it started, has written that down.
    Kept(CellId, u64, WorldTime),
    GuardHit(EntityId),
    GuardDied(EntityId),
    Refused(usize, ActionError),
    Tallied(Result<Option<u8>, ActionError>),
}

#[derive(Clone, Default)]
pub(super) struct Notes(Arc<Mutex<Vec<Note>>>);

impl Notes {
    fn add(&self, note: Note) {
        self.0.lock().unwrap().push(note);
    }

    pub(super) fn find<T>(&self, pick: impl FnMut(Note) -> Option<T>) -> Vec<T> {
        let notes = self.0.lock().unwrap();
        notes.iter().cloned().filter_map(pick).collect()
    }
}

#[derive(Clone, Default)]
pub(super) struct Range {
    pub(super) notes: Notes,
    pub(super) has_keepers: bool,
    pub(super) keepers_panic_after: Option<Duration>,
}

#[derive(Debug)]
pub(super) enum Action {
    Shoot(Ray),
    Throw(Position, Vec3),
}

impl Game for Range {
    type Input = Input;
    type State = State;
    type Shallow = Shallow;
    type Action = Action;
    type Update = ();
    const NAME: &str = "range";
    const VERSION: u32 = 1;
    const COLLIDES_WITH_OBJECTS: bool = true;

    fn rig(&self) -> Result<Rig, RigError> {
        let body = Hitbox::new("body", Solid::capsule(Vec3::Y * 0.3, Vec3::Y * 1.2, 0.3));
        let head = Hitbox::new("head", Solid::sphere(0.15).at(Vec3::Y * 1.65));
        let standing = Stance::new(Layers::DEFAULT, [body, head]);
        Rig::new([standing, Stance::new(Layers::NONE, [])])
    }

    fn spawn(&self, _: &Level, _: u64) -> State {
        State::default()
    }

    fn step(&self, state: &mut State, input: &Input, step: &mut Step<'_, Action>) {
        let chest = state.position.offset(CHEST);
        let way = input.at.relative_to(chest);
        match input.order {
            PLACE => state.position = input.at,
            SHOOT => _ = step.start(Action::Shoot(Ray::new(chest, way, 100.0).unwrap())),
            THROW => _ = step.start(Action::Throw(chest, way)),
            _ => {}
        }
    }

    fn idle(&self, _: &Input) -> Input {
        Input::default()
    }

    fn pose(&self, state: &State) -> Pose {
        pose(state.position, STANDING)
    }

    fn shallow(&self, _: &State) -> Shallow {
        Shallow::default()
    }

    fn shot(&self, action: &Action) -> Option<Ray> {
        match action {
            Action::Shoot(ray) => Some(*ray),
            Action::Throw(..) => None,
        }
    }

    fn take_damage(&self, state: &mut State, damage: Damage, cause: Cause) -> Injury {
        (state.wounds, state.harm) = (state.wounds + 1, state.harm + damage.amount);
        (state.source, state.credit) = (cause.source, cause.credit);
        Injury::default()
    }

    fn keeper(&self, territory: Territory) -> Option<impl Actor<Self>> {
        self.has_keepers.then_some(Keeper(territory))
    }

    async fn act(&self, world: World<Self>, action: Action) -> Result<(), ActionError> {
        match action {
            Action::Shoot(ray) => shoot(&world, ray).await?,
            Action::Throw(position, velocity) => {
                let notes = self.notes.clone();
                let grenade = Grenade {
                    position,
                    velocity,
                    notes,
                };
                self.notes.add(Note::Thrown(world.spawn(grenade)?));
            }
        }
        Ok(())
    }

    async fn on_message(&self, world: World<Self>, message: Vec<u8>) -> Result<(), ActionError> {
        match message[0] {
            FLOOD => {
                let refusal = (0..).find_map(|n| Some((n, world.spawn(Prank::Hide).err()?)));
                let (spawned, error) = refusal.unwrap();
                self.notes.add(Note::Refused(spawned, error));
            }
            PRANKS => {
                for prank in [Prank::Stand, Prank::Step, Prank::Run, Prank::Damage] {
                    self.notes.add(Note::Thrown(world.spawn(prank)?));
                }
            }
            EMBERS => _ = world.spawn(Ember)?,
            BRITTLE => {
                world.spawn(Brittle { stays: false })?;
                world.spawn(Brittle { stays: true })?;
                let _local = Brittle { stays: true };
                std::future::pending::<()>().await;
            }
            _ => {
                let count = world.modify(TALLIED, |object| {
                    object.payload[0] += 1;
                    object.payload[0]
                });
                self.notes.add(Note::Tallied(count.await));
            }
        }
        Ok(())
    }
}

fn pose(position: Position, stance: u8) -> Pose {
    Pose {
        position,
        stance,
        ..Pose::default()
    }
}

fn damage(amount: u16) -> Damage {
    Damage { amount, kind: 0 }
}

async fn shoot(world: &World<Range>, ray: Ray) -> Result<(), ActionError> {
    if let Some(hit) = world.raycast(ray).await? {
        world.damage(hit.id, damage(10)).await?;
    }
    Ok(())
}

struct Grenade {
    position: Position,
    velocity: Vec3,
    notes: Notes,
}

impl Actor<Range> for Grenade {
    fn step(&mut self, dt: Duration, surroundings: &Surroundings<'_>) {
        self.velocity.y -= 9.81 * dt.as_secs_f32();
        let way = self.velocity * dt.as_secs_f32();
        match surroundings.raycast(self.position, way, way.length() + 0.1) {
            None => self.position = self.position.offset(way),
            Some(hit) => {
                self.velocity = self.velocity.reflect(hit.normal) * 0.6;
                self.notes.add(Note::Bounced(hit.position));
            }
        }
    }

    fn pose(&self) -> Option<Pose> {
        Some(pose(self.position, INTANGIBLE))
    }

    async fn run(world: &World<Range>, me: &Me<Self>) -> Result<(), ActionError> {
        world.sleep(FUSE).await;
        let (center, notes) = me.with(|grenade| (grenade.position, grenade.notes.clone()));
        let caught = world.exposed(center, BLAST_METRES).await?;
        notes.add(Note::Exploded(center, caught.clone()));
        let (bodies, objects): (Vec<&Exposed>, _) =
            (caught.iter()).partition(|one| one.kind == EntityKind::Player);
        let harm = |one: &Exposed| (one.id, damage(100 - (10.0 * one.distance) as u16));
        world.damage_each(bodies.into_iter().map(harm)).await;
        for object in objects {
            (world.modify(object.id, |object| object.payload.push(1))).await?;
        }
        Ok(())
    }
}

/// Where a cell's keeper writes its number.
pub(super) const fn signpost(cell: CellId) -> EntityId {
    EntityId::object(2000 + cell.0 as u64)
}

struct Keeper(Territory);

impl Actor<Range> for Keeper {
    async fn run(world: &World<Range>, me: &Me<Self>) -> Result<(), ActionError> {
        let (game, territory) = (world.setup().game(), me.with(|keeper| keeper.0));
        let (number, started, cell) = (world.random(), world.now(), territory.cell());
        let (low, high) = territory.bounds();
        let post = Position::new(low.x.midpoint(high.x), 0, low.z.midpoint(high.z));
        let mut guard = None;
        loop {
            let lifetime = game.keepers_panic_after.unwrap_or(Duration::MAX);
            assert!(world.now().since(started) < lifetime, "as it was told to");
            if !guard.is_some_and(|guard| world.is_running(guard)) {
                guard = Some(world.spawn(Guard::new(post, game.notes.clone()))?);
            }
            let sign = Object::new(post.offset(Vec3::Y * 20.0), Solid::sphere(0.1));
            let sign = sign.with_payload(number.to_le_bytes());
            if (world.put(signpost(cell), sign, Condition::Always).await).is_ok() {
                game.notes.add(Note::Kept(cell, number, world.now()));
            }
            world.sleep(Duration::from_millis(50)).await;
        }
    }
}

/// Paces 10 m either side of its post, and shoots whoever comes within 3 m.
struct Guard {
    body: Body,
    post: Position,
    controls: Controls,
    health: u16,
    notes: Notes,
}

impl Guard {
    fn new(post: Position, notes: Notes) -> Self {
        Self {
            body: Body::at(post),
            post,
            controls: Controls::default(),
            health: GUARD_HEALTH,
            notes,
        }
    }
}

impl Actor<Range> for Guard {
    fn step(&mut self, dt: Duration, surroundings: &Surroundings<'_>) {
        self.controls.strafe = match self.body.position.z - self.post.z {
            _ if self.health == 0 => 0,
            10_000.. => -Controls::FULL,
            ..-10_000 => Controls::FULL,
            _ if self.controls.strafe == 0 => Controls::FULL,
            _ => self.controls.strafe,
        };
        movement::step(
            &mut self.body,
            &self.controls,
            dt,
            &Tuning::DEFAULT,
            surroundings,
        );
    }

    fn pose(&self) -> Option<Pose> {
        let stance = if self.health > 0 {
            STANDING
        } else {
            INTANGIBLE
        };
        Some(pose(self.body.position, stance))
    }

    fn shallow(&self) -> Shallow {
        let health = self.health;
        Shallow { health }
    }

    fn is_alive(&self) -> bool {
        self.health > 0
    }

    fn take_damage(&mut self, damage: Damage, cause: Cause) -> Injury {
        self.notes.add(Note::GuardHit(cause.credit));
        self.health = self.health.saturating_sub(damage.amount);
        Injury::default()
    }

    async fn run(world: &World<Range>, me: &Me<Self>) -> Result<(), ActionError> {
        loop {
            world.sleep(Duration::from_millis(200)).await;
            let chest = me.with(|guard| guard.body.position.offset(CHEST));
            let near = world.exposed(chest, 3.0).await.unwrap_or_default();
            if let Some(enemy) = near.iter().find(|one| !one.id.is_actor()) {
                let _ = shoot(world, Ray::between(chest, enemy.position.offset(CHEST))).await;
            }
        }
    }

    async fn on_death(world: &World<Range>, me: &Me<Self>) -> Result<(), ActionError> {
        me.until(|guard| guard.body.velocity() == Vec3::ZERO).await;
        let loot = Object::new(me.with(|guard| guard.body.position), Solid::sphere(0.1));
        let id = world.new_id().await;
        world.put(id, loot, Condition::Absent).await?;
        me.with(|guard| guard.notes.add(Note::GuardDied(id)));
        Ok(())
    }
}

/// An actor that stays for good, unless it panics in the method that it is named for.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Prank {
    Hide,
    Stand,
    Step,
    Run,
    Damage,
}

impl Actor<Range> for Prank {
    const STEP_INTERVAL: Duration = Duration::from_millis(50);

    fn step(&mut self, _: Duration, _: &Surroundings<'_>) {
        assert_ne!(*self, Self::Step);
    }

    fn pose(&self) -> Option<Pose> {
        let position = Position::new(10_000, 0, 2000 * (*self as i32 - Self::Damage as i32));
        (*self != Self::Hide).then(|| pose(position, STANDING))
    }

    fn take_damage(&mut self, _: Damage, _: Cause) -> Injury {
        assert_ne!(*self, Self::Damage);
        Injury::default()
    }

    async fn run(_: &World<Range>, me: &Me<Self>) -> Result<(), ActionError> {
        assert_ne!(me.with(|prank| *prank), Self::Run);
        std::future::pending().await
    }
}

/// A fire that never goes out: each ember lights the next.
struct Ember;

impl Actor<Range> for Ember {
    async fn run(world: &World<Range>, _: &Me<Self>) -> Result<(), ActionError> {
        world.sleep(Duration::from_secs(3)).await;
        world.spawn(Self).map(drop)
    }
}

/// Panics when it is dropped. One that stays has another among its locals, and ends in a step.
struct Brittle {
    stays: bool,
}

impl Drop for Brittle {
    fn drop(&mut self) {
        panic!("as it was told to");
    }
}

impl Actor<Range> for Brittle {
    fn step(&mut self, _: Duration, _: &Surroundings<'_>) {
        assert!(!self.stays);
    }

    async fn run(_: &World<Range>, me: &Me<Self>) -> Result<(), ActionError> {
        if me.with(|brittle| brittle.stays) {
            let _local = Self { stays: true };
            std::future::pending::<()>().await;
        }
        Ok(())
    }
}
