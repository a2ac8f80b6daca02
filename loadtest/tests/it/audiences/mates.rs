//! Seeing one's group, and ceasing to.

use myriad_client::view::Tier;
use myriad_loadtest::sandbox::Server;
use myriad_world_db::Question;

use super::wiretap::Wiretap;
use super::*;

fn running(player: EntityId, pace_mm: i32) -> Orders {
    Orders {
        pace_mm,
        ..orders(player)
    }
}

/// Runs for `duration`, in every frame of which Ann must be shown Bob with his group's fields.
/// Returns the most millimetres by which he trailed the truth, and that he moved in a frame.
fn follow_bob(sandbox: &mut Sandbox<Squads>, duration: Duration) -> (i32, i32) {
    let (mut behind, mut stride, mut before) = (0, 0, None);
    for _ in 0..duration.as_millis() / 10 {
        sandbox.run(SECOND / 100);
        assert_eq!(mates(sandbox, ANN), [BOB]);
        assert_eq!(fields(sandbox, ANN, BOB), Some(shown(BOB, true)));
        let x = sandbox.view(ANN).get(BOB).unwrap().pose.position.x;
        behind = behind.max((sandbox.client(BOB).state().position.x - x).abs());
        stride = stride.max((x - before.replace(x).unwrap_or(x)).abs());
    }
    (behind, stride)
}

#[test]
fn mates_are_seen_across_the_world_with_their_groups_fields_and_nobody_elses() {
    let mut sandbox = gather(&wide(), &[BOB, CAT, FAY, ANN, EVE, LONER]);
    sandbox.run(SECOND);
    let relays = [ANN, BOB, CAT].map(|player| sandbox.view(player).statistics().relay);
    assert!(relays[0] != relays[1] && relays[1] != relays[2] && relays[0] != relays[2]);
    for (viewer, group, expected, neighbours) in [
        (ANN, Some(RED), &[BOB, CAT][..], &[EVE, LONER][..]),
        (CAT, Some(RED), &[ANN, BOB], &[]),
        (EVE, Some(BLUE), &[FAY], &[ANN, LONER]),
        (LONER, None, &[], &[ANN, EVE]),
    ] {
        let view = sandbox.view(viewer);
        assert_eq!(
            (view.group(), &mates(&sandbox, viewer)[..]),
            (group, expected)
        );
        assert_eq!(
            view.entities().count(),
            1 + expected.len() + neighbours.len()
        );
        for &other in expected.iter().chain(neighbours) {
            let shown = shown(other, expected.contains(&other));
            assert_eq!(fields(&sandbox, viewer, other), Some(shown));
            assert_eq!(view.get(other).unwrap().pose.position, orders(other).start);
        }
        let own = fields(&sandbox, viewer, viewer).unwrap();
        assert_eq!(
            (own.ammo, own.hunger),
            (orders(viewer).ammo, orders(viewer).hunger)
        );
    }
    let state = sandbox.call(Question::Entity(BOB)).unwrap().into_entity();
    let on_server = Shown::unpack(&state.unwrap().unwrap().data).unwrap();
    assert_eq!(
        (on_server.ammo, on_server.hunger),
        (orders(BOB).ammo, orders(BOB).hunger)
    );
}

#[test]
fn a_mate_who_runs_away_is_one_entity_drawn_from_the_finest_tier() {
    let mut options = Options::flat();
    (
        options.view.mid_radius_metres,
        options.view.near_radius_metres,
    ) = (20.0, 5.0);
    (options.view.far_radius_metres, options.view.far_tile_metres) = (30.0, 25.0);
    let mut sandbox = gather(&options, &[ANN, BOB]);
    let start = at(0);
    sandbox.hold(
        BOB,
        Orders {
            start,
            ..orders(BOB)
        },
    );
    sandbox.run(SECOND);
    sandbox.hold(
        BOB,
        Orders {
            start,
            ..running(BOB, -150)
        },
    );
    let mut tiers = Vec::new();
    for _ in 0..50 {
        let (behind, stride) = follow_bob(&mut sandbox, SECOND / 10);
        assert!(behind <= 20 * 150 && stride <= 2 * 150, "{behind} {stride}");
        assert_eq!(sandbox.view(ANN).entities().count(), 2);
        tiers.push(sandbox.view(ANN).get(BOB).unwrap().tier);
    }
    tiers.dedup();
    assert_eq!(tiers, [Tier::Near, Tier::Mid, Tier::Far]);
}

#[test]
fn a_mate_stays_in_view_through_a_tenth_of_packets_lost() {
    let mut options = wide();
    (options.loss_percent, options.jitter) = (10.0, SECOND / 200);
    let mut sandbox = gather(&options, &[BOB, ANN]);
    sandbox.hold(BOB, running(BOB, 50));
    sandbox.run(SECOND);
    let (behind, _) = follow_bob(&mut sandbox, SECOND * 8);
    assert!(behind <= 40 * 50, "{behind} mm");
}

#[test]
fn a_mate_stays_in_view_through_a_drain_a_change_of_relay_and_a_move_of_every_cell() {
    let mut options = wide();
    options.world_servers = 2;
    let mut sandbox = gather(&options, &[BOB, ANN]);
    sandbox.hold(BOB, running(BOB, 50));
    let relay = sandbox.view(ANN).statistics().relay;
    let start = at(12_000);
    sandbox.hold(
        ANN,
        Orders {
            start,
            ..orders(ANN)
        },
    );
    follow_bob(&mut sandbox, SECOND * 2);
    assert_ne!(sandbox.view(ANN).statistics().relay, relay);

    let first = sandbox.server_of(BOB);
    sandbox.drain(first);
    assert!(follow_bob(&mut sandbox, SECOND * 2).0 <= 50 * 50);
    sandbox.restart(first);
    sandbox.drain(sandbox.server_of(ANN));
    assert!(follow_bob(&mut sandbox, SECOND * 2).0 <= 50 * 50);

    for (from, to) in [(0, 1), (1, 0)].map(|(a, b)| (Server::World(a), Server::World(b))) {
        sandbox.kill(from);
        sandbox.fail_over(from, to);
        follow_bob(&mut sandbox, SECOND);
        assert!(follow_bob(&mut sandbox, SECOND).0 <= 20 * 50);
        assert!((0..4).all(|cell| sandbox.owner_of(CellId(cell)) == to));
        sandbox.restart(from);
    }
}

#[test]
fn one_who_changes_sides_is_sent_nothing_more_of_the_old_group_nor_it_of_them() {
    let options = wide();
    let mut sandbox = gather(&options, &[BOB, CAT, FAY]);
    let (squad, turncoats) = (BLUE, 0x5ec2_e75e_c2e7_5ec2_u64);
    let ammo = turncoats;
    sandbox.hold(
        CAT,
        Orders {
            squad,
            ammo,
            ..orders(CAT)
        },
    );
    sandbox.run(SECOND * 2 / 5);
    assert_eq!(
        [BOB, CAT, FAY].map(|it| mates(&sandbox, it)),
        [vec![], vec![FAY], vec![CAT]]
    );

    let ammo = !turncoats;
    sandbox.hold(
        BOB,
        Orders {
            ammo,
            ..orders(BOB)
        },
    );
    sandbox.run(SECOND);
    assert!(sandbox.view(BOB).get(CAT).is_none() && sandbox.view(CAT).get(BOB).is_none());
    let found = [BOB, CAT, FAY].map(|player| {
        let tap = Wiretap::of(&options, sandbox.take_plaintext(player));
        [ammo, turncoats].map(|secret| tap.holds(secret.to_le_bytes()))
    });
    assert_eq!(found, [[true, false], [false, true], [false, true]]);

    sandbox.leave(FAY);
    sandbox.run_until(SECOND / 4, |sandbox| mates(sandbox, CAT).is_empty());
}
