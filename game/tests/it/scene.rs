//! Levels for tests: small built scenes, and the real ones.

use glam::DVec3;
use myriad_game::level::{Level, LevelOptions, Mesh};
use myriad_proto::Position;

/// Triangles in metres, added shape by shape.
#[derive(Clone, Default)]
pub(crate) struct Scene(Vec<DVec3>);

impl Scene {
    /// A level floor at height zero, 100 m square.
    pub(crate) fn floor() -> Self {
        Self::default().profile(&[[-50.0, 0.0], [50.0, 0.0]])
    }

    pub(crate) fn quad(mut self, corners: [[f64; 3]; 4]) -> Self {
        self.0
            .extend([0, 1, 2, 0, 2, 3].map(|index| DVec3::from(corners[index])));
        self
    }

    /// A line of X and Y, drawn out 50 m each way along Z.
    pub(crate) fn profile(self, points: &[[f64; 2]]) -> Self {
        points.windows(2).fold(self, |scene, pair| {
            let ([x0, y0], [x1, y1]) = (pair[0], pair[1]);
            scene.quad([
                [x0, y0, -50.0],
                [x0, y0, 50.0],
                [x1, y1, 50.0],
                [x1, y1, -50.0],
            ])
        })
    }

    /// A wall of no thickness, 3 m high, between two points of X and Z.
    pub(crate) fn wall(self, [x0, z0]: [f64; 2], [x1, z1]: [f64; 2]) -> Self {
        self.quad([[x0, 0.0, z0], [x1, 0.0, z1], [x1, 3.0, z1], [x0, 3.0, z0]])
    }

    /// A closed box.
    pub(crate) fn block(self, low: [f64; 3], high: [f64; 3]) -> Self {
        (0..6).fold(self, |scene, face| {
            scene.quad([(0, 0), (0, 1), (1, 1), (1, 0)].map(|(u, v)| {
                let sides = [face / 3, u, v];
                std::array::from_fn(|axis| [low, high][sides[(axis + face) % 3]][axis])
            }))
        })
    }

    /// Cuts every triangle in four, `times` over.
    pub(crate) fn subdivided(self, times: u32) -> Self {
        (0..times).fold(self, |scene, _| {
            let quarters = scene.0.as_chunks().0.iter().flat_map(|&[a, b, c]| {
                let (ab, bc, ca) = (a.midpoint(b), b.midpoint(c), c.midpoint(a));
                [a, ab, ca, ab, b, bc, ca, bc, c, ab, bc, ca]
            });
            Self(quarters.collect())
        })
    }

    pub(crate) fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    pub(crate) fn moved(self, by: DVec3) -> Self {
        Self(self.0.into_iter().map(|corner| corner + by).collect())
    }

    pub(crate) fn mesh(self) -> Mesh {
        let triangles = (0..self.0.len() as u32 / 3).map(|n| [3 * n, 3 * n + 1, 3 * n + 2]);
        Mesh::new(self.0, triangles.collect()).unwrap()
    }

    pub(crate) fn level(self) -> Level {
        Level::from_mesh(self.mesh(), Vec::new())
    }
}

pub(crate) fn at(x: f64, y: f64, z: f64) -> Position {
    Position::from_metres([x, y, z]).unwrap()
}

pub(crate) fn data_path(name: &str) -> String {
    format!("{}/../../shared/data/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// One of the real levels. The heightmap gets its true size.
pub(crate) fn real_level(name: &str) -> Level {
    let mut options = LevelOptions::default();
    if name.ends_with(".png") {
        options.heightmap_size = Some([60_000.0; 2]);
        options.heightmap_range = Some([454.0, 4810.0]);
    }
    let mesh = Mesh::load(data_path(&format!("levels/{name}")), &options).unwrap();
    Level::from_mesh(mesh, Vec::new())
}
