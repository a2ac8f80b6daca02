//! The largest inputs, states, messages and rule books, through every driver on real sockets.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use myriad_client::driver::{Connection, Network};
use myriad_client::{Notice, Options};
use myriad_game::{ActionError, Game, Level, Setup, Step, World};
use myriad_net::testbed::{Namespace, Testbed};
use myriad_net::tls::{Keyring, Role};
use myriad_net::world_time;
use myriad_proto::session::RuleBook;
use myriad_proto::snapshot::Tiling;
use myriad_proto::ticket::{RelayEntry, SiteId};
use myriad_proto::token::{Claims, Grant, Signer};
use myriad_proto::{
    EntityId, Epoch, Grid, Layers, Pose, Position, Rig, RigError, ServerId, Stance, TickRate,
};
use myriad_world_server::Layout;
use tokio::runtime::Runtime;

use crate::process::{eventually, take_turn};

const ID: ServerId = ServerId(0);

myriad_proto::fields! {
    struct Hundred {
        1 => bytes: [u8; 100],
    }

    struct Thousand {
        1 => bytes: [u8; 1000],
    }
}

/// Every step changes every byte of the state, and every message comes back reversed.
struct Heavy;

impl Game for Heavy {
    type Input = Hundred;
    type State = Thousand;
    type Shallow = Hundred;
    type Action = ();
    type Update = ();

    const NAME: &'static str = "heavy";
    const VERSION: u32 = 1;

    fn rig(&self) -> Result<Rig, RigError> {
        Rig::new([Stance::new(Layers::DEFAULT, [])])
    }

    fn spawn(&self, _: &Level, _: u64) -> Thousand {
        Thousand::default()
    }

    fn step(&self, state: &mut Thousand, input: &Hundred, _: &mut Step<'_, ()>) {
        for (byte, more) in state.bytes.iter_mut().zip(input.bytes.iter().cycle()) {
            *byte = byte.wrapping_add(more | 1);
        }
    }

    fn idle(&self, last: &Hundred) -> Hundred {
        *last
    }

    fn pose(&self, _: &Thousand) -> Pose {
        Pose {
            position: Position::new(500_000, 0, 500_000),
            ..Pose::default()
        }
    }

    fn shallow(&self, state: &Thousand) -> Hundred {
        Hundred {
            bytes: std::array::from_fn(|index| state.bytes[index]),
        }
    }

    async fn on_message(
        &self,
        world: World<Self>,
        mut message: Vec<u8>,
    ) -> Result<(), ActionError> {
        message.reverse();
        world.send(message)
    }
}

struct Servers {
    player_server: myriad_player_server::Handle,
    _relay: myriad_relay::Handle,
    _world_server: myriad_world_server::Handle,
    _runtime: Runtime,
    setup: Arc<Setup<Heavy>>,
    signer: Signer,
}

impl Servers {
    fn start(host: IpAddr) -> Self {
        let (free, rate) = (SocketAddr::new(host, 0), TickRate::default());
        let grid = Grid::new([0.0; 2], 1000.0, 1, 1).unwrap();
        let (runtime, keys) = (Runtime::new().unwrap(), Keyring::generate());
        let joiner = keys.credentials(Role::JoinServer).keys();
        let mut layout = Layout::new(grid, rate, ID);
        let world_server = myriad_world_server::start(myriad_world_server::Options::new(
            ID,
            keys.credentials(Role::WorldServer),
            layout.clone(),
        ))
        .unwrap();
        layout.addresses.insert(ID, world_server.address());

        let mut settings = myriad_player_server::Settings::new(ID, grid, rate);
        let source = myriad_relay::Source {
            address: world_server.feed_address(),
            cells: grid.cells().collect(),
        };
        let tiling = Tiling::new(grid, rate, settings.view).unwrap();
        let options = myriad_relay::Options::new(
            ID,
            keys.credentials(Role::Relay),
            tiling,
            free,
            vec![source],
        );
        let relay = runtime.block_on(myriad_relay::start(options)).unwrap();
        settings.relays.push(RelayEntry {
            id: ID,
            site: SiteId(0),
            address: relay.address(),
        });

        let setup = Setup::new(Heavy, Level::generate(1, &grid)).unwrap();
        let mut options = myriad_player_server::Options::new(settings, layout);
        (options.login, options.listen) = (free, free);
        options.credentials = keys.credentials(Role::PlayerServer);
        let player_server =
            runtime.block_on(async { myriad_player_server::start(options, setup.clone()) });
        Self {
            player_server: player_server.unwrap(),
            _relay: relay,
            _world_server: world_server,
            _runtime: runtime,
            setup,
            signer: Signer::new(joiner.token_secret().unwrap()),
        }
    }

    fn connect(&self, network: &Network, player: u8) -> Connection<Heavy> {
        let claims = Claims {
            player: EntityId(player.into()),
            epoch: Epoch(1),
            boot: self.player_server.boot(),
            expires: world_time() + Duration::from_secs(30),
            nonce: [player; 16],
            ..Claims::default()
        };
        let grant = Grant {
            token: self.signer.sign(&claims).unwrap(),
            login: self.player_server.login_address(),
            certificate_hash: self.player_server.certificate_hash(),
        };
        let link = network.log_in::<Heavy>(grant).wait().unwrap();
        Connection::new(link, self.setup.clone(), Options::default()).unwrap()
    }
}

/// Makes an input that has no byte in common with the last.
fn frame(connection: &mut Connection<Heavy>) {
    connection.frame(|client| {
        let turn = client.statistics().inputs_made as usize;
        Hundred {
            bytes: std::array::from_fn(|index| (turn * (2 * index + 1)) as u8),
        }
    });
}

/// Plays a frame, and returns the next notice.
fn play(connection: &mut Connection<Heavy>) -> Option<Notice> {
    frame(connection);
    connection.poll().unwrap()
}

fn exchange_messages(connection: &mut Connection<Heavy>) {
    let messages =
        [16_384, 0, 1, 5000].map(|length| Vec::from_iter((0..length).map(|at| (at % 251) as u8)));
    for message in &messages {
        connection.send_message(message).unwrap();
    }
    for mut message in messages {
        message.reverse();
        let answer =
            eventually(|| play(connection).filter(|notice| matches!(notice, Notice::Message(_))));
        assert_eq!(answer, Notice::Message(message));
    }
}

#[test]
fn messages_of_every_size_reach_the_game_and_come_back_in_order() {
    let _turn = take_turn();
    let servers = Servers::start(Ipv4Addr::LOCALHOST.into());
    exchange_messages(&mut servers.connect(&Network::new().unwrap(), 1));
}

#[test]
fn a_large_new_rule_book_arrives_whole_while_inputs_and_snapshots_go_on() {
    let _turn = take_turn();
    let servers = Servers::start(Ipv4Addr::LOCALHOST.into());
    let mut connection = servers.connect(&Network::new().unwrap(), 1);
    let seen = |connection: &Connection<Heavy>| {
        let client = connection.client();
        let shown = client.view()?.get(EntityId(1))?.fields::<Hundred>()?;
        Some((client.statistics().inputs_applied, shown))
    };
    eventually(|| {
        play(&mut connection);
        connection.rule_book().and(seen(&connection))
    });

    let book = RuleBook::new((0..16 << 20).map(|at| (at % 251) as u8).collect()).unwrap();
    servers.player_server.set_rule_book(book.clone());
    let mut meanwhile = Vec::new();
    let notice = eventually(|| {
        meanwhile.extend(seen(&connection));
        play(&mut connection)
    });
    assert_eq!(notice, Notice::RuleBook(book.version()));
    assert!(connection.rule_book() == Some(&book));
    let (first, last) = (meanwhile[0], meanwhile[meanwhile.len() - 1]);
    assert!(first.0 < last.0, "no input was applied during the download");
    assert!(
        meanwhile.iter().any(|(_, shown)| *shown != first.1),
        "the view stood still during the download"
    );
}

/// The fragments that this namespace has made, of both IP versions.
fn fragments_made(namespace: &Namespace) -> u64 {
    let read = |name| std::fs::read_to_string(format!("/proc/thread-self/net/{name}")).unwrap();
    let (v4, v6) = namespace.run(|| (read("snmp"), read("snmp6"))).unwrap();
    let [names, values] = [0, 1].map(|line| v4.lines().nth(line).unwrap().split(' '));
    let v4 = names
        .zip(values)
        .find(|(name, _)| *name == "FragCreates")
        .unwrap()
        .1;
    let v6 = v6
        .lines()
        .find_map(|line| line.strip_prefix("Ip6FragCreates"))
        .unwrap();
    [v4, v6]
        .iter()
        .map(|count| count.trim().parse::<u64>().unwrap())
        .sum()
}

/// Enough players that a tick's snapshot fills several packets.
fn play_a_heavy_match(servers: &Servers) {
    let network = Network::new().unwrap();
    let mut players: Vec<_> = (1..=20)
        .map(|player| servers.connect(&network, player))
        .collect();
    let mut frames = 0;
    eventually(|| {
        frames += 1;
        for player in &mut players {
            // Acknowledgements wait, so that packets fill up with repeated inputs.
            while frames % 12 == 0 && player.poll().unwrap().is_some() {}
            frame(player);
        }
        let has_played = |player: &Connection<Heavy>| {
            let in_view = player
                .client()
                .view()
                .map_or(0, |view| view.entities().count());
            player.client().statistics().inputs_applied >= 100 && in_view == 20
        };
        players.iter().all(has_played).then_some(())
    });
    for player in &players {
        let statistics = player.client().statistics();
        assert_eq!(
            (statistics.mispredictions, statistics.packets_rejected),
            (0, 0)
        );
    }
    exchange_messages(&mut players[0]);
}

#[test]
#[ignore = "needs root"]
fn the_largest_game_makes_no_fragment_on_a_path_of_1280_bytes() {
    let _turn = take_turn();
    for is_ipv6 in [false, true] {
        let testbed = Testbed::new(1, 1).unwrap();
        let link = &testbed.links[0];
        let ends = [
            (&testbed.servers, &link.server),
            (&testbed.clients, &link.client),
        ];
        for (namespace, end) in ends {
            namespace
                .ip(&format!("link set {} mtu 1280\n", end.interface))
                .unwrap();
        }
        let [server, client] = ends.map(|(_, end)| {
            if is_ipv6 {
                IpAddr::V6(end.v6)
            } else {
                IpAddr::V4(end.v4)
            }
        });
        let servers = testbed.servers.run(|| Servers::start(server)).unwrap();
        testbed
            .clients
            .run(|| play_a_heavy_match(&servers))
            .unwrap();
        assert_eq!(ends.map(|(namespace, _)| fragments_made(namespace)), [0, 0]);

        // The path does cut up a packet that is too large, and the count shows it.
        let send =
            || UdpSocket::bind((client, 0))?.send_to(&[0; 1300], servers.player_server.address());
        testbed.clients.run(send).unwrap().unwrap();
        assert_eq!(fragments_made(&testbed.clients), 2);
    }
}
