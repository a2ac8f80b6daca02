//! Which relay the view comes from: following tickets, changing over, and failing over.

use std::net::SocketAddr;
use std::time::Duration;

use myriad_proto::packet::{Header, Rejection, Secret};
use myriad_proto::snapshot::datagram::{Downlink, Handshake, KIND_HANDSHAKE, Report, random_from};
use myriad_proto::snapshot::{Origin, TileId};
use myriad_proto::ticket::{LIFETIME, Ticket, Wish};
use myriad_proto::{Aim, ConnectionId, Epoch, ServerId, Tick, WorldTime};

use super::ViewStatistics;
use super::connection::{Connection, REPORT_INTERVAL};
use super::sites::Sites;

/// The old relay is kept this long after the new one answers, while the new one fills the view.
const OVERLAP: Duration = Duration::from_millis(1000);

/// How long a dead relay is avoided.
const AVOIDANCE: Duration = Duration::from_secs(30);

/// The chunks of one packet.
pub(super) struct Snapshot<'a> {
    pub(super) tick: Tick,
    pub(super) origin: Origin,
    pub(super) chunks: &'a [u8],
}

#[derive(Debug)]
pub(super) struct Route {
    seed: Secret,
    seeds_used: u64,
    enabled: bool,
    newest_ticket: Option<(Epoch, WorldTime)>,
    ticket_arrived: WorldTime,
    current: Option<Connection>,
    /// The relay before, which serves until the current one has taken over.
    previous: Option<Connection>,
    /// Dead relays and when to try them again, the most recent first.
    avoided: [Option<(ServerId, WorldTime)>; 3],
    sites: Sites,
    budget_kilobits: u32,
    aim: Option<Aim>,
    turning: bool,
    /// The aim in the last report, and whether it was turning.
    reported_aim: (Aim, bool),
    /// Whether the last report went at its usual time. Only then may others be hurried, which
    /// bounds their rate.
    may_hurry: bool,
    /// Reports to bring forward, because the aim has settled somewhere that the relay does not know.
    hurried_reports: u8,
}

impl Route {
    pub(super) fn new(seed: Secret) -> Self {
        Self {
            seed,
            seeds_used: 0,
            enabled: true,
            newest_ticket: None,
            ticket_arrived: WorldTime(0),
            current: None,
            previous: None,
            avoided: [None; 3],
            sites: Sites::default(),
            budget_kilobits: u32::MAX / 1000,
            aim: None,
            turning: false,
            reported_aim: Default::default(),
            may_hurry: true,
            hurried_reports: 0,
        }
    }

    pub(super) fn wish(&self) -> Wish {
        Wish {
            view: self.enabled,
            site: self.sites.chosen(),
            avoid: self.avoided.map(|avoided| Some(avoided?.0)),
        }
    }

    pub(super) fn set_enabled(&mut self, enabled: bool) {
        self.enabled = enabled;
    }

    pub(super) fn set_budget(&mut self, bits_per_second: u32) {
        self.budget_kilobits = bits_per_second / 1000;
    }

    pub(super) fn set_aim(&mut self, aim: Aim) {
        let (before, (reported, was_turning)) = (self.aim.unwrap_or(aim), self.reported_aim);
        self.turning = Report::is_turning(reported, before, aim);
        let is_news = was_turning || !Report::is_settled(reported, aim);
        if Report::is_settled(before, aim) && is_news && std::mem::take(&mut self.may_hurry) {
            let is_lossy = self.relay_and_loss().is_some_and(|(_, loss)| loss > 0.01);
            self.hurried_reports = 1 + u8::from(is_lossy);
        }
        self.aim = Some(aim);
    }

    fn connections(&self) -> impl Iterator<Item = &Connection> {
        self.current.iter().chain(&self.previous)
    }

    pub(super) fn relay_and_loss(&self) -> Option<(ServerId, f32)> {
        let serving = self.connections().find(|link| link.established.is_some())?;
        Some((serving.relay, serving.loss()))
    }

    fn fresh_seed(&mut self) -> Secret {
        self.seeds_used += 1;
        self.seed.derive(&[&self.seeds_used.to_le_bytes()])
    }

    pub(super) fn is_news(&self, ticket: &Ticket) -> bool {
        self.enabled && Some((ticket.epoch, ticket.issued)) > self.newest_ticket
    }

    /// The ticket must be [news](Self::is_news).
    pub(super) fn handle_ticket(&mut self, now: WorldTime, mut ticket: Ticket) {
        self.newest_ticket = Some((ticket.epoch, ticket.issued));
        if now.since(std::mem::replace(&mut self.ticket_arrived, now)) >= LIFETIME {
            // Relays have dropped this viewer for want of tickets, which is no fault of theirs.
            (self.current, self.previous, self.avoided) = (None, None, [None; 3]);
        }
        for avoided in &mut self.avoided {
            avoided.take_if(|(_, until)| now >= *until);
        }
        self.sites.offer(now, std::mem::take(&mut ticket.probes));
        let is_named =
            |link: &Connection| (link.relay, link.address) == (ticket.relay, ticket.address);
        if self.previous.as_ref().is_some_and(is_named) {
            std::mem::swap(&mut self.current, &mut self.previous);
        }
        if let Some(current) = self.current.as_mut().filter(|link| is_named(link)) {
            return current.renew(ticket.sealed);
        }
        let seed = self.fresh_seed();
        let replaced = self.current.replace(Connection::new(now, ticket, &seed));
        if replaced
            .as_ref()
            .is_some_and(|link| link.established.is_some())
        {
            self.previous = replaced;
        }
    }

    pub(super) fn handle_packet<'a>(
        &mut self,
        now: WorldTime,
        packet: &'a mut [u8],
        stats: &mut ViewStatistics,
    ) -> Result<Option<Snapshot<'a>>, Rejection> {
        let header = Header::read(packet)?;
        let mut connections = self.current.iter_mut().chain(&mut self.previous);
        let connection = connections.find(|link| link.id == header.connection);
        if header.kind == KIND_HANDSHAKE {
            match (Handshake::read(packet)?, connection) {
                (Handshake::Pong, _) => self.sites.handle_pong(now, header.connection),
                (Handshake::Cookie(cookie), Some(link)) => link.handle_cookie(now, cookie),
                _ => return Err(Rejection::UnknownConnection),
            }
            return Ok(None);
        }
        let connection = connection.ok_or(Rejection::UnknownConnection)?;
        let is_new = connection.established.is_none();
        let opened = connection.open(now, packet)?;
        stats.connections += u64::from(is_new);
        Ok(match opened {
            (Downlink::Snapshot { tick, origin, .. }, chunks) => Some(Snapshot {
                tick,
                origin,
                chunks,
            }),
            _ => None,
        })
    }

    /// When the current connection next sends. A hurried report still keeps some distance from
    /// the one before.
    fn next_report(&self) -> Option<WorldTime> {
        let current = self.current.as_ref()?;
        let hurries = self.hurried_reports > 0 && current.established.is_some();
        Some(current.next_send - REPORT_INTERVAL * 4 / 5 * u32::from(hurries))
    }

    pub(super) fn next_deadline(&self) -> Option<WorldTime> {
        if self.sites.has_ping() || !self.enabled && self.connections().next().is_some() {
            return Some(WorldTime(0));
        }
        let previous = self.previous.as_ref().map(|link| link.next_send);
        previous.into_iter().chain(self.next_report()).min()
    }

    pub(super) fn poll_transmit(
        &mut self,
        now: WorldTime,
        packet: &mut [u8],
        repairs: impl FnOnce() -> Vec<(TileId, u32)>,
    ) -> Option<(SocketAddr, usize)> {
        if self.sites.has_ping() {
            let id = ConnectionId(u128::from_le_bytes(random_from(&self.fresh_seed(), &[])) as u64);
            return self
                .sites
                .ping(now, id)
                .zip(Handshake::Ping.write(id, packet));
        }
        let mut report = Report {
            budget_kilobits: self.budget_kilobits,
            aim: self.aim,
            turning: self.turning,
            ..Report::default()
        };
        while let Some(mut leaving) = self.take_leaving(now) {
            if leaving.established.is_some() {
                report.goodbye = true;
                return leaving.write(now, report, packet);
            }
        }
        if self.next_report().is_some_and(|due| now >= due) && self.check_current(now) {
            let current = self.current.as_mut()?;
            if current.established.is_some() {
                report.repairs = repairs();
                self.reported_aim = (self.aim.unwrap_or_default(), self.turning);
                self.may_hurry = self.hurried_reports == 0;
                self.hurried_reports = self.hurried_reports.saturating_sub(1);
            }
            return current.write(now, report, packet);
        }
        let previous = self
            .previous
            .as_mut()
            .filter(|link| now >= link.next_send)?;
        previous.write(now, report, packet)
    }

    fn take_leaving(&mut self, now: WorldTime) -> Option<Connection> {
        let established = self.current.as_ref().and_then(|link| link.established);
        let replaced = established.is_some_and(|since| now >= since + OVERLAP);
        let off = !self.enabled;
        let previous = self
            .previous
            .take_if(|link| off || replaced || link.is_dead());
        previous.or_else(|| self.current.take_if(|_| off))
    }

    /// Avoids the current relay if it has failed. Returns whether its connection is still there.
    fn check_current(&mut self, now: WorldTime) -> bool {
        let failed = |link: &&Connection| link.is_dead() || link.is_starved();
        if let Some(relay) = self.current.as_ref().filter(failed).map(|link| link.relay) {
            let is_listed =
                |avoided: &Option<(ServerId, _)>| avoided.is_none_or(|(id, _)| id == relay);
            let place = self.avoided.iter().position(is_listed).unwrap_or(2);
            self.avoided[..=place].rotate_right(1);
            self.avoided[0] = Some((relay, now + AVOIDANCE));
        }
        self.current.take_if(|link| link.is_dead());
        self.current.is_some()
    }
}
