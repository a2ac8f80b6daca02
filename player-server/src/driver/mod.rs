//! Runs the cores on real sockets: logins and world links on tokio, and a thread for each worker.

mod mailbox;
mod options;
mod roster;
mod session;
mod statistics;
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
use myriad_proto::token::{BootId, CertificateHash};
use rand::rngs::OsRng;
use rand::{Rng, TryRngCore};
use tokio::sync::watch;
use tokio::task::JoinSet;

pub use options::Options;
pub use statistics::{Logins, Statistics, WorkerStatistics};

use crate::Gate;
use mailbox::Mailbox;
use roster::Roster;

/// How long a shutdown waits for clients to hear of it.
const FAREWELL: Duration = Duration::from_secs(1);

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
    has_failed: watch::Sender<bool>,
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
        has_failed: watch::Sender::new(false),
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
    for (index, (queue, mail)) in listener.queues.into_iter().zip(mail).enumerate() {
        let start = worker_thread::Start {
            index,
            cpu: cpus.get(index).copied(),
            options: options.clone(),
            setup: setup.clone(),
            shared: shared.clone(),
            queue,
            mail,
        };
        handle.workers.push(start.spawn()?);
    }
    handle
        .tasks
        .spawn(session::accept(endpoint, shared.clone()));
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

    /// Everyone who takes up room, in no set order: playing, logging in, or awaited back.
    pub fn players(&self) -> Vec<EntityId> {
        self.shared.roster.players()
    }

    /// Totals since the start, at most 50 ms old.
    pub fn statistics(&self) -> Statistics {
        statistics::gather(&self.shared)
    }

    /// Replaces the rule book, and tells every client.
    pub fn set_rule_book(&self, book: RuleBook) {
        self.shared.rule_book.send_if_modified(|current| {
            std::mem::replace(current, book).version() != current.version()
        });
    }

    /// Completes if a worker panics. Its players are lost, and the process should end.
    pub async fn failed(&self) {
        let _ = self
            .shared
            .has_failed
            .subscribe()
            .wait_for(|&has_failed| has_failed)
            .await;
    }

    /// Stops the server as dropping it does, and also waits until its clients have been told why.
    pub async fn shutdown(self) {
        let endpoint = self.endpoint.clone();
        let _ = tokio::task::spawn_blocking(|| drop(self)).await;
        let _ = tokio::time::timeout(FAREWELL, endpoint.wait_idle()).await;
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.endpoint
            .close(DisconnectReason::Shutdown.code().into(), b"");
        self.shared.stopping.store(true, Ordering::Release);
        self.shared.mailboxes.iter().for_each(Mailbox::wake);
        for worker in self.workers.drain(..) {
            let _ = worker.join();
        }
    }
}

impl std::fmt::Debug for Handle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "player server at {}", self.login_address)
    }
}
