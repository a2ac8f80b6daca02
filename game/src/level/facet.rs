//! An upright capsule against one triangle, in closed form.
//!
//! Lengths are millimetres from a nearby whole position. Corners are then exact, however large the
//! triangle, and only operations that IEEE 754 rounds exactly are used, so results are the same on
//! every platform and at every place in the world.

mod rod;

use glam::{DVec2, DVec3, Vec3Swizzles};

/// Below this, a normal's Y counts as zero, and a squared length in mm² as nothing.
const TINY: f64 = 1e-9;

/// A triangle near a body.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Facet {
    /// Its place in triangle order, which settles ties.
    pub(crate) order: u64,
    /// Wound anticlockwise about `normal`.
    corners: [DVec3; 3],
    /// Of unit length, and never pointing down.
    pub(crate) normal: DVec3,
    /// The corners of its box.
    low: DVec3,
    high: DVec3,
    /// Zero, unless it is a [rod](Self::rod).
    girth: f64,
}

/// All points within `radius` of the upright axis that rises `length` from `base`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Capsule {
    pub(crate) base: DVec3,
    pub(crate) length: f64,
    pub(crate) radius: f64,
}

/// How a capsule overlaps a triangle.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Contact {
    /// The way out, of unit length.
    pub(crate) normal: DVec3,
    /// How far it is to go.
    pub(crate) depth: f64,
}

/// Where a sphere, lowered from far above, comes to rest on a triangle.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rest {
    /// The height of the sphere's centre.
    pub(crate) centre: f64,
    /// The height of the point that it touches.
    pub(crate) touch: f64,
    /// Whether that point is inside the triangle, rather than on its rim.
    pub(crate) on_face: bool,
}

impl Facet {
    /// `None` for a triangle of no area.
    #[inline]
    pub(crate) fn new(order: u64, [a, b, c]: [DVec3; 3]) -> Option<Self> {
        let cross = (b - a).cross(c - a);
        let squared = cross.length_squared();
        if squared == 0.0 {
            return None;
        }
        let normal = cross * (1.0 / squared.sqrt());
        let (corners, normal) = if normal.y < 0.0 {
            ([a, c, b], -normal)
        } else {
            ([a, b, c], normal)
        };
        Some(Self {
            order,
            corners,
            normal,
            low: a.min(b).min(c),
            high: a.max(b).max(c),
            girth: 0.0,
        })
    }

    /// The height of its highest corner.
    #[inline]
    pub(crate) fn top(&self) -> f64 {
        self.high.y
    }

    /// The height of its lowest corner.
    #[inline]
    pub(crate) fn bottom(&self) -> f64 {
        self.low.y
    }

    /// Whether `capsule` reaches the triangle's plane and its box, as it must to reach the triangle.
    #[inline]
    pub(crate) fn may_touch(&self, capsule: &Capsule) -> bool {
        let Capsule {
            base,
            length,
            radius,
        } = *capsule;
        let (low, high) = self.distances_from_plane(capsule);
        let tip = base.with_y(base.y + length);
        let to_box = (self.low - tip).max(base - self.high).max(DVec3::ZERO);
        (low < radius) & (high > -radius) & (to_box.length_squared() < radius * radius)
    }

    /// True only if a sphere of `radius` would rest no higher than `centre`. It is far cheaper than
    /// [`rest`](Self::rest), and says false when in doubt.
    #[inline]
    pub(crate) fn is_under(&self, centre: DVec3, radius: f64) -> bool {
        let over_plane = self.normal.dot(centre - self.corners[0]) >= radius - TINY;
        over_plane | (self.top() + radius <= centre.y)
    }

    /// How `capsule` overlaps this triangle, if it does.
    #[inline]
    pub(crate) fn contact(&self, capsule: &Capsule) -> Option<Contact> {
        if !self.may_touch(capsule) {
            return None;
        }
        if self.girth > 0.0 {
            return self.rod_contact(capsule);
        }
        self.face_contact(capsule)
            .or_else(|| self.rim_contact(capsule))
    }

    /// Where a sphere of `radius` over `at` (X and Z) rests, if it meets this triangle at all.
    #[inline]
    pub(crate) fn rest(&self, at: DVec2, radius: f64) -> Option<Rest> {
        let to_box = (self.low.xz() - at)
            .max(at - self.high.xz())
            .max(DVec2::ZERO);
        if to_box.length_squared() >= radius * radius {
            return None;
        }
        self.rest_on_face(at, radius)
            .or_else(|| self.rest_on_rim(at, radius))
    }

    /// The rest, if it is inside the triangle.
    #[inline]
    pub(crate) fn rest_on_face(&self, at: DVec2, radius: f64) -> Option<Rest> {
        let [a, b, c] = self.corners.map(Vec3Swizzles::xz);
        let touch = at - self.normal.xz() * radius;
        let within = |from: DVec2, to: DVec2| (to - from).perp_dot(touch - from) <= 0.0;
        if !(within(a, b) & within(b, c) & within(c, a)) || self.normal.y < TINY {
            return None;
        }
        let touch = self.corners[0].y - self.normal.xz().dot(touch - a) / self.normal.y;
        Some(Rest {
            centre: touch + self.normal.y * radius,
            touch,
            on_face: true,
        })
    }

    /// The highest rest on an edge or a corner.
    fn rest_on_rim(&self, at: DVec2, radius: f64) -> Option<Rest> {
        if self.girth > 0.0 {
            return self.rest_on_rod(at, radius);
        }
        let mut highest: Option<Rest> = None;
        for (from, to) in self.edges() {
            if let Some(rest) = rest_on_edge(from, to, at, radius)
                && highest.is_none_or(|highest| rest.centre > highest.centre)
            {
                highest = Some(rest);
            }
        }
        highest
    }

    #[inline]
    fn edges(&self) -> [(DVec3, DVec3); 3] {
        let [a, b, c] = self.corners;
        [(a, b), (b, c), (c, a)]
    }

    /// The signed distances of the axis's lower and upper ends. The first is never the greater.
    #[inline]
    fn distances_from_plane(&self, capsule: &Capsule) -> (f64, f64) {
        let low = self.normal.dot(capsule.base - self.corners[0]);
        (low, low + self.normal.y * capsule.length)
    }

    /// The contact, if the axis's nearest approach to the plane is over the triangle.
    #[inline]
    fn face_contact(&self, capsule: &Capsule) -> Option<Contact> {
        let (low, high) = self.distances_from_plane(capsule);
        let rise = if low >= 0.0 {
            0.0
        } else if high <= 0.0 {
            capsule.length
        } else {
            capsule.length * low / (low - high)
        };
        let nearest = capsule.base + DVec3::new(0.0, rise, 0.0);
        let within =
            |(from, to): (DVec3, DVec3)| (to - from).cross(nearest - from).dot(self.normal) >= 0.0;
        if !self.edges().into_iter().all(within) {
            return None;
        }
        let (normal, distance) = if low + high >= 0.0 {
            (self.normal, low)
        } else {
            (-self.normal, -high)
        };
        Some(Contact {
            normal,
            depth: capsule.radius - distance,
        })
    }

    /// The contact with the nearest edge.
    fn rim_contact(&self, capsule: &Capsule) -> Option<Contact> {
        let mut least = capsule.radius * capsule.radius;
        let mut shortest = None;
        for (from, to) in self.edges() {
            let (start, along) = (from - capsule.base, to - from);
            let aside = start.xz().perp_dot(along.xz());
            if aside * aside > least * along.xz().length_squared() {
                continue;
            }
            let gap = gap_to_axis(start, along, capsule.length);
            if gap.length_squared() < least {
                least = gap.length_squared();
                shortest = Some(gap);
            }
        }
        let gap = shortest?;
        let distance = least.sqrt();
        Some(Contact {
            normal: if least > TINY {
                gap * (1.0 / distance)
            } else {
                self.normal
            },
            depth: capsule.radius - distance,
        })
    }
}

/// The shortest way from the edge that runs `along` from `start` to the axis that rises `length`
/// from zero.
#[inline]
fn gap_to_axis(start: DVec3, along: DVec3, length: f64) -> DVec3 {
    let level = along.xz().length_squared();
    let toward = -start.xz().dot(along.xz());
    let nearest_from_above = if level > 0.0 {
        (toward / level).clamp(0.0, 1.0)
    } else {
        0.0
    };
    let on_axis = (start.y + along.y * nearest_from_above).clamp(0.0, length);
    let share = (toward + (on_axis - start.y) * along.y) / (level + along.y * along.y);
    let on_edge = start + along * share.clamp(0.0, 1.0);
    DVec3::new(0.0, on_edge.y.clamp(0.0, length), 0.0) - on_edge
}

#[inline]
fn rest_on_edge(from: DVec3, to: DVec3, at: DVec2, radius: f64) -> Option<Rest> {
    let (start, along) = (from.xz() - at, to - from);
    let level = along.xz().length_squared();
    // The sphere cuts the edge's upright plane in a circle: this is its squared radius × `level`.
    // An upright edge fails here too, and the edges that meet it stand for its ends.
    let aside = start.perp_dot(along.xz());
    let circle = radius * radius * level - aside * aside;
    if circle <= 0.0 {
        return None;
    }
    let uphill = if along.y == 0.0 {
        0.0
    } else {
        along.y * (circle / (level + along.y * along.y)).sqrt()
    };
    let share = ((uphill - start.dot(along.xz())) / level).clamp(0.0, 1.0);
    let above = radius * radius - (start + along.xz() * share).length_squared();
    let touch = from.y + along.y * share;
    (above > 0.0).then(|| Rest {
        centre: touch + above.sqrt(),
        touch,
        on_face: false,
    })
}

#[cfg(test)]
mod tests {
    use parry3d::query::closest_points::closest_points_segment_segment_with_locations_nD as closest;
    use parry3d::query::{PointQuery, Ray, RayCast};
    use parry3d::shape::Triangle;

    use super::super::random::Random;
    use super::*;

    /// Corners on a coarse lattice, so that upright, level and parallel cases are common.
    fn facets() -> impl Iterator<Item = (Facet, Triangle)> {
        let mut random = Random::new(1);
        (0..20_000).filter_map(move |round| {
            let spacing = if round % 2 == 0 { 1 } else { 330 };
            let mut draw = || f64::from(random.between(-990 / spacing, 990 / spacing) * spacing);
            let corners = [(); 3].map(|()| DVec3::new(draw(), draw(), draw()));
            let [a, b, c] = corners.map(|corner| corner.as_vec3());
            Some((Facet::new(0, corners)?, Triangle::new(a, b, c)))
        })
    }

    /// parry's distance from an upright segment to a triangle.
    fn distance(triangle: &Triangle, base: DVec3, length: f64) -> f64 {
        let (low, high) = (base.as_vec3(), (base + DVec3::Y * length).as_vec3());
        if triangle.intersects_local_ray(&Ray::new(low, high - low), 1.0) {
            return 0.0;
        }
        let ends = [low, high].map(|end| triangle.distance_to_local_point(end, true));
        let edges = triangle.edges().map(|edge| {
            let (on_axis, on_edge) = closest((&low, &high), (&edge.a, &edge.b));
            low.lerp(high, on_axis.barycentric_coordinates()[1])
                .distance(edge.point_at(&on_edge))
        });
        ends.into_iter()
            .chain(edges)
            .fold(f32::MAX, f32::min)
            .into()
    }

    #[test]
    fn contacts_are_as_deep_as_parry_measures() {
        let capsule = Capsule {
            base: DVec3::new(17.0, -300.0, -41.0),
            length: 700.0,
            radius: 350.0,
        };
        for (facet, triangle) in facets() {
            let expected = (350.0 - distance(&triangle, capsule.base, capsule.length)).max(0.0);
            let depth = facet.contact(&capsule).map_or(0.0, |contact| contact.depth);
            assert!((depth.min(350.0) - expected).abs() < 0.1, "{facet:?}");
        }
    }

    #[test]
    fn a_sphere_at_rest_touches_and_has_a_clear_way_up() {
        let at = DVec2::new(17.0, -41.0);
        for (facet, triangle) in facets() {
            let rest = facet.rest(at, 350.0);
            let centre = DVec3::new(at.x, rest.map_or(-2000.0, |rest| rest.centre), at.y);
            assert!(distance(&triangle, centre, 4000.0) > 349.9, "{facet:?}");
            assert!(rest.is_none() || distance(&triangle, centre, 1e-3) < 350.1);
        }
    }
}
