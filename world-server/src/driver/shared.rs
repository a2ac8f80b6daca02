//! Joins routers' gRPC streams, relays' QUIC links and the clock, to the core.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use myriad_net::quic::{self, LinkEvent};
use myriad_net::world_time;
use myriad_proto::terms::{TERMS_HEADER, Terms};
use myriad_world_db::grpc::terms_value;
use myriad_world_db::grpc::v1::Batch;
use myriad_world_db::grpc::v1::link_server::Link;
use tokio::sync::{Notify, mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tokio_stream::{Stream, StreamExt};
use tonic::{Request, Response, Status, Streaming};

use super::admission::Admission;
use super::owners::Owners;
use crate::{LinkId, WorldServer};

/// Batches that wait for one stream. Past this, the core holds the link's batch back.
const MAX_OUTGOING: usize = 2;
/// The most links at once: a few for each worker of each player server of a large fleet.
const MAX_LINKS: usize = 16_384;

/// The core and its streams. Only the server's own thread takes the lock often.
#[derive(Clone)]
pub(super) struct Shared(Arc<Mutex<Core>>);

pub(super) struct Core {
    pub(super) server: WorldServer,
    pub(super) owners: Owners,
    pub(super) admission: Admission,
    outlets: BTreeMap<LinkId, mpsc::Sender<Vec<u8>>>,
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
            if let Some(outlet) = self.outlets.get(&link) {
                // It fails only if the stream has ended, and then its link is about to close.
                let _ = outlet.try_send(batch);
                if outlet.capacity() == 0 {
                    self.server.set_paused(link, true);
                }
            }
        }
    }
}

impl Shared {
    pub(super) fn new(
        server: WorldServer,
        owners: Owners,
        relays: quic::Links,
        terms: Terms,
    ) -> Self {
        let outlets = BTreeMap::new();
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

    async fn read(self, link: LinkId, _terms: Arc<Terms>, mut batches: Streaming<Batch>) {
        while let Ok(Some(batch)) = batches.message().await {
            let mut core = self.lock();
            let handled = core
                .server
                .handle_message(world_time(), link, &batch.records);
            core.transmit();
            if let Err(error) = handled {
                tracing::warn!("closing a link: {error}");
                break;
            }
        }
        let mut core = self.lock();
        core.server.close_link(world_time(), link);
        core.outlets.remove(&link);
    }
}

#[tonic::async_trait]
impl Link for Shared {
    type OpenStream = Pin<Box<dyn Stream<Item = Result<Batch, Status>> + Send>>;

    async fn open(
        &self,
        request: Request<Streaming<Batch>>,
    ) -> Result<Response<Self::OpenStream>, Status> {
        let mut core = self.lock();
        if core.outlets.len() >= MAX_LINKS {
            let full = format!("this world server has its limit of {MAX_LINKS} links");
            return Err(Status::resource_exhausted(full));
        }
        let terms = core.admission.admit(&request)?;
        let (link, (outlet, outgoing)) = (core.server.open_link(), mpsc::channel(MAX_OUTGOING));
        core.outlets.insert(link, outlet);
        tokio::spawn(self.clone().read(link, terms, request.into_inner()));

        let shared = self.clone();
        let outgoing = ReceiverStream::new(outgoing).map(move |batch| {
            let mut core = shared.lock();
            core.server.set_paused(link, false);
            core.transmit();
            let records = batch.into();
            Ok(Batch { records })
        });
        let mut response = Response::<Self::OpenStream>::new(Box::pin(outgoing));
        let own = terms_value(core.admission.terms());
        response.metadata_mut().insert(TERMS_HEADER, own);
        Ok(response)
    }
}
