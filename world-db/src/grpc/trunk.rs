//! One gRPC stream to a world server, with a lane for each router of this process.
//!
//! Sending costs by the write, not by the byte. Were every worker of every player server to have a
//! stream of its own, a world server would wake thousands of times a tick, for a few states each.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use myriad_net::Reminder;
use myriad_net::tls::Credentials;
use myriad_proto::ServerId;
use myriad_proto::terms::Terms;
use rustc_hash::FxHashMap;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::AbortHandle;
use tokio_stream::Stream;
use tonic::metadata::AsciiMetadataValue;

use super::MAX_MESSAGE_BYTES;
use super::access::{dial, explain, is_refusal, stating, terms_value};
use super::link::link_service_client::LinkServiceClient;
use super::link::{OpenRequest, OpenResponse};

/// Batches that wait in one lane. Past this, its router holds its batch back.
const MAX_OUTGOING: usize = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(20);
const LAST_BACKOFF: Duration = Duration::from_millis(200);
/// A refusal lasts until someone changes a server, so there is no hurry.
pub(super) const REFUSED_DELAY: Duration = Duration::from_secs(1);

/// How long a router that reads nothing may hold up the other lanes, before it loses its own.
const PATIENCE: Duration = Duration::from_millis(100);

/// Counts a trunk's streams. What a router wrote for one means nothing on the next.
pub(super) type StreamNumber = u64;

pub(super) enum News {
    Up(StreamNumber),
    Batch(Bytes),
    Down,
}

/// How to reach one router's driver.
pub(super) struct Postbox {
    /// Each with its server and its lane.
    pub(super) news: mpsc::Sender<(ServerId, u64, News)>,
    /// Batches that have been written out.
    pub(super) sent: mpsc::Sender<Vec<u8>>,
    pub(super) wake: Box<dyn Fn() + Send + Sync>,
    /// Set when one of its lanes [is evicted](Lane::is_evicted).
    pub(super) has_lost_lanes: AtomicBool,
}

/// The streams that the routers of one process share, one to each world server. Each router has
/// [`Links`](super::Links) over them.
#[derive(Clone)]
pub struct Trunks {
    runtime: Handle,
    credentials: Credentials,
    terms: AsciiMetadataValue,
    registry: Arc<Mutex<Registry>>,
}

#[derive(Default)]
struct Registry {
    trunks: FxHashMap<(ServerId, SocketAddr), Weak<Trunk>>,
    lanes_made: u64,
}

impl Trunks {
    /// Streams run on `runtime`, and only to world servers that agree with `terms`.
    pub fn new(runtime: Handle, credentials: &Credentials, terms: &Terms) -> Self {
        Self {
            runtime,
            credentials: credentials.clone(),
            terms: terms_value(terms),
            registry: Arc::default(),
        }
    }

    /// A new lane to `server`. If its stream is open already, no [`News::Up`] will say so.
    pub(super) fn attach(&self, server: ServerId, at: SocketAddr, postbox: &Arc<Postbox>) -> Lane {
        let mut registry = self.registry.lock().unwrap_or_else(PoisonError::into_inner);
        let known = registry.trunks.get(&(server, at)).and_then(Weak::upgrade);
        let trunk = known.unwrap_or_else(|| {
            let queue = SharedQueue::default();
            let carrier = self.clone().keep_open(server, at, queue.clone());
            let task = self.runtime.spawn(carrier).abort_handle();
            let trunk = Arc::new(Trunk { queue, task });
            registry.trunks.retain(|_, trunk| trunk.strong_count() > 0);
            registry.trunks.insert((server, at), Arc::downgrade(&trunk));
            trunk
        });
        registry.lanes_made += 1;
        let (id, mut queue) = (registry.lanes_made, trunk.queue.lock());
        let user = User {
            postbox: postbox.clone(),
            waiting: 0,
        };
        queue.users.insert(id, user);
        let stream = queue.is_up.then_some(queue.stream);
        drop(queue);
        Lane { id, stream, trunk }
    }

    async fn keep_open(self, server: ServerId, address: SocketAddr, queue: SharedQueue) {
        let (mut backoff, mut reminder) = (FIRST_BACKOFF, Reminder::default());
        loop {
            let began = tokio::time::Instant::now();
            let Err(error) = self.stream(server, address, &queue).await;
            queue.announce(server, false).await;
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
        queue: &SharedQueue,
    ) -> Result<Infallible, Box<dyn std::error::Error + Send + Sync>> {
        let outgoing = Outgoing {
            stream: queue.lock().begin(),
            queue: queue.clone(),
        };
        let client = LinkServiceClient::new(dial(address, &self.credentials).await?);
        let mut client = client.max_decoding_message_size(MAX_MESSAGE_BYTES);
        let mut incoming = client
            .open(stating(&self.terms, outgoing))
            .await?
            .into_inner();
        queue.announce(server, true).await;
        loop {
            let OpenResponse { lane, records } = incoming
                .message()
                .await?
                .ok_or("the server ended the stream")?;
            queue.tell(server, lane, News::Batch(records)).await;
        }
    }
}

/// Its stream ends with its last lane.
struct Trunk {
    queue: SharedQueue,
    task: AbortHandle,
}

impl Drop for Trunk {
    fn drop(&mut self) {
        self.queue.lock().end();
        self.task.abort();
    }
}

struct User {
    postbox: Arc<Postbox>,
    /// Its batches in the queue.
    waiting: usize,
}

#[derive(Default)]
struct Queue {
    users: FxHashMap<u64, User>,
    stream: StreamNumber,
    is_up: bool,
    is_ending: bool,
    /// Each with its lane. An empty one closes the lane.
    batches: VecDeque<(u64, Vec<u8>)>,
    /// How many of the first may go. The rest wait for company.
    released: usize,
    writer: Option<Waker>,
}

impl Queue {
    fn begin(&mut self) -> StreamNumber {
        self.batches.clear();
        self.users.values_mut().for_each(|user| user.waiting = 0);
        (self.stream, self.released, self.is_ending) = (self.stream + 1, 0, false);
        self.stream
    }

    fn close(&mut self, lane: u64) {
        if self.users.remove(&lane).is_some() && self.is_up {
            self.batches.push_back((lane, Vec::new()));
            self.release();
        }
    }

    fn end(&mut self) {
        self.is_ending = true;
        self.release();
    }

    fn release(&mut self) {
        if self.released < self.batches.len() || self.is_ending {
            self.released = self.batches.len();
            self.writer.take().into_iter().for_each(Waker::wake);
        }
    }
}

#[derive(Clone, Default)]
struct SharedQueue(Arc<Mutex<Queue>>);

impl SharedQueue {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Tells every lane that the stream has opened, or ended.
    async fn announce(&self, server: ServerId, is_up: bool) {
        let (stream, lanes) = {
            let mut queue = self.lock();
            queue.is_up = is_up;
            if !is_up {
                queue.end();
            }
            (queue.stream, Vec::from_iter(queue.users.keys().copied()))
        };
        for lane in lanes {
            let news = if is_up { News::Up(stream) } else { News::Down };
            self.tell(server, lane, news).await;
        }
    }

    async fn tell(&self, server: ServerId, lane: u64, news: News) {
        let Some(postbox) = (self.lock().users.get(&lane)).map(|user| user.postbox.clone()) else {
            return;
        };
        let mut sent = pin!(postbox.news.send((server, lane, news)));
        while tokio::time::timeout(PATIENCE, &mut sent).await.is_err() {
            let mut queue = self.lock();
            if queue.users.len() > 1 {
                queue.close(lane);
                postbox.has_lost_lanes.store(true, Ordering::Release);
                break;
            }
        }
        (postbox.wake)();
    }
}

/// One router's share of a trunk. Dropping it closes its link at the world server.
pub(super) struct Lane {
    pub(super) id: u64,
    /// The stream that its router knows to be open.
    pub(super) stream: Option<StreamNumber>,
    trunk: Arc<Trunk>,
}

/// What became of a batch.
#[derive(Default)]
pub(super) struct Queued {
    /// It waits for [`Lane::release`], of this lane or another.
    pub(super) is_held: bool,
    /// The lane takes no more until its driver is woken.
    pub(super) is_full: bool,
}

impl Lane {
    /// The queue, unless the stream or the lane has ended, and then word of that is on its way.
    fn queue(&self) -> Option<MutexGuard<'_, Queue>> {
        let queue = self.trunk.queue.lock();
        (Some(queue.stream) == self.stream && queue.users.contains_key(&self.id)).then_some(queue)
    }

    /// Whether it was closed because its router read nothing.
    pub(super) fn is_evicted(&self) -> bool {
        !self.trunk.queue.lock().users.contains_key(&self.id)
    }

    /// A batch that `can_wait` is held if there are other lanes, whose batches may join it.
    pub(super) fn send(&self, batch: Vec<u8>, can_wait: bool) -> Queued {
        let Some(mut queue) = self.queue() else {
            return Queued::default();
        };
        queue.batches.push_back((self.id, batch));
        let is_held = can_wait && queue.users.len() > 1;
        if !is_held {
            queue.release();
        }
        let user = queue.users.get_mut(&self.id).expect("a lane has a user");
        user.waiting += 1;
        let is_full = user.waiting >= MAX_OUTGOING;
        Queued { is_held, is_full }
    }

    pub(super) fn is_full(&self) -> bool {
        (self.queue()).is_some_and(|queue| queue.users[&self.id].waiting >= MAX_OUTGOING)
    }

    /// Sends what every lane has waiting.
    pub(super) fn release(&self) {
        self.trunk.queue.lock().release();
    }

    /// Ends the stream for every lane. It is opened again after a pause.
    pub(super) fn break_stream(&self) {
        self.queue().into_iter().for_each(|mut queue| queue.end());
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        self.trunk.queue.lock().close(self.id);
    }
}

/// Feeds one stream. Messages that are ready together go out in one write.
struct Outgoing {
    stream: StreamNumber,
    queue: SharedQueue,
}

impl Stream for Outgoing {
    type Item = OpenRequest;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<OpenRequest>> {
        let mut queue = self.queue.lock();
        if queue.stream != self.stream || queue.released == 0 && queue.is_ending {
            return Poll::Ready(None);
        }
        if queue.released == 0 {
            queue.writer = Some(context.waker().clone());
            return Poll::Pending;
        }
        queue.released -= 1;
        let (lane, batch) = queue.batches.pop_front().expect("it was released");
        let records = match queue.users.get_mut(&lane) {
            Some(user) => {
                if user.waiting == MAX_OUTGOING {
                    (user.postbox.wake)();
                }
                user.waiting -= 1;
                Bytes::from_owner(Loan(batch, user.postbox.clone()))
            }
            None => batch.into(),
        };
        Poll::Ready(Some(OpenRequest { lane, records }))
    }
}

/// A batch that goes back to its router once it has been written out.
struct Loan(Vec<u8>, Arc<Postbox>);

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let _ = self.1.sent.try_send(std::mem::take(&mut self.0));
    }
}
