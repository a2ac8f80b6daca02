//! Each of the simulator's checks fails when its rule is broken.

use myriad_player_server::Entry;
use myriad_proto::{CellId, Epoch, Position};

use super::drill::*;
use super::*;
use crate::sim::agenda::QUANTUM;
use crate::sim::audit::{Violation, check_damage};
use crate::sim::faults::Fault;
use crate::sim::household::player_of;

/// Runs until a server does something that `wanted` picks, and has it do that a second time.
fn repeat(field: &mut Field, wanted: fn(&Entry) -> bool) -> Result<(), Violation> {
    for _ in 0..4000 {
        field.step()?;
        for journal in field
            .cluster
            .players
            .iter_mut()
            .map(|server| server.core.keep_journal())
        {
            journal.extend(journal.iter().copied().find(wanted));
        }
        field.check_quantum()?;
    }
    Ok(())
}

#[test]
fn an_input_applied_twice_is_caught() {
    let found = repeat(&mut field(&load(2, 1)), |entry| {
        matches!(entry, Entry::Step { input: Some(_), .. })
    });
    assert!(
        matches!(found, Err(Violation::InputOrder { .. })),
        "{found:?}"
    );
}

#[test]
fn damage_applied_twice_or_acknowledged_without_being_applied_is_caught() {
    let mut field = field(&load(2, 1));
    field.once(
        0,
        Input {
            order: STRIKE,
            target: 2,
            amount: 1,
            ..Input::default()
        },
    );
    let found = repeat(&mut field, |entry| matches!(entry, Entry::Event { .. }));
    assert!(
        matches!(found, Err(Violation::AppliedTwice { .. })),
        "{found:?}"
    );
    assert!(
        check_damage(5, 0, 4).is_err()
            && check_damage(5, 1, 7).is_err()
            && check_damage(5, 1, 6).is_ok()
    );
}

/// The player's server is told of a new owner of its cell, while the old owner carries on.
#[test]
fn a_cell_with_two_owners_is_caught_publishing_a_player_twice() {
    let mut field = field(&load(1, 1));
    let (now, cell) = (field.now(), CellId(0));
    assert_eq!(
        field.avatar(0).position,
        Position::new(30_000, 500_000, 30_000)
    );
    field.cluster.worlds[1]
        .core
        .assign(now, cell, Epoch(2))
        .unwrap();
    field.cluster.players[0]
        .core
        .router()
        .set_owner(cell, myriad_proto::ServerId(1), Epoch(2));
    // Otherwise the new owner's mail would tell the old one of its epoch.
    for player in [0, crate::sim::hosts::GATEWAY] {
        field.inject(Fault::Cut {
            player,
            world: 0,
            duration: ms(5000),
        });
    }
    let found = field.run(ms(1000) + QUANTUM);
    assert!(
        matches!(found, Err(Violation::PublishedTwice { .. })),
        "{found:?}"
    );
}

#[test]
fn actions_that_pile_up_are_caught_and_are_refused_at_the_servers_own_limit() {
    let mut field = field(&Load {
        player_servers: Some(1),
        ..load(1, 1)
    });
    field.script(0, |_| Input {
        order: NEVER_END,
        ..Input::default()
    });
    let found = field.run(ms(2000));
    assert!(
        matches!(found, Err(Violation::Unbounded { .. })),
        "{found:?}"
    );
    for _ in 0..8000 {
        field.step().unwrap();
    }
    assert_eq!(field.cluster.players[0].core.tasks().0, 128);
    assert!(field.total(|counters| counters.actions_refused) > 0);
}

#[test]
fn a_fault_that_never_stops_is_caught() {
    use crate::sim::hosts::Node;
    let forever = ms(100_000);
    for (fault, ailment) in [
        (Fault::Partition(0..1, forever), "still had inputs waiting"),
        (
            Fault::Pause(Node::World(0), forever),
            "was published by no cell",
        ),
        (Fault::Pause(Node::Relay(0), forever), "had a stale view"),
    ] {
        let mut field = field(&Load {
            relays: 1,
            ..load(1, 1)
        });
        field.inject(fault);
        assert_eq!(
            field.drain(ms(2000)),
            Err(Violation::NotRecovered(player_of(0), ailment))
        );
    }
}
