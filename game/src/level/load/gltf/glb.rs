//! The GLB container: a header, then chunks of JSON and of binary data.

use crate::level::LoadFault;
use crate::level::load::error::{malformed, unsupported};

const HEADER_BYTES: usize = 12;
const CHUNK_HEADER_BYTES: usize = 8;

/// A file's JSON, and its binary chunk if it has one. What isn't GLB is taken to be all JSON.
pub(super) fn split(bytes: &[u8]) -> Result<(&[u8], Option<&[u8]>), LoadFault> {
    if !bytes.starts_with(b"glTF") {
        return Ok((bytes, None));
    }
    let (Some(version), Some(length)) = (word(bytes, 4), word(bytes, 8)) else {
        return Err(malformed!("it is truncated inside the GLB header"));
    };
    if version != 2 {
        return Err(other_version(version));
    }
    if bytes.len() < length {
        return Err(malformed!(
            "it is truncated: the GLB header declares {length} bytes, and the file has {}",
            bytes.len()
        ));
    }
    let mut rest = bytes.get(HEADER_BYTES..length).unwrap_or_default();
    let (mut json, mut binary) = (None, None);
    while let Some((header, body)) = rest.split_first_chunk::<CHUNK_HEADER_BYTES>() {
        let (chunk, after) = word(header, 0)
            .and_then(|length| body.split_at_checked(length))
            .ok_or_else(|| malformed!("a GLB chunk runs past the end of the file"))?;
        match &header[4..] {
            b"JSON" => json = json.or(Some(chunk)),
            b"BIN\0" => binary = binary.or(Some(chunk)),
            _ => {}
        }
        rest = after;
    }
    let json = json.ok_or_else(|| malformed!("the GLB container has no JSON chunk"))?;
    Ok((json, binary))
}

/// The refusal of a glTF version other than 2.
pub(super) fn other_version(version: impl std::fmt::Display) -> LoadFault {
    unsupported!(
        "it is glTF version {version:.20}, and only 2 is read; convert version 1 with \
         `npx gltf-pipeline -i FILE -o level.glb`"
    )
}

fn word(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}
