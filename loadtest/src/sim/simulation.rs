//! Carries packets between households and the cluster, and moves virtual time on.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use myriad_client::{Bot, Client, Options};
use myriad_fleet::join::JoinRequest;
use myriad_game::{Game, Setup};
use myriad_player_server::Output;
use myriad_proto::limits::MAX_PACKET_BYTES;
use myriad_proto::packet::Secret;
use myriad_proto::session::FIRST_INPUT;
use myriad_proto::token::Seat;
use myriad_proto::{ConnectionId, InputNumber, WorldTime};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustc_hash::FxHashMap;

use super::agenda::Agenda;
use super::audit::{Audit, Violation};
use super::cluster::{Cluster, Outgoing};
use super::faults::{Fault, random_plan};
use super::household::{Household, Machine, Session, address_of, index_at, player_of};
use super::view_delay::ViewDelay;
use super::view_error::ViewError;
use super::{SimError, SimOptions};
use crate::impairment::Impairment;
use crate::runner::{Phase, Runner};
use crate::script::Script;
use crate::tally::Tally;
use crate::{Load, Trace, World};

/// A run starts 3 s before the 32-bit form of the 100 Hz tick wraps, on a date like today's.
const START: WorldTime = WorldTime((42 << 32) * 10_000 - 3_000_000);
/// Logins are spread over this long.
const RAMP: Duration = Duration::from_millis(100);
/// How long a household that has no connection waits before it tries again.
const RETRY: Duration = Duration::from_millis(250);
/// How long the run waits for everyone to join.
const JOIN_LIMIT: Duration = Duration::from_secs(30);
/// How long play has to recover, once faults have stopped.
pub(super) const RECOVERY: Duration = Duration::from_secs(4);
/// Above this many players, only viewers predict.
const ALL_PREDICT_UP_TO: u32 = 1000;

pub(super) enum Event {
    Login(usize),
    Frame(usize),
    ToServer {
        from: SocketAddr,
        to: SocketAddr,
        packet: Vec<u8>,
    },
    ToClient {
        from: SocketAddr,
        to: SocketAddr,
        packet: Vec<u8>,
    },
    Reliable(usize, Output),
    Fault(Fault),
}

/// Sees each packet that a client sends: its source, its destination and its bytes.
pub(super) type Tap = Box<dyn FnMut(SocketAddr, SocketAddr, &[u8])>;

pub(super) struct Simulation<G: Game, B> {
    pub(super) setup: Arc<Setup<G>>,
    pub(super) load: Load,
    pub(super) options: SimOptions,
    pub(super) agenda: Agenda<Event>,
    pub(super) cluster: Cluster<G>,
    pub(super) households: Vec<Household<G, B>>,
    pub(super) network: Impairment,
    pub(super) phase: Phase,
    pub(super) tally: Tally,
    pub(super) disconnects: u64,
    pub(super) audit: Audit,
    pub(super) view_delay: ViewDelay,
    pub(super) view_error: ViewError,
    pub(super) tap: Option<Tap>,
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
            agenda: Agenda::new(START),
            cluster: Cluster::new(START, setup, world, load, options.view, &mut rng)?,
            households: Vec::with_capacity(players),
            network: Impairment {
                burst: options.loss_burst.into(),
                duplication: options.duplicate_percent / 100.0,
                ..load.into()
            },
            phase: Phase::WarmUp,
            tally: Tally::default(),
            disconnects: 0,
            audit: Audit::default(),
            view_delay: ViewDelay::new(players),
            view_error: ViewError::new(players),
            tap: None,
            script: Script::new(load.conduct, trace.map(Arc::new), setup.level()),
            by_connection: FxHashMap::default(),
            rng,
        };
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
        let arrival = now + RAMP.mul_f64(self.rng.random());
        self.agenda.add(arrival, Event::Login(index));
        self.agenda.add(arrival, Event::Frame(index));
        index
    }

    pub(super) const fn now(&self) -> WorldTime {
        self.agenda.now()
    }

    /// The whole run: joining, the window, and the drain.
    pub(super) fn play(&mut self, mut progress: impl FnMut(Duration)) -> Result<(), Violation> {
        self.warm_up()?;
        self.phase = Phase::Measure;
        let (start, window) = (self.now(), self.load.seconds);
        if self.options.faults {
            for (after, fault) in random_plan(&self.load, self.network, window, &mut self.rng) {
                self.agenda.add(start + after, Event::Fault(fault));
            }
        }
        while self.now() < start + window {
            self.run(Duration::from_secs(1).min((start + window).since(self.now())))?;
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

    /// Runs one quantum.
    pub(super) fn step(&mut self) -> Result<(), Violation> {
        for event in self.agenda.advance() {
            self.handle(event);
        }
        self.step_cluster()
    }

    fn handle(&mut self, event: Event) {
        let now = self.now();
        match event {
            Event::Login(index) => self.log_in(index),
            Event::Frame(index) => self.frame(index),
            Event::ToServer { from, to, packet } => self.cluster.receive(now, from, to, packet),
            Event::ToClient { from, to, packet } => self.deliver(from, to, packet),
            Event::Reliable(index, output) => self.tell(index, output),
            Event::Fault(fault) => self.inject(fault),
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
            Fault::Restart(index) => self.end_session(index, Duration::ZERO),
            Fault::Pause(node, duration) => self.cluster.pause(node, now + duration),
            Fault::Cut {
                player,
                world,
                duration,
            } => self.cluster.cut(now, player, world, duration),
            Fault::Weather(network) => self.network = network,
        }
    }

    fn step_cluster(&mut self) -> Result<(), Violation> {
        let Self {
            agenda,
            households,
            network,
            rng,
            by_connection,
            ..
        } = self;
        let now = agenda.now();
        let stepped = self.cluster.step(now, |outgoing| match outgoing {
            Outgoing::Packet { from, to, packet } => {
                let Some(household) = index_at(to).and_then(|index| households.get_mut(index))
                else {
                    return;
                };
                for arrival in household.receive(now, network, rng) {
                    agenda.add(
                        arrival,
                        Event::ToClient {
                            from,
                            to,
                            packet: packet.to_vec(),
                        },
                    );
                }
            }
            Outgoing::Reliable(
                output @ (Output::Message(connection, _) | Output::Disconnected(connection, _)),
            ) => {
                if let Some(&index) = by_connection.get(&connection) {
                    agenda.add(
                        households[index].receive_reliably(now, network, rng),
                        Event::Reliable(index, output),
                    );
                }
            }
            Outgoing::Reliable(_) => {}
        });
        stepped.map_err(Violation::Link)
    }

    fn log_in(&mut self, index: usize) {
        let (now, household) = (self.agenda.now(), &mut self.households[index]);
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
            self.agenda.add(now + RETRY, Event::Login(index));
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
        household.session = Some(Session {
            client: client.expect("clients and servers share one level and checked settings"),
            runner: Runner::new(B::new(self.rng.random())),
            connection: login.welcome.connection,
        });
    }

    fn end_session(&mut self, index: usize, rejoin_after: Duration) {
        let (now, household) = (self.agenda.now(), &mut self.households[index]);
        if let Some(session) = household.session.take() {
            session
                .runner
                .finish(household.local(now), &session.client, &mut self.tally);
            self.by_connection.remove(&session.connection);
            self.agenda.add(now + rejoin_after, Event::Login(index));
        }
    }

    fn frame(&mut self, index: usize) {
        let (now, household) = (self.agenda.now(), &mut self.households[index]);
        self.agenda
            .add(household.next_frame(now), Event::Frame(index));
        let local = household.local(now);
        let Some(Session { client, runner, .. }) = &mut household.session else {
            return;
        };
        if client.timed_out(local).is_some() {
            self.disconnects += 1;
            return self.end_session(index, Duration::ZERO);
        }
        let made_before = client.statistics().inputs_made;
        let orders = (self.script).orders(self.phase, index as u64, now.since(START));
        runner.frame(local, client, self.phase, orders, &mut self.tally);
        household.has_played |= client.is_playing();
        for made in made_before..client.statistics().inputs_made {
            self.view_delay
                .made(index, InputNumber(FIRST_INPUT.0 + made), now);
        }
        if let Some(view) = client.view().filter(|_| self.phase == Phase::Measure) {
            self.view_delay
                .sample(now, index, view, self.load.tick_rate);
            self.view_error
                .sample(now, index, view, self.load.tick_rate);
        }
        self.transmit(index);
    }

    fn deliver(&mut self, from: SocketAddr, to: SocketAddr, mut packet: Vec<u8>) {
        let Some(index) = index_at(to).filter(|&index| self.households[index].port == to.port())
        else {
            return;
        };
        let local = self.households[index].local(self.agenda.now());
        let Some(session) = &mut self.households[index].session else {
            return;
        };
        session
            .client
            .handle_packet_timed(local, from, &mut packet, |latency| {
                if self.phase == Phase::Measure {
                    self.tally.count_latency(latency);
                }
            });
        self.transmit(index);
    }

    fn tell(&mut self, index: usize, output: Output) {
        let Some(session) = &mut self.households[index].session else {
            return;
        };
        match output {
            Output::Message(connection, message) if connection == session.connection => {
                if let Some(notice) = session.client.handle_message(message) {
                    session.runner.bot.notice(notice);
                }
            }
            Output::Disconnected(connection, _) if connection == session.connection => {
                self.disconnects += 1;
                self.end_session(index, RETRY);
            }
            _ => {}
        }
    }

    fn transmit(&mut self, index: usize) {
        let (now, household) = (self.agenda.now(), &mut self.households[index]);
        let (local, from) = (household.local(now), address_of(index, household.port));
        let mut buffer = [0; MAX_PACKET_BYTES];
        while let Some((to, bytes)) = household
            .session
            .as_mut()
            .and_then(|session| session.client.poll_transmit(local, &mut buffer))
        {
            if let Some(tap) = &mut self.tap {
                tap(from, to, &buffer[..bytes]);
            }
            for arrival in household.send(now, &self.network, &mut self.rng) {
                self.agenda.add(
                    arrival,
                    Event::ToServer {
                        from,
                        to,
                        packet: buffer[..bytes].to_vec(),
                    },
                );
            }
        }
    }
}
