//! Where players start.

use glam::{DVec3, IVec2};
use myriad_proto::Position;

use super::generate::TERRAIN_TRIANGLES;
use super::layout::Layout;
use super::random::Random;
use super::ray::Ray;
use super::survey::Survey;
use super::{Capsule, Level};

/// How many places one spawn tries before it settles for a safe default.
const ATTEMPTS: usize = 64;

/// The space that must be empty, in millimetres from the feet: a little more than the default body,
/// and clear of gentle ground.
const ROOM: Capsule = Capsule {
    base: DVec3::new(0.0, 600.0, 0.0),
    length: 900.0,
    radius: 400.0,
};

/// The places that a level of one mesh offers.
pub(super) enum Spawns {
    Given(Vec<Position>),
    Found(Survey),
}

impl Level {
    /// Feet for a new player, picked by `random`: one of the given spawn points, or else a place on
    /// walkable ground with headroom. A level with neither gives the middle of its top.
    ///
    /// A mesh is surveyed when it is first asked, which may take some tenths of a second. Call
    /// [`spawn_count`](Self::spawn_count) at start-up to have that over with.
    pub fn spawn(&self, random: u64) -> Position {
        let random = &mut Random::new(random);
        let found = match &self.layout {
            Layout::Tiled(tiling) => {
                (0..ATTEMPTS).find_map(|_| self.outdoors(tiling.corner, tiling.size, random))
            }
            Layout::Single => match self.spawns() {
                Spawns::Given(points) => Some(points[random.below(points.len())]),
                Spawns::Found(survey) => survey.pick(self, random),
            },
        };
        found.unwrap_or_else(|| {
            let (low, high) = self.bounds;
            Position::from_metres(((low + high) / 2.0).with_y(high.y)).unwrap_or_default()
        })
    }

    /// One of the places that [`spawn`](Self::spawn) picks from that is `wanted`. The generated
    /// world looks only between the two corners.
    pub(crate) fn spawn_where(
        &self,
        (low, high): (Position, Position),
        wanted: impl Fn(Position) -> bool,
        random: u64,
    ) -> Option<Position> {
        let random = &mut Random::new(random);
        if let Layout::Tiled(tiling) = &self.layout {
            let corner = IVec2::new(low.x, low.z).max(tiling.corner);
            let size = IVec2::new(high.x, high.z).min(tiling.corner + tiling.size) - corner;
            let attempts = if size.min_element() > 0 { ATTEMPTS } else { 0 };
            return (0..attempts)
                .find_map(|_| self.outdoors(corner, size, random).filter(|&at| wanted(at)));
        }
        let points = match self.spawns() {
            Spawns::Given(points) => points.as_slice(),
            Spawns::Found(survey) => survey.spots(),
        };
        let points = Vec::from_iter(points.iter().copied().filter(|&at| wanted(at)));
        points.get(random.below(points.len())).copied()
    }

    /// How many separate places [`spawn`](Self::spawn) picks from. Zero means that nobody can
    /// play here. The generated world counts one a square metre.
    pub fn spawn_count(&self) -> u64 {
        match &self.layout {
            Layout::Tiled(tiling) => (tiling.size / 1000).as_u64vec2().element_product(),
            Layout::Single => match self.spawns() {
                Spawns::Given(points) => points.len() as u64,
                Spawns::Found(survey) => survey.len() as u64,
            },
        }
    }

    fn spawns(&self) -> &Spawns {
        self.spawns.get_or_init(|| Spawns::Found(Survey::of(self)))
    }

    /// Tries one place, anywhere in a rectangle, for bare terrain under open sky.
    fn outdoors(&self, corner: IVec2, size: IVec2, random: &mut Random) -> Option<Position> {
        let [x, z] = [0, 1].map(|axis| corner[axis] + random.between(0, size[axis]));
        let sky = Position::new(x, 0, z)
            .to_metres()
            .with_y(self.bounds.1.y + 1.0);
        let ground = self.cast(Ray::upright(sky, -1.0), f64::INFINITY)?;
        self.room_at(sky - DVec3::Y * ground.distance)
            .filter(|_| ground.triangle < TERRAIN_TRIANGLES)
    }

    /// The position just over `ground`, if a player has room to stand there.
    pub(super) fn room_at(&self, ground: DVec3) -> Option<Position> {
        let feet = Position::from_metres(ground + DVec3::Y * 0.001)?;
        let (low, high) = (ROOM.base, ROOM.base + DVec3::Y * ROOM.length);
        let mut clear = true;
        self.facets_within(feet, low - ROOM.radius, high + ROOM.radius, |facet| {
            clear = clear && facet.contact(&ROOM).is_none();
        });
        clear.then_some(feet)
    }
}
