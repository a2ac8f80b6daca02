//! How fast one viewer may be sent to: its budget, less when its path shows loss or a queue.

use std::time::Duration;

use myriad_proto::WorldTime;
use myriad_proto::snapshot::ViewSettings;

use crate::ceiling::Ceiling;

const MIN_BYTES_PER_SECOND: f32 = ViewSettings::MIN_BITS_PER_SECOND as f32 / 8.0;

/// A round trip this far above the path's least means that a queue is building.
const QUEUE_MS: u16 = 50;

/// Loss above this, in 256ths, cuts the rate, but only to a quarter of the budget: a bad radio
/// loses as much however little it is sent.
const LOSS: u8 = 31;

/// Loss above this cuts the rate without that floor.
const HEAVY_LOSS: u8 = 90;

const CUT: f32 = 0.7;
const GROWTH_PER_REPORT: f32 = 1.04;

/// The least time between cuts, beside a round trip: the last must have had time to show.
const CUT_INTERVAL: Duration = Duration::from_millis(200);

/// The least round trip is that of the last one or two of these, so a new route is learnt.
const BASE_WINDOW: Duration = Duration::from_secs(15);

/// A queue grows or drains as the rate is cut. A round trip that stays within [`STEADY_MS`] through
/// this many cuts is a longer route.
const STEADY_CUTS: u8 = 2;
const STEADY_MS: u16 = 15;

/// How much unused budget may be saved up.
const BURST_SECONDS: f32 = 0.05;

/// The share of the rate that is earned as credit. The rest lets a burst fit under the ceiling.
const EARNED: f32 = 0.92;

/// Until this much debt, in bursts, each round may still bring one repair or new tile. Updates stop
/// sooner, or they would keep a viewer in debt and those waiting for ever.
const DEEPEST_DEBT: f32 = -2.5;

/// What is kept under the ceiling for packets without chunks, which always go.
const SIGNAL_BYTES: u32 = 256;

#[derive(Debug)]
pub(crate) struct Congestion {
    budget: f32,
    allowed: f32,
    /// Bytes that may be sent now. Negative after a burst.
    credit: f32,
    credited: WorldTime,
    ceiling: Ceiling,
    /// What fitted under the ceiling when credit was last earned.
    room: u32,
    sent_bytes_per_second: f32,
    sent_since_report: f32,
    reported: WorldTime,
    loss: u8,
    /// The last two round trips. Jitter seldom delays both.
    recent_ms: [u16; 2],
    base_ms: [u16; 2],
    base_started: WorldTime,
    next_cut: WorldTime,
    /// While cuts follow one another for delay: the rate before the first, the round trip then, and
    /// how many there have been.
    episode: Option<(f32, u16, u8)>,
}

impl Congestion {
    pub(crate) fn new(now: WorldTime, bits_per_second: u32) -> Self {
        let budget = bits_per_second as f32 / 8.0;
        Self {
            budget,
            allowed: budget,
            credit: 0.0,
            credited: now,
            ceiling: Ceiling::new(),
            room: 0,
            sent_bytes_per_second: budget,
            sent_since_report: 0.0,
            reported: now,
            loss: 0,
            recent_ms: [0; 2],
            base_ms: [u16::MAX; 2],
            base_started: now,
            next_cut: now,
            episode: None,
        }
    }

    pub(crate) const fn bytes_per_second(&self) -> f32 {
        self.allowed
    }

    /// How many times each tier's keyframes are sent again unasked. A repair takes a round trip,
    /// which is many near updates but hardly one far update.
    pub(crate) const fn repeats(&self) -> [u8; 4] {
        match self.loss {
            0 => [0, 0, 0, 0],
            1..=6 => [1, 0, 0, 0],
            7..=LOSS => [2, 1, 0, 0],
            _ => [3, 2, 1, 0],
        }
    }

    /// Adds what has been earned since the last call, and returns the credit in bursts: from 1.0
    /// when nothing has been sent for a while, down through zero into debt.
    #[inline]
    pub(crate) fn earn(&mut self, now: WorldTime) -> f32 {
        let elapsed = now.0.saturating_sub(self.credited.0) as f32 * 1e-6;
        let burst = self.allowed * BURST_SECONDS;
        self.credit = (self.credit + self.allowed * EARNED * elapsed).min(burst);
        self.credited = now;
        let room = self.ceiling.room(now, self.budget as u32);
        self.room = room.saturating_sub(SIGNAL_BYTES);
        // Nearing the ceiling counts as debt, so that updates are skipped before keyframes must be.
        self.credit.min(4.0 * self.room as f32 - 4.4 * burst) / burst
    }

    /// The most that may be sent now, whatever it is, with its IP and UDP headers.
    #[inline]
    pub(crate) const fn room(&self) -> usize {
        self.room as usize
    }

    /// The bytes of a round after which no more repairs or new tiles are begun.
    #[inline]
    pub(crate) fn credit(&self) -> f32 {
        let burst = self.allowed * BURST_SECONDS;
        let least = f32::from(self.credit > DEEPEST_DEBT * burst);
        self.credit.max(least).min(self.room as f32 - burst / 2.0)
    }

    #[inline]
    pub(crate) fn spend(&mut self, now: WorldTime, bytes: usize) {
        self.ceiling.spend(now, bytes as u32);
        self.credit -= bytes as f32;
        self.sent_since_report += bytes as f32;
    }

    /// Takes in a report, and says whether it cut the rate.
    pub(crate) fn observe(
        &mut self,
        now: WorldTime,
        round_trip_ms: Option<u16>,
        loss: u8,
        bits_per_second: u32,
    ) -> bool {
        let elapsed = now.since(self.reported).as_secs_f32();
        let weight = (elapsed * 3.0).min(1.0);
        let sent = std::mem::take(&mut self.sent_since_report) / elapsed.max(1e-3);
        self.sent_bytes_per_second += (sent - self.sent_bytes_per_second) * weight;
        let budget = (bits_per_second as f32 / 8.0).max(MIN_BYTES_PER_SECOND);
        if budget < std::mem::replace(&mut self.budget, budget) {
            self.ceiling.forgive_above((budget * EARNED) as u32);
        }
        (self.reported, self.loss) = (now, loss);
        let queueing = round_trip_ms.and_then(|ms| self.queueing_round_trip(now, ms));
        let floor = match queueing.is_some() {
            false if loss <= LOSS => self.budget,
            false if loss <= HEAVY_LOSS => (self.budget / 4.0).max(MIN_BYTES_PER_SECOND),
            _ => MIN_BYTES_PER_SECOND,
        };
        let cuts = self.allowed > floor && floor < self.budget && now >= self.next_cut;
        if cuts {
            self.episode = queueing
                .filter(|_| loss <= LOSS)
                .map(|ms| match self.episode {
                    Some((rate, first, cuts)) if first.abs_diff(ms) <= STEADY_MS => {
                        (rate, first, cuts + 1)
                    }
                    _ => (self.allowed, ms, 1),
                });
            self.allowed = (self.allowed.min(self.sent_bytes_per_second) * CUT).max(floor);
            let round_trip = self.base_ms[0].min(self.base_ms[1]).min(1000);
            self.next_cut = now + CUT_INTERVAL + Duration::from_millis(round_trip.into());
        } else if self.allowed < floor {
            self.allowed = (self.allowed * GROWTH_PER_REPORT).min(floor);
        }
        self.allowed = self.allowed.min(self.budget);
        cuts
    }

    /// Forgets the path's least round trip, because the path is another.
    pub(crate) fn change_path(&mut self) {
        (self.base_ms, self.recent_ms) = ([u16::MAX; 2], [u16::MAX; 2]);
    }

    /// The recent round trip, if it shows a queue.
    fn queueing_round_trip(&mut self, now: WorldTime, round_trip_ms: u16) -> Option<u16> {
        if now.since(self.base_started) > BASE_WINDOW {
            (self.base_ms, self.base_started) = ([self.base_ms[1], u16::MAX], now);
        }
        self.base_ms[1] = self.base_ms[1].min(round_trip_ms);
        self.recent_ms = [self.recent_ms[1], round_trip_ms];
        let [recent, base] = [self.recent_ms, self.base_ms].map(|[a, b]| a.min(b));
        if recent.saturating_sub(base) <= QUEUE_MS {
            self.episode = None;
            return None;
        }
        let is_route = |&mut (_, first, cuts): &mut (f32, u16, u8)| {
            cuts >= STEADY_CUTS && now >= self.next_cut && first.abs_diff(recent) <= STEADY_MS
        };
        let Some((rate, ..)) = self.episode.take_if(is_route) else {
            return Some(recent);
        };
        (self.allowed, self.base_ms) = (rate, [recent; 2]);
        None
    }
}
