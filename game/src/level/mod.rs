//! The static level: its triangles, the questions that they answer, and where they come from.
//!
//! ```
//! use myriad_game::level::Level;
//! use myriad_proto::{Grid, glam::Vec3};
//!
//! let level = Level::generate(7, &Grid::new([0.0, 0.0], 1000.0, 10, 10)?);
//! let eye = level.spawn(1).offset(Vec3::Y * 1.5);
//! let ground = level.raycast(eye, Vec3::NEG_Y, 10.0).unwrap();
//! assert!((ground.distance - 1.5).abs() < 0.002);
//! # Ok::<(), myriad_proto::GridError>(())
//! ```

mod airspace;
mod columns;
mod facet;
mod fog;
mod generate;
mod layout;
mod load;
mod mesh;
mod patch;
mod prefetch;
mod random;
mod ray;
mod spawn;
mod survey;

use std::fmt;
use std::sync::OnceLock;

use glam::DVec3;
use myriad_proto::{Grid, Position};

pub(crate) use facet::{Capsule, Contact, Facet, Rest};
pub use fog::VisibilityError;
use layout::Layout;
pub use load::{LevelOptions, LevelOptionsError, LoadError, LoadFault, UpAxis};
pub use mesh::{Mesh, MeshError};
use patch::Patch;
pub use ray::{Probe, SurfaceHit};
use spawn::Spawns;

/// The part of a world that never changes. Servers and clients each hold one, behind an `Arc`.
///
/// Triangles have two sides. Rays use them exactly as given; bodies collide with them rounded to
/// millimetres.
pub struct Level {
    patches: Vec<Patch>,
    layout: Layout,
    bounds: (DVec3, DVec3),
    digest: u64,
    spawns: OnceLock<Spawns>,
}

impl Level {
    /// A level of `mesh`. Players start at `spawns`, or on walkable ground if there are none.
    pub fn from_mesh(mesh: Mesh, spawns: Vec<Position>) -> Self {
        let bounds = mesh.bounds();
        let level = Self::new(vec![Patch::new(mesh)], Layout::Single, bounds);
        if !spawns.is_empty() {
            level.spawns.get_or_init(|| Spawns::Given(spawns));
        }
        level
    }

    /// The default world: rolling terrain with buildings and cover, which fills `grid`.
    ///
    /// One seed gives one world on every platform. It repeats a few patches in a shuffled pattern,
    /// so its memory and the time to make it don't depend on the grid's size. Bodies cannot walk
    /// past the grid's edge.
    pub fn generate(seed: u64, grid: &Grid) -> Self {
        let patches: Vec<_> = generate::patches(seed).map(Patch::new).collect();
        let tiling = layout::Tiling::new(seed, grid);
        let (mut low, mut high) = tiling.fence();
        (low.y, high.y) = patches.iter().fold((f64::MAX, f64::MIN), |range, patch| {
            let (low, high) = patch.mesh().bounds();
            (range.0.min(low.y), range.1.max(high.y))
        });
        Self::new(patches, Layout::Tiled(tiling), (low, high))
    }

    fn new(patches: Vec<Patch>, layout: Layout, bounds: (DVec3, DVec3)) -> Self {
        let digest = patches.iter().map(Patch::digest);
        Self {
            digest: digest.fold(layout.digest(), random::combine),
            patches,
            layout,
            bounds,
            spawns: OnceLock::new(),
        }
    }

    /// The lowest and the highest corner of the space that it fills, in metres.
    pub fn bounds(&self) -> (DVec3, DVec3) {
        self.bounds
    }

    /// A hash of all that bodies collide with, equal on every platform. It tells a client and a
    /// server that they hold the same level, and is no defence against forgery.
    pub fn digest(&self) -> u64 {
        self.digest
    }

    /// The meshes to draw. A level from a file has one.
    pub fn meshes(&self) -> impl ExactSizeIterator<Item = &Mesh> {
        self.patches.iter().map(Patch::mesh)
    }

    /// Where to draw them: an index into [`meshes`](Self::meshes), and that copy's origin.
    pub fn instances(&self) -> impl Iterator<Item = (usize, Position)> + '_ {
        self.layout.instances()
    }

    /// How many triangles there are, counting every instance.
    pub fn triangle_count(&self) -> u64 {
        self.instances()
            .map(|(patch, _)| self.patches[patch].mesh().triangles().len() as u64)
            .sum()
    }

    /// The corners of every triangle of every instance, in metres.
    pub fn triangles(&self) -> impl Iterator<Item = [DVec3; 3]> + '_ {
        self.instances().flat_map(|(patch, origin)| {
            let origin = origin.to_metres();
            let corners = self.patches[patch].mesh().corners();
            corners.map(move |corners| corners.map(|corner| corner + origin))
        })
    }

    /// Visits the triangles that may touch the box from `low` to `high`, in millimetres from
    /// `origin`. They come relative to `origin`, in no set order, and perhaps more than once.
    #[inline]
    pub(crate) fn facets_within(
        &self,
        origin: Position,
        low: DVec3,
        high: DVec3,
        mut visit: impl FnMut(Facet),
    ) {
        let origin = patch::millimetres(origin);
        let low = origin
            .saturating_add(low.as_ivec3())
            .saturating_sub(glam::IVec3::ONE);
        let high = origin
            .saturating_add(high.as_ivec3())
            .saturating_add(glam::IVec3::ONE);
        match &self.layout {
            Layout::Single => self.patches[0].facets_within(0, origin, low, high, &mut visit),
            Layout::Tiled(tiling) => {
                tiling.facets_within(&self.patches, origin, low, high, &mut visit);
            }
        }
    }
}

impl fmt::Debug for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Level")
            .field("bounds", &self.bounds)
            .field("digest", &format_args!("{:016x}", self.digest))
            .finish_non_exhaustive()
    }
}
