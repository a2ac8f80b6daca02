//! A player as stored bytes: what a save keeps, and what a drain moves.
//!
//! Format 1 is the byte 1 and then [`Stored`] in postcard. Fields go by id, so a later version of
//! the game finds the ones that it knows, and an earlier one writes back those that it does not.

use myriad_game::{Game, Setup};
use myriad_proto::fields::Fields;
use myriad_proto::limits::MAX_DEEP_BYTES;
use myriad_proto::{Epoch, WorldTime};
use myriad_world_db::EventLedger;
use serde::ser::{SerializeSeq, Serializer};
use serde::{Deserialize, Serialize};

const FORMAT: u8 = 1;

/// Fields of a later version of the game, by id.
pub(crate) type UnknownFields = Vec<(u16, Vec<u8>)>;

/// `F` is a list of ids with packed values. `L` is an [`EventLedger`], or a reference to one.
#[derive(Serialize, Deserialize)]
struct Stored<'a, F, L> {
    game: &'a str,
    level: u64,
    state: F,
    last_input: F,
    ledger: L,
    notes: Notes,
}

/// What the engine keeps of a player, beside the game's fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Notes {
    /// The ledger is whole from this epoch on.
    pub(crate) first_epoch: Epoch,
    pub(crate) harmless_from: Option<WorldTime>,
    /// When it set out for another server, if it did that instead of leaving the world.
    pub(crate) moved_at: Option<WorldTime>,
}

/// Why stored bytes cannot be this game's player. They are left as they are.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RecordError {
    /// A later version of Myriad wrote them.
    #[error("it is in format {0}, and this version reads format {FORMAT}")]
    Format(u8),
    /// They are cut short or damaged.
    #[error("it is damaged")]
    Damaged,
    /// Two games share one database.
    #[error("it was saved by the game {0:?}")]
    Game(String),
    /// A field has changed its type since, which a game may not do.
    #[error("its field {0} has another size; add a field with a new id instead of changing one")]
    Field(u16),
}

/// A player, as read.
pub(crate) struct Record<G: Game> {
    pub(crate) state: G::State,
    pub(crate) unknown: UnknownFields,
    pub(crate) last_input: G::Input,
    pub(crate) ledger: EventLedger,
    pub(crate) notes: Notes,
    pub(crate) level: u64,
}

impl<G: Game> Record<G> {
    /// Fields that were not saved keep their values in `fresh`.
    pub(crate) fn read(bytes: &[u8], fresh: G::State) -> Result<Self, RecordError> {
        let body = match bytes {
            [FORMAT, body @ ..] => body,
            [format, ..] => return Err(RecordError::Format(*format)),
            [] => return Err(RecordError::Damaged),
        };
        let stored: Stored<'_, UnknownFields, EventLedger> =
            postcard::from_bytes(body).map_err(|_| RecordError::Damaged)?;
        if stored.game != G::name_and_version().0 {
            return Err(RecordError::Game(stored.game.to_owned()));
        }
        let (state, unknown) = overlay(fresh, stored.state)?;
        // An input matters for a moment only, so one that no longer fits is no loss.
        let last_input = overlay(G::Input::default(), stored.last_input);
        Ok(Self {
            state,
            unknown,
            last_input: last_input.unwrap_or_default().0,
            ledger: stored.ledger,
            notes: stored.notes,
            level: stored.level,
        })
    }
}

/// `base` with the `saved` fields that it has, and the rest of them.
fn overlay<F: Fields>(
    base: F,
    mut saved: UnknownFields,
) -> Result<(F, UnknownFields), RecordError> {
    let mut packed = [0; MAX_DEEP_BYTES];
    base.pack(&mut packed);
    let mut rest = &mut packed[..];
    for field in F::FIELDS {
        let place = rest.split_off_mut(..field.bytes).expect("it was checked");
        if let Some(index) = saved.iter().position(|(id, _)| *id == field.id) {
            let (id, value) = saved.remove(index);
            if value.len() != field.bytes {
                return Err(RecordError::Field(id));
            }
            place.copy_from_slice(&value);
        }
    }
    Ok((F::unpack(&packed).ok_or(RecordError::Damaged)?, saved))
}

/// Serialises as [`UnknownFields`] does, without allocating.
struct ById<'a> {
    fields: &'static [myriad_proto::fields::Field],
    packed: [u8; MAX_DEEP_BYTES],
    unknown: &'a [(u16, Vec<u8>)],
}

impl<'a> ById<'a> {
    fn new<F: Fields>(value: &F, unknown: &'a [(u16, Vec<u8>)]) -> Self {
        let mut packed = [0; MAX_DEEP_BYTES];
        value.pack(&mut packed);
        Self {
            fields: F::FIELDS,
            packed,
            unknown,
        }
    }
}

impl Serialize for ById<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut list = to.serialize_seq(Some(self.fields.len() + self.unknown.len()))?;
        let mut rest = &self.packed[..];
        for field in self.fields {
            let value = rest.split_off(..field.bytes).expect("it was checked");
            list.serialize_element(&(field.id, value))?;
        }
        (self.unknown.iter()).try_for_each(|field| list.serialize_element(field))?;
        list.end()
    }
}

/// Appends a player's record to `out`.
pub(crate) fn write<G: Game>(
    setup: &Setup<G>,
    (state, unknown): (&G::State, &UnknownFields),
    last_input: &G::Input,
    ledger: &EventLedger,
    notes: Notes,
    out: &mut Vec<u8>,
) {
    let stored = Stored {
        game: G::name_and_version().0,
        level: setup.level().digest(),
        state: ById::new(state, unknown),
        last_input: ById::new(last_input, &[]),
        ledger,
        notes,
    };
    out.push(FORMAT);
    postcard::to_io(&stored, out).expect("a Vec has room");
}

#[cfg(test)]
mod tests {
    use myriad_game::{Level, Step};
    use myriad_proto::{Grid, Layers, Pose, Rig, RigError, Stance};

    use super::*;

    myriad_proto::fields! {
        struct First { 1 => gold: u16 }
        struct Second { 1 => gold: u16, 4 => gems: u8 }
        struct Widened { 1 => gold: u32 }
    }

    struct Version<S>(S);

    impl<S: Fields> Game for Version<S> {
        type Input = First;
        type State = S;
        type Shallow = First;
        type Action = ();
        type Update = ();
        const NAME: &'static str = "hoard";
        const VERSION: u32 = 1;

        fn rig(&self) -> Result<Rig, RigError> {
            Rig::new([Stance::new(Layers::DEFAULT, [])])
        }
        fn spawn(&self, _: &Level, _: u64) -> S {
            self.0
        }
        fn step(&self, _: &mut S, _: &First, _: &mut Step<'_, ()>) {}
        fn idle(&self, last: &First) -> First {
            *last
        }
        fn pose(&self, _: &S) -> Pose {
            Pose::default()
        }
        fn shallow(&self, _: &S) -> First {
            First::default()
        }
    }

    /// Gold 0x0102 and 9 gems, on level 7, with an input of 3 and one event in its ledger.
    const FORMAT_1: &[u8] =
        b"\x01\x05hoard\x07\x02\x01\x02\x02\x01\x04\x01\x09\x01\x01\x02\x03\x00\
        \x01\x0b\x0c\x0d\x0e\x0f\x01\xaa\x05\x01\x06\x01\x08";

    fn read<S: Fields>(bytes: &[u8], fresh: S) -> Result<Record<Version<S>>, RecordError> {
        Record::read(bytes, fresh)
    }

    #[test]
    fn format_1_is_read_whole_and_survives_a_version_that_lacks_a_field() {
        let old = read(FORMAT_1, First::default()).unwrap();
        assert_eq!(
            (old.state.gold, old.last_input.gold, old.level),
            (258, 3, 7)
        );
        assert_ne!(old.ledger, EventLedger::default());
        let notes = Notes {
            first_epoch: Epoch(5),
            harmless_from: Some(WorldTime(6)),
            moved_at: Some(WorldTime(8)),
        };
        assert_eq!(old.notes, notes);

        let level = Level::generate(1, &Grid::new([0.0; 2], 50.0, 1, 1).unwrap());
        let (setup, mut bytes) = (Setup::new(Version(old.state), level).unwrap(), Vec::new());
        let state = (&First { gold: 300 }, &old.unknown);
        write(
            &setup,
            state,
            &old.last_input,
            &old.ledger,
            notes,
            &mut bytes,
        );
        let new = read(&bytes, Second::default()).unwrap();
        assert_eq!(new.state, Second { gold: 300, gems: 9 });
        assert_eq!(new.ledger, old.ledger);
    }

    #[test]
    fn a_field_that_was_not_saved_starts_as_a_new_players_does() {
        let saved = vec![(1, vec![5, 0])];
        let (state, _) = overlay(Second { gold: 1, gems: 2 }, saved).unwrap();
        assert_eq!(state, Second { gold: 5, gems: 2 });
    }

    #[test]
    fn what_cannot_be_read_whole_is_refused_with_its_cause() {
        let error = |bytes: &[u8]| read(bytes, Second::default()).err();
        for length in 0..FORMAT_1.len() {
            assert_eq!(error(&FORMAT_1[..length]), Some(RecordError::Damaged));
        }
        assert_eq!(error(&[2, 0]), Some(RecordError::Format(2)));
        let other = [b"\x01\x05board", &FORMAT_1[7..]].concat();
        assert_eq!(error(&other), Some(RecordError::Game("board".into())));
        let widened = read(FORMAT_1, Widened::default());
        assert_eq!(widened.err(), Some(RecordError::Field(1)));
    }
}
