//! Keeps one server's lease alive and its view current, and does the leader's work when it leads.

use std::sync::Arc;
use std::time::Duration;

use etcd_client::{
    Client, Compare, CompareOp, GetOptions, PutOptions, Txn, TxnOp, WatchOptions, WatchResponse,
};
use metrics::{counter, gauge};
use myriad_net::world_time;
use myriad_proto::{ServerId, WorldTime};
use tokio::sync::watch;
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::view::{View, decode, encode};
use super::{EtcdError, Options, Own, timed};
use crate::assignment::Planner;
use crate::{LEASE, Member, News};

const RENEWAL_INTERVAL: Duration = Duration::from_millis(500);
const RETRY_DELAY: Duration = Duration::from_millis(200);

/// How often world servers report their workloads, and the leader reads them.
const WORKLOAD_INTERVAL: Duration = Duration::from_secs(2);

/// After a longer gap between two turns this process was held up, and its view may be stale.
const PAUSE: Duration = Duration::from_millis(1500);

/// How long a server waits for the key of its own earlier run to lapse.
const PREDECESSOR_TIMEOUT: Duration = LEASE.saturating_mul(3);

pub(super) struct Session {
    options: Options,
    own: watch::Receiver<Own>,
    news: watch::Sender<News>,
    view: View,
    planner: Planner,
    lease: Option<i64>,
    /// What etcd has been told of this server.
    registered: Option<Member>,
    /// Since when another run has had this server's key.
    blocked_since: Option<WorldTime>,
    /// Nobody is counted out before this. When etcd comes back from an outage, every lease may lapse
    /// at once, and the servers that are alive need a moment to say so.
    lenient_until: WorldTime,
    next_workloads: WorldTime,
    is_failing: bool,
}

impl Session {
    pub(super) fn new(
        options: Options,
        own: watch::Receiver<Own>,
        news: watch::Sender<News>,
    ) -> Self {
        Self {
            view: View::new(&options.prefix),
            planner: Planner::new(options.cells, options.overload_percent),
            options,
            own,
            news,
            lease: None,
            registered: None,
            blocked_since: None,
            lenient_until: WorldTime::default(),
            next_workloads: WorldTime::default(),
            is_failing: false,
        }
    }

    /// Runs until the server leaves, or cannot be a member.
    pub(super) async fn run(mut self) -> Result<(), EtcdError> {
        counter!("myriad_fleet_cell_moves_total").increment(0);
        for endpoint in self.options.endpoints.clone().iter().cycle() {
            gauge!("myriad_fleet_etcd_connected").set(0);
            gauge!("myriad_fleet_leader").set(0);
            match self.attend(endpoint).await {
                Err(error) if !error.is_fatal() && !self.own.borrow().is_leaving => {
                    if !std::mem::replace(&mut self.is_failing, true) {
                        tracing::warn!(endpoint, %error, "this server is not registered with etcd");
                    }
                }
                ended => return ended,
            }
            sleep(RETRY_DELAY).await;
        }
        Err(EtcdError::failed("it has no endpoints"))
    }

    /// Serves over one connection, until that fails.
    async fn attend(&mut self, endpoint: &str) -> Result<(), EtcdError> {
        let client = &mut self.options.connect(endpoint).await?;
        let lease = self.find_lease(client).await?;
        let (mut renewals, mut renewed) = timed(client.lease_keep_alive(lease)).await?;
        self.register(client, lease).await?;
        let mut last_turn = world_time();
        let revision = self.view.load(client).await?;
        let onward = WatchOptions::new().with_prefix();
        let onward = Some(onward.with_start_revision(revision + 1));
        let mut changes = timed(client.watch(self.view.root.as_str(), onward)).await?;
        if self.news.borrow().as_of != WorldTime::default() {
            self.lenient_until = last_turn + LEASE;
        }
        if std::mem::take(&mut self.is_failing) {
            tracing::info!(endpoint, "this server is registered with etcd");
        }
        gauge!("myriad_fleet_etcd_connected").set(1);

        let mut ticks = interval(RENEWAL_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut has_changed, mut as_of) = (true, last_turn);
        loop {
            if world_time().since(std::mem::replace(&mut last_turn, world_time())) > PAUSE {
                return Err(EtcdError::failed("this server was held up"));
            }
            self.publish(has_changed, as_of);
            self.lead(client).await?;
            has_changed = false;
            tokio::select! {
                _ = ticks.tick() => {
                    as_of = world_time();
                    timed(renewals.keep_alive()).await?;
                    if timed(renewed.message()).await?.is_none_or(|lease| lease.ttl() <= 0) {
                        return Err(EtcdError::failed("this server's lease has lapsed"));
                    }
                    self.exchange_workloads(client, lease).await?;
                }
                change = changes.message() => {
                    self.apply(change.map_err(|error| EtcdError::Failed(error.into()))?)?;
                    has_changed = true;
                }
                _ = self.own.changed() => {
                    if self.own.borrow().is_leaving {
                        return timed(client.lease_revoke(lease)).await.map(drop);
                    }
                    self.register(client, lease).await?;
                }
            }
        }
    }

    /// The lease in hand if it is still good, or else a new one.
    async fn find_lease(&mut self, client: &mut Client) -> Result<i64, EtcdError> {
        if let Some(lease) = self.lease
            && timed(client.lease_time_to_live(lease, None)).await?.ttl() > 0
        {
            return Ok(lease);
        }
        let granted = timed(client.lease_grant(LEASE.as_secs() as i64, None)).await?;
        self.registered = None;
        Ok(*self.lease.insert(granted.id()))
    }

    /// Writes this server's key if it has changed, unless another run has it.
    async fn register(&mut self, client: &mut Client, lease: i64) -> Result<(), EtcdError> {
        let member = self.own.borrow().member.clone();
        if self.registered.as_ref() == Some(&member) {
            return Ok(());
        }
        let key = self.view.key_of(&member);
        let mut others = View::new(&self.options.prefix);
        others.load(client).await?;
        let mut worlds = others
            .present()
            .filter_map(|(other, _)| other.world.as_ref());
        if let Some(ours) = member.world.clone()
            && let Some(theirs) = worlds.find(|&theirs| *theirs != ours).cloned()
        {
            return self.wait_for_predecessors(EtcdError::OtherWorld { ours, theirs });
        }
        // The key is free, or is this run's own.
        let mut present = others.present();
        let own =
            present.find(|(other, _)| other.boot == member.boot && others.key_of(other) == key);
        let created = own.map_or(0, |(_, created)| created);
        let under_lease = Some(PutOptions::new().with_lease(lease));
        let claim = Txn::new()
            .when([Compare::create_revision(&*key, CompareOp::Equal, created)])
            .and_then([TxnOp::put(key, encode(&member), under_lease)]);
        if !timed(client.txn(claim)).await?.succeeded() {
            let role = member.service.role();
            return self.wait_for_predecessors(EtcdError::DuplicateId(role, member.id));
        }
        (self.registered, self.blocked_since) = (Some(member), None);
        Ok(())
    }

    /// What is in the way may belong to servers that have just died, so it is fatal only if it lasts.
    fn wait_for_predecessors(&mut self, obstacle: EtcdError) -> Result<(), EtcdError> {
        let now = world_time();
        if now.since(*self.blocked_since.get_or_insert(now)) > PREDECESSOR_TIMEOUT {
            return Err(obstacle);
        }
        Err(EtcdError::failed(&format!(
            "waiting for leases to lapse, since {obstacle}"
        )))
    }

    fn apply(&mut self, change: Option<WatchResponse>) -> Result<(), EtcdError> {
        let change = change.filter(|change| !change.canceled());
        let change = change.ok_or_else(|| EtcdError::failed("its watch has ended"))?;
        (change.events().iter()).try_for_each(|event| self.view.apply(event))?;
        let own = self.own.borrow().member.clone();
        if !self
            .view
            .present()
            .any(|(member, _)| member.boot == own.boot)
        {
            self.registered = None;
            return Err(EtcdError::failed("this server's key is gone"));
        }
        Ok(())
    }

    fn publish(&mut self, has_changed: bool, as_of: WorldTime) {
        let has_shrunk = world_time() >= self.lenient_until && self.view.forget_departed();
        self.news.send_modify(|news| {
            if has_changed || has_shrunk {
                news.membership = Arc::new(self.view.membership());
            }
            news.as_of = as_of;
            let cells = self.view.assignment.cell_count().max(self.options.cells);
            let unowned = cells - news.membership.owners.len();
            gauge!("myriad_fleet_cells_unowned").set(unowned as f64);
        });
    }

    /// If this server leads, the revision that made its key.
    fn mandate(&self) -> Option<i64> {
        let (leader, created) = self.view.leader()?;
        (leader.boot == self.own.borrow().member.boot).then_some(created)
    }

    /// Moves cells if it must. The write fails unless this server still leads, and has seen the
    /// last one.
    async fn lead(&mut self, client: &mut Client) -> Result<(), EtcdError> {
        let mandate = self.mandate();
        gauge!("myriad_fleet_leader").set(u8::from(mandate.is_some()));
        let Some(created) = mandate else {
            return Ok(());
        };
        let (membership, view) = (self.news.borrow().membership.clone(), &self.view);
        let plan = (self.planner).plan(world_time(), &membership.members, &view.assignment);
        let restored = (view.assigned == 0).then(|| (view.assignment.clone(), 0));
        let Some((assignment, moves)) = plan.or(restored) else {
            return Ok(());
        };
        let (own_key, cells_key) = (view.key_of(&self.own.borrow().member), view.cells_key());
        let write = Txn::new()
            .when([
                Compare::create_revision(own_key, CompareOp::Equal, created),
                Compare::mod_revision(&*cells_key, CompareOp::Equal, view.assigned),
            ])
            .and_then([TxnOp::put(cells_key, encode(&assignment), None)]);
        if timed(client.txn(write)).await?.succeeded() {
            tracing::info!(moves, "cells have new owners");
            counter!("myriad_fleet_cell_moves_total").increment(moves as u64);
        }
        Ok(())
    }

    async fn exchange_workloads(
        &mut self,
        client: &mut Client,
        lease: i64,
    ) -> Result<(), EtcdError> {
        if world_time() < self.next_workloads {
            return Ok(());
        }
        self.next_workloads = world_time() + WORKLOAD_INTERVAL;
        let root = format!("{}/workloads/", self.options.prefix);
        let Own {
            member, workload, ..
        } = self.own.borrow().clone();
        if let Some(workload) = workload {
            let (key, under_lease) = (format!("{root}{}", member.id), PutOptions::new());
            timed(client.put(key, encode(&workload), Some(under_lease.with_lease(lease)))).await?;
        }
        if self.mandate().is_some() {
            let all = timed(client.get(&*root, Some(GetOptions::new().with_prefix()))).await?;
            let reports = all.kvs().iter().filter_map(|pair| {
                let id = pair.key_str().ok()?.strip_prefix(&root)?.parse().ok()?;
                Some((ServerId(id), decode(pair.value())?))
            });
            reports.for_each(|(server, workload)| self.planner.handle_workload(server, &workload));
        }
        Ok(())
    }
}
