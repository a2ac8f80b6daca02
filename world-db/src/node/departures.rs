//! Objects that have just moved out of a cell.
//!
//! A query about now may reach an object's new cell before the object does, and its old cell after
//! it has gone. So the old cell answers for it, at its new place, to queries sent before it left.

use std::collections::VecDeque;
use std::sync::Arc;

use myriad_proto::{EntityId, WorldTime};
use rustc_hash::FxHashMap;

use super::cell::Asked;
use crate::mail::{LIFETIME, SKEW};
use crate::merge::merge;
use crate::sweep::Sweep;
use crate::{Answer, Error, Question, Record, Store, StoreConfig, When};

#[derive(Default)]
pub(super) struct Departures {
    /// When each left, and what it is now.
    gone: FxHashMap<EntityId, (WorldTime, Arc<Record>)>,
    order: VecDeque<(WorldTime, EntityId)>,
}

impl Departures {
    /// Takes news of an object that is elsewhere, and may be `leaving` with that.
    pub(super) fn note(&mut self, now: WorldTime, record: Arc<Record>, leaving: bool) {
        if leaving {
            self.order.push_back((now, record.id));
            self.gone.insert(record.id, (now, record));
        } else if let Some((_, known)) = self.gone.get_mut(&record.id) {
            *known = record;
        }
    }

    pub(super) fn forget(&mut self, id: EntityId) {
        self.gone.remove(&id);
    }

    /// Whether a query that is yet to be sent, by a clock that is behind, could be shown it.
    pub(super) fn lingers(&self, now: WorldTime, id: EntityId) -> bool {
        (self.gone.get(&id)).is_some_and(|(left, _)| now < *left + 2 * SKEW)
    }

    pub(super) fn advance(&mut self, now: WorldTime) {
        while let Some((at, id)) = self.order.pop_front_if(|(at, _)| now.since(*at) > LIFETIME) {
            if self.gone.get(&id).is_some_and(|(left, _)| *left == at) {
                self.gone.remove(&id);
            }
        }
    }

    #[inline]
    pub(super) fn add_to(&self, asked: &Asked, answer: Answer) -> Result<Answer, Error> {
        let question = &asked.query.question;
        if self.order.is_empty() || asked.query.when != When::Now {
            return Ok(answer);
        }
        let concerns = |record: &&Arc<Record>| match question {
            Question::Entity(id) => *id == record.id,
            _ => Sweep::all_of(question).any(|sweep| {
                let object = &record.object;
                sweep.touches(
                    object.pose.position,
                    f64::from(object.solid.reach()) * 1000.0,
                )
            }),
        };
        let since = (self.order.iter().rev()).take_while(|(left, _)| *left + SKEW > asked.sent);
        let records = since.filter_map(|(_, id)| Some(&self.gone.get(id)?.1));
        let mut records = records.filter(concerns).peekable();
        if records.peek().is_none() {
            return Ok(answer);
        }
        let mut store = Store::new(StoreConfig::default(), asked.present.now)?;
        for record in records {
            store.place(WorldTime(0), record.id, Some((record.clone(), false)))?;
        }
        merge(question, answer, store.query(&asked.query)?)
    }
}
