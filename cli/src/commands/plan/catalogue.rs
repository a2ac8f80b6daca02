//! The user's machines and prices.

use anyhow::{anyhow, ensure};
use serde::{Deserialize, Serialize};

use crate::config::stray_character;

/// What a machine is rented for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Role {
    PlayerServer,
    WorldServer,
    Relay,
}

impl Role {
    pub(super) const fn name(self) -> &'static str {
        match self {
            Self::PlayerServer => "player-server",
            Self::WorldServer => "world-server",
            Self::Relay => "relay",
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Catalogue {
    pub(super) machine: Vec<Machine>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Machine {
    pub(super) name: String,
    pub(super) cores: u32,
    pub(super) memory_gb: f64,
    /// Each way.
    pub(super) nic_gbps: f64,
    pub(super) monthly_price: f64,
    /// One of its cores, against one of the benchmarks'.
    #[serde(default = "one")]
    pub(super) core_speed: f64,
    /// For traffic to clients, beyond what is included.
    #[serde(default)]
    pub(super) price_per_tb: f64,
    #[serde(default)]
    pub(super) included_tb: f64,
    /// Any, if it is left out.
    pub(super) roles: Option<Vec<Role>>,
}

const fn one() -> f64 {
    1.0
}

impl Catalogue {
    pub(super) fn parse(text: &str) -> anyhow::Result<Self> {
        let catalogue: Self = toml::from_str(text).map_err(|error| {
            anyhow!(
                "{error}{}",
                stray_character(text, &error).unwrap_or_default()
            )
        })?;
        for machine in &catalogue.machine {
            let name = &machine.name;
            for (key, value) in [
                ("cores", machine.cores.into()),
                ("memory_gb", machine.memory_gb),
                ("nic_gbps", machine.nic_gbps),
                ("core_speed", machine.core_speed),
            ] {
                let is_sound = value.is_finite() && value > 0.0;
                ensure!(is_sound, "{name:?} has {key} = {value}; it must be above 0");
            }
            for (key, value) in [
                ("monthly_price", machine.monthly_price),
                ("price_per_tb", machine.price_per_tb),
                ("included_tb", machine.included_tb),
            ] {
                let is_sound = value.is_finite() && value >= 0.0;
                ensure!(
                    is_sound,
                    "{name:?} has {key} = {value}; it must be 0 or more"
                );
            }
        }
        Ok(catalogue)
    }

    pub(super) fn for_role(&self, role: Role) -> impl Iterator<Item = &Machine> {
        let serves =
            move |machine: &&Machine| machine.roles.as_ref().is_none_or(|r| r.contains(&role));
        self.machine.iter().filter(serves)
    }
}
