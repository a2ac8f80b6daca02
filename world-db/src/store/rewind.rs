//! Players as they were between two frames.

use std::borrow::Cow;

use myriad_proto::{EntityId, Fraction, Moment, Pose, Position, Tick};
use prefetch_index::prefetch_index;
use smallvec::SmallVec;

use super::frame::{Frame, Leaper};
use super::history::History;
use super::row::Role;
use crate::sweep::Sweep;

/// A blend of two frames. A player is in it if this store is its home in the frame that the blend
/// has reached: the first, or from [`Fraction::ONE`] on the second. So exactly one cell answers.
pub(super) struct Rewind<'a> {
    history: &'a History,
    reached: &'a Frame,
    other: &'a Frame,
    fraction: Fraction,
    /// How far the blend can take a player that does not leap from where `reached` has it.
    slack_mm: u32,
    /// Each once, with as much as it can have moved from one frame to the other.
    leapers: Cow<'a, [Leaper]>,
    /// How far the blend is from `reached`.
    beyond: Fraction,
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
            leapers: Cow::Borrowed(&[]),
            beyond,
        };
        match to.tick.0 - from.tick.0 {
            _ if beyond == Fraction::ZERO => {}
            0 => {}
            1 => {
                rewind.slack_mm = beyond.of(to.longest_step_mm.into()) as u32 + 2;
                rewind.leapers = Cow::Borrowed(&to.leapers);
            }
            _ => rewind.add_up_steps(from.tick, to.tick),
        }
        Some(rewind)
    }

    fn add_up_steps(&mut self, from: Tick, to: Tick) {
        let (mut steps, mut leapers) = (0, Vec::new());
        for frame in (from.0 + 1..=to.0).filter_map(|tick| self.history.frame(Tick(tick))) {
            steps += frame.longest_step_mm;
            leapers.extend(frame.leapers.iter().chain(&frame.jumpers));
        }
        leapers.sort_unstable_by_key(|leaper: &Leaper| leaper.slot);
        let total = |leaps: &[Leaper]| Leaper {
            step_mm: (leaps.iter()).fold(steps, |sum, leap| sum.saturating_add(leap.step_mm)),
            ..leaps[0]
        };
        self.leapers = leapers
            .chunk_by(|a, b| a.slot == b.slot)
            .map(total)
            .collect();
        self.slack_mm = self.beyond.of(steps.into()) as u32 + 2;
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
        if std::ptr::eq(self.reached, self.other) {
            return reached.pose().blend(reached.pose(), Fraction::ZERO);
        }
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
        (self.reached).search(sweep.grown(slack), |place| {
            // The two frames mostly share their places.
            prefetch_index(&self.other.rows, place);
            self.reached.fetch_id(place);
            places.push(place as u32);
        });
        let indexed = places.len();
        let stretch = 1.0 + f64::from(self.beyond.to_f32());
        for leaper in self.leapers.iter() {
            let reach_mm = f64::from(leaper.step_mm) * stretch;
            let level = Position {
                y: 0,
                ..leaper.position
            };
            if sweep.flattened().touches(level, reach_mm) {
                places.extend(self.place_of(leaper.slot).map(|place| place as u32));
            }
        }
        for (number, place) in places.iter().map(|&place| place as usize).enumerate() {
            let pose = self.pose_at(place);
            let strayed = level_distance_mm(pose.position, self.reached.rows[place].position());
            if (strayed > self.slack_mm) == (number >= indexed) {
                visit(self.reached.id_at(place), pose);
            }
        }
    }
}

/// Along X and then along Z, which is never less than the straight way.
#[inline]
fn level_distance_mm(a: Position, b: Position) -> u32 {
    a.x.abs_diff(b.x).saturating_add(a.z.abs_diff(b.z))
}
