//! The types that a field can have.

use super::{FieldAudience, Kind};
use crate::{Aim, EntityId, GroupId, Position};

/// A value with a packed form of fixed size.
pub trait Value: Copy {
    /// How a server that knows only the schema reads it.
    const KIND: Kind;
    /// Its packed size.
    const BYTES: usize;
    /// The value that packs to zeroes.
    const ZERO: Self;
    /// The narrowest audience of any field inside it.
    const AUDIENCE: FieldAudience = FieldAudience::Everyone;

    /// Writes to the start of `out`.
    ///
    /// # Panics
    /// If `out` is shorter than [`Value::BYTES`].
    fn pack(&self, out: &mut [u8]);

    /// Reads from the start of `bytes`. `None` if they are too few or hold no valid value, such
    /// as a float that is not finite.
    fn unpack(bytes: &[u8]) -> Option<Self>;

    /// Its packed form, for a payload or a message.
    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = vec![0; Self::BYTES];
        self.pack(&mut bytes);
        bytes
    }
}

macro_rules! number {
    ($kind:ident, $valid:expr, $($type:ty),*) => {$(
        impl Value for $type {
            const KIND: Kind = Kind::$kind;
            const BYTES: usize = size_of::<$type>();
            const ZERO: Self = 0 as $type;

            #[inline]
            fn pack(&self, out: &mut [u8]) {
                out[..Self::BYTES].copy_from_slice(&self.to_le_bytes());
            }

            #[inline]
            fn unpack(bytes: &[u8]) -> Option<Self> {
                Some(Self::from_le_bytes(*bytes.first_chunk()?)).filter($valid)
            }
        }
    )*};
}

number!(Unsigned, |_| true, u8, u16, u32, u64);
number!(Signed, |_| true, i8, i16, i32, i64);
number!(Float, |value| value.is_finite(), f32);

/// Implements [`Value`] for a type through another that already has it.
macro_rules! stored_as {
    ($type:ty, $stored:ty, $kind:ident, $zero:expr, $store:expr, $load:expr) => {
        impl Value for $type {
            const KIND: Kind = Kind::$kind;
            const BYTES: usize = <$stored>::BYTES;
            const ZERO: Self = $zero;

            #[inline]
            fn pack(&self, out: &mut [u8]) {
                <$stored>::pack(&$store(*self), out);
            }

            #[inline]
            fn unpack(bytes: &[u8]) -> Option<Self> {
                <$stored>::unpack(bytes).and_then($load)
            }
        }
    };
}

stored_as!(bool, u8, Bool, false, u8::from, |byte| (byte < 2)
    .then_some(byte == 1));
stored_as!(
    EntityId,
    u64,
    Unsigned,
    EntityId(0),
    |id: EntityId| id.0,
    |id| Some(EntityId(id))
);
stored_as!(
    GroupId,
    u64,
    Unsigned,
    GroupId(0),
    |id: GroupId| id.0,
    |id| Some(GroupId(id))
);
stored_as!(
    Position,
    [i32; 3],
    Opaque,
    Position::new(0, 0, 0),
    |at: Position| [at.x, at.y, at.z],
    |[x, y, z]| Some(Position::new(x, y, z))
);
stored_as!(
    Aim,
    [u16; 2],
    Opaque,
    Aim { yaw: 0, pitch: 0 },
    |aim: Aim| [aim.yaw, aim.pitch as u16],
    |[yaw, pitch]| Some(Aim {
        yaw,
        pitch: pitch as i16
    })
);

impl<T: Value, const N: usize> Value for [T; N] {
    const KIND: Kind = Kind::Opaque;
    const BYTES: usize = T::BYTES * N;
    const ZERO: Self = [T::ZERO; N];
    const AUDIENCE: FieldAudience = T::AUDIENCE;

    #[inline]
    fn pack(&self, out: &mut [u8]) {
        let out = &mut out[..Self::BYTES];
        for (index, value) in self.iter().enumerate() {
            value.pack(&mut out[index * T::BYTES..]);
        }
    }

    #[inline]
    fn unpack(bytes: &[u8]) -> Option<Self> {
        let bytes = bytes.get(..Self::BYTES)?;
        let mut values = Self::ZERO;
        for (index, value) in values.iter_mut().enumerate() {
            *value = T::unpack(&bytes[index * T::BYTES..])?;
        }
        Some(values)
    }
}
