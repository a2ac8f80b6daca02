//! The thread that runs one [`Worker`] on one queue.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::JoinHandle;
use std::time::Duration;

use myriad_game::{Game, Setup};
use myriad_net::tls::KeyWatch;
use myriad_net::udp::{self, Inbox, MAX_BATCH, Peer, Queue};
use myriad_net::world_time;
use myriad_proto::packet::{Header, Rejection};
use myriad_proto::session::DisconnectReason;
use myriad_proto::{ConnectionId, WorldTime};
use myriad_world_db::grpc::{Links, Trunks};
use rand::rngs::OsRng;
use rand::{Rng, TryRngCore};
use rustc_hash::FxHashMap;

use super::mailbox::{Command, Mail};
use super::roster::Route;
use super::session::Line;
use super::{Options, Shared, StartError, WorkerStatistics, lock};
use crate::{Output, Worker};

const REPORT_INTERVAL: Duration = Duration::from_millis(50);
/// How many clients' round trips each report samples, so that its cost does not grow with them.
const ROUND_TRIPS_PER_REPORT: usize = 8;

/// The longest sleep. Only a clock that has been set back needs it.
const MAX_SLEEP: Duration = Duration::from_secs(1);

/// How long leave hooks may delay a shutdown.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(1);

/// Entries for connections that have ended are harmless, and go when the table is this large.
const MAX_REMEMBERED_OWNERS: usize = 1 << 16;

/// What a worker's thread needs. The core itself cannot move between threads.
pub(super) struct Start<G> {
    pub(super) index: usize,
    pub(super) cpu: Option<usize>,
    pub(super) options: Options,
    pub(super) setup: Arc<Setup<G>>,
    pub(super) shared: Arc<Shared>,
    pub(super) trunks: Trunks,
    pub(super) queue: Queue,
    pub(super) mail: Mail,
}

/// Reports a panic on its way out.
struct Alarm(Arc<Shared>);

impl Drop for Alarm {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.fail("a worker thread panicked".to_owned());
        }
    }
}

impl<G: Game> Start<G> {
    /// Returns once the worker is ready.
    pub(super) fn spawn(self) -> Result<JoinHandle<()>, StartError> {
        let name = format!("myriad-worker-{}", self.index);
        let (to_starter, readiness) = std::sync::mpsc::channel();
        let thread = std::thread::Builder::new().name(name).spawn(move || {
            let _alarm = Alarm(self.shared.clone());
            match self.build() {
                Ok((thread, inbox)) => {
                    drop(to_starter);
                    thread.run(inbox);
                }
                Err(error) => drop(to_starter.send(error)),
            }
        })?;
        readiness.recv().map_or(Ok(thread), Err)
    }

    fn build(self) -> Result<(WorkerThread<G>, Inbox), StartError> {
        // First, so that the worker's memory comes from its own NUMA node.
        self.cpu.map(myriad_net::thread::pin_to).transpose()?;
        let Options {
            settings,
            credentials,
            layout,
            ..
        } = self.options;
        let waker = self.queue.inbox.waker();
        let links = Links::new(self.trunks, layout.addresses.clone(), move || waker.wake());
        let (keys, seed) = (credentials.keys(), OsRng.unwrap_err().random());
        let mut core = Worker::new(settings, self.setup, &keys.ticket_keys()[0], seed)?;
        core.set_rank(self.index, self.shared.mailboxes.len());
        layout.inform(core.router());
        let thread = WorkerThread {
            index: self.index,
            core,
            outbox: self.queue.outbox,
            links,
            keys: credentials.watch(),
            mail: self.mail,
            lines: FxHashMap::default(),
            owners: FxHashMap::default(),
            counted: WorkerStatistics::default(),
            reported: WorldTime::default(),
            round_trips: metrics::histogram!("myriad_player_server_round_trip_seconds"),
            next_sampled: 0,
            shared: self.shared,
        };
        Ok((thread, self.queue.inbox))
    }
}

struct WorkerThread<G: Game> {
    index: usize,
    core: Worker<G, Peer>,
    outbox: udp::Outbox,
    links: Links,
    keys: KeyWatch,
    mail: Mail,
    lines: FxHashMap<ConnectionId, Line>,
    /// Other workers' connections whose packets arrive here, so that forwarding takes no lock.
    owners: FxHashMap<ConnectionId, usize>,
    /// What the core doesn't count.
    counted: WorkerStatistics,
    reported: WorldTime,
    round_trips: metrics::Histogram,
    next_sampled: usize,
    shared: Arc<Shared>,
}

impl<G: Game> WorkerThread<G> {
    fn run(mut self, mut inbox: Inbox) {
        while !self.shared.stopping.load(Ordering::Acquire) {
            self.turn(&mut inbox, MAX_SLEEP);
        }
        let now = world_time();
        self.lines.clear();
        self.core.shut_down(now);
        self.turn(&mut inbox, Duration::ZERO);
        while !self.core.is_vacant() && world_time() < now + LEAVE_TIMEOUT {
            // A login that was under way may have got in.
            self.core.shut_down(world_time());
            self.turn(&mut inbox, Duration::from_millis(1));
        }
    }

    /// Does all that is waiting, and then sleeps unless more is.
    fn turn(&mut self, inbox: &mut Inbox, max_sleep: Duration) {
        let now = world_time();
        if let Some(keys) = self.keys.poll() {
            self.core.set_ticket_key(&keys.ticket_keys()[0]);
        }
        let batch = inbox.receive();
        let is_full = batch.len() >= MAX_BATCH;
        self.core.prefetch(batch.peek());
        for (packet, from) in batch {
            self.handle_packet(now, packet, from);
        }
        let has_more_mail = self.read_mail(now);
        self.outbox.flush();

        self.links.receive(now, self.core.router());
        self.core.advance(now);
        self.obey_outputs(now);
        self.links.transmit(now, self.core.router());

        self.counted.turns += 1;
        let is_reported = self.report(now, inbox);
        let end = world_time();
        self.counted.busy += end.since(now);
        if !is_full && !has_more_mail {
            let latest = end
                + if is_reported {
                    max_sleep
                } else {
                    max_sleep.min(REPORT_INTERVAL)
                };
            let links = self.links.next_deadline(self.core.router());
            let deadlines = [self.core.next_deadline(), links].into_iter().flatten();
            inbox.wait(deadlines.fold(latest, WorldTime::min).since(end));
        }
    }

    #[inline]
    fn handle_packet(&mut self, now: WorldTime, packet: &mut [u8], from: &Peer) {
        let moves = self.core.counters().address_changes;
        match self.core.handle_packet(now, from, packet, &mut self.outbox) {
            Err(Rejection::UnknownConnection) => self.handle_stranger(now, packet, from),
            Ok(()) if self.core.counters().address_changes != moves => self.prefer(packet, from),
            _ => {}
        }
    }

    /// Tells the XDP program where the sender of a genuine packet lives.
    #[cold]
    fn prefer(&self, packet: &[u8], from: &Peer) {
        if let (Some(filter), Ok(header)) = (&self.shared.filter, Header::read(packet)) {
            filter.prefer(header.connection, from.address);
        }
    }

    /// Deals with a packet that is not for one of this worker's connections, or not yet.
    #[inline(never)]
    fn handle_stranger(&mut self, now: WorldTime, packet: &mut [u8], from: &Peer) {
        let Ok(Header { connection, .. }) = Header::read(packet) else {
            return;
        };
        if let Some(&owner) = self.owners.get(&connection) {
            return self.forward(owner, packet, from);
        }
        // The roster must know of every departure before it lets the same player in again.
        self.obey_outputs(now);
        match self.shared.roster.route(self.index, connection, packet) {
            Route::Take(login) => {
                let (admission, mut line) = *login;
                line.take_for(self.index);
                self.lines.insert(connection, line);
                self.prefer(packet, from);
                self.core.join(now, admission);
                let _ = self.core.handle_packet(now, from, packet, &mut self.outbox);
            }
            Route::Forward(owner) if owner != self.index => {
                if self.owners.len() == MAX_REMEMBERED_OWNERS {
                    self.owners.clear();
                }
                self.owners.extend(
                    self.shared
                        .roster
                        .worker_of(connection)
                        .map(|owner| (connection, owner)),
                );
                self.forward(owner, packet, from);
            }
            Route::Forged => self.counted.core.rejected[Rejection::Forged as usize] += 1,
            Route::Forward(_) | Route::Unknown => {
                self.counted.core.rejected[Rejection::UnknownConnection as usize] += 1
            }
        }
    }

    fn forward(&mut self, owner: usize, packet: &[u8], from: &Peer) {
        match self.shared.mailboxes[owner].forward(packet, from) {
            true => self.counted.forwarded += 1,
            false => self.counted.forwards_dropped += 1,
        }
    }

    /// Takes a batch of each kind, so that neither can starve the other. Returns whether any is left.
    fn read_mail(&mut self, now: WorldTime) -> bool {
        for _ in 0..MAX_BATCH {
            let mut has_mail = false;
            if let Ok(mut packet) = self.mail.packets.try_recv() {
                self.handle_packet(now, &mut packet.bytes[..packet.length], &packet.from);
                has_mail = true;
            }
            match self.mail.commands.try_recv() {
                Ok(Command::Message(connection, message)) => {
                    self.core.handle_message(now, connection, message)
                }
                Ok(Command::Disconnect(connection, reason)) => {
                    self.core.disconnect(now, connection, reason)
                }
                Ok(Command::Kick(player)) => _ = self.core.kick(now, player),
                Ok(Command::Supersede(player, epoch)) => self.core.supersede(now, player, epoch),
                Ok(Command::Drain) => self.core.drain(now),
                Ok(Command::Fleet(fleet)) => {
                    self.links.set_layout(&fleet.0, self.core.router());
                    self.core.set_relays(&fleet.1);
                }
                Err(_) if has_mail => {}
                Err(_) => return false,
            }
        }
        true
    }

    fn obey_outputs(&mut self, now: WorldTime) {
        while let Some(output) = self.core.poll_output() {
            match output {
                Output::Message(connection, message) => {
                    if self
                        .lines
                        .get_mut(&connection)
                        .is_some_and(|line| !line.send(message))
                    {
                        self.core
                            .disconnect(now, connection, DisconnectReason::Overrun);
                    }
                }
                Output::Disconnected(connection, reason) => {
                    self.shared.roster.close(connection);
                    if let Some(line) = self.lines.remove(&connection) {
                        line.end(reason);
                    }
                }
                Output::Gone(player, epoch) => {
                    // First, so that its next login is answered after its last save.
                    self.hand_in_saves(true);
                    self.shared.roster.release(player, epoch);
                }
            }
        }
        self.hand_in_saves(false);
    }

    fn hand_in_saves(&mut self, is_urgent: bool) {
        let saves = self.core.saves();
        if !self.shared.has_storage {
            saves.drain(|_| {});
        } else if !saves.is_empty() {
            self.shared.keeper.hand_in(self.index, saves, is_urgent);
        }
    }

    /// Copies the counters out, unless that was done a moment ago. Returns whether it did.
    fn report(&mut self, now: WorldTime, inbox: &Inbox) -> bool {
        if now < self.reported + REPORT_INTERVAL {
            return false;
        }
        self.reported = now;
        let turns = self.next_sampled..self.next_sampled + ROUND_TRIPS_PER_REPORT;
        self.next_sampled = turns.end;
        for round_trip in turns.filter_map(|turn| self.core.round_trip(turn)) {
            self.round_trips.record(round_trip);
        }
        let mut core = self.core.counters().clone();
        for (total, own) in core.rejected.iter_mut().zip(self.counted.core.rejected) {
            *total += own;
        }
        let (tasks_running, tasks_failed) = self.core.tasks();
        let report = WorkerStatistics {
            core,
            players: self.core.player_count(),
            actors: self.core.actor_count(),
            kept_cells: self.core.kept_cells().len(),
            is_drained: self.core.is_drained(),
            tasks_running,
            tasks_failed,
            sent: self.outbox.counters(),
            overflows: inbox.overflows(),
            ..self.counted
        };
        lock(&self.shared.statistics).workers[self.index] = report;
        true
    }
}
