//! Timed puts in any order, whole and in shards, against straight lines between sorted waypoints.

use std::collections::BTreeMap;

use myriad_proto::*;
use myriad_world_db::*;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::cluster::{game, metres, standing};

/// By milliseconds. `None` is a delete.
type Waypoints = BTreeMap<u64, Option<Pose>>;

fn position_at(waypoints: &Waypoints, ms: u64) -> Option<Position> {
    let (start, from) = waypoints.range(..=ms).next_back()?;
    let from = (*from)?;
    Some(match waypoints.range(ms + 1..).next() {
        Some((end, Some(to))) if to.warp == from.warp => {
            let share = (ms - start) as f64 / (end - start) as f64;
            let at = (from.position.to_metres()).lerp(to.position.to_metres(), share);
            metres(at.x, at.y, at.z)
        }
        _ => from.position,
    })
}

fn check(seed: u64, side: u32) {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let grid = Grid::new([0.0; 2], 100.0, side, side).unwrap();
    let mut shards = Shards::new(grid, StoreConfig::default(), WorldTime(0)).unwrap();
    let mut all = BTreeMap::<u64, Waypoints>::new();
    let place = |rng: &mut ChaCha8Rng| {
        let [x, z] = [(); 2].map(|()| rng.random_range(-20_000..420_000));
        Position::new(x, 0, z)
    };
    for now in (1000..6000).step_by(5) {
        let (id, late) = (rng.random_range(0..10), rng.random_bool(0.4));
        let ms = now - u64::from(late) * 5 * rng.random_range(0..150);
        let (time, always) = (WorldTime::from_millis(ms), Condition::Always);
        let waypoints = all.entry(id).or_default();
        if !late && rng.random_bool(0.1) {
            if shards
                .delete_at(time, EntityId(id), always)
                .unwrap()
                .is_some()
            {
                waypoints.insert(ms, None);
            }
        } else {
            let mut object = Object::new(place(rng), Solid::sphere(3.0));
            object.pose.warp = rng.random_bool(0.1).into();
            waypoints.insert(ms, Some(object.pose));
            shards.put_at(time, EntityId(id), object, always).unwrap();
        }

        let (ms, center) = (shards.clock().0 / 1000, place(rng));
        let ms = ms.saturating_sub(rng.random_range(0..=1000));
        let query = Query::within(center, 150.0).at(WorldTime::from_millis(ms));
        let found = shards.query(&query).unwrap().into_entities().unwrap();
        let apart = |a: Position, b: Position| a.to_metres().distance(b.to_metres());
        for (id, waypoints) in &all {
            let mut places = found.iter().filter(|one| one.id.0 == *id);
            match (position_at(waypoints, ms), places.next(), places.next()) {
                (Some(at), Some(seen), None) if apart(at, seen.position) < 0.002 => {}
                (at, None, None) if at.is_none_or(|at| apart(at, center) > 149.998) => {}
                wrong => panic!("seed {seed}, {id} at {ms} ms: {wrong:?}"),
            }
        }
    }
}

#[test]
fn puts_in_any_order_make_the_same_path_in_one_cell_or_sixteen() {
    for seed in 0..4 {
        check(seed, 1);
        check(seed, 4);
    }
}

#[test]
fn a_late_put_for_a_time_that_has_left_the_history_is_refused() {
    let mut store = Store::new(StoreConfig::default(), WorldTime(0)).unwrap();
    let mut put = |ms| {
        let object = Object::new(Position::default(), Solid::sphere(1.0));
        store.put_at(
            WorldTime::from_millis(ms),
            EntityId(1),
            object,
            Condition::Always,
        )
    };
    assert!(put(5000).is_ok() && put(4000).is_ok());
    assert!(matches!(put(3999), Err(Error::OutsideHistory { .. })));
}

#[test]
fn players_are_not_answered_for_past_their_newest_frame() {
    let (mut config, ms) = (StoreConfig::default(), WorldTime::from_millis);
    config.game = game();
    let mut store = Store::new(config, WorldTime(0)).unwrap();
    for at in [100, 107] {
        let pose = standing(metres(at as f64, 0.0, 0.0));
        store.publish(EntityId(1), ms(at), pose, &[0]).unwrap();
    }
    store.advance(ms(107));
    let asked = store.query(&Query::from(Question::Entity(EntityId(1))).at(ms(105)));
    assert!(matches!(asked, Err(Error::OutsideHistory { newest, .. }) if newest == ms(100)));
}
