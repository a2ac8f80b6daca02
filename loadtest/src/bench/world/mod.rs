//! The world database over loopback, per server core, beside Redis on the same points.
//!
//! The world server is the production driver on its own thread. Everything that loads it runs on
//! the calling thread, so the server's CPU time is the process's less that thread's. Rates are
//! work done divided by server CPU time, for Redis too.

mod clients;
mod redis;
mod scaling;
mod workload;

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use myriad_net::{thread, world_time};
use myriad_world_db::{Answer, GameData, Request};
use serde::Serialize;

use crate::Trace;
use clients::Clients;
use redis::Redis;
use workload::{Movement, Workload};

const PLAYERS: u64 = 10_000;
const OBJECTS: u64 = 200_000;
const STREAMS: usize = 125;
/// Commands sent before their replies are awaited, to either server.
const PIPELINE: u64 = 1000;
/// Longer than the history, so that rewinds find it full.
const WARM_UP: Duration = Duration::from_millis(1200);
const TICK: Duration = Duration::from_millis(10);

/// Why the benchmark did not finish.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The baseline is not installed.
    #[error("cannot start redis-server, the baseline; install it (`apt install redis-server`)")]
    NoRedis(#[source] io::Error),
    /// The world server did not start.
    #[error(transparent)]
    Start(#[from] myriad_world_server::StartError),
    /// A call failed.
    #[error(transparent)]
    Database(#[from] myriad_world_db::Error),
    /// A socket or a clock failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// What was measured. Every `_per_second` but the cell's is for one server core.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Server cores for one full cell: its players stored and encoded, its objects and its rays.
    pub cell_cores: f64,
    /// The states that the cell really took.
    pub cell_updates_per_second: f64,
    /// The rays that it really answered.
    pub cell_raycasts_per_second: f64,
    /// Those of its rays that it read after their moment had left the history.
    pub cell_raycasts_too_late: u64,
    /// Entities that it encoded, over all tiers, for a relay that takes every tile.
    pub cell_encoded_per_second: f64,
    /// The share of its poses whose next state came too late, and were extrapolated.
    pub cell_poses_guessed_share: f64,
    /// Its frames' memory, in megabytes for each second kept.
    pub history_mb_per_second: f64,
    /// Radius queries.
    pub within_per_second: f64,
    /// Their mean number of results.
    pub within_results: f64,
    /// `GEOSEARCH` with the same points, centres and radius.
    pub redis_geosearch_per_second: f64,
    /// Its mean number of results.
    pub redis_geosearch_results: f64,
    /// Players' states, resampled, indexed and kept in the history.
    pub updates_per_second: f64,
    /// `GEOADD` with the same movement.
    pub redis_geoadd_per_second: f64,
    /// Objects created, each acknowledged.
    pub object_puts_per_second: f64,
    /// Rewound 100 m rays against hitboxes. The CPU time includes the players' moving.
    pub raycasts_per_second: f64,
    /// The share of them that hit.
    pub raycast_hit_share: f64,
    /// What a radius query costs among ten times the entities at the same density, as a multiple.
    pub within_cost_at_ten_times: f64,
    /// The same for a rewound ray.
    pub raycast_cost_at_ten_times: f64,
}

/// Runs each measurement for `window`, and tells `progress` its name as it begins.
pub fn run(
    game: GameData,
    trace: &Trace,
    window: Duration,
    mut progress: impl FnMut(&str),
) -> Result<Report, Error> {
    let (game, mut report) = (Arc::new(game), Report::default());
    let movement = Movement::new(trace, PLAYERS, Duration::from_secs(6));
    let workload = || Workload::new(&movement, game.clone(), world_time());
    progress("Redis");
    Redis::start()?.measure(&mut workload(), window, &mut report)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        progress("radius queries");
        within(Clients::start(workload(), 1).await?, window, &mut report).await?;
        progress("updates and raycasts");
        moving(Clients::start(workload(), 1).await?, window, &mut report).await?;
        progress("a full cell");
        cell(
            Clients::start(workload(), STREAMS).await?,
            window,
            &mut report,
        )
        .await
    })?;
    progress("ten times the entities");
    scaling::measure(trace, &game, window, &mut report)?;
    Ok(report)
}

/// Measures the CPU time of every thread but this one.
struct Meter {
    began: Instant,
    cpu: Duration,
}

impl Meter {
    fn start() -> io::Result<Self> {
        let (began, cpu) = (Instant::now(), Self::others()?);
        Ok(Self { began, cpu })
    }

    fn others() -> io::Result<Duration> {
        let own = thread::own_cpu_time()?;
        Ok(thread::cpu_time(std::process::id())?.saturating_sub(own))
    }

    fn cpu_seconds(&self) -> io::Result<f64> {
        Ok(Self::others()?.saturating_sub(self.cpu).as_secs_f64())
    }
}

async fn within(
    mut clients: Clients<'_>,
    window: Duration,
    report: &mut Report,
) -> Result<(), Error> {
    let (mut calls, mut results, mut refreshed) = (0, 0, Instant::now());
    clients.publish(0..PLAYERS, Workload::point)?;
    clients.idle_until(Instant::now() + 5 * TICK).await;
    let meter = Meter::start()?;
    while meter.began.elapsed() < window {
        if refreshed.elapsed() > Duration::from_secs(1) {
            clients.publish(0..PLAYERS, Workload::point)?;
            refreshed = Instant::now();
        }
        let answers = clients
            .round(PIPELINE, |workload, _| workload.within().into())
            .await?;
        calls += answers.len();
        for answer in answers {
            results += answer.into_entities()?.len();
        }
    }
    report.within_per_second = calls as f64 / meter.cpu_seconds()?;
    report.within_results = results as f64 / calls as f64;
    Ok(())
}

/// Moves every player at 100 Hz for `duration`, a pipeline's worth to a batch.
async fn play(
    clients: &mut Clients<'_>,
    duration: Duration,
    rays_per_ms: u64,
) -> Result<(), Error> {
    let began = Instant::now();
    for ms in 0..duration.as_millis().max(1) as u64 {
        let first = ms * PIPELINE % PLAYERS;
        clients.publish(first..first + PIPELINE, Workload::pose)?;
        clients.call(rays_per_ms, |workload, _| {
            workload.shot(world_time()).into()
        })?;
        clients
            .idle_until(began + Duration::from_millis(ms + 1))
            .await;
        clients.take_answers()?;
    }
    Ok(())
}

async fn moving(
    mut clients: Clients<'_>,
    window: Duration,
    report: &mut Report,
) -> Result<(), Error> {
    play(&mut clients, WARM_UP, 0).await?;
    let (meter, before) = (Meter::start()?, clients.server.counters());
    play(&mut clients, window, 0).await?;
    let states = clients.server.counters().states - before.states;
    report.updates_per_second = states as f64 / meter.cpu_seconds()?;

    let (meter, mut rays, mut hits, mut published) = (Meter::start()?, 0, 0, 0);
    while meter.began.elapsed() < window {
        let due = meter.began.elapsed().as_millis() as u64 + 1;
        for first in (published.max(due.saturating_sub(10))..due).map(|ms| ms * PIPELINE % PLAYERS)
        {
            clients.publish(first..first + PIPELINE, Workload::pose)?;
        }
        published = due;
        let shot = |workload: &mut Workload, _| workload.shot(world_time()).into();
        let answers = clients.round(PIPELINE, shot).await?;
        rays += answers.len();
        hits += answers
            .iter()
            .filter(|answer| **answer != Answer::Hit(None))
            .count();
    }
    report.raycasts_per_second = rays as f64 / meter.cpu_seconds()?;
    report.raycast_hit_share = hits as f64 / rays as f64;
    Ok(())
}

async fn cell(
    mut clients: Clients<'_>,
    window: Duration,
    report: &mut Report,
) -> Result<(), Error> {
    let meter = Meter::start()?;
    for first in (PLAYERS..PLAYERS + OBJECTS).step_by(PIPELINE as usize) {
        let put = |workload: &mut Workload, n| -> Request { workload.put(first + n) };
        clients.round(PIPELINE, put).await?;
    }
    report.object_puts_per_second = OBJECTS as f64 / meter.cpu_seconds()?;
    clients.subscribe_to_every_tile().await?;
    play(&mut clients, 2 * WARM_UP, 0).await?;

    let totals = |clients: &Clients| (clients.server.counters(), clients.server.feed_counters());
    let (meter, (before, fed_before)) = (Meter::start()?, totals(&clients));
    play(&mut clients, window, 10).await?;
    let ((after, fed), seconds) = (totals(&clients), meter.began.elapsed().as_secs_f64());
    // By the window, not the time that it took: a host that falls behind must not look cheaper.
    report.cell_cores = meter.cpu_seconds()? / window.as_secs_f64();
    report.cell_raycasts_too_late = clients.too_late;
    report.cell_updates_per_second = (after.states - before.states) as f64 / seconds;
    report.cell_raycasts_per_second = (after.queries - before.queries) as f64 / seconds;
    report.cell_encoded_per_second =
        (fed.entity_updates - fed_before.entity_updates) as f64 / seconds;
    let poses = (after.frames - before.frames).max(1) * PLAYERS;
    report.cell_poses_guessed_share =
        (after.poses_guessed - before.poses_guessed) as f64 / poses as f64;
    report.history_mb_per_second = clients.server.load().history_bytes as f64 / 1e6;
    Ok(())
}
