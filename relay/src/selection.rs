//! Picks one viewer's chunks for one round. This is the work that grows with viewers.

use myriad_proto::Tick;
use myriad_proto::snapshot::{Chunk, Tier, TileId, chunks};

use crate::Outlet;
use crate::allocation::{OFF, Watch, Watches};
use crate::keyframe::Keyframe;
use crate::packer::Packer;
use crate::streams::{Fresh, Streams};

/// The debt, in bursts, at which each tier's deltas are skipped. Keyframes go regardless of it.
const DEBT_LIMITS: [f32; 4] = [-2.0, -1.0, -0.5, -1.0];

/// How many of a viewer's tiles are looked through at a time.
const BATCH: usize = 64;

/// One round, as every viewer sees it.
pub(crate) struct Round<'a> {
    pub(crate) streams: &'a Streams,
    pub(crate) tick: Tick,
}

impl Round<'_> {
    #[inline]
    fn keyframe_age(&self, keyframe: &Keyframe) -> u32 {
        let made = keyframe.tick.unwrap_or(self.tick);
        self.tick.0.saturating_sub(made.0) as u32
    }

    #[inline]
    fn put<A>(&self, packer: &mut Packer<A, impl Outlet<A>>, fresh: &Fresh) {
        let ticks_ago = (self.tick.0 as u32).wrapping_sub(fresh.tick);
        packer.put_start(ticks_ago, self.streams.chunks(fresh));
    }

    /// Sends lanes that the viewer asked for, while `credit` lasts. Returns how many.
    pub(crate) fn repair<A>(
        &self,
        packer: &mut Packer<A, impl Outlet<A>>,
        repairs: &mut Vec<(TileId, u32)>,
        credit: f32,
    ) -> u64 {
        let mut repaired = 0;
        while (packer.bytes() as f32) < credit
            && let Some((tile, lane)) = repairs.pop()
        {
            let keyframe = self.streams.find(tile).map(|at| self.streams.keyframe(at));
            let is_lane = |whole: &&[u8]| Chunk::read(whole).is_some_and(|read| read.lane == lane);
            if let Some(keyframe) = keyframe
                && let Some(whole) = chunks(&keyframe.full).find(is_lane)
            {
                packer.put(self.keyframe_age(keyframe), whole);
                repaired += 1;
            }
        }
        repaired
    }

    /// Sends the keyframes of tiles that are new to the viewer, the most important first, while
    /// `credit` lasts. Returns whether any are still owed.
    pub(crate) fn introduce<A>(
        &self,
        packer: &mut Packer<A, impl Outlet<A>>,
        watches: &mut Watches,
        credit: f32,
    ) -> bool {
        let mut still_owed = false;
        for watch in watches.iter_mut().flatten() {
            if watch.fulls_owed == 0 || watch.stride == OFF {
                continue;
            }
            if packer.bytes() as f32 >= credit {
                return true;
            }
            let keyframe = self.streams.keyframe(watch.stream);
            if keyframe.tick.is_some() {
                packer.put(self.keyframe_age(keyframe), &keyframe.full);
                watch.fulls_owed -= 1;
                watch.following = true;
            }
            still_owed |= watch.fulls_owed > 0;
        }
        still_owed
    }

    /// Sends each keyframe again with the first few deltas that need it.
    pub(crate) fn repeat<A>(
        &self,
        packer: &mut Packer<A, impl Outlet<A>>,
        watches: &Watches,
        repeats: [u8; 4],
    ) {
        for (watches, repeats) in watches.iter().zip(repeats).filter(|(_, times)| *times > 0) {
            for watch in watches {
                let fresh = self.streams.fresh(watch.stream);
                if (1..=repeats.into()).contains(&fresh.age) && watch.following {
                    let keyframe = self.streams.keyframe(watch.stream);
                    packer.put(self.keyframe_age(keyframe), &keyframe.chained);
                }
            }
        }
    }

    /// Sends what is new in the tiles that the viewer follows. Large chunks go first, so that a
    /// packet ends among small ones and needs little padding.
    #[inline]
    pub(crate) fn update<A>(
        &self,
        packer: &mut Packer<A, impl Outlet<A>>,
        watches: &Watches,
        bursts: f32,
    ) {
        let mut due = [0; BATCH];
        for tier in [Tier::Far, Tier::Scene, Tier::Mid, Tier::Near] {
            let affords_deltas = bursts > DEBT_LIMITS[tier as usize];
            for batch in watches[tier as usize].chunks(BATCH) {
                // Which tiles have news cannot be foreseen, so they are found without a branch.
                let mut count = 0;
                for (place, watch) in batch.iter().enumerate() {
                    due[count % BATCH] = place as u8;
                    let has_news = !self.streams.fresh(watch.stream).is_empty();
                    count += usize::from(has_news & watch.following);
                }
                for &place in &due[..count] {
                    self.update_tile(packer, batch[usize::from(place)], affords_deltas);
                }
            }
        }
    }

    #[inline]
    fn update_tile<A>(
        &self,
        packer: &mut Packer<A, impl Outlet<A>>,
        watch: Watch,
        affords_deltas: bool,
    ) {
        let fresh = self.streams.fresh(watch.stream);
        if fresh.has_earlier && affords_deltas {
            let earlier = self.streams.earlier(watch.stream);
            earlier.for_each(|earlier| self.put(packer, earlier));
        }
        if fresh.has_keyframe & (fresh.age > 0) {
            let keyframe = self.streams.keyframe(watch.stream);
            packer.put(self.keyframe_age(keyframe), &keyframe.chained);
        }
        let in_stride = fresh.age & (u16::from(watch.stride) - 1) == 0;
        if (fresh.age == 0) | in_stride & affords_deltas {
            self.put(packer, fresh);
        }
    }
}
