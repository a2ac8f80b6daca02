//! Fog of war, on a level's own visibility.

use std::sync::Arc;
use std::time::Duration;

use myriad_game::level::{Level, LevelOptions};
use myriad_game::movement::{self, Body, Controls, Surroundings, Tuning};
use myriad_proto::glam::Vec3;
use myriad_proto::snapshot::{Tier, Tiling, ViewSettings};
use myriad_proto::{Aim, EntityId, Grid, Pose, Position, TickRate, Visibility};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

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

const STEP: Duration = Duration::from_millis(10);

/// Where someone is at each step, who runs from a spawn, and turns, jumps and stops at random.
fn roam(level: &Level, seed: u64, steps: usize) -> Vec<Position> {
    let (mut body, mut controls) = (Body::at(level.spawn(seed)), Controls::default());
    let (mut rng, around) = (ChaCha8Rng::seed_from_u64(seed), Surroundings::new(level));
    let step = |_| {
        if rng.random_bool(0.02) {
            controls.aim.yaw = rng.random();
            controls.forward = Controls::FULL * i8::from(rng.random_bool(0.8));
            controls.jump = rng.random_bool(0.1);
        }
        movement::step(&mut body, &controls, STEP, &Tuning::DEFAULT, &around);
        body.position
    };
    (0..steps).map(step).collect()
}

#[test]
#[ignore = "needs ../shared/data"]
fn in_the_dungeon_no_visible_player_is_withheld_from_a_running_viewer_and_most_hidden_ones_are() {
    const PLAYERS: u64 = 200;
    const WATCHERS: u64 = 30;
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../shared/data/levels/dungeon.obj"
    );
    let level = Level::load(path, &LevelOptions::default()).unwrap();
    let (low, high) = level.bounds();
    let grid = Grid::new([low.x, low.z], (high - low).max_element().ceil(), 1, 1).unwrap();
    let tiling = Tiling::new(grid, TickRate::default(), foggy(3.0)).unwrap();
    let paths: Vec<_> = (0..PLAYERS).map(|id| roam(&level, id, 502)).collect();
    let script = move |id, seconds: f64| {
        Some(Pose {
            position: paths[id as usize][(seconds / STEP.as_secs_f64()).round() as usize],
            ..Pose::default()
        })
    };
    let mut stage = Stage::bare(tiling, PLAYERS as usize, script);
    stage.visibility = Arc::new(level.visibility(&tiling).unwrap());
    stage.add_relay(0, 0, None);
    (0..WATCHERS).for_each(|_| stage.add_watcher(network(100, 0, 0)));
    stage.run(1000);
    let (mut visible, mut missing, mut hidden, mut withheld) = (0, 0, 0, 0);
    for _ in 0..40 {
        stage.run(100);
        for (viewer, watcher) in (0..).zip(&stage.watchers) {
            // A viewer looks from where it is now, at the others as they were at the drawn time.
            let from = stage.truth(viewer, stage.now).unwrap().position;
            let (eye, then) = (from.offset(Vec3::Y * 1.6), watcher.view.moment());
            for id in (0..PLAYERS).filter(|&id| id != viewer) {
                let to = stage.truth(id, then.time(tiling.rate())).unwrap().position;
                let in_sight = |height| !level.blocks(eye, to.offset(Vec3::Y * height));
                let is_absent = u32::from(watcher.view.get(EntityId(id)).is_none());
                // Someone who has run off the level's edge is falling through nothing.
                if from.to_metres().y.min(to.to_metres().y) < low.y {
                    continue;
                } else if [0.1, 0.9, 1.7].into_iter().any(in_sight) {
                    (visible, missing) = (visible + 1, missing + is_absent);
                } else {
                    (hidden, withheld) = (hidden + 1, withheld + is_absent);
                }
            }
        }
    }
    println!("withheld: {missing} of {visible} visible, and {withheld} of {hidden} hidden");
    assert!(missing == 0 && visible > 5000 && withheld > hidden / 2);
}
