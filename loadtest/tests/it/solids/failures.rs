//! The door while servers die, return and drain, and while clients come back.

use super::*;

/// Runs for `duration`, with Ann pressed against the door throughout.
#[track_caller]
fn assert_blocked(sandbox: &mut Sandbox<Yard>, duration: Duration) {
    let end = sandbox.now() + duration;
    sandbox.hold(ANN, running(true));
    while sandbox.now() < end {
        sandbox.run(ms(1));
        assert!(feet(sandbox, ANN).x <= -STOP_MM);
    }
    assert_eq!(feet(sandbox, ANN).x, -STOP_MM);
}

#[track_caller]
fn assert_opens(sandbox: &mut Sandbox<Yard>) {
    put(sandbox, DOOR, door(true));
    sandbox.run_until(SECOND, |sandbox| feet(sandbox, ANN).x > 1000);
    assert_foreseen(sandbox, ANN);
}

#[test]
fn the_door_blocks_while_its_world_servers_are_dead_and_after_they_restart() {
    for dead in [&[0][..], &[1], &[0, 1]] {
        let mut sandbox = yard(20, 0.0, 1);
        assert_blocked(&mut sandbox, SECOND);
        dead.iter().for_each(|&it| sandbox.kill(Server::World(it)));
        assert_blocked(&mut sandbox, SECOND * 2);
        dead.iter()
            .for_each(|&it| sandbox.restart(Server::World(it)));
        assert_blocked(&mut sandbox, SECOND * 2);

        // Another worker has no earlier copy to go by.
        sandbox.join(BOB);
        assert_ne!(sandbox.server_of(BOB), sandbox.server_of(ANN));
        sandbox.hold(BOB, running(true));
        sandbox.run(SECOND);
        assert_eq!(feet(&sandbox, BOB).x, -STOP_MM);
        assert_opens(&mut sandbox);
    }
}

#[test]
fn the_mirror_follows_a_cell_to_its_new_owner() {
    let mut sandbox = yard(20, 0.0, 1);
    assert_blocked(&mut sandbox, SECOND);
    let [from, to] = [0, 1].map(|cell| sandbox.owner_of(CellId(cell)));
    sandbox.pause(from, SECOND * 60);
    sandbox.fail_over(from, to);
    assert_blocked(&mut sandbox, SECOND * 2);
    // This lies wholly in the cell that moved.
    put(&mut sandbox, EntityId(101), chest(at(-20, 1, 0)));
    sandbox.run_until(SECOND, |it| it.client(ANN).colliders().iter().count() == 2);
    assert_opens(&mut sandbox);
}

#[test]
fn neither_a_reconnect_nor_a_drain_opens_the_door_or_drops_a_player_off_a_chest() {
    let mut sandbox = yard(100, 5.0, 1);
    put(&mut sandbox, EntityId(101), chest(at(-1, 1, 0)));
    teleport(&mut sandbox, ANN, at(-1, 2, 0));
    assert_blocked(&mut sandbox, SECOND);
    sandbox.unplug(ANN);
    sandbox.run(SECOND);
    sandbox.join(ANN);
    assert_blocked(&mut sandbox, SECOND);
    assert_foreseen(&sandbox, ANN);

    let first = sandbox.server_of(ANN);
    sandbox.drain(first);
    assert_ne!(sandbox.server_of(ANN), first);
    assert_blocked(&mut sandbox, SECOND);
    assert_eq!(feet(&sandbox, ANN).y, 2000);
    assert_opens(&mut sandbox);
}

#[test]
fn a_player_waits_a_second_for_a_dead_world_server_and_then_moves() {
    let mut sandbox = yard(20, 0.0, 1);
    sandbox.kill(sandbox.owner_of(CellId(1)));
    teleport(&mut sandbox, ANN, at(80, 0, 0));
    sandbox.hold(ANN, running(true));
    let waited = sandbox.run_until(SECOND * 2, |it| feet(it, ANN).x > 80_000);
    assert!((SECOND..ms(1100)).contains(&waited), "{waited:?}");
    assert_foreseen(&sandbox, ANN);
}

#[test]
fn changes_do_not_pile_up_for_a_slow_client_and_the_door_still_shuts_on_it() {
    let mut sandbox = yard(20, 0.0, 1);
    put(&mut sandbox, DOOR, door(true));
    sandbox.run(SECOND);
    sandbox.take_plaintext(ANN);
    let end = sandbox.now() + SECOND * 8;
    sandbox.hold_up_messages(ANN, SECOND * 8);
    // It hangs over all nine of her regions, so 300 moves are 2,700 changes.
    for height in 100..400 {
        let balloon = Object::new(at(-16, height, 16), Solid::sphere(40.0));
        put(&mut sandbox, EntityId(101), balloon.blocking());
        sandbox.run(ms(10));
    }
    put(&mut sandbox, DOOR, door(false));
    sandbox.run(ms(800));
    assert_blocked(&mut sandbox, SECOND);
    assert!(sandbox.now() < end);
    sandbox.run(end.since(sandbox.now()) + SECOND);

    let changes = |bytes: Vec<u8>| match postcard::from_bytes(&bytes) {
        Ok(ServerMessage::Colliders(news)) => news.change_count(),
        _ => 0,
    };
    let sent: usize = sandbox.take_plaintext(ANN).into_iter().map(changes).sum();
    assert!((500..1100).contains(&sent), "{sent}");
    let client = sandbox.client(ANN);
    assert!(client.colliders().iter().any(|it| it.position.y == 399_000));
    let mispredictions = client.statistics().mispredictions;
    assert_blocked(&mut sandbox, SECOND / 2);
    put(&mut sandbox, DOOR, door(true));
    sandbox.run_until(SECOND, |sandbox| feet(sandbox, ANN).x > 1000);
    assert_eq!(
        sandbox.client(ANN).statistics().mispredictions,
        mispredictions
    );
}
