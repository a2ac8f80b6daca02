//! Takes chunks in, lane by lane, and notices lost keyframes.

use std::time::Duration;

use myriad_proto::snapshot::datagram::MAX_REPAIRS;
use myriad_proto::snapshot::{Chunk, ChunkKind, DecodeError, LaneDecoder, Tier, TileId, Tiling};
use myriad_proto::{EntityId, Tick, WorldTime};
use rustc_hash::FxHashMap;

use super::players::{Players, Source};
use super::restricted::Restricted;
use super::route::Snapshot;
use super::scene::Scene;

/// The most lanes that a view holds.
const MAX_LANES: usize = 1 << 18;

/// The most chunks that one lane keeps while it waits for their keyframe.
const MAX_WAITING: usize = 24;

/// A lane is forgotten after this many seconds of silence. Resting objects are confirmed each second.
const SILENT_SECONDS: u64 = 5;

/// How long a keyframe has to turn up unasked, as a repeat or out of order.
const REORDERING: Duration = Duration::from_millis(15);

/// How long a repair has to arrive before it is asked for again.
const REPAIR_TIMEOUT: Duration = Duration::from_millis(190);

/// How many longer gaps in a row mean that the relay has slowed a lane, and not that packets were
/// lost, by tier.
const SLOWED_AFTER: [u8; 4] = [6, 4, 3, u8::MAX];

pub(super) type LaneId = (TileId, u32);

type Sinks<'a> = (&'a mut Players, &'a mut Scene);

#[derive(Debug)]
struct Lane {
    decoder: LaneDecoder,
    /// The newest tick read, and who was there.
    newest: Tick,
    members: Vec<EntityId>,
    /// The newest tick of any chunk, read or not.
    heard: Tick,
    /// The tick of the newest packet with a chunk of it. A cached keyframe may be far older.
    arrived: Tick,
    interval: u32,
    /// How many gaps in a row have been longer than the interval, and the shortest of them.
    slower: (u8, u32),
    waiting: Vec<(Tick, Vec<u8>)>,
    /// The keyframe that the newest waiting chunk needs, and when to ask for it.
    lacks: Option<(Tick, WorldTime)>,
}

#[derive(Debug)]
pub(super) struct Lanes {
    tiling: Tiling,
    lanes: FxHashMap<LaneId, Lane>,
    /// Exactly the lanes whose `lacks` is set.
    lacking: Vec<LaneId>,
    swept: Tick,
    spare: Vec<EntityId>,
}

impl Lanes {
    pub(super) fn new(tiling: Tiling) -> Self {
        Self {
            tiling,
            lanes: FxHashMap::default(),
            lacking: Vec::new(),
            swept: Tick(0),
            spare: Vec::new(),
        }
    }

    /// Returns whether the chunk was a new delta of the near tier, which the drawn time waits for.
    #[inline]
    pub(super) fn take_in(
        &mut self,
        now: WorldTime,
        packet: &Snapshot,
        (tick, whole): (Tick, &[u8]),
        (players, scene, restricted): (&mut Players, &mut Scene, &mut Restricted),
    ) -> Result<bool, DecodeError> {
        let chunk = Chunk::read(whole).ok_or(DecodeError::Malformed)?;
        if chunk.kind == ChunkKind::Bulletin {
            restricted.take_in((packet.tick, &chunk), players, scene)?;
            return Ok(false);
        }
        let tile = self
            .tiling
            .resolve(packet.origin, chunk.tier, chunk.address);
        let id = (tile.ok_or(DecodeError::Malformed)?, chunk.lane);
        if chunk.kind == ChunkKind::Effects {
            scene.take_effects(id, tick, chunk.effects());
            return Ok(false);
        }
        if chunk.kind == ChunkKind::Dropped {
            for lane in (0..).map_while(|lane| self.lanes.get(&(id.0, lane))) {
                for &member in &lane.members {
                    players.drop_from_near(member, lane.newest);
                }
            }
            return Ok(false);
        }
        if self.lanes.len() == MAX_LANES && !self.lanes.contains_key(&id) {
            return Err(DecodeError::Malformed);
        }
        let lane = self.lanes.entry(id);
        let lane = lane.or_insert_with(|| Lane::new(&self.tiling, id.0));
        lane.arrived = lane.arrived.max(packet.tick);
        let is_keyframe = chunk.kind == ChunkKind::Keyframe;
        if is_keyframe && lane.decoder.holds(tick) {
            return Ok(false);
        }
        let is_new = tick > lane.heard;
        lane.hear(tick, &self.tiling, chunk.tier);
        match lane.read(id, (tick, &chunk), &mut self.spare, (players, scene)) {
            Ok(()) if is_keyframe => lane.read_waiting(id, &mut self.spare, (players, scene)),
            Ok(()) => {}
            Err(DecodeError::MissingKeyframe(needed)) => {
                if lane.wait_for(now, needed, (tick, whole)) {
                    self.lacking.push(id);
                }
            }
            Err(error) => return Err(error),
        }
        Ok(is_new && !is_keyframe && chunk.tier == Tier::Near)
    }

    /// The lanes to ask for now, the most urgent last, which is where a relay starts.
    pub(super) fn repairs(&mut self, now: WorldTime) -> Vec<LaneId> {
        let mut repairs = Vec::new();
        self.lacking.sort_by_key(|(tile, _)| tile.tier);
        self.lacking.retain(|id| {
            let Some(lane) = self.lanes.get_mut(id) else {
                return false;
            };
            let held = lane.decoder.newest_keyframe();
            lane.lacks.take_if(|(needed, _)| Some(*needed) <= held);
            if let Some((_, ask)) = &mut lane.lacks
                && now >= *ask
                && repairs.len() < MAX_REPAIRS
            {
                *ask = now + REPAIR_TIMEOUT;
                repairs.push(*id);
            }
            lane.lacks.is_some()
        });
        repairs.reverse();
        repairs
    }

    /// Forgets silent lanes, with their objects, and stops asking for those that have been dropped.
    pub(super) fn sweep(&mut self, newest: Tick, scene: &mut Scene) {
        let hz = u64::from(self.tiling.rate().hz());
        // Judging by the sweep before keeps a silence that was everyone's from counting.
        let swept = std::mem::replace(&mut self.swept, newest);
        if newest.0 - swept.0 > hz {
            return;
        }
        self.lanes.retain(|id, lane| {
            let silent_ticks = swept.0.saturating_sub(lane.arrived.0);
            if silent_ticks > u64::from(self.tiling.keyframe_ticks(id.0.tier)) {
                lane.lacks = None;
            }
            let is_kept = silent_ticks < SILENT_SECONDS * hz;
            if !is_kept && id.0.tier == Tier::Scene {
                lane.members
                    .iter()
                    .for_each(|member| scene.depart(*id, *member));
            }
            is_kept
        });
        let lacks = |id: &LaneId| self.lanes.get(id).is_some_and(|lane| lane.lacks.is_some());
        self.lacking.retain(lacks);
        scene.forget_effects_before(Tick(newest.0.saturating_sub(2 * hz)));
    }
}

impl Lane {
    fn new(tiling: &Tiling, tile: TileId) -> Self {
        Self {
            decoder: LaneDecoder::new(tiling, tile),
            newest: Tick(0),
            members: Vec::new(),
            heard: Tick(0),
            arrived: Tick(0),
            interval: tiling.interval_ticks(tile.tier),
            slower: (0, u32::MAX),
            waiting: Vec::new(),
            lacks: None,
        }
    }

    /// Learns how often the relay sends this lane.
    #[inline]
    fn hear(&mut self, tick: Tick, tiling: &Tiling, tier: Tier) {
        let gap = tick
            .0
            .abs_diff(self.heard.0)
            .max(tiling.interval_ticks(tier).into());
        if tick <= self.heard {
            // Out of order, so the gap that it fell into was not a real one.
            self.slower = (0, u32::MAX);
            return;
        }
        self.heard = tick;
        let gap = gap.min(tiling.keyframe_ticks(tier).into()) as u32;
        self.slower = (self.slower.0 + 1, self.slower.1.min(gap));
        if gap <= self.interval || self.slower.0 == SLOWED_AFTER[tier as usize] {
            self.interval = self.slower.1;
            self.slower = (0, u32::MAX);
        }
    }

    #[inline]
    fn read(
        &mut self,
        id: LaneId,
        (tick, chunk): (Tick, &Chunk),
        present: &mut Vec<EntityId>,
        (players, scene): Sinks,
    ) -> Result<(), DecodeError> {
        let source = Source {
            tile: id.0,
            tick,
            interval: self.interval,
        };
        let is_newest = tick > self.newest;
        present.clear();
        if chunk.tier != Tier::Scene {
            players.warm(&self.members, chunk.tier);
        }
        for update in self.decoder.decode(tick, chunk)? {
            present.push(update.id);
            match chunk.tier {
                Tier::Scene if is_newest => scene.update(id, tick, &update),
                Tier::Scene => {}
                _ => players.update(source, &update),
            }
        }
        if !is_newest {
            return Ok(());
        }
        if *present != self.members {
            for &member in self.members.iter().filter(|id| !present.contains(id)) {
                match chunk.tier {
                    Tier::Scene => scene.depart(id, member),
                    _ => players.depart(source, member, self.newest),
                }
            }
            self.members.clone_from(present);
        }
        self.newest = tick;
        Ok(())
    }

    /// Keeps a chunk until its keyframe comes. Returns whether the lane has just begun to lack one.
    fn wait_for(&mut self, now: WorldTime, needed: Tick, (tick, whole): (Tick, &[u8])) -> bool {
        if Some(needed) < self.decoder.newest_keyframe() {
            return false;
        }
        if let Err(place) = self
            .waiting
            .binary_search_by_key(&tick, |waiting| waiting.0)
        {
            self.waiting.insert(place, (tick, whole.to_vec()));
        }
        if self.waiting.len() > MAX_WAITING {
            self.waiting.remove(0);
        }
        let is_new = self.lacks.is_none();
        let held = self.decoder.newest_keyframe();
        let unmet = self.lacks.filter(|(earlier, _)| Some(*earlier) > held);
        let (earlier, ask) = unmet.unwrap_or((needed, now + REORDERING));
        self.lacks = Some((earlier.max(needed), ask));
        is_new
    }

    fn read_waiting(&mut self, id: LaneId, present: &mut Vec<EntityId>, (players, scene): Sinks) {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.retain(|(tick, whole)| {
            let read = |chunk| self.read(id, (*tick, &chunk), present, (players, scene));
            matches!(
                Chunk::read(whole).map(read),
                Some(Err(DecodeError::MissingKeyframe(needed)))
                    if Some(needed) > self.decoder.newest_keyframe()
            )
        });
        self.waiting = waiting;
    }
}
