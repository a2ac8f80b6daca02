//! Joins routers' gRPC streams, relays' QUIC links and the clock, to the core.

use std::collections::hash_map::Entry;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use myriad_net::quic::{self, LinkEvent};
use myriad_net::tls::{Peer, Role};
use myriad_net::world_time;
use myriad_proto::terms::{TERMS_HEADER, Terms};
use myriad_world_db::grpc::link::link_service_server::LinkService;
use myriad_world_db::grpc::link::{OpenRequest, OpenResponse};
use myriad_world_db::grpc::terms_value;
use rustc_hash::FxHashMap;
use tokio::sync::{Notify, mpsc};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_stream::{Stream, StreamExt};
use tonic::{Request, Response, Status, Streaming};

use super::admission::Admission;
use super::owners::Owners;
use crate::{LinkId, WorldServer};

/// The most links at once: one for each worker of each player server of a large fleet.
const MAX_LINKS: usize = 32_768;

/// Feeds one stream. A link is paused while a batch of its own waits there, which bounds the queue.
type Outlet = mpsc::UnboundedSender<(LinkId, OpenResponse)>;

/// The core and its streams. Only the server's own thread takes the lock often.
#[derive(Clone)]
pub(super) struct Shared(Arc<Mutex<Core>>);

pub(super) struct Core {
    pub(super) server: WorldServer,
    pub(super) owners: Owners,
    pub(super) admission: Admission,
    /// Each link's lane, and its stream.
    outlets: FxHashMap<LinkId, (u64, Outlet)>,
    relays: quic::Links,
    /// Wakes the storage thread.
    pub(super) storage_work: Arc<Notify>,
    /// Why it cannot go on.
    pub(super) failure: Option<String>,
}

impl Core {
    fn serve_relays(&mut self) {
        let feed = self.server.feed();
        while let Some(event) = self.relays.poll() {
            match event {
                LinkEvent::Opened(..) => {}
                LinkEvent::Message(link, message) => {
                    if let Err(error) = feed.handle_message(link, &message) {
                        self.relays.close(link, &error);
                    }
                }
                LinkEvent::Closed(link) => feed.close_link(link),
            }
        }
        while let Some((link, message)) = feed.poll_message() {
            self.relays.send(link, message);
        }
    }

    pub(super) fn transmit(&mut self) {
        if self.server.node().wants_storage() {
            self.storage_work.notify_one();
        }
        while let Some((link, batch)) = self.server.poll_transmit() {
            if let Some(&(lane, ref outlet)) = self.outlets.get(&link) {
                let records = batch.into();
                // It fails only if the stream has ended, and then its link is about to close.
                let _ = outlet.send((link, OpenResponse { lane, records }));
                self.server.set_paused(link, true);
            }
        }
    }

    fn check_room(&self) -> Result<(), String> {
        let full = || format!("this world server has its limit of {MAX_LINKS} links");
        (self.outlets.len() < MAX_LINKS)
            .then_some(())
            .ok_or_else(full)
    }

    /// Takes one batch from a stream, whose open lanes are `lanes`.
    fn take(
        &mut self,
        lanes: &mut FxHashMap<u64, LinkId>,
        outlet: &Outlet,
        peer: Peer,
        OpenRequest { lane, records }: OpenRequest,
    ) -> Result<(), String> {
        let link = match lanes.entry(lane) {
            Entry::Occupied(entry) if records.is_empty() => {
                self.close(entry.remove());
                return Ok(());
            }
            Entry::Vacant(_) if records.is_empty() => return Ok(()),
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                self.check_room()?;
                let link = *entry.insert(self.server.open_link());
                if peer.require(&[Role::PlayerServer]).is_err() {
                    self.server.bar_from_stashes(link);
                }
                self.outlets.insert(link, (lane, outlet.clone()));
                link
            }
        };
        let handled = self.server.handle_message(world_time(), link, &records);
        self.transmit();
        handled.map_err(|error| error.to_string())
    }

    fn close(&mut self, link: LinkId) {
        self.server.close_link(world_time(), link);
        self.outlets.remove(&link);
    }
}

impl Shared {
    pub(super) fn new(
        server: WorldServer,
        owners: Owners,
        relays: quic::Links,
        terms: Terms,
    ) -> Self {
        let outlets = FxHashMap::default();
        Self(Arc::new(Mutex::new(Core {
            server,
            owners,
            admission: Admission::new(terms),
            outlets,
            relays,
            storage_work: Arc::default(),
            failure: None,
        })))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Core> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) async fn close_frames(self) {
        let seconds = metrics::histogram!("myriad_world_server_tick_seconds");
        loop {
            let deadline = self.lock().server.next_deadline();
            tokio::time::sleep(deadline.since(world_time())).await;
            // States that have already arrived belong in the frame, so streams go first.
            tokio::task::yield_now().await;
            let (mut core, began) = (self.lock(), Instant::now());
            core.server.advance(world_time());
            core.transmit();
            core.serve_relays();
            seconds.record(began.elapsed());
        }
    }

    pub(super) async fn hear_relays(self, news: Arc<Notify>) {
        loop {
            news.notified().await;
            self.lock().serve_relays();
        }
    }

    async fn read(
        self,
        outlet: Outlet,
        _terms: Arc<Terms>,
        request: Request<Streaming<OpenRequest>>,
    ) {
        let peer = request.extensions().get().copied();
        let peer = peer.unwrap_or(Peer::Anonymous);
        let (mut lanes, mut batches) = (FxHashMap::default(), request.into_inner());
        while let Ok(Some(batch)) = batches.message().await {
            if let Err(error) = self.lock().take(&mut lanes, &outlet, peer, batch) {
                tracing::warn!("closing a stream: {error}");
                break;
            }
        }
        let mut core = self.lock();
        lanes.into_values().for_each(|link| core.close(link));
    }
}

#[tonic::async_trait]
impl LinkService for Shared {
    type OpenStream = Pin<Box<dyn Stream<Item = Result<OpenResponse, Status>> + Send>>;

    async fn open(
        &self,
        request: Request<Streaming<OpenRequest>>,
    ) -> Result<Response<Self::OpenStream>, Status> {
        let mut core = self.lock();
        core.check_room().map_err(Status::resource_exhausted)?;
        let terms = core.admission.admit(&request)?;
        let (outlet, outgoing) = mpsc::unbounded_channel();
        tokio::spawn(self.clone().read(outlet, terms, request));

        let shared = self.clone();
        let outgoing = UnboundedReceiverStream::new(outgoing).map(move |(link, batch)| {
            let mut core = shared.lock();
            core.server.set_paused(link, false);
            core.transmit();
            Ok(batch)
        });
        let mut response = Response::<Self::OpenStream>::new(Box::pin(outgoing));
        let own = terms_value(core.admission.terms());
        response.metadata_mut().insert(TERMS_HEADER, own);
        Ok(response)
    }
}
