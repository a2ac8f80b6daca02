//! PNG heightmaps.

use glam::DVec3;
use myriad_game::level::{LevelOptions, UpAxis};
use png::{BitDepth, ColorType};

use super::{area, assert_refused, load, load_with};

fn image(columns: u32, rows: u32, colour: ColorType, depth: BitDepth, bytes: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, columns, rows);
    encoder.set_color(colour);
    encoder.set_depth(depth);
    encoder
        .write_header()
        .unwrap()
        .write_image_data(bytes)
        .unwrap();
    file
}

fn deep(columns: u32, rows: u32, colour: ColorType, samples: &[u16]) -> Vec<u8> {
    let bytes: Vec<_> = samples.iter().flat_map(|s| s.to_be_bytes()).collect();
    image(columns, rows, colour, BitDepth::Sixteen, &bytes)
}

pub(super) fn grey(columns: u32, rows: u32, samples: &[u16]) -> Vec<u8> {
    deep(columns, rows, ColorType::Grayscale, samples)
}

#[test]
fn columns_run_along_x_and_rows_along_z_at_the_given_size_and_range() {
    let mut options = LevelOptions::default();
    options.heightmap_size = Some([200.0, 30.0]);
    options.heightmap_range = Some([-35.0, 65_500.0]);
    options.up = UpAxis::Z;
    let mesh = load_with("a.png", grey(3, 2, &[0, 1, 256, 35, 1035, 65535]), &options).unwrap();
    let expected = [
        [0.0, -35.0, 0.0],
        [100.0, -34.0, 0.0],
        [200.0, 221.0, 0.0],
        [0.0, 0.0, 30.0],
        [100.0, 1000.0, 30.0],
        [200.0, 65_500.0, 30.0],
    ];
    assert_eq!(mesh.vertices(), expected.map(DVec3::from));
}

#[test]
fn by_default_samples_are_a_metre_apart_and_white_is_a_tenth_of_the_longer_side() {
    let mesh = load("a.png", grey(4, 11, &[65535; 44])).unwrap();
    assert_eq!(mesh.bounds(), (DVec3::Y, DVec3::new(3.0, 1.0, 10.0)));
    assert_eq!(area(&mesh), 30.0);
}

#[test]
fn grey_saved_with_alpha_or_as_rgb_is_still_grey() {
    let heights = [5, 600, 7000, 65000];
    let plain = load("a.png", grey(2, 2, &heights)).unwrap();
    let alpha = deep(
        2,
        2,
        ColorType::GrayscaleAlpha,
        heights.map(|h| [h, 9]).as_flattened(),
    );
    let rgb = deep(2, 2, ColorType::Rgb, heights.map(|h| [h; 3]).as_flattened());
    assert_eq!(load("a.png", alpha).unwrap(), plain);
    assert_eq!(load("a.png", rgb).unwrap(), plain);
}

#[test]
fn an_image_that_holds_no_usable_heights_is_refused_with_its_cause() {
    let shallow = |colour, bytes| image(2, 2, colour, BitDepth::Eight, bytes);
    assert_refused(
        "a.png",
        shallow(ColorType::Grayscale, &[0; 4]),
        "8-bit greyscale",
    );
    assert_refused("a.png", shallow(ColorType::Rgb, &[0; 12]), "8-bit colour");
    let blue = deep(2, 2, ColorType::Rgb, [[0, 0, 9]; 4].as_flattened());
    assert_refused("a.png", blue, "a colour image");
    assert_refused("a.png", grey(1, 3, &[0; 3]), "at least 2 × 2");
    assert_refused("a.png", &grey(9, 9, &[7; 81])[..50], "truncated");
}

#[test]
fn a_huge_declared_size_is_refused_before_it_is_allocated() {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, 1_000_000, 1_000_000);
    encoder.set_depth(BitDepth::Sixteen);
    drop(encoder.write_header().unwrap());
    assert_refused("a.png", file, "4097 × 4097");
}
