//! What a network graph shows.

use std::time::Duration;

use myriad_proto::WorldTime;

const WINDOW: Duration = Duration::from_secs(1);

/// The state of a client's connection to its player server. Counts run from its start.
///
/// The view has [statistics of its own](crate::view::View::statistics).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Statistics {
    /// The smoothed round trip.
    pub round_trip: Duration,
    /// Its mean deviation.
    pub jitter: Duration,
    /// The share of packets to the server that were lost, over about the last second.
    pub loss_up: f32,
    /// The same from the server.
    pub loss_down: f32,
    /// Over about the last second, to the player server and the relay, with IP and UDP headers.
    pub bits_per_second_up: u32,
    /// The same from them.
    pub bits_per_second_down: u32,
    /// All UDP bytes sent, headers included.
    pub bytes_up: u64,
    /// All UDP bytes received, headers included.
    pub bytes_down: u64,
    /// Packets that were dropped as malformed, forged or replayed.
    pub packets_rejected: u64,
    /// Inputs made.
    pub inputs_made: u64,
    /// Those that the server has applied or skipped.
    pub inputs_settled: u64,
    /// Those that the server says it has applied.
    pub inputs_applied: u64,
    /// Times that the server's state differed from the prediction.
    pub corrections: u64,
    /// The corrections that no event from outside the player explains.
    pub mispredictions: u64,
    /// Shots fired.
    pub shots: u64,
    /// Shots that hit someone in this client's own view.
    pub hits_on_screen: u64,
    /// Those of them that the server judged a hit on the same target.
    pub hits_confirmed: u64,
    /// Hits that the server judged, on someone whom the screen did not show being hit.
    pub false_hits: u64,
}

/// Running counts of packets, at one instant.
#[derive(Clone, Copy, Debug, Default)]
struct Reading {
    time: WorldTime,
    sent: u32,
    server_received: u16,
    server_sent: u32,
    received: u32,
    bytes_up: u64,
    bytes_down: u64,
}

/// Turns running counts into the rates of the last second.
#[derive(Debug, Default)]
pub(crate) struct Meter {
    sent: u32,
    received: u32,
    last: Reading,
    /// When the window was ended, and the packets sent by then. It is read once a reply shows
    /// that those packets are no longer in flight.
    mark: Option<(WorldTime, u32)>,
}

impl Meter {
    pub(crate) fn new(now: WorldTime) -> Self {
        Self {
            last: Reading {
                time: now,
                ..Reading::default()
            },
            ..Self::default()
        }
    }

    pub(crate) fn count_sent(&mut self, now: WorldTime) {
        self.sent = self.sent.wrapping_add(1);
        if self.mark.is_none() && now.since(self.last.time) >= WINDOW {
            self.mark = Some((now, self.sent));
        }
    }

    /// Counts a reply: the server's `server_sent`th, to the packet sent at `echo`.
    pub(crate) fn count_reply(
        &mut self,
        now: WorldTime,
        echo: u32,
        server_received: u16,
        server_sent: u32,
        into: &mut Statistics,
    ) {
        self.received = self.received.wrapping_add(1);
        let Some((_, sent)) = self
            .mark
            .take_if(|(time, _)| echo.wrapping_sub(time.0 as u32) as i32 >= 0)
        else {
            return;
        };
        let (received, bytes_up, bytes_down) = (self.received, into.bytes_up, into.bytes_down);
        let reading = Reading {
            time: now,
            sent,
            server_received,
            server_sent,
            received,
            bytes_up,
            bytes_down,
        };
        let last = std::mem::replace(&mut self.last, reading);
        let loss = |arrived: u32, sent: u32| (1.0 - arrived as f32 / sent.max(1) as f32).max(0.0);
        let rate = |bytes: u64| (bytes as f32 * 8.0 / now.since(last.time).as_secs_f32()) as u32;
        into.loss_up = loss(
            server_received.wrapping_sub(last.server_received).into(),
            sent.wrapping_sub(last.sent),
        );
        into.loss_down = loss(
            received.wrapping_sub(last.received),
            server_sent.wrapping_sub(last.server_sent),
        );
        into.bits_per_second_up = rate(bytes_up - last.bytes_up);
        into.bits_per_second_down = rate(bytes_down - last.bytes_down);
    }
}
