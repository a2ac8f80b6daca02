//! Players as they were between two frames.

use myriad_proto::{EntityId, Fraction, Moment, Pose, Tick};

use super::frame::{Frame, Role};
use super::history::{History, level_distance_mm};
use crate::sweep::Sweep;

/// A blend of two frames. A player is in it if this store is its home in the frame that the blend
/// has reached: the first, or from [`Fraction::ONE`] on the second. So exactly one cell answers.
pub(super) struct Rewind<'a> {
    history: &'a History,
    from: &'a Frame,
    to: &'a Frame,
    reached: &'a Frame,
    fraction: Fraction,
    /// How far the blend can take a player that does not leap from where `reached` has it.
    slack_mm: u32,
    leapers: Vec<u32>,
}

impl<'a> Rewind<'a> {
    pub(super) fn new(history: &'a History, moment: Moment) -> Option<Self> {
        let from = history.frame(moment.from)?;
        let to = history.frame(moment.to).unwrap_or(from);
        let (reached, beyond) = match moment.fraction.0.checked_sub(Fraction::ONE.0) {
            Some(beyond) => (to, Fraction(beyond)),
            None => (from, moment.fraction),
        };
        let (mut steps, mut leapers) = (0, Vec::new());
        if beyond != Fraction::ZERO {
            let ticks = (from.tick.0 + 1..=to.tick.0).map(Tick);
            for frame in ticks.filter_map(|tick| history.frame(tick)) {
                steps += i64::from(frame.longest_step_mm);
                leapers.extend_from_slice(&frame.leapers);
            }
            leapers.sort_unstable();
            leapers.dedup();
        }
        Some(Self {
            history,
            from,
            to,
            reached,
            fraction: moment.fraction,
            slack_mm: beyond.of(steps) as u32 + 2,
            leapers,
        })
    }

    #[inline]
    pub(super) fn pose(&self, slot: u32) -> Option<Pose> {
        let reached = self.reached.row(slot);
        if reached.role != Role::Home {
            return None;
        }
        let (from, to) = (self.from.row(slot), self.to.row(slot));
        Some(if from.role == Role::Absent || to.role == Role::Absent {
            reached.pose()
        } else {
            from.pose().blend(to.pose(), self.fraction)
        })
    }

    /// The fields of a player that has a [`Rewind::pose`].
    pub(super) fn fields(&self, slot: u32) -> Vec<u8> {
        let schema = &self.history.game.schema;
        let of = |frame: &'a Frame| {
            let present = frame.row(slot).role != Role::Absent;
            let frame = if present { frame } else { self.reached };
            &frame.fields[slot as usize * schema.bytes()..]
        };
        let mut fields = vec![0; schema.bytes()];
        schema.blend(of(self.from), of(self.to), self.fraction, &mut fields);
        fields
    }

    /// Visits, once each, at least the players whose position `sweep` touches.
    #[inline]
    pub(super) fn search(&self, sweep: Sweep, mut visit: impl FnMut(EntityId, Pose)) {
        let mut offer = |slot: u32, leaping: bool| {
            if let Some(pose) = self.pose(slot) {
                let strayed = level_distance_mm(pose.position, self.reached.row(slot).position);
                if (strayed > self.slack_mm) == leaping && sweep.touches(pose.position, 0.0) {
                    visit(self.history.roster.ids[slot as usize], pose);
                }
            }
        };
        let slack = self.slack_mm as f32 / 1000.0;
        self.reached
            .search(sweep.grown(slack), |slot| offer(slot, false));
        self.leapers.iter().for_each(|&slot| offer(slot, true));
    }
}
