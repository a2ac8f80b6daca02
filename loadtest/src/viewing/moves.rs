//! Cells that move to another world server, and viewers that move to another player server.

use std::time::Duration;

use myriad_client::view::{Tier, View};
use myriad_proto::fields::Fields;
use myriad_proto::packet::Secret;
use myriad_proto::snapshot::link::LinkId;
use myriad_proto::ticket::Holder;
use myriad_proto::{EntityId, Epoch, Pose, ServerId};

use super::scene::put;
use super::stage::{SOURCE, Stage};
use super::{at, network, one_cell};
use crate::puppets::{Puppets, Shallow};

const PUPPETS: usize = 60;

/// A crowd of several lanes beside the viewer, and a line that runs through every tier.
fn walking(id: u64, seconds: f64) -> Option<Pose> {
    let away = id.saturating_sub(40) as f64 * 20.0;
    Some(at(500.0 + seconds + away, 500.0 + (id % 40) as f64 / 10.0))
}

fn assert_all_drawn_in_place(stage: &Stage, puppets: u64) {
    for id in 0..puppets {
        let drawn = stage.view().get(EntityId(id)).expect("it is in view");
        let truth = stage.truth(id, drawn.moment.time(stage.tiling.rate()));
        let error = drawn.pose.position.relative_to(truth.unwrap().position);
        assert!(error.length() < 0.6, "{id} is off by {error}");
    }
}

#[test]
fn a_cell_moves_to_another_world_server_with_no_gap_ghost_or_word_from_its_old_owner() {
    // The second relay is the first one's child, and serves the viewer.
    let mut stage = Stage::bare(one_cell(), PUPPETS, walking);
    stage.add_relay(1, 50, None);
    stage.add_relay(0, 0, Some(0));
    stage.add_watcher(network(40, 0, 0));
    put(&mut stage, 100, 510.0, b"only the old owner has it");
    stage.run(2500);
    assert_eq!(stage.view().statistics().relay, Some(ServerId(1)));
    assert_eq!(stage.view().objects().count(), 1);
    stage.held_frames = Some(Vec::new());
    stage.run(10);
    let (_, old_frame) = stage.held_frames.take().unwrap().remove(0);

    let cells = || one_cell().grid().cells().collect::<Vec<_>>();
    stage.world = Puppets::owning(stage.now, &stage.tiling, PUPPETS - 1, Epoch(2));
    stage.relay(0).disconnect_source(SOURCE);
    stage.run(100);
    stage.relay(0).connect_source(SOURCE, cells());
    put(&mut stage, 101, 560.0, b"only the new owner has it");
    stage.watch(400, |stage| assert_all_drawn_in_place(stage, 59));
    let objects: Vec<_> = stage.view().objects().map(|object| object.id).collect();
    assert_eq!(objects, [EntityId(101)]);
    stage.watch(2000, |stage| assert_all_drawn_in_place(stage, 59));
    assert_eq!(stage.view().entities().count(), 59);
    assert_eq!(stage.view().statistics().repairs, 0);

    let (now, relay) = (stage.now, stage.relay(0));
    relay.connect_source(LinkId(7), cells());
    relay.handle_frame(now, LinkId(7), &old_frame).unwrap();
    assert_eq!(relay.counters().stale_frames, 1);
}

#[test]
fn a_relay_that_turns_to_an_owner_already_serving_others_needs_no_repairs() {
    let mut stage = Stage::new(one_cell(), network(40, 0, 0), PUPPETS, walking);
    stage.run(2000);
    let tiling = stage.tiling;
    stage.relay(0).disconnect_source(SOURCE);
    stage.world = Puppets::owning(stage.now, &tiling, PUPPETS, Epoch(2));
    // This subscribes as the relay's own link, whose frames are thrown away meanwhile.
    stage.world.want_everything(&tiling);
    stage.held_frames = Some(Vec::new());
    stage.run(330);
    stage.held_frames = None;
    stage.relay(0).connect_source(SOURCE, tiling.grid().cells());
    let (_, subscriptions) = stage.relay(0).poll_subscriptions().unwrap();
    let feed = stage.world.server.feed();
    feed.handle_message(LinkId(1), &subscriptions).unwrap();
    feed.close_link(LinkId(0));
    feed.handle_message(LinkId(0), &subscriptions).unwrap();
    feed.close_link(LinkId(1));
    stage.run(100);
    stage.watch(1500, |stage| assert_all_drawn_in_place(stage, 60));
    assert_eq!(stage.view().statistics().repairs, 0);
}

#[test]
fn a_view_carries_on_under_another_player_server_whose_clock_is_behind() {
    let jumper =
        |id, seconds: f64| walking(id, seconds + f64::from(id < 2 && seconds > 2.0) * 300.0);
    let mut stage = Stage::new(one_cell(), network(40, 0, 0), 2, jumper);
    stage.run(1500);
    let watcher = &mut stage.watchers[0];
    let mut view = View::new(stage.tiling, Shallow::schema().unwrap(), Secret([1; 32]));
    assert!(view.take_over(&mut watcher.view));
    (watcher.view, watcher.holder) = (view, Holder::default());
    (watcher.epoch, watcher.issuer_lag) = (Epoch(2), Duration::from_secs(2));
    stage.watch(400, |stage| assert_all_drawn_in_place(stage, 2));
    stage.run(500);
    let drawn = stage.view().get(EntityId(1)).unwrap();
    assert!(drawn.tier == Tier::Near && drawn.pose.position.x > 800_000);
    assert_eq!(stage.view().statistics().connections, 1);
}
