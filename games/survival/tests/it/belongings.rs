//! Each item is in exactly one place, whatever dies.

use myriad_loadtest::sandbox::Server;

use super::*;

const DOWN: f32 = -89.0;

/// Where storage has each of `items`: `true` for Ann's backpack, and `false` for an object.
fn whereabouts(camp: &Camp, items: &[Item]) -> Vec<bool> {
    let stash = Items::read(camp.stored_stash(ANN)).unwrap();
    let objects = camp
        .stored_objects()
        .map(|record| Items::read(&record.object.server_data));
    let lying: Vec<Item> = objects.flat_map(|items| items.unwrap().to_vec()).collect();
    let find = |item: &Item| {
        let count = |place: &[Item]| place.iter().filter(|other| *other == item).count();
        assert_eq!(count(&stash) + count(&lying), 1, "{item:?}");
        count(&stash) == 1
    };
    items.iter().map(find).collect()
}

/// Kills Ann's server, or the world servers, at each millisecond after `begin`. Some of those
/// crashes must come before the move and some after.
fn crash_throughout(begin: fn(&mut Camp)) {
    for kills_world in [false, true] {
        let mut outcomes = std::collections::BTreeSet::new();
        for delay in 0..28 {
            let mut options = plain(&[-2000]);
            (options.round_trip, options.storage_latency) = (ms(2), ms(3));
            let mut camp = camp_with(&options, &[ANN]);
            let kit = backpack(&camp, ANN);
            begin(&mut camp);
            camp.run(ms(delay));
            if kills_world {
                // No call that is under way outlives this.
                (0..2).for_each(|number| camp.kill(Server::World(number)));
                camp.run(ms(10));
                outcomes.insert(whereabouts(&camp, &kit));
                (0..2).for_each(|number| camp.restart(Server::World(number)));
            } else {
                camp.restart(camp.server_of(ANN));
                camp.join(ANN);
                outcomes.insert(whereabouts(&camp, &kit));
            }
            camp.run(ms(if kills_world { 1300 } else { 100 }));
            let carried = whereabouts(&camp, &kit)
                .into_iter()
                .filter(|&is| is)
                .count();
            assert_eq!(backpack(&camp, ANN).len(), carried, "after {delay} ms");
        }
        assert_eq!(outcomes.len(), 2, "{outcomes:?}");
    }
}

fn drop_bandage(camp: &mut Camp) {
    camp.send(
        ANN,
        Order::Drop(item(camp, ANN, ItemKind::Bandage)).to_bytes(),
    );
}

#[test]
fn a_drop_survives_a_crash_at_every_stage() {
    crash_throughout(drop_bandage);
}

#[test]
fn a_pickup_survives_a_crash_at_every_stage() {
    crash_throughout(|camp| {
        drop_bandage(camp);
        camp.run(ms(150));
        camp.press(
            ANN,
            Input {
                interact: true,
                ..looking(EAST, DOWN)
            },
        );
    });
}

#[test]
fn a_death_survives_a_crash_at_every_stage() {
    crash_throughout(|camp| {
        camp.join(BOB);
        camp.hold(
            BOB,
            Input {
                fire: true,
                ..Input::default()
            },
        );
        camp.run_until(ms(2000), |camp| health(camp, ANN) == 0);
        camp.unplug(BOB);
    });
}

#[test]
fn the_killer_takes_what_the_dead_carried_and_the_dead_come_back_with_nothing() {
    let mut camp = camp(&[ANN, BOB]);
    let both = [backpack(&camp, BOB).to_vec(), backpack(&camp, ANN).to_vec()].concat();
    walk_to(&mut camp, ANN, 1000, 0);
    camp.hold(
        BOB,
        Input {
            fire: true,
            ..looking(EAST, -10.0)
        },
    );
    camp.run_until(ms(1000), |camp| health(camp, ANN) == 0);
    assert_eq!(camp.state(ANN).unwrap().killer, BOB);
    walk_to(&mut camp, BOB, 1000, 0);
    act(&mut camp, BOB, looking(EAST, DOWN), |input| {
        &mut input.interact
    });
    assert_eq!(backpack(&camp, BOB).to_vec(), both);

    camp.run_until(ms(3000), |camp| health(camp, ANN) == 100);
    camp.leave(ANN);
    camp.join(ANN);
    camp.run(ms(100));
    assert!(camp.client(ANN).stash().is_some() && backpack(&camp, ANN).is_empty());
}

#[test]
fn a_chest_shows_and_gives_its_contents_only_to_a_hand_that_reaches_it() {
    let mut camp = camp(&[ANN, BOB]);
    walk_to(&mut camp, BOB, 8000, 0);
    let (chest, item) = (
        build(&mut camp, ANN, ItemKind::Chest),
        item(&camp, ANN, ItemKind::Grenade),
    );
    camp.take_plaintext(BOB);
    camp.hold(ANN, looking(EAST, -35.0));
    camp.run(ms(100));
    for _ in 0..2 {
        order(&mut camp, ANN, Order::Store { chest, item });
    }
    let [
        News::Contents { items, .. },
        News::Refused(Refusal::NoSuchItem),
    ] = &news(&mut camp, ANN)[..]
    else {
        panic!("it is stored once");
    };
    let has_heard = |camp: &mut Camp| {
        let secret = &items.to_bytes()[1..];
        let received = camp.take_plaintext(BOB);
        received
            .iter()
            .any(|bytes| bytes.windows(secret.len()).any(|part| part == secret))
    };

    order(&mut camp, BOB, Order::Take { chest, item });
    assert_eq!(news(&mut camp, BOB), [News::Refused(Refusal::OutOfReach)]);
    assert!(camp.view(BOB).object(chest).is_some() && !has_heard(&mut camp));

    walk_to(&mut camp, BOB, 2000, 0);
    act(&mut camp, BOB, looking(WEST, -35.0), |input| {
        &mut input.interact
    });
    assert!(has_heard(&mut camp));
    order(&mut camp, BOB, Order::Take { chest, item });
    assert_eq!(backpack(&camp, BOB).last(), items.first());
}

#[test]
fn a_message_that_is_no_order_is_refused_and_changes_nothing() {
    let mut camp = camp(&[ANN]);
    let before = backpack(&camp, ANN);
    camp.send(ANN, [0xff; 40]);
    order(&mut camp, ANN, Order::Use(BOB));
    order(&mut camp, ANN, Order::Mark);
    order(&mut camp, ANN, Order::Invite(EVE));
    let refusals = [
        Refusal::Unreadable,
        Refusal::NoSuchItem,
        Refusal::NoSquad,
        Refusal::NoSuchPlayer,
    ];
    assert_eq!(news(&mut camp, ANN), refusals.map(News::Refused));
    assert_eq!(backpack(&camp, ANN), before);
}

#[test]
fn leaving_at_the_moment_of_death_saves_nothing() {
    let mut camp = camp(&[ANN, BOB]);
    let kit = backpack(&camp, ANN);
    camp.hold(
        BOB,
        Input {
            fire: true,
            ..Input::default()
        },
    );
    camp.run_until(ms(2000), |camp| health(camp, ANN) == 0);
    camp.leave(ANN);
    camp.run(ms(200));
    assert_eq!(whereabouts(&camp, &kit), [false; 5]);
}

#[test]
fn an_order_cannot_throw_a_grenade_past_the_hands() {
    let mut camp = camp(&[ANN]);
    let grenade = item(&camp, ANN, ItemKind::Grenade);
    order(&mut camp, ANN, Order::Use(grenade));
    assert_eq!(news(&mut camp, ANN), [News::Refused(Refusal::NotByOrder)]);
    assert_eq!(backpack(&camp, ANN).len(), 5);
}
