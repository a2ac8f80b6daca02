//! A relay on real sockets: one worker thread, with QUIC links to its sources and children.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use myriad_net::quic::{self, LinkEvent, Links, QuicError};
use myriad_net::tls::{Credentials, Denied, Exposed, KeyWatch, Role};
use myriad_net::udp::{self, Peer, Queue, Waker};
use myriad_net::world_time;
use myriad_proto::packet::Secret;
use myriad_proto::snapshot::Tiling;
use myriad_proto::terms::Terms;
use myriad_proto::{ServerId, Visibility, WorldTime};
use rand::TryRngCore;

use crate::upstream::Upstream;
use crate::{Address, Relay, RelayConfig, Source, Status};

const METRICS_INTERVAL: Duration = Duration::from_millis(100);

/// How often a source is tried again for which no socket could be made.
const DIAL_INTERVAL: Duration = Duration::from_secs(1);

/// The most batches of packets, and the most link events, between two chances to end a round.
const MAX_BATCHES: usize = 16;
const MAX_EVENTS: usize = 1024;

/// How to run a relay.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The id that its tickets name.
    pub id: ServerId,
    /// A relay's.
    pub credentials: Credentials,
    /// The same as its sources' and its clients'.
    pub tiling: Tiling,
    /// Where clients reach it. Port 0 takes a free one.
    pub listen: SocketAddr,
    /// Where its frames come from.
    pub sources: Vec<Source>,
    /// Where child relays reach it, if it has any.
    pub children: Option<SocketAddr>,
    /// The most viewers at once.
    pub max_viewers: usize,
    /// What the level hides. It must be given if the settings ask for fog of war.
    pub visibility: Option<Arc<Visibility>>,
}

impl Options {
    /// A relay without children.
    pub const fn new(
        id: ServerId,
        credentials: Credentials,
        tiling: Tiling,
        listen: SocketAddr,
        sources: Vec<Source>,
    ) -> Self {
        Self {
            id,
            credentials,
            tiling,
            listen,
            sources,
            children: None,
            max_viewers: RelayConfig::MAX_VIEWERS,
            visibility: None,
        }
    }
}

/// Why a relay cannot start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// Its port for clients.
    #[error(transparent)]
    Udp(#[from] udp::BindError),
    /// Its credentials are another role's.
    #[error(transparent)]
    Role(#[from] Denied),
    /// Its port for clients needs keys.
    #[error(transparent)]
    Exposed(#[from] Exposed),
    /// Its links.
    #[error(transparent)]
    Quic(#[from] QuicError),
    /// Fog of war without the table that it needs.
    #[error("fog of war needs the level's visibility, made with the same grid and view settings")]
    Visibility,
    /// A thread, or randomness.
    #[error("the operating system refused the relay a thread or randomness: {0}")]
    System(#[from] std::io::Error),
}

#[derive(Debug, Default)]
struct Shared {
    stop: AtomicBool,
    status: Mutex<Status>,
    /// A list that the worker has yet to take.
    sources: Mutex<Option<Vec<Source>>>,
}

/// A running relay. Dropping it stops the relay.
#[derive(Debug)]
pub struct Handle {
    address: SocketAddr,
    children_address: Option<SocketAddr>,
    shared: Arc<Shared>,
    waker: Waker,
    worker: Option<JoinHandle<()>>,
}

impl Handle {
    /// Where clients reach it.
    pub const fn address(&self) -> SocketAddr {
        self.address
    }

    /// Where child relays reach it.
    pub const fn children_address(&self) -> Option<SocketAddr> {
        self.children_address
    }

    /// Replaces the sources, while viewers stay connected. Links to addresses that are still
    /// listed are kept, and a cell that has moved is asked of its new source.
    pub fn set_sources(&self, sources: Vec<Source>) {
        *self.shared.sources.lock().expect("no holder panics") = Some(sources);
        self.waker.wake();
    }

    /// How it is doing.
    pub fn status(&self) -> Status {
        *self.shared.status.lock().expect("no holder panics")
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.shared.stop.store(true, Ordering::Relaxed);
        self.waker.wake();
        if let Some(Err(_)) = self.worker.take().map(JoinHandle::join) {
            tracing::error!("the relay's worker had panicked");
        }
    }
}

/// Binds the ports and starts serving. Sources need not be up yet.
pub async fn start(options: Options) -> Result<Handle, StartError> {
    options.credentials.require(&[Role::Relay])?;
    options.credentials.allow_listener(options.listen)?;
    let visibility = options
        .visibility
        .filter(|table| table.fits(&options.tiling));
    if options.tiling.settings().fog_of_war && visibility.is_none() {
        return Err(StartError::Visibility);
    }
    let mut listener = udp::bind(&udp::Options::new(options.listen))?;
    let queue = listener.queues.remove(0);
    let (waker, for_links) = (queue.inbox.waker(), queue.inbox.waker());
    let tiling = &options.tiling;
    let terms = Terms::default().with_world(tiling.grid(), tiling.rate(), tiling.settings());
    let mut links = Links::new(move || for_links.wake()).with_terms(terms);
    let mut children_address = None;
    if let Some(address) = options.children {
        let endpoint = quic::cluster_server(address, &options.credentials)?;
        children_address = Some(endpoint.local_addr()?);
        links.listen(endpoint, &options.credentials);
    }
    let mut upstream = Upstream::new(options.credentials.clone());
    upstream.replace(options.sources, &mut links);
    upstream.dial(&mut links)?;
    let mut boot = Secret([0; 32]);
    let filled = rand::rngs::OsRng.try_fill_bytes(&mut boot.0);
    filled.map_err(std::io::Error::other)?;
    let ticket_key = options.credentials.keys().ticket_keys()[0].clone();
    let mut config = RelayConfig::new(options.id, ticket_key, boot, options.tiling);
    config.max_viewers = options.max_viewers;
    config.visibility = visibility.unwrap_or_default();
    let shared = Arc::<Shared>::default();
    let worker = Worker {
        relay: Relay::new(config),
        keys: options.credentials.watch(),
        queue,
        links,
        upstream,
        shared: shared.clone(),
    };
    let thread = std::thread::Builder::new().name("relay".into());
    Ok(Handle {
        address: listener.address,
        children_address,
        shared,
        waker,
        worker: Some(thread.spawn(|| worker.run())?),
    })
}

impl Address for Peer {
    fn socket(&self) -> SocketAddr {
        self.address
    }
}

struct Worker {
    relay: Relay<Peer>,
    keys: KeyWatch,
    queue: Queue,
    links: Links,
    upstream: Upstream,
    shared: Arc<Shared>,
}

impl Worker {
    fn run(mut self) {
        let (mut next_metrics, mut next_dial) = (WorldTime(0), WorldTime(0));
        while !self.shared.stop.load(Ordering::Relaxed) {
            if let Some(keys) = self.keys.poll() {
                self.relay.set_ticket_keys(keys.ticket_keys());
            }
            self.follow_sources();
            let is_drained = self.receive_packets() & self.receive_messages();
            while let Some((link, message)) = self.relay.poll_child_frame() {
                self.links.send(link, message);
            }
            while let Some((link, message)) = self.relay.poll_subscriptions() {
                self.links.send(link, message.into());
            }
            self.relay.advance(world_time(), &mut self.queue.outbox);
            self.queue.outbox.flush();
            let now = world_time();
            if now >= next_metrics {
                next_metrics = now + METRICS_INTERVAL;
                self.publish_status(now);
            }
            if now >= next_dial {
                next_dial = now + DIAL_INTERVAL;
                self.dial();
            }
            if is_drained {
                self.queue.inbox.wait(self.relay.next_deadline().since(now));
            }
        }
    }

    /// Returns whether none are left.
    fn receive_packets(&mut self) -> bool {
        let Queue { inbox, outbox, .. } = &mut self.queue;
        (0..MAX_BATCHES).any(|_| {
            let (now, mut count) = (world_time(), 0);
            for (packet, from) in inbox.receive() {
                self.relay.handle_packet(now, *from, packet, outbox);
                count += 1;
            }
            count < udp::MAX_BATCH
        })
    }

    /// Returns whether none are left.
    fn receive_messages(&mut self) -> bool {
        (0..MAX_EVENTS).any(|_| self.links.poll().map(|event| self.handle(event)).is_none())
    }

    fn handle(&mut self, event: LinkEvent) {
        match event {
            LinkEvent::Opened(link, Some(address)) => {
                self.upstream.open(link, address, &mut self.relay);
            }
            LinkEvent::Opened(_, None) => {}
            LinkEvent::Message(link, message) => {
                let handled = match self.upstream.has(link) {
                    true => self.relay.handle_frame(world_time(), link, &message),
                    false => self.relay.handle_child(link, &message),
                };
                handled.unwrap_or_else(|error| self.links.close(link, &error));
            }
            LinkEvent::Closed(link) if self.upstream.has(link) => {
                self.upstream.close(link, &mut self.relay);
            }
            LinkEvent::Closed(link) => self.relay.disconnect_child(link),
        }
    }

    fn follow_sources(&mut self) {
        let sources = self.shared.sources.lock().expect("no holder panics").take();
        if let Some(sources) = sources {
            self.upstream.replace(sources, &mut self.links);
            self.upstream.route(&mut self.relay);
            self.dial();
        }
    }

    fn dial(&mut self) {
        if let Err(error) = self.upstream.dial(&mut self.links) {
            tracing::warn!(%error, "cannot dial a source");
        }
    }

    fn publish_status(&self, time: WorldTime) {
        let status = Status {
            time,
            counters: *self.relay.counters(),
            packets_dropped: self.queue.outbox.counters().dropped,
            viewers: self.relay.viewers(),
            tiles: self.relay.tiles(),
            sources: self.upstream.len(),
        };
        *self.shared.status.lock().expect("no holder panics") = status;
        status.export();
    }
}
