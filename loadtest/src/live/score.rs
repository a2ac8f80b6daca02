//! What crews count, in forms that add up over threads, hosts and time.

use std::collections::BTreeMap;
use std::time::Duration;

use myriad_client::Relink;
use myriad_proto::session::DisconnectReason;
use serde::{Deserialize, Serialize};

use super::LiveReport;
use super::player::Resumed;
use crate::spread::Spread;
use crate::tally::Tally;

/// Past this many different reasons, the rest are counted together.
const MAX_REASONS: usize = 64;

/// The answer of some crews when they are asked how they are getting on.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Pulse {
    pub(super) census: Census,
    /// Since they were last asked.
    pub(super) score: Score,
}

impl Pulse {
    pub(super) fn merge(&mut self, other: Self) {
        self.census.merge(other.census);
        self.score.merge(other.score);
    }
}

/// Where the bots are now.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Census {
    /// Those that have received their state at least once.
    pub(super) joined: u64,
    /// Those that have neither done so nor given up.
    pub(super) awaited: u64,
    pub(super) playing: u64,
    /// Crews that have not yet drained and left.
    pub(super) crews_at_work: u64,
}

impl Census {
    pub(super) const fn merge(&mut self, other: Self) {
        self.joined += other.joined;
        self.awaited += other.awaited;
        self.playing += other.playing;
        self.crews_at_work += other.crews_at_work;
    }
}

/// What is counted in every phase, for the timeline.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Flow {
    pub(super) inputs: u64,
    pub(super) bytes_up: u64,
    pub(super) bytes_down: u64,
    pub(super) logins: u64,
    pub(super) disconnects: u64,
    pub(super) frames_skipped: u64,
    pub(super) latency: Spread,
    /// One value for every frame that was due, skipped or not.
    pub(super) lag: Spread,
}

impl Flow {
    pub(super) fn merge(&mut self, other: &Self) {
        self.inputs += other.inputs;
        self.bytes_up += other.bytes_up;
        self.bytes_down += other.bytes_down;
        self.logins += other.logins;
        self.disconnects += other.disconnects;
        self.frames_skipped += other.frames_skipped;
        self.latency.merge(&other.latency);
        self.lag.merge(&other.lag);
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Score {
    pub(super) tally: Tally,
    pub(super) flow: Flow,
    pub(super) login: Spread,
    pub(super) login_queue: Spread,
    pub(super) logins_overdue: u64,
    pub(super) logins_given_up: u64,
    pub(super) rejoins: u64,
    pub(super) planned_leaves: u64,
    pub(super) converged: u64,
    disconnects: Reasons,
    login_failures: Reasons,
    moves: u64,
    longest_rejoin: Duration,
    longest_move: Duration,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Reasons(BTreeMap<String, u64>);

impl Reasons {
    fn count(&mut self, reason: String, times: u64) {
        let has_room = self.0.len() < MAX_REASONS || self.0.contains_key(&reason);
        let reason = if has_room {
            reason
        } else {
            "other reasons".to_owned()
        };
        *self.0.entry(reason).or_default() += times;
    }

    fn merge(&mut self, other: Self) {
        (other.0.into_iter()).for_each(|(reason, times)| self.count(reason, times));
    }
}

impl Score {
    pub(super) fn merge(&mut self, other: Self) {
        self.tally.merge(other.tally);
        self.flow.merge(&other.flow);
        self.login.merge(&other.login);
        self.login_queue.merge(&other.login_queue);
        self.logins_overdue += other.logins_overdue;
        self.disconnects.merge(other.disconnects);
        self.login_failures.merge(other.login_failures);
        self.logins_given_up += other.logins_given_up;
        self.rejoins += other.rejoins;
        self.planned_leaves += other.planned_leaves;
        self.converged += other.converged;
        self.moves += other.moves;
        self.longest_rejoin = self.longest_rejoin.max(other.longest_rejoin);
        self.longest_move = self.longest_move.max(other.longest_move);
    }

    pub(super) fn count_login_failure(&mut self, reason: String) {
        self.login_failures.count(reason, 1);
    }

    pub(super) fn count_disconnect(&mut self, reason: DisconnectReason) {
        self.flow.disconnects += 1;
        self.disconnects.count(reason.to_string(), 1);
    }

    pub(super) fn count_resumed(&mut self, Resumed { cause, pause }: Resumed) {
        let (count, longest) = match cause {
            Relink::Rejoined(reason) => {
                self.count_disconnect(reason);
                (&mut self.rejoins, &mut self.longest_rejoin)
            }
            _ => (&mut self.moves, &mut self.longest_move),
        };
        (*count, *longest) = (*count + 1, pause.max(*longest));
    }

    pub(super) fn fill(self, report: &mut LiveReport) {
        self.tally.fill(&mut report.common);
        report.input_to_state_ms = self.tally.latency.percentiles();
        report.login_ms = self.login.percentiles();
        report.login_queue_ms = self.login_queue.percentiles();
        report.logins_overdue = self.logins_overdue;
        report.common.disconnects = self.flow.disconnects;
        report.disconnect_reasons = self.disconnects.0;
        report.login_failures = self.login_failures.0;
        report.logins_given_up = self.logins_given_up;
        report.rejoins = self.rejoins;
        report.rejoin_ms_max = self.longest_rejoin.as_millis() as u64;
        report.planned_leaves = self.planned_leaves;
        report.players_converged = self.converged;
        report.moves = self.moves;
        report.move_pause_ms_max = self.longest_move.as_millis() as u64;
    }
}
