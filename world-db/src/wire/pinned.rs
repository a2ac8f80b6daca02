//! Holds every message in postcard, between servers and to clients, to `version-1.txt`.
//!
//! Postcard goes by position, and the messages are made of ordinary types, so a field added to an
//! `Object` or a variant put before another changes the protocol without a word. This walks each
//! message's `Deserialize`, and lists what it asks for.

use std::collections::{BTreeMap, BTreeSet};

use myriad_proto::snapshot::{self, datagram, link};
use myriad_proto::{session, ticket, token};
use serde::Deserialize;
use serde::de::value::Error;
use serde::de::{DeserializeSeed, EnumAccess, IntoDeserializer, SeqAccess, VariantAccess, Visitor};

use super::{Down, Up};

/// Enough for the most deeply nested enum to take each of its variants.
const WALKS: usize = 100_000;

#[derive(Default)]
struct Findings {
    /// The parts of each struct and variant.
    parts: BTreeMap<String, BTreeSet<String>>,
    /// How often an enum with these variants has been met at each place. It takes them in turn.
    turns: BTreeMap<(String, &'static [&'static str]), usize>,
}

/// Answers whatever is asked with a value that every type finds valid.
struct Probe<'a> {
    findings: &'a mut Findings,
    owner: String,
    path: String,
}

/// The parts of one owner, by their paths.
struct Parts<'a>(&'a mut Findings, String, std::vec::IntoIter<String>);

impl<'a> Probe<'a> {
    fn note(&mut self, kind: &str) {
        let parts = self.findings.parts.entry(self.owner.clone()).or_default();
        parts.insert(format!("{}{kind}", self.path));
    }

    fn parts(self, names: impl Iterator<Item = String>) -> Parts<'a> {
        let paths = Vec::from_iter(names.map(|name| format!("{}{name} ", self.path)));
        Parts(self.findings, self.owner, paths.into_iter())
    }

    fn enter(mut self, name: &str, owner: String) -> Self {
        self.note(name);
        (self.owner, self.path) = (owner, String::new());
        self
    }
}

macro_rules! primitives {
    ($($ask:ident $kind:literal $visit:ident($($value:expr)?),)*) => {$(
        fn $ask<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
            self.note($kind);
            visitor.$visit($($value)?)
        }
    )*};
}

impl<'de> serde::Deserializer<'de> for Probe<'_> {
    type Error = Error;

    primitives! {
        deserialize_bool "bool" visit_bool(true),
        deserialize_u8 "u8" visit_u8(20),
        deserialize_u16 "u16" visit_u16(20),
        deserialize_u32 "u32" visit_u32(20),
        deserialize_u64 "u64" visit_u64(20),
        deserialize_i8 "i8" visit_i8(20),
        deserialize_i16 "i16" visit_i16(20),
        deserialize_i32 "i32" visit_i32(20),
        deserialize_i64 "i64" visit_i64(20),
        deserialize_f32 "f32" visit_f32(20.0),
        deserialize_f64 "f64" visit_f64(20.0),
        deserialize_str "text" visit_borrowed_str("a"),
        deserialize_string "text" visit_borrowed_str("a"),
        deserialize_bytes "list u8" visit_borrowed_bytes(&[20]),
        deserialize_byte_buf "list u8" visit_borrowed_bytes(&[20]),
        deserialize_unit "nothing" visit_unit(),
    }

    serde::forward_to_deserialize_any!(char unit_struct map identifier ignored_any);

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        panic!("teach this probe the type of {}: {}", self.owner, self.path)
    }

    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_option<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        self.path += "option ";
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, v: V) -> Result<V::Value, Error> {
        v.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(self.parts(["list".to_owned()].into_iter()))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, count: usize, v: V) -> Result<V::Value, Error> {
        v.visit_seq(self.parts((0..count).map(|place| match count {
            ..8 => format!("#{place}"),
            _ => format!("{count} of"),
        })))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        count: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        (self.enter(name, name.to_owned())).deserialize_tuple(count, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        (self.enter(name, name.to_owned())).struct_variant(fields, visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let place = (format!("{} {}", self.owner, self.path), variants);
        let turns = self.findings.turns.entry(place).or_default();
        let index = std::mem::replace(turns, *turns + 1) % variants.len();
        let owner = format!("{name} {index:02} {}", variants[index]);
        visitor.visit_enum(Variant(self.enter(name, owner), index as u32))
    }
}

struct Variant<'a>(Probe<'a>, u32);

impl<'de, 'a> EnumAccess<'de> for Variant<'a> {
    type Error = Error;
    type Variant = Probe<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Probe<'a>), Error> {
        Ok((seed.deserialize(self.1.into_deserializer())?, self.0))
    }
}

impl<'de> VariantAccess<'de> for Probe<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        <()>::deserialize(self)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, count: usize, visitor: V) -> Result<V::Value, Error> {
        serde::Deserializer::deserialize_tuple(self, count, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: &[&str], v: V) -> Result<V::Value, Error> {
        let numbered = fields.iter().enumerate();
        v.visit_seq(self.parts(numbered.map(|(place, name)| format!("{place:02} {name}"))))
    }
}

impl<'de> SeqAccess<'de> for Parts<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let probe = self.2.next().map(|path| Probe {
            findings: self.0,
            owner: self.1.clone(),
            path,
        });
        probe.map(|probe| seed.deserialize(probe)).transpose()
    }
}

/// A line for each struct and variant in the messages of these types.
macro_rules! lines_of {
    ($($message:ty),*) => {{
        let mut findings = Findings::default();
        for walk in 0.. {
            // A rig of such values is refused, but only once all of it has been asked for.
            $(let _ = <$message>::deserialize(Probe {
                findings: &mut findings,
                owner: "messages".to_owned(),
                path: String::new(),
            });)*
            if findings.turns.iter().all(|((_, variants), turns)| *turns >= variants.len()) {
                break;
            }
            assert!(walk < WALKS);
        }
        let line = |(owner, parts): (String, BTreeSet<String>)| {
            format!("{owner}: {}\n", Vec::from_iter(parts).join(", "))
        };
        String::from_iter(findings.parts.into_iter().map(line))
    }};
}

#[test]
fn no_message_has_changed_its_form() {
    let found = [
        "# Client and player server\n",
        &lines_of!(
            session::Hello,
            Result<session::Welcome, session::Refusal>,
            session::ClientMessage,
            session::ServerMessage,
            token::Claims
        ),
        "\n# Client, relay and source\n",
        &lines_of!(
            ticket::Ticket,
            ticket::Claims,
            datagram::Handshake,
            datagram::Report,
            datagram::Downlink,
            snapshot::Appearance,
            snapshot::Effect,
            link::Subscriptions,
            link::FrameHeader,
            link::BulletinsHeader,
            link::Bulletin,
            snapshot::bulletin::Item
        ),
        "\n# Router and node\n",
        &lines_of!(Up, Down),
    ]
    .concat();
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/wire/version-1.txt");
    if std::env::var_os("MYRIAD_PIN_WIRE").is_some() {
        std::fs::write(path, &found).unwrap();
    }
    let pinned = std::fs::read_to_string(path).unwrap();
    let [found, pinned] = [&found, &pinned].map(|text| BTreeSet::from_iter(text.lines()));
    let changed = Vec::from_iter(found.symmetric_difference(&pinned));
    assert!(
        changed.is_empty(),
        "{changed:#?}\nIf docs/compatibility.md allows this, run again with MYRIAD_PIN_WIRE=1."
    );
}
