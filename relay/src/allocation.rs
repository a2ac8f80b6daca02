//! Shares a viewer's budget among its tiles.

use myriad_proto::snapshot::{Tier, Tiling};

use crate::pages::Handle;
use crate::streams::Streams;

/// A stride that sends keyframes alone.
pub(crate) const KEYFRAMES: u8 = 128;

/// A stride that sends nothing.
pub(crate) const OFF: u8 = 0;

/// The share of the budget that is planned. The rest is for packet headers, new tiles, repairs and bursts.
pub(crate) const PLANNED: f32 = 0.82;

/// What the last, part-filled packet of each tick adds.
const TICK_OVERHEAD_BYTES: f32 = 72.0;

/// The order in which a tight budget is spent: a tier, the stride that its tiles are raised to,
/// nearest first, and the share of what is left that this may take. Seeing everyone at all comes
/// before seeing anyone often, and far tiers are the last to reach their full rate.
const LADDER: [(Tier, u8, f32); 15] = [
    (Tier::Far, KEYFRAMES, 0.5),
    (Tier::Near, KEYFRAMES, 1.0),
    (Tier::Scene, KEYFRAMES, 1.0),
    (Tier::Mid, KEYFRAMES, 1.0),
    (Tier::Near, 8, 0.5),
    (Tier::Near, 4, 0.5),
    (Tier::Far, KEYFRAMES, 1.0),
    (Tier::Near, 8, 1.0),
    (Tier::Near, 4, 1.0),
    (Tier::Near, 2, 1.0),
    (Tier::Near, 1, 1.0),
    (Tier::Mid, 2, 1.0),
    (Tier::Mid, 1, 1.0),
    (Tier::Far, 2, 1.0),
    (Tier::Far, 1, 1.0),
];

/// A viewer's hold on one tile.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Watch {
    pub(crate) stream: Handle,
    /// Every this many updates are sent: a power of two, or [`OFF`].
    pub(crate) stride: u8,
    /// How many more times the viewer must be sent a keyframe that stands alone.
    pub(crate) fulls_owed: u8,
    /// Whether it has been sent one, and so can read what follows.
    pub(crate) following: bool,
}

/// A viewer's tiles, by tier.
pub(crate) type Watches = [Vec<Watch>; 4];

/// Sets every stride so that the tiles, at their recent sizes, fit in `bytes_per_second`.
/// `repeats` is how often each tier's keyframes are sent again.
pub(crate) fn allocate(
    watches: &mut Watches,
    (tiling, streams): (&Tiling, &Streams),
    bytes_per_second: f32,
    repeats: [u8; 4],
) {
    let hz = tiling.rate().hz() as f32;
    let sends_per_second = |tier: Tier, stride: u8| {
        let period = tiling.keyframe_ticks(tier);
        let updates = (period / tiling.interval_ticks(tier)).div_ceil(stride.max(1).into());
        match (tier, stride) {
            (_, OFF) => 0.0,
            (Tier::Scene, _) => 1.0,
            _ => (updates + u32::from(repeats[tier as usize])) as f32 * hz / period as f32,
        }
    };
    let size = |watch: &Watch| streams.size(watch.stream) as f32;
    let mut left = bytes_per_second * PLANNED - TICK_OVERHEAD_BYTES * hz;
    let cost_of = |tier: Tier| {
        let sizes = watches[tier as usize]
            .iter()
            .map(|watch| u64::from(streams.size(watch.stream)));
        sizes.sum::<u64>() as f32 * sends_per_second(tier, 1)
    };
    let everything_fits = Tier::ALL.map(cost_of).iter().sum::<f32>() <= left;
    for watch in watches.iter_mut().flatten() {
        watch.stride = if everything_fits { 1 } else { OFF };
    }
    if everything_fits {
        return;
    }
    for (tier, stride, share) in LADDER {
        let (kept, sends) = (left * (1.0 - share), sends_per_second(tier, stride));
        for watch in &mut watches[tier as usize] {
            let extra = size(watch) * (sends - sends_per_second(tier, watch.stride));
            // A tile that is off must fit with room to spare, or it would come and go.
            let margin = if watch.following { 1.0 } else { 1.5 };
            let is_raise = match watch.stride {
                OFF => stride == KEYFRAMES,
                before => stride < before,
            };
            if is_raise && extra * margin <= (left - kept).max(0.0) {
                left -= extra;
                watch.stride = if tier == Tier::Scene { 1 } else { stride };
            }
        }
    }
    for watch in watches.iter_mut().flatten() {
        if watch.stride == OFF {
            (watch.following, watch.fulls_owed) = (false, 1);
        }
    }
}
