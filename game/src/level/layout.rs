//! Where a level's patches lie.

use glam::{DVec3, IVec2, IVec3, Vec3Swizzles};
use myriad_proto::{Grid, Position};

use super::generate::{PATCH_MM, VARIANTS};
use super::patch::Patch;
use super::{Facet, random};

/// How a level places its patches.
pub(super) enum Layout {
    /// One patch, where its mesh says.
    Single,
    /// Square patches, side by side.
    Tiled(Tiling),
}

/// Squares that cover a fenced rectangle, each holding a patch that its place and a seed choose.
pub(super) struct Tiling {
    seed: u64,
    /// The least X and Z, in millimetres.
    pub(super) corner: IVec2,
    /// The rectangle's size. The last squares may reach past it.
    pub(super) size: IVec2,
    /// Squares along X and Z.
    pub(super) squares: IVec2,
}

impl Layout {
    pub(super) fn digest(&self) -> u64 {
        match self {
            Self::Single => 0,
            Self::Tiled(tiling) => [tiling.corner.to_array(), tiling.size.to_array()]
                .as_flattened()
                .iter()
                .fold(tiling.seed, |hash, &mm| random::combine(hash, mm as u64)),
        }
    }

    pub(super) fn instances(&self) -> impl Iterator<Item = (usize, Position)> + '_ {
        let squares = match self {
            Self::Single => IVec2::ONE,
            Self::Tiled(tiling) => tiling.squares,
        };
        (0..squares.x * squares.y).map(move |index| match self {
            Self::Single => (0, Position::default()),
            Self::Tiled(tiling) => {
                let (patch, at) = tiling.patch_in(IVec2::new(index % squares.x, index / squares.x));
                (patch, Position::new(at.x, at.y, at.z))
            }
        })
    }
}

impl Tiling {
    pub(super) fn new(seed: u64, grid: &Grid) -> Self {
        let size = IVec2::new(grid.columns() as i32, grid.rows() as i32) * grid.cell_mm();
        Self {
            seed,
            corner: IVec2::new(grid.origin().x, grid.origin().z),
            size,
            squares: (size + PATCH_MM - 1) / PATCH_MM,
        }
    }

    /// The rectangle's corners in metres, at height zero.
    pub(super) fn fence(&self) -> (DVec3, DVec3) {
        let metres = |at: IVec2| Position::new(at.x, 0, at.y).to_metres();
        (metres(self.corner), metres(self.corner + self.size))
    }

    /// Which patch a square holds, and that patch's origin.
    #[inline]
    pub(super) fn patch_in(&self, square: IVec2) -> (usize, IVec3) {
        let hash = random::combine(self.seed, (square.x as u64) << 32 | square.y as u64);
        let at = self.corner + square * PATCH_MM;
        ((hash % VARIANTS as u64) as usize, IVec3::new(at.x, 0, at.y))
    }

    /// Visits the triangles that touch a box, the fence's among them.
    #[inline]
    pub(super) fn facets_within(
        &self,
        patches: &[Patch],
        origin: IVec3,
        low: IVec3,
        high: IVec3,
        visit: &mut impl FnMut(Facet),
    ) {
        let near = low.xz().saturating_sub(self.corner);
        let far = high.xz().saturating_sub(self.corner);
        let first = (near / PATCH_MM).max(IVec2::ZERO);
        let last = (far / PATCH_MM).min(self.squares - 1);
        for z in first.y..=last.y {
            for x in first.x..=last.x {
                let (patch, at) = self.patch_in(IVec2::new(x, z));
                let order = ((z * self.squares.x + x + 1) as u64) << 32;
                let [origin, low, high] = [origin, low, high].map(|point| point.wrapping_sub(at));
                patches[patch].facets_within(order, origin, low, high, visit);
            }
        }
        if near.min_element() <= 0 || far.cmpge(self.size).any() {
            self.fence_within(origin, low, high, visit);
        }
    }

    /// The fence is made as needed: for each side in the box, one triangle that covers the box.
    #[cold]
    fn fence_within(&self, origin: IVec3, low: IVec3, high: IVec3, visit: &mut impl FnMut(Facet)) {
        const REACH: f64 = 1e6;
        let (near, far) = (self.corner, self.corner + self.size);
        let sides = [(0, near.x), (0, far.x), (2, near.y), (2, far.y)];
        for (order, (axis, at)) in (0..).zip(sides) {
            if (low[axis]..=high[axis]).contains(&at) {
                let foot = DVec3::AXES[axis] * f64::from(at - origin[axis]) - DVec3::Y * REACH;
                let along = DVec3::AXES[2 - axis] * REACH;
                let corners = [foot - along, foot + along, foot + DVec3::Y * (2.0 * REACH)];
                Facet::new(order, corners).into_iter().for_each(&mut *visit);
            }
        }
    }
}
