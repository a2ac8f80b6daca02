//! Sets each shot as the shooter saw it beside what the server made of it.

use std::collections::BTreeMap;
use std::time::Duration;

use myriad_game::MAX_ACTIONS_PER_STEP;
use myriad_proto::session::{Finding, Impact, Verdict};
use myriad_proto::{EntityId, InputNumber};

use super::Shot;

/// One shot, from both ends.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ShotCase {
    /// The input that fired.
    pub input: InputNumber,
    /// When the client fired or, if it did not, when it heard that the server had.
    pub time: Duration,
    /// What the shooter saw. `None` if the client did not predict the shot.
    pub seen: Option<Shot>,
    /// What the server did.
    pub fate: Fate,
    /// Whom the game's server code said that the input hit.
    pub confirmed: Vec<EntityId>,
}

/// What a server did with a shot.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Fate {
    /// It cast a ray.
    Judged(Verdict),
    /// It never applied the input.
    Skipped,
    /// Its step of the input fired nothing, because its state was not the predicted one.
    NotFired,
    /// The recording holds no verdict.
    Unknown,
}

impl ShotCase {
    /// The player whom it hit on the screen.
    pub fn hit_on_screen(&self) -> Option<Impact> {
        self.seen.as_ref()?.hit
    }

    /// Whether the screen and the server differ on who was hit, or on which hitbox.
    pub fn is_disputed(&self) -> bool {
        let part = |impact: Impact| (impact.id, impact.hitbox);
        let judged = match self.fate {
            Fate::Judged(Verdict {
                finding: Finding::Player(impact),
                ..
            }) => Some(part(impact)),
            Fate::Unknown => return false,
            _ => None,
        };
        let was_blind = self.seen.as_ref().is_some_and(|shot| shot.named.is_none());
        !was_blind && judged != self.hit_on_screen().map(part)
    }
}

#[derive(Debug, Default)]
pub(super) struct Docket {
    cases: Vec<ShotCase>,
    /// The places of each input's shots, on the present connection.
    by_input: BTreeMap<InputNumber, Vec<usize>>,
    /// The first input of those that the recording has held since, without a break.
    first_input: Option<InputNumber>,
}

impl Docket {
    pub(super) fn note_input(&mut self, input: InputNumber) {
        self.first_input.get_or_insert(input);
    }

    pub(super) fn fire(&mut self, time: Duration, shot: Shot) {
        self.open(shot.input, time, Some(shot), Fate::Unknown);
    }

    pub(super) fn judge(&mut self, time: Duration, verdict: Verdict) {
        // The verdicts on one input's pellets come in any order.
        let alike = |&place: &usize| {
            let case = &self.cases[place];
            let shot = case.seen.as_ref().filter(|_| !is_judged(case))?;
            Some((shot.ray.direction.dot(verdict.ray.direction), place))
        };
        let places = self.by_input.get(&verdict.input).into_iter().flatten();
        match places.filter_map(alike).max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((_, place)) => self.cases[place].fate = Fate::Judged(verdict),
            None if self.first_input.is_some_and(|first| first <= verdict.input) => {
                self.open(verdict.input, time, None, Fate::Judged(verdict));
            }
            None => {}
        }
    }

    pub(super) fn confirm(&mut self, input: InputNumber, target: EntityId) {
        self.amend(input, |case| case.confirmed.push(target));
    }

    /// Says why the shots of `input` will get no verdict.
    pub(super) fn settle(&mut self, input: InputNumber, fate: Fate) {
        self.amend(input, |case| {
            if !is_judged(case) {
                case.fate = fate;
            }
        });
    }

    /// Takes nothing that follows to be about the shots so far.
    pub(super) fn close(&mut self) {
        self.by_input.clear();
        self.first_input = None;
    }

    pub(super) fn into_cases(self) -> Vec<ShotCase> {
        self.cases
    }

    fn open(&mut self, input: InputNumber, time: Duration, seen: Option<Shot>, fate: Fate) {
        let places = self.by_input.entry(input).or_default();
        if places.len() < 2 * MAX_ACTIONS_PER_STEP {
            places.push(self.cases.len());
            self.cases.push(ShotCase {
                input,
                time,
                seen,
                fate,
                confirmed: Vec::new(),
            });
        }
    }

    fn amend(&mut self, input: InputNumber, mut change: impl FnMut(&mut ShotCase)) {
        for &place in self.by_input.get(&input).into_iter().flatten() {
            change(&mut self.cases[place]);
        }
    }
}

const fn is_judged(case: &ShotCase) -> bool {
    matches!(case.fate, Fate::Judged(_))
}
