//! Who is told what.

use super::*;

fn seen(camp: &Camp, viewer: EntityId, player: EntityId) -> Option<(u8, u16)> {
    let shallow: Shallow = camp.view(viewer).get(player)?.fields()?;
    Some((shallow.health, shallow.rounds))
}

fn markers(camp: &Camp, viewer: EntityId) -> usize {
    let things = camp
        .view(viewer)
        .objects()
        .map(|seen| Thing::of(seen.appearance.payload?));
    things.filter(|thing| *thing == Some(Thing::Marker)).count()
}

#[test]
fn a_squad_sees_its_members_and_markers_at_any_distance_and_an_enemy_does_not() {
    let mut options = plain(&[-2000]);
    let view = &mut options.view;
    (
        view.near_tile_metres,
        view.mid_tile_metres,
        view.far_tile_metres,
    ) = (5.0, 5.0, 5.0);
    (
        view.near_radius_metres,
        view.mid_radius_metres,
        view.far_radius_metres,
    ) = (5.0, 5.0, 5.0);
    let mut camp = camp_with(&options, &[ANN, BOB, EVE]);
    order(&mut camp, ANN, Order::Invite(BOB));
    order(&mut camp, BOB, Order::Accept(ANN));
    order(&mut camp, EVE, Order::Accept(ANN));
    order(&mut camp, ANN, Order::Mark);
    camp.run(ms(500));
    assert_eq!(seen(&camp, BOB, ANN), Some((100, 60)));
    assert_eq!(seen(&camp, EVE, ANN), Some((0, 0)));
    assert_eq!([markers(&camp, BOB), markers(&camp, EVE)], [1, 0]);

    walk_to(&mut camp, ANN, -30_000, 0);
    camp.hold(ANN, looking(WEST, 0.0));
    camp.run(ms(2000));
    let far_off = camp.view(BOB).get(ANN).unwrap().pose.position;
    assert!(far_off.relative_to(place(&camp, ANN)).length() < 0.5);
    assert_eq!(seen(&camp, EVE, ANN), None);

    order(&mut camp, BOB, Order::Desert);
    camp.run_until(ms(3000), |camp| seen(camp, BOB, ANN).is_none());
}

#[test]
fn a_flood_of_invitations_is_no_armour() {
    let mut camp = camp(&[ANN, BOB]);
    // As many as a player's ledger holds, and all within their deadline.
    for _ in 0..myriad_game::world_db::limits::MAX_LEDGER_EVENTS {
        camp.send(ANN, Order::Invite(ANN).to_bytes());
        camp.run(Camp::STEP);
    }
    camp.run(ms(20));
    camp.press(
        BOB,
        Input {
            fire: true,
            ..Input::default()
        },
    );
    camp.run(ms(100));
    assert_eq!(health(&camp, ANN), 75);
}
