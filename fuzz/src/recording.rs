//! Plays a short match on the real cores, and writes down what reaches each, without encryption.

use std::collections::BTreeMap;
use std::time::Duration;

use myriad_client::{Bot, Client, Orders};
use myriad_player_server::Worker;
use myriad_proto::fields::Value;
use myriad_proto::glam::Vec3;
use myriad_proto::limits::MAX_PACKET_BYTES;
use myriad_proto::packet::{Channel, Header, Packets, Secret, Side};
use myriad_proto::snapshot::link::LinkId;
use myriad_proto::{
    ConnectionId, EntityId, Epoch, EventKey, InputNumber, Position, Ray, Solid, WorldTime,
};
use myriad_relay::Relay;
use myriad_shooter::{Input, Shooter, ShooterBot};
use myriad_world_db::{Condition, Event, Filter, Object, Query, Question, Request, Router, When};

use crate::cluster::{self, Database, PLAYER_SERVER, READER, RELAY, SEATS, START, Way, address};
use crate::keys;
use crate::script::{Kind, Script};

const ROUND: Duration = Duration::from_millis(20);
const ROUNDS: u32 = 75;

/// What reached each core. The client and the world server are the first of their kinds.
#[derive(Default)]
pub(crate) struct Recording {
    pub(crate) player_server: Script,
    pub(crate) client: Script,
    pub(crate) relay: Script,
    pub(crate) world_server: Script,
    pub(crate) reader: Script,
}

/// One request of each kind, around the border between the cells.
pub(crate) fn requests(now: WorldTime) -> Vec<Request> {
    let (player, id) = (EntityId(1), EntityId(1 << 63 | 5));
    let [from, center, to] = [-9000, -500, 9000].map(|x| Position::new(x, 1000, 0));
    let (ray, solid, radius) = (Ray::between(from, to), Solid::cuboid(Vec3::ONE), 10.0);
    let event = |call| Event {
        key: EventKey {
            caller: id,
            epoch: Epoch(1),
            input: InputNumber(now.0),
            call,
        },
        kind: myriad_game::DAMAGE_EVENT,
        payload: vec![9, 0],
    };
    let past = When::Time(now - 2 * ROUND);
    let object = Object::new(center, solid).with_payload([1, 2, 3]);
    let questions = [
        Question::Raycast(ray),
        Question::RaycastAll(ray),
        Question::Raycasts(vec![ray; 2]),
        Question::SphereCast { ray, radius },
        Question::LineOfSight { from, to },
        Question::WithinBox { min: from, max: to },
        Question::Overlap {
            position: center,
            solid,
        },
        Question::Nearest {
            center,
            count: 2,
            max_distance: radius,
        },
        Question::Entity(player),
        Question::Track {
            id: player,
            span: 3 * ROUND,
        },
    ];
    let others = [
        Request::Put {
            id,
            object,
            condition: Condition::Always,
        },
        Request::Get(id),
        Query::within(center, radius).at(past).into(),
        Request::Event {
            target: player,
            event: event(0),
        },
        Request::AreaEvent {
            center,
            radius,
            when: past,
            filter: Filter::default(),
            event: event(1),
        },
    ];
    let delete = Request::Delete {
        id,
        condition: Condition::Always,
    };
    others
        .into_iter()
        .chain(questions.map(Request::from))
        .chain([delete])
        .collect()
}

/// Opens the packets of every connection whose secret it has learnt.
#[derive(Default)]
struct Listener(BTreeMap<ConnectionId, (Kind, [Channel; 2])>);

impl Listener {
    fn learn(&mut self, kind: Kind, id: ConnectionId, secret: &Secret) {
        let ends = [Side::Client, Side::Server].map(|side| Channel::new(id, secret, side));
        self.0.entry(id).or_insert((kind, ends));
    }

    fn read(&mut self, packet: &[u8]) -> (Kind, Vec<u8>) {
        if let Some((id, secret)) = keys::overhear(packet) {
            self.learn(Kind::View, id, &secret);
        }
        let known = self.0.get_mut(&Header::read(packet).unwrap().connection);
        let opened = known.and_then(|(kind, ends)| {
            Some((
                *kind,
                ends.iter_mut().find_map(|end| keys::open(end, packet))?,
            ))
        });
        opened.unwrap_or_else(|| (Kind::Raw, packet.to_vec()))
    }
}

struct Match {
    clients: Vec<(Client<Shooter>, ShooterBot)>,
    worker: Worker<Shooter, std::net::SocketAddr>,
    relay: Relay,
    reader: Router,
    database: Database,
    to_clients: Packets,
    listener: Listener,
    recording: Recording,
}

impl Recording {
    pub(crate) fn new() -> Self {
        let mut game = Match {
            clients: Vec::new(),
            worker: cluster::worker(),
            relay: cluster::relay(),
            reader: cluster::reader(),
            database: Database::new(),
            to_clients: Packets::default(),
            listener: Listener::default(),
            recording: Self::default(),
        };
        for number in 0..SEATS.len() {
            let (welcome, admission, secret) = cluster::log_in(number, 0);
            game.worker.join(START, admission);
            game.listener
                .learn(Kind::Session, welcome.connection, &secret);
            let client = cluster::client(&welcome, &secret).unwrap();
            game.clients.push((client, ShooterBot::new(number as u64)));
        }
        for round in 1..=ROUNDS {
            let now = START + ROUND * round;
            game.play(now);
            game.ask(now, round as usize);
            game.serve(now);
            game.feed(now);
            game.deliver(now);
        }
        game.recording
    }
}

impl Match {
    fn play(&mut self, now: WorldTime) {
        let mut orders = Orders::default();
        (orders.dt, orders.may_fire) = (ROUND, true);
        for (number, (client, bot)) in self.clients.iter_mut().enumerate() {
            client.advance(now);
            let input = Input {
                fire: true,
                ..bot.think(client, &orders)
            };
            client.input(now, &input);
            if number == 0 {
                let mut packed = [0; Input::BYTES];
                input.pack(&mut packed);
                self.recording.client.push(now, Kind::Input, 0, &packed);
            }
            let mut buffer = [0; MAX_PACKET_BYTES];
            while let Some((to, bytes)) = client.poll_transmit(now, &mut buffer) {
                let (packet, from) = (&mut buffer[..bytes], address(number));
                let (kind, payload) = self.listener.read(packet);
                if to == PLAYER_SERVER {
                    self.recording
                        .player_server
                        .push(now, kind, number, &payload);
                    self.worker
                        .handle_packet(now, &from, packet, &mut self.to_clients)
                        .unwrap();
                } else {
                    self.recording.relay.push(now, kind, number, &payload);
                    self.relay
                        .handle_packet(now, from, packet, &mut self.to_clients);
                }
            }
        }
    }

    fn ask(&mut self, now: WorldTime, round: usize) {
        let requests = requests(now);
        let request = &requests[(round - 1) % requests.len()];
        let bytes = postcard::to_stdvec(request).unwrap();
        self.recording.reader.push(now, Kind::Request, 0, &bytes);
        self.reader.call(now, request.clone()).unwrap();
    }

    fn serve(&mut self, now: WorldTime) {
        let Recording {
            player_server,
            world_server,
            reader,
            ..
        } = &mut self.recording;
        self.worker.advance(now);
        let routers = &mut [self.worker.router(), &mut self.reader];
        self.database
            .exchange(now, routers, |way, router, server, batch| match way {
                Way::Up if server == 0 => world_server.push(now, Kind::Batch, router, batch),
                Way::Down if router == READER => reader.push(now, Kind::Batch, server, batch),
                _ => {}
            });
        player_server.push(now, Kind::Advance, 0, &[]);
        world_server.push(now, Kind::Advance, 0, &[]);
    }

    fn feed(&mut self, now: WorldTime) {
        for (number, world) in self.database.0.iter_mut().enumerate() {
            while let Some((_, frame)) = world.server.feed().poll_message() {
                self.recording.relay.push(now, Kind::Frame, number, &frame);
                self.relay
                    .handle_frame(now, LinkId(number as u64), &frame)
                    .unwrap();
            }
        }
        self.recording.relay.push(now, Kind::Advance, 0, &[]);
        self.relay.advance(now, &mut self.to_clients);
        while let Some((LinkId(number), message)) = self.relay.poll_subscriptions() {
            if number == 0 {
                self.recording
                    .world_server
                    .push(now, Kind::Subscriptions, 0, &message);
                // The same message is what a relay below this one would send.
                self.recording
                    .relay
                    .push(now, Kind::Subscriptions, 0, &message);
            }
            let feed = self.database.0[number as usize].server.feed();
            feed.handle_message(LinkId(0), &message).unwrap();
        }
    }

    fn deliver(&mut self, now: WorldTime) {
        for (to, packet) in self.to_clients.drain() {
            let number = (0..SEATS.len())
                .find(|&number| address(number) == to)
                .unwrap();
            let (kind, payload) = self.listener.read(packet);
            if number == 0 {
                self.recording.client.push(now, kind, 0, &payload);
            }
            let from = if kind == Kind::Session {
                PLAYER_SERVER
            } else {
                RELAY
            };
            self.clients[number].0.handle_packet(now, from, packet);
        }
    }
}
