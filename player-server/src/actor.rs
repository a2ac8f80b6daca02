//! One actor on a worker: its steps, its place in the database, and the events that it takes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::time::Duration;

use myriad_game::host::actors::{AnyActor, Launch};
use myriad_game::host::{Caller, Work};
use myriad_game::movement::Surroundings;
use myriad_game::{Cause, DAMAGE_EVENT, Game, Injury};
use myriad_proto::fields::Value;
use myriad_proto::limits::{MAX_EVENT_BYTES, MAX_SHALLOW_BYTES};
use myriad_proto::{InputNumber, WorldTime};
use myriad_world_db::{Delivery, EventLedger, Outcome, Presence};

use crate::Entry;
use crate::mirror::WindowId;
use crate::worker::Services;

/// After a pause of the server, an actor makes up no more time than this.
const MAX_CATCH_UP: Duration = Duration::from_millis(250);

pub(crate) struct Actor<G: Game> {
    pub(crate) caller: Rc<Caller>,
    inner: Rc<dyn AnyActor<G>>,
    /// When the first actor of its line started.
    pub(crate) born: WorldTime,
    /// It waits for no input, so it is stepped ahead of the clock and its states are never late.
    stepped_until: WorldTime,
    /// While it has a pose.
    presence: Option<Presence>,
    /// Likewise, in a game that collides with objects.
    window: WindowId,
    ledger: EventLedger,
    has_panicked: bool,
}

impl<G: Game> Actor<G> {
    pub(crate) fn start(now: WorldTime, launch: Launch<G>, services: &mut Services<G>) -> Self {
        // The time tells its event keys from those of a keeper that failed in the same epoch.
        let (input, work) = (InputNumber(now.0), Work::Actor(launch.actor.clone()));
        services.start(&launch.caller, input, work);
        services.counters.actors_started += 1;
        let mut actor = Self {
            caller: launch.caller,
            inner: launch.actor,
            born: now,
            stepped_until: now,
            presence: None,
            window: WindowId::default(),
            ledger: EventLedger::default(),
            has_panicked: false,
        };
        actor.guarded(|actor| actor.publish(now, services));
        actor
    }

    /// Whether its code has returned or panicked.
    pub(crate) fn is_over(&self) -> bool {
        self.has_panicked || !self.caller.has_tasks()
    }

    /// Whether that was with an error or a panic.
    pub(crate) fn has_failed(&self) -> bool {
        self.is_over() && !self.inner.has_succeeded()
    }

    /// Steps it until it is ahead of `now`.
    pub(crate) fn advance(&mut self, now: WorldTime, services: &mut Services<G>) {
        self.stepped_until = self.stepped_until.max(now - MAX_CATCH_UP);
        while self.stepped_until <= now && !self.is_over() {
            if G::COLLIDES_WITH_OBJECTS && services.mirror.is_waiting(self.window) {
                return;
            }
            let dt = self.inner.step_interval();
            self.stepped_until += dt;
            services.counters.actor_steps += 1;
            self.guarded(|actor| {
                let around = match actor.presence {
                    Some(_) => (services.setup).surroundings(services.mirror.latest(actor.window)),
                    None => Surroundings::new(services.setup.level()),
                };
                actor.inner.step(dt, &around);
                actor.publish(now, services);
            });
        }
    }

    fn publish(&mut self, now: WorldTime, services: &mut Services<G>) {
        let Some((pose, shallow)) = self.inner.appearance() else {
            return self.withdraw(now, services);
        };
        if G::COLLIDES_WITH_OBJECTS {
            services.mirror.follow(&mut self.window, pose.position);
        }
        let (id, epoch) = (self.caller.player, self.caller.epoch.get());
        let presence = (self.presence).get_or_insert_with(|| Presence::new(id, epoch));
        let mut fields = [0; MAX_SHALLOW_BYTES];
        let fields = &mut fields[..G::Shallow::BYTES];
        shallow.pack(fields);
        let published = (services.router).publish(now, presence, self.stepped_until, pose, fields);
        services.counters.publishes_refused += u64::from(published.is_err());
    }

    fn withdraw(&mut self, now: WorldTime, services: &mut Services<G>) {
        services.mirror.close(std::mem::take(&mut self.window));
        if let Some(presence) = self.presence.take() {
            services.router.withdraw(now, presence);
        }
    }

    /// Applies an event, unless it has been applied before.
    pub(crate) fn deliver(
        &mut self,
        now: WorldTime,
        delivery: &Delivery,
        services: &mut Services<G>,
    ) -> Outcome {
        if delivery.target_epoch != self.caller.epoch.get() || self.has_panicked {
            return Outcome::NoSuchTarget;
        }
        let mut ledger = std::mem::take(&mut self.ledger);
        let outcome =
            self.guarded(|actor| ledger.apply(now, delivery, || actor.apply(delivery, services)));
        self.ledger = ledger;
        outcome.unwrap_or(Outcome::NoSuchTarget)
    }

    fn apply(&self, delivery: &Delivery, services: &mut Services<G>) -> Vec<u8> {
        let (event, mut reply) = (&delivery.event, Vec::new());
        let (cause, damage) = Cause::of(delivery);
        if event.kind != DAMAGE_EVENT {
            reply = self.inner.take_event(event.kind, &event.payload, cause);
            reply.truncate(MAX_EVENT_BYTES);
        } else if let Some(damage) = damage {
            reply.resize(Injury::BYTES, 0);
            self.inner.take_damage(damage, cause).pack(&mut reply);
            services
                .counters
                .count_damage(delivery, services.settings.id);
        }
        if let Some(journal) = &mut services.journal {
            let (player, key) = (self.caller.player, event.key);
            journal.push(Entry::Event { player, key });
        }
        reply
    }

    /// Takes it out of the world, and cancels its code.
    pub(crate) fn end(mut self, now: WorldTime, services: &mut Services<G>) {
        services.counters.actors_failed += u64::from(self.has_failed());
        services.counters.actors_cut_short += u64::from(!self.is_over());
        self.caller.cancel_tasks();
        self.withdraw(now, services);
    }

    /// Runs game code, in which a panic must end this actor alone.
    fn guarded<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let result = catch_unwind(AssertUnwindSafe(|| run(self))).ok();
        if result.is_none() {
            self.has_panicked = true;
            self.caller.cancel_tasks();
        }
        result
    }
}
