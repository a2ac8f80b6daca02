//! A game of walking, shooting, teleporting and rolling a ball, among blocking objects.

use std::time::Duration;

use myriad_game::prelude::*;

fields! {
    pub struct Input {
        1 => pub controls: Controls,
        2 => pub fire: bool,
    }

    pub struct State {
        1 => pub body: Body,
        2 => pub warp: u8,
    }

    pub struct Nothing {}
}

/// The message that rolls a ball along +X from X = -2. Any other is a position to teleport to.
pub(super) const ROLL: &[u8] = b"roll";

pub(super) struct Yard;

impl Game for Yard {
    type Input = Input;
    type State = State;
    type Shallow = Nothing;
    type Action = Ray;
    type Update = Position;
    const NAME: &str = "yard";
    const VERSION: u32 = 1;
    const COLLIDES_WITH_OBJECTS: bool = true;

    fn rig(&self) -> Result<Rig, RigError> {
        let body = Solid::capsule(Vec3::Y * 0.4, Vec3::Y * 1.5, 0.4);
        Rig::new([Stance::new(Layers::DEFAULT, [Hitbox::new("body", body)])])
    }

    fn spawn(&self, _: &Level, _: u64) -> State {
        let body = Body::at(Position::new(-3000, 0, 0));
        State { body, warp: 0 }
    }

    fn step(&self, state: &mut State, input: &Input, step: &mut Step<'_, Ray>) {
        let (body, tuning) = (&mut state.body, &Tuning::DEFAULT);
        movement::step(
            body,
            &input.controls,
            step.dt(),
            tuning,
            step.surroundings(),
        );
        if input.fire {
            step.start(
                Ray::new(body.center(tuning), input.controls.aim.direction(), 99.0).unwrap(),
            );
        }
    }

    fn idle(&self, _: &Input) -> Input {
        Input::default()
    }

    fn pose(&self, state: &State) -> Pose {
        Pose {
            position: state.body.position,
            warp: state.warp,
            ..Pose::default()
        }
    }

    fn shallow(&self, _: &State) -> Nothing {
        Nothing {}
    }

    fn shot(&self, ray: &Ray) -> Option<Ray> {
        Some(*ray)
    }

    fn update(&self, state: &mut State, position: Position) {
        (state.body, state.warp) = (Body::at(position), state.warp + 1);
    }

    /// Tells the shooter the id of what it hit, or zero.
    async fn act(&self, world: World<Self>, ray: Ray) -> Result<(), ActionError> {
        let hit = world.raycast(ray).await?;
        if let Some(hit) = hit.filter(|hit| hit.kind == EntityKind::Player) {
            world.confirm_hit(hit.id);
        }
        world.send(hit.map_or(0, |hit| hit.id.0).to_le_bytes().into())
    }

    async fn on_message(&self, world: World<Self>, message: Vec<u8>) -> Result<(), ActionError> {
        match Position::unpack(&message) {
            Some(position) => world.update(position),
            None => _ = world.spawn(Ball(Position::new(-2000, 1000, 0), Vec3::X * 50.0))?,
        }
        Ok(())
    }
}

/// Its position and velocity. It stops 10 cm short of what it meets.
struct Ball(Position, Vec3);

impl Actor<Yard> for Ball {
    async fn run(world: &World<Yard>, _: &Me<Self>) -> Result<(), ActionError> {
        world.sleep(Duration::from_secs(5)).await;
        Ok(())
    }

    fn step(&mut self, dt: Duration, surroundings: &Surroundings<'_>) {
        let way = self.1 * dt.as_secs_f32();
        match surroundings.raycast(self.0, way, way.length()) {
            Some(hit) => *self = Self(hit.position.offset(hit.normal * 0.1), Vec3::ZERO),
            None => self.0 = self.0.offset(way),
        }
    }

    fn pose(&self) -> Option<Pose> {
        Some(Pose {
            position: self.0,
            ..Pose::default()
        })
    }
}
