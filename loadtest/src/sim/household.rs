//! One simulated person: a client, the bot that plays it, and their own network and clock.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use myriad_client::{Client, Options};
use myriad_game::Game;
use myriad_proto::token::Seat;
use myriad_proto::{ConnectionId, EntityId, WorldTime};
use rand::Rng;

use super::agenda::QUANTUM;
use crate::impairment::{Direction, Impairment};
use crate::runner::Runner;

const FIRST_ADDRESS: u32 = Ipv4Addr::new(10, 0, 0, 0).to_bits();
/// What QUIC waits beyond a round trip before it sends a lost packet again.
const RETRANSMIT_DELAY: Duration = Duration::from_millis(25);
const MAX_RETRANSMITS: usize = 16;

/// How a person's machine behaves.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Machine {
    pub(crate) seat: Seat,
    pub(crate) options: Options,
    pub(crate) frame_hz: u32,
    /// How many microseconds its clock counts in a million true ones.
    pub(crate) clock_rate: u64,
}

/// A connection, from login to disconnect.
pub(crate) struct Session<G: Game, B> {
    pub(crate) client: Client<G>,
    pub(crate) runner: Runner<B>,
    pub(crate) connection: ConnectionId,
}

pub(crate) struct Household<G: Game, B> {
    pub(crate) machine: Machine,
    pub(crate) session: Option<Session<G, B>>,
    pub(crate) has_played: bool,
    /// The number of the player server that it last logged in to.
    pub(crate) server: u16,
    /// Its UDP port as the world sees it, which a NAT may change.
    pub(crate) port: u16,
    /// Until then nothing gets through, either way.
    pub(crate) partitioned_until: WorldTime,
    /// Until then what it sends is queued, and then comes all at once.
    pub(crate) stalled_until: WorldTime,
    /// When the last reliable message arrives, which the next cannot pass.
    stream_until: WorldTime,
    frame_due: WorldTime,
    up: Direction,
    down: Direction,
    /// The true time at which its clock read zero.
    booted: WorldTime,
}

/// Household `index` is player `index + 1`, so that no player's id is zero.
pub(crate) const fn player_of(index: usize) -> EntityId {
    EntityId(index as u64 + 1)
}

pub(crate) const fn index_of(player: EntityId) -> usize {
    player.0.wrapping_sub(1) as usize
}

pub(crate) fn address_of(index: usize, port: u16) -> SocketAddr {
    (Ipv4Addr::from_bits(FIRST_ADDRESS + index as u32), port).into()
}

pub(crate) fn index_at(address: SocketAddr) -> Option<usize> {
    let SocketAddr::V4(address) = address else {
        return None;
    };
    Some(address.ip().to_bits().checked_sub(FIRST_ADDRESS)? as usize)
}

impl<G: Game, B> Household<G, B> {
    pub(crate) fn new(now: WorldTime, machine: Machine, rng: &mut impl Rng) -> Self {
        Self {
            machine,
            session: None,
            has_played: false,
            server: 0,
            port: 1024,
            partitioned_until: now,
            stalled_until: now,
            stream_until: now,
            frame_due: now,
            up: Direction::default(),
            down: Direction::default(),
            // Some clocks are about to pass the wrap of their 32-bit form on the wire.
            booted: now - Duration::from_micros((1 << 32) - rng.random_range(0..20_000_000)),
        }
    }

    /// What its own clock reads.
    pub(crate) const fn local(&self, now: WorldTime) -> WorldTime {
        WorldTime((now.0 - self.booted.0) * self.machine.clock_rate / 1_000_000)
    }

    /// The true time of its frame after the one at `now`.
    pub(crate) fn next_frame(&mut self, now: WorldTime) -> WorldTime {
        let interval =
            1_000_000_000_000 / self.machine.clock_rate / u64::from(self.machine.frame_hz);
        // Frames are rounded to the quantum, and must not drift by what the rounding took.
        self.frame_due = self.frame_due.max(now - QUANTUM) + Duration::from_micros(interval);
        self.frame_due
    }

    /// When each copy of a packet that it sends now arrives.
    pub(crate) fn send<R: Rng>(
        &mut self,
        now: WorldTime,
        network: &Impairment,
        rng: &mut R,
    ) -> impl Iterator<Item = WorldTime> + use<G, B, R> {
        let (leaves, connected) = (now.max(self.stalled_until), now >= self.partitioned_until);
        network
            .fate(&mut self.up, rng)
            .filter(move |_| connected)
            .map(move |delay| leaves + delay)
    }

    /// When each copy of a packet that is sent to it now arrives.
    pub(crate) fn receive<R: Rng>(
        &mut self,
        now: WorldTime,
        network: &Impairment,
        rng: &mut R,
    ) -> impl Iterator<Item = WorldTime> + use<G, B, R> {
        let connected = now >= self.partitioned_until;
        network
            .fate(&mut self.down, rng)
            .filter(move |_| connected)
            .map(move |delay| now + delay)
    }

    /// When a reliable message that is sent to it now arrives.
    pub(crate) fn receive_reliably(
        &mut self,
        now: WorldTime,
        network: &Impairment,
        rng: &mut impl Rng,
    ) -> WorldTime {
        let losses = (0..MAX_RETRANSMITS)
            .take_while(|_| rng.random::<f64>() < network.loss)
            .count() as u32;
        let leaves =
            now.max(self.partitioned_until) + (network.round_trip + RETRANSMIT_DELAY) * losses;
        self.stream_until = self.stream_until.max(leaves + network.delay(rng));
        self.stream_until
    }
}
