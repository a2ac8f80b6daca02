//! How long inputs spend in the server. Both ends read one host's clock.

use std::collections::VecDeque;
use std::time::Duration;

use myriad_proto::WorldTime;
use myriad_proto::limits::MAX_PACKET_BYTES;
use myriad_proto::packet::{Channel, widen};
use myriad_proto::session::Downlink;

/// One request and its reply.
#[derive(Clone, Copy, Debug)]
pub(super) struct Exchange {
    written: WorldTime,
    /// When the worker began the batch that it was in.
    taken: WorldTime,
    answered: WorldTime,
}

impl Exchange {
    pub(super) fn round_trip(&self) -> Duration {
        self.answered.since(self.written)
    }
}

/// For each of one worker's `exchanges`, a bound on its time in the server. A reply has left before
/// the worker begins another batch, so delays in reading it at the load's end are not counted.
pub(super) fn times_in_server(exchanges: &[Exchange]) -> impl Iterator<Item = Duration> {
    let mut batches: Vec<_> = exchanges.iter().map(|exchange| exchange.taken).collect();
    batches.sort_unstable();
    exchanges.iter().map(move |exchange| {
        let next = batches.get(batches.partition_point(|&began| began <= exchange.taken));
        let left = next.map_or(exchange.answered, |&next| next.min(exchange.answered));
        left.since(exchange.written)
    })
}

/// Matches one bot's replies to the moments at which their requests were really written.
pub(super) struct Stopwatch {
    channel: Channel,
    /// The time that each request names, and when it was written.
    requests: VecDeque<(u32, WorldTime)>,
}

impl Stopwatch {
    pub(super) const fn new(channel: Channel) -> Self {
        let requests = VecDeque::new();
        Self { channel, requests }
    }

    pub(super) fn start(&mut self, now: WorldTime, named: WorldTime) {
        self.requests.push_back((named.0 as u32, now));
    }

    pub(super) fn stop(&mut self, now: WorldTime, packet: &[u8]) -> Option<Exchange> {
        let mut copy = [0; MAX_PACKET_BYTES];
        let copy = &mut copy[..packet.len()];
        copy.copy_from_slice(packet);
        let Ok(Downlink::State { progress, .. }) =
            Downlink::read(self.channel.open(copy).ok()?.body)
        else {
            return None;
        };
        let mut requests = self.requests.iter();
        let position = requests.position(|request| request.0 == progress.echo)?;
        Some(Exchange {
            written: self.requests.drain(..=position).next_back()?.1,
            taken: WorldTime(widen(progress.now.into(), 32, now.0)),
            answered: now,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_has_left_by_the_next_batch_or_by_its_arrival() {
        let exchanges = [[0, 5, 900], [2, 5, 30], [20, 40, 900]].map(|times| {
            let [written, taken, answered] = times.map(WorldTime);
            Exchange {
                written,
                taken,
                answered,
            }
        });
        let times = times_in_server(&exchanges).map(|time| time.as_micros());
        assert_eq!(Vec::from_iter(times), [40, 28, 880]);
    }
}
