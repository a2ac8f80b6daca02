//! What stands on a lot. Everything fits within 8 m of the middle, and nothing traps a player.

use super::super::random::Random;
use super::site::Site;

const WALL: i32 = 300;
const STOREY: i32 = 3000;
const DOOR_HALF_WIDTH: i32 = 800;
const DOOR_HEIGHT: i32 = 2200;

type Build = fn(&mut Site<'_>, &mut Random);

/// What to build on a lot, or `None` to leave it open.
pub(super) fn pick(random: &mut Random) -> Option<Build> {
    match random.below(16) {
        0..3 => Some(house),
        3 => Some(platform),
        4 => Some(bunker),
        5..9 => Some(cover),
        _ => None,
    }
}

/// One room with doorways and windows, and outside stairs to its flat roof.
fn house(site: &mut Site<'_>, random: &mut Random) {
    let half = random.between(4000, 5500);
    let ceiling = STOREY - WALL;
    site.block(-half..half, ceiling..STOREY, -half..half);
    let (beside, landing) = (half..half + 1600, half - 1600);
    site.stairs(landing - 4800..landing, STOREY, beside.clone(), 15);
    site.block(landing..half, 0..STOREY, beside);
    site.block(-half..half - WALL, 0..ceiling, half - WALL..half);
    for sill in [0, 1000, 0] {
        site.turn();
        let depth = half - WALL..half;
        let middle = random.between(-2000, 2000);
        let opening = middle - DOOR_HALF_WIDTH..middle + DOOR_HALF_WIDTH;
        site.block(-half..opening.start, 0..ceiling, depth.clone());
        site.block(opening.end..half - WALL, 0..ceiling, depth.clone());
        site.block(opening.clone(), DOOR_HEIGHT..ceiling, depth.clone());
        if sill > 0 {
            site.block(opening, 0..sill, depth);
        }
    }
}

/// A raised deck with a ramp on one side, stairs on the other and a parapet.
fn platform(site: &mut Site<'_>, random: &mut Random) {
    let height = random.between(8, 12) * 200;
    site.block(-2500..2500, 0..height, -2500..2500);
    site.block(-2500..2500, height..height + 1000, 2200..2500);
    site.ramp(-7500..-2500, height, -1200..1200);
    site.turn();
    site.turn();
    site.stairs(
        -2500 - height * 3 / 2..-2500,
        height,
        -1000..1000,
        height / 200,
    );
}

/// A roof too low to stand under, between two walls.
fn bunker(site: &mut Site<'_>, random: &mut Random) {
    let half = random.between(2000, 4000);
    site.block(-half..half, 1400..1700, -1800..1800);
    site.block(-half..half, 0..1400, -1800..-1500);
    site.block(-half..half, 0..1400, 1500..1800);
}

/// A crate or a low wall in each quarter.
fn cover(site: &mut Site<'_>, random: &mut Random) {
    for _ in 0..4 {
        let (x, z) = (random.between(1000, 3500), random.between(1000, 5500));
        let (length, height, depth) = match random.below(3) {
            0 => (900, 900, 900),
            1 => (2000, 2000, 2000),
            _ => (4000, 1200, WALL),
        };
        site.block(x..x + length, 0..height, z..z + depth);
        site.turn();
    }
}
