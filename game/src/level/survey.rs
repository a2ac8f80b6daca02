//! Finds the playable ground of a mesh from its shape alone, since winding cannot be trusted.
//!
//! Upright rays on a lattice find every spot where a player could stand. Spots that a walk or a
//! jump joins form a region. Arenas are large, walled and detailed. Roofs are open, sealed pockets
//! are small, and the inside of a solid base is plain. So each region scores its area, weighted by
//! how enclosed it is, times the number of triangles in its floor, and the best are kept.

use std::collections::BTreeSet;

use glam::{DVec2, DVec3, Vec3Swizzles};
use myriad_proto::Position;

use super::Level;
use super::random::Random;
use super::ray::Ray;

/// The lattice has about this many points at most.
const MAX_POINTS: f64 = 50_000.0;
/// The finest lattice, in metres.
const MIN_SPACING: f64 = 0.5;
/// On a coarser lattice than this, neighbours say nothing about the ground between them.
const MAX_LINKED_SPACING: f64 = 2.0;
/// The least Y of the normal of ground that a player starts on: a slope of about 40°.
const GENTLE: f64 = 0.76;
/// The least space over a spot, in metres.
const HEADROOM: f64 = 1.8;
/// The highest ledge that joins two spots, in metres.
const CLIMB: f64 = 1.0;
/// The heights over the ground at which the way between two spots must be clear.
const PASSAGE: [f64; 2] = [0.55, 1.15];
/// On a coarse lattice, a spot counts if a player can walk this many metres from it in a line.
const ROAM: u32 = 24;
/// What a spot in the open weighs, where one that is walled all round weighs 1.
const OPEN_WEIGHT: f64 = 0.15;
/// One spot in this many is tested for walls.
const WALL_SAMPLING: usize = 7;
/// Level directions that follow no axis, so that they miss the seams of most buildings.
const COMPASS: [[f64; 2]; 8] = [
    [0.96, 0.28],
    [0.6, 0.8],
    [-0.28, 0.96],
    [-0.8, 0.6],
    [-0.96, -0.28],
    [-0.6, -0.8],
    [0.28, -0.96],
    [0.8, -0.6],
];

/// The places to start from.
pub(super) struct Survey {
    spots: Vec<Position>,
    spacing: f64,
}

/// Every spot, grouped by lattice point.
struct Lattice {
    columns: usize,
    spots: Vec<DVec3>,
    /// The triangle under each spot.
    floors: Vec<u32>,
    /// Where each point's spots start, and lastly where they end.
    starts: Vec<usize>,
}

impl Survey {
    pub(super) fn of(level: &Level) -> Self {
        let core = core_of(level);
        let survey = Self::within(level, core);
        if survey.spots.is_empty() && core != level.bounds {
            return Self::within(level, level.bounds);
        }
        survey
    }

    fn within(level: &Level, bounds: (DVec3, DVec3)) -> Self {
        let size = (bounds.1 - bounds.0).xz();
        let spacing = (size.element_product() / MAX_POINTS)
            .sqrt()
            .max(size.max_element() / MAX_POINTS)
            .max(MIN_SPACING);
        let lattice = Lattice::new(level, bounds, spacing);
        let mut kept: Vec<_> = if spacing <= MAX_LINKED_SPACING {
            lattice.best_regions(level, bounds)
        } else {
            let spots = lattice.spots.iter().copied();
            spots.filter(|&spot| can_roam(level, spot)).collect()
        };
        if kept.is_empty() {
            kept = lattice.spots;
        }
        let spots = kept.into_iter().filter_map(|spot| level.room_at(spot));
        Self {
            spots: spots.collect(),
            spacing,
        }
    }

    pub(super) fn spots(&self) -> &[Position] {
        &self.spots
    }

    pub(super) fn len(&self) -> usize {
        self.spots.len()
    }

    /// A spot, moved off the lattice if the ground allows, so that a crowd doesn't stack up.
    pub(super) fn pick(&self, level: &Level, random: &mut Random) -> Option<Position> {
        let spot = *self.spots.get(random.below(self.spots.len()))?;
        let reach = (self.spacing.min(ROAM.into()) * 500.0) as i32;
        let mut draw = || f64::from(random.between(-reach, reach)) / 1000.0;
        let moved = stride(level, spot.to_metres(), DVec2::new(draw(), draw()));
        Some(moved.and_then(|moved| level.room_at(moved)).unwrap_or(spot))
    }
}

/// The box that holds nearly all triangles, with a margin. It leaves out a skybox.
fn core_of(level: &Level) -> (DVec3, DVec3) {
    let mesh = level.patches[0].mesh();
    let every = mesh.triangles().len().div_ceil(MAX_POINTS as usize);
    let corners: Vec<_> = mesh.corners().step_by(every).flatten().collect();
    let [x, y, z] = [0, 1, 2].map(|axis| {
        let mut values: Vec<_> = corners.iter().map(|corner| corner[axis]).collect();
        values.sort_unstable_by(f64::total_cmp);
        let outliers = values.len() / 50;
        (values[outliers], values[values.len() - 1 - outliers])
    });
    let (low, high) = (DVec3::new(x.0, y.0, z.0), DVec3::new(x.1, y.1, z.1));
    let margin = (high - low).max_element() / 2.0;
    (
        level.bounds.0.max(low - margin),
        level.bounds.1.min(high + margin),
    )
}

/// The gentle ground that a player reaches by going `way` (X and Z) from `from`.
fn stride(level: &Level, from: DVec3, way: DVec2) -> Option<DVec3> {
    let waist = from + DVec3::Y * CLIMB;
    let ahead = waist + DVec3::new(way.x, 0.0, way.y);
    let ground = level.cast(Ray::upright(ahead, -1.0), 2.0 * CLIMB)?;
    (ground.is_flatter_than(GENTLE) && !level.blocks_exact(waist, ahead))
        .then(|| ahead - DVec3::Y * ground.distance)
}

fn can_roam(level: &Level, spot: DVec3) -> bool {
    COMPASS.into_iter().any(|way| {
        let mut strides = 0..ROAM / 2;
        let end = strides.try_fold(spot, |at, _| stride(level, at, DVec2::from(way) * 2.0));
        end.is_some()
    })
}

/// From [`OPEN_WEIGHT`] for a spot in the open to 1 for a spot with walls all round, within `bounds`.
fn enclosure(level: &Level, spot: DVec3, (low, high): (DVec3, DVec3)) -> f64 {
    let eye = spot + DVec3::Y * (HEADROOM - 0.1);
    let walled = COMPASS.into_iter().filter(|&[x, z]| {
        let way = DVec3::new(x, 0.0, z);
        level
            .raycast_exact(eye, way, f64::INFINITY)
            .is_some_and(|distance| {
                let wall = eye + way * distance;
                wall.xz().distance(wall.clamp(low, high).xz()) < MIN_SPACING
            })
    });
    let share = walled.count() as f64 / COMPASS.len() as f64;
    OPEN_WEIGHT.max(share * share * share * share)
}

impl Lattice {
    fn new(level: &Level, (low, high): (DVec3, DVec3), spacing: f64) -> Self {
        let size = (high - low).xz();
        let points = (size / spacing).floor().max(DVec2::ONE);
        let (columns, rows) = (points.x as usize, points.y as usize);
        let mut lattice = Self {
            columns,
            spots: Vec::new(),
            floors: Vec::new(),
            starts: vec![0],
        };
        for point in 0..columns * rows {
            let index = DVec2::new((point % columns) as f64, (point / columns) as f64);
            let at = low.xz() + (index + 0.5) * size / points;
            let sky = DVec3::new(at.x, high.y + HEADROOM + 1.0, at.y);
            for (spot, surface) in level.surfaces_under(sky) {
                if spot.y >= low.y - 1.0
                    && surface.distance >= HEADROOM
                    && surface.is_flatter_than(GENTLE)
                {
                    lattice.spots.push(spot);
                    lattice.floors.push(surface.triangle);
                }
            }
            lattice.starts.push(lattice.spots.len());
        }
        lattice
    }

    /// The pairs of spots that a player can move between, both ways.
    fn links(&self, level: &Level) -> Vec<(usize, usize)> {
        let points = self.starts.len() - 1;
        let spots_at = |point: usize| self.starts[point]..self.starts[point + 1];
        let joined = |a: DVec3, b: DVec3| {
            let is_clear = |lift: f64| {
                let height = a.y.max(b.y) + lift;
                !level.blocks_exact(a.with_y(height), b.with_y(height))
            };
            (a.y - b.y).abs() <= CLIMB && PASSAGE.into_iter().all(is_clear)
        };
        let mut links = Vec::new();
        for point in 0..points {
            let beside = Some(point + 1).filter(|next| next % self.columns != 0);
            let ahead = Some(point + self.columns).filter(|&next| next < points);
            for b in beside.into_iter().chain(ahead).flat_map(spots_at) {
                let near = spots_at(point).filter(|&a| joined(self.spots[a], self.spots[b]));
                links.extend(near.map(|a| (a, b)));
            }
        }
        links
    }

    /// The spots, away from edges, of the regions that score at least a third of the best.
    fn best_regions(&self, level: &Level, bounds: (DVec3, DVec3)) -> Vec<DVec3> {
        let count = self.spots.len();
        let mut parents: Vec<_> = (0..count).collect();
        let mut neighbours = vec![0; count];
        for (a, b) in self.links(level) {
            let region = root(&mut parents, a);
            parents[region] = root(&mut parents, b);
            neighbours[a] += 1;
            neighbours[b] += 1;
        }
        let mut areas = vec![0.0; count];
        for spot in (0..count).step_by(WALL_SAMPLING) {
            areas[root(&mut parents, spot)] += enclosure(level, self.spots[spot], bounds);
        }
        let floors: BTreeSet<_> = (0..count)
            .map(|spot| (root(&mut parents, spot), self.floors[spot]))
            .collect();
        let mut scores = vec![0.0; count];
        for (region, _) in floors {
            scores[region] += areas[region];
        }
        let best = scores.iter().copied().fold(0.0, f64::max);
        (0..count)
            .filter(|&spot| neighbours[spot] >= 4 && scores[root(&mut parents, spot)] >= best / 3.0)
            .map(|spot| self.spots[spot])
            .collect()
    }
}

/// The spot that stands for the region of `spot`.
fn root(parents: &mut [usize], mut spot: usize) -> usize {
    while parents[spot] != spot {
        parents[spot] = parents[parents[spot]];
        spot = parents[spot];
    }
    spot
}
