//! Measures the time from one player's input to its result being drawn on another's screen.

use std::collections::VecDeque;

use hdrhistogram::Histogram;
use myriad_client::view::{Tier, View};
use myriad_proto::{InputNumber, TickRate, WorldTime};

use super::household::player_of;
use crate::tally::micros_histogram;

/// How many players are followed.
pub(super) const FOLLOWED: usize = 256;
/// How many of each one's inputs are remembered.
const REMEMBERED: usize = 128;

/// Fewer say nothing. In a large world, hardly any of the followed is near a viewer.
const FEWEST_SAMPLES: u64 = 30;

#[derive(Clone, Copy, Debug)]
struct Input {
    number: InputNumber,
    made: WorldTime,
    /// The world time that its server gave the state after it.
    stamp: Option<WorldTime>,
}

#[derive(Debug)]
pub(crate) struct ViewDelay {
    inputs: Vec<VecDeque<Input>>,
    micros: Histogram<u64>,
    turn: usize,
}

impl ViewDelay {
    pub(crate) fn new(players: usize) -> Self {
        Self {
            inputs: vec![VecDeque::new(); players.min(FOLLOWED)],
            micros: micros_histogram(),
            turn: 0,
        }
    }

    pub(crate) fn made(&mut self, index: usize, number: InputNumber, now: WorldTime) {
        if let Some(inputs) = self.inputs.get_mut(index) {
            inputs.truncate(REMEMBERED - 1);
            inputs.push_front(Input {
                number,
                made: now,
                stamp: None,
            });
        }
    }

    pub(crate) fn stamped(&mut self, index: usize, number: InputNumber, stamp: WorldTime) {
        let mut inputs = self.inputs.get_mut(index).into_iter().flatten();
        if let Some(input) = inputs.find(|input| input.number == number) {
            input.stamp = Some(stamp);
        }
    }

    /// Looks at one followed player, if the viewer draws it in the near tier: how long ago was the
    /// newest input made whose result is wholly on screen?
    pub(crate) fn sample(&mut self, now: WorldTime, viewer: usize, view: &View, rate: TickRate) {
        self.turn += 1;
        let index = self.turn.wrapping_mul(0x9e37_79b9) / 0x10000 % self.inputs.len();
        let Some(entity) = view
            .get(player_of(index))
            .filter(|entity| index != viewer && entity.tier == Tier::Near)
        else {
            return;
        };
        let drawn = entity.moment.time(rate);
        if let Some(input) = self.inputs[index]
            .iter()
            .find(|input| input.stamp.is_some_and(|stamp| stamp <= drawn))
        {
            self.micros
                .saturating_record(now.since(input.made).as_micros() as u64);
        }
    }

    /// In milliseconds; `None` if too few were near enough to anybody.
    pub(crate) fn quantile(&self, quantile: f64) -> Option<f64> {
        (self.micros.len() >= FEWEST_SAMPLES)
            .then(|| self.micros.value_at_quantile(quantile) as f64 / 1000.0)
    }
}
