use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use myriad_net::udp::{self, BindError, Options, Peer, Queue};
use myriad_proto::ConnectionId;
use myriad_proto::packet::Header;

pub(crate) const PATIENCE: Duration = Duration::from_secs(5);

fn bind(address: &str, workers: usize) -> udp::Listener {
    let mut options = Options::new(address.parse().unwrap());
    options.workers = workers;
    udp::bind(&options).unwrap()
}

pub(crate) fn client_of(server: SocketAddr) -> UdpSocket {
    let client = UdpSocket::bind(myriad_net::quic::local_address_for(server)).unwrap();
    client.connect(server).unwrap();
    client.set_read_timeout(Some(PATIENCE)).unwrap();
    client
}

pub(crate) fn recv(client: &UdpSocket) -> Vec<u8> {
    let mut buffer = [0; 2000];
    let bytes = client.recv(&mut buffer).unwrap();
    buffer[..bytes].to_vec()
}

/// The next packets, at least one.
pub(crate) fn receive(queue: &mut Queue) -> Vec<(Vec<u8>, Peer)> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        queue.inbox.wait(PATIENCE);
        let batch = queue.inbox.receive();
        if batch.len() > 0 {
            return batch.map(|(bytes, from)| (bytes.to_vec(), *from)).collect();
        }
    }
    panic!("nothing arrived");
}

pub(crate) fn send(queue: &mut Queue, packet: &[u8], to: &Peer) {
    queue.outbox.buffer()[..packet.len()].copy_from_slice(packet);
    queue.outbox.send(packet.len(), to);
}

pub(crate) fn packet(connection: u64, bytes: usize) -> Vec<u8> {
    let mut packet: Vec<u8> = (0..bytes).map(|index| (index * 37 + bytes) as u8).collect();
    let header = Header {
        kind: 0,
        connection: ConnectionId(connection),
        sequence: 1,
    };
    header.write(&mut packet);
    packet
}

/// Sends a packet from `client`, and checks that it arrives and that its echo comes back.
pub(crate) fn round_trip(queue: &mut Queue, client: &UdpSocket, packet: &[u8]) {
    client.send(packet).unwrap();
    let (arrived, from) = receive(queue).remove(0);
    assert_eq!(arrived, packet);
    assert_eq!(from.address, client.local_addr().unwrap());
    send(queue, packet, &from);
    queue.outbox.flush();
    assert_eq!(recv(client), packet);
}

#[test]
fn a_reply_comes_from_the_address_that_was_asked_in_either_family() {
    for (bound, asked) in [
        ("127.0.0.1:0", "127.0.0.1"),
        ("[::1]:0", "::1"),
        ("0.0.0.0:0", "127.0.0.9"),
        ("[::]:0", "127.0.0.9"),
        ("[::]:0", "::1"),
    ] {
        let mut listener = bind(bound, 1);
        let client = client_of(SocketAddr::new(
            asked.parse().unwrap(),
            listener.address.port(),
        ));
        round_trip(&mut listener.queues[0], &client, &packet(1, 1200));
    }
}

#[test]
fn packets_keep_their_sizes_and_order_through_runs_and_flushes() {
    let mut listener = bind("127.0.0.1:0", 1);
    let queue = &mut listener.queues[0];
    let clients = [(); 2].map(|()| client_of(listener.address));
    let sizes = [1200; 58].into_iter().chain([70, 70, 30, 70, 90, 20]);
    let packets: Vec<_> = (0..)
        .zip(sizes)
        .map(|(id, size)| packet(id, size))
        .collect();
    for client in &clients {
        let to = client.local_addr().unwrap().into();
        packets.iter().for_each(|packet| send(queue, packet, &to));
    }
    queue.outbox.flush();
    for client in &clients {
        for packet in &packets {
            assert_eq!(&recv(client), packet);
        }
    }
    assert_eq!(queue.outbox.counters().sent, 128);
}

#[test]
fn a_connection_reaches_its_own_worker_from_any_port() {
    let mut listener = bind("127.0.0.1:0", 3);
    for id in (1..40u64).map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15)) {
        let queue = &mut listener.queues[udp::worker_of(ConnectionId(id), 3)];
        round_trip(queue, &client_of(listener.address), &packet(id, 40));
    }
}

#[test]
fn a_second_server_cannot_share_the_port() {
    let listener = bind("127.0.0.1:0", 2);
    let mut options = Options::new(listener.address);
    options.workers = 2;
    assert!(matches!(udp::bind(&options), Err(BindError::Socket { .. })));
}

#[test]
fn dead_and_unsendable_peers_cost_the_others_nothing() {
    let mut listener = bind("127.0.0.1:0", 1);
    let queue = &mut listener.queues[0];
    let dead = client_of(listener.address).local_addr().unwrap();
    let client = client_of(listener.address);
    for _ in 0..3 {
        send(queue, b"answered by ICMP", &dead.into());
        send(queue, b"port zero", &SocketAddr::new(dead.ip(), 0).into());
        round_trip(queue, &client, &packet(1, 40));
    }
    let counters = queue.outbox.counters();
    assert_eq!((counters.sent, counters.dropped), (6, 3));
}

#[test]
fn an_oversized_packet_never_passes_for_a_whole_one() {
    let mut listener = bind("127.0.0.1:0", 1);
    client_of(listener.address).send(&packet(1, 9000)).unwrap();
    assert!(Header::read(&receive(&mut listener.queues[0])[0].0).is_err());
}

#[test]
fn a_wake_ends_the_wait_whether_it_comes_before_or_during_it() {
    let mut listener = bind("127.0.0.1:0", 1);
    let inbox = &mut listener.queues[0].inbox;
    let (waker, start) = (inbox.waker(), Instant::now());
    waker.wake();
    inbox.wait(PATIENCE);
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(20));
        waker.wake();
    });
    inbox.wait(PATIENCE);
    assert!((Duration::from_millis(20)..PATIENCE).contains(&start.elapsed()));
}
