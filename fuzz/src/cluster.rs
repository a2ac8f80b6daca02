//! Builds the cores of one small cluster, always with the same keys and seeds, so that traffic
//! recorded from one copy of a core is genuine to the next.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use myriad_client::{Client, ClientError, Options};
use myriad_game::level::Mesh;
use myriad_game::{Level, Setup};
use myriad_player_server::{Admission, Gate, Settings, Worker};
use myriad_proto::glam::DVec3;
use myriad_proto::packet::Secret;
use myriad_proto::session::{Hello, PROTOCOL, Welcome};
use myriad_proto::snapshot::{Tiling, ViewSettings, link};
use myriad_proto::ticket::{RelayEntry, SiteId};
use myriad_proto::token::{BootId, Claims, Seat, Signer, Verifier};
use myriad_proto::{CellId, EntityId, Epoch, Grid, Position, ServerId, TickRate, WorldTime};
use myriad_relay::{Relay, RelayConfig};
use myriad_shooter::Shooter;
use myriad_world_db::{Router, RouterConfig};
use myriad_world_server::{LinkId, WorldConfig, WorldServer};

pub(crate) const START: WorldTime = WorldTime::from_millis(1_800_000_000_000);
pub(crate) const SECRET: Secret = Secret([7; 32]);
pub(crate) const SEATS: [Seat; 3] = [Seat::Player, Seat::Player, Seat::Spectator];

/// World server `n` owns cell `n`. The cells meet at x = 0.
pub(crate) const WORLD_SERVERS: usize = 2;

/// Addresses are only labels: no target opens a socket.
pub(crate) const PLAYER_SERVER: SocketAddr = address(100);
pub(crate) const RELAY: SocketAddr = address(101);

pub(crate) const fn address(peer: usize) -> SocketAddr {
    SocketAddr::new(
        std::net::IpAddr::V4(Ipv4Addr::LOCALHOST),
        1000 + peer as u16,
    )
}

/// The shooter, on a floor with a ramp, and spawns on both sides of the border.
pub(crate) static SETUP: LazyLock<Arc<Setup<Shooter>>> = LazyLock::new(|| {
    let floor = [[-60, 0, -60], [-60, 0, 60], [60, 0, 60], [60, 0, -60]];
    let ramp = [[-9, 0, 3], [0, 4, 8], [9, 0, 3]];
    let corners = floor.into_iter().chain(ramp);
    let corners = corners.map(|corner| DVec3::from(corner.map(f64::from)));
    let mesh = Mesh::new(corners.collect(), vec![[0, 1, 2], [0, 2, 3], [4, 5, 6]]).unwrap();
    let spawns = [-3000, -1000, 1000, 3000].map(|x| Position::new(x, 0, 0));
    Setup::new(Shooter, Level::from_mesh(mesh, spawns.into())).unwrap()
});

fn grid() -> Grid {
    Grid::new([-128.0, -64.0], 128.0, WORLD_SERVERS as u32, 1).unwrap()
}

fn rate() -> TickRate {
    TickRate::new(50).unwrap()
}

pub(crate) fn tiling() -> Tiling {
    Tiling::new(grid(), rate(), ViewSettings::default()).unwrap()
}

fn settings() -> Settings {
    let mut settings = Settings::new(ServerId(0), grid(), rate());
    settings.audits = true;
    settings.relays.push(RelayEntry {
        id: ServerId(0),
        site: SiteId(0),
        address: RELAY,
    });
    settings
}

pub(crate) fn gate() -> Gate {
    Gate::new(
        &settings(),
        &SETUP,
        Verifier::new(&SECRET),
        BootId(0),
        PLAYER_SERVER.port(),
    )
}

pub(crate) fn claims(client: usize, epoch: u8) -> Claims {
    Claims {
        player: EntityId(client as u64 + 1),
        epoch: Epoch(epoch.into()),
        seat: SEATS[client],
        expires: START + Duration::from_secs(30),
        nonce: [client as u8 + 3 * epoch; 16],
        ..Claims::default()
    }
}

pub(crate) fn hello(claims: &Claims) -> Option<Hello> {
    Some(Hello {
        protocol: PROTOCOL,
        token: Signer::new(&SECRET).sign(claims).ok()?,
        game: SETUP.identity().clone(),
    })
}

/// How often each client can log in.
pub(crate) const EPOCHS: u8 = 3;

/// An accepted login. The secret stands for the one that QUIC would give both ends.
pub(crate) fn log_in(client: usize, epoch: u8) -> (Welcome, Admission, Secret) {
    static HELLOS: LazyLock<[[Hello; EPOCHS as usize]; SEATS.len()]> = LazyLock::new(|| {
        use std::array::from_fn;
        from_fn(|client| from_fn(|epoch| hello(&claims(client, epoch as u8)).unwrap()))
    });
    let secret = Secret([client as u8 + 3 * epoch; 32]);
    let hello = &HELLOS[client][usize::from(epoch)];
    let (welcome, admission) = gate()
        .admit(START, hello, secret.clone(), |_| true)
        .unwrap();
    (welcome, admission, secret)
}

pub(crate) fn client(welcome: &Welcome, secret: &Secret) -> Result<Client<Shooter>, ClientError> {
    Client::new(
        START,
        SETUP.clone(),
        Options::default(),
        welcome,
        PLAYER_SERVER,
        secret,
    )
}

fn connect(router: &mut Router) {
    for number in 0..WORLD_SERVERS as u16 {
        router.set_owner(CellId(number.into()), ServerId(number), Epoch(1));
        router.link_up(ServerId(number));
    }
}

pub(crate) fn worker() -> Worker<Shooter, SocketAddr> {
    let mut worker = Worker::new(settings(), SETUP.clone(), &SECRET, [1; 32]).unwrap();
    connect(worker.router());
    worker
}

/// A router that publishes no players, as a tool's or a gateway's.
pub(crate) fn reader() -> Router {
    let mut router = Router::new(RouterConfig::new(ServerId(9), 9, grid(), rate())).unwrap();
    connect(&mut router);
    router
}

pub(crate) fn relay() -> Relay {
    let mut relay = Relay::new(RelayConfig::new(
        ServerId(0),
        SECRET,
        Secret([2; 32]),
        tiling(),
    ));
    for number in 0..WORLD_SERVERS as u32 {
        relay.connect_source(link::LinkId(number.into()), [CellId(number)]);
    }
    relay
}

/// The place in [`World::links`] of the [`reader`]. The worker's router is first.
pub(crate) const READER: usize = 1;

/// A world server, with a link open for each router.
pub(crate) struct World {
    pub(crate) server: WorldServer,
    pub(crate) links: [LinkId; 2],
}

impl World {
    pub(crate) fn new(number: usize) -> Self {
        let config = WorldConfig::new(ServerId(number as u16), grid(), rate());
        let mut server = WorldServer::new(config, START).unwrap();
        server
            .assign(START, CellId(number as u32), Epoch(1))
            .unwrap();
        let links = [server.open_link(), server.open_link()];
        Self { server, links }
    }
}

/// Which way a batch goes.
pub(crate) enum Way {
    Up,
    Down,
}

/// Every world server.
pub(crate) struct Database(pub(crate) [World; WORLD_SERVERS]);

impl Database {
    pub(crate) fn new() -> Self {
        Self(std::array::from_fn(World::new))
    }

    /// Carries one round of batches between the servers and the routers, showing each to `tap` with
    /// its router and server. Whatever a core has been fed, its peers must accept what it writes.
    pub(crate) fn exchange(
        &mut self,
        now: WorldTime,
        routers: &mut [&mut Router],
        mut tap: impl FnMut(Way, usize, usize, &[u8]),
    ) {
        for (place, router) in routers.iter_mut().enumerate() {
            while let Some((ServerId(number), batch)) = router.poll_transmit(now) {
                tap(Way::Up, place, number.into(), &batch);
                let World { server, links } = &mut self.0[usize::from(number)];
                server.handle_message(now, links[place], &batch).unwrap();
            }
        }
        for (number, World { server, links }) in self.0.iter_mut().enumerate() {
            server.advance(now);
            while let Some((link, batch)) = server.poll_transmit() {
                let place = links.iter().position(|&open| open == link).unwrap();
                tap(Way::Down, place, number, &batch);
                if let Some(router) = routers.get_mut(place) {
                    router
                        .handle_message(now, ServerId(number as u16), &batch)
                        .unwrap();
                }
            }
        }
    }
}
