//! The stored form of each record.
//!
//! Wire types are spelled out here field by field, so a change to one stops this file from
//! compiling instead of silently changing what old recordings mean.

use std::time::Duration;

use myriad_proto::collider::{ColliderChanges, ColliderNews, Region};
use myriad_proto::glam::{Quat, Vec3};
use myriad_proto::session::{Finding, Impact, MAX_DT, MIN_DT, Origin, Stretch, Verdict};
use myriad_proto::{
    Aim, Collider, EntityId, Fraction, Grid, InputNumber, Layers, Moment, Pose, Position, Ray,
    Shape, Solid, Tick, TickRate, WorldTime,
};

use super::{Drawn, Header, Input, Record, Shot, Snapshot};
use crate::view::Tier;

/// A value with a stored form.
pub(super) trait Stored: Sized {
    fn put(&self, out: &mut Vec<u8>);

    /// Takes one off the front of `bytes`. `None` if they hold none that is valid.
    fn take(bytes: &mut &[u8]) -> Option<Self>;
}

macro_rules! primitives {
    ($($type:ty),*) => {$(
        impl Stored for $type {
            fn put(&self, out: &mut Vec<u8>) {
                postcard::to_io(self, out).expect("a vector takes any number of bytes");
            }

            fn take(bytes: &mut &[u8]) -> Option<Self> {
                let value;
                (value, *bytes) = postcard::take_from_bytes(bytes).ok()?;
                Some(value)
            }
        }
    )*};
}

primitives!(bool, u8, u16, u32, u64, i16, i32, f32, String);

macro_rules! structs {
    ($($type:ident { $($field:tt),* })*) => {$(
        impl Stored for $type {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$field.put(out);)*
            }

            fn take(bytes: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Stored::take(bytes)?),* })
            }
        }
    )*};
}

structs! {
    EntityId { 0 }
    InputNumber { 0 }
    Tick { 0 }
    Fraction { 0 }
    Vec3 { x, y, z }
    Position { x, y, z }
    Aim { yaw, pitch }
    Pose { position, aim, stance, warp }
    Moment { from, to, fraction }
    Ray { origin, direction, max_distance }
    Impact { id, pose, hitbox, distance }
    Drawn { id, pose, tier, gliding, fields }
    Header {
        game, game_version, input_fields, state_fields, level_digest, level_seed, grid, tick_rate,
        player, started_micros
    }
    Input { number, dt, packed, predicted }
    Stretch { origin, state, first, checksums }
    Snapshot { own, others }
    Shot { input, ray, named, hit, nearby }
    Verdict { input, moment, ray, finding }
    WorldTime { 0 }
    Layers { 0 }
    Solid { shape, center, rotation }
    Region { column, row }
    ColliderChanges { removed, placed }
    ColliderNews { version, middle, known, changes, is_last }
}

macro_rules! enums {
    ($($type:ident { $($tag:literal $variant:ident $(($($part:ident),*))?),* })*) => {$(
        impl Stored for $type {
            fn put(&self, out: &mut Vec<u8>) {
                match self {$(Self::$variant $(($($part),*))? => {
                    out.push($tag);
                    $($($part.put(out);)*)?
                })*}
            }

            fn take(bytes: &mut &[u8]) -> Option<Self> {
                match u8::take(bytes)? {
                    $($tag => {
                        $($(let $part = Stored::take(bytes)?;)*)?
                        Some(Self::$variant $(($($part),*))?)
                    })*
                    _ => None,
                }
            }
        }
    )*};
}

enums! {
    Tier { 0 Near, 1 Mid, 2 Far, 3 Scene }
    Origin {
        0 Start, 1 Continued, 2 Damage(source), 3 Event(source, kind), 4 Update, 5 Idle,
        6 Colliders(version)
    }
    Finding { 0 Miss, 1 Player(impact), 2 Object(distance), 3 Failed }
    Record {
        0 Input(input), 1 Stretch(stretch), 2 Snapshot(snapshot), 3 Shot(shot), 4 Verdict(verdict),
        5 Hit(input, target), 6 Message(size), 7 Relinked, 8 Gap(dropped), 9 End, 10 Colliders(news)
    }
}

/// How many kinds of record this release knows. It passes over any other.
pub(super) const KINDS: u8 = 11;

impl<T: Stored> Stored for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        self.iter().for_each(|value| value.put(out));
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        match bool::take(bytes)? {
            true => T::take(bytes).map(Some),
            false => Some(None),
        }
    }
}

impl<T: Stored> Stored for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        self.iter().for_each(|value| value.put(out));
    }

    /// It grows only by what is really there, whatever the count says.
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        (0..u64::take(bytes)?).map(|_| T::take(bytes)).collect()
    }
}

impl<A: Stored, B: Stored> Stored for (A, B) {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        Some((A::take(bytes)?, B::take(bytes)?))
    }
}

/// An input's `dt`.
impl Stored for Duration {
    fn put(&self, out: &mut Vec<u8>) {
        self.subsec_micros().put(out);
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        Some(Self::from_micros(u32::take(bytes)?.into()))
            .filter(|dt| (MIN_DT..=MAX_DT).contains(dt))
    }
}

impl Stored for TickRate {
    fn put(&self, out: &mut Vec<u8>) {
        self.hz().put(out);
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        Self::new(u32::take(bytes)?).ok()
    }
}

impl Stored for Grid {
    fn put(&self, out: &mut Vec<u8>) {
        ((self.origin().x, self.origin().z), self.cell_mm()).put(out);
        (self.columns(), self.rows()).put(out);
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let metres = |mm: i32| f64::from(mm) / 1000.0;
        let (((x, z), cell), (columns, rows)) = Stored::take(bytes)?;
        Self::new([metres(x), metres(z)], metres(cell), columns, rows).ok()
    }
}

impl Stored for Quat {
    fn put(&self, out: &mut Vec<u8>) {
        (self.xyz(), self.w).put(out);
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let (Vec3 { x, y, z }, w) = Stored::take(bytes)?;
        Some(Self::from_xyzw(x, y, z, w))
    }
}

impl Stored for Shape {
    fn put(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Sphere { radius } => (0u8, radius).put(out),
            Self::Capsule {
                half_height,
                radius,
            } => (1u8, (half_height, radius)).put(out),
            Self::Box { half_extents } => (2u8, half_extents).put(out),
        }
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        match u8::take(bytes)? {
            0 => Stored::take(bytes).map(|radius| Self::Sphere { radius }),
            1 => Stored::take(bytes).map(|(half_height, radius)| Self::Capsule {
                half_height,
                radius,
            }),
            2 => Stored::take(bytes).map(|half_extents| Self::Box { half_extents }),
            _ => None,
        }
    }
}

impl Stored for Collider {
    fn put(&self, out: &mut Vec<u8>) {
        ((self.id, self.position), (self.solid, self.layers)).put(out);
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let ((id, position), (solid, layers)) = Stored::take(bytes)?;
        let mut collider = Self::new(id, Pose::default(), solid);
        (collider.position, collider.solid, collider.layers) = (position, solid, layers);
        Some(collider).filter(Self::is_valid)
    }
}
