//! Who is on this server, and which worker has each connection.
//!
//! A login waits here until its first genuine packet. The worker that gets that packet takes it,
//! so a player lives where the card delivers its packets; but a player who is coming back goes to
//! the worker that holds its avatar.

use std::sync::Mutex;

use dashmap::DashMap;
use myriad_net::Reminder;
use myriad_net::tls::KeyWatch;
use myriad_net::udp::Filter;
use myriad_net::world_time;
use myriad_proto::packet::Secret;
use myriad_proto::session::{Hello, Refusal, Welcome};
use myriad_proto::{ConnectionId, EntityId, Epoch, token};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::session::Line;
use super::{lock, name};
use crate::{Admission, Gate};

/// Everyone may be logging in again at once, with some room over on a small server.
pub(super) const fn max_connections(capacity: usize) -> usize {
    capacity.saturating_mul(2).saturating_add(64)
}

enum Place {
    Waiting(Box<(Admission, Line)>),
    Worker(usize),
}

/// The room that one player takes up.
#[derive(Default)]
struct Seat {
    /// The worker that holds the player, and the highest epoch that it has been given.
    holder: Option<(usize, Epoch)>,
    /// Whether the holder has it as a player, and not as a spectator.
    has_avatar: bool,
    waiting_logins: usize,
    name: Option<Box<str>>,
}

/// What a worker should do with a packet whose connection it doesn't know.
pub(super) enum Route {
    Take(Box<(Admission, Line)>),
    Forward(usize),
    Unknown,
    Forged,
}

struct Seats {
    gate: Gate,
    keys: KeyWatch,
    refusals: Reminder,
    by_player: FxHashMap<EntityId, Seat>,
}

impl Seats {
    fn change(&mut self, player: EntityId, change: impl FnOnce(&mut Seat)) {
        let seat = self.by_player.entry(player).or_default();
        change(seat);
        if seat.holder.is_none() && seat.waiting_logins == 0 {
            self.by_player.remove(&player);
        }
    }
}

pub(super) struct Roster {
    /// Locked before any of `places`' shards, and by whoever changes a waiting login.
    seats: Mutex<Seats>,
    places: DashMap<ConnectionId, Place, FxBuildHasher>,
    capacity: usize,
    filter: Option<Filter>,
}

impl Roster {
    pub(super) fn new(gate: Gate, keys: KeyWatch, capacity: usize, filter: Option<Filter>) -> Self {
        let seats = Mutex::new(Seats {
            gate,
            keys,
            refusals: Reminder::default(),
            by_player: FxHashMap::default(),
        });
        Self {
            seats,
            places: DashMap::default(),
            capacity,
            filter,
        }
    }

    pub(super) fn players(&self) -> Vec<EntityId> {
        lock(&self.seats).by_player.keys().copied().collect()
    }

    pub(super) fn names(&self, players: &[EntityId]) -> Vec<(EntityId, Option<String>)> {
        let seats = lock(&self.seats);
        let named = |player: &EntityId| {
            let name = seats.by_player.get(player)?.name.as_deref();
            Some((*player, name.map(String::from)))
        };
        players.iter().filter_map(named).collect()
    }

    /// The worker that has a player.
    pub(super) fn holder_of(&self, player: EntityId) -> Option<usize> {
        Some(lock(&self.seats).by_player.get(&player)?.holder?.0)
    }

    /// Judges a login and, if it is good, keeps room for it until it is made to [`wait`](Self::wait)
    /// or [turned away](Self::turn_away). Also says whether its player's avatar is here.
    pub(super) fn admit(
        &self,
        hello: &Hello,
        secret: Secret,
    ) -> Result<(Welcome, Admission, bool), Refusal> {
        let seats = &mut *lock(&self.seats);
        if let Some(keys) = seats.keys.poll() {
            seats.gate.set_verifier(keys.token_verifier().clone());
        }
        let has_room = |player| {
            (seats.by_player.len() < self.capacity || seats.by_player.contains_key(&player))
                && self.places.len() < max_connections(self.capacity)
        };
        let verdict = seats.gate.admit(world_time(), hello, secret, has_room);
        if let Err(reason @ (Refusal::Protocol { .. } | Refusal::Game(_))) = &verdict
            && seats.refusals.is_due()
        {
            let client_game = format!("{:.100}", hello.game.to_string());
            tracing::warn!(%reason, client_game, "refusing a client");
        }
        let (welcome, admission) = verdict?;
        let mut is_here = false;
        seats.change(welcome.player, |seat| {
            seat.waiting_logins += 1;
            seat.name = name::claimed_in(&admission.claims().studio);
            is_here = seat.holder.is_some() && seat.has_avatar;
        });
        Ok((welcome, admission, is_here))
    }

    /// Makes a login wait for its first packet.
    pub(super) fn wait(&self, admission: Admission, line: Line) -> Result<(), Refusal> {
        let connection = admission.connection();
        if let Some(Err(error)) = self.filter.as_ref().map(|filter| filter.admit(connection)) {
            tracing::warn!("{error}");
            return Err(Refusal::Full);
        }
        let _seats = lock(&self.seats);
        let login = Box::new((admission, line));
        self.places.insert(connection, Place::Waiting(login));
        Ok(())
    }

    pub(super) fn turn_away(&self, player: EntityId) {
        lock(&self.seats).change(player, |seat| seat.waiting_logins -= 1);
    }

    /// The worker that has taken a connection, which never changes.
    pub(super) fn worker_of(&self, connection: ConnectionId) -> Option<usize> {
        match *self.places.get(&connection)? {
            Place::Worker(worker) => Some(worker),
            Place::Waiting(_) => None,
        }
    }

    /// Decides for the worker that has received `packet`.
    pub(super) fn route(&self, worker: usize, connection: ConnectionId, packet: &[u8]) -> Route {
        // Junk gets no further than this, and so never contends for the seats.
        let (player, epoch) = match self.places.get(&connection).as_deref() {
            Some(Place::Waiting(login)) if login.0.authenticates(packet) => {
                (login.0.claims().player, login.0.claims().epoch)
            }
            Some(Place::Waiting(_)) => return Route::Forged,
            Some(&Place::Worker(owner)) => return Route::Forward(owner),
            None => return Route::Unknown,
        };
        let mut seats = lock(&self.seats);
        let holder = seats.by_player.get(&player).and_then(|seat| seat.holder);
        let (owner, held_epoch) = holder.unwrap_or((worker, epoch));
        if owner != worker {
            return Route::Forward(owner);
        }
        let place = self.places.get_mut(&connection);
        let waiting = place.filter(|place| matches!(**place, Place::Waiting(_)));
        let Some(Place::Waiting(login)) =
            waiting.map(|mut place| std::mem::replace(&mut *place, Place::Worker(worker)))
        else {
            return Route::Unknown;
        };
        seats.change(player, |seat| {
            if epoch >= held_epoch {
                seat.has_avatar = login.0.claims().seat == token::Seat::Player;
            }
            seat.holder = Some((worker, epoch.max(held_epoch)));
            seat.waiting_logins -= 1;
        });
        Route::Take(login)
    }

    /// Forgets a connection that has ended. Returns the worker that had taken it, if any.
    pub(super) fn close(&self, connection: ConnectionId) -> Option<usize> {
        let mut seats = lock(&self.seats);
        let (_, place) = self.places.remove(&connection)?;
        if let Some(filter) = &self.filter {
            filter.expel(connection);
        }
        match place {
            Place::Worker(worker) => Some(worker),
            Place::Waiting(login) => {
                seats.change(login.0.claims().player, |seat| seat.waiting_logins -= 1);
                None
            }
        }
    }

    /// Notes that a worker no longer holds a player, as it was in `epoch`.
    pub(super) fn release(&self, player: EntityId, epoch: Epoch) {
        lock(&self.seats).change(player, |seat| {
            seat.holder
                .take_if(|&mut (_, held_epoch)| held_epoch <= epoch);
        });
    }
}
