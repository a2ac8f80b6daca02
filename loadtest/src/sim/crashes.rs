//! Servers that die, come back, and hand their work on.

use std::time::Duration;

use myriad_fleet::Ownership;
use myriad_game::Game;
use myriad_proto::snapshot::link;
use myriad_proto::token::BootId;
use myriad_proto::{Epoch, ServerId, WorldTime};
use rand::Rng;

use super::SimError;
use super::cluster::Cluster;
use super::hosts::{GATEWAY, Node};

impl<G: Game> Cluster<G> {
    /// Ends a server's process. Its peers see their links close.
    pub(crate) fn kill(&mut self, now: WorldTime, node: Node) {
        match node {
            Node::Player(number) => {
                (0..self.worlds.len()).for_each(|to| self.cut(now, number, to, Duration::ZERO));
                self.connecting.retain(|&(_, caller, _)| caller != number);
                self.join.handle_stopping(ServerId(number as u16));
            }
            Node::World(number) => {
                for caller in (0..self.players.len()).chain([GATEWAY]) {
                    self.cut(now, caller, number, Duration::ZERO);
                }
                for relay in &mut self.relays {
                    relay.core.disconnect_source(link::LinkId(number as _));
                    relay.mailbox.forget_feed(number);
                }
            }
            Node::Relay(number) => {
                for world in &mut self.worlds {
                    world.core.feed().close_link(link::LinkId(number as _));
                    world.mailbox.forget_feed(number);
                }
            }
        }
        self.mailbox(node).close();
    }

    /// Kills a server if it runs, and starts one in its place that remembers nothing.
    pub(crate) fn restart(
        &mut self,
        now: WorldTime,
        node: Node,
        rng: &mut impl Rng,
    ) -> Result<(), SimError> {
        self.kill(now, node);
        self.carry_mail();
        self.processes += 1;
        match node {
            Node::Player(number) => {
                let run = (BootId(self.processes.into()), now);
                self.players[number] = self.blueprint.player(ServerId(number as u16), run, rng)?;
                self.beat(now);
            }
            Node::World(number) => {
                let id = ServerId(number as u16);
                self.worlds[number] = self.blueprint.world(now, id, self.processes)?;
                self.follow_ownership();
            }
            Node::Relay(number) => {
                self.relays[number] = self.blueprint.relay(ServerId(number as u16), rng);
            }
        }
        Ok(())
    }

    /// Gives the cells of one world server to another in a new epoch, as a fleet's leader does when
    /// the first's lease lapses. If that `is_planned`, the first hands over what only it has.
    pub(crate) fn fail_over(
        &mut self,
        now: WorldTime,
        from: usize,
        to: usize,
        is_planned: bool,
    ) -> Result<(), SimError> {
        let mut owners = Vec::from_iter(self.blueprint.ownership.iter());
        for (cell, owner) in &mut owners {
            if usize::from(owner.server.0) == from {
                (owner.server, owner.epoch) = (ServerId(to as u16), Epoch(now.0));
                let heir = &mut self.worlds[to].core;
                match is_planned {
                    true => heir.inherit(now, *cell, owner.epoch, ServerId(from as u16))?,
                    false => heir.assign(now, *cell, owner.epoch)?,
                }
            }
        }
        self.blueprint.ownership = Ownership::assign(&self.grid, owners)?;
        self.follow_ownership();
        Ok(())
    }

    /// Holds up a world server's next jobs on their way to storage.
    pub(crate) fn stall_storage(&mut self, number: usize, until: WorldTime) {
        self.disk.stall(self.worlds[number].process, until);
    }

    /// Has a player server take no more logins, and let its clients move.
    pub(crate) fn drain(&mut self, now: WorldTime, number: usize) {
        self.players[number].is_draining = true;
        self.players[number].core.drain(now);
        self.join.handle_stopping(ServerId(number as u16));
    }

    fn follow_ownership(&mut self) {
        self.blueprint.inform(&mut self.gateway.router);
        for host in &mut self.players {
            self.blueprint.inform(host.core.router());
        }
        for (source, world) in self.worlds.iter().enumerate() {
            for relay in self.relays.iter_mut().filter(|_| !world.mailbox.is_dead()) {
                (self.blueprint).connect_source(&mut relay.core, source as u16);
            }
        }
    }
}
