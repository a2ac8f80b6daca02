//! Players as they were between two frames.

use myriad_proto::{EntityId, Fraction, Moment, Pose, Position, Tick};
use smallvec::SmallVec;

use super::frame::Frame;
use super::history::History;
use super::row::Role;
use crate::sweep::Sweep;

/// In this many frames a warp that counts up can come round, and a teleport be blended across.
const WARP_CYCLE: u64 = 256;
/// More than any two positions are apart.
const EVERYWHERE_MM: u32 = u32::MAX;

/// A blend of two frames. A player is in it if this store is its home in the frame that the blend
/// has reached: the first, or from [`Fraction::ONE`] on the second. So exactly one cell answers.
pub(super) struct Rewind<'a> {
    history: &'a History,
    reached: &'a Frame,
    other: &'a Frame,
    fraction: Fraction,
    /// How far the blend can take a player that does not leap from where `reached` has it.
    slack_mm: u32,
    /// By slot.
    leapers: SmallVec<[u32; 8]>,
}

impl<'a> Rewind<'a> {
    #[inline]
    pub(super) fn new(history: &'a History, moment: Moment) -> Option<Self> {
        let from = history.frame(moment.from)?;
        let to = history.frame(moment.to).unwrap_or(from);
        let (reached, other, beyond) = match moment.fraction.0.checked_sub(Fraction::ONE.0) {
            Some(beyond) => (to, from, Fraction(beyond)),
            None => (from, to, moment.fraction),
        };
        let mut rewind = Self {
            history,
            reached,
            other,
            fraction: moment.fraction,
            slack_mm: 0,
            leapers: SmallVec::new(),
        };
        if to.tick.0 - from.tick.0 >= WARP_CYCLE {
            rewind.slack_mm = EVERYWHERE_MM;
        } else if beyond != Fraction::ZERO {
            let (ticks, mut steps) = ((from.tick.0 + 1..=to.tick.0).map(Tick), 0);
            for frame in ticks.filter_map(|tick| history.frame(tick)) {
                steps += i64::from(frame.longest_step_mm);
                rewind.leapers.extend_from_slice(&frame.leapers);
            }
            rewind.leapers.sort_unstable();
            rewind.leapers.dedup();
            rewind.slack_mm = beyond.of(steps) as u32 + 2;
        }
        Some(rewind)
    }

    /// The reached frame's and the other's, in the order of time.
    #[inline]
    fn in_order<T>(&self, reached: T, other: T) -> (T, T) {
        if self.fraction < Fraction::ONE {
            (reached, other)
        } else {
            (other, reached)
        }
    }

    #[inline(always)]
    fn pose_at(&self, place: usize) -> Pose {
        let reached = self.reached.rows[place];
        let Some(other) = self.other.counterpart(self.reached, place) else {
            return reached.pose();
        };
        let (from, to) = self.in_order(reached, other);
        from.pose().blend(to.pose(), self.fraction)
    }

    fn place_of(&self, slot: u32) -> Option<usize> {
        let place = self.reached.place_of(slot);
        place.filter(|&place| self.reached.rows[place].is(Role::Home))
    }

    pub(super) fn pose(&self, slot: u32) -> Option<Pose> {
        self.place_of(slot).map(|place| self.pose_at(place))
    }

    /// The fields of a player that has a [`Rewind::pose`].
    pub(super) fn fields(&self, slot: u32) -> Vec<u8> {
        let schema = &self.history.game.schema;
        let other = self.other.place_of(slot).map(|_| self.other);
        let (from, to) = self.in_order(self.reached, other.unwrap_or(self.reached));
        let [from, to] = [from, to].map(|frame| &frame.fields[slot as usize * schema.bytes()..]);
        let mut fields = vec![0; schema.bytes()];
        schema.blend(from, to, self.fraction, &mut fields);
        fields
    }

    /// Visits, once each, at least the players that stand under or over `sweep`.
    #[inline]
    pub(super) fn search(&self, sweep: Sweep, mut visit: impl FnMut(EntityId, Pose)) {
        let mut places = SmallVec::<[u32; 64]>::new();
        let slack = self.slack_mm as f32 / 1000.0;
        (self.reached).search(sweep.grown(slack), |place| places.push(place as u32));
        let indexed = places.len();
        let leapers = self.leapers.iter().filter_map(|&slot| self.place_of(slot));
        places.extend(leapers.map(|place| place as u32));
        for (number, place) in places.iter().map(|&place| place as usize).enumerate() {
            let (id, pose) = (self.reached.id_at(place), self.pose_at(place));
            let strayed = level_distance_mm(pose.position, self.reached.rows[place].position());
            if (strayed > self.slack_mm) == (number >= indexed) {
                visit(id, pose);
            }
        }
    }
}

/// Along X and then along Z, which is never less than the straight way.
#[inline]
fn level_distance_mm(a: Position, b: Position) -> u32 {
    a.x.abs_diff(b.x).saturating_add(a.z.abs_diff(b.z))
}
