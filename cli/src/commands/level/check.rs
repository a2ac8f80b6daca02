//! `myriad level check`: what a level holds, and what looks wrong with it.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::anyhow;
use myriad_game::level::{Level, LevelOptions, LoadFault, Mesh, UpAxis};
use myriad_proto::glam::DVec3;
use myriad_proto::limits::MAX_WORLD_METRES;
use serde::Serialize;

use super::{LevelFlags, print};
use crate::failure::Failure;

/// A square micrometre. Less is what rounding leaves of three points in a line.
const ZERO_AREA_SQUARE_METRES: f64 = 1e-12;

/// A level no wider than this has no room for a match.
const TINY_METRES: f64 = 4.0;

/// A model this wide, whose typical triangle is also [`COARSE_METRES`] long, is seldom in metres.
const VAST_METRES: f64 = 1000.0;
const COARSE_METRES: f64 = 20.0;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The level: .glb, .gltf, .obj, or a 16-bit .png heightmap.
    file: PathBuf,
    /// Print JSON.
    #[arg(long)]
    json: bool,
    /// Exit with status 1 if there are problems.
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    level: LevelFlags,
}

#[derive(Serialize)]
struct Report {
    triangles: usize,
    zero_area_triangles: usize,
    vertices: usize,
    bounds_min: DVec3,
    bounds_max: DVec3,
    spawn_places: u64,
    problems: Vec<String>,
}

pub(crate) fn run(args: Args) -> Result<(), Failure> {
    let options = args.level.options();
    let mesh = Mesh::load(&args.file, &options).map_err(Failure::input)?;
    let heightmap = args
        .file
        .extension()
        .is_some_and(|e| e.eq_ignore_ascii_case("png"));
    let report = Report::of(mesh, &options, heightmap);
    print(|out| {
        if args.json {
            serde_json::to_writer_pretty(&mut *out, &report)?;
            writeln!(out)
        } else {
            report.write(out)
        }
    })?;
    if args.strict && !report.problems.is_empty() {
        return Err(anyhow!("{} has problems", args.file.display()).into());
    }
    Ok(())
}

impl Report {
    fn of(mesh: Mesh, options: &LevelOptions, heightmap: bool) -> Self {
        let (low, high) = mesh.bounds();
        let areas = mesh
            .corners()
            .map(|[a, b, c]| (b - a).cross(c - a).length() / 2.0);
        let zero_area = areas.filter(|&area| area < ZERO_AREA_SQUARE_METRES).count();
        let (triangles, vertices) = (mesh.triangles().len(), mesh.vertices().len());

        let mut problems = Vec::new();
        if zero_area > 0 {
            problems.push(format!(
                "triangles of zero area, which only cost memory: {zero_area}"
            ));
        }
        problems.extend(extent_problem(high - low));
        if heightmap {
            problems.extend(heightmap_problem(options));
        } else {
            problems.extend(units_problem(&mesh, high - low));
            problems.extend(axis_problem(high - low, options.up));
        }
        let spawn_places =
            count_spawns(&Level::from_mesh(mesh, Vec::new()), options, &mut problems);
        Self {
            triangles,
            zero_area_triangles: zero_area,
            vertices,
            bounds_min: low,
            bounds_max: high,
            spawn_places,
            problems,
        }
    }

    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let (low, high) = (self.bounds_min, self.bounds_max);
        let size = high - low;
        writeln!(out, "triangles     {}", self.triangles)?;
        writeln!(out, "vertices      {}", self.vertices)?;
        writeln!(out, "bounds        {low:.3} to {high:.3}")?;
        writeln!(
            out,
            "size          {:.3} x {:.3} x {:.3} m, Y up",
            size.x, size.y, size.z
        )?;
        writeln!(out, "spawn places  {}", self.spawn_places)?;
        if self.problems.is_empty() {
            return writeln!(out, "problems      none");
        }
        writeln!(out, "problems      {}", self.problems.len())?;
        self.problems
            .iter()
            .try_for_each(|problem| writeln!(out, "  - {problem}"))
    }
}

/// The usable spawn places. What would make a server refuse the level goes into `problems`.
fn count_spawns(level: &Level, options: &LevelOptions, problems: &mut Vec<String>) -> u64 {
    if options.spawns.is_empty() {
        if level.spawn_count() == 0 {
            problems.push(LoadFault::NoWalkableGround.to_string());
        }
        return level.spawn_count();
    }
    let (usable, falling): (Vec<_>, Vec<_>) = options
        .spawns
        .iter()
        .copied()
        .partition(|&point| level.has_ground_under(point));
    problems.extend(
        falling
            .into_iter()
            .map(|at| LoadFault::SpawnOverNothing(at).to_string()),
    );
    usable.len() as u64
}

fn extent_problem(size: DVec3) -> Option<String> {
    let width = size.x.max(size.z);
    if width < TINY_METRES {
        Some(format!(
            "implausible scale: it is only {width:.3} m across; raise --scale"
        ))
    } else if width > MAX_WORLD_METRES {
        Some(format!(
            "implausible scale: it is {width:.0} m across, and a world is at most \
             {MAX_WORLD_METRES} m; lower --scale"
        ))
    } else {
        None
    }
}

fn units_problem(mesh: &Mesh, size: DVec3) -> Option<String> {
    let longest_edge = |[a, b, c]: [DVec3; 3]| a.distance(b).max(b.distance(c)).max(c.distance(a));
    let coarse = mesh
        .corners()
        .filter(|&corners| longest_edge(corners) > COARSE_METRES);
    let vast = (VAST_METRES..=MAX_WORLD_METRES).contains(&size.x.max(size.z));
    (vast && coarse.count() > mesh.triangles().len() / 2).then(|| {
        format!(
            "implausible scale, unless it is terrain: most triangles are over {COARSE_METRES} m \
             long; use --scale 0.01 for centimetres, or 0.0254 for inches"
        )
    })
}

fn axis_problem(size: DVec3, up: UpAxis) -> Option<String> {
    let other = if up == UpAxis::Y { "z" } else { "y" };
    (2.0 * size.z < size.x.min(size.y)).then(|| {
        format!("it is much taller than it is deep; if it stands on edge, use --up {other}")
    })
}

fn heightmap_problem(options: &LevelOptions) -> Option<String> {
    (options.heightmap_size.is_none() || options.heightmap_range.is_none()).then(|| {
        "a PNG records no dimensions, so defaults stand in; give --heightmap-size and \
         --heightmap-range"
            .to_owned()
    })
}
