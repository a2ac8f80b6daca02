//! Looking into the cluster, and breaking it.

use std::time::Duration;

use myriad_game::Game;
use myriad_proto::session::ClientMessage;
use myriad_proto::{CellId, EntityId};
use myriad_world_db::{Answer, Error, Record, Request};

use super::{Sandbox, StorageHealth};
use crate::sim::hosts::Node;

/// Longer than any call's deadline.
const CALL_LIMIT: Duration = Duration::from_secs(5);
/// As long as a real server's drain may take.
const DRAIN_LIMIT: Duration = Duration::from_secs(30);

/// One server of a sandbox. Each role counts from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Server {
    /// A player server.
    Player(usize),
    /// A world server.
    World(usize),
    /// A relay.
    Relay(usize),
}

impl Server {
    #[track_caller]
    fn world(self) -> usize {
        match self {
            Self::World(number) => number,
            other => panic!("{other:?} is not a world server"),
        }
    }
}

impl From<Server> for Node {
    fn from(server: Server) -> Self {
        match server {
            Server::Player(number) => Self::Player(number),
            Server::World(number) => Self::World(number),
            Server::Relay(number) => Self::Relay(number),
        }
    }
}

impl<G: Game> Sandbox<G> {
    /// Calls the world database, as a tool would, and runs until it answers.
    #[track_caller]
    pub fn call(&mut self, request: impl Into<Request>) -> Result<Answer, Error> {
        let (call, mut answer) = (self.cluster.gateway.router.call(self.now, request)?, None);
        self.run_until(CALL_LIMIT, |sandbox| {
            answer = (sandbox.cluster.gateway.router.poll_answer()).filter(|(id, _)| *id == call);
            answer.is_some()
        });
        answer.expect("it was awaited").1
    }

    /// The durable objects, as storage has them.
    pub fn stored_objects(&self) -> impl Iterator<Item = &Record> {
        self.cluster.disk.objects.values()
    }

    /// A player's stash, as storage has it.
    pub fn stored_stash(&self, player: EntityId) -> &[u8] {
        (self.cluster.disk.stashes.get(&player)).map_or(&[], |stash| &stash.bytes)
    }

    /// A player's deep state at the first running server that has it.
    pub fn state(&self, player: EntityId) -> Option<G::State> {
        let running =
            (self.cluster.players.iter()).filter(|host| host.mailbox.paused_until <= self.now);
        let mut states = running.flat_map(|host| host.core.states());
        states.find_map(|(id, state)| (id == player).then_some(*state))
    }

    /// The server that a player's client is connected to.
    #[track_caller]
    pub fn server_of(&self, player: EntityId) -> Server {
        Server::Player(self.seat(player).session.server)
    }

    /// The world server that owns a cell.
    #[track_caller]
    pub fn owner_of(&self, cell: CellId) -> Server {
        let owner = self.cluster.blueprint.ownership.owner_of(cell);
        Server::World(owner.expect("it is not in the grid").server.0.into())
    }

    /// The cells whose keepers a player server hosts.
    #[track_caller]
    pub fn cells_kept_by(&self, server: Server) -> Vec<CellId> {
        let Server::Player(number) = server else {
            panic!("only player servers host keepers");
        };
        let host = &self.cluster.players[number];
        let kept = host.core.kept_cells();
        kept.filter(|_| !host.mailbox.is_dead()).collect()
    }

    /// Ends a server at once, as `kill -9` does. Its clients do not join again by themselves.
    pub fn kill(&mut self, server: Server) {
        self.cluster.kill(self.now, server.into());
    }

    /// Kills a server if it runs, and starts it afresh.
    #[track_caller]
    pub fn restart(&mut self, server: Server) {
        let started = self.cluster.restart(self.now, server.into(), &mut self.rng);
        started.expect("it started before");
    }

    /// Freezes a server for a while, with its links open.
    pub fn pause(&mut self, server: Server, duration: Duration) {
        self.cluster.pause(server.into(), self.now + duration);
    }

    /// Gives every cell of a dead or frozen world server to another, as a fleet does.
    #[track_caller]
    pub fn fail_over(&mut self, from: Server, to: Server) {
        let moved = (self.cluster).fail_over(self.now, from.world(), to.world(), false);
        moved.expect("the cells cannot move");
    }

    /// Moves every cell of a running world server to another, with its transient objects.
    #[track_caller]
    pub fn move_cells(&mut self, from: Server, to: Server) {
        let moved = (self.cluster).fail_over(self.now, from.world(), to.world(), true);
        moved.expect("the cells cannot move");
    }

    /// Holds up what a world server sends to storage for a while. It is done late, not lost.
    #[track_caller]
    pub fn stall_storage(&mut self, server: Server, duration: Duration) {
        (self.cluster).stall_storage(server.world(), self.now + duration);
    }

    /// Has a player server move its clients to the others, runs until it has no more to do, and
    /// ends it.
    #[track_caller]
    pub fn drain(&mut self, server: Server) {
        let Server::Player(number) = server else {
            panic!("only player servers drain in a sandbox");
        };
        self.cluster.drain(self.now, number);
        let arrival = self.now + self.network.round_trip;
        for seat in self.seats.values_mut() {
            if seat.session.server == number {
                seat.send(arrival, ClientMessage::Moving);
            }
        }
        self.run_until(DRAIN_LIMIT, |sandbox| {
            sandbox.cluster.players[number].core.is_vacant()
        });
        self.run(Self::STEP * 2);
        self.kill(server);
    }

    /// Changes how storage treats world servers.
    pub fn set_storage(&mut self, health: StorageHealth) {
        self.cluster.disk.health = health;
    }
}
