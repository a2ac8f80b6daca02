//! A game and a bot that do exactly what a test tells them, with the largest input and state.

use myriad_client::view::View;
use myriad_client::{Client, Notice, Orders, Statistics};
use myriad_game::{ActionError, Cause, Damage, Injury, Level, Step, World};
use myriad_proto::glam::Vec3;
use myriad_proto::{
    EntityId, Hitbox, Layers, Pose, Position, Ray, Rig, RigError, Solid, Stance, fields,
};

use super::*;
use crate::runner::Phase;
use crate::sim::household::player_of;

/// Everyone starts here, high above the level and 10 m from the corner of the four cells.
pub(super) const HOME: Position = Position::new(30_000, 500_000, 30_000);
pub(super) const RADIUS: f32 = 0.3;

pub(super) const SHOOT: u8 = 1;
/// Damages player `target` by `amount`, after `delay_ms`.
pub(super) const STRIKE: u8 = 2;
pub(super) const NEVER_END: u8 = 3;
pub(super) const TELEPORT: u8 = 4;
pub(super) const PANIC: u8 = 5;

fields! {
    pub(super) struct Input {
        1 => pub(super) velocity: [f32; 3],
        2 => pub(super) order: u8,
        3 => pub(super) at: Position,
        4 => pub(super) target: u8,
        5 => pub(super) amount: u16,
        6 => pub(super) delay_ms: u16,
        7 => pub(super) noise: [u8; 70],
    }

    pub(super) struct State {
        1 => pub(super) position: Position,
        2 => pub(super) warp: u8,
        3 => pub(super) wounds: u16,
        4 => pub(super) noise: [u8; 985],
    }

    pub(super) struct Shallow {}
}

pub(super) struct Drill;

impl Game for Drill {
    type Input = Input;
    type State = State;
    type Shallow = Shallow;
    type Action = (Position, Input);
    type Update = ();
    const NAME: &str = "drill";
    const VERSION: u32 = 1;

    fn rig(&self) -> Result<Rig, RigError> {
        Rig::new([Stance::new(
            Layers::DEFAULT,
            [Hitbox::new("ball", Solid::sphere(RADIUS))],
        )])
    }

    fn spawn(&self, _: &Level, _: u64) -> State {
        State {
            position: HOME,
            ..State::default()
        }
    }

    fn step(&self, state: &mut State, input: &Input, step: &mut Step<'_, Self::Action>) {
        match input.order {
            0 => {}
            TELEPORT => (state.position, state.warp) = (input.at, state.warp + 1),
            _ => assert!(step.start((state.position, *input))),
        }
        state.position = state
            .position
            .offset(Vec3::from(input.velocity) * step.dt().as_secs_f32());
        if input.noise != [0; 70] {
            for (byte, noise) in state.noise.iter_mut().zip(input.noise.iter().cycle()) {
                *byte = byte.wrapping_add(*noise);
            }
        }
    }

    /// It sinks, as a body in mid-air would.
    fn idle(&self, last: &Input) -> Input {
        Input {
            velocity: [0.0, last.velocity[1] - last.velocity[0].abs(), 0.0],
            ..Input::default()
        }
    }

    fn pose(&self, state: &State) -> Pose {
        Pose {
            position: state.position,
            warp: state.warp,
            ..Pose::default()
        }
    }

    fn shallow(&self, _: &State) -> Shallow {
        Shallow {}
    }

    fn is_alive(&self, state: &State) -> bool {
        state.wounds < 10_000
    }

    fn shot(&self, (eye, input): &Self::Action) -> Option<Ray> {
        (input.order == SHOOT).then(|| Ray::new(*eye, input.at.relative_to(*eye), 100.0).unwrap())
    }

    fn take_damage(&self, state: &mut State, damage: Damage, _: Cause) -> Injury {
        state.wounds += damage.amount;
        Injury {
            taken: damage.amount,
            fatal: !self.is_alive(state),
        }
    }

    async fn act(&self, world: World<Self>, action: Self::Action) -> Result<(), ActionError> {
        let input = action.1;
        match input.order {
            STRIKE => {
                world.sleep(ms(input.delay_ms.into())).await;
                world
                    .damage(
                        EntityId(input.target.into()),
                        Damage {
                            amount: input.amount,
                            kind: 0,
                        },
                    )
                    .await?;
            }
            NEVER_END => std::future::pending().await,
            PANIC => std::panic::resume_unwind(Box::new("a fault in the game's code")),
            _ => {
                if let Some(hit) = world.raycast(self.shot(&action).unwrap()).await? {
                    world.confirm_hit(hit.id);
                }
            }
        }
        Ok(())
    }

    /// Leaves a wound on the first player, to show that it ran.
    async fn on_leave(&self, world: World<Self>, _: State) -> Result<(), ActionError> {
        if world.player() != player_of(0) {
            world
                .damage(player_of(0), Damage { amount: 1, kind: 0 })
                .await?;
        }
        Ok(())
    }

    async fn on_message(
        &self,
        world: World<Self>,
        mut message: Vec<u8>,
    ) -> Result<(), ActionError> {
        if message.is_empty() {
            std::future::pending::<()>().await;
        }
        message.reverse();
        world.send(message)
    }
}

type Script = Box<dyn FnMut(&Client<Drill>) -> Input + Send>;

pub(super) struct Scripted {
    script: Script,
    pub(super) notices: Vec<Notice>,
}

impl Bot<Drill> for Scripted {
    fn new(_: u64) -> Self {
        Self {
            script: Box::new(|_| Input::default()),
            notices: Vec::new(),
        }
    }

    fn think(&mut self, client: &Client<Drill>, _: &Orders) -> Input {
        (self.script)(client)
    }

    fn notice(&mut self, notice: Notice) {
        self.notices.push(notice);
    }
}

pub(super) type Field = Simulation<Drill, Scripted>;

/// Players who have joined and stand at home. The first two are on different player servers.
pub(super) fn field(load: &Load) -> Field {
    let mut field: Field = simulation(Drill, load, &SimOptions::default());
    field.warm_up().unwrap();
    field.phase = Phase::Measure;
    field
}

pub(super) fn running(metres_per_second: f32) -> Input {
    Input {
        velocity: [metres_per_second, 0.0, 0.0],
        ..Input::default()
    }
}

impl Field {
    pub(super) fn wait(&mut self, millis: u64) {
        self.run(ms(millis)).unwrap();
    }

    pub(super) fn script(
        &mut self,
        index: usize,
        script: impl FnMut(&Client<Drill>) -> Input + Send + 'static,
    ) {
        self.households[index]
            .session
            .as_mut()
            .unwrap()
            .runner
            .bot
            .script = Box::new(script);
    }

    /// Has a player give `input` in its next frame, and then stand still.
    pub(super) fn once(&mut self, index: usize, input: Input) {
        let mut input = Some(input);
        self.script(index, move |_| input.take().unwrap_or_default());
    }

    pub(super) fn client(&self, index: usize) -> &Client<Drill> {
        &self.households[index].session.as_ref().unwrap().client
    }

    pub(super) fn view(&self, index: usize) -> &View {
        self.client(index).view().unwrap()
    }

    pub(super) fn statistics(&self, index: usize) -> Statistics {
        self.client(index).statistics()
    }

    /// A player's state on each server that has one.
    pub(super) fn avatars(&self, index: usize) -> Vec<State> {
        let states = self
            .cluster
            .players
            .iter()
            .flat_map(|server| server.core.states());
        states
            .filter(|(id, _)| *id == player_of(index))
            .map(|(_, state)| *state)
            .collect()
    }

    pub(super) fn avatar(&self, index: usize) -> State {
        let [state] = self.avatars(index)[..] else {
            panic!("a player has one avatar")
        };
        state
    }

    /// Where `viewer` draws `index`.
    pub(super) fn seen(&self, viewer: usize, index: usize) -> Position {
        self.view(viewer)
            .get(player_of(index))
            .unwrap()
            .pose
            .position
    }

    /// How far behind the present `viewer` draws.
    pub(super) fn view_age(&self, viewer: usize) -> Duration {
        self.now()
            .since(self.view(viewer).moment().time(self.load.tick_rate()))
    }
}
