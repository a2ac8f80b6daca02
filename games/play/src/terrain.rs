//! The level, as vertices to upload once and copies to cull each frame.

use myriad_game::Level;
use myriad_game::level::Mesh;
use myriad_proto::Position;
use myriad_proto::glam::DVec3;

/// In a larger mesh, telling ground from roofs would hold up the start. It is all drawn as ground.
const MAX_SURVEYED_TRIANGLES: usize = 500_000;

/// One of the level's meshes.
pub(crate) struct Piece<'a> {
    /// Metres from the mesh's centre, and one for ground or zero for something built on it.
    pub(crate) vertices: Vec<[f32; 4]>,
    pub(crate) triangles: &'a [[u32; 3]],
    pub(crate) radius: f32,
    /// The centre of each copy.
    pub(crate) copies: Vec<Position>,
}

pub(crate) fn pieces(level: &Level) -> impl Iterator<Item = Piece<'_>> {
    level.meshes().enumerate().filter_map(|(index, mesh)| {
        let origins = level.instances().filter(|(of, _)| *of == index);
        let origins = Vec::from_iter(origins.map(|(_, origin)| origin));
        let (low, high) = mesh.bounds();
        let centre = Position::from_metres((low + high) / 2.0)?.to_metres();
        let ground = ground(level, mesh, *origins.first()?);
        let vertices = mesh.vertices().iter().zip(ground);
        let vertices = vertices.map(|(at, ground)| (*at - centre).as_vec3().extend(ground).into());
        let placed = |origin: &Position| Position::from_metres(origin.to_metres() + centre);
        Some(Piece {
            vertices: vertices.collect(),
            triangles: mesh.triangles(),
            radius: (high - centre).length() as f32,
            copies: origins.iter().filter_map(placed).collect(),
        })
    })
}

/// Levels have no materials, so ground is whatever has nothing under it.
fn ground(level: &Level, mesh: &Mesh, origin: Position) -> Vec<f32> {
    let mut ground = vec![1.0; mesh.vertices().len()];
    if mesh.triangles().len() > MAX_SURVEYED_TRIANGLES {
        return ground;
    }
    for (triangle, [a, b, c]) in mesh.triangles().iter().zip(mesh.corners()) {
        let under = origin.to_metres() + (a + b + c) / 3.0 - DVec3::Y * 0.02;
        if level.raycast_exact(under, DVec3::NEG_Y, 1000.0).is_some() {
            triangle
                .iter()
                .for_each(|&vertex| ground[vertex as usize] = 0.0);
        }
    }
    ground
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_roof_is_not_ground_and_vertices_are_measured_from_the_centre() {
        let deck =
            |y| [(90e3, 0.0), (90e3 + 8.0, 0.0), (90e3, 8.0)].map(|(x, z)| DVec3::new(x, y, z));
        let mesh = Mesh::new([deck(0.0), deck(4.0)].concat(), vec![[0, 1, 2], [3, 4, 5]]);
        let level = Level::from_mesh(mesh.unwrap(), Vec::new());
        let piece = pieces(&level).next().unwrap();
        assert_eq!(piece.copies, [Position::new(90_004_000, 2000, 4000)]);
        assert_eq!(piece.vertices[0], [-4.0, -2.0, -4.0, 1.0]);
        assert_eq!(piece.vertices[4], [4.0, 2.0, -4.0, 0.0]);
    }
}
