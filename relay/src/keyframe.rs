//! A tile's cached keyframe, and what happens to its chain when the tile's source changes.

use myriad_proto::snapshot::link::Record;
use myriad_proto::snapshot::{Chunk, Tier, chunks, write_empty_lane};
use myriad_proto::{Epoch, Tick};
use rustc_hash::FxHashSet;

/// A tile's newest keyframe.
#[derive(Clone, Debug, Default)]
pub(crate) struct Keyframe {
    /// When it was made, once the source has sent one.
    pub(crate) tick: Option<Tick>,
    epoch: Epoch,
    /// As viewers who hold the one before are sent it.
    pub(crate) chained: Vec<u8>,
    /// Standing alone.
    pub(crate) full: Vec<u8>,
}

/// What became of a keyframe from a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Taken {
    /// Viewers must be sent it.
    New,
    /// Viewers have it, and can read what follows.
    Known,
    /// Viewers could not use it. They wait for the next.
    Refused,
}

impl Keyframe {
    /// Takes the keyframe made at `made`. One from a new author, or one that
    /// follows a gap, is written against nothing that they hold, so they get it standing alone.
    #[inline]
    pub(crate) fn take(
        &mut self,
        (is_same_author, epoch): (bool, Epoch),
        made: Tick,
        record: &Record,
    ) -> Taken {
        let is_newest = Some(made) > self.tick;
        let follows_gap = record.live.is_empty() && !record.full.is_empty();
        if is_same_author && is_newest && !follows_gap {
            record.live.clone_into(&mut self.chained);
        } else if Some(made) == self.tick {
            // Viewers know a keyframe by its tick, so another owner's of the same tick is of no use.
            return if self.epoch == epoch {
                Taken::Known
            } else {
                Taken::Refused
            };
        } else if is_newest || record.tile.tier == Tier::Scene {
            self.start_afresh(record);
        } else {
            return Taken::Refused;
        }
        (self.epoch, self.tick) = (epoch, Some(made));
        record.full.clone_into(&mut self.full);
        Taken::New
    }

    #[cold]
    fn start_afresh(&mut self, record: &Record) {
        // A first keyframe stands alone as it is, and may come with effects.
        let read = |bytes| chunks(bytes).filter_map(Chunk::read);
        let stands_alone = !record.live.is_empty() && read(record.live).all(|chunk| chunk.age == 0);
        let start = if stands_alone {
            record.live
        } else {
            record.full
        };
        start.clone_into(&mut self.chained);
        // Players lapse by themselves, but an object stays until its lane says otherwise.
        if record.tile.tier == Tier::Scene {
            let kept: FxHashSet<_> = read(record.full).map(|chunk| chunk.lane).collect();
            for ended in read(&self.full).filter(|chunk| !kept.contains(&chunk.lane)) {
                write_empty_lane(record.tile, ended.lane, &mut self.chained);
            }
        }
    }
}
