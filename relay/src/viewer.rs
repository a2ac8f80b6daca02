//! One client's connection: what it watches, and what it is sent each round.

use std::sync::Arc;
use std::time::Duration;

use myriad_proto::glam::Vec3;
use myriad_proto::packet::{Channel, wire_bytes};
use myriad_proto::snapshot::datagram::{Downlink, Report};
use myriad_proto::snapshot::link::Bulletin;
use myriad_proto::snapshot::{Chunk, Origin, Tier, TileId, Tiling};
use myriad_proto::ticket::{Claims, GROUP_LIFETIME, LIFETIME};
use myriad_proto::{Audience, Position, Visibility, WorldTime};

use crate::allocation::{PLANNED, Watch, Watches, allocate};
use crate::allowance::Allowance;
use crate::congestion::Congestion;
use crate::interest::{Gaze, wanted_tiles};
use crate::packer::{Packer, Sent};
use crate::selection::Round;
use crate::sources::Sources;
use crate::streams::Streams;
use crate::{Address, Counters, Outlet};

/// A client that has not reported for this long is sent no snapshots until it does.
const SILENCE: Duration = Duration::from_secs(1);

/// Reports closer together than this are not acted on, which bounds the work that one client causes.
const MIN_REPORT_GAP: Duration = Duration::from_millis(5);

/// The longest that a viewer goes without a packet, while frames come.
const SNAPSHOT_GAP: Duration = Duration::from_millis(40);

/// Tiles are chosen around where the viewer will be after this long, which is about how old a
/// ticket is while it is in use.
const LOOK_AHEAD_SECONDS: f32 = 0.35;

/// Under fog, a viewer is sent what it could see at any time from its ticket until this long after.
/// It covers the ticket's age, the way to the relay and back, and the wait for the next report.
const FOG_LOOK_AHEAD: Duration = Duration::from_millis(750);

/// How far a viewer moves before each tier's tiles are chosen again.
const SLACK_METRES: [f32; 4] = [1.0, 2.0, 16.0, 4.0];

/// The most notices of dropped tiles that wait for a round. A client also notices by itself.
const MAX_DROPPED_BYTES: usize = 1024;

/// No bulletin is added to this many bytes that wait for a round.
const MAX_NOTICE_BYTES: usize = 64 * 1024;

/// What viewers share, and a viewer needs to choose its tiles.
#[derive(Debug)]
pub(crate) struct Catalogue {
    pub(crate) tiling: Tiling,
    pub(crate) streams: Streams,
    pub(crate) sources: Sources,
    /// Set if there is fog of war.
    fog: Option<Arc<Visibility>>,
    wanted: Vec<(f32, TileId)>,
    spare: Vec<Watch>,
    /// While a list is rebuilt, its old watches by stream.
    earlier: Vec<Option<Watch>>,
}

impl Catalogue {
    pub(crate) fn new(tiling: Tiling, visibility: Arc<Visibility>) -> Self {
        Self {
            tiling,
            fog: tiling.settings().fog_of_war.then_some(visibility),
            streams: Streams::default(),
            sources: Sources::new(tiling),
            wanted: Vec::new(),
            spare: Vec::new(),
            earlier: Vec::new(),
        }
    }

    /// Makes `watches` the wanted tiles. Those that it already had keep their state, and the rest of
    /// its near ones with anyone in them are added to `dropped`.
    fn rebuild(&mut self, watches: &mut Vec<Watch>, fulls_owed: u8, dropped: &mut Vec<u8>) {
        std::mem::swap(watches, &mut self.spare);
        for watch in &self.spare {
            let index = watch.stream as usize;
            self.earlier.resize(self.earlier.len().max(index + 1), None);
            self.earlier[index] = Some(*watch);
        }
        for &(_, tile) in &self.wanted {
            let stream = self.streams.open(tile, &mut self.sources);
            let kept = self.earlier.get_mut(stream as usize).and_then(Option::take);
            watches.push(kept.unwrap_or_else(|| {
                self.streams.hold(stream);
                Watch {
                    stream,
                    stride: 1,
                    fulls_owed,
                    following: false,
                }
            }));
        }
        for watch in self.spare.drain(..) {
            if self.earlier[watch.stream as usize].take().is_some() {
                self.streams.release(watch.stream);
                if watch.following && self.streams.size(watch.stream) > 0 {
                    let tile = self.streams.tile(watch.stream);
                    if tile.tier == Tier::Near && dropped.len() < MAX_DROPPED_BYTES {
                        dropped.extend(Chunk::dropped(tile));
                    }
                }
            }
        }
    }
}

#[derive(Debug)]
pub(crate) struct Viewer<A> {
    pub(crate) channel: Channel,
    pub(crate) address: A,
    /// How many times it has changed address.
    pub(crate) moves: u32,
    pub(crate) claims: Claims,
    gaze: Option<Gaze>,
    origin: Origin,
    /// Where it stood when each tier's tiles were chosen.
    planned: [Option<Position>; 4],
    /// The position and velocity that the fog was last worked out for.
    fogged_from: Option<(Position, [i16; 2])>,
    watches: Watches,
    owes_fulls: bool,
    repairs: Vec<(TileId, u32)>,
    /// Chunks for it alone that go first in the next round: bulletins, and word of dropped tiles.
    notices: Vec<u8>,
    allowance: Allowance,
    congestion: Congestion,
    reported: Option<WorldTime>,
    pub(crate) last_sent: WorldTime,
}

pub(crate) const fn clock_ms(now: WorldTime) -> u16 {
    (now.0 / 1000) as u16
}

impl<A: Address> Viewer<A> {
    pub(crate) fn new(
        now: WorldTime,
        channel: Channel,
        address: A,
        claims: Claims,
        budget: u32,
    ) -> Self {
        Self {
            channel,
            address,
            moves: 0,
            claims,
            gaze: None,
            origin: Origin::default(),
            planned: [None; 4],
            fogged_from: None,
            watches: Watches::default(),
            owes_fulls: false,
            repairs: Vec::new(),
            notices: Vec::new(),
            allowance: Allowance::default(),
            congestion: Congestion::new(now, budget),
            reported: None,
            last_sent: now,
        }
    }

    pub(crate) fn move_to(&mut self, address: A) {
        (self.address, self.moves) = (address, self.moves + 1);
        self.congestion.change_path();
    }

    pub(crate) fn has_expired(&self, now: WorldTime) -> bool {
        now >= self.claims.issued + LIFETIME
    }

    pub(crate) fn release(&self, streams: &mut Streams) {
        for watch in self.watches.iter().flatten() {
            streams.release(watch.stream);
        }
    }

    /// Acts on the newest report, whose ticket is already taken in.
    pub(crate) fn follow(
        &mut self,
        now: WorldTime,
        report: Report,
        catalogue: &mut Catalogue,
        counters: &mut Counters,
    ) {
        if self.reported.is_some_and(|at| now < at + MIN_REPORT_GAP) {
            return;
        }
        let asked = report.budget_kilobits.saturating_mul(1000);
        let budget = asked.min(catalogue.tiling.settings().budget());
        let round_trip = report.echo_ms.map(|echo| {
            // Rounding at both ends can put the echo just ahead of the clock.
            clock_ms(now).wrapping_sub(echo).cast_signed().max(0) as u16
        });
        let cut = self
            .congestion
            .observe(now, round_trip, report.loss, budget);
        counters.back_offs += u64::from(cut);
        self.reported = Some(now);
        let turning = report.turning;
        let gaze = report.aim.map(|aim| Gaze { aim, turning });
        if std::mem::replace(&mut self.gaze, gaze) != gaze {
            self.planned[Tier::Near as usize] = None;
        }
        self.plan(catalogue);
        let Catalogue {
            tiling, streams, ..
        } = &*catalogue;
        let (rate, repeats) = (
            self.congestion.bytes_per_second() - self.allowance.usage(now) / PLANNED,
            self.congestion.repeats(),
        );
        allocate(&mut self.watches, (tiling, streams), rate, repeats);
        self.owes_fulls = true;
        self.repairs = report.repairs;
        // A repair is a way to read a tile, so it is only for tiles that the viewer may see.
        self.repairs.retain(|(tile, _)| {
            let (stream, mut watches) =
                (streams.find(*tile), self.watches[tile.tier as usize].iter());
            watches.any(|watch| Some(watch.stream) == stream && watch.following)
        });
    }

    fn plan(&mut self, catalogue: &mut Catalogue) {
        let [x, z] = self.claims.velocity.map(|speed| f32::from(speed) / 10.0);
        let velocity = Vec3::new(x, 0.0, z);
        let ahead = (velocity * LOOK_AHEAD_SECONDS).clamp_length_max(30.0);
        let position = self.claims.position.offset(ahead);
        let stance = (self.claims.position, self.claims.velocity);
        if catalogue.fog.is_some() && self.fogged_from.replace(stance) != Some(stance) {
            self.planned = [None; 4];
        }
        self.origin = catalogue.tiling.origin_at(position);
        for tier in Tier::ALL {
            let (index, tiling) = (tier as usize, &catalogue.tiling);
            let slack = SLACK_METRES[index].min(tiling.side_metres(tier));
            let is_close = |planned: Position| position.relative_to(planned).length() < slack;
            if self.planned[index].is_some_and(is_close) {
                continue;
            }
            self.planned[index] = Some(position);
            wanted_tiles(
                (tiling, catalogue.fog.as_deref()),
                tier,
                (position, self.gaze),
                slack,
                &mut catalogue.wanted,
            );
            if let Some(fog) = &catalogue.fog {
                let sight = fog.sight(tiling, self.claims.position, velocity, FOG_LOOK_AHEAD);
                catalogue.wanted.retain(|(_, tile)| sight.includes(*tile));
            }
            let twice = tier == Tier::Near && self.congestion.repeats()[index] > 0;
            catalogue.rebuild(
                &mut self.watches[index],
                1 + u8::from(twice),
                &mut self.notices,
            );
        }
    }

    #[inline]
    fn is_silent(&self, now: WorldTime) -> bool {
        self.reported.is_none_or(|at| now > at + SILENCE)
    }

    /// Keeps a bulletin of one of its audiences for the next round, if its ticket is recent enough.
    pub(crate) fn hand(&mut self, now: WorldTime, bulletin: &Bulletin, counters: &mut Counters) {
        let is_for_group = matches!(bulletin.audience, Audience::Group(_));
        if self.is_silent(now) || is_for_group && now >= self.claims.issued + GROUP_LIFETIME {
            return;
        }
        let rate = self.congestion.bytes_per_second();
        let is_whole = self.notices.len() < MAX_NOTICE_BYTES
            && self.allowance.admit(now, rate, bulletin, &mut self.notices);
        counters.bulletins_skipped += u64::from(!is_whole);
    }

    #[inline]
    pub(crate) fn prefetch_watches(&self) {
        for watches in &self.watches {
            myriad_net::prefetch(watches.as_slice());
        }
    }

    /// Selects, packs, seals and sends one round.
    #[inline]
    pub(crate) fn serve(
        &mut self,
        now: WorldTime,
        round: &Round,
        outlet: &mut impl Outlet<A>,
        counters: &mut Counters,
    ) {
        if self.is_silent(now) {
            return;
        }
        let bursts = self.congestion.earn(now);
        let (credit, repeats) = (self.congestion.credit(), self.congestion.repeats());
        let header = Downlink::Snapshot {
            clock_ms: clock_ms(now),
            tick: round.tick,
            origin: self.origin,
        };
        let mut packer = Packer::new(outlet, &self.address, &mut self.channel, header);
        packer.limit(
            self.congestion.room(),
            wire_bytes(self.address.socket(), 0) as usize,
        );
        if !self.notices.is_empty() {
            packer.put(0, &self.notices);
            self.notices.clear();
        }
        counters.repairs += round.repair(&mut packer, &mut self.repairs, credit);
        if self.owes_fulls {
            self.owes_fulls = round.introduce(&mut packer, &mut self.watches, credit);
        }
        round.repeat(&mut packer, &self.watches, repeats);
        round.update(&mut packer, &self.watches, bursts);
        if packer.bytes() == 0 && now >= self.last_sent + SNAPSHOT_GAP {
            packer.open();
        }
        let sent = packer.finish();
        self.count(now, sent, counters);
    }

    /// Sends a packet without chunks.
    pub(crate) fn signal(
        &mut self,
        now: WorldTime,
        (message, to): (Downlink, A),
        outlet: &mut impl Outlet<A>,
        counters: &mut Counters,
    ) {
        let mut packer = Packer::new(outlet, &to, &mut self.channel, message);
        packer.open();
        let sent = packer.finish();
        self.count(now, sent, counters);
    }

    #[inline]
    fn count(&mut self, now: WorldTime, sent: Sent, counters: &mut Counters) {
        if sent.packets > 0 {
            self.last_sent = now;
        }
        let headers = wire_bytes(self.address.socket(), 0) as usize * sent.packets;
        self.congestion.spend(now, sent.bytes + headers);
        counters.packets_sent += sent.packets as u64;
        counters.bytes_sent += sent.bytes as u64;
    }
}
