//! The space that players can get to from a level's spawns, erring toward more.
//!
//! Upright rays on a lattice cut the level into gaps, each from a floor to a ceiling. A flood then
//! follows every walk, jump and fall between them.

use std::collections::{BTreeMap, VecDeque};

use glam::{DVec3, IVec2, Vec3Swizzles};

use super::Level;

/// The lattice's spacing in metres, and an offset that keeps it off round coordinates.
const SPACING: f64 = 0.5;
const OFFSET: f64 = 0.237;
/// No body fits a lower gap.
const MIN_HEIGHT: f64 = 1.0;
/// The height over the floor at which a walk must be clear.
const WALK_HEIGHT: f64 = 0.6;
/// The same for a jump, and how many lattice points it carries.
const JUMP_HEIGHT: f64 = 1.6;
const JUMP_POINTS: i32 = 9;
/// How high a jumping player's crown gets.
const CROWN: f64 = 3.0;
/// The least Y of the normal of a floor that can be jumped from.
const FIRM: f64 = 0.6;

/// The most gaps that a flood follows: 250,000 m² of floor.
const MAX_GAPS: usize = 1_000_000;

/// An upright line that some part of a player can be on.
#[derive(Clone, Copy)]
pub(super) struct Pole {
    pub(super) foot: DVec3,
    pub(super) height: f64,
}

#[derive(Clone, Copy)]
struct Gap {
    floor: DVec3,
    ceiling: f64,
    is_firm: bool,
    /// The highest that a player gets in it, once the flood has reached it.
    top: Option<f64>,
}

struct Flood<'a> {
    level: &'a Level,
    points: BTreeMap<[i32; 2], Vec<Gap>>,
    queue: VecDeque<(IVec2, Gap)>,
}

/// The space that can be reached from `starts`, or `None` if there is too much of it.
pub(super) fn reachable(level: &Level, starts: &[DVec3]) -> Option<Vec<Pole>> {
    let mut flood = Flood {
        level,
        points: BTreeMap::new(),
        queue: VecDeque::new(),
    };
    for start in starts {
        let point = ((start.xz() - OFFSET) / SPACING).round().as_ivec2();
        flood.enter(point, start.y + WALK_HEIGHT, start.y + CROWN);
    }
    for _ in 0..=MAX_GAPS {
        let Some((point, gap)) = flood.queue.pop_front() else {
            let poles = flood.points.into_values().flatten().filter_map(|gap| {
                let height = gap.top?.min(gap.ceiling) - gap.floor.y;
                Some(Pole {
                    foot: gap.floor,
                    height,
                })
            });
            return Some(poles.collect());
        };
        flood.spread(point, gap, WALK_HEIGHT, 1);
        if gap.is_firm {
            flood.spread(point, gap, JUMP_HEIGHT, JUMP_POINTS);
        }
    }
    None
}

impl Flood<'_> {
    /// Enters the gaps up to `points` away along each axis, as far as the way is clear at `lift`.
    fn spread(&mut self, point: IVec2, gap: Gap, lift: f64, points: i32) {
        let from = gap
            .floor
            .with_y((gap.floor.y + lift).min(gap.ceiling - 0.1));
        for way in [IVec2::X, IVec2::Y, IVec2::NEG_X, IVec2::NEG_Y] {
            let direction = DVec3::new(way.x.into(), 0.0, way.y.into());
            let wall = self
                .level
                .raycast_exact(from, direction, f64::from(points) * SPACING);
            for count in 1..=wall.map_or(points, |distance| (distance / SPACING).ceil() as i32 - 1)
            {
                self.enter(point + way * count, from.y, gap.floor.y + CROWN);
            }
        }
    }

    /// Reaches the gap at `point` that holds `height`, with a crown as high as `top`.
    fn enter(&mut self, point: IVec2, height: f64, top: f64) {
        let level = self.level;
        let gaps = self
            .points
            .entry(point.into())
            .or_insert_with(|| gaps_at(level, point));
        if let Some(gap) = gaps
            .iter_mut()
            .find(|gap| (gap.floor.y..gap.ceiling).contains(&height))
        {
            if gap.top.is_none() {
                self.queue.push_back((point, *gap));
            }
            gap.top = Some(gap.top.unwrap_or(gap.floor.y + CROWN).max(top));
        }
    }
}

fn gaps_at(level: &Level, point: IVec2) -> Vec<Gap> {
    let (low, high) = level.bounds;
    let at = point.as_dvec2() * SPACING + OFFSET;
    if at.clamp(low.xz(), high.xz()) != at {
        return Vec::new();
    }
    let surfaces = level.surfaces_under(DVec3::new(at.x, high.y + CROWN, at.y));
    let roomy = surfaces.filter(|(_, surface)| surface.distance >= MIN_HEIGHT);
    let gaps = roomy.map(|(floor, surface)| Gap {
        floor,
        ceiling: floor.y + surface.distance,
        is_firm: surface.is_flatter_than(FIRM),
        top: None,
    });
    gaps.collect()
}
