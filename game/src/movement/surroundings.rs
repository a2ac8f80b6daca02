//! What a body can bump into, and the few triangles of it that one substep needs.

use arrayvec::ArrayVec;
use glam::DVec3;
use myriad_proto::Position;

use crate::level::{Capsule, Contact, Facet, Level};

/// How many triangles a substep keeps at hand. With more, each pass asks the level again.
const KEPT: usize = 128;

/// Everything solid around a player. A game's step receives it and passes it to
/// [`step`](super::step).
#[derive(Clone, Copy, Debug)]
pub struct Surroundings<'a> {
    level: &'a Level,
}

impl<'a> Surroundings<'a> {
    /// The level and nothing else.
    pub fn new(level: &'a Level) -> Self {
        Self { level }
    }

    /// The static level.
    pub fn level(&self) -> &'a Level {
        self.level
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
