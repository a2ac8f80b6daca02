//! What a load test or a simulation found, and whether that is good enough.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::flags::parse_percent;

/// The keys that `myriad loadtest` and `myriad sim` share. Each is counted where it happens, by
/// clients or by servers, and never derived from another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The path really used: `sockets`, `xdp` or `virtual`.
    pub io: String,
    /// The length of the measured window.
    pub seconds: f64,
    /// How many players were asked for.
    pub players: u64,
    /// How many of them logged in and received their state.
    pub players_joined: u64,
    /// Unplanned disconnects.
    pub disconnects: u64,
    /// Players that a step carried down through one of the level's triangles.
    pub players_fallen: u64,
    /// Players that were ever below the level's lowest point, which walking off its edge does too.
    pub players_below_level: u64,
    /// Connections that asked for snapshots.
    pub viewers: u64,
    /// Distinct inputs made in the window.
    pub inputs_sent: u64,
    /// Those of them that a server applied, counted after a final drain.
    pub inputs_applied: u64,
    /// Corrections that no event from outside the player explains.
    pub mispredictions: u64,
    /// Shots fired by viewers.
    pub shots_fired: u64,
    /// Shots that hit a live player in the shooter's own view.
    pub shots_hit_on_screen: u64,
    /// Those of them that the server judged a hit on that player.
    pub shots_confirmed: u64,
    /// Shots that the server judged a hit on someone whom the shooter's view did not show being hit.
    pub false_hits: u64,
    /// Damage events whose caller learned that they were applied.
    pub damage_events_acknowledged: u64,
    /// Damage events applied, counted at the victim.
    pub damage_events_applied: u64,
    /// Those of them whose caller was on another player server.
    pub damage_events_between_servers: u64,
    /// Distinct players that a viewer has had an update of in the last second.
    pub players_in_view_median: u64,
    /// Per viewer, IP and UDP headers included.
    pub down_bits_per_second_median: u64,
    /// From making an input to receiving the state after it, at the client.
    pub input_to_state_ms_p99: f64,
    /// Each objective that the run missed, in words. The run passed if there are none.
    pub objectives_missed: Vec<String>,
}

/// What a run must achieve to exit with status 0. Besides these, every player must join and none
/// may fall out of the level.
#[derive(clap::Args, Clone, Debug, PartialEq)]
#[command(next_help_heading = "Objectives")]
#[non_exhaustive]
pub struct Objectives {
    /// The least share of inputs that servers must apply.
    #[arg(long, value_name = "N", default_value = "99.9", value_parser = parse_percent)]
    pub min_applied_percent: f64,
    /// The most mispredictions, as a share of inputs.
    #[arg(long, value_name = "N", default_value = "1", value_parser = parse_percent)]
    pub max_mispredicted_percent: f64,
    /// The least share of on-screen hits that servers must confirm.
    #[arg(long, value_name = "N", default_value = "90", value_parser = parse_percent)]
    pub min_confirmed_percent: f64,
    /// The most false hits, as a share of shots.
    #[arg(long, value_name = "N", default_value = "2", value_parser = parse_percent)]
    pub max_false_hits_percent: f64,
    /// The most unplanned disconnects.
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub max_disconnects: u64,
    /// The longest that the 99th percentile may take from input to state [default: no limit].
    #[arg(long, value_name = "N")]
    pub max_input_to_state_ms: Option<u32>,
}

impl Default for Objectives {
    fn default() -> Self {
        crate::flags::defaults()
    }
}

/// In a short run, this many wrong verdicts would make a large share that says nothing.
const FEW_MISSES: u64 = 2;

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

impl Objectives {
    /// Each objective that `report` misses, in words.
    pub fn missed_by(&self, report: &Report) -> Vec<String> {
        let applied = percent(report.inputs_applied, report.inputs_sent);
        let mispredicted = percent(report.mispredictions, report.inputs_sent);
        let confirmed = percent(report.shots_confirmed, report.shots_hit_on_screen);
        let latency = report.input_to_state_ms_p99;
        let mut missed = Vec::new();
        if report.players_joined < report.players {
            let (joined, players) = (report.players_joined, report.players);
            missed.push(format!("only {joined} of {players} players joined"));
        }
        if report.disconnects > self.max_disconnects {
            let (count, most) = (report.disconnects, self.max_disconnects);
            missed.push(format!("{count} disconnects, over {most}"));
        }
        if report.players_fallen > 0 {
            let fallen = report.players_fallen;
            missed.push(format!("{fallen} players fell through the floor"));
        }
        if report.inputs_sent == 0 {
            missed.push("no input was made in the window".to_owned());
        } else if applied < self.min_applied_percent {
            let least = self.min_applied_percent;
            missed.push(format!("{applied:.3}% of inputs applied, under {least}%"));
        }
        if mispredicted > self.max_mispredicted_percent {
            let most = self.max_mispredicted_percent;
            missed.push(format!(
                "{mispredicted:.3}% of inputs mispredicted, over {most}%"
            ));
        }
        if report
            .shots_hit_on_screen
            .saturating_sub(report.shots_confirmed)
            > FEW_MISSES
            && confirmed < self.min_confirmed_percent
        {
            let least = self.min_confirmed_percent;
            missed.push(format!(
                "{confirmed:.2}% of on-screen hits confirmed, under {least}%"
            ));
        }
        let false_hits = percent(report.false_hits, report.shots_fired);
        if report.false_hits > FEW_MISSES && false_hits > self.max_false_hits_percent {
            let most = self.max_false_hits_percent;
            missed.push(format!(
                "{false_hits:.2}% of shots were false hits, over {most}%"
            ));
        }
        if report.viewers > 0 && report.players_in_view_median == 0 {
            missed.push("viewers saw nobody".to_owned());
        }
        if let Some(most) = self
            .max_input_to_state_ms
            .filter(|&most| latency > most.into())
        {
            missed.push(format!(
                "{latency:.1} ms from input to state, over {most} ms"
            ));
        }
        missed
    }
}

/// The summary for a terminal, a line a topic.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "run       {} s on {}", self.seconds, self.io)?;
        writeln!(
            f,
            "players   {} of {} joined, {} disconnects, {} fell through the floor",
            self.players_joined, self.players, self.disconnects, self.players_fallen
        )?;
        writeln!(
            f,
            "inputs    {} of {} applied ({:.3}%), {} mispredictions",
            self.inputs_applied,
            self.inputs_sent,
            percent(self.inputs_applied, self.inputs_sent),
            self.mispredictions
        )?;
        writeln!(
            f,
            "latency   {:.1} ms from input to state (p99)",
            self.input_to_state_ms_p99
        )?;
        writeln!(
            f,
            "hits      {} of {} on screen confirmed ({:.2}%), {} false, of {} shots",
            self.shots_confirmed,
            self.shots_hit_on_screen,
            percent(self.shots_confirmed, self.shots_hit_on_screen),
            self.false_hits,
            self.shots_fired
        )?;
        writeln!(
            f,
            "damage    {} applied ({} between servers), {} acknowledged",
            self.damage_events_applied,
            self.damage_events_between_servers,
            self.damage_events_acknowledged
        )?;
        writeln!(
            f,
            "view      {} players at {:.0} kbit/s (medians)",
            self.players_in_view_median,
            self.down_bits_per_second_median as f64 / 1000.0
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_at_each_limit_passes_and_one_step_past_it_fails() {
        let objectives = Objectives {
            max_input_to_state_ms: Some(20),
            ..Objectives::default()
        };
        let passing = Report {
            players: 10,
            players_joined: 10,
            inputs_sent: 10_000,
            inputs_applied: 9_990,
            mispredictions: 100,
            shots_hit_on_screen: 100,
            shots_confirmed: 90,
            input_to_state_ms_p99: 20.0,
            ..Report::default()
        };
        assert_eq!(objectives.missed_by(&passing), [""; 0]);
        let missed = |spoil: fn(&mut Report)| {
            let mut report = passing.clone();
            spoil(&mut report);
            objectives.missed_by(&report).join("; ")
        };
        assert_eq!(
            missed(|r| r.players_joined = 9),
            "only 9 of 10 players joined"
        );
        assert_eq!(missed(|r| r.disconnects = 2), "2 disconnects, over 0");
        assert_eq!(
            missed(|r| r.players_fallen = 2),
            "2 players fell through the floor"
        );
        assert!(missed(|r| r.inputs_applied -= 1).starts_with("99.890% of inputs applied"));
        assert!(missed(|r| r.mispredictions += 1).starts_with("1.010% of inputs mis"));
        assert!(missed(|r| r.shots_confirmed -= 1).starts_with("89.00% of on-screen"));
        assert!(missed(|r| (r.false_hits, r.shots_fired) = (3, 100)).starts_with("3.00% of shots"));
        assert_eq!(missed(|r| r.viewers = 1), "viewers saw nobody");
        assert!(missed(|r| r.input_to_state_ms_p99 = 20.1).starts_with("20.1 ms"));
    }

    #[test]
    fn a_run_in_which_nothing_was_sent_fails() {
        assert_eq!(Objectives::default().missed_by(&Report::default()).len(), 1);
    }
}
