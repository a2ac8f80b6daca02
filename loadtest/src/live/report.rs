//! The report of a load test on real sockets.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use myriad_fleet::join::ServerStatus;
use serde::Serialize;

use super::{Capacity, Percentiles, Point};
use crate::{Objectives, Report};

/// The shared keys, and those that only real processes have.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct LiveReport {
    /// The keys that the simulator has too.
    #[serde(flatten)]
    pub common: Report,
    /// The run was stopped before its time was up.
    pub interrupted: bool,
    /// How many bots were disconnected, for each reason.
    pub disconnect_reasons: BTreeMap<String, u64>,
    /// How many logins failed, for each reason.
    pub login_failures: BTreeMap<String, u64>,
    /// Logins that brought a disconnected bot back.
    pub rejoins: u64,
    /// The longest that a bot whose server was lost went without its state.
    pub rejoin_ms_max: u64,
    /// Bots that a draining server moved to another. They are not disconnects.
    pub moves: u64,
    /// The longest that a bot who moved went without its state.
    pub move_pause_ms_max: u64,
    /// Frames of the window that bots missed because their thread was late. The inputs after a
    /// missed frame are fewer and longer, so the servers had less to do.
    pub bot_frames_skipped: u64,
    /// The cores that this process used in the window.
    pub bots_cpu_cores: f64,
    /// The names of the servers that died.
    pub servers_died: Vec<String>,
    /// Each server that was watched.
    pub servers: Vec<ServerReport>,
    /// The scenarios, as `--scenario` takes them.
    pub scenario: String,
    /// From when an input was due to the state after it, over the window.
    pub input_to_state_ms: Option<Percentiles>,
    /// From when a login was due to the bot's first state, over the whole run.
    pub login_ms: Option<Percentiles>,
    /// From when a bot's frame was due to when it ran, over the window.
    pub generator_lag_ms: Option<Percentiles>,
    /// Too many frames ran late, so the run says little about the servers.
    pub generator_fell_behind: bool,
    /// With `--find-capacity`, the search. All else is then of its best trial, or else its last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity: Option<Capacity>,
    /// The ramp and the window, in at most a few thousand points.
    pub timeline: Vec<Point>,
}

/// How one server fared.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ServerReport {
    /// Its role and id.
    pub name: String,
    /// The cores that it used in the window; `None` if its metrics were out of reach, in which
    /// case the report lacks its counts.
    pub cpu_cores: Option<f64>,
    /// For a world server, the players' states that it stored in the window.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub states_stored: Option<u64>,
    /// How it died, if it did.
    pub died: Option<String>,
}

impl LiveReport {
    pub(super) fn new(players: u32, player_servers: &[ServerStatus]) -> Self {
        let paths: BTreeSet<_> = player_servers.iter().map(|server| &*server.io).collect();
        let mut report = Self::default();
        report.common.io = Vec::from_iter(paths).join("+");
        report.common.players = players.into();
        report
    }

    /// The report of a test that could not start.
    pub fn not_run(players: u32, cause: String) -> Self {
        let mut report = Self::new(players, &[]);
        report.common.objectives_missed.push(cause);
        report
    }

    /// Notes how a server died, for whoever started it and so knows.
    pub fn record_death(&mut self, name: &str, how: String) {
        let known = self.servers.iter().position(|server| server.name == name);
        let server = match known {
            Some(index) => &mut self.servers[index],
            None => self.servers.push_mut(ServerReport {
                name: name.to_owned(),
                ..ServerReport::default()
            }),
        };
        server.died = Some(how);
    }

    /// Lists the servers that died, and every objective that the run missed.
    pub fn judge(&mut self, objectives: &Objectives) {
        let mut missed = objectives.missed_by(&self.common);
        self.servers_died.clear();
        for server in &self.servers {
            if let Some(how) = &server.died {
                missed.push(format!("{} died ({how})", server.name));
                self.servers_died.push(server.name.clone());
            }
        }
        if self.interrupted {
            missed.push("the run was interrupted".to_owned());
        }
        self.common.objectives_missed = missed;
    }
}

impl fmt::Display for LiveReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.common.fmt(f)?;
        for (reason, count) in &self.disconnect_reasons {
            writeln!(f, "dropped   {count} times: {reason}")?;
        }
        for (reason, count) in &self.login_failures {
            writeln!(f, "refused   {count} times: {reason}")?;
        }
        let (cores, skipped) = (self.bots_cpu_cores, self.bot_frames_skipped);
        writeln!(
            f,
            "cores     {cores:.2} bots, which skipped {skipped} frames"
        )?;
        for ServerReport {
            name,
            cpu_cores,
            died,
            ..
        } in &self.servers
        {
            let died = died.as_ref().map(|how| format!(", which died ({how})"));
            match cpu_cores {
                Some(cores) => write!(f, "          {cores:.2} {name}")?,
                None => write!(
                    f,
                    "             ? {name} (no metrics, so its counts are missing)"
                )?,
            }
            writeln!(f, "{}", died.unwrap_or_default())?;
        }
        Ok(())
    }
}
