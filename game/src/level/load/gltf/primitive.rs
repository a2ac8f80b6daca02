//! A mesh's primitives: lists, strips and fans of triangles, indexed or not.

use glam::DVec3;
use serde::Deserialize;

use super::accessor::Elements;
use super::buffers::Buffers;
use super::document::{Document, item};
use super::draco;
use crate::level::LoadFault;
use crate::level::load::error::malformed;
use crate::level::load::{Geometry, polygon};

#[derive(Deserialize)]
pub(super) struct Primitive {
    attributes: Attributes,
    indices: Option<usize>,
    #[serde(default)]
    mode: Mode,
    #[serde(default)]
    extensions: PrimitiveExtensions,
}

#[derive(Deserialize)]
pub(super) struct Attributes {
    #[serde(rename = "POSITION")]
    pub position: Option<usize>,
}

#[derive(Default, Deserialize)]
struct PrimitiveExtensions {
    #[serde(rename = "KHR_draco_mesh_compression")]
    draco: Option<draco::Compressed>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(try_from = "u32")]
enum Mode {
    PointsOrLines,
    #[default]
    List,
    Strip,
    Fan,
}

impl TryFrom<u32> for Mode {
    type Error = String;

    fn try_from(code: u32) -> Result<Self, String> {
        match code {
            0..=3 => Ok(Self::PointsOrLines),
            4 => Ok(Self::List),
            5 => Ok(Self::Strip),
            6 => Ok(Self::Fan),
            _ => Err(format!("unknown primitive mode {code}")),
        }
    }
}

impl Primitive {
    /// How many triangles the document says there are, before any bytes are read.
    pub(super) fn declared_triangles(&self, document: &Document) -> u64 {
        let accessor = self.indices.or(self.attributes.position);
        let corners = accessor
            .and_then(|index| document.accessors.get(index))
            .map_or(0, |accessor| accessor.count as u64);
        match self.mode {
            Mode::PointsOrLines => 0,
            Mode::List => corners / 3,
            Mode::Strip | Mode::Fan => corners.saturating_sub(2),
        }
    }

    /// The triangles, in the mesh's own space. Every index names a vertex.
    pub(super) fn read(
        &self,
        document: &Document,
        buffers: &Buffers,
    ) -> Result<Geometry, LoadFault> {
        let solid = self.mode != Mode::PointsOrLines;
        let Some(position) = self.attributes.position.filter(|_| solid) else {
            return Ok(Geometry::default());
        };
        let declared = item(&document.accessors, "accessor", position)?;
        if let Some(draco) = &self.extensions.draco {
            return draco.decode(declared, buffers);
        }
        let positions = Elements::<3>::open(position, document, buffers)?;
        let vertex = |index: usize| DVec3::from(positions.get(index));
        let mut corners = match self.indices {
            Some(indices) => read_indices(indices, positions.len(), document, buffers)?,
            None => (0..positions.len() as u32).collect(),
        };
        // Many primitives may each use a little of one large accessor. None copies all of it.
        let vertices = if corners.len() < positions.len() {
            let used = corners.iter().map(|&at| vertex(at as usize)).collect();
            corners = (0..corners.len() as u32).collect();
            used
        } else {
            (0..positions.len()).map(vertex).collect()
        };
        let triangles = match self.mode {
            Mode::Strip => corners.array_windows().copied().collect(),
            Mode::Fan => polygon::fan(&corners).collect(),
            _ => corners.as_chunks().0.to_vec(),
        };
        Ok(Geometry {
            vertices,
            triangles,
        })
    }
}

fn read_indices(
    accessor: usize,
    vertices: usize,
    document: &Document,
    buffers: &Buffers,
) -> Result<Vec<u32>, LoadFault> {
    let indices = Elements::<1>::open(accessor, document, buffers)?;
    (0..indices.len())
        .map(|at| match indices.get(at) {
            [index] if index == f64::from(index as u32) && index < vertices as f64 => Ok(index as u32),
            [index] => Err(malformed!(
                "accessor {accessor} holds the index {index}, but there are only {vertices} vertices"
            )),
        })
        .collect()
}
