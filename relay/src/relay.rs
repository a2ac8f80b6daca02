//! The relay's core.

mod bulletins;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use myriad_proto::packet::{Channel, Header, Rejection, Secret, Side};
use myriad_proto::snapshot::Tiling;
use myriad_proto::snapshot::datagram::{Downlink, Handshake, KIND_HANDSHAKE, Report};
use myriad_proto::snapshot::link::{
    BulletinsHeader, FrameHeader, Interest, LinkError, LinkId, Publisher, Record,
};
use myriad_proto::ticket::Claims;
use myriad_proto::{CellId, ConnectionId, EntityId, ServerId, Visibility, WorldTime};
use rustc_hash::FxHashMap;
use slab::Slab;

use crate::admission::{Admission, Denial, Verdict};
use crate::audiences::{Audiences, Listener};
use crate::selection::Round;
use crate::viewer::{Catalogue, Viewer, clock_ms};
use crate::{Address, Counters, Outlet, Refusal};

/// How often expired viewers are dropped, and those with nothing to see are told so.
const UPKEEP_INTERVAL: Duration = Duration::from_millis(100);

const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

/// What a [`Relay`] is made from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RelayConfig {
    /// The id that its tickets name.
    pub id: ServerId,
    /// What player servers seal tickets with.
    pub ticket_key: Secret,
    /// Randomness that is new at each start.
    pub boot: Secret,
    /// The same as its sources' and its clients'.
    pub tiling: Tiling,
    /// The most viewers at once.
    pub max_viewers: usize,
    /// What the level hides, made for this tiling. It counts only if the settings ask for fog of war.
    pub visibility: Arc<Visibility>,
}

impl RelayConfig {
    /// The default for [`RelayConfig::max_viewers`].
    pub const MAX_VIEWERS: usize = 20_000;

    /// A relay with the default limit, from which the level hides nothing.
    pub fn new(id: ServerId, ticket_key: Secret, boot: Secret, tiling: Tiling) -> Self {
        Self {
            id,
            ticket_key,
            boot,
            tiling,
            max_viewers: Self::MAX_VIEWERS,
            visibility: Arc::default(),
        }
    }
}

/// A relay without I/O. Frames come from sources; packets go to viewers, and frames to child relays.
#[derive(Debug)]
pub struct Relay<A = SocketAddr> {
    admission: Admission,
    catalogue: Catalogue,
    audiences: Audiences,
    children: Publisher,
    viewers: Slab<Viewer<A>>,
    /// Clients choose their ids, so this table's hash is keyed. It is never iterated.
    by_connection: std::collections::HashMap<ConnectionId, usize>,
    by_player: FxHashMap<EntityId, usize>,
    max_viewers: usize,
    next_upkeep: WorldTime,
    next_sweep: WorldTime,
    counters: Counters,
}

impl<A: Address> Relay<A> {
    /// A relay with no sources and no viewers.
    pub fn new(config: RelayConfig) -> Self {
        Self {
            admission: Admission::new(config.id, &config.ticket_key, config.boot),
            catalogue: Catalogue::new(config.tiling, config.visibility),
            audiences: Audiences::default(),
            children: Publisher::new(config.tiling),
            viewers: Slab::new(),
            by_connection: Default::default(),
            by_player: FxHashMap::default(),
            max_viewers: config.max_viewers,
            next_upkeep: WorldTime(0),
            next_sweep: WorldTime(0),
            counters: Counters::default(),
        }
    }

    /// Accepts tickets under any of these keys, and no other. Viewers stay connected.
    pub fn set_ticket_keys(&mut self, keys: &[Secret]) {
        self.admission.set_ticket_keys(keys);
    }

    /// The totals so far.
    pub const fn counters(&self) -> &Counters {
        &self.counters
    }

    /// How many clients are connected.
    pub fn viewers(&self) -> usize {
        self.viewers.len()
    }

    /// How many tiles it takes from its sources.
    pub fn tiles(&self) -> usize {
        self.catalogue.streams.len()
    }

    /// Takes `cells`, and no others, from a link to a world server or a parent relay. Call it again
    /// when cells move: a cell is taken from the link that was last given it.
    pub fn connect_source(&mut self, link: LinkId, cells: impl IntoIterator<Item = CellId>) {
        let Catalogue {
            sources, streams, ..
        } = &mut self.catalogue;
        sources.connect(link, cells, streams.tiles(), self.audiences.all());
    }

    /// Forgets a source. Its tiles are asked of the next link that is given their cells.
    pub fn disconnect_source(&mut self, link: LinkId) {
        self.catalogue.sources.disconnect(link);
    }

    /// The next message for a source.
    pub fn poll_subscriptions(&mut self) -> Option<(LinkId, Vec<u8>)> {
        self.catalogue.sources.poll_request()
    }

    /// Takes a message from a source. Children get their part at once, and viewers theirs in the
    /// next [`Relay::advance`] that ends a round.
    pub fn handle_frame(
        &mut self,
        now: WorldTime,
        link: LinkId,
        message: &[u8],
    ) -> Result<(), LinkError> {
        self.counters.source_bytes += message.len() as u64;
        if message.first() == Some(&BulletinsHeader::TAG) {
            return self.handle_bulletins(now, link, message);
        }
        let Catalogue {
            sources, streams, ..
        } = &mut self.catalogue;
        let (frame, mut records) = FrameHeader::read(message)?;
        let Some(author) = sources.accept(now, link, frame) else {
            self.counters.stale_frames += 1;
            return Ok(());
        };
        self.children.begin(frame, |tile, out| {
            let keyframe = streams.keyframe(streams.find(tile)?);
            out.extend_from_slice(&keyframe.full);
            keyframe.tick
        });
        let mut outcome = Ok(());
        while outcome.is_ok() && !records.is_empty() {
            outcome = Record::read(&mut records).map(|record| {
                if let Some(record) = streams.take_in((author, frame), record)
                    && !self.children.is_empty()
                {
                    self.children.publish(frame, &record);
                }
            });
        }
        self.children.finish(frame);
        outcome
    }

    /// Takes a message from a child relay, whose first message opens its link.
    pub fn handle_child(&mut self, link: LinkId, message: &[u8]) -> Result<(), LinkError> {
        let changes = self.children.handle_message(link, message)?;
        self.follow_children(changes);
        Ok(())
    }

    /// Forgets a child relay.
    pub fn disconnect_child(&mut self, link: LinkId) {
        let changes = self.children.close(link);
        self.follow_children(changes);
    }

    /// The next message for a child relay.
    pub fn poll_child_frame(&mut self) -> Option<(LinkId, Bytes)> {
        self.children.poll_message()
    }

    fn follow_children(&mut self, changes: Vec<Interest>) {
        let Catalogue {
            sources, streams, ..
        } = &mut self.catalogue;
        for change in changes {
            match change {
                Interest::Gained(tile) => {
                    let stream = streams.open(tile, sources);
                    streams.hold(stream);
                }
                Interest::Lost(tile) => {
                    let stream = streams.open(tile, sources);
                    streams.release(stream);
                }
                Interest::Heard(whom) => self.audiences.join(whom, Listener::Children, sources),
                Interest::Unheard(whom) => self.audiences.leave(whom, Listener::Children, sources),
            }
        }
    }

    /// When [`Relay::advance`] next has work.
    pub fn next_deadline(&self) -> WorldTime {
        let round = self.catalogue.sources.due();
        round.map_or(self.next_upkeep, |due| due.min(self.next_upkeep))
    }

    /// Serves every viewer if a round has ended, and runs the timers.
    pub fn advance(&mut self, now: WorldTime, outlet: &mut impl Outlet<A>) {
        if let Some(tick) = self.catalogue.sources.end_round(now) {
            self.catalogue.streams.begin_round();
            let streams = &self.catalogue.streams;
            // A viewer has left the cache since its last round. The one after next is fetched, and
            // then the lists that it points to.
            for index in 0..self.viewers.capacity() {
                self.viewers
                    .get(index + 2)
                    .inspect(|later| myriad_net::prefetch(*later));
                self.viewers
                    .get(index + 1)
                    .inspect(|next| next.prefetch_watches());
                let Some(viewer) = self.viewers.get_mut(index) else {
                    continue;
                };
                viewer.serve(now, &Round { streams, tick }, outlet, &mut self.counters);
            }
            self.catalogue.streams.end_round();
        }
        if now >= self.next_upkeep {
            self.next_upkeep = now + UPKEEP_INTERVAL;
            self.upkeep(now, outlet);
        }
    }

    fn upkeep(&mut self, now: WorldTime, outlet: &mut impl Outlet<A>) {
        let mut expired = Vec::new();
        for (index, viewer) in &mut self.viewers {
            if viewer.has_expired(now) {
                expired.push(index);
            } else if now >= viewer.last_sent + UPKEEP_INTERVAL
                || !self.catalogue.sources.is_live_at(viewer.claims.position)
            {
                let clock_ms = clock_ms(now);
                let idle = (Downlink::Idle { clock_ms }, viewer.address);
                viewer.signal(now, idle, outlet, &mut self.counters);
            }
        }
        expired.into_iter().for_each(|index| self.remove(index));
        self.catalogue.sources.forget_silent(now);
        if now >= self.next_sweep {
            self.next_sweep = now + SWEEP_INTERVAL;
            self.catalogue.streams.sweep(&mut self.catalogue.sources);
            self.admission.forget_expired(now);
        }
    }

    fn remove(&mut self, index: usize) {
        let viewer = self.viewers.remove(index);
        viewer.release(&mut self.catalogue.streams);
        let listener = Listener::Viewer(index as u32);
        for audience in Audiences::of(&viewer.claims) {
            (self.audiences).leave(audience, listener, &mut self.catalogue.sources);
        }
        self.by_connection.remove(&viewer.channel.connection());
        self.by_player.remove(&viewer.claims.player);
    }

    /// Takes a packet from anyone. One that is dropped is counted.
    pub fn handle_packet(
        &mut self,
        now: WorldTime,
        from: A,
        packet: &mut [u8],
        outlet: &mut impl Outlet<A>,
    ) {
        self.counters.packets_received += 1;
        let outcome = match Header::read(packet) {
            Ok(header) if header.kind == KIND_HANDSHAKE => {
                self.greet(now, (from, header.connection), packet, outlet)
            }
            Ok(header) => self.hear(now, (from, header.connection), packet, outlet),
            Err(rejection) => Err(rejection.into()),
        };
        match outcome {
            Ok(()) => {}
            Err(Denial::Rejected(why)) => self.counters.rejected[why as usize] += 1,
            Err(Denial::Refused(why)) => self.counters.refused[why as usize] += 1,
        }
    }

    fn greet(
        &mut self,
        now: WorldTime,
        (from, connection): (A, ConnectionId),
        packet: &[u8],
        outlet: &mut impl Outlet<A>,
    ) -> Result<(), Denial> {
        let reply = match Handshake::read(packet)? {
            Handshake::Ping => Handshake::Pong,
            // A repeat, sent before the first sealed packet reached the client.
            Handshake::Hello { .. } if self.by_connection.contains_key(&connection) => {
                return Ok(());
            }
            Handshake::Hello {
                random,
                answer,
                ticket,
            } => {
                match self
                    .admission
                    .judge(now, from.socket(), (random, answer, ticket))?
                {
                    Verdict::Cookie(cookie) => Handshake::Cookie(cookie),
                    Verdict::Admit(claims, secret) => {
                        let channel = Channel::new(connection, &secret, Side::Server);
                        return self.admit(now, (from, channel), claims, outlet);
                    }
                }
            }
            Handshake::Cookie(_) | Handshake::Pong => return Err(Rejection::Malformed.into()),
        };
        if let Some(bytes) = reply.write(connection, &mut outlet.buffer()[..packet.len()]) {
            outlet.send(bytes, &from);
        }
        Ok(())
    }

    /// Opens a connection, in place of any that the player had.
    fn admit(
        &mut self,
        now: WorldTime,
        (from, channel): (A, Channel),
        claims: Claims,
        outlet: &mut impl Outlet<A>,
    ) -> Result<(), Denial> {
        match self.by_player.get(&claims.player) {
            Some(&earlier) if self.viewers[earlier].claims.epoch > claims.epoch => {
                return Err(Refusal::Superseded.into());
            }
            Some(&earlier) => self.remove(earlier),
            None if self.viewers.len() >= self.max_viewers => return Err(Refusal::Full.into()),
            None => {}
        }
        let (connection, budget) = (
            channel.connection(),
            self.catalogue.tiling.settings().budget(),
        );
        let mut viewer = Viewer::new(now, channel, from, claims, budget);
        let clock_ms = clock_ms(now);
        viewer.signal(
            now,
            (Downlink::Idle { clock_ms }, from),
            outlet,
            &mut self.counters,
        );
        let index = self.viewers.insert(viewer);
        let listener = Listener::Viewer(index as u32);
        for audience in Audiences::of(&claims) {
            (self.audiences).join(audience, listener, &mut self.catalogue.sources);
        }
        self.by_connection.insert(connection, index);
        self.by_player.insert(claims.player, index);
        self.counters.admitted += 1;
        Ok(())
    }

    fn hear(
        &mut self,
        now: WorldTime,
        (from, connection): (A, ConnectionId),
        packet: &mut [u8],
        outlet: &mut impl Outlet<A>,
    ) -> Result<(), Denial> {
        let index = self.by_connection.get(&connection);
        let index = *index.ok_or(Rejection::UnknownConnection)?;
        let viewer = &mut self.viewers[index];
        let request_bytes = packet.len();
        let opened = viewer.channel.open(packet)?;
        let report = Report::read(opened.body)?;
        if !opened.is_newest {
            return Ok(());
        }
        if report.goodbye {
            self.remove(index);
            return Ok(());
        }
        if from.socket() != viewer.address.socket() {
            let token = self
                .admission
                .path_token(connection, viewer.moves, from.socket());
            if report.path_token == Some(token) {
                viewer.move_to(from);
                self.counters.address_changes += 1;
            } else if request_bytes >= Downlink::CHALLENGE_PACKET_BYTES {
                let challenge = (Downlink::Challenge(token), from);
                viewer.signal(now, challenge, outlet, &mut self.counters);
            }
        }
        let renewed = match report.ticket {
            [] => Ok(viewer.claims),
            ticket => self.admission.check(now, ticket),
        };
        let held = viewer.claims;
        if let Ok(claims) = renewed
            && claims.player == held.player
            && (claims.epoch, claims.issued) > (held.epoch, held.issued)
        {
            self.renew(index, claims);
        }
        self.viewers[index].follow(now, report, &mut self.catalogue, &mut self.counters);
        renewed.map(drop)
    }
}
