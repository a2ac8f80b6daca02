//! What the driver counts, and the metrics made from that and from the cores' counters.

use std::sync::Arc;
use std::time::Duration;

use metrics::{counter, gauge};
use myriad_net::udp::{Filter, FilterCounters, SendCounters};
use myriad_proto::packet::Rejection;
use myriad_proto::session::{DisconnectReason, Refusal, Welcome};

use super::{Shared, lock};
use crate::Counters;

const PUBLISH_INTERVAL: Duration = Duration::from_millis(200);

/// A player server's totals since it started.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Statistics {
    /// Each worker's.
    pub workers: Vec<WorkerStatistics>,
    /// How logins ended.
    pub logins: Logins,
    /// Under XDP, what its program did.
    pub filter: Option<FilterCounters>,
}

/// One worker's totals.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WorkerStatistics {
    /// Its core's. Rejections include those made before a packet reached the core.
    pub core: Counters,
    /// The players and spectators that it holds now.
    pub players: usize,
    /// The actors that it runs now, keepers included.
    pub actors: usize,
    /// The cells whose keepers it hosts now.
    pub kept_cells: usize,
    /// Whether it has seen a drain begin, and has nothing left for that to wait for.
    pub(super) is_drained: bool,
    /// The actions and hooks that are running now.
    pub tasks_running: usize,
    /// Those that have failed.
    pub tasks_failed: u64,
    /// What it has sent.
    pub sent: SendCounters,
    /// Packets that the kernel dropped because the worker had fallen behind.
    pub overflows: u64,
    /// Packets that it passed to the worker that owns their player.
    pub forwarded: u64,
    /// Those that it could not, because that worker had fallen behind.
    pub forwards_dropped: u64,
    /// How often it has looked for work.
    pub turns: u64,
    /// The time that it has spent awake.
    pub busy: Duration,
}

/// How logins ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Logins {
    /// Welcomed.
    pub accepted: u64,
    /// Refused, because the server is at its capacity.
    pub full: u64,
    /// Refused for their token.
    pub bad_token: u64,
    /// Refused as another game or protocol.
    pub incompatible: u64,
    /// Refused, because the saved player was out of reach or could not be read.
    pub storage: u64,
    /// Refused, because too many were under way or the server was draining.
    pub busy: u64,
    /// Failed or timed out before showing a token.
    pub incomplete: u64,
}

impl Logins {
    pub(super) fn count(&mut self, answer: Result<&Welcome, &Refusal>) {
        *match answer {
            Ok(_) => &mut self.accepted,
            Err(Refusal::Full) => &mut self.full,
            Err(Refusal::Token(_)) => &mut self.bad_token,
            Err(Refusal::Superseded) => &mut self.bad_token,
            Err(Refusal::Draining) => &mut self.busy,
            Err(Refusal::Storage | Refusal::Record(_)) => &mut self.storage,
            Err(_) => &mut self.incompatible,
        } += 1;
    }
}

impl Statistics {
    pub(super) fn new(workers: usize) -> Self {
        Self {
            workers: vec![WorkerStatistics::default(); workers],
            ..Self::default()
        }
    }

    /// One figure, summed over the workers.
    pub fn total(&self, figure: impl Fn(&WorkerStatistics) -> u64) -> u64 {
        self.workers.iter().map(figure).sum()
    }
}

pub(super) fn gather(shared: &Shared) -> Statistics {
    let filter = shared.filter.as_ref().map(Filter::counters);
    Statistics {
        filter,
        ..lock(&shared.statistics).clone()
    }
}

pub(super) async fn publish(shared: Arc<Shared>) {
    loop {
        let statistics = gather(&shared);
        publish_workers(&statistics);
        publish_admission(&statistics);
        tokio::time::sleep(PUBLISH_INTERVAL).await;
    }
}

fn publish_workers(statistics: &Statistics) {
    macro_rules! totals {
        ($($name:literal => $($field:ident).+,)*) => {$(
            counter!(concat!("myriad_player_server_", $name, "_total"))
                .absolute(statistics.total(|worker| worker.$($field).+));
        )*};
    }
    totals! {
        "packets" => core.packets,
        "inputs_applied" => core.inputs_applied,
        "inputs_skipped" => core.inputs_skipped,
        "idle_steps" => core.idle_steps,
        "actions" => core.actions,
        "actions_refused" => core.actions_refused,
        "actions_failed" => tasks_failed,
        "rewinds_clamped" => core.rewinds_clamped,
        "collider_versions_clamped" => core.collider_versions_clamped,
        "collider_regions_overfull" => core.collider_regions_overfull,
        "collider_regions_unanswered" => core.collider_regions_unanswered,
        "damage_acknowledged" => core.damage_acknowledged,
        "damage_applied" => core.damage_applied,
        "damage_from_other_servers" => core.damage_from_other_servers,
        "damage_failed" => core.damage_failed,
        "calls_failed" => core.calls_failed,
        "publishes_refused" => core.publishes_refused,
        "deaths" => core.deaths,
        "actors_started" => core.actors_started,
        "actors_failed" => core.actors_failed,
        "actors_cut_short" => core.actors_cut_short,
        "actor_steps" => core.actor_steps,
        "actor_damage_applied" => core.actor_damage_applied,
        "address_changes" => core.address_changes,
        "reconnects" => core.reconnects,
        "packets_sent_by_socket" => sent.sent,
        "packets_sent_by_xdp" => sent.sent_by_xdp,
        "sends_dropped" => sent.dropped,
        "receive_overflows" => overflows,
        "packets_forwarded" => forwarded,
        "forwards_dropped" => forwards_dropped,
    }
    for rejection in Rejection::ALL {
        counter!("myriad_player_server_packets_rejected_total", "reason" => rejection.label())
            .absolute(statistics.total(|worker| worker.core.rejected[rejection as usize]));
    }
    for reason in DisconnectReason::ALL {
        counter!("myriad_player_server_disconnects_total", "reason" => reason.label())
            .absolute(statistics.total(|worker| worker.core.disconnects[reason as usize]));
    }
    let moved = DisconnectReason::Moved as usize;
    counter!("myriad_player_server_moves_total", "outcome" => "moved")
        .absolute(statistics.total(|worker| worker.core.disconnects[moved]));
    gauge!("myriad_player_server_players")
        .set(statistics.total(|worker| worker.players as u64) as f64);
    gauge!("myriad_player_server_actors")
        .set(statistics.total(|worker| worker.actors as u64) as f64);
    gauge!("myriad_player_server_kept_cells")
        .set(statistics.total(|worker| worker.kept_cells as u64) as f64);
    gauge!("myriad_player_server_actions_running")
        .set(statistics.total(|worker| worker.tasks_running as u64) as f64);
    for (index, worker) in statistics.workers.iter().enumerate() {
        counter!("myriad_player_server_busy_microseconds_total", "worker" => index.to_string())
            .absolute(worker.busy.as_micros() as u64);
    }
}

fn publish_admission(Statistics { logins, filter, .. }: &Statistics) {
    macro_rules! by_outcome {
        ($name:literal, $counts:expr, $($outcome:ident),*) => {$(
            counter!($name, "outcome" => stringify!($outcome)).absolute($counts.$outcome);
        )*};
    }
    by_outcome!(
        "myriad_player_server_logins_total",
        logins,
        accepted,
        full,
        bad_token,
        incompatible,
        storage,
        busy,
        incomplete
    );
    if let Some(filter) = filter {
        by_outcome!(
            "myriad_player_server_xdp_packets_total",
            filter,
            redirected,
            passed,
            malformed,
            unknown_connection,
            over_rate
        );
    }
}
