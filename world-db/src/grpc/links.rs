//! Carries a router's batches over gRPC streams, for a thread that need not be tokio's.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use myriad_net::Reminder;
use myriad_proto::{ServerId, WorldTime};
use rustc_hash::FxHashMap;
use tokio::sync::mpsc;

use super::Layout;
use super::trunk::{Lane, News, Postbox, REFUSED_DELAY, Trunks};
use crate::Router;

/// Batches that wait for the router, from all streams. Past this, the streams are not read.
const MAX_INCOMING: usize = 256;
/// How long a tick's batches wait for those of the other routers, which are due at the same time.
/// A call that is made in the very same turn waits with them.
const GATHER: Duration = Duration::from_micros(500);

/// A link to each world server that a [`Router`] needs, reopened whenever it breaks.
///
/// Call [`Links::receive`] after each wake, and [`Links::transmit`] after using the router, at its
/// deadlines and at [`Links::next_deadline`]. Neither blocks. Dropping it closes the links.
pub struct Links {
    trunks: Trunks,
    /// For each server that the router has asked for, its lane, if it has an address. One that has
    /// been replaced may still have news on its way.
    lanes: FxHashMap<ServerId, Option<Lane>>,
    addresses: BTreeMap<ServerId, SocketAddr>,
    postbox: Arc<Postbox>,
    news: mpsc::Receiver<(ServerId, u64, News)>,
    sent: mpsc::Receiver<Vec<u8>>,
    paused: Vec<ServerId>,
    held: Vec<ServerId>,
    release_at: Option<WorldTime>,
    /// When the servers that have refused the router's game are asked again.
    retry_at: Option<WorldTime>,
    reminder: Reminder,
}

impl Links {
    /// `wake` is called when [`Links::receive`] has something to do.
    pub fn new(
        trunks: Trunks,
        addresses: BTreeMap<ServerId, SocketAddr>,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        let (news_sender, news) = mpsc::channel(MAX_INCOMING);
        let (sent_sender, sent) = mpsc::channel(MAX_INCOMING);
        Self {
            trunks,
            lanes: FxHashMap::default(),
            addresses,
            postbox: Arc::new(Postbox {
                news: news_sender,
                sent: sent_sender,
                wake: Box::new(wake),
                has_lost_lanes: false.into(),
            }),
            news,
            sent,
            paused: Vec::new(),
            held: Vec::new(),
            release_at: None,
            retry_at: None,
            reminder: Reminder::default(),
        }
    }

    /// Gives the router what has arrived, and tells it of links that opened or broke.
    pub fn receive(&mut self, now: WorldTime, router: &mut Router) {
        if self.postbox.has_lost_lanes.swap(false, Ordering::Acquire) {
            self.reconnect(router, |links, _, server| {
                links.lane(server).is_some_and(Lane::is_evicted)
            });
        }
        for _ in 0..MAX_INCOMING {
            let Ok((server, id, news)) = self.news.try_recv() else {
                return;
            };
            let lane = self.lanes.get_mut(&server).and_then(Option::as_mut);
            let Some(lane) = lane.filter(|lane| lane.id == id) else {
                continue;
            };
            match news {
                News::Up(stream) => {
                    lane.stream = Some(stream);
                    router.link_up(server);
                }
                News::Batch(_) if lane.stream.is_none() => {}
                News::Batch(batch) => {
                    let refused_before = router.refusal(server).is_some();
                    if let Err(error) = router.handle_message(now, server, &batch) {
                        tracing::warn!(%server, "closing the link to a world server: {error}");
                        lane.break_stream();
                        lane.stream = None;
                        router.link_down(server);
                    } else if let Some(reason) = router.refusal(server).filter(|_| !refused_before)
                    {
                        self.note_refusal(now, server, reason);
                    }
                }
                News::Down => {
                    lane.stream = None;
                    router.link_down(server);
                }
            }
        }
        (self.postbox.wake)();
    }

    fn note_refusal(&mut self, now: WorldTime, server: ServerId, reason: &str) {
        myriad_net::refusal::note(format!("world-server {server}: {reason}"));
        if self.reminder.is_due() {
            tracing::error!(%server, reason, "a world server refuses this client");
        }
        self.retry_at.get_or_insert(now + REFUSED_DELAY);
    }

    /// Runs the router's timers, sends its batches, and opens the links that it asks for.
    pub fn transmit(&mut self, now: WorldTime, router: &mut Router) {
        self.resume(router);
        if self.retry_at.take_if(|at| *at <= now).is_some() {
            self.reconnect(router, |_, router, server| router.refusal(server).is_some());
        }
        let is_tick = router.is_flush_due(now);
        while let Some((server, batch)) = router.poll_transmit(now) {
            let Some(lane) = self.lane(server) else {
                continue;
            };
            let queued = lane.send(batch, is_tick);
            if queued.is_held {
                self.held.push(server);
                self.release_at.get_or_insert(now + GATHER);
            }
            if queued.is_full {
                router.set_paused(server, true);
                self.paused.push(server);
            }
            if let Ok(emptied) = self.sent.try_recv() {
                router.recycle(emptied);
            }
        }
        if self.release_at.take_if(|at| *at <= now).is_some() {
            let held = self.held.drain(..);
            (held.filter_map(|server| self.lanes.get(&server)?.as_ref())).for_each(Lane::release);
        }
        while let Some(server) = router.poll_connect() {
            self.connect(server, router);
        }
    }

    /// When [`Links::transmit`] next has work, for itself or for `router`. It may be in the past.
    pub fn next_deadline(&self, router: &Router) -> Option<WorldTime> {
        let deadlines = [self.release_at, self.retry_at, router.next_deadline()];
        deadlines.into_iter().flatten().min()
    }

    /// Tells the router who owns each cell now, moves the links of servers that have a new
    /// address, and ends those of servers that have none. Call [`Links::transmit`] next.
    pub fn set_layout(&mut self, layout: &Layout, router: &mut Router) {
        layout.inform(router);
        let before = std::mem::replace(&mut self.addresses, layout.addresses.clone());
        self.reconnect(router, |links, _, server| {
            before.get(&server) != links.addresses.get(&server)
        });
    }

    fn reconnect(&mut self, router: &mut Router, which: impl Fn(&Self, &Router, ServerId) -> bool) {
        let servers = self.lanes.keys().copied();
        for server in Vec::from_iter(servers.filter(|&server| which(self, router, server))) {
            router.link_down(server);
            self.connect(server, router);
        }
    }

    fn lane(&self, server: ServerId) -> Option<&Lane> {
        self.lanes.get(&server)?.as_ref()
    }

    fn connect(&mut self, server: ServerId, router: &mut Router) {
        let address = self.addresses.get(&server);
        let lane = address.map(|&address| self.trunks.attach(server, address, &self.postbox));
        if lane.as_ref().is_some_and(|lane| lane.stream.is_some()) {
            router.link_up(server);
        }
        self.lanes.insert(server, lane);
    }

    fn resume(&mut self, router: &mut Router) {
        self.paused.retain(|server| {
            let lane = self.lanes.get(server).and_then(Option::as_ref);
            let is_full = lane.is_some_and(Lane::is_full);
            router.set_paused(*server, is_full);
            is_full
        });
    }
}
