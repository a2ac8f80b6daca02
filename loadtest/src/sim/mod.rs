//! The whole cluster and its clients in virtual time.
//!
//! The production cores, the SDK and the game's code all run, and every UDP packet is really
//! encoded and sealed. Left out are the kernel, and QUIC and gRPC themselves, whose streams are
//! modelled as reliable links. One seed gives one run, on any number of threads.

pub(crate) mod agenda;
mod audit;
mod blueprint;
mod checks;
pub(crate) mod cluster;
mod crashes;
pub(crate) mod disk;
mod faults;
pub(crate) mod hosts;
mod household;
mod jobs;
mod simulation;
mod storage;
pub(crate) mod street;
#[cfg(test)]
mod tests;
mod traffic;
mod view_delay;
mod view_error;

use std::sync::Arc;
use std::time::Duration;

use clap::value_parser;
use myriad_client::Bot;
use myriad_game::{Game, Setup};
use myriad_proto::snapshot::{SettingsError, ViewSettings};
use serde::{Deserialize, Serialize};

use crate::flags::parse_percent;
use crate::{Load, Report, World};
pub(crate) use simulation::START;
use simulation::Simulation;
pub use traffic::Traffic;
pub use view_error::TierReport;

/// What only a simulation can be asked for.
#[derive(clap::Args, Clone, Debug, PartialEq)]
#[command(next_help_heading = "Simulation")]
#[non_exhaustive]
pub struct SimOptions {
    /// Decides everything that is random.
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
    /// Lose packets in runs of this mean length, rather than one by one.
    #[arg(long, value_name = "PACKETS", default_value_t = 1, value_parser = value_parser!(u16).range(1..))]
    pub loss_burst: u16,
    /// Deliver this share of packets twice.
    #[arg(long, value_name = "N", default_value = "0", value_parser = parse_percent)]
    pub duplicate_percent: f64,
    /// The clients' frame rate.
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u32).range(20..=1000))]
    pub frame_hz: u32,
    /// How many packets of inputs each client sends a second.
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u32).range(20..=250))]
    pub send_hz: u32,
    /// Inject random partitions, stalls, storms, pauses, broken links and client restarts, and give
    /// each client its own frame rate and a skewed clock. Only the checks then decide the result.
    #[arg(long)]
    pub faults: bool,
    /// How many threads share the work, which changes no result [default: one a core].
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    pub threads: Option<u16>,
    /// Tiles and tiers.
    #[arg(skip)]
    pub view: ViewSettings,
}

impl SimOptions {
    fn threads(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        self.threads.map_or_else(cores, usize::from).max(1)
    }
}

impl Default for SimOptions {
    fn default() -> Self {
        crate::flags::defaults()
    }
}

/// What a simulation found. Every figure is in virtual time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SimReport {
    /// The keys that a load test has too.
    #[serde(flatten)]
    pub report: Report,
    /// The seed of the run.
    pub seed: u64,
    /// A hash of every player's final state.
    pub state_digest: String,
    /// From making an input to its result being drawn by another player, in the near tier.
    pub input_to_view_ms_median: Option<f64>,
    /// The 99th percentile of the same.
    pub input_to_view_ms_p99: Option<f64>,
    /// How far each tier's drawn players were from the truth, and how old.
    pub tiers: std::collections::BTreeMap<String, TierReport>,
    /// From the first login to the opening of the window.
    pub warm_up_seconds: f64,
    /// Every step that player servers made, the warm-up and the drain included.
    pub steps_in_all: u64,
    /// The world servers' work.
    #[serde(flatten)]
    pub traffic: Traffic,
    /// The check that failed, which ended the run, if one did.
    pub check_failed: Option<String>,
    /// What the simulation leaves out.
    pub left_out: String,
}

impl std::fmt::Display for SimReport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.report)?;
        if let Some((median, p99)) = self.input_to_view_ms_median.zip(self.input_to_view_ms_p99) {
            writeln!(
                f,
                "delay     {median:.1} ms from input to another's view (median; p99 {p99:.1} ms)"
            )?;
        }
        for (
            name,
            TierReport {
                error_m, age_ms, ..
            },
        ) in &self.tiers
        {
            let ([error, worst_error], [age, worst_age]) = (error_m, age_ms);
            writeln!(
                f,
                "{name:<9} {error:.3} m off and {age:.0} ms old (median; p99 {worst_error:.3} m, {worst_age:.0} ms)"
            )?;
        }
        let traffic = &self.traffic;
        writeln!(
            f,
            "cells     {} states stored, {:.0} to a batch; {} updates encoded",
            traffic.states_stored, traffic.states_per_batch, traffic.updates_encoded
        )?;
        writeln!(f, "left out  {}", self.left_out)?;
        writeln!(f, "digest    {} (seed {})", self.state_digest, self.seed)
    }
}

/// Why a simulation cannot start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SimError {
    /// View settings out of range.
    #[error(transparent)]
    View(#[from] SettingsError),
    /// A world server with more tiles than a link can take.
    #[error("a world server has too many tiles to encode them all; add world servers: {0}")]
    Tiles(myriad_proto::snapshot::link::LinkError),
    /// A level that fog of war cannot cover.
    #[error(transparent)]
    Visibility(#[from] myriad_game::level::VisibilityError),
    /// A recording that cannot be read.
    #[error(transparent)]
    Trace(#[from] crate::TraceError),
    /// Cells that cannot be shared out.
    #[error(transparent)]
    Ownership(#[from] myriad_fleet::OwnershipError),
    /// A game or a world that the database does not take.
    #[error(transparent)]
    Database(#[from] myriad_world_db::Error),
}

/// Runs `load` on `world`. `progress` is told how much of the window has passed, from time to time.
pub fn simulate<G: Game, B: Bot<G>>(
    setup: &Arc<Setup<G>>,
    world: &World,
    load: &Load,
    options: &SimOptions,
    progress: impl FnMut(Duration),
) -> Result<SimReport, SimError> {
    let mut simulation = Simulation::<G, B>::new(setup, world, load, options)?;
    let outcome = simulation.play(progress);
    Ok(simulation.report(outcome.err()))
}
