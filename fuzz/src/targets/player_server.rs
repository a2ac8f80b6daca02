//! Clients that hold real keys and send anything, against a worker with the world database behind it.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use myriad_player_server::{Entry, Worker};
use myriad_proto::WorldTime;
use myriad_proto::packet::{Channel, Packets, Side};
use myriad_proto::session::{ClientMessage, Downlink, Uplink};
use myriad_shooter::Shooter;

use crate::cluster::{self, Database, EPOCHS, SEATS, START, address};
use crate::recording::Recording;
use crate::script::{Kind, Step, steps};
use crate::{Target, keys};

pub struct PlayerServer;

/// One login.
struct Peer {
    epoch: u8,
    channel: Channel,
    challenges: BTreeSet<(SocketAddr, u64)>,
    proven: BTreeSet<SocketAddr>,
}

impl Peer {
    fn join(
        now: WorldTime,
        worker: &mut Worker<Shooter, SocketAddr>,
        client: usize,
        epoch: u8,
    ) -> Self {
        let (welcome, admission, secret) = cluster::log_in(client, epoch);
        worker.join(now, admission);
        Self {
            epoch,
            channel: Channel::new(welcome.connection, &secret, Side::Client),
            challenges: BTreeSet::new(),
            proven: BTreeSet::new(),
        }
    }

    fn check_replies(&mut self, request_bytes: usize, replies: &mut Packets) {
        let mut unproven_bytes = 0;
        for (to, packet) in replies.drain() {
            let body = keys::open(&mut self.channel, packet).expect("a reply under another key");
            if let Downlink::Challenge(nonce) = Downlink::read(&body).unwrap() {
                self.challenges.insert((to, nonce));
            }
            if !self.proven.contains(&to) {
                unproven_bytes += packet.len();
            }
        }
        assert!(
            unproven_bytes <= request_bytes,
            "an unproven address got more than it sent"
        );
    }
}

/// Returns whether the packet was accepted.
fn send(
    worker: &mut Worker<Shooter, SocketAddr>,
    step: &Step,
    packet: &[u8],
    replies: &mut Packets,
) -> bool {
    let states = |worker: &Worker<Shooter, _>| {
        Vec::from_iter(worker.states().map(|(id, state)| (id, *state)))
    };
    let before = states(worker);
    let result = worker.handle_packet(step.now, &address(step.peer), &mut packet.to_vec(), replies);
    if result.is_err() {
        assert!(
            states(worker) == before,
            "a rejected packet changed a player"
        );
        assert_eq!(replies.drain().count(), 0, "a rejected packet was answered");
    }
    result.is_ok()
}

fn check_journal(journal: &[Entry]) {
    let (mut latest, mut events) = (BTreeMap::new(), BTreeSet::new());
    for entry in journal {
        match *entry {
            Entry::Step {
                player,
                epoch,
                input: Some(input),
                ..
            } => {
                let before = latest.insert((player, epoch), input);
                assert!(
                    before < Some(input),
                    "an input was applied twice or out of order"
                );
            }
            Entry::Event { player, key } => {
                assert!(events.insert((player, key)), "an event was applied twice");
            }
            _ => {}
        }
    }
}

impl Target for PlayerServer {
    fn seeds() -> Vec<Vec<u8>> {
        Recording::new().player_server.seeds()
    }

    fn run(input: &[u8]) -> bool {
        let (mut worker, mut database) = (cluster::worker(), Database::new());
        worker.keep_journal();
        let mut peers: [_; SEATS.len()] =
            std::array::from_fn(|client| Peer::join(START, &mut worker, client, 0));
        let (mut replies, mut last) = (Packets::default(), Vec::new());
        for step in steps(input) {
            let (now, client) = (step.now, step.peer % SEATS.len());
            let peer = &mut peers[client];
            match step.kind {
                Kind::Session => {
                    if let Ok(Uplink::Response(nonce)) = Uplink::read(step.payload)
                        && peer.challenges.contains(&(address(step.peer), nonce))
                    {
                        peer.proven.insert(address(step.peer));
                    }
                    last = keys::seal(&mut peer.channel, step.payload);
                    send(&mut worker, &step, &last, &mut replies);
                    peer.check_replies(last.len(), &mut replies);
                }
                Kind::Raw => assert!(!send(&mut worker, &step, step.payload, &mut replies)),
                Kind::Replay => {
                    let packet = keys::replay(&last, step.payload);
                    assert!(!send(&mut worker, &step, &packet, &mut replies));
                }
                Kind::Message => {
                    let message = ClientMessage::Game(step.payload.to_vec());
                    worker.handle_message(now, peer.channel.connection(), message);
                }
                Kind::Reconnect if peer.epoch + 1 < EPOCHS => {
                    *peer = Peer::join(now, &mut worker, client, peer.epoch + 1);
                }
                _ => {
                    worker.advance(now);
                    database.exchange(now, &mut [worker.router()], |_, _, _, _| {});
                    while worker.poll_output().is_some() {}
                }
            }
        }
        check_journal(worker.keep_journal());
        worker.counters().actions > 0 && peers.iter().all(|peer| !peer.proven.is_empty())
    }
}
