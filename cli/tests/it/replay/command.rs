//! `myriad replay` and `--record`, run as a user runs them.

use std::path::Path;

use myriad_client::Options;
use myriad_client::recording::{Fate, Record, ShotCase};
use myriad_loadtest::Trace;
use myriad_proto::session::ServerMessage;

use super::arena::Arena;
use super::{Fight, ROUGH, SHOOTER, UNFAIR, records, replay};
use crate::process::{myriad, take_turn};

/// The exit status, and all that it printed.
fn run_in(folder: &Path, arguments: &str) -> (i32, String) {
    let output = myriad(arguments).current_dir(folder).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), text)
}

#[track_caller]
fn expect(file: &[u8], flags: &str, status: i32, words: &[&str]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.rec"), file).unwrap();
    let floor = "v 0 0 0\nv 0 0 9\nv 9 0 0\nf 1 2 3\n";
    std::fs::write(folder.path().join("floor.obj"), floor).unwrap();
    let (exit, text) = run_in(folder.path(), &format!("replay a.rec {flags}"));
    assert_eq!(exit, status, "{text}");
    (words.iter()).for_each(|word| assert!(text.contains(word), "no {word:?} in:\n{text}"));
    folder
}

#[test]
fn an_honest_recording_passes_whole_or_cut_and_a_bad_file_exits_with_2_and_its_cause() {
    let file = &ROUGH.file;
    let checked = format!("{} checked", ROUGH.applied.len());
    expect(file, "", 0, &["no difference", &checked]);
    expect(file, "--events", 0, &["damage from", "silent player"]);
    expect(
        &file[..file.len() / 2],
        "",
        0,
        &["no difference", "cut off"],
    );

    let changed = |place: usize| {
        let mut file = file.clone();
        file[place] += 1;
        file
    };
    expect(
        &changed(file.len() / 2),
        "",
        2,
        &["a.rec", "damaged at byte", "checked"],
    );
    expect(&changed(8), "", 2, &["format version 2", "newer release"]);
    let folder = expect(file, "", 0, &[]);
    std::fs::write(folder.path().join("newer.rec"), changed(8)).unwrap();
    let (exit, text) = run_in(folder.path(), "replay a.rec --export newer.rec");
    assert!(exit == 2 && text.contains("holds a recording"), "{text}");
    expect(b"t_ms,player\n", "", 2, &["not a Myriad recording"]);
    expect(b"", "", 2, &["cut off within its header"]);
    expect(file, "--level floor.obj", 2, &["made on level", "--level"]);
    expect(file, "--shot 0", 2, &["no shot 0"]);
    expect(file, "--export a.rec", 2, &["holds a recording"]);
    let other_game = include_bytes!("../../../../client/src/recording/version-1.rec");
    expect(other_game, "", 2, &["\"adder\"", "\"shooter\""]);
}

#[test]
fn a_server_whose_step_differs_exits_with_1_and_the_input_is_named() {
    let mut number = 0;
    let fight = Fight::record(Arena::new(Options::default(), |_| {}), |arena| {
        arena.play(500);
        let so_far = arena.hero().take_recorded();
        let mut stretches = records(&so_far).into_iter().filter_map(|(_, it)| match it {
            Record::Stretch(stretch) => Some(stretch),
            _ => None,
        });
        let mut stretch = stretches.next_back().unwrap();
        arena.record(Default::default());
        number = myriad_proto::session::FIRST_INPUT.0 + arena.hero().statistics().inputs_made;
        arena.play(10);
        (stretch.first.0, stretch.checksums) = (number, vec![0x0bad_f00d]);
        arena
            .hero()
            .handle_message(ServerMessage::Stretch(stretch.into()));
    });
    let named = format!("input {number}, at");
    expect(&fight.file, "", 1, &[&named, "0badf00d on the server"]);
}

#[test]
fn a_disputed_shot_is_marked_and_shown_from_both_ends_with_its_cause() {
    let shots = replay(&SHOOTER, &UNFAIR.file).shots;
    let is_denied = |it: &ShotCase| {
        it.is_disputed() && it.hit_on_screen().is_some() && matches!(it.fate, Fate::Judged(_))
    };
    let (case, number) = shots.iter().zip(1..).find(|it| is_denied(it.0)).unwrap();
    let target = format!("hit {} (", case.hit_on_screen().unwrap().id);
    expect(&UNFAIR.file, "--shots", 0, &["DISPUTED", &target]);
    let words = [
        &target,
        "on the server",
        "could not rewind",
        "DRAWN",
        "health",
    ];
    expect(&UNFAIR.file, &format!("--shot {number}"), 0, &words);
}

#[test]
fn an_exported_trace_gives_back_each_recorded_pose_and_drives_a_benchmark() {
    let folder = expect(&UNFAIR.file, "--export t.csv", 0, &["of 1 players"]);
    let trace = Trace::load(&folder.path().join("t.csv")).unwrap();
    let own = records(&UNFAIR.file).into_iter().filter_map(|it| match it {
        (time, Record::Snapshot(snapshot)) => Some((time, snapshot.own?)),
        _ => None,
    });
    let own = Vec::from_iter(own);
    assert!((230..=250).contains(&own.len()), "8 s at 30 Hz");
    for (time, pose) in &own[..own.len() - 1] {
        let played = trace.pose(0, *time - own[0].0);
        assert_eq!((played.position, played.aim), (pose.position, pose.aim));
    }
    let on_server = |at| UNFAIR.applied.iter().any(|it| it.2.position == at);
    let agreed = own.iter().filter(|it| on_server(it.1.position)).count();
    assert!(agreed > own.len() * 8 / 10, "{agreed}");

    let folder = expect(
        &UNFAIR.file,
        "--export t.csv --others",
        0,
        &["of 4 players"],
    );
    let _turn = take_turn();
    let (status, text) = run_in(folder.path(), "bench codec --seconds 0.1 --trace t.csv");
    assert_eq!(status, 0, "{text}");
}

#[test]
fn dev_records_a_bot_over_real_sockets_and_refuses_a_path_that_it_cannot_write() {
    let (folder, _turn) = (tempfile::tempdir().unwrap(), take_turn());
    let dev = |path| {
        run_in(
            folder.path(),
            &format!("dev --bots 2 --seconds 0.5 --port 0 --record {path}"),
        )
    };
    let (status, text) = dev("missing/a.rec");
    assert!(status == 2 && text.contains("missing/a.rec"), "{text}");
    let (status, text) = dev("a.rec");
    assert_eq!(status, 0, "{text}");
    let (status, text) = run_in(folder.path(), "replay a.rec");
    assert_eq!(status, 0, "{text}");
    assert!(
        text.contains("no difference") && !text.contains("cut off"),
        "{text}"
    );
}

#[test]
fn a_server_without_audits_tells_nothing_and_its_recording_does_not_pass() {
    let arena = Arena::new(Options::default(), |settings| settings.audits = false);
    let fight = Fight::record(arena, |arena| arena.play(2000));
    let is_servers = |record: &Record| matches!(record, Record::Stretch(_) | Record::Verdict(_));
    assert!(
        !records(&fight.file)
            .iter()
            .any(|(_, record)| is_servers(record))
    );
    expect(&fight.file, "", 1, &["0 checked", "audits = true"]);
}
