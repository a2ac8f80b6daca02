//! Reads every server once a second, for as long as someone is looking.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use myriad_fleet::http::HttpError;
use myriad_fleet::http::admin::OperatorClient;
use myriad_fleet::{Member, Membership};
use myriad_net::tls::Credentials;
use myriad_net::world_time;
use myriad_proto::ServerId;
use myriad_world_db::grpc::{Client, ClientOptions};
use serde::Serialize;
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use super::Subject;
use super::figures::{Reading, Server, Totals};
use crate::roles::staffed;

const INTERVAL: Duration = Duration::from_secs(1);
/// How often etcd is asked who is up.
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(2);
/// A server that takes longer is shown as down, and holds up the others no more.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);
/// After this long without a request, the connections to the cluster are closed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(3);
/// Five minutes of plots.
const MAX_HISTORY: usize = 300;

/// The cluster at one moment, and the means to ask it more.
pub(super) struct Sample {
    pub(super) time_ms: u64,
    /// Why the membership may be out of date.
    pub(super) problem: Option<String>,
    pub(super) servers: Vec<Server>,
    pub(super) cells: Vec<Cell>,
    pub(super) history: VecDeque<Totals>,
    pub(super) database: Client,
    pub(super) player_servers: Vec<(ServerId, OperatorClient)>,
}

#[derive(Clone, Copy, Serialize)]
pub(super) struct Cell {
    owner: Option<ServerId>,
    /// Unknown unless its owner says that it serves it.
    pub(super) players: Option<u32>,
}

#[derive(Default)]
pub(super) struct Survey {
    wanted: Notify,
    /// None while nobody is looking.
    latest: watch::Sender<Option<Arc<Sample>>>,
}

impl Survey {
    /// The latest sample, or the next if that is the one taken at `known_ms`.
    pub(super) async fn other_than(&self, known_ms: u64) -> Arc<Sample> {
        let mut latest = self.latest.subscribe();
        loop {
            self.wanted.notify_one();
            let sample = latest.borrow_and_update().clone();
            if let Some(sample) = sample.filter(|sample| sample.time_ms != known_ms) {
                return sample;
            }
            let _ = latest.changed().await;
        }
    }

    pub(super) async fn run(self: Arc<Self>, subject: Arc<Subject>, credentials: Credentials) {
        let mut history = VecDeque::new();
        loop {
            self.wanted.notified().await;
            let (found, membership) = watch::channel(None);
            tokio::select! {
                () = self.deserted() => {}
                () = discover(&subject, found) => {}
                () = self.sample(&subject, &credentials, membership, &mut history) => {}
            }
            self.latest.send_replace(None);
        }
    }

    /// Completes once nobody has asked for a while, and nobody is waiting.
    async fn deserted(&self) {
        while timeout(IDLE_TIMEOUT, self.wanted.notified()).await.is_ok()
            || self.latest.receiver_count() > 0
        {}
    }

    async fn sample(
        &self,
        subject: &Subject,
        credentials: &Credentials,
        mut found: watch::Receiver<Option<Found>>,
        history: &mut VecDeque<Totals>,
    ) {
        let blank = subject.config.layout(subject.grid);
        let mut options = ClientOptions::default();
        options.credentials = credentials.clone();
        let database = Client::new(&blank, options).expect("the configuration was checked");
        let mut contacts = Contacts::default();
        let _ = found.changed().await;
        let mut rounds = interval(INTERVAL);
        rounds.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            rounds.tick().await;
            let Found {
                membership,
                problem,
            } = found.borrow().clone().unwrap_or_default();
            database.set_layout(&staffed(&blank, &membership));
            let servers = contacts.read(&membership, credentials).await;
            let time_ms = world_time().0 / 1000;
            if history.len() == MAX_HISTORY {
                history.pop_front();
            }
            history.push_back(Totals::new(time_ms, &servers));
            self.latest.send_replace(Some(Arc::new(Sample {
                time_ms,
                problem,
                servers,
                cells: contacts.cells(subject, &membership),
                history: history.clone(),
                database: database.clone(),
                player_servers: contacts.player_servers(),
            })));
        }
    }
}

#[derive(Clone, Default)]
struct Found {
    membership: Arc<Membership>,
    problem: Option<String>,
}

/// Play goes on while etcd is down, so the last membership stands.
async fn discover(subject: &Subject, found: watch::Sender<Option<Found>>) {
    let mut membership = Arc::default();
    loop {
        let discovered = crate::fleet::discover(&subject.config).await;
        let problem = discovered.map(|new| membership = Arc::new(new)).err();
        found.send_replace(Some(Found {
            membership: membership.clone(),
            problem: problem.map(|error| format!("{error:#}")),
        }));
        sleep(DISCOVERY_INTERVAL).await;
    }
}

/// The servers that answered last time, each with its connection and what it said.
#[derive(Default)]
struct Contacts(BTreeMap<Key, (OperatorClient, Reading)>);

type Key = (&'static str, ServerId, SocketAddr);

fn key(member: &Member) -> Key {
    (member.service.role(), member.id, member.admin)
}

impl Contacts {
    /// Reads them all at once.
    async fn read(&mut self, membership: &Membership, credentials: &Credentials) -> Vec<Server> {
        let mut asking = JoinSet::new();
        for member in membership.members.iter().cloned() {
            let admin = match self.0.get(&key(&member)) {
                Some((admin, _)) => Ok(admin.clone()),
                None => OperatorClient::new(member.admin, credentials),
            };
            asking.spawn(async { (read(&member, admin).await, member) });
        }
        let mut answers = asking.join_all().await;
        answers.sort_by_key(|(_, member)| key(member));
        let before = std::mem::take(&mut self.0);
        Vec::from_iter(answers.into_iter().map(|(answer, member)| {
            let earlier = before.get(&key(&member)).map(|(_, reading)| reading);
            let server = Server::new(&member, earlier, answer.as_ref().map(|(_, now)| now));
            self.0.extend(answer.map(|contact| (key(&member), contact)));
            server
        }))
    }

    fn cells(&self, subject: &Subject, membership: &Membership) -> Vec<Cell> {
        let mut counts = BTreeMap::new();
        for (_, Reading { report, .. }) in self.0.values() {
            let served = report.load.iter().flat_map(|load| &load.players_by_cell);
            counts.extend(served.map(|&(cell, players)| ((cell, report.id), players)));
        }
        Vec::from_iter(subject.grid.cells().map(|cell| {
            let owner = membership.owners.get(&cell).map(|owner| owner.server);
            let players = owner.and_then(|owner| counts.get(&(cell, owner)).copied());
            Cell { owner, players }
        }))
    }

    fn player_servers(&self) -> Vec<(ServerId, OperatorClient)> {
        let role = myriad_net::tls::Role::PlayerServer;
        let servers = self
            .0
            .values()
            .filter(|(_, reading)| reading.report.role == role);
        Vec::from_iter(servers.map(|(admin, reading)| (reading.report.id, admin.clone())))
    }
}

async fn read(
    member: &Member,
    admin: Result<OperatorClient, HttpError>,
) -> Result<(OperatorClient, Reading), String> {
    let asked = timeout(ANSWER_TIMEOUT, async {
        let admin = admin?;
        let (report, metrics) = (admin.status().await?, admin.metrics().await?);
        Ok::<_, HttpError>((admin, Reading { report, metrics }))
    });
    let answer = asked
        .await
        .map_err(|_| format!("no answer within {ANSWER_TIMEOUT:?}"))?;
    let (admin, reading) = answer.map_err(|error| error.explain())?;
    match (reading.report.role, reading.report.id) {
        (role, id) if (role.name(), id) == (member.service.role(), member.id) => {
            Ok((admin, reading))
        }
        (role, id) => Err(format!("{role} {id} answers at its `admin` address")),
    }
}
