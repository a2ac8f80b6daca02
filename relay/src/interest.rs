//! Which tiles a viewer wants, from where it stands and where it aims.

use std::ops::Range;

use myriad_proto::glam::Vec2;
use myriad_proto::snapshot::{MAX_REACH_TILES, Tier, TileId, Tiling};
use myriad_proto::{Aim, Position, Visibility};

/// Where a viewer looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Gaze {
    pub(crate) aim: Aim,
    /// Whether it is sweeping past, which leaves out the beam.
    pub(crate) turning: bool,
}

/// The tiles of one tier, with positions measured in tiles.
struct Plane {
    tier: Tier,
    side_metres: f32,
    /// The columns and rows that may be wanted.
    area: [Range<u32>; 2],
    extent: [u32; 2],
    /// The viewer, who may be outside the grid.
    eye: Vec2,
}

/// Lists the tier's tiles that a viewer wants, the most important first. Radii grow by
/// `slack_metres`, which is how far the viewer may go before this is asked again.
pub(crate) fn wanted_tiles(
    (tiling, fog): (&Tiling, Option<&Visibility>),
    tier: Tier,
    (position, gaze): (Position, Option<Gaze>),
    slack_metres: f32,
    out: &mut Vec<(f32, TileId)>,
) {
    out.clear();
    let settings = tiling.settings();
    let radius_metres = match (tier, settings.everyone_at_full_rate) {
        (Tier::Mid | Tier::Far, true) => return,
        (Tier::Near, true) | (Tier::Far, false) => settings.far_radius_metres,
        (Tier::Near, false) => settings.near_radius_metres,
        (Tier::Mid, false) => settings.mid_radius_metres,
        (Tier::Scene, _) => settings.scene_radius_metres,
    };
    let side_metres = tiling.side_metres(tier);
    let from_corner = position.relative_to(tiling.grid().origin());
    let plane = Plane {
        tier,
        side_metres,
        // Under fog every tier has small tiles, of which the grid may have far more than the level.
        area: (fog
            .and_then(Visibility::area)
            .filter(|_| tier != Tier::Near))
        .unwrap_or(tiling.extent(tier).map(|tiles| 0..tiles)),
        extent: tiling.extent(tier),
        eye: Vec2::new(from_corner.x, from_corner.z) / side_metres,
    };
    let radius = plane.reach(radius_metres + slack_metres);
    plane.disc(radius, out);
    out.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    if let Some(gaze) = gaze.filter(|_| tier == Tier::Near && !settings.everyone_at_full_rate) {
        plane.along_aim(tiling, gaze, radius, out);
    }
}

impl Plane {
    fn reach(&self, metres: f32) -> f32 {
        (metres / self.side_metres).min(MAX_REACH_TILES as f32)
    }

    /// The outer tiles reach outward without end, so a viewer outside is as near as one at the edge.
    fn centre(&self) -> Vec2 {
        let [columns, rows] = self.extent.map(|tiles| tiles as f32);
        self.eye.clamp(Vec2::ZERO, Vec2::new(columns, rows))
    }

    /// The tiles along `axis` that the stretch from `from` to `to` touches.
    fn tiles(&self, axis: usize, from: f32, to: f32) -> Range<u32> {
        let Range { start, end } = self.area[axis];
        ((from - 1e-3) as u32).max(start)..((to + 1.0) as u32).min(end).min(self.extent[axis])
    }

    #[inline]
    fn distance_squared(centre: Vec2, [x, z]: [u32; 2]) -> f32 {
        let corner = Vec2::new(x as f32, z as f32);
        centre.distance_squared(centre.clamp(corner, corner + 1.0))
    }

    fn disc(&self, radius: f32, out: &mut Vec<(f32, TileId)>) {
        let (centre, tier) = (self.centre(), self.tier);
        for z in self.tiles(1, centre.y - radius, centre.y + radius) {
            for x in self.tiles(0, centre.x - radius, centre.x + radius) {
                let distance = Self::distance_squared(centre, [x, z]);
                if distance <= radius * radius {
                    out.push((distance, TileId { tier, x, z }));
                }
            }
        }
    }

    /// Walks the cone and then the beam one column or row at a time, leaving out the disc.
    fn along_aim(
        &self,
        tiling: &Tiling,
        Gaze { aim, turning }: Gaze,
        radius: f32,
        out: &mut Vec<(f32, TileId)>,
    ) {
        let (settings, centre, tier) = (tiling.settings(), self.centre(), self.tier);
        let (look, forward) = (aim.direction(), aim.forward());
        let forward = Vec2::new(forward.x, forward.z);
        let range = self.reach(settings.aim_range_metres * look.with_y(0.0).length());
        let cone = self.reach(settings.aim_cone_metres);
        let range = if turning { range.min(cone) } else { range };
        let spread = (settings.aim_cone_degrees / 2.0).to_radians().tan();
        let beam = f32::from(!turning) * settings.aim_beam_metres / 2.0 / self.side_metres;
        let (major, minor) = match forward.x.abs() >= forward.y.abs() {
            true => (0, 1),
            false => (1, 0),
        };
        let slope = forward[minor] / forward[major];
        let pace = 1.0 / forward[major].abs();
        for step in 0..=(range / pace) as i32 + 1 {
            let line = self.eye[major].floor() + step as f32 * forward[major].signum();
            if line < 0.0 || line >= self.extent[major] as f32 {
                continue;
            }
            let along = (step + 1) as f32 * pace;
            let widened = if along <= cone + 2.0 * pace {
                along
            } else {
                0.0
            };
            let half = (widened * spread).max(beam) * pace + slope.abs() / 2.0;
            let middle = self.eye[minor] + (line + 0.5 - self.eye[major]) * slope;
            for across in self.tiles(minor, middle - half, middle + half) {
                let mut place = [across; 2];
                place[major] = line as u32;
                let (distance, [x, z]) = (Self::distance_squared(centre, place), place);
                if distance > radius * radius && distance <= range * range {
                    out.push((distance, TileId { tier, x, z }));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use myriad_proto::glam::Vec3;
    use myriad_proto::snapshot::ViewSettings;
    use myriad_proto::{Grid, TickRate};

    use super::*;

    #[test]
    fn the_near_tiles_cover_the_disc_the_cone_and_the_beam_once_and_little_else() {
        let grid = Grid::new([0.0; 2], 1000.0, 3, 3).unwrap();
        let tiling = Tiling::new(grid, TickRate::default(), ViewSettings::default()).unwrap();
        let mut wanted = Vec::new();
        for degrees in (0..360).step_by(7) {
            let at = Position::new(1_500_000 + degrees * 131, 0, 1_490_000 + degrees * 97);
            let facing = |turn: f32| Aim::from_degrees(degrees as f32 + turn, 0.0);
            let viewer = (
                at,
                Some(Gaze {
                    aim: facing(0.0),
                    turning: false,
                }),
            );
            wanted_tiles((&tiling, None), Tier::Near, viewer, 0.0, &mut wanted);
            let tiles: BTreeSet<_> = wanted.iter().map(|(_, tile)| *tile).collect();
            assert_eq!(tiles.len(), wanted.len());
            assert!(tiles.len() < 200, "{} tiles", tiles.len());
            let covers = |way: Vec3| tiles.contains(&tiling.tile_of(Tier::Near, at.offset(way)));
            let beside = facing(90.0).forward() * 7.9;
            for metres in (0..1000).map(|metres| metres as f32) {
                let ahead = facing(0.0).forward() * metres;
                assert!(covers(ahead + beside) && covers(ahead - beside));
                assert!(covers(facing(metres).forward() * 29.9));
                for edge in [-2.45, 2.45] {
                    assert!(covers(facing(edge).forward() * metres / 5.0));
                }
            }
        }
    }
}
