//! Level files and traces.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use myriad_game::Level;
use myriad_game::level::{LevelOptions, Mesh};
use myriad_proto::Position;
use myriad_proto::glam::Vec3;

use crate::{Target, script};

/// Writes a file into this process's own folder, which holds nothing else.
fn write(name: &str, bytes: &[u8]) -> PathBuf {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = format!(
            "{}/target/files/{}",
            env!("CARGO_MANIFEST_DIR"),
            std::process::id()
        );
        std::fs::create_dir_all(&folder).unwrap();
        folder.into()
    });
    let path = FOLDER.join(name);
    // ext4 flushes a file that is overwritten, which takes far longer than reading a level.
    let _ = std::fs::remove_file(&path);
    std::fs::write(&path, bytes).unwrap();
    path
}

fn load_level(name: &str, bytes: &[u8], options: &LevelOptions) -> bool {
    let loaded = Mesh::load(write(name, bytes), options);
    let Ok(mesh) = loaded.map_err(|error| error.to_string()) else {
        return false;
    };
    let (low, high) = mesh.bounds();
    for corner in mesh.corners().flatten() {
        assert!(
            Position::from_metres(corner).is_some(),
            "a corner is outside the world"
        );
        assert!(
            corner.clamp(low, high).distance(corner) < 0.01,
            "a corner is out of bounds"
        );
    }
    let above = Position::from_metres(((low + high) / 2.0).with_y(high.y)).unwrap();
    let hit = Level::from_mesh(mesh, Vec::new()).raycast(above, Vec3::NEG_Y, 100.0);
    assert!(hit.is_none_or(|hit| (0.0..=100.0).contains(&hit.distance)));
    true
}

pub struct Obj;

impl Target for Obj {
    fn seeds() -> Vec<Vec<u8>> {
        let text = "# yard\no floor\nv 0 0 0\nv 0 0 9.5 1\nv 9 0 9e0\nv 4 0 5\nv 9 0 \\\n0\nvt 0 0\nvn 0 1 0\n\
                    f 1/1/1 2//1 3/1 4 5\r\nf -1 -2 -3\nl 1 2\n";
        let utf16 = [0xfeff].into_iter().chain(text.encode_utf16());
        vec![text.into(), utf16.flat_map(u16::to_le_bytes).collect()]
    }

    fn run(input: &[u8]) -> bool {
        load_level("level.obj", input, &LevelOptions::default())
    }
}

/// An input is a whole file, or JSON and then the buffer that it names as `data.bin`.
pub struct Gltf;

const DOCUMENT: &str = r#"{"asset":{"version":"2.0"},"scene":0,"scenes":[{"nodes":[0,2]}],
"nodes":[{"children":[1],"translation":[1,2,3],"rotation":[0,0,0,1],"scale":[1,2,1]},
{"mesh":0,"matrix":[1,0,0,0,0,1,0,0,0,0,1,0,0,0,0,1]},
{"mesh":0,"extensions":{"EXT_mesh_gpu_instancing":{"attributes":{"TRANSLATION":0}}}}],
"meshes":[{"primitives":[{"attributes":{"POSITION":0},"indices":1,"mode":4},
{"attributes":{"POSITION":2},"mode":5}]}],
"accessors":[{"bufferView":0,"byteOffset":0,"componentType":5126,"count":4,"type":"VEC3"},
{"bufferView":1,"componentType":5121,"count":3,"type":"SCALAR"},
{"bufferView":0,"componentType":5122,"normalized":true,"count":4,"type":"VEC3",
"sparse":{"count":1,"indices":{"bufferView":1,"componentType":5121},"values":{"bufferView":0}}}],
"bufferViews":[{"buffer":0,"byteLength":48,"byteStride":12},{"buffer":0,"byteOffset":48,"byteLength":4}],
"buffers":[{"byteLength":52URI}]}"#;

impl Target for Gltf {
    fn seeds() -> Vec<Vec<u8>> {
        let corners = [0u8, 0, 0, 0, 0, 9, 9, 0, 9, 9, 0, 0].map(|at| f32::from(at).to_le_bytes());
        let buffer = [corners.as_flattened(), &[0, 1, 2, 3]].concat();
        let mut json = DOCUMENT.replace("URI", "").into_bytes();
        json.resize(json.len().next_multiple_of(4), b' ');
        let word = |number: usize| (number as u32).to_le_bytes();
        let (total, json_bytes) = (word(28 + json.len() + buffer.len()), word(json.len()));
        let glb: [&[u8]; 9] = [
            b"glTF",
            &word(2),
            &total,
            &json_bytes,
            b"JSON",
            &json,
            &word(buffer.len()),
            b"BIN\0",
            &buffer,
        ];
        let beside = DOCUMENT.replace("URI", r#","uri":"data.bin""#);
        vec![glb.concat(), script::join(&[beside.as_bytes(), &buffer])]
    }

    fn run(input: &[u8]) -> bool {
        let (file, buffer) = script::split(input);
        // A document can name any file as a buffer. These are the ways to name one outside its folder.
        let escapes = |pair: &[u8]| matches!(pair, b".." | b"\"/" | [b'%' | b'\\', _]);
        if file.windows(2).any(escapes) {
            return false;
        }
        write("data.bin", buffer);
        load_level("level.gltf", file, &LevelOptions::default())
    }
}

pub struct Heightmap;

impl Target for Heightmap {
    fn seeds() -> Vec<Vec<u8>> {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, 4, 3);
        encoder.set_depth(png::BitDepth::Sixteen);
        encoder.set_compression(png::Compression::NoCompression);
        let samples = Vec::from_iter(0..24);
        encoder
            .write_header()
            .unwrap()
            .write_image_data(&samples)
            .unwrap();
        vec![file]
    }

    fn run(input: &[u8]) -> bool {
        let mut options = LevelOptions::default();
        (options.heightmap_size, options.heightmap_range) = (Some([90.0; 2]), Some([0.0, 9.0]));
        load_level("level.png", input, &options)
    }
}

pub struct Trace;

impl Target for Trace {
    fn seeds() -> Vec<Vec<u8>> {
        let text = "A title\nt_ms,player,x,y,z,yaw,pitch\n0,a,1,2,3,90,-10\n# pause\n33.5,a,1.25,2,3,1e2,350\n70,\"a\",90,2,3,0,0\n";
        vec![text.into(), text.replace(',', ";").replace('.', ",").into()]
    }

    fn run(input: &[u8]) -> bool {
        let loaded = myriad_loadtest::Trace::load(&write("trace.csv", input));
        let Ok(trace) = loaded.map_err(|error| error.to_string()) else {
            return false;
        };
        for (copy, seconds) in [(0, 0), (1, 1), (u64::MAX, 86_400)] {
            let elapsed = Duration::from_secs(seconds);
            std::hint::black_box(trace.pose(copy, elapsed));
            assert!(trace.motion(copy, elapsed).velocity.is_finite());
        }
        true
    }
}
