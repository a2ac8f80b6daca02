//! Every server's core, joined by links in memory.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use myriad_fleet::join::{
    DEFAULT_TOKEN_LIFETIME, HEARTBEAT_INTERVAL, Heartbeat, JoinRequest, JoinService,
};
use myriad_game::{Game, Setup};
use myriad_proto::packet::{Packets, Secret};
use myriad_proto::session::{ClientMessage, Hello, PROTOCOL, Welcome};
use myriad_proto::snapshot::ViewSettings;
use myriad_proto::token::{BootId, CertificateHash, Seat};
use myriad_proto::{ConnectionId, Grid, ServerId, WorldTime};
use myriad_world_db::Router;
use rand::Rng;

use super::SimError;
use super::blueprint::Blueprint;
use super::disk::{Disk, Process};
use super::hosts::{
    GATEWAY, Gateway, Mail, Mailbox, Node, Outgoing, PlayerHost, RelayHost, WorldHost,
};
use super::jobs::{Job, run_beside};
use super::storage::Storage;
use super::street::Upload;
use crate::{Load, World};

/// A login that has been accepted.
pub(crate) struct Login {
    pub(crate) server: SocketAddr,
    pub(crate) welcome: Welcome,
    pub(crate) secret: Secret,
}

pub(crate) struct Cluster<G: Game> {
    pub(crate) players: Vec<PlayerHost<G>>,
    pub(crate) worlds: Vec<WorldHost>,
    pub(super) relays: Vec<RelayHost>,
    pub(crate) gateway: Gateway,
    pub(crate) disk: Disk,
    pub(crate) blueprint: Blueprint<G>,
    pub(super) grid: Grid,
    pub(super) join: JoinService,
    /// The number of the latest run of any server.
    pub(super) processes: Process,
    /// Database links that are to be opened, and when.
    pub(super) connecting: Vec<(WorldTime, usize, usize)>,
    storage: Storage,
    next_heartbeat: WorldTime,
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
        let blueprint = Blueprint::new(setup, world, load, view, Secret(rng.random()))?;
        let join = JoinService::new(&blueprint.secret, DEFAULT_TOKEN_LIFETIME, rng.random());
        let ids = |count: u16| (0..count).map(ServerId);
        let worlds = ids(load.world_servers).map(|id| blueprint.world(now, id, id.0.into()));
        let relays = Vec::from_iter(ids(load.relays).map(|id| blueprint.relay(id, rng)));
        let run = (BootId(0), WorldTime(0));
        let players = ids(load.player_servers()).map(|id| blueprint.player(id, run, rng));
        let mut cluster = Self {
            players: players.collect::<Result<_, _>>()?,
            worlds: worlds.collect::<Result<_, _>>()?,
            relays,
            gateway: blueprint.gateway()?,
            disk: Disk::default(),
            grid: world.grid,
            join,
            processes: load.world_servers.into(),
            connecting: Vec::new(),
            storage: Storage::default(),
            next_heartbeat: now,
            packets: Packets::default(),
            blueprint,
        };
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
        let server =
            Some(&mut self.players[number]).filter(|server| server.mailbox.paused_until <= now)?;
        let hello = Hello {
            protocol: PROTOCOL,
            token: grant.token,
            game: Setup::<G>::identity_of_game(),
        };
        let (welcome, mut admission) = (server.gate)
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

    /// Hands a client's reliable message to its player server.
    pub(crate) fn tell(&mut self, server: u16, from: ConnectionId, message: ClientMessage) {
        (self.players[usize::from(server)].mailbox).post(Mail::Message(from, message));
    }

    /// Stops a server, as a signal or a swapped-out host would.
    pub(crate) fn pause(&mut self, node: Node, until: WorldTime) {
        let mailbox = self.mailbox(node);
        mailbox.paused_until = mailbox.paused_until.max(until);
    }

    /// Breaks a database link. What is on its way is lost.
    pub(super) fn cut(&mut self, now: WorldTime, player: usize, world: usize, duration: Duration) {
        let (router, mailbox) = self.caller(player);
        if let Some(link) = mailbox.links.remove(&world) {
            router.link_down(ServerId(world as u16));
            mailbox.forget_batches(world);
            self.worlds[world].callers.remove(&link);
            self.worlds[world].core.close_link(now, link);
            self.connecting.push((now + duration, player, world));
        }
    }

    fn caller(&mut self, number: usize) -> (&mut Router, &mut Mailbox) {
        match self.players.get_mut(number) {
            Some(host) => (host.core.router(), &mut host.mailbox),
            None => (&mut self.gateway.router, &mut self.gateway.mailbox),
        }
    }

    pub(crate) fn mailbox(&mut self, node: Node) -> &mut Mailbox {
        match node {
            Node::Player(number) => self.caller(number).1,
            Node::World(number) => &mut self.worlds[number].mailbox,
            Node::Relay(number) => &mut self.relays[number].mailbox,
        }
    }

    /// Runs every server that has mail or a timer due, beside `others` and on up to `threads`. What
    /// they send each other arrives in the next quantum.
    pub(crate) fn step<'a>(
        &'a mut self,
        now: WorldTime,
        uploads: impl Iterator<Item = Upload>,
        (threads, others): (usize, Vec<Job<'a>>),
        mut send: impl FnMut(Outgoing<'_>),
    ) -> Result<(), String> {
        self.carry_mail();
        self.connect(now);
        self.serve_storage(now);
        self.gateway.step(now)?;
        while let Some(world) = self.gateway.router.poll_connect() {
            self.connecting.push((now, GATEWAY, world.0.into()));
        }
        if now >= self.next_heartbeat {
            self.beat(now);
        }
        let mut jobs = others;
        for (number, host) in self.worlds.iter_mut().enumerate() {
            if host.wakes(now) {
                jobs.push(Box::new(move || host.step(now, number)));
            }
        }
        run_beside(threads, jobs, || {
            for Upload { from, to, packet } in uploads {
                let mailbox = match Node::at(to) {
                    Node::Relay(number) => &mut self.relays[number].mailbox,
                    Node::Player(number) | Node::World(number) => &mut self.players[number].mailbox,
                };
                mailbox.receive(now, from, packet);
            }
            for (number, host) in self.players.iter_mut().enumerate() {
                host.step(
                    now,
                    number,
                    (&mut self.storage, &mut self.packets),
                    &mut send,
                )?;
                while host.mailbox.paused_until <= now
                    && let Some(world) = host.core.router().poll_connect()
                {
                    self.connecting.push((now, number, world.0.into()));
                }
            }
            let mut relays = self.relays.iter_mut().enumerate();
            relays
                .try_for_each(|(number, host)| host.step(now, number, &mut self.packets, &mut send))
        })
    }

    pub(super) fn carry_mail(&mut self) {
        let players = (0..self.players.len()).chain([GATEWAY]).map(Node::Player);
        let worlds = (0..self.worlds.len()).map(Node::World);
        let relays = (0..self.relays.len()).map(Node::Relay);
        for from in players.chain(worlds).chain(relays) {
            for (to, mail) in std::mem::take(&mut self.mailbox(from).sent) {
                self.mailbox(to).post(mail);
            }
        }
    }

    fn connect(&mut self, now: WorldTime) {
        let is_due = |&mut (time, _, world): &mut (WorldTime, usize, usize)| {
            time <= now && !self.worlds[world].mailbox.is_dead()
        };
        for (_, player, world) in Vec::from_iter(self.connecting.extract_if(.., is_due)) {
            let link = self.worlds[world].core.open_link();
            self.worlds[world].callers.insert(link, player);
            let (router, mailbox) = self.caller(player);
            mailbox.links.insert(world, link);
            router.link_up(ServerId(world as u16));
        }
    }

    /// Takes world servers' jobs to the disk, and its answers back.
    fn serve_storage(&mut self, now: WorldTime) {
        for host in &mut self.worlds {
            if host.mailbox.paused_until <= now
                && let Some(job) = host.core.poll_storage(now)
            {
                self.disk.ask(now, host.process, job);
            }
        }
        while let Some((process, outcome)) = self.disk.poll(now) {
            if let Some(host) = self.worlds.iter_mut().find(|host| host.process == process) {
                host.mailbox.post(Mail::Stored(outcome));
            }
        }
    }

    pub(super) fn beat(&mut self, now: WorldTime) {
        self.next_heartbeat = now + HEARTBEAT_INTERVAL;
        for (number, server) in self
            .players
            .iter()
            .enumerate()
            .filter(|(_, server)| server.mailbox.paused_until <= now)
        {
            let heartbeat = Heartbeat {
                server: ServerId(number as u16),
                boot: server.boot,
                started: server.started,
                sent: now,
                login: Node::Player(number).address(),
                certificate_hash: CertificateHash::default(),
                capacity: myriad_fleet::join::MAX_PLAYERS_PER_SERVER,
                admin: Node::Player(number).address(),
                io: "virtual".to_owned(),
                stopping: server.is_draining,
                has_storage: true,
                players: server.core.states().map(|(id, _)| id).collect(),
            };
            self.join
                .handle_heartbeat(now, heartbeat)
                .expect("one clock makes no stale heartbeat");
        }
    }
}
