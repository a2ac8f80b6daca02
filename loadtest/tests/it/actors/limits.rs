//! Too many actors, actors that panic or stay, and an object that many change at once.

use myriad_game::world_db::Error;

use super::*;

fn pair() -> (Sandbox<Range>, Notes) {
    let (mut sandbox, notes) = start(Range::default(), &Options::flat());
    join_at(&mut sandbox, ANN, metres(5.0, 0.0, 0.0));
    join_at(&mut sandbox, BOB, metres(-5.0, 0.0, 5.0));
    (sandbox, notes)
}

#[test]
fn a_worker_refuses_an_actor_past_its_limit() {
    let (mut sandbox, notes) = pair();
    sandbox.send(ANN, [FLOOD]);
    sandbox.run(SECOND / 20);
    let refusal = Note::Refused(4096, ActionError::TooManyActors(4096));
    assert_eq!(notes.find(Some), [refusal]);
    assert_eq!(actors(&mut sandbox), []);
}

#[test]
fn a_panic_ends_only_its_own_actor_and_a_drain_waits_ten_seconds_for_one_that_stays() {
    let (mut sandbox, notes) = pair();
    sandbox.send(ANN, [PRANKS]);
    sandbox.run(SECOND / 2);
    let [stands, _, _, fragile] = thrown(&notes)[..] else {
        panic!("four were spawned");
    };
    assert_eq!(actors(&mut sandbox), [stands, fragile]);
    let at = metres(10.0, 1.0, 0.0);
    sandbox.press(ANN, Input { order: SHOOT, at });
    sandbox.run(SECOND / 2);
    assert_eq!(actors(&mut sandbox), [stands]);

    let began = sandbox.now();
    sandbox.drain(sandbox.server_of(ANN));
    assert_eq!(sandbox.now().since(began).as_secs(), 10);
    sandbox.run(SECOND);
    assert_eq!(actors(&mut sandbox), []);
}

#[test]
fn a_panic_in_a_destructor_leaves_the_worker_running() {
    let (mut sandbox, notes) = pair();
    let server = sandbox.server_of(ANN);
    sandbox.send(ANN, [BRITTLE]);
    sandbox.run(SECOND / 5);
    sandbox.leave(ANN);
    sandbox.run(SECOND / 5);
    sandbox.send(BOB, [TALLY]);
    let began = sandbox.now();
    sandbox.drain(server);
    assert!(sandbox.now().since(began) < SECOND, "a task was left over");
    sandbox.run(SECOND / 5);
    assert_eq!(tallies(&notes), [Ok(None)]);
}

#[test]
fn actors_that_spawn_their_successors_hold_a_drain_no_longer_than_one_would() {
    let (mut sandbox, _) = pair();
    sandbox.send(ANN, [EMBERS]);
    sandbox.run(SECOND / 5);
    let began = sandbox.now();
    sandbox.drain(sandbox.server_of(ANN));
    assert_eq!(sandbox.now().since(began).as_secs(), 10);
}

fn tallies(notes: &Notes) -> Vec<Result<Option<u8>, ActionError>> {
    notes.find(|note| match note {
        Note::Tallied(result) => Some(result),
        _ => None,
    })
}

fn tally() -> Object {
    Object::new(metres(20.0, 0.0, 20.0), Solid::sphere(0.1))
        .with_payload([0])
        .durable()
}

#[test]
fn each_of_many_changes_at_once_is_made_once() {
    let (mut sandbox, notes) = pair();
    sandbox.send(ANN, [TALLY]);
    sandbox.run(SECOND / 5);
    assert_eq!(tallies(&notes), [Ok(None)]);
    put(&mut sandbox, TALLIED, tally());
    for player in [ANN, BOB].repeat(15) {
        sandbox.send(player, [TALLY]);
    }
    sandbox.run(SECOND * 2);
    let mut counts = Vec::from_iter(tallies(&notes).into_iter().filter_map(Result::unwrap));
    counts.sort_unstable();
    assert_eq!(counts, Vec::from_iter(1..=30));
    assert_eq!(payload(&mut sandbox, TALLIED), [30]);
}

#[test]
fn a_change_is_never_made_twice_whenever_its_world_server_dies() {
    let mut outcomes = std::collections::BTreeSet::new();
    for steps in 0..24 {
        let mut options = Options::flat();
        options.round_trip = Duration::from_millis(2);
        let (mut sandbox, notes) = start(Range::default(), &options);
        sandbox.join(ANN);
        put(&mut sandbox, TALLIED, tally());
        sandbox.send(ANN, [TALLY]);
        sandbox.run(Sandbox::<Range>::STEP * steps);
        sandbox.restart(Server::World(0));
        sandbox.restart(Server::World(1));
        sandbox.run_until(SECOND * 5, |_| !tallies(&notes).is_empty());
        let (result, count) = (tallies(&notes).remove(0), payload(&mut sandbox, TALLIED)[0]);
        match &result {
            Ok(told) => assert_eq!((*told, count), (Some(1), 1)),
            Err(ActionError::Database(Error::Unknown)) => assert!(count <= 1),
            Err(_) => assert_eq!(count, 0),
        }
        outcomes.insert((result.is_ok(), count));
    }
    assert!(
        outcomes.contains(&(false, 1)) && outcomes.contains(&(true, 1)),
        "{outcomes:?}"
    );
}
