//! Decides which inputs go in the next packet.

use std::ops::Range;
use std::time::Duration;

use myriad_proto::WorldTime;
use myriad_proto::session::{MAX_INPUTS_PER_PACKET, RoundTrip};

use crate::pacing::Cadence;

const PER_PACKET: u64 = MAX_INPUTS_PER_PACKET as u64;

/// With nothing new to say, a packet goes this often: it repeats what is unacknowledged, and
/// fetches the state and tickets.
const KEEP_ALIVE: Duration = Duration::from_millis(50);
/// How long past its expected acknowledgement an input counts as lost.
const PATIENCE: Duration = Duration::from_millis(30);
/// The least time between two repairs.
const REPAIR_INTERVAL: Duration = Duration::from_millis(25);
/// The most extra packets in one repair. They cover more than the server's grace period.
const REPAIR_PACKETS: u64 = 4;

#[derive(Debug)]
pub(crate) struct Sender {
    cadence: Cadence,
    /// Inputs that no packet has carried yet.
    unsent: u64,
    /// Whether the next packet should go without waiting.
    ready: bool,
    last_sent: WorldTime,
    repair: Range<u64>,
    next_repair: WorldTime,
}

impl Sender {
    pub(crate) fn new(now: WorldTime, hz: u32) -> Self {
        Self {
            cadence: Cadence::new(hz),
            unsent: 0,
            ready: true,
            last_sent: now,
            repair: 0..0,
            next_repair: now,
        }
    }

    /// Notes a new input. Half a packet's worth goes at once, so each input is sent at least twice.
    pub(crate) fn add(&mut self, now: WorldTime, urgent: bool) {
        self.unsent += 1;
        self.ready |= urgent || self.cadence.is_due(now) || self.unsent >= PER_PACKET / 2;
    }

    /// Sends the next packet without waiting.
    pub(crate) fn hurry(&mut self) {
        self.ready = true;
    }

    pub(crate) fn next_deadline(&self) -> WorldTime {
        if self.ready {
            self.last_sent
        } else {
            self.last_sent + KEEP_ALIVE
        }
    }

    /// The inputs for the next packet, if one is due, out of those `pending`, of which the oldest
    /// was made at `oldest_made`.
    pub(crate) fn poll(
        &mut self,
        now: WorldTime,
        pending: Range<u64>,
        oldest_made: WorldTime,
        round_trip: RoundTrip,
    ) -> Option<Range<u64>> {
        if now < self.next_deadline() && !self.ready {
            return None;
        }
        let newest = pending.end.saturating_sub(PER_PACKET).max(pending.start)..pending.end;
        let expected =
            round_trip.mean() + round_trip.jitter() * 4 + self.cadence.interval() + PATIENCE;
        let overdue = now.since(oldest_made) > expected && now >= self.next_repair;
        // Older inputs go first, because the server applies nothing past a gap.
        if overdue || self.unsent > PER_PACKET {
            self.repair = pending.start
                ..newest
                    .start
                    .min(pending.start + REPAIR_PACKETS * PER_PACKET);
            self.next_repair = now + REPAIR_INTERVAL;
        }
        self.unsent = 0;
        let start = self.repair.start.max(pending.start);
        if start < self.repair.end {
            self.repair.start = self.repair.end.min(start + PER_PACKET);
            self.ready = true;
            return Some(start..self.repair.start);
        }
        self.cadence.mark(now);
        (self.ready, self.last_sent) = (false, now);
        Some(newest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packets(oldest_made_ms: u64) -> Vec<(u64, u64)> {
        let mut round_trip = RoundTrip::default();
        round_trip.sample(200_000, 0);
        let (now, made) = (
            WorldTime::from_millis(1000),
            WorldTime::from_millis(oldest_made_ms),
        );
        let mut sender = Sender::new(now, 100);
        let ranges = std::iter::from_fn(|| sender.poll(now, 100..125, made, round_trip));
        ranges.map(|range| (range.start, range.end)).collect()
    }

    #[test]
    fn inputs_that_are_merely_in_flight_cost_no_extra_packets() {
        assert_eq!(packets(790), [(115, 125)]);
    }

    #[test]
    fn overdue_inputs_go_first_in_extra_packets() {
        assert_eq!(packets(700), [(100, 110), (110, 115), (115, 125)]);
    }
}
