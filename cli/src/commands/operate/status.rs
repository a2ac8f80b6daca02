//! `myriad status`.

use std::io::Write;
use std::net::SocketAddr;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::anyhow;
use myriad_fleet::Member;
use myriad_fleet::http::HttpError;
use myriad_fleet::http::admin::{OperatorClient, Report};
use myriad_net::tls::Role;
use myriad_net::world_time;
use myriad_proto::{CellId, Epoch, ServerId, WorldTime};
use serde::Serialize;

use super::Fleet;
use crate::commands::keys::days_until;
use crate::config::Config;
use crate::failure::Failure;

/// The time over which a server's use of the CPU is measured.
const CPU_WINDOW: Duration = Duration::from_millis(250);

/// How many times its clock is read in that time.
const SAMPLES: u32 = 5;

#[derive(Serialize)]
struct Status {
    /// Whether there are no `problems`.
    ok: bool,
    problems: Vec<String>,
    servers: Vec<Server>,
    cells: Vec<Cell>,
}

#[derive(Serialize)]
struct Server {
    role: &'static str,
    id: ServerId,
    admin: SocketAddr,
    up: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(flatten)]
    seen: Option<Seen>,
}

#[derive(Serialize)]
struct Seen {
    version: String,
    protocol: String,
    ready: bool,
    draining: bool,
    refused: Option<String>,
    load: Option<usize>,
    capacity: Option<usize>,
    cpu_cores: f64,
    /// How far its clock is ahead of this host's, give or take half of `round_trip_ms`.
    clock_offset_ms: f64,
    round_trip_ms: f64,
    keys: Option<String>,
    certificate_expires: Option<u64>,
    /// Those that it says it serves.
    cells: Vec<CellId>,
    #[serde(skip)]
    epochs: Vec<Epoch>,
    #[serde(skip)]
    identity: (Role, ServerId),
    #[serde(skip)]
    state: &'static str,
}

#[derive(Serialize)]
struct Cell {
    cell: CellId,
    owner: Option<ServerId>,
    epoch: Option<Epoch>,
}

pub(super) async fn show(
    fleet: &Fleet,
    config: Option<&Config>,
    json: bool,
) -> Result<(), Failure> {
    let mut members = Vec::from_iter(&fleet.membership.members);
    members.sort_by_key(|member| (member.service.role(), member.id));
    let answers = fleet.ask_each(members.into_iter(), observe).await;
    let servers = Vec::from_iter(answers.into_iter().map(Server::new));
    let cells = match config {
        Some(config) => listed_cells(fleet, config),
        None => servers.iter().flat_map(served_cells).collect(),
    };
    let problems = problems(&servers, &cells);
    let status = Status {
        ok: problems.is_empty(),
        problems,
        servers,
        cells,
    };
    let text = match json {
        true => serde_json::to_string_pretty(&status)? + "\n",
        false => table(&status),
    };
    std::io::stdout().write_all(text.as_bytes())?;
    match status.ok {
        true => Ok(()),
        false => Err(anyhow!("{}", status.problems.join("\n       ")).into()),
    }
}

fn listed_cells(fleet: &Fleet, config: &Config) -> Vec<Cell> {
    let count = config.world.cells.columns * config.world.cells.rows;
    Vec::from_iter((0..count).map(CellId).map(|cell| {
        let owner = fleet.membership.owners.get(&cell);
        Cell {
            cell,
            owner: owner.map(|owner| owner.server),
            epoch: owner.map(|owner| owner.epoch),
        }
    }))
}

/// Without a configuration, only the world servers know the grid.
fn served_cells(server: &Server) -> impl Iterator<Item = Cell> {
    let served = (server.seen.iter()).flat_map(|seen| seen.cells.iter().zip(&seen.epochs));
    served.map(|(&cell, &epoch)| Cell {
        cell,
        owner: Some(server.id),
        epoch: Some(epoch),
    })
}

/// The first request pays for the connection. Of the rest, the quickest times the clock best.
async fn observe(admin: OperatorClient) -> Result<Seen, HttpError> {
    let first = admin.status().await?;
    let sample = async || {
        tokio::time::sleep(CPU_WINDOW / SAMPLES).await;
        let sent = world_time();
        let report = admin.status().await?;
        Ok::<_, HttpError>(Seen::new(&first, sent, report, world_time()))
    };
    let mut seen = sample().await?;
    for _ in 1..SAMPLES {
        let earlier = std::mem::replace(&mut seen, sample().await?);
        if earlier.round_trip_ms < seen.round_trip_ms {
            seen.round_trip_ms = earlier.round_trip_ms;
            seen.clock_offset_ms = earlier.clock_offset_ms;
        }
    }
    Ok(seen)
}

impl Seen {
    fn new(first: &Report, sent: WorldTime, report: Report, heard: WorldTime) -> Self {
        let millis = |from: WorldTime, to: WorldTime| to.0.wrapping_sub(from.0) as i64 as f64 / 1e3;
        let (out, back) = (millis(sent, report.asked), millis(report.now, heard));
        let window = report.now.since(first.now).max(CPU_WINDOW).as_secs_f64();
        let load = report.load.as_ref();
        Self {
            load: load.map(|load| load.used),
            capacity: load.and_then(|load| load.capacity),
            cells: Vec::from_iter(load.iter().flat_map(|load| &load.cells).map(|cell| cell.0)),
            epochs: Vec::from_iter(load.iter().flat_map(|load| &load.cells).map(|cell| cell.1)),
            cpu_cores: ((report.cpu_seconds - first.cpu_seconds) / window).max(0.0),
            clock_offset_ms: (out - back) / 2.0,
            round_trip_ms: out + back,
            identity: (report.role, report.id),
            state: report.state(),
            version: report.version,
            protocol: report.protocol.to_string(),
            ready: report.ready,
            draining: report.draining,
            refused: report.refused,
            keys: report.keys,
            certificate_expires: report.certificate_expires,
        }
    }
}

impl Server {
    fn new((member, answer): (&Member, Result<Seen, HttpError>)) -> Self {
        let (role, id, admin) = (member.service.role(), member.id, member.admin);
        let seen = match answer {
            Ok(Seen {
                identity: (other, other_id),
                ..
            }) if (other.name(), other_id) != (role, id) => Err(format!(
                "{other} {other_id} answers at {admin}; give each an `admin` address that this host reaches"
            )),
            answer => answer.map_err(|error| error.explain()),
        };
        Self {
            role,
            id,
            admin,
            up: seen.is_ok(),
            error: seen.as_ref().err().cloned(),
            seen: seen.ok(),
        }
    }

    const fn state(&self) -> &'static str {
        match &self.seen {
            None => "down",
            Some(seen) => seen.state,
        }
    }
}

/// A server that drains is no problem, so long as another of its role is ready.
fn problems(servers: &[Server], cells: &[Cell]) -> Vec<String> {
    let mut problems = Vec::new();
    for server @ Server { role, id, .. } in servers {
        match (&server.error, server.state()) {
            (Some(error), _) => problems.push(format!("{role} {id} is down: {error}")),
            (None, "not ready") => problems.push(format!("{role} {id} is not ready")),
            _ => {}
        }
        if let Some(reason) = server.seen.as_ref().and_then(|seen| seen.refused.as_ref()) {
            problems.push(format!("{role} {id} is refused: {reason}"));
        }
    }
    for role in Role::SERVERS {
        let mut peers = servers.iter().filter(|server| server.role == role.name());
        if peers.all(|server| server.state() == "draining") {
            problems.push(format!("there is no {role} to take work"));
        }
    }
    let orphans = cells.iter().filter(|cell| cell.owner.is_none());
    let orphans = ranges(orphans.map(|cell| cell.cell));
    if !orphans.is_empty() {
        problems.push(format!("no world server owns cells {orphans}"));
    }
    problems
}

fn table(status: &Status) -> String {
    let head = "ROLE ID STATE VERSION LOAD CPU CLOCK KEYS EXPIRES CELLS";
    let mut words = head.split(' ').map(String::from);
    let mut rows: Vec<[String; 10]> =
        vec![std::array::from_fn(|_| words.next().unwrap_or_default())];
    for server in &status.servers {
        let mut row: [String; 10] = Default::default();
        [row[0], row[1], row[2]] = [
            server.role.into(),
            server.id.to_string(),
            server.state().into(),
        ];
        if let Some(seen) = &server.seen {
            row[3].clone_from(&seen.version);
            row[4] = match (seen.load, seen.capacity) {
                (Some(load), Some(capacity)) => format!("{load}/{capacity}"),
                (load, _) => load.map(|load| load.to_string()).unwrap_or_default(),
            };
            row[5] = format!("{:.2}", seen.cpu_cores);
            row[6] = format!(
                "{:+.1} ±{:.1} ms",
                seen.clock_offset_ms,
                seen.round_trip_ms / 2.0
            );
            row[7] = seen.keys.clone().unwrap_or("none".into());
            let expires = seen.certificate_expires.map(Duration::from_secs);
            let expires = expires.and_then(|seconds| UNIX_EPOCH.checked_add(seconds));
            row[8] = expires.map(days_until).unwrap_or_default();
        }
        if server.role == Role::WorldServer.name() {
            let owned = status.cells.iter().filter(|c| c.owner == Some(server.id));
            row[9] = ranges(owned.map(|cell| cell.cell));
        }
        rows.push(row);
    }
    crate::table::align(&rows)
}

/// Rising cells, as in `0-3,7`.
fn ranges(cells: impl Iterator<Item = CellId>) -> String {
    let numbers = Vec::from_iter(cells.map(|cell| cell.0));
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    Vec::from_iter(runs).join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clock_offset_leaves_out_the_way_there_and_the_wait_for_the_role() {
        // Its clock is 70 ms behind. Each way takes 5 ms, and it answers after 400 ms.
        let report = |asked: u64, now: u64, cpu: f64| -> Report {
            let report = serde_json::json!({
                "role": "relay", "id": 0, "version": "", "protocol": {"oldest": 1, "newest": 1},
                "ready": true, "draining": false, "asked": asked, "now": now, "cpu_seconds": cpu,
            });
            serde_json::from_value(report).unwrap()
        };
        let (first, second) = (report(0, 335_000, 2.0), report(935_000, 1_335_000, 2.5));
        let seen = Seen::new(&first, WorldTime(1_000_000), second, WorldTime(1_410_000));
        let figures = (seen.clock_offset_ms, seen.round_trip_ms, seen.cpu_cores);
        assert_eq!(figures, (-70.0, 10.0, 0.5));
    }

    #[test]
    fn runs_of_cells_are_shortened() {
        assert_eq!(
            ranges([0, 1, 2, 5, 7, 8].map(CellId).into_iter()),
            "0-2,5,7-8"
        );
    }
}
