//! Runs a [`WorldServer`] on a thread of its own, behind gRPC and QUIC.
//!
//! Streams, the tick and the core share that one thread, so a batch goes from its socket into its
//! frame with no hand-over between threads. A host with more cores runs more world servers.

mod admission;
mod owners;
mod persistence;
mod publish_metrics;
mod shared;
mod thread;

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use myriad_net::tls::{Callers, Credentials, Denied, Exposed, Listener, Role};
use myriad_net::{quic, world_time};
use myriad_proto::snapshot::{SettingsError, ViewSettings};
use myriad_proto::terms::{TERMS_HEADER, Terms};
use myriad_proto::{CellId, ServerId, WorldTime};
use myriad_storage::Storage;
use myriad_world_db::grpc::link::link_service_server::LinkServiceServer;
use myriad_world_db::grpc::v1::world_service_server::WorldServiceServer;
use myriad_world_db::grpc::{self, ClientOptions, Gateway, Layout};
use myriad_world_db::{NodeCounters, NodeLoad};
use tokio::sync::{Notify, mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Server;

use crate::feed::FeedCounters;
use crate::{WorldConfig, WorldServer};
use owners::Owners;
use shared::Shared;
use thread::Thread;

/// The most gRPC calls and streams at once on one connection.
const MAX_STREAMS: u32 = 1024;

/// How a world server runs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Which world server it is.
    pub id: ServerId,
    /// A world server's.
    pub credentials: Credentials,
    /// The cells and their owners. Other servers' addresses serve callers that are not player
    /// servers: tools, and other languages.
    pub layout: Layout,
    /// Where it takes gRPC. A free port on loopback by default.
    pub listen: SocketAddr,
    /// Where it takes relays, over QUIC. A free port on loopback by default.
    pub feed: SocketAddr,
    /// How snapshots are cut, which its relays must share.
    pub view: ViewSettings,
    /// How far back queries can look. 1 s by default, and 10 s at most.
    pub history: Duration,
    /// The longest pause after which its cells are surely still its own. After a longer one it
    /// serves and publishes nothing until [`Handle::confirm`]. None by default, for a static list.
    pub lease: Option<Duration>,
    /// Where durable objects are kept: the same database for every world server of a cluster.
    /// Without it, which is the default, they are refused.
    pub storage: Option<Storage>,
}

impl Options {
    /// With every default.
    pub fn new(id: ServerId, credentials: Credentials, layout: Layout) -> Self {
        Self {
            id,
            credentials,
            layout,
            listen: (Ipv4Addr::LOCALHOST, 0).into(),
            feed: (Ipv4Addr::LOCALHOST, 0).into(),
            view: ViewSettings::default(),
            history: Duration::from_secs(1),
            lease: None,
            storage: None,
        }
    }
}

/// Why a world server did not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// Its port cannot be had.
    #[error("cannot listen on {0}; choose a free port on an address that this host has")]
    Listen(SocketAddr, #[source] io::Error),
    /// Its credentials are another role's.
    #[error(transparent)]
    Role(#[from] Denied),
    /// Its address needs keys.
    #[error(transparent)]
    Exposed(#[from] Exposed),
    /// Its options are not valid.
    #[error(transparent)]
    Options(#[from] myriad_world_db::Error),
    /// Its port for relays cannot be had.
    #[error(transparent)]
    Feed(#[from] quic::QuicError),
    /// Its view settings are not valid.
    #[error(transparent)]
    View(#[from] SettingsError),
    /// Its thread cannot be made.
    #[error("cannot start the world server's thread; raise the limits on threads and open files")]
    Thread(#[source] io::Error),
}

/// A running world server. Dropping it stops the server and frees its ports.
pub struct Handle {
    running: Running,
    _threads: (Thread, Option<Thread>),
}

struct Running {
    address: SocketAddr,
    feed_address: SocketAddr,

    shared: Shared,
    gateway: Arc<Gateway>,
}

impl Handle {
    /// Where it takes gRPC.
    pub fn address(&self) -> SocketAddr {
        self.running.address
    }

    /// Where it takes relays.
    pub fn feed_address(&self) -> SocketAddr {
        self.running.feed_address
    }

    /// The feed's totals.
    pub fn feed_counters(&self) -> FeedCounters {
        self.running.shared.lock().server.feed().counters()
    }

    /// The database's totals.
    pub fn counters(&self) -> NodeCounters {
        self.running.shared.lock().server.counters()
    }

    /// What the database holds.
    pub fn load(&self) -> NodeLoad {
        self.running.shared.lock().server.load()
    }

    /// How many cells it serves.
    pub fn cell_count(&self) -> usize {
        let core = self.running.shared.lock();
        let node = core.server.node();
        let cells = node.config().grid.cells();
        cells.filter(|&cell| node.frame(cell).is_some()).count()
    }

    /// How many players each of its cells has in its newest frame.
    pub fn players_by_cell(&self) -> Vec<(CellId, u32)> {
        let core = self.running.shared.lock();
        let node = core.server.node();
        let frames = node
            .config()
            .grid
            .cells()
            .filter_map(|cell| node.frame(cell));
        frames
            .map(|frame| {
                (
                    frame.cell,
                    frame
                        .players()
                        .filter(|player| !player.id.is_actor())
                        .count() as u32,
                )
            })
            .collect()
    }

    /// Takes on and gives up cells as `layout` says, and learns other servers' addresses. An
    /// owner with a lower epoch than one already seen is ignored. The tick and the frame delay stay
    /// as they were, and another grid is refused.
    ///
    /// A cell's transient objects move with it if its last owner still has an address in `layout`.
    pub fn set_layout(&self, mut layout: Layout) -> Result<(), myriad_world_db::Error> {
        let core = &mut *self.running.shared.lock();
        core.owners.follow(&mut core.server, &mut layout)?;
        core.transmit();
        let id = core.server.node().config().id;
        let layout = with_own_address(layout, id, self.running.address);
        self.running.gateway.set_layout(layout);
        Ok(())
    }

    /// Says that the last layout was current at `as_of`, which must be a time taken before the
    /// coordinator was asked. If that is after it woke from a long pause, it serves again.
    pub fn confirm(&self, as_of: WorldTime) {
        (self.running.shared.lock().server).confirm(world_time(), as_of);
    }

    /// Whether it still has transient objects of a cell that it gave up, which the next owner may
    /// come for. That lasts 3 s at most. Wait for it before a planned stop.
    pub fn is_handing_over(&self) -> bool {
        self.running.shared.lock().server.node().is_handing_over()
    }

    /// Why it must be restarted, once storage has said that it was wiped or restored. From then on
    /// it can load no cell and make no durable write.
    pub fn failure(&self) -> Option<String> {
        self.running.shared.lock().failure.clone()
    }

    /// Whether it has woken from a pause longer than its lease, and waits to be confirmed.
    pub fn is_suspended(&self) -> bool {
        self.running.shared.lock().server.node().is_suspended()
    }
}

/// Starts a world server. It needs no tokio runtime, and is listening when this returns.
pub fn start(options: Options) -> Result<Handle, StartError> {
    let storage = options.storage.clone();
    let started = Thread::spawn("world-server", async || serve(options).await);
    let (thread, running) = started.map_err(StartError::Thread)?;
    let running = running?;
    let persist = |storage| {
        let shared = running.shared.clone();
        let work = shared.lock().storage_work.clone();
        let jobs = persistence::forever(shared, storage, work);
        Thread::spawn("world-storage", async || _ = tokio::spawn(jobs)).map(|(thread, ())| thread)
    };
    let persisting = storage.map(persist).transpose();
    Ok(Handle {
        _threads: (thread, persisting.map_err(StartError::Thread)?),
        running,
    })
}

async fn serve(mut options: Options) -> Result<Running, StartError> {
    options.credentials.require(&[Role::WorldServer])?;
    options.credentials.allow_listener(options.listen)?;
    let mut config = WorldConfig::new(options.id, options.layout.grid, options.layout.rate);
    (config.history, config.frame_delay) = (options.history, options.layout.frame_delay);
    (config.lease, config.storage) = (options.lease, options.storage.is_some());
    let mut server = WorldServer::new(config, world_time())?.with_view(options.view)?;
    let mut owners = Owners::default();
    owners.follow(&mut server, &mut options.layout)?;
    let endpoint = quic::cluster_server(options.feed, &options.credentials)?;
    let feed_address = endpoint.local_addr();
    let feed_address = feed_address.map_err(|error| StartError::Listen(options.feed, error))?;
    let relay_news = Arc::new(Notify::new());
    let waker = relay_news.clone();
    let terms =
        Terms::default().with_world(&options.layout.grid, options.layout.rate, &options.view);
    let mut relays = quic::Links::new(move || waker.notify_one()).with_terms(terms.clone());
    relays.listen(endpoint, &options.credentials);
    let shared = Shared::new(server, owners, relays, terms.clone());

    let failed = |error| StartError::Listen(options.listen, error);
    let listener = Listener::bind(
        options.listen,
        &options.credentials,
        Callers::Certified,
        b"h2",
    );
    let listener = listener.await.map_err(failed)?;
    let address = listener.local_addr().map_err(failed)?;
    let mut client_options = ClientOptions::default();
    (client_options.credentials, client_options.terms) = (options.credentials, terms);
    let layout = with_own_address(options.layout, options.id, address);
    let gateway = Arc::new(Gateway::new(options.id, layout, client_options)?);

    tokio::spawn(serve_grpc(listener, shared.clone(), gateway.clone()));
    tokio::spawn(shared.clone().close_frames());
    tokio::spawn(shared.clone().hear_relays(relay_news));
    tokio::spawn(publish_metrics::forever(shared.clone()));
    Ok(Running {
        address,
        feed_address,

        shared,
        gateway,
    })
}

async fn serve_grpc(mut listener: Listener, shared: Shared, gateway: Arc<Gateway>) {
    let (accepted, incoming) = mpsc::channel(1);
    tokio::spawn(async move {
        while let Ok(room) = accepted.reserve().await {
            room.send(io::Result::Ok(listener.accept().await));
        }
    });
    let core = shared.clone();
    let guard = move |request| {
        let request = grpc::authorise(request)?;
        if request.metadata().contains_key(TERMS_HEADER) {
            core.lock().admission.admit(&request)?;
        }
        Ok(request)
    };
    let link = LinkServiceServer::new(shared).max_decoding_message_size(grpc::MAX_MESSAGE_BYTES);
    let (reporter, health) = tonic_health::server::health_reporter();
    reporter.set_serving::<WorldServiceServer<Gateway>>().await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(grpc::v1::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let embedded = "the embedded descriptors are valid";
    let served = Server::builder()
        .max_concurrent_streams(MAX_STREAMS)
        .initial_stream_window_size(grpc::WINDOW_BYTES)
        .initial_connection_window_size(grpc::WINDOW_BYTES)
        .http2_keepalive_interval(Some(grpc::KEEP_ALIVE))
        .http2_keepalive_timeout(Some(grpc::KEEP_ALIVE))
        .add_service(InterceptedService::new(link, grpc::authorise))
        .add_service(InterceptedService::new(
            WorldServiceServer::from_arc(gateway),
            guard,
        ))
        .add_service(health)
        .add_service(reflection().build_v1().expect(embedded))
        .add_service(reflection().build_v1alpha().expect(embedded))
        .serve_with_incoming(ReceiverStream::new(incoming));
    if let Err(error) = served.await {
        tracing::error!("the world server stopped taking gRPC: {error}");
    }
}

/// A server reaches itself where it listens, or on loopback if that is everywhere.
fn with_own_address(mut layout: Layout, id: ServerId, mut address: SocketAddr) -> Layout {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    layout.addresses.insert(id, address);
    layout
}
