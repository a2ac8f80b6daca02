//! Fields as data, for servers that run no game code.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::FieldAudience;
use crate::Fraction;
use crate::limits::MAX_DEEP_BYTES;

/// How a field's bytes are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Kind {
    /// Zero or one.
    Bool,
    /// An unsigned integer.
    Unsigned,
    /// A signed integer.
    Signed,
    /// A finite `f32`.
    Float,
    /// A [`Quantised`](super::Quantised) number.
    Quantised {
        /// The least value.
        min: i32,
        /// The greatest value.
        max: i32,
        /// The precision.
        bits: u32,
    },
    /// An array or a nested struct, which only the game reads.
    Opaque,
}

/// What a field shows between two frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Blend {
    /// The older value, until the newer frame is reached.
    Step,
    /// A straight line. For numbers of up to 4 bytes.
    Linear,
    /// The shorter way round, where the type's whole range is one turn. For unsigned integers of
    /// up to 4 bytes.
    Angle,
}

/// One declared field.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    /// Stays the same in every version of the game.
    pub id: u16,
    /// Its name in the source.
    pub name: Cow<'static, str>,
    /// How it is read.
    pub kind: Kind,
    /// Its packed size.
    pub bytes: usize,
    /// What it shows between frames.
    pub blend: Blend,
    /// Which clients are sent it, if it is a shallow field.
    pub audience: FieldAudience,
}

/// Why fields make no schema.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SchemaError {
    /// An id is not above the one before.
    #[error("field `{0}` must have a higher id than the field before it")]
    IdOrder(String),
    /// A blend that the field's type cannot have.
    #[error("field `{0}` has a blend that its type does not support")]
    Blend(String),
    /// A field without bytes, or too many bytes in all.
    #[error("each field has at least one byte and all together at most {MAX_DEEP_BYTES}")]
    Size,
}

/// A checked list of fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Field>", into = "Vec<Field>")]
pub struct Schema {
    fields: Vec<Field>,
    bytes: usize,
}

impl Schema {
    /// Checks ids, sizes and blends.
    pub fn new(fields: Vec<Field>) -> Result<Self, SchemaError> {
        if let Some(pair) = fields.windows(2).find(|pair| pair[0].id >= pair[1].id) {
            return Err(SchemaError::IdOrder(pair[1].name.to_string()));
        }
        if let Some(field) = fields.iter().find(|field| !field.can_blend()) {
            return Err(SchemaError::Blend(field.name.to_string()));
        }
        let bytes = fields
            .iter()
            .map(|field| field.bytes)
            .fold(0, usize::saturating_add);
        if bytes > MAX_DEEP_BYTES || fields.iter().any(|field| field.bytes == 0) {
            return Err(SchemaError::Size);
        }
        Ok(Self { fields, bytes })
    }

    /// The packed size of all fields.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Each field, with its place in the packed bytes.
    #[inline]
    pub fn layout(&self) -> impl Iterator<Item = (&Field, Range<usize>)> {
        self.fields.iter().scan(0, |end, field| {
            *end += field.bytes;
            Some((field, *end - field.bytes..*end))
        })
    }

    /// Writes the fields at `fraction` of the way from `from` to `to`. Never extrapolates.
    ///
    /// # Panics
    /// If a slice is shorter than [`Schema::bytes`].
    #[inline]
    pub fn blend(&self, from: &[u8], to: &[u8], fraction: Fraction, out: &mut [u8]) {
        let reached = if fraction < Fraction::ONE { from } else { to };
        out[..self.bytes].copy_from_slice(&reached[..self.bytes]);
        if fraction >= Fraction::ONE {
            return;
        }
        for (field, place) in self
            .layout()
            .filter(|(field, _)| field.blend != Blend::Step)
        {
            let word = field.blend_words(
                word(&from[place.clone()]),
                word(&to[place.clone()]),
                fraction,
            );
            out[place].copy_from_slice(&word.to_le_bytes()[..field.bytes]);
        }
    }
}

fn word(bytes: &[u8]) -> u32 {
    let mut word = [0; 4];
    word[..bytes.len()].copy_from_slice(bytes);
    u32::from_le_bytes(word)
}

impl Field {
    fn can_blend(&self) -> bool {
        match (self.blend, self.kind) {
            (Blend::Step, _) => true,
            (Blend::Linear, Kind::Float) => self.bytes == 4,
            (Blend::Linear, Kind::Signed | Kind::Quantised { .. }) | (_, Kind::Unsigned) => {
                self.bytes <= 4
            }
            _ => false,
        }
    }

    fn blend_words(&self, from: u32, to: u32, fraction: Fraction) -> u32 {
        let spare_bits = 32 - 8 * self.bytes as u32;
        let signed = |word: u32| i64::from((word << spare_bits) as i32 >> spare_bits);
        let distance = match (self.kind, self.blend) {
            (Kind::Float, _) => {
                let [from, to] = [from, to].map(|word| f64::from(f32::from_bits(word)));
                return ((from + (to - from) * f64::from(fraction.to_f32())) as f32).to_bits();
            }
            (_, Blend::Angle) => signed(to.wrapping_sub(from)),
            (Kind::Signed, _) => signed(to) - signed(from),
            _ => i64::from(to) - i64::from(from),
        };
        from.wrapping_add(fraction.of(distance) as u32)
    }
}

impl TryFrom<Vec<Field>> for Schema {
    type Error = SchemaError;

    fn try_from(fields: Vec<Field>) -> Result<Self, SchemaError> {
        Self::new(fields)
    }
}

impl From<Schema> for Vec<Field> {
    fn from(schema: Schema) -> Self {
        schema.fields
    }
}
