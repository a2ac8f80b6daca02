//! Primitives under `KHR_draco_mesh_compression`.

use draco_core::{DecodeLimits, DecoderBuffer, MeshDecoder};
use glam::DVec3;
use serde::Deserialize;

use super::accessor::Accessor;
use super::buffers::Buffers;
use super::primitive::Attributes;
use crate::level::load::Geometry;
use crate::level::load::error::malformed;
use crate::level::{LoadFault, Mesh};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Compressed {
    buffer_view: usize,
    attributes: Attributes,
}

impl Compressed {
    /// `declared` is the primitive's position accessor, which says how to scale integers.
    pub(super) fn decode(
        &self,
        declared: &Accessor,
        buffers: &Buffers,
    ) -> Result<Geometry, LoadFault> {
        let view = self.buffer_view;
        let invalid = |cause: &dyn std::fmt::Display| {
            malformed!("buffer view {view} is not valid KHR_draco_mesh_compression data: {cause}")
        };
        let limits = DecodeLimits::default()
            .with_max_faces(Mesh::MAX_TRIANGLES as u64)
            .with_max_points(Mesh::MAX_VERTICES as u64);
        let mut source = DecoderBuffer::new(buffers.view(view)?).with_limits(limits);
        let mut mesh = draco_core::Mesh::new();
        MeshDecoder::new()
            .decode(&mut source, &mut mesh)
            .map_err(|error| invalid(&error))?;

        let positions = self
            .attributes
            .position
            .and_then(|id| mesh.attribute_by_unique_id(id.try_into().ok()?))
            .filter(|attribute| attribute.num_components() == 3)
            .ok_or_else(|| invalid(&"it has no positions"))?
            .read_f32s(mesh.num_points(), 3);
        let (positions, _) = positions.as_chunks::<3>();
        let vertices: Vec<_> = positions
            .iter()
            .map(|position| DVec3::from(position.map(|c| declared.scaled(c.into()))))
            .collect();
        let triangles: Vec<_> = mesh
            .faces()
            .iter()
            .map(|f| f.map(|point| point.0))
            .collect();
        if triangles
            .as_flattened()
            .iter()
            .any(|&at| at as usize >= vertices.len())
        {
            return Err(invalid(&"a face uses a point that isn't there"));
        }
        Ok(Geometry {
            vertices,
            triangles,
        })
    }
}
