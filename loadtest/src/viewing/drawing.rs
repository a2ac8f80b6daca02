//! What is on screen, and how late.

use std::collections::BTreeSet;
use std::time::Duration;

use myriad_client::view::Tier;
use myriad_proto::snapshot::ViewSettings;
use myriad_proto::{Aim, EntityId, Pose, Position};

use super::stage::Stage;
use super::{at, network, one_cell, tiling};
use crate::puppets::{Puppets, Shallow};

const OTHER: EntityId = EntityId(1);

/// A watcher, and someone circling it 10 m away at 8 m/s.
fn circling(id: u64, seconds: f64) -> Option<Pose> {
    let (sin, cos) = (seconds * 0.8).sin_cos();
    Some(at(
        500.0 + 10.0 * cos * id as f64,
        500.0 + 10.0 * sin * id as f64,
    ))
}

/// Runs on, and returns the longest step that [`OTHER`] takes from one frame to the next, in
/// metres, and the tiers that it was drawn from. It must never be missing.
fn follow(
    stage: &mut Stage,
    millis: u64,
    mut direct: impl FnMut(&mut Stage),
) -> (f32, BTreeSet<Tier>) {
    let (mut last, mut longest, mut tiers) = (None::<Position>, 0f32, BTreeSet::new());
    stage.watch(millis, |stage| {
        direct(stage);
        let seconds = stage.seconds_at(stage.now);
        let drawn = stage
            .view()
            .get(OTHER)
            .unwrap_or_else(|| panic!("missing at {seconds} s"));
        let position = drawn.pose.position;
        longest = longest.max(
            position
                .relative_to(last.replace(position).unwrap_or(position))
                .length(),
        );
        tiers.insert(drawn.tier);
        assert_eq!(
            stage
                .view()
                .entities()
                .filter(|entity| entity.id == OTHER)
                .count(),
            1
        );
    });
    (longest, tiers)
}

#[test]
fn a_near_player_is_drawn_where_it_was_with_its_fields_little_over_a_tick_late() {
    let mut stage = Stage::new(one_cell(), network(36, 0, 0), 2, circling);
    stage.run(1500);
    stage.watch(3000, |stage| {
        let drawn = stage.view().get(OTHER).unwrap();
        let rate = stage.tiling.rate();
        let truth = stage.truth(1, drawn.moment.time(rate)).unwrap();
        assert!(drawn.pose.position.relative_to(truth.position).length() < 0.009);
        assert_eq!(drawn.moment.to.0, drawn.moment.from.0 + 1);
        let fields = Puppets::fields(1, rate.time_of(drawn.moment.from));
        assert_eq!(drawn.fields::<Shallow>(), Some(fields));
        assert!((10..=12).contains(&stage.view().statistics().delay.as_millis()));
    });
}

#[test]
fn the_delay_grows_with_jitter_shrinks_without_it_and_keeps_to_its_floor() {
    let mut stage = Stage::new(one_cell(), network(100, 20, 0), 2, circling);
    let delay_after = |stage: &mut Stage, millis| {
        stage.run(millis);
        stage.view().statistics().delay.as_millis()
    };
    let jittery = delay_after(&mut stage, 3000);
    assert!((20..=50).contains(&jittery), "{jittery} ms");
    let (longest, _) = follow(&mut stage, 3000, |_| {});
    assert!(longest < 0.1, "{longest} m");
    stage.watchers[0].network = network(100, 0, 0);
    assert!(delay_after(&mut stage, 3000) <= 12);
    stage.watchers[0]
        .view
        .set_delay_floor(Duration::from_millis(80));
    assert_eq!(delay_after(&mut stage, 1500), 80);
}

#[test]
fn the_view_returns_to_its_usual_delay_after_a_pause_and_keeps_it_on_a_skewed_clock() {
    for clock_rate in [990, 1000, 1010] {
        let mut stage = Stage::new(one_cell(), network(40, 0, 0), 2, circling);
        stage.run(2000);
        let usual = stage.age();
        stage.watchers[0].clock_rate = clock_rate;
        stage.paused = true;
        stage.run(500);
        let held = stage.view().get(OTHER).unwrap().pose;
        stage.run(1500);
        assert_eq!(
            stage.view().get(OTHER).unwrap().pose,
            held,
            "extrapolation is bounded"
        );
        stage.paused = false;
        follow(&mut stage, 2000, |_| {});
        stage.watch(8000, |stage| {
            let age = stage.age();
            assert!(
                age.abs_diff(usual) < Duration::from_millis(15),
                "{age:?} for {usual:?}"
            );
        });
        assert_eq!(stage.view().statistics().connections, 1);
    }
}

#[test]
fn a_player_running_through_every_tier_and_across_cells_never_pops_or_flickers() {
    for loss_percent in [0, 5] {
        let script = |id, seconds: f64| {
            let away = 150.0 - (seconds * 10.0 - 150.0).abs();
            Some(at(
                20.0 + away * 1.9 * id as f64,
                20.0 + away * 0.3 * id as f64,
            ))
        };
        let tiling = tiling(70.0, [5, 2], ViewSettings::default());
        let mut stage = Stage::new(tiling, network(60, 5, loss_percent), 2, script);
        stage.run(1000);
        let (longest, tiers) = follow(&mut stage, 28_000, |_| {});
        assert_eq!(tiers.len(), 3);
        // It covers 0.154 m a frame, and goes faster while it catches up with a finer tier.
        assert!(longest < 0.35, "{longest} m");
    }
}

#[test]
fn circling_the_corner_of_four_cells_or_running_along_a_border_is_seamless() {
    let paths: [fn(f64) -> Pose; 2] = [
        |seconds| {
            at(
                23.7 + (seconds * 4.0).cos() * 2.0,
                23.7 + (seconds * 4.0).sin() * 2.0,
            )
        },
        |seconds| at(23.7 + (seconds * 40.0).sin() * 0.02, 1.0 + seconds * 8.0),
    ];
    for path in paths {
        let script = move |id, seconds| {
            Some(if id == 0 {
                at(10.0, 25.0)
            } else {
                path(seconds)
            })
        };
        let tiling = tiling(23.7, [2, 2], ViewSettings::default());
        let mut stage = Stage::new(tiling, network(40, 0, 0), 2, script);
        stage.run(1000);
        let (longest, tiers) = follow(&mut stage, 5000, |_| {});
        assert_eq!(tiers, BTreeSet::from([Tier::Near]));
        assert!(longest < 0.08, "{longest} m");
    }
}

#[test]
fn a_far_player_glides_when_the_aim_raises_and_drops_it() {
    let script = |id, seconds: f64| {
        Some(at(
            100.0 + 600.0 * id as f64,
            500.0 + id as f64 * 2.0 * (seconds * 4.0).sin(),
        ))
    };
    let mut stage = Stage::new(one_cell(), network(60, 0, 0), 2, script);
    stage.run(1500);
    let (longest, tiers) = follow(&mut stage, 8000, |stage| {
        let yaw = (stage.seconds_at(stage.now) / 1.1) as u32 % 2 * 90;
        stage.watchers[0]
            .view
            .set_aim(Aim::from_degrees(yaw as f32, 0.0));
    });
    assert_eq!(tiers, BTreeSet::from([Tier::Near, Tier::Far]));
    assert!(longest < 0.35, "{longest} m");
}

#[test]
fn a_player_that_leaves_the_view_comes_back_and_a_lost_despawn_leaves_no_ghost() {
    let script = |id, seconds: f64| match (id, seconds as u32) {
        (0, _) => Some(at(500.0, 500.0)),
        (_, 2..5) => Some(Pose {
            warp: 1,
            ..at(4500.0, 500.0)
        }),
        (_, 7..) => None,
        _ => Some(at(520.0, 520.0)),
    };
    let tiling = tiling(1000.0, [5, 1], ViewSettings::default());
    let mut stage = Stage::new(tiling, network(40, 0, 0), 2, script);
    let mut is_seen_after = |millis, loss_percent| {
        stage.watchers[0].network = network(40, 0, loss_percent);
        stage.run(millis);
        stage.view().get(OTHER).is_some()
    };
    assert!(is_seen_after(1990, 0));
    assert!(!is_seen_after(150, 0));
    assert!(!is_seen_after(2800, 0));
    assert!(is_seen_after(200, 0));
    assert!(is_seen_after(1800, 0));
    is_seen_after(300, 100);
    assert!(!is_seen_after(1200, 0));
}

#[test]
fn one_setting_sends_everyone_at_full_rate() {
    let mut settings = ViewSettings::default();
    settings.everyone_at_full_rate = true;
    let script = |id, seconds| Some(at(id as f64 * 10.0, 900.0 - id as f64 * 9.0 + seconds));
    let mut stage = Stage::new(
        tiling(1000.0, [1, 1], settings),
        network(40, 0, 0),
        100,
        script,
    );
    stage.run(1000);
    let view = stage.view();
    let is_current = |entity: &myriad_client::view::Entity| {
        entity.tier == Tier::Near && entity.moment == view.moment()
    };
    assert_eq!(view.entities().filter(is_current).count(), 100);
}
