//! Builds small glTF documents.

use serde_json::{Value, json};

pub(super) const TRIANGLE: [[f64; 3]; 3] = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 2.0]];

pub(super) struct Gltf {
    pub json: Value,
    pub binary: Vec<u8>,
}

pub(super) fn float_bytes(numbers: &[f64]) -> Vec<u8> {
    numbers
        .iter()
        .flat_map(|&n| (n as f32).to_le_bytes())
        .collect()
}

impl Gltf {
    /// One node with one mesh, whose positions are accessor 0.
    pub(super) fn empty() -> Self {
        let json = json!({
            "asset": {"version": "2.0"},
            "scenes": [{"nodes": [0]}],
            "nodes": [{"mesh": 0}],
            "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
            "accessors": [],
            "bufferViews": [],
            "buffers": [{"byteLength": 0}],
        });
        Self {
            json,
            binary: Vec::new(),
        }
    }

    pub(super) fn with_positions(positions: &[[f64; 3]]) -> Self {
        let mut gltf = Self::empty();
        gltf.floats("VEC3", positions);
        gltf
    }

    pub(super) fn triangle() -> Self {
        Self::with_positions(&TRIANGLE)
    }

    pub(super) fn primitive(&mut self) -> &mut Value {
        &mut self.json["meshes"][0]["primitives"][0]
    }

    pub(super) fn push(&mut self, list: &str, item: Value) -> usize {
        let list = self.json[list].as_array_mut().unwrap();
        list.push(item);
        list.len() - 1
    }

    pub(super) fn view(&mut self, bytes: &[u8]) -> usize {
        let view = json!({"buffer": 0, "byteOffset": self.binary.len(), "byteLength": bytes.len()});
        self.binary.extend(bytes);
        self.binary.resize(self.binary.len().next_multiple_of(4), 0);
        self.json["buffers"][0]["byteLength"] = self.binary.len().into();
        self.push("bufferViews", view)
    }

    pub(super) fn accessor(
        &mut self,
        shape: &str,
        component: u32,
        count: usize,
        bytes: &[u8],
    ) -> usize {
        let view = self.view(bytes);
        let accessor =
            json!({"bufferView": view, "type": shape, "componentType": component, "count": count});
        self.push("accessors", accessor)
    }

    pub(super) fn floats<const N: usize>(&mut self, shape: &str, elements: &[[f64; N]]) -> usize {
        self.accessor(
            shape,
            5126,
            elements.len(),
            &float_bytes(elements.as_flattened()),
        )
    }

    pub(super) fn index(&mut self, indices: &[u8]) {
        let accessor = self.accessor("SCALAR", 5121, indices.len(), indices);
        self.primitive()["indices"] = accessor.into();
    }

    /// As JSON text whose buffer is at `uri`.
    pub(super) fn text(&self, uri: &str) -> String {
        let mut json = self.json.clone();
        json["buffers"][0]["uri"] = uri.into();
        json.to_string()
    }

    pub(super) fn glb(&self) -> Vec<u8> {
        let mut json = self.json.to_string().into_bytes();
        json.resize(json.len().next_multiple_of(4), b' ');
        let word = |number: usize| (number as u32).to_le_bytes();
        let header = [*b"glTF", word(2), word(28 + json.len() + self.binary.len())];
        let json_header = [word(json.len()), *b"JSON"];
        let binary_header = [word(self.binary.len()), *b"BIN\0"];
        [
            header.as_flattened(),
            json_header.as_flattened(),
            &json,
            binary_header.as_flattened(),
            &self.binary,
        ]
        .concat()
    }
}
