//! Hashing and random numbers that are part of a level's identity, so no library's release may
//! change them.

const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// Folds `word` into `hash`, with SplitMix64's finaliser.
#[inline]
pub(super) const fn combine(hash: u64, word: u64) -> u64 {
    let mut bits = (hash.rotate_left(23) ^ word).wrapping_add(GOLDEN_RATIO);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// A stream of numbers from a seed.
pub(super) struct Random {
    seed: u64,
    drawn: u64,
}

impl Random {
    pub(super) const fn new(seed: u64) -> Self {
        Self {
            seed: combine(0, seed),
            drawn: 0,
        }
    }

    /// From zero up to, but not including, `count`.
    pub(super) fn below(&mut self, count: usize) -> usize {
        self.drawn += 1;
        ((u128::from(combine(self.seed, self.drawn)) * count as u128) >> 64) as usize
    }

    /// From `low` to `high`, both included.
    pub(super) fn between(&mut self, low: i32, high: i32) -> i32 {
        low + self.below((high - low) as usize + 1) as i32
    }
}
