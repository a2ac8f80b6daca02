//! The body of a chunk: a lane's entities, written against its keyframe.
//!
//! First comes a verdict on each entity of the keyframe, in its order, with whatever differs from
//! the prediction. Then come the entities that the keyframe lacks, in full.

use arrayvec::ArrayVec;
use smallvec::SmallVec;

use super::MAX_ENTITY_BYTES;
use super::bits::{BitReader, BitWriter, zigzag};
use super::precision::{Precision, Steps, YAW};
use crate::EntityId;

/// The most entities in a lane, counting those that have left since its keyframe.
pub(super) const MAX_LANE_ENTITIES: usize = 32;

/// The largest velocity on any axis, in steps an update.
pub(super) const MAX_VELOCITY: i32 = 1023;

/// A turn is predicted to last this many updates: people flick and stop.
const TURN_UPDATES: u32 = 3;

const ORDER_BITS: u32 = 3;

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

/// The Golomb orders of one chunk's residuals.
#[derive(Clone, Copy)]
struct Orders {
    level: u32,
    turn: u32,
}

impl Orders {
    /// Close to the best orders, from the mean width of the residuals.
    fn suiting(residuals: &[Steps]) -> Self {
        let width = |value: i32| u32::BITS - zigzag(value).leading_zeros();
        let (mut level, mut turn, mut count) = (0, 0, 0);
        for residual in residuals.iter().filter(|residual| **residual != [0; 5]) {
            level += width(residual[0]) + width(residual[2]);
            turn += width(residual[YAW]) + width(residual[YAW + 1]) + 1;
            count += 2;
        }
        let order = |sum: u32| (sum.saturating_sub(count / 4) / count.max(1)).min(7);
        Self {
            level: order(level),
            turn: order(turn),
        }
    }

    #[inline]
    fn write(self, bits: &mut BitWriter, [x, y, z, yaw, pitch]: Steps) {
        bits.signed(x, self.level);
        bits.signed(z, self.level);
        bits.flag(y != 0);
        if y != 0 {
            bits.signed(y, self.level);
        }
        bits.signed(yaw, self.turn);
        bits.signed(pitch, self.turn.saturating_sub(2));
    }

    #[inline]
    fn read(self, bits: &mut BitReader) -> Steps {
        let (x, z) = (bits.signed(self.level), bits.signed(self.level));
        let y = if bits.flag() {
            bits.signed(self.level)
        } else {
            0
        };
        let yaw = bits.signed(self.turn);
        [x, y, z, yaw, bits.signed(self.turn.saturating_sub(2))]
    }

    /// A velocity is about as surprising as the residual that built up, over the time it took.
    #[inline]
    fn of_velocity(self, age: u32) -> [u32; 4] {
        let slower = |order: u32| (order + 1).saturating_sub(age.max(1).ilog2());
        [slower(self.level), 0, slower(self.level), slower(self.turn)]
    }
}

const NEWCOMER_VELOCITY_ORDERS: [u32; 4] = [3, 0, 3, 2];

impl Basis<'_> {
    #[inline]
    fn predict(&self, base: &State) -> Steps {
        let [x, y, z, yaw] = base.velocity;
        let over = |velocity: i32| velocity.wrapping_mul(self.age as i32);
        let turned = yaw.wrapping_mul(self.age.min(TURN_UPDATES) as i32);
        self.precision
            .sum(base.at, [over(x), over(y), over(z), turned, 0])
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

    /// The id and height that the first newcomer's are written against.
    fn last_known(&self) -> (u64, i32) {
        let last = self.keyframe.last();
        last.map_or((0, 0), |entry| (entry.state.id.0, entry.state.at[1]))
    }

    /// `lane` has a place for each entity of the keyframe, empty if it has left, then newcomers.
    pub(super) fn write(&self, bits: &mut BitWriter, lane: &[Option<Present>]) {
        let (known, newcomers) = lane.split_at(self.keyframe.len());
        if !known.is_empty() {
            self.write_known(bits, known);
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

    fn write_known(&self, bits: &mut BitWriter, known: &[Option<Present>]) {
        let mut residuals = ArrayVec::<Steps, MAX_LANE_ENTITIES>::new();
        for (base, now) in self.keyframe.iter().zip(known) {
            residuals.push(now.map_or([0; 5], |(state, _)| {
                self.precision
                    .difference(state.at, self.predict(&base.state))
            }));
        }
        let orders = Orders::suiting(&residuals);
        bits.put(orders.level.into(), ORDER_BITS);
        bits.put(orders.turn.into(), ORDER_BITS);
        for ((base, now), residual) in self.keyframe.iter().zip(known).zip(residuals) {
            let Some((state, fields)) = now else {
                bits.put(0b000, 3);
                continue;
            };
            let before = (base.state.stance, base.state.warp, &base.fields[..]);
            let details = (state.stance, state.warp, *fields);
            let same_velocity = !self.with_velocity || state.velocity == base.state.velocity;
            if details != before {
                bits.put(0b100, 3);
                write_details(bits, before, details);
            } else if residual == [0; 5] && same_velocity {
                bits.put(0b10, 2);
                continue;
            } else {
                bits.put(0b1, 1);
            }
            orders.write(bits, residual);
            if self.with_velocity {
                let expected = self.predict_velocity(&base.state, state.at);
                for (axis, order) in orders.of_velocity(self.age).into_iter().enumerate() {
                    bits.signed(state.velocity[axis] - expected[axis], order);
                }
            }
        }
    }

    /// Appends the lane's entities to `lane`. `None` if the bits are not a body.
    pub(super) fn read(&self, bits: &mut BitReader, lane: &mut Vec<Entry>) -> Option<()> {
        if !self.keyframe.is_empty() {
            self.read_known(bits, lane)?;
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

    fn read_known(&self, bits: &mut BitReader, lane: &mut Vec<Entry>) -> Option<()> {
        let orders = Orders {
            level: bits.take(ORDER_BITS) as u32,
            turn: bits.take(ORDER_BITS) as u32,
        };
        for base in self.keyframe {
            let moved = bits.flag();
            let as_predicted = !moved && bits.flag();
            let has_details = !moved && !as_predicted;
            if has_details && !bits.flag() {
                continue;
            }
            let mut entry = Entry {
                state: base.state,
                fields: FieldBytes::from_slice(&base.fields),
            };
            entry.state.at = self.predict(&base.state);
            if has_details {
                read_details(bits, &mut entry)?;
            }
            if !as_predicted {
                let state = &mut entry.state;
                state.at = self.precision.sum(state.at, orders.read(bits));
                if self.with_velocity {
                    state.velocity = self.predict_velocity(&base.state, state.at);
                    for (axis, order) in orders.of_velocity(self.age).into_iter().enumerate() {
                        state.velocity[axis] =
                            state.velocity[axis].wrapping_add(bits.signed(order));
                    }
                }
            }
            lane.push(entry);
        }
        Some(())
    }
}

/// Stance, warp and fields: the things that seldom change.
type Details<'a> = (u8, u8, &'a [u8]);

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
