//! Steps a recording's inputs again, and compares each result with the server's.

use std::collections::VecDeque;
use std::io::Read;
use std::time::Duration;

use myriad_game::{Game, Setup};
use myriad_proto::fields::{Fields, Value};
use myriad_proto::session::{Origin, Stretch, state_checksum};
use myriad_proto::{InputNumber, WorldTime};

use super::colliders::Timeline;
use super::disputes::{Docket, Fate, ShotCase};
use super::records::layout;
use super::{Ending, Header, Input, Reader, Record};

/// The most inputs that wait for the server's word: ten minutes' worth. Older ones go unchecked.
const MAX_WAITING: usize = 1 << 16;

/// Why a recording cannot be stepped by a game and a level.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Mismatch {
    /// Another game.
    #[error("the recording is of the game {recorded:?}, and this build is of {ours:?}")]
    Game {
        /// The recording's.
        recorded: String,
        /// This build's.
        ours: String,
    },
    /// The same game, with other fields.
    #[error(
        "the game's {what} had other fields when this was recorded; use a build of its version {version} with those fields"
    )]
    Fields {
        /// The input or the deep state.
        what: &'static str,
        /// The recording's version of the game.
        version: u32,
    },
    /// Another level.
    #[error("the recording was made on level {recorded:016x}, and this is level {ours:016x}")]
    Level {
        /// The digest of the recording's.
        recorded: u64,
        /// The digest of the one given.
        ours: u64,
    },
}

impl Header {
    /// Whether `G` can step the recording. Its version may differ: finding what a change to the step
    /// does is what a replay is for. It may also have appended fields to its deep state.
    pub fn check_game<G: Game>(&self) -> Result<(), Mismatch> {
        let (ours, version) = (Setup::<G>::identity_of_game().name, self.game_version);
        if self.game != ours {
            let recorded = self.game.clone();
            return Err(Mismatch::Game { recorded, ours });
        }
        let what = if self.input_fields != layout(G::Input::FIELDS) {
            "input"
        } else if !layout(G::State::FIELDS).starts_with(&self.state_fields) {
            "deep state"
        } else {
            return Ok(());
        };
        Err(Mismatch::Fields { what, version })
    }
}

/// What became of a recording's inputs. Each is one of the last three.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct InputCounts {
    /// All of them.
    pub recorded: u64,
    /// Stepped again, and compared with the server's result.
    pub checked: u64,
    /// Passed over by the server, for being too late or too early.
    pub skipped: u64,
    /// The recording holds no word from the server on these, such as its last few.
    pub unanswered: u64,
}

/// The first input whose result is not the server's.
#[derive(Debug)]
#[non_exhaustive]
pub struct Difference<G: Game> {
    /// The input's number.
    pub number: InputNumber,
    /// Its connection, counted from one.
    pub connection: u32,
    /// When it was made.
    pub time: Duration,
    /// The time that it covers.
    pub dt: Duration,
    /// The input.
    pub input: G::Input,
    /// The server's state before it.
    pub before: G::State,
    /// This build's state after it.
    pub after: G::State,
    /// The checksum of that, over the fields that the server had.
    pub checksum: u32,
    /// The checksum of the server's.
    pub server_checksum: u32,
    /// The checksum of what the recording's client predicted.
    pub predicted_checksum: Option<u32>,
    /// The next input after which the server's whole state is known, with that state and this
    /// build's. `None` if something from outside changed it first.
    pub later: Option<(InputNumber, G::State, G::State)>,
}

/// What stepping a recording again found.
#[derive(Debug)]
#[non_exhaustive]
pub struct Replay<G: Game> {
    /// The time of the last record.
    pub duration: Duration,
    /// How the recording ends.
    pub ending: Ending,
    /// What became of the inputs.
    pub inputs: InputCounts,
    /// The first input that differs, if any does.
    pub difference: Option<Difference<G>>,
    /// Each change of the state from outside, and when the client heard of it. A run of idle steps
    /// counts once.
    pub changes: Vec<(Duration, Origin)>,
    /// Every shot, in order.
    pub shots: Vec<ShotCase>,
    /// How many connections it spans.
    pub connections: u32,
    /// How many snapshots it holds.
    pub snapshots: u64,
    /// How many records were dropped while it was made.
    pub dropped: u64,
}

impl<G: Game> Replay<G> {
    /// Plays all that can be read.
    pub fn run(setup: &Setup<G>, mut reader: Reader<impl Read>) -> Result<Self, Mismatch> {
        reader.header().check_game::<G>()?;
        let (recorded, ours) = (reader.header().level_digest, setup.level().digest());
        if recorded != ours {
            return Err(Mismatch::Level { recorded, ours });
        }
        let mut stepper = Stepper::new(setup);
        stepper.found.ending = loop {
            match reader.next_record() {
                Ok(Some((time, record))) => {
                    if stepper.take(time, record).is_none() {
                        break Ending::Unreadable(reader.invalid_record());
                    }
                }
                end => break reader.ending(end.err()),
            }
        };
        let mut found = stepper.found;
        let inputs = &mut found.inputs;
        inputs.unanswered = inputs.recorded - inputs.checked - inputs.skipped;
        found.shots = stepper.docket.into_cases();
        Ok(found)
    }
}

/// When an input was made, its record, the input, and its version of the colliders.
type Waiting<G> = (Duration, Input, <G as Game>::Input, WorldTime);

struct Stepper<'a, G: Game> {
    setup: &'a Setup<G>,
    found: Replay<G>,
    docket: Docket,
    /// Inputs that the server has yet to speak of, and when each was made.
    waiting: VecDeque<Waiting<G>>,
    colliders: Timeline,
    /// The server steps inputs against no older version of the colliders than this.
    clamped_to: WorldTime,
    /// Whether every stretch since the oldest of them is in the recording.
    is_unbroken: bool,
    /// Whether the server's last word was of idle steps.
    is_idle: bool,
    /// This build's state at the end of the last stretch, if the first difference lay in that.
    astray: Option<(InputNumber, G::State)>,
}

fn unpack<V: Value>(packed: &[u8]) -> Option<V> {
    V::unpack(packed).filter(|_| packed.len() == V::BYTES)
}

/// A state from a server that may have lacked the last fields, which are then zeroes.
fn unpack_start<F: Fields>(packed: &[u8]) -> Option<F> {
    let mut whole = packed.to_vec();
    for field in F::FIELDS.iter().rev() {
        if whole.len() < F::BYTES {
            whole.resize(whole.len() + field.bytes, 0);
        }
    }
    unpack(&whole)
}

impl<'a, G: Game> Stepper<'a, G> {
    fn new(setup: &'a Setup<G>) -> Self {
        Self {
            setup,
            found: Replay {
                duration: Duration::ZERO,
                ending: Ending::Cut,
                inputs: InputCounts::default(),
                difference: None,
                changes: Vec::new(),
                shots: Vec::new(),
                connections: 1,
                snapshots: 0,
                dropped: 0,
            },
            docket: Docket::default(),
            waiting: VecDeque::new(),
            colliders: Timeline::default(),
            clamped_to: WorldTime(0),
            is_unbroken: false,
            is_idle: false,
            astray: None,
        }
    }

    /// `None` if the record holds no valid input or state of this game.
    fn take(&mut self, time: Duration, record: Record) -> Option<()> {
        self.found.duration = time;
        match record {
            Record::Input(input) => {
                let controls = unpack(&input.packed)?;
                if self.waiting.len() == MAX_WAITING {
                    self.waiting.pop_front();
                }
                self.docket.note_input(input.number);
                self.waiting
                    .push_back((time, input, controls, self.colliders.newest()));
                self.found.inputs.recorded += 1;
            }
            Record::Stretch(stretch) => self.follow(time, &stretch)?,
            Record::Colliders(news) => self.colliders.take(&news),
            Record::Snapshot(_) => self.found.snapshots += 1,
            Record::Shot(shot) => self.docket.fire(time, shot),
            Record::Verdict(verdict) => self.docket.judge(time, verdict),
            Record::Hit(input, target) => self.docket.confirm(input, target),
            Record::Relinked => {
                self.found.connections = self.found.connections.saturating_add(1);
                self.start_over();
            }
            Record::Gap(dropped) => {
                self.found.dropped = self.found.dropped.saturating_add(dropped);
                self.start_over();
            }
            Record::Message(_) | Record::End => {}
        }
        Some(())
    }

    /// Input numbers may start again from here.
    fn start_over(&mut self) {
        self.waiting.clear();
        (self.colliders, self.clamped_to) = Default::default();
        self.docket.close();
        (self.is_unbroken, self.astray) = (false, None);
    }

    fn follow(&mut self, time: Duration, stretch: &Stretch) -> Option<()> {
        let mut state: G::State = unpack_start(&stretch.state)?;
        let astray = self.astray.take();
        match (stretch.origin, &mut self.found.difference, astray) {
            (Origin::Continued, Some(difference), Some((number, ours))) => {
                difference.later = Some((number, state, ours));
            }
            (Origin::Continued, ..) => {}
            (Origin::Colliders(version), ..) => self.clamped_to = version,
            (Origin::Start, ..) => self.is_unbroken = false,
            (Origin::Idle, ..) if self.is_idle => {}
            (origin, ..) => self.found.changes.push((time, origin)),
        }
        self.is_idle = stretch.origin == Origin::Idle && stretch.checksums.is_empty();
        for (offset, &server_checksum) in (0..).zip(&stretch.checksums) {
            let number = InputNumber(stretch.first.0.checked_add(offset)?);
            // An input from before the recording, or lost in a gap, leaves the state unknown.
            let Some((time, record, input, version)) = self.reach(number) else {
                break;
            };
            let Some(colliders) = self.colliders.reach(version.max(self.clamped_to)) else {
                self.is_unbroken = false;
                break;
            };
            let (before, around) = (state, self.setup.surroundings(colliders));
            let actions = self.setup.step_in(around, &mut state, &input, record.dt);
            self.found.inputs.checked += 1;
            let checksum = state_checksum(&state, stretch.state.len());
            if self.found.difference.is_none() && checksum != server_checksum {
                self.astray = Some((number, state));
                self.found.difference = Some(Difference {
                    number,
                    connection: self.found.connections,
                    time,
                    dt: record.dt,
                    input,
                    before,
                    after: state,
                    checksum,
                    server_checksum,
                    predicted_checksum: record.predicted,
                    later: None,
                });
            }
            self.astray = self.astray.map(|_| (number, state));
            // Only a step that agrees with the server's can say what the server's did.
            let is_shot = |action| self.setup.game().shot(action).is_some();
            if !actions.iter().any(is_shot) && checksum == server_checksum {
                self.docket.settle(number, Fate::NotFired);
            }
        }
        Some(())
    }

    /// The input `number`. The server has passed over any before it.
    fn reach(&mut self, number: InputNumber) -> Option<Waiting<G>> {
        while let Some((_, older, ..)) = self.waiting.pop_front_if(|it| it.1.number < number) {
            if self.is_unbroken {
                self.found.inputs.skipped += 1;
                self.docket.settle(older.number, Fate::Skipped);
            }
        }
        let input = self.waiting.pop_front_if(|it| it.1.number == number);
        self.is_unbroken = input.is_some();
        input
    }
}
