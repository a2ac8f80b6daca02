//! A collider as bodies meet it: twelve triangles or one rod, with corners on whole millimetres.

use glam::{DVec3, IVec3};
use myriad_proto::{Collider, EntityId, Position, Shape};

use super::millimetres;
use crate::level::{Capsule, Facet};

/// A box's faces, by corners whose bits say which side of X, Y and Z they are on.
const FACES: [[usize; 4]; 6] = [
    [0, 2, 6, 4],
    [1, 3, 7, 5],
    [0, 1, 5, 4],
    [2, 3, 7, 6],
    [0, 1, 3, 2],
    [4, 5, 7, 6],
];

/// Puts colliders after the level in triangle order.
const AFTER_THE_LEVEL: u64 = 1 << 63;

#[derive(Debug)]
pub(crate) struct Form {
    pub(super) low: IVec3,
    pub(super) high: IVec3,
    outline: Outline,
}

#[derive(Debug)]
enum Outline {
    Box([IVec3; 8]),
    /// A sphere is a rod whose ends are the same.
    Rod([IVec3; 2], f64),
}

impl Form {
    pub(super) fn new(collider: &Collider) -> Self {
        let (axes, centre) = (collider.axes(), collider.solid.center.as_dvec3());
        let place = |point: DVec3| {
            let offset = ((centre + axes * point) * 1000.0 + 0.5).floor();
            millimetres(collider.position) + offset.as_ivec3()
        };
        let rod = |half_height: f32, radius: f32| {
            let end = DVec3::Y * f64::from(half_height);
            Outline::Rod([place(-end), place(end)], f64::from(radius) * 1000.0)
        };
        let (low, high) = collider.bounds();
        Self {
            low: millimetres(low),
            high: millimetres(high),
            outline: match collider.solid.shape {
                Shape::Sphere { radius } => rod(0.0, radius),
                Shape::Capsule {
                    half_height,
                    radius,
                } => rod(half_height, radius),
                Shape::Box { half_extents } => Outline::Box(std::array::from_fn(|corner| {
                    let side = [1, 2, 4].map(|bit| if corner & bit == 0 { -1.0 } else { 1.0 });
                    place(half_extents.as_dvec3() * DVec3::from(side))
                })),
            },
        }
    }

    /// Visits its facets that may touch `reach`, relative to `origin`. Their order follows from
    /// `id`, and so not from when the collider arrived.
    pub(crate) fn facets(
        &self,
        id: EntityId,
        origin: Position,
        reach: &Capsule,
        visit: &mut dyn FnMut(Facet),
    ) {
        let relative = |corner: IVec3| corner.wrapping_sub(millimetres(origin)).as_dvec3();
        let first = AFTER_THE_LEVEL | id.0 << 4;
        let mut offer = |facet: Option<Facet>| {
            if let Some(facet) = facet.filter(|facet| facet.may_touch(reach)) {
                visit(facet);
            }
        };
        let corners = match self.outline {
            Outline::Box(corners) => corners.map(relative),
            Outline::Rod(ends, girth) => {
                return offer(Some(Facet::rod(first, ends.map(relative), girth)));
            }
        };
        let low = reach.base - reach.radius;
        let high = reach.base + DVec3::Y * reach.length + reach.radius;
        for (index, face) in FACES.iter().enumerate() {
            let order = first + 2 * index as u64;
            let [a, b, c, d] = face.map(|corner| corners[corner]);
            let (from, to) = (a.min(b).min(c.min(d)), a.max(b).max(c.max(d)));
            if (from.cmple(high) & to.cmpge(low)).all() {
                offer(Facet::new(order, [a, b, c]));
                offer(Facet::new(order + 1, [a, c, d]));
            }
        }
    }
}
