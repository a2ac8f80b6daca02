//! Questions about the world. The embedded store and a cluster take the same ones.

use std::time::Duration;

use myriad_proto::limits::MAX_COORDINATE_MM;
use myriad_proto::{EntityId, Layers, Moment, Position, Ray, ShapeError, Solid, WorldTime};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::limits::{MAX_DISTANCE_METRES, MAX_IGNORED, MAX_MOMENT_TICKS, MAX_RAYS, MAX_RESULTS};

/// The moment that a query looks at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum When {
    /// Players as in the newest frame, and objects as last written.
    #[default]
    Now,
    /// Any time in the history. Between ticks, the two frames around it are blended.
    Time(WorldTime),
    /// Exactly what a screen drew.
    Moment(Moment),
}

impl From<WorldTime> for When {
    fn from(time: WorldTime) -> Self {
        Self::Time(time)
    }
}

impl From<Moment> for When {
    fn from(moment: Moment) -> Self {
        Self::Moment(moment)
    }
}

/// Which entities a query sees. The default is all of them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Filter {
    /// An entity must be in one of these.
    pub layers: Layers,
    /// Entities to pass over, such as the shooter.
    pub ignore: Vec<EntityId>,
    /// Whether to pass over every object. Such a query never waits for a cell to load its objects.
    pub players_only: bool,
}

impl Default for Filter {
    fn default() -> Self {
        Self::layers(Layers::ALL)
    }
}

impl Filter {
    /// Sees the entities in any of `layers`.
    pub fn layers(layers: Layers) -> Self {
        Self {
            layers,
            ignore: Vec::new(),
            players_only: false,
        }
    }

    /// Passes over `id` too.
    #[must_use]
    pub fn ignoring(mut self, id: EntityId) -> Self {
        self.ignore.push(id);
        self
    }

    /// The layers in which it sees objects.
    #[inline]
    pub(crate) fn object_layers(&self) -> Layers {
        if self.players_only {
            Layers(0)
        } else {
            self.layers
        }
    }

    #[inline]
    pub(crate) fn admits(&self, id: EntityId, layers: Layers) -> bool {
        self.layers.intersects(layers) && !self.ignore.contains(&id)
    }
}

/// What is asked. Distances are in metres. Lists come back nearest first, and then by id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Question {
    /// The first entity on a ray: [`Answer::Hit`](crate::Answer::Hit).
    Raycast(Ray),
    /// Every entity on a ray: [`Answer::Hits`](crate::Answer::Hits).
    RaycastAll(Ray),
    /// The first entity on each ray: [`Answer::EachHit`](crate::Answer::EachHit).
    Raycasts(Vec<Ray>),
    /// The first entity that a moving sphere touches: [`Answer::Hit`](crate::Answer::Hit).
    SphereCast {
        /// The path of its centre.
        ray: Ray,
        /// Its size.
        radius: f32,
    },
    /// The first entity between two points, if any: [`Answer::Hit`](crate::Answer::Hit).
    LineOfSight {
        /// The eye.
        from: Position,
        /// What it looks at.
        to: Position,
    },
    /// Entities whose position is in a sphere: [`Answer::Entities`](crate::Answer::Entities).
    Within {
        /// Its centre.
        center: Position,
        /// Its size.
        radius: f32,
    },
    /// Entities whose position is in a box: [`Answer::Entities`](crate::Answer::Entities).
    WithinBox {
        /// Its least corner.
        min: Position,
        /// Its greatest corner.
        max: Position,
    },
    /// Entities whose shape touches a solid: [`Answer::Entities`](crate::Answer::Entities).
    Overlap {
        /// Where the solid is.
        position: Position,
        /// The solid, relative to `position`.
        solid: Solid,
    },
    /// The shapes of the entities that touch a sphere:
    /// [`Answer::Outlines`](crate::Answer::Outlines).
    #[doc(hidden)]
    #[doc(hidden)]
    Outlines {
        /// Its centre.
        center: Position,
        /// Its size.
        radius: f32,
    },
    /// The entities nearest to a point: [`Answer::Entities`](crate::Answer::Entities).
    Nearest {
        /// The point.
        center: Position,
        /// How many at most.
        count: usize,
        /// How far to look. Every cell within it is asked.
        max_distance: f32,
    },
    /// One entity, whatever the filter: [`Answer::Entity`](crate::Answer::Entity).
    Entity(EntityId),
    /// One entity's pose at each tick: [`Answer::Track`](crate::Answer::Track).
    Track {
        /// The entity.
        id: EntityId,
        /// How far back from the query's moment.
        span: Duration,
    },
}

impl Question {
    /// Whether it asks for the entities in a region.
    pub(crate) fn is_census(&self) -> bool {
        matches!(
            self,
            Self::Within { .. }
                | Self::WithinBox { .. }
                | Self::Overlap { .. }
                | Self::Outlines { .. }
                | Self::Nearest { .. }
        )
    }
}

/// A question, the moment it is about, and which entities it sees.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Query {
    /// What is asked.
    pub question: Question,
    /// About which moment.
    pub when: When,
    /// Of which entities.
    pub filter: Filter,
}

impl From<Question> for Query {
    fn from(question: Question) -> Self {
        Self {
            question,
            when: When::Now,
            filter: Filter::default(),
        }
    }
}

impl Query {
    /// The first entity on `ray`.
    pub fn raycast(ray: Ray) -> Self {
        Question::Raycast(ray).into()
    }

    /// The entities whose position is within `radius` metres of `center`.
    pub fn within(center: Position, radius: f32) -> Self {
        Question::Within { center, radius }.into()
    }

    /// Asks about `when` instead of now.
    #[must_use]
    pub fn at(mut self, when: impl Into<When>) -> Self {
        self.when = when.into();
        self
    }

    /// Sees only entities in `layers`.
    #[must_use]
    pub fn on(mut self, layers: Layers) -> Self {
        self.filter.layers = layers;
        self
    }

    /// Passes over `id`.
    #[must_use]
    pub fn ignoring(mut self, id: EntityId) -> Self {
        self.filter.ignore.push(id);
        self
    }

    /// Sees no objects.
    #[must_use]
    pub fn players_only(mut self) -> Self {
        self.filter.players_only = true;
        self
    }

    /// Checks every number and limit.
    pub fn validate(&self) -> Result<(), Error> {
        Error::check_limit("ignored ids", self.filter.ignore.len(), MAX_IGNORED)?;
        if let When::Moment(moment) = self.when {
            let rule = "a moment's second frame must not be before its first";
            Error::require(moment.from <= moment.to, rule)?;
            let apart = usize::try_from(moment.to.0 - moment.from.0).unwrap_or(usize::MAX);
            Error::check_limit("ticks between a moment's frames", apart, MAX_MOMENT_TICKS)?;
        }
        match &self.question {
            Question::Raycast(ray) | Question::RaycastAll(ray) => check_ray(ray),
            Question::Raycasts(rays) => {
                Error::check_limit("rays", rays.len(), MAX_RAYS)?;
                rays.iter().try_for_each(check_ray)
            }
            Question::SphereCast { ray, radius } => {
                Solid::sphere(*radius).validate()?;
                check_ray(ray)
            }
            Question::LineOfSight { from, to } => {
                check_position(*to)?;
                check_ray(&Ray::between(*from, *to))
            }
            Question::Within { center, radius } => check_sphere(*center, *radius),
            Question::WithinBox { min, max } => {
                let ordered = min.x <= max.x && min.y <= max.y && min.z <= max.z;
                Error::require(ordered, "a box's min must not exceed its max on any axis")?;
                check_position(*min).and(check_position(*max))
            }
            Question::Overlap { position, solid } => {
                solid.validate()?;
                check_position(*position)
            }
            Question::Outlines { center, radius } => {
                Solid::sphere(*radius).validate()?;
                check_position(*center)
            }
            Question::Nearest {
                center,
                count,
                max_distance,
            } => {
                Error::check_limit("results", *count, MAX_RESULTS)?;
                check_sphere(*center, *max_distance)
            }
            Question::Entity(_) | Question::Track { .. } => Ok(()),
        }
    }
}

#[inline]
pub(crate) fn check_position(Position { x, y, z }: Position) -> Result<(), Error> {
    let farthest = x.unsigned_abs().max(y.unsigned_abs()).max(z.unsigned_abs());
    let rule = "a position must be within 1,000 km of zero on each axis";
    Error::require(farthest <= MAX_COORDINATE_MM.unsigned_abs(), rule)
}

fn check_ray(ray: &Ray) -> Result<(), Error> {
    ray.validate()?;
    check_position(ray.origin)
}

fn check_sphere(center: Position, radius: f32) -> Result<(), Error> {
    if !(0.0..=MAX_DISTANCE_METRES).contains(&radius) {
        return Err(ShapeError::Distance.into());
    }
    check_position(center)
}
