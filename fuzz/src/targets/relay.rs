//! Viewers, world servers and a child relay that send anything, against a relay.

use std::collections::BTreeSet;

use myriad_proto::CellId;
use myriad_proto::packet::{Channel, Packets, Side};
use myriad_proto::snapshot::datagram::Downlink;
use myriad_proto::snapshot::link::LinkId;

use super::chunks::records;
use crate::cluster::{self, SEATS, WORLD_SERVERS, address};
use crate::recording::Recording;
use crate::script::{Kind, steps};
use crate::{Target, keys};

pub struct Relay;

impl Target for Relay {
    fn seeds() -> Vec<Vec<u8>> {
        Recording::new().relay.seeds()
    }

    fn run(input: &[u8]) -> bool {
        let mut relay = cluster::relay();
        let mut viewers: [Option<Channel>; SEATS.len()] = Default::default();
        let (mut sent, mut proven, mut last) = (Packets::default(), BTreeSet::new(), Vec::new());
        let mut snapshots = 0;
        for step in steps(input) {
            let (now, from) = (step.now, address(step.peer));
            let source = step.peer % WORLD_SERVERS;
            let (viewer, link) = (&mut viewers[step.peer % SEATS.len()], LinkId(source as u64));
            let mut request = Vec::new();
            match (step.kind, viewer.as_mut()) {
                (Kind::Raw, _) => request = step.payload.to_vec(),
                (Kind::Replay, _) => request = keys::replay(&last, step.payload),
                (Kind::View, Some(channel)) => {
                    last = keys::seal(channel, step.payload);
                    request.clone_from(&last);
                }
                (Kind::Frame, _) => _ = relay.handle_frame(now, link, step.payload),
                (Kind::Subscriptions, _) => _ = relay.handle_child(link, step.payload),
                (Kind::Reconnect, _) => {
                    relay.disconnect_child(link);
                    relay.disconnect_source(link);
                    relay.connect_source(link, [CellId(source as u32)]);
                }
                _ => relay.advance(now, &mut sent),
            }
            if !request.is_empty() {
                let (admitted, moved) =
                    (relay.counters().admitted, relay.counters().address_changes);
                relay.handle_packet(now, from, &mut request.clone(), &mut sent);
                if relay.counters().admitted > admitted {
                    let (id, secret) = keys::overhear(&request).expect("admitted without a cookie");
                    *viewer = Some(Channel::new(id, &secret, Side::Client));
                    proven.insert(from);
                } else if relay.counters().address_changes > moved {
                    assert_eq!(step.kind, Kind::View, "a forged packet moved a viewer");
                    proven.insert(from);
                }
            }
            let mut unproven_bytes = 0;
            for (to, packet) in sent.drain() {
                if !proven.contains(&to) {
                    unproven_bytes += packet.len();
                }
                let mut channels = viewers.iter_mut().flatten();
                if let Some(body) = channels.find_map(|channel| keys::open(channel, packet)) {
                    snapshots += usize::from(matches!(
                        Downlink::read(&body),
                        Ok((Downlink::Snapshot { .. }, _))
                    ));
                }
            }
            assert!(
                unproven_bytes <= request.len(),
                "an unproven address got more than it sent"
            );
            assert!(
                relay.viewers() <= SEATS.len(),
                "more viewers than players with tickets"
            );
            while relay.poll_subscriptions().is_some() {}
            while let Some((_, frame)) = relay.poll_child_frame() {
                records(&frame);
            }
        }
        snapshots > 0
    }
}
