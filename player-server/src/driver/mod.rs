//! Runs the cores on real sockets: logins and world links on tokio, and a thread for each worker.

mod drain;
mod keeper;
mod latest;
mod mailbox;
mod name;
mod options;
mod roster;
mod rule_book;
mod session;
mod statistics;
mod watchdog;
mod worker_thread;

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use myriad_game::{Game, Setup};
use myriad_net::quic::{self, QuicError, quinn::Endpoint};
use myriad_net::tls::{Denied, Exposed, Role};
use myriad_net::udp::{self, BindError, Filter, Io};
use myriad_proto::EntityId;
use myriad_proto::session::{DisconnectReason, RuleBook, RuleBookTooLarge};
use myriad_proto::ticket::RelayEntry;
use myriad_proto::token::{BootId, CertificateHash, Claims, Grant};
use myriad_world_db::grpc::{Layout, Trunks};
use rand::rngs::OsRng;
use rand::{Rng, TryRngCore};
use tokio::sync::watch;
use tokio::task::JoinSet;

pub use options::Options;
pub use statistics::{Logins, Statistics, WorkerStatistics};

use crate::Gate;
use drain::Drain;
use keeper::Keeper;
use mailbox::{Command, Mailbox};
use roster::Roster;

/// How long a shutdown waits for clients to hear of it.
const FAREWELL: Duration = Duration::from_secs(1);

/// How long a shutdown waits for leave hooks and the last saves.
const LAST_SAVES: Duration = Duration::from_secs(4);

/// Why a player server did not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// The port for inputs cannot be served as asked.
    #[error(transparent)]
    Udp(#[from] BindError),
    /// The port for logins cannot be bound.
    #[error(transparent)]
    Login(#[from] QuicError),
    /// Its credentials are another role's.
    #[error(transparent)]
    Role(#[from] Denied),
    /// One of its addresses needs keys.
    #[error(transparent)]
    Exposed(#[from] Exposed),
    /// The game's first rule book is too large.
    #[error(transparent)]
    RuleBook(#[from] RuleBookTooLarge),
    /// A worker is to be pinned where this process may not run.
    #[error("there is no CPU {0} for a worker; choose among {1:?}")]
    Cpu(usize, Vec<usize>),
    /// The settings make no database client.
    #[error(transparent)]
    Database(#[from] myriad_world_db::Error),
    /// The system refused a thread.
    #[error("cannot start a worker: {0}")]
    Thread(#[from] std::io::Error),
}

/// What the tasks and the workers have in common. None of it is touched for a known player's packet.
struct Shared {
    roster: Roster,
    mailboxes: Vec<Mailbox>,
    filter: Option<Filter>,
    rule_book: watch::Sender<RuleBook>,
    statistics: Mutex<Statistics>,
    stopping: AtomicBool,
    failure: watch::Sender<Option<String>>,
    has_storage: bool,
    keeper: Keeper,
    drain: watch::Sender<Option<Arc<Drain>>>,
}

impl Shared {
    fn fail(&self, cause: String) {
        self.failure.send_replace(Some(cause));
    }

    /// Returns whether any worker holds the player.
    async fn tell_holder(&self, player: EntityId, command: Command) -> bool {
        let Some(worker) = self.roster.holder_of(player) else {
            return false;
        };
        self.tell(worker, command).await;
        true
    }

    async fn tell_all(&self, command: impl Fn() -> Command) {
        for worker in 0..self.mailboxes.len() {
            self.tell(worker, command()).await;
        }
    }

    /// Waits for room in a worker's mailbox, which a stuck one will never have.
    async fn tell(&self, worker: usize, command: Command) {
        tokio::select! {
            biased;
            () = self.mailboxes[worker].command(command) => {}
            _ = self.failed() => {}
        }
    }

    async fn failed(&self) -> String {
        let mut failure = self.failure.subscribe();
        let cause = failure.wait_for(Option::is_some).await;
        cause
            .ok()
            .and_then(|cause| cause.clone())
            .unwrap_or_default()
    }
}

/// A panic in one worker is reported once, by [`Handle::failed`], and not again by every lock.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A running player server. Dropping it stops the server.
pub struct Handle {
    login_address: SocketAddr,
    address: SocketAddr,
    boot: BootId,
    certificate_hash: CertificateHash,
    io: Io,
    endpoint: Endpoint,
    shared: Arc<Shared>,
    workers: Vec<JoinHandle<()>>,
    tasks: JoinSet<()>,
}

/// Starts a player server. It must be called inside a tokio runtime.
pub fn start<G: Game>(options: Options, setup: Arc<Setup<G>>) -> Result<Handle, StartError> {
    let credentials = &options.credentials;
    credentials.require(&[Role::PlayerServer])?;
    credentials.allow_listener(options.login)?;
    credentials.allow_listener(options.listen)?;
    let rule_book = RuleBook::new(setup.game().rule_book())?;
    let listener = udp::bind(&options.udp()?)?;
    let cpus = options.worker_cpus(listener.queues.len())?;
    let (endpoint, certificate_hash) = quic::login_server(options.login)?;
    let boot = BootId(OsRng.unwrap_err().random());
    let port = options.advertised_port.unwrap_or(listener.address.port());
    let tokens = credentials.keys().token_verifier().clone();
    let gate = Gate::new(&options.settings, &setup, tokens, boot, port);

    let (mailboxes, mail): (Vec<_>, Vec<_>) = listener
        .queues
        .iter()
        .map(|queue| mailbox::new(queue.inbox.waker()))
        .unzip();
    let (keeper, claims) = Keeper::new(mailboxes.len());
    let shared = Arc::new(Shared {
        roster: Roster::new(
            gate,
            credentials.watch(),
            options.capacity,
            listener.filter.clone(),
        ),
        statistics: Mutex::new(Statistics::new(mailboxes.len())),
        mailboxes,
        filter: listener.filter,
        rule_book: watch::Sender::new(rule_book),
        stopping: AtomicBool::new(false),
        failure: watch::Sender::new(None),
        has_storage: options.storage.is_some(),
        keeper,
        drain: watch::Sender::new(None),
    });
    let mut handle = Handle {
        login_address: endpoint.local_addr()?,
        address: listener.address,
        boot,
        certificate_hash,
        io: listener.io,
        endpoint: endpoint.clone(),
        shared: shared.clone(),
        workers: Vec::new(),
        tasks: JoinSet::new(),
    };
    let terms = options.settings.terms(&setup);
    let trunks = Trunks::new(tokio::runtime::Handle::current(), credentials, &terms);
    for (index, (queue, mail)) in listener.queues.into_iter().zip(mail).enumerate() {
        let start = worker_thread::Start {
            index,
            cpu: cpus.get(index).copied(),
            options: options.clone(),
            setup: setup.clone(),
            shared: shared.clone(),
            trunks: trunks.clone(),
            queue,
            mail,
        };
        handle.workers.push(start.spawn()?);
    }
    handle
        .tasks
        .spawn(session::accept(endpoint, shared.clone()));
    if let Some(storage) = options.storage.clone() {
        (handle.tasks).spawn(keeper::run(storage, claims, shared.clone()));
    }
    let (game, served) = (move || setup.game().rule_book(), shared.rule_book.clone());
    (handle.tasks).spawn(rule_book::follow(rule_book::INTERVAL, game, served));
    handle.tasks.spawn(watchdog::watch(shared.clone()));
    handle.tasks.spawn(statistics::publish(shared));
    Ok(handle)
}

impl Handle {
    /// Where clients log in, over QUIC.
    pub const fn login_address(&self) -> SocketAddr {
        self.login_address
    }

    /// Where clients send their inputs.
    pub const fn address(&self) -> SocketAddr {
        self.address
    }

    /// Tells this run of the server from every other. Tokens must name it.
    pub const fn boot(&self) -> BootId {
        self.boot
    }

    /// What clients must pin.
    pub const fn certificate_hash(&self) -> CertificateHash {
        self.certificate_hash
    }

    /// The path that packets really take.
    pub const fn io(&self) -> Io {
        self.io
    }

    /// Everyone who takes up room, in no set order: playing, logging in, awaited back, or gone
    /// but not saved yet.
    pub fn players(&self) -> Vec<EntityId> {
        let mut players = self.shared.roster.players();
        players.extend(self.shared.keeper.unsaved());
        players.sort_unstable();
        players.dedup();
        players
    }

    /// Those of `players` that are here, each with the `name` in the claims of its latest login.
    pub fn names(&self, players: &[EntityId]) -> Vec<(EntityId, Option<String>)> {
        self.shared.roster.names(players)
    }

    /// Whether storage answered when it was last asked. If not, no new player can log in.
    pub fn has_storage(&self) -> bool {
        self.shared.keeper.is_healthy()
    }

    /// Tells every worker who owns each cell now, and which relays there are.
    pub async fn set_fleet(&self, layout: Layout, relays: Vec<RelayEntry>) {
        let fleet = Arc::new((layout, relays));
        self.shared.tell_all(|| Command::Fleet(fleet.clone())).await;
    }

    /// Takes a player or a spectator out of the game. Returns whether it was here.
    pub async fn kick(&self, player: EntityId) -> bool {
        self.shared.tell_holder(player, Command::Kick(player)).await
    }

    /// Takes no more logins, and moves each client to the server that `grant` finds for it. One that
    /// gets none is disconnected. [`Handle::players`] runs empty as they go.
    pub async fn drain<F>(&self, grant: impl Fn(Claims) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Option<Grant>> + Send + 'static,
    {
        self.shared.tell_all(|| Command::Drain).await;
        (self.shared.drain).send_replace(Some(Arc::new(Drain::new(grant))));
    }

    /// Whether a [drain](Handle::drain) has nothing more to wait for: no player, hook or actor.
    pub fn is_drained(&self) -> bool {
        let is_done = |worker: &WorkerStatistics| worker.is_drained;
        self.players().is_empty() && lock(&self.shared.statistics).workers.iter().all(is_done)
    }

    /// Totals since the start, at most 50 ms old.
    pub fn statistics(&self) -> Statistics {
        statistics::gather(&self.shared)
    }

    /// Replaces the rule book until the game's own next changes, and tells every client.
    pub fn set_rule_book(&self, book: RuleBook) {
        rule_book::replace(&self.shared.rule_book, book);
    }

    /// Completes, with the cause, if a worker panics or sticks, or storage is wiped. The process
    /// should end.
    pub async fn failed(&self) -> String {
        self.shared.failed().await
    }

    /// Stops the server as dropping it does, and also waits until its players are saved and its
    /// clients have been told why. Returns how many players could not be saved.
    pub async fn shutdown(mut self) -> usize {
        let workers = self.stop_workers();
        let saved = async {
            // One that is stuck is left behind.
            while !workers.iter().all(JoinHandle::is_finished) {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            self.shared.keeper.flushed().await;
        };
        let _ = tokio::time::timeout(LAST_SAVES, saved).await;
        let _ = tokio::time::timeout(FAREWELL, self.endpoint.wait_idle()).await;
        self.shared.keeper.unsaved().len()
    }

    fn stop_workers(&mut self) -> Vec<JoinHandle<()>> {
        self.endpoint
            .close(DisconnectReason::Shutdown.code().into(), b"");
        self.shared.stopping.store(true, Ordering::Release);
        self.shared.mailboxes.iter().for_each(Mailbox::wake);
        std::mem::take(&mut self.workers)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        for worker in self.stop_workers() {
            let _ = worker.join();
        }
    }
}

impl std::fmt::Debug for Handle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "player server at {}", self.login_address)
    }
}
