//! The game's own binary, played by its bots.

use std::process::Command;

#[test]
fn bots_play_it_on_a_bad_network_with_no_misprediction_and_no_damage_lost() {
    let folder = tempfile::tempdir().unwrap();
    let (level, report) = (
        folder.path().join("yard.obj"),
        folder.path().join("report.json"),
    );
    std::fs::write(
        &level,
        "v -20 0 -20\nv -20 0 20\nv 20 0 20\nv 20 0 -20\nf 1 2 3 4\n",
    )
    .unwrap();
    let run = Command::new(env!("CARGO_BIN_EXE_survival"))
        .args(
            "sim --players 8 --seconds 12 --cells 2x2 --world-servers 2 --player-servers 2"
                .split(' '),
        )
        .args("--rtt-ms 80 --loss-percent 5 --level".split(' '))
        .args([level.as_os_str(), "--report".as_ref(), report.as_os_str()])
        .output()
        .unwrap();
    assert!(run.status.success(), "{run:?}");
    let report: serde_json::Value =
        serde_json::from_slice(&std::fs::read(report).unwrap()).unwrap();
    assert_eq!(report["mispredictions"], 0);
    assert!(
        report["damage_events_applied"].as_u64().unwrap() > 20,
        "{report}"
    );
    assert_eq!(
        report["damage_events_applied"],
        report["damage_events_acknowledged"]
    );
}
