//! Why a request failed.

use std::borrow::Cow;

use myriad_proto::{CellId, EntityId, ShapeError, WorldTime};
use serde::{Deserialize, Serialize};

use crate::Version;

/// Why a request failed. After every error but [`Error::Unknown`], nothing has changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A ray, a radius or a shape that is not valid.
    #[error(transparent)]
    Shape(#[from] ShapeError),
    /// A request that makes no sense, and why.
    #[error("{0}")]
    Invalid(Cow<'static, str>),
    /// More of something than [`limits`](crate::limits) allows.
    #[error("too many {what}: the limit is {limit}")]
    Limit {
        /// What was counted.
        what: Cow<'static, str>,
        /// The most that is allowed.
        limit: usize,
    },
    /// A moment that is no longer kept, or has not come.
    #[error(
        "{} ms is outside the history, which runs from {} ms to {} ms",
        millis(*asked), millis(*oldest), millis(*newest)
    )]
    OutsideHistory {
        /// The time that was asked for.
        asked: WorldTime,
        /// The oldest time that is kept.
        oldest: WorldTime,
        /// The newest.
        newest: WorldTime,
    },
    /// A write whose [`Condition`](crate::Condition) did not hold.
    #[error("the condition failed: the object {}", match current {
        Some(version) => format!("is at version {}", version.0),
        None => "does not exist".to_owned(),
    })]
    Conflict {
        /// The object's version, if it exists.
        current: Option<Version>,
    },
    /// An event for a player or actor that is not in the world.
    #[error("there is no player or actor with id {0}")]
    NoSuchTarget(EntityId),
    /// A state, an event or a call from an owner that has been replaced.
    #[error("entity {0} has an owner with a higher epoch")]
    StaleEpoch(EntityId),
    /// A queue is full. Try again shortly.
    #[error("the database is busy: {0}")]
    Busy(Cow<'static, str>),
    /// A cell did not answer before the deadline.
    #[error("cell {0} did not answer in time")]
    Unavailable(CellId),
    /// No world server had been given a cell by the deadline.
    #[error("cell {0} has no owner; start a world server")]
    Unowned(CellId),
    /// A request needed durable objects, which cannot be read or written at present, and why.
    #[error("storage is unavailable: {0}")]
    Storage(Cow<'static, str>),
    /// A write or an event was sent, and nothing came back in time. It may have been applied.
    #[error("no answer came in time, so the outcome is unknown")]
    Unknown,
    /// A world server would not serve this client, and why.
    #[error("refused by the world server: {0}")]
    Refused(String),
}

fn millis(time: WorldTime) -> f64 {
    time.0 as f64 / 1000.0
}

impl Error {
    /// Refuses a `count` of `what` that is above `limit`.
    #[doc(hidden)]
    pub fn check_limit(what: &'static str, count: usize, limit: usize) -> Result<(), Self> {
        if count > limit {
            let what = what.into();
            return Err(Self::Limit { what, limit });
        }
        Ok(())
    }

    /// Refuses, with `rule` as the reason, unless it `holds`.
    pub(crate) fn require(holds: bool, rule: &'static str) -> Result<(), Self> {
        holds.then_some(()).ok_or(Self::Invalid(rule.into()))
    }
}
