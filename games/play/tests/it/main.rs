//! The client as a person runs it.

mod extras;
mod stage;

use std::net::TcpListener;
use std::process::Command;

use extras::Extras;
use stage::{Stage, binary};

#[test]
fn a_missing_server_is_reported_with_the_command_that_starts_one() {
    let closed = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let output = Command::new(binary("myriad-play"))
        .arg(format!("--join=http://{closed}"))
        .output()
        .unwrap();
    let text = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(
        text.contains(&closed.to_string()) && text.contains("`myriad dev"),
        "{text}"
    );
}

#[test]
#[ignore = "needs Xvfb, xdotool, Mesa, and the myriad binary, which `cargo test --workspace` builds"]
fn a_person_joins_looks_about_walks_and_shoots_and_the_recording_replays() {
    let mut stage = Stage::open();
    let right_of_crosshair = (700..701, 360..361);
    stage.xdotool("mousemove_relative -- 1 -400");
    stage.await_pixels("sky", &right_of_crosshair, 1, |[r, g, b]| b > r.max(g) + 20);
    stage.xdotool("mousemove_relative 1 800");
    stage.await_pixels("grass", &right_of_crosshair, 1, |[r, g, b]| {
        g > r.max(b) + 20
    });
    stage.xdotool(
        "keydown w mousedown 1 sleep 1.5 keyup w mouseup 1 sleep 0.5 key Escape key Escape",
    );

    // At 10 m/s and a shot each 150 ms, give or take a software renderer's long frames.
    assert!((5.0..30.0).contains(&stage.figure("metres run")));
    assert!((3.0..20.0).contains(&stage.figure("shots")));
    assert!(stage.figure("inputs applied") > 10.0);
    assert!(stage.play.0.wait().unwrap().success());
    let replay = Command::new(binary("myriad"))
        .args(["replay", "game", "--level", "floor.obj"])
        .current_dir(&stage.folder)
        .status();
    assert!(replay.unwrap().success());
}

#[test]
#[ignore = "needs Xvfb, xdotool, Mesa, and the myriad binary, which `cargo test --workspace` builds"]
fn a_person_sees_another_player_hits_it_kills_it_and_reads_of_both_kinds_of_kill() {
    let (middle, marker) = ((610..670, 330..390), (650..657, 370..377));
    let feed = (1100..1264, 16..64);
    let magenta = |[r, g, b]: [i32; 3]| r.min(b) > g + 50;
    let gold = |[r, g, b]: [i32; 3]| r > 220 && (180..225).contains(&g) && b < 110;
    let red = |[r, g, b]: [i32; 3]| r > 220 && g.max(b) < 90;
    let white = |colour: [i32; 3]| colour.iter().all(|&channel| channel > 240);
    let mut stage = Stage::open();
    let mut extras = Extras::join(&stage);
    // Down to the chest of the player who stands ahead.
    stage.xdotool("mousemove_relative 1 50");
    stage.await_pixels("the other player's shirt", &middle, 300, magenta);
    assert_eq!(
        [stage.count(&marker, gold), stage.count(&marker, red)],
        [0, 0]
    );
    assert_eq!(
        [stage.count(&feed, gold), stage.count(&feed, white)],
        [0, 0]
    );

    extras.stage_a_kill();
    stage.await_pixels("strangers in the feed", &feed, 10, white);
    stage.xdotool("mousedown 1");
    stage.await_pixels("a hit marker", &marker, 15, gold);
    stage.await_pixels("a kill marker", &marker, 15, red);
    stage.xdotool("mouseup 1");
    stage.await_pixels("the player's own kill in the feed", &feed, 10, gold);
    stage.xdotool("key Escape key Escape");
    // Four shots kill, and more may land before the first of them has been applied.
    assert!((4.0..8.0).contains(&stage.figure("hits confirmed")));
    assert_eq!(stage.figure("kills"), 1.0);
    assert_eq!(stage.figure("others in view"), 1.0);
}
