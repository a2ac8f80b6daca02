//! Reading a file, and telling which format it is in.

use std::fs;
use std::path::Path;

use super::LoadFault;

/// The largest file that is read. GLB's own length field stops here.
pub(super) const MAX_FILE_BYTES: u64 = u32::MAX as u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Gltf,
    Obj,
    Png,
}

/// How files of some format start, and what to tell someone who gave one under another name.
struct Signature {
    start: &'static [u8],
    format: Option<Format>,
    holds: &'static str,
    remedy: &'static str,
}

const UNPACK: &str = "unpack it first";
const EXPORT: &str = "export it as glTF or OBJ";
const RESAVE: &str = "a heightmap must be a 16-bit greyscale PNG";

#[rustfmt::skip]
const SIGNATURES: &[Signature] = &[
    Signature { start: b"glTF", format: Some(Format::Gltf), holds: "binary glTF", remedy: "name it .glb" },
    Signature { start: b"{", format: Some(Format::Gltf), holds: "JSON", remedy: "if it is glTF, name it .gltf" },
    Signature { start: b"\x89PNG", format: Some(Format::Png), holds: "a PNG image", remedy: "name it .png" },
    Signature { start: b"\xff\xd8\xff", format: None, holds: "a JPEG image", remedy: RESAVE },
    Signature { start: b"II*\0", format: None, holds: "a TIFF image", remedy: RESAVE },
    Signature { start: b"PK\x03\x04", format: None, holds: "a ZIP archive", remedy: UNPACK },
    Signature { start: b"\x1f\x8b", format: None, holds: "gzip data", remedy: UNPACK },
    Signature { start: b"Kaydara FBX", format: None, holds: "an FBX model", remedy: EXPORT },
    Signature { start: b"BLENDER", format: None, holds: "a Blender project", remedy: EXPORT },
    Signature { start: b"<", format: None, holds: "HTML or XML", remedy: "if it was downloaded, fetch the raw file" },
];

impl Format {
    /// The format that `path`'s extension names, unless `bytes` plainly are something else.
    pub(super) fn of(path: &Path, bytes: &[u8]) -> Result<Self, LoadFault> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let named = match extension.to_str() {
            Some("glb" | "gltf") => Some(Self::Gltf),
            Some("obj") => Some(Self::Obj),
            Some("png") => Some(Self::Png),
            _ => None,
        };
        let start = bytes.trim_ascii_start();
        match SIGNATURES.iter().find(|s| start.starts_with(s.start)) {
            Some(found) if found.format != named => Err(LoadFault::Mislabelled {
                holds: found.holds,
                remedy: found.remedy,
            }),
            _ => named.ok_or(LoadFault::UnknownFormat),
        }
    }
}

/// The whole of a level file, or of a buffer that one refers to.
pub(super) fn read(path: &Path) -> Result<Vec<u8>, LoadFault> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(LoadFault::NotAFile);
    }
    if metadata.len() > MAX_FILE_BYTES {
        return Err(LoadFault::TooLarge(metadata.len()));
    }
    let bytes = fs::read(path)?;
    if bytes.is_empty() {
        return Err(LoadFault::Empty);
    }
    if bytes.starts_with(b"version https://git-lfs.") {
        return Err(LoadFault::LfsPointer);
    }
    Ok(bytes)
}
