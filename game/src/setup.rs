//! A game together with its level: what servers and clients must agree on.

use std::sync::Arc;
use std::time::Duration;

use myriad_proto::fields::{Fields, Outline, Schema, SchemaError};
use myriad_proto::limits::{MAX_INPUT_BYTES, MAX_SHALLOW_BYTES};
use myriad_proto::session::{GameIdentity, MAX_OUTLINE_BYTES};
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
    /// More declared fields than a login can list.
    #[error(
        "listing the game's fields takes {0} bytes, and the limit is {MAX_OUTLINE_BYTES}; gather some into arrays or structs"
    )]
    TooManyFields(usize),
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

impl<G: Game> Setup<G> {
    /// Checks the game's fields and hitboxes.
    pub fn new(game: G, level: impl Into<Arc<Level>>) -> Result<Arc<Self>, SetupError> {
        schema_of::<G::Input>("input", MAX_INPUT_BYTES)?;
        schema_of::<G::State>("deep state", myriad_proto::limits::MAX_DEEP_BYTES)?;
        let identity = Self::identity_of_game();
        let outlines = [&identity.input, &identity.state, &identity.shallow];
        let outline_bytes = outlines.iter().map(|it| it.to_string().len()).sum();
        if outline_bytes > MAX_OUTLINE_BYTES {
            return Err(SetupError::TooManyFields(outline_bytes));
        }
        Ok(Arc::new(Self {
            shallow: schema_of::<G::Shallow>("shallow state", MAX_SHALLOW_BYTES)?,
            rig: game.rig()?,
            identity,
            game,
            level: level.into(),
        }))
    }

    /// What a client of this game says at login, which it may do before it has a level.
    #[doc(hidden)]
    pub fn identity_of_game() -> GameIdentity {
        let (name, version) = G::name_and_version();
        GameIdentity {
            name: name.to_owned(),
            version,
            input: Outline::of(G::Input::FIELDS),
            state: Outline::of(G::State::FIELDS),
            shallow: Outline::of(G::Shallow::FIELDS),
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
    #[doc(hidden)]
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
