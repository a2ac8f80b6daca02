//! One substep on the ground.
//!
//! Each triangle is either ground or a wall, by where the foot would rest on it if lowered from
//! above. Walls push the capsule level, and the highest ground sets its height. Stairs, slopes and
//! rubble all follow from that one rule, with no trial moves up and down.

use glam::{DVec3, Vec3Swizzles};

use super::mover::{Mover, SKIN, SLACK};
use super::push::{MAX_PUSHES, Planes};
use super::surroundings::Nearby;
use crate::level::{Capsule, Contact, Facet, Rest};

/// How much further than its move a substep may be pushed, in millimetres.
const LEEWAY: f64 = 8.0;

/// Rests within this many millimetres count as level with each other, as on a shared edge.
const LEVEL_WITH: f64 = 0.01;

/// Added to the step height, in millimetres, since a ledge's two heights are each rounded.
const ROUNDING: f64 = 1.0;

/// The least Y of the normal of a contact that can bear weight, such as a ledge's very edge.
pub(super) const GLANCING: f64 = 0.05;

/// How often a substep is pushed off a steep face that it sank into on walkable ground.
const MAX_SINKINGS: u32 = 2;

/// A foot that a steep face holds less than this many millimetres off the ground still stands.
const HOVER: f64 = 4.0;

/// The heights, in one substep, at which a triangle can be ground.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    /// For the point that the foot touches: a step down and a step up.
    pub(super) touch: (f64, f64),
    /// For the foot's centre, on a walkable surface: the steepest slope down and up.
    pub(super) centre: (f64, f64),
    /// The foot's centre never rises past this.
    pub(super) ceiling: f64,
}

/// What a foot stands on.
#[derive(Clone, Copy)]
pub(super) struct Support {
    /// The height of the foot's centre.
    centre: f64,
    /// The height of the point touched, if the surface is walkable.
    pub(super) footing: Option<f64>,
}

/// The search for a [`Support`], so far.
struct Found {
    /// Whether any rest is within a step down.
    in_reach: bool,
    /// The centre of the highest rest.
    highest: f64,
    /// The centre and the touch of the highest rest on a walkable surface.
    firm: (f64, f64),
}

impl Found {
    const NOTHING: Self = Self {
        in_reach: false,
        highest: -1e12,
        firm: (-1e12, 0.0),
    };
}

/// The end of a move that found room.
pub(super) struct Stride {
    pub(super) base: DVec3,
    pub(super) support: Option<Support>,
    pub(super) walls: Planes,
}

/// How far from its start a substep of `distance` may end.
#[inline]
pub(super) fn leash(distance: f64) -> f64 {
    distance * 1.25 + LEEWAY
}

impl Mover<'_> {
    /// Moves by the level vector `way` from ground that was last touched at the height `footing`.
    #[inline]
    pub(super) fn walk(&mut self, nearby: &mut Nearby<'_>, footing: f64, way: DVec3) {
        let leash = leash(way.length_squared().sqrt());
        let (step, slope) = (self.step_height + ROUNDING, leash * self.max_slope);
        let reach = Reach {
            touch: (footing - step, footing + step),
            centre: (self.base.y - slope, self.base.y + slope),
            ceiling: self.base.y + step.max(slope),
        };
        let lowest = reach.centre.0.min(reach.touch.0);
        nearby.gather(Capsule {
            base: self.base.with_y(lowest),
            length: reach.ceiling + self.length - lowest,
            radius: self.radius + SKIN + leash,
        });
        let target = self.base + way;
        let stride = self.stride(nearby, target, leash, reach).or_else(|| {
            // There is no room at the new height, so whatever would lift the body is a wall.
            let ceiling = self.base.y + SLACK / 2.0;
            let level = Reach { ceiling, ..reach };
            let no_step_down = Reach {
                touch: (f64::MAX, reach.touch.1),
                ..level
            };
            self.stride(nearby, target, leash, level)
                .or_else(|| self.stride(nearby, target, leash, no_step_down))
        });
        match stride {
            // Corners of slanted surfaces can throw a body back a little, and it would shiver.
            Some(stride) if (stride.base - self.base).dot(way) < 0.0 => self.velocity = DVec3::ZERO,
            Some(stride) => self.take(stride, footing),
            None => self.stop(nearby),
        }
    }

    /// Ends the substep with `stride`. On ground too steep to walk, `footing` still stands.
    #[inline]
    pub(super) fn take(&mut self, stride: Stride, footing: f64) {
        self.base = stride.base;
        self.velocity = stride.walls.slide(self.velocity.with_y(0.0));
        self.footing = stride
            .support
            .map(|support| support.footing.unwrap_or(footing));
        self.wedged = false;
    }

    /// The place near `base` that is clear of walls and rests on the ground in `reach`, if there is
    /// such ground. `None` if there is no room within `leash` of where the body is.
    pub(super) fn stride(
        &self,
        nearby: &Nearby<'_>,
        mut base: DVec3,
        leash: f64,
        reach: Reach,
    ) -> Option<Stride> {
        let mut walls = Planes::default();
        let mut sinkings = 0;
        for _ in 0..=MAX_PUSHES {
            let mut wall = self.wall(nearby, base, reach);
            let mut support = None;
            if wall.is_none() {
                support = self.support(nearby, base, reach);
                let mut rise = support.map_or(0.0, |support| support.centre - base.y);
                if rise.abs() > SLACK / 4.0 {
                    wall = self.wall(nearby, base.with_y(base.y + rise), reach);
                }
                // Ground may lie just under a steep face, as its brink does. Being pushed off the
                // face would only sink the foot further, so the body stays up, and then slides.
                if rise < 0.0 && wall.is_some_and(|wall| wall.normal.y > GLANCING) {
                    sinkings += 1;
                    if sinkings > MAX_SINKINGS || support.is_some_and(|on| on.footing.is_none()) {
                        (support, wall) = (support.filter(|_| -rise < HOVER), None);
                        rise = 0.0;
                    }
                }
                base.y += rise;
            }
            let Some(wall) = wall else {
                return Some(Stride {
                    base,
                    support,
                    walls,
                });
            };
            let level = wall.normal.xz().length_squared().sqrt();
            if level * leash * 2.0 < wall.depth {
                return None;
            }
            base += walls.push(wall.normal.with_y(0.0) / level, wall.depth / level)?;
            if base.xz().distance_squared(self.base.xz()) > leash * leash {
                return None;
            }
        }
        None
    }

    /// The wall that the hull at `base` is deepest in.
    #[inline]
    fn wall(&self, nearby: &Nearby<'_>, base: DVec3, reach: Reach) -> Option<Contact> {
        let low = base.with_y(reach.ceiling.min(reach.touch.1));
        nearby.deepest_among(
            &self.hull(base),
            SLACK,
            |facet| !(facet.normal.y >= self.walkable && facet.is_under(low, self.radius)),
            |facet| !self.is_underfoot(facet, base, reach),
        )
    }

    /// Whether a triangle that the hull at `base` overlaps is for the foot to deal with.
    #[inline]
    fn is_underfoot(&self, facet: &Facet, base: DVec3, reach: Reach) -> bool {
        if facet.bottom() > reach.ceiling {
            return false;
        }
        match facet.rest(base.xz(), self.radius) {
            Some(rest) => self.can_mount(facet, rest, reach),
            // Only the skin touches it.
            None => facet.top() <= reach.touch.1 && reach.ceiling > base.y + SLACK,
        }
    }

    /// Whether the foot can get up to `rest`. A steep face will do only if it ends within a step,
    /// as a bevel does; otherwise a body would ride up every leaning wall that it brushed.
    #[inline]
    fn can_mount(&self, facet: &Facet, rest: Rest, reach: Reach) -> bool {
        let in_reach = if rest.on_face && facet.normal.y < self.walkable {
            facet.top() <= reach.touch.1
        } else {
            rest.touch <= reach.touch.1 || self.is_gentle(rest) && rest.centre <= reach.centre.1
        };
        in_reach && rest.centre <= reach.ceiling
    }

    /// Whether the foot is pressed from within the walkable angle of straight below.
    #[inline]
    fn is_gentle(&self, rest: Rest) -> bool {
        rest.centre - rest.touch >= self.walkable * self.radius
    }

    /// The highest ground under the foot at `base`, unless all of it is a drop away.
    #[inline]
    fn support(&self, nearby: &Nearby<'_>, base: DVec3, reach: Reach) -> Option<Support> {
        let mut found = Found::NOTHING;
        let offer = |found: &mut Found, facet: &Facet, rest: Option<Rest>| {
            let Some(rest) = rest.filter(|&rest| self.can_mount(facet, rest, reach)) else {
                return;
            };
            let is_firm = facet.normal.y >= self.walkable || self.is_gentle(rest);
            let lowest = if is_firm {
                reach.centre.0.min(base.y)
            } else {
                base.y
            };
            found.in_reach |= rest.touch >= reach.touch.0 || rest.centre >= lowest;
            found.highest = found.highest.max(rest.centre);
            if is_firm && (rest.centre, rest.touch) > found.firm {
                found.firm = (rest.centre, rest.touch);
            }
        };
        // Faces are cheap, and the one under the foot rules out most triangles' costly rims.
        nearby.for_each(|facet| {
            if facet.normal.y >= self.walkable {
                offer(
                    &mut found,
                    facet,
                    facet.rest_on_face(base.xz(), self.radius),
                );
            }
        });
        nearby.for_each(|facet| {
            let is_beaten =
                found.in_reach && facet.is_under(base.with_y(found.firm.0), self.radius);
            if !is_beaten && facet.bottom() <= reach.ceiling {
                offer(&mut found, facet, facet.rest(base.xz(), self.radius));
            }
        });
        found.in_reach.then_some(Support {
            centre: found.highest,
            footing: (found.firm.0 >= found.highest - LEVEL_WITH).then_some(found.firm.1),
        })
    }
}
