//! Membership and cell ownership in etcd.
//!
//! | Key, after the prefix | Value, in JSON | Written by |
//! |---|---|---|
//! | `/fleet/members/ROLE/ID` | A [`Member`], under its lease | That server |
//! | `/fleet/cells` | The [`Assignment`](crate::assignment::Assignment) | The leader |
//! | `/workloads/ID` | A [`Workload`], under its lease | That world server |
//! | `/load-agents/ADDRESS` | Its `address`, under its lease | That load agent |
//!
//! The leader is the world server whose key is oldest. Each value has a `format`, which is 1.

mod agents;
mod session;
mod view;

use std::path::PathBuf;
use std::time::Duration;

use etcd_client::{Certificate, Client, ConnectOptions, Identity, TlsOptions};
use myriad_proto::ServerId;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::assignment::{DEFAULT_OVERLOAD_PERCENT, Workload};
use crate::{LEASE, Member, Membership, News};
pub use agents::{announce_agent, read_agents};
use session::Session;
use view::View;

/// How long any one request may take. A sick etcd member is soon passed over for another.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(1);

/// How to reach etcd, and what to plan for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The client URLs of etcd's members.
    pub endpoints: Vec<String>,
    /// What every key of this cluster starts with.
    pub prefix: String,
    /// The authority that signed etcd's certificates, in PEM. Read at each connection.
    pub ca_file: Option<PathBuf>,
    /// This client's certificate and its key, in PEM. Read at each connection.
    pub identity_files: Option<(PathBuf, PathBuf)>,
    /// How many cells the grid has. Only world servers need it.
    pub cells: usize,
    /// How busy a world server may be before it loses a cell.
    pub overload_percent: u32,
}

impl Options {
    /// Without TLS.
    pub fn new(endpoints: Vec<String>, prefix: String) -> Self {
        Self {
            endpoints,
            prefix,
            ca_file: None,
            identity_files: None,
            cells: 0,
            overload_percent: DEFAULT_OVERLOAD_PERCENT,
        }
    }

    /// The answer of the first endpoint that gives one.
    async fn ask_any<T, F: Future<Output = Result<T, EtcdError>>>(
        &self,
        ask: impl Fn(Client) -> F,
    ) -> Result<T, EtcdError> {
        let mut outcome = Err(EtcdError::failed("it has no endpoints"));
        for endpoint in &self.endpoints {
            outcome = async { ask(self.connect(endpoint).await?).await }.await;
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    async fn connect(&self, endpoint: &str) -> Result<Client, EtcdError> {
        let read =
            |path: &PathBuf| std::fs::read(path).map_err(|e| EtcdError::File(path.clone(), e));
        let mut options = ConnectOptions::new()
            .with_connect_timeout(REQUEST_TIMEOUT)
            .with_require_leader(true);
        if let Some(ca_file) = &self.ca_file {
            let mut tls = TlsOptions::new().ca_certificate(Certificate::from_pem(read(ca_file)?));
            if let Some((certificate, key)) = &self.identity_files {
                tls = tls.identity(Identity::from_pem(read(certificate)?, read(key)?));
            }
            options = options.with_tls(tls);
        }
        timed(Client::connect([endpoint], Some(options))).await
    }
}

/// What went wrong with etcd.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EtcdError {
    /// It is not there, or refuses.
    #[error("etcd failed: {0}")]
    Failed(Box<dyn std::error::Error + Send + Sync>),
    /// It is there, but stuck.
    #[error("etcd did not answer within {REQUEST_TIMEOUT:?}")]
    Unanswered,
    /// A certificate or a key.
    #[error("cannot read {}: {}", .0.display(), .1)]
    File(PathBuf, std::io::Error),
    /// Two running servers share an id.
    #[error("another {0} with id {1} is running; give each its own")]
    DuplicateId(&'static str, ServerId),
    /// The running servers have another grid or tick.
    #[error(
        "the running servers have {theirs}, but this one has {ours}; give all the same [world]"
    )]
    OtherWorld {
        /// This server's.
        ours: String,
        /// The cluster's.
        theirs: String,
    },
    /// A later version wrote the cells.
    #[error("etcd holds the cells in a format that this version cannot read; upgrade this server")]
    Format,
}

impl EtcdError {
    fn failed(cause: &str) -> Self {
        Self::Failed(cause.into())
    }

    /// Whether trying again cannot help.
    const fn is_fatal(&self) -> bool {
        matches!(
            self,
            Self::DuplicateId(..) | Self::OtherWorld { .. } | Self::Format
        )
    }
}

async fn timed<T>(
    request: impl Future<Output = Result<T, etcd_client::Error>>,
) -> Result<T, EtcdError> {
    let answer = tokio::time::timeout(REQUEST_TIMEOUT, request).await;
    (answer.map_err(|_| EtcdError::Unanswered)?).map_err(|error| EtcdError::Failed(error.into()))
}

/// The membership as it is now, from the first endpoint that answers.
pub async fn read(options: &Options) -> Result<Membership, EtcdError> {
    let load = |mut client| async move {
        let mut view = View::new(&options.prefix);
        view.load(&mut client).await.map(|_| view.membership())
    };
    options.ask_any(load).await
}

/// What a server says of itself.
#[derive(Clone, Debug)]
struct Own {
    member: Member,
    workload: Option<Workload>,
    is_leaving: bool,
}

/// One server's place in the fleet. It outlasts outages of etcd, during which the news stands
/// still. If it is dropped, the place lapses within [`LEASE`].
#[derive(Debug)]
pub struct Registration {
    own: watch::Sender<Own>,
    news: watch::Receiver<News>,
    session: JoinSet<Result<(), EtcdError>>,
}

impl Registration {
    /// Starts to register `member`. etcd need not be up yet.
    pub fn new(options: Options, member: Member) -> Self {
        let own = watch::Sender::new(Own {
            member,
            workload: None,
            is_leaving: false,
        });
        let ((publish, news), mut session) = (watch::channel(News::default()), JoinSet::new());
        session.spawn(Session::new(options, own.subscribe(), publish).run());
        Self { own, news, session }
    }

    /// Waits for fresh news, which comes at least twice a second while etcd is up. Cancelling loses
    /// nothing. After an error the server must stop.
    pub async fn next(&mut self) -> Result<News, EtcdError> {
        if self.news.changed().await.is_ok() {
            return Ok(self.news.borrow_and_update().clone());
        }
        match self.session.join_next().await {
            Some(Ok(Err(error))) => Err(error),
            _ => Err(EtcdError::failed("the session has ended")),
        }
    }

    /// Asks to be given nothing more, and to have this server's cells moved.
    pub fn drain(&self) {
        self.own.send_modify(|own| own.member.draining = true);
    }

    /// Tells the leader how busy this world server is.
    pub fn report(&self, workload: Workload) {
        self.own.send_modify(|own| own.workload = Some(workload));
    }

    /// Gives up the place at once, if etcd is there to hear it.
    pub async fn leave(mut self) {
        self.own.send_modify(|own| own.is_leaving = true);
        let _ = tokio::time::timeout(LEASE, self.session.join_next()).await;
    }
}
