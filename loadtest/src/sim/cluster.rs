//! Every server's core, joined by links in memory.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use myriad_fleet::Ownership;
use myriad_fleet::join::{
    DEFAULT_TOKEN_LIFETIME, HEARTBEAT_INTERVAL, Heartbeat, JoinRequest, JoinService,
};
use myriad_game::{Game, Setup};
use myriad_player_server::{Gate, Settings, Worker};
use myriad_proto::packet::{Packets, Secret};
use myriad_proto::session::{Hello, PROTOCOL, Welcome};
use myriad_proto::snapshot::{Tiling, ViewSettings, link};
use myriad_proto::ticket::{RelayEntry, SiteId};
use myriad_proto::token::{BootId, CertificateHash, Seat, Verifier};
use myriad_proto::{Grid, ServerId, WorldTime};
use myriad_relay::{Relay, RelayConfig};
use myriad_world_server::{WorldConfig, WorldServer};
use rand::Rng;

use super::SimError;
use super::hosts::{Mailbox, Node, OTHER_RELAYS, Outgoing, PlayerHost, RelayHost, WorldHost};
use super::jobs::{Job, run_beside};
use super::storage::Storage;
use super::street::Upload;
use crate::every_tile::every_tile;
use crate::{Load, World};

/// A login that has been accepted.
pub(super) struct Login {
    pub(super) server: SocketAddr,
    pub(super) welcome: Welcome,
    pub(super) secret: Secret,
}

pub(super) struct Cluster<G: Game> {
    pub(super) players: Vec<PlayerHost<G>>,
    pub(super) worlds: Vec<WorldHost>,
    pub(super) relays: Vec<RelayHost>,
    pub(super) grid: Grid,
    gates: Vec<Gate>,
    join: JoinService,
    storage: Storage,
    next_heartbeat: WorldTime,
    /// Database links that are to be opened, and when.
    connecting: Vec<(WorldTime, usize, usize)>,
    packets: Packets,
}

impl<G: Game> Cluster<G> {
    pub(super) fn new(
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
            grid: world.grid,
            gates: Vec::new(),
            join: JoinService::new(&secret, DEFAULT_TOKEN_LIFETIME, rng.random()),
            storage: Storage::default(),
            next_heartbeat: now,
            connecting: Vec::new(),
            packets: Packets::default(),
        };
        for id in ids(load.world_servers) {
            let mut server =
                WorldServer::new(WorldConfig::new(id, world.grid, rate), now)?.with_view(view)?;
            for (cell, epoch) in ownership.cells_of(id) {
                server.assign(now, cell, epoch)?;
            }
            if load.viewers() < load.players {
                for message in every_tile(&tiling, ownership.cells_of(id).map(|(cell, _)| cell)) {
                    let taken = server.feed().handle_message(OTHER_RELAYS, &message);
                    taken.map_err(SimError::Tiles)?;
                }
            }
            cluster.worlds.push(WorldHost::new(server));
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
            let (core, mailbox) = (relay, Mailbox::default());
            cluster.relays.push(RelayHost { core, mailbox });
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
            cluster.players.push(PlayerHost {
                core: worker,
                mailbox: Mailbox::default(),
                links: Default::default(),
            });
        }
        cluster.beat(now);
        Ok(cluster)
    }

    /// Asks the join service for a token and logs in with it. `secret` stands for the one that a
    /// QUIC handshake would give both ends.
    pub(super) fn log_in(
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

    /// Hands a client's packet to its server.
    #[cfg(test)]
    pub(super) fn receive(&mut self, now: WorldTime, Upload { from, to, packet }: Upload) {
        self.mailbox(Node::at(to)).receive(now, from, packet);
    }

    /// Stops a server, as a signal or a swapped-out host would.
    pub(super) fn pause(&mut self, node: Node, until: WorldTime) {
        self.mailbox(node).paused_until = until;
    }

    /// Breaks a database link. What is on its way is lost.
    pub(super) fn cut(&mut self, now: WorldTime, player: usize, world: usize, duration: Duration) {
        let (caller, host) = (&mut self.players[player], &mut self.worlds[world]);
        if let Some(link) = caller.links.remove(&world) {
            host.callers.remove(&link);
            host.core.close_link(now, link);
            caller.core.router().link_down(ServerId(world as u16));
            self.connecting.push((now + duration, player, world));
        }
    }

    fn mailbox(&mut self, node: Node) -> &mut Mailbox {
        match node {
            Node::Player(number) => &mut self.players[number].mailbox,
            Node::World(number) => &mut self.worlds[number].mailbox,
            Node::Relay(number) => &mut self.relays[number].mailbox,
        }
    }

    /// Runs every server that has mail or a timer due, beside `others` and on up to `threads`. What
    /// they send each other arrives in the next quantum.
    pub(super) fn step<'a>(
        &'a mut self,
        now: WorldTime,
        uploads: impl Iterator<Item = Upload>,
        (threads, others): (usize, Vec<Job<'a>>),
        mut send: impl FnMut(Outgoing<'_>),
    ) -> Result<(), String> {
        self.carry_mail();
        self.connect(now);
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
                while let Some(world) = host.core.router().poll_connect() {
                    self.connecting.push((now, number, world.0.into()));
                }
            }
            let mut relays = self.relays.iter_mut().enumerate();
            relays
                .try_for_each(|(number, host)| host.step(now, number, &mut self.packets, &mut send))
        })
    }

    fn carry_mail(&mut self) {
        let players = (0..self.players.len()).map(Node::Player);
        let worlds = (0..self.worlds.len()).map(Node::World);
        let relays = (0..self.relays.len()).map(Node::Relay);
        for from in players.chain(worlds).chain(relays) {
            for (to, mail) in std::mem::take(&mut self.mailbox(from).sent) {
                self.mailbox(to).unread.push(mail);
            }
        }
    }

    fn connect(&mut self, now: WorldTime) {
        for (_, player, world) in self.connecting.extract_if(.., |(time, ..)| *time <= now) {
            let (caller, host) = (&mut self.players[player], &mut self.worlds[world]);
            let link = host.core.open_link();
            host.callers.insert(link, player);
            caller.links.insert(world, link);
            caller.core.router().link_up(ServerId(world as u16));
        }
    }

    fn beat(&mut self, now: WorldTime) {
        self.next_heartbeat = now + HEARTBEAT_INTERVAL;
        for (number, server) in self
            .players
            .iter()
            .enumerate()
            .filter(|(_, server)| server.mailbox.paused_until <= now)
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
}
