//! One mesh with the indexes that make it quick to query.

use glam::{DVec3, IVec3};
use myriad_proto::Position;
use parry3d::bounding_volume::Aabb;
use parry3d::partitioning::{Bvh, BvhBuildStrategy};

use super::columns::{Columns, box_of};
use super::{Facet, Mesh, random};

/// How much every box in the tree is widened, in metres. It covers rounding to millimetres, and to
/// `f32` within a kilometre of the centre; the relative part covers `f32` beyond that.
const PADDING: f64 = 0.001;
const RELATIVE_PADDING: f64 = 1e-6;

/// A mesh that a level places once or many times.
pub(super) struct Patch {
    mesh: Mesh,
    /// Each triangle's corners in millimetres.
    pub(super) rounded: Vec<[IVec3; 3]>,
    pub(super) columns: Columns,
    /// Boxes in metres from `centre`.
    pub(super) tree: Bvh,
    pub(super) centre: DVec3,
}

#[inline]
pub(super) fn millimetres(position: Position) -> IVec3 {
    IVec3::new(position.x, position.y, position.z)
}

impl Patch {
    pub(super) fn new(mesh: Mesh) -> Self {
        let (low, high) = mesh.bounds();
        let centre = (low + high) / 2.0;
        let padding = PADDING + (high - low).max_element() * RELATIVE_PADDING;
        let boxes = mesh.corners().map(|[a, b, c]| {
            Aabb::new(
                (a.min(b).min(c) - centre - padding).as_vec3(),
                (a.max(b).max(c) - centre + padding).as_vec3(),
            )
        });
        // Halves round up, not away from zero, so that a moved mesh rounds as the original did.
        let round = |corner: DVec3| (corner * 1000.0 + 0.5).floor().as_ivec3();
        let rounded: Vec<_> = mesh.corners().map(|corners| corners.map(round)).collect();
        Self {
            tree: Bvh::from_iter(BvhBuildStrategy::Binned, boxes.enumerate()),
            columns: Columns::new(&rounded),
            rounded,
            centre,
            mesh,
        }
    }

    pub(super) fn mesh(&self) -> &Mesh {
        &self.mesh
    }

    /// One triangle's exact corners, in metres.
    #[inline]
    pub(super) fn corners(&self, triangle: u32) -> [DVec3; 3] {
        self.mesh.triangles()[triangle as usize].map(|index| self.mesh.vertices()[index as usize])
    }

    pub(super) fn digest(&self) -> u64 {
        let pair = |a: i32, b: i32| u64::from(a as u32) << 32 | u64::from(b as u32);
        self.rounded.as_flattened().iter().fold(0, |hash, corner| {
            random::combine(
                random::combine(hash, pair(corner.x, corner.z)),
                pair(0, corner.y),
            )
        })
    }

    /// Visits exactly the triangles whose boxes touch the box from `low` to `high`, relative to
    /// `origin`. Their order counts from `first`.
    #[inline]
    pub(super) fn facets_within(
        &self,
        first: u64,
        origin: IVec3,
        low: IVec3,
        high: IVec3,
        visit: &mut impl FnMut(Facet),
    ) {
        let mut consider = |triangle: u32| {
            let corners = self.rounded[triangle as usize];
            let (from, to) = box_of(corners);
            if (from.cmple(high) & to.cmpge(low)).all() {
                let corners = corners.map(|corner| corner.wrapping_sub(origin).as_dvec3());
                if let Some(facet) = Facet::new(first + u64::from(triangle), corners) {
                    visit(facet);
                }
            }
        };
        if !self.columns.visit(low, high, &mut consider) {
            self.visit_tree(low, high, &mut consider);
        }
    }

    #[inline(never)]
    fn visit_tree(&self, low: IVec3, high: IVec3, visit: &mut dyn FnMut(u32)) {
        let metres = |corner: IVec3| (corner.as_dvec3() * 0.001 - self.centre).as_vec3();
        let bounds = Aabb::new(metres(low), metres(high));
        self.tree.intersect_aabb(&bounds).for_each(visit);
    }
}
