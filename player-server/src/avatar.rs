//! A player in the world. It needs no client: without one, the server steps it on a timer.

use std::rc::Rc;
use std::time::Duration;

use myriad_game::host::{Caller, Work};
use myriad_game::{Cause, Colliders, DAMAGE_EVENT, Game, Injury, Setup};
use myriad_proto::fields::Value;
use myriad_proto::glam::Vec3;
use myriad_proto::limits::{MAX_EVENT_BYTES, MAX_SHALLOW_BYTES};
use myriad_proto::session::{InputRecord, Origin, RewindWindow, RoundTrip};
use myriad_proto::{Epoch, InputNumber, Moment, Pose, WorldTime};
use myriad_world_db::{Delivery, EventLedger, Outcome, Presence, When};

use crate::Entry;
use crate::audit::Audit;
use crate::mirror::{Mirror, WindowId};
use crate::record::{self, Notes, Record, UnknownFields};
use crate::stamp::Stamper;
use crate::time_budget::TimeBudget;
use crate::worker::{Exit, Services};

/// The `dt` of the steps that the server makes itself.
pub(crate) const IDLE_STEP: Duration = Duration::from_millis(20);

/// A player who arrives later than this gave up its move, and comes back as from any save.
const LONGEST_MOVE: Duration = Duration::from_secs(30);

pub(crate) struct Avatar<G: Game> {
    pub(crate) state: G::State,
    /// As last published.
    pub(crate) pose: Pose,
    /// Over the last step, in metres a second.
    pub(crate) velocity: Vec3,
    last_input: G::Input,
    pub(crate) budget: TimeBudget,
    pub(crate) stamper: Stamper,
    presence: Presence,
    pub(crate) window: WindowId,
    /// Rises with each change that the player's client could not have predicted.
    pub(crate) revision: u8,
    /// Whether the server is stepping it.
    pub(crate) unattended: bool,
    alive: bool,
    caller: Rc<Caller>,
    /// The ledger goes wherever the state does, so events for any epoch since this one are safe to
    /// apply.
    first_epoch: Epoch,
    ledger: EventLedger,
    unknown_fields: UnknownFields,
    /// Only while its client records.
    pub(crate) audit: Option<Box<Audit>>,
}

impl<G: Game> Avatar<G> {
    /// A player who is new to this worker, from its `record` if it has one.
    pub(crate) fn enter(
        now: WorldTime,
        caller: Rc<Caller>,
        record: Option<&[u8]>,
        services: &mut Services<G>,
    ) -> Self {
        let (random, setup) = (services.random(), services.setup.clone());
        let state = setup.game().spawn(setup.level(), random);
        let mut avatar = Self {
            pose: Pose::default(),
            velocity: Vec3::ZERO,
            state,
            last_input: G::Input::default(),
            budget: TimeBudget::new(now),
            stamper: Stamper::new(now),
            presence: Presence::new(caller.player, caller.epoch.get()),
            revision: 0,
            window: WindowId::default(),
            unattended: true,
            alive: false,
            first_epoch: caller.epoch.get(),
            caller,
            ledger: EventLedger::default(),
            unknown_fields: UnknownFields::new(),
            audit: None,
        };
        let record = record.map(|bytes| Record::read(bytes, state).expect("the gate has read it"));
        let moved_at = record.as_ref().and_then(|record| record.notes.moved_at);
        let is_moving = moved_at.is_some_and(|then| now.since(then) <= LONGEST_MOVE);
        if !is_moving {
            services.start(&avatar.caller, InputNumber::default(), Work::Join);
        }
        match record {
            Some(record) => avatar.resume(now, record, is_moving, services),
            None => avatar.notice_life(now, services),
        }
        avatar.pose = setup.game().pose(&avatar.state);
        avatar.move_window(&mut services.mirror);
        avatar
    }

    fn resume(
        &mut self,
        now: WorldTime,
        record: Record<G>,
        is_moving: bool,
        services: &mut Services<G>,
    ) {
        let (random, setup) = (services.random(), &services.setup);
        let changed_level = Some(setup.level()).filter(|level| level.digest() != record.level);
        self.state = record.state;
        if !is_moving || changed_level.is_some() {
            self.state = setup.game().restore(record.state, changed_level, random);
        }
        (self.unknown_fields, self.last_input) = (record.unknown, record.last_input);
        (self.ledger, self.first_epoch) = (record.ledger, record.notes.first_epoch);
        self.alive = setup.game().is_alive(&self.state);
        let harmless_from = record.notes.harmless_from.unwrap_or(now);
        (self.caller.harmless_from).set((!self.alive).then_some(harmless_from));
        let hook = Work::Resume(self.state);
        services.start(&self.caller, InputNumber::default(), hook);
    }

    pub(crate) fn write_record(
        &self,
        moved_at: Option<WorldTime>,
        setup: &Setup<G>,
        out: &mut Vec<u8>,
    ) {
        let notes = Notes {
            first_epoch: self.first_epoch,
            harmless_from: self.caller.harmless_from.get(),
            moved_at,
        };
        let state = (&self.state, &self.unknown_fields);
        record::write(setup, state, &self.last_input, &self.ledger, notes, out);
    }

    /// Hands it to a client that has logged in again.
    pub(crate) fn adopt(&mut self, epoch: Epoch) {
        self.presence.set_epoch(epoch);
        self.unattended = true;
    }

    /// Starts an audit of the state's first `bytes`, or ends one and drops what has not been sent.
    #[cold]
    pub(crate) fn set_audited(&mut self, bytes: Option<u16>) {
        self.audit = bytes.map(|bytes| Audit::new(&self.state, bytes.into()));
        self.caller.is_audited.set(bytes.is_some());
    }

    /// Applies a client's input, whose time has been spent.
    #[inline]
    pub(crate) fn step(
        &mut self,
        now: WorldTime,
        number: Option<InputNumber>,
        record: &InputRecord<G::Input>,
        round_trip: RoundTrip,
        services: &mut Services<G>,
    ) {
        let (colliders, is_clamped) = match number {
            _ if !G::COLLIDES_WITH_OBJECTS => (Colliders::UNKNOWN, false),
            Some(_) => services.mirror.named(now, self.window),
            None => (services.mirror.latest(self.window), false),
        };
        services.counters.collider_versions_clamped += u64::from(is_clamped);
        if let (Some(audit), Some(number)) = (&mut self.audit, number) {
            if is_clamped {
                audit.clamp(colliders.version(), &self.state);
            }
            audit.before_input(number, &self.state);
        }
        let around = services.setup.surroundings(colliders);
        for action in (services.setup).step_in(around, &mut self.state, &record.input, record.dt) {
            let seen = number.map_or(When::Now, |_| {
                judge(now, record.seen, round_trip, services).into()
            });
            services.counters.actions += 1;
            services.start(
                &self.caller,
                number.unwrap_or_default(),
                Work::Act(action, seen),
            );
        }
        match (&mut self.audit, number) {
            (None, _) => {}
            (Some(audit), Some(_)) => audit.after_input(&self.state),
            (Some(audit), None) => audit.change(Origin::Idle, &self.state),
        }
        self.last_input = record.input;
        self.notice_life(now, services);

        let stamp =
            self.stamper
                .stamp(self.budget.stepped_until(), record.dt, services.stamp_slack);
        let game = services.setup.game();
        let pose = game.pose(&self.state);
        let moved = pose.position.relative_to(self.pose.position) / record.dt.as_secs_f32();
        self.velocity = if pose.warp == self.pose.warp {
            moved
        } else {
            Vec3::ZERO
        };
        self.pose = pose;
        self.move_window(&mut services.mirror);
        let mut fields = [0; MAX_SHALLOW_BYTES];
        let fields = &mut fields[..G::Shallow::BYTES];
        game.shallow(&self.state).pack(fields);
        let published = services
            .router
            .publish(now, &mut self.presence, stamp, pose, fields);
        services.counters.publishes_refused += u64::from(published.is_err());
        let group = game.group(&self.state);
        (services.router).publish_to_group(&mut self.presence, group, stamp, pose, fields);
        if let Some(journal) = &mut services.journal {
            let (player, epoch) = (self.caller.player, self.caller.epoch.get());
            journal.push(Entry::Step {
                player,
                epoch,
                input: number,
                stamp,
                pose,
            });
        }
    }

    #[inline]
    fn move_window(&mut self, mirror: &mut Mirror) {
        if G::COLLIDES_WITH_OBJECTS {
            mirror.follow(&mut self.window, self.pose.position);
        }
    }

    /// Steps it up to `now` with no client. Returns whether there was anything to step.
    pub(crate) fn idle(&mut self, now: WorldTime, services: &mut Services<G>) -> bool {
        if !std::mem::replace(&mut self.unattended, true) {
            self.stamper.restart(IDLE_STEP.as_micros() as i64);
        }
        // Only a pause of the server itself leaves more than the grace period to make up.
        self.budget
            .forfeit_before(now - services.settings.input_grace * 2);
        let start = self.budget.stepped_until();
        while self.budget.stepped_until() + IDLE_STEP <= now {
            self.stamper.observe(
                now,
                self.budget
                    .lag_micros(now)
                    .min(2 * IDLE_STEP.as_micros() as i64),
            );
            self.budget.spend(now, IDLE_STEP);
            let input = services.setup.game().idle(&self.last_input);
            let record = InputRecord {
                dt: IDLE_STEP,
                seen: None,
                input,
            };
            self.step(now, None, &record, RoundTrip::default(), services);
            services.counters.idle_steps += 1;
        }
        start != self.budget.stepped_until()
    }

    /// Changes the state from outside the player's own inputs.
    pub(crate) fn change(
        &mut self,
        now: WorldTime,
        origin: Origin,
        services: &mut Services<G>,
        change: impl FnOnce(&G, &mut G::State),
    ) {
        let mut changed = self.state;
        change(services.setup.game(), &mut changed);
        if changed != self.state {
            self.state = changed;
            self.revision = self.revision.wrapping_add(1);
            if let Some(audit) = &mut self.audit {
                audit.change(origin, &self.state);
            }
            self.notice_life(now, services);
        }
    }

    /// Applies an event, unless it has been applied before.
    pub(crate) fn deliver(
        &mut self,
        now: WorldTime,
        delivery: &Delivery,
        services: &mut Services<G>,
    ) -> Outcome {
        if !(self.first_epoch..=self.caller.epoch.get()).contains(&delivery.target_epoch) {
            return Outcome::NoSuchTarget;
        }
        let mut ledger = std::mem::take(&mut self.ledger);
        let outcome = ledger.apply(now, delivery, || self.apply(now, delivery, services));
        self.ledger = ledger;
        outcome
    }

    fn apply(
        &mut self,
        now: WorldTime,
        delivery: &Delivery,
        services: &mut Services<G>,
    ) -> Vec<u8> {
        let (event, mut reply) = (&delivery.event, Vec::new());
        let (cause, damage) = Cause::of(delivery);
        if event.kind != DAMAGE_EVENT {
            let origin = Origin::Event(cause.source, event.kind);
            self.change(now, origin, services, |game, state| {
                reply = game.take_event(state, event.kind, &event.payload, cause)
            });
            reply.truncate(MAX_EVENT_BYTES);
        } else if let Some(damage) = damage {
            reply.resize(Injury::BYTES, 0);
            self.change(
                now,
                Origin::Damage(cause.source),
                services,
                |game, state| game.take_damage(state, damage, cause).pack(&mut reply),
            );
            services
                .counters
                .count_damage(delivery, services.settings.id);
        }
        if let Some(journal) = &mut services.journal {
            journal.push(Entry::Event {
                player: self.caller.player,
                key: event.key,
            });
        }
        reply
    }

    /// Returns its presence, which is still to be withdrawn.
    pub(crate) fn leave(self, exit: Exit, services: &mut Services<G>) -> Presence {
        services.mirror.close(self.window);
        if exit == Exit::Leave {
            let hook = Work::Leave(self.state);
            services.start(&self.caller, InputNumber::default(), hook);
        }
        self.presence
    }

    #[inline]
    fn notice_life(&mut self, now: WorldTime, services: &mut Services<G>) {
        if services.setup.game().is_alive(&self.state) == self.alive {
            return;
        }
        self.alive = !self.alive;
        self.caller
            .harmless_from
            .set((!self.alive).then(|| now + services.settings.posthumous));
        services.counters.deaths += u64::from(!self.alive);
        let hook = if self.alive { Work::Spawn } else { Work::Death };
        services.start(&self.caller, InputNumber::default(), hook(self.state));
    }
}

/// The moment at which to judge an action whose input named `seen`.
fn judge<G: Game>(
    now: WorldTime,
    seen: Option<Moment>,
    round_trip: RoundTrip,
    services: &mut Services<G>,
) -> Moment {
    let settings = &services.settings;
    let window = RewindWindow::new(
        settings.tick_rate,
        now,
        settings.frame_delay,
        round_trip,
        settings.rewind_cap,
    );
    // A client that did not predict the action named nothing, so its latency is the best guess.
    let guess = || {
        settings
            .tick_rate
            .moment_at(window.newest() - round_trip.mean())
    };
    let moment = window.clamp(seen.unwrap_or_else(guess));
    services.counters.rewinds_clamped += u64::from(seen.is_some_and(|seen| seen != moment));
    moment
}
