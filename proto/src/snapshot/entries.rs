//! The body of a chunk: a lane's entities, written against its keyframe.
//!
//! First comes a verdict on each entity of the keyframe, in its order, with whatever differs from
//! the prediction. Then come the entities that the keyframe lacks, in full.

use arrayvec::ArrayVec;
use smallvec::SmallVec;

use super::MAX_ENTITY_BYTES;
use super::bits::{BitReader, BitWriter, zigzag};
use super::codes::{Code, Tally};
use super::precision::{Precision, Steps, YAW};
use super::prediction::{Codes, MAX_VELOCITY, VELOCITY_CODES};
use crate::EntityId;

/// The most entities in a lane, counting those that have left since its keyframe.
pub(super) const MAX_LANE_ENTITIES: usize = 32;

/// A lane of fewer entities has too little to gain from naming its own codes.
const MIN_TO_NAME_CODES: usize = 6;

/// Which of a chunk's [`Codes`] each axis of a residual takes.
const CODE_OF_AXIS: [usize; 5] = [0, 1, 0, 2, 3];

/// An entity's packed fields.
pub type FieldBytes = SmallVec<[u8; 16]>;

/// What both ends know of an entity, but for its fields.
#[derive(Clone, Copy, Debug)]
pub(super) struct State {
    pub(super) id: EntityId,
    pub(super) at: Steps,
    /// Of X, Y, Z and yaw. Only keyframes carry it.
    pub(super) velocity: [i32; 4],
    pub(super) stance: u8,
    pub(super) warp: u8,
}

/// An entity that a keyframe or a decoder holds.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) state: State,
    pub(super) fields: FieldBytes,
}

impl Entry {
    #[inline]
    fn details(&self) -> Details<'_> {
        (self.state.stance, self.state.warp, &self.fields)
    }
}

/// An entity on its way into a chunk.
pub(super) type Present<'a> = (State, &'a [u8]);

/// What a body is written against.
#[derive(Clone, Copy)]
pub(super) struct Basis<'a> {
    pub(super) precision: Precision,
    pub(super) keyframe: &'a [Entry],
    /// Updates since the keyframe.
    pub(super) age: u32,
    pub(super) with_velocity: bool,
}

/// Codes that take fewer bits for these residuals than `usual` does, their own naming included.
fn better_codes(usual: Codes, residuals: impl Iterator<Item = Steps>) -> Option<Codes> {
    let mut tallies = [Tally::default(); 4];
    for residual in residuals {
        for (value, code) in residual.into_iter().zip(CODE_OF_AXIS) {
            tallies[code].count(value);
        }
    }
    let cost = |codes: Codes| -> u16 {
        let costs = tallies.iter().zip(codes);
        costs.map(|(tally, code)| tally.cost(code)).sum()
    };
    let best = tallies.each_ref().map(Tally::cheapest);
    (cost(best) + 4 * (Code::BITS as u16) < cost(usual)).then_some(best)
}

/// What has become of an entity of the keyframe.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Moved,
    AsPredicted,
    Changed,
    Left,
}

impl Verdict {
    #[inline]
    fn write(self, bits: &mut BitWriter) {
        let (word, length) = [(0b1, 1), (0b10, 2), (0b100, 3), (0b000, 3)][self as usize];
        bits.put(word, length);
    }

    #[inline]
    fn read(bits: &mut BitReader) -> Self {
        let zeroes = bits.peek().trailing_zeros().min(3);
        bits.skip((zeroes + 1).min(3));
        [Self::Moved, Self::AsPredicted, Self::Changed, Self::Left][zeroes as usize]
    }
}

/// The body of a lane whose `known` entities, of which it has some, are all as predicted.
pub(super) fn write_all_as_predicted(bits: &mut BitWriter, known: usize) {
    let (is_plain, names_codes, has_newcomer) = (false, false, false);
    bits.flag(is_plain);
    if known >= MIN_TO_NAME_CODES {
        bits.flag(names_codes);
    }
    (0..known).for_each(|_| Verdict::AsPredicted.write(bits));
    bits.flag(has_newcomer);
}

const NEWCOMER_VELOCITY_ORDERS: [u32; 4] = [3, 0, 3, 2];

impl Basis<'_> {
    #[inline]
    fn predict(&self, base: &State, reach: [i32; 4]) -> Steps {
        let over = |axis: usize| {
            base.velocity[axis]
                .wrapping_mul(reach[axis])
                .wrapping_add(8)
                >> 4
        };
        let moved = [over(0), over(1), over(2), over(YAW), 0];
        self.precision.sum(base.at, moved)
    }

    /// The likely velocity of an entity that has come from `base` to `at`: its mean, on the level.
    #[inline]
    fn predict_velocity(&self, base: &State, at: Steps) -> [i32; 4] {
        let mean = |axis: usize| {
            let mean = at[axis].wrapping_sub(base.at[axis]) / (self.age as i32).max(1);
            mean.clamp(-MAX_VELOCITY, MAX_VELOCITY)
        };
        [mean(0), 0, mean(2), 0]
    }

    /// Brings each velocity to the nearest that a keyframe written against this can carry.
    pub(super) fn round_velocities(&self, lane: &mut [Option<Present>]) {
        let coarseness = self.precision.horizon.coarseness();
        for (base, now) in self.keyframe.iter().zip(lane) {
            let Some((state, _)) = now else { continue };
            let expected = self.predict_velocity(&base.state, state.at);
            for (axis, bits) in coarseness.into_iter().enumerate() {
                let correction = state.velocity[axis] - expected[axis] + (1 << bits >> 1);
                state.velocity[axis] = expected[axis] + (correction >> bits << bits);
            }
        }
    }

    /// The id and height that the first newcomer's are written against.
    fn last_known(&self) -> (u64, i32) {
        let last = self.keyframe.last();
        last.map_or((0, 0), |entry| (entry.state.id.0, entry.state.at[1]))
    }

    /// `lane` has a place for each entity of the keyframe, empty if it has left, then newcomers.
    pub(super) fn write(&self, bits: &mut BitWriter, lane: &[Option<Present>]) {
        let (known, newcomers) = lane.split_at(self.keyframe.len());
        if !known.is_empty() && self.write_known(bits, known, newcomers.is_empty()) {
            return;
        }
        let (mut last_id, mut last_height) = self.last_known();
        let precision = self.precision;
        for (state, fields) in newcomers.iter().flatten() {
            let [x, y, z, yaw, pitch] = state.at;
            bits.flag(true);
            bits.wide(state.id.0 ^ last_id);
            bits.signed(x - precision.centre[0], precision.offset_order);
            bits.signed(z - precision.centre[1], precision.offset_order);
            bits.signed(y.wrapping_sub(last_height), precision.height_order());
            bits.put(zigzag(yaw).into(), precision.angle_bits());
            bits.signed(pitch, precision.angle_bits() - 4);
            if self.with_velocity {
                for (velocity, order) in state.velocity.into_iter().zip(NEWCOMER_VELOCITY_ORDERS) {
                    bits.signed(velocity, order);
                }
            }
            write_details(bits, (0, 0, &[]), (state.stance, state.warp, fields));
            (last_id, last_height) = (state.id.0, y);
        }
        bits.flag(false);
    }

    /// Returns whether the chunk is plain: everyone has moved, and nothing else has happened.
    #[inline]
    fn write_known(&self, bits: &mut BitWriter, known: &[Option<Present>], is_all: bool) -> bool {
        let horizon = self.precision.horizon;
        let (reach, mut codes) = (horizon.reach(self.age), horizon.codes(self.age));
        let mut findings = ArrayVec::<(Verdict, Steps), MAX_LANE_ENTITIES>::new();
        let mut is_plain = is_all;
        for (base, now) in self.keyframe.iter().zip(known) {
            let finding = self.judge(base, now, reach);
            is_plain &= finding.0 == Verdict::Moved;
            findings.push(finding);
        }
        bits.flag(is_plain);
        if known.len() >= MIN_TO_NAME_CODES {
            let written = findings.iter().filter_map(|&(verdict, residual)| {
                matches!(verdict, Verdict::Moved | Verdict::Changed).then_some(residual)
            });
            let better = better_codes(codes, written);
            bits.flag(better.is_some());
            for code in better.iter().flatten() {
                bits.put(code.0.into(), Code::BITS);
            }
            codes = better.unwrap_or(codes);
        }
        for ((base, now), &(verdict, residual)) in self.keyframe.iter().zip(known).zip(&findings) {
            if !is_plain {
                verdict.write(bits);
            }
            let Some((state, fields)) = now.as_ref().filter(|_| verdict != Verdict::AsPredicted)
            else {
                continue;
            };
            if verdict == Verdict::Changed {
                write_details(bits, base.details(), (state.stance, state.warp, fields));
            }
            for axis in 0..residual.len() {
                codes[CODE_OF_AXIS[axis]].write(bits, residual[axis]);
            }
            if self.with_velocity {
                let expected = self.predict_velocity(&base.state, state.at);
                for (axis, dropped) in horizon.coarseness().into_iter().enumerate() {
                    let correction = (state.velocity[axis] - expected[axis]) >> dropped;
                    VELOCITY_CODES[axis].write(bits, correction);
                }
            }
        }
        is_plain
    }

    #[inline(always)]
    fn judge(&self, base: &Entry, now: &Option<Present>, reach: [i32; 4]) -> (Verdict, Steps) {
        let Some((state, fields)) = now else {
            return (Verdict::Left, [0; 5]);
        };
        let predicted = self.predict(&base.state, reach);
        let residual = self.precision.difference(state.at, predicted);
        let same_velocity = !self.with_velocity || state.velocity == base.state.velocity;
        let verdict = if differ((state.stance, state.warp, fields), base.details()) {
            Verdict::Changed
        } else if residual.iter().fold(0, |bits, axis| bits | axis) == 0 && same_velocity {
            Verdict::AsPredicted
        } else {
            Verdict::Moved
        };
        (verdict, residual)
    }

    /// Appends the lane's entities to `lane`. `None` if the bits are not a body.
    pub(super) fn read(&self, bits: &mut BitReader, lane: &mut Vec<Entry>) -> Option<()> {
        if !self.keyframe.is_empty() && self.read_known(bits, lane)? {
            return bits.is_sound().then_some(());
        }
        let (mut last_id, mut last_height) = self.last_known();
        let precision = self.precision;
        while bits.flag() {
            last_id ^= bits.wide();
            let [x, z] = precision
                .centre
                .map(|centre| centre.wrapping_add(bits.signed(precision.offset_order)));
            last_height = last_height.wrapping_add(bits.signed(precision.height_order()));
            let folded_yaw = bits.take(precision.angle_bits()) as i32;
            let yaw = (folded_yaw >> 1) ^ -(folded_yaw & 1);
            let pitch = precision.wrap(bits.signed(precision.angle_bits() - 4));
            let mut state = State {
                id: EntityId(last_id),
                at: [x, last_height, z, yaw, pitch],
                velocity: [0; 4],
                stance: 0,
                warp: 0,
            };
            if self.with_velocity {
                state.velocity = NEWCOMER_VELOCITY_ORDERS.map(|order| bits.signed(order));
            }
            let fields = FieldBytes::new();
            let mut entry = Entry { state, fields };
            read_details(bits, &mut entry)?;
            if lane.len() == MAX_LANE_ENTITIES {
                return None;
            }
            lane.push(entry);
        }
        bits.is_sound().then_some(())
    }

    /// Returns whether the chunk is plain.
    #[inline]
    fn read_known(&self, bits: &mut BitReader, lane: &mut Vec<Entry>) -> Option<bool> {
        let horizon = self.precision.horizon;
        let (reach, is_plain) = (horizon.reach(self.age), bits.flag());
        let codes = match self.keyframe.len() >= MIN_TO_NAME_CODES && bits.flag() {
            true => [(); 4].map(|()| Code(bits.take(Code::BITS) as u8)),
            false => horizon.codes(self.age),
        };
        for base in self.keyframe {
            let verdict = if is_plain {
                Verdict::Moved
            } else {
                Verdict::read(bits)
            };
            if verdict == Verdict::Left {
                continue;
            }
            let mut entry = Entry {
                state: base.state,
                fields: FieldBytes::from_slice(&base.fields),
            };
            entry.state.at = self.predict(&base.state, reach);
            if verdict == Verdict::Changed {
                read_details(bits, &mut entry)?;
            }
            if verdict != Verdict::AsPredicted {
                let (state, mut residual) = (&mut entry.state, [0; 5]);
                for axis in 0..residual.len() {
                    residual[axis] = codes[CODE_OF_AXIS[axis]].read(bits);
                }
                state.at = self.precision.sum(state.at, residual);
                if self.with_velocity {
                    state.velocity = self.predict_velocity(&base.state, state.at);
                    for (axis, dropped) in horizon.coarseness().into_iter().enumerate() {
                        let correction = VELOCITY_CODES[axis].read(bits) << dropped;
                        state.velocity[axis] = state.velocity[axis].wrapping_add(correction);
                    }
                }
            }
            lane.push(entry);
        }
        Some(is_plain)
    }
}

/// Stance, warp and fields: the things that seldom change.
type Details<'a> = (u8, u8, &'a [u8]);

/// Fields are mostly a few bytes, which take less time to compare than a call to `memcmp` does.
#[inline(always)]
fn differ(a: Details, b: Details) -> bool {
    let bytes = a.2.iter().zip(b.2);
    bytes.fold((a.0 ^ b.0) | (a.1 ^ b.1), |bits, (a, b)| bits | (a ^ b)) != 0
        || a.2.len() != b.2.len()
}

/// Fields go in groups of eight bytes. A changed group has a mask, then only its changed bytes.
fn write_details(bits: &mut BitWriter, before: Details, (stance, warp, fields): Details) {
    bits.golomb((stance ^ before.0).into(), 0);
    bits.golomb(warp.wrapping_sub(before.1).into(), 0);
    bits.signed(fields.len() as i32 - before.2.len() as i32, 0);
    for (group, bytes) in fields.chunks(8).enumerate() {
        let differs =
            |&(place, byte): &(usize, &u8)| before.2.get(group * 8 + place).unwrap_or(&0) != byte;
        let changes = || bytes.iter().enumerate().filter(differs);
        let mask = changes().fold(0, |mask, (place, _)| mask | 1 << place);
        bits.flag(mask != 0);
        if mask != 0 {
            bits.put(mask, bytes.len() as u32);
            changes().for_each(|(_, &byte)| bits.put(byte.into(), 8));
        }
    }
}

fn read_details(bits: &mut BitReader, Entry { state, fields }: &mut Entry) -> Option<()> {
    state.stance ^= bits.golomb(0) as u8;
    state.warp = state.warp.wrapping_add(bits.golomb(0) as u8);
    let length = fields.len().checked_add_signed(bits.signed(0) as isize)?;
    if length > MAX_ENTITY_BYTES {
        return None;
    }
    fields.resize(length, 0);
    for bytes in fields.chunks_mut(8) {
        if bits.flag() {
            let mask = bits.take(bytes.len() as u32);
            for (place, byte) in bytes.iter_mut().enumerate() {
                if mask >> place & 1 == 1 {
                    *byte = bits.take(8) as u8;
                }
            }
        }
    }
    Some(())
}
