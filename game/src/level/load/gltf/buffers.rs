//! Where a document's bytes are: the GLB chunk, data URIs and other files.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::path::Path;

use data_url::DataUrl;
use serde::Deserialize;

use super::document::{Document, item};
use super::meshopt::Compressed;
use crate::level::LoadFault;
use crate::level::load::error::{malformed, unsupported};
use crate::level::load::file;

#[derive(Deserialize)]
pub(super) struct Buffer {
    uri: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct BufferView {
    #[serde(flatten)]
    span: Span,
    pub byte_stride: Option<usize>,
    #[serde(default)]
    extensions: ViewExtensions,
}

#[derive(Default, Deserialize)]
struct ViewExtensions {
    #[serde(rename = "KHR_meshopt_compression", alias = "EXT_meshopt_compression")]
    meshopt: Option<Compressed>,
}

/// A run of bytes in a buffer.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Span {
    buffer: usize,
    #[serde(default)]
    byte_offset: usize,
    byte_length: usize,
}

/// Reads each buffer and decompresses each view when it is first asked for, so that those which
/// hold only textures or normals cost nothing and may be missing.
pub(super) struct Buffers<'a> {
    document: &'a Document,
    binary: Option<&'a [u8]>,
    folder: &'a Path,
    buffers: Vec<OnceCell<Cow<'a, [u8]>>>,
    decompressed: Vec<OnceCell<Vec<u8>>>,
}

impl<'a> Buffers<'a> {
    pub(super) fn new(document: &'a Document, binary: Option<&'a [u8]>, folder: &'a Path) -> Self {
        Self {
            document,
            binary,
            folder,
            buffers: vec![OnceCell::new(); document.buffers.len()],
            decompressed: vec![OnceCell::new(); document.buffer_views.len()],
        }
    }

    /// The bytes of a buffer view.
    pub(super) fn view(&self, index: usize) -> Result<&[u8], LoadFault> {
        let view = item(&self.document.buffer_views, "buffer view", index)?;
        let Some(compressed) = &view.extensions.meshopt else {
            return self.span(&view.span);
        };
        let bytes = cached(&self.decompressed[index], || {
            compressed
                .decode(self.span(&compressed.span)?)
                .map_err(|cause| {
                    malformed!("buffer view {index} is not valid meshopt data: {cause}")
                })
        })?;
        Ok(bytes)
    }

    fn span(&self, span: &Span) -> Result<&[u8], LoadFault> {
        let index = span.buffer;
        let buffer = item(&self.document.buffers, "buffer", index)?;
        let bytes = cached(&self.buffers[index], || self.fetch(index, buffer))?;
        let end = span.byte_offset.saturating_add(span.byte_length);
        bytes.get(span.byte_offset..end).ok_or_else(|| {
            let uri = buffer.uri.as_ref();
            let name = uri.map_or(String::new(), |uri| format!(" ({uri:.60})"));
            malformed!(
                "buffer {index}{name} is truncated: it has {} bytes, and a view needs {end}",
                bytes.len()
            )
        })
    }

    fn fetch(&self, index: usize, buffer: &Buffer) -> Result<Cow<'a, [u8]>, LoadFault> {
        let Some(uri) = &buffer.uri else {
            let binary = self.binary.filter(|_| index == 0).map(Cow::Borrowed);
            return binary
                .ok_or_else(|| malformed!("buffer {index} has no `uri` and no GLB binary chunk"));
        };
        if let Ok(data) = DataUrl::process(uri) {
            let (bytes, _) = data
                .decode_to_vec()
                .map_err(|error| malformed!("buffer {index} is not valid base64: {error}"))?;
            return Ok(bytes.into());
        }
        if uri.contains("://") {
            return Err(unsupported!(
                "buffer {index} is at {uri:.200}, and URLs are not fetched; put the file beside \
                 the level and give its relative path"
            ));
        }
        let name = percent_encoding::percent_decode_str(uri).decode_utf8_lossy();
        // Exporters on Windows write its separator.
        let path = self.folder.join(name.replace('\\', "/"));
        file::read(&path).map(Cow::Owned).map_err(|fault| {
            let fault = Box::new(fault);
            LoadFault::Buffer { path, fault }
        })
    }
}

fn cached<T>(
    cell: &OnceCell<T>,
    make: impl FnOnce() -> Result<T, LoadFault>,
) -> Result<&T, LoadFault> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}
