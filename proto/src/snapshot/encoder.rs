//! Turns one tile's entities into chunks, tick after tick.
//!
//! The entities are dealt into lanes, each small enough that its chunk always fits in a packet.
//! Each lane has a chain of keyframes of its own, so a crowd is no more fragile than a handful.

use arrayvec::ArrayVec;
use smallvec::SmallVec;

use super::chunk::{self, ChunkKind, MAX_CHUNK_BYTES, MAX_HEADER_BYTES};
use super::entries::{
    Basis, Entry, FieldBytes, MAX_LANE_ENTITIES, Present, State, write_all_as_predicted,
};
use super::precision::Precision;
use super::prediction::MAX_VELOCITY;
use super::{TileId, Tiling};
use crate::{EntityId, Pose, Tick};

/// The most bytes of fields that one entity may have in a snapshot.
pub const MAX_ENTITY_BYTES: usize = 900;

/// The most that everything but an entity's fields can take in a chunk.
const WORST_STATE_BYTES: usize = 52;

/// What a lane's entities may weigh. The rest is for the header and for entities that have left.
const LANE_BYTES: usize = MAX_CHUNK_BYTES - MAX_HEADER_BYTES - MAX_LANE_ENTITIES * 3 / 8;

/// A tile of up to this many entities keeps them in its encoder. A full cell's encoders outgrow the
/// cache, and memory that is read in order is fetched ahead, while memory behind a pointer is not.
const INLINE: usize = 4;

/// Among up to this many subjects, looking at each is quicker than sorting and halving.
const FEW: usize = 16;

/// The subject of a member that has left.
const LEFT: u32 = u32::MAX;

/// An emptied lane says so this many times, so that a lost packet leaves no ghost.
const FAREWELLS: u8 = 4;

/// One entity in one frame.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    /// Its id.
    pub id: EntityId,
    /// Its pose.
    pub pose: Pose,
    /// Its packed fields, at most [`MAX_ENTITY_BYTES`].
    pub fields: &'a [u8],
}

impl Subject<'_> {
    /// The most that it can take in a chunk.
    const fn weight(&self) -> usize {
        WORST_STATE_BYTES + (self.fields.len() * 37).div_ceil(32)
    }
}

/// One update of one tile.
#[derive(Clone, Debug, Default)]
pub struct Encoded {
    /// Updates since the tile's keyframe. Zero if this is one.
    pub age: u32,
    /// The chunks for viewers who have been following the tile.
    pub live: Vec<u8>,
    /// If this is a keyframe, the same in chunks that stand alone, for viewers who have not.
    pub full: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
struct Member {
    id: EntityId,
    /// Its index among this update's subjects, or [`LEFT`].
    subject: u32,
    /// Its X, Y, Z and yaw in the update before a keyframe, from which its velocity follows.
    before: [i32; 4],
    /// Its warp in that update, if that was the last one.
    warp_before: Option<u8>,
}

#[derive(Debug, Default)]
struct Lane {
    keyframe: SmallVec<[Entry; INLINE]>,
    /// The keyframe's entities, then those that have come since.
    members: SmallVec<[Member; INLINE]>,
    weight: usize,
    /// How many more chunks it sends with nobody in them.
    farewells: u8,
}

/// The state of one tile's stream.
#[derive(Debug)]
pub struct TileEncoder {
    tile: TileId,
    precision: Precision,
    interval_ticks: u64,
    keyframe_ticks: u64,
    phase: Tick,
    /// The tick of the last keyframe, and of the next that is scheduled.
    keyframes: Option<(Tick, Tick)>,
    lanes: SmallVec<[Lane; 1]>,
}

impl TileEncoder {
    /// A stream whose first update will be a keyframe that stands alone.
    pub fn new(tiling: &Tiling, tile: TileId) -> Self {
        Self {
            tile,
            precision: Precision::of(tiling, tile),
            interval_ticks: tiling.interval_ticks(tile.tier).into(),
            keyframe_ticks: tiling.keyframe_ticks(tile.tier).into(),
            phase: tiling.phase_of(tile),
            keyframes: None,
            lanes: SmallVec::new(),
        }
    }

    /// The tile's updates fall on the ticks that leave this remainder of its tier's interval.
    pub const fn turn(&self) -> usize {
        (self.phase.0 % self.interval_ticks) as usize
    }

    /// The tick of the newest keyframe.
    pub fn keyframe_tick(&self) -> Option<Tick> {
        self.keyframes.map(|(last, _)| last)
    }

    /// Whether a keyframe is due.
    #[inline]
    pub fn wants_keyframe(&self, tick: Tick) -> bool {
        self.keyframes.is_none_or(|(_, next)| tick >= next)
    }

    /// Whether it has started and has nobody to tell viewers about, so that an update of no
    /// subjects can be skipped.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.lanes.is_empty() && self.keyframes.is_some()
    }

    /// Encodes the tile at `tick`, as a keyframe if asked or if it is the first update. Ticks must
    /// rise, and fall on the tile's [turn](Self::turn). Ids must differ, and may be reordered.
    pub fn encode(
        &mut self,
        tick: Tick,
        keyframe: bool,
        subjects: &mut [Subject],
        out: &mut Encoded,
    ) {
        self.seat(subjects);
        let keyframe = keyframe || self.keyframes.is_none();
        let (last, next) = self.keyframes.unwrap_or((tick, tick));
        let age = (tick.0 - last.0) as u32 / self.interval_ticks as u32;
        let before_keyframe = tick.0 + self.interval_ticks >= next.0;
        out.age = if keyframe { 0 } else { age };
        out.live.clear();
        out.full.clear();
        for (number, lane) in (0..).zip(&mut self.lanes) {
            let mut present = Lineup::new();
            lane.gather(
                self.precision,
                subjects,
                keyframe || before_keyframe,
                &mut present,
            );
            if present.is_empty() && lane.farewells == 0 {
                continue;
            }
            lane.farewells = if present.is_empty() {
                lane.farewells - 1
            } else {
                FAREWELLS
            };
            let mut basis = Basis {
                precision: self.precision,
                keyframe: &lane.keyframe,
                age: if lane.keyframe.is_empty() { 0 } else { age },
                with_velocity: keyframe && self.precision.predicts(),
            };
            if basis.with_velocity {
                basis.round_velocities(&mut present);
            }
            let kind = [ChunkKind::Delta, ChunkKind::Keyframe][usize::from(keyframe)];
            write_chunk(&mut out.live, (self.tile, kind, number), &basis, &present);
            if keyframe {
                (basis.keyframe, basis.age) = (&[], 0);
                if present.iter().any(Option::is_some) {
                    write_chunk(&mut out.full, (self.tile, kind, number), &basis, &present);
                }
                lane.adopt(&present);
            }
        }
        while self.lanes.last().is_some_and(|lane| lane.farewells == 0) {
            self.lanes.pop();
        }
        if keyframe {
            let since = (tick.0 + self.keyframe_ticks - self.phase.0) % self.keyframe_ticks;
            self.keyframes = Some((tick, Tick(tick.0 + self.keyframe_ticks - since)));
        }
    }

    /// What [`encode`](Self::encode) would give for an update that is no keyframe, when every subject
    /// has been exactly as it is since the newest keyframe, without reading them. It declines, and
    /// returns false, for moving tiers and while a lane is saying that it is empty.
    pub fn confirm(&self, tick: Tick, out: &mut Encoded) -> bool {
        let lanes = (0..)
            .zip(&self.lanes)
            .filter(|(_, lane)| lane.farewells > 0);
        let at_rest = lanes.clone().all(|(_, lane)| !lane.keyframe.is_empty());
        let Some(last) = self
            .keyframe_tick()
            .filter(|_| at_rest && !self.precision.predicts())
        else {
            return false;
        };
        out.age = (tick.0 - last.0) as u32 / self.interval_ticks as u32;
        out.live.clear();
        out.full.clear();
        for (number, lane) in lanes {
            let start = out.live.len();
            let mut bits = chunk::open(&mut out.live, self.tile, ChunkKind::Delta, number, out.age);
            write_all_as_predicted(&mut bits, lane.keyframe.len());
            bits.finish();
            chunk::close(&mut out.live, start);
        }
        true
    }

    /// Gives `fetch` the start and size of what the next update reads first outside this struct.
    #[inline]
    pub fn prefetch(&self, fetch: impl Fn(*const u8, usize)) {
        if let Some(Lane {
            keyframe, members, ..
        }) = self.lanes.first()
            && members.spilled()
        {
            fetch(members.as_ptr().cast(), size_of_val(&members[..]));
            fetch(keyframe.as_ptr().cast(), size_of_val(&keyframe[..]));
        }
    }

    /// Appends the newest keyframe to `out`, in chunks that stand alone.
    pub fn write_keyframe(&self, out: &mut Vec<u8>) {
        let basis = Basis {
            precision: self.precision,
            keyframe: &[],
            age: 0,
            with_velocity: self.precision.predicts(),
        };
        for (number, lane) in (0..).zip(&self.lanes) {
            let entries = lane.keyframe.iter();
            let present: Lineup = entries
                .map(|entry| Some((entry.state, &entry.fields[..])))
                .collect();
            if !present.is_empty() {
                let address = (self.tile, ChunkKind::Keyframe, number);
                write_chunk(out, address, &basis, &present);
            }
        }
    }

    /// Finds each member among the subjects, and gives every other subject a lane.
    #[inline]
    fn seat(&mut self, subjects: &mut [Subject]) {
        let (mut few, mut many);
        let seated = if subjects.len() <= FEW {
            few = [false; FEW];
            &mut few[..subjects.len()]
        } else {
            subjects.sort_unstable_by_key(|subject| subject.id);
            many = vec![false; subjects.len()];
            &mut many[..]
        };
        let lanes = self.lanes.iter_mut();
        let found: usize = lanes.map(|lane| lane.find_members(subjects, seated)).sum();
        if found < subjects.len() {
            self.admit(subjects, seated);
        }
    }

    /// Gives a lane to each subject that is not `seated`, in the order of their ids.
    fn admit(&mut self, subjects: &[Subject], seated: &[bool]) {
        let newcomers = (0..subjects.len()).filter(|&index| !seated[index]);
        let mut newcomers: SmallVec<[usize; FEW]> = newcomers.collect();
        newcomers.sort_unstable_by_key(|&index| subjects[index].id);
        let mut open = 0;
        for index in newcomers {
            let subject = &subjects[index];
            assert!(subject.fields.len() <= MAX_ENTITY_BYTES);
            let is_full = |lane: &Lane| {
                lane.members.len() == MAX_LANE_ENTITIES
                    || lane.weight + subject.weight() > LANE_BYTES
            };
            while self.lanes.get(open).is_some_and(is_full) {
                open += 1;
            }
            if open == self.lanes.len() {
                self.lanes.push(Lane::default());
            }
            self.lanes[open].weight += subject.weight();
            self.lanes[open].members.push(Member {
                id: subject.id,
                subject: index as u32,
                before: [0; 4],
                warp_before: None,
            });
        }
    }
}

/// More than [`FEW`] subjects must be sorted.
#[inline(always)]
fn find(subjects: &[Subject], id: EntityId) -> Option<usize> {
    if subjects.len() > FEW {
        return subjects
            .binary_search_by_key(&id, |subject| subject.id)
            .ok();
    }
    let mut found = usize::MAX;
    for (at, subject) in subjects.iter().enumerate() {
        found = std::hint::select_unpredictable(subject.id == id, at, found);
    }
    (found < subjects.len()).then_some(found)
}

type Lineup<'a> = ArrayVec<Option<Present<'a>>, MAX_LANE_ENTITIES>;

impl Lane {
    /// Returns how many it found. Those that have come and gone since the keyframe are forgotten.
    #[inline]
    fn find_members(&mut self, subjects: &[Subject], seated: &mut [bool]) -> usize {
        let (mut weight, mut found) = (0, 0);
        for member in &mut self.members {
            member.subject = LEFT;
            if let Some(at) = find(subjects, member.id)
                && !seated[at]
                && weight + subjects[at].weight() <= LANE_BYTES
            {
                (member.subject, seated[at]) = (at as u32, true);
                weight += subjects[at].weight();
                found += 1;
            }
        }
        if found < self.members.len() && self.keyframe.len() < self.members.len() {
            let (known, mut places) = (self.keyframe.len(), 0..);
            (self.members).retain(|member| places.next() < Some(known) || member.subject != LEFT);
        }
        self.weight = weight;
        found
    }

    /// Quantises the members. Velocities are kept up only around a keyframe, which alone has them.
    #[inline]
    fn gather<'a>(
        &mut self,
        precision: Precision,
        subjects: &[Subject<'a>],
        track_velocity: bool,
        lineup: &mut Lineup<'a>,
    ) {
        for member in &mut self.members {
            let warp_before = member.warp_before.take();
            lineup.push(subjects.get(member.subject as usize).map(|subject| {
                let Subject { id, pose, fields } = subject;
                let mut state = State {
                    id: *id,
                    at: precision.quantise(pose),
                    velocity: [0; 4],
                    stance: pose.stance,
                    warp: pose.warp,
                };
                if track_velocity && precision.predicts() {
                    let [x, y, z, yaw, _] = state.at;
                    let [x, y, z, yaw] = std::mem::replace(&mut member.before, [x, y, z, yaw]);
                    member.warp_before = Some(state.warp);
                    if warp_before == member.warp_before {
                        let moved = precision.difference(state.at, [x, y, z, yaw, 0]);
                        state.velocity =
                            std::array::from_fn(|i| moved[i].clamp(-MAX_VELOCITY, MAX_VELOCITY));
                    }
                }
                (state, *fields)
            }));
        }
    }

    fn adopt(&mut self, present: &Lineup) {
        self.members.retain(|member| member.subject != LEFT);
        self.keyframe.clear();
        let entries = present.iter().flatten().map(|&(state, fields)| Entry {
            state,
            fields: FieldBytes::from_slice(fields),
        });
        self.keyframe.extend(entries);
        if self.members.len() < INLINE {
            self.members.shrink_to_fit();
            self.keyframe.shrink_to_fit();
        }
    }
}

/// Appends a keyframe that stands alone and says that a lane has nobody in it.
pub fn write_empty_lane(tile: TileId, lane: u32, out: &mut Vec<u8>) {
    let start = out.len();
    let mut bits = chunk::open(out, tile, ChunkKind::Keyframe, lane, 0);
    bits.flag(false);
    bits.finish();
    chunk::close(out, start);
}

#[inline]
fn write_chunk(
    out: &mut Vec<u8>,
    (tile, kind, lane): (TileId, ChunkKind, u32),
    basis: &Basis,
    present: &Lineup,
) {
    let start = out.len();
    let mut bits = chunk::open(out, tile, kind, lane, basis.age);
    basis.write(&mut bits, present);
    bits.finish();
    chunk::close(out, start);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::snapshot::{Tier, ViewSettings};
    use crate::{Grid, Position, TickRate};

    #[test]
    fn confirming_resting_objects_gives_the_bytes_of_encoding_them() {
        let grid = Grid::new([0.0; 2], 1000.0, 1, 1).unwrap();
        let tiling = Tiling::new(grid, TickRate::default(), ViewSettings::default()).unwrap();
        let (tier, x, z) = (Tier::Scene, 0, 0);
        let mut encoder = TileEncoder::new(&tiling, TileId { tier, x, z });
        let (mut encoded, mut confirmed) = (Encoded::default(), Encoded::default());
        let (mut ticks, mut confirmations) = (0.., 0);
        for count in [1, 5, 6, 200, 40, 0, 3] {
            let subject = |id: i32| Subject {
                id: EntityId(id as u64),
                pose: Pose {
                    position: Position::new(id * 97, 300, id * 31),
                    ..Pose::default()
                },
                fields: &[7; 20],
            };
            let mut subjects: Vec<_> = (200 - count..200).map(subject).collect();
            for (update, tick) in (0..9).zip(ticks.by_ref().map(Tick)) {
                let confirms = update > 0 && encoder.confirm(tick, &mut confirmed);
                encoder.encode(tick, update == 0, &mut subjects, &mut encoded);
                if confirms {
                    assert_eq!(
                        (confirmed.age, &confirmed.live),
                        (encoded.age, &encoded.live)
                    );
                    confirmations += 1;
                }
            }
        }
        assert!(confirmations >= 40, "{confirmations}");
    }
}
