//! The triangles that a level is made from.

use glam::DVec3;
use myriad_proto::limits::MAX_COORDINATE_MM;

/// A checked list of triangles, in metres with Y up.
///
/// There is at least one triangle, every index names a vertex, every vertex is used, and every
/// coordinate is finite and within 1,000 km of the origin. Triangles have two sides, so winding
/// means nothing, and they may have zero area.
#[derive(Clone, Debug, PartialEq)]
pub struct Mesh {
    vertices: Vec<DVec3>,
    triangles: Vec<[u32; 3]>,
}

/// Why vertices and triangles make no [`Mesh`].
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum MeshError {
    /// There is nothing to stand on.
    #[error("it holds no triangles")]
    Empty,
    /// More than [`Mesh::MAX_TRIANGLES`].
    #[error(
        "{0} triangles exceed the limit of {max}; use a simpler collision mesh",
        max = Mesh::MAX_TRIANGLES
    )]
    TooManyTriangles(u64),
    /// More than [`Mesh::MAX_VERTICES`].
    #[error(
        "{0} vertices exceed the limit of {max}; use a simpler collision mesh",
        max = Mesh::MAX_VERTICES
    )]
    TooManyVertices(u64),
    /// A triangle names a vertex that isn't there.
    #[error("a triangle uses vertex {index}, but there are only {vertices}")]
    IndexOutOfRange {
        /// The index, counted from zero.
        index: u32,
        /// How many vertices there are.
        vertices: usize,
    },
    /// A coordinate is NaN or infinite.
    #[error("the vertex at {0} has a coordinate that is not a finite number")]
    NotFinite(DVec3),
    /// A vertex is beyond the reach of a [`Position`](myriad_proto::Position).
    #[error(
        "the vertex at {0} is over 1,000 km from the origin; set the level's `scale` or `offset`"
    )]
    TooFar(DVec3),
}

impl Mesh {
    /// The most triangles in a mesh. A heightmap of 4,097 × 4,097 samples has exactly this many.
    pub const MAX_TRIANGLES: usize = 1 << 25;

    /// The most vertices in a mesh: enough that no triangle need share one.
    pub const MAX_VERTICES: usize = 3 * Self::MAX_TRIANGLES;

    /// Checks `triangles`, which index `vertices`, and drops the vertices that none of them uses.
    pub fn new(mut vertices: Vec<DVec3>, mut triangles: Vec<[u32; 3]>) -> Result<Self, MeshError> {
        Self::check_size(vertices.len() as u64, triangles.len() as u64)?;
        if triangles.is_empty() {
            return Err(MeshError::Empty);
        }
        drop_unused(&mut vertices, triangles.as_flattened_mut())?;
        let reach = f64::from(MAX_COORDINATE_MM) / 1000.0;
        for &vertex in &vertices {
            if !vertex.is_finite() {
                return Err(MeshError::NotFinite(vertex));
            }
            if vertex.abs().max_element() > reach {
                return Err(MeshError::TooFar(vertex));
            }
        }
        Ok(Self {
            vertices,
            triangles,
        })
    }

    /// Refuses counts past the limits, so that a reader can ask before it allocates.
    pub(crate) fn check_size(vertices: u64, triangles: u64) -> Result<(), MeshError> {
        if triangles > Self::MAX_TRIANGLES as u64 {
            return Err(MeshError::TooManyTriangles(triangles));
        }
        if vertices > Self::MAX_VERTICES as u64 {
            return Err(MeshError::TooManyVertices(vertices));
        }
        Ok(())
    }

    /// The vertices, in metres.
    pub fn vertices(&self) -> &[DVec3] {
        &self.vertices
    }

    /// Each triangle's indices into [`vertices`](Self::vertices).
    pub fn triangles(&self) -> &[[u32; 3]] {
        &self.triangles
    }

    /// Each triangle's corners, in order.
    pub fn corners(&self) -> impl ExactSizeIterator<Item = [DVec3; 3]> + '_ {
        self.triangles
            .iter()
            .map(|triangle| triangle.map(|index| self.vertices[index as usize]))
    }

    /// The lowest and the highest corner of the box around every triangle.
    pub fn bounds(&self) -> (DVec3, DVec3) {
        self.vertices.iter().fold(
            (DVec3::INFINITY, DVec3::NEG_INFINITY),
            |(low, high), &vertex| (low.min(vertex), high.max(vertex)),
        )
    }
}

/// Keeps the vertices that `indices` name, in their order, and renumbers `indices` to match.
fn drop_unused(vertices: &mut Vec<DVec3>, indices: &mut [u32]) -> Result<(), MeshError> {
    const UNUSED: u32 = u32::MAX;
    let mut renumbered = vec![UNUSED; vertices.len()];
    for &index in indices.iter() {
        *renumbered
            .get_mut(index as usize)
            .ok_or(MeshError::IndexOutOfRange {
                index,
                vertices: vertices.len(),
            })? = 0;
    }
    let mut kept = 0;
    for (old, new) in renumbered.iter_mut().enumerate() {
        if *new != UNUSED {
            vertices[kept] = vertices[old];
            *new = kept as u32;
            kept += 1;
        }
    }
    vertices.truncate(kept);
    for index in indices {
        *index = renumbered[*index as usize];
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unused_vertex_is_dropped_and_widens_no_bounds() {
        let vertices = vec![DVec3::X, DVec3::NAN, DVec3::Y, DVec3::Z];
        let mesh = Mesh::new(vertices, vec![[3, 0, 2]]).unwrap();
        assert_eq!(mesh.corners().next(), Some([DVec3::Z, DVec3::X, DVec3::Y]));
        assert_eq!(mesh.bounds(), (DVec3::ZERO, DVec3::ONE));
    }

    #[test]
    fn each_broken_invariant_has_its_own_error() {
        let with = |third| Mesh::new(vec![DVec3::X, DVec3::Y, third], vec![[0, 1, 2]]);
        assert!(matches!(with(DVec3::NAN), Err(MeshError::NotFinite(_))));
        assert!(matches!(with(DVec3::Z * -2e6), Err(MeshError::TooFar(_))));
        assert_eq!(Mesh::new(vec![DVec3::X], vec![]), Err(MeshError::Empty));
        assert_eq!(
            Mesh::new(vec![DVec3::X], vec![[0, 0, 1]]),
            Err(MeshError::IndexOutOfRange {
                index: 1,
                vertices: 1
            })
        );
    }
}
