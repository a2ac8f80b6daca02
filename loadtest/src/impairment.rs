//! A bad network, as a model: what becomes of each packet. The simulator and real load tests share it.

use std::time::Duration;

use rand::Rng;
use serde::{Deserialize, Serialize};

use crate::Load;

/// How a client's network treats packets. Every figure applies in each direction separately.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Impairment {
    /// The mean round trip; half of it each way.
    pub(crate) round_trip: Duration,
    /// Each packet's delay varies evenly by up to this much either side, which also reorders.
    pub(crate) jitter: Duration,
    /// The share of packets lost, from 0 to 1.
    pub(crate) loss: f64,
    /// The mean number of packets in a run of losses. At 1 or less, losses are independent.
    pub(crate) burst: f64,
    /// The share of packets that arrive twice, from 0 to 1.
    pub(crate) duplication: f64,
}

/// One direction of one client's network.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Direction {
    lost_last: bool,
}

impl From<&Load> for Impairment {
    fn from(load: &Load) -> Self {
        Self {
            round_trip: Duration::from_secs_f64(load.rtt_ms / 1000.0),
            jitter: Duration::from_secs_f64(load.jitter_ms / 1000.0),
            loss: load.loss_percent / 100.0,
            ..Self::default()
        }
    }
}

impl Impairment {
    /// The delay of one packet that is not lost.
    pub(crate) fn delay(&self, rng: &mut impl Rng) -> Duration {
        let mean = self.round_trip / 2;
        if self.jitter.is_zero() {
            return mean;
        }
        let spread =
            Duration::from_micros(rng.random_range(0..=2 * self.jitter.as_micros() as u64));
        (mean + spread).saturating_sub(self.jitter)
    }

    /// The delay of each copy of the next packet: none if it is lost, two if it is duplicated.
    pub(crate) fn fate<R: Rng>(
        &self,
        direction: &mut Direction,
        rng: &mut R,
    ) -> impl Iterator<Item = Duration> + use<R> {
        // A two-state Markov chain whose long-run share of losses is `loss`, whatever `burst` is.
        let chance = match (self.burst > 1.0 && self.loss < 1.0, direction.lost_last) {
            (false, _) => self.loss,
            (true, true) => 1.0 - 1.0 / self.burst,
            (true, false) => self.loss / (1.0 - self.loss) / self.burst,
        };
        let mut happens = |chance: f64| chance > 0.0 && rng.random::<f64>() < chance;
        direction.lost_last = happens(chance);
        let arrives = !direction.lost_last;
        let twice = arrives && happens(self.duplication);
        [arrives, twice]
            .map(|copy| copy.then(|| self.delay(rng)))
            .into_iter()
            .flatten()
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn loss_bursts_duplicates_and_delays_come_at_the_rates_asked_for() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(6);
        let ms = Duration::from_millis;
        let network = Impairment {
            round_trip: ms(100),
            jitter: ms(20),
            loss: 0.25,
            burst: 4.0,
            duplication: 0.1,
        };
        let mut direction = Direction::default();
        let fates: Vec<Vec<_>> = (0..100_000)
            .map(|_| network.fate(&mut direction, &mut rng).collect())
            .collect();
        let with_copies = |copies| fates.iter().filter(|fate| fate.len() == copies).count();
        let bursts = fates
            .windows(2)
            .filter(|pair| !pair[0].is_empty() && pair[1].is_empty())
            .count();
        assert!(with_copies(0).abs_diff(25_000) < 1000);
        assert!(with_copies(2).abs_diff(7500) < 400);
        assert!(bursts.abs_diff(6250) < 300);
        let delays = fates.concat();
        assert!((ms(30)..ms(31)).contains(delays.iter().min().unwrap()));
        assert!((ms(69)..=ms(70)).contains(delays.iter().max().unwrap()));
    }
}
