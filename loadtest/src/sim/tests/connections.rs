//! Connections that wrap, move, die and come back.

use std::cell::RefCell;
use std::rc::Rc;

use myriad_client::Notice;
use myriad_proto::Position;
use myriad_proto::fields::Value;
use myriad_proto::packet::Rejection;
use myriad_proto::session::{ClientMessage, DisconnectReason};
use rand::{Rng, SeedableRng};

use super::drill::*;
use super::*;
use crate::sim::faults::Fault;
use crate::sim::hosts::Node;
use crate::sim::household::{address_of, player_of};

/// Every run starts just below the wrap of sequence numbers, input numbers and ticks. Half the
/// range of a 16-bit counter is 328 s at 100 Hz.
#[test]
fn a_player_who_idles_for_over_half_of_a_counters_range_moves_as_before() {
    let mut field = field(&load(2, 1));
    field.wait(340_000);
    field.script(0, |_| running(5.0));
    field.wait(1000);
    field.script(0, |_| Input::default());
    field.wait(500);
    assert_eq!(field.avatar(0).position.x, HOME.x + 5000);
    assert_eq!(field.seen(1, 0).x, HOME.x + 5000);
    assert_eq!(field.statistics(0).corrections, 0);
    assert_eq!(
        field.total(|counters| counters.rejected.iter().sum::<u64>() + counters.inputs_skipped),
        0
    );
}

#[test]
fn a_client_that_dies_and_rejoins_at_once_from_the_same_port_gets_its_avatar_back() {
    let mut field = field(&load(2, 1));
    field.once(
        0,
        Input {
            order: TELEPORT,
            at: Position {
                x: HOME.x + 7000,
                ..HOME
            },
            ..Input::default()
        },
    );
    field.wait(1000);
    field.inject(Fault::Restart(0));
    field.wait(1000);
    assert_eq!(field.avatar(0).position.x, HOME.x + 7000);
    assert_eq!(field.client(0).state().position.x, HOME.x + 7000);
    assert_eq!(field.seen(1, 0).x, HOME.x + 7000);
    assert_eq!(field.seen(0, 1), HOME);
    assert_eq!(
        field.total(|counters| counters.disconnects[DisconnectReason::Replaced as usize]),
        1
    );
}

#[test]
fn a_silent_client_times_out_and_its_avatar_waits_for_the_grace_period_only() {
    for (silence_ms, has_waited) in [(25_000, true), (35_000, false)] {
        let mut field = field(&load(2, 1));
        field.once(
            0,
            Input {
                order: TELEPORT,
                at: Position {
                    x: HOME.x + 7000,
                    ..HOME
                },
                ..Input::default()
            },
        );
        field.wait(1000);
        field.inject(Fault::Partition(0..1, ms(silence_ms)));
        field.wait(9500);
        assert_eq!(field.disconnects, 0);
        field.wait(silence_ms - 9600);
        assert_eq!(field.disconnects, 1);
        assert_eq!(
            field.total(|counters| counters.disconnects[DisconnectReason::TimedOut as usize]),
            1
        );
        assert_eq!(field.view(1).get(player_of(0)).is_some(), has_waited);
        // Either way it goes on where it was: as the same avatar, or from its last save.
        field.wait(1500);
        let x = HOME.x + 7000;
        assert_eq!(
            field.total(|counters| counters.reconnects),
            u64::from(has_waited)
        );
        assert_eq!((field.avatar(0).position.x, field.seen(1, 0).x), (x, x));
    }
}

#[test]
fn the_player_server_and_the_relay_follow_a_new_port_within_a_second() {
    let mut field = field(&load(2, 1));
    field.script(0, |_| running(1.0));
    field.inject(Fault::Rebind(0));
    field.wait(1000);
    let statistics = field.statistics(0);
    assert!(statistics.inputs_made - statistics.inputs_applied <= 5);
    assert_eq!(statistics.corrections, 0);
    assert!(field.view_age(0) < ms(200), "{:?}", field.view_age(0));
    assert_eq!(field.total(|counters| counters.address_changes), 1);
    let relays = field
        .cluster
        .relays
        .iter()
        .map(|relay| relay.core.counters());
    assert_eq!(
        relays.map(|counters| counters.address_changes).sum::<u64>(),
        1
    );
}

#[test]
fn packets_replayed_from_another_address_are_counted_and_move_nothing() {
    let mut field = field(&load(2, 1));
    let captured = Rc::new(RefCell::new(Vec::new()));
    let tape = captured.clone();
    field.tap = Some(Box::new(move |upload| {
        tape.borrow_mut().push((upload.to, upload.packet.clone()))
    }));
    field.wait(500);
    field.tap = None;
    field.wait(100);
    let captured = captured.take();
    let to_players = captured
        .iter()
        .filter(|(to, _)| matches!(Node::at(*to), Node::Player(_)))
        .count();
    let to_relays = captured.len() - to_players;
    assert!(to_players == 100 && to_relays > 0);
    for (to, packet) in captured {
        let (now, from) = (field.now(), address_of(0, 9));
        (field.cluster.mailbox(Node::at(to))).receive(now, from, packet);
    }
    field.wait(500);
    assert_eq!(
        field.total(|counters| counters.rejected[Rejection::Replayed as usize]),
        100
    );
    assert_eq!(field.total(|counters| counters.address_changes), 0);
    let relays = || {
        field
            .cluster
            .relays
            .iter()
            .map(|relay| relay.core.counters())
    };
    assert_eq!(
        relays()
            .map(|counters| counters.rejected[Rejection::Replayed as usize])
            .sum::<u64>(),
        to_relays as u64
    );
    assert!(relays().all(|counters| counters.address_changes == 0));
    assert_eq!(field.check_finally(), Ok(()));
}

#[test]
fn the_largest_input_and_state_play_through_loss_with_every_byte_changing() {
    assert_eq!((Input::BYTES, State::BYTES), (100, 1000));
    let mut field = field(&Load {
        rtt_ms: 150.0,
        loss_percent: 25.0,
        ..load(2, 1)
    });
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    field.script(0, move |_| Input {
        noise: rng.random(),
        velocity: rng.random(),
        ..Input::default()
    });
    field.wait(10_000);
    field.script(0, |_| Input::default());
    field.wait(1000);
    assert_eq!(field.statistics(0).corrections, 0);
    assert_eq!(field.total(|counters| counters.inputs_skipped), 0);
    assert_eq!(*field.client(0).state(), field.avatar(0));
    assert!(
        field.view_age(0) < ms(400),
        "tickets still come, in packets of their own"
    );
}

#[test]
fn a_burst_of_loss_longer_than_the_redundancy_costs_no_input() {
    let mut field = field(&Load {
        rtt_ms: 100.0,
        ..load(2, 1)
    });
    field.script(0, |_| running(5.0));
    for outage_ms in [110, 180, 250] {
        field.inject(Fault::Partition(0..1, ms(outage_ms)));
        field.wait(1000);
    }
    assert_eq!(field.total(|counters| counters.inputs_skipped), 0);
    assert_eq!(field.statistics(0).corrections, 0);
}

#[test]
fn the_view_returns_to_its_usual_delay_after_any_server_is_paused_for_two_seconds() {
    for node in [Node::Player, Node::World, Node::Relay] {
        let mut field = field(&load(2, 1));
        field.script(0, |_| running(1.0));
        field.wait(2000);
        let trail = |field: &Field| field.avatar(0).position.x - field.seen(1, 0).x;
        let (usual_age, usual_trail) = (field.view_age(1), trail(&field));
        for number in 0..2 {
            field.inject(Fault::Pause(node(number), ms(2000)));
        }
        field.wait(2000 + 6000);
        assert!(
            field.view_age(1) < usual_age + ms(15),
            "{:?}: {:?} against {usual_age:?}",
            node(0),
            field.view_age(1)
        );
        assert!(
            trail(&field) < usual_trail + 30,
            "{:?}: {} mm against {usual_trail}",
            node(0),
            trail(&field)
        );
        assert_eq!(field.check_finally(), Ok(()));
    }
}

#[test]
fn a_clock_that_is_one_percent_off_costs_no_input_and_no_delay() {
    for clock_rate in [990_000, 1_010_000] {
        let mut field = field(&load(1, 1));
        let machine = crate::sim::household::Machine {
            clock_rate,
            ..field.households[0].machine
        };
        let skewed = field.add(machine);
        field.wait(1000);
        field.script(skewed, |_| running(0.25));
        field.wait(60_000);
        assert_eq!(field.total(|counters| counters.inputs_skipped), 0);
        assert_eq!(field.statistics(skewed).corrections, 0);
        assert!(field.view_age(skewed) < field.view_age(0) + ms(20));
        assert!(field.client(skewed).world_time().0.abs_diff(field.now().0) < 15_000);
        assert!(
            (field.avatar(skewed).position.x - HOME.x).abs_diff(field.seen(0, skewed).x - HOME.x)
                < 30
        );
    }
}

#[test]
fn statistics_show_the_round_trip_the_loss_and_the_bandwidth() {
    let mut field = field(&Load {
        rtt_ms: 80.0,
        loss_percent: 20.0,
        ..load(1, 1)
    });
    field.wait(1000);
    let before = field.statistics(0);
    let samples: Vec<_> = (0..30)
        .map(|_| (field.wait(1000), field.statistics(0)).1)
        .collect();
    let mean = |figure: fn(&myriad_client::Statistics) -> f32| {
        samples.iter().map(figure).sum::<f32>() / 30.0
    };
    assert!((80.0..82.0).contains(&mean(
        |statistics| statistics.round_trip.as_secs_f32() * 1000.0
    )));
    assert!((0.17..0.23).contains(&mean(|statistics| statistics.loss_up)));
    assert!((0.17..0.23).contains(&mean(|statistics| statistics.loss_down)));
    let bits_per_second = (samples[29].bytes_down - before.bytes_down) as f32 * 8.0 / 30.0;
    assert!(
        (mean(|statistics| statistics.bits_per_second_down as f32) / bits_per_second - 1.0).abs()
            < 0.05
    );
}

#[test]
fn game_messages_are_answered_in_order_and_a_panic_in_game_code_harms_nobody() {
    let mut field = field(&Load {
        player_servers: Some(1),
        jitter_ms: 15.0,
        ..load(2, 1)
    });
    field.once(
        1,
        Input {
            order: PANIC,
            ..Input::default()
        },
    );
    field.wait(200);
    let (now, connection) = (
        field.now(),
        field.households[0].session.as_ref().unwrap().connection,
    );
    for number in 0..50 {
        field.cluster.players[0].core.handle_message(
            now,
            connection,
            ClientMessage::Game(vec![number, 99]),
        );
    }
    field.wait(200);
    let expected: Vec<_> = (0..50)
        .map(|number| Notice::Message(vec![99, number]))
        .collect();
    assert_eq!(
        field.households[0]
            .session
            .as_ref()
            .unwrap()
            .runner
            .bot
            .notices,
        expected
    );
    assert_eq!(field.cluster.players[0].core.tasks(), (0, 1));
    assert_eq!(field.check_finally(), Ok(()));
}

#[test]
fn a_client_may_take_longer_than_the_timeout_to_send_its_first_packet() {
    let mut field = field(&load(1, 1));
    let (now, request) = (
        field.now(),
        myriad_fleet::join::JoinRequest::new(player_of(5)),
    );
    let secret = myriad_proto::packet::Secret([1; 32]);
    let login = field.cluster.log_in(now, &request, secret.clone()).unwrap();
    let (setup, options) = (field.setup.clone(), Default::default());
    let mut client =
        myriad_client::Client::new(now, setup, options, &login.welcome, login.server, &secret)
            .unwrap();
    assert_eq!(client.timed_out(now + ms(30_000)), None);
    client
        .poll_transmit(now + ms(30_000), &mut [0; 1200])
        .unwrap();
    assert_eq!(client.timed_out(now + ms(39_000)), None);
    assert_eq!(
        client.timed_out(now + ms(40_000)),
        Some(DisconnectReason::TimedOut)
    );
}

#[test]
fn a_shutdown_runs_the_leave_hook_of_an_avatar_that_awaits_its_client() {
    let mut field = field(&load(2, 1));
    field.inject(Fault::Partition(1..2, ms(60_000)));
    field.wait(11_000);
    let now = field.now();
    let holds = |server: &&mut crate::sim::hosts::PlayerHost<Drill>| {
        server.core.states().any(|(id, _)| id == player_of(1))
    };
    field
        .cluster
        .players
        .iter_mut()
        .find(holds)
        .unwrap()
        .core
        .shut_down(now);
    field.wait(100);
    assert_eq!((field.avatars(1).len(), field.avatar(0).wounds), (0, 1));
}

#[test]
fn a_spectators_tasks_end_with_its_connection() {
    let mut field = field(&Load {
        player_servers: Some(1),
        ..load(1, 1)
    });
    let seat = myriad_proto::token::Seat::Spectator;
    let spectator = field.add(crate::sim::household::Machine {
        seat,
        ..field.households[0].machine
    });
    field.wait(500);
    let (now, connection) = (
        field.now(),
        field.households[spectator]
            .session
            .as_ref()
            .unwrap()
            .connection,
    );
    let server = &mut field.cluster.players[0].core;
    server.handle_message(now, connection, ClientMessage::Game(Vec::new()));
    assert_eq!(server.tasks().0, 1);
    server.disconnect(now, connection, DisconnectReason::Left);
    server.advance(now);
    assert_eq!(server.tasks().0, 0);
}
