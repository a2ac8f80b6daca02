//! What the page shows of servers: the difference between two readings of each, and their totals.

use std::net::SocketAddr;

use myriad_fleet::Member;
use myriad_fleet::http::admin::{Report, Scrape};
use myriad_net::tls::Role;
use myriad_proto::ServerId;
use serde::Serialize;

/// What one server said at one moment.
pub(super) struct Reading {
    pub(super) report: Report,
    pub(super) metrics: Scrape,
}

#[derive(Serialize)]
pub(super) struct Server {
    role: &'static str,
    id: ServerId,
    admin: SocketAddr,
    state: &'static str,
    problem: Option<String>,
    load: Option<usize>,
    capacity: Option<usize>,
    cpu_cores: Option<f64>,
    traffic: Traffic,
}

/// Of one server or of all. A figure is absent where no server has it.
#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Traffic {
    inputs_per_second: Option<f64>,
    states_per_second: Option<f64>,
    sent_bits_per_second: Option<f64>,
    source_bits_per_second: Option<f64>,
    round_trip: Option<Latency>,
    tick: Option<Latency>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
struct Latency {
    /// Between the two readings. Servers' are weighted by `samples`.
    mean_ms: f64,
    /// Over the last minute. Of several servers, the worst.
    p99_ms: f64,
    #[serde(skip)]
    samples: f64,
}

/// The whole cluster at one moment: a point of each plot.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Totals {
    pub(super) time_ms: u64,
    players: usize,
    viewers: usize,
    #[serde(flatten)]
    traffic: Traffic,
}

/// Two readings of one server.
struct Interval<'a>(&'a Reading, &'a Reading);

impl Interval<'_> {
    /// A counter that fell is a restarted server's, and says nothing.
    fn rise(&self, name: &str) -> Option<f64> {
        Some(self.1.metrics.sum(name)? - self.0.metrics.sum(name)?).filter(|&rise| rise >= 0.0)
    }

    fn rate(&self, name: &str) -> Option<f64> {
        let seconds = self.1.report.now.since(self.0.report.now).as_secs_f64();
        Some(self.rise(name)? / seconds).filter(|rate| rate.is_finite())
    }

    fn latency(&self, name: &str) -> Option<Latency> {
        let samples = self.rise(&format!("{name}_count")).filter(|&n| n > 0.0)?;
        let p99 = (self.1.metrics).sum(&format!("{name}{{quantile=\"0.99\"}}"))?;
        Some(Latency {
            mean_ms: 1e3 * self.rise(&format!("{name}_sum"))? / samples,
            p99_ms: 1e3 * p99,
            samples,
        })
    }

    /// Only its own role's, since roles that share a process share their metrics.
    fn traffic(&self) -> Traffic {
        let bits = |name| self.rate(name).map(|bytes| bytes * 8.0);
        match self.1.report.role {
            Role::PlayerServer => Traffic {
                inputs_per_second: self.rate("myriad_player_server_inputs_applied_total"),
                round_trip: self.latency("myriad_player_server_round_trip_seconds"),
                ..Traffic::default()
            },
            Role::WorldServer => Traffic {
                states_per_second: self.rate("myriad_world_server_states_total"),
                tick: self.latency("myriad_world_server_tick_seconds"),
                ..Traffic::default()
            },
            Role::Relay => Traffic {
                sent_bits_per_second: bits("myriad_relay_sent_bytes_total"),
                source_bits_per_second: bits("myriad_relay_source_bytes_total"),
                ..Traffic::default()
            },
            _ => Traffic::default(),
        }
    }
}

impl Server {
    pub(super) fn new(
        member: &Member,
        before: Option<&Reading>,
        now: Result<&Reading, &String>,
    ) -> Self {
        let (problem, now) = (now.err(), now.ok());
        let report = now.map(|reading| &reading.report);
        let load = report.and_then(|report| report.load.as_ref());
        let interval = before.zip(now).map(|(before, now)| Interval(before, now));
        Self {
            role: member.service.role(),
            id: member.id,
            admin: member.admin,
            state: report.map_or("down", Report::state),
            problem: problem
                .or(report.and_then(|report| report.refused.as_ref()))
                .cloned(),
            load: load.map(|load| load.used),
            capacity: load.and_then(|load| load.capacity),
            cpu_cores: (interval.as_ref()).and_then(|span| span.rate("process_cpu_seconds_total")),
            traffic: interval.map(|span| span.traffic()).unwrap_or_default(),
        }
    }
}

impl Latency {
    fn merge(self, other: Self) -> Self {
        let samples = self.samples + other.samples;
        Self {
            mean_ms: (self.mean_ms * self.samples + other.mean_ms * other.samples) / samples,
            p99_ms: self.p99_ms.max(other.p99_ms),
            samples,
        }
    }
}

impl Totals {
    pub(super) fn new(time_ms: u64, servers: &[Server]) -> Self {
        let load = |role: Role| {
            let peers = servers.iter().filter(|server| server.role == role.name());
            peers.filter_map(|server| server.load).sum()
        };
        let each = || servers.iter().map(|server| server.traffic);
        let sum = |of: fn(Traffic) -> Option<f64>| each().filter_map(of).reduce(|a, b| a + b);
        let merged =
            |of: fn(Traffic) -> Option<Latency>| each().filter_map(of).reduce(Latency::merge);
        Self {
            time_ms,
            players: load(Role::WorldServer),
            viewers: load(Role::Relay),
            traffic: Traffic {
                inputs_per_second: sum(|one| one.inputs_per_second),
                states_per_second: sum(|one| one.states_per_second),
                sent_bits_per_second: sum(|one| one.sent_bits_per_second),
                source_bits_per_second: sum(|one| one.source_bits_per_second),
                round_trip: merged(|one| one.round_trip),
                tick: merged(|one| one.tick),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use myriad_fleet::Service;
    use serde_json::json;

    use super::*;

    /// A player server's, with its inputs and the count, sum and 99th percentile of its round trips.
    fn reading(seconds: u64, [inputs, count, sum, p99]: [f64; 4]) -> Reading {
        let report = json!({
            "role": "player-server", "id": 0, "version": "", "protocol": {"oldest": 1, "newest": 1},
            "ready": true, "draining": false, "asked": 0, "now": seconds * 1_000_000, "cpu_seconds": 0,
        });
        let name = "myriad_player_server_round_trip_seconds";
        let metrics = format!(
            "myriad_player_server_inputs_applied_total {inputs}\nmyriad_relay_sent_bytes_total 9\n\
             {name}{{quantile=\"0.5\"}} 7\n{name}{{quantile=\"0.99\"}} {p99}\n{name}_sum {sum}\n{name}_count {count}\n"
        );
        Reading {
            report: serde_json::from_value(report).unwrap(),
            metrics: metrics.into(),
        }
    }

    #[test]
    fn rates_add_up_and_a_restarted_server_adds_nothing() {
        let member = Member::new(
            ServerId(0),
            Service::PlayerServer,
            ([127, 0, 0, 1], 1).into(),
        );
        let before = reading(10, [1000.0, 100.0, 1.0, 0.0]);
        let servers = [
            [1600.0, 400.0, 4.0, 0.25],
            [1200.0, 200.0, 6.0, 0.125],
            [50.0, 5.0, 0.5, 0.5],
        ]
        .map(|after| Server::new(&member, Some(&before), Ok(&reading(12, after))));
        let total = Totals::new(0, &servers).traffic;
        assert_eq!(
            (total.inputs_per_second, total.sent_bits_per_second),
            (Some(400.0), None)
        );
        let round_trip = total.round_trip.unwrap();
        assert_eq!((round_trip.mean_ms, round_trip.p99_ms), (20.0, 250.0));
    }
}
