//! The ring of frames, and the resampling that fills it.
//!
//! A state is blended into the open frames between it and the state before as soon as it arrives,
//! so no player needs a queue. Closing a frame guesses only for those whose states are late.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use myriad_proto::{Fraction, Pose, Tick, TickRate, WorldTime};

use super::frame::{Frame, Role, Row};
use super::roster::{Roster, Tenure};
use super::{GameData, StoreConfig};
use crate::Error;

/// How far past the oldest open frame a state may be stamped.
const MAX_LEAD: Duration = Duration::from_secs(2);
/// A player that is faster, along X and Z together, is listed apart in its frame.
const LEAP_MM_PER_SECOND: u32 = 60_000;

pub(super) struct History {
    pub(super) game: Arc<GameData>,
    pub(super) roster: Roster,
    pub(super) rate: TickRate,
    silence: Duration,
    capacity: usize,
    closed: VecDeque<Frame>,
    /// Never empty.
    open: VecDeque<Frame>,
    spare: Vec<Frame>,
    /// Each slot's newest fields.
    fields: Vec<u8>,
}

impl History {
    pub(super) fn new(config: &StoreConfig, first: Tick) -> Self {
        let mut history = Self {
            game: config.game.clone(),
            roster: Roster::default(),
            rate: config.rate,
            silence: config.silence,
            capacity: config.rate.tick_at(WorldTime(0) + config.history).0 as usize + 3,
            closed: VecDeque::new(),
            open: VecDeque::new(),
            spare: Vec::new(),
            fields: Vec::new(),
        };
        history.open_frame(first);
        history
    }

    fn open_frame(&mut self, tick: Tick) {
        let mut frame = self.spare.pop().unwrap_or_default();
        frame.reopen(tick, self.rate.time_of(tick));
        self.open.push_back(frame);
    }

    /// The frame that closes next.
    pub(super) fn upcoming(&self) -> &Frame {
        &self.open[0]
    }

    pub(super) fn newest(&self) -> Option<&Frame> {
        self.closed.back()
    }

    #[inline]
    pub(super) fn frame(&self, tick: Tick) -> Option<&Frame> {
        let index = tick.0.checked_sub(self.closed.front()?.tick.0)?;
        self.closed.get(usize::try_from(index).ok()?)
    }

    /// Refuses a stamp so far ahead that frames would pile up waiting for it.
    #[inline]
    pub(super) fn check_stamp(&self, time: WorldTime) -> Result<(), Error> {
        let rule = "a state may be stamped at most 2 s ahead of the newest frame";
        Error::require(time <= self.upcoming().time + MAX_LEAD, rule)
    }

    /// Takes a state, and says whether it did: it does not for a void tenure or a falling stamp.
    #[inline]
    pub(super) fn record(
        &mut self,
        tenure: Tenure,
        time: WorldTime,
        pose: Pose,
        fields: &[u8],
    ) -> bool {
        while let Some(last) = self.open.back().filter(|last| last.time < time) {
            self.open_frame(Tick(last.tick.0 + 1));
        }
        let (slot, slots, width) = (tenure.slot as usize, self.roster.ids.len(), fields.len());
        let Some(player) = self.roster.holder(tenure) else {
            return false;
        };
        if player.latest.is_some_and(|(before, _)| time < before) {
            return false;
        }
        if self.fields.len() < slots * width {
            self.fields.resize(slots * width, 0);
        }
        let place = slot * width..(slot + 1) * width;
        let old_fields = &mut self.fields[place.clone()];
        let (before, old) = player.latest.unwrap_or((time, pose));
        for frame in self
            .open
            .iter_mut()
            .rev()
            .skip_while(|frame| frame.time > time)
        {
            let fraction = if frame.time == time {
                Fraction::ONE
            } else if frame.time > before {
                Fraction::between(before, time, frame.time)
            } else {
                break;
            };
            frame.make_room(slots, width);
            frame.rows[slot] = Row::new(old.blend(pose, fraction).rounded(), Role::Margin);
            let out = &mut frame.fields[place.clone()];
            self.game.schema.blend(old_fields, fields, fraction, out);
        }
        old_fields.copy_from_slice(fields);
        player.earlier = (old.warp == pose.warp).then_some((before, old.position));
        player.latest = Some((time, pose));
        true
    }

    /// Passes over the frames that would leave the ring before `tick` closes.
    pub(super) fn skip_toward(&mut self, tick: Tick) {
        let first = Tick(tick.0.saturating_sub(self.capacity as u64));
        if first > self.upcoming().tick {
            self.closed.clear();
            self.open.retain(|frame| frame.tick >= first);
            if self.open.is_empty() {
                self.open_frame(first);
            }
        }
    }

    /// Closes the upcoming frame, and returns how many of its poses had to be guessed.
    pub(super) fn close(&mut self) -> u64 {
        let tick = self.upcoming().tick;
        if self.open.len() == 1 {
            self.open_frame(Tick(tick.0 + 1));
        }
        let mut frame = self.open.pop_front().expect("a frame is always open");
        let kept = self.capacity.max(self.rate.hz() as usize);
        self.roster.begin_tick(tick, kept as u64);
        let guessed = self.fill_gaps(&mut frame);
        self.measure_steps(&mut frame);
        frame.close();
        if self.closed.len() == self.capacity {
            self.spare.extend(self.closed.pop_front());
        }
        self.closed.push_back(frame);
        guessed
    }

    fn fill_gaps(&self, frame: &mut Frame) -> u64 {
        let width = self.game.schema.bytes();
        frame.make_room(self.roster.ids.len(), width);
        let heard_since = frame.time - self.silence;
        let mut guessed = 0;
        for (slot, (row, player)) in frame.rows.iter_mut().zip(&self.roster.players).enumerate() {
            if row.role != Role::Absent || player.role == Role::Absent {
                row.role = player.role;
            } else if player.latest.is_some_and(|(at, _)| at >= heard_since)
                && let Some(pose) = player.guess(frame.time)
            {
                *row = Row::new(pose.rounded(), player.role);
                let place = slot * width..(slot + 1) * width;
                frame.fields[place.clone()].copy_from_slice(&self.fields[place]);
                guessed += u64::from(player.role == Role::Home);
            }
        }
        guessed
    }

    fn measure_steps(&self, frame: &mut Frame) {
        let Some(previous) = self.newest() else {
            return;
        };
        let leap = LEAP_MM_PER_SECOND / self.rate.hz();
        for (slot, row) in (0..).zip(&frame.rows) {
            if row.role == Role::Absent {
                continue;
            }
            let before = previous.row(slot);
            let step = level_distance_mm(before.position, row.position);
            if before.role == Role::Absent || before.warp != row.warp || step > leap {
                frame.leapers.push(slot);
            } else {
                frame.longest_step_mm = frame.longest_step_mm.max(step);
            }
        }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        let frames = self.closed.iter().chain(&self.open).chain(&self.spare);
        frames.map(Frame::heap_bytes).sum()
    }
}

/// Along X and then along Z, which is never less than the straight way.
#[inline]
pub(super) fn level_distance_mm(a: myriad_proto::Position, b: myriad_proto::Position) -> u32 {
    a.x.abs_diff(b.x).saturating_add(a.z.abs_diff(b.z))
}
