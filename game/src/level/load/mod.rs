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

pub use self::error::{LoadError, LoadFault};
use self::file::Format;
pub use self::options::{LevelOptions, LevelOptionsError, UpAxis};
use super::Mesh;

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
        read(path, options).map_err(|fault| LoadError {
            path: path.to_owned(),
            fault,
        })
    }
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
