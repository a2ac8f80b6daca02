//! Trees, sites, and moving from one relay or address to another.

use std::time::Duration;

use myriad_client::view::Tier;
use myriad_proto::packet::Rejection;
use myriad_proto::snapshot::ViewSettings;
use myriad_proto::{CellId, EntityId, Pose, ServerId};

use super::stage::{SOURCE, Stage, watcher_address};
use super::{at, network, one_cell, tiling};

/// Everyone runs along +X, side by side.
fn running(id: u64, seconds: f64) -> Option<Pose> {
    Some(at(100.0 + seconds * 9.0, 100.0 + id as f64))
}

/// Runs until the first watcher's view is current again, and returns how long that took.
fn recovery(stage: &mut Stage) -> Duration {
    let (began, mut last_stale) = (stage.now, stage.now);
    stage.watch(4000, |stage| {
        if stage.age() > Duration::from_millis(150) {
            last_stale = stage.now;
        }
    });
    last_stale.since(began)
}

#[test]
fn a_world_servers_output_does_not_grow_with_viewers_or_with_child_relays() {
    let output = |children: usize, watchers: usize| {
        let script = |id, seconds| running(id % 5, seconds);
        let mut stage = Stage::bare(one_cell(), 40, script);
        stage.add_relay(0, 0, None);
        (0..children).for_each(|_| stage.add_relay(0, 0, Some(0)));
        (0..watchers).for_each(|_| stage.add_watcher(network(40, 0, 0)));
        stage.run(1000);
        let before = stage.world.server.feed().counters().bytes_sent;
        stage.run(1000);
        for watcher in &stage.watchers {
            assert_eq!(watcher.view.get(EntityId(39)).unwrap().tier, Tier::Near);
        }
        assert!((0..=children).all(|index| stage.relay(index).viewers() > 0));
        (stage.world.server.feed().counters().bytes_sent - before) as f64
    };
    let (few, many) = (output(0, 5), output(3, 40));
    assert!((many / few - 1.0).abs() < 0.02, "{few} and {many} bytes");
}

#[test]
fn a_traveller_changes_relay_without_a_gap_and_leaves_the_old_one() {
    let mut stage = Stage::new(
        tiling(120.0, [2, 1], ViewSettings::default()),
        network(80, 0, 0),
        2,
        running,
    );
    stage.add_relay(0, 0, None);
    stage.run(1500);
    assert_eq!(stage.view().statistics().relay, Some(ServerId(0)));
    stage.watch(9000, |stage| {
        let moment = stage.view().get(EntityId(1)).unwrap().moment;
        assert_eq!(moment, stage.view().moment());
    });
    assert_eq!(stage.view().statistics().relay, Some(ServerId(1)));
    assert_eq!([0, 1].map(|index| stage.relay(index).viewers()), [0, 1]);
    stage.run(4000);
    assert_eq!(stage.relay(0).tiles(), 0);
}

#[test]
fn a_client_picks_the_nearest_site_and_is_on_another_relay_within_two_seconds_of_a_death() {
    let mut stage = Stage::bare(one_cell(), 2, running);
    for (site, distance_ms) in (0..).zip([15, 60, 70, 80, 0]) {
        stage.add_relay(site, distance_ms, None);
    }
    stage.add_watcher(network(60, 0, 5));
    stage.run(4000);
    assert_eq!(stage.view().statistics().relay, Some(ServerId(4)));
    stage.posts[4].relay = None;
    let took = recovery(&mut stage);
    assert!((500..2000).contains(&took.as_millis()), "{took:?}");
    assert_eq!(stage.view().statistics().relay, Some(ServerId(0)));
}

#[test]
fn a_client_rejoins_its_only_relay_after_a_restart() {
    let mut stage = Stage::new(one_cell(), network(60, 0, 0), 2, running);
    stage.run(1500);
    stage.boot(0);
    assert!(recovery(&mut stage) < Duration::from_secs(2));
    assert_eq!(stage.view().statistics().connections, 2);
}

#[test]
fn a_client_leaves_a_relay_whose_parent_has_died() {
    let mut stage = Stage::bare(one_cell(), 2, running);
    stage.add_relay(2, 40, None);
    stage.add_relay(0, 0, Some(0));
    stage.add_relay(1, 10, None);
    stage.add_watcher(network(40, 0, 0));
    stage.run(2000);
    assert_eq!(stage.view().statistics().relay, Some(ServerId(1)));
    stage.posts[0].relay = None;
    assert!(recovery(&mut stage) < Duration::from_millis(3800));
    assert_eq!(stage.view().statistics().relay, Some(ServerId(2)));
}

#[test]
fn a_relay_follows_a_new_port_within_a_second_but_not_a_replay() {
    let mut stage = Stage::new(one_cell(), network(100, 0, 0), 2, running);
    stage.run(1500);
    let captured = stage.watchers[0].last_sent.clone();
    stage.run(200);
    stage.inject(0, watcher_address(77, 1), captured);
    assert_eq!(recovery(&mut stage), Duration::ZERO);
    let counters = *stage.relay(0).counters();
    assert_eq!(
        (
            counters.rejected[Rejection::Replayed as usize],
            counters.address_changes
        ),
        (1, 0)
    );

    stage.watchers[0].port = 2;
    assert!(recovery(&mut stage) < Duration::from_millis(500));
    let counters = *stage.relay(0).counters();
    assert_eq!(
        (
            counters.admitted,
            counters.address_changes,
            counters.back_offs
        ),
        (1, 1, 0)
    );
}

#[test]
fn a_view_that_is_turned_off_leaves_its_relay_at_once() {
    let mut stage = Stage::new(one_cell(), network(40, 0, 0), 2, running);
    for enabled in [true, false, true] {
        stage.watchers[0].view.set_enabled(enabled);
        stage.run(500);
        assert_eq!(stage.relay(0).viewers(), usize::from(enabled));
    }
}

#[test]
fn a_client_leaves_a_relay_that_has_lost_only_the_clients_own_cell() {
    let tiling = tiling(400.0, [2, 1], ViewSettings::default());
    let mut stage = Stage::new(tiling, network(40, 0, 5), 2, running);
    stage.add_relay(0, 0, None);
    stage.run(4000);
    assert_eq!(stage.view().statistics().relay, Some(ServerId(0)));
    stage.relay(0).disconnect_source(SOURCE);
    stage.relay(0).connect_source(SOURCE, [CellId(1)]);
    stage.run(4500);
    assert_eq!(stage.view().get(EntityId(1)).unwrap().tier, Tier::Near);
    assert_eq!(stage.view().statistics().relay, Some(ServerId(1)));
}
