//! The facet of a sphere or a capsule: one edge with a girth, and no face.
//!
//! A capsule meets it where a capsule that is wider by the girth would meet the bare edge.

use glam::{DVec2, DVec3, Vec3Swizzles};

use super::{Capsule, Contact, Facet, Rest, TINY, gap_to_axis, rest_on_edge};

/// The least girth, in millimetres. None at all would make it a triangle.
const THINNEST: f64 = 0.5;

impl Facet {
    /// All points within `girth` of the segment from `a` to `b`.
    pub(crate) fn rod(order: u64, [a, b]: [DVec3; 2], girth: f64) -> Self {
        let girth = girth.max(THINNEST);
        Self {
            order,
            corners: [a, b, b],
            normal: DVec3::ZERO,
            low: a.min(b) - girth,
            high: a.max(b) + girth,
            girth,
        }
    }

    #[cold]
    pub(super) fn rod_contact(&self, capsule: &Capsule) -> Option<Contact> {
        let [from, to, _] = self.corners;
        let start = from - capsule.base;
        let gap = match from == to {
            true => DVec3::Y * start.y.clamp(0.0, capsule.length) - start,
            false => gap_to_axis(start, to - from, capsule.length),
        };
        let squared = gap.length_squared();
        let distance = squared.sqrt();
        let depth = capsule.radius + self.girth - distance;
        let normal = if squared > TINY {
            gap * (1.0 / distance)
        } else {
            DVec3::X
        };
        (depth > 0.0).then_some(Contact { normal, depth })
    }

    #[cold]
    pub(super) fn rest_on_rod(&self, at: DVec2, radius: f64) -> Option<Rest> {
        let ([from, to, _], apart) = (self.corners, radius + self.girth);
        let rest = if from.xz() == to.xz() {
            let (above, touch) = (
                apart * apart - at.distance_squared(to.xz()),
                from.y.max(to.y),
            );
            (above > 0.0).then(|| Rest {
                centre: touch + above.sqrt(),
                touch,
                on_face: false,
            })
        } else {
            rest_on_edge(from, to, at, apart)
        }?;
        Some(Rest {
            touch: rest.centre - (rest.centre - rest.touch) * (radius / apart),
            ..rest
        })
    }
}
