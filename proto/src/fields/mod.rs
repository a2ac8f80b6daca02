//! Declared fields: a game lists them once, and gets packing and a [`Schema`] that servers read as
//! data.
//!
//! The packed form is each field in order, little-endian, at a fixed size. Every value survives
//! packing exactly, so a predicted state can be compared with the server's byte for byte.

mod audience;
mod outline;
mod quantised;
mod schema;
mod value;

pub use audience::FieldAudience;
#[doc(hidden)]
pub use outline::{Divergence, Outline};
pub use quantised::Quantised;
pub use schema::{Blend, Field, Kind, Schema, SchemaError};
pub use value::Value;

/// A struct declared with [`fields!`](crate::fields!).
pub trait Fields: Value + Default + PartialEq + std::fmt::Debug + Send + Sync + 'static {
    /// Its fields, in packed order.
    const FIELDS: &'static [Field];

    /// Its fields as data.
    ///
    /// # Errors
    /// If ids do not rise, or a blend does not suit its field's type.
    fn schema() -> Result<Schema, SchemaError> {
        Schema::new(Self::FIELDS.to_vec())
    }

    /// Reads what any version of the game packed. Fields that have been appended since are zeroes,
    /// and those of a later version are passed over.
    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut padded = bytes.to_vec();
        padded.resize(Self::BYTES, 0);
        Self::unpack(&padded)
    }

    /// Changes packed fields where they lie, and keeps those of a later version. If `bytes` are not
    /// valid, it does nothing and returns `None`.
    fn edit<T>(bytes: &mut Vec<u8>, change: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let mut fields = Self::from_bytes(bytes)?;
        let result = change(&mut fields);
        bytes.resize(bytes.len().max(Self::BYTES), 0);
        fields.pack(bytes);
        Some(result)
    }
}

/// Declares a struct of fields, each with a stable id and optionally a [`Blend`].
///
/// Ids must rise. A later version of a game may append fields, but never change or remove one.
/// The struct is `Copy`, `Debug` and `PartialEq`, and its default is all zeroes.
///
/// A shallow field may name a [`FieldAudience`] after its id. One that holds another such struct
/// has the narrowest audience of any field inside.
///
/// ```
/// use myriad_proto::fields::{Fields, Quantised, Value};
///
/// myriad_proto::fields! {
///     /// What others see of a player.
///     pub struct Shallow {
///         1 => health: u8,
///         2 => lean: Quantised<-1, 1, 8> as Linear,
///         3 for Group => ammo: u8,
///     }
/// }
///
/// assert_eq!(Shallow::BYTES, 3);
/// assert_eq!(Shallow::FIELDS[1].name, "lean");
/// ```
#[macro_export]
macro_rules! fields {
    (@blend) => { $crate::fields::Blend::Step };
    (@blend $blend:ident) => { $crate::fields::Blend::$blend };
    (@audience $type:ty $(, $audience:ident)?) => {
        <$type as $crate::fields::Value>::AUDIENCE
            $(.narrower($crate::fields::FieldAudience::$audience))?
    };
    ($(
        $(#[$meta:meta])*
        $vis:vis struct $name:ident {
            $(
                $(#[$field_meta:meta])*
                $id:literal $(for $audience:ident)? =>
                    $field_vis:vis $field:ident : $type:ty $(as $blend:ident)?
            ),* $(,)?
        }
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        $vis struct $name {
            $($(#[$field_meta])* $field_vis $field: $type,)*
        }

        #[allow(unused_mut, unused_variables, unused_assignments)]
        impl $crate::fields::Value for $name {
            const KIND: $crate::fields::Kind = $crate::fields::Kind::Opaque;
            const BYTES: usize = 0 $(+ <$type as $crate::fields::Value>::BYTES)*;
            const ZERO: Self = Self { $($field: <$type as $crate::fields::Value>::ZERO,)* };
            const AUDIENCE: $crate::fields::FieldAudience = $crate::fields::FieldAudience::Everyone
                $(.narrower($crate::fields!(@audience $type $(, $audience)?)))*;

            #[inline]
            fn pack(&self, mut out: &mut [u8]) {
                $(
                    $crate::fields::Value::pack(&self.$field, out);
                    out = &mut out[<$type as $crate::fields::Value>::BYTES..];
                )*
            }

            #[inline]
            fn unpack(mut bytes: &[u8]) -> Option<Self> {
                Some(Self {$($field: {
                    let value = <$type as $crate::fields::Value>::unpack(bytes)?;
                    bytes = &bytes[<$type as $crate::fields::Value>::BYTES..];
                    value
                },)*})
            }
        }

        impl Default for $name {
            fn default() -> Self {
                <Self as $crate::fields::Value>::ZERO
            }
        }

        impl $crate::fields::Fields for $name {
            const FIELDS: &'static [$crate::fields::Field] = &[$($crate::fields::Field {
                id: $id,
                name: ::std::borrow::Cow::Borrowed(stringify!($field)),
                kind: <$type as $crate::fields::Value>::KIND,
                bytes: <$type as $crate::fields::Value>::BYTES,
                blend: $crate::fields!(@blend $($blend)?),
                audience: $crate::fields!(@audience $type $(, $audience)?),
            },)*];
        }
    )*};
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Fraction;

    crate::fields! {
        struct Sample {
            1 => alive: bool,
            2 => height: i16 as Linear,
            3 => heading: u8 as Angle,
            5 => speed: f32 as Linear,
            6 => slots: [u8; 2],
        }

        struct Reordered {
            2 => first: u8,
            1 => second: u8,
        }
    }

    const SAMPLE: Sample = Sample {
        alive: true,
        height: -2,
        heading: 250,
        speed: 1.0,
        slots: [7, 8],
    };
    const PACKED: [u8; 10] = [1, 0xfe, 0xff, 250, 0, 0, 0x80, 0x3f, 7, 8];

    #[test]
    fn fields_pack_in_order_little_endian() {
        let mut out = [0; Sample::BYTES];
        SAMPLE.pack(&mut out);
        assert_eq!(out, PACKED);
        assert_eq!(Sample::unpack(&PACKED), Some(SAMPLE));
    }

    #[test]
    fn an_edit_fills_in_what_an_earlier_version_lacked_and_keeps_what_a_later_one_added() {
        let (mut earlier, mut later) = (vec![1, 5, 0], [&PACKED[..], &[42]].concat());
        for bytes in [&mut earlier, &mut later] {
            Sample::edit(bytes, |sample| sample.heading = 9).unwrap();
        }
        assert_eq!(earlier, [1, 5, 0, 9, 0, 0, 0, 0, 0, 0]);
        assert_eq!(later, [1, 0xfe, 0xff, 9, 0, 0, 0x80, 0x3f, 7, 8, 42]);
    }

    #[test]
    fn short_bytes_nan_and_infinity_are_refused() {
        assert_eq!(Sample::unpack(&PACKED[..9]), None);
        for bad in [f32::NAN, f32::INFINITY] {
            let mut bytes = PACKED;
            bytes[4..8].copy_from_slice(&bad.to_le_bytes());
            assert_eq!(Sample::unpack(&bytes), None);
        }
    }

    #[test]
    fn a_schema_blends_each_field_as_declared() {
        let later = Sample {
            alive: false,
            height: 10,
            heading: 10,
            speed: 3.0,
            slots: [0, 0],
        };
        let (mut to, mut out) = ([0; 10], [0; 10]);
        later.pack(&mut to);
        Sample::schema()
            .unwrap()
            .blend(&PACKED, &to, Fraction(2048), &mut out);
        let expected = Sample {
            height: 4,
            heading: 2,
            speed: 2.0,
            ..SAMPLE
        };
        assert_eq!(Sample::unpack(&out), Some(expected));
    }

    #[test]
    fn ids_that_do_not_rise_are_refused_by_name() {
        assert_eq!(
            Reordered::schema(),
            Err(SchemaError::IdOrder("second".into()))
        );
    }
}
