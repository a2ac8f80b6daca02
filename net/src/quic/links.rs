//! Reliable, ordered links between servers, for a worker thread that is not async.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use myriad_proto::snapshot::link::LinkId;
use myriad_proto::terms::Terms;
use quinn::{Connection, Endpoint, SendStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};
use tokio::task::JoinSet;

use super::greeting::{self, Greeted, GreetingError};
use super::{MessageError, MessageReader, connect_cluster};
use crate::Reminder;
use crate::tls::Credentials;

/// The longest message.
pub const MAX_LINK_MESSAGE_BYTES: usize = 64 << 20;

/// The most that waits to be sent on one link. A peer that falls further behind is cut off.
const MAX_QUEUED_BYTES: usize = MAX_LINK_MESSAGE_BYTES;

/// The most events that wait for the worker. Past it, readers wait, and QUIC holds senders back.
const MAX_EVENTS: usize = 256;

const REDIAL_DELAY: Duration = Duration::from_millis(200);

/// QUIC's own retries slow down, so a fresh attempt finds a restarted server sooner.
const DIAL_TIMEOUT: Duration = Duration::from_secs(1);

/// A refusal lasts until someone changes a server, so there is no hurry.
const REFUSED_DELAY: Duration = Duration::from_secs(1);

const GREETING_TIMEOUT: Duration = Duration::from_secs(5);

/// Something that happened on a link.
#[derive(Debug)]
pub enum LinkEvent {
    /// A link is open: to an address given to [`Links::dial`], or else from a peer.
    Opened(LinkId, Option<SocketAddr>),
    /// A message came.
    Message(LinkId, Bytes),
    /// A link has ended. Its id is not used again.
    Closed(LinkId),
}

type Queued = (Bytes, OwnedSemaphorePermit);

#[derive(Debug)]
struct Sender {
    connection: Connection,
    queue: mpsc::UnboundedSender<Queued>,
    room: Arc<Semaphore>,
}

/// What the tasks share.
struct Shared {
    events: mpsc::Sender<(LinkEvent, Option<Sender>)>,
    wake: Box<dyn Fn() + Send + Sync>,
    links_opened: AtomicU64,
}

/// Any number of links, each one QUIC stream, carried by tasks that end when this is dropped.
pub struct Links {
    shared: Arc<Shared>,
    events: mpsc::Receiver<(LinkEvent, Option<Sender>)>,
    senders: BTreeMap<LinkId, Sender>,
    /// Dropping one ends the dialling of its address.
    dialled: BTreeMap<SocketAddr, watch::Sender<()>>,
    terms: Terms,
    tasks: JoinSet<()>,
}

impl Links {
    /// `wake` is called whenever [`Links::poll`] has something new.
    pub fn new(wake: impl Fn() + Send + Sync + 'static) -> Self {
        let (sender, events) = mpsc::channel(MAX_EVENTS);
        Self {
            shared: Arc::new(Shared {
                events: sender,
                wake: Box::new(wake),
                links_opened: AtomicU64::new(0),
            }),
            events,
            senders: BTreeMap::new(),
            dialled: BTreeMap::new(),
            terms: Terms::default(),
            tasks: JoinSet::new(),
        }
    }

    /// Sets what its peers must agree with, before it listens or dials.
    #[must_use]
    pub fn with_terms(mut self, terms: Terms) -> Self {
        self.terms = terms;
        self
    }

    /// Accepts links on a cluster endpoint, and keeps each while the endpoint's `credentials` trust
    /// its relay. Call this inside a tokio runtime.
    pub fn listen(&mut self, endpoint: Endpoint, credentials: &Credentials) {
        let credentials = credentials.clone();
        let (shared, terms) = (self.shared.clone(), self.terms.clone());
        self.tasks.spawn(async move {
            let (mut links, refusals) = (JoinSet::new(), Arc::<Mutex<Reminder>>::default());
            while let Some(incoming) = endpoint.accept().await {
                while links.try_join_next().is_some() {}
                let (shared, terms, refusals) = (shared.clone(), terms.clone(), refusals.clone());
                let credentials = credentials.clone();
                links.spawn(async move {
                    let peer = incoming.remote_address();
                    let greeting = greeting::answer(incoming, &terms);
                    match tokio::time::timeout(GREETING_TIMEOUT, greeting)
                        .await
                        .ok()?
                    {
                        Ok(greeted) => {
                            let chain = greeted.connection.peer_identity()?.downcast().ok()?;
                            return shared
                                .carry(greeted, None, credentials.distrusts(*chain))
                                .await;
                        }
                        Err(reason) if reason.is_refusal() && refusals.lock().ok()?.is_due() => {
                            tracing::warn!(%peer, %reason, "refusing a relay");
                        }
                        Err(_) => {}
                    }
                    None
                });
            }
        });
    }

    /// Keeps a link to `server`, dialling again whenever it ends. Call this inside a tokio runtime.
    pub fn dial(&mut self, endpoint: Endpoint, server: SocketAddr) {
        let (shared, terms) = (self.shared.clone(), self.terms.clone());
        let (wanted, mut hung_up) = watch::channel(());
        self.dialled.insert(server, wanted);
        while self.tasks.try_join_next().is_some() {}
        self.tasks.spawn(async move {
            let mut reminder = Reminder::default();
            while hung_up.has_changed().is_ok() {
                match open(&endpoint, server, &terms).await {
                    Ok(greeted) => {
                        reminder = Reminder::default();
                        let until = async { drop(hung_up.changed().await) };
                        shared.carry(greeted, Some(server), until).await;
                    }
                    Err(reason) if reason.is_refusal() => {
                        if reminder.is_due() {
                            tracing::error!(%server, %reason, "a source and this relay cannot link");
                        }
crate::refusal::note(format!("the source at {server}: {reason}"));
                        tokio::time::sleep(REFUSED_DELAY).await;
                    }
                    Err(error) if reminder.is_due() => {
                        tracing::warn!(%server, %error, "no link to a source, retrying");
                    }
                    Err(_) => {}
                }
                tokio::time::sleep(REDIAL_DELAY).await;
            }
        });
    }

    /// Stops dialling `server`. If a link to it is open, [`LinkEvent::Closed`] follows.
    pub fn hang_up(&mut self, server: SocketAddr) {
        self.dialled.remove(&server);
    }

    /// The next event, without waiting.
    pub fn poll(&mut self) -> Option<LinkEvent> {
        let (event, sender) = self.events.try_recv().ok()?;
        match event {
            LinkEvent::Opened(link, _) => self.senders.extend(sender.map(|sender| (link, sender))),
            LinkEvent::Closed(link) => drop(self.senders.remove(&link)),
            LinkEvent::Message(..) => {}
        }
        Some(event)
    }

    /// Queues a message, without waiting. If the link's queue is full, the link is closed.
    pub fn send(&mut self, link: LinkId, message: Bytes) {
        let Some(sender) = self.senders.get(&link) else {
            return;
        };
        let weight = u32::try_from(message.len() + size_of::<Queued>()).unwrap_or(u32::MAX);
        match sender.room.clone().try_acquire_many_owned(weight) {
            Ok(permit) => drop(sender.queue.send((message, permit))),
            Err(_) => self.close(link, &"the peer reads too slowly"),
        }
    }

    /// Ends a link, and tells the peer why. [`LinkEvent::Closed`] follows.
    pub fn close(&mut self, link: LinkId, reason: &dyn std::fmt::Display) {
        if let Some(Sender { connection, .. }) = self.senders.remove(&link) {
            tracing::warn!(peer = %connection.remote_address(), %reason, "closing a link");
            connection.close(1u8.into(), reason.to_string().as_bytes());
        }
    }
}

async fn open(
    endpoint: &Endpoint,
    server: SocketAddr,
    terms: &Terms,
) -> Result<Greeted, GreetingError> {
    let unanswered = |_| GreetingError::Connection(quinn::ConnectionError::TimedOut);
    let connected = tokio::time::timeout(DIAL_TIMEOUT, connect_cluster(endpoint, server)).await;
    let greeting = greeting::offer(connected.map_err(unanswered)??, terms);
    (tokio::time::timeout(GREETING_TIMEOUT, greeting).await).map_err(unanswered)?
}

impl Shared {
    async fn tell(&self, event: LinkEvent, sender: Option<Sender>) -> Option<()> {
        self.events.send((event, sender)).await.ok()?;
        (self.wake)();
        Some(())
    }

    async fn carry(
        &self,
        Greeted {
            connection,
            writer,
            reader,
        }: Greeted,
        dialled: Option<SocketAddr>,
        until: impl Future<Output = ()>,
    ) -> Option<()> {
        let link = LinkId(self.links_opened.fetch_add(1, Ordering::Relaxed));
        let (queue, queued) = mpsc::unbounded_channel();
        let sender = Sender {
            connection: connection.clone(),
            queue,
            room: Arc::new(Semaphore::new(MAX_QUEUED_BYTES)),
        };
        self.tell(LinkEvent::Opened(link, dialled), Some(sender))
            .await?;
        let ended = tokio::select! {
            ended = self.read(link, reader) => ended,
            ended = write(writer, queued) => ended,
            () = until => Ok(()),
        };
        if let Some(reason @ quinn::ConnectionError::ApplicationClosed(close)) =
            &connection.close_reason()
            && !close.reason.is_empty()
        {
            tracing::warn!(peer = %connection.remote_address(), %reason, "a link was refused");
        } else if let Err(error) = ended {
            tracing::info!(peer = %connection.remote_address(), %error, "a link ended");
        }
        self.tell(LinkEvent::Closed(link), None).await
    }

    async fn read(&self, link: LinkId, mut reader: MessageReader) -> Result<(), MessageError> {
        while let Some(message) = reader.next().await? {
            self.tell(LinkEvent::Message(link, message), None).await;
        }
        Ok(())
    }
}

async fn write(
    mut stream: SendStream,
    mut queued: mpsc::UnboundedReceiver<Queued>,
) -> Result<(), MessageError> {
    while let Some((message, _room)) = queued.recv().await {
        super::write_message(&mut stream, &message).await?;
    }
    Ok(())
}
