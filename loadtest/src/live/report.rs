//! The report of a load test on real sockets.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use myriad_fleet::join::ServerStatus;
use serde::Serialize;

use super::{Capacity, Percentiles, Point};
use crate::Report;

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
    /// Bots that stopped trying to log in.
    pub logins_given_up: u64,
    /// Logins that had waited for 2 s or more, and were still not over, when the run ended.
    pub logins_overdue: u64,
    /// Bots that left because of churn. They are not disconnects.
    pub planned_leaves: u64,
    /// Bots that converged, and ended within 30 m of the spot.
    pub players_converged: u64,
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
    /// The cores that the generators used in the window.
    pub bots_cpu_cores: f64,
    /// The bots for each of those cores.
    pub bots_per_core: f64,
    /// The resident memory that each bot added to its generator.
    pub bytes_per_bot: u64,
    /// Each process that ran bots.
    pub generators: Vec<GeneratorReport>,
    /// The names of those that died.
    pub agents_died: Vec<String>,
    /// The names of the servers that died.
    pub servers_died: Vec<String>,
    /// Each server that was watched.
    pub servers: Vec<ServerReport>,
    /// The scenarios, as `--scenario` takes them.
    pub scenario: String,
    /// From when an input was due to the state after it, over the window.
    pub input_to_state_ms: Option<Percentiles>,
    /// From when a login was due to the bot's first state, over the whole run. One that never
    /// got there counts with the time that it waited.
    pub login_ms: Option<Percentiles>,
    /// From when a scheduled login was due to when its generator began it.
    pub login_queue_ms: Option<Percentiles>,
    /// From when a bot's frame was due to when it ran, over the window.
    pub generator_lag_ms: Option<Percentiles>,
    /// Too many frames ran late, so the run says little about the servers.
    pub generator_fell_behind: bool,
    /// The generator fell behind, or its own delays explain every objective that was missed.
    pub generator_bound: bool,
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
    /// At the end of the window.
    pub resident_bytes: Option<u64>,
    /// At the end of the window.
    pub open_descriptors: Option<u64>,
    /// For a world server, the players' states that it stored in the window.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub states_stored: Option<u64>,
    /// How it died, if it did.
    pub died: Option<String>,
}

/// How one process that ran bots fared in the window.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct GeneratorReport {
    /// `this process`, or `agent` and its address.
    pub name: String,
    /// Its share of the bots.
    pub bots: u64,
    /// The cores that it used.
    pub cpu_cores: f64,
    /// At the end of the window.
    pub resident_bytes: u64,
    /// How much of that is more than it had before it ran any bot.
    pub bytes_for_bots: u64,
    /// How punctual each of its threads was.
    pub threads: Vec<ThreadReport>,
    /// How it died, if it did. The report then lacks its bots' inputs and shots.
    pub died: Option<String>,
}

/// How one thread of a generator fared in the window.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ThreadReport {
    /// Its share of the bots.
    pub bots: u64,
    /// Their frames that were due.
    pub frames: u64,
    /// Those that ran more than a whole frame late, or were skipped for a later one.
    pub frames_late: u64,
}

impl ThreadReport {
    pub(super) fn late_percent(&self) -> f64 {
        100.0 * self.frames_late as f64 / self.frames.max(1) as f64
    }
}

impl LiveReport {
    pub(super) fn set_generators(&mut self, generators: Vec<GeneratorReport>) {
        let sum = |of: fn(&GeneratorReport) -> u64| generators.iter().map(of).sum::<u64>();
        let bots = sum(|each| each.bots);
        self.bytes_per_bot = sum(|each| each.bytes_for_bots) / bots.max(1);
        self.bots_cpu_cores = generators.iter().map(|each| each.cpu_cores).sum();
        if self.bots_cpu_cores > 0.0 {
            self.bots_per_core = (bots as f64 / self.bots_cpu_cores).round();
        }
        self.generators = generators;
    }

    /// Whether the bots were started, and no agent died.
    pub fn has_whole_generator(&self) -> bool {
        !self.generators.is_empty() && self.agents_died.is_empty()
    }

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
        if let Some(Percentiles { p50, p99, .. }) = self.login_ms {
            let leaves = self.planned_leaves;
            writeln!(
                f,
                "logins    {p50:.0} ms (median), {p99:.0} ms (p99), {leaves} planned leaves"
            )?;
        }
        if let Some(Percentiles { p99, .. }) = self.login_queue_ms {
            writeln!(
                f,
                "          {p99:.0} ms (p99) before the generator began them"
            )?;
        }
        let (per_core, kilobytes) = (self.bots_per_core, self.bytes_per_bot / 1000);
        writeln!(f, "bots      {per_core} a core, {kilobytes} kB each")?;
        let mut heading = "cores";
        for generator in &self.generators {
            let GeneratorReport {
                name,
                bots,
                cpu_cores,
                died,
                ..
            } = generator;
            let heading = std::mem::take(&mut heading);
            let late =
                (generator.threads.iter().map(ThreadReport::late_percent)).fold(0.0, f64::max);
            write!(
                f,
                "{heading:10}{cpu_cores:.2} {name}, with {bots} bots and {late:.1}% of frames late on its worst thread"
            )?;
            end_line(f, died.as_deref())?;
        }
        for ServerReport {
            name,
            cpu_cores,
            died,
            ..
        } in &self.servers
        {
            match cpu_cores {
                Some(cores) => write!(f, "          {cores:.2} {name}")?,
                None => write!(
                    f,
                    "             ? {name} (no metrics, so its counts are missing)"
                )?,
            }
            end_line(f, died.as_deref())?;
        }
        self.capacity.iter().try_for_each(|found| found.fmt(f))
    }
}

fn end_line(f: &mut fmt::Formatter<'_>, died: Option<&str>) -> fmt::Result {
    match died {
        Some(how) => writeln!(f, ", which died ({how})"),
        None => writeln!(f),
    }
}
