//! Every server's core, joined by links in memory.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use myriad_fleet::Ownership;
use myriad_fleet::join::{
    DEFAULT_TOKEN_LIFETIME, HEARTBEAT_INTERVAL, Heartbeat, JoinRequest, JoinService,
};
use myriad_game::{Game, Setup};
use myriad_player_server::{Gate, Output, Settings, Worker};
use myriad_proto::packet::{Packets, Secret};
use myriad_proto::session::{Hello, PROTOCOL, Welcome};
use myriad_proto::snapshot::{Tiling, ViewSettings, link};
use myriad_proto::ticket::{RelayEntry, SiteId};
use myriad_proto::token::Verifier;
use myriad_proto::token::{BootId, CertificateHash, Seat};
use myriad_proto::{Grid, ServerId, WorldTime};
use myriad_relay::{Relay, RelayConfig};
use myriad_world_server::{LinkId, WorldConfig, WorldServer};
use rand::Rng;
use rustc_hash::FxHashMap;

use super::SimError;
use super::storage::Storage;
use crate::{Load, World};

/// The packets that wait for a paused server, as in a socket's buffer. More are lost.
const SOCKET_BUFFER_PACKETS: usize = 4096;

const PLAYER_SERVERS: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);
const RELAYS: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 2);

/// One server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Node {
    Player(usize),
    World(usize),
    Relay(usize),
}

impl Node {
    /// Where clients reach it. The port is its number.
    fn address(self) -> SocketAddr {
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

/// What reaches a server.
enum Mail {
    Packet(SocketAddr, Vec<u8>),
    /// From the other end of a database link.
    Batch(usize, LinkId, Vec<u8>),
    /// From the other end of a snapshot link.
    Feed(usize, Bytes),
}

/// A core and its unread mail.
pub(crate) struct Server<C> {
    pub(crate) core: C,
    mail: VecDeque<Mail>,
    paused_until: WorldTime,
}

impl<C> Server<C> {
    const fn new(core: C) -> Self {
        Self {
            core,
            mail: VecDeque::new(),
            paused_until: WorldTime(0),
        }
    }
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

/// A login that has been accepted.
pub(crate) struct Login {
    pub(crate) server: SocketAddr,
    pub(crate) welcome: Welcome,
    pub(crate) secret: Secret,
}

pub(crate) struct Cluster<G: Game> {
    pub(crate) players: Vec<Server<Worker<G, SocketAddr>>>,
    pub(crate) worlds: Vec<Server<WorldServer>>,
    pub(crate) relays: Vec<Server<Relay>>,
    /// The world servers that have closed frames since this was last drained.
    pub(crate) closed: Vec<usize>,
    pub(crate) grid: Grid,
    gates: Vec<Gate>,
    join: JoinService,
    storage: Storage,
    next_heartbeat: WorldTime,
    /// The open database links, by player server and world server.
    links: FxHashMap<(usize, usize), LinkId>,
    /// The player server on each world server's link.
    callers: FxHashMap<(usize, LinkId), usize>,
    /// Database links that are to be opened, and when.
    connecting: Vec<(WorldTime, usize, usize)>,
    /// Mail between servers, which arrives in the next quantum.
    in_flight: Vec<(Node, Mail)>,
    packets: Packets,
}

impl<G: Game> Cluster<G> {
    pub(crate) fn new(
        now: WorldTime,
        setup: &Arc<Setup<G>>,
        world: &World,
        load: &Load,
        view: ViewSettings,
        rng: &mut impl Rng,
    ) -> Result<Self, SimError> {
        let (secret, rate) = (Secret(rng.random()), load.tick_rate);
        let tiling = Tiling::new(world.grid, rate, view)?;
        let visibility = view
            .fog_of_war
            .then(|| world.level.visibility(&tiling))
            .transpose()?;
        let visibility = Arc::new(visibility.unwrap_or_default());
        let ids = |count: u16| (0..count).map(ServerId);
        let ownership =
            Ownership::spread(&world.grid, &ids(load.world_servers).collect::<Vec<_>>())?;
        let mut cluster = Self {
            players: Vec::new(),
            worlds: Vec::new(),
            relays: Vec::new(),
            closed: Vec::new(),
            grid: world.grid,
            gates: Vec::new(),
            join: JoinService::new(&secret, DEFAULT_TOKEN_LIFETIME, rng.random()),
            storage: Storage::default(),
            next_heartbeat: now,
            links: FxHashMap::default(),
            callers: FxHashMap::default(),
            connecting: Vec::new(),
            in_flight: Vec::new(),
            packets: Packets::default(),
        };
        for id in ids(load.world_servers) {
            let mut server =
                WorldServer::new(WorldConfig::new(id, world.grid, rate), now)?.with_view(view)?;
            for (cell, epoch) in ownership.cells_of(id) {
                server.assign(now, cell, epoch)?;
            }
            cluster.worlds.push(Server::new(server));
        }
        for id in ids(load.relays) {
            let mut config = RelayConfig::new(id, secret.clone(), Secret(rng.random()), tiling);
            config.visibility.clone_from(&visibility);
            let mut relay = Relay::new(config);
            for source in ids(load.world_servers) {
                relay.connect_source(
                    link::LinkId(source.0.into()),
                    ownership.cells_of(source).map(|(cell, _)| cell),
                );
            }
            cluster.relays.push(Server::new(relay));
        }
        for id in ids(load.player_servers()) {
            let mut settings = Settings::new(id, world.grid, rate);
            let entry = |id: ServerId| RelayEntry {
                id,
                site: SiteId(0),
                address: Node::Relay(id.0.into()).address(),
            };
            (settings.view, settings.level_seed) = (view, world.seed);
            settings.relays = ids(load.relays).map(entry).collect();
            cluster.gates.push(Gate::new(
                &settings,
                setup,
                Verifier::new(&secret),
                BootId(1),
                id.0,
            ));
            let mut worker = Worker::new(settings, setup.clone(), &secret, rng.random())?;
            for (cell, owner) in ownership.iter() {
                worker.router().set_owner(cell, owner.server, owner.epoch);
            }
            worker.keep_journal();
            cluster.players.push(Server::new(worker));
        }
        cluster.beat(now);
        Ok(cluster)
    }

    /// Asks the join service for a token and logs in with it. `secret` stands for the one that a
    /// QUIC handshake would give both ends.
    pub(crate) fn log_in(
        &mut self,
        now: WorldTime,
        request: &JoinRequest,
        secret: Secret,
    ) -> Option<Login> {
        let grant = self.join.join(now, request).ok()?;
        let number = usize::from(grant.login.port());
        let server = Some(&mut self.players[number]).filter(|server| server.paused_until <= now)?;
        let hello = Hello {
            protocol: PROTOCOL,
            token: grant.token,
            game: Setup::<G>::identity_of_game(),
        };
        let (welcome, mut admission) = self.gates[number]
            .admit(now, &hello, secret.clone(), |_| true)
            .ok()?;
        if request.seat == Seat::Player {
            let (record, was_held) = self
                .storage
                .claim(request.player, admission.claims().epoch)?;
            let is_elsewhere = was_held && !server.core.has_avatar(request.player);
            admission.resume(record, is_elsewhere).ok()?;
        }
        server.core.join(now, admission);
        Some(Login {
            server: grant.login,
            welcome,
            secret,
        })
    }

    /// Hands a client's packet to the server at `to`.
    pub(crate) fn receive(
        &mut self,
        now: WorldTime,
        from: SocketAddr,
        to: SocketAddr,
        packet: Vec<u8>,
    ) {
        let (mail, paused_until) = self.mailbox(Node::at(to));
        if *paused_until <= now || mail.len() < SOCKET_BUFFER_PACKETS {
            mail.push_back(Mail::Packet(from, packet));
        }
    }

    /// Stops a server, as a signal or a swapped-out host would.
    pub(crate) fn pause(&mut self, node: Node, until: WorldTime) {
        *self.mailbox(node).1 = until;
    }

    /// Breaks a database link. What is on its way is lost.
    pub(crate) fn cut(&mut self, now: WorldTime, player: usize, world: usize, duration: Duration) {
        if let Some(link) = self.links.remove(&(player, world)) {
            self.callers.remove(&(world, link));
            self.worlds[world].core.close_link(now, link);
            self.players[player]
                .core
                .router()
                .link_down(ServerId(world as u16));
            self.connecting.push((now + duration, player, world));
        }
    }

    fn mailbox(&mut self, node: Node) -> (&mut VecDeque<Mail>, &mut WorldTime) {
        macro_rules! of {
            ($server:expr) => {{
                let server = &mut $server;
                (&mut server.mail, &mut server.paused_until)
            }};
        }
        match node {
            Node::Player(number) => of!(self.players[number]),
            Node::World(number) => of!(self.worlds[number]),
            Node::Relay(number) => of!(self.relays[number]),
        }
    }

    /// Runs every server that has mail or a timer due.
    pub(crate) fn step(
        &mut self,
        now: WorldTime,
        mut send: impl FnMut(Outgoing<'_>),
    ) -> Result<(), String> {
        for (node, mail) in std::mem::take(&mut self.in_flight) {
            self.mailbox(node).0.push_back(mail);
        }
        for (_, player, world) in self.connecting.extract_if(.., |(time, ..)| *time <= now) {
            let link = self.worlds[world].core.open_link();
            self.links.insert((player, world), link);
            self.callers.insert((world, link), player);
            self.players[player]
                .core
                .router()
                .link_up(ServerId(world as u16));
        }
        if now >= self.next_heartbeat {
            self.beat(now);
        }
        for number in 0..self.players.len() {
            self.step_player_server(now, number, &mut send)?;
        }
        for number in 0..self.worlds.len() {
            self.step_world_server(now, number)?;
        }
        (0..self.relays.len()).try_for_each(|number| self.step_relay(now, number, &mut send))
    }

    fn beat(&mut self, now: WorldTime) {
        self.next_heartbeat = now + HEARTBEAT_INTERVAL;
        for (number, server) in self
            .players
            .iter()
            .enumerate()
            .filter(|(_, server)| server.paused_until <= now)
        {
            let heartbeat = Heartbeat {
                server: ServerId(number as u16),
                boot: BootId(1),
                started: WorldTime(0),
                sent: now,
                login: Node::Player(number).address(),
                certificate_hash: CertificateHash::default(),
                capacity: myriad_fleet::join::MAX_PLAYERS_PER_SERVER,
                admin: Node::Player(number).address(),
                io: "virtual".to_owned(),
                stopping: false,
                has_storage: true,
                players: server.core.states().map(|(id, _)| id).collect(),
            };
            self.join
                .handle_heartbeat(now, heartbeat)
                .expect("one clock and one boot make no stale heartbeat");
        }
    }

    fn step_player_server(
        &mut self,
        now: WorldTime,
        number: usize,
        send: &mut impl FnMut(Outgoing<'_>),
    ) -> Result<(), String> {
        let Server {
            core,
            mail,
            paused_until,
        } = &mut self.players[number];
        if now < *paused_until
            || mail.is_empty() && core.next_deadline().is_none_or(|due| now < due)
        {
            return Ok(());
        }
        for mail in mail.drain(..) {
            match mail {
                Mail::Packet(from, mut packet) => {
                    // The worker counts what it drops.
                    let _ = core.handle_packet(now, &from, &mut packet, &mut self.packets);
                    forward(&mut self.packets, Node::Player(number), send);
                }
                Mail::Batch(world, link, batch)
                    if self.links.get(&(number, world)) == Some(&link) =>
                {
                    core.router()
                        .handle_message(now, ServerId(world as u16), &batch)
                        .map_err(|error| error.to_string())?;
                }
                _ => {}
            }
        }
        core.advance(now);
        let mut fenced = Vec::new();
        core.saves().drain(|save| {
            fenced.extend((!self.storage.save(save)).then_some((save.player, save.epoch)));
        });
        (fenced.into_iter()).for_each(|(player, epoch)| core.supersede(now, player, epoch));
        while let Some((ServerId(world), batch)) = core.router().poll_transmit(now) {
            let link = self
                .links
                .get(&(number, world.into()))
                .ok_or("a batch for a link that is down")?;
            self.in_flight
                .push((Node::World(world.into()), Mail::Batch(number, *link, batch)));
        }
        while let Some(world) = core.router().poll_connect() {
            self.connecting.push((now, number, world.0.into()));
        }
        while let Some(output) = core.poll_output() {
            send(Outgoing::Reliable(output));
        }
        Ok(())
    }

    fn step_world_server(&mut self, now: WorldTime, number: usize) -> Result<(), String> {
        let Server {
            core,
            mail,
            paused_until,
        } = &mut self.worlds[number];
        if now < *paused_until || mail.is_empty() && now < core.next_deadline() {
            return Ok(());
        }
        for mail in mail.drain(..) {
            match mail {
                Mail::Batch(_, link, batch) if self.callers.contains_key(&(number, link)) => {
                    core.handle_message(now, link, &batch)
                        .map_err(|error| error.to_string())?;
                }
                Mail::Feed(relay, message) => {
                    core.feed()
                        .handle_message(link::LinkId(relay as _), &message)
                        .map_err(|error| error.to_string())?;
                }
                _ => {}
            }
        }
        let frames = core.counters().frames;
        core.advance(now);
        if core.counters().frames > frames {
            self.closed.push(number);
        }
        while let Some((link, batch)) = core.poll_transmit() {
            let caller = self.callers.get(&(number, link));
            self.in_flight.extend(
                caller.map(|&player| (Node::Player(player), Mail::Batch(number, link, batch))),
            );
        }
        while let Some((relay, frame)) = core.feed().poll_message() {
            self.in_flight
                .push((Node::Relay(relay.0 as usize), Mail::Feed(number, frame)));
        }
        Ok(())
    }

    fn step_relay(
        &mut self,
        now: WorldTime,
        number: usize,
        send: &mut impl FnMut(Outgoing<'_>),
    ) -> Result<(), String> {
        let Server {
            core,
            mail,
            paused_until,
        } = &mut self.relays[number];
        if now < *paused_until || mail.is_empty() && now < core.next_deadline() {
            return Ok(());
        }
        for mail in mail.drain(..) {
            match mail {
                Mail::Packet(from, mut packet) => {
                    core.handle_packet(now, from, &mut packet, &mut self.packets)
                }
                Mail::Feed(world, frame) => core
                    .handle_frame(now, link::LinkId(world as _), &frame)
                    .map_err(|error| error.to_string())?,
                Mail::Batch(..) => {}
            }
        }
        core.advance(now, &mut self.packets);
        forward(&mut self.packets, Node::Relay(number), send);
        while let Some((world, message)) = core.poll_subscriptions() {
            self.in_flight.push((
                Node::World(world.0 as usize),
                Mail::Feed(number, message.into()),
            ));
        }
        Ok(())
    }
}

fn forward(packets: &mut Packets, node: Node, send: &mut impl FnMut(Outgoing<'_>)) {
    for (to, packet) in packets.drain() {
        send(Outgoing::Packet {
            from: node.address(),
            to,
            packet,
        });
    }
}
