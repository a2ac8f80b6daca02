//! A load test on real sockets: bots on the SDK, against a running cluster.

mod agent;
mod capacity;
mod conductor;
mod crew;
mod crews;
mod generator;
mod job;
mod line;
mod lobby;
mod objectives;
mod player;
mod progress;
mod recording;
mod report;
mod scenario;
mod schedule;
mod score;
mod timeline;
mod watch;
mod wire;

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;

use myriad_client::Bot;
use myriad_client::driver::{LoginError, Network};
use myriad_fleet::http::{HttpError, JoinClient};
use myriad_fleet::join::JoinRequest;
use myriad_game::{Game, Setup};
use myriad_proto::EntityId;
use myriad_proto::session::{DisconnectReason, Welcome};
use myriad_proto::token::Seat;

use crate::{Load, Trace};
pub use agent::Agent;
pub use capacity::{Capacity, Search, Trial};
use conductor::Conductor;
use crews::Crews;
pub use generator::Agents;
use generator::Generator;
pub use job::Host;
use job::Job;
pub use objectives::LiveObjectives;
pub use recording::BotRecording;
pub use report::{GeneratorReport, LiveReport, ServerReport, ThreadReport};
pub use scenario::{ScenarioError, Scenarios};
pub use timeline::{Percentiles, Point, Stage, Usage};
pub use watch::Probe;
use watch::Watch;

/// What to run, and against what.
#[derive(Clone)]
#[non_exhaustive]
pub struct Test {
    /// The bots and their network. What it says of the cluster is not used.
    pub load: Load,
    /// The cluster's join server.
    pub join: JoinClient,
    /// Servers to watch, by name, beside the player servers that it lists.
    pub others: Vec<(String, Probe)>,
    /// The first bot's player id. The others follow it.
    pub first_player: EntityId,
    /// How the bots come and go. How they play is [`Load::conduct`].
    pub scenarios: Scenarios,
    /// What this host gives to the bots, unless there are `agents`.
    pub host: Host,
    /// Where the bots run, if not here.
    pub agents: Option<Agents>,
    /// Whether to draw a progress bar, if standard error is a terminal.
    pub shows_bar: bool,
    /// The recording that [`Load::trace`] names.
    pub trace: Option<Arc<Trace>>,
    /// Where the first bot's game is recorded.
    pub recording: BotRecording,
}

/// Why a test could not be run at all.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LiveError {
    /// The join server is not there, or refuses.
    #[error(transparent)]
    Join(#[from] HttpError),
    /// A player server is not there, or refuses.
    #[error(transparent)]
    Login(#[from] LoginError),
    /// The host is out of threads or descriptors.
    #[error("cannot start the bots' threads: {0}")]
    Threads(#[from] std::io::Error),
    /// An agent is not there, refuses, or cannot reach the cluster.
    #[error("cannot use the agent at {0}: {1}")]
    Agent(SocketAddr, String),
}

/// Logs in once as a spectator, to learn what world a cluster runs.
pub async fn scout<G: Game>(join: &JoinClient, player: EntityId) -> Result<Welcome, LiveError> {
    let mut request = JoinRequest::new(player);
    request.seat = Seat::Spectator;
    let grant = join.join(&request).await?;
    let mut link = Network::on(tokio::runtime::Handle::current())
        .log_in::<G>(grant)
        .await?;
    link.close(DisconnectReason::Left);
    Ok(link.welcome().clone())
}

impl Test {
    /// With ids from 1, on [half of this host](Host::shared).
    pub fn new(load: Load, join: JoinClient) -> Self {
        Self {
            load,
            join,
            others: Vec::new(),
            first_player: EntityId(1),
            scenarios: Scenarios::default(),
            host: Host::shared(),
            agents: None,
            shows_bar: false,
            trace: None,
            recording: BotRecording::default(),
        }
    }

    /// Joins the bots, measures for [`Load::seconds`] or until `stop`, drains, and leaves.
    pub async fn run<G: Game, B: Bot<G>>(
        &self,
        setup: Arc<Setup<G>>,
        stop: impl Future,
    ) -> Result<LiveReport, LiveError> {
        let player_servers = self.join.player_servers().await?;
        let credentials = self.join.credentials();
        let mut watch = Watch::new(&player_servers, &self.others, credentials)?;
        watch.sample().await;
        let (job, trace) = (self.job(), self.trace.clone());
        let generators = match &self.agents {
            Some(agents) => Generator::hire(agents, credentials, job, trace.as_deref()).await?,
            None => {
                let (host, join) = (&self.host, &self.join);
                let crews = Crews::start::<G, B>(&job, host, join, &setup, trace, &self.recording)?;
                vec![Generator::here(&job, crews)]
            }
        };
        let mut report = LiveReport::new(self.load.players, &player_servers);
        report.scenario = self.scenarios.names();
        let conductor = Conductor::new(self, generators, watch);
        conductor.run(pin!(stop), &mut report).await;
        Ok(report)
    }

    /// The whole test, as this host would run it alone.
    fn job(&self) -> Job {
        let crews = self.host.threads.max(1).into();
        Job {
            players: self.load.players,
            viewers: self.load.viewers(),
            first_player: self.first_player,
            network: (&self.load).into(),
            conduct: self.load.conduct,
            ramp: self.scenarios.ramp(),
            session: self.scenarios.session(),
            crews: 0..crews,
            all_crews: crews,
        }
    }
}
