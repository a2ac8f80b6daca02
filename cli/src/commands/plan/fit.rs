//! How many of which machine carry one tier's load.

use anyhow::{Context, ensure};
use serde::Serialize;

use super::catalogue::{Catalogue, Machine, Role};

/// A twelfth of a year.
const MONTH_SECONDS: f64 = 365.25 * 86_400.0 / 12.0;

/// What a tier needs at one site.
#[derive(Clone, Copy, Debug)]
pub(super) struct Demand {
    pub(super) role: Role,
    /// Busy cores, of the kind that the benchmarks ran on.
    pub(super) cores: f64,
    /// How many cells the work comes in, if it does. One core and one card must carry each.
    pub(super) cells: Option<f64>,
    /// How many places have all of this demand, each with machines of its own.
    pub(super) sites: u32,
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
        let (role, reserved) = (self.role.name(), self.reserved_cores);
        let machines = catalogue.for_role(self.role);
        let mut machines = machines
            .filter(|machine| machine.cores > reserved)
            .peekable();
        let has_any = machines.peek().is_some();
        ensure!(
            has_any,
            "no machine has the role {role} and more than {reserved} core"
        );
        let fits = machines.filter_map(|machine| self.fit_on(machine, policy));
        let cheapest = fits.min_by(|a, b| a.monthly_cost().total_cmp(&b.monthly_cost()));
        cheapest.with_context(|| {
            let cells = self.cells.unwrap_or(1.0);
            let (cores, gbps) = (self.cores / cells, self.bits() / cells / 1e9);
            format!(
                "a cell takes {cores:.2} cores and {gbps:.2} Gbit/s, which no {role} has on one \
                 core and card within the headroom; raise --cells"
            )
        })
    }

    fn bits(&self) -> f64 {
        self.bits_in.max(self.bits_out)
    }

    fn fit_on(&self, machine: &Machine, policy: Policy) -> Option<Fit> {
        // What is left of `room` once only whole cells have been put in it.
        let packed = |room: f64, load: f64| {
            let (room, cell) = (room * policy.usable, self.cells.map(|cells| load / cells));
            cell.map_or(room, |cell| cell * whole(room / cell))
        };
        let working_cores = f64::from(machine.cores - self.reserved_cores);
        let (bits, nic) = (self.bits(), machine.nic_gbps * 1e9);
        let needs = [
            (
                "memory",
                self.memory_bytes / (machine.memory_gb * 1e9 * policy.usable),
            ),
            ("nic", bits / packed(nic, bits)),
            (
                "cpu",
                self.cores / (working_cores * packed(machine.core_speed, self.cores)),
            ),
        ];
        let (bound_by, need) = needs.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let (here, sites) = (
            -whole(-need) + f64::from(policy.spares),
            f64::from(self.sites),
        );
        let machines = here * sites;
        let tb = sites * self.billed_bits * policy.mean_load * MONTH_SECONDS / 8e12;
        need.is_finite().then(|| Fit {
            role: self.role,
            machine: machine.name.clone(),
            machines: machines as u64,
            bound_by,
            cpu_percent: 100.0 * self.cores
                / (here * f64::from(machine.cores) * machine.core_speed),
            nic_percent: 100.0 * bits / (here * nic),
            gbps_in: sites * self.bits_in / 1e9,
            gbps_out: sites * self.bits_out / 1e9,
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
