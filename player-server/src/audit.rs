//! Keeps what happens to a player whose client is recording, until it is sent.

use std::time::Duration;

use myriad_proto::fields::Value;
use myriad_proto::session::{Origin, Stretch, state_checksum};
use myriad_proto::{InputNumber, WorldTime};

/// How often an audit is sent.
pub(crate) const AUDIT_INTERVAL: Duration = Duration::from_millis(100);

/// The most inputs in one stretch, which keeps its message small.
const MAX_INPUTS: usize = 256;
/// With this many stretches waiting, a change replaces one that no input has followed. Only inputs,
/// which the time budget limits, can then add more.
const MAX_CHANGES: usize = 16;

pub(crate) struct Audit {
    closed: Vec<Stretch>,
    open: Stretch,
    /// The colliders that inputs were last moved on to.
    clamped_to: WorldTime,
}

fn stretch_from<S: Value>(origin: Origin, state: &S, bytes: usize) -> Stretch {
    let mut packed = vec![0; S::BYTES];
    state.pack(&mut packed);
    packed.truncate(bytes);
    Stretch {
        origin,
        state: packed,
        first: InputNumber::default(),
        checksums: Vec::new(),
    }
}

impl Audit {
    /// For a client that has the first `bytes` of the state.
    #[cold]
    pub(crate) fn new<S: Value>(state: &S, bytes: usize) -> Box<Self> {
        Box::new(Self {
            closed: Vec::new(),
            open: stretch_from(Origin::Start, state, bytes),
            clamped_to: WorldTime(0),
        })
    }

    /// Notes that `input` is about to be applied to `state`.
    #[cold]
    pub(crate) fn before_input<S: Value>(&mut self, input: InputNumber, state: &S) {
        let applied = self.open.checksums.len();
        if applied == MAX_INPUTS || applied > 0 && self.open.first.0 + applied as u64 != input.0 {
            self.change(Origin::Continued, state);
        }
        if self.open.checksums.is_empty() {
            self.open.first = input;
        }
    }

    /// Notes that the next input is stepped against `version` of the colliders, not the one it named.
    #[cold]
    pub(crate) fn clamp<S: Value>(&mut self, version: WorldTime, state: &S) {
        if std::mem::replace(&mut self.clamped_to, version) != version {
            self.change(Origin::Colliders(version), state);
        }
    }

    /// Notes the `state` that it led to.
    #[cold]
    pub(crate) fn after_input<S: Value>(&mut self, state: &S) {
        let checksum = state_checksum(state, self.open.state.len());
        self.open.checksums.push(checksum);
    }

    /// Notes a `state` that no input led to.
    #[cold]
    pub(crate) fn change<S: Value>(&mut self, origin: Origin, state: &S) {
        let next = stretch_from(origin, state, self.open.state.len());
        let last = std::mem::replace(&mut self.open, next);
        let is_news = match last.origin {
            Origin::Continued => false,
            Origin::Idle => origin != Origin::Idle,
            _ => true,
        };
        if !last.checksums.is_empty() || is_news && self.closed.len() < MAX_CHANGES {
            self.closed.push(last);
        }
    }

    /// All that has happened, up to the present `state`.
    #[cold]
    pub(crate) fn drain<S: Value>(&mut self, state: &S) -> std::vec::Drain<'_, Stretch> {
        self.change(Origin::Continued, state);
        self.closed.drain(..)
    }
}

#[cfg(test)]
mod tests {
    use myriad_proto::EntityId;

    use super::*;

    fn outline(audit: &mut Audit, state: u8) -> Vec<(Origin, u8, u64, usize)> {
        let each = |it: Stretch| (it.origin, it.state[0], it.first.0, it.checksums.len());
        audit.drain(&state).map(each).collect()
    }

    #[test]
    fn a_skipped_input_or_a_change_begins_a_stretch_and_idle_steps_are_merged() {
        let mut audit = Audit::new(&0u8, 1);
        for (input, state) in [(10, 0u8), (11, 1), (13, 2)] {
            audit.before_input(InputNumber(input), &state);
            audit.after_input(&(state + 1));
        }
        (4..9u8).for_each(|state| audit.change(Origin::Idle, &state));
        let expected = [
            (Origin::Start, 0, 10, 2),
            (Origin::Continued, 2, 13, 1),
            (Origin::Idle, 8, 0, 0),
        ];
        assert_eq!(outline(&mut audit, 8), expected);
        assert_eq!(outline(&mut audit, 8), []);
    }

    #[test]
    fn a_storm_of_events_is_bounded_and_the_next_input_still_has_its_state() {
        let (mut audit, damage) = (Audit::new(&0u8, 1), Origin::Damage(EntityId(5)));
        (1..=200u8).for_each(|state| audit.change(damage, &state));
        audit.before_input(InputNumber(7), &200u8);
        audit.after_input(&201u8);
        let outline = outline(&mut audit, 201);
        assert_eq!(outline[MAX_CHANGES..], [(damage, 200, 7, 1)]);
    }
}
