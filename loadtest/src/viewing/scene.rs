//! Objects and effects.

use myriad_proto::{EntityId, Position, Solid};
use myriad_world_db::{Condition, Effect, Object, Request};

use super::stage::Stage;
use super::{at, network, one_cell};

pub(super) fn put(stage: &mut Stage, id: u64, x: f64, payload: &[u8]) {
    let object = Object::new(at(x, 510.0).position, Solid::sphere(0.5)).with_payload(payload);
    let (id, condition) = (EntityId(id), Condition::Always);
    let put = Request::Put {
        id,
        object,
        condition,
    };
    stage.world.router.call(stage.now, put).unwrap();
}

fn emit(stage: &mut Stage, position: Position, kind: u16, payload: Vec<u8>) {
    let effect = Effect::new(position, kind, payload);
    stage.world.router.emit(effect).unwrap();
}

#[test]
fn objects_appear_change_move_and_go_despite_loss() {
    let walker = |_, seconds: f64| Some(at(500.0 + (seconds - 12.0).max(0.0) * 100.0, 500.0));
    let mut stage = Stage::new(one_cell(), network(60, 0, 10), 1, walker);
    (100..400).for_each(|id| put(&mut stage, id, 450.0 + id as f64 / 4.0, b"closed"));
    put(&mut stage, 400, 505.0, &[7; 5000]);
    stage.run(3000);
    assert_eq!(stage.view().objects().count(), 301);
    let large = stage.view().object(EntityId(400)).unwrap().appearance;
    assert_eq!((large.solid, large.payload), (Solid::sphere(0.5), None));

    put(&mut stage, 100, 430.0, b"wide open");
    let delete = Request::Delete {
        id: EntityId(101),
        condition: Condition::Always,
    };
    stage.world.router.call(stage.now, delete).unwrap();
    stage.run(1000);
    stage.watch(8000, |stage| {
        let door = stage.view().object(EntityId(100)).unwrap();
        assert_eq!(
            (door.pose.position.x, door.appearance.payload),
            (430_000, Some(&b"wide open"[..]))
        );
        assert!(stage.view().object(EntityId(101)).is_none());
        assert_eq!(stage.view().objects().count(), 300);
    });
    stage.run(9000);
    assert_eq!(stage.view().objects().count(), 0, "they are out of range");
}

#[test]
fn a_resting_object_costs_a_viewer_about_a_byte_a_second() {
    let bytes_a_second = |objects: u64| {
        let mut stage = Stage::new(one_cell(), network(40, 0, 0), 1, |_, _| {
            Some(at(500.0, 500.0))
        });
        (0..objects).for_each(|id| put(&mut stage, 100 + id, 450.0 + id as f64 / 20.0, &[1; 20]));
        stage.run(3000);
        assert_eq!(stage.view().objects().count() as u64, objects);
        let before = stage.view().statistics().bytes_received;
        stage.run(2000);
        (stage.view().statistics().bytes_received - before) / 2
    };
    let extra = bytes_a_second(2000) - bytes_a_second(0);
    assert!(extra < 2500, "{extra} bytes a second");
}

#[test]
fn each_effect_nearby_is_shown_once_in_order_even_when_packets_are_duplicated() {
    let mut duplicating = network(40, 0, 0);
    duplicating.duplication = 0.3;
    let mut stage = Stage::new(one_cell(), duplicating, 1, |_, _| Some(at(500.0, 500.0)));
    stage.run(1000);
    let mut shown = Vec::new();
    for kind in 0..600 {
        let position = at(if kind % 3 == 0 { 900.0 } else { 520.0 }, 500.0).position;
        let payload = vec![kind as u8; 32];
        emit(&mut stage, position, kind, payload);
        // Half come singly, and the rest in one tick, which takes several chunks.
        stage.run(u64::from(kind < 300) * 3);
    }
    stage.watch(300, |stage| {
        let effects = std::iter::from_fn(|| stage.watchers[0].view.poll_effect());
        shown.extend(effects.map(|effect| effect.kind));
    });
    assert_eq!(
        shown,
        (0..600).filter(|kind| kind % 3 != 0).collect::<Vec<_>>()
    );
}

#[test]
fn objects_that_have_long_rested_stay_on_a_late_viewers_screen() {
    let mut stage = Stage::new(one_cell(), network(40, 0, 0), 2, |_, _| {
        Some(at(500.0, 500.0))
    });
    (100..200).for_each(|id| put(&mut stage, id, 330.0 + id as f64, b"wall"));
    stage.run(10_000);
    stage.add_watcher(network(40, 0, 0));
    stage.run(300);
    stage.watch(3000, |stage| {
        assert_eq!(stage.watchers[1].view.objects().count(), 100)
    });
}

#[test]
fn effects_survive_frames_that_reach_a_relay_together() {
    let mut stage = Stage::new(one_cell(), network(40, 0, 0), 1, |_, _| {
        Some(at(500.0, 500.0))
    });
    stage.run(1000);
    stage.held_frames = Some(Vec::new());
    for kind in 0..5 {
        let (position, payload) = (at(510.0, 500.0).position, Vec::new());
        emit(&mut stage, position, kind, payload);
        stage.run(20);
    }
    stage.run(40);
    for (link, message) in stage.held_frames.take().unwrap() {
        stage.hand_frame(link, &message);
    }
    stage.run(200);
    let shown = std::iter::from_fn(|| stage.watchers[0].view.poll_effect());
    assert_eq!(
        shown.map(|effect| effect.kind).collect::<Vec<_>>(),
        [0, 1, 2, 3, 4]
    );
}
