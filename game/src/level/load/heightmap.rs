//! Terrain from a 16-bit greyscale PNG. Columns run along +X and rows along +Z, from the origin.

use std::io::{Cursor, ErrorKind};

use glam::DVec3;
use png::{BitDepth, ColorType, DecodingError};

use super::error::{malformed, unsupported};
use super::{Geometry, LevelOptions, LoadFault};
use crate::level::Mesh;

/// The default height range, as a share of the longer side. Mountains have about this much relief.
const DEFAULT_RELIEF: f64 = 0.1;

const CONVERT: &str = "export it as 16-bit greyscale, or run `magick FILE -colorspace Gray \
                       -define png:bit-depth=16 -define png:color-type=0 heights.png`";

struct Samples {
    columns: u32,
    rows: u32,
    values: Vec<u16>,
}

pub(super) fn read(bytes: &[u8], options: &LevelOptions) -> Result<Geometry, LoadFault> {
    let Samples {
        columns,
        rows,
        values,
    } = decode(bytes)?;
    let steps = [columns - 1, rows - 1].map(f64::from);
    let [width, depth] = options.heightmap_size.unwrap_or(steps);
    let [low, high] = options
        .heightmap_range
        .unwrap_or([0.0, width.max(depth) * DEFAULT_RELIEF]);

    let vertices = values.iter().zip(0..).map(|(&value, index)| {
        DVec3::new(
            f64::from(index % columns) * width / steps[0],
            low + f64::from(value) * (high - low) / f64::from(u16::MAX),
            f64::from(index / columns) * depth / steps[1],
        )
    });
    let mut triangles = Vec::with_capacity(2 * (columns as usize - 1) * (rows as usize - 1));
    for row in 0..rows - 1 {
        for column in 0..columns - 1 {
            let near = row * columns + column;
            let far = near + columns;
            triangles.extend([[near, far, near + 1], [near + 1, far, far + 1]]);
        }
    }
    Ok(Geometry {
        vertices: vertices.collect(),
        triangles,
    })
}

fn decode(bytes: &[u8]) -> Result<Samples, LoadFault> {
    let mut decoder = png::Decoder::new(Cursor::new(bytes));
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let header = decoder.read_header_info().map_err(broken)?;
    check_header(header)?;
    let (columns, rows, colour) = (header.width, header.height, header.color_type);

    let pixel_bytes = 2 * colour.samples();
    let mut pixels = vec![0; columns as usize * rows as usize * pixel_bytes];
    let mut reader = decoder.read_info().map_err(broken)?;
    reader.next_frame(&mut pixels).map_err(broken)?;

    // Some editors can only save 16 bits as RGB. That is still grey if the channels agree.
    let pixels = pixels.chunks_exact(pixel_bytes);
    if matches!(colour, ColorType::Rgb | ColorType::Rgba)
        && pixels
            .clone()
            .any(|p| p[..2] != p[2..4] || p[..2] != p[4..6])
    {
        return Err(unsupported!("it is a colour image; {CONVERT}"));
    }
    Ok(Samples {
        columns,
        rows,
        values: pixels.map(|p| u16::from_be_bytes([p[0], p[1]])).collect(),
    })
}

fn check_header(header: &png::Info) -> Result<(), LoadFault> {
    if header.bit_depth != BitDepth::Sixteen {
        let kind = match header.color_type {
            ColorType::Grayscale | ColorType::GrayscaleAlpha => "greyscale",
            _ => "colour",
        };
        let bits = header.bit_depth as u8;
        return Err(unsupported!(
            "it is {bits}-bit {kind}, too coarse for heights; {CONVERT}"
        ));
    }
    let (columns, rows) = (u64::from(header.width), u64::from(header.height));
    if columns < 2 || rows < 2 {
        return Err(malformed!(
            "it has {columns} × {rows} samples, and a heightmap needs at least 2 × 2"
        ));
    }
    if (columns - 1) * (rows - 1) > Mesh::MAX_TRIANGLES as u64 / 2 {
        return Err(unsupported!(
            "its {columns} × {rows} samples exceed the limit of {} triangles; resize it to \
             4097 × 4097 or less",
            Mesh::MAX_TRIANGLES
        ));
    }
    Ok(())
}

fn broken(error: DecodingError) -> LoadFault {
    match error {
        DecodingError::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => {
            malformed!("the PNG image is truncated")
        }
        error => malformed!("it is not a valid PNG image: {error}"),
    }
}
