//! A load test on real sockets: bots on the SDK, against a running cluster.

mod capacity;
mod crew;
mod line;
mod lobby;
mod player;
mod recording;
mod report;
mod scrape;
mod timeline;
mod watch;

use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::{Duration, Instant};

use myriad_client::Bot;
use myriad_client::driver::{LoginError, Network};
use myriad_fleet::http::admin::process_cpu;
use myriad_fleet::http::{HttpError, JoinClient};
use myriad_fleet::join::JoinRequest;
use myriad_game::{Game, Setup};
use myriad_proto::EntityId;
use myriad_proto::session::{DisconnectReason, Welcome};
use myriad_proto::token::Seat;
use tokio::time::sleep;

use crate::impairment::Impairment;
use crate::runner::Phase;
use crate::{Load, Trace};
pub use capacity::{Capacity, Trial};
use crew::Crews;
pub use recording::BotRecording;
pub use report::{LiveReport, ServerReport};
pub use timeline::{Percentiles, Point, Stage, Usage};
use watch::Watch;

/// Time for clocks to settle and views to fill, between the last join and the window.
const WARM_UP: Duration = Duration::from_secs(1);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

/// What to run, and against what.
#[derive(Clone)]
#[non_exhaustive]
pub struct Test {
    /// The bots and their network. What it says of the cluster is not used.
    pub load: Load,
    /// The cluster's join server.
    pub join: JoinClient,
    /// Servers to watch, by name and admin address, beside the player servers that it lists.
    pub others: Vec<(String, SocketAddr)>,
    /// The first bot's player id. The others follow it.
    pub first_player: EntityId,
    /// How many threads run bots.
    pub threads: usize,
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
}

impl Test {
    /// With ids from 1, and a thread for every two cores, which leaves the rest to a local cluster.
    pub fn new(load: Load, join: JoinClient) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            load,
            join,
            others: Vec::new(),
            first_player: EntityId(1),
            // Servers need half of a large machine. On two cores, one thread is too few.
            threads: cores.div_ceil(2).max(cores.min(2)),
            trace: None,
            recording: BotRecording::default(),
        }
    }

    /// Logs in once as a spectator, to learn what world the cluster runs.
    pub async fn scout<G: Game>(&self) -> Result<Welcome, LiveError> {
        let mut request = JoinRequest::new(self.player(self.load.players));
        request.seat = Seat::Spectator;
        let grant = self.join.join(&request).await?;
        let mut link = Network::on(tokio::runtime::Handle::current())
            .log_in::<G>(grant)
            .await?;
        link.close(DisconnectReason::Left);
        Ok(link.welcome().clone())
    }

    /// Joins the bots, measures for [`Load::seconds`] or until `stop`, drains, and leaves.
    pub async fn run<G: Game, B: Bot<G>>(
        &self,
        setup: Arc<Setup<G>>,
        stop: impl Future,
    ) -> Result<LiveReport, LiveError> {
        let player_servers = self.join.player_servers().await?;
        let mut watch = Watch::new(&player_servers, &self.others, self.join.credentials())?;
        let crews = Crews::start::<G, B>(self, setup)?;
        let mut stop = pin!(stop);
        let mut report = LiveReport::new(self.load.players, &player_servers);
        tokio::select! {
            () = self.warm_up(&crews, &mut watch) => {}
            _ = &mut stop => report.interrupted = true,
        }
        if !report.interrupted && crews.joined() > 0 {
            self.measure(&crews, &mut watch, stop, &mut report).await;
        }
        crews.enter(Phase::Drain);
        watch.close_window().await;
        report.common.players_joined = crews.joined();
        crews.finish().await.fill(&mut report);
        watch.sample().await;
        watch.fill(&mut report);
        Ok(report)
    }

    async fn warm_up(&self, crews: &Crews, watch: &mut Watch) {
        let mut told = Instant::now();
        watch.sample().await;
        while crews.joined() + crews.shut_out() < self.load.players.into() {
            sleep(Duration::from_millis(20)).await;
            if told.elapsed() >= PROGRESS_INTERVAL {
                told = Instant::now();
                tracing::info!(
                    "{} of {} bots have joined",
                    crews.joined(),
                    self.load.players
                );
            }
        }
        tracing::info!("{} of {} bots joined", crews.joined(), self.load.players);
        sleep(WARM_UP + Impairment::from(&self.load).round_trip * 4).await;
        watch.open_window().await;
    }

    async fn measure(
        &self,
        crews: &Crews,
        watch: &mut Watch,
        stop: Pin<&mut impl Future>,
        report: &mut LiveReport,
    ) {
        let (opened, cpu_before) = (Instant::now(), process_cpu());
        crews.enter(Phase::Measure);
        tracing::info!("measuring");
        // What a server had counted before it died is known only from these samples.
        let sampling = async {
            for second in 1u64.. {
                sleep(Duration::from_secs(1)).await;
                watch.sample().await;
                if second % PROGRESS_INTERVAL.as_secs() == 0 {
                    tracing::info!(
                        "{} s: {} bots playing",
                        opened.elapsed().as_secs(),
                        crews.playing()
                    );
                }
            }
        };
        tokio::select! {
            () = sleep(self.load.seconds) => {}
            _ = stop => report.interrupted = true,
            () = sampling => {}
        }
        let window = opened.elapsed();
        report.common.seconds = window.min(self.load.seconds).as_millis() as f64 / 1000.0;
        report.bots_cpu_cores = (process_cpu() - cpu_before).div_duration_f64(window);
    }

    fn player(&self, bot: u32) -> EntityId {
        EntityId(self.first_player.0.saturating_add(bot.into()))
    }
}
