//! Every player's state at one closed tick, in an order that keeps neighbours together.
//!
//! Players move little from tick to tick, so a run of frames shares one index. Those that have
//! since arrived, teleported or run far are strays, which each frame indexes for itself.

use std::ops::Range;
use std::sync::Arc;

use myriad_proto::{EntityId, Position, Tick, WorldTime};
use prefetch_index::prefetch_index;

use super::player_index::{PlayerIndex, Runs};
use super::row::{Role, Row};
use super::shadow::{LANES, Shadow};
use crate::sweep::Sweep;

const ROWS_PER_CACHE_LINE: usize = 64 / size_of::<Row>();
/// Past this many lines of a run, the processor has begun to fetch ahead by itself.
const LINES_FETCHED: usize = 8;

/// Nothing in it changes.
#[derive(Default)]
pub(super) struct Frame {
    pub(super) tick: Tick,
    pub(super) time: WorldTime,
    /// By place: those of the shared index, where strays are absent, and then those of the strays.
    /// A few absent rows follow, so that [`LANES`] can be read from any place.
    pub(super) rows: Vec<Row>,
    /// By slot.
    pub(super) fields: Vec<u8>,
    pub(super) shared: Arc<PlayerIndex>,
    /// The farthest that a player is from where the shared index has it, strays aside.
    pub(super) drift_mm: u32,
    pub(super) strays: PlayerIndex,
    /// In rising order, which is how their index was given them.
    pub(super) stray_slots: Vec<u32>,
    /// The farthest that a player moved since the frame before, with no teleport, `leapers` aside.
    pub(super) longest_step_mm: u32,
    /// Players that moved farther, listed apart so that one rocket does not widen every search.
    pub(super) leapers: Vec<Leaper>,
    /// Players that appeared, or whose warp may come back to what it was. A blend of this frame and
    /// the one before leaves them be, but a wider one can take them anywhere.
    pub(super) jumpers: Vec<Leaper>,
}

/// A player that a blend may take farther than it takes the rest.
#[derive(Clone, Copy)]
pub(super) struct Leaper {
    pub(super) slot: u32,
    pub(super) position: Position,
    /// How far it has come since the frame before, along X and then along Z.
    pub(super) step_mm: u32,
}

impl Frame {
    /// The index that a place belongs to, and the place within it.
    #[inline]
    fn index_at(&self, place: usize) -> (&PlayerIndex, usize) {
        match place.checked_sub(self.shared.slots.len()) {
            None => (&self.shared, place),
            Some(place) => (&self.strays, place),
        }
    }

    #[inline]
    pub(super) fn slot_at(&self, place: usize) -> u32 {
        let (index, place) = self.index_at(place);
        index.slots[place]
    }

    #[inline]
    pub(super) fn id_at(&self, place: usize) -> EntityId {
        let (index, place) = self.index_at(place);
        index.ids[place]
    }

    /// Where a slot's row is, unless the player is absent.
    #[inline]
    pub(super) fn place_of(&self, slot: u32) -> Option<usize> {
        let place = self.shared.place_of(slot as usize);
        if self
            .rows
            .get(place)
            .is_some_and(|row| !row.is(Role::Absent))
        {
            return Some(place);
        }
        let number = self.stray_slots.binary_search(&slot).ok()?;
        Some(self.shared.slots.len() + self.strays.place_of(number))
    }

    /// The row of the player that `other` has at `place`, unless it is absent here.
    #[inline(always)]
    pub(super) fn counterpart(&self, other: &Self, place: usize) -> Option<Row> {
        if Arc::ptr_eq(&self.shared, &other.shared)
            && place < self.shared.slots.len()
            && !self.rows[place].is(Role::Absent)
        {
            return Some(self.rows[place]);
        }
        Some(self.rows[self.place_of(other.slot_at(place))?])
    }

    /// Visits, once each, the places of the home players that stand under or over `sweep`.
    #[inline]
    pub(super) fn search(&self, sweep: Sweep, mut visit: impl FnMut(usize)) {
        let sweep = sweep.flattened();
        let (mut runs, mut strays) = (Runs::new(), Runs::new());
        let drift = self.drift_mm as f32 / 1000.0;
        self.shared.search(sweep.grown(drift), &mut runs);
        self.fetch(&runs);
        self.strays.search(sweep, &mut strays);
        let (first, shared_runs) = (self.shared.slots.len() as u32, runs.len());
        runs.extend(strays.iter().map(|run| first + run.start..first + run.end));
        self.fetch(&runs[shared_runs..]);
        let shadow = Shadow::of(sweep);
        for run in &runs {
            let (mut first, end) = (run.start as usize, run.end as usize);
            while first < end {
                let rows = self.rows[first..].first_chunk().expect("rows are padded");
                let mut covered = shadow.covers(rows) & ((1 << (end - first).min(LANES)) - 1);
                while covered != 0 {
                    let lane = covered.trailing_zeros() as usize;
                    covered &= covered - 1;
                    if rows[lane].is(Role::Home) {
                        visit(first + lane);
                    }
                }
                first += LANES;
            }
        }
    }

    /// An old frame has left the cache, and a search would meet its misses one by one.
    #[inline]
    fn fetch(&self, runs: &[Range<u32>]) {
        for run in runs.iter().filter(|run| !run.is_empty()) {
            let (start, end) = (run.start as usize, run.end as usize);
            let lines = (start..end).step_by(ROWS_PER_CACHE_LINE);
            for place in lines.take(LINES_FETCHED) {
                prefetch_index(&self.rows, place);
            }
            prefetch_index(&self.rows, end + LANES - 2);
        }
    }

    #[inline]
    pub(super) fn fetch_id(&self, place: usize) {
        let (index, place) = self.index_at(place);
        prefetch_index(&index.ids, place);
    }

    /// Without the shared index.
    pub(super) fn heap_bytes(&self) -> usize {
        self.rows.capacity() * size_of::<Row>()
            + self.fields.capacity()
            + self.strays.heap_bytes()
            + self.stray_slots.capacity() * size_of::<u32>()
            + (self.leapers.capacity() + self.jumpers.capacity()) * size_of::<Leaper>()
    }
}
