//! Finds objects by place: loose grids, one for each class of size, with one entry an object.

use myriad_proto::{EntityId, Layers, Position};
use prefetch_index::prefetch_index;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::budget::Budget;
use crate::sweep::{Area, Sweep};

/// The side of each grid's buckets, as a power of two millimetres: 16 m, 66 m, 262 m and so on.
const SHIFTS: [u32; 6] = [14, 16, 18, 21, 24, 27];

/// A sphere that holds an object.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub(super) center: Position,
    pub(super) reach_mm: f32,
    pub(super) layers: Layers,
}

/// Enough of one version of an object that most queries need look no further.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) bounds: Bounds,
    pub(super) id: EntityId,
    /// Below the top bit, which is [`Entry::lasts`].
    key: u32,
}

const LASTS: u32 = 1 << 31;
const ENTRIES_PER_CACHE_LINE: usize = 64 / size_of::<Entry>();
/// The most buckets that are fetched ahead, and the most cache lines of each.
const FETCHED: usize = 32;

impl Entry {
    #[inline]
    pub(super) fn key(&self) -> usize {
        (self.key & !LASTS) as usize
    }

    /// Whether it is the latest version, and never expires.
    #[inline]
    pub(super) fn lasts(&self) -> bool {
        self.key & LASTS != 0
    }
}

#[derive(Default)]
struct Level {
    buckets: FxHashMap<[i32; 2], Vec<Entry>>,
    reach_mm: f32,
    layers: u32,
    /// Holds every centre that it has had.
    occupied: Area,
}

#[derive(Clone, Copy, Default)]
struct Place {
    bucket: [i32; 2],
    level: u32,
    index: u32,
}

#[derive(Default)]
pub(super) struct ObjectIndex {
    levels: [Level; SHIFTS.len()],
    places: Vec<Place>,
}

impl ObjectIndex {
    pub(super) fn insert(&mut self, key: usize, id: EntityId, bounds: Bounds, lasts: bool) {
        let fits = |shift: &u32| bounds.reach_mm <= (1 << (shift - 2)) as f32;
        let class = SHIFTS.iter().position(fits).unwrap_or(SHIFTS.len() - 1);
        let level = &mut self.levels[class];
        level.reach_mm = level.reach_mm.max(bounds.reach_mm);
        level.layers |= bounds.layers.0;
        level.occupied.include(bounds.center);
        let bucket = [bounds.center.x, bounds.center.z].map(|mm| mm >> SHIFTS[class]);
        let entries = level.buckets.entry(bucket).or_default();
        if self.places.len() <= key {
            self.places.resize(key + 1, Place::default());
        }
        self.places[key] = Place {
            bucket,
            level: class as u32,
            index: entries.len() as u32,
        };
        let key = key as u32 | if lasts { LASTS } else { 0 };
        entries.push(Entry { bounds, id, key });
    }

    /// Notes that a version has been given an end.
    pub(super) fn end(&mut self, key: usize) {
        let place = self.places[key];
        let entries = self.levels[place.level as usize]
            .buckets
            .get_mut(&place.bucket);
        entries.expect("an indexed object has a bucket")[place.index as usize].key &= !LASTS;
    }

    pub(super) fn remove(&mut self, key: usize) {
        let place = self.places[key];
        let level = &mut self.levels[place.level as usize];
        let entries = level.buckets.get_mut(&place.bucket);
        let entries = entries.expect("an indexed object has a bucket");
        entries.swap_remove(place.index as usize);
        if let Some(moved) = entries.get(place.index as usize) {
            self.places[moved.key()].index = place.index;
        }
        if entries.is_empty() {
            level.buckets.remove(&place.bucket);
        }
        if level.buckets.is_empty() {
            *level = Level::default();
        }
    }

    /// Visits, once each, the keys whose centre lies in `area`, which may be endless.
    pub(super) fn search_area(&self, area: Area, mut visit: impl FnMut(usize)) {
        let mut scan = |entries: &Vec<Entry>| {
            let inside = entries
                .iter()
                .filter(|entry| area.contains(entry.bounds.center));
            inside.for_each(|entry| visit(entry.key()));
        };
        for (level, shift) in self.levels.iter().zip(SHIFTS) {
            let Area { min, max } = area.intersection(level.occupied);
            let [columns, rows] = [0, 1].map(|axis| min[axis] >> shift..(max[axis] >> shift) + 1);
            if columns.len() * rows.len() > level.buckets.len() {
                level.buckets.values().for_each(&mut scan);
                continue;
            }
            let buckets = rows.flat_map(|z| columns.clone().map(move |x| [x, z]));
            buckets
                .filter_map(|bucket| level.buckets.get(&bucket))
                .for_each(&mut scan);
        }
    }

    /// Finds the buckets that `sweep` may touch, and starts fetching them.
    #[inline]
    pub(super) fn near(&self, sweep: Sweep, layers: Layers) -> Near<'_> {
        let mut buckets = SmallVec::<[&[Entry]; FETCHED]>::new();
        for (level, shift) in self.levels.iter().zip(SHIFTS) {
            if !layers.intersects(Layers(level.layers)) {
                continue;
            }
            let loose = sweep.grown(level.reach_mm / 1000.0).clipped(level.occupied);
            if loose.squares(shift) >= level.buckets.len() as f64 {
                buckets.extend(level.buckets.values().map(Vec::as_slice));
                continue;
            }
            for (row, left, right) in loose.rows(shift) {
                for x in left..right + 1 {
                    if let Some(entries) = level.buckets.get(&[x, row]) {
                        buckets.push(entries.as_slice());
                    }
                }
            }
        }
        for entries in buckets.iter().take(FETCHED) {
            for index in (0..entries.len())
                .step_by(ENTRIES_PER_CACHE_LINE)
                .take(FETCHED)
            {
                prefetch_index(entries, index);
            }
            prefetch_index(entries, entries.len() - 1);
        }
        Near {
            sweep,
            layers,
            buckets,
        }
    }
}

/// A search that has begun. Other work can be done while its buckets come from memory.
pub(super) struct Near<'a> {
    sweep: Sweep,
    layers: Layers,
    buckets: SmallVec<[&'a [Entry]; FETCHED]>,
}

impl Near<'_> {
    /// Visits, once each, the entries in its layers whose bounds its sweep touches.
    #[inline]
    pub(super) fn search(&self, budget: &Budget, mut visit: impl FnMut(&Entry)) {
        if !budget.spend(self.buckets.iter().map(|entries| entries.len()).sum()) {
            return;
        }
        for entries in &self.buckets {
            for entry in *entries {
                let bounds = &entry.bounds;
                if self.sweep.touches(bounds.center, bounds.reach_mm.into())
                    && bounds.layers.intersects(self.layers)
                {
                    visit(entry);
                }
            }
        }
    }
}
