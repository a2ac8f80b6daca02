//! Full cells, crowds, and clients that cannot take everything.

use std::time::Duration;

use myriad_client::view::Tier;
use myriad_proto::snapshot::ViewSettings;
use myriad_proto::{EntityId, Pose};

use super::stage::Stage;
use super::{at, network, one_cell, tiling};
use crate::Trace;
use crate::puppets::spread;

/// Copies of generated movement all over a cell, but for watchers, who stand in its middle.
fn populated(cell_metres: f64, puppets: usize, watchers: u64) -> Stage {
    let tiling = tiling(cell_metres, [1, 1], ViewSettings::default());
    let trace = Trace::generate(4);
    let script = move |id, seconds| match id < watchers {
        true => Some(at(cell_metres / 2.0, cell_metres / 2.0)),
        false => Some(spread(
            &trace,
            tiling.grid(),
            id,
            Duration::from_secs_f64(seconds),
        )),
    };
    let mut stage = Stage::bare(tiling, puppets, script);
    stage.add_relay(0, 0, None);
    stage
}

/// Runs on, and returns each watcher's download.
fn megabits_over(stage: &mut Stage, millis: u64) -> Vec<f64> {
    let received = |stage: &Stage| -> Vec<_> {
        let stats = stage
            .watchers
            .iter()
            .map(|watcher| watcher.view.statistics());
        stats.map(|stats| stats.bytes_received).collect()
    };
    let before = received(stage);
    stage.run(millis);
    let both = received(stage).into_iter().zip(before);
    both.map(|(after, before)| (after - before) as f64 * 0.008 / millis as f64)
        .collect()
}

#[test]
fn a_spectator_who_joins_a_full_cell_sees_everyone_within_a_second_on_a_home_connection() {
    let mut stage = populated(1000.0, 10_000, 1);
    stage.run(200);
    stage.add_watcher(network(40, 0, 0));
    stage.run(1000);
    assert_eq!(stage.view().entities().count(), 10_000);
    let megabits = megabits_over(&mut stage, 1000)[0];
    assert!(megabits < 2.5, "{megabits}");
    assert_eq!(
        stage.view().players_updated(stage.watchers[0].clock),
        10_000
    );
}

#[test]
fn when_two_thousand_crowd_into_one_tile_rates_fall_and_nobody_vanishes() {
    let trace = Trace::generate(5);
    let script = move |id, seconds| {
        let pose = trace.pose(id, Duration::from_secs_f64(seconds));
        let squeezed = pose.position.to_metres() / 8.0;
        Some(Pose {
            aim: pose.aim,
            ..at(500.0 + squeezed.x, 500.0 + squeezed.z)
        })
    };
    let mut stage = Stage::new(one_cell(), network(40, 0, 0), 2000, script);
    stage.add_watcher(network(100, 0, 5));
    stage
        .watchers
        .iter_mut()
        .for_each(|watcher| watcher.view.set_budget(2_000_000));
    let mut totals = Vec::new();
    stage.watch(4000, |stage| {
        let views = [0, 1].map(|index| &stage.watchers[index].view);
        totals.push(views.map(|view| view.statistics().bytes_received));
        if stage.seconds_at(stage.now) > 1.5 {
            assert_eq!(views.map(|view| view.entities().count()), [2000; 2]);
        }
    });
    let drawn = stage.view().get(EntityId(1999)).unwrap();
    assert!(drawn.tier == Tier::Near && drawn.moment.to.0 > drawn.moment.from.0 + 1);
    for watcher in 0..2 {
        // Frames are 8 ms apart.
        let seconds = totals.windows(126);
        let most = seconds.map(|second| second[125][watcher] - second[0][watcher]);
        let most_bits = most.max().unwrap() * 8;
        assert!((1_500_000..=2_000_000).contains(&most_bits), "{most_bits}");
    }
}

#[test]
fn a_lowered_budget_is_kept_and_slows_the_far_tier_first() {
    let mut stage = populated(1000.0, 3000, 1);
    stage.add_watcher(network(40, 0, 0));
    stage.run(1500);
    assert!(megabits_over(&mut stage, 1000)[0] > 0.5);
    stage.watchers[0].view.set_budget(450_000);
    stage.run(1000);
    let megabits = megabits_over(&mut stage, 2000)[0];
    assert!(megabits <= 0.45, "{megabits}");
    assert_eq!(stage.view().entities().count(), 3000);
    let far = stage
        .view()
        .entities()
        .filter(|entity| entity.tier == Tier::Far);
    let slowed = far.filter(|entity| entity.moment.to.0 - entity.moment.from.0 >= 50);
    assert!(slowed.count() > 1000);
    assert_eq!(
        stage.view().get(EntityId(0)).unwrap().moment,
        stage.view().moment()
    );
}

#[test]
fn a_slow_or_stalled_reader_gets_less_and_no_queue_and_the_others_notice_nothing() {
    let mut stage = populated(150.0, 600, 3);
    (0..3).for_each(|_| stage.add_watcher(network(40, 0, 0)));
    stage.run(1500);
    let (usual_age, usual) = (stage.age(), megabits_over(&mut stage, 1000)[0]);
    stage.watchers[1].bits_per_second = (usual * 500_000.0) as u64;
    stage.watchers[2].network = network(40, 0, 100);
    stage.run(3000);
    let mut waits = Vec::new();
    stage.watch(6000, |stage| {
        waits.push(stage.watchers[1].busy_until.since(stage.now));
        assert!(stage.age().abs_diff(usual_age) < Duration::from_millis(1));
        assert_eq!(stage.watchers[1].view.entities().count(), 600);
    });
    waits.sort_unstable();
    let [median, worst] = [waits[waits.len() / 2], waits[waits.len() - 1]];
    assert!(
        median.as_millis() < 40 && worst.as_millis() < 200,
        "{median:?}, {worst:?}"
    );
    assert_eq!(
        stage.relay(0).viewers(),
        2,
        "the stalled reader's ticket ran out"
    );
    stage.watchers[1].bits_per_second = u64::MAX;
    stage.run(4000);
    let megabits = megabits_over(&mut stage, 1000);
    assert!(megabits[1] > megabits[0] * 0.95, "{megabits:?}");
}

#[test]
fn heavy_loss_cuts_the_rate_and_light_loss_does_not() {
    let mut stage = populated(100.0, 700, 2);
    stage.add_watcher(network(60, 0, 5));
    stage.run(4000);
    assert_eq!(stage.relay(0).counters().back_offs, 0);
    let light = megabits_over(&mut stage, 1000)[0];
    stage.watchers[0].network = network(60, 0, 25);
    stage.run(3000);
    let heavy = megabits_over(&mut stage, 1000)[0];
    assert!(heavy < light / 2.0, "{heavy} after {light}");
    assert_eq!(stage.view().entities().count(), 700);
}

#[test]
fn a_longer_path_is_not_taken_for_a_queue() {
    for port in [1, 2] {
        let mut stage = populated(300.0, 1000, 1);
        stage.add_watcher(network(20, 0, 0));
        stage.run(1500);
        let before = megabits_over(&mut stage, 1000)[0];
        (stage.watchers[0].port, stage.watchers[0].network) = (port, network(120, 0, 0));
        stage.run(2000);
        let after = megabits_over(&mut stage, 1000)[0];
        assert!(
            after > before * 0.9,
            "{after} after {before}, on port {port}"
        );
    }
}
