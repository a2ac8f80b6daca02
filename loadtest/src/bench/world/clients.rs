//! A world server, and the routers and the relay link that load it.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use myriad_net::quic::{self, LinkEvent};
use myriad_net::tls::{Credentials, Role};
use myriad_net::world_time;
use myriad_proto::snapshot::{Tiling, ViewSettings};
use myriad_proto::terms::Terms;
use myriad_proto::{EntityId, Epoch, Pose, Position, ServerId, TickRate, WorldTime};
use myriad_world_db::grpc::{Links, Trunks};
use myriad_world_db::{Answer, Presence, Query, Request, Router, RouterConfig};
use myriad_world_server::{Handle, Layout, Options};
use tokio::sync::Notify;

use super::workload::Workload;
use super::{Error, PIPELINE, PLAYERS, STREAMS};
use crate::every_tile::every_tile;

const SERVER: ServerId = ServerId(0);
/// A loaded host may stall the server, which shows in the figures and need not end the run.
const TIMEOUT: Duration = Duration::from_secs(20);

/// Players are dealt to the workers this many at a time, so that each gets some in every pipeline.
const DEAL: u64 = PIPELINE / STREAMS as u64;

/// How many workers load the server, over how many streams.
#[derive(Clone, Copy)]
pub(super) struct Senders {
    pub(super) workers: usize,
    pub(super) streams: usize,
}

impl Senders {
    pub(super) const ONE: Self = Self::apart(1);

    /// Each with a stream of its own.
    pub(super) const fn apart(workers: usize) -> Self {
        let streams = workers;
        Self { workers, streams }
    }
}

/// What one player server's worker has of the database.
struct Worker {
    router: Router,
    links: Links,
    /// Set when its links have something to do.
    woken: Arc<AtomicBool>,
    /// When its router next has.
    deadline: Option<WorldTime>,
}

pub(super) struct Clients<'a> {
    workers: Vec<Worker>,
    relay: quic::Links,
    pub(super) server: Handle,
    workload: Workload<'a>,
    presences: Vec<Presence>,
    news: Arc<Notify>,
    calls: usize,
    /// Rays whose moment had left the history by the time that the server read them.
    pub(super) too_late: u64,
    answers: Vec<Result<Answer, myriad_world_db::Error>>,
}

impl<'a> Clients<'a> {
    pub(super) async fn start(workload: Workload<'a>, senders: Senders) -> Result<Self, Error> {
        let mut layout = Layout::new(workload.grid, TickRate::default(), SERVER);
        let server = myriad_world_server::start(Options::new(
            SERVER,
            Credentials::development(Role::WorldServer),
            layout.clone(),
        ))?;
        layout.addresses.insert(SERVER, server.address());
        let news = Arc::new(Notify::new());
        let credentials = Credentials::development(Role::PlayerServer);
        let trunks = |_| {
            Trunks::new(
                tokio::runtime::Handle::current(),
                &credentials,
                &Terms::default(),
            )
        };
        let trunks: Vec<_> = (0..senders.streams).map(trunks).collect();
        let worker = |index: usize| {
            let mut config = RouterConfig::new(
                ServerId(index as u16),
                index as u64,
                layout.grid,
                layout.rate,
            );
            (config.game, config.timeout) = (Some(workload.game.clone()), TIMEOUT);
            let mut router = Router::new(config)?;
            layout.inform(&mut router);
            let (trunks, news) = (trunks[index % trunks.len()].clone(), news.clone());
            let woken = Arc::new(AtomicBool::new(true));
            let flag = woken.clone();
            let links = Links::new(trunks, layout.addresses.clone(), move || {
                flag.store(true, Ordering::Relaxed);
                news.notify_one();
            });
            Ok(Worker {
                router,
                links,
                woken,
                deadline: None,
            })
        };
        let mut clients = Self {
            workers: (0..senders.workers)
                .map(worker)
                .collect::<Result<_, Error>>()?,
            relay: quic::Links::new(|| {}),
            server,
            workload,
            presences: (0..PLAYERS)
                .map(|id| Presence::new(EntityId(id), Epoch(1)))
                .collect(),
            news,
            calls: 0,
            too_late: 0,
            answers: Vec::new(),
        };
        let greeting = |_: &mut Workload, _| Query::within(Position::default(), 0.0).into();
        clients.round(senders.workers as u64, greeting).await?;
        Ok(clients)
    }

    /// What one state adds to a batch, once its player has a seat.
    pub(super) fn bytes_per_update(&mut self) -> Result<usize, Error> {
        let mut router = Router::new(self.workers[0].router.config().clone())?;
        Layout::new(self.workload.grid, TickRate::default(), SERVER).inform(&mut router);
        router.link_up(SERVER);
        let (now, mut presence) = (world_time(), Presence::new(EntityId(0), Epoch(1)));
        let pose = self.workload.pose(0, now);
        let mut send = || {
            router.publish(now, &mut presence, now, pose, self.workload.fields(0, now))?;
            let batch = router.poll_transmit(now + Duration::from_secs(1));
            Ok(batch.map_or(0, |(_, batch)| batch.len()))
        };
        send().and_then(|_| send())
    }

    /// Publishes everyone at its starting point.
    pub(super) fn stand(&mut self) -> Result<(), Error> {
        let points: Vec<_> = (0..PLAYERS).map(|id| self.workload.point(id)).collect();
        self.publish(world_time(), 0..PLAYERS, |player| points[player as usize])
    }

    /// Publishes where `players` are now.
    pub(super) fn advance(&mut self, players: Range<u64>) -> Result<(), Error> {
        let now = world_time();
        self.publish(now, players, self.workload.poses(now))
    }

    fn publish(
        &mut self,
        now: WorldTime,
        players: Range<u64>,
        pose: impl Fn(u64) -> Pose,
    ) -> Result<(), Error> {
        let workers = self.workers.len();
        for first in players.step_by(DEAL as usize) {
            let worker = &mut self.workers[(first / DEAL) as usize % workers];
            for player in first..first + DEAL {
                let presence = &mut self.presences[player as usize];
                let fields = self.workload.fields(player, now);
                worker
                    .router
                    .publish(now, presence, now, pose(player), fields)?;
            }
            worker.deadline = worker.links.next_deadline(&worker.router);
        }
        Ok(())
    }

    /// Starts `count` calls, on the workers in turn.
    pub(super) fn call(
        &mut self,
        count: u64,
        mut request: impl FnMut(&mut Workload<'a>, u64) -> Request,
    ) -> Result<(), Error> {
        for number in 0..count {
            self.calls += 1;
            let worker = self.calls % self.workers.len();
            let request = request(&mut self.workload, number);
            let worker = &mut self.workers[worker];
            worker.router.call(world_time(), request)?;
            worker.woken.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Starts `count` calls together, and waits for them all.
    pub(super) async fn round(
        &mut self,
        count: u64,
        request: impl FnMut(&mut Workload<'a>, u64) -> Request,
    ) -> Result<Vec<Answer>, Error> {
        self.call(count, request)?;
        self.turn();
        while (self.answers.len() as u64) < count {
            let _ = tokio::time::timeout(Duration::from_millis(5), self.news.notified()).await;
            self.turn();
        }
        self.take_answers()
    }

    pub(super) fn take_answers(&mut self) -> Result<Vec<Answer>, Error> {
        let mut answers = Vec::with_capacity(self.answers.len());
        for result in self.answers.drain(..) {
            match result {
                Err(myriad_world_db::Error::OutsideHistory { .. }) => self.too_late += 1,
                result => answers.push(result?),
            }
        }
        Ok(answers)
    }

    pub(super) async fn idle_until(&mut self, end: Instant) {
        loop {
            self.turn();
            tokio::task::yield_now().await;
            if Instant::now() >= end {
                return;
            }
            tokio::time::sleep(Duration::ZERO).await;
        }
    }

    fn turn(&mut self) {
        let now = world_time();
        for worker in &mut self.workers {
            let due = worker.deadline.is_some_and(|deadline| deadline <= now);
            if worker.woken.swap(false, Ordering::Relaxed) || due {
                worker.links.receive(now, &mut worker.router);
                worker.links.transmit(now, &mut worker.router);
                let ended = std::iter::from_fn(|| worker.router.poll_answer());
                self.answers.extend(ended.map(|(_, result)| result));
                worker.deadline = worker.links.next_deadline(&worker.router);
            }
        }
        while self.relay.poll().is_some() {}
    }

    /// Links to the feed as a relay does, so that the server encodes and sends all of every tier.
    pub(super) async fn subscribe_to_every_tile(&mut self) -> Result<(), Error> {
        let feed = self.server.feed_address();
        let endpoint = quic::cluster_client(feed, &Credentials::development(Role::Relay))
            .map_err(io::Error::other)?;
        self.relay.dial(endpoint, feed);
        let opened = tokio::time::timeout(TIMEOUT, async {
            loop {
                match self.relay.poll() {
                    Some(LinkEvent::Opened(link, _)) => return link,
                    _ => tokio::time::sleep(Duration::from_millis(1)).await,
                }
            }
        });
        let link = opened.await.map_err(io::Error::from)?;
        let tiling = Tiling::new(
            self.workload.grid,
            TickRate::default(),
            ViewSettings::default(),
        );
        let tiling = tiling.map_err(io::Error::other)?;
        for message in every_tile(&tiling, self.workload.grid.cells()) {
            self.relay.send(link, message.into());
        }
        Ok(())
    }
}
