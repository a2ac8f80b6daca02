//! The part of a viewer's budget that bulletins take, before any tile has its share.

use myriad_proto::WorldTime;
use myriad_proto::snapshot::link::Bulletin;

/// The most of the rate that objects and effects may take, and that members may. They are kept
/// apart so that neither can starve the other.
const SHARES: [f32; 2] = [0.2, 0.3];

/// How long a share may be saved up.
const BURST_SECONDS: f32 = 0.5;

/// A bulletin goes whole or not at all, so a group that does not fit slows as a whole.
#[derive(Debug, Default)]
pub(crate) struct Allowance {
    /// Bytes that each share has taken and not yet earned back.
    debts: [f32; 2],
    /// Bytes a second, over about the last second.
    usage: f32,
    settled: WorldTime,
}

impl Allowance {
    /// Whether a viewer whose whole rate is `bytes_per_second` is sent this bulletin.
    pub(crate) fn admits(
        &mut self,
        now: WorldTime,
        bytes_per_second: f32,
        bulletin: &Bulletin,
    ) -> bool {
        self.usage = self.usage(now);
        let seconds = now.since(std::mem::replace(&mut self.settled, now));
        for (debt, share) in self.debts.iter_mut().zip(SHARES) {
            *debt = (*debt - bytes_per_second * share * seconds.as_secs_f32()).max(0.0);
        }
        let kind = usize::from(bulletin.of_members);
        let admits = self.debts[kind] <= bytes_per_second * SHARES[kind] * BURST_SECONDS;
        if admits {
            self.debts[kind] += bulletin.chunks.len() as f32;
            self.usage += bulletin.chunks.len() as f32;
        }
        admits
    }

    /// The bytes a second that tiles must leave to bulletins.
    pub(crate) fn usage(&self, now: WorldTime) -> f32 {
        self.usage * (1.0 - now.since(self.settled).as_secs_f32()).max(0.0)
    }
}

#[cfg(test)]
mod tests {
    use myriad_proto::{Audience, GroupId};

    use super::*;

    #[test]
    fn a_flood_of_effects_leaves_the_members_their_share() {
        let (mut allowance, mut sent) = (Allowance::default(), [0; 2]);
        let bulletin = |of_members| Bulletin {
            audience: Audience::Group(GroupId(1)),
            of_members,
            chunks: &[0; 1000],
        };
        let now = |tick: u64| WorldTime::from_millis(tick * 10);
        for tick in 0..10_000 {
            for of_members in [false, true] {
                let is_due = !of_members || tick % 10 == 0;
                if is_due && allowance.admits(now(tick), 16_000.0, &bulletin(of_members)) {
                    sent[usize::from(of_members)] += 1;
                }
            }
        }
        // In 100 s, 20% and 30% of 16,000 bytes a second are 320 and 480 such bulletins.
        assert!((320..325).contains(&sent[0]) && (480..485).contains(&sent[1]));
        let usage = allowance.usage(now(10_000));
        assert!((7000.0..9000.0).contains(&usage), "{usage}");
    }
}
