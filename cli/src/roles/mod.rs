//! Turns an entry of the configuration into a running server, and sees it through its life.

mod join;
mod player;
mod relay;
mod service;
mod world;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use myriad_fleet::http::admin::{self, Request};
use myriad_fleet::{Membership, News};
use myriad_game::{Game, Setup};
use myriad_proto::Grid;
use myriad_proto::token::BootId;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval};

use crate::config::{Config, Server};
use crate::failure::Failure;
use crate::fleet::Coordination;
use service::Service;
pub(crate) use service::staffed;

/// The longest that a drain takes. With the last saves, a server is gone 30 s after SIGTERM.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(24);

/// How often a role does its rounds, and how often it is asked whether its drain is over.
const ROUND_INTERVAL: Duration = myriad_fleet::join::HEARTBEAT_INTERVAL;
const DRAIN_POLL: Duration = Duration::from_millis(50);

/// A game with its level, and the grid over that level.
pub(crate) struct Stage<G> {
    pub(crate) setup: Arc<Setup<G>>,
    pub(crate) grid: Grid,
}

impl<G: Game> Stage<G> {
    pub(crate) fn new(game: G, config: &Config) -> Result<Self, Failure> {
        let world = config.world_plan().build().map_err(Failure::input)?;
        let setup = Setup::new(game, world.level)?;
        Ok(Self {
            setup,
            grid: world.grid,
        })
    }
}

/// A server that is listening.
pub(crate) struct Running {
    /// Its entry, with the ports that it really has.
    pub(crate) entry: Server,
    admin: admin::Handle,
    requests: mpsc::Receiver<Request>,
    _reloader: JoinSet<()>,
    coordination: Coordination,
    membership: Option<Arc<Membership>>,
    /// When its drain began, and whether other servers know of it.
    drain: Option<(Instant, bool)>,
    service: Box<dyn Service>,
}

impl Running {
    /// Starts `entry`. Only a player server calls `stage`, so no other role loads the game.
    pub(crate) async fn start<G: Game>(
        config: &Config,
        mut entry: Server,
        stage: impl FnOnce() -> Result<Stage<G>, Failure>,
    ) -> Result<Self, Failure> {
        crate::fleet::check_support(config).map_err(Failure::input)?;
        let name = entry.to_string();
        let role = entry.role().identity();
        let keys = config.cluster.credentials(role).map_err(Failure::input)?;
        let (admin, requests) = admin::start(entry.admin(), keys.clone(), entry.id())
            .await
            .with_context(|| format!("{name}: admin"))?;
        entry.set_admin(admin.address());
        let mut _reloader = JoinSet::new();
        if let Some(folder) = config.cluster.folder_of(role) {
            _reloader.spawn(crate::keys::follow(folder, keys.clone()));
        }
        let grid = || config.world_plan().grid().map_err(Failure::input);
        let service = match &mut entry {
            Server::Join(entry) => join::start(config, keys, entry).await,
            Server::World(entry) => world::start(config, keys, entry, grid()?),
            Server::Relay(entry) => relay::start(config, keys, entry, grid()?).await,
            Server::Player(entry) => player::start(config, keys, entry, stage()?),
        };
        let service = service.context(name)?;
        let mut member = entry.member();
        member.boot = BootId(getrandom::u64()?);
        member.world = (service.grid()).map(|grid| describe(&grid, config));
        admin.set_ready(config.etcd.is_none());
        Ok(Self {
            coordination: Coordination::new(config, role, member)?,
            entry,
            admin,
            requests,
            _reloader,
            membership: None,
            drain: None,
            service,
        })
    }

    /// Serves until it has drained or failed. A first order begins a drain. A second, or the end of
    /// the orders, stops it at once.
    pub(crate) async fn serve(mut self, orders: mpsc::Receiver<()>) -> anyhow::Result<()> {
        let served = self.attend(orders).await;
        self.admin.set_ready(false);
        drop(self.requests);
        let stopped = self.service.stop().await;
        self.coordination.leave().await;
        served.and(stopped)
    }

    async fn attend(&mut self, mut orders: mpsc::Receiver<()>) -> anyhow::Result<()> {
        let mut rounds = interval(ROUND_INTERVAL);
        rounds.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut is_ordered = false;
        loop {
            tokio::select! {
                biased;
                news = self.coordination.next() => self.follow(news?).await?,
                order = orders.recv() => {
                    if order.is_none() || std::mem::replace(&mut is_ordered, true) {
                        return Ok(());
                    }
                    self.begin_drain().await;
                }
                cause = self.service.failed() => return Err(cause),
                _ = rounds.tick() => {
                    if let Some(workload) = self.service.make_round() {
                        self.coordination.report(workload);
                    }
                }
                Some(request) = self.requests.recv() => self.answer(request).await,
                () = tokio::time::sleep(DRAIN_POLL), if self.drain.is_some() => {}
            }
            if let Some((began, is_known)) = self.drain
                && (began.elapsed() >= DRAIN_TIMEOUT
                    || self.service.is_drained(began.elapsed(), is_known))
            {
                return Ok(());
            }
            let is_ready = self.membership.is_some() && self.drain.is_none();
            self.admin.set_ready(is_ready && self.service.is_ready());
        }
    }

    async fn follow(&mut self, news: News) -> anyhow::Result<()> {
        let known = self.membership.replace(news.membership.clone());
        if known.is_none_or(|known| known != news.membership) {
            self.service.follow(news.membership).await?;
        }
        self.service.confirm(news.as_of);
        Ok(())
    }

    async fn answer(&mut self, request: Request) {
        match request {
            Request::Status(reply) => drop(reply.send(self.service.load())),
            Request::LookUp(players, reply) => drop(reply.send(self.service.look_up(&players))),
            Request::Kick(player, reply) => _ = reply.send(self.service.kick(player).await),
            Request::Drain(reply) => {
                self.begin_drain().await;
                let _ = reply.send(());
            }
        }
    }

    async fn begin_drain(&mut self) {
        if self.drain.is_none() {
            tracing::info!("{} is draining", self.entry);
            self.admin.set_draining(true);
            self.drain = Some((Instant::now(), self.coordination.drain()));
            self.service.begin_drain().await;
        }
    }
}

/// What must be the same on every server that has cells in its care.
/// Members compare this as text, whatever their release, so its wording cannot change.
fn describe(grid: &Grid, config: &Config) -> String {
    let (origin, side) = (
        grid.origin().to_metres(),
        f64::from(grid.cell_mm()) / 1000.0,
    );
    let (columns, rows, hz) = (grid.columns(), grid.rows(), config.world.tick_hz.hz());
    let (x, z) = (origin.x, origin.z);
    format!("{columns}x{rows} cells of {side} m from ({x}, {z}) at {hz} Hz")
}
