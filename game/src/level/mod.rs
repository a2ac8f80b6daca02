//! The static level: its triangles, and the files that they come from.

mod mesh;

pub use mesh::{Mesh, MeshError};
