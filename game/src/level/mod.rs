//! The static level: its triangles, and the files that they come from.

mod load;
mod mesh;

pub use load::{LevelOptions, LevelOptionsError, LoadError, LoadFault, UpAxis};
pub use mesh::{Mesh, MeshError};
