//! The players in view: which tier each is drawn from, and when it comes and goes.

use std::time::Duration;

use myriad_proto::fields::Schema;
use myriad_proto::glam::Vec3;
use myriad_proto::session::MAX_EXTRAPOLATION;
use myriad_proto::snapshot::{Tier, TileId, Tiling, Update};
use myriad_proto::{Aim, EntityId, Fraction, Moment, Pose, Tick, WorldTime};
use rustc_hash::FxHashMap;
use slab::Slab;

use super::Entity;
use super::track::{Instant, Sample, Track};

/// The most players that a view holds.
const MAX_PLAYERS: usize = 1 << 20;

/// A tier that has missed three updates and this long gives way to a coarser one.
const PATIENCE: Duration = Duration::from_millis(50);

/// A player stays this long after its tier's updates are overdue, for a repair or a relay change.
const GRACE: Duration = Duration::from_millis(400);

/// How long a player takes to catch up when it is raised to near. A sniper must not wait long.
const CATCH_UP: Duration = Duration::from_millis(70);

/// Nobody runs faster. A player that leaves a tile from further inside has left the world.
const TOP_SPEED_METRES_PER_SECOND: f32 = 40.0;

/// A correction larger than this is a jump, and is shown as one.
const MAX_GLIDE_METRES: f32 = 30.0;

/// The durations above, in ticks.
#[derive(Clone, Copy, Debug)]
struct Spans {
    patience: u32,
    grace: u32,
    catch_up: u32,
    extrapolation: u32,
}

/// The difference between what was on screen and what the updates now say. It fades to nothing.
#[derive(Clone, Copy, Debug, Default)]
struct Glide {
    offset: Vec3,
    turn: [i16; 2],
    start: Instant,
    end: Instant,
}

#[derive(Debug)]
struct Player {
    id: EntityId,
    tier: Tier,
    tracks: [Track; 3],
    glide: Glide,
    /// The first tick without it, if it has left the world.
    gone: Option<Tick>,
    updated: WorldTime,
    is_listed: bool,
    /// Whether its far track is fed by its group's bulletins, which are finer than far tiles.
    is_mate: bool,
}

impl Player {
    fn track(&self) -> &Track {
        &self.tracks[self.tier as usize]
    }

    fn expires(&self) -> Tick {
        let [near, mid, far] = &self.tracks;
        near.expires.max(mid.expires).max(far.expires)
    }

    #[inline]
    fn is_shown(&self, drawn: Instant) -> bool {
        let own_time = drawn.minus_ticks(self.track().lag()).tick();
        drawn.tick() <= self.expires() && self.gone.is_none_or(|gone| own_time < gone)
    }

    /// The finest tier that is still being updated, or else the one updated last.
    #[inline]
    fn best_tier(&self, newest: Tick) -> Tier {
        let track = |tier: &Tier| &self.tracks[*tier as usize];
        let is_live = |tier: &Tier| track(tier).interval > 0 && track(tier).live_until >= newest;
        let tiers = Tier::OF_PLAYERS.into_iter();
        let latest = || tiers.clone().rev().max_by_key(|tier| track(tier).newest);
        tiers
            .clone()
            .find(is_live)
            .or_else(latest)
            .unwrap_or(self.tier)
    }

    #[inline]
    fn blend(&self, drawn: Instant, spans: Spans) -> Option<(Pose, [&Sample; 2], Moment)> {
        let (track, lag) = (self.track(), self.track().lag());
        let (samples, moment) = track.around(drawn.minus_ticks(lag), lag + spans.extrapolation)?;
        let pose = samples[0].pose.blend(samples[1].pose, moment.fraction);
        Some((pose, samples, moment))
    }

    /// What a finer tier last told of it, if that is newer than `sample`. A coarser tier is drawn
    /// further back, and must not bring to life someone who has been seen to die.
    #[inline]
    fn known_since(&self, sample: &Sample) -> Option<&Sample> {
        let finer = self.tracks[..self.tier as usize].iter();
        let newer = finer.filter(|track| track.newest > sample.tick);
        let last = newer.max_by_key(|track| track.newest)?.last();
        last.filter(|last| last.pose.warp == sample.pose.warp)
    }

    #[inline]
    fn glided(&self, pose: Pose, drawn: Instant) -> Pose {
        let Glide {
            offset,
            turn,
            start,
            end,
        } = self.glide;
        if drawn >= end {
            return pose;
        }
        let left = Fraction::between(
            WorldTime(0),
            WorldTime(end.0 - start.0),
            WorldTime(end.0 - drawn.0),
        );
        let [yaw, pitch] = turn.map(|turn| left.of(turn.into()) as i16);
        Pose {
            position: pose.position.offset(offset * left.to_f32()),
            aim: Aim {
                yaw: pose.aim.yaw.wrapping_add_signed(yaw),
                pitch: pose.aim.pitch.saturating_add(pitch),
            },
            ..pose
        }
    }

    /// Moves to the best tier, if that is another.
    #[inline]
    fn review(&mut self, newest: Tick, drawn: Instant, spans: Spans) {
        let best = self.best_tier(newest);
        if best != self.tier && self.gone.is_none() {
            self.smoothly(drawn, spans, |player| player.tier = best);
        }
    }

    /// Makes a change that would move the player on screen, and glides there instead.
    fn smoothly(&mut self, drawn: Instant, spans: Spans, change: impl FnOnce(&mut Self)) {
        let shown = self.blend(drawn, spans).filter(|_| self.is_shown(drawn));
        let before = shown.map(|(pose, ..)| self.glided(pose, drawn));
        let (tier, lag) = (self.tier, self.track().lag());
        change(self);
        let (Some(before), Some((after, ..))) = (before, self.blend(drawn, spans)) else {
            return;
        };
        let offset = before.position.relative_to(after.position);
        let track = self.track();
        let ticks = match self.tier {
            _ if before.warp != after.warp || offset.length() > MAX_GLIDE_METRES => 0,
            Tier::Near if tier != Tier::Near => spans.catch_up,
            // Falling behind over twice the time is moving at half speed.
            _ => (2 * track.lag().abs_diff(lag)).max(track.interval),
        };
        self.glide = Glide {
            offset,
            turn: [
                before.aim.yaw.wrapping_sub(after.aim.yaw).cast_signed(),
                before.aim.pitch.wrapping_sub(after.aim.pitch),
            ],
            start: drawn,
            end: match self.tier == tier && ticks > 0 {
                true => drawn.plus_ticks(ticks).max(self.glide.end),
                false => drawn.plus_ticks(ticks),
            },
        };
    }
}

/// Where an update came from.
#[derive(Clone, Copy, Debug)]
pub(super) struct Source {
    pub(super) tile: TileId,
    pub(super) tick: Tick,
    /// The usual ticks between its lane's updates.
    pub(super) interval: u32,
}

#[derive(Debug)]
pub(super) struct Players {
    tiling: Tiling,
    spans: Spans,
    players: Slab<Player>,
    places: FxHashMap<EntityId, u32>,
    /// Those drawn from the near or mid tier. Such a tile may stop without a word.
    fine: Vec<u32>,
    next_review: Tick,
    newest: Tick,
    arrived: WorldTime,
    drawn: Instant,
}

impl Players {
    pub(super) fn new(tiling: Tiling) -> Self {
        let ticks = |span: Duration| {
            span.as_micros()
                .div_ceil(tiling.rate().period().as_micros()) as u32
        };
        Self {
            tiling,
            spans: Spans {
                patience: ticks(PATIENCE),
                grace: ticks(GRACE),
                catch_up: ticks(CATCH_UP),
                extrapolation: ticks(MAX_EXTRAPOLATION),
            },
            players: Slab::new(),
            places: FxHashMap::default(),
            fine: Vec::new(),
            next_review: Tick(0),
            newest: Tick(0),
            arrived: WorldTime(0),
            drawn: Instant::default(),
        }
    }

    pub(super) const fn drawn(&self) -> Instant {
        self.drawn
    }

    pub(super) fn draw_at(&mut self, drawn: Instant) {
        self.drawn = drawn;
    }

    /// Notes a packet of `tick`, before its chunks are taken in.
    pub(super) fn reach(&mut self, now: WorldTime, tick: Tick) {
        self.arrived = now;
        let skipped = tick.0.saturating_sub(self.newest.0);
        if skipped > u64::from(self.spans.grace / 2) {
            // The silence was everyone's, so it counts against nobody.
            for track in self
                .players
                .iter_mut()
                .flat_map(|(_, player)| &mut player.tracks)
            {
                track.expires.0 += skipped;
            }
        } else if skipped > 0 && self.newest >= self.next_review {
            self.next_review = Tick(self.newest.0 + u64::from(self.spans.patience / 2));
            self.review_tiers();
        }
        self.newest = self.newest.max(tick);
    }

    fn review_tiers(&mut self) {
        self.fine.retain(|&place| {
            let player = &mut self.players[place as usize];
            player.review(self.newest, self.drawn, self.spans);
            player.is_listed = player.tier != Tier::Far;
            player.is_listed
        });
    }

    /// Brings these players' tracks into the cache. Loads that wait for nothing overlap, whereas
    /// updating them one by one would wait for each in turn.
    #[inline]
    pub(super) fn warm(&self, ids: &[EntityId], tier: Tier) {
        let places = ids.iter().filter_map(|id| self.places.get(id));
        let players = places.filter_map(|&place| self.players.get(place as usize));
        let touch = |player: &Player| player.updated.0 ^ player.tracks[tier as usize].touch();
        std::hint::black_box(players.map(touch).fold(0, u64::wrapping_add));
    }

    #[inline]
    pub(super) fn update(&mut self, source: Source, update: &Update) {
        self.take::<false>(source, update);
    }

    /// Takes a mate's state from a bulletin, in place of the far tier's.
    pub(super) fn update_mate(&mut self, tick: Tick, interval: u32, update: &Update) {
        let tile = self.tiling.tile_of(Tier::Far, update.pose.position);
        self.take::<true>(
            Source {
                tile,
                tick,
                interval,
            },
            update,
        );
    }

    /// Hands a player back to the far tier, which has two intervals to tell of it.
    pub(super) fn end_mate(&mut self, id: EntityId) {
        let wait = 2 * u64::from(self.tiling.interval_ticks(Tier::Far));
        let place = self.places.get(&id);
        if let Some(player) = place.map(|&place| &mut self.players[place as usize])
            && std::mem::take(&mut player.is_mate)
        {
            let far = &mut player.tracks[Tier::Far as usize];
            far.expires = far.expires.min(Tick(self.newest.0 + wait));
        }
    }

    #[inline]
    fn take<const OF_MATE: bool>(
        &mut self,
        Source {
            tile,
            tick,
            interval,
        }: Source,
        update: &Update,
    ) {
        let Some(place) = self.place_of(update.id, tile.tier) else {
            return;
        };
        let (player, drawn, spans) = (&mut self.players[place as usize], self.drawn, self.spans);
        if OF_MATE {
            player.is_mate = true;
        } else if player.is_mate && tile.tier == Tier::Far {
            if tick <= player.tracks[Tier::Far as usize].live_until {
                return;
            }
            player.is_mate = false;
        }
        if player.gone.is_some_and(|gone| tick >= gone) {
            if !player.is_shown(drawn) {
                (player.tracks, player.glide) = Default::default();
            }
            player.gone = None;
        }
        player.updated = self.arrived;
        let index = tile.tier as usize;
        let overdue = self.tiling.keyframe_ticks(tile.tier).max(3 * interval) + interval;
        let insert = |player: &mut Player| {
            let track = &mut player.tracks[index];
            if tick > track.newest {
                track.interval = interval;
                track.live_until = Tick(tick.0 + u64::from(3 * interval + spans.patience));
                track.expires = Tick(tick.0 + u64::from(overdue + spans.grace));
            }
            track.insert(tick, update, drawn);
        };
        let track = player.track();
        let has_run_out = drawn.minus_ticks(track.lag()) > Instant::of(track.newest);
        // A near player's corrections are small, and smoothing them would make its rewind inexact.
        let is_steady = interval == track.interval && (tile.tier == Tier::Near || !has_run_out);
        if tile.tier > player.tier || tile.tier == player.tier && is_steady {
            insert(player);
        } else {
            player.smoothly(drawn, spans, |player| {
                insert(player);
                player.tier = player.best_tier(self.newest);
            });
        }
        if player.tier != Tier::Far && !std::mem::replace(&mut player.is_listed, true) {
            self.fine.push(place);
        }
    }

    #[inline]
    fn place_of(&mut self, id: EntityId, tier: Tier) -> Option<u32> {
        if let Some(&place) = self.places.get(&id) {
            return Some(place);
        }
        if self.players.len() == MAX_PLAYERS {
            return None;
        }
        let place = self.players.insert(Player {
            id,
            tier,
            tracks: Default::default(),
            glide: Glide::default(),
            gone: None,
            updated: self.arrived,
            is_listed: false,
            is_mate: false,
        });
        self.places.insert(id, place as u32);
        Some(place as u32)
    }

    /// Notes that a player who was in a lane at `last_seen` is no longer in it.
    pub(super) fn depart(&mut self, source: Source, id: EntityId, last_seen: Tick) {
        let Some(&place) = self.places.get(&id) else {
            return;
        };
        let player = &mut self.players[place as usize];
        if player.is_mate && source.tile.tier == Tier::Far {
            return;
        }
        let is_heard_since = player
            .tracks
            .iter()
            .any(|track| track.newest >= source.tick);
        let track = &mut player.tracks[source.tile.tier as usize];
        let Some(last) = track.last().filter(|last| last.tick == last_seen) else {
            return;
        };
        let seconds = (source.tick.0 - last_seen.0) as f32 / self.tiling.rate().hz() as f32;
        let reach = Vec3::splat(TOP_SPEED_METRES_PER_SECOND * seconds + 0.5);
        let stays_inside = [reach, -reach].into_iter().all(|way| {
            let reached = last.pose.position.offset(way);
            self.tiling.tile_of(source.tile.tier, reached) == source.tile
        });
        if stays_inside && !is_heard_since {
            player.gone = Some(source.tick);
        }
        // It is probably in the next tile, whose turn comes within one interval.
        let wait = 3 * source.interval + self.spans.grace / 2;
        track.expires = track.expires.min(Tick(source.tick.0 + u64::from(wait)));
        // Near tiles have no turns. If the next has not told of it by its next update, it is not sent.
        if source.tile.tier == Tier::Near {
            let next_update = Tick(source.tick.0 + u64::from(source.interval) - 1);
            track.live_until = track.live_until.min(next_update);
        }
    }

    /// Notes that the near tile which told of a player at `last_seen` is no longer sent.
    pub(super) fn drop_from_near(&mut self, id: EntityId, last_seen: Tick) {
        let Some(&place) = self.places.get(&id) else {
            return;
        };
        let player = &mut self.players[place as usize];
        let track = &mut player.tracks[Tier::Near as usize];
        if track.newest == last_seen {
            track.live_until = Tick(0);
            player.review(self.newest, self.drawn, self.spans);
        }
    }

    /// Forgets those that are no longer shown.
    pub(super) fn sweep(&mut self) {
        let horizon = Tick(self.newest.0.saturating_sub(self.tiling.rate().hz().into()));
        self.players.retain(|_, player| {
            player.expires() >= horizon || self.places.remove(&player.id).is_none()
        });
        self.fine
            .retain(|&place| self.players.contains(place as usize));
    }

    pub(super) fn updated_since(&self, since: WorldTime) -> usize {
        let players = self.players.iter();
        players
            .filter(|(_, player)| player.updated > since && !player.id.is_actor())
            .count()
    }

    #[inline]
    fn entity<'a>(&self, player: &'a Player, schema: &'a Schema) -> Option<Entity<'a>> {
        let shown = player.is_shown(self.drawn).then_some(player)?;
        let (mut pose, mut samples, moment) = shown.blend(self.drawn, self.spans)?;
        if let Some(later) = player.known_since(samples[0]) {
            (pose.stance, samples) = (later.pose.stance, [later; 2]);
        }
        Some(Entity {
            id: player.id,
            pose: player.glided(pose, self.drawn),
            tier: player.tier,
            moment,
            gliding: self.drawn < player.glide.end,
            schema,
            fields: samples.map(|sample| &sample.fields[..]),
            restricted: None,
        })
    }

    pub(super) fn draw<'a>(&'a self, id: EntityId, schema: &'a Schema) -> Option<Entity<'a>> {
        self.entity(&self.players[*self.places.get(&id)? as usize], schema)
    }

    pub(super) fn draw_all<'a>(&'a self, schema: &'a Schema) -> impl Iterator<Item = Entity<'a>> {
        let players = self.players.iter();
        players.filter_map(move |(_, player)| self.entity(player, schema))
    }
}

#[cfg(test)]
mod tests;
