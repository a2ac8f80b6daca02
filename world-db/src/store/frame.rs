//! Every player's state at one tick, and the index that finds them by place.

use myriad_proto::{Aim, Pose, Position, Tick, WorldTime};

use crate::sweep::{Area, Sweep};

/// Buckets are 8.192 m square.
const BUCKET_SHIFT: u32 = 13;

/// What a store is to a player, in one frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Role {
    #[default]
    Absent,
    /// It keeps a copy, only so that a rewind across the border has both ends of its blend.
    Margin,
    /// It answers for the player and publishes it.
    Home,
}

/// A pose with its role tucked into what would be padding.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Row {
    pub(super) position: Position,
    aim: Aim,
    stance: u8,
    pub(super) warp: u8,
    pub(super) role: Role,
}

impl Row {
    #[inline]
    pub(super) fn new(pose: Pose, role: Role) -> Self {
        Self {
            position: pose.position,
            aim: pose.aim,
            stance: pose.stance,
            warp: pose.warp,
            role,
        }
    }

    #[inline]
    pub(super) fn pose(self) -> Pose {
        Pose {
            position: self.position,
            aim: self.aim,
            stance: self.stance,
            warp: self.warp,
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Entry {
    x: i32,
    z: i32,
    slot: u32,
}

/// Rows and fields are by slot. Once a frame is closed, nothing in it changes.
#[derive(Default)]
pub(super) struct Frame {
    pub(super) tick: Tick,
    pub(super) time: WorldTime,
    pub(super) rows: Vec<Row>,
    pub(super) fields: Vec<u8>,
    /// The farthest that a player moved since the frame before, `leapers` aside.
    pub(super) longest_step_mm: u32,
    /// Players that appeared, teleported or moved very fast since the frame before. They are
    /// listed apart so that one rocket does not widen every search.
    pub(super) leapers: Vec<u32>,
    /// Home players, sorted by bucket. The buckets form a square that wraps around, so any spread
    /// of players costs the same memory, and neighbours along X are neighbours here.
    entries: Vec<Entry>,
    bucket_starts: Vec<u32>,
    side_bits: u32,
    occupied: Area,
}

/// Grows by an eighth at most: a hundred frames would multiply the usual doubling's waste.
fn resize_snugly<T: Clone + Default>(vec: &mut Vec<T>, len: usize) {
    if len > vec.capacity() {
        vec.reserve_exact(len.max(vec.capacity() + vec.capacity() / 8) - vec.len());
    }
    vec.resize(len, T::default());
}

impl Frame {
    /// Empties it for another tick, and keeps its memory.
    pub(super) fn reopen(&mut self, tick: Tick, time: WorldTime) {
        (self.tick, self.time) = (tick, time);
        self.rows.clear();
        self.leapers.clear();
        self.longest_step_mm = 0;
    }

    #[inline]
    pub(super) fn make_room(&mut self, slots: usize, field_bytes: usize) {
        if self.rows.len() < slots {
            resize_snugly(&mut self.rows, slots);
            resize_snugly(&mut self.fields, slots * field_bytes);
        }
    }

    #[inline]
    pub(super) fn row(&self, slot: u32) -> Row {
        self.rows.get(slot as usize).copied().unwrap_or_default()
    }

    /// Builds the index with a counting sort.
    pub(super) fn close(&mut self) {
        let bits = (self.rows.len().max(1).ilog2()).div_ceil(2);
        let mask = (1 << bits) - 1;
        let bucket = |Position { x, z, .. }| {
            ((((z >> BUCKET_SHIFT) & mask) << bits) | ((x >> BUCKET_SHIFT) & mask)) as usize
        };
        let home = || {
            (0..)
                .zip(&self.rows)
                .filter(|(_, row)| row.role == Role::Home)
        };
        let starts = &mut self.bucket_starts;
        starts.clear();
        resize_snugly(starts, (1 << (2 * bits)) + 1);
        home().for_each(|(_, row)| starts[bucket(row.position)] += 1);
        let mut total = 0;
        for start in starts.iter_mut() {
            total += *start;
            *start = total;
        }
        resize_snugly(&mut self.entries, total as usize);
        self.occupied = Area::NOWHERE;
        for (slot, row) in home() {
            self.occupied.include(row.position);
            let start = &mut starts[bucket(row.position)];
            *start -= 1;
            let Position { x, z, .. } = row.position;
            self.entries[*start as usize] = Entry { x, z, slot };
        }
        self.side_bits = bits;
    }

    /// Visits, once each, the home players that stand under or over `sweep`.
    #[inline]
    pub(super) fn search(&self, sweep: Sweep, mut visit: impl FnMut(u32)) {
        let sweep = sweep.flattened().clipped(self.occupied);
        let mut scan = |entries: &[Entry], row: Option<i32>| {
            for entry in entries {
                if sweep.touches(Position::new(entry.x, 0, entry.z), 0.0)
                    && row.is_none_or(|row| entry.z >> BUCKET_SHIFT == row)
                {
                    visit(entry.slot);
                }
            }
        };
        if sweep.squares(BUCKET_SHIFT) >= self.entries.len() as f64 {
            return scan(&self.entries, None);
        }
        let side = 1 << self.side_bits;
        for (row, left, right) in sweep.rows(BUCKET_SHIFT) {
            let starts = &self.bucket_starts[((row & (side - 1)) * side) as usize..];
            let between = |first: i32, end: i32| {
                &self.entries[starts[first as usize] as usize..starts[end as usize] as usize]
            };
            let first = left & (side - 1);
            let end = first + (right - left + 1).min(side);
            scan(between(first, end.min(side)), Some(row));
            if end > side {
                scan(between(0, end - side), Some(row));
            }
        }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.rows.capacity() * size_of::<Row>()
            + self.fields.capacity()
            + self.entries.capacity() * size_of::<Entry>()
            + (self.bucket_starts.capacity() + self.leapers.capacity()) * size_of::<u32>()
    }
}
