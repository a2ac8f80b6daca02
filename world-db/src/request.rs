//! Everything that a caller can ask of a cluster.

use myriad_proto::{EntityId, Position, Solid};
use serde::{Deserialize, Serialize};

use crate::{Condition, Error, Event, Filter, Object, Query, Question, When};

/// One call to the database.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Request {
    /// Asks a [`Question`], which names its answer.
    Query(Query),
    /// Reads an object: [`Answer::Object`](crate::Answer::Object).
    Get(EntityId),
    /// Creates, changes or moves an object: [`Answer::Written`](crate::Answer::Written).
    Put {
        /// Its id, which no player may have.
        id: EntityId,
        /// What it becomes.
        object: Object,
        /// What must be true first.
        condition: Condition,
    },
    /// Removes an object and returns it: [`Answer::Object`](crate::Answer::Object). Of several
    /// callers, only one gets it.
    Delete {
        /// Its id.
        id: EntityId,
        /// What must be true first.
        condition: Condition,
    },
    /// Sends an event to a player or an actor: [`Answer::Outcome`](crate::Answer::Outcome).
    Event {
        /// Who it is for.
        target: EntityId,
        /// The event.
        event: Event,
    },
    /// Sends an event to every player and actor with a hitbox in a sphere:
    /// [`Answer::Outcomes`](crate::Answer::Outcomes).
    AreaEvent {
        /// The middle of the sphere.
        center: Position,
        /// Its size, in metres.
        radius: f32,
        /// The moment that decides who is in it.
        when: When,
        /// Who can be reached.
        filter: Filter,
        /// The event.
        event: Event,
    },
    /// For a player server alone, about the stash of the player that it calls for.
    #[doc(hidden)]
    Stash(Box<crate::StashRequest>),
}

impl From<Query> for Request {
    fn from(query: Query) -> Self {
        Self::Query(query)
    }
}

impl From<Question> for Request {
    fn from(question: Question) -> Self {
        Self::Query(question.into())
    }
}

impl Request {
    /// Checks every number and limit.
    pub fn validate(&self) -> Result<(), Error> {
        match self {
            Self::Query(query) => query.validate(),
            Self::Get(_) | Self::Delete { .. } => Ok(()),
            Self::Stash(request) => request.validate(),
            Self::Put { object, .. } => object.validate(),
            Self::Event { event, .. } => event.validate(),
            Self::AreaEvent {
                center,
                radius,
                when,
                filter,
                event,
            } => {
                area_query(*center, *radius, *when, filter.clone()).validate()?;
                event.validate()
            }
        }
    }
}

/// The query that finds an area event's targets.
pub(crate) fn area_query(position: Position, radius: f32, when: When, filter: Filter) -> Query {
    let solid = Solid::sphere(radius);
    Query {
        question: Question::Overlap { position, solid },
        when,
        filter,
    }
    .players_only()
}
