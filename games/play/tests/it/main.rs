//! The client as a person runs it.

use std::io::{BufRead, BufReader, Lines};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

/// One of the workspace's binaries, which lie a folder above this test's.
fn binary(name: &str) -> PathBuf {
    let test = std::env::current_exe().unwrap();
    test.parent().unwrap().with_file_name(name)
}

/// A process and what it prints.
struct Talker(Child, Lines<BufReader<ChildStdout>>);

impl Talker {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self(child, lines)
    }

    /// The rest of the next line that starts with `label`.
    fn said(&mut self, label: &str) -> String {
        let rest = |line: String| Some(line.strip_prefix(label)?.trim().to_owned());
        self.1
            .by_ref()
            .map_while(Result::ok)
            .find_map(rest)
            .expect(label)
    }
}

impl Drop for Talker {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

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

/// Waits until the pixel right of the crosshair has more of one channel, blue 0 or green 1, than of
/// the others. Xvfb's file ends with the screen's rows.
fn await_colour(folder: &Path, channel: usize) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(30) {
        let file = std::fs::read(folder.join("Xvfb_screen0")).unwrap();
        let pixel = &file[file.len() - 4 * (1280 * 360 - 700)..][..3];
        if (0..3).all(|other| other == channel || pixel[channel].saturating_sub(pixel[other]) > 20)
        {
            return;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    panic!("the screen never showed channel {channel}");
}

#[test]
#[ignore = "needs Xvfb, xdotool, Mesa, and the myriad binary, which `cargo test --workspace` builds"]
fn a_person_joins_looks_about_walks_and_shoots_and_the_recording_replays() {
    let folder = tempfile::tempdir().unwrap();
    let (myriad, recording) = (binary("myriad"), folder.path().join("game"));
    let floor = folder.path().join("floor.obj");
    std::fs::write(
        &floor,
        "v -99 0 -99\nv 99 0 -99\nv 99 0 99\nv -99 0 99\nf 1 2 3 4\n",
    )
    .unwrap();
    let xvfb = "-displayfd 1 -nolisten tcp -screen 0 1280x720x24 -fbdir".split(' ');
    let mut screen = Talker::start(Command::new("Xvfb").args(xvfb).arg(folder.path()));
    let display = format!(":{}", screen.said(""));
    let dev = "dev --port 0 --console-port 0 --spawn 0,0,0 --level".split(' ');
    let mut cluster = Talker::start(Command::new(&myriad).args(dev).arg(&floor));

    let mut play = Command::new(binary("myriad-play"));
    play.arg("--no-antialiasing");
    play.args(["--player", "7", "--join", &cluster.said("join"), "--level"])
        .arg(&floor);
    let mut play = Talker::start(
        play.arg("--record")
            .arg(&recording)
            .env("DISPLAY", &display),
    );
    assert_eq!(play.said("playing as"), "7");
    let xdotool = |script: &str| {
        let status = Command::new("xdotool")
            .args(script.split(' '))
            .env("DISPLAY", &display)
            .status();
        assert!(status.unwrap().success());
    };
    xdotool("mousemove 640 360 click 1 sleep 0.3 mousemove_relative -- 1 -400");
    await_colour(folder.path(), 0);
    xdotool("mousemove_relative 1 800");
    await_colour(folder.path(), 1);
    xdotool("keydown w mousedown 1 sleep 1.5 keyup w mouseup 1 sleep 0.5 key Escape key Escape");

    let mut figure = |label| play.said(label).parse::<f32>().unwrap();
    // At 10 m/s and a shot each 150 ms, give or take a software renderer's long frames.
    assert!((5.0..30.0).contains(&figure("metres run")));
    assert!((3.0..20.0).contains(&figure("shots")));
    assert!(figure("inputs applied") > 10.0);
    assert!(play.0.wait().unwrap().success());
    let replay = Command::new(myriad)
        .arg("replay")
        .arg(recording)
        .arg("--level")
        .arg(floor)
        .status();
    assert!(replay.unwrap().success());
}
