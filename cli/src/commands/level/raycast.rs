//! `myriad level raycast`: the rays that servers cast, for comparison with another tool's.

use std::path::PathBuf;

use anyhow::Context;
use myriad_game::level::{Level, Mesh};

use super::{LevelFlags, print, ray_table};
use crate::failure::Failure;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The level: .glb, .gltf, .obj, or a 16-bit .png heightmap.
    file: PathBuf,
    /// A table with the columns ox,oy,oz,dx,dy,dz: an origin, and a direction of any length. They
    /// are in the file's own coordinates, unless --scale, --up or --offset moves the level.
    #[arg(long, value_name = "FILE.csv")]
    rays: PathBuf,
    #[command(flatten)]
    level: LevelFlags,
}

pub(crate) fn run(args: Args) -> Result<(), Failure> {
    let mesh = Mesh::load(&args.file, &args.level.options()).map_err(Failure::input)?;
    let rays = std::fs::read(&args.rays)
        .map_err(anyhow::Error::from)
        .and_then(|bytes| ray_table::parse(&bytes))
        .with_context(|| args.rays.display().to_string())
        .map_err(Failure::input)?;
    let level = Level::from_mesh(mesh, Vec::new());
    print(|out| {
        rays.iter().try_for_each(|ray| {
            match level.raycast_exact(ray.origin, ray.direction, f64::INFINITY) {
                Some(distance) => writeln!(out, "{distance:.6}"),
                None => writeln!(out, "miss"),
            }
        })
    })
}
