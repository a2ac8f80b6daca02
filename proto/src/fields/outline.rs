//! Fields as text, by which two versions of a game find what they have in common.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Blend, Field, FieldAudience, Kind};

/// An outline that would be longer than this leaves its names out.
const MAX_NAMED_BYTES: usize = 3000;
/// How much of the other end's text a message repeats.
const MAX_QUOTED_CHARS: usize = 100;

/// A list of fields as `ID:NAME:TYPE`, joined by commas: `1:health:u8,2:lean:f32 linear`.
///
/// Types are compared and never read, so a release can judge fields of a kind that it does not know.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Outline(String);

/// The first place at which two [`Outline`]s differ, as each has it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Divergence {
    /// How many fields before it are alike.
    pub place: usize,
    /// The field of the outline that was asked.
    pub ours: String,
    /// That of the other.
    pub theirs: String,
}

#[derive(Clone, Copy)]
struct Entry<'a> {
    id: &'a str,
    name: &'a str,
    form: &'a str,
}

impl Outline {
    /// The outline of declared fields.
    pub fn of(fields: &[Field]) -> Self {
        let text = |name: fn(&Field) -> String| {
            let entry = |field: &Field| format!("{}:{}:{}", field.id, name(field), form(field));
            Vec::from_iter(fields.iter().map(entry)).join(",")
        };
        let named = text(|field| {
            let name = field.name.escape_default().to_string();
            name.replace([':', ',', ';'], "_")
        });
        match named.len() {
            ..=MAX_NAMED_BYTES => Self(named),
            _ => Self(text(|_| String::new())),
        }
    }

    pub(crate) fn from_text(text: &str) -> Self {
        Self(text.to_owned())
    }

    fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.0.split_terminator(',').map(|entry| {
            let mut parts = entry.splitn(3, ':');
            let [id, name, form] = [(); 3].map(|()| parts.next().unwrap_or_default());
            Entry { id, name, form }
        })
    }

    /// How many fields both have, if one is the start of the other. A field may be renamed, but not
    /// to a name that the other has elsewhere, which is how two that changed places are noticed.
    pub fn shared(&self, other: &Self) -> Result<usize, Divergence> {
        if self == other {
            return Ok(self.entries().count());
        }
        let [our_names, their_names] = [self, other].map(|outline| {
            let names = outline.entries().map(|entry| entry.name);
            BTreeSet::from_iter(names.filter(|name| !name.is_empty()))
        });
        let mut pairs = self.entries().zip(other.entries());
        pairs.try_fold(0, |count, (ours, theirs)| {
            let has_moved = ours.name != theirs.name
                && (their_names.contains(ours.name) || our_names.contains(theirs.name));
            match (ours.id, ours.form) == (theirs.id, theirs.form) && !has_moved {
                true => Ok(count + 1),
                false => Err(Divergence::between(count, Some(ours), Some(theirs))),
            }
        })
    }

    /// As [`Outline::shared`], for lists to which nothing may be appended.
    pub(crate) fn same(&self, other: &Self) -> Result<usize, Divergence> {
        let count = self.shared(other)?;
        match [self, other].map(|outline| outline.entries().nth(count)) {
            [None, None] => Ok(count),
            [ours, theirs] => Err(Divergence::between(count, ours, theirs)),
        }
    }
}

impl fmt::Display for Outline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Divergence {
    fn between(place: usize, ours: Option<Entry>, theirs: Option<Entry>) -> Self {
        let [ours, theirs] = [ours, theirs].map(|entry| match entry {
            None => "no further field".to_owned(),
            Some(Entry { id, name, form }) => {
                let text = format!("{id} => {name}: {form}").replace(char::is_control, "?");
                format!("`{text:.MAX_QUOTED_CHARS$}`")
            }
        });
        Self {
            place,
            ours,
            theirs,
        }
    }
}

/// All that two ends must agree on to read a field alike. These words are part of the protocol.
fn form(field: &Field) -> String {
    let bits = field.bytes * 8;
    let kind = match field.kind {
        Kind::Bool => "bool".to_owned(),
        Kind::Unsigned => format!("u{bits}"),
        Kind::Signed => format!("i{bits}"),
        Kind::Float => format!("f{bits}"),
        Kind::Quantised { min, max, bits } => format!("quantised({min} {max} {bits})"),
        Kind::Opaque => format!("bytes({})", field.bytes),
    };
    let blend = match field.blend {
        Blend::Step => "",
        Blend::Linear => " linear",
        Blend::Angle => " angle",
    };
    let audience = match field.audience {
        FieldAudience::Everyone => "",
        FieldAudience::Group => " for group",
        FieldAudience::Owner => " for owner",
    };
    [&kind, blend, audience].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fields::{Fields, Quantised};

    crate::fields! {
        struct Nothing {}
        struct First { 1 => gold: u16, 2 => wood: u16 }
        struct Second { 1 => gold: u16, 2 => wood: u16, 3 => gems: u8 }
        struct Renamed { 1 => coins: u16, 2 => wood: u16 }
        struct Signed { 1 => gold: i16, 2 => wood: u16 }
        struct Blended { 1 => gold: u16, 2 => wood: u16 as Linear }
        struct Hidden { 1 => gold: u16, 2 for Owner => wood: u16 }
        struct Swapped { 1 => wood: u16, 2 => gold: u16 }
        struct Thinned { 1 => gold: u16, 3 => gems: u8 }
        struct Forked { 1 => gold: u16, 2 => wood: u16, 4 => stars: u8 }
        struct Every {
            1 => a: bool,
            2 => b: f32 as Linear,
            3 for Group => c: u8 as Angle,
            4 => d: Quantised<-1, 2, 9>,
            9 => é: [i16; 3],
        }
    }

    fn shared<A: Fields, B: Fields>() -> Result<usize, String> {
        let [a, b] = [A::FIELDS, B::FIELDS].map(Outline::of);
        assert_eq!(a.shared(&b).ok(), b.shared(&a).ok());
        (a.shared(&b)).map_err(|it| format!("{} / {}", it.ours, it.theirs))
    }

    #[test]
    fn every_type_is_written_as_the_specification_says() {
        assert_eq!(
            Outline::of(Every::FIELDS).to_string(),
            r"1:a:bool,2:b:f32 linear,3:c:u8 angle for group,4:d:quantised(-1 2 9),9:\u{e9}:bytes(6)"
        );
    }

    #[test]
    fn appended_and_renamed_fields_leave_the_rest_shared() {
        assert_eq!(shared::<Second, Second>(), Ok(3));
        assert_eq!(shared::<Second, First>(), Ok(2));
        assert_eq!(shared::<Second, Renamed>(), Ok(2));
        assert_eq!(shared::<Second, Nothing>(), Ok(0));
    }

    #[test]
    fn any_other_change_is_named() {
        let cases = [
            (
                shared::<Second, Signed>(),
                "`1 => gold: u16` / `1 => gold: i16`",
            ),
            (
                shared::<Second, Blended>(),
                "`2 => wood: u16` / `2 => wood: u16 linear`",
            ),
            (
                shared::<Second, Hidden>(),
                "`2 => wood: u16` / `2 => wood: u16 for owner`",
            ),
            (
                shared::<Second, Swapped>(),
                "`1 => gold: u16` / `1 => wood: u16`",
            ),
            (
                shared::<Second, Thinned>(),
                "`2 => wood: u16` / `3 => gems: u8`",
            ),
            (
                shared::<Second, Forked>(),
                "`3 => gems: u8` / `4 => stars: u8`",
            ),
        ];
        for (found, expected) in cases {
            assert_eq!(found, Err(expected.to_owned()));
        }
    }

    #[test]
    fn a_thousand_fields_lose_their_names_and_still_match_an_earlier_version() {
        let field = |id| Field {
            id,
            name: format!("a_field_with_a_long_name_{id}").into(),
            ..Second::FIELDS[2].clone()
        };
        let fields = Vec::from_iter((1..=1000).map(field));
        let (few, many) = (Outline::of(&fields[..5]), Outline::of(&fields));
        assert!(few.0.contains("name_5") && many.0.len() < 8000);
        assert_eq!(many.shared(&few), Ok(5));
    }

    #[test]
    fn a_strangers_text_is_quoted_short_and_on_one_line() {
        let stranger = Outline("\n".repeat(5000));
        let quoted = Outline::of(First::FIELDS).shared(&stranger).unwrap_err();
        assert_eq!(quoted.theirs, format!("`{}`", "?".repeat(100)));
    }
}
