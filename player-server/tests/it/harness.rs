//! A small game, a server for it, and players whose frames the test runs.

use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::{Duration, Instant};

use myriad_client::Client;
use myriad_game::{ActionError, Game, Level, Setup, Step, World};
use myriad_net::quic::quinn::{Connection, ConnectionError, SendStream};
use myriad_net::quic::{self, MessageReader};
use myriad_net::tls::{Keyring, Role};
use myriad_net::world_time;
use myriad_player_server::{Handle, Options, Settings};
use myriad_proto::session::{
    ClientMessage, DisconnectReason, Hello, PROTOCOL, Refusal, ServerMessage, Welcome,
};
use myriad_proto::token::{Claims, Seat, Signer, Token};
use myriad_proto::{
    EntityId, Epoch, Grid, Layers, Pose, Rig, RigError, ServerId, Stance, TickRate,
};
use myriad_world_db::grpc::Layout;
use rand::rngs::OsRng;
use rand::{Rng, TryRngCore};

pub(crate) static KEYS: std::sync::LazyLock<Keyring> = std::sync::LazyLock::new(Keyring::generate);
pub(crate) const PATIENCE: Duration = Duration::from_secs(20);

myriad_proto::fields! {
    pub(crate) struct Count {
        1 => pub(crate) value: u32,
    }
}

/// Adds up its inputs, and echoes its messages.
pub(crate) struct Adder;

/// An input that the game's code cannot survive.
pub(crate) const POISON: u32 = 666;
/// An input whose step never returns.
pub(crate) const TAR: u32 = POISON - 1;

impl Game for Adder {
    type Input = Count;
    type State = Count;
    type Shallow = Count;
    type Action = ();
    type Update = ();

    const NAME: &'static str = "adder";
    const VERSION: u32 = 1;

    fn rig(&self) -> Result<Rig, RigError> {
        Rig::new([Stance::new(Layers::DEFAULT, [])])
    }

    fn spawn(&self, _: &Level, _: u64) -> Count {
        Count::default()
    }

    fn step(&self, state: &mut Count, input: &Count, _: &mut Step<'_, ()>) {
        assert_ne!(input.value, POISON);
        if input.value == TAR {
            std::thread::sleep(std::time::Duration::MAX);
        }
        state.value += input.value;
    }

    fn idle(&self, _: &Count) -> Count {
        Count::default()
    }

    fn pose(&self, _: &Count) -> Pose {
        Pose::default()
    }

    fn shallow(&self, state: &Count) -> Count {
        *state
    }

    fn rule_book(&self) -> Vec<u8> {
        vec![1; 100_000]
    }

    async fn on_message(&self, world: World<Self>, message: Vec<u8>) -> Result<(), ActionError> {
        world.send(message)
    }
}

pub(crate) fn grid() -> Grid {
    Grid::new([0.0, 0.0], 100.0, 1, 1).unwrap()
}

pub(crate) struct Server<G = Adder> {
    pub(crate) handle: Handle,
    pub(crate) setup: Arc<Setup<G>>,
}

impl<G: Game> Server<G> {
    pub(crate) fn with_game(game: G, configure: impl FnOnce(&mut Options)) -> Self {
        let grid = grid();
        let setup = Setup::new(game, Level::generate(1, &grid)).unwrap();
        let (id, rate) = (ServerId(0), TickRate::default());
        let mut options = Options::new(Settings::new(id, grid, rate), Layout::new(grid, rate, id));
        options.credentials = KEYS.credentials(Role::PlayerServer);
        configure(&mut options);
        Self {
            handle: myriad_player_server::start(options, setup.clone()).unwrap(),
            setup,
        }
    }

    pub(crate) fn token(&self, player: u64) -> Token {
        let keys = KEYS.credentials(Role::JoinServer).keys();
        Signer::new(keys.token_secret().unwrap())
            .sign(&Claims {
                player: EntityId(player),
                epoch: Epoch(world_time().0),
                seat: Seat::Player,
                server: ServerId(0),
                boot: self.handle.boot(),
                expires: world_time() + PATIENCE,
                nonce: OsRng.unwrap_err().random(),
                is_moving: false,
                studio: Vec::new(),
            })
            .unwrap()
    }

    pub(crate) async fn log_in(&self, token: Token) -> Result<Player<G>, Refusal> {
        let (login, server) = (self.handle.login_address(), self.handle.address());
        let endpoint = quic::login_client(login).unwrap();
        let quic = quic::connect_login(&endpoint, login, self.handle.certificate_hash())
            .await
            .unwrap();
        let (mut writer, stream) = quic.open_bi().await.unwrap();
        let hello = Hello {
            protocol: PROTOCOL,
            token,
            game: self.setup.identity().clone(),
        };
        quic::write_message(&mut writer, &postcard::to_stdvec(&hello).unwrap())
            .await
            .unwrap();
        let mut reader = MessageReader::new(stream, 1 << 16);
        let answer: Result<Welcome, Refusal> =
            postcard::from_bytes(&reader.next().await.unwrap().unwrap()).unwrap();
        let mut options = myriad_client::Options::default();
        options.predict = false;
        let secret = quic::export_secret(&quic);
        let client = Client::new(
            world_time(),
            self.setup.clone(),
            options,
            &answer?,
            server,
            &secret,
        )
        .unwrap();
        Ok(Player {
            client,
            socket: socket_to(server),
            quic,
            writer,
            reader,
            sent_elsewhere: 0,
        })
    }
}

impl Server {
    pub(crate) fn start(configure: impl FnOnce(&mut Options)) -> Self {
        Self::with_game(Adder, configure)
    }

    /// Logs in, and plays until the server has applied something.
    pub(crate) async fn join(&self, player: u64) -> Player {
        let mut player = self.log_in(self.token(player)).await.unwrap();
        player.play(1).await;
        player
    }
}

fn socket_to(server: SocketAddr) -> UdpSocket {
    let socket = UdpSocket::bind(quic::local_address_for(server)).unwrap();
    socket.connect(server).unwrap();
    socket.set_nonblocking(true).unwrap();
    socket
}

pub(crate) async fn until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "waited in vain");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

pub(crate) struct Player<G: Game = Adder> {
    pub(crate) client: Client<G>,
    pub(crate) socket: UdpSocket,
    pub(crate) quic: Connection,
    pub(crate) writer: SendStream,
    reader: MessageReader,
    /// Packets for a relay, which are counted instead.
    pub(crate) sent_elsewhere: usize,
}

impl<G: Game> Player<G> {
    pub(crate) fn frame(&mut self, input: &G::Input) {
        let (now, server, mut packet) = (world_time(), self.socket.peer_addr().unwrap(), [0; _]);
        while let Ok(bytes) = self.socket.recv(&mut packet) {
            self.client.handle_packet(now, server, &mut packet[..bytes]);
        }
        self.client.advance(now);
        self.client.input(now, input);
        while let Some((to, bytes)) = self.client.poll_transmit(now, &mut packet) {
            match to == server {
                true => drop(self.socket.send(&packet[..bytes])),
                false => self.sent_elsewhere += 1,
            }
        }
    }
}

impl Player {
    /// The sum of its inputs, as the server last told it.
    pub(crate) fn sum(&self) -> u32 {
        self.client.state().value
    }

    /// Sends ones until the server's sum has grown by `more`.
    pub(crate) async fn play(&mut self, more: u32) {
        let goal = self.sum() + more;
        until(|| {
            self.frame(&Count { value: 1 });
            self.sum() >= goal
        })
        .await;
    }

    pub(crate) fn change_port(&mut self) {
        self.socket = socket_to(self.socket.peer_addr().unwrap());
    }

    pub(crate) async fn say(&mut self, message: Vec<u8>) -> bool {
        let bytes = postcard::to_stdvec(&ClientMessage::Game(message)).unwrap();
        quic::write_message(&mut self.writer, &bytes).await.is_ok()
    }

    pub(crate) async fn hear(&mut self) -> Option<ServerMessage> {
        let bytes = tokio::time::timeout(PATIENCE, self.reader.next())
            .await
            .unwrap();
        Some(postcard::from_bytes(&bytes.ok()??).unwrap())
    }

    /// Reads what is left, and returns why the server closed the connection.
    pub(crate) async fn end(&mut self) -> DisconnectReason {
        while self.hear().await.is_some() {}
        match self.quic.closed().await {
            ConnectionError::ApplicationClosed(close) => {
                DisconnectReason::from_code(close.error_code.into()).unwrap()
            }
            other => panic!("{other}"),
        }
    }
}
