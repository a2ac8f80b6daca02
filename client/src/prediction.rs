//! Steps the player ahead of the server, and starts again from the server's state when they differ.

use std::collections::VecDeque;
use std::ops::Range;

use myriad_game::{Game, Setup};
use myriad_proto::fields::Value;
use myriad_proto::limits::MAX_DEEP_BYTES;
use myriad_proto::session::{FIRST_INPUT, InputRecord, MAX_UNACKNOWLEDGED_INPUTS};
use myriad_proto::{InputNumber, WorldTime};

use crate::colliders::Versions;

/// An input that the server has not acknowledged.
pub(crate) struct Pending<G: Game> {
    pub(crate) record: InputRecord<G::Input>,
    pub(crate) made_at: WorldTime,
    /// The predicted state after it.
    pub(crate) after: G::State,
}

pub(crate) struct Prediction<G: Game> {
    /// The server's state before the oldest pending input.
    base: G::State,
    oldest: InputNumber,
    pending: VecDeque<Pending<G>>,
}

impl<G: Game> Prediction<G> {
    pub(crate) fn new() -> Self {
        Self {
            base: G::State::default(),
            oldest: FIRST_INPUT,
            pending: VecDeque::new(),
        }
    }

    /// The numbers of the pending inputs.
    pub(crate) fn numbers(&self) -> Range<u64> {
        self.oldest.0..self.oldest.0 + self.pending.len() as u64
    }

    pub(crate) fn pending(&self, number: u64) -> &Pending<G> {
        &self.pending[(number - self.oldest.0) as usize]
    }

    /// How many more inputs may be pending.
    pub(crate) fn room(&self) -> usize {
        MAX_UNACKNOWLEDGED_INPUTS - self.pending.len()
    }

    /// The server's newest state.
    pub(crate) const fn confirmed(&self) -> &G::State {
        &self.base
    }

    /// The state after every input so far.
    pub(crate) fn predicted(&self) -> &G::State {
        self.pending
            .back()
            .map_or(&self.base, |newest| &newest.after)
    }

    pub(crate) fn push(&mut self, pending: Pending<G>) {
        self.pending.push_back(pending);
    }

    /// Sets the fields that the server turns out to lack.
    pub(crate) fn start_from(&mut self, state: G::State) {
        self.base = state;
    }

    /// The state before input `next`, of which the server has sent the first fields, `shared`. Those
    /// that it lacks are as predicted. `None` if there is no such input or no such state.
    #[inline]
    pub(crate) fn complete(&self, next: InputNumber, shared: &[u8]) -> Option<G::State> {
        let predicted = match next.0.checked_sub(self.oldest.0)? {
            0 => &self.base,
            settled => &self.pending.get(settled as usize - 1)?.after,
        };
        if shared.len() == G::State::BYTES {
            return G::State::unpack(shared);
        }
        let mut packed = [0; MAX_DEEP_BYTES];
        predicted.pack(&mut packed);
        packed[..shared.len()].copy_from_slice(shared);
        G::State::unpack(&packed)
    }

    /// Takes the server's `state` before input `next`, and calls `settled` with the time at which
    /// each newly acknowledged input was made. Returns whether the prediction had been right.
    pub(crate) fn acknowledge(
        &mut self,
        next: InputNumber,
        state: G::State,
        mut settled: impl FnMut(WorldTime),
    ) -> bool {
        for pending in self.pending.drain(..(next.0 - self.oldest.0) as usize) {
            settled(pending.made_at);
            self.base = pending.after;
        }
        self.oldest = next;
        std::mem::replace(&mut self.base, state) == state
    }

    /// Steps the pending inputs again from the server's state. Their actions have already been shown.
    pub(crate) fn replay(&mut self, setup: &Setup<G>, colliders: &Versions) {
        let mut state = self.base;
        for (pending, number) in self.pending.iter_mut().zip(self.oldest.0..) {
            let around = setup.surroundings(colliders.of_input(number));
            setup.step_in(around, &mut state, &pending.record.input, pending.record.dt);
            pending.after = state;
        }
    }
}
