//! Whether a load test on real sockets passed.

use super::crew::OVERDUE;
use super::{LiveReport, Percentiles, ThreadReport};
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
    /// The most of any thread's frames that may run over 10 ms late. Past this the generator has
    /// fallen behind.
    #[arg(long, value_name = "N", default_value = "5", value_parser = parse_percent)]
    pub max_late_percent: f64,
    /// The longest that the 99th percentile of logins may take [default: no limit].
    #[arg(long, value_name = "N")]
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
            let judged = (generator.threads.iter())
                .filter(|thread| thread.frames_late > FEW_LATE_FRAMES * thread.bots);
            let late = judged.map(ThreadReport::late_percent).fold(0.0, f64::max);
            let most = objectives.max_late_percent;
            if late > most {
                let name = &generator.name;
                missed.push(format!(
                    "the generator fell behind: {late:.1}% of the frames of a thread of {name} ran late, over {most}%"
                ));
            }
        }
        self.generator_fell_behind = !missed.is_empty();
        let generators = self.generators.iter().map(|each| (&each.name, &each.died));
        let servers = self.servers.iter().map(|each| (&each.name, &each.died));
        self.agents_died = list_deaths(generators, &mut missed);
        self.servers_died = list_deaths(servers, &mut missed);
        // The latency is judged below, beside the generator's share of it.
        let mut common = objectives.common.clone();
        let most_latency = common.max_input_to_state_ms.take();
        missed.extend(common.missed_by(&self.common));
        let never_joined = self
            .common
            .players
            .saturating_sub(self.common.players_joined);
        if let shut_out @ 1.. = self.logins_given_up.saturating_sub(never_joined) {
            missed.push(format!(
                "{shut_out} bots could not log in during the window"
            ));
        }
        if let overdue @ 1.. = self.logins_overdue {
            missed.push(format!(
                "{overdue} logins were still unanswered after {OVERDUE:?} or more"
            ));
        }
        let p99 = |of: Option<Percentiles>| of.unwrap_or_default().p99;
        let (latency, lag) = (
            self.common.input_to_state_ms_p99,
            p99(self.generator_lag_ms),
        );
        let (login, queue) = (p99(self.login_ms), p99(self.login_queue_ms));
        let mut explained = 0;
        for (what, took, own, most) in [
            ("from input to state", latency, lag, most_latency),
            ("to log in", login, queue, objectives.max_login_ms),
        ] {
            if let Some(most) = most.filter(|&most| took > most.into()) {
                let mut words = format!("{took:.1} ms {what}, over {most} ms");
                if took - own <= most.into() {
                    words += &format!(", which the generator's own delay of {own:.1} ms explains");
                    explained += 1;
                }
                missed.push(words);
            }
        }
        if self.interrupted {
            missed.push("the run was interrupted".to_owned());
        }
        self.generator_bound =
            self.generator_fell_behind || (explained > 0 && explained == missed.len());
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
    fn one_late_thread_among_many_fails_a_run_but_one_hiccup_does_not() {
        let falls_behind = |frames, frames_late| {
            let thread = |frames_late| ThreadReport {
                bots: 10,
                frames,
                frames_late,
            };
            let generator = |frames_late| GeneratorReport {
                bots: 40,
                threads: [0, frames_late, 0, 0].map(thread).into(),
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

    #[test]
    fn a_miss_is_the_generators_only_if_its_own_delay_covers_the_excess() {
        let mut objectives = LiveObjectives::default();
        objectives.common.max_input_to_state_ms = Some(50);
        objectives.max_login_ms = Some(500);
        let judge = |[latency, lag, login, queue]: [f64; 4]| {
            let at = |p99| {
                Some(Percentiles {
                    p99,
                    ..Percentiles::default()
                })
            };
            let mut report = LiveReport::default();
            (report.common.inputs_sent, report.common.inputs_applied) = (1, 1);
            (report.common.input_to_state_ms_p99, report.generator_lag_ms) = (latency, at(lag));
            (report.login_ms, report.login_queue_ms) = (at(login), at(queue));
            report.judge(&objectives);
            let missed = report.common.objectives_missed;
            let excused = missed
                .iter()
                .filter(|words| words.contains("generator's own"));
            (missed.len(), excused.count(), report.generator_bound)
        };
        assert_eq!(judge([50.0, 40.0, 500.0, 400.0]), (0, 0, false));
        assert_eq!(judge([80.0, 30.0, 0.0, 0.0]), (1, 1, true));
        assert_eq!(judge([80.0, 29.0, 0.0, 0.0]), (1, 0, false));
        assert_eq!(judge([0.0, 0.0, 900.0, 400.0]), (1, 1, true));
        assert_eq!(judge([80.0, 30.0, 900.0, 399.0]), (2, 1, false));
    }
}
