//! What a body can bump into, and the few triangles of it that one substep needs.

use arrayvec::ArrayVec;
use glam::{DVec3, Vec3};
use myriad_proto::{EntityId, Layers, Position, Ray};

use crate::Colliders;
use crate::level::{Capsule, Contact, Facet, Level, SurfaceHit};

/// How many triangles a substep keeps at hand. With more, each pass asks the level again.
const KEPT: usize = 128;

/// Everything solid around a player. A game's step receives it and passes it to
/// [`step`](super::step).
#[derive(Clone, Copy, Debug)]
pub struct Surroundings<'a> {
    level: &'a Level,
    pub(super) colliders: Option<&'a Colliders>,
    /// Colliders that a body is inside, and that are no walls to it until it is out.
    pub(super) passed: &'a [EntityId],
}

impl<'a> Surroundings<'a> {
    /// The level and nothing else.
    pub fn new(level: &'a Level) -> Self {
        Self {
            level,
            colliders: None,
            passed: &[],
        }
    }

    /// With `colliders` too.
    #[must_use]
    pub fn among(self, colliders: &'a Colliders) -> Self {
        let colliders = Some(colliders);
        Self { colliders, ..self }
    }

    /// The static level.
    pub fn level(&self) -> &'a Level {
        self.level
    }

    /// Whether the colliders at `position` are known. They are not far from the body, nor anywhere
    /// for a moment after a spawn or a teleport. Without colliders, everywhere is known.
    pub fn knows(&self, position: Position) -> bool {
        self.colliders.is_none_or(|it| it.knows(position, 0))
    }

    /// The first surface of the level or of a collider within `max_distance` metres along
    /// `direction`, which may have any length. It gives the same bits on every platform.
    ///
    /// A ray that starts inside a collider leaves it freely if it points toward the nearest surface,
    /// and otherwise meets it at once.
    pub fn raycast(
        &self,
        origin: Position,
        direction: Vec3,
        max_distance: f32,
    ) -> Option<SurfaceHit> {
        self.cast(origin, direction, max_distance, |_| true)
    }

    /// `ray`, ending where a shot along it would: at the level, or at a collider that is in a layer.
    pub fn clip(&self, ray: Ray) -> Ray {
        let stops_shots = |layers| layers != Layers::NONE;
        let hit = self.cast(ray.origin, ray.direction, ray.max_distance, stops_shots);
        Ray {
            max_distance: hit.map_or(ray.max_distance, |hit| hit.distance),
            ..ray
        }
    }

    fn cast(
        &self,
        origin: Position,
        direction: Vec3,
        max_distance: f32,
        counts: impl Fn(Layers) -> bool,
    ) -> Option<SurfaceHit> {
        let wall = self.level.raycast(origin, direction, max_distance);
        let reach = wall.map_or(max_distance, |wall| wall.distance).into();
        let nearer = self.colliders.and_then(|colliders| {
            colliders.raycast(origin, direction.as_dvec3(), reach, |it| counts(it.layers))
        });
        nearer.or(wall)
    }
}

/// The triangles that may touch a capsule: the only view of the world that movement has.
pub(super) struct Nearby<'a> {
    surroundings: Surroundings<'a>,
    origin: Position,
    reach: Capsule,
    bounds: (DVec3, DVec3),
    kept: ArrayVec<Facet, KEPT>,
    overflowed: bool,
}

impl<'a> Nearby<'a> {
    /// Nothing yet. Lengths will be millimetres from `origin`.
    #[inline]
    pub(super) fn new(surroundings: Surroundings<'a>, origin: Position) -> Self {
        Self {
            surroundings,
            origin,
            reach: Capsule {
                base: DVec3::ZERO,
                length: 0.0,
                radius: 0.0,
            },
            bounds: Default::default(),
            kept: ArrayVec::new(),
            overflowed: false,
        }
    }

    /// Replaces the triangles with those that may touch `reach`.
    pub(super) fn gather(&mut self, reach: Capsule) {
        let top = reach.base + DVec3::new(0.0, reach.length, 0.0);
        self.reach = reach;
        self.bounds = (reach.base - reach.radius, top + reach.radius);
        self.kept.clear();
        self.overflowed = false;
        let (low, high) = self.bounds;
        let level = self.surroundings.level;
        level.facets_within(self.origin, low, high, |facet| {
            if facet.may_touch(&reach) {
                self.overflowed |= self.kept.try_push(facet).is_err();
            }
        });
        if self.surroundings.colliders.is_some() {
            self.gather_colliders();
        }
    }

    #[inline(never)]
    fn gather_colliders(&mut self) {
        let place = (self.origin, self.bounds, self.reach);
        collider_facets(self.surroundings, place, &mut |facet| {
            self.overflowed |= self.kept.try_push(facet).is_err();
        });
    }

    /// Visits the triangles in no set order, so callers settle ties by [`Facet::order`].
    #[inline]
    pub(super) fn for_each(&self, mut visit: impl FnMut(&Facet)) {
        if self.overflowed {
            self.ask_again(&mut visit);
        } else {
            self.kept.iter().for_each(visit);
        }
    }

    #[cold]
    fn ask_again(&self, visit: &mut dyn FnMut(&Facet)) {
        let (low, high) = self.bounds;
        let level = self.surroundings.level;
        level.facets_within(self.origin, low, high, |facet| {
            if facet.may_touch(&self.reach) {
                visit(&facet);
            }
        });
        let place = (self.origin, self.bounds, self.reach);
        collider_facets(self.surroundings, place, &mut |facet| visit(&facet));
    }

    /// The deepest overlap of more than `slack`.
    pub(super) fn deepest(&self, capsule: &Capsule, slack: f64) -> Option<Contact> {
        self.deepest_among(capsule, slack, |_| true, |_| true)
    }

    /// The same, among the triangles that pass a `cheap` test and then a `costly` one.
    ///
    /// Taking the deepest first means that a flat wall of many triangles pushes along its normal,
    /// and the edges between them are never felt.
    #[inline]
    pub(super) fn deepest_among(
        &self,
        capsule: &Capsule,
        slack: f64,
        cheap: impl Fn(&Facet) -> bool,
        costly: impl Fn(&Facet) -> bool,
    ) -> Option<Contact> {
        let mut deepest = None;
        let mut record = (slack, 0);
        self.for_each(|facet| {
            if cheap(facet)
                && let Some(contact) = facet.contact(capsule)
                && (contact.depth, record.1) > (record.0, facet.order)
                && costly(facet)
            {
                record = (contact.depth, facet.order);
                deepest = Some(contact);
            }
        });
        deepest
    }
}

fn collider_facets(
    surroundings: Surroundings<'_>,
    (origin, bounds, reach): (Position, (DVec3, DVec3), Capsule),
    visit: &mut dyn FnMut(Facet),
) {
    let colliders = surroundings.colliders.unwrap_or(Colliders::UNKNOWN);
    colliders.within(origin, bounds, |collider, form| {
        if !surroundings.passed.contains(&collider.id) {
            form.facets(collider.id, origin, &reach, visit);
        }
    });
}
