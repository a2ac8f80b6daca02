//! The drawn time: as close behind the newest snapshot as the path's jitter and loss allow.

use std::collections::VecDeque;
use std::time::Duration;

use myriad_proto::session::MAX_EXTRAPOLATION;
use myriad_proto::{Tick, TickRate, WorldTime};

use super::track::Instant;

/// How many arrivals the delay is judged by.
const WINDOW: usize = 128;

/// The share of them, in percent, that should come before they are needed.
const IN_TIME_PERCENT: usize = 97;

const MARGIN_MICROS: i64 = 500;

/// The most delay that jitter and loss can bring about. An arrival later than this is stale.
const MAX_DELAY_MICROS: i64 = 250_000;

/// A longer gap between ticks is bridged by extrapolation, not by waiting.
const MAX_GAP_MICROS: i64 = 40_000;

/// Arrivals are not judged for this long after a stall, while its backlog drains.
const SETTLING: Duration = Duration::from_millis(200);

/// Arrivals that stay stale this long mean that the path has changed.
const NEW_PATH: Duration = Duration::from_secs(1);

/// The drawn time runs at most this much slower or faster than the clock, as divisors.
const SLOWER: i64 = 8;
const FASTER: i64 = 20;

/// Offsets are the local clock minus world time, in microseconds.
#[derive(Debug)]
pub(super) struct Playout {
    rate: TickRate,
    floor_micros: i64,
    /// For each arrival: its own offset, and the offset at which it would have been just in time.
    arrivals: VecDeque<(i64, i64)>,
    unjudged: usize,
    least: i64,
    usual: i64,
    target: i64,
    offset: Option<i64>,
    newest: Tick,
    newest_arrived: WorldTime,
    settling_until: WorldTime,
    stale_since: Option<WorldTime>,
    advanced: WorldTime,
    drawn: WorldTime,
}

impl Playout {
    pub(super) fn new(rate: TickRate) -> Self {
        Self {
            rate,
            floor_micros: 0,
            arrivals: VecDeque::new(),
            unjudged: 0,
            least: 0,
            usual: 0,
            target: 0,
            offset: None,
            newest: Tick(0),
            newest_arrived: WorldTime(0),
            settling_until: WorldTime(0),
            stale_since: None,
            advanced: WorldTime(0),
            drawn: WorldTime(0),
        }
    }

    pub(super) fn set_floor(&mut self, floor: Duration) {
        self.floor_micros = floor.min(Duration::from_secs(1)).as_micros() as i64;
    }

    pub(super) fn delay(&self) -> Duration {
        let delay = self
            .offset
            .map_or(0, |offset| offset.saturating_sub(self.usual));
        Duration::from_micros(delay.max(0) as u64)
    }

    /// Notes a packet of `tick`. Its oldest new near update may be from a cell that runs late.
    pub(super) fn observe(&mut self, now: WorldTime, tick: Tick, oldest_near: Option<Tick>) {
        let period = self.rate.period().as_micros() as i64;
        let offset_of = |tick| now.0.wrapping_sub(self.rate.time_of(tick).0) as i64;
        let own = offset_of(tick);
        let needed = oldest_near.map_or(own, offset_of).saturating_add(period);
        if tick <= self.newest {
            if let Some(last) = self.arrivals.back_mut().filter(|_| tick == self.newest) {
                last.1 = last
                    .1
                    .max(needed.min(last.0.saturating_add(MAX_DELAY_MICROS)));
            }
            return;
        }
        let waited = offset_of(self.newest).min(own.saturating_add(MAX_GAP_MICROS));
        let is_stale = own.saturating_sub(self.least) > MAX_DELAY_MICROS;
        let stalled = now.since(self.newest_arrived).as_micros() as i64 > MAX_DELAY_MICROS;
        (self.newest, self.newest_arrived) = (tick, now);
        self.stale_since = is_stale.then(|| self.stale_since.unwrap_or(now));
        if self
            .stale_since
            .is_some_and(|since| now.since(since) > NEW_PATH)
        {
            self.arrivals.clear();
        }
        if self.arrivals.is_empty() {
            self.settling_until = now;
            return self.record(own, needed);
        }
        if is_stale || stalled {
            self.settling_until = now + SETTLING;
        }
        if now >= self.settling_until || own < self.least {
            self.record(own, needed.max(waited));
        }
    }

    fn record(&mut self, own: i64, needed: i64) {
        if self.arrivals.len() == WINDOW {
            self.arrivals.pop_front();
        }
        self.arrivals.push_back((own, needed));
        self.unjudged += 1;
        let count = self.arrivals.len();
        if self.unjudged < 8 && count > 8 {
            return;
        }
        self.unjudged = 0;
        let (mut owns, mut needs) = ([0; WINDOW], [0; WINDOW]);
        for (index, arrival) in self.arrivals.iter().enumerate() {
            (owns[index], needs[index]) = *arrival;
        }
        let (owns, needs) = (&mut owns[..count], &mut needs[..count]);
        self.least = owns.iter().copied().min().unwrap_or(own);
        self.usual = *owns.select_nth_unstable(count / 2).1;
        let enough = *needs.select_nth_unstable(count * IN_TIME_PERCENT / 100).1;
        let most = self.least.saturating_add(MAX_DELAY_MICROS);
        self.target = enough.saturating_add(MARGIN_MICROS).min(most);
    }

    /// The time to draw. It never goes back, and it waits when snapshots stop.
    pub(super) fn advance(&mut self, now: WorldTime) -> Instant {
        let elapsed = now.since(self.advanced).min(NEW_PATH).as_micros() as i64;
        self.advanced = now;
        if !self.arrivals.is_empty() {
            let target = self
                .target
                .max(self.usual.saturating_add(self.floor_micros));
            let offset = self.offset.get_or_insert(target);
            *offset = offset.saturating_add(match target.saturating_sub(*offset) {
                error if error.saturating_abs() > MAX_DELAY_MICROS / 2 => error,
                error => error.clamp(-elapsed / FASTER, elapsed / SLOWER),
            });
            let limit = self.rate.time_of(self.newest) + MAX_EXTRAPOLATION;
            let wanted = WorldTime(now.0.saturating_add_signed(offset.saturating_neg()));
            self.drawn = self.drawn.max(wanted.min(limit));
        }
        Instant::from(self.rate.moment_at(self.drawn))
    }
}
