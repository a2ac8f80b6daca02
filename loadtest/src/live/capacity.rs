//! The search for the most players that meet the objectives.

use std::fmt;

use serde::Serialize;

use super::{LiveReport, ServerReport};
use crate::MAX_PLAYERS;
use crate::flags::parse_percent;

/// What a search found.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Capacity {
    /// The most players with whom a trial passed, or zero if none did.
    pub players: u32,
    /// Whether the servers may hold more: no trial failed, or the smallest that did was
    /// bound by the generator.
    pub is_lower_bound: bool,
    /// In the order in which they ran.
    pub trials: Vec<Trial>,
}

/// One run of a search.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Trial {
    /// How many bots played.
    pub players: u32,
    /// Why it failed. It passed if there is nothing here.
    pub objectives_missed: Vec<String>,
    /// As in a report.
    pub input_to_state_ms_p99: f64,
    /// As in a report.
    pub generator_fell_behind: bool,
    /// As in a report.
    pub generator_bound: bool,
    /// It was bound by the generator, so the next trial has as many players and counts instead.
    pub is_repeated: bool,
    /// As in a report.
    pub bots_cpu_cores: f64,
    /// As in a report.
    pub servers: Vec<ServerReport>,
}

/// Each trial takes a whole run, so a search ends after this many, besides repeats.
const MAX_TRIALS: usize = 16;

/// The flags of a search.
#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Capacity")]
pub struct Search {
    /// Search for the most players that meet the objectives, starting at --players.
    ///
    /// Unless --max-input-to-state-ms is given, it is 50 more than the added round trip and jitter.
    #[arg(long)]
    pub find_capacity: bool,
    /// Try no more players than this.
    #[arg(long, value_name = "N", default_value_t = MAX_PLAYERS, requires = "find_capacity")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=MAX_PLAYERS.into()))]
    max_players: u32,
    /// Stop once a trial has failed with at most this many more players than one that passed.
    #[arg(
        long,
        value_name = "N",
        default_value = "10",
        requires = "find_capacity"
    )]
    #[arg(value_parser = parse_percent)]
    precision_percent: f64,
}

impl Search {
    /// How many players to try next, if the search goes on. It doubles or halves from `first` until
    /// it has a pass and a failure, and then bisects. A trial that the generator spoiled is
    /// repeated once, since one hiccup of its host is enough for that.
    pub fn next(&self, first: u32, found: &Capacity) -> Option<u32> {
        if let Some(spoiled) = found.trials.last().filter(|last| last.is_repeated) {
            return Some(spoiled.players);
        }
        let passed = found.players;
        let next = match found.limit().map(|trial| trial.players) {
            _ if found.counted().count() >= MAX_TRIALS => return None,
            None if passed == 0 => first.min(self.max_players),
            None => passed.saturating_mul(2).min(self.max_players),
            Some(failed) => {
                let slack = f64::from(passed) * self.precision_percent / 100.0;
                (f64::from(failed.saturating_sub(passed)) > slack)
                    .then(|| passed.midpoint(failed))?
            }
        };
        (next > passed).then_some(next)
    }
}

impl Capacity {
    /// Adds a run that has been [judged](LiveReport::judge).
    pub fn record(&mut self, report: &LiveReport) -> &Trial {
        let players = report.common.players as u32;
        if report.common.objectives_missed.is_empty() {
            self.players = self.players.max(players);
        }
        let is_repeat = self.trials.last().is_some_and(|last| last.is_repeated);
        self.trials.push(Trial {
            players,
            objectives_missed: report.common.objectives_missed.clone(),
            input_to_state_ms_p99: report.common.input_to_state_ms_p99,
            generator_fell_behind: report.generator_fell_behind,
            generator_bound: report.generator_bound,
            is_repeated: report.generator_bound && !is_repeat,
            bots_cpu_cores: report.bots_cpu_cores,
            servers: report.servers.clone(),
        });
        self.is_lower_bound = self.limit().is_none_or(|trial| trial.generator_bound);
        &self.trials[self.trials.len() - 1]
    }

    fn counted(&self) -> impl Iterator<Item = &Trial> {
        self.trials.iter().filter(|trial| !trial.is_repeated)
    }

    /// The smallest trial that failed.
    fn limit(&self) -> Option<&Trial> {
        let failures = self
            .counted()
            .filter(|trial| !trial.objectives_missed.is_empty());
        failures.min_by_key(|trial| trial.players)
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.objectives_missed {
            [] => write!(f, "{} players passed", self.players)?,
            missed => write!(f, "{} players failed: {}", self.players, missed.join("; "))?,
        }
        let (latency, cores) = (self.input_to_state_ms_p99, self.bots_cpu_cores);
        write!(f, " (p99 {latency:.1} ms; cores: {cores:.2} bots")?;
        let busiest = (self.servers.iter())
            .filter_map(|server| Some((server.cpu_cores?, &server.name)))
            .max_by(|a, b| a.0.total_cmp(&b.0));
        if let Some((most, name)) = busiest {
            let all: f64 = self
                .servers
                .iter()
                .filter_map(|server| server.cpu_cores)
                .sum();
            write!(f, ", {all:.2} servers, of which {most:.2} {name}")?;
        }
        write!(f, ")")
    }
}

impl fmt::Display for Capacity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.trials.iter()).try_for_each(|trial| writeln!(f, "trial     {trial}"))?;
        let caveat = match self.limit() {
            None if self.trials.iter().any(|trial| trial.is_repeated) => {
                ", and only the generator failed a trial"
            }
            None => ", and no trial failed",
            Some(_) if self.is_lower_bound => {
                "; the generator was the limit, so the servers may hold more"
            }
            Some(_) => "",
        };
        writeln!(f, "capacity  {} players{caveat}", self.players)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Against a cluster that holds `truth` players.
    fn trials(first: u32, max_players: u32, truth: u32) -> (Vec<u32>, u32, bool) {
        let search = Search {
            max_players,
            ..crate::flags::defaults()
        };
        let mut found = Capacity::default();
        while let Some(players) = search.next(first, &found) {
            let mut report = LiveReport::not_run(players, "too many".to_owned());
            report.common.objectives_missed.retain(|_| players > truth);
            found.record(&report);
        }
        let tried = found.trials.iter().map(|trial| trial.players);
        (tried.collect(), found.players, found.is_lower_bound)
    }

    #[test]
    fn a_search_brackets_the_capacity_and_bisects_to_within_a_tenth() {
        let upward = vec![100, 200, 400, 800, 600, 500, 550];
        assert_eq!(trials(100, 9999, 570), (upward, 550, false));
        assert_eq!(
            trials(100, 9999, 30),
            (vec![100, 50, 25, 37, 31, 28, 29], 29, false)
        );
        assert_eq!(trials(100, 300, 570), (vec![100, 200, 300], 300, true));
        assert_eq!(trials(4, 9999, 0), (vec![4, 2, 1], 0, false));
    }

    #[test]
    fn a_trial_that_the_generator_spoils_is_repeated_once() {
        let search: Search = crate::flags::defaults();
        let mut found = Capacity::default();
        while let Some(players) = search.next(100, &found) {
            // A hiccup in the first trial, and a generator that can play 210 bots.
            let mut report = LiveReport::not_run(players, "late".to_owned());
            let is_late = found.trials.is_empty() || players > 210;
            report.common.objectives_missed.retain(|_| is_late);
            report.generator_bound = is_late;
            found.record(&report);
        }
        let tried = Vec::from_iter(found.trials.iter().map(|trial| trial.players));
        assert_eq!(
            tried,
            [
                100, 100, 200, 400, 400, 300, 300, 250, 250, 225, 225, 212, 212
            ]
        );
        assert_eq!((found.players, found.is_lower_bound), (200, true));
    }
}
