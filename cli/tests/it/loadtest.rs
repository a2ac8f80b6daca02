//! `myriad loadtest` and `myriad dev`, with real processes and real packets.

use std::io::{BufRead, BufReader, Lines};
use std::path::Path;
use std::process::{ChildStderr, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::process::{Process, eventually, myriad, take_turn};

const ARENA: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../shared/data/levels/zdm2.glb"
);

/// A load test under way.
pub(crate) struct Run {
    pub(crate) process: Process,
    log: Lines<BufReader<ChildStderr>>,
    folder: tempfile::TempDir,
}

pub(crate) struct Outcome {
    pub(crate) status: Option<i32>,
    pub(crate) report: Value,
}

impl Run {
    pub(crate) fn start(command: &mut Command) -> Self {
        let folder = tempfile::tempdir().unwrap();
        command.arg("--report").arg(folder.path().join("r.json"));
        let mut child = command
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let log = BufReader::new(child.stderr.take().unwrap()).lines();
        Self {
            process: Process(child),
            log,
            folder,
        }
    }

    /// The rest of the next line of the log that has `text`.
    pub(crate) fn await_log(&mut self, text: &str) -> String {
        let rest = |line: String| Some(line.split_once(text)?.1.to_owned());
        self.log
            .by_ref()
            .map(Result::unwrap)
            .find_map(rest)
            .expect(text)
    }

    pub(crate) fn process_of(&mut self, server: &str) -> Pid {
        Pid::from_raw(
            self.await_log(&format!("{server} is process "))
                .parse()
                .unwrap(),
        )
        .unwrap()
    }

    pub(crate) fn finish(mut self) -> Outcome {
        // The servers share this pipe, so it ends only once none of them is left.
        self.log.for_each(|line| eprintln!("{}", line.unwrap()));
        let report = std::fs::read(self.folder.path().join("r.json")).unwrap();
        let report: Value = serde_json::from_slice(&report).unwrap();
        eprintln!("{report:#}");
        Outcome {
            status: self.process.status(),
            report,
        }
    }
}

impl Outcome {
    #[track_caller]
    pub(crate) fn number(&self, key: &str) -> f64 {
        self.report[key].as_f64().expect(key)
    }

    #[track_caller]
    pub(crate) fn assert_clean(&self, io: &str, players: f64) {
        assert_eq!(self.status, Some(0));
        assert_eq!(self.report["io"], io);
        assert_eq!(self.number("players_joined"), players);
        assert_eq!(self.number("disconnects"), 0.0);
        assert_eq!(self.number("players_fallen"), 0.0);
        assert!(self.number("inputs_sent") > 0.0);
        assert!(self.number("inputs_applied") >= 0.999 * self.number("inputs_sent"));
        assert!(self.number("inputs_applied") <= self.number("inputs_sent"));
    }
}

pub(crate) fn loadtest(flags: &str) -> Run {
    Run::start(&mut myriad(&format!("loadtest {flags}")))
}

fn fight_in_the_arena(io: &str) {
    let _turn = take_turn();
    let mut command = myriad(
        "loadtest --players 200 --viewers 40 --seconds 10 --player-servers 2 --world-servers 2 --cells 2x2",
    );
    // Unoptimised bots on a small machine fall behind, and skip some frames.
    command.args(["--max-late-percent", "100"]);
    let run = Run::start(command.args(["--io", io, "--level", ARENA])).finish();
    run.assert_clean(io, 200.0);
    assert!(run.number("inputs_sent") > 0.5 * 200.0 * 100.0 * 10.0);
    assert_eq!(run.number("mispredictions"), 0.0);
    assert!(run.number("shots_confirmed") > 100.0);
    assert!(run.number("damage_events_between_servers") > 50.0);
    assert_eq!(
        run.number("damage_events_applied"),
        run.number("damage_events_acknowledged")
    );
    assert!(run.number("players_in_view_median") > 150.0);
    // Both world servers have work only if the level lies across their cells' border.
    let servers = run.report["servers"].as_array().unwrap();
    let states = servers
        .iter()
        .filter_map(|server| server["states_stored"].as_f64());
    assert_eq!(
        states
            .filter(|&stored| stored > 0.1 * run.number("inputs_sent"))
            .count(),
        2
    );
}

#[test]
#[ignore = "needs shared/data"]
fn two_hundred_players_fight_across_servers_and_cells_on_sockets() {
    fight_in_the_arena("sockets");
}

#[test]
#[ignore = "needs root and shared/data"]
fn two_hundred_players_fight_across_servers_and_cells_on_xdp() {
    fight_in_the_arena("xdp");
}

#[test]
#[ignore = "needs root"]
fn xdp_serves_ipv6_on_several_queues() {
    let _turn = take_turn();
    let run = loadtest("--io xdp --ipv6 --workers 2 --players 20 --seconds 1").finish();
    run.assert_clean("xdp", 20.0);
}

#[test]
#[ignore = "needs root, to give up its privileges"]
fn xdp_without_privileges_fails_with_the_remedy_and_does_not_fall_back() {
    let mut command = Command::new("setpriv");
    command.args([
        "--bounding-set=-all",
        env!("CARGO_BIN_EXE_myriad"),
        "loadtest",
        "--io=xdp",
    ]);
    let run = Run::start(&mut command).finish();
    assert_eq!((run.status, run.number("players_joined")), (Some(1), 0.0));
    assert!(
        run.report["objectives_missed"][0]
            .as_str()
            .unwrap()
            .contains("run as root")
    );
}

#[test]
fn a_small_crowd_plays_in_the_generated_world_through_a_hangup_under_nohup() {
    let _turn = take_turn();
    let flags = "loadtest --players 20 --seconds 1 --player-servers 2 --threads 2";
    let mut command = Command::new("nohup");
    let mut run = Run::start(
        command
            .arg(env!("CARGO_BIN_EXE_myriad"))
            .args(flags.split(' ')),
    );
    run.await_log("measuring");
    kill_process(Pid::from_child(&run.process.0), Signal::HUP).unwrap();
    let run = run.finish();
    run.assert_clean("sockets", 20.0);
    assert!(run.number("players_in_view_median") > 10.0);
    assert!(run.number("down_bits_per_second_median") > 0.0);
}

#[test]
fn a_bad_network_on_ipv6_delays_inputs_and_loses_none() {
    let _turn = take_turn();
    let run =
        loadtest("--ipv6 --players 10 --seconds 1 --rtt-ms 80 --jitter-ms 10 --loss-percent 5")
            .finish();
    run.assert_clean("sockets", 10.0);
    assert!(run.number("input_to_state_ms_p99") >= 80.0);
}

#[test]
fn when_a_world_server_dies_play_goes_on_and_the_report_says_so() {
    let _turn = take_turn();
    let mut run = loadtest("--players 10 --seconds 1");
    let world_server = run.process_of("world-server 0");
    run.await_log("measuring");
    kill_process(world_server, Signal::KILL).unwrap();
    let run = run.finish();
    assert_eq!(run.status, Some(1));
    assert_eq!(run.report["servers_died"], json!(["world-server 0"]));
    assert_eq!(run.number("disconnects"), 0.0);
    assert!(run.number("inputs_applied") > 0.0);
}

#[test]
fn the_bots_of_a_player_server_move_if_it_stops_and_rejoin_if_it_dies() {
    let _turn = take_turn();
    for (signal, seconds, moves, rejoins) in
        [(Signal::TERM, 2, 5.0, 0.0), (Signal::KILL, 8, 0.0, 5.0)]
    {
        let mut run = loadtest(&format!(
            "--players 10 --player-servers 2 --seconds {seconds}"
        ));
        let player_server = run.process_of("player-server 1");
        run.await_log("measuring");
        kill_process(player_server, signal).unwrap();
        let run = run.finish();
        assert_eq!(run.status, Some(1));
        assert_eq!(run.report["servers_died"], json!(["player-server 1"]));
        let counts = ["moves", "disconnects", "rejoins"].map(|key| run.number(key));
        assert_eq!(counts, [moves, rejoins, rejoins]);
    }
}

#[test]
fn no_server_outlives_a_load_test_that_is_killed() {
    let _turn = take_turn();
    let mut run = loadtest("--players 1 --seconds 60");
    let servers = [
        "join-server 0",
        "world-server 0",
        "relay 0",
        "player-server 0",
    ]
    .map(|server| run.process_of(server));
    run.process.stop(Signal::KILL);
    for server in servers {
        // Unlike the rest of its entry, this link goes before anything has reaped the process.
        let program = format!("/proc/{}/exe", server.as_raw_nonzero());
        eventually(|| Path::new(&program).read_link().err());
    }
}

#[test]
fn a_hangup_that_takes_the_log_away_leaves_the_report_and_no_folders() {
    let _turn = take_turn();
    let temporary = tempfile::tempdir().unwrap();
    let leftovers = || temporary.path().read_dir().unwrap().count();
    // These tests may be under `nohup` themselves.
    let mut command = Command::new("env");
    command.args(["--default-signal=HUP", env!("CARGO_BIN_EXE_myriad")]);
    command.args(["loadtest", "--players=1", "--seconds=60"]);
    let mut run = Run::start(command.env("TMPDIR", temporary.path()));
    run.await_log("joining");
    assert!(leftovers() > 0);
    drop(run.log);
    assert_eq!(run.process.stop(Signal::HUP), Some(1));
    let report = std::fs::read(run.folder.path().join("r.json")).unwrap();
    let report: Value = serde_json::from_slice(&report).unwrap();
    assert_eq!((&report["interrupted"], leftovers()), (&json!(true), 0));
}

#[test]
fn a_load_test_joins_the_cluster_that_dev_prints() {
    let _turn = take_turn();
    let (mut dev, line) = Process::start(&mut myriad("dev --bots 3 --port 0 --log warn"));
    let url = line.split_whitespace().nth(1).unwrap();
    let run = loadtest(&format!("--join {url} --players 5 --seconds 0.5")).finish();
    run.assert_clean("sockets", 5.0);
    assert_eq!(dev.stop(Signal::INT), Some(0));
}

#[test]
fn bad_flags_and_files_exit_with_2_before_anything_starts() {
    for (flags, cause) in [
        ("--players 0", "--players"),
        ("--cells 2", "as in 2x2"),
        ("--cells 101x1", "at most 100000 m across"),
        ("--loss-percent 101", "from 0 to 100"),
        ("--level gone.glb", "gone.glb"),
        ("--trace gone.csv", "gone.csv"),
        ("--report gone/r.json", "gone/r.json"),
        ("--scenario recorded", "needs --trace"),
        ("--scenario roam,converge", "neither roam"),
        ("--scenario login-storm --ramp-seconds 5", "has no ramp"),
        ("--session-seconds 5", "needs --scenario churn"),
        ("--agents 127.0.0.1:1", "--join"),
        ("--max-players 5", "--find-capacity"),
        ("--join /v1", "http://HOST:PORT"),
        ("--join /v1 --io xdp", "cannot be used with"),
    ] {
        let output = myriad(&format!("loadtest {flags}")).output().unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2) && error.contains(cause),
            "{flags}: {error}"
        );
    }
}
