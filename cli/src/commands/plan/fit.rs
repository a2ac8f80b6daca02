//! How many of which machine carry one tier's load.

use anyhow::{Context, ensure};
use serde::Serialize;

use super::catalogue::{Catalogue, Machine, Role};

/// A twelfth of a year.
const MONTH_SECONDS: f64 = 365.25 * 86_400.0 / 12.0;

/// What a whole tier needs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Demand {
    pub(super) role: Role,
    /// Busy cores, of the kind that the benchmarks ran on.
    pub(super) cores: f64,
    /// The load of a piece that one core must carry alone, if the work comes in such pieces.
    pub(super) piece_cores: Option<f64>,
    /// Cores of each machine that do other work.
    pub(super) reserved_cores: u32,
    pub(super) memory_bytes: f64,
    /// On the wire, headers and gaps included.
    pub(super) bits_in: f64,
    pub(super) bits_out: f64,
    /// What goes to clients at the peak, as IP packets.
    pub(super) billed_bits: f64,
}

/// How hard machines may be worked.
#[derive(Clone, Copy, Debug)]
pub(super) struct Policy {
    /// The share of each resource that may be used at the peak.
    pub(super) usable: f64,
    /// Machines on top, to take over from failed ones.
    pub(super) spares: u32,
    /// The month's mean load, against the peak.
    pub(super) mean_load: f64,
}

/// One tier's machines. Shares are of all of them, spares included, at the peak.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Fit {
    pub(super) role: Role,
    pub(super) machine: String,
    pub(super) machines: u64,
    /// `cpu`, `nic` or `memory`.
    pub(super) bound_by: &'static str,
    pub(super) cpu_percent: f64,
    pub(super) nic_percent: f64,
    pub(super) gbps_in: f64,
    pub(super) gbps_out: f64,
    pub(super) tb_to_clients_per_month: f64,
    pub(super) monthly_rent: f64,
    pub(super) monthly_traffic: f64,
}

impl Fit {
    pub(super) fn monthly_cost(&self) -> f64 {
        self.monthly_rent + self.monthly_traffic
    }
}

impl Demand {
    /// On the machine that makes it cheapest.
    pub(super) fn fit(&self, catalogue: &Catalogue, policy: Policy) -> anyhow::Result<Fit> {
        let (role, mut machines) = (self.role.name(), catalogue.for_role(self.role).peekable());
        ensure!(machines.peek().is_some(), "no machine has the role {role}");
        let fits = machines.filter_map(|machine| self.fit_on(machine, policy));
        let cheapest = fits.min_by(|a, b| a.monthly_cost().total_cmp(&b.monthly_cost()));
        cheapest.with_context(|| match self.piece_cores {
            Some(cores) => format!(
                "a cell takes {cores:.2} cores, which no {role}'s core has within the headroom; raise --cells"
            ),
            None => format!("a {role} needs more than {} core", self.reserved_cores),
        })
    }

    fn fit_on(&self, machine: &Machine, policy: Policy) -> Option<Fit> {
        let whole_core = machine.core_speed * policy.usable;
        let core = (self.piece_cores).map_or(whole_core, |piece| piece * whole(whole_core / piece));
        let cores = core * f64::from(machine.cores.saturating_sub(self.reserved_cores));
        let (bits, nic) = (self.bits_in.max(self.bits_out), machine.nic_gbps * 1e9);
        let needs = [
            (
                "memory",
                self.memory_bytes / (machine.memory_gb * 1e9 * policy.usable),
            ),
            ("nic", bits / (nic * policy.usable)),
            ("cpu", self.cores / cores),
        ];
        let (bound_by, need) = needs.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let machines = -whole(-need) + f64::from(policy.spares);
        let tb = self.billed_bits * policy.mean_load * MONTH_SECONDS / 8e12;
        machines.is_finite().then(|| Fit {
            role: self.role,
            machine: machine.name.clone(),
            machines: machines as u64,
            bound_by,
            cpu_percent: 100.0 * self.cores
                / (machines * f64::from(machine.cores) * machine.core_speed),
            nic_percent: 100.0 * bits / (machines * nic),
            gbps_in: self.bits_in / 1e9,
            gbps_out: self.bits_out / 1e9,
            tb_to_clients_per_month: tb,
            monthly_rent: machines * machine.monthly_price,
            monthly_traffic: (tb - machines * machine.included_tb).max(0.0) * machine.price_per_tb,
        })
    }
}

/// Rounds down, but not for an error in the last digit.
pub(super) fn whole(count: f64) -> f64 {
    (count + count.abs() * 1e-9).floor()
}
