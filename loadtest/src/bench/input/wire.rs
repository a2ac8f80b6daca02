//! The load's end of the veth pair. It uses AF_XDP, so that one CPU can outrun any of the servers.

use std::fmt::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use anyhow::Result;
use myriad_net::testbed::Testbed;
use myriad_net::udp::{self, Filter, Peer, Queue, XdpOptions};
use myriad_proto::limits::MAX_PACKET_BYTES;
use myriad_proto::packet::{Header, KIND_SEALED, VERSION};
use myriad_proto::{ConnectionId, WorldTime};
use rustc_hash::FxHashMap;

use super::round::Load;

/// Bots take turns at these, behind a router. With one address, the server could merge its replies.
const ADDRESSES: u8 = 250;

/// Lets the world server, which shares this CPU, run between bursts.
const PAUSE: Duration = Duration::from_micros(50);

/// What has crossed the wire.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Traffic {
    pub(super) requests: u64,
    pub(super) request_bytes: u64,
    pub(super) replies: u64,
    pub(super) reply_bytes: u64,
    pub(super) junk: u64,
    /// Inputs that the server has done its work for.
    pub(super) inputs: u64,
}

/// Those who send over the wire, numbered from zero.
pub(super) trait Senders {
    /// Plays a frame that was due at `now`. The wire then takes its packets.
    fn frame(&mut self, index: usize, now: WorldTime, is_playing: bool);
    fn poll_packet(
        &mut self,
        index: usize,
        now: WorldTime,
        packet: &mut [u8; MAX_PACKET_BYTES],
    ) -> Option<usize>;
    fn take_reply(&mut self, index: usize, now: WorldTime, packet: &[u8]);
}

/// The load's own clock.
#[derive(Clone, Copy)]
pub(super) struct Clock(Instant);

impl Clock {
    pub(super) fn now(self) -> WorldTime {
        WorldTime::from_millis(1000) + self.0.elapsed()
    }
}

pub(super) struct Wire {
    queue: Queue,
    filter: Filter,
    routes: Vec<Peer>,
    load: Load,
    connections: Vec<ConnectionId>,
    senders: FxHashMap<ConnectionId, usize>,
    pub(super) clock: Clock,
    /// When the first frame was due, and how many have been played.
    schedule: Option<(WorldTime, u64)>,
    pub(super) traffic: Traffic,
}

impl Wire {
    /// Call it from inside the clients' namespace.
    pub(super) fn open(testbed: &Testbed, server_port: u16, load: Load) -> Result<Self> {
        let link = &testbed.links[0];
        let addresses = (1..=ADDRESSES).map(|host| Ipv4Addr::new(10, 78, 0, host));
        let mut script = String::new();
        addresses
            .clone()
            .try_for_each(|address| writeln!(script, "address add {address}/32 dev lo"))?;
        testbed.clients.ip(&script)?;
        testbed
            .servers
            .ip(&format!("route add 10.78.0.0/24 via {}", link.client.v4))?;

        let mut xdp = XdpOptions::new(&link.client.interface);
        (xdp.max_connections, xdp.burst_packets) = (load.players, u32::MAX >> 8);
        let mut options = udp::Options::new(SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0)));
        options.xdp = Some(xdp);
        let mut listener = udp::bind(&options)?;
        Ok(Self {
            queue: listener.queues.remove(0),
            filter: listener.filter.expect("XDP was asked for"),
            routes: addresses
                .map(|address| link.route_to_server(address, server_port))
                .collect(),
            load,
            connections: Vec::new(),
            senders: FxHashMap::default(),
            clock: Clock(Instant::now()),
            schedule: None,
            traffic: Traffic::default(),
        })
    }

    /// Adds the next sender.
    pub(super) fn add(&mut self, connection: ConnectionId) -> Result<()> {
        self.senders.insert(connection, self.connections.len());
        self.connections.push(connection);
        Ok(self.filter.admit(connection)?)
    }

    /// Plays every sender's frames, evenly staggered, for a while.
    pub(super) fn run(&mut self, senders: &mut impl Senders, duration: Duration, is_playing: bool) {
        let end = self.clock.now() + duration;
        let (start, mut frames) = self.schedule.unwrap_or((self.clock.now(), 0));
        let per_second = u64::from(self.load.players * self.load.hz);
        while self.clock.now() < end {
            let now = self.clock.now();
            let batch = self.queue.inbox.receive();
            let mut is_busy = batch.len() >= udp::MAX_BATCH;
            for (packet, _) in batch {
                let sender = Header::read(packet)
                    .ok()
                    .and_then(|header| self.senders.get(&header.connection));
                sender
                    .into_iter()
                    .for_each(|&index| senders.take_reply(index, now, packet));
                self.traffic.replies += 1;
                self.traffic.reply_bytes += packet.len() as u64;
            }
            for turn in 0.. {
                let due = start + Duration::from_micros(frames * 1_000_000 / per_second);
                // Catching up after a stall at any speed would overrun the veth's short ring.
                if due > now || turn == udp::MAX_BATCH as u32 / (2 + self.load.junk_per_input) {
                    is_busy |= due <= now && self.load.junk_per_input > 0;
                    break;
                }
                self.play(
                    senders,
                    (frames % u64::from(self.load.players)) as usize,
                    due,
                    is_playing,
                );
                frames += 1;
            }
            self.queue.outbox.flush();
            if !is_busy {
                std::thread::sleep(PAUSE);
            }
        }
        self.schedule = Some((start, frames));
    }

    fn play(&mut self, senders: &mut impl Senders, index: usize, due: WorldTime, is_playing: bool) {
        senders.frame(index, due, is_playing);
        while let Some(bytes) = senders.poll_packet(index, due, self.queue.outbox.buffer()) {
            self.queue
                .outbox
                .send(bytes, &self.routes[index % self.routes.len()]);
            self.traffic.requests += 1;
            self.traffic.request_bytes += bytes as u64;
        }
        (0..self.load.junk_per_input).for_each(|_| self.send_junk());
    }

    /// In turn: another protocol's bytes, an unknown id, and the first player's id from elsewhere.
    fn send_junk(&mut self) {
        const BYTES: usize = 100;
        let count = self.traffic.junk;
        let stranger = ConnectionId(count.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let connection = if count % 3 == 2 {
            self.connections[0]
        } else {
            stranger
        };
        let packet = self.queue.outbox.buffer();
        Header {
            kind: KIND_SEALED,
            connection,
            sequence: count as u32,
        }
        .write(packet);
        if count.is_multiple_of(3) {
            packet[0] = !VERSION;
        }
        self.queue.outbox.send(
            BYTES,
            &self.routes[1 + count as usize % (self.routes.len() - 1)],
        );
        self.traffic.junk += 1;
    }
}

/// Sends one packet of a fixed size in each frame.
pub(super) struct Pings {
    pub(super) bytes: usize,
    pub(super) is_due: bool,
}

impl Senders for Pings {
    fn frame(&mut self, _: usize, _: WorldTime, is_playing: bool) {
        self.is_due = is_playing;
    }

    fn poll_packet(
        &mut self,
        index: usize,
        _: WorldTime,
        packet: &mut [u8; MAX_PACKET_BYTES],
    ) -> Option<usize> {
        Header {
            kind: KIND_SEALED,
            connection: ConnectionId(index as u64),
            sequence: 0,
        }
        .write(packet);
        std::mem::take(&mut self.is_due).then_some(self.bytes)
    }

    fn take_reply(&mut self, _: usize, _: WorldTime, _: &[u8]) {}
}
