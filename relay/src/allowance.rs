//! The part of a viewer's budget that bulletins take, before any tile has its share.

use myriad_proto::snapshot::chunks;
use myriad_proto::snapshot::link::{Bulletin, Topic};
use myriad_proto::{Audience, WorldTime};

/// The most of the rate that may go to members, to the group's objects and effects, and to the
/// viewer's own. They are kept apart so that none can starve another.
const SHARES: [f32; 5] = [0.3, 0.15, 0.05, 0.1, 0.05];

const fn share_of(bulletin: &Bulletin) -> usize {
    match (bulletin.topic, bulletin.audience) {
        (Topic::Members, _) => 0,
        (Topic::Objects, Audience::Group(_)) => 1,
        (Topic::Effects, Audience::Group(_)) => 2,
        (Topic::Objects, _) => 3,
        (Topic::Effects, _) => 4,
    }
}

/// How long a share may be saved up.
const BURST_SECONDS: f32 = 0.5;

/// A bulletin that does not fit is cut between chunks, and the next of its kind begins at the
/// first that was left out. So a large group slows as a whole, and never comes in one burst.
#[derive(Debug, Default)]
pub(crate) struct Allowance {
    /// Bytes that each share has taken and not yet earned back.
    debts: [f32; SHARES.len()],
    /// For each share, the chunk whose turn it is.
    turns: [u16; SHARES.len()],
    /// Bytes a second, over about the last second.
    usage: f32,
    settled: WorldTime,
}

impl Allowance {
    /// Appends to `out` what a viewer whose whole rate is `bytes_per_second` is sent of a bulletin,
    /// and says whether that is all of it.
    pub(crate) fn admit(
        &mut self,
        now: WorldTime,
        bytes_per_second: f32,
        bulletin: &Bulletin,
        out: &mut Vec<u8>,
    ) -> bool {
        self.usage = self.usage(now);
        let seconds = now.since(std::mem::replace(&mut self.settled, now));
        for (debt, share) in self.debts.iter_mut().zip(SHARES) {
            *debt = (*debt - bytes_per_second * share * seconds.as_secs_f32()).max(0.0);
        }
        let share = share_of(bulletin);
        let most = bytes_per_second * SHARES[share] * BURST_SECONDS;
        let numbered = || (0..=u16::MAX).zip(chunks(bulletin.chunks));
        let turn = self.turns[share];
        let passed = numbered().take(turn.into());
        for (number, chunk) in numbered().skip(turn.into()).chain(passed) {
            if self.debts[share] > most {
                self.turns[share] = number;
                return false;
            }
            self.debts[share] += chunk.len() as f32;
            self.usage += chunk.len() as f32;
            out.extend_from_slice(chunk);
        }
        true
    }

    /// The bytes a second that tiles must leave to bulletins.
    pub(crate) fn usage(&self, now: WorldTime) -> f32 {
        self.usage * (1.0 - now.since(self.settled).as_secs_f32()).max(0.0)
    }
}

#[cfg(test)]
mod tests {
    use myriad_proto::{EntityId, GroupId};

    use super::*;

    #[test]
    fn each_kind_has_its_share_and_each_chunk_its_turn() {
        let (group, owner) = (Audience::Group(GroupId(1)), Audience::Owner(EntityId(1)));
        // With how many bulletins of 1,000 bytes its share of 16,000 a second is, in 100 s.
        let kinds = [
            (group, Topic::Effects, 80),
            (owner, Topic::Effects, 80),
            (group, Topic::Members, 480),
            (group, Topic::Objects, 240),
            (owner, Topic::Objects, 160),
        ];
        // Ten chunks, each filled with its number.
        let bytes = (0..10).flat_map(|number| [99].into_iter().chain([number; 99]));
        let bytes = Vec::from_iter(bytes);
        let (mut allowance, mut sent) = (Allowance::default(), [[0; 10]; 5]);
        let now = |tick: u64| WorldTime::from_millis(tick * 10);
        for tick in 0..10_000 {
            for (&(audience, topic, _), counts) in kinds.iter().zip(&mut sent) {
                let bulletin = Bulletin {
                    audience,
                    topic,
                    chunks: &bytes,
                };
                let mut out = Vec::new();
                if topic == Topic::Effects || tick % 10 == 0 {
                    allowance.admit(now(tick), 16_000.0, &bulletin, &mut out);
                }
                chunks(&out).for_each(|chunk| counts[usize::from(chunk[1])] += 1);
            }
        }
        for ((.., least), counts) in kinds.into_iter().zip(sent) {
            let is_fair = |count| (least..least + 5).contains(count);
            assert!(counts.iter().all(is_fair), "{counts:?}");
        }
        let usage = allowance.usage(now(10_000));
        assert!((9400.0..11_400.0).contains(&usage), "{usage}");
    }
}
