//! Valid glTF, in each of the forms that exporters write.

use std::f64::consts::FRAC_1_SQRT_2;

use meshoptimizer_rs::{Workspace, codec};
use myriad_game::level::{LevelOptions, Mesh};
use serde_json::json;

use super::gltf_builder::{Gltf, TRIANGLE, float_bytes};
use super::{assert_triangles, load};

/// Takes +X to −Z and +Z to +X.
const QUARTER_TURN_ABOUT_Y: [f64; 4] = [0.0, FRAC_1_SQRT_2, 0.0, FRAC_1_SQRT_2];

#[track_caller]
fn assert_loads(gltf: &Gltf, expected: &[[[f64; 3]; 3]]) {
    assert_triangles(&load("a.glb", gltf.glb()).unwrap(), expected);
}

#[test]
fn a_child_is_scaled_then_rotated_then_moved_then_placed_by_its_parent() {
    let mut gltf = Gltf::triangle();
    gltf.json["nodes"] = json!([
        {"children": [1], "matrix": [-1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 100, 0, 0, 1]},
        {"mesh": 0, "scale": [3, 1, 1], "rotation": QUARTER_TURN_ABOUT_Y, "translation": [10, 5, 0]},
    ]);
    assert_loads(
        &gltf,
        &[[[90.0, 5.0, 0.0], [90.0, 5.0, -3.0], [88.0, 5.0, 0.0]]],
    );
}

#[test]
fn the_default_scene_is_read_else_the_first_else_every_node() {
    let raised = TRIANGLE.map(|[x, _, z]| [x, 7.0, z]);
    let mut gltf = Gltf::triangle();
    gltf.push("nodes", json!({"mesh": 0, "translation": [0, 7, 0]}));
    gltf.push("scenes", json!({"nodes": [1]}));
    assert_loads(&gltf, &[TRIANGLE]);
    gltf.json["scene"] = json!(1);
    assert_loads(&gltf, &[raised]);
    (gltf.json["scene"], gltf.json["scenes"]) = (json!(null), json!([]));
    assert_loads(&gltf, &[TRIANGLE, raised]);
}

#[test]
fn a_chain_of_fifty_thousand_nodes_overflows_no_stack() {
    let mut gltf = Gltf::triangle();
    gltf.json["nodes"] = (1..=50_000)
        .map(|child| json!({"children": [child]}))
        .collect();
    gltf.push("nodes", json!({"mesh": 0}));
    assert_loads(&gltf, &[TRIANGLE]);
}

pub(super) fn instanced() -> Gltf {
    let mut gltf = Gltf::triangle();
    let attributes = json!({
        "TRANSLATION": gltf.floats("VEC3", &[[10.0, 0.0, 0.0], [20.0, 0.0, 0.0]]),
        "ROTATION": gltf.accessor("VEC4", 5120, 2, &[0, 0, 0, 127, 0, 90, 0, 90]),
        "SCALE": gltf.floats("VEC3", &[[1.0; 3], [2.0; 3]]),
    });
    gltf.json["accessors"][2]["normalized"] = json!(true);
    gltf.json["extensionsRequired"] = json!(["EXT_mesh_gpu_instancing"]);
    gltf.json["nodes"][0] = json!({
        "mesh": 0,
        "scale": [0.5, 1, 1],
        "extensions": {"EXT_mesh_gpu_instancing": {"attributes": attributes}},
    });
    gltf
}

#[test]
fn gpu_instances_are_placed_inside_their_node() {
    let first = [[5.0, 0.0, 0.0], [5.5, 0.0, 0.0], [5.0, 0.0, 2.0]];
    let second = [[10.0, 0.0, 0.0], [10.0, 0.0, -2.0], [12.0, 0.0, 0.0]];
    assert_loads(&instanced(), &[first, second]);
}

#[test]
fn strips_and_fans_become_triangles_and_lines_become_nothing() {
    let points @ [a, b, c, d] = [[0.0; 3], [1.0, 0.0, 0.0], [0.0, 0.0, 1.0], [1.0, 1.0, 1.0]];
    let mut gltf = Gltf::with_positions(&points);
    let lines = json!({"attributes": {"POSITION": 0}, "mode": 1});
    gltf.json["meshes"][0]["primitives"] = json!([gltf.primitive().clone(), lines]);
    gltf.primitive()["mode"] = json!(5);
    assert_loads(&gltf, &[[a, b, c], [b, c, d]]);
    gltf.primitive()["mode"] = json!(6);
    assert_loads(&gltf, &[[a, b, c], [a, c, d]]);
    gltf.index(&[1, 0, 2, 3]);
    assert_loads(&gltf, &[[b, a, c], [b, c, d]]);
    gltf.index(&[3, 0, 1]);
    assert_loads(&gltf, &[[d, a, b]]);
}

#[test]
fn quantised_positions_are_read_at_their_stride_with_or_without_normalising() {
    let stored: [i16; 12] = [9, 32767, 0, 0, 9, 0, -32768, 0, 9, 0, 0, -32767];
    let mut gltf = Gltf::empty();
    gltf.accessor("VEC3", 5122, 3, stored.map(i16::to_le_bytes).as_flattened());
    gltf.json["bufferViews"][0]["byteStride"] = json!(8);
    gltf.json["accessors"][0]["byteOffset"] = json!(2);
    gltf.json["extensionsRequired"] = json!(["KHR_mesh_quantization"]);
    assert_loads(
        &gltf,
        &[[
            [32767.0, 0.0, 0.0],
            [0.0, -32768.0, 0.0],
            [0.0, 0.0, -32767.0],
        ]],
    );
    gltf.json["accessors"][0]["normalized"] = json!(true);
    gltf.json["nodes"][0]["scale"] = json!([100, 100, 100]);
    assert_loads(
        &gltf,
        &[[[100.0, 0.0, 0.0], [0.0, -100.0, 0.0], [0.0, 0.0, -100.0]]],
    );
}

#[test]
fn sparse_values_replace_stored_ones_or_zeros() {
    let (b, c) = ([4.0, 5.0, 6.0], [7.0, 8.0, 9.0]);
    let mut gltf = Gltf::with_positions(&[[1.0; 3]; 3]);
    gltf.json["accessors"][0]["sparse"] = json!({
        "count": 2,
        "indices": {"bufferView": gltf.view(&[1, 2]), "componentType": 5121},
        "values": {"bufferView": gltf.view(&float_bytes([b, c].as_flattened()))},
    });
    assert_loads(&gltf, &[[[1.0; 3], b, c]]);
    gltf.json["accessors"][0]["bufferView"] = json!(null);
    assert_loads(&gltf, &[[[0.0; 3], b, c]]);
}

/// [`TRIANGLE`] with its positions and indices compressed, and no fallback.
pub(super) fn meshopt(extension: &str) -> Gltf {
    // Each word is an 8-bit exponent over a 24-bit mantissa: 4 × 2⁻² and 1 × 2¹.
    let words: [u32; 9] = [0, 0, 0, 0xfe00_0004, 0, 0, 0, 0, 0x0100_0001];
    let words = words.map(u32::to_le_bytes);
    let workspace = &mut Workspace::default();
    let positions =
        codec::encode_vertex_buffer(words.as_flattened(), 3, 12, Default::default(), workspace);
    let indices = codec::encode_index_buffer(&[0, 1, 2], Default::default(), workspace);

    let mut gltf = Gltf::empty();
    gltf.accessor("VEC3", 5126, 3, &positions.unwrap());
    gltf.primitive()["indices"] = gltf.accessor("SCALAR", 5123, 3, &indices.unwrap()).into();
    gltf.push("buffers", json!({"byteLength": 36}));
    gltf.json["extensionsRequired"] = json!([extension]);
    let layouts = [("ATTRIBUTES", 12, "EXPONENTIAL"), ("TRIANGLES", 2, "NONE")];
    for (index, (mode, stride, filter)) in layouts.into_iter().enumerate() {
        let view = &mut gltf.json["bufferViews"][index];
        let mut packed = view.take();
        (packed["mode"], packed["filter"]) = (json!(mode), json!(filter));
        (packed["byteStride"], packed["count"]) = (json!(stride), json!(3));
        *view = json!({"buffer": 1, "byteLength": 3 * stride, "extensions": {extension: packed}});
    }
    gltf
}

#[test]
fn meshopt_is_read_under_either_name() {
    assert_loads(&meshopt("EXT_meshopt_compression"), &[TRIANGLE]);
    assert_loads(&meshopt("KHR_meshopt_compression"), &[TRIANGLE]);
}

#[test]
fn a_buffer_may_be_a_data_uri_in_text_with_a_byte_order_mark() {
    let mut gltf = Gltf::empty();
    gltf.accessor("VEC3", 5121, 3, &[0, 0, 0, 1, 0, 0, 0, 0, 2]);
    gltf.json["accessors"][0]["count"] = json!(3.0);
    let text = gltf.text("data:application/octet-stream;base64,AAAAAQAAAAAC");
    assert_triangles(
        &load("a.gltf", format!("\u{feff}{text}")).unwrap(),
        &[TRIANGLE],
    );
}

#[test]
fn a_buffer_may_be_a_file_with_a_percent_encoded_name() {
    let gltf = Gltf::triangle();
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("my café+.bin"), &gltf.binary).unwrap();
    for uri in ["my%20caf%C3%A9+.bin", "./my café+.bin", ".\\my café+.bin"] {
        let path = folder.path().join("a.gltf");
        std::fs::write(&path, gltf.text(uri)).unwrap();
        assert_triangles(
            &Mesh::load(path, &LevelOptions::default()).unwrap(),
            &[TRIANGLE],
        );
    }
}

#[test]
fn broken_materials_missing_textures_and_their_required_extensions_change_nothing() {
    let mut gltf = Gltf::triangle();
    gltf.primitive()["material"] = json!(99);
    gltf.primitive()["attributes"]["TEXCOORD_0"] = json!(99);
    gltf.push("buffers", json!({"uri": "gone.bin", "byteLength": 4}));
    gltf.json["materials"] = json!("not even a list");
    gltf.json["images"] = json!([{"uri": "gone.ktx2"}]);
    gltf.json["extensionsUsed"] = json!(["ACME_optional"]);
    gltf.json["extensionsRequired"] = json!([
        "KHR_texture_basisu",
        "KHR_materials_pbrSpecularGlossiness",
        "KHR_lights_punctual",
        "ACME_materials_velvet",
    ]);
    assert_loads(&gltf, &[TRIANGLE]);
}
