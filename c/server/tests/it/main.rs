//! The C programs of `c/examples`, built with `cc` and run against real clusters.

mod probe;

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

const C: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const FLOOR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/floor.obj");

/// Where cargo has put the libraries.
fn libraries() -> PathBuf {
    std::env::current_exe().unwrap().parent().unwrap().into()
}

fn cc(folder: &TempDir, sources: &[&str], library: &str) -> PathBuf {
    let program = folder
        .path()
        .join(Path::new(sources[0]).file_stem().unwrap());
    let mut cc = Command::new("cc");
    cc.current_dir(Path::new(C).join("examples"));
    cc.args(
        "-std=gnu11 -Wall -Wextra -Wpedantic -Werror -O2 -ffp-contract=off -I../include".split(' '),
    );
    cc.args(["-I.", "-I../server/include"]);
    cc.args(sources).arg("-o").arg(&program);
    cc.arg("-L").arg(libraries()).arg(format!("-l{library}"));
    succeed(cc.arg(format!("-Wl,-rpath,{}", libraries().display())));
    program
}

/// A program that finds its library by the path that it was linked with.
fn run(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_remove("LD_LIBRARY_PATH");
    command
}

#[track_caller]
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [out, error] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?}\n{out}{error}");
    out.into_owned()
}

/// A `dev` cluster in which everyone starts at the middle of the floor.
struct Cluster {
    process: Child,
    join: String,
    database: String,
}

impl Cluster {
    fn start(program: &Path, level: impl AsRef<Path>) -> Self {
        let mut command = run(program);
        command.args("dev --port 0 --console-port 0 --spawn 0,0,0 --level".split(' '));
        command.arg(level.as_ref());
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.as_mut().unwrap()).lines();
        let mut address = |label| {
            let line = lines.find_map(|line| line.ok().filter(|line| line.starts_with(label)));
            line.expect(label).rsplit(' ').next().unwrap().to_owned()
        };
        Self {
            join: address("join"),
            database: address("database"),
            process,
        }
    }

    fn grant(&self, player: u64) -> String {
        post(&self.join, "join", &format!("{{\"player\": {player}}}"))
    }
}

fn post(server: &str, path: &str, json: &str) -> String {
    let request = minreq::post(format!("{server}/v1/{path}")).with_body(json);
    let answer = request
        .with_header("content-type", "application/json")
        .send();
    answer.unwrap().as_str().unwrap().to_owned()
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

#[test]
#[ignore = "needs the myriad binary, which `cargo test --workspace` builds"]
fn a_c_program_joins_moves_sees_and_shoots_and_its_recording_replays() {
    let folder = TempDir::new().unwrap();
    let (duel, recording) = (
        cc(&folder, &["duel.c"], "myriad_c"),
        folder.path().join("duel.rec"),
    );
    let myriad = libraries().with_file_name("myriad");
    let cluster = Cluster::start(&myriad, FLOOR);
    let grants = [1, 2, 2].map(|player| cluster.grant(player));
    let said = succeed(run(&duel).arg(FLOOR).args(grants).arg(&recording));
    assert_eq!(said, "joined\nmoved\nseen\nshot\nreconnected\n");
    succeed(
        run(&myriad)
            .arg("replay")
            .arg(recording)
            .args(["--level", FLOOR]),
    );
}

#[test]
fn a_step_in_c_runs_on_both_ends_with_no_misprediction() {
    let folder = TempDir::new().unwrap();
    let server = cc(&folder, &["hover_server.c", "hover.c"], "myriad_c_server");
    let client = cc(&folder, &["hover_client.c", "hover.c"], "myriad_c");
    let cluster = Cluster::start(&server, FLOOR);
    let grants = [1, 2].map(|player| cluster.grant(player));
    assert_eq!(
        succeed(run(&client).arg(FLOOR).args(grants)),
        "flew\nshot down, and respawned\n0 mispredictions\n0 mispredictions\n"
    );
}

#[test]
fn the_server_of_a_c_game_has_the_simulator_and_the_usual_exit_statuses() {
    let folder = TempDir::new().unwrap();
    let server = cc(&folder, &["hover_server.c", "hover.c"], "myriad_c_server");
    let sim = "sim --players 4 --seconds 1 --rtt-ms 80 --max-mispredicted-percent 0 --level";
    succeed(
        run(&server)
            .args(sim.split(' '))
            .args([FLOOR, "--spawn", "0,0,0"]),
    );
    let missing = run(&server)
        .args(["dev", "--level", "missing.obj"])
        .output();
    assert_eq!(missing.unwrap().status.code(), Some(2));
}
