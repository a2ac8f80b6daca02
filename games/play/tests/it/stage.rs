//! A screen in memory, a cluster on a flat floor, and the client playing there.

use std::fs::File;
use std::io::{BufRead, BufReader, Lines, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub(crate) const PATIENCE: Duration = Duration::from_secs(20);
const FLOOR: &str = "v -99 0 -99\nv 99 0 -99\nv 99 0 99\nv -99 0 99\nf 1 2 3 4\n";
const WIDTH: usize = 1280;
const HEIGHT: usize = 720;

/// Columns and rows of the screen.
type Area = (Range<usize>, Range<usize>);

/// One of the workspace's binaries, which lie a folder above this test's.
pub(crate) fn binary(name: &str) -> PathBuf {
    let test = std::env::current_exe().unwrap();
    test.parent().unwrap().with_file_name(name)
}

/// A process and what it prints.
pub(crate) struct Talker(pub(crate) Child, Lines<BufReader<ChildStdout>>);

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

pub(crate) struct Stage {
    pub(crate) play: Talker,
    pub(crate) join: String,
    display: String,
    _servers: [Talker; 2],
    /// It has the level, `floor.obj`, and the recording, `game`.
    pub(crate) folder: TempDir,
}

impl Stage {
    /// Player 7 stands at the origin, faces +X, and has the mouse.
    pub(crate) fn open() -> Self {
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("floor.obj"), FLOOR).unwrap();
        let start = |program: PathBuf, arguments: &str, display: &str| {
            let mut command = Command::new(program);
            command.args(arguments.split(' ')).current_dir(&folder);
            Talker::start(command.env("DISPLAY", display))
        };
        let xvfb = format!("-displayfd 1 -nolisten tcp -screen 0 {WIDTH}x{HEIGHT}x24 -fbdir .");
        let mut screen = start("Xvfb".into(), &xvfb, "");
        let dev = "dev --port 0 --console-port 0 --spawn 0,0,0 --level floor.obj";
        let mut cluster = start(binary("myriad"), dev, "");
        let (display, join) = (format!(":{}", screen.said("")), cluster.said("join"));
        let flags =
            format!("--no-antialiasing --player 7 --join {join} --level floor.obj --record game");
        let mut play = start(binary("myriad-play"), &flags, &display);
        assert_eq!(play.said("playing as"), "7");
        let stage = Self {
            play,
            join,
            display,
            _servers: [cluster, screen],
            folder,
        };
        stage.xdotool("mousemove 640 360 click 1 sleep 0.3");
        stage
    }

    pub(crate) fn xdotool(&self, script: &str) {
        let status = Command::new("xdotool")
            .args(script.split(' '))
            .env("DISPLAY", &self.display)
            .status();
        assert!(status.unwrap().success());
    }

    /// How many pixels have a red, green and blue that are `wanted`. Xvfb's file ends with the screen's rows.
    pub(crate) fn count(&self, (columns, rows): &Area, wanted: fn([i32; 3]) -> bool) -> usize {
        let mut file = File::open(self.folder.path().join("Xvfb_screen0")).unwrap();
        let from_end = 4 * WIDTH * (HEIGHT - rows.start);
        file.seek(SeekFrom::End(-(from_end as i64))).unwrap();
        let mut bytes = vec![0; 4 * WIDTH * rows.len()];
        file.read_exact(&mut bytes).unwrap();
        let pixels = bytes
            .chunks(4 * WIDTH)
            .flat_map(|row| &row.as_chunks::<4>().0[columns.clone()]);
        pixels
            .filter(|&&[b, g, r, _]| wanted([r, g, b].map(i32::from)))
            .count()
    }

    #[track_caller]
    pub(crate) fn await_pixels(
        &self,
        what: &str,
        area: &Area,
        least: usize,
        wanted: fn([i32; 3]) -> bool,
    ) {
        let start = Instant::now();
        while self.count(area, wanted) < least {
            assert!(start.elapsed() < PATIENCE, "the screen never showed {what}");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// The next such line of the summary.
    pub(crate) fn figure(&mut self, label: &str) -> f32 {
        self.play.said(label).parse().unwrap()
    }
}
