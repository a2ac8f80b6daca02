//! Measures, for each tier, how far what viewers draw is from what the world stored, and how old.

use std::collections::{BTreeMap, VecDeque};

use hdrhistogram::Histogram;
use myriad_client::view::{Tier, View};
use myriad_proto::{EntityId, Pose, Tick, TickRate, WorldTime};
use serde::{Deserialize, Serialize};

use super::household::{index_of, player_of};

/// How many players are followed, and how many of them a viewer looks at in each frame.
const FOLLOWED: usize = 512;
const LOOKS: usize = 8;
/// How many of each one's frames are remembered.
const REMEMBERED: usize = 384;

/// The tiers, then players that are still gliding into the near one.
const NAMES: [&str; 4] = ["near", "mid", "far", "raising"];

/// How true to the world one tier's drawn players were. Each pair is a median and a 99th percentile.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TierReport {
    /// How many drawn players were looked at.
    pub samples: u64,
    /// From the drawn position to the stored one at the moment drawn.
    pub error_m: [f64; 2],
    /// From the moment drawn to the present.
    pub age_ms: [f64; 2],
    /// From the drawn position to that in the newest stored frame: the error and the age together.
    pub behind_m: [f64; 2],
}

#[derive(Debug)]
pub(crate) struct ViewError {
    /// Each followed player's stored poses, newest first.
    stored: Vec<VecDeque<(Tick, Pose)>>,
    /// For each of [`NAMES`]: the error in µm, the age in µs, and the distance behind in µm.
    tiers: [[Histogram<u64>; 3]; 4],
    turn: usize,
}

impl ViewError {
    pub(crate) fn new(players: usize) -> Self {
        let histogram = |()| Histogram::new_with_max(1 << 40, 2).expect("the bounds are valid");
        Self {
            stored: vec![VecDeque::new(); players.min(FOLLOWED)],
            tiers: [[(); 3]; 4].map(|figures| figures.map(histogram)),
            turn: 0,
        }
    }

    #[inline]
    pub(crate) fn stored(&mut self, player: EntityId, tick: Tick, pose: Pose) {
        if let Some(poses) = self.stored.get_mut(index_of(player))
            && poses.front().is_none_or(|(newest, _)| *newest < tick)
        {
            poses.truncate(REMEMBERED - 1);
            poses.push_front((tick, pose));
        }
    }

    /// Looks at a few followed players. A distance across a teleport is not counted.
    pub(crate) fn sample(&mut self, now: WorldTime, viewer: usize, view: &View, rate: TickRate) {
        for _ in 0..LOOKS {
            self.turn += 1;
            let index = self.turn.wrapping_mul(0x9e37_79b9) / 0x10000 % self.stored.len();
            let Some(drawn) = view.get(player_of(index)).filter(|_| index != viewer) else {
                continue;
            };
            let (poses, time) = (&self.stored[index], drawn.moment.time(rate));
            let moment = rate.moment_at(time);
            let at = |tick| {
                Some(
                    poses[poses
                        .binary_search_by(|held| Tick::cmp(&tick, &held.0))
                        .ok()?]
                    .1,
                )
            };
            let then = at(moment.from).zip(at(moment.to));
            let then = then.map(|(from, to)| from.blend(to, moment.fraction));
            let is_raising = drawn.tier == Tier::Near && drawn.gliding;
            let [error, age, behind] =
                &mut self.tiers[if is_raising { 3 } else { drawn.tier as usize }];
            age.saturating_record(now.since(time).as_micros() as u64);
            for (histogram, truth) in [(error, then), (behind, poses.front().map(|held| held.1))] {
                if let Some(truth) = truth.filter(|truth| truth.warp == drawn.pose.warp) {
                    let metres = truth.position.relative_to(drawn.pose.position).length();
                    histogram.saturating_record((metres * 1e6) as u64);
                }
            }
        }
    }

    /// By the tiers' names, for those that anyone was drawn from.
    pub(crate) fn report(&self) -> BTreeMap<String, TierReport> {
        let quantiles = |histogram: &Histogram<u64>, unit: f64| {
            [0.5, 0.99].map(|quantile| histogram.value_at_quantile(quantile) as f64 / unit)
        };
        let tiers = NAMES.into_iter().zip(&self.tiers);
        let reports = tiers.map(|(tier, [error, age, behind])| {
            let report = TierReport {
                samples: age.len(),
                error_m: quantiles(error, 1e6),
                age_ms: quantiles(age, 1e3),
                behind_m: quantiles(behind, 1e6),
            };
            (tier.to_owned(), report)
        });
        reports.filter(|(_, report)| report.samples > 0).collect()
    }
}

#[cfg(test)]
mod tests {
    use myriad_proto::Position;

    use super::*;
    use crate::viewing::{Stage, at, network, one_cell};

    #[test]
    fn a_view_that_is_wrong_by_a_metre_is_reported_so_with_its_age() {
        let script = |id, seconds: f64| Some(at(500.0 + id as f64 * (5.0 + seconds * 2.0), 500.0));
        let (mut stage, mut errors) = (
            Stage::new(one_cell(), network(100, 0, 0), 2, script),
            ViewError::new(1),
        );
        let rate = stage.tiling.rate();
        stage.run(1000);
        stage.watch(2000, |stage| {
            let tick = rate.tick_at(stage.now);
            let mut pose = stage.truth(1, rate.time_of(tick)).unwrap();
            pose.position = Position {
                y: 1000,
                ..pose.position
            };
            errors.stored(EntityId(1), tick, pose);
            errors.sample(stage.now, 9, stage.view(), rate);
        });
        let near = errors.report()["near"];
        // Half the round trip, two ticks for the frame to close, and one to interpolate.
        assert!(
            (near.error_m[0] - 1.0).abs() < 0.01 && (80.0..83.0).contains(&near.age_ms[0]),
            "{near:?}"
        );
    }
}
