//! Keepers, their loot and their raiders.

use myriad_loadtest::sandbox::Server;

use super::*;

/// How many raiders stand, and how many piles lie, in each cell.
fn census(camp: &mut Camp) -> [(usize, usize); 2] {
    [-50_000, 50_000].map(|x| {
        let everything = Query::within(Position::new(x, 0, 0), 45.0);
        let found = camp.call(everything).unwrap().into_entities().unwrap();
        let raiders = found.iter().filter(|one| one.id.is_actor()).count();
        (
            raiders,
            found
                .iter()
                .filter(|one| one.kind == EntityKind::Object)
                .count(),
        )
    })
}

#[test]
fn each_cell_has_one_raider_and_its_loot_whichever_server_dies() {
    let mut camp = Sandbox::new(Survival::default(), &plain(&[-50_000, 50_000]));
    for server in [Server::Player(0), Server::Player(1), Server::World(0)] {
        camp.restart(server);
        camp.run(ms(4500));
        assert_eq!(census(&mut camp), [(1, 8); 2], "{server:?}");
    }
}

#[test]
fn a_raider_shoots_is_shot_and_leaves_loot_and_the_keeper_makes_good_both() {
    let mut camp = Sandbox::new(Survival::default(), &plain(&[50_000]));
    camp.join(ANN);
    walk_to(&mut camp, ANN, 42_000, 0);
    camp.run_until(ms(6000), |camp| health(camp, ANN) == 75);

    camp.script(ANN, |client| {
        let (view, eye) = (
            client.view().unwrap(),
            client.state().body.eye(&Tuning::DEFAULT),
        );
        let mut input = Input::default();
        if let Some(raider) = view.entities().find(|seen| Figure::Raider.is(seen.pose)) {
            input.controls.aim = Aim::along(raider.pose.position.relative_to(eye) + Vec3::Y);
            input.fire = true;
        }
        input
    });
    camp.run(ms(3500));
    assert_eq!(census(&mut camp)[1], (0, 9));
    let statistics = camp.client(ANN).statistics();
    assert_eq!(statistics.hits_confirmed, statistics.hits_on_screen);

    walk_to(&mut camp, ANN, 50_000, 0);
    act(&mut camp, ANN, looking(EAST, -89.0), |input| {
        &mut input.interact
    });
    assert_eq!(
        (census(&mut camp)[1], backpack(&camp, ANN).len()),
        ((0, 8), 6)
    );
    camp.leave(ANN);
    camp.run(ms(16_000));
    assert_eq!(census(&mut camp)[1], (1, 9));
}

#[test]
fn a_raider_stays_while_its_keeper_cannot_restock() {
    let mut camp = Sandbox::new(Survival::default(), &plain(&[-50_000, 50_000]));
    let raider = |camp: &mut Camp| {
        let near = Query::within(Position::new(-50_000, 0, 0), 20.0).players_only();
        let found = camp.call(near).unwrap().into_entities().unwrap();
        Vec::from_iter(found.iter().map(|one| one.id))
    };
    camp.run(ms(4500));
    let before = raider(&mut camp);
    // Some of this cell's piles have ids that the other server looks after.
    camp.kill(camp.owner_of(CellId(1)));
    camp.run(ms(22_000));
    assert_eq!((before.len(), raider(&mut camp)), (1, before));
}
