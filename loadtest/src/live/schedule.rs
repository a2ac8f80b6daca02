//! Times a bot's frames from when they were due, whenever they ran.
//!
//! A frame that is skipped, or that makes no input, waits for the next input that is made. So a
//! stall in the generator or in the server shows once for every frame that it held up.

use std::collections::VecDeque;
use std::time::Duration;

use myriad_proto::WorldTime;

use super::score::Score;

/// The time between a bot's frames.
pub(super) const FRAME: Duration = Duration::from_millis(10);

/// Past this many, the oldest frame is counted with the time that it has waited so far.
const MAX_WAITING: usize = 1024;

#[derive(Clone, Copy, Debug)]
struct Waiting {
    due: WorldTime,
    /// How many inputs had been made before it.
    inputs_before: u64,
    is_measured: bool,
}

#[derive(Debug, Default)]
pub(super) struct Schedule {
    last_due: Option<WorldTime>,
    waiting: VecDeque<Waiting>,
}

impl Schedule {
    /// Notes that the frame due at `due` is about to run, in place of any that were due before it.
    /// A frame counts once, however often it is noted.
    pub(super) fn begin_frame(
        &mut self,
        due: WorldTime,
        now: WorldTime,
        inputs_before: u64,
        is_measured: bool,
        score: &mut Score,
    ) {
        let mut next = self.last_due.replace(due).map_or(due, |last| last + FRAME);
        while next <= due {
            score.flow.frames_skipped += u64::from(next < due);
            score.flow.lag.count_micros(now.since(next));
            if self.waiting.len() == MAX_WAITING {
                self.count_oldest(now, score);
            }
            self.waiting.push_back(Waiting {
                due: next,
                inputs_before,
                is_measured,
            });
            next += FRAME;
        }
    }

    /// Counts the frames that a state answers, after which `settled` inputs are settled.
    pub(super) fn handle_state(&mut self, now: WorldTime, settled: u64, score: &mut Score) {
        while (self.waiting.front()).is_some_and(|frame| frame.inputs_before < settled) {
            self.count_oldest(now, score);
        }
    }

    /// Ends a connection. Frames that it never answered count with the time that they have waited.
    pub(super) fn abandon(&mut self, now: WorldTime, score: &mut Score) {
        self.handle_state(now, u64::MAX, score);
        self.last_due = None;
    }

    fn count_oldest(&mut self, now: WorldTime, score: &mut Score) {
        if let Some(frame) = self.waiting.pop_front() {
            score.flow.latency.count_micros(now.since(frame.due));
            if frame.is_measured {
                score.tally.count_latency(now.since(frame.due));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spread::Spread;

    fn millis(spread: &Spread) -> Vec<u64> {
        let counts: Vec<(u64, u64)> = spread.clone().into();
        let each = |(micros, times)| std::iter::repeat_n(micros / 1000, times as usize);
        counts.into_iter().flat_map(each).collect()
    }

    #[test]
    fn frames_that_a_stall_skipped_count_from_when_each_was_due() {
        let (mut schedule, mut score) = (Schedule::default(), Score::default());
        let at = WorldTime::from_millis;
        schedule.begin_frame(at(0), at(0), 0, false, &mut score);
        schedule.handle_state(at(1), 1, &mut score);
        schedule.begin_frame(at(40), at(43), 1, true, &mut score);
        schedule.handle_state(at(44), 1, &mut score);
        schedule.handle_state(at(45), 2, &mut score);
        schedule.begin_frame(at(50), at(50), 2, true, &mut score);
        schedule.abandon(at(150), &mut score);
        assert_eq!(millis(&score.flow.lag), [0, 0, 3, 13, 23, 33]);
        assert_eq!(millis(&score.tally.latency), [5, 15, 25, 35, 100]);
        assert_eq!(
            (score.flow.frames_skipped, score.flow.latency.len()),
            (3, 6)
        );
    }
}
