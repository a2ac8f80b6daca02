//! The baseline: a real redis-server, pipelined, with persistence off.

use std::fmt::Write as _;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use myriad_net::{thread, world_time};
use myriad_proto::Position;

use super::workload::{RADIUS_METRES, Workload};
use super::{Baseline, Error, PIPELINE, PLAYERS};

/// At the equator, on the sphere that Redis uses.
const METRES_PER_DEGREE: f64 = 111_226.3;
const START_TIMEOUT: Duration = Duration::from_secs(10);

/// Ends the server when it is dropped.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(super) struct Redis {
    connection: BufReader<TcpStream>,
    process: Process,
}

impl Redis {
    pub(super) fn start() -> Result<Self, Error> {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let child = Command::new("redis-server")
            .args(["--bind", "127.0.0.1", "--port", &address.port().to_string()])
            .args(["--save", "", "--appendonly", "no"])
            .stdout(Stdio::null())
            .spawn();
        let (process, began) = (Process(child.map_err(Error::NoRedis)?), Instant::now());
        let stream = loop {
            match TcpStream::connect(address) {
                Ok(stream) => break stream,
                Err(error) if began.elapsed() > START_TIMEOUT => return Err(Error::NoRedis(error)),
                Err(_) => std::thread::sleep(Duration::from_millis(10)),
            }
        };
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(START_TIMEOUT))?;
        let connection = BufReader::with_capacity(1 << 20, stream);
        Ok(Self {
            connection,
            process,
        })
    }

    pub(super) fn measure(
        mut self,
        workload: &mut Workload,
        window: Duration,
    ) -> io::Result<Baseline> {
        for first in (0..PLAYERS).step_by(PIPELINE as usize) {
            self.round(|n| add(first + n, workload.point(first + n).position))?;
        }
        let (redis_geosearch_per_second, redis_geosearch_results) = self.rate(window, |_| {
            let [lon, lat] = degrees(workload.anywhere());
            format!("GEOSEARCH world FROMLONLAT {lon:.7} {lat:.7} BYRADIUS {RADIUS_METRES} m")
        })?;
        let (redis_geoadd_per_second, _) = self.rate(window, |n| {
            add(
                n % PLAYERS,
                workload.pose(n % PLAYERS, world_time()).position,
            )
        })?;
        Ok(Baseline {
            redis_geosearch_per_second,
            redis_geosearch_results,
            redis_geoadd_per_second,
        })
    }

    /// Commands for each second of the server's CPU time, and their mean number of results.
    fn rate(
        &mut self,
        window: Duration,
        mut command: impl FnMut(u64) -> String,
    ) -> io::Result<(f64, f64)> {
        let pid = self.process.0.id();
        let (began, cpu_before) = (Instant::now(), thread::cpu_time(pid)?);
        let (mut commands, mut results) = (0, 0);
        while commands == 0 || began.elapsed() < window {
            results += self.round(|n| command(commands + n))?;
            commands += PIPELINE;
        }
        let cpu = (thread::cpu_time(pid)? - cpu_before).as_secs_f64();
        Ok((commands as f64 / cpu, results as f64 / commands as f64))
    }

    /// Sends a pipeline of commands, in the binary-safe form that Redis parses fastest, and counts
    /// the members in their replies.
    fn round(&mut self, command: impl FnMut(u64) -> String) -> io::Result<u64> {
        let mut pipeline = String::new();
        for command in (0..PIPELINE).map(command) {
            let _ = write!(pipeline, "*{}\r\n", command.split(' ').count());
            for word in command.split(' ') {
                let _ = write!(pipeline, "${}\r\n{word}\r\n", word.len());
            }
        }
        self.connection.get_mut().write_all(pipeline.as_bytes())?;
        let (mut members, mut line) = (0, String::new());
        for _ in 0..PIPELINE {
            line.clear();
            self.connection.read_line(&mut line)?;
            let count: u64 = match line.trim_end().split_at_checked(1) {
                Some((":", _)) => 0,
                Some(("*", count)) => count.parse().map_err(io::Error::other)?,
                _ => return Err(io::Error::other(format!("redis-server answered {line:?}"))),
            };
            for _ in 0..2 * count {
                self.connection.skip_until(b'\n')?;
            }
            members += count;
        }
        Ok(members)
    }
}

fn degrees(position: Position) -> [f64; 2] {
    let metres = position.to_metres();
    [metres.x, metres.z].map(|metres| metres / METRES_PER_DEGREE)
}

fn add(player: u64, position: Position) -> String {
    let [lon, lat] = degrees(position);
    format!("GEOADD world {lon:.7} {lat:.7} {player}")
}
