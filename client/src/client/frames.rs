//! What happens each frame: the view moves on, and the player's controls become inputs.

use std::time::Duration;

use myriad_game::{Actions, Game};
use myriad_proto::fields::{FieldAudience, Value};
use myriad_proto::limits::MAX_SHALLOW_BYTES;
use myriad_proto::session::{InputRecord, MAX_DT};
use myriad_proto::token::Seat;
use myriad_proto::{InputNumber, Moment, WorldTime};

use super::Client;
use crate::prediction::Pending;

impl<G: Game> Client<G> {
    /// Begins a frame: fixes the moment that the view shows, and fades corrections.
    pub fn advance(&mut self, now: WorldTime) {
        self.clock.advance(now);
        self.smoothing.fade(now.since(self.frame_time));
        self.frame_time = now;
        if self.view.is_some() {
            let aim = self.pose().aim;
            let mut own = [0; MAX_SHALLOW_BYTES];
            let own = self.pack_own_fields(&mut own);
            self.view.iter_mut().for_each(|view| {
                view.set_own(self.player, own);
                view.set_aim(aim);
                view.advance(now);
            });
        }
        if self.is_recording() {
            self.record_frame(now);
        }
    }

    /// The player's own shallow fields, if the game has any that tiles leave out.
    fn pack_own_fields<'a>(&self, buffer: &'a mut [u8]) -> &'a [u8] {
        if G::Shallow::AUDIENCE == FieldAudience::Everyone || self.seat != Seat::Player {
            return &[];
        }
        self.setup.game().shallow(self.state()).pack(buffer);
        &buffer[..G::Shallow::BYTES]
    }

    /// Offers this frame's controls, and returns the actions that they are predicted to start.
    ///
    /// Frames may come faster than [inputs are made](crate::Options::input_hz). Those in between
    /// only move the drawn player, and return `None`: keep a press that lasts one frame set until
    /// it has been taken. Controls that start an action are always taken at once, so that a shot
    /// is judged by the very frame in which it was fired.
    pub fn input(&mut self, now: WorldTime, input: &G::Input) -> Option<Actions<G::Action>> {
        if self.seat != Seat::Player || !self.is_playing() || self.prediction.room() == 0 {
            return None;
        }
        let uncovered = self
            .input_clock
            .uncovered(now, self.grace, self.cadence.interval())?;
        if !self.cadence.is_due(now) && uncovered < MAX_DT {
            if !self.options.predict {
                return None;
            }
            let mut state = *self.prediction.predicted();
            let around = self.surroundings();
            if (self.setup.step_in(around, &mut state, input, uncovered)).is_empty() {
                self.provisional = Some(state);
                return None;
            }
        }
        self.provisional = None;
        self.cadence.mark(now);
        self.input_clock.cover(now);
        // A long frame becomes several inputs of equal length.
        let micros = uncovered.as_micros() as u64;
        let pieces = micros.div_ceil(MAX_DT.as_micros() as u64);
        let mut actions = Actions::new();
        for _ in 0..pieces.min(self.prediction.room() as u64) {
            let room = actions.remaining_capacity();
            let started = self.make_input(now, input, Duration::from_micros(micros / pieces));
            actions.extend(started.into_iter().take(room));
        }
        Some(actions)
    }

    fn make_input(&mut self, now: WorldTime, input: &G::Input, dt: Duration) -> Actions<G::Action> {
        let mut after = *self.prediction.predicted();
        let actions = if self.options.predict {
            self.setup
                .step_in(self.surroundings(), &mut after, input, dt)
        } else {
            Actions::new()
        };
        let number = InputNumber(self.prediction.numbers().end);
        let seen = self.sight(number, &actions);
        let input = *input;
        let record = InputRecord { dt, seen, input };
        if self.is_recording() {
            self.record_input(number, &record, &after, &actions);
        }
        self.prediction.push(Pending {
            record,
            made_at: now,
            after,
        });
        self.sender.add(now, !actions.is_empty());
        self.statistics.inputs_made += 1;
        actions
    }

    /// Notes what each shot hits on screen, and finds the moment that the input should name.
    fn sight(&mut self, input: InputNumber, actions: &[G::Action]) -> Option<Moment> {
        let view = self.view.as_ref().filter(|_| !actions.is_empty())?;
        let rig = self.setup.rig();
        let around = self.setup.surroundings(self.colliders.newest());
        let mut rays = actions
            .iter()
            .filter_map(|action| self.setup.game().shot(action))
            .map(|ray| around.clip(ray))
            .peekable();
        let moment = rays.peek().map_or_else(
            || view.moment(),
            |ray| view.moment_along(rig, ray, Some(self.player)),
        );
        for ray in rays {
            let hit = view.raycast(rig, &ray, Some(self.player));
            self.shots
                .fire(input, hit.map(|hit| hit.entity.id), &mut self.statistics);
        }
        Some(moment)
    }
}
