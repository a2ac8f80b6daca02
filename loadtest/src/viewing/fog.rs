//! Fog of war, on a level's own visibility.

use std::sync::Arc;
use std::time::Duration;

use myriad_game::level::{Level, LevelOptions};
use myriad_proto::glam::Vec3;
use myriad_proto::snapshot::{Tier, Tiling, ViewSettings};
use myriad_proto::{Aim, EntityId, Grid, Pose, Position, TickRate, Visibility};

use super::stage::Stage;
use super::{at, network, tiling};

fn foggy(tile_metres: f32) -> ViewSettings {
    let mut settings = ViewSettings::default();
    (settings.fog_of_war, settings.near_tile_metres) = (true, tile_metres);
    settings
}

#[test]
fn a_hidden_player_is_never_sent_and_is_there_before_the_viewer_rounds_the_corner() {
    // A wall runs along z = 20 as far as x = 40. The watcher runs past its end at 4 s.
    let tiling = tiling(80.0, [1, 1], foggy(4.0));
    let all = (0..400).map(|n| at(f64::from(n % 20 * 4), f64::from(n / 20 * 4)).position);
    let tiles: std::collections::BTreeSet<_> =
        all.map(|at| tiling.tile_of(Tier::Near, at)).collect();
    let list: Vec<_> = tiles.iter().copied().collect();
    let is_hidden = |a: usize, b: usize| {
        let [a, b] = [list[a], list[b]];
        a.x < 10 && b.x < 10 && (a.z < 5) != (b.z < 5)
    };
    let script =
        |id, seconds: f64| Some([at(8.0 + seconds * 8.0, 18.0), at(38.0, 22.0)][id as usize]);
    let mut stage = Stage::bare(tiling, 2, script);
    stage.visibility = Arc::new(Visibility::new(&tiling, &tiles, is_hidden));
    stage.add_relay(0, 0, None);
    stage.add_watcher(network(100, 0, 0));
    stage.watchers[0]
        .view
        .set_aim(Aim::along(Vec3::new(30.0, 0.0, 4.0)));
    stage.watch(3000, |stage| {
        assert!(stage.view().get(EntityId(1)).is_none())
    });
    assert_eq!(stage.view().players_updated(stage.watchers[0].clock), 1);
    stage.run(1000);
    assert_eq!(stage.view().get(EntityId(1)).unwrap().tier, Tier::Near);
}

#[test]
#[ignore = "needs ../shared/data"]
fn in_the_dungeon_no_visible_player_is_withheld_and_most_hidden_ones_are() {
    const PLAYERS: usize = 300;
    const WATCHERS: usize = 40;
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../shared/data/levels/dungeon.obj"
    );
    let level = Level::load(path, &LevelOptions::default()).unwrap();
    let (low, high) = level.bounds();
    let grid = Grid::new([low.x, low.z], (high - low).max_element().ceil(), 1, 1).unwrap();
    let tiling = Tiling::new(grid, TickRate::default(), foggy(3.0)).unwrap();
    let places: Vec<Position> = (0..PLAYERS as u64).map(|n| level.spawn(n)).collect();
    let standing = places.clone();
    let script = move |id, _| {
        Some(Pose {
            position: standing[id as usize],
            ..Pose::default()
        })
    };
    let mut stage = Stage::bare(tiling, PLAYERS, script);
    stage.visibility = Arc::new(level.visibility(&tiling).unwrap());
    stage.add_relay(0, 0, None);
    (0..WATCHERS).for_each(|_| stage.add_watcher(network(40, 0, 0)));
    stage.run(Duration::from_secs(1).as_millis() as u64);
    let (mut visible, mut hidden, mut withheld) = (0, 0, 0);
    for (watcher, from) in stage.watchers.iter().zip(&places) {
        for (id, to) in (0..).zip(&places) {
            let eye = from.offset(Vec3::Y * 1.6);
            let in_sight = |height| !level.blocks(eye, to.offset(Vec3::Y * height));
            let is_sent = watcher.view.get(EntityId(id)).is_some();
            if [0.1, 0.9, 1.7].into_iter().any(in_sight) {
                assert!(is_sent, "{to:?} is withheld from {from:?}");
                visible += 1;
            } else {
                (hidden, withheld) = (hidden + 1, withheld + u32::from(!is_sent));
            }
        }
    }
    println!("all {visible} visible were sent; {withheld} of {hidden} hidden were withheld");
    assert!(visible > 500 && withheld > hidden / 2);
}
