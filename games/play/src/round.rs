//! One stay in the world: the connection, and what the player has lately been told.

use std::collections::VecDeque;
use std::time::Duration;

use myriad_client::driver::Connection;
use myriad_client::view::{Effect, View};
use myriad_client::{Client, Notice};
use myriad_proto::fields::Value;
use myriad_proto::glam::Vec3;
use myriad_proto::session::DisconnectReason;
use myriad_proto::{Aim, EntityId, Position, Ray};
use myriad_shooter::{DEATH_EFFECT, SHOT_EFFECT, Shooter, Shot, State};

use crate::feed::{Feed, Kill};
use crate::graph::Graph;
use crate::pilot::Pilot;

const MAX_TRACERS: usize = 512;
/// More than are fired while one's effect is on its way back.
const REMEMBERED_SHOTS: usize = 16;

/// The path of a shot, as far as the level.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tracer {
    pub(crate) at: Duration,
    pub(crate) ray: Ray,
    pub(crate) is_own: bool,
}

/// When each thing that flashes on screen last happened.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Flashes {
    pub(crate) fired: Option<Duration>,
    pub(crate) hit: Option<Duration>,
    pub(crate) killed: Option<Duration>,
    pub(crate) hurt: Option<Duration>,
}

/// One when something happens, falling to zero over `seconds`.
pub(crate) fn fading(happened: Option<Duration>, now: Duration, seconds: f32) -> f32 {
    happened.map_or(0.0, |at| {
        (1.0 - now.saturating_sub(at).as_secs_f32() / seconds).max(0.0)
    })
}

pub(crate) struct Round {
    connection: Connection<Shooter>,
    pub(crate) pilot: Pilot,
    pub(crate) feed: Feed,
    pub(crate) graph: Graph,
    pub(crate) tracers: VecDeque<Tracer>,
    pub(crate) flashes: Flashes,
    pub(crate) ended: Option<DisconnectReason>,
    own_shots: VecDeque<Shot>,
    last_target: EntityId,
    /// The state in the frame before.
    before: Option<State>,
    metres_run: f32,
}

impl Round {
    pub(crate) fn new(connection: Connection<Shooter>, pilot: Pilot) -> Self {
        Self {
            connection,
            pilot,
            feed: Feed::default(),
            graph: Graph::default(),
            tracers: VecDeque::new(),
            flashes: Flashes::default(),
            ended: None,
            own_shots: VecDeque::new(),
            last_target: EntityId(0),
            before: None,
            metres_run: 0.0,
        }
    }

    pub(crate) const fn client(&self) -> &Client<Shooter> {
        self.connection.client()
    }

    pub(crate) fn is_relinking(&self) -> bool {
        self.connection.relinking().is_some()
    }

    /// Runs one frame.
    pub(crate) fn advance(&mut self, now: Duration) {
        while self.ended.is_none() {
            match self.connection.poll() {
                Ok(Some(Notice::Hit(target))) => {
                    (self.flashes.hit, self.last_target) = (Some(now), target);
                }
                Ok(Some(_)) => {}
                Ok(None) => break,
                Err(reason) => self.ended = Some(reason),
            }
        }
        if let Some(shots) = self.connection.frame(|_| self.pilot.input()) {
            self.pilot.taken();
            for shot in shots {
                self.flashes.fired = Some(now);
                self.own_shots.push_front(shot);
                self.own_shots.truncate(REMEMBERED_SHOTS);
                self.trace(now, shot, true);
            }
        }
        while let Some(effect) =
            (self.connection.client_mut().view_mut()).and_then(View::poll_effect)
        {
            self.show(now, &effect);
        }
        if self.client().is_playing() {
            self.compare_state(now);
        }
    }

    fn show(&mut self, now: Duration, effect: &Effect) {
        if effect.kind == DEATH_EFFECT
            && let Some([victim, killer]) = <[EntityId; 2]>::unpack(&effect.payload)
        {
            self.announce(now, killer, victim);
        } else if effect.kind == SHOT_EFFECT
            && let Some(aim) = Aim::unpack(&effect.payload)
        {
            let eye = effect.position;
            let is_echo = |own: &Shot| own.aim == aim && own.eye.relative_to(eye).length() < 0.1;
            if !self.own_shots.iter().any(is_echo) {
                self.trace(now, Shot { eye, aim }, false);
            }
        }
    }

    fn trace(&mut self, at: Duration, shot: Shot, is_own: bool) {
        let ray = self.client().setup().clip(shot.ray());
        self.tracers.push_front(Tracer { at, ray, is_own });
        self.tracers.truncate(MAX_TRACERS);
    }

    fn announce(&mut self, at: Duration, killer: EntityId, victim: EntityId) {
        let me = self.client().player();
        self.feed.add(Kill { at, killer, victim }, me);
    }

    /// Effects may be lost and carry only so far, so the player's own news is read from its state.
    fn compare_state(&mut self, now: Duration) {
        let (state, me) = (*self.client().state(), self.client().player());
        let Some(before) = self.before.replace(state) else {
            return println!("playing as {}", me.0);
        };
        if state.kills > before.kills {
            self.flashes.killed = Some(now);
            self.announce(now, me, self.last_target);
        }
        if state.health < before.health {
            self.flashes.hurt = Some(now);
            if state.health == 0 {
                self.announce(now, state.killer, me);
            }
        }
        if state.lives == before.lives {
            let way = state.body.position.relative_to(before.body.position);
            self.metres_run += way.with_y(0.0).length();
        }
    }

    /// Where the camera is. A dead player's lies on the ground.
    pub(crate) fn eye(&self) -> Position {
        let (feet, state) = (self.client().pose().position, self.client().state());
        let eye = state.body.eye(&myriad_shooter::TUNING);
        feet.offset(match state.health {
            0 => Vec3::Y * 0.4,
            _ => eye.relative_to(state.body.position),
        })
    }

    /// Prints a summary, finishes any recording, and leaves the world.
    pub(crate) fn leave(mut self) -> anyhow::Result<()> {
        let (client, statistics) = (self.client(), self.client().statistics());
        let all = client.view().into_iter().flat_map(View::entities);
        let others = all.filter(|seen| seen.id != client.player()).count();
        println!("metres run      {:.1}", self.metres_run);
        println!("shots           {}", statistics.shots);
        println!("hits confirmed  {}", statistics.hits_confirmed);
        println!("kills           {}", client.state().kills);
        println!("inputs applied  {}", statistics.inputs_applied);
        println!("mispredictions  {}", statistics.mispredictions);
        println!("others in view  {others}");
        println!("frame ms        {:.2}", self.graph.median_frame_ms());
        let closing = self.connection.stop_recording();
        self.connection.leave();
        Ok(closing.map_or(Ok(()), |file| file.wait())?)
    }
}
