//! Whether a load test on real sockets passed.

use super::LiveReport;
use crate::Objectives;
use crate::flags::{defaults, parse_percent};

/// This many late frames a bot are one hiccup, however large a share of a short run they make.
const FEW_LATE_FRAMES: u64 = 25;

/// The shared objectives, and those that only real processes have. Besides these, no server and
/// no agent may die.
#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Objectives")]
#[non_exhaustive]
pub struct LiveObjectives {
    /// Those that the simulator has too.
    #[command(flatten)]
    pub common: Objectives,
    /// The most of any generator's frames that may run over 10 ms late. Past this it has fallen
    /// behind.
    #[arg(long, value_name = "N", default_value = "5", value_parser = parse_percent)]
    pub max_late_percent: f64,
    /// The longest that the 99th percentile of logins may take [default: no limit].
    #[arg(long, value_name = "MS")]
    pub max_login_ms: Option<u32>,
}

impl Default for LiveObjectives {
    fn default() -> Self {
        defaults()
    }
}

impl LiveReport {
    /// Lists what died, and every objective that the run missed.
    pub fn judge(&mut self, objectives: &LiveObjectives) {
        let mut missed = Vec::new();
        for generator in &self.generators {
            let (late, most) = (generator.late_percent(), objectives.max_late_percent);
            if late > most && generator.frames_late > FEW_LATE_FRAMES * generator.bots {
                let name = &generator.name;
                missed.push(format!(
                    "the generator fell behind: {late:.1}% of the frames of {name} ran late, over {most}%"
                ));
            }
        }
        self.generator_fell_behind = !missed.is_empty();
        let generators = self.generators.iter().map(|each| (&each.name, &each.died));
        let servers = self.servers.iter().map(|each| (&each.name, &each.died));
        self.agents_died = list_deaths(generators, &mut missed);
        self.servers_died = list_deaths(servers, &mut missed);
        missed.extend(objectives.common.missed_by(&self.common));
        let never_joined = self
            .common
            .players
            .saturating_sub(self.common.players_joined);
        if let shut_out @ 1.. = self.logins_given_up.saturating_sub(never_joined) {
            missed.push(format!(
                "{shut_out} bots could not log in during the window"
            ));
        }
        if let Some((login, most)) = self.login_ms.zip(objectives.max_login_ms)
            && login.p99 > most.into()
        {
            missed.push(format!("{:.0} ms to log in, over {most} ms", login.p99));
        }
        if self.interrupted {
            missed.push("the run was interrupted".to_owned());
        }
        self.common.objectives_missed = missed;
    }
}

/// The names of those that died, each of which is also `missed`.
fn list_deaths<'a>(
    fates: impl Iterator<Item = (&'a String, &'a Option<String>)>,
    missed: &mut Vec<String>,
) -> Vec<String> {
    let death = |(name, died): (&String, &Option<String>)| {
        missed.push(format!("{name} died ({})", died.as_ref()?));
        Some(name.clone())
    };
    fates.filter_map(death).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::live::GeneratorReport;

    #[test]
    fn one_late_generator_among_many_fails_a_run_but_one_hiccup_does_not() {
        let falls_behind = |frames, frames_late| {
            let generator = |frames_late| GeneratorReport {
                bots: 10,
                frames,
                frames_late,
                ..GeneratorReport::default()
            };
            let mut report = LiveReport::default();
            report.set_generators([0, 0, frames_late, 0].map(generator).into());
            report.judge(&LiveObjectives::default());
            report.generator_fell_behind
        };
        assert!(!falls_behind(10_000, 500) && falls_behind(10_000, 501));
        assert!(!falls_behind(1000, 250) && falls_behind(1000, 251));
    }
}
