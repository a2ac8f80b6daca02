//! `myriad loadtest`: its scenarios, its agents, and what it says of stalls.

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::loadtest::{Outcome, Run, loadtest};
use crate::process::{Process, myriad, take_turn};

/// On a bare square with sides of `metres`. What bots do there does not depend on their punctuality.
fn on_a_floor(metres: u32, flags: &str) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    let level = folder.path().join("floor.obj");
    let text = format!("v 0 0 0\nv 0 0 {metres}\nv {metres} 0 {metres}\nv {metres} 0 0\nf 1 2 3 4");
    std::fs::write(&level, text).unwrap();
    Run::start(myriad(&format!("loadtest {flags} --max-late-percent 100 --level")).arg(level))
        .finish()
}

fn points<'a>(run: &'a Outcome, stage: &'a str) -> Vec<&'a Value> {
    let timeline = run.report["timeline"].as_array().unwrap();
    Vec::from_iter(timeline.iter().filter(|point| point["stage"] == stage))
}

fn stall(process: Pid, millis: u64) {
    kill_process(process, Signal::STOP).unwrap();
    std::thread::sleep(Duration::from_millis(millis));
    kill_process(process, Signal::CONT).unwrap();
}

#[test]
fn bots_ramp_up_and_converge_without_a_shot() {
    let _turn = take_turn();
    let flags = "--scenario converge --players 10 --ramp-seconds 2 --seconds 2";
    let run = on_a_floor(80, flags);
    run.assert_clean("sockets", 10.0);
    // Scattered evenly, fewer than half would be so near to the middle.
    assert!(run.number("players_converged") >= 9.0);
    assert_eq!(run.number("shots_fired"), 0.0);
    let halfway = points(&run, "ramp")[0]["players"].as_u64().unwrap();
    assert!((1..10).contains(&halfway), "{halfway}");
    let hold = points(&run, "hold");
    assert_eq!(hold.len(), 2);
    for server in hold[1]["servers"].as_array().unwrap() {
        assert!(server["resident_bytes"].as_u64() > Some(1 << 20));
        assert!(server["open_descriptors"].as_u64() > Some(3));
    }
}

#[test]
fn bots_storm_in_and_fight_while_they_churn_and_no_leave_is_a_disconnect() {
    let _turn = take_turn();
    let flags = "--scenario login-storm,churn --players 12 --session-seconds 4 --seconds 3";
    let run = on_a_floor(40, flags);
    run.assert_clean("sockets", 12.0);
    // Twelve places, each vacated every 4 s, make nine leaves in 3 s.
    assert!((6.0..=10.0).contains(&run.number("planned_leaves")));
    let logins = |point: &&Value| point["logins_per_second"].as_f64() > Some(0.0);
    assert!(points(&run, "hold").iter().any(logins));
    assert_eq!(run.number("rejoins"), 0.0);
    let longest = |key: &str| run.report[key]["max"].as_f64().unwrap();
    assert!(0.0 < longest("login_queue_ms") && longest("login_queue_ms") < longest("login_ms"));
    assert!(run.number("shots_confirmed") > 0.0);
}

#[test]
fn a_generator_that_stalls_fails_the_run_and_its_lost_frames_count_as_latency() {
    let _turn = take_turn();
    let mut run = loadtest("--players 4 --seconds 1.5");
    run.await_log("measuring");
    // So long that its bots time out.
    stall(Pid::from_child(&run.process.0), 4200);
    let run = run.finish();
    assert_eq!(run.status, Some(1));
    assert_eq!(run.report["generator_fell_behind"], true);
    assert!(run.number("input_to_state_ms_p99") > 4000.0);
    assert!(run.report["generator_lag_ms"]["max"].as_f64() > Some(4000.0));
}

#[test]
fn logins_that_are_unanswered_at_the_end_are_timed_and_fail_the_run() {
    let _turn = take_turn();
    let mut run =
        loadtest("--players 4 --viewers 0 --scenario churn --session-seconds 0.5 --seconds 3.5");
    let join_server = run.process_of("join-server 0");
    run.await_log("measuring");
    stall(join_server, 4200);
    let run = run.finish();
    assert_eq!(run.status, Some(1));
    assert!(run.number("logins_overdue") > 0.0);
    assert!(
        run.report["objectives_missed"]
            .to_string()
            .contains("unanswered")
    );
    assert!(run.report["login_ms"]["max"].as_f64() >= Some(2000.0));
}

#[test]
fn inputs_keep_their_schedule_while_a_server_stalls() {
    let _turn = take_turn();
    let mut run = loadtest("--players 4 --seconds 1.5 --max-input-to-state-ms 400");
    let server = run.process_of("player-server 0");
    run.await_log("measuring");
    stall(server, 700);
    let run = run.finish();
    assert_eq!(run.status, Some(1));
    assert_eq!(run.report["generator_fell_behind"], false);
    assert!(run.number("input_to_state_ms_p99") > 600.0);
    assert!(run.number("inputs_sent") > 0.8 * 4.0 * 150.0);
}

#[test]
fn agents_on_loopback_share_the_bots_by_their_threads_and_are_sent_the_trace() {
    let _turn = take_turn();
    let (_dev, line) = Process::start(&mut myriad("dev --port 0 --seconds 60 --log warn"));
    let url = line.split_whitespace().nth(1).unwrap();
    let agent = |threads| {
        let flags = format!("load-agent --listen 127.0.0.1:0 --threads {threads}");
        Process::start(&mut myriad(&flags))
    };
    let (small, large) = (agent(1), agent(2));
    let trace = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &trace,
        "t_ms,player,x,y,z,yaw,pitch\n0,a,0,0,0,0,0\n900,a,3,0,0,90,0",
    )
    .unwrap();
    let mut command = myriad(&format!(
        "loadtest --join {url} --agents {},{} --players 9 --seconds 0.5 --scenario recorded --trace",
        small.1.trim(),
        large.1.trim()
    ));
    let run = Run::start(command.arg(trace.path())).finish();
    run.assert_clean("sockets", 9.0);
    let agents = run.report["generators"].as_array().unwrap();
    for (address, bots) in [(&small.1, 3), (&large.1, 6)] {
        let name = format!("agent {}", address.trim());
        let agent = agents.iter().find(|agent| agent["name"] == name).unwrap();
        assert_eq!(agent["bots"], json!(bots));
        let threads = agent["threads"].as_array().unwrap();
        assert_eq!(threads.len(), bots / 3);
        assert!(
            threads
                .iter()
                .all(|thread| thread["frames"].as_u64() > Some(0))
        );
    }
}

#[test]
fn an_agent_without_keys_stays_on_loopback() {
    let output = myriad("load-agent --listen 0.0.0.0:0").output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("needs keys"));
}
