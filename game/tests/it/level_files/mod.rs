//! Level files, written here byte by byte and read back through the public API.

mod gltf;
mod gltf_broken;
mod gltf_builder;
mod heightmap;
mod obj;
mod real_data;

use glam::DVec3;
use myriad_game::level::{Level, LevelOptions, LoadError, Mesh, UpAxis};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const OBJ_TRIANGLE: &str = "v 1 2 3\nv 4 5 6\nv 7 8 10\nf 1 2 3\n";

fn load_with(
    name: &str,
    bytes: impl AsRef<[u8]>,
    options: &LevelOptions,
) -> Result<Mesh, LoadError> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    Mesh::load(path, options)
}

fn load(name: &str, bytes: impl AsRef<[u8]>) -> Result<Mesh, LoadError> {
    load_with(name, bytes, &LevelOptions::default())
}

#[track_caller]
fn assert_refused(name: &str, bytes: impl AsRef<[u8]>, cause: &str) {
    let message = load(name, bytes).unwrap_err().to_string();
    assert!(message.contains(name), "{message:?} lacks the file's name");
    assert!(message.contains(cause), "{message:?} lacks {cause:?}");
}

/// The mesh has these triangles and no others, in any order, to a tenth of a millimetre.
#[track_caller]
fn assert_triangles(mesh: &Mesh, expected: &[[[f64; 3]; 3]]) {
    let found: Vec<_> = mesh.corners().collect();
    assert_eq!(found.len(), expected.len(), "{found:?}");
    for triangle in expected {
        let is_it = |corners: &[DVec3; 3]| {
            let has = |&point: &[f64; 3]| corners.iter().any(|c| c.distance(point.into()) < 1e-4);
            triangle.iter().all(has)
        };
        assert!(found.iter().any(is_it), "no {triangle:?} in {found:?}");
    }
}

fn area(mesh: &Mesh) -> f64 {
    let areas = mesh
        .corners()
        .map(|[a, b, c]| (b - a).cross(c - a).length() / 2.0);
    areas.sum()
}

#[test]
fn a_point_is_turned_upright_then_scaled_then_offset() {
    let mut options = LevelOptions::default();
    (options.up, options.scale, options.offset) = (UpAxis::Z, 0.5, [100.0, 0.0, 10.0]);
    let mesh = load_with("a.obj", OBJ_TRIANGLE, &options).unwrap();
    assert_triangles(
        &mesh,
        &[[[100.5, 1.5, 9.0], [102.0, 3.0, 7.5], [103.5, 5.0, 6.0]]],
    );
}

#[test]
fn an_offset_brings_surveyed_coordinates_within_reach_and_keeps_their_millimetres() {
    let far = "v 5000000.001 0 0\nv 5000001 0 0\nv 5000000 0 1\nf 1 2 3\n";
    assert_refused("far.obj", far, "`offset`");
    let mut options = LevelOptions::default();
    options.offset = [-5e6, 0.0, 0.0];
    let mesh = load_with("far.obj", far, &options).unwrap();
    assert_triangles(
        &mesh,
        &[[[0.001, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 1.0]]],
    );
}

#[test]
fn a_bad_or_misspelt_option_is_refused_by_name() {
    for (json, name) in [
        (r#"{"scale": 0}"#, "`scale`"),
        (r#"{"heightmap_size": [10, -1]}"#, "`heightmap_size`"),
        (r#"{"heightmap_range": [10, 5]}"#, "`heightmap_range`"),
    ] {
        let options = serde_json::from_str(json).unwrap();
        let error = load_with("a.obj", OBJ_TRIANGLE, &options).unwrap_err();
        assert!(error.to_string().contains(name), "{error}");
    }
    let error = serde_json::from_str::<LevelOptions>(r#"{"scael": 2}"#).unwrap_err();
    assert!(error.to_string().contains("scael"), "{error}");
}

#[test]
fn a_file_that_is_not_what_its_name_says_is_refused_with_what_it_is() {
    for name in ["a.glb", "a.gltf", "a.obj", "a.png"] {
        assert_refused(name, "", "empty");
        assert_refused(
            name,
            "version https://git-lfs.github.com/spec/v1\n",
            "git lfs pull",
        );
        assert_refused(name, "\n<!DOCTYPE html>", "HTML");
        assert_refused(name, b"PK\x03\x04", "ZIP");
    }
    assert_refused(
        "a.obj",
        gltf_builder::Gltf::triangle().glb(),
        "name it .glb",
    );
    assert_refused("a.glb", heightmap::grey(2, 2, &[0; 4]), "name it .png");
    assert_refused("a.glb", OBJ_TRIANGLE, "neither GLB nor");
    assert_refused("a.png", OBJ_TRIANGLE, "not a valid PNG");
    assert_refused("a.stl", "solid a", ".glb, .gltf, .obj or .png");
    assert!(load("LOUD.OBJ", OBJ_TRIANGLE).is_ok());
}

#[test]
fn a_directory_or_a_missing_file_is_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let message = |path: &std::path::Path| {
        let error = Mesh::load(path, &LevelOptions::default()).unwrap_err();
        error.to_string()
    };
    assert!(message(folder.path()).contains("directory"));
    assert!(message(&folder.path().join("gone.glb")).contains("gone.glb"));
}

#[test]
fn a_level_loads_only_if_players_can_start_on_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("floor.obj");
    std::fs::write(&path, "v 0 0 0\nv 20 0 0\nv 20 0 20\nv 0 0 20\nf 1 2 3 4\n").unwrap();
    let load = |json| Level::load(&path, &serde_json::from_str(json).unwrap());
    let refusal = |json| load(json).unwrap_err().to_string();

    assert!(load("{}").unwrap().spawn_count() > 0);
    let given = load(r#"{"spawns": [[3, 1, 4]]}"#).unwrap();
    assert_eq!(given.spawn(9).to_metres(), DVec3::new(3.0, 1.0, 4.0));
    assert!(refusal(r#"{"up": "z"}"#).contains("no walkable ground"));
    assert!(refusal(r#"{"spawns": [[3, 1, 4], [3, -1, 4]]}"#).contains("[3.0, -1.0, 4.0]"));
    assert!(refusal(r#"{"spawns": [[3, 1e9, 4]]}"#).contains("no ground under it"));
}

#[test]
fn a_glb_cut_anywhere_is_refused_as_truncated() {
    let whole = gltf_builder::Gltf::triangle().glb();
    for length in 4..whole.len() {
        assert_refused("cut.glb", &whole[..length], "truncated");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_file_gives_finite_triangles_or_an_error_with_its_name(
        format in 0..4,
        damage in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![any::<u8>(), b'0'..=b'9']), 1..4),
    ) {
        let (name, mut bytes) = match format {
            0 => ("a.glb", gltf::instanced().glb()),
            1 => ("a.glb", gltf::meshopt("KHR_meshopt_compression").glb()),
            2 => ("a.obj", obj::L_SHAPE.into()),
            _ => ("a.png", heightmap::grey(2, 2, &[1, 2, 3, 4])),
        };
        for (at, byte) in damage {
            *at.get_mut(&mut bytes) = byte;
        }
        match load(name, bytes) {
            Ok(mesh) => prop_assert!(area(&mesh).is_finite()),
            Err(error) => prop_assert!(error.to_string().contains(name)),
        }
    }
}
