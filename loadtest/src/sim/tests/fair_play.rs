//! What a client cannot gain, and what an honest one does not lose.

use myriad_proto::packet::Rejection;

use super::drill::*;
use super::*;
use crate::sim::faults::Fault;
use crate::sim::household::Machine;

#[test]
fn two_hundred_inputs_a_second_of_10_ms_each_gain_no_distance() {
    let mut field = field(&load(1, 1));
    let cheat = field.add(Machine {
        clock_rate: 2_000_000,
        ..field.households[0].machine
    });
    field.wait(1000);
    let before = field.statistics(cheat).inputs_made;
    for index in [0, cheat] {
        field.script(index, |_| running(5.0));
    }
    field.wait(10_000);
    assert!(field.statistics(cheat).inputs_made - before >= 1999);
    let gain = field.avatar(cheat).position.x - field.avatar(0).position.x;
    assert!(
        gain.abs() <= 550,
        "{gain} mm in 50 m; the budget's lead of 100 ms is worth 500"
    );
}

#[test]
fn an_honest_burst_after_a_300_ms_stall_is_applied_whole() {
    let mut field = field(&load(1, 1));
    field.script(0, |_| running(5.0));
    field.wait(1000);
    field.inject(Fault::Stall(0, ms(300)));
    field.wait(1000);
    assert_eq!(field.total(|counters| counters.inputs_skipped), 0);
    assert_eq!(field.statistics(0).corrections, 0);
    assert_eq!(field.avatar(0).position.y, HOME.y);
}

#[test]
fn a_lag_switch_freezes_nobody_and_its_hoarded_inputs_are_not_replayed() {
    let mut field = field(&load(2, 1));
    field.script(0, |_| running(2.0));
    field.wait(1000);
    let x = field.avatar(0).position.x;
    field.inject(Fault::Stall(0, ms(2000)));
    field.wait(1000);
    assert!(
        HOME.y - field.seen(1, 0).y > 1500,
        "others see it sink at 2 m/s"
    );
    field.wait(2000);
    let ran = field.avatar(0).position.x - x;
    assert!(
        (1700..2400).contains(&ran),
        "{ran} mm in the one second since the switch"
    );
    let corrections = field.statistics(0).corrections;
    field.wait(1000);
    assert_eq!(field.statistics(0).corrections, corrections);
    assert_eq!(
        field.client(0).state().position.y,
        field.avatar(0).position.y
    );
}

#[test]
fn an_input_that_is_not_finite_is_rejected_and_touches_nothing() {
    for bad in [f32::NAN, f32::INFINITY] {
        let mut field = field(&load(1, 1));
        let before = field.avatar(0);
        field.once(
            0,
            Input {
                velocity: [3.0, bad, 0.0],
                noise: [1; 70],
                ..Input::default()
            },
        );
        field.wait(2000);
        assert!(field.total(|counters| counters.rejected[Rejection::Malformed as usize]) > 0);
        assert_eq!(
            (field.avatar(0), *field.client(0).state()),
            (before, before)
        );
        assert_eq!(field.check_finally(), Ok(()));
    }
}

/// The share of frames in which a player running at 5 m/s is not drawn 35 to 65 mm further on.
fn jerky_share(field: &mut Field, runner: usize) -> f64 {
    field.script(runner, |_| running(5.0));
    field.script(0, |_| running(5.0));
    field.wait(3000);
    let drawn: Vec<_> = (0..1000)
        .map(|_| (field.wait(10), field.seen(0, runner).x).1)
        .collect();
    let jerks = drawn
        .windows(2)
        .filter(|pair| !(35..=65).contains(&(pair[1] - pair[0])));
    jerks.count() as f64 / 1000.0
}

#[test]
fn a_jittery_sender_and_a_slow_one_look_smooth_to_others() {
    let mut jittery = field(&Load {
        rtt_ms: 100.0,
        jitter_ms: 30.0,
        loss_percent: 5.0,
        ..load(2, 1)
    });
    let share = jerky_share(&mut jittery, 1);
    assert!(share < 0.01, "{share}");

    let mut calm = field(&load(1, 1));
    let mut machine = Machine {
        frame_hz: 30,
        ..calm.households[0].machine
    };
    machine.options.send_hz = 20;
    let slow = calm.add(machine);
    calm.wait(1000);
    let share = jerky_share(&mut calm, slow);
    assert!(share < 0.01, "{share}");
}

#[test]
fn a_360_hz_screen_moves_in_every_frame_on_100_inputs_a_second() {
    let mut field = field(&load(1, 1));
    let fast = field.add(Machine {
        frame_hz: 360,
        ..field.households[0].machine
    });
    field.wait(1000);
    let (sender, drawn) = std::sync::mpsc::channel();
    field.script(fast, move |client| {
        sender.send(client.pose().position.x).unwrap();
        running(9.0)
    });
    let before = field.statistics(fast).inputs_made;
    field.wait(2000);
    assert!((field.statistics(fast).inputs_made - before).abs_diff(200) <= 2);
    let drawn: Vec<_> = drawn.try_iter().skip(5).collect();
    assert!(
        drawn.len() > 700
            && drawn
                .windows(2)
                .all(|pair| (20..=30).contains(&(pair[1] - pair[0])))
    );
}
