//! Each role's core, with the mail that stands in for its sockets.

use std::net::{Ipv4Addr, SocketAddr};

use bytes::Bytes;
use myriad_game::Game;
use myriad_player_server::{Gate, Output, Worker};
use myriad_proto::packet::Packets;
use myriad_proto::session::ClientMessage;
use myriad_proto::snapshot::link;
use myriad_proto::token::BootId;
use myriad_proto::{ConnectionId, ServerId, WorldTime};
use myriad_relay::Relay;
use myriad_world_db::{Router, StorageAnswer, StorageFailure};
use myriad_world_server::{LinkId, WorldServer};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::disk::Process;
use super::storage::Storage;

/// The packets that wait for a paused server, as in a socket's buffer. More are lost.
const SOCKET_BUFFER_PACKETS: usize = 4096;
/// How many packets a player server takes at once, as from one system call.
const RECEIVE_BATCH: usize = 32;

const PLAYER_SERVERS: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);
const RELAYS: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 2);

/// The link on which a world server sends every tile, to relays that are not simulated.
pub(super) const OTHER_RELAYS: link::LinkId = link::LinkId(1 << 16);

/// Mail for the [`Gateway`] is addressed to the player server of this number.
pub(super) const GATEWAY: usize = usize::MAX;

/// A UDP payload. Most need no allocation.
pub(crate) type Packet = SmallVec<[u8; 128]>;

/// One server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Node {
    Player(usize),
    World(usize),
    Relay(usize),
}

impl Node {
    /// Where clients reach it. The port is its number.
    pub(crate) fn address(self) -> SocketAddr {
        match self {
            Self::Relay(number) => (RELAYS, number as u16).into(),
            Self::Player(number) | Self::World(number) => (PLAYER_SERVERS, number as u16).into(),
        }
    }

    pub(crate) fn at(address: SocketAddr) -> Self {
        let role = if address.ip() == RELAYS {
            Self::Relay
        } else {
            Self::Player
        };
        role(address.port().into())
    }
}

/// What one server sends another.
pub(super) enum Mail {
    /// From the other end of a database link.
    Batch(usize, LinkId, Vec<u8>),
    /// From the other end of a snapshot link.
    Feed(usize, Bytes),
    /// From a client.
    Message(ConnectionId, ClientMessage),
    /// From the disk.
    Stored(Result<StorageAnswer, StorageFailure>),
}

/// What leaves the cluster for a client.
pub(crate) enum Outgoing<'a> {
    Packet {
        from: SocketAddr,
        to: SocketAddr,
        packet: &'a [u8],
    },
    Reliable(Output),
}

/// What a server has not read yet, and what it has sent in this quantum.
#[derive(Default)]
pub(crate) struct Mailbox {
    packets: Vec<(SocketAddr, Packet)>,
    unread: Vec<Mail>,
    pub(super) sent: Vec<(Node, Mail)>,
    pub(crate) paused_until: WorldTime,
    /// Its open database links, by world server.
    pub(super) links: FxHashMap<usize, LinkId>,
}

impl Mailbox {
    pub(crate) fn receive(&mut self, now: WorldTime, from: SocketAddr, packet: Packet) {
        if self.paused_until <= now || self.packets.len() < SOCKET_BUFFER_PACKETS {
            self.packets.push((from, packet));
        }
    }

    pub(super) fn post(&mut self, mail: Mail) {
        if !self.is_dead() {
            self.unread.push(mail);
        }
    }

    /// Its server has died.
    pub(super) fn close(&mut self) {
        *self = Self::default();
        self.paused_until = WorldTime(u64::MAX);
    }

    pub(crate) const fn is_dead(&self) -> bool {
        self.paused_until.0 == u64::MAX
    }

    /// Loses what is on the snapshot link with `peer`, either way.
    pub(super) fn forget_feed(&mut self, peer: usize) {
        (self.unread).retain(|mail| !matches!(mail, Mail::Feed(from, _) if *from == peer));
        self.sent.retain(|sent| {
            !matches!(sent, (Node::World(to) | Node::Relay(to), Mail::Feed(..)) if *to == peer)
        });
    }

    /// Loses what a router has just sent to `world`, whose next run may use the link's id again.
    pub(super) fn forget_batches(&mut self, world: usize) {
        self.sent.retain(|(to, _)| *to != Node::World(world));
        (self.unread).retain(|mail| !matches!(mail, Mail::Batch(from, ..) if *from == world));
    }

    fn read_batches(&mut self, now: WorldTime, router: &mut Router) -> Result<(), String> {
        for mail in self.unread.drain(..) {
            if let Mail::Batch(world, link, batch) = mail
                && self.links.get(&world) == Some(&link)
            {
                let handled = router.handle_message(now, ServerId(world as u16), &batch);
                handled.map_err(|error| error.to_string())?;
            }
        }
        Ok(())
    }

    fn send_batches(
        &mut self,
        now: WorldTime,
        number: usize,
        router: &mut Router,
    ) -> Result<(), String> {
        while let Some((ServerId(world), batch)) = router.poll_transmit(now) {
            let link = self.links.get(&world.into());
            let link = *link.ok_or("a batch for a link that is down")?;
            let to = Node::World(world.into());
            self.sent.push((to, Mail::Batch(number, link, batch)));
        }
        Ok(())
    }

    /// Whether its server runs now, when its next timer is `deadline`.
    fn wakes(&self, now: WorldTime, deadline: impl FnOnce() -> Option<WorldTime>) -> bool {
        let has_mail = !self.packets.is_empty() || !self.unread.is_empty();
        self.paused_until <= now && (has_mail || deadline().is_some_and(|due| due <= now))
    }
}

/// The router that world servers keep for gRPC callers, which also carries mail between them.
pub(crate) struct Gateway {
    pub(crate) router: Router,
    pub(super) mailbox: Mailbox,
}

impl Gateway {
    pub(super) fn step(&mut self, now: WorldTime) -> Result<(), String> {
        self.mailbox.read_batches(now, &mut self.router)?;
        self.mailbox.send_batches(now, GATEWAY, &mut self.router)
    }
}

pub(crate) struct PlayerHost<G: Game> {
    pub(crate) core: Worker<G, SocketAddr>,
    pub(super) gate: Gate,
    pub(super) boot: BootId,
    pub(super) started: WorldTime,
    pub(crate) is_draining: bool,
    pub(crate) mailbox: Mailbox,
}

impl<G: Game> PlayerHost<G> {
    pub(super) fn step(
        &mut self,
        now: WorldTime,
        number: usize,
        (storage, replies): (&mut Storage, &mut Packets),
        send: &mut impl FnMut(Outgoing<'_>),
    ) -> Result<(), String> {
        let (core, mailbox) = (&mut self.core, &mut self.mailbox);
        if !mailbox.wakes(now, || core.next_deadline()) {
            return Ok(());
        }
        for batch in mailbox.packets.chunks_mut(RECEIVE_BATCH) {
            core.prefetch(batch.iter().map(|(_, packet)| &packet[..]));
            for (from, packet) in batch {
                // The worker counts what it drops.
                let _ = core.handle_packet(now, from, packet, replies);
                forward(replies, Node::Player(number), send);
            }
        }
        mailbox.packets.clear();
        for mail in (mailbox.unread).extract_if(.., |mail| matches!(mail, Mail::Message(..))) {
            if let Mail::Message(connection, message) = mail {
                core.handle_message(now, connection, message);
            }
        }
        mailbox.read_batches(now, core.router())?;
        core.advance(now);
        let mut fenced = Vec::new();
        core.saves().drain(|save| {
            fenced.extend((!storage.save(save)).then_some((save.player, save.epoch)));
        });
        (fenced.into_iter()).for_each(|(player, epoch)| core.supersede(now, player, epoch));
        mailbox.send_batches(now, number, core.router())?;
        while let Some(output) = core.poll_output() {
            send(Outgoing::Reliable(output));
        }
        Ok(())
    }
}

pub(crate) struct WorldHost {
    pub(crate) core: WorldServer,
    pub(super) process: Process,
    pub(crate) mailbox: Mailbox,
    /// The player server on each of its links.
    pub(super) callers: FxHashMap<LinkId, usize>,
    /// Whether it has closed a frame since this was last cleared.
    pub(super) has_closed: bool,
    /// Why it refused another server's message.
    pub(crate) refusal: Option<String>,
    /// The most that its cells have been seen to hold.
    pub(super) most_players: usize,
    /// Bytes of batches from player servers.
    pub(super) bytes_received: u64,
    /// Bytes of snapshots for [`OTHER_RELAYS`].
    pub(super) bytes_published: u64,
}

impl WorldHost {
    pub(super) fn new(core: WorldServer, process: Process) -> Self {
        Self {
            core,
            process,
            mailbox: Mailbox::default(),
            callers: FxHashMap::default(),
            has_closed: false,
            refusal: None,
            most_players: 0,
            bytes_received: 0,
            bytes_published: 0,
        }
    }

    pub(super) fn wakes(&self, now: WorldTime) -> bool {
        self.mailbox.wakes(now, || Some(self.core.next_deadline()))
    }

    pub(super) fn step(&mut self, now: WorldTime, number: usize) {
        let (core, mailbox) = (&mut self.core, &mut self.mailbox);
        for mail in mailbox.unread.drain(..) {
            let refusal = match mail {
                Mail::Batch(_, link, _) if !self.callers.contains_key(&link) => None,
                Mail::Batch(_, link, batch) => {
                    self.bytes_received += batch.len() as u64;
                    let handled = core.handle_message(now, link, &batch);
                    handled.err().map(|error| error.to_string())
                }
                Mail::Message(..) => None,
                Mail::Stored(outcome) => {
                    core.handle_storage(now, outcome);
                    None
                }
                Mail::Feed(relay, message) => {
                    let handled = (core.feed()).handle_message(link::LinkId(relay as _), &message);
                    handled.err().map(|error| error.to_string())
                }
            };
            self.refusal = self.refusal.take().or(refusal);
        }
        let frames = core.counters().frames;
        core.advance(now);
        self.has_closed |= core.counters().frames > frames;
        while let Some((link, batch)) = core.poll_transmit() {
            let to = self.callers.get(&link).copied().map(Node::Player);
            (mailbox.sent).extend(to.map(|to| (to, Mail::Batch(number, link, batch))));
        }
        while let Some((relay, frame)) = core.feed().poll_message() {
            match relay {
                OTHER_RELAYS => self.bytes_published += frame.len() as u64,
                _ => {
                    (mailbox.sent).push((Node::Relay(relay.0 as usize), Mail::Feed(number, frame)))
                }
            }
        }
    }
}

pub(super) struct RelayHost {
    pub(super) core: Relay,
    pub(super) mailbox: Mailbox,
}

impl RelayHost {
    pub(super) fn step(
        &mut self,
        now: WorldTime,
        number: usize,
        packets: &mut Packets,
        send: &mut impl FnMut(Outgoing<'_>),
    ) -> Result<(), String> {
        let (core, mailbox) = (&mut self.core, &mut self.mailbox);
        if !mailbox.wakes(now, || Some(core.next_deadline())) {
            return Ok(());
        }
        for mail in mailbox.unread.drain(..) {
            if let Mail::Feed(world, frame) = mail {
                let handled = core.handle_frame(now, link::LinkId(world as _), &frame);
                handled.map_err(|error| error.to_string())?;
            }
        }
        for (from, mut packet) in mailbox.packets.drain(..) {
            core.handle_packet(now, from, &mut packet, packets);
        }
        core.advance(now, packets);
        forward(packets, Node::Relay(number), send);
        while let Some((world, message)) = core.poll_subscriptions() {
            let to = Node::World(world.0 as usize);
            mailbox.sent.push((to, Mail::Feed(number, message.into())));
        }
        Ok(())
    }
}

fn forward(packets: &mut Packets, node: Node, send: &mut impl FnMut(Outgoing<'_>)) {
    let from = node.address();
    (packets.drain()).for_each(|(to, packet)| send(Outgoing::Packet { from, to, packet }));
}
