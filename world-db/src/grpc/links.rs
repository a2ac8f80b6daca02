//! Carries a router's batches over gRPC streams, for a thread that need not be tokio's.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use myriad_net::Reminder;
use myriad_net::tls::Credentials;
use myriad_proto::terms::Terms;
use myriad_proto::{ServerId, WorldTime};
use rustc_hash::FxHashMap;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_stream::Stream;
use tonic::metadata::AsciiMetadataValue;

use super::access::{dial, explain, is_refusal, stating, terms_value};
use super::v1::Batch;
use super::v1::link_client::LinkClient;
use super::{Layout, MAX_MESSAGE_BYTES};
use crate::Router;

/// Batches that wait for one stream. Past this, the router holds its batch back.
const MAX_OUTGOING: usize = 4;
/// Batches that wait for the router, from all streams. Past this, the streams are not read.
const MAX_INCOMING: usize = 256;
const FIRST_BACKOFF: Duration = Duration::from_millis(20);
const LAST_BACKOFF: Duration = Duration::from_millis(200);
/// A refusal lasts until someone changes a server, so there is no hurry.
const REFUSED_DELAY: Duration = Duration::from_secs(1);

type Wake = Arc<dyn Fn() + Send + Sync>;

enum News {
    Up(Outlet),
    Batch(Bytes),
    Down,
}

/// The sending end of one stream. Dropping it ends the stream.
struct Outlet {
    batches: mpsc::Sender<Vec<u8>>,
    /// Set while the router waits for room, so that it is woken when there is some.
    awaited: Arc<AtomicBool>,
}

/// One stream to each world server that a [`Router`] needs, reopened whenever it breaks.
///
/// Call [`Links::receive`] after each wake, and [`Links::transmit`] after using the router and at
/// its deadlines. Neither blocks. Dropping it closes the streams.
pub struct Links {
    runtime: Handle,
    /// For each server that the router has asked for, the task that keeps its stream open, with
    /// its serial. One that has been replaced may still have news on its way.
    tasks: BTreeMap<ServerId, (u64, JoinSet<()>)>,
    addresses: BTreeMap<ServerId, SocketAddr>,
    postbox: Postbox,
    news: mpsc::Receiver<(ServerId, u64, News)>,
    sent: mpsc::Receiver<Vec<u8>>,
    outlets: FxHashMap<ServerId, Outlet>,
    paused: Vec<ServerId>,
}

/// What a stream's task needs.
#[derive(Clone)]
struct Postbox {
    credentials: Credentials,
    terms: AsciiMetadataValue,
    serial: u64,
    news: mpsc::Sender<(ServerId, u64, News)>,
    sent: mpsc::Sender<Vec<u8>>,
    wake: Wake,
}

impl Links {
    /// Streams run on `runtime`, and call `wake` when [`Links::receive`] has something to do.
    pub fn new(
        runtime: Handle,
        credentials: &Credentials,
        addresses: BTreeMap<ServerId, SocketAddr>,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        let (news_sender, news) = mpsc::channel(MAX_INCOMING);
        let (sent_sender, sent) = mpsc::channel(MAX_INCOMING);
        Self {
            runtime,
            tasks: BTreeMap::new(),
            addresses,
            postbox: Postbox {
                credentials: credentials.clone(),
                terms: terms_value(&Terms::default()),
                serial: 0,
                news: news_sender,
                sent: sent_sender,
                wake: Arc::new(wake),
            },
            news,
            sent,
            outlets: FxHashMap::default(),
            paused: Vec::new(),
        }
    }

    /// Sets what world servers must agree with, before any stream opens.
    #[must_use]
    pub fn with_terms(mut self, terms: &Terms) -> Self {
        self.postbox.terms = terms_value(terms);
        self
    }

    /// Gives the router what has arrived, and tells it of streams that opened or broke.
    pub fn receive(&mut self, now: WorldTime, router: &mut Router) {
        for _ in 0..MAX_INCOMING {
            let Ok((server, serial, news)) = self.news.try_recv() else {
                return;
            };
            match news {
                _ if self.tasks.get(&server).is_none_or(|task| task.0 != serial) => {}
                News::Up(outlet) => {
                    self.outlets.insert(server, outlet);
                    router.link_up(server);
                }
                News::Batch(_) if !self.outlets.contains_key(&server) => {}
                News::Batch(batch) => {
                    let refused_before = router.refusal().is_some();
                    if let Err(error) = router.handle_message(now, server, &batch) {
                        tracing::warn!(%server, "closing the link to a world server: {error}");
                        self.close(server, router);
                    } else if let Some((_, reason)) = router.refusal().filter(|_| !refused_before) {
                        tracing::error!(%server, "a world server refuses this client: {reason}");
                    }
                }
                News::Down => self.close(server, router),
            }
        }
        (self.postbox.wake)();
    }

    fn close(&mut self, server: ServerId, router: &mut Router) {
        self.outlets.remove(&server);
        router.link_down(server);
    }

    /// Runs the router's timers, sends its batches, and opens the streams that it asks for.
    pub fn transmit(&mut self, now: WorldTime, router: &mut Router) {
        self.resume(router);
        while let Some((server, batch)) = router.poll_transmit(now) {
            let Some(outlet) = self.outlets.get(&server) else {
                continue;
            };
            // It fails only if the stream has ended, and then `News::Down` is on its way.
            let _ = outlet.batches.try_send(batch);
            if outlet.batches.capacity() == 0 {
                outlet.awaited.store(true, Ordering::SeqCst);
                router.set_paused(server, true);
                self.paused.push(server);
                self.resume(router);
            }
            if let Ok(emptied) = self.sent.try_recv() {
                router.recycle(emptied);
            }
        }
        while let Some(server) = router.poll_connect() {
            self.connect(server);
        }
    }

    /// Tells the router who owns each cell now, moves the streams of servers that have a new
    /// address, and ends those of servers that have none. Call [`Links::transmit`] next.
    pub fn set_layout(&mut self, layout: &Layout, router: &mut Router) {
        layout.inform(router);
        let before = std::mem::replace(&mut self.addresses, layout.addresses.clone());
        let mut moved: Vec<_> = self.tasks.keys().copied().collect();
        moved.retain(|server| before.get(server) != self.addresses.get(server));
        for server in moved {
            self.close(server, router);
            self.connect(server);
        }
    }

    fn connect(&mut self, server: ServerId) {
        let mut task = JoinSet::new();
        self.postbox.serial += 1;
        if let Some(&address) = self.addresses.get(&server) {
            let postbox = self.postbox.clone();
            task.spawn_on(postbox.keep_open(server, address), &self.runtime);
        }
        self.tasks.insert(server, (self.postbox.serial, task));
    }

    fn resume(&mut self, router: &mut Router) {
        self.paused.retain(|server| {
            let outlet = self.outlets.get(server);
            let full = outlet.is_some_and(|outlet| outlet.batches.capacity() == 0);
            router.set_paused(*server, full);
            full
        });
    }
}

/// The other end of an [`Outlet`].
struct Outgoing {
    batches: mpsc::Receiver<Vec<u8>>,
    awaited: Arc<AtomicBool>,
    postbox: Postbox,
}

impl Stream for Outgoing {
    type Item = Batch;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Batch>> {
        let batch = std::task::ready!(self.batches.poll_recv(context));
        if self.awaited.swap(false, Ordering::SeqCst) {
            (self.postbox.wake)();
        }
        let records = batch.map(|batch| Bytes::from_owner(Loan(batch, self.postbox.sent.clone())));
        Poll::Ready(records.map(|records| Batch { records }))
    }
}

/// A batch that goes back to its router once it has been written out.
struct Loan(Vec<u8>, mpsc::Sender<Vec<u8>>);

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let _ = self.1.try_send(std::mem::take(&mut self.0));
    }
}

impl Postbox {
    async fn keep_open(self, server: ServerId, address: SocketAddr) {
        let (mut backoff, mut reminder) = (FIRST_BACKOFF, Reminder::default());
        loop {
            let began = tokio::time::Instant::now();
            let Err(error) = self.stream(server, address).await;
            self.tell(server, News::Down).await;
            if began.elapsed() > LAST_BACKOFF {
                backoff = FIRST_BACKOFF;
            }
            if is_refusal(&*error) {
                let reason = explain(&*error);
                myriad_net::refusal::note(format!("world-server {server}: {reason}"));
                if reminder.is_due() {
                    tracing::error!(%server, %address, reason, "a world server refuses this link");
                }
                tokio::time::sleep(REFUSED_DELAY).await;
            } else if backoff == LAST_BACKOFF && reminder.is_due() {
                // Not for an outage that is over at once.
                let error = explain(&*error);
                tracing::warn!(%server, %address, error, "no link to a world server, retrying");
            }
            tokio::time::sleep(backoff).await;
            backoff = LAST_BACKOFF.min(2 * backoff);
        }
    }

    async fn stream(
        &self,
        server: ServerId,
        address: SocketAddr,
    ) -> Result<Infallible, Box<dyn std::error::Error + Send + Sync>> {
        let (batches, outgoing) = mpsc::channel(MAX_OUTGOING);
        let awaited = Arc::new(AtomicBool::new(false));
        let outgoing = Outgoing {
            batches: outgoing,
            awaited: awaited.clone(),
            postbox: self.clone(),
        };
        let client = LinkClient::new(dial(address, &self.credentials).await?);
        let mut client = client.max_decoding_message_size(MAX_MESSAGE_BYTES);
        let mut incoming = client
            .open(stating(&self.terms, outgoing))
            .await?
            .into_inner();
        self.tell(server, News::Up(Outlet { batches, awaited }))
            .await;
        loop {
            let batch = incoming
                .message()
                .await?
                .ok_or("the server ended the stream")?;
            self.tell(server, News::Batch(batch.records)).await;
        }
    }

    async fn tell(&self, server: ServerId, news: News) {
        if self.news.send((server, self.serial, news)).await.is_ok() {
            (self.wake)();
        }
    }
}
