//! glTF that must be refused, each for its own stated cause.

use serde_json::json;

use super::assert_refused;
use super::gltf::{instanced, meshopt};
use super::gltf_builder::Gltf;

#[test]
fn a_wrong_property_is_refused_with_its_cause() {
    for (pointer, value, cause) in [
        ("/asset/version", json!("1.0"), "version 1.0"),
        ("/asset", json!({}), "not glTF"),
        ("/extensionsRequired", json!(["ACME_voxels"]), "ACME_voxels"),
        ("/scenes/0/nodes", json!([]), "no triangles"),
        ("/scenes/0/nodes", json!([4]), "node 4"),
        ("/nodes/0", json!({"mesh": 4}), "mesh 4"),
        ("/nodes/0", json!({"mesh": 0, "children": [0]}), "cycle"),
        (
            "/nodes/0",
            json!({"mesh": 0, "rotation": [0, 0, 0, 0]}),
            "rotation",
        ),
        ("/nodes/0/scale", json!([1, 1]), "nodes[0].scale"),
        ("/nodes/0/scale", json!([1e30, 1, 1]), "1,000 km"),
        ("/accessors/0/type", json!("VEC2"), "VEC2 where VEC3"),
        ("/accessors/0/componentType", json!(7), "component type 7"),
        ("/accessors/0/count", json!(-1), "accessors[0].count"),
        ("/accessors/0/count", json!(3_000_000), "run past"),
        ("/accessors/0/count", json!(u64::MAX), "exceed the limit"),
        ("/accessors/1/count", json!(1), "differ in length"),
        ("/bufferViews/0/byteOffset", json!(u64::MAX), "truncated"),
        ("/bufferViews/0/buffer", json!(4), "buffer 4"),
    ] {
        let mut gltf = instanced();
        *gltf.json.pointer_mut(pointer).unwrap() = value;
        assert_refused("a.glb", gltf.glb(), cause);
    }
}

#[test]
fn a_cycle_is_found_even_when_no_scene_leads_to_it() {
    let mut gltf = Gltf::triangle();
    gltf.json["scenes"] = json!([]);
    gltf.json["nodes"] = json!([{"mesh": 0}, {"children": [2]}, {"children": [1]}]);
    assert_refused("a.glb", gltf.glb(), "cycle");
}

#[test]
fn an_index_may_not_reach_into_the_next_primitive() {
    let mut gltf = Gltf::triangle();
    gltf.index(&[0, 1, 3]);
    gltf.json["meshes"][0]["primitives"] =
        json!([gltf.primitive().clone(), {"attributes": {"POSITION": 0}}]);
    assert_refused("a.glb", gltf.glb(), "index 3");
}

#[test]
fn a_position_that_is_not_a_number_is_refused() {
    let gltf = Gltf::with_positions(&[[0.0; 3], [1.0; 3], [f64::NAN, 0.0, 0.0]]);
    assert_refused("a.glb", gltf.glb(), "not a finite number");
}

#[test]
fn counts_that_no_bytes_bear_out_are_refused_before_they_are_allocated() {
    let mut gltf = Gltf::empty();
    gltf.push(
        "accessors",
        json!({"type": "VEC3", "componentType": 5126, "count": 90_000_000}),
    );
    assert_refused("zeros.glb", gltf.glb(), "no buffer view");

    let mut gltf = Gltf::with_positions(&[[0.0; 3]; 30_000]);
    gltf.json["scenes"] = json!([]);
    gltf.json["nodes"] = vec![json!({"mesh": 0}); 10_000].into();
    assert_refused(
        "forest.glb",
        gltf.glb(),
        "100000000 triangles exceed the limit",
    );

    let mut gltf = meshopt("EXT_meshopt_compression");
    gltf.json["bufferViews"][0]["extensions"]["EXT_meshopt_compression"]["count"] =
        json!(80_000_000);
    assert_refused("packed.glb", gltf.glb(), "can't hold 80000000");
}

#[test]
fn a_buffer_that_cannot_be_read_is_named() {
    let text = |uri| Gltf::triangle().text(uri);
    assert_refused("a.gltf", text("left%20behind.bin"), "left behind.bin");
    assert_refused(
        "a.gltf",
        text("https://example.invalid/a.bin"),
        "URLs are not fetched",
    );
    assert_refused("a.gltf", text("data:;base64,AA!A"), "base64");
    assert_refused("a.gltf", text("data:;base64,AAAA"), "truncated");
    assert_refused("a.gltf", &text("a.bin")[..50], "truncated");
}

#[test]
fn damaged_draco_data_names_the_extension() {
    let mut gltf = Gltf::triangle();
    let draco = json!({"bufferView": gltf.view(b"DRACO\x02\x02\x01\x01\0\0\xff"), "attributes": {"POSITION": 0}});
    gltf.primitive()["extensions"] = json!({"KHR_draco_mesh_compression": draco});
    assert_refused("a.glb", gltf.glb(), "KHR_draco_mesh_compression");
}
