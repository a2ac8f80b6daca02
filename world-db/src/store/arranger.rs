//! Turns a tick's rows, which are by slot, into a frame.

use std::ops::RangeInclusive;
use std::sync::Arc;

use myriad_proto::{EntityId, TickRate};

use super::frame::{Frame, Leaper};
use super::player_index::PlayerIndex;
use super::row::{Role, Row};
use super::shadow::LANES;

/// A player that is farther than this from where the shared index has it is a stray.
const MAX_DRIFT_CM: i64 = 300;
/// The index is renewed when strays and empty places together pass one in this many places.
const PLACES_PER_MISFIT: usize = 16;
/// The shared index's buckets are from 4 to 16 m wide, and the few strays' up to 131 m.
const SHARED_SHIFTS: RangeInclusive<u32> = 12..=14;
const STRAY_SHIFTS: RangeInclusive<u32> = 12..=17;
/// A player that is faster, along X and Z together, is a leaper.
const LEAP_CM_PER_SECOND: u32 = 6000;
/// An anchor that is far from every position.
const NOWHERE: [i32; 2] = [1 << 29; 2];

/// What one frame's making hands on to the next.
#[derive(Default)]
pub(super) struct Arranger {
    shared: Arc<PlayerIndex>,
    /// By slot: the X and Z at which the shared index has the player, in centimetres.
    anchors: Vec<[i32; 2]>,
    /// By slot: the frame before.
    previous: Vec<Row>,
}

impl Arranger {
    /// Fills in all of `frame` but its time and its fields. `rows` is traded for an older buffer.
    pub(super) fn arrange(
        &mut self,
        rows: &mut Vec<Row>,
        ids: &[EntityId],
        rate: TickRate,
        frame: &mut Frame,
    ) {
        self.measure_steps(rows, rate, frame);
        let settled = self.find_strays(rows, frame);
        let places = self.shared.slots.len();
        if frame.stray_slots.len() + places - settled > places / PLACES_PER_MISFIT {
            self.renew_index(rows, ids);
            (frame.stray_slots, frame.drift_mm) = (Vec::new(), 0);
        }
        frame.stray_slots.shrink_to_fit();
        let strays = frame.stray_slots.iter();
        let strays = strays.map(|&slot| Some((slot, rows[slot as usize].position())));
        frame.strays = PlayerIndex::new(strays, ids, STRAY_SHIFTS);
        frame.shared = self.shared.clone();
        self.gather(rows, frame);
        std::mem::swap(&mut self.previous, rows);
    }

    /// Poses whose warps differ are not blended, so a teleport is no leap, so long as the warp
    /// cannot come back to what it was. One that only counts up takes 256 frames to do that,
    /// which is far more than a moment may span.
    fn measure_steps(&mut self, rows: &[Row], rate: TickRate, frame: &mut Frame) {
        self.previous.resize(rows.len(), Row::default());
        let (leap, mut longest) = (LEAP_CM_PER_SECOND / rate.hz(), 0);
        (frame.leapers, frame.jumpers) = (Vec::new(), Vec::new());
        for (slot, (row, before)) in rows.iter().zip(&self.previous).enumerate() {
            let ([x, z], [old_x, old_z]) = (row.level_cm(), before.level_cm());
            let step = x.abs_diff(old_x) + z.abs_diff(old_z);
            let warps = row.warp().wrapping_sub(before.warp());
            let leaper = |step_mm| Leaper {
                slot: slot as u32,
                position: row.position(),
                step_mm,
            };
            if row.is(Role::Absent) {
                continue;
            }
            if before.is(Role::Absent) || warps > 1 {
                frame.jumpers.push(leaper(u32::MAX));
            } else if warps == 0 && step > leap {
                frame.leapers.push(leaper(step * 10));
            } else if warps == 0 {
                longest = longest.max(step);
            }
        }
        frame.longest_step_mm = longest * 10;
    }

    /// Returns how many players are still where the shared index has them.
    fn find_strays(&mut self, rows: &[Row], frame: &mut Frame) -> usize {
        self.anchors.resize(rows.len(), NOWHERE);
        frame.stray_slots.clear();
        let (mut settled, mut farthest) = (0, 0);
        for (slot, (row, anchor)) in rows.iter().zip(&mut self.anchors).enumerate() {
            let [x, z] = row.level_cm();
            let squared = i64::from(x - anchor[0]).pow(2) + i64::from(z - anchor[1]).pow(2);
            if row.is(Role::Absent) {
                // The slot may go to another player, whose id the index does not have.
                *anchor = NOWHERE;
            } else if squared > MAX_DRIFT_CM.pow(2) {
                frame.stray_slots.push(slot as u32);
            } else {
                farthest = farthest.max(squared);
                settled += 1;
            }
        }
        frame.drift_mm = (farthest.isqrt() as u32 + 1) * 10;
        settled
    }

    fn renew_index(&mut self, rows: &[Row], ids: &[EntityId]) {
        let players = (0..rows.len() as u32).zip(rows);
        let players =
            players.map(|(slot, row)| (!row.is(Role::Absent)).then(|| (slot, row.position())));
        self.shared = Arc::new(PlayerIndex::new(players, ids, SHARED_SHIFTS));
        for (anchor, row) in self.anchors.iter_mut().zip(rows) {
            if !row.is(Role::Absent) {
                *anchor = row.level_cm();
            }
        }
    }

    fn gather(&self, rows: &[Row], frame: &mut Frame) {
        let (shared, strays) = (&self.shared.slots, &frame.strays.slots);
        let places = shared.len() + strays.len() + LANES;
        frame.rows.clear();
        // Room for as many strays as there can be, so that a ring of frames stops allocating.
        let room = shared.len() + shared.len() / PLACES_PER_MISFIT + LANES;
        if !(places..=2 * room).contains(&frame.rows.capacity()) {
            frame.rows = Vec::with_capacity(room);
        }
        for slots in [shared, strays] {
            let gathered = slots.iter().map(|&slot| rows[slot as usize]);
            frame.rows.extend(gathered);
        }
        frame.rows.resize(places, Row::default());
        for &slot in strays {
            if let Some(row) = frame.rows.get_mut(self.shared.place_of(slot as usize)) {
                *row = Row::default();
            }
        }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.anchors.capacity() * size_of::<[i32; 2]>()
            + self.previous.capacity() * size_of::<Row>()
    }
}
