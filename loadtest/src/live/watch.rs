//! Follows the servers' own metrics through a test.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use myriad_fleet::http::admin::{Consumption, Scrape};
use myriad_fleet::http::{HttpClient, HttpError};
use myriad_fleet::join::ServerStatus;
use myriad_net::tls::{Credentials, Role};
use tokio::task::JoinSet;

use super::timeline::Reading;
use super::{LiveReport, ServerReport, Usage};

const CPU_SECONDS: &str = "process_cpu_seconds_total";
const RESIDENT_BYTES: &str = "process_resident_memory_bytes";
const OPEN_DESCRIPTORS: &str = "process_open_fds";
const DAMAGE_ACKNOWLEDGED: &str = "myriad_player_server_damage_acknowledged_total";
const DAMAGE_APPLIED: &str = "myriad_player_server_damage_applied_total";
const DAMAGE_BETWEEN_SERVERS: &str = "myriad_player_server_damage_from_other_servers_total";
const STATES_STORED: &str = "myriad_world_server_states_total";

/// How to learn what a server is doing.
#[derive(Clone, Copy, Debug)]
pub enum Probe {
    /// From the metrics at its admin address.
    Admin(SocketAddr),
    /// From the kernel, for a process on this host that is not Myriad's.
    Process(u32),
}

#[derive(Clone)]
enum Source {
    Admin(Box<HttpClient>),
    Process(u32),
}

impl Source {
    async fn sample(self) -> Sample {
        let (consumption, scrape) = match self {
            Self::Process(id) => (Consumption::of_family(id)?, Scrape::default()),
            Self::Admin(admin) => {
                let scrape = Scrape::fetch(&admin).await.ok()?;
                let value = |name| scrape.sum(name).unwrap_or(0.0);
                let consumption = Consumption {
                    cpu: Duration::try_from_secs_f64(value(CPU_SECONDS)).unwrap_or_default(),
                    resident_bytes: value(RESIDENT_BYTES) as u64,
                    open_descriptors: value(OPEN_DESCRIPTORS) as u64,
                };
                (consumption, scrape)
            }
        };
        Some((Reading(Instant::now(), consumption), scrape))
    }
}

type Sample = Option<(Reading, Scrape)>;

#[derive(Default)]
struct Watched {
    name: String,
    source: Option<Source>,
    latest: Sample,
    at_open: Sample,
    at_close: Sample,
    at_last_point: Option<Reading>,
    /// It has answered before, but did not last time.
    is_silent: bool,
    /// Another process has answered in its place. What that one counts is left out.
    was_restarted: bool,
}

impl Watched {
    fn handle_sample(&mut self, sample: Sample) {
        let is_silent = sample.is_none() && self.latest.is_some();
        if is_silent && !self.is_silent {
            tracing::warn!("{} has stopped answering; the run goes on", self.name);
        }
        self.is_silent = is_silent;
        let Some(sample) = sample else { return };
        // A family's time can dip as a child ends, and no restart keeps a process's id.
        let is_family = matches!(self.source, Some(Source::Process(_)));
        let cpu = |(reading, _): &(Reading, Scrape)| reading.1.cpu;
        if !is_family
            && self
                .latest
                .as_ref()
                .is_some_and(|latest| cpu(&sample) < cpu(latest))
        {
            tracing::warn!("{} has been restarted; the run goes on", self.name);
            (self.was_restarted, self.source) = (true, None);
        } else {
            self.at_last_point.get_or_insert(sample.0);
            self.latest = Some(sample);
        }
    }

    fn death(&self) -> Option<&'static str> {
        let silence = self.is_silent.then_some("it stopped answering");
        self.was_restarted.then_some("it was restarted").or(silence)
    }
}

pub(super) struct Watch(Vec<Watched>);

impl Watch {
    pub(super) fn new(
        player_servers: &[ServerStatus],
        others: &[(String, Probe)],
        credentials: &Credentials,
    ) -> Result<Self, HttpError> {
        let player_servers = player_servers.iter().map(|server| {
            // On another host, a loopback address would name one of this host's own services.
            let is_ours = !server.admin.ip().is_loopback() || server.login.ip().is_loopback();
            (
                format!("player-server {}", server.id),
                is_ours.then_some(Probe::Admin(server.admin)),
            )
        });
        let others = others
            .iter()
            .map(|(name, probe)| (name.clone(), Some(*probe)));
        let watched = player_servers.chain(others).map(|(name, probe)| {
            let source = probe.map(|probe| match probe {
                Probe::Admin(at) => HttpClient::at(at, credentials, Role::SERVERS)
                    .map(|admin| Source::Admin(admin.into())),
                Probe::Process(id) => Ok(Source::Process(id)),
            });
            Ok(Watched {
                name,
                source: source.transpose()?,
                ..Watched::default()
            })
        });
        watched.collect::<Result<_, _>>().map(Self)
    }

    pub(super) const fn len(&self) -> usize {
        self.0.len()
    }

    /// What each server has used since this was last called, if it has answered since.
    pub(super) fn take_usages(&mut self) -> Vec<Option<Usage>> {
        let usage = |server: &mut Watched| {
            let latest = server.latest.as_ref()?.0;
            let before = server.at_last_point.replace(latest)?;
            (before.0 < latest.0).then(|| latest.since(&before))
        };
        self.0.iter_mut().map(usage).collect()
    }

    /// Scrapes every server at once. If it is cancelled, the answers so far are kept.
    pub(super) async fn sample(&mut self) {
        let mut scrapes = JoinSet::new();
        for (index, server) in self.0.iter().enumerate() {
            if let Some(source) = server.source.clone() {
                scrapes.spawn(async move { (index, source.sample().await) });
            }
        }
        while let Some(Ok((index, sample))) = scrapes.join_next().await {
            self.0[index].handle_sample(sample);
        }
    }

    pub(super) async fn open_window(&mut self) {
        self.sample().await;
        self.0
            .iter_mut()
            .for_each(|server| server.at_open = server.latest.clone());
    }

    pub(super) async fn close_window(&mut self) {
        self.sample().await;
        self.0
            .iter_mut()
            .for_each(|server| server.at_close = server.latest.clone());
    }

    /// Writes the keys that servers count. Bots fire only in the window, so all damage since it
    /// opened belongs to it.
    pub(super) fn fill(&self, report: &mut LiveReport) {
        let total = |name| {
            let grown = |server: &Watched| growth(&server.at_open, &server.latest, name);
            self.0.iter().filter_map(grown).sum()
        };
        report.common.damage_events_acknowledged = total(DAMAGE_ACKNOWLEDGED);
        report.common.damage_events_applied = total(DAMAGE_APPLIED);
        report.common.damage_events_between_servers = total(DAMAGE_BETWEEN_SERVERS);
        report.servers.extend(self.0.iter().map(|server| {
            let ends = server.at_open.as_ref().zip(server.at_close.as_ref());
            let usage = ends.map(|(open, close)| close.0.since(&open.0));
            ServerReport {
                states_stored: growth(&server.at_open, &server.at_close, STATES_STORED),
                name: server.name.clone(),
                cpu_cores: usage.map(|usage| usage.cpu_cores),
                resident_bytes: usage.map(|usage| usage.resident_bytes),
                open_descriptors: usage.map(|usage| usage.open_descriptors),
                died: server.death().map(str::to_owned),
            }
        }));
    }
}

/// By how much a counter grew between two samples.
fn growth(from: &Sample, to: &Sample, name: &str) -> Option<u64> {
    let ((_, before), (_, after)) = (from.as_ref()?, to.as_ref()?);
    Some((after.sum(name)? - before.sum(name).unwrap_or(0.0)) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_that_answers_again_has_died_only_if_its_cpu_time_fell() {
        let death = |cpu_seconds: &[Option<u64>]| {
            let mut server = Watched::default();
            for seconds in cpu_seconds {
                server.handle_sample(seconds.map(|seconds| {
                    let mut consumption = Consumption::own();
                    consumption.cpu = Duration::from_secs(seconds);
                    (Reading(Instant::now(), consumption), Scrape::default())
                }));
            }
            server.death()
        };
        assert_eq!(death(&[Some(5), None, Some(5), Some(6)]), None);
        assert_eq!(death(&[Some(5), None]), Some("it stopped answering"));
        assert_eq!(death(&[Some(5), Some(1)]), Some("it was restarted"));
        assert_eq!(
            death(&[Some(5), None, Some(1), Some(9)]),
            Some("it was restarted")
        );
    }
}
