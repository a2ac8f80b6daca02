//! Sets what the screen showed of each shot beside what the server judged.

use std::collections::VecDeque;

use myriad_proto::{EntityId, InputNumber};

use crate::Statistics;

/// The most on-screen hits that wait for a verdict. A miss on the server gets none, so the oldest go.
const MAX_WAITING: usize = 256;

#[derive(Debug, Default)]
pub(crate) struct Shots {
    waiting: VecDeque<(InputNumber, EntityId)>,
}

impl Shots {
    pub(crate) fn fire(
        &mut self,
        input: InputNumber,
        on_screen: Option<EntityId>,
        statistics: &mut Statistics,
    ) {
        statistics.shots += 1;
        if let Some(target) = on_screen {
            statistics.hits_on_screen += 1;
            if self.waiting.len() == MAX_WAITING {
                self.waiting.pop_front();
            }
            self.waiting.push_back((input, target));
        }
    }

    pub(crate) fn judge(
        &mut self,
        input: InputNumber,
        target: EntityId,
        statistics: &mut Statistics,
    ) {
        let place = self
            .waiting
            .iter()
            .rposition(|shot| *shot == (input, target));
        match place.and_then(|place| self.waiting.remove(place)) {
            Some(_) => statistics.hits_confirmed += 1,
            None => statistics.false_hits += 1,
        }
    }
}
