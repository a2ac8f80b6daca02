//! What an enemy's decrypted packets hold.

use myriad_game::level::Mesh;
use myriad_proto::glam::DVec3;

use super::wiretap::Wiretap;
use super::*;

const CHEST: EntityId = EntityId(0x0c4e_57c4_e57c);
const MARKER: EntityId = EntityId(0x03a2_4e23_a24e);
const GIFT: EntityId = EntityId(0x0617_f617_f617);

/// Ann puts red's secrets, and her own, under Eve's nose.
fn plant(sandbox: &mut Sandbox<Squads>) {
    let (red, ann) = (Audience::Group(RED), Audience::Owner(ANN));
    let chest = thing(at(12), "a plain chest").with_server_data("gold inside");
    let marker = thing(at(14), "red marker").with_server_data("marker's notes");
    write(sandbox, ANN, CHEST, Some(chest));
    write(sandbox, ANN, MARKER, Some(marker.seen_by(red)));
    write(
        sandbox,
        ANN,
        GIFT,
        Some(thing(at(16), "ann's gift").seen_by(ann)),
    );
    show(sandbox, ANN, Effect::new(at(12), 1, "a loud bang"));
    show(
        sandbox,
        ANN,
        Effect::new(at(14), 1, "red ping").seen_by(red),
    );
    show(
        sandbox,
        ANN,
        Effect::new(at(16), 1, "ann's hit").seen_by(ann),
    );
    sandbox.run(SECOND * 3 / 2);
}

/// Which of red's secrets are found: those of the group, with `far` as its hidden member, and then
/// those of Ann alone.
fn search(tap: &Wiretap, far: (EntityId, Position)) -> ([bool; 8], [bool; 4]) {
    let of_group = [
        tap.holds(orders(ANN).ammo.to_le_bytes()),
        tap.holds(orders(far.0).ammo.to_le_bytes()),
        tap.ids.contains(&far.0),
        tap.places_anything_at(far.1),
        tap.ids.contains(&MARKER),
        tap.places_anything_at(at(14)),
        tap.holds("red marker"),
        tap.holds("red ping"),
    ];
    let of_ann = [
        tap.ids.contains(&GIFT),
        tap.places_anything_at(at(16)),
        tap.holds("ann's gift"),
        tap.holds("ann's hit"),
    ];
    assert!(!tap.holds("gold inside") && !tap.holds("marker's notes"));
    (of_group, of_ann)
}

#[test]
fn an_enemy_a_loner_and_a_spectator_are_sent_nothing_that_the_same_search_finds_for_a_mate() {
    let (options, spectator) = (wide(), EntityId(99));
    let mut sandbox = gather(&options, &[BOB, CAT, FAY]);
    sandbox.spectate(spectator);
    sandbox.take_plaintext(spectator);
    for player in [ANN, EVE, LONER] {
        enter(&mut sandbox, player, orders(player));
    }
    sandbox.run(SECOND);
    plant(&mut sandbox);
    let mut tap = |player| Wiretap::of(&options, sandbox.take_plaintext(player));
    let far = (BOB, orders(BOB).start);
    for outsider in [EVE, LONER, spectator] {
        let tap = tap(outsider);
        assert_eq!(search(&tap, far), ([false; 8], [false; 4]), "{outsider}");
        assert!(!tap.holds(orders(ANN).hunger.to_le_bytes()) && !tap.ids.contains(&CAT));
        assert!(tap.ids.contains(&ANN) && tap.holds("a plain chest") && tap.holds("a loud bang"));
        assert_eq!(tap.ids.contains(&FAY), outsider == EVE);
    }
    let (mate, ann) = (tap(CAT), tap(ANN));
    assert_eq!(search(&mate, far), ([true; 8], [false; 4]));
    assert!(!mate.holds(orders(ANN).hunger.to_le_bytes()));
    assert_eq!(search(&ann, far), ([true; 8], [true; 4]));
}

/// Two cells of 20 m, with a high wall on their border.
fn walled() -> Options {
    let floor = [[-20, 0, -5], [-20, 0, 5], [20, 0, 5], [20, 0, -5]];
    let wall = [[0, -1, -50], [0, -1, 50], [0, 50, 50], [0, 50, -50]];
    let corners = floor.into_iter().chain(wall).map(|it| it.map(f64::from));
    let triangles = vec![[0, 1, 2], [0, 2, 3], [4, 5, 6], [4, 6, 7]];
    let mesh = Mesh::new(corners.map(DVec3::from).collect(), triangles).unwrap();
    let level = Level::from_mesh(mesh, vec![at(-10), at(10)]);
    let mut options = Options::new(level, Grid::new([-20.0, -10.0], 20.0, 2, 1).unwrap());
    (options.view.fog_of_war, options.view.near_tile_metres) = (true, 5.0);
    options
}

#[test]
fn behind_a_wall_under_fog_a_mate_is_seen_and_an_enemy_is_sent_nothing_of_it() {
    let (options, hidden) = (walled(), at(-17));
    let mut sandbox = Sandbox::new(Squads, &options);
    for (player, start) in [(BOB, hidden), (ANN, at(8)), (EVE, at(10))] {
        enter(
            &mut sandbox,
            player,
            Orders {
                start,
                ..orders(player)
            },
        );
        sandbox.run(SECOND / 2);
    }
    plant(&mut sandbox);
    assert_eq!(sandbox.view(ANN).get(BOB).unwrap().pose.position, hidden);
    assert_eq!(fields(&sandbox, BOB, ANN), Some(shown(ANN, true)));
    let bobs = sandbox.view(BOB);
    assert!(bobs.object(MARKER).is_some());
    assert!(bobs.object(CHEST).is_none() && bobs.get(EVE).is_none());

    let mut tap = |player| Wiretap::of(&options, sandbox.take_plaintext(player));
    let (enemy, mate) = (tap(EVE), tap(ANN));
    assert!(enemy.ids.contains(&ANN) && enemy.holds("a plain chest"));
    assert_eq!(search(&enemy, (BOB, hidden)), ([false; 8], [false; 4]));
    assert_eq!(search(&mate, (BOB, hidden)), ([true; 8], [true; 4]));
}

/// What Eve and Cat receive while red's secrets change as often, and by as much, as `seed` says.
fn plaintexts(seed: u64, hat_on_chest: bool) -> [Vec<Vec<u8>>; 2] {
    let mut sandbox = gather(&wide(), &[BOB, CAT, ANN, EVE]);
    let chest = |payload| thing(at(12), payload);
    write(&mut sandbox, ANN, CHEST, Some(chest("a chest")));
    sandbox.run(SECOND / 2);
    for step in 1..=12 {
        let secret = seed * step;
        if step % seed == 0 {
            let (ammo, hunger, pace_mm) = (secret << 40, secret << 20, secret as i32);
            sandbox.hold(
                ANN,
                Orders {
                    ammo,
                    hunger,
                    ..orders(ANN)
                },
            );
            sandbox.hold(
                BOB,
                Orders {
                    pace_mm,
                    ..orders(BOB)
                },
            );
            let (bytes, place) = (vec![seed as u8; secret as usize % 32], at(secret as i32));
            let filled = chest(if hat_on_chest { "a hat" } else { "a chest" });
            write(
                &mut sandbox,
                ANN,
                CHEST,
                Some(filled.with_server_data(bytes.clone())),
            );
            for audience in [Audience::Group(RED), Audience::Owner(ANN)] {
                let marker = thing(place, bytes.clone()).seen_by(audience);
                write(&mut sandbox, ANN, EntityId(secret), Some(marker));
                show(
                    &mut sandbox,
                    ANN,
                    Effect::new(place, 1, bytes.clone()).seen_by(audience),
                );
            }
        }
        sandbox.run(SECOND / 10);
    }
    [EVE, CAT].map(|player| sandbox.take_plaintext(player))
}

#[test]
fn two_runs_that_differ_only_in_secrets_give_an_enemy_the_same_plaintext() {
    let ([enemy, mate], [other_enemy, other_mate]) = (plaintexts(2, false), plaintexts(3, false));
    assert!(enemy.len() > 400, "{} packets", enemy.len());
    assert!(enemy == other_enemy);
    assert!(mate != other_mate);
    assert!(enemy != plaintexts(2, true)[0], "a public change shows");
}
