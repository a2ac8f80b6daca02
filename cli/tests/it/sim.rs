//! `myriad sim`, run as a user runs it.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::process::{myriad, take_turn};

const SMALL: &str =
    "sim --players 8 --seconds 1 --rtt-ms 60 --jitter-ms 10 --loss-percent 5 --report r.json";

/// The exit status, standard error and report, which is then removed.
fn run(command: &mut Command, folder: &Path) -> (Option<i32>, String, Value) {
    let _turn = take_turn();
    let output = command.current_dir(folder).output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    let report = std::fs::read(folder.join("r.json")).expect(&log);
    std::fs::remove_file(folder.join("r.json")).unwrap();
    (
        output.status.code(),
        log,
        serde_json::from_slice(&report).unwrap(),
    )
}

#[test]
fn one_seed_gives_one_digest_in_every_process_and_another_seed_another() {
    let folder = tempfile::tempdir().unwrap();
    let [first, again, other] = [5, 5, 6].map(|seed| {
        let (status, log, report) = run(
            &mut myriad(&format!("{SMALL} --seed {seed}")),
            folder.path(),
        );
        assert_eq!(status, Some(0), "{log}");
        assert_eq!(report["io"], "virtual");
        report["state_digest"].clone()
    });
    assert_eq!(first, again);
    assert_ne!(first, other);
}

#[test]
fn a_missed_objective_exits_with_1_writes_the_report_and_prints_a_command_that_repeats_it() {
    let folder = tempfile::tempdir().unwrap();
    let (status, log, report) = run(
        &mut myriad(&format!("{SMALL} --max-input-to-state-ms 20")),
        folder.path(),
    );
    assert_eq!(status, Some(1));
    assert!(
        report["objectives_missed"][0]
            .as_str()
            .unwrap()
            .ends_with("over 20 ms")
    );

    let (_, command) = log.split_once("to repeat this run: ").unwrap();
    let (status, _, repeated) = run(Command::new("sh").args(["-c", command]), folder.path());
    assert_eq!(status, Some(1));
    assert!(!report["state_digest"].is_null());
    assert_eq!(repeated["state_digest"], report["state_digest"]);
}
