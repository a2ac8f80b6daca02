//! One direction of a bot's impaired network, holding real packets back.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::net::SocketAddr;

use myriad_proto::WorldTime;
use rand::Rng;

use crate::impairment::{Direction, Impairment};

/// A packet on its way.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Held {
    pub(super) due: WorldTime,
    /// Keeps packets that are due together in the order in which they came.
    serial: u64,
    pub(super) peer: SocketAddr,
    pub(super) bytes: Vec<u8>,
}

/// The flags' limit on delay bounds what it holds.
#[derive(Debug, Default)]
pub(super) struct Line {
    direction: Direction,
    held: BinaryHeap<Reverse<Held>>,
    pushed: u64,
}

impl Line {
    pub(super) fn push(
        &mut self,
        now: WorldTime,
        peer: SocketAddr,
        bytes: Vec<u8>,
        network: &Impairment,
        rng: &mut impl Rng,
    ) {
        self.pushed += 1;
        let mut delays = network.fate(&mut self.direction, rng);
        let Some(delay) = delays.next() else { return };
        let packet = Held {
            due: now + delay,
            serial: self.pushed,
            peer,
            bytes,
        };
        self.held.extend(delays.map(|delay| {
            Reverse(Held {
                due: now + delay,
                ..packet.clone()
            })
        }));
        self.held.push(Reverse(packet));
    }

    pub(super) fn pop(&mut self, now: WorldTime) -> Option<Held> {
        let next = self.held.peek_mut().filter(|next| next.0.due <= now)?;
        Some(PeekMut::pop(next).0)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rand::SeedableRng;

    use super::*;

    #[test]
    fn packets_come_out_in_order_after_half_the_round_trip() {
        let network = Impairment {
            round_trip: Duration::from_millis(100),
            ..Impairment::default()
        };
        let (mut line, mut rng) = (Line::default(), rand_chacha::ChaCha8Rng::seed_from_u64(0));
        for (millis, byte) in [(0, 9), (0, 1), (10, 5)] {
            let peer = ([127, 0, 0, 1], 1).into();
            line.push(
                WorldTime::from_millis(millis),
                peer,
                vec![byte],
                &network,
                &mut rng,
            );
        }
        let popped = [49, 50, 50, 59, 60].map(|millis| {
            line.pop(WorldTime::from_millis(millis))
                .map(|held| held.bytes[0])
        });
        assert_eq!(popped, [None, Some(9), Some(1), None, Some(5)]);
    }
}
