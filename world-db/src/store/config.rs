//! What a store is made with.

use std::sync::Arc;
use std::time::Duration;

use myriad_proto::fields::Schema;
use myriad_proto::limits::MAX_SHALLOW_BYTES;
use myriad_proto::{Rig, TickRate};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::limits::MAX_HISTORY;
use crate::wire::HOME_LEASE;

/// All that the database knows of a game.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GameData {
    /// The shallow fields that come with each pose.
    pub schema: Schema,
    /// The hitboxes that follow each pose.
    pub rig: Rig,
}

impl GameData {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        Error::check_limit("shallow bytes", self.schema.bytes(), MAX_SHALLOW_BYTES)
    }
}

/// How a [`Store`](super::Store) keeps its history.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StoreConfig {
    /// How often players are sampled into a frame. 100 Hz by default.
    pub rate: TickRate,
    /// How far back queries can look. 1 s by default, and 10 s at most.
    pub history: Duration,
    /// A player that sends no state for this long is left out of frames. 2 s by default.
    pub silence: Duration,
    /// Players' fields and hitboxes. None of either by default.
    pub game: Arc<GameData>,
}

impl Default for StoreConfig {
    fn default() -> Self {
        Self {
            rate: TickRate::default(),
            history: Duration::from_secs(1),
            silence: HOME_LEASE,
            game: Arc::default(),
        }
    }
}

impl StoreConfig {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        let (asked, limit) = (self.history.as_millis(), MAX_HISTORY.as_millis());
        let asked = usize::try_from(asked).unwrap_or(usize::MAX);
        Error::check_limit("milliseconds of history", asked, limit as usize)?;
        self.game.validate()
    }
}
