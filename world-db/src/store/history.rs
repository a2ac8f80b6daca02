//! The ring of frames, and the resampling that fills it.
//!
//! A state is blended into the open frames between it and the state before as soon as it arrives,
//! so no player needs a queue. Closing a frame guesses only for those whose states are late.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use myriad_proto::{Fraction, Pose, Tick, TickRate, WorldTime};

use super::arranger::Arranger;
use super::frame::Frame;
use super::roster::{Roster, Tenure};
use super::row::{Role, Row};
use super::{GameData, StoreConfig};
use crate::Error;

/// How far past the oldest open frame a state may be stamped.
const MAX_LEAD: Duration = Duration::from_secs(2);
/// The most drafts that are kept for their memory.
const MAX_SPARE_DRAFTS: usize = 4;

/// A frame that is still open. Rows and fields are by slot.
#[derive(Default)]
pub(super) struct Draft {
    tick: Tick,
    pub(super) time: WorldTime,
    rows: Vec<Row>,
    fields: Vec<u8>,
}

impl Draft {
    /// Every slot starts with its `newest` fields, so only a change of them needs a write.
    #[inline]
    fn make_room(&mut self, slots: usize, newest: &[u8]) {
        if self.rows.len() < slots {
            self.rows.resize(slots, Row::default());
            self.fields.extend_from_slice(&newest[self.fields.len()..]);
        }
    }
}

pub(super) struct History {
    pub(super) game: Arc<GameData>,
    pub(super) roster: Roster,
    pub(super) rate: TickRate,
    silence: Duration,
    capacity: usize,
    closed: VecDeque<Frame>,
    /// Never empty.
    open: VecDeque<Draft>,
    spare: Vec<Draft>,
    arranger: Arranger,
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
            arranger: Arranger::default(),
            fields: Vec::new(),
        };
        history.open_frame(first);
        history
    }

    fn open_frame(&mut self, tick: Tick) {
        let mut draft = self.spare.pop().unwrap_or_default();
        (draft.tick, draft.time) = (tick, self.rate.time_of(tick));
        draft.rows.clear();
        draft.fields.clear();
        self.open.push_back(draft);
    }

    /// See [`Store::revise_game`](super::Store::revise_game).
    pub(super) fn revise_game(&mut self, game: Arc<GameData>, kept_bytes: usize) {
        let (old, new) = (self.game.schema.bytes(), game.schema.bytes());
        let slots = self.roster.ids.len();
        let revise = |fields: &mut Vec<u8>, slots: usize| {
            let mut revised = vec![0; slots * new];
            if kept_bytes > 0 {
                for (to, from) in revised.chunks_exact_mut(new).zip(fields.chunks_exact(old)) {
                    to[..kept_bytes].copy_from_slice(&from[..kept_bytes]);
                }
            }
            *fields = revised;
        };
        revise(&mut self.fields, slots);
        (self.closed.iter_mut()).for_each(|frame| revise(&mut frame.fields, slots));
        (self.open.iter_mut()).for_each(|draft| revise(&mut draft.fields, draft.rows.len()));
        self.game = game;
    }

    /// The frame that closes next.
    pub(super) fn upcoming(&self) -> &Draft {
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
        let Some(motion) = self.roster.holder(tenure) else {
            return false;
        };
        let (before, old) = motion.latest().unwrap_or((time, pose));
        if time < before {
            return false;
        }
        motion.follow(time, pose);
        if self.fields.len() < slots * width {
            self.fields.resize(slots * width, 0);
        }
        let place = slot * width..(slot + 1) * width;
        let differing = |bits, (old, new): (&u8, &u8)| bits | (old ^ new);
        let changed = self.fields[place.clone()]
            .iter()
            .zip(fields)
            .fold(0, differing)
            != 0;
        for index in (0..self.open.len()).rev() {
            let draft = &mut self.open[index];
            let fraction = match draft.time {
                at if at >= time => Fraction::ONE,
                at if at > before => Fraction::between(before, time, at),
                _ => break,
            };
            draft.make_room(slots, &self.fields);
            if draft.time <= time {
                draft.rows[slot] = Row::new(old.blend(pose, fraction), Role::Margin);
            }
            if changed {
                let (old, out) = (
                    &self.fields[place.clone()],
                    &mut draft.fields[place.clone()],
                );
                self.game.schema.blend(old, fields, fraction, out);
            }
        }
        if changed {
            self.fields[place].copy_from_slice(fields);
        }
        true
    }

    /// Passes over the frames that would leave the ring before `tick` closes.
    pub(super) fn skip_toward(&mut self, tick: Tick) {
        let first = Tick(tick.0.saturating_sub(self.capacity as u64));
        if first > self.upcoming().tick {
            self.closed.clear();
            self.open.retain(|draft| draft.tick >= first);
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
        let mut draft = self.open.pop_front().expect("a frame is always open");
        let kept = self.capacity.max(self.rate.hz() as usize);
        self.roster.begin_tick(tick, kept as u64);
        let guessed = self.fill_gaps(&mut draft);
        let full = self.closed.len() == self.capacity;
        let mut frame = self.closed.pop_front_if(|_| full).unwrap_or_default();
        (frame.tick, frame.time) = (tick, draft.time);
        frame.fields.clear();
        frame.fields.reserve_exact(draft.fields.len());
        frame.fields.extend_from_slice(&draft.fields);
        let (rows, ids) = (&mut draft.rows, &self.roster.ids);
        self.arranger.arrange(rows, ids, self.rate, &mut frame);
        self.closed.push_back(frame);
        if self.spare.len() < MAX_SPARE_DRAFTS {
            self.spare.push(draft);
        }
        guessed
    }

    fn fill_gaps(&mut self, draft: &mut Draft) -> u64 {
        let slots = self.roster.ids.len();
        self.fields.resize(slots * self.game.schema.bytes(), 0);
        draft.make_room(slots, &self.fields);
        let heard_since = draft.time - self.silence;
        let mut guessed = 0;
        for (slot, (row, &role)) in draft.rows.iter_mut().zip(&self.roster.roles).enumerate() {
            if !row.is(Role::Absent) || role == Role::Absent {
                row.set_role(role);
            } else if let Some(pose) = self.roster.motions[slot].guess(heard_since, draft.time) {
                *row = Row::new(pose, role);
                guessed += u64::from(role == Role::Home);
            }
        }
        guessed
    }

    pub(super) fn heap_bytes(&self) -> usize {
        let mut indexes: Vec<_> = self.closed.iter().map(|frame| &frame.shared).collect();
        indexes.dedup_by_key(|index| Arc::as_ptr(index));
        let indexes = indexes.into_iter().map(|index| index.heap_bytes());
        let drafts = self.open.iter().chain(&self.spare);
        let drafts =
            drafts.map(|draft| draft.rows.capacity() * size_of::<Row>() + draft.fields.capacity());
        let frames = self.closed.iter().map(Frame::heap_bytes);
        frames.chain(indexes).chain(drafts).sum::<usize>() + self.arranger.heap_bytes()
    }
}
