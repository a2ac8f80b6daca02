//! `doctor` and `bench input`. What they measure is not judged here.

use serde_json::Value;

use crate::process::{myriad, take_turn};

#[test]
fn the_doctor_prints_a_remedy_and_fails_only_if_xdp_was_asked_for() {
    for (flag, status) in [("", 0), ("--io xdp", 1)] {
        let output = myriad(&format!("doctor --interface nowhere0 {flag}"))
            .output()
            .unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        assert_eq!(output.status.code(), Some(status));
        for expected in [
            "kernel",
            "privileges",
            "buffers",
            "clock",
            "remedy: name one",
        ] {
            assert!(text.contains(expected), "{text}");
        }
    }
}

#[test]
#[ignore = "needs root and two CPUs"]
fn the_benchmark_measures_all_three_paths_and_xdp_stops_the_junk() {
    let _turn = take_turn();
    let output = myriad("bench input --players 20 --seconds 1 --only default,junk")
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    for key in [
        "xdp_us_per_input",
        "sockets_us_per_input",
        "echo_us_per_packet",
    ] {
        assert!(report[key].as_f64().unwrap() > 0.0, "{report}");
    }
    // Two thirds of it are malformed or unknown. The rest gets through only up to the rate limit.
    assert!(
        report["junk"]["dropped_by_xdp_percent"].as_f64().unwrap() > 70.0,
        "{report}"
    );
}
