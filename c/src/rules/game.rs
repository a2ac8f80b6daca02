//! The `Game` whose functions are C's.

use std::sync::Arc;
use std::time::Duration;

use myriad_game::{ActionError, Actions, Cause, Damage, Game, Injury, Level, Step, World};
use myriad_proto::fields::Value;
use myriad_proto::glam::Vec3;
use myriad_proto::session::MAX_MESSAGE_BYTES;
use myriad_proto::{EntityId, Pose, Position, Ray, Rig, RigError};
use myriad_world_db::{Effect, EntityKind, Hit};

use super::block::{INPUT_BYTES, SHALLOW_BYTES, STATE_BYTES};
use super::check::{Checked, IDENTITY};
use super::{Block, MyriadRules, MyriadShot, MyriadStep};
use crate::Exported;
use crate::event::{MYRIAD_EFFECT_DEATH, MYRIAD_EFFECT_SHOT};
use crate::geometry::MyriadPose;
use crate::memory::Source;
use crate::status::Failure;

type Input = Block<INPUT_BYTES>;
type State = Block<STATE_BYTES>;
type Shallow = Block<SHALLOW_BYTES>;

/// A game over a [`MyriadRules`].
#[derive(Clone, Debug)]
pub struct CGame(pub(super) Arc<Checked>);

/// How server code changes its player.
#[derive(Clone, Copy, Debug)]
pub enum Update {
    Kill(EntityId),
    Spawn(Position),
}

impl CGame {
    /// Checks and copies the rules.
    ///
    /// # Safety
    ///
    /// `rules` is null or has `size` bytes, and what it holds is as its documentation says.
    pub unsafe fn new(rules: *const MyriadRules, size: usize) -> Result<Self, Failure> {
        // SAFETY: the caller promises both.
        let checked = unsafe { Checked::new(Source::new(rules, size, "rules")?.read()?) }?;
        Ok(Self(Arc::new(checked)))
    }

    fn damage_of(&self, shot: &MyriadShot, hit: &Hit) -> Damage {
        let stance = self.0.hitboxes.get(usize::from(hit.pose.stance));
        let hitbox = stance.and_then(|hitboxes| hitboxes.get(usize::from(hit.hitbox)));
        let percent = hitbox.map_or(100, |hitbox| hitbox.damage_percent);
        let amount = u32::from(shot.damage) * u32::from(percent) / 100;
        Damage {
            amount: amount.try_into().unwrap_or(u16::MAX),
            kind: shot.kind,
        }
    }
}

/// Calls one of the rules' functions with `user` and these arguments, if they have it.
macro_rules! call {
    ($game:expr, $function:ident($($argument:expr),*)) => {
        $game.0.rules.$function.map(|function| {
            // SAFETY: every pointer is to a live value, and the blocks have room for the sizes that
            // the rules declare.
            unsafe { function($game.0.rules.user, $($argument),*) }
        })
    };
}

impl Game for CGame {
    type Input = Input;
    type State = State;
    type Shallow = Shallow;
    type Action = MyriadShot;
    type Update = Update;

    const NAME: &'static str = "c";
    const VERSION: u32 = 0;

    fn name_and_version() -> (&'static str, u32) {
        let identity = IDENTITY.get();
        identity.map_or((Self::NAME, Self::VERSION), |identity| {
            (&identity.name, identity.version_with_sizes())
        })
    }

    fn rig(&self) -> Result<Rig, RigError> {
        Ok(self.0.rig.clone())
    }

    fn spawn(&self, level: &Level, random: u64) -> State {
        self.restore(State::ZERO, Some(level), random)
    }

    fn restore(&self, mut saved: State, changed_level: Option<&Level>, random: u64) -> State {
        if let Some(level) = changed_level {
            self.update(&mut saved, Update::Spawn(level.spawn(random)));
        }
        saved
    }

    fn step(&self, state: &mut State, input: &Input, step: &mut Step<'_, MyriadShot>) {
        let (dt_us, level) = (step.dt().subsec_micros(), step.surroundings().level());
        let mut shots = MyriadStep(Actions::new());
        call!(
            self,
            step(state.as_mut_ptr(), input.as_ptr(), dt_us, level, &mut shots)
        );
        for shot in shots.0 {
            step.start(shot);
        }
    }

    fn idle(&self, last: &Input) -> Input {
        let mut input = *last;
        call!(self, idle(input.as_mut_ptr())).map_or(Input::ZERO, |()| input)
    }

    fn pose(&self, state: &State) -> Pose {
        let mut pose = MyriadPose::default();
        call!(self, pose(state.as_ptr(), &mut pose));
        Pose {
            // An offset holds the position within the world's limits.
            position: Position::from(pose.position).offset(Vec3::ZERO),
            ..pose.into()
        }
    }

    fn shallow(&self, state: &State) -> Shallow {
        let mut shallow = Shallow::ZERO;
        call!(self, shallow(state.as_ptr(), shallow.as_mut_ptr()));
        shallow
    }

    fn is_alive(&self, state: &State) -> bool {
        call!(self, is_alive(state.as_ptr())) != Some(0)
    }

    fn shot(&self, shot: &MyriadShot) -> Option<Ray> {
        Some(shot.ray())
    }

    fn take_damage(&self, state: &mut State, damage: Damage, cause: Cause) -> Injury {
        let (was_alive, source) = (self.is_alive(state), cause.source.0);
        let taken = call!(
            self,
            take_damage(state.as_mut_ptr(), damage.amount, damage.kind, source)
        );
        Injury {
            taken: taken.map_or(0, |()| damage.amount),
            fatal: was_alive && !self.is_alive(state),
        }
    }

    fn update(&self, state: &mut State, update: Update) {
        match update {
            Update::Kill(victim) => call!(self, score(state.as_mut_ptr(), victim.0)),
            Update::Spawn(position) => call!(self, spawn(state.as_mut_ptr(), position.into())),
        };
    }

    async fn act(&self, world: World<Self>, shot: MyriadShot) -> Result<(), ActionError> {
        let aim = [shot.aim.yaw.to_le_bytes(), shot.aim.pitch.to_le_bytes()].concat();
        world.effect(Effect::new(shot.origin.into(), MYRIAD_EFFECT_SHOT, aim))?;
        let hit = world.raycast(shot.ray()).await?;
        let Some(hit) = hit.filter(|hit| hit.kind == EntityKind::Player) else {
            return Ok(());
        };
        world.confirm_hit(hit.id);
        if world
            .damage(hit.id, self.damage_of(&shot, &hit))
            .await?
            .fatal
        {
            world.update(Update::Kill(hit.id));
            let ids = [hit.id.0.to_le_bytes(), world.player().0.to_le_bytes()].concat();
            world.effect(Effect::new(hit.pose.position, MYRIAD_EFFECT_DEATH, ids))?;
        }
        Ok(())
    }

    async fn on_message(&self, world: World<Self>, message: Vec<u8>) -> Result<(), ActionError> {
        let mut reply = vec![0; MAX_MESSAGE_BYTES];
        let (player, room) = (world.player().0, reply.len());
        let size = call!(
            self,
            answer(
                player,
                message.as_ptr(),
                message.len(),
                reply.as_mut_ptr(),
                room
            )
        );
        match size.unwrap_or(0).min(room) {
            0 => Ok(()),
            size => world.send(reply[..size].to_vec()),
        }
    }

    async fn on_death(&self, world: World<Self>, _: State) -> Result<(), ActionError> {
        let delay = Duration::from_millis(self.0.rules.respawn_ms.into());
        world.sleep(delay).await;
        world.update(Update::Spawn(world.level().spawn(world.random())));
        Ok(())
    }
}

impl Exported for CGame {
    type CInput = Input;
    type CState = State;
    type CShallow = Shallow;
    type CAction = MyriadShot;

    fn import_input(input: &Input) -> Input {
        *input
    }

    fn export_state(state: &State) -> State {
        *state
    }

    fn export_shallow(shallow: &Shallow) -> Shallow {
        *shallow
    }

    fn export_action(shot: &MyriadShot) -> MyriadShot {
        *shot
    }
}
