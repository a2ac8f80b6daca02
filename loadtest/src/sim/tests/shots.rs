//! Shots and damage, from a client's screen to a victim on another player server.

use myriad_client::view::Tier;
use myriad_proto::glam::Vec3;
use myriad_proto::{EntityId, Position};

use super::drill::*;
use super::*;
use crate::sim::faults::Fault;
use crate::sim::household::player_of;

/// Has a player strafe at 15 m/s across the border at x = 40 m, and turn round every 400 ms.
fn strafe(field: &mut Field, index: usize) {
    let at = Position::new(37_000, HOME.y, 45_000);
    field.once(
        index,
        Input {
            order: TELEPORT,
            at,
            ..Input::default()
        },
    );
    field.wait(100);
    let mut frame = 0;
    field.script(index, move |_| {
        frame += 1;
        running(if frame / 40 % 2 == 0 { 15.0 } else { -15.0 })
    });
    field.wait(1000);
}

#[test]
fn a_graze_of_a_fast_strafer_is_judged_as_the_screen_showed_it_to_2_cm() {
    for (rtt_ms, jitter_ms, loss_percent) in
        [(35.0, 0.0, 0.0), (100.0, 20.0, 5.0), (100.0, 0.0, 25.0)]
    {
        for (margin, hits) in [(-0.02, true), (0.02, false)] {
            let mut field = field(&Load {
                rtt_ms,
                jitter_ms,
                loss_percent,
                ..load(2, 1)
            });
            strafe(&mut field, 1);
            let mut frame = 0;
            field.script(0, move |client| {
                frame += 1;
                let target = client.view().unwrap().get(player_of(1)).unwrap();
                // A lost keyframe at a tile's edge leaves a moment of coarser drawing.
                let is_exact = target.tier == Tier::Near && !target.gliding;
                let centre = target.pose.position;
                let side = centre.relative_to(HOME).cross(Vec3::Y).normalize();
                let edge = side * (RADIUS + margin) * if frame % 2 == 0 { 1.0 } else { -1.0 };
                Input {
                    order: SHOOT * u8::from(frame % 3 == 0 && is_exact),
                    at: centre.offset(edge),
                    ..Input::default()
                }
            });
            field.wait(6000);
            field.script(0, |_| Input::default());
            field.wait(2000);
            let found = field.statistics(0);
            let least = if loss_percent == 0.0 { 200 } else { 180 };
            assert!(
                found.shots >= least,
                "{} of 200 frames were exact",
                found.shots
            );
            let expected = if hits { found.shots } else { 0 };
            assert_eq!(
                (found.hits_on_screen, found.hits_confirmed, found.false_hits),
                (expected, expected, 0),
                "at {loss_percent}% loss"
            );
        }
    }
}

#[test]
fn the_midpoint_of_a_teleport_is_a_miss_on_screen_and_on_the_server() {
    let mut field = field(&load(2, 1));
    let place = |x| Position::new(x, HOME.y, 45_000);
    let mut frame = 0;
    field.script(1, move |_| {
        frame += 1;
        let at = place(if frame / 13 % 2 == 0 { 39_200 } else { 40_800 });
        Input {
            order: TELEPORT * u8::from(frame % 13 == 0),
            at,
            ..Input::default()
        }
    });
    field.wait(500);
    field.script(0, move |_| Input {
        order: SHOOT,
        at: place(40_000),
        ..Input::default()
    });
    field.wait(2000);
    let found = field.statistics(0);
    assert_eq!(
        (found.shots, found.hits_on_screen, found.false_hits),
        (200, 0, 0)
    );
    field.script(0, move |_| Input {
        order: SHOOT,
        at: place(40_800),
        ..Input::default()
    });
    field.wait(1000);
    assert!(field.statistics(0).hits_confirmed > 30, "its ends are hits");
}

#[test]
fn a_shot_from_beyond_the_rewind_cap_is_judged_at_the_cap() {
    let mut field = field(&Load {
        rtt_ms: 600.0,
        ..load(2, 1)
    });
    field.once(
        1,
        Input {
            order: TELEPORT,
            at: Position::new(20_000, HOME.y, 40_000),
            ..Input::default()
        },
    );
    field.wait(100);
    field.script(1, |_| running(5.0));
    field.wait(2000);
    let at = field.seen(0, 1);
    field.once(
        0,
        Input {
            order: SHOOT,
            at,
            ..Input::default()
        },
    );
    field.wait(1000);
    let found = field.statistics(0);
    assert_eq!((found.hits_on_screen, found.hits_confirmed), (1, 0));
    assert_eq!(field.total(|counters| counters.rewinds_clamped), 1);
}

fn strike(EntityId(target): EntityId, amount: u16, delay_ms: u16) -> Input {
    Input {
        order: STRIKE,
        target: target as u8,
        amount,
        delay_ms,
        ..Input::default()
    }
}

#[test]
fn damage_to_a_border_runner_applies_once_though_links_keep_breaking() {
    let mut field = field(&load(2, 1));
    strafe(&mut field, 1);
    let mut frame = 0;
    field.script(0, move |_| {
        frame += 1;
        if frame % 2 == 0 && frame <= 1000 {
            strike(player_of(1), 1, 0)
        } else {
            Input::default()
        }
    });
    // A period that drifts against the strikes cuts calls at every stage of their way.
    for round in 0..1000 {
        field.run(Duration::from_micros(10_250)).unwrap();
        field.inject(Fault::Cut {
            player: round % 2,
            world: round / 2 % 2,
            duration: ms(5),
        });
    }
    field.wait(2000);
    let retries: u64 = field
        .cluster
        .players
        .iter_mut()
        .map(|server| server.core.router().counters().retries)
        .sum();
    assert!(retries > 20, "{retries}");
    assert_eq!(field.avatar(1).wounds, 500);
    assert_eq!(field.total(|counters| counters.damage_acknowledged), 500);
    assert_eq!(
        field.total(|counters| counters.damage_from_other_servers),
        500
    );
    assert_eq!(field.statistics(1).mispredictions, 0);
}

#[test]
fn a_dead_player_can_start_damage_for_300_ms_and_no_longer() {
    for (delay_ms, wounds) in [(270, 1), (330, 0)] {
        let mut field = field(&load(2, 1));
        field.once(0, strike(player_of(1), 10_000, 0));
        field.once(1, strike(player_of(0), 1, delay_ms));
        field.wait(2000);
        assert_eq!(
            (field.avatar(1).wounds, field.avatar(0).wounds),
            (10_000, wounds)
        );
        assert_eq!(
            field.total(|counters| counters.damage_from_other_servers),
            1 + u64::from(wounds)
        );
    }
}

#[test]
fn damage_that_cannot_be_delivered_within_its_deadline_never_lands_later() {
    let mut field = field(&load(2, 1));
    for world in 0..2 {
        field.inject(Fault::Pause(
            crate::sim::hosts::Node::World(world),
            ms(1500),
        ));
    }
    field.once(0, strike(player_of(1), 1, 0));
    field.wait(4000);
    assert_eq!(
        (
            field.avatar(1).wounds,
            field.total(|counters| counters.calls_failed)
        ),
        (0, 1)
    );
}
