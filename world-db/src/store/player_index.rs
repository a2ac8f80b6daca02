//! An order of players in which neighbours in the world are neighbours in memory.

use std::ops::{Range, RangeInclusive};

use myriad_proto::{EntityId, Position};
use smallvec::SmallVec;

use crate::sweep::{Area, Sweep};

/// Buckets are made large enough to hold this many players, were they spread evenly.
const PLAYERS_PER_BUCKET: f64 = 2.0;

/// Stretches of places, which do not overlap.
pub(super) type Runs = SmallVec<[Range<u32>; 16]>;

/// Gives each of some players a place, by the bucket that it stood in when the index was made.
///
/// The buckets form a square that wraps around, so any spread of players costs the same memory.
#[derive(Default)]
pub(super) struct PlayerIndex {
    /// By place.
    pub(super) slots: Vec<u32>,
    /// By place.
    pub(super) ids: Vec<EntityId>,
    /// By the order in which the players were given.
    places: Vec<u32>,
    bucket_starts: Vec<u32>,
    /// The side of a bucket, as a power of two millimetres.
    shift: u32,
    side_bits: u32,
    occupied: Area,
}

impl PlayerIndex {
    /// A counting sort of `players`, each a slot and a position, or a gap. `ids` is by slot.
    pub(super) fn new(
        players: impl ExactSizeIterator<Item = Option<(u32, Position)>> + Clone,
        ids: &[EntityId],
        shifts: RangeInclusive<u32>,
    ) -> Self {
        let (mut occupied, mut count) = (Area::NOWHERE, 0usize);
        for (_, position) in players.clone().flatten() {
            occupied.include(position);
            count += 1;
        }
        if count == 0 {
            return Self::default();
        }
        let [width, depth] = [0, 1].map(|axis| occupied.max[axis].abs_diff(occupied.min[axis]));
        let area = f64::from(width) * f64::from(depth) * PLAYERS_PER_BUCKET / count as f64;
        let shift = ((area as u64 | 1).ilog2() / 2 + 1).clamp(*shifts.start(), *shifts.end());
        let across = (width.max(depth) >> shift) + 1;
        let side_bits = (across.next_power_of_two().ilog2()).min(count.ilog2().div_ceil(2));
        let mask = (1 << side_bits) - 1;
        let bucket = |Position { x, z, .. }| {
            (((z >> shift) & mask) << side_bits | ((x >> shift) & mask)) as usize
        };
        let mut starts = vec![0; (1 << (2 * side_bits)) + 1];
        for (_, position) in players.clone().flatten() {
            starts[bucket(position)] += 1;
        }
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut slots = vec![0; count];
        let mut place = |(slot, position)| {
            let start = &mut starts[bucket(position)];
            *start -= 1;
            slots[*start as usize] = slot;
            *start
        };
        let places = players.map(|player| player.map_or(u32::MAX, &mut place));
        Self {
            places: places.collect(),
            ids: slots.iter().map(|&slot| ids[slot as usize]).collect(),
            slots,
            bucket_starts: starts,
            shift,
            side_bits,
            occupied,
        }
    }

    /// The place of the player that was given as `number`. For a gap it is beyond all places.
    #[inline]
    pub(super) fn place_of(&self, number: usize) -> usize {
        self.places
            .get(number)
            .map_or(usize::MAX, |&at| at as usize)
    }

    /// The places of at least the players that stood under or over `sweep`.
    #[inline]
    pub(super) fn search(&self, sweep: Sweep, runs: &mut Runs) {
        if self.slots.is_empty() {
            return;
        }
        let sweep = sweep.clipped(self.occupied);
        if sweep.squares(self.shift) >= self.slots.len() as f64 {
            return runs.push(0..self.slots.len() as u32);
        }
        let (side, mut rows) = (1 << self.side_bits, 0);
        for (row, left, right) in sweep.rows(self.shift) {
            let starts = &self.bucket_starts[((row & (side - 1)) * side) as usize..];
            let first = left & (side - 1);
            let end = first + (right - left + 1).min(side);
            runs.push(starts[first as usize]..starts[end.min(side) as usize]);
            if end > side {
                runs.push(starts[0]..starts[(end - side) as usize]);
            }
            rows += 1;
        }
        if rows > side {
            drop_repeats(runs);
        }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        let words = self.slots.capacity() + self.places.capacity() + self.bucket_starts.capacity();
        words * size_of::<u32>() + self.ids.capacity() * size_of::<EntityId>()
    }
}

/// A sweep that is longer than the square is wide comes round to the same buckets.
#[cold]
fn drop_repeats(runs: &mut Runs) {
    runs.sort_unstable_by_key(|run| run.start);
    let mut covered = 0;
    for run in runs {
        *run = run.start.max(covered)..run.end.max(covered);
        covered = run.end;
    }
}
