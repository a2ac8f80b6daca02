//! Finds objects by place: loose grids, one for each class of size, with one entry an object.

use myriad_proto::{Layers, Position};
use rustc_hash::FxHashMap;

use crate::sweep::{Area, Sweep};

/// The side of each grid's buckets, as a power of two millimetres: 8 m, 33 m, 262 m and so on.
const SHIFTS: [u32; 6] = [13, 15, 18, 21, 24, 27];

/// A sphere that holds an object.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub(super) center: Position,
    pub(super) reach_mm: f32,
    pub(super) layers: Layers,
}

#[derive(Default)]
struct Level {
    buckets: FxHashMap<[i32; 2], Vec<(Bounds, u32)>>,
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
    pub(super) fn insert(&mut self, key: usize, bounds: Bounds) {
        let fits = |shift: &u32| bounds.reach_mm <= (1 << (shift - 1)) as f32;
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
        entries.push((bounds, key as u32));
    }

    pub(super) fn remove(&mut self, key: usize) {
        let place = self.places[key];
        let level = &mut self.levels[place.level as usize];
        let entries = level.buckets.get_mut(&place.bucket);
        let entries = entries.expect("an indexed object has a bucket");
        entries.swap_remove(place.index as usize);
        if let Some((_, moved)) = entries.get(place.index as usize) {
            self.places[*moved as usize].index = place.index;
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
        let mut scan = |entries: &Vec<(Bounds, u32)>| {
            let inside = entries
                .iter()
                .filter(|(bounds, _)| area.contains(bounds.center));
            inside.for_each(|(_, key)| visit(*key as usize));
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

    /// Visits, once each, the keys in `layers` whose bounds `sweep` touches.
    #[inline]
    pub(super) fn search(&self, sweep: Sweep, layers: Layers, mut visit: impl FnMut(usize)) {
        let mut scan = |entries: &Vec<(Bounds, u32)>| {
            for (bounds, key) in entries {
                if sweep.touches(bounds.center, bounds.reach_mm.into())
                    && bounds.layers.intersects(layers)
                {
                    visit(*key as usize);
                }
            }
        };
        for (level, shift) in self.levels.iter().zip(SHIFTS) {
            if !layers.intersects(Layers(level.layers)) {
                continue;
            }
            let loose = sweep.grown(level.reach_mm / 1000.0).clipped(level.occupied);
            if loose.squares(shift) >= level.buckets.len() as f64 {
                level.buckets.values().for_each(&mut scan);
                continue;
            }
            for (row, left, right) in loose.rows(shift) {
                let buckets = (left..=right).filter_map(|x| level.buckets.get(&[x, row]));
                buckets.for_each(&mut scan);
            }
        }
    }
}
