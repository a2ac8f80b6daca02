//! The parts of a glTF document that bear on geometry. Names follow the specification's.

use serde::Deserialize;
use serde_json::Value;

use super::accessor::Accessor;
use super::buffers::{Buffer, BufferView};
use super::glb::other_version;
use super::primitive::Primitive;
use super::scene::Node;
use crate::level::LoadFault;
use crate::level::load::error::{malformed, unsupported};

const EXTENSIONS_READ: &[&str] = &[
    "EXT_mesh_gpu_instancing",
    "EXT_meshopt_compression",
    "KHR_draco_mesh_compression",
    "KHR_mesh_quantization",
    "KHR_meshopt_compression",
];

/// An extension with one of these in its name moves no triangle, whichever vendor defines it.
const IRRELEVANT_TOPICS: &[&str] = &[
    "animation",
    "audio",
    "blend",
    "camera",
    "image",
    "interactivity",
    "light",
    "material",
    "metadata",
    "node_hoverability",
    "node_selectability",
    "node_visibility",
    "shader",
    "technique",
    "texture",
    "xmp",
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Document {
    extensions_required: Vec<String>,
    pub scene: Option<usize>,
    pub scenes: Vec<Scene>,
    pub nodes: Vec<Node>,
    pub meshes: Vec<Mesh>,
    pub accessors: Vec<Accessor>,
    pub buffer_views: Vec<BufferView>,
    pub buffers: Vec<Buffer>,
}

#[derive(Deserialize)]
pub(super) struct Scene {
    #[serde(default)]
    pub nodes: Vec<usize>,
}

#[derive(Deserialize)]
pub(super) struct Mesh {
    #[serde(default)]
    pub primitives: Vec<Primitive>,
}

impl Document {
    pub(super) fn parse(json: &[u8]) -> Result<Self, LoadFault> {
        let (text, ..) = encoding_rs::UTF_8.decode(json);
        // Some exporters pad a GLB's JSON chunk with zeros rather than spaces.
        let mut tree: Value =
            serde_json::from_str(text.trim_end_matches('\0')).map_err(|error| {
                if error.is_eof() {
                    malformed!("its JSON is truncated: {error}")
                } else {
                    malformed!("it is neither GLB nor valid glTF JSON: {error}")
                }
            })?;
        let version = match &tree["asset"]["version"] {
            Value::String(version) => version.clone(),
            Value::Number(version) => version.to_string(),
            _ => {
                return Err(malformed!(
                    "it is JSON, but not glTF: it has no `asset.version`"
                ));
            }
        };
        if version.split('.').next() != Some("2") {
            return Err(other_version(version));
        }
        normalise(&mut tree);
        let document: Self = serde_path_to_error::deserialize(tree)
            .map_err(|error| malformed!("invalid glTF at {error}"))?;
        document.check_extensions()?;
        Ok(document)
    }

    fn check_extensions(&self) -> Result<(), LoadFault> {
        let unknown = self.extensions_required.iter().find(|name| {
            let lower = name.to_ascii_lowercase();
            !EXTENSIONS_READ.contains(&name.as_str())
                && !IRRELEVANT_TOPICS.iter().any(|topic| lower.contains(topic))
        });
        match unknown {
            Some(name) => Err(unsupported!(
                "it requires the glTF extension {name:.80}, which is not read and may change its \
                 geometry; export it without that extension, or convert it with \
                 `assimp export FILE level.glb`"
            )),
            None => Ok(()),
        }
    }
}

/// Turns `3.0`, which glTF allows for an integer, into `3`, and drops properties that are null.
fn normalise(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(normalise),
        Value::Object(properties) => {
            properties.retain(|_, property| !property.is_null());
            properties.values_mut().for_each(normalise);
        }
        Value::Number(number) => {
            if let Some(float) = number.as_f64().filter(|&f| f == f64::from(f as u32)) {
                *number = (float as u32).into();
            }
        }
        _ => {}
    }
}

/// The `kind` of thing at `index`, which the file may have got wrong.
pub(super) fn item<'a, T>(items: &'a [T], kind: &str, index: usize) -> Result<&'a T, LoadFault> {
    items.get(index).ok_or_else(|| {
        malformed!(
            "it refers to {kind} {index}, but defines only {}",
            items.len()
        )
    })
}
