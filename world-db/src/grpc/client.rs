//! The async client: a router, its links, and a task that drives them.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use myriad_net::tls::{Credentials, KeyFiles, Role};
use myriad_net::world_time;
use myriad_proto::terms::Terms;
use myriad_proto::{EntityId, Epoch, Grid, Pose, ServerId, TickRate, WorldTime};
use rand::rngs::OsRng;
use rand::{RngCore, TryRngCore};
use rustc_hash::FxHashMap;
use tokio::sync::{Notify, Semaphore, oneshot};
use tokio::task::JoinSet;

use super::follow::{self, Informant};
use super::{KEEP_ALIVE, Layout, Links, Trunks};
use crate::limits::MAX_CALLS;
use crate::{
    Answer, CallId, Changes, Condition, Delivery, Effect, Error, Event, GameData, Object, Outcome,
    Presence, Query, Record, Request, Router, RouterConfig, SubscriptionId, Version,
};

/// How a [`Client`] connects.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ClientOptions {
    /// A tool's, an operator's or a server's. The default serves a cluster that has no keys.
    #[doc(hidden)]
    pub credentials: Credentials,
    /// What world servers must agree with. By default, only the protocol.
    #[doc(hidden)]
    pub terms: Terms,
    /// The game, if the client publishes players.
    pub game: Option<Arc<GameData>>,
    /// What the targets of its events are told that it is.
    pub origin: ServerId,
    /// How long a call may take, retries included. 1 s by default.
    pub timeout: Duration,
}

impl Default for ClientOptions {
    fn default() -> Self {
        Self {
            credentials: Credentials::development(Role::Tool),
            terms: Terms::default(),
            game: None,
            origin: ServerId(u16::MAX),
            timeout: Duration::from_secs(1),
        }
    }
}

impl ClientOptions {
    /// For a cluster that has keys. `folder` is the one that `myriad keys` made; only its `tool/` is read.
    pub fn with_keys(mut self, folder: impl AsRef<Path>) -> Result<Self, ConnectError> {
        let own = folder.as_ref().join(Role::Tool.name());
        let read =
            KeyFiles::read(&own, Role::Tool).and_then(|files| Credentials::new(Role::Tool, files));
        self.credentials = read.map_err(|error| ConnectError::Keys(own, error.to_string()))?;
        Ok(self)
    }
}

/// Why a client could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// Nothing answered.
    #[error("no world server answers at {0}; start one with `myriad dev` or `myriad world-server`")]
    Unreachable(SocketAddr),
    /// Something answered, but did not describe a cluster.
    #[error("the server at {0} did not describe its cluster: {1}")]
    Refused(SocketAddr, String),
    /// This folder's keys cannot be used.
    #[error("the keys in {}: {}", .0.display(), .1)]
    Keys(PathBuf, String),
    /// The options are not valid.
    #[error(transparent)]
    Options(#[from] Error),
}

/// A connection to a whole cluster. Clones share it, and calls made together travel together.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    timeout: Duration,
    _driver: Arc<JoinSet<()>>,
}

struct Shared {
    state: Mutex<State>,
    /// Wakes the driver.
    work: Arc<Notify>,
    /// Wakes those who wait for a delivery or for changes.
    progress: Notify,
    /// Callers wait here instead of being refused. The rest is left for area events.
    room: Semaphore,
}

struct State {
    router: Router,
    links: Links,
    waiting: FxHashMap<CallId, oneshot::Sender<Result<Answer, Error>>>,
    /// When the driver will wake by itself.
    alarm: Option<WorldTime>,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Uses the router, and wakes the driver if that gave it work sooner than it expected.
    fn with<T>(&self, act: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.lock();
        let result = act(&mut state);
        let deadline = state.router.next_deadline();
        if deadline.is_some_and(|deadline| state.alarm.is_none_or(|alarm| deadline < alarm)) {
            state.alarm = deadline;
            self.work.notify_one();
        }
        result
    }

    /// Waits until `poll` finds something.
    async fn until<T>(&self, mut poll: impl FnMut(&mut Router) -> Option<T>) -> T {
        loop {
            let progress = self.progress.notified();
            if let Some(found) = self.with(|state| poll(&mut state.router)) {
                return found;
            }
            progress.await;
        }
    }

    fn turn(&self) -> Option<Duration> {
        let (state, now) = (&mut *self.lock(), world_time());
        state.links.receive(now, &mut state.router);
        state.links.transmit(now, &mut state.router);
        while let Some((id, result)) = state.router.poll_answer() {
            if let Some(caller) = state.waiting.remove(&id) {
                let _ = caller.send(result);
            }
        }
        state.alarm = state.links.next_deadline(&state.router);
        state.alarm.map(|alarm| alarm.since(now))
    }

    fn set_layout(&self, layout: &Layout) {
        let state = &mut *self.lock();
        state.links.set_layout(layout, &mut state.router);
        self.work.notify_one();
    }

    async fn follow(self: Arc<Self>, mut informant: Informant, mut known: Layout) {
        let mut timeouts = 0;
        loop {
            tokio::time::sleep(follow::INTERVAL).await;
            let before = std::mem::replace(&mut timeouts, self.lock().router.counters().timeouts);
            if let Some(layout) = informant.poll(timeouts > before).await
                && layout != known
                && layout.grid == known.grid
            {
                self.set_layout(&layout);
                known = layout;
            }
        }
    }

    async fn drive(self: Arc<Self>) {
        loop {
            let rest = self.turn();
            self.progress.notify_waiters();
            match rest {
                Some(rest) => _ = tokio::time::timeout(rest, self.work.notified()).await,
                None => self.work.notified().await,
            }
        }
    }
}

impl Client {
    /// Connects to the cluster that the world server at `address` is part of, and follows
    /// its cells when they move.
    pub async fn connect(
        address: SocketAddr,
        options: ClientOptions,
    ) -> Result<Self, ConnectError> {
        let mut informant = Informant::new(address, options.clone());
        let layout = informant.ask(KEEP_ALIVE).await?;
        Ok(Self::start(&layout, options, Some(informant))?)
    }

    /// A client of a cluster whose layout is known. Links open as they are needed. It learns of
    /// moves only from [`Client::set_layout`].
    ///
    /// # Panics
    /// Outside a tokio runtime.
    #[doc(hidden)]
    pub fn new(layout: &Layout, options: ClientOptions) -> Result<Self, Error> {
        Self::start(layout, options, None)
    }

    fn start(
        layout: &Layout,
        options: ClientOptions,
        informant: Option<Informant>,
    ) -> Result<Self, Error> {
        let session = OsRng.unwrap_err().next_u64();
        let mut config = RouterConfig::new(options.origin, session, layout.grid, layout.rate);
        (config.game, config.timeout) = (options.game, options.timeout);
        config.frame_delay = layout.frame_delay;
        let mut router = Router::new(config)?;
        layout.inform(&mut router);

        let work = Arc::new(Notify::new());
        let (runtime, waker) = (tokio::runtime::Handle::current(), work.clone());
        let trunks = Trunks::new(runtime, &options.credentials, &options.terms);
        let state = State {
            router,
            links: Links::new(trunks, layout.addresses.clone(), move || waker.notify_one()),
            waiting: FxHashMap::default(),
            alarm: None,
        };
        let shared = Arc::new(Shared {
            state: Mutex::new(state),
            work,
            progress: Notify::new(),
            room: Semaphore::new(MAX_CALLS / 2),
        });
        let mut driver = JoinSet::new();
        driver.spawn(shared.clone().drive());
        if let Some(informant) = informant {
            driver.spawn(shared.clone().follow(informant, layout.clone()));
        }
        let _driver = Arc::new(driver);
        Ok(Self {
            shared,
            timeout: options.timeout,
            _driver,
        })
    }

    /// The same connection, with another timeout for its calls.
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self {
            timeout,
            ..self.clone()
        }
    }

    /// Learns of cells and servers that have moved.
    #[doc(hidden)]
    pub fn set_layout(&self, layout: &Layout) {
        self.shared.set_layout(layout);
    }

    pub(super) fn want_link(&self, server: ServerId) {
        self.shared.lock().router.want_link(server);
        self.shared.work.notify_one();
    }

    /// The time on this host, as the cluster counts it.
    pub fn now(&self) -> WorldTime {
        world_time()
    }

    /// The cluster's cells.
    pub fn grid(&self) -> Grid {
        self.shared.lock().router.config().grid
    }

    /// The cluster's tick.
    pub fn tick_rate(&self) -> TickRate {
        self.shared.lock().router.config().rate
    }

    /// The cluster's game, whose rig names hitboxes. It is known from the first answer on.
    pub fn game(&self) -> Arc<GameData> {
        self.shared.lock().router.game().clone()
    }

    /// Makes any call. When 8,192 are in flight, it first waits for room.
    pub async fn call(&self, request: impl Into<Request>) -> Result<Answer, Error> {
        let _room = self.shared.room.acquire().await;
        let (sender, answer) = oneshot::channel();
        self.shared.with(|state| {
            let id = state
                .router
                .call_within(world_time(), request, self.timeout)?;
            state.waiting.insert(id, sender);
            Ok::<_, Error>(())
        })?;
        answer.await.unwrap_or(Err(Error::Unknown))
    }

    /// Reads an object.
    pub async fn get(&self, id: EntityId) -> Result<Option<Record>, Error> {
        self.call(Request::Get(id)).await?.into_object()
    }

    /// Creates, changes or moves an object. Every query about now that follows sees it.
    pub async fn put(
        &self,
        id: EntityId,
        object: Object,
        condition: Condition,
    ) -> Result<Version, Error> {
        let put = Request::Put {
            id,
            object,
            condition,
        };
        self.call(put).await?.into_version()
    }

    /// Removes an object and returns it. Of several callers, only one gets it.
    pub async fn delete(
        &self,
        id: EntityId,
        condition: Condition,
    ) -> Result<Option<Record>, Error> {
        self.call(Request::Delete { id, condition })
            .await?
            .into_object()
    }

    /// Has an event applied to a player exactly once, and returns the player's reply.
    pub async fn event(&self, target: EntityId, event: Event) -> Result<Vec<u8>, Error> {
        self.call(Request::Event { target, event })
            .await?
            .into_outcome()
    }

    /// Has an effect shown to the viewers near it.
    pub fn effect(&self, effect: Effect) -> Result<(), Error> {
        self.shared.with(|state| state.router.emit(effect))
    }

    /// Watches the region of a query that answers with entities, every `interval` or every tick.
    pub fn subscribe(&self, query: Query, interval: Duration) -> Result<Subscription, Error> {
        let id = (self.shared).with(|state| state.router.subscribe(query, interval))?;
        let client = self.clone();
        Ok(Subscription { client, id })
    }

    /// Takes ownership of a player, until the handle is dropped.
    pub fn player(&self, id: EntityId, epoch: Epoch) -> Player {
        Player {
            client: self.clone(),
            presence: Some(Presence::new(id, epoch)),
        }
    }

    /// Voids the epochs of a player that are below `epoch`, on every world server.
    pub fn supersede(&self, player: EntityId, epoch: Epoch) {
        (self.shared.lock().router).supersede(world_time(), player, epoch);
        self.shared.work.notify_one();
    }

    /// Waits until one of this client's players has a higher epoch elsewhere, and returns both.
    pub async fn superseded(&self) -> (EntityId, Epoch) {
        self.shared.until(Router::poll_superseded).await
    }

    /// Waits for an event for one of this client's players, and answers it with what `apply`
    /// returns, which should come from that player's [`EventLedger`](crate::EventLedger).
    pub async fn take_event(&self, apply: impl FnOnce(&Delivery) -> Outcome) {
        let delivery = self.shared.until(Router::poll_delivery).await;
        let outcome = apply(&delivery);
        (self.shared).with(|state| state.router.complete(delivery.receipt, outcome));
    }
}

/// A player or an actor that a [`Client`] owns.
pub struct Player {
    client: Client,
    presence: Option<Presence>,
}

impl Player {
    /// Publishes its state as of now. States are not acknowledged, and those sent before a link
    /// is open are dropped: keep publishing. After 2 s of silence, queries stop seeing it.
    pub fn publish(&mut self, pose: Pose, fields: &[u8]) -> Result<(), Error> {
        let (presence, now) = (self.presence.as_mut(), world_time());
        let presence = presence.expect("only `drop` takes the presence");
        (self.client.shared).with(|state| state.router.publish(now, presence, now, pose, fields))
    }
}

impl Drop for Player {
    fn drop(&mut self) {
        if let Some(presence) = self.presence.take() {
            (self.client.shared).with(|state| state.router.withdraw(world_time(), presence));
        }
    }
}

/// Who enters and leaves a region, until it is dropped.
pub struct Subscription {
    client: Client,
    id: SubscriptionId,
}

impl Subscription {
    /// Waits for a change. After an error it goes on, and its next changes make up for the gap.
    pub async fn next(&mut self) -> Result<Changes, Error> {
        (self
            .client
            .shared
            .until(|router| router.poll_changes(self.id)))
        .await
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.client.shared.lock().router.unsubscribe(self.id);
    }
}
