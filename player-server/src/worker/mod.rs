//! The core of one worker: it owns some players outright, and steps each as its inputs arrive.

mod actors;
mod departures;
mod membership;
mod packets;
mod prefetch;
mod pump;

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use myriad_game::host::{Caller, Reply, Tasks, Work};
use myriad_game::{Game, Setup};
use myriad_proto::packet::Secret;
use myriad_proto::session::{ClientMessage, DisconnectReason, ServerMessage};
use myriad_proto::ticket::{Holder, Issuer, RelayEntry};
use myriad_proto::{ConnectionId, EntityId, Epoch, InputNumber, WorldTime};
use myriad_world_db::{CallId, GameData, Presence, Router, RouterConfig};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};
use rustc_hash::FxHashMap;
use slab::Slab;

use crate::avatar::Avatar;
use crate::connection::Connection;
use crate::mirror::Mirror;
use crate::{Counters, Entry, Saves, Settings};
pub(crate) use departures::Exit;

/// How long before a frame closes its last states must be here, to be sent and to arrive.
const TRANSIT: Duration = Duration::from_millis(3);

/// What a worker has for its driver, beside packets.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Output {
    /// A reliable message for a client.
    Message(ConnectionId, ServerMessage),
    /// A connection has ended. Its avatar may stay a while.
    Disconnected(ConnectionId, DisconnectReason),
    /// A player or a spectator is no longer here at all, and this was its last epoch.
    Gone(EntityId, Epoch),
}

/// A player or a spectator.
struct Player<G: Game, A> {
    caller: Rc<Caller>,
    /// A spectator has none.
    avatar: Option<Avatar<G>>,
    /// None while the avatar waits for its client to come back.
    connection: Option<Connection<A>>,
    tickets: Holder,
    /// When it goes, if it has no connection.
    expires: WorldTime,
    /// How it goes then.
    exit: Exit,
}

/// All of a worker that is not one of its players, so that a player can borrow it.
pub(crate) struct Services<G: Game> {
    pub(crate) settings: Settings,
    pub(crate) setup: Arc<Setup<G>>,
    pub(crate) router: Router,
    pub(crate) mirror: Mirror,
    pub(crate) counters: Counters,
    pub(crate) journal: Option<Vec<Entry>>,
    /// How far behind the clock a state's stamp may be, and still reach its frame.
    pub(crate) stamp_slack: Duration,
    tickets: Issuer,
    tasks: Tasks<G>,
    /// Whether a task may be able to go on.
    stirred: bool,
    rng: ChaCha8Rng,
}

impl<G: Game> Services<G> {
    pub(crate) fn random(&mut self) -> u64 {
        self.rng.next_u64()
    }

    pub(crate) fn start(&mut self, caller: &Rc<Caller>, input: InputNumber, work: Work<G>) -> bool {
        let started = self.tasks.spawn(caller, input, work);
        self.counters.actions_refused += u64::from(!started);
        self.stirred |= started;
        started
    }
}

/// One thread's share of a player server. `A` is a client's address, in whatever form the driver
/// needs to reply to it.
///
/// After each batch of `handle_*` calls, call [`Worker::advance`], then drain
/// [`Worker::poll_output`], the [saves](Worker::saves) and the [router](Worker::router).
pub struct Worker<G: Game, A> {
    players: Slab<Player<G, A>>,
    by_id: FxHashMap<EntityId, usize>,
    by_connection: FxHashMap<ConnectionId, usize>,
    /// When each player next needs a look. Packets never write it, so a look usually just finds
    /// the player well and puts off the next.
    due: Vec<WorldTime>,
    last_round: WorldTime,
    /// No player is judged late before this, after a pause of the server itself.
    lenient_until: WorldTime,
    /// Database calls in flight, and whether each is a player's damage.
    calls: FxHashMap<CallId, (Reply, bool)>,
    outputs: VecDeque<Output>,
    saves: Saves,
    is_draining: bool,
    /// Players who have gone to another server, each with the time until which it stays in the world.
    movers: VecDeque<(WorldTime, Presence)>,
    cast: actors::Cast<G>,
    services: Services<G>,
}

impl<G: Game, A: Copy + PartialEq> Worker<G, A> {
    /// A worker with no players. `seed` must be secret and fresh.
    pub fn new(
        settings: Settings,
        setup: Arc<Setup<G>>,
        ticket_key: &Secret,
        seed: [u8; 32],
    ) -> Result<Self, myriad_world_db::Error> {
        let mut rng = ChaCha8Rng::from_seed(seed);
        let mut config = RouterConfig::new(
            settings.id,
            rng.next_u64(),
            settings.grid,
            settings.tick_rate,
        );
        config.game = Some(Arc::new(GameData {
            schema: setup.shallow().clone(),
            rig: setup.rig().clone(),
        }));
        config.frame_delay = settings.frame_delay;
        let mut task_seed = [0; 32];
        rng.fill_bytes(&mut task_seed);
        Ok(Self {
            players: Slab::new(),
            by_id: FxHashMap::default(),
            by_connection: FxHashMap::default(),
            due: Vec::new(),
            last_round: WorldTime::default(),
            lenient_until: WorldTime::default(),
            calls: FxHashMap::default(),
            outputs: VecDeque::new(),
            saves: Saves::default(),
            is_draining: false,
            movers: VecDeque::new(),
            cast: actors::Cast::new(),
            services: Services {
                stamp_slack: settings.frame_delay.saturating_sub(TRANSIT),
                tickets: Issuer::new(ticket_key, settings.grid, &settings.relays),
                settings,
                tasks: Tasks::new(setup.clone(), task_seed),
                setup,
                router: Router::new(config)?,
                mirror: Mirror::default(),
                counters: Counters::default(),
                journal: None,
                stirred: false,
                rng,
            },
        }
        .ready_for_actors())
    }

    /// Seals tickets with another key from now on.
    pub fn set_ticket_key(&mut self, key: &Secret) {
        self.services.tickets.set_key(key);
    }

    /// The database client, whose links and cell owners the driver looks after.
    pub const fn router(&mut self) -> &mut Router {
        &mut self.services.router
    }

    /// Replaces the relays that clients are sent to.
    pub fn set_relays(&mut self, relays: &[RelayEntry]) {
        self.services.tickets.set_relays(relays);
    }

    /// Takes a client's reliable message.
    pub fn handle_message(
        &mut self,
        now: WorldTime,
        connection: ConnectionId,
        message: ClientMessage,
    ) {
        self.check_lease(now);
        let Some(&slot) = self.by_connection.get(&connection) else {
            return;
        };
        let reason = match message {
            ClientMessage::Game(bytes)
                if bytes.len() <= myriad_proto::session::MAX_MESSAGE_BYTES =>
            {
                let caller = &self.players[slot].caller;
                // Dropping a reliable message would break its promise, so the connection ends.
                let started =
                    self.services
                        .start(caller, InputNumber::default(), Work::Message(bytes));
                self.pump(now);
                (!started).then_some(DisconnectReason::Overrun)
            }
            ClientMessage::Moving if self.is_draining => return self.hand_over(now, slot),
            _ => Some(DisconnectReason::Protocol),
        };
        if let Some(reason) = reason {
            self.disconnect(now, connection, reason);
        }
    }

    /// Runs timers and game code, and takes what the database has sent.
    pub fn advance(&mut self, now: WorldTime) {
        self.check_lease(now);
        self.make_round(now);
        self.pump(now);
        if G::COLLIDES_WITH_OBJECTS {
            let Services {
                mirror,
                router,
                counters,
                ..
            } = &mut self.services;
            mirror.tend(now, router, counters, &mut self.outputs);
        }
    }

    /// When [`Worker::advance`] is next needed, if nothing arrives first.
    pub fn next_deadline(&self) -> Option<WorldTime> {
        let busy = !self.players.is_empty() || !self.calls.is_empty() || !self.movers.is_empty();
        let round =
            (busy || !self.cast.is_empty()).then(|| self.last_round + membership::ROUND_INTERVAL);
        let at_once = self.services.stirred.then_some(self.last_round);
        let others = [
            self.services.tasks.next_deadline(),
            self.services.router.next_deadline(),
        ];
        [round, at_once].into_iter().chain(others).flatten().min()
    }

    /// The next thing for the driver to do.
    pub fn poll_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    /// Totals since the start.
    pub const fn counters(&self) -> &Counters {
        &self.services.counters
    }

    /// How many players and spectators it holds, with or without a connection.
    pub fn player_count(&self) -> usize {
        self.players.len()
    }

    /// The smoothed round trip of one client. As `turn` counts up, each connected client has its turn.
    pub fn round_trip(&self, turn: usize) -> Option<Duration> {
        let player = self.players.get(turn.checked_rem(self.due.len())?)?;
        Some(player.connection.as_ref()?.round_trip.mean()).filter(|mean| !mean.is_zero())
    }

    /// Whether it holds this player's avatar.
    pub fn has_avatar(&self, player: EntityId) -> bool {
        (self.by_id.get(&player)).is_some_and(|&slot| self.players[slot].avatar.is_some())
    }

    /// How many actions and hooks are running, and how many have ever failed.
    pub fn tasks(&self) -> (usize, u64) {
        (self.services.tasks.running(), self.services.tasks.failed())
    }

    /// Every avatar's deep state, in no set order.
    pub fn states(&self) -> impl Iterator<Item = (EntityId, &G::State)> {
        let players = self.players.iter().map(|(_, player)| player);
        players.filter_map(|player| Some((player.caller.player, &player.avatar.as_ref()?.state)))
    }

    /// Starts a journal of every step and event, if none is kept, and returns it. The caller must
    /// drain it.
    pub fn keep_journal(&mut self) -> &mut Vec<Entry> {
        self.services.journal.get_or_insert_default()
    }
}
