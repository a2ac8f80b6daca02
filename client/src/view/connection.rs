//! The connection to one relay: its handshake, its reports, and whether it is alive.

use std::net::SocketAddr;
use std::time::Duration;

use myriad_proto::packet::{Channel, FIRST_SEQUENCE, Rejection, Secret, Side};
use myriad_proto::snapshot::datagram::{Downlink, Handshake, Random, Report, agree, random_from};
use myriad_proto::ticket::Ticket;
use myriad_proto::{ConnectionId, ServerId, WorldTime};

/// The time between reports, and between hellos.
pub(super) const REPORT_INTERVAL: Duration = Duration::from_millis(100);

/// A relay is dead once this many reports in a row have gone without a packet from it. Counting
/// them, and not time, keeps a client's own stall from being blamed on the relay.
const DEAD_AFTER_REPORTS: u32 = 7;

/// The same for hellos, whose first answer takes a round trip that is not yet known.
const DEAD_AFTER_HELLOS: u32 = 10;

/// A relay has lost the source of the viewer's cell once it has been idle for this many reports.
const STARVED_AFTER_REPORTS: u32 = 30;

/// A relay counts as idle for this many reports after saying so, since some of its words are lost.
const IDLE_REPORTS: u32 = 6;

/// The loss estimate covers about this many reports.
const LOSS_MEMORY: f32 = 12.0;

#[derive(Debug)]
pub(super) struct Connection {
    pub(super) id: ConnectionId,
    pub(super) relay: ServerId,
    pub(super) address: SocketAddr,
    /// The ticket that the handshake is bound to.
    ticket: Ticket,
    random: Random,
    keys: Option<(Channel, (Random, Random))>,
    /// When the first sealed packet came.
    pub(super) established: Option<WorldTime>,
    /// A newer ticket, and how many more reports should carry it.
    renewal: (Vec<u8>, u8),
    path_token: Option<u64>,
    /// The relay's clock in its newest packet, and when that came.
    echo: Option<(u16, WorldTime)>,
    pub(super) next_send: WorldTime,
    unanswered: u32,
    /// How many more reports the relay counts as idle for, and how many it has been.
    idle: (u32, u32),
    newest_sequence: u64,
    /// Fading counts of the packets that the relay sent, and of those that came.
    expected: f32,
    received: f32,
}

impl Connection {
    /// `seed` must be this connection's alone.
    pub(super) fn new(now: WorldTime, ticket: Ticket, seed: &Secret) -> Self {
        Self {
            id: ConnectionId(u128::from_le_bytes(random_from(seed, &[b"id"])) as u64),
            relay: ticket.relay,
            address: ticket.address,
            ticket,
            random: random_from(seed, &[b"random"]),
            keys: None,
            established: None,
            renewal: (Vec::new(), 0),
            path_token: None,
            echo: None,
            next_send: now,
            unanswered: 0,
            idle: (0, 0),
            newest_sequence: FIRST_SEQUENCE - 1,
            expected: 0.0,
            received: 0.0,
        }
    }

    pub(super) fn is_dead(&self) -> bool {
        match self.established {
            Some(_) => self.unanswered >= DEAD_AFTER_REPORTS,
            None => self.unanswered >= DEAD_AFTER_HELLOS,
        }
    }

    pub(super) const fn is_starved(&self) -> bool {
        self.idle.1 >= STARVED_AFTER_REPORTS
    }

    pub(super) fn loss(&self) -> f32 {
        ((self.expected - self.received) / self.expected.max(20.0)).clamp(0.0, 1.0)
    }

    pub(super) fn renew(&mut self, sealed: Vec<u8>) {
        self.renewal = (sealed, if self.loss() > 0.01 { 2 } else { 1 });
    }

    /// Only the first cookie counts: going back to earlier keys would repeat their nonces.
    pub(super) fn handle_cookie(&mut self, now: WorldTime, cookie: Random) {
        if self.keys.is_none() {
            let (secret, proof) = agree(&self.ticket.secret, &self.random, &cookie);
            let channel = Channel::new(self.id, &secret, Side::Client);
            (self.keys, self.next_send) = (Some((channel, (cookie, proof))), now);
            self.unanswered = 0;
        }
    }

    /// Opens a sealed packet, and returns its start and the rest.
    pub(super) fn open<'a>(
        &mut self,
        now: WorldTime,
        packet: &'a mut [u8],
    ) -> Result<(Downlink, &'a [u8]), Rejection> {
        let (channel, _) = self.keys.as_mut().ok_or(Rejection::Forged)?;
        let opened = channel.open(packet)?;
        let (downlink, rest) = Downlink::read(opened.body)?;
        if self.established.is_none() {
            (self.established, self.next_send) = (Some(now), now);
        }
        self.unanswered = 0;
        self.received += 1.0;
        match downlink {
            Downlink::Challenge(token) => {
                // What went to the old address says nothing of the new path.
                (self.path_token, self.next_send) = (Some(token), now);
                (self.newest_sequence, self.echo) = (opened.sequence - 1, None);
            }
            Downlink::Snapshot { clock_ms, .. } | Downlink::Idle { clock_ms } => {
                if opened.is_newest {
                    self.echo = Some((clock_ms, now));
                }
                if self.path_token.take().is_some() && opened.is_newest {
                    self.newest_sequence = opened.sequence - 1;
                }
            }
        }
        if matches!(downlink, Downlink::Idle { .. }) {
            self.idle.0 = IDLE_REPORTS;
        }
        self.expected += opened.sequence.saturating_sub(self.newest_sequence) as f32;
        self.newest_sequence = self.newest_sequence.max(opened.sequence);
        Ok((downlink, rest))
    }

    /// Writes a hello, or once the relay has answered, `report` with this connection's part added.
    pub(super) fn write(
        &mut self,
        now: WorldTime,
        report: Report,
        packet: &mut [u8],
    ) -> Option<(SocketAddr, usize)> {
        self.next_send = now + REPORT_INTERVAL;
        self.unanswered += 1;
        self.idle = match self.idle {
            (0, _) => (0, 0),
            (left, reports) => (left - 1, reports + 1),
        };
        let loss = (self.loss() * 256.0) as u8;
        let bytes = match &mut self.keys {
            Some((channel, _)) if self.established.is_some() => {
                let (sealed, sends_left) = &mut self.renewal;
                let held_ms = |arrived| now.since(arrived).as_millis() as u16;
                let report = Report {
                    echo_ms: (self.echo).map(|(clock, at)| clock.wrapping_add(held_ms(at))),
                    loss,
                    path_token: self.path_token,
                    ticket: if *sends_left > 0 { sealed } else { &[] },
                    ..report
                };
                let body_bytes = report.write(Channel::body_of(packet))?;
                *sends_left = sends_left.saturating_sub(1);
                self.expected -= self.expected / LOSS_MEMORY;
                self.received -= self.received / LOSS_MEMORY;
                channel.seal(packet, body_bytes)
            }
            keys => Handshake::Hello {
                random: self.random,
                answer: keys.as_ref().map(|(_, answer)| *answer),
                ticket: &self.ticket.sealed,
            }
            .write(self.id, packet)?,
        };
        Some((self.address, bytes))
    }
}
