//! What a scenario asks of each bot in each frame. Real and simulated runs share it.

use std::sync::Arc;
use std::time::Duration;

use myriad_client::Orders;
use myriad_game::Level;
use myriad_proto::Position;
use serde::{Deserialize, Serialize};

use crate::Trace;
use crate::runner::Phase;

/// How bots play once they have joined. By default they roam and fight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Conduct {
    /// They attack whomever they see.
    pub fights: bool,
    /// They make for the middle of the level, and stay there.
    pub converges: bool,
}

impl Default for Conduct {
    fn default() -> Self {
        Self {
            fights: true,
            converges: false,
        }
    }
}

/// One for all of a run's bots.
#[derive(Clone, Debug)]
pub(crate) struct Script {
    fights: bool,
    pub(crate) destination: Option<Position>,
    trace: Option<Arc<Trace>>,
}

impl Script {
    pub(crate) fn new(conduct: Conduct, trace: Option<Arc<Trace>>, level: &Level) -> Self {
        let (low, high) = level.bounds();
        Self {
            fights: conduct.fights,
            destination: Position::from_metres((low + high) / 2.0).filter(|_| conduct.converges),
            trace,
        }
    }

    /// For bot number `bot`, `elapsed` into the run. Its runner fills in the frame's length.
    #[inline]
    pub(crate) fn orders(&self, phase: Phase, bot: u64, elapsed: Duration) -> Orders {
        let mut orders = Orders::default();
        orders.may_fire = self.fights && phase == Phase::Measure;
        orders.destination = self.destination;
        orders.motion = self.trace.as_ref().map(|trace| trace.motion(bot, elapsed));
        orders
    }
}
