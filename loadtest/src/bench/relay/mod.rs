//! One relay on real sockets, serving viewers of a full cell, beside a plain `send_to` loop.
//!
//! The relay is the production driver. Its CPU time is that of its worker and of the thread that
//! runs its QUIC link, so frames and reports coming in are counted, and so is the kernel's whole
//! loopback path going out. The source and the audience use other CPUs, or share one.

mod audience;
mod source;

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use myriad_net::thread::{allowed_cpus, pin_to};
use myriad_net::tls::{Credentials, Role};
use myriad_proto::snapshot::{Tiling, ViewSettings};
use myriad_proto::{Grid, ServerId, TickRate};
use myriad_relay::{Handle, Options, Source, Status};
use serde::Serialize;

use self::audience::Audience;
use crate::Trace;

/// The reference cell.
const PLAYERS: usize = 10_000;

/// Long enough for every viewer to join and be sent every keyframe.
const WARM_UP: Duration = Duration::from_secs(4);

const BASELINE: Duration = Duration::from_secs(1);

/// The worker's thread is named `relay`, and the link's starts the same way.
const THREAD_PREFIX: &str = "relay";

const LOOPBACK: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

/// What `myriad bench relay` found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RelayReport {
    /// All of the relay's CPU time, for each packet that it sent.
    pub us_per_packet: f64,
    /// The baseline: `send_to` of ready bytes, of the same mean size, to the same sockets.
    pub plain_send_us_per_packet: f64,
    /// Viewers, divided by the cores that the relay used. A relay that falls behind merges ticks, so
    /// each viewer counts only for the share of the ticks that it received.
    pub viewers_per_core: f64,
    /// The viewers connected.
    pub viewers: usize,
    /// The cores that the relay used.
    pub cores: f64,
    /// Packets a second to each viewer.
    pub packets_per_viewer_per_second: f64,
    /// What each viewer was sent, IP and UDP headers included.
    pub down_bits_per_second: f64,
    /// What the world server sent the relay.
    pub source_bits_per_second: f64,
    /// Distinct ticks that a viewer received each second. A relay that falls behind sends fewer
    /// than the world's 100.
    pub ticks_per_viewer_per_second: f64,
    /// The share of the relay's packets that viewers received and opened.
    pub delivered_share: f64,
    /// Players updated in the last second, at the one viewer that decodes.
    pub players_in_view: usize,
    /// Times that the relay cut a viewer's rate in the window.
    pub back_offs: u64,
}

/// What the benchmark's threads share.
#[derive(Clone, Copy)]
struct Plan<'a> {
    trace: &'a Trace,
    tiling: Tiling,
    began: Instant,
    done: &'a AtomicBool,
}

/// Stops the other threads however the measurement ends.
struct Finish<'a>(&'a AtomicBool);

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Serves `viewers` for `duration`. Each stands and aims as one of 10,000 copies of `trace` does.
pub fn run(trace: &Trace, viewers: usize, duration: Duration) -> io::Result<RelayReport> {
    let grid = Grid::new([0.0; 2], 1000.0, 1, 1).expect("one cell of 1 km");
    let tiling = Tiling::new(grid, TickRate::default(), ViewSettings::default());
    let plan = Plan {
        trace,
        tiling: tiling.expect("the defaults"),
        began: Instant::now(),
        done: &AtomicBool::new(false),
    };
    let cpus = allowed_cpus()?;
    let (relay_cpu, other_cpus) = (cpus[0], [cpus[cpus.len() - 1], cpus[cpus.len() / 2]]);
    thread::scope(|scope| {
        let measure = || {
            let _finish = Finish(plan.done);
            pin_to(other_cpus[0])?;
            let (feed, source) = source::start(plan)?;
            scope.spawn(source);
            pin_to(relay_cpu)?;
            let runtime = runtime("relay-link")?;
            let sources = vec![Source {
                address: feed,
                cells: grid.cells().collect(),
            }];
            let options = Options::new(
                ServerId(0),
                Credentials::development(Role::Relay),
                plan.tiling,
                LOOPBACK,
                sources,
            );
            let relay = runtime
                .block_on(myriad_relay::start(options))
                .map_err(io::Error::other)?;
            pin_to(other_cpus[1])?;
            let audience = Audience::new(plan, relay.address(), viewers)?;
            let (seats, heard) = (audience.addresses(), audience.heard());
            scope.spawn(|| audience.run());
            pin_to(relay_cpu)?;
            thread::sleep(WARM_UP);
            let before = Reading::take(&relay, &heard)?;
            thread::sleep(duration);
            let after = Reading::take(&relay, &heard)?;
            drop((relay, runtime));
            after.report_since(&before, &seats)
        };
        // On a thread of its own, so that the caller's is not left pinned.
        thread::scope(|inner| inner.spawn(measure).join()).expect("the measurement does not panic")
    })
}

fn runtime(name: &str) -> io::Result<tokio::runtime::Runtime> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder
        .worker_threads(1)
        .thread_name(name)
        .enable_all()
        .build()
}

struct Reading {
    status: Status,
    heard: audience::Heard,
    cpu: Duration,
}

impl Reading {
    /// Waits for the relay's next status, so that its counters and the clocks are of one instant.
    fn take(relay: &Handle, heard: &std::sync::Mutex<audience::Heard>) -> io::Result<Self> {
        let (stale, asked) = (relay.status().time, Instant::now());
        while relay.status().time == stale && asked.elapsed() < WARM_UP {
            thread::sleep(Duration::from_millis(1));
        }
        let mut cpu = Duration::ZERO;
        for task in fs::read_dir("/proc/self/task")? {
            let task = task?.path();
            if fs::read_to_string(task.join("comm"))
                .is_ok_and(|name| name.starts_with(THREAD_PREFIX))
            {
                cpu += cpu_time(&task)?;
            }
        }
        Ok(Self {
            status: relay.status(),
            heard: *heard.lock().expect("no holder panics"),
            cpu,
        })
    }

    fn report_since(&self, before: &Self, seats: &[SocketAddr]) -> io::Result<RelayReport> {
        let (old, new, viewers) = (
            before.status.counters,
            self.status.counters,
            self.status.viewers,
        );
        let (packets, bytes) = (
            new.packets_sent - old.packets_sent,
            new.bytes_sent - old.bytes_sent,
        );
        if packets == 0 || viewers == 0 {
            return Err(io::Error::other(
                "the relay served nobody; is the machine overloaded?",
            ));
        }
        let seconds = self.status.time.since(before.status.time).as_secs_f64();
        let cpu_seconds = (self.cpu - before.cpu).as_secs_f64();
        let per_viewer_second = |total: u64| total as f64 / seconds / viewers as f64;
        Ok(RelayReport {
            us_per_packet: cpu_seconds * 1e6 / packets as f64,
            plain_send_us_per_packet: plain_send_micros(seats, (bytes / packets) as usize)?,
            viewers_per_core: (self.heard.ticks - before.heard.ticks) as f64
                / f64::from(TickRate::default().hz())
                / cpu_seconds,
            viewers,
            cores: cpu_seconds / seconds,
            packets_per_viewer_per_second: per_viewer_second(packets),
            down_bits_per_second: per_viewer_second(8 * (bytes + 28 * packets)),
            source_bits_per_second: 8.0 * (new.source_bytes - old.source_bytes) as f64 / seconds,
            ticks_per_viewer_per_second: per_viewer_second(self.heard.ticks - before.heard.ticks),
            delivered_share: ((self.heard.packets - before.heard.packets) as f64 / packets as f64)
                .min(1.0),
            players_in_view: self.heard.players_in_view,
            back_offs: new.back_offs - old.back_offs,
        })
    }
}

/// The CPU time of the thread whose folder in `/proc` this is.
fn cpu_time(task: &std::path::Path) -> io::Result<Duration> {
    let statistics = fs::read_to_string(task.join("schedstat"))?;
    let nanos = statistics.split(' ').next().unwrap_or_default().parse();
    Ok(Duration::from_nanos(nanos.map_err(io::Error::other)?))
}

fn plain_send_micros(seats: &[SocketAddr], bytes: usize) -> io::Result<f64> {
    let (socket, packet) = (UdpSocket::bind(LOOPBACK)?, vec![0; bytes]);
    let own = std::path::Path::new("/proc/thread-self");
    let (began, cpu, mut sent) = (Instant::now(), cpu_time(own)?, 0);
    while began.elapsed() < BASELINE {
        for seat in seats {
            socket.send_to(&packet, seat)?;
        }
        sent += seats.len();
    }
    Ok((cpu_time(own)? - cpu).as_secs_f64() * 1e6 / sent as f64)
}
