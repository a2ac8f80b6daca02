//! Follows the servers' own metrics through a test.

use std::net::SocketAddr;
use std::time::Instant;

use myriad_fleet::http::{HttpClient, HttpError};
use myriad_fleet::join::ServerStatus;
use myriad_net::tls::{Credentials, Role};
use tokio::task::JoinSet;

use super::scrape::Scrape;
use super::{LiveReport, ServerReport};

const CPU_SECONDS: &str = "process_cpu_seconds_total";
const DAMAGE_ACKNOWLEDGED: &str = "myriad_player_server_damage_acknowledged_total";
const DAMAGE_APPLIED: &str = "myriad_player_server_damage_applied_total";
const DAMAGE_BETWEEN_SERVERS: &str = "myriad_player_server_damage_from_other_servers_total";
const STATES_STORED: &str = "myriad_world_server_states_total";

type Sample = Option<(Instant, Scrape)>;

struct Watched {
    name: String,
    admin: Option<HttpClient>,
    latest: Sample,
    at_open: Sample,
    at_close: Sample,
    /// It has answered before, but did not last time.
    is_silent: bool,
}

pub(super) struct Watch(Vec<Watched>);

impl Watch {
    pub(super) fn new(
        player_servers: &[ServerStatus],
        others: &[(String, SocketAddr)],
        credentials: &Credentials,
    ) -> Result<Self, HttpError> {
        let player_servers = player_servers.iter().map(|server| {
            // On another host, a loopback address would name one of this host's own services.
            let is_ours = !server.admin.ip().is_loopback() || server.login.ip().is_loopback();
            (
                format!("player-server {}", server.id),
                is_ours.then_some(server.admin),
            )
        });
        let others = others
            .iter()
            .map(|(name, admin)| (name.clone(), Some(*admin)));
        let watched = player_servers.chain(others).map(|(name, admin)| {
            let admin = admin.map(|admin| HttpClient::at(admin, credentials, Role::SERVERS));
            Ok(Watched {
                name,
                admin: admin.transpose()?,
                latest: None,
                at_open: None,
                at_close: None,
                is_silent: false,
            })
        });
        watched.collect::<Result<_, _>>().map(Self)
    }

    /// Scrapes every server at once.
    pub(super) async fn sample(&mut self) {
        let mut scrapes = JoinSet::new();
        for (index, server) in self.0.iter().enumerate() {
            if let Some(admin) = server.admin.clone() {
                scrapes.spawn(async move { (index, Scrape::fetch(&admin).await) });
            }
        }
        while let Some(Ok((index, scrape))) = scrapes.join_next().await {
            let server = &mut self.0[index];
            let is_silent = scrape.is_err() && server.latest.is_some();
            if is_silent && !server.is_silent {
                tracing::warn!("{} has stopped answering; the run goes on", server.name);
            }
            server.is_silent = is_silent;
            if let Ok(scrape) = scrape {
                server.latest = Some((Instant::now(), scrape));
            }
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
            self.0
                .iter()
                .filter_map(grown)
                .map(|(count, _)| count as u64)
                .sum()
        };
        report.common.damage_events_acknowledged = total(DAMAGE_ACKNOWLEDGED);
        report.common.damage_events_applied = total(DAMAGE_APPLIED);
        report.common.damage_events_between_servers = total(DAMAGE_BETWEEN_SERVERS);
        report.servers.extend(self.0.iter().map(|server| {
            let cpu = growth(&server.at_open, &server.at_close, CPU_SECONDS);
            let states = growth(&server.at_open, &server.at_close, STATES_STORED);
            ServerReport {
                states_stored: states.map(|(count, _)| count as u64),
                name: server.name.clone(),
                cpu_cores: cpu.map(|(used, elapsed)| used / elapsed.max(f64::EPSILON)),
                died: server.is_silent.then(|| "it stopped answering".to_owned()),
            }
        }));
    }
}

/// By how much a counter grew between two samples, and in how many seconds.
fn growth(from: &Sample, to: &Sample, name: &str) -> Option<(f64, f64)> {
    let ((start, before), (end, after)) = (from.as_ref()?, to.as_ref()?);
    let grown = (after.sum(name)? - before.sum(name).unwrap_or(0.0)).max(0.0);
    Some((grown, end.duration_since(*start).as_secs_f64()))
}
