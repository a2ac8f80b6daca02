//! Keeps the time that a player's inputs cover in step with the server's clock.

use std::time::Duration;

use myriad_proto::WorldTime;

/// How far inputs may run ahead of the clock. It absorbs a path that suddenly gets faster, and it
/// is all that a fast clock can ever gain.
pub(crate) const MAX_LEAD: Duration = Duration::from_millis(100);

/// The time up to which a player has been stepped.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TimeBudget {
    stepped_until: WorldTime,
    /// Set at [`MAX_LEAD`] and cleared once the lead is gone. A client that stayed at the limit
    /// would lose an input to every bit of jitter.
    overdrawn: bool,
}

impl TimeBudget {
    pub(crate) const fn new(now: WorldTime) -> Self {
        Self {
            stepped_until: now,
            overdrawn: false,
        }
    }

    pub(crate) const fn stepped_until(self) -> WorldTime {
        self.stepped_until
    }

    /// Spends `dt`, or refuses and spends nothing.
    #[inline]
    pub(crate) fn spend(&mut self, now: WorldTime, dt: Duration) -> bool {
        let lead = if self.overdrawn { dt } else { MAX_LEAD };
        self.overdrawn = self.stepped_until + dt > now + lead;
        if !self.overdrawn {
            self.stepped_until += dt;
        }
        !self.overdrawn
    }

    /// How far the player trails `now`, in microseconds; negative when it leads.
    #[inline]
    pub(crate) const fn lag_micros(self, now: WorldTime) -> i64 {
        now.0.wrapping_sub(self.stepped_until.0) as i64
    }

    /// Gives up time before `earliest` that was never stepped.
    pub(crate) fn forfeit_before(&mut self, earliest: WorldTime) {
        self.stepped_until = self.stepped_until.max(earliest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DT: Duration = Duration::from_millis(10);

    #[test]
    fn twice_the_inputs_cover_no_more_time() {
        let mut budget = TimeBudget::new(WorldTime(0));
        let spent = (1..=2000)
            .filter(|n| budget.spend(WorldTime::from_millis(n * 5), DT))
            .count();
        assert!((1000..=1010).contains(&spent), "{spent} inputs in 10 s");
    }

    #[test]
    fn a_burst_after_a_stall_is_let_through() {
        let mut budget = TimeBudget::new(WorldTime(0));
        assert!((0..30).all(|_| budget.spend(WorldTime::from_millis(300), DT)));
        assert_eq!(budget.lag_micros(WorldTime::from_millis(300)), 0);
    }
}
