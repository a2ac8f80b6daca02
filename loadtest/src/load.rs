//! The flags that describe a load, for real and for simulated runs alike.

use std::path::PathBuf;
use std::time::Duration;

use clap::value_parser;
use myriad_game::level::LevelOptions;
use myriad_proto::TickRate;

use crate::flags::{defaults, parse_millis, parse_percent, parse_seconds};
use crate::{Cells, Conduct, WorldPlan};

/// The most players in one run.
pub const MAX_PLAYERS: u32 = 10_000_000;

/// The reference workload: a million players on 125 player servers.
const PLAYERS_PER_SERVER: u32 = 8000;

/// How many bots play, for how long, where, and over what network.
#[derive(clap::Args, Clone, Debug, PartialEq)]
#[command(next_help_heading = "Load")]
#[non_exhaustive]
pub struct Load {
    /// How many bots play.
    #[arg(long, value_name = "N", default_value_t = 100)]
    #[arg(value_parser = value_parser!(u32).range(1..=MAX_PLAYERS.into()))]
    pub players: u32,
    /// How many of them take and decode snapshots [default: all].
    #[arg(long, value_name = "N")]
    pub viewers: Option<u32>,
    /// The measured window, which opens after everyone has joined.
    #[arg(long, value_name = "S", default_value = "10", value_parser = parse_seconds)]
    pub seconds: Duration,
    /// The grid: 1 km cells, or cells fitted to the level [default: one a world server].
    #[arg(long, value_name = "WxH")]
    pub cells: Option<Cells>,
    /// How many player servers [default: one for each 8,000 players].
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    pub player_servers: Option<u16>,
    /// How many world servers.
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..))]
    pub world_servers: u16,
    /// How many relays.
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..))]
    pub relays: u16,
    /// The world's tick rate, from 10 to 128 [default: 100].
    #[arg(long = "tick-hz", value_name = "N", value_parser = parse_tick_rate)]
    pub tick_rate: Option<TickRate>,
    /// A glTF, OBJ or PNG level [default: the generated world].
    #[arg(long, value_name = "FILE")]
    pub level: Option<PathBuf>,
    /// Drive movement from time-shifted copies of this recording.
    #[arg(long, value_name = "FILE.csv")]
    pub trace: Option<PathBuf>,
    /// How they play. A command sets it from its own flags.
    #[arg(skip)]
    pub conduct: Conduct,
    /// Add this round trip to every bot's packets.
    #[arg(long, value_name = "N", default_value = "0", value_parser = parse_millis)]
    pub rtt_ms: f64,
    /// Vary each packet's delay by up to this much, either way.
    #[arg(long, value_name = "N", default_value = "0", value_parser = parse_millis)]
    pub jitter_ms: f64,
    /// Lose this share of packets, in each direction.
    #[arg(long, value_name = "N", default_value = "0", value_parser = parse_percent)]
    pub loss_percent: f64,
}

fn parse_tick_rate(text: &str) -> Result<TickRate, Box<dyn std::error::Error + Send + Sync>> {
    Ok(TickRate::new(text.parse()?)?)
}

impl Default for Load {
    fn default() -> Self {
        defaults()
    }
}

impl Load {
    /// The `seconds` of a run that goes on until it is stopped. It can be added to an instant.
    pub const ENDLESS: Duration = Duration::from_hours(100 * 365 * 24);

    /// How many bots view: at most all of them.
    pub fn viewers(&self) -> u32 {
        self.viewers.unwrap_or(u32::MAX).min(self.players)
    }

    /// The world's tick rate.
    pub fn tick_rate(&self) -> TickRate {
        self.tick_rate.unwrap_or_default()
    }

    /// How many player servers there are.
    pub fn player_servers(&self) -> u16 {
        let needed = u16::try_from(self.players.div_ceil(PLAYERS_PER_SERVER));
        self.player_servers.unwrap_or(needed.unwrap_or(u16::MAX))
    }

    /// The world that the flags describe, with its level read as `level_options` say.
    pub fn world_plan(&self, level_options: LevelOptions) -> WorldPlan {
        let cells = self
            .cells
            .unwrap_or(Cells::at_least(self.world_servers.into()));
        WorldPlan {
            level: self.level.clone(),
            level_options,
            ..WorldPlan::new(cells)
        }
    }
}
