//! Buffer views under `EXT_meshopt_compression` or `KHR_meshopt_compression`.

use meshoptimizer_rs::{Workspace, codec};
use serde::Deserialize;

use super::buffers::Span;

/// More than the codecs can expand by. A constant attribute, the best case, nears 1,024 to 1.
const MAX_EXPANSION: usize = 2048;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Compressed {
    #[serde(flatten)]
    pub span: Span,
    byte_stride: usize,
    count: usize,
    mode: Mode,
    filter: Option<Filter>,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Mode {
    Attributes,
    Triangles,
    Indices,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Filter {
    Quaternion,
    Exponential,
    /// No filter, or one for normals or colours, which are never read.
    #[serde(other)]
    Other,
}

impl Compressed {
    pub(super) fn decode(&self, source: &[u8]) -> Result<Vec<u8>, String> {
        let (count, stride) = (self.count, self.byte_stride);
        if count.saturating_mul(stride) > source.len().saturating_mul(MAX_EXPANSION) {
            let length = source.len();
            return Err(format!("{length} bytes can't hold {count} elements"));
        }
        self.expand(source).map_err(|error| error.to_string())
    }

    fn expand(&self, source: &[u8]) -> Result<Vec<u8>, meshoptimizer_rs::Error> {
        let (count, stride) = (self.count, self.byte_stride);
        let workspace = &mut Workspace::default();
        let mut bytes = match self.mode {
            Mode::Attributes => codec::decode_vertex_buffer(count, stride, source, workspace),
            Mode::Triangles => codec::decode_index_buffer(count, stride, source, workspace),
            Mode::Indices => codec::decode_index_sequence(count, stride, source, workspace),
        }?;
        match self.filter {
            Some(Filter::Quaternion) => {
                codec::decode_filter_quat(&mut bytes, count, stride, workspace)?
            }
            Some(Filter::Exponential) => {
                codec::decode_filter_exp(&mut bytes, count, stride, workspace)?
            }
            Some(Filter::Other) | None => {}
        }
        Ok(bytes)
    }
}
