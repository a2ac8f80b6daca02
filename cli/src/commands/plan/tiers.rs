//! What each tier must carry for so many players, and the plan that results.

use std::fmt;

use clap::value_parser;
use myriad_loadtest::Cells;
use serde::Serialize;

use super::catalogue::{Catalogue, Role};
use super::figures::Figures;
use super::fit::{Demand, Fit, Policy, whole};
use crate::config::Io;
use crate::table::align;

/// IPv4 and UDP.
const IP_BYTES: f64 = 28.0;
/// Ethernet's header, checksum, preamble and gap.
const ETHERNET_BYTES: f64 = 38.0;
/// What TCP, TLS or QUIC and Ethernet add to the streams between servers.
const STREAM_OVERHEAD: f64 = 1.1;
/// The benchmarks' cell, and their rate of inputs.
const CELL_PLAYERS: f64 = 10_000.0;
const INPUT_HZ: f64 = 100.0;

const CAVEAT: &str = "Extrapolated from the benchmarks, in proportion to the players; nothing of this \
    size has been run. It leaves out join servers, etcd, PostgreSQL and monitoring.";

#[derive(clap::Args, Clone, Debug)]
pub(super) struct Wishes {
    /// How many play at the peak.
    #[arg(long, value_name = "N", default_value_t = 1_000_000, value_parser = value_parser!(u32).range(1..))]
    players: u32,
    /// The grid that they are evenly spread over [default: the fewest cells that each fit a core].
    #[arg(long, value_name = "WxH")]
    cells: Option<Cells>,
    /// The places that have relays. Each serves an equal share of the players, and takes its own copy of every cell's snapshots.
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    sites: u32,
    /// The player servers' packet path.
    #[arg(long, value_enum, default_value = "xdp")]
    io: Io,
    /// How much of each core, card and memory stays free at the peak.
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = value_parser!(u8).range(..=95))]
    headroom_percent: u8,
    /// Machines on top of that, in each tier and site.
    #[arg(long, value_name = "N", default_value_t = 1)]
    spares: u32,
    /// The month's mean number of players, against the peak. It decides the bill for traffic.
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u8).range(1..=100))]
    mean_load_percent: u8,
}

#[derive(Debug, Serialize)]
pub(super) struct Plan {
    players: u32,
    cells: u64,
    headroom_percent: u8,
    tiers: [Tier; 3],
    monthly_cost: f64,
    monthly_cost_per_player: f64,
    /// The measurements that it starts from.
    measured: Figures,
    caveat: &'static str,
}

#[derive(Debug, Serialize)]
struct Tier {
    #[serde(flatten)]
    fit: Fit,
    monthly_cost_per_player: f64,
}

impl Plan {
    pub(super) fn new(
        wishes: &Wishes,
        figures: &Figures,
        catalogue: &Catalogue,
    ) -> anyhow::Result<Self> {
        let policy = Policy {
            usable: f64::from(100 - wishes.headroom_percent) / 100.0,
            spares: wishes.spares,
            mean_load: f64::from(wishes.mean_load_percent) / 100.0,
        };
        let players = f64::from(wishes.players);
        let full_cells = players / CELL_PLAYERS;
        let world_cores = full_cells * figures.get("cell_cores")?;
        let speeds = catalogue
            .for_role(Role::WorldServer)
            .map(|machine| machine.core_speed);
        let slowest = speeds.reduce(f64::min).unwrap_or(1.0);
        let fewest = -whole(-world_cores / (slowest * policy.usable));
        let cells = wishes
            .cells
            .map_or(fewest, |grid| (grid.columns * grid.rows).into());

        let states =
            players * INPUT_HZ * 8.0 * figures.get("cell_bytes_per_update")? * STREAM_OVERHEAD;
        let snapshots = full_cells * figures.get("source_bits_per_second")? * STREAM_OVERHEAD;
        let player_servers = player_demand(wishes, figures, states)?.fit(catalogue, policy)?;
        let mut relays = relay_demand(wishes, figures, snapshots)?.fit(catalogue, policy)?;
        // Each machine after a site's first shares a cell with its neighbour, and both take it.
        let shared_cells = relays.machines.saturating_sub(wishes.sites.into()) as f64;
        relays.gbps_in += shared_cells * snapshots / cells / 1e9;
        let world = Demand {
            role: Role::WorldServer,
            cores: world_cores,
            cells: Some(cells),
            sites: 1,
            reserved_cores: 1,
            memory_bytes: full_cells * figures.get("history_mb_per_second")? * 1e6,
            bits_in: states,
            bits_out: relays.gbps_in * 1e9,
            billed_bits: 0.0,
        };
        let fits = [player_servers, world.fit(catalogue, policy)?, relays];
        let monthly_cost = fits.iter().map(Fit::monthly_cost).sum();
        Ok(Self {
            players: wishes.players,
            cells: cells as u64,
            headroom_percent: wishes.headroom_percent,
            tiers: fits.map(|fit| Tier {
                monthly_cost_per_player: fit.monthly_cost() / players,
                fit,
            }),
            monthly_cost,
            monthly_cost_per_player: monthly_cost / players,
            measured: figures.clone(),
            caveat: CAVEAT,
        })
    }
}

fn player_demand(wishes: &Wishes, figures: &Figures, states: f64) -> anyhow::Result<Demand> {
    let players = f64::from(wishes.players);
    let micros = figures.get(match wishes.io {
        Io::Sockets => "sockets_us_per_input",
        _ => "xdp_us_per_input",
    })?;
    let bits = |bytes: f64| players * INPUT_HZ * 8.0 * (bytes + IP_BYTES);
    let (up, down) = (figures.get("bytes_up")?, figures.get("bytes_down")?);
    Ok(Demand {
        role: Role::PlayerServer,
        cores: players * INPUT_HZ * micros / 1e6,
        cells: None,
        sites: 1,
        reserved_cores: 1,
        memory_bytes: players * figures.get("bytes_per_player")?,
        bits_in: bits(up + ETHERNET_BYTES),
        bits_out: bits(down + ETHERNET_BYTES) + states,
        billed_bits: bits(down),
    })
}

fn relay_demand(wishes: &Wishes, figures: &Figures, snapshots: f64) -> anyhow::Result<Demand> {
    let players = f64::from(wishes.players) / f64::from(wishes.sites);
    let down = players * figures.get("down_bits_per_second")?;
    let packets = players * figures.get("packets_per_viewer_per_second")?;
    Ok(Demand {
        role: Role::Relay,
        cores: players / figures.get("viewers_per_core")?,
        cells: None,
        sites: wishes.sites,
        // The parent of the machine's relays.
        reserved_cores: 1,
        // No benchmark measures it.
        memory_bytes: 0.0,
        bits_in: snapshots,
        bits_out: down + packets * 8.0 * ETHERNET_BYTES,
        billed_bits: down,
    })
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let heads = [
            "TIER",
            "MACHINES",
            "BOUND BY",
            "CPU",
            "NIC",
            "GBIT/S IN",
            "OUT",
            "RENT",
            "TRAFFIC",
            "A PLAYER",
        ];
        let mut rows = vec![heads.map(str::to_owned)];
        rows.extend(self.tiers.iter().map(|tier @ Tier { fit, .. }| {
            [
                fit.role.name().to_owned(),
                format!("{} × {}", fit.machines, fit.machine),
                fit.bound_by.to_owned(),
                format!("{:.0}%", fit.cpu_percent),
                format!("{:.0}%", fit.nic_percent),
                format!("{:.1}", fit.gbps_in),
                format!("{:.1}", fit.gbps_out),
                format!("{:.0}", fit.monthly_rent),
                format!("{:.0}", fit.monthly_traffic),
                format!("{:.4}", tier.monthly_cost_per_player),
            ]
        }));
        let (players, cells, headroom) = (self.players, self.cells, self.headroom_percent);
        writeln!(
            f,
            "{players} players in {cells} cells, with {headroom}% headroom\n"
        )?;
        writeln!(f, "{}", align(&rows))?;
        let (all, each) = (self.monthly_cost, self.monthly_cost_per_player);
        writeln!(f, "{all:.0} a month, or {each:.4} a player\n{CAVEAT}")
    }
}
