//! The world database over loopback, per server core, beside Redis on the same points.
//!
//! The world server is the production driver on its own thread. Everything that loads it runs on
//! the calling thread, so the server's CPU time is the process's less that thread's. Rates are
//! work done divided by server CPU time, for Redis too.

mod clients;
mod redis;
mod report;
mod scaling;
mod workload;

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use myriad_net::{thread, world_time};
use myriad_world_db::{Answer, GameData, Request};

use crate::Trace;
use clients::{Clients, Senders};
use redis::Redis;
pub use report::{Baseline, Cell, Fleet, Moving, Report, Scale, Within};
use workload::{Movement, Workload};

const PLAYERS: u64 = 10_000;
const OBJECTS: u64 = 200_000;
const STREAMS: usize = 125;
/// The workers of 125 player servers.
const FLEET_WORKERS: usize = 10 * STREAMS;
/// Commands sent before their replies are awaited, to either server.
const PIPELINE: u64 = 1000;
/// Longer than the history, so that rewinds find it full.
const WARM_UP: Duration = Duration::from_millis(1200);
/// The cell's rays, each millisecond.
const RAYS_PER_MS: u64 = 10;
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

/// A measurement that can be run alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Part {
    /// The baseline's radius queries and updates.
    Redis,
    /// Radius queries.
    Within,
    /// Position updates and rewound rays.
    Moving,
    /// A full cell.
    Cell,
    /// Queries among ten times the entities.
    Scale,
    /// A full cell fed by 125 servers of ten workers, beside the same with a stream for each
    /// worker. It runs only when it is named.
    Fleet,
}

/// Runs the parts in `only`, or all but [`Part::Fleet`] if it is empty. Each measurement lasts for `window`, and
/// `progress` is told its name as it begins.
pub fn run(
    game: GameData,
    trace: &Trace,
    window: Duration,
    only: &[Part],
    mut progress: impl FnMut(&str),
) -> Result<Report, Error> {
    let (game, mut report) = (Arc::new(game), Report::default());
    let movement = Movement::new(trace, PLAYERS, Duration::from_secs(6));
    let workload = || Workload::new(&movement, game.clone(), world_time());
    let mut begins = |part: Part, name: &str| {
        let wanted = only.is_empty() && part != Part::Fleet || only.contains(&part);
        if wanted {
            progress(name);
        }
        wanted
    };
    if begins(Part::Redis, "Redis") {
        report.redis = Some(Redis::start()?.measure(&mut workload(), window)?);
    }
    if begins(Part::Within, "radius queries") {
        let work = async { within(Clients::start(workload(), Senders::ONE).await?, window).await };
        report.within = Some(runtime()?.block_on(work)?);
    }
    if begins(Part::Moving, "updates and raycasts") {
        let work = async { moving(Clients::start(workload(), Senders::ONE).await?, window).await };
        report.moving = Some(runtime()?.block_on(work)?);
    }
    let full_cell = |senders: Senders| {
        let start = start_apart(workload(), senders);
        runtime()?.block_on(async { cell(start.await?, window).await })
    };
    let full_cell = |senders: Senders| {
        // A thread of its own, so that the caller's is not left pinned.
        let outcome = std::thread::scope(|scope| scope.spawn(|| full_cell(senders)).join());
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    };
    if begins(Part::Cell, "a full cell") {
        report.cell = Some(full_cell(Senders::apart(STREAMS))?);
    }
    if begins(Part::Fleet, "a full cell of a large fleet") {
        let (workers, streams) = (FLEET_WORKERS, STREAMS);
        report.fleet = Some(Fleet {
            shared_streams: full_cell(Senders { workers, streams })?,
            a_stream_each: full_cell(Senders::apart(workers))?,
        });
    }
    if begins(Part::Scale, "ten times the entities") {
        report.scale = Some(scaling::measure(trace, &game, window)?);
    }
    Ok(report)
}

/// A tick wakes several tasks for each stream, and all should run before the next states are made.
fn runtime() -> io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .event_interval(8 * FLEET_WORKERS as u32)
        .enable_all()
        .build()
}

/// Starts a cell's server on one CPU, and moves this thread to another. Linux tends to put threads
/// that wake each other on the same CPU, where neither could keep up.
async fn start_apart(workload: Workload<'_>, senders: Senders) -> Result<Clients<'_>, Error> {
    let [own, .., servers] = thread::allowed_cpus()?[..] else {
        return Clients::start(workload, senders).await;
    };
    thread::pin_to(servers)?;
    let clients = Clients::start(workload, senders).await?;
    thread::pin_to(own)?;
    Ok(clients)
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

async fn within(mut clients: Clients<'_>, window: Duration) -> Result<Within, Error> {
    let (mut calls, mut results, mut refreshed) = (0, 0, Instant::now());
    clients.stand()?;
    clients.idle_until(Instant::now() + 5 * TICK).await;
    let meter = Meter::start()?;
    while meter.began.elapsed() < window {
        if refreshed.elapsed() > Duration::from_secs(1) {
            clients.stand()?;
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
    Ok(Within {
        within_per_second: calls as f64 / meter.cpu_seconds()?,
        within_results: results as f64 / calls as f64,
    })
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
        clients.advance(first..first + PIPELINE)?;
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

async fn moving(mut clients: Clients<'_>, window: Duration) -> Result<Moving, Error> {
    play(&mut clients, WARM_UP, 0).await?;
    let (meter, before) = (Meter::start()?, clients.server.counters());
    play(&mut clients, window, 0).await?;
    let states = clients.server.counters().states - before.states;
    let updates_per_second = states as f64 / meter.cpu_seconds()?;

    let (meter, mut rays, mut hits, mut published) = (Meter::start()?, 0, 0, 0);
    while meter.began.elapsed() < window {
        let due = meter.began.elapsed().as_millis() as u64 + 1;
        for first in (published.max(due.saturating_sub(10))..due).map(|ms| ms * PIPELINE % PLAYERS)
        {
            clients.advance(first..first + PIPELINE)?;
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
    Ok(Moving {
        updates_per_second,
        raycasts_per_second: rays as f64 / meter.cpu_seconds()?,
        raycast_hit_share: hits as f64 / rays as f64,
    })
}

async fn cell(mut clients: Clients<'_>, window: Duration) -> Result<Cell, Error> {
    let meter = Meter::start()?;
    for first in (PLAYERS..PLAYERS + OBJECTS).step_by(PIPELINE as usize) {
        let put = |workload: &mut Workload, n| -> Request { workload.put(first + n) };
        clients.round(PIPELINE, put).await?;
    }
    let object_puts_per_second = OBJECTS as f64 / meter.cpu_seconds()?;
    clients.subscribe_to_every_tile().await?;
    // The server remembers a write for a few seconds, and only then is the object at rest.
    play(&mut clients, 5 * WARM_UP / 2, 0).await?;
    play(&mut clients, WARM_UP, RAYS_PER_MS).await?;

    let totals = |clients: &Clients| (clients.server.counters(), clients.server.feed_counters());
    let ((before, fed_before), late_before) = (totals(&clients), clients.too_late);
    let (meter, own_cpu) = (Meter::start()?, thread::own_cpu_time()?);
    play(&mut clients, window, RAYS_PER_MS).await?;
    let (after, fed) = totals(&clients);
    let (cpu, seconds) = (meter.cpu_seconds()?, meter.began.elapsed().as_secs_f64());
    let (states, late) = (after.states - before.states, clients.too_late - late_before);
    // A ray that came too late was refused, which costs next to nothing.
    let rays = (after.queries - before.queries).saturating_sub(late);
    let frames = after.frames - before.frames;
    // By the least of the work done, not by the clock: a host that falls behind must not look cheaper.
    let work_ms = (states / PIPELINE).min(rays / RAYS_PER_MS);
    let work_seconds = (work_ms as f64 / 1000.0).min(frames as f64 * TICK.as_secs_f64());
    let guessed = after.poses_guessed - before.poses_guessed;
    Ok(Cell {
        cell_cores: cpu / work_seconds,
        cell_updates_per_second: states as f64 / seconds,
        cell_raycasts_per_second: rays as f64 / seconds,
        cell_bytes_per_update: clients.bytes_per_update()?,
        cell_raycasts_too_late: late,
        cell_frames_per_second: frames as f64 / seconds,
        cell_encoded_per_second: (fed.entity_updates - fed_before.entity_updates) as f64 / seconds,
        cell_poses_guessed_share: guessed as f64 / (frames.max(1) * PLAYERS) as f64,
        cell_generator_cores: (thread::own_cpu_time()? - own_cpu).as_secs_f64() / seconds,
        history_mb_per_second: clients.server.load().history_bytes as f64 / 1e6,
        object_puts_per_second,
    })
}
