//! Four bots who fight in a small world, on the real cores and in virtual time.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use myriad_client::recording::RecordingOptions;
use myriad_client::{Bot, Client, Options, Orders};
use myriad_game::{Level, Setup};
use myriad_player_server::{Entry, Gate, Output, Settings, Worker};
use myriad_proto::packet::{Packets, Secret};
use myriad_proto::session::{ClientMessage, Hello, PROTOCOL, Welcome};
use myriad_proto::snapshot::{Tiling, link};
use myriad_proto::ticket::{RelayEntry, SiteId};
use myriad_proto::token::{BootId, Claims, Seat, Signer, Token, Verifier};
use myriad_proto::{CellId, EntityId, Epoch, Grid, Pose, ServerId, TickRate, WorldTime};
use myriad_relay::{Relay, RelayConfig};
use myriad_shooter::{Shooter, ShooterBot};
use myriad_world_server::{LinkId, WorldConfig, WorldServer};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub(super) const HERO: EntityId = EntityId(1);
const KEY: Secret = Secret([7; 32]);
const FEED: link::LinkId = link::LinkId(0);
const ONE_WAY: Duration = Duration::from_millis(40);

/// Ports: the two player servers, the relay, and then the bots.
const RELAY: usize = 2;
const FIRST_BOT: usize = 3;

fn address(port: usize) -> SocketAddr {
    (Ipv4Addr::new(192, 0, 2, 1), port as u16).into()
}

pub(super) fn level() -> Level {
    Level::generate(1, &grid())
}

fn grid() -> Grid {
    Grid::new([0.0; 2], 30.0, 1, 1).unwrap()
}

pub(super) struct Person {
    pub(super) client: Client<Shooter>,
    pub(super) welcome: Welcome,
    pub(super) token: Token,
    pub(super) secret: Secret,
    bot: ShooterBot,
}

pub(super) struct Arena {
    pub(super) setup: Arc<Setup<Shooter>>,
    /// The hero comes first.
    pub(super) people: Vec<Person>,
    /// The share of packets that are lost, each way.
    pub(super) loss: f64,
    /// Whether the hero's machine makes inputs, and whether its packets get out.
    pub(super) hero_plays: bool,
    pub(super) hero_is_heard: bool,
    /// By the servers' own journals: the connection and number of each input of the hero's that was
    /// applied, and where it led.
    pub(super) applied: Vec<(u32, u64, Pose)>,
    now: WorldTime,
    rng: ChaCha8Rng,
    servers: Vec<(Gate, Worker<Shooter, SocketAddr>, LinkId)>,
    world: WorldServer,
    relay: Relay,
    in_flight: BTreeMap<WorldTime, Vec<(usize, usize, Vec<u8>)>>,
}

impl Arena {
    pub(super) fn new(options: Options, configure: impl Fn(&mut Settings)) -> Self {
        let (now, rate, id) = (WorldTime(1 << 50), TickRate::default(), ServerId(0));
        let setup = Setup::new(Shooter, level()).unwrap();
        let mut settings = Settings::new(id, grid(), rate);
        settings.audits = true;
        let (site, address) = (SiteId(0), address(RELAY));
        (settings.relays, settings.level_seed) = (vec![RelayEntry { id, site, address }], Some(1));
        configure(&mut settings);
        let world = WorldServer::new(WorldConfig::new(id, grid(), rate), now).unwrap();
        let mut world = world.with_view(settings.view).unwrap();
        world.assign(now, CellId(0), Epoch(1)).unwrap();
        let tiling = Tiling::new(grid(), rate, settings.view).unwrap();
        let mut relay = Relay::new(RelayConfig::new(id, KEY, Secret([8; 32]), tiling));
        relay.connect_source(FEED, [CellId(0)]);
        let server = |number: u8| {
            settings.id = ServerId(number.into());
            let gate = Gate::new(&settings, &setup, Verifier::new(&KEY), BootId(1), 0);
            let mut core =
                Worker::new(settings.clone(), setup.clone(), &KEY, [number; 32]).unwrap();
            core.router().set_owner(CellId(0), id, Epoch(1));
            core.router().link_up(id);
            core.keep_journal();
            (gate, core, world.open_link())
        };
        let mut arena = Self {
            servers: (0..2).map(server).collect(),
            setup,
            people: Vec::new(),
            loss: 0.05,
            hero_plays: true,
            hero_is_heard: true,
            applied: Vec::new(),
            now,
            rng: ChaCha8Rng::seed_from_u64(1),
            world,
            relay,
            in_flight: BTreeMap::new(),
        };
        let hero = arena.log_in(HERO, 0, options, None);
        let others = (2..5).map(|id| arena.log_in(EntityId(id), 1, Options::default(), None));
        arena.people = [hero].into_iter().chain(others).collect();
        arena
    }

    fn log_in(&mut self, id: EntityId, at: u16, options: Options, save: Option<Vec<u8>>) -> Person {
        let claims = Claims {
            player: id,
            epoch: Epoch(self.now.0),
            seat: Seat::Player,
            server: ServerId(at),
            boot: BootId(1),
            expires: self.now + Duration::from_secs(1),
            nonce: self.rng.random(),
            is_moving: save.is_some(),
            studio: Vec::new(),
        };
        let (token, secret) = (
            Signer::new(&KEY).sign(&claims).unwrap(),
            Secret(self.rng.random()),
        );
        let hello = Hello {
            protocol: PROTOCOL,
            token: token.clone(),
            game: self.setup.identity().clone(),
        };
        let ((gate, core, _), now) = (&mut self.servers[usize::from(at)], self.now);
        let (welcome, mut admission) = gate.admit(now, &hello, secret.clone(), |_| true).unwrap();
        admission.resume(save, false).unwrap();
        core.join(now, admission);
        let (setup, server) = (self.setup.clone(), address(at.into()));
        Person {
            client: Client::new(now, setup, options, &welcome, server, &secret).unwrap(),
            welcome,
            token,
            secret,
            bot: ShooterBot::new(id.0),
        }
    }

    pub(super) fn hero(&mut self) -> &mut Client<Shooter> {
        &mut self.people[0].client
    }

    pub(super) fn record(&mut self, options: RecordingOptions) {
        let hero = &mut self.people[0];
        (hero.client).start_recording(self.now, &hero.welcome, options);
    }

    /// Waits for the server's word on the last inputs, and returns the rest of the recording.
    pub(super) fn finish(&mut self) -> Vec<u8> {
        self.hero_plays = false;
        self.play(300);
        self.hero().stop_recording()
    }

    /// Drains the first server, and takes the hero to the second.
    pub(super) fn move_hero(&mut self) {
        let (core, connection) = (&mut self.servers[0].1, self.people[0].welcome.connection);
        core.drain(self.now);
        core.handle_message(self.now, connection, ClientMessage::Moving);
        self.play(60);
        let mut last_save = None;
        (self.servers[0].1.saves()).drain(|save| last_save = Some(save.record.to_vec()));
        let mut next = self.log_in(HERO, 1, Options::default(), Some(last_save.unwrap()));
        next.client.take_over(self.hero());
        self.people[0] = next;
    }

    pub(super) fn play(&mut self, milliseconds: u64) {
        for _ in 0..milliseconds / 2 {
            self.now += Duration::from_millis(2);
            let mut packets = Packets::default();
            for (from, to, mut packet) in self.in_flight.remove(&self.now).unwrap_or_default() {
                let (now, from) = (self.now, address(from));
                match to {
                    RELAY => self
                        .relay
                        .handle_packet(now, from, &mut packet, &mut packets),
                    FIRST_BOT.. => {
                        (self.people[to - FIRST_BOT].client).handle_packet(now, from, &mut packet)
                    }
                    _ => drop(self.servers[to].1.handle_packet(
                        now,
                        &from,
                        &mut packet,
                        &mut packets,
                    )),
                }
                packets
                    .drain()
                    .for_each(|(peer, packet)| self.send(to, peer, packet));
            }
            (0..2).for_each(|number| self.run_player_server(number));
            self.run_world_and_relay();
            if (self.now.0 / 2000).is_multiple_of(5) {
                (0..self.people.len()).for_each(|number| self.run_frame(number));
            }
        }
    }

    fn send(&mut self, from: usize, to: SocketAddr, packet: &[u8]) {
        let arrival = self.now + ONE_WAY + Duration::from_millis(2) * self.rng.random_range(0..7);
        if !self.rng.random_bool(self.loss) && (from != FIRST_BOT || self.hero_is_heard) {
            let arrivals = self.in_flight.entry(arrival).or_default();
            arrivals.push((from, to.port().into(), packet.to_vec()));
        }
    }

    fn run_player_server(&mut self, number: usize) {
        let (_, core, link) = &mut self.servers[number];
        core.advance(self.now);
        while let Some((_, batch)) = core.router().poll_transmit(self.now) {
            self.world.handle_message(self.now, *link, &batch).unwrap();
        }
        while let Some(output) = core.poll_output() {
            if let Output::Message(to, message) = output
                && let Some(person) = self
                    .people
                    .iter_mut()
                    .find(|it| it.welcome.connection == to)
            {
                person.client.handle_message(message);
            }
        }
        for entry in core.keep_journal().drain(..) {
            if let Entry::Step {
                player: HERO,
                input: Some(input),
                pose,
                ..
            } = entry
            {
                self.applied.push((number as u32 + 1, input.0, pose));
            }
        }
    }

    fn run_world_and_relay(&mut self) {
        self.world.advance(self.now);
        while let Some((link, batch)) = self.world.poll_transmit() {
            let (_, core, _) = self.servers.iter_mut().find(|it| it.2 == link).unwrap();
            (core.router().handle_message(self.now, ServerId(0), &batch)).unwrap();
        }
        while let Some((_, frame)) = self.world.feed().poll_message() {
            self.relay.handle_frame(self.now, FEED, &frame).unwrap();
        }
        let mut packets = Packets::default();
        self.relay.advance(self.now, &mut packets);
        packets
            .drain()
            .for_each(|(to, packet)| self.send(RELAY, to, packet));
        while let Some((_, message)) = self.relay.poll_subscriptions() {
            self.world.feed().handle_message(FEED, &message).unwrap();
        }
    }

    fn run_frame(&mut self, number: usize) {
        let (now, Person { client, bot, .. }) = (self.now, &mut self.people[number]);
        client.advance(now);
        if client.is_playing() && (number > 0 || self.hero_plays) {
            let mut orders = Orders::default();
            (orders.dt, orders.may_fire) = (Duration::from_millis(10), true);
            client.input(now, &bot.think(client, &orders));
        }
        let mut packet = [0; _];
        while let Some((to, size)) = self.people[number].client.poll_transmit(now, &mut packet) {
            self.send(FIRST_BOT + number, to, &packet[..size]);
        }
    }
}
