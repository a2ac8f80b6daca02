//! The benchmark's viewers. Each shakes hands, forwards tickets, reports and opens every packet as
//! a client does. Only the first decodes, since one machine cannot decode for a thousand.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use myriad_client::view::View;
use myriad_net::udp::{self, Listener, Outbox, Peer};
use myriad_net::world_time;
use myriad_proto::fields::Fields;
use myriad_proto::packet::{Channel, Header, Secret, Side};
use myriad_proto::snapshot::datagram::{
    Downlink, Handshake, KIND_HANDSHAKE, Random, Report, agree,
};
use myriad_proto::ticket::{Holder, Issuer, RelayEntry, SiteId, Ticket, Viewer, Wish};
use myriad_proto::{Aim, ConnectionId, EntityId, Epoch, ServerId, Tick, WorldTime};

use super::{LOOPBACK, PLAYERS, Plan};
use crate::puppets::{Shallow, spread};

/// Viewers share this many sockets, whose buffers together hold several ticks of packets.
const SOCKETS: usize = 64;

const REPORT_INTERVAL: Duration = Duration::from_millis(100);

/// The viewers' frame time, by which an aim is judged to have settled.
const FRAME: Duration = Duration::from_millis(10);

/// Viewers join over this long.
const JOINING: Duration = Duration::from_secs(2);

/// Sockets are polled, so that neither the relay nor the baseline pays to wake a reader.
const POLL_INTERVAL: Duration = Duration::from_millis(1);

const RANDOM: Random = [0; 16];

/// Totals over all viewers.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Heard {
    pub(super) packets: u64,
    pub(super) ticks: u64,
    pub(super) players_in_view: usize,
}

/// A viewer that does not decode. Its connection id is its number.
#[derive(Default)]
struct Seat {
    holder: Holder,
    ticket: Option<Ticket>,
    keys: Option<(Channel, (Random, Random))>,
    echo: Option<(u16, WorldTime)>,
    newest: Tick,
    reported_aim: Aim,
    next_report: WorldTime,
}

pub(super) struct Audience<'a> {
    plan: Plan<'a>,
    issuer: Issuer,
    relay: Peer,
    sockets: Vec<Listener>,
    /// The first seat's is `view`.
    seats: Vec<Seat>,
    view: View,
    heard: Heard,
    published: Arc<Mutex<Heard>>,
}

impl<'a> Audience<'a> {
    pub(super) fn new(plan: Plan<'a>, address: SocketAddr, viewers: usize) -> io::Result<Self> {
        let (id, site, now) = (ServerId(0), SiteId(0), world_time());
        let bind = |_| udp::bind(&udp::Options::new(LOOPBACK)).map_err(io::Error::other);
        let seat = |index| Seat {
            next_report: now + JOINING.mul_f64(index as f64 / viewers as f64),
            ..Seat::default()
        };
        let schema = Shallow::schema().expect("its ids rise");
        Ok(Self {
            plan,
            issuer: Issuer::new(
                &myriad_net::tls::Credentials::DEVELOPMENT_SECRET,
                *plan.tiling.grid(),
                &[RelayEntry { id, site, address }],
            ),
            relay: address.into(),
            sockets: (0..SOCKETS).map(bind).collect::<Result<_, _>>()?,
            seats: (0..viewers).map(seat).collect(),
            view: View::new(plan.tiling, schema, Secret([0; 32])),
            heard: Heard::default(),
            published: Arc::default(),
        })
    }

    pub(super) fn addresses(&self) -> Vec<SocketAddr> {
        self.sockets.iter().map(|socket| socket.address).collect()
    }

    pub(super) fn heard(&self) -> Arc<Mutex<Heard>> {
        self.published.clone()
    }

    pub(super) fn run(mut self) {
        while !self.plan.done.load(Ordering::Relaxed) {
            self.receive();
            let now = world_time();
            for index in 0..self.seats.len() {
                if now >= self.seats[index].next_report {
                    self.report(now, index);
                }
            }
            let outbox = &mut self.sockets[0].queues[0].outbox;
            while let Some((_, bytes)) = self.view.poll_transmit(now, outbox.buffer()) {
                outbox.send(bytes, &self.relay);
            }
            self.sockets
                .iter_mut()
                .for_each(|socket| socket.queues[0].outbox.flush());
            *self.published.lock().expect("no holder panics") = self.heard;
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    fn receive(&mut self) {
        for socket in &mut self.sockets {
            let (now, mut count) = (world_time(), udp::MAX_BATCH);
            while std::mem::take(&mut count) == udp::MAX_BATCH {
                for (packet, from) in socket.queues[0].inbox.receive() {
                    count += 1;
                    let Ok(header) = Header::read(packet) else {
                        continue;
                    };
                    match self.seats.get_mut(header.connection.0 as usize) {
                        Some(seat) => seat.hear(now, header, packet, &mut self.heard),
                        None => self.view.handle_packet(now, from.address, packet),
                    }
                }
            }
        }
    }

    fn report(&mut self, now: WorldTime, index: usize) {
        let (
            Plan {
                trace,
                tiling,
                began,
                ..
            },
            seat,
        ) = (self.plan, &mut self.seats[index]);
        seat.next_report = (seat.next_report + REPORT_INTERVAL).max(now);
        let copy = (index % PLAYERS) as u64;
        let pose = spread(trace, tiling.grid(), copy, began.elapsed());
        let viewer = Viewer {
            group: None,
            player: EntityId(index as u64),
            epoch: Epoch(1),
            position: pose.position,
            velocity: trace.motion(copy, began.elapsed()).velocity,
            wish: Wish {
                view: true,
                ..Wish::default()
            },
        };
        let ticket = self.issuer.issue(now, &viewer, &mut seat.holder);
        if index == 0 {
            ticket.inspect(|ticket| self.view.handle_ticket(now, ticket));
            self.view.set_aim(pose.aim);
            self.view.advance(now);
            self.heard.players_in_view = self.view.players_updated(now);
            return;
        }
        let frame_before = trace
            .motion(copy, began.elapsed().saturating_sub(FRAME))
            .aim;
        let reported = std::mem::replace(&mut seat.reported_aim, pose.aim);
        let turning = Report::is_turning(reported, frame_before, pose.aim);
        let ticket = ticket.and_then(|ticket| Ticket::read(&ticket).ok());
        let outbox = &mut self.sockets[index % SOCKETS].queues[0].outbox;
        if let Some(bytes) = seat.write(now, (ConnectionId(index as u64), turning), ticket, outbox)
        {
            outbox.send(bytes, &self.relay);
        }
    }
}

impl Seat {
    fn hear(&mut self, now: WorldTime, header: Header, packet: &mut [u8], heard: &mut Heard) {
        if header.kind == KIND_HANDSHAKE {
            if let (Ok(Handshake::Cookie(cookie)), Some(ticket)) =
                (Handshake::read(packet), &self.ticket)
            {
                let (secret, proof) = agree(&ticket.secret, &RANDOM, &cookie);
                let channel = Channel::new(header.connection, &secret, Side::Client);
                self.keys.get_or_insert((channel, (cookie, proof)));
            }
            return;
        }
        let opened = self
            .keys
            .as_mut()
            .and_then(|(channel, _)| channel.open(packet).ok());
        match opened.map(|opened| Downlink::read(opened.body)) {
            Some(Ok((Downlink::Snapshot { clock_ms, tick, .. }, _))) => {
                self.echo = Some((clock_ms, now));
                heard.ticks += u64::from(std::mem::replace(&mut self.newest, tick) != tick);
                heard.packets += 1;
            }
            Some(Ok((Downlink::Idle { clock_ms }, _))) => self.echo = Some((clock_ms, now)),
            _ => {}
        }
    }

    fn write(
        &mut self,
        now: WorldTime,
        (id, turning): (ConnectionId, bool),
        fresh: Option<Ticket>,
        outbox: &mut Outbox,
    ) -> Option<usize> {
        let packet = outbox.buffer();
        let (Some((channel, _)), Some((clock_ms, arrived))) = (&mut self.keys, self.echo) else {
            self.ticket = self.ticket.take().or(fresh);
            let hello = Handshake::Hello {
                random: RANDOM,
                answer: self.keys.as_ref().map(|(_, answer)| *answer),
                ticket: &self.ticket.as_ref()?.sealed,
            };
            return hello.write(id, packet);
        };
        let report = Report {
            echo_ms: Some(clock_ms.wrapping_add(now.since(arrived).as_millis() as u16)),
            budget_kilobits: u32::MAX,
            aim: Some(self.reported_aim),
            turning,
            ticket: fresh.as_ref().map_or(&[], |ticket| &ticket.sealed),
            ..Report::default()
        };
        let body_bytes = report.write(Channel::body_of(packet))?;
        Some(channel.seal(packet, body_bytes))
    }
}
