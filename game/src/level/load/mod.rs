//! Level files: glTF, OBJ and PNG heightmaps. Only their triangles are read.

mod error;
mod file;
mod gltf;
mod heightmap;
mod obj;
mod options;
mod polygon;

use std::path::Path;

use glam::DVec3;
use myriad_proto::Position;

pub use self::error::{LoadError, LoadFault};
use self::file::Format;
pub use self::options::{LevelOptions, LevelOptionsError, UpAxis};
use super::{Level, Mesh, Probe};

/// Triangles in a file's own coordinates, not yet checked.
#[derive(Default)]
struct Geometry {
    vertices: Vec<DVec3>,
    triangles: Vec<[u32; 3]>,
}

impl Mesh {
    /// Reads a `.glb`, `.gltf`, `.obj` or `.png` file and places it in the world as `options` say.
    pub fn load(path: impl AsRef<Path>, options: &LevelOptions) -> Result<Self, LoadError> {
        let path = path.as_ref();
        read(path, options).map_err(|fault| fault.in_file(path))
    }
}

impl Level {
    /// Reads a file as [`Mesh::load`] does, and refuses a level on which players can't start: one
    /// with no walkable ground, or with a given spawn point that has nothing under it.
    ///
    /// ```no_run
    /// use myriad_game::level::{Level, LevelOptions, UpAxis};
    ///
    /// let mut options = LevelOptions::default();
    /// options.scale = 0.01;
    /// options.up = UpAxis::Z;
    /// let level = Level::load("arena.obj", &options)?;
    /// # Ok::<(), myriad_game::level::LoadError>(())
    /// ```
    pub fn load(path: impl AsRef<Path>, options: &LevelOptions) -> Result<Self, LoadError> {
        let path = path.as_ref();
        playable(Mesh::load(path, options)?, options).map_err(|fault| fault.in_file(path))
    }

    /// Whether a player who starts at `point`, in metres, has ground below.
    #[doc(hidden)]
    pub fn has_ground_under(&self, point: [f64; 3]) -> bool {
        Position::from_metres(point).is_some_and(|at| matches!(self.probe(at), Probe::Ground(_)))
    }
}

fn playable(mesh: Mesh, options: &LevelOptions) -> Result<Level, LoadFault> {
    let points = options.spawns.iter().copied();
    let spawns = points.clone().filter_map(Position::from_metres).collect();
    let level = Level::from_mesh(mesh, spawns);
    if let Some(point) = points.into_iter().find(|&at| !level.has_ground_under(at)) {
        return Err(LoadFault::SpawnOverNothing(point));
    }
    if level.spawn_count() == 0 {
        return Err(LoadFault::NoWalkableGround);
    }
    Ok(level)
}

fn read(path: &Path, options: &LevelOptions) -> Result<Mesh, LoadFault> {
    options.validate()?;
    let bytes = file::read(path)?;
    let (mut geometry, up) = match Format::of(path, &bytes)? {
        Format::Gltf => (gltf::read(&bytes, path)?, options.up),
        Format::Obj => (obj::read(&bytes)?, options.up),
        Format::Png => (heightmap::read(&bytes, options)?, UpAxis::Y),
    };
    options.place(up, &mut geometry.vertices);
    Ok(Mesh::new(geometry.vertices, geometry.triangles)?)
}
