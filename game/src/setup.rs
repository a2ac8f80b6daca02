//! A game together with its level: what servers and clients must agree on.

use std::sync::Arc;
use std::time::Duration;

use myriad_proto::fields::{Field, Fields, Schema, SchemaError};
use myriad_proto::limits::{MAX_INPUT_BYTES, MAX_SHALLOW_BYTES};
use myriad_proto::session::GameIdentity;
use myriad_proto::{Ray, Rig, RigError};

use crate::movement::Surroundings;
use crate::{Actions, Colliders, Game, Level, Step};

/// Why a game cannot run.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// Declared fields that are not valid.
    #[error("the game's {0}: {1}")]
    Fields(&'static str, SchemaError),
    /// Declared fields that are too large.
    #[error("the game's {0} takes {1} bytes, and the limit is {2}")]
    TooLarge(&'static str, usize, usize),
    /// Hitboxes that are not valid.
    #[error(transparent)]
    Rig(#[from] RigError),
}

/// A checked game and its level. One serves every player in a process.
pub struct Setup<G> {
    game: G,
    level: Arc<Level>,
    rig: Rig,
    shallow: Schema,
    identity: GameIdentity,
}

fn schema_of<F: Fields>(what: &'static str, limit: usize) -> Result<Schema, SetupError> {
    if F::BYTES > limit {
        return Err(SetupError::TooLarge(what, F::BYTES, limit));
    }
    F::schema().map_err(|error| SetupError::Fields(what, error))
}

/// FNV-1a over ids and sizes. Names may change freely.
fn layout_hash(lists: [&[Field]; 2]) -> u64 {
    let words = lists.into_iter().flat_map(|fields| {
        let each = fields
            .iter()
            .map(|field| u64::from(field.id) << 32 | field.bytes as u64);
        each.chain([0])
    });
    words.fold(0xcbf2_9ce4_8422_2325, |hash, word| {
        (hash ^ word).wrapping_mul(0x100_0000_01b3)
    })
}

impl<G: Game> Setup<G> {
    /// Checks the game's fields and hitboxes.
    pub fn new(game: G, level: impl Into<Arc<Level>>) -> Result<Arc<Self>, SetupError> {
        schema_of::<G::Input>("input", MAX_INPUT_BYTES)?;
        schema_of::<G::State>("deep state", myriad_proto::limits::MAX_DEEP_BYTES)?;
        Ok(Arc::new(Self {
            shallow: schema_of::<G::Shallow>("shallow state", MAX_SHALLOW_BYTES)?,
            rig: game.rig()?,
            identity: Self::identity_of_game(),
            game,
            level: level.into(),
        }))
    }

    /// What a client of this game says at login, which it may do before it has a level.
    pub fn identity_of_game() -> GameIdentity {
        let layout = layout_hash([G::Input::FIELDS, G::State::FIELDS]);
        let (name, version) = G::name_and_version();
        GameIdentity {
            name: name.to_owned(),
            version,
            layout,
        }
    }

    /// The game.
    pub const fn game(&self) -> &G {
        &self.game
    }

    /// The level.
    pub fn level(&self) -> &Level {
        &self.level
    }

    /// The game's hitboxes.
    pub const fn rig(&self) -> &Rig {
        &self.rig
    }

    /// The game's shallow fields.
    pub const fn shallow(&self) -> &Schema {
        &self.shallow
    }

    /// What tells this game from others.
    pub const fn identity(&self) -> &GameIdentity {
        &self.identity
    }

    /// The level, and `colliders` if the game [collides with objects](Game::COLLIDES_WITH_OBJECTS).
    #[inline]
    pub fn surroundings<'a>(&'a self, colliders: &'a Colliders) -> Surroundings<'a> {
        match G::COLLIDES_WITH_OBJECTS {
            true => Surroundings::new(&self.level).among(colliders),
            false => Surroundings::new(&self.level),
        }
    }

    /// Runs one step in the bare level.
    #[inline]
    pub fn step(&self, state: &mut G::State, input: &G::Input, dt: Duration) -> Actions<G::Action> {
        self.step_in(Surroundings::new(&self.level), state, input, dt)
    }

    /// Runs one step, as servers and predicting clients both do.
    #[inline]
    pub fn step_in(
        &self,
        surroundings: Surroundings<'_>,
        state: &mut G::State,
        input: &G::Input,
        dt: Duration,
    ) -> Actions<G::Action> {
        let mut actions = Actions::new();
        self.game.step(
            state,
            input,
            &mut Step {
                dt,
                surroundings,
                actions: &mut actions,
            },
        );
        actions
    }

    /// `ray`, ending where it meets the level.
    pub fn clip(&self, ray: Ray) -> Ray {
        let wall = self
            .level
            .raycast(ray.origin, ray.direction, ray.max_distance);
        Ray {
            max_distance: wall.map_or(ray.max_distance, |wall| wall.distance),
            ..ray
        }
    }
}
