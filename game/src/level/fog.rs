//! Works out fog of war: which tiles of a level hide their players from which.
//!
//! Sight lines are sampled between the places that players can reach, with each tile widened by a
//! margin. A few lines try every pair of tiles. Many more try each pair next to a visible one,
//! which is where a line through a narrow opening would be missed.

use std::collections::{BTreeMap, BTreeSet};

use glam::{DVec3, Vec3Swizzles};
use myriad_proto::snapshot::{Tier, TileId, Tiling};
use myriad_proto::{Position, Visibility};

use super::Level;
use super::airspace::{self, Pole};
use super::random::Random;
use super::ray::Occluders;

/// How far past its tile a player counts as being, in metres. It covers the body's width, and lets
/// a player be sent a little before it steps into view.
const MARGIN: f64 = 1.0;
/// Sight lines for every pair of tiles, and for each pair beside a visible one.
const FEW_LINES: usize = 16;
const MANY_LINES: usize = 2048;
/// How many spawns the search for reachable space starts from.
const STARTS: u64 = 4096;
/// The widest spread of spawns, in metres.
const MAX_SPREAD: f64 = 500.0;

/// Why a level gets no fog of war.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[doc(hidden)]
pub enum VisibilityError {
    /// Players can reach too much ground.
    #[error(
        "fog of war needs a level whose playable ground fits in {MAX_SPREAD} m square; turn `fog_of_war` off"
    )]
    TooLarge,
    /// The ground covers too many tiles.
    #[error(
        "the playable ground covers {0} tiles, and fog of war allows {max}; raise `near_tile_metres`",
        max = Visibility::MAX_TILES
    )]
    TooManyTiles(usize),
}

impl Level {
    /// Which of `tiling`'s near tiles hide their players from which, erring toward visible.
    ///
    /// It holds for players who get from a spawn to where they are by walking, jumping and falling
    /// with about the default [`Tuning`](crate::movement::Tuning). It takes seconds for an arena,
    /// and grows with the square of the number of tiles. Every call gives the same result.
    #[doc(hidden)]
    pub fn visibility(&self, tiling: &Tiling) -> Result<Visibility, VisibilityError> {
        let mut by_tile = BTreeMap::<TileId, Vec<Pole>>::new();
        for pole in self.airspace().ok_or(VisibilityError::TooLarge)? {
            let [first, last] = [-MARGIN, MARGIN].map(|margin| {
                let corner = Position::from_metres(pole.foot + margin).unwrap_or_default();
                tiling.tile_of(Tier::Near, corner)
            });
            for (x, z) in (first.x..=last.x).flat_map(|x| (first.z..=last.z).map(move |z| (x, z))) {
                by_tile
                    .entry(TileId { x, z, ..first })
                    .or_default()
                    .push(pole);
            }
        }
        if by_tile.len() > Visibility::MAX_TILES {
            return Err(VisibilityError::TooManyTiles(by_tile.len()));
        }
        let tiles: BTreeSet<_> = by_tile.keys().copied().collect();
        let poles: Vec<_> = by_tile.into_values().collect();
        let visible = self.visible_pairs(&poles, &neighbours(&tiles));
        Ok(Visibility::new(tiling, &tiles, |a, b| !visible[pair(a, b)]))
    }

    fn airspace(&self) -> Option<Vec<Pole>> {
        let starts: Vec<_> = (0..STARTS)
            .map(|random| self.spawn(random).to_metres())
            .collect();
        let (low, high) = starts
            .iter()
            .fold((DVec3::MAX, DVec3::MIN), |(low, high), &start| {
                (low.min(start), high.max(start))
            });
        if (high - low).xz().max_element() > MAX_SPREAD {
            return None;
        }
        airspace::reachable(self, &starts)
    }

    /// For each [`pair`] of tiles, whether a sight line was found.
    fn visible_pairs(&self, poles: &[Vec<Pole>], neighbours: &[Vec<usize>]) -> Vec<bool> {
        let random = &mut Random::new(0);
        let mut occluders = Occluders::new(self);
        let mut has_line = |a: usize, b: usize, lines| {
            (0..lines).any(|_| !occluders.block(point(&poles[a], random), point(&poles[b], random)))
        };
        let mut visible = vec![false; pair(poles.len(), 0)];
        let mut searched = visible.clone();
        let mut frontier = Vec::new();
        for (a, b) in (0..poles.len()).flat_map(|a| (0..=a).map(move |b| (a, b))) {
            if !visible[pair(a, b)] && (a == b || has_line(a, b, FEW_LINES)) {
                visible[pair(a, b)] = true;
                frontier.push((a, b));
            }
            while let Some((a, b)) = frontier.pop() {
                let moving_a = neighbours[a].iter().map(|&a| (a, b));
                for (a, b) in moving_a.chain(neighbours[b].iter().map(|&b| (a, b))) {
                    let index = pair(a, b);
                    if !visible[index]
                        && !std::mem::replace(&mut searched[index], true)
                        && has_line(a, b, MANY_LINES)
                    {
                        visible[index] = true;
                        frontier.push((a, b));
                    }
                }
            }
        }
        visible
    }
}

/// A number for two tiles, in either order.
fn pair(a: usize, b: usize) -> usize {
    a.max(b) * (a.max(b) + 1) / 2 + a.min(b)
}

/// For each tile, the places in the set of those that share a side with it.
fn neighbours(tiles: &BTreeSet<TileId>) -> Vec<Vec<usize>> {
    let around = |tile: &TileId| {
        let is_beside = |other: &TileId| tile.x.abs_diff(other.x) + tile.z.abs_diff(other.z) == 1;
        (0..)
            .zip(tiles)
            .filter(|(_, other)| is_beside(other))
            .map(|(place, _)| place)
            .collect()
    };
    tiles.iter().map(around).collect()
}

/// A point on one of `poles`, clear of its floor and ceiling.
fn point(poles: &[Pole], random: &mut Random) -> DVec3 {
    let pole = poles[random.below(poles.len())];
    pole.foot + DVec3::Y * (pole.height * f64::from(random.between(1, 63)) / 64.0)
}
