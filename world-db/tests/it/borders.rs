//! Players on borders and corners, and cells that fail or move.

use myriad_proto::*;
use myriad_world_db::*;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::cluster::{Cluster, metres, millis, standing};

const ID: EntityId = EntityId(1);

fn everywhere() -> Query {
    Query::within(Position::default(), 500.0)
}

/// Plays `path` for two seconds, with the four cells' batches delayed unequally.
fn always_exactly_once(latencies_ms: [u64; 4], path: impl Fn(f64) -> Pose) {
    let (mut cluster, mut presence) = (Cluster::of_four(), Presence::new(ID, Epoch(1)));
    for (node, latency) in latencies_ms.into_iter().enumerate() {
        cluster.wire(1, node).latency = millis(latency);
    }
    let watching = cluster.routers[0]
        .subscribe(everywhere(), millis(0))
        .unwrap();
    let (mut calls, mut changes) = (Vec::new(), Vec::new());
    for step in 0..400 {
        cluster.publish(1, &mut presence, path(f64::from(step) * 0.005));
        cluster.run(millis(5));
        calls.extend((step > 20).then(|| cluster.start(0, everywhere())));
        changes.extend(cluster.routers[0].poll_changes(watching));
    }
    assert!(cluster.routers[1].counters().handovers >= 8);
    let counts: Vec<usize> = cluster.published.values().skip(10).map(Vec::len).collect();
    assert_eq!(counts, vec![1; counts.len()]);
    for call in calls {
        assert_eq!(
            cluster.wait(call).unwrap().into_entities().unwrap().len(),
            1
        );
    }
    assert!(
        matches!(&changes[..], [Ok(only)] if only.entered[0].id == ID),
        "{changes:?}"
    );
}

#[test]
fn running_along_a_border_never_doubles_or_drops_a_player() {
    always_exactly_once([0, 30, 0, 0], |t| {
        standing(metres(0.05 * (t * 90.0).sin(), 0.0, 8.0 * t - 50.0))
    });
}

#[test]
fn circling_a_corner_never_doubles_or_drops_a_player() {
    always_exactly_once([0, 20, 5, 22], |t| {
        standing(metres((t * 12.0).cos(), 0.0, (t * 12.0).sin()))
    });
}

#[test]
fn teleporting_between_servers_never_doubles_or_drops_a_player() {
    always_exactly_once([0, 5, 2, 4], |t| {
        let warp = (t * 23.0) as u8;
        let side = |bit: u8| if warp & bit == 0 { -70.0 } else { 70.0 };
        Pose {
            warp,
            ..standing(metres(side(1), 0.0, side(2)))
        }
    });
}

#[test]
fn cut_and_stalled_links_may_hide_a_player_but_never_double_it() {
    (3..6).for_each(play_with_faults);
}

fn play_with_faults(seed: u64) {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let (mut cluster, mut presence) = (
        Cluster::new(Cluster::of_four().grid, 3),
        Presence::new(ID, Epoch(1)),
    );
    let mut pose = Pose::default();
    for step in 0..20_300 {
        let node = rng.random_range(0..3);
        match if step < 20_000 {
            rng.random_range(0..400)
        } else {
            2
        } {
            0 => cluster.cut(1, node),
            1 => cluster.wire(1, node).latency = millis(rng.random_range(0..3000)),
            2..8 if step < 20_050 => cluster.connect(1, node),
            8 => presence.set_epoch(Epoch(step + 1)),
            9 => cluster.wire(1, node).deaf = true,
            10..16 => {
                let mut side = || [-70.0, 0.0, 70.0][rng.random_range(0..3)];
                (pose.position, pose.warp) =
                    (metres(side(), 0.0, side()), pose.warp.wrapping_add(1));
            }
            _ => {
                pose.position.x += rng.random_range(-90..=90) - pose.position.x.signum() * 20;
                pose.position.z += rng.random_range(-90..=90) - pose.position.z.signum() * 20;
            }
        }
        cluster.publish(1, &mut presence, pose);
        cluster.run(millis(10));
    }
    let frames = |count| {
        cluster
            .published
            .values()
            .filter(|frame| frame.len() == count)
            .count()
    };
    let doubled = cluster.published.iter().find(|(_, frame)| frame.len() > 1);
    assert_eq!(doubled, None, "seed {seed}");
    assert!(
        frames(1) > 5000 && cluster.routers[1].counters().handovers > 300,
        "{}",
        frames(1)
    );
    assert_eq!(cluster.ids(everywhere()), [1]);
}

#[test]
fn a_player_that_leaves_a_dead_cell_appears_once_that_cells_lease_is_over() {
    let (mut cluster, mut presence) = (Cluster::of_four(), Presence::new(ID, Epoch(1)));
    for step in 0..250 {
        if step == 20 {
            cluster.wire(1, 0).latency = millis(60_000);
        }
        cluster.publish(
            1,
            &mut presence,
            standing(metres(if step < 20 { -70.0 } else { 70.0 }, 0.0, -70.0)),
        );
        cluster.run(millis(10));
    }
    let frames: Vec<_> = cluster.published.values().skip(2).collect();
    assert!(frames.iter().all(|frame| frame.len() <= 1));
    assert!(
        frames[225..]
            .iter()
            .all(|frame| frame[0].1.position.x == 70_000)
    );
}

#[test]
fn a_cell_that_does_not_answer_is_an_error_and_one_that_returns_in_time_is_not() {
    let mut cluster = Cluster::of_four();
    cluster.cut(0, 3);
    assert_eq!(
        cluster.call(everywhere()),
        Err(Error::Unavailable(CellId(3)))
    );
    assert_eq!(
        cluster.ids(Query::within(metres(-70.0, 0.0, -70.0), 5.0)),
        [0u64; 0]
    );

    let call = cluster.start(0, everywhere());
    cluster.run(millis(500));
    cluster.connect(0, 3);
    assert_eq!(cluster.wait(call), Ok(Answer::Entities(Vec::new())));
}

#[test]
fn a_player_follows_its_cell_to_a_new_owner_that_is_told_late() {
    let (mut cluster, mut presence) = (Cluster::of_four(), Presence::new(ID, Epoch(1)));
    let mut play = |cluster: &mut Cluster| {
        for _ in 0..25 {
            cluster.publish(0, &mut presence, standing(metres(-70.0, 0.0, -70.0)));
            cluster.run(millis(10));
        }
    };
    play(&mut cluster);
    cluster.routers[0].set_owner(CellId(0), ServerId(2), Epoch(2));
    cluster.routers[0].set_owner(CellId(0), ServerId(0), Epoch(1));
    play(&mut cluster);
    cluster.nodes[2]
        .assign(cluster.now, CellId(0), Epoch(2))
        .unwrap();
    play(&mut cluster);
    assert_eq!(cluster.ids(everywhere()), [1]);
    assert_eq!(
        [0, 2].map(|node| cluster.nodes[node].load().players),
        [0, 1]
    );
    assert!(
        cluster.nodes[2]
            .assign(cluster.now, CellId(0), Epoch(1))
            .is_err()
    );
}

#[test]
fn a_player_survives_a_reconnect_and_a_lower_epoch_cannot_move_it() {
    let mut cluster = Cluster::of_four();
    let [mut old, mut new] = [1, 2].map(|epoch| Presence::new(ID, Epoch(epoch)));
    for step in 0..90 {
        match step {
            20 => cluster.cut(0, 0),
            30 => cluster.connect(0, 0),
            70 => cluster.connect(0, 0),
            _ => {}
        }
        cluster.publish(0, &mut old, standing(metres(-70.0, 0.0, -70.0)));
        if step >= 50 {
            cluster.publish(1, &mut new, standing(metres(-60.0, 0.0, -60.0)));
        }
        cluster.run(millis(10));
    }
    cluster.routers[0].withdraw(cluster.now, old);
    cluster.run(millis(100));
    assert!(
        cluster
            .published
            .values()
            .skip(2)
            .all(|frame| frame.len() == 1)
    );
    assert_eq!(
        cluster.ids(Query::within(metres(-60.0, 0.0, -60.0), 1.0)),
        [1]
    );

    cluster.cut(1, 0);
    cluster.run(millis(600));
    assert_eq!(cluster.ids(everywhere()), [0u64; 0]);
}

#[test]
fn an_effect_is_shown_once_by_the_cell_that_it_is_in() {
    let mut cluster = Cluster::of_four();
    let effect = Effect::new(metres(1.0, 0.0, -1.0), 3, [9; 32]);
    cluster.routers[0].emit(effect.clone()).unwrap();
    cluster.run(millis(50));
    assert_eq!(cluster.effects, [(CellId(1), effect)]);
}
