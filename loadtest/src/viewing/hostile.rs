//! Bytes that no honest peer sends.

use myriad_proto::packet::Rejection;
use myriad_proto::snapshot::datagram::{Handshake, KIND_HANDSHAKE};
use myriad_proto::{ConnectionId, EntityId};
use myriad_relay::{Packets, Refusal};
use rand::Rng;

use super::stage::{Stage, watcher_address};
use super::{at, network, one_cell};

/// A stage whose watcher has connected, and the two hellos that it sent.
fn connected() -> (Stage, Vec<Vec<u8>>) {
    let mut stage = Stage::new(one_cell(), network(40, 0, 0), 1, |_, _| Some(at(5.0, 5.0)));
    let mut hellos = Vec::new();
    stage.watch(500, |stage| {
        hellos.push(stage.watchers[0].last_sent.clone())
    });
    hellos.retain(|packet| packet.get(1) == Some(&KIND_HANDSHAKE));
    hellos.dedup();
    assert_eq!((hellos.len(), stage.relay(0).viewers()), (2, 1));
    (stage, hellos)
}

#[test]
fn a_replayed_hello_never_brings_back_a_connections_keys() {
    let (mut stage, hellos) = connected();
    let own_address = watcher_address(0, 1);
    stage.watchers[0].view.set_enabled(false);
    stage.run(100);
    stage.inject(0, own_address, hellos[1].clone());
    assert_eq!(
        stage.relay(0).counters().refused[Refusal::Superseded as usize],
        1
    );
    stage.boot(0);
    stage.inject(0, own_address, hellos[1].clone());
    assert_eq!(
        stage.relay(0).counters().rejected[Rejection::Forged as usize],
        1
    );
    stage.add_relay(0, 0, None);
    stage.inject(1, own_address, hellos[1].clone());
    assert_eq!(
        stage.relay(1).counters().refused[Refusal::WrongRelay as usize],
        1
    );
    stage.run(5000);
    stage.inject(0, own_address, hellos[1].clone());
    let counters = stage.relay(0).counters();
    assert_eq!(
        (
            counters.refused[Refusal::Expired as usize],
            counters.admitted
        ),
        (1, 0)
    );
}

#[test]
fn no_reply_to_a_stranger_is_larger_than_its_request_or_disturbs_a_viewer() {
    let (mut stage, mut samples) = connected();
    let mut ping = vec![0; 100];
    let bytes = Handshake::Ping.write(ConnectionId(1), &mut ping).unwrap();
    samples.extend([ping[..bytes].into(), stage.watchers[0].last_sent.clone()]);
    let (now, mut replies) = (stage.now, 0);
    for round in 0..20_000 {
        let mut packet = samples[round % samples.len()].clone();
        for _ in 0..stage.rng.random_range(0..3) {
            let place = stage.rng.random_range(0..packet.len());
            packet[place] = stage.rng.random();
        }
        if stage.rng.random_bool(0.3) {
            packet.resize(stage.rng.random_range(0..1300), 0);
        }
        let mut out = Packets::default();
        stage
            .relay(0)
            .handle_packet(now, watcher_address(9, 9), &mut packet, &mut out);
        for (_, reply) in out.drain() {
            assert!(reply.len() <= packet.len());
            replies += 1;
        }
    }
    stage.run(500);
    let counters = *stage.relay(0).counters();
    assert!(replies > 1000 && counters.admitted == 1 && counters.address_changes == 0);
    assert!(stage.view().get(EntityId(0)).is_some() && stage.age().as_millis() < 100);
}
