//! Who may see and change a stash, in what order, and within which limits.

use myriad_client::Notice;
use myriad_loadtest::sandbox::{Server, StorageHealth};
use myriad_world_db::{Error, StashRequest};

use super::game::SLEEPER;
use super::*;

#[test]
fn of_two_players_who_race_for_an_item_one_gets_it() {
    let mut winners = Vec::new();
    for lead in -8..=8i32 {
        let mut scene = Scene::new(2);
        scene.join(BOB);
        scene.put(CHEST, bag(&[7], lead % 2 == 0));
        let [first, second] = if lead < 0 { [ANN, BOB] } else { [BOB, ANN] };
        scene.order(first, &Order::Take(CHEST));
        scene.sandbox.run(MILLISECOND / 2 * lead.unsigned_abs());
        scene.order(second, &Order::Take(CHEST));
        let verdicts = scene.await_verdicts(2);
        assert!(verdicts.contains(&Ok(true)) && verdicts.contains(&Ok(false)));
        assert_eq!(scene.stored_items(), [7]);
        winners.push(scene.sandbox.stored_stash(ANN) == [7]);
    }
    assert!(winners[0] && !winners[16]);
}

#[test]
fn two_players_empty_one_chest_and_no_conflict_shows() {
    let (mut scene, all) = (Scene::new(2), Vec::from_iter(1..=40));
    scene.join(BOB);
    scene.put(CHEST, bag(&all, true));
    for player in [[ANN, BOB]; 20].concat() {
        scene.order(player, &Order::Take(CHEST));
    }
    assert_eq!(scene.await_verdicts(40), vec![Ok(true); 40]);
    assert_eq!(scene.stored_items(), all);
    assert_eq!(scene.sandbox.stored_stash(BOB).len(), 20);
}

#[test]
fn changes_keep_their_order_and_the_queue_has_a_limit() {
    let mut scene = Scene::new(1);
    scene.order(ANN, &Order::Flood(257));
    let verdicts = scene.await_verdicts(257);
    let is_busy = matches!(verdicts[0], Err(ActionError::Database(Error::Busy(_))));
    assert!(is_busy && verdicts[1..].iter().all(|one| *one == Ok(true)));
    assert_eq!(scene.sandbox.stored_stash(ANN), Vec::from_iter(0..=255));
}

#[test]
fn a_stash_holds_64_kib_and_a_byte_more_changes_nothing() {
    let mut scene = Scene::new(2);
    scene.put(CHEST, bag(&[7], true));
    for _ in 0..8 {
        assert_eq!(
            scene.carry_out(ANN, &Order::Append(vec![0; 8192])),
            Ok(true)
        );
    }
    let refusal = scene.carry_out(ANN, &Order::Take(CHEST)).unwrap_err();
    let cause = "too many stash bytes: the limit is 65536";
    assert_eq!(refusal.to_string(), cause);
    assert_eq!(scene.stored_items(), [7]);
    scene.join(ANN);
    assert_eq!(scene.sandbox.client(ANN).stash().unwrap().len(), 65_536);
}

#[test]
fn only_its_owner_is_sent_a_stash_and_only_its_server_can_ask() {
    const SECRET: &[u8] = b"a map of the buried gold";
    let mut scene = Scene::new(1);
    scene.join(BOB);
    for player in [ANN, BOB] {
        scene.sandbox.take_plaintext(player);
        assert_eq!(scene.sandbox.take_notices(player), [Notice::Stash]);
    }
    assert_eq!(
        scene.carry_out(ANN, &Order::Append(SECRET.into())),
        Ok(true)
    );
    scene.sandbox.run(SECOND / 2);
    assert_eq!(scene.sandbox.take_notices(ANN), [Notice::Stash]);
    assert_eq!(scene.sandbox.client(ANN).stash(), Some(SECRET));
    let has_heard = [ANN, BOB].map(|player| {
        let heard = scene.sandbox.take_plaintext(player).concat();
        heard.windows(SECRET.len()).any(|bytes| bytes == SECRET)
    });
    assert_eq!(has_heard, [true, false]);

    let open = Request::Stash(Box::new(StashRequest::Open { least_version: 0 }));
    assert!(matches!(scene.sandbox.call(open), Err(Error::Invalid(_))));
    scene.sandbox.spectate(ANN);
    let refusal = scene.carry_out(ANN, &Order::Append(vec![1]));
    assert_eq!(refusal, Err(ActionError::NoStash));
    assert_eq!(scene.sandbox.client(ANN).stash(), None);
}

#[test]
fn a_leave_hook_settles_the_pickup_that_leaving_cut_short() {
    let mut bags = Vec::new();
    for delay in 0..16 {
        let mut scene = Scene::new(1);
        scene.sandbox.join_with_claims(BOB, SLEEPER);
        scene.put(CHEST, bag(&[2], true));
        assert_eq!(scene.carry_out(BOB, &Order::Append(vec![1])), Ok(true));
        scene.order(BOB, &Order::Take(CHEST));
        scene.sandbox.run(MILLISECOND / 2 * delay);
        scene.take_verdicts();
        scene.sandbox.leave(BOB);
        assert_eq!(scene.await_verdicts(1), [Ok(true)]);
        scene.sandbox.run(10 * MILLISECOND);
        assert_eq!(scene.sandbox.stored_stash(BOB), b"");
        assert_eq!(scene.stored_items(), [1, 2]);
        bags.push(scene.sandbox.stored_objects().count());
    }
    assert_eq!((bags[0], bags[15]), (2, 1));
}

#[test]
fn a_client_learns_what_became_of_a_transfer_that_game_code_dropped() {
    let mut taken = Vec::new();
    for patience in 0..12 {
        let mut scene = Scene::new(1);
        scene.put(CHEST, bag(&[7], true));
        scene.order(ANN, &Order::Grab(CHEST, MILLISECOND / 2 * patience));
        scene.sandbox.run(30 * MILLISECOND);
        let stored = scene.sandbox.stored_stash(ANN);
        assert_eq!(scene.sandbox.client(ANN).stash(), Some(stored));
        taken.push(stored == [7]);
        assert_eq!(scene.gather(), [7]);
    }
    assert!(!taken[0] && taken[11]);
}

#[test]
fn a_player_who_joins_while_storage_is_down_plays_and_gets_its_stash_later() {
    let mut scene = Scene::new(2);
    assert_eq!(scene.carry_out(ANN, &Order::Append(vec![1])), Ok(true));
    scene.sandbox.set_storage(StorageHealth::Down);
    scene.sandbox.join(ANN);
    let refusal = scene.carry_out(ANN, &Order::Append(vec![2]));
    assert!(matches!(
        refusal,
        Err(ActionError::Database(Error::Storage(_)))
    ));
    assert_eq!(scene.sandbox.client(ANN).stash(), None);
    scene.sandbox.set_storage(StorageHealth::Up);
    scene.expect_shown(ANN);
    assert_eq!(scene.stored_items(), [1]);
}

#[test]
fn a_doubt_that_storage_cannot_settle_in_30_s_is_admitted() {
    let mut scene = Scene::new(1);
    scene.put(CHEST, bag(&[7], true));
    scene.sandbox.set_storage(StorageHealth::Mute);
    let verdict = scene.carry_out(ANN, &Order::Take(CHEST));
    assert_eq!(verdict, Err(Error::Unknown.into()));
    scene.sandbox.set_storage(StorageHealth::Up);
    scene.expect_shown(ANN);
    scene.sandbox.run(SECOND / 5);
    assert_eq!(scene.gather(), [7]);
}

#[test]
fn a_closure_that_panics_changes_nothing_and_holds_up_no_later_call() {
    let mut scene = Scene::new(1);
    scene.put(CHEST, bag(&[7], true));
    scene.order(ANN, &Order::Fumble(CHEST));
    assert_eq!(scene.carry_out(ANN, &Order::Take(CHEST)), Ok(true));
    assert_eq!(scene.sandbox.stored_stash(ANN), [7]);
}

#[test]
fn a_leave_hook_races_its_players_next_login() {
    for (player_servers, stall) in [1, 2].into_iter().flat_map(|n| [(n, 0), (n, 50)]) {
        let mut scene = Scene::new(player_servers);
        scene.sandbox.join_with_claims(BOB, SLEEPER);
        assert_eq!(scene.carry_out(BOB, &Order::Append(vec![1, 2])), Ok(true));
        for keeper in [0, 1].map(Server::World) {
            scene.sandbox.stall_storage(keeper, MILLISECOND * stall);
        }
        scene.sandbox.leave(BOB);
        scene.sandbox.join(BOB);
        let verdicts = scene.await_verdicts(1);
        scene.expect_shown(BOB);
        assert_eq!(scene.stored_items(), [1, 2]);
        let is_dropped = scene.sandbox.stored_stash(BOB).is_empty();
        assert_eq!(is_dropped, verdicts == [Ok(true)], "{verdicts:?}");
    }
}
