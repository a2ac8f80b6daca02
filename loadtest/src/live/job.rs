//! What the bots of a test are to do, on whichever host they run.

use std::net::IpAddr;
use std::ops::Range;
use std::time::Duration;

use myriad_proto::EntityId;
use serde::{Deserialize, Serialize};

use crate::Conduct;
use crate::impairment::Impairment;

/// One host's share of a test.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Job {
    /// Of the whole test.
    pub(super) players: u32,
    pub(super) viewers: u32,
    pub(super) first_player: EntityId,
    pub(super) network: Impairment,
    pub(super) conduct: Conduct,
    pub(super) ramp: Option<Duration>,
    pub(super) session: Option<Duration>,
    /// This host's crews, out of the test's. Bots are dealt out over all of them like cards, so
    /// each has its share of the viewers and of every stretch of the ramp.
    pub(super) crews: Range<u32>,
    pub(super) all_crews: u32,
}

impl Job {
    /// The numbers of one crew's bots.
    pub(super) fn bots_of(&self, crew: u32) -> impl ExactSizeIterator<Item = u32> + use<> {
        (crew..self.players).step_by(self.all_crews.max(1) as usize)
    }

    /// How many bots this host has.
    pub(super) fn bots(&self) -> u64 {
        let crews = self.crews.clone();
        crews.map(|crew| self.bots_of(crew).len() as u64).sum()
    }

    /// The id of `bot`, after this many newcomers have taken its place.
    pub(super) fn player(&self, bot: u32, newcomers: u32) -> EntityId {
        let number = u64::from(newcomers) * u64::from(self.players) + u64::from(bot);
        EntityId(self.first_player.0.saturating_add(number))
    }
}

/// What a host gives to its bots.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Host {
    /// How many threads run them.
    pub threads: u16,
    /// The addresses that they send from, in turn. With none, the kernel chooses.
    pub sources: Vec<IpAddr>,
}

impl Host {
    /// With a thread for every core.
    pub fn whole() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            threads: cores.try_into().unwrap_or(u16::MAX),
            sources: Vec::new(),
        }
    }

    /// With a thread for every two cores, which leaves the rest to a local cluster. On two cores,
    /// one thread would be too few.
    pub fn shared() -> Self {
        let mut host = Self::whole();
        host.threads = host.threads.div_ceil(2).max(host.threads.min(2));
        host
    }
}
