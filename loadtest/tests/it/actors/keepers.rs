//! One keeper for each cell, whatever breaks, and the guard that it keeps.

use std::collections::{BTreeMap, BTreeSet};

use myriad_game::proto::Grid;

use super::*;

/// Keepers start once a lease that an earlier owner may have given is over.
const START_UP: Duration = Duration::from_millis(3700);

/// Six cells on two world servers, and three player servers.
fn fleet(game: Range) -> (Sandbox<Range>, Notes) {
    let grid = Grid::new([-75.0, -50.0], 50.0, 3, 2).unwrap();
    let mut options = Options::new(Options::flat().level, grid);
    options.player_servers = 3;
    let has_keepers = true;
    let (mut sandbox, notes) = start(
        Range {
            has_keepers,
            ..game
        },
        &options,
    );
    sandbox.run(START_UP);
    (sandbox, notes)
}

/// For each cell, its keepers in order: the number that each drew, and the time of its last write.
/// No keeper may write after its successor has.
fn reigns(notes: &Notes) -> BTreeMap<CellId, Vec<(u64, WorldTime)>> {
    let mut reigns = BTreeMap::<_, Vec<(u64, WorldTime)>>::new();
    for note in notes.find(Some) {
        if let Note::Kept(cell, number, time) = note {
            let earlier = reigns.entry(cell).or_default();
            earlier.pop_if(|last| last.0 == number);
            assert!(earlier.iter().all(|one| one.0 != number), "{cell} had two");
            earlier.push((number, time));
        }
    }
    reigns
}

/// Runs on, and checks every 10 ms that no cell has two guards.
fn watch(sandbox: &mut Sandbox<Range>, duration: Duration) {
    let end = sandbox.now() + duration;
    while sandbox.now() < end {
        let everyone = Query::within(Position::default(), 500.0).players_only();
        // A dead world server answers nothing.
        if let Ok(found) = sandbox.call(everyone) {
            let found = found.into_entities().unwrap();
            let posts = found.iter().map(|one| (one.position.x, one.position.z > 0));
            assert_eq!(BTreeSet::from_iter(posts).len(), found.len(), "{found:?}");
        }
        sandbox.run(Duration::from_millis(10));
    }
}

/// Checks that each cell has one keeper at work and one guard. Returns how often one was replaced.
#[track_caller]
fn replacements(sandbox: &mut Sandbox<Range>, notes: &Notes) -> usize {
    let reigns = reigns(notes);
    assert_eq!((reigns.len(), actors(sandbox).len()), (6, 6));
    for (&cell, keepers) in &reigns {
        let (number, time) = *keepers.last().unwrap();
        assert!(sandbox.now().since(time) < SECOND / 5, "{cell} has none");
        assert_eq!(payload(sandbox, signpost(cell)), number.to_le_bytes());
    }
    reigns.values().map(|keepers| keepers.len() - 1).sum()
}

#[test]
fn with_no_player_online_each_cell_has_one_keeper_and_each_server_its_share() {
    let (mut sandbox, notes) = fleet(Range::default());
    watch(&mut sandbox, SECOND * 7);
    assert_eq!(replacements(&mut sandbox, &notes), 0);
    for number in 0..3 {
        assert_eq!(sandbox.cells_kept_by(Server::Player(number)).len(), 2);
    }
}

#[test]
fn a_killed_hosts_keepers_start_elsewhere() {
    let (mut sandbox, notes) = fleet(Range::default());
    sandbox.kill(Server::Player(0));
    assert_eq!(sandbox.cells_kept_by(Server::Player(0)), []);
    watch(&mut sandbox, START_UP);
    assert_eq!(replacements(&mut sandbox, &notes), 2);
}

#[test]
fn a_host_that_wakes_after_its_lease_writes_nothing_and_one_that_wakes_within_it_goes_on() {
    for (frozen_ms, replaced) in [(1500, 0), (2900, 2), (4500, 2)] {
        let (mut sandbox, notes) = fleet(Range::default());
        let cell = sandbox.cells_kept_by(Server::Player(1))[0];
        let (old, frozen) = (
            payload(&mut sandbox, signpost(cell)),
            Duration::from_millis(frozen_ms),
        );
        sandbox.pause(Server::Player(1), frozen);
        watch(&mut sandbox, frozen - SECOND / 10);
        // Only the woken keeper could put its own number back.
        put(
            &mut sandbox,
            signpost(cell),
            Object::new(metres(0.0, 50.0, 0.0), Solid::sphere(0.1)),
        );
        let (end, mut has_written) = (sandbox.now() + SECOND * 3 / 2, false);
        while sandbox.now() < end {
            has_written |= payload(&mut sandbox, signpost(cell)) == old;
        }
        assert_eq!(has_written, replaced == 0, "after {frozen_ms} ms");
        watch(&mut sandbox, SECOND);
        assert_eq!(replacements(&mut sandbox, &notes), replaced);
    }
}

#[test]
fn a_drain_hands_keepers_over_without_waiting_for_their_leases() {
    let (mut sandbox, notes) = fleet(Range::default());
    let began = sandbox.now();
    sandbox.drain(Server::Player(2));
    watch(&mut sandbox, SECOND / 10);
    assert!(sandbox.now().since(began) < SECOND / 3);
    assert_eq!(replacements(&mut sandbox, &notes), 2);
}

#[test]
fn keepers_outlive_a_world_server_that_is_soon_replaced() {
    let (mut sandbox, notes) = fleet(Range::default());
    sandbox.restart(Server::World(0));
    watch(&mut sandbox, START_UP);
    assert_eq!(replacements(&mut sandbox, &notes), 0);
    sandbox.kill(Server::World(1));
    sandbox.run(SECOND);
    sandbox.fail_over(Server::World(1), Server::World(0));
    watch(&mut sandbox, START_UP);
    assert_eq!(replacements(&mut sandbox, &notes), 0);
}

#[test]
fn the_cells_of_a_world_server_that_is_long_gone_get_one_new_keeper_each() {
    for is_frozen in [false, true] {
        let (mut sandbox, notes) = fleet(Range::default());
        match is_frozen {
            true => sandbox.pause(Server::World(1), SECOND * 6),
            false => sandbox.kill(Server::World(1)),
        }
        sandbox.run(SECOND * 4);
        sandbox.fail_over(Server::World(1), Server::World(0));
        watch(&mut sandbox, START_UP);
        assert_eq!(replacements(&mut sandbox, &notes), 3);
    }
}

#[test]
fn a_keeper_that_panics_starts_again_and_its_guard_is_not_doubled() {
    let (mut sandbox, notes) = fleet(Range {
        keepers_panic_after: Some(SECOND * 2),
        ..Range::default()
    });
    watch(&mut sandbox, SECOND * 3 + SECOND / 2);
    assert_eq!(replacements(&mut sandbox, &notes), 6);
}

/// The two flat cells, whose guards pace along X = ±50, once they have started.
fn guarded(round_trip: Duration) -> (Sandbox<Range>, Notes) {
    let mut options = Options::flat();
    options.round_trip = round_trip;
    let game = Range {
        has_keepers: true,
        ..Range::default()
    };
    let (mut sandbox, notes) = start(game, &options);
    sandbox.run(START_UP);
    (sandbox, notes)
}

#[test]
fn a_running_guard_is_hit_where_a_lagging_screen_shows_it_and_dies_and_is_replaced() {
    let (mut sandbox, notes) = guarded(Duration::from_millis(150));
    join_at(&mut sandbox, ANN, metres(35.0, 0.0, 0.0));
    sandbox.run(SECOND);
    let is_near = |seen: &myriad_client::view::Entity<'_>| seen.pose.position.x == 50_000;
    let guard = sandbox.view(ANN).entities().find(is_near).unwrap().id;
    let hits = || {
        notes
            .find(|note| (note == Note::GuardHit(ANN)).then_some(()))
            .len()
    };
    // It runs a metre in the time that the screen lags, and is 0.6 m wide.
    let volley = |sandbox: &mut Sandbox<Range>, shots: usize, beside: f32| {
        let mut frames = 0..shots * 10;
        sandbox.script(ANN, move |client| {
            let (Some(0), Some(seen)) = (
                frames.next().map(|n| n % 10),
                client.view().unwrap().get(guard),
            ) else {
                return Input::default();
            };
            let across = seen
                .pose
                .position
                .relative_to(client.state().position)
                .cross(Vec3::Y);
            let at = (seen.pose.position).offset(CHEST + across.normalize() * beside);
            Input { order: SHOOT, at }
        });
        sandbox.run(SECOND * shots as u32 / 10 + SECOND / 2);
    };
    volley(&mut sandbox, 10, 0.32);
    volley(&mut sandbox, 10, -0.32);
    assert_eq!(hits(), 0);
    volley(&mut sandbox, 10, 0.28);
    volley(&mut sandbox, 9, -0.28);
    assert_eq!(hits(), 19);
    let shown = sandbox.view(ANN).get(guard).unwrap().fields::<Shallow>();
    assert_eq!(shown.unwrap().health, GUARD_HEALTH - 190);

    volley(&mut sandbox, 1, 0.0);
    sandbox.run(SECOND);
    let loot = notes.find(|note| match note {
        Note::GuardDied(loot) => Some(loot),
        _ => None,
    });
    assert!(loot.len() == 1 && sandbox.view(ANN).object(loot[0]).is_some());
    let guards = actors(&mut sandbox);
    assert!(guards.len() == 2 && !guards.contains(&guard));
}

#[test]
fn a_guard_shoots_a_player_who_comes_near_and_takes_the_credit_itself() {
    let (mut sandbox, _) = guarded(Duration::from_millis(20));
    join_at(&mut sandbox, ANN, metres(-48.5, 0.0, 0.0));
    sandbox.run_until(SECOND * 8, |sandbox| sandbox.state(ANN).unwrap().wounds > 0);
    let ann = sandbox.state(ANN).unwrap();
    assert!(actors(&mut sandbox).contains(&ann.source) && ann.credit == ann.source);
}
