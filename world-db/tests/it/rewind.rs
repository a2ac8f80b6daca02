//! Looking back: blends, teleports, gaps and the ends of the history.

use myriad_proto::glam::Vec3;
use myriad_proto::*;
use myriad_world_db::*;

use crate::cluster::{Cluster, START, game, metres, millis, standing};

const ID: EntityId = EntityId(1);

fn store() -> Store {
    let mut config = StoreConfig::default();
    config.game = game();
    Store::new(config, WorldTime(0)).unwrap()
}

fn at(ms: u64) -> WorldTime {
    WorldTime::from_millis(ms)
}

/// Along +Z, at waist height.
fn shot(x: f64) -> Query {
    Query::raycast(Ray::new(metres(x, 1.0, -50.0), Vec3::Z, 100.0).unwrap())
}

fn x_at(store: &Store, ms: u64) -> Option<i32> {
    let entity = store.query(&Query::from(Question::Entity(ID)).at(at(ms)));
    Some(entity.unwrap().into_entity().unwrap()?.pose.position.x)
}

#[test]
fn a_graze_of_a_fast_strafer_is_never_one_tick_off_even_across_a_border() {
    let (mut cluster, mut presence) = (Cluster::of_four(), Presence::new(ID, Epoch(1)));
    let x_at = |ms: f64| -6.0 + 0.02 * ms;
    for ms in (0..700).step_by(7) {
        cluster.publish(
            1,
            &mut presence,
            standing(metres(x_at(ms.into()), 0.0, 0.0)),
        );
        cluster.run(millis(7));
    }
    let first = TickRate::default().tick_at(START).0;
    for (from, to, fraction) in [
        (29, 30, 1000),
        (30, 31, 3000),
        (20, 52, 2048),
        (33, 36, 6000),
    ] {
        let moment = Moment {
            from: Tick(first + from),
            to: Tick(first + to),
            fraction: Fraction(fraction),
        };
        let center = x_at(10.0 * (from as f64 + (to - from) as f64 * f64::from(fraction) / 4096.0));
        for (offset, hits) in [(-0.32, false), (-0.28, true), (0.28, true), (0.32, false)] {
            let hit = cluster
                .call(shot(center + offset).at(moment))
                .unwrap()
                .into_hit();
            assert_eq!(hit.unwrap().is_some(), hits, "{moment:?} at {offset} m");
        }
    }
}

#[test]
fn the_midpoint_of_a_teleport_is_a_miss() {
    let mut store = store();
    let far = Pose {
        warp: 1,
        ..standing(metres(20.0, 0.0, 0.0))
    };
    store
        .publish(ID, at(100), standing(metres(0.0, 0.0, 0.0)), &[1])
        .unwrap();
    store.publish(ID, at(110), far, &[1]).unwrap();
    store.advance(at(110));
    let hits = |x, ms| store.query(&shot(x).at(at(ms))) != Ok(Answer::Hit(None));
    assert_eq!(
        [hits(0.0, 105), hits(10.0, 105), hits(20.0, 105)],
        [true, false, false]
    );
    assert_eq!([hits(0.0, 110), hits(20.0, 110)], [false, true]);
}

#[test]
fn a_rocket_is_hit_between_its_frames() {
    let mut store = store();
    for (ms, x) in [(100, 0.0), (110, 30.0)] {
        store
            .publish(ID, at(ms), standing(metres(x, 0.0, 0.0)), &[1])
            .unwrap();
    }
    store.advance(at(110));
    let hit = store
        .query(&shot(15.0).at(at(105)))
        .unwrap()
        .into_hit()
        .unwrap()
        .unwrap();
    assert!((hit.distance - 49.7).abs() < 1e-3);
    assert_eq!(hit.hitbox_name(&game().rig), Some("body"));
}

#[test]
fn a_moment_an_hour_away_is_refused_at_once_and_a_near_one_is_waited_for() {
    let mut cluster = Cluster::of_four();
    cluster.run(millis(1500));
    let (now, hour) = (cluster.now, millis(3_600_000));
    for time in [
        now + hour,
        now - hour,
        now - millis(1100),
        WorldTime(u64::MAX),
    ] {
        let result = cluster.call(shot(0.0).at(time));
        assert!(matches!(result, Err(Error::OutsideHistory { asked, .. }) if asked == time));
    }
    assert!(cluster.now < now + millis(10));
    assert_eq!(
        cluster.call(shot(0.0).at(cluster.now)),
        Ok(Answer::Hit(None))
    );
}

#[test]
fn a_gap_is_bridged_briefly_and_a_closed_frame_never_changes() {
    let mut store = store();
    for ms in [90, 100] {
        store
            .publish(
                ID,
                at(ms),
                standing(Position::new(ms as i32 * 10, 0, 0)),
                &[1],
            )
            .unwrap();
    }
    store.advance(at(700));
    let track = |store: &Store| [80, 120, 300, 700].map(|ms| x_at(store, ms));
    assert_eq!(track(&store), [None, Some(1200), Some(1500), Some(1000)]);

    store
        .publish(ID, at(120), standing(Position::new(-5000, 0, 0)), &[1])
        .unwrap();
    assert_eq!(track(&store), [None, Some(1200), Some(1500), Some(1000)]);
    store.advance(at(2200));
    assert_eq!(
        [x_at(&store, 2100), x_at(&store, 2200)],
        [Some(-5000), None]
    );
}

#[test]
fn a_player_that_sends_ten_states_a_second_moves_in_every_frame() {
    let (mut cluster, mut presence) = (Cluster::of_four(), Presence::new(ID, Epoch(1)));
    for step in 0..10 {
        cluster.publish(
            0,
            &mut presence,
            standing(Position::new(step * 500 - 2500, 0, 0)),
        );
        cluster.run(millis(100));
    }
    let xs: Vec<i32> = cluster
        .published
        .values()
        .skip(15)
        .map(|frame| frame[0].1.position.x)
        .collect();
    assert!(
        xs.len() > 70 && xs.windows(2).all(|pair| pair[1] - pair[0] == 50),
        "{xs:?}"
    );
}

#[test]
fn a_slot_that_is_reused_does_not_rename_the_past() {
    let mut store = store();
    for id in 0..400 {
        store
            .publish(
                EntityId(id),
                at(id * 10),
                standing(metres(0.0, 0.0, 0.0)),
                &[1],
            )
            .unwrap();
        store.advance(at(id * 10));
        store.withdraw(EntityId(id));
        let oldest = id.saturating_sub(100);
        let hit = store
            .query(&shot(0.0).at(at(oldest * 10)))
            .unwrap()
            .into_hit();
        assert_eq!(hit.unwrap().unwrap().id, EntityId(oldest));
    }
    assert!(
        store.history_bytes() < 110 * 130 * 32,
        "{}",
        store.history_bytes()
    );
}
