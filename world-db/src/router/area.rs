//! Area events: one query for the targets, then one event for each.

use myriad_proto::{EntityId, Position, WorldTime};

use super::calls::{Purpose, Terms};
use super::{CallId, Router};
use crate::limits::MAX_AREA_TARGETS;
use crate::request::area_query;
use crate::{Answer, Blast, Error, Event, Request};

pub(super) struct AreaEvent {
    center: Position,
    radius: f32,
    event: Event,
    terms: Terms,
    targets: usize,
    outcomes: Vec<(EntityId, Result<Vec<u8>, Error>)>,
}

impl Router {
    /// Turns an area event into its search. Any other request is returned as it is.
    pub(super) fn open_area(
        &mut self,
        id: CallId,
        terms: Terms,
        request: Request,
    ) -> (Request, Purpose) {
        let Request::AreaEvent {
            center,
            radius,
            when,
            filter,
            event,
        } = request
        else {
            return (request, Purpose::Caller);
        };
        let area = AreaEvent {
            center,
            radius,
            event,
            terms,
            targets: 0,
            outcomes: Vec::new(),
        };
        self.areas.insert(id, area);
        (
            area_query(center, radius, when, filter).into(),
            Purpose::AreaSearch,
        )
    }

    pub(super) fn strike_area(&mut self, now: WorldTime, id: CallId, found: Result<Answer, Error>) {
        let targets = found.and_then(Answer::into_entities).and_then(|found| {
            Error::check_limit("targets in one area", found.len(), MAX_AREA_TARGETS).map(|()| found)
        });
        let (targets, area) = match (targets, self.areas.get_mut(&id)) {
            (Ok(targets), Some(area)) if !targets.is_empty() => (targets, area),
            (none, _) => {
                self.areas.remove(&id);
                let result = none.map(|_| Answer::Outcomes(Vec::new()));
                return self.answers.push_back((id, result));
            }
        };
        area.targets = targets.len();
        let (center, radius) = (area.center, area.radius);
        let (event, terms) = (area.event.clone(), area.terms);
        for nearby in targets {
            let (target, event) = (nearby.id, event.clone());
            let blast = Blast {
                center,
                radius,
                distance: nearby.distance,
            };
            let purpose = Purpose::AreaTarget(id, target, blast);
            match self.next_call() {
                Ok(call) => self.start(now, call, Request::Event { target, event }, purpose, terms),
                Err(busy) => self.note_area_outcome(id, target, Err(busy)),
            }
        }
    }

    pub(super) fn note_area_outcome(
        &mut self,
        id: CallId,
        target: EntityId,
        result: Result<Answer, Error>,
    ) {
        let Some(area) = self.areas.get_mut(&id) else {
            return;
        };
        area.outcomes
            .push((target, result.and_then(Answer::into_outcome)));
        if area.outcomes.len() == area.targets {
            let mut outcomes = std::mem::take(&mut area.outcomes);
            outcomes.sort_unstable_by_key(|(target, _)| *target);
            self.areas.remove(&id);
            self.answers.push_back((id, Ok(Answer::Outcomes(outcomes))));
        }
    }
}
