//! glTF 2.0, as JSON or as GLB.
//!
//! The gltf crate is not used because it refuses a file over its materials and textures, reads only
//! `f32` positions and transforms, and can panic on a broken file. Only the parts of a document
//! that decide where triangles lie are parsed here.

mod accessor;
mod buffers;
mod document;
mod draco;
mod glb;
mod meshopt;
mod primitive;
mod scene;

use std::path::Path;

use self::buffers::Buffers;
use self::document::Document;
use self::scene::Placement;
use super::error::malformed;
use super::{Geometry, LoadFault};
use crate::level::Mesh;

/// Reads the default scene. Other files that it refers to are looked for beside `path`.
pub(super) fn read(bytes: &[u8], path: &Path) -> Result<Geometry, LoadFault> {
    let (json, binary) = glb::split(bytes)?;
    let document = Document::parse(json)?;
    let buffers = Buffers::new(&document, binary, path.parent().unwrap_or(path));
    let mut placements = scene::placements(&document)?;
    check_declared_size(&document, &placements)?;

    // Sorted, each mesh is decoded once however many nodes use it.
    placements.sort_by_key(|placement| placement.mesh);
    let mut scene = Geometry::default();
    for uses in placements.chunk_by(|a, b| a.mesh == b.mesh) {
        for primitive in &document.meshes[uses[0].mesh].primitives {
            let part = primitive.read(&document, &buffers)?;
            if part.triangles.is_empty() {
                continue;
            }
            for placement in uses {
                for transform in placement.transforms(&document, &buffers)? {
                    append(&mut scene, &part, transform?)?;
                }
            }
        }
    }
    if scene.triangles.is_empty() {
        return Err(malformed!(
            "its default scene holds no triangles; points and lines are not solid"
        ));
    }
    Ok(scene)
}

/// Instancing lets a small file describe a vast scene, which is refused before any of it is built.
fn check_declared_size(document: &Document, placements: &[Placement]) -> Result<(), LoadFault> {
    let per_mesh: Vec<u64> = document
        .meshes
        .iter()
        .map(|mesh| {
            let counts = mesh
                .primitives
                .iter()
                .map(|p| p.declared_triangles(document));
            counts.fold(0, u64::saturating_add)
        })
        .collect();
    let triangles = placements
        .iter()
        .map(|placement| per_mesh[placement.mesh].saturating_mul(placement.copies as u64))
        .fold(0, u64::saturating_add);
    Ok(Mesh::check_size(0, triangles)?)
}

fn append(
    scene: &mut Geometry,
    part: &Geometry,
    transform: glam::DAffine3,
) -> Result<(), LoadFault> {
    Mesh::check_size(
        (scene.vertices.len() + part.vertices.len()) as u64,
        (scene.triangles.len() + part.triangles.len()) as u64,
    )?;
    let first = scene.vertices.len() as u32;
    let vertices = part.vertices.iter().map(|&v| transform.transform_point3(v));
    scene.vertices.extend(vertices);
    let triangles = part.triangles.iter().map(|t| t.map(|index| first + index));
    scene.triangles.extend(triangles);
    Ok(())
}
