//! Carries packets between households and the cluster, and moves virtual time on.

use std::sync::Arc;
use std::time::Duration;

use myriad_client::{Bot, Client, Options};
use myriad_fleet::join::JoinRequest;
use myriad_game::{Game, Setup};
use myriad_player_server::Output;
use myriad_proto::packet::Secret;
use myriad_proto::session::ClientMessage;
use myriad_proto::token::Seat;
use myriad_proto::{ConnectionId, WorldTime};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustc_hash::FxHashMap;

use super::agenda::{Agenda, QUANTUM};
use super::audit::{Audit, Violation};
use super::cluster::Cluster;
use super::faults::{Fault, random_plan};
use super::hosts::{Outgoing, Packet};
use super::household::{Household, Machine, Session, index_at, player_of};
use super::jobs::Job;
use super::street::{Conditions, News, Post, RETRY, STREET, Street, Upload};
use super::traffic::{Totals, Traffic};
use super::view_delay::ViewDelay;
use super::view_error::ViewError;
use super::{SimError, SimOptions};
use crate::impairment::Impairment;
use crate::runner::{Phase, Runner};
use crate::script::Script;
use crate::{Load, Trace, World};

/// A run starts 3 s before the 32-bit form of the 100 Hz tick wraps, on a date like today's.
pub(crate) const START: WorldTime = WorldTime((42 << 32) * 10_000 - 3_000_000);
/// Logins are spread over this long.
const RAMP: Duration = Duration::from_millis(100);
/// How long the run waits for everyone to join.
const JOIN_LIMIT: Duration = Duration::from_secs(30);
/// How long play has to recover, once faults have stopped.
pub(super) const RECOVERY: Duration = Duration::from_secs(4);
/// Above this many players, only viewers predict.
const ALL_PREDICT_UP_TO: u32 = 1000;

enum Event {
    Login(usize),
    Fault(Fault),
    Message(ConnectionId, Vec<u8>),
}

/// Sees each packet that reaches a server.
pub(super) type Tap = Box<dyn FnMut(&Upload)>;

pub(super) struct Simulation<G: Game, B> {
    pub(super) setup: Arc<Setup<G>>,
    pub(super) load: Load,
    pub(super) options: SimOptions,
    pub(super) cluster: Cluster<G>,
    pub(super) households: Vec<Household<G, B>>,
    pub(super) network: Impairment,
    pub(super) phase: Phase,
    pub(super) streets: Vec<Street>,
    pub(super) traffic: Traffic,
    pub(super) warm_up: Duration,
    pub(super) disconnects: u64,
    pub(super) audit: Audit,
    pub(super) view_delay: ViewDelay,
    pub(super) view_error: ViewError,
    pub(super) tap: Option<Tap>,
    now: WorldTime,
    agenda: Agenda<Event>,
    /// What servers sent each street in the last quantum.
    post: Vec<Vec<(usize, Post)>>,
    threads: usize,
    script: Script,
    by_connection: FxHashMap<ConnectionId, usize>,
    rng: ChaCha8Rng,
}

impl<G: Game, B: Bot<G>> Simulation<G, B> {
    pub(super) fn new(
        setup: &Arc<Setup<G>>,
        world: &World,
        load: &Load,
        options: &SimOptions,
    ) -> Result<Self, SimError> {
        let mut rng = ChaCha8Rng::seed_from_u64(options.seed);
        let players = load.players as usize;
        let trace = load.trace.as_deref().map(Trace::load).transpose()?;
        let mut simulation = Self {
            setup: setup.clone(),
            load: load.clone(),
            options: options.clone(),
            now: START,
            agenda: Agenda::default(),
            post: Vec::new(),
            threads: options.threads(),
            cluster: Cluster::new(START, setup, world, load, options.view, &mut rng)?,
            households: Vec::with_capacity(players),
            network: Impairment {
                burst: options.loss_burst.into(),
                duplication: options.duplicate_percent / 100.0,
                ..load.into()
            },
            phase: Phase::WarmUp,
            streets: Vec::new(),
            traffic: Traffic::default(),
            warm_up: Duration::ZERO,
            disconnects: 0,
            audit: Audit::default(),
            view_delay: ViewDelay::new(players),
            view_error: ViewError::new(players),
            tap: None,
            script: Script::new(load.conduct, trace.map(Arc::new), setup.level()),
            by_connection: FxHashMap::default(),
            rng,
        };
        for host in &mut simulation.cluster.players {
            host.core.keep_journal();
        }
        for index in 0..load.players {
            let mut machine = Machine {
                seat: Seat::Player,
                options: Options::default(),
                frame_hz: options.frame_hz,
                clock_rate: 1_000_000,
            };
            machine.options.send_hz = options.send_hz;
            machine.options.view = index < load.viewers();
            machine.options.predict = machine.options.view || load.players <= ALL_PREDICT_UP_TO;
            if options.faults {
                machine.frame_hz = simulation.rng.random_range(30..=360);
                machine.clock_rate = simulation.rng.random_range(990_000..=1_010_000);
            }
            simulation.add(machine);
        }
        Ok(simulation)
    }

    /// Adds a household, which logs in within a moment. Returns its index.
    pub(super) fn add(&mut self, machine: Machine) -> usize {
        let (index, now) = (self.households.len(), self.now());
        self.households
            .push(Household::new(now, machine, &mut self.rng));
        self.audit.add_player();
        if index.is_multiple_of(STREET) {
            let rng = ChaCha8Rng::from_rng(&mut self.rng);
            self.streets.push(Street::new(rng));
            self.post.push(Vec::new());
        }
        // Those without a view come in order, so that a quantum's lie side by side in memory.
        let arrival = match machine.options.view {
            true => self.rng.random(),
            false => index as f64 / f64::from(self.load.players),
        };
        let arrival = now + RAMP.mul_f64(arrival);
        self.agenda.add(now, arrival, Event::Login(index));
        self.streets[index / STREET].frames.add(now, arrival, index);
        index
    }

    pub(super) const fn now(&self) -> WorldTime {
        self.now
    }

    /// The virtual time since the start.
    pub(super) fn elapsed(&self) -> Duration {
        self.now.since(START)
    }

    /// The whole run: joining, the window, and the drain.
    pub(super) fn play(&mut self, mut progress: impl FnMut(Duration)) -> Result<(), Violation> {
        self.warm_up()?;
        (self.phase, self.warm_up) = (Phase::Measure, self.elapsed());
        let before = Totals::of(&mut self.cluster);
        let (start, window) = (self.now(), self.load.seconds);
        if self.options.faults {
            for (after, fault) in random_plan(&self.load, self.network, window, &mut self.rng) {
                self.agenda.add(start, start + after, Event::Fault(fault));
            }
        }
        let is_large = self.load.players > 50_000;
        let stride = Duration::from_millis(if is_large { 100 } else { 1000 });
        while self.now() < start + window {
            let outcome = self.run(stride.min((start + window).since(self.now())));
            self.traffic = Totals::of(&mut self.cluster).since(before, self.now().since(start));
            outcome?;
            progress(self.now().since(start));
        }
        self.drain(if self.options.faults {
            RECOVERY
        } else {
            Duration::ZERO
        })
    }

    /// Runs until everyone plays, and views have had time to fill.
    pub(super) fn warm_up(&mut self) -> Result<(), Violation> {
        let limit = self.now() + JOIN_LIMIT;
        while self.now() < limit && !self.households.iter().all(|household| household.has_played) {
            self.run(Duration::from_millis(20))?;
        }
        self.run(Duration::from_millis(350) + self.network.round_trip * 4)
    }

    /// Holds fire until all that was begun has ended, and for `recovery` at least. Then makes the
    /// final checks.
    pub(super) fn drain(&mut self, recovery: Duration) -> Result<(), Violation> {
        self.phase = Phase::Drain;
        // A verdict that is lost again and again takes a round trip each time.
        let round_trips = if self.network.loss > 0.0 { 12 } else { 2 };
        self.run(recovery.max(
            Duration::from_millis(100)
                + (self.network.round_trip + self.network.jitter) * round_trips,
        ))?;
        let limit = self.now() + RECOVERY;
        while self.now() < limit && !self.sessions().all(|session| session.runner.is_drained()) {
            self.run(Duration::from_millis(50))?;
        }
        self.check_finally()
    }

    pub(super) fn sessions(&self) -> impl Iterator<Item = &Session<G, B>> {
        self.households
            .iter()
            .filter_map(|household| household.session.as_ref())
    }

    /// Moves time on, and stops at the first broken rule.
    pub(super) fn run(&mut self, duration: Duration) -> Result<(), Violation> {
        let end = self.now() + duration;
        while self.now() < end {
            self.step()?;
            self.check_quantum()?;
        }
        Ok(())
    }

    /// Runs one quantum. Nothing that is sent in it arrives in it, so streets and servers can all
    /// run at once.
    pub(super) fn step(&mut self) -> Result<(), Violation> {
        self.now += QUANTUM;
        for event in self.agenda.take(self.now) {
            match event {
                Event::Login(index) => self.log_in(index),
                Event::Fault(fault) => self.inject(fault),
                Event::Message(connection, message) => {
                    let to = self
                        .by_connection
                        .get(&connection)
                        .map(|&index| self.households[index].server);
                    if let Some(server) = to {
                        self.cluster
                            .tell(server, connection, ClientMessage::Game(message));
                    }
                }
            }
        }
        self.step_everyone().map_err(Violation::Link)?;
        for street in 0..self.streets.len() {
            self.hear(street);
        }
        let refusal = (self.cluster.worlds.iter_mut()).find_map(|host| host.refusal.take());
        refusal.map(Violation::Link).map_or(Ok(()), Err)
    }

    fn step_everyone(&mut self) -> Result<(), String> {
        let now = self.now;
        let conditions = Conditions {
            now,
            elapsed: self.elapsed(),
            phase: self.phase,
            network: &self.network,
            script: &self.script,
        };
        let threads = if self.streets.len() > 1 {
            self.threads
        } else {
            1
        };
        let (mut jobs, mut uploads) = (Vec::<Job<'_>>::new(), Vec::new());
        let streets = self.streets.iter_mut().zip(&mut self.post);
        for ((street, post), households) in streets.zip(self.households.chunks_mut(STREET)) {
            if street.uploads.is_due(now) {
                uploads.push(street.uploads.take(now));
            }
            if !post.is_empty() || street.is_due(now) {
                let post = (now - QUANTUM, std::mem::take(post));
                jobs.push(Box::new(move || street.step(households, post, conditions)));
            }
        }
        if let Some(tap) = &mut self.tap {
            uploads.iter().flatten().for_each(tap);
        }
        let send = |outgoing: Outgoing<'_>| {
            let (index, post) = match outgoing {
                Outgoing::Packet { from, to, packet } => {
                    let (port, packet) = (to.port(), Packet::from_slice(packet));
                    (index_at(to), Post::Packet { from, port, packet })
                }
                Outgoing::Reliable(
                    output @ (Output::Message(connection, _) | Output::Disconnected(connection, _)),
                ) => (
                    self.by_connection.get(&connection).copied(),
                    Post::Reliable(output),
                ),
                Outgoing::Reliable(_) => return,
            };
            if let Some(index) = index {
                self.post[index / STREET].push((index, post));
            }
        };
        let uploads = uploads.into_iter().flatten();
        self.cluster.step(now, uploads, (threads, jobs), send)
    }

    fn hear(&mut self, street: usize) {
        let (now, rate) = (self.now, self.load.tick_rate());
        for news in self.streets[street].news.drain(..) {
            match news {
                News::Made(index, input) => self.view_delay.made(index, input, now),
                News::Said(connection, message) => {
                    let arrival = now + self.network.round_trip / 2;
                    (self.agenda).add(now, arrival, Event::Message(connection, message));
                }
                News::Drew(index) => {
                    let session = self.households[index].session.as_ref();
                    if let Some(view) = session.and_then(|session| session.client.view()) {
                        self.view_delay.sample(now, index, view, rate);
                        self.view_error.sample(now, index, view, rate);
                    }
                }
                News::Ended {
                    index,
                    connection,
                    is_planned,
                    rejoin_after,
                } => {
                    self.disconnects += u64::from(!is_planned);
                    self.by_connection.remove(&connection);
                    (self.agenda).add(now, now + rejoin_after, Event::Login(index));
                }
            }
        }
    }

    pub(super) fn inject(&mut self, fault: Fault) {
        let now = self.now();
        match fault {
            Fault::Partition(indices, duration) => {
                for household in &mut self.households[indices] {
                    household.partitioned_until = household.partitioned_until.max(now + duration);
                }
            }
            Fault::Stall(index, duration) => self.households[index].stalled_until = now + duration,
            Fault::Rebind(index) => self.households[index].port += 1,
            Fault::Restart(index) => {
                let household = (&mut self.households[index], index);
                self.streets[index / STREET].end_session(now, household, true, Duration::ZERO);
                self.hear(index / STREET);
            }
            Fault::Pause(node, duration) => self.cluster.pause(node, now + duration),
            Fault::Cut {
                player,
                world,
                duration,
            } => self.cluster.cut(now, player, world, duration),
            Fault::Weather(network) => self.network = network,
        }
    }

    fn log_in(&mut self, index: usize) {
        let (now, household) = (self.now, &mut self.households[index]);
        let mut request = JoinRequest::new(player_of(index));
        request.seat = household.machine.seat;
        let reachable = now >= household.partitioned_until;
        let Some(login) = reachable
            .then(|| {
                self.cluster
                    .log_in(now, &request, Secret(self.rng.random()))
            })
            .flatten()
        else {
            self.agenda.add(now, now + RETRY, Event::Login(index));
            return;
        };
        let options = household.machine.options;
        let client = Client::new(
            household.local(now),
            self.setup.clone(),
            options,
            &login.welcome,
            login.server,
            &login.secret,
        );
        self.by_connection.insert(login.welcome.connection, index);
        household.server = login.server.port();
        household.session = Some(Session {
            client: client.expect("clients and servers share one level and checked settings"),
            runner: Runner::new(B::new(self.rng.random())),
            connection: login.welcome.connection,
        });
    }
}
