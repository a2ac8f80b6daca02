//! The patches of the default world, in whole millimetres so that every platform makes the same.
//!
//! A patch is a square of terrain divided into lots. All patches have the same heights along their
//! edges, so any two fit side by side.

mod buildings;
mod site;

use glam::{IVec2, IVec3};

use super::Mesh;
use super::random::{Random, combine};
use site::Site;

/// How many different patches a world has.
pub(super) const VARIANTS: usize = 8;
/// The side of a patch.
pub(super) const PATCH_MM: i32 = QUADS * QUAD_MM;
/// A patch's first triangles are its terrain.
pub(super) const TERRAIN_TRIANGLES: u32 = (2 * QUADS * QUADS) as u32;

/// Terrain squares along a patch, and along a lot.
const QUADS: i32 = 16;
const LOT_QUADS: i32 = 4;
const QUAD_MM: i32 = 8000;

/// Heights at the corners of the terrain's squares, by Z and then X.
type Heights = [[i32; QUADS as usize + 1]; QUADS as usize + 1];

pub(super) fn patches(seed: u64) -> impl Iterator<Item = Mesh> {
    (1..=VARIANTS as u64).map(move |variant| patch(seed, combine(seed, variant)))
}

fn patch(world_seed: u64, own_seed: u64) -> Mesh {
    let mut heights: Heights = std::array::from_fn(|z| {
        std::array::from_fn(|x| height(world_seed, own_seed, IVec2::new(x as i32, z as i32)))
    });
    let random = &mut Random::new(own_seed);
    let mut structures = Vec::new();
    let lots = QUADS / LOT_QUADS;
    for lot in 0..lots * lots {
        let Some(build) = buildings::pick(random) else {
            continue;
        };
        let middle = IVec2::new(lot % lots, lot / lots) * LOT_QUADS + LOT_QUADS / 2;
        let ground = level_pad(&mut heights, middle);
        let centre = IVec3::new(middle.x * QUAD_MM, ground, middle.y * QUAD_MM);
        build(
            &mut Site::new(&mut structures, centre, random.below(4)),
            random,
        );
    }
    let corners: Vec<_> = terrain(&heights).chain(structures).flatten().collect();
    let triangles = (0..corners.len() as u32 / 3).map(|n| [3 * n, 3 * n + 1, 3 * n + 2]);
    let vertices = corners.iter().map(|corner| corner.as_dvec3() / 1000.0);
    Mesh::new(vertices.collect(), triangles.collect()).expect("a patch is small and finite")
}

/// The world's shared swell, plus this patch's own hills, which fade out toward its edges.
fn height(world_seed: u64, own_seed: u64, at: IVec2) -> i32 {
    const FADE_QUADS: i32 = 4;
    let inland = at.min(QUADS - at).min(IVec2::splat(FADE_QUADS));
    let hills = noise(own_seed, at, 4, 6000) * inland.element_product() / FADE_QUADS.pow(2);
    noise(world_seed, at, 8, 4000) + noise(!world_seed, at, 2, 700) + hills
}

/// Heights up to `amplitude`, drawn every `period` squares and blended between. It repeats with
/// the patch.
fn noise(seed: u64, at: IVec2, period: i32, amplitude: u64) -> i32 {
    let (knot, past) = (at / period, at % period);
    let corners = [IVec2::ZERO, IVec2::X, IVec2::Y, IVec2::ONE].map(|corner| {
        let knot = (knot + corner) % (QUADS / period);
        let drawn = combine(seed, (knot.x * QUADS + knot.y) as u64) % amplitude;
        let weight = corner * past + (1 - corner) * (period - past);
        drawn as i32 * weight.element_product()
    });
    corners.iter().sum::<i32>() / period.pow(2)
}

/// Flattens the four squares around `middle` to build on, and returns their height.
fn level_pad(heights: &mut Heights, middle: IVec2) -> i32 {
    let (x, z) = (middle.x as usize, middle.y as usize);
    let ground = heights[z][x];
    for row in &mut heights[z - 1..=z + 1] {
        row[x - 1..=x + 1].fill(ground);
    }
    ground
}

fn terrain(heights: &Heights) -> impl Iterator<Item = [IVec3; 3]> {
    (0..QUADS * QUADS).flat_map(|quad| {
        let [a, b, c, d] = [(0, 0), (0, 1), (1, 1), (1, 0)].map(|(x, z)| {
            let (x, z) = (quad % QUADS + x, quad / QUADS + z);
            IVec3::new(x * QUAD_MM, heights[z as usize][x as usize], z * QUAD_MM)
        });
        [[a, b, c], [a, c, d]]
    })
}
