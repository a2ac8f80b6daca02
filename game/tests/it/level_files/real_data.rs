//! Files from real exporters. Expected values come from their publishers.

use glam::DVec3;
use myriad_game::level::{LevelOptions, Mesh};

use super::area;

fn load_with(name: &str, options: &LevelOptions) -> Mesh {
    let path = format!("{}/../../shared/data/{name}", env!("CARGO_MANIFEST_DIR"));
    Mesh::load(path, options).unwrap()
}

fn load(name: &str) -> Mesh {
    load_with(name, &LevelOptions::default())
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_real_levels_have_their_published_triangle_counts() {
    assert_eq!(load("levels/zdm2.glb").triangles().len(), 58_772);
    assert_eq!(load("levels/dungeon.obj").triangles().len(), 10_133);
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_alps_span_their_published_size_and_heights() {
    let mut options = LevelOptions::default();
    options.heightmap_size = Some([60_000.0; 2]);
    options.heightmap_range = Some([454.0, 4810.0]);
    let mesh = load_with("levels/alps-montblanc.png", &options);
    assert_eq!(mesh.triangles().len(), 2 * 646 * 646);
    let (low, high) = mesh.bounds();
    assert!(low.distance(DVec3::new(0.0, 454.0, 0.0)) < 1.0, "{low}");
    assert!(high.distance(DVec3::new(6e4, 4810.0, 6e4)) < 1.0, "{high}");
}

#[test]
#[ignore = "needs ../shared/data"]
fn each_khronos_primitive_mode_is_a_unit_square_of_two_triangles() {
    for number in ["04", "05", "11", "13"] {
        let mesh = load(&format!("formats/Mesh_PrimitiveMode_{number}.gltf"));
        assert_eq!((mesh.triangles().len(), area(&mesh)), (2, 1.0));
        let centroid = mesh.corners().flatten().sum::<DVec3>();
        assert_eq!(centroid, DVec3::ZERO, "{number}'s triangles overlap");
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_khronos_sparse_accessor_raises_its_peaks() {
    let mesh = load("formats/SimpleSparseAccessor.gltf");
    assert_eq!(mesh.triangles().len(), 12);
    for peak in [[1.0, 2.0, 0.0], [3.0, 3.0, 0.0], [5.0, 4.0, 0.0]] {
        assert!(mesh.vertices().contains(&peak.into()), "{peak:?}");
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_compressed_arenas_match_the_plain_one() {
    let plain = load("levels/zdm2.glb");
    for name in ["formats/zdm2_draco.glb", "formats/zdm2_meshopt.glb"] {
        let packed = load(name);
        assert_eq!(packed.triangles().len(), 176_310 / 3);
        assert!(packed.bounds().0.distance(plain.bounds().0) < 0.01);
        assert!(packed.bounds().1.distance(plain.bounds().1) < 0.01);
        assert!((area(&packed) / area(&plain) - 1.0).abs() < 1e-3);
    }
}
