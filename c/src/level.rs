//! The static level: loading it, drawing it and casting rays at it.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::sync::Arc;

use myriad_game::Level;
use myriad_game::level::{LevelOptions, UpAxis};
use myriad_proto::Ray;

use crate::geometry::{MyriadPosition, MyriadVector};
use crate::memory::{self, Plain};
use crate::status::{MyriadStatus, guard, invalid, required};

/// How to read a level's file. It must match the server's `[level]`. Zero means the default.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MyriadLevelOptions {
    /// Metres per unit of the file.
    pub scale: f64,
    /// Where the file's origin lies in the world, in metres.
    pub offset: [f64; 3],
    /// A heightmap's extent along X and Z.
    pub heightmap_size: [f64; 2],
    /// The heights of a heightmap's black and white.
    pub heightmap_range: [f64; 2],
    /// Whether the file has Z up.
    pub z_up: u64,
}

// SAFETY: it holds only numbers.
unsafe impl Plain for MyriadLevelOptions {}

/// Where a ray meets the level.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MyriadLevelHit {
    /// From the ray's origin, in metres.
    pub distance: f32,
    /// The point.
    pub position: MyriadPosition,
    /// The unit normal, on the side that the ray came from.
    pub normal: MyriadVector,
}

/// One placed copy of a mesh. Copies with the same `mesh` share their arrays, which last as long as
/// the level. Triangles have two sides.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct MyriadLevelPiece {
    /// X, Y and Z of each vertex, in metres from `origin`.
    pub vertices: *const f64,
    /// How many vertices.
    pub vertex_count: usize,
    /// Three indices for each triangle.
    pub triangles: *const u32,
    /// How many triangles.
    pub triangle_count: usize,
    /// Where this copy lies.
    pub origin: MyriadPosition,
    /// Which mesh it is a copy of.
    pub mesh: u32,
}

/// Reads a glTF, OBJ or PNG level, which takes a while. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn myriad_level_load(
    path: *const c_char,
    options: *const MyriadLevelOptions,
    options_size: usize,
    level: Option<&mut MaybeUninit<*const Level>>,
) -> MyriadStatus {
    guard(|| {
        let level = required(level, "level")?.write(std::ptr::null());
        // SAFETY: the header's contract.
        let path = unsafe { memory::text(path, "path") }?;
        // SAFETY: the header's contract.
        let given = unsafe { memory::or_zeroes(options, options_size, "options") }?;
        let mut options = LevelOptions::default();
        if given.scale != 0.0 {
            options.scale = given.scale;
        }
        if given.z_up != 0 {
            options.up = UpAxis::Z;
        }
        options.offset = given.offset;
        options.heightmap_size = Some(given.heightmap_size).filter(|size| *size != [0.0; 2]);
        options.heightmap_range = Some(given.heightmap_range).filter(|range| *range != [0.0; 2]);
        options.validate().map_err(invalid)?;
        let loaded = Level::load(path, &options).map_err(|e| MyriadStatus::Level.because(e))?;
        *level = Arc::into_raw(Arc::new(loaded));
        Ok(MyriadStatus::Ok)
    })
}

/// Lets go of a level from `myriad_level_load`. Clients that use it keep it. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn myriad_level_free(level: *const Level) {
    if !level.is_null() {
        // SAFETY: `myriad_level_load` made it from an `Arc`.
        drop(unsafe { Arc::from_raw(level) });
    }
}

/// A share in `level`, which is null or from `myriad_level_load`.
pub(crate) unsafe fn share(level: *const Level) -> Option<Arc<Level>> {
    // SAFETY: `myriad_level_load` made it from an `Arc`, and the caller still has its own share.
    (!level.is_null()).then(|| unsafe {
        Arc::increment_strong_count(level);
        Arc::from_raw(level)
    })
}

/// The first triangle within `range` metres along a direction of any length. `EMPTY` is a miss.
#[unsafe(no_mangle)]
pub extern "C" fn myriad_level_raycast(
    level: Option<&Level>,
    origin: MyriadPosition,
    direction: MyriadVector,
    range: f32,
    hit: Option<&mut MaybeUninit<MyriadLevelHit>>,
) -> MyriadStatus {
    guard(|| {
        let (level, hit) = (required(level, "level")?, required(hit, "hit")?);
        let ray = Ray::new(origin.checked("origin")?, direction.into(), range).map_err(invalid)?;
        let Some(found) = level.raycast(ray.origin, ray.direction, ray.max_distance) else {
            return Ok(MyriadStatus::Empty);
        };
        hit.write(MyriadLevelHit {
            distance: found.distance,
            position: found.position.into(),
            normal: found.normal.into(),
        });
        Ok(MyriadStatus::Ok)
    })
}

/// Lists the level's geometry. Writes at most `capacity` pieces, and sets `count` to how many there are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn myriad_level_pieces(
    level: Option<&Level>,
    pieces: *mut MyriadLevelPiece,
    piece_size: usize,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> MyriadStatus {
    guard(|| {
        let (level, count) = (required(level, "level")?, required(count, "count")?);
        let meshes = Vec::from_iter(level.meshes());
        let all = level.instances().map(|(mesh, origin)| MyriadLevelPiece {
            vertices: meshes[mesh].vertices().as_ptr().cast(),
            vertex_count: meshes[mesh].vertices().len(),
            triangles: meshes[mesh].triangles().as_ptr().cast(),
            triangle_count: meshes[mesh].triangles().len(),
            origin: origin.into(),
            mesh: mesh as u32,
        });
        // SAFETY: the header's contract.
        count.write(unsafe { memory::fill(pieces, piece_size, capacity, all) }?);
        Ok(MyriadStatus::Ok)
    })
}
