//! The flags that say how bots come, play and go.

use std::time::Duration;

use clap::ValueEnum;

use crate::flags::{defaults, parse_seconds};
use crate::{Conduct, Load};

const DEFAULT_SESSION: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Scenario {
    /// Wander, and hold fire.
    #[value(alias = "roaming")]
    Roam,
    /// Attack whoever is in view.
    Firefight,
    /// Make for the middle of the level. They hold fire unless `firefight` is named too.
    Converge,
    /// Everyone logs in at the same instant.
    LoginStorm,
    /// Bots leave throughout the window, and others take their places.
    Churn,
    /// Move as the people in --trace did.
    Recorded,
}

/// Any number of scenarios at once.
#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Scenario")]
pub struct Scenarios {
    /// What the bots do. Name several with commas. They fight unless `roam` or `converge` is named.
    #[arg(
        long = "scenario",
        value_name = "NAME",
        value_enum,
        value_delimiter = ','
    )]
    #[arg(default_value = "firefight")]
    names: Vec<Scenario>,
    /// Spread the first logins evenly over this long [default: as fast as they are answered].
    #[arg(long, value_name = "S", value_parser = parse_seconds)]
    ramp_seconds: Option<Duration>,
    /// With `churn`, how long a bot stays on average [default: 60].
    #[arg(long, value_name = "S", value_parser = parse_seconds)]
    session_seconds: Option<Duration>,
}

/// Flags that contradict each other, or lack another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ScenarioError(&'static str);

impl Default for Scenarios {
    fn default() -> Self {
        defaults()
    }
}

impl Scenarios {
    /// Refuses what cannot be played.
    pub fn check(&self, load: &Load) -> Result<(), ScenarioError> {
        use Scenario::*;
        let is_led = self.has(Converge);
        let problem = if self.has(Recorded) && load.trace.is_none() {
            "the scenario `recorded` needs --trace FILE.csv"
        } else if is_led && (load.trace.is_some() || self.has(Roam)) {
            "bots that converge can neither roam nor follow a --trace"
        } else if self.has(LoginStorm) && self.ramp_seconds.is_some() {
            "a login storm has no ramp; leave out --ramp-seconds"
        } else if self.session_seconds.is_some() && !self.has(Churn) {
            "--session-seconds needs --scenario churn"
        } else {
            return Ok(());
        };
        Err(ScenarioError(problem))
    }

    fn has(&self, scenario: Scenario) -> bool {
        self.names.contains(&scenario)
    }

    /// How the bots play once they have joined.
    pub fn conduct(&self) -> Conduct {
        let converges = self.has(Scenario::Converge);
        let fights = self.has(Scenario::Firefight) || !(converges || self.has(Scenario::Roam));
        Conduct { fights, converges }
    }

    /// The time over which the first logins are due, if they keep to a schedule.
    pub(super) fn ramp(&self) -> Option<Duration> {
        let storm = self.has(Scenario::LoginStorm).then_some(Duration::ZERO);
        storm.or(self.ramp_seconds)
    }

    /// The mean stay, if bots leave.
    pub(super) fn session(&self) -> Option<Duration> {
        let session = self.session_seconds.unwrap_or(DEFAULT_SESSION);
        self.has(Scenario::Churn).then_some(session)
    }

    pub(super) fn names(&self) -> String {
        let values = self.names.iter().filter_map(ValueEnum::to_possible_value);
        Vec::from_iter(values.map(|value| value.get_name().to_owned())).join(",")
    }
}
