//! A process that runs bots, as the test sees it: its own, or an agent.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use myriad_net::tls::{Credentials, Role};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::crews::Crews;
use super::job::Job;
use super::score::{Census, Score};
use super::timeline::Reading;
use super::wire::{Assignment, PREPARATION_TIMEOUT, PROTOCOL, VERSION, Wire, within};
use super::{GeneratorReport, LiveError, ThreadReport, Usage};
use crate::Trace;
use crate::runner::Phase;

/// An agent that takes longer than this to answer is dead.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

/// The agents that run a test's bots.
#[derive(Clone, Debug)]
pub struct Agents {
    /// Where each listens.
    pub addresses: Vec<SocketAddr>,
    /// The join server's URL, as they reach it.
    pub join: String,
}

enum Place {
    Here(Crews),
    Agent(Wire),
    Dead,
}

pub(super) struct Generator {
    place: Place,
    phase: Phase,
    pub(super) census: Census,
    latest: Option<Reading>,
    at_open: Option<Reading>,
    at_last_point: Option<Reading>,
    pub(super) report: GeneratorReport,
}

impl Generator {
    pub(super) fn here(job: &Job, crews: Crews) -> Self {
        Self::new("this process".to_owned(), job, Place::Here(crews))
    }

    /// Shares `job` out by the agents' threads, and returns once all are ready for it.
    pub(super) async fn hire(
        agents: &Agents,
        credentials: &Credentials,
        mut job: Job,
        trace: Option<&Trace>,
    ) -> Result<Vec<Self>, LiveError> {
        let call = async |&address| {
            let called = within(ANSWER_TIMEOUT, call(address, credentials)).await;
            let (wire, threads) = called.map_err(|cause| LiveError::Agent(address, cause))?;
            Ok::<_, LiveError>((address, wire, u32::from(threads)))
        };
        let offers = try_join_all(agents.addresses.iter().map(call)).await?;
        (job.crews, job.all_crews) = (0..0, offers.iter().map(|offer| offer.2).sum());
        let assigned = offers.into_iter().map(|(address, mut wire, threads)| {
            job.crews = job.crews.end..job.crews.end + threads;
            let job = job.clone();
            async move {
                let assignment = Assignment {
                    join: agents.join.clone(),
                    job: job.clone(),
                    trace: trace.cloned(),
                };
                let exchange = async {
                    wire.send(&assignment).await?;
                    drop(assignment);
                    wire.answer::<()>().await
                };
                let ready = within(PREPARATION_TIMEOUT, exchange).await;
                ready.map_err(|cause| LiveError::Agent(address, cause))?;
                Ok(Self::new(
                    format!("agent {address}"),
                    &job,
                    Place::Agent(wire),
                ))
            }
        });
        try_join_all(assigned).await
    }

    fn new(name: String, job: &Job, place: Place) -> Self {
        let thread = |crew| ThreadReport {
            bots: job.bots_of(crew).len() as u64,
            ..ThreadReport::default()
        };
        Self {
            place,
            phase: Phase::WarmUp,
            census: Census::default(),
            latest: None,
            at_open: None,
            at_last_point: None,
            report: GeneratorReport {
                name,
                bots: job.bots(),
                threads: job.crews.clone().map(thread).collect(),
                ..GeneratorReport::default()
            },
        }
    }

    /// Takes what its bots have counted, and puts them in `phase` from then on.
    pub(super) async fn ask(&mut self, phase: Phase) -> Option<Score> {
        let answer = match &mut self.place {
            Place::Dead => return None,
            Place::Here(crews) => crews.ask(phase).await,
            Place::Agent(wire) => {
                let exchange = async {
                    wire.send(&phase).await?;
                    wire.answer().await
                };
                within(ANSWER_TIMEOUT, exchange).await
            }
        };
        let answer = answer.map_err(|cause| self.bury(cause)).ok()?;
        let reading = Reading(Instant::now(), answer.consumption);
        (self.census, self.latest) = (answer.pulse.census, Some(reading));
        self.at_last_point.get_or_insert(reading);
        let report = &mut self.report;
        if std::mem::replace(&mut self.phase, phase) == Phase::Measure {
            let usage = reading.since(&self.at_open?);
            for (thread, (frames, late)) in report.threads.iter_mut().zip(answer.frames) {
                thread.frames += frames;
                thread.frames_late += late;
            }
            (report.cpu_cores, report.resident_bytes) = (usage.cpu_cores, usage.resident_bytes);
            report.bytes_for_bots = usage.resident_bytes.saturating_sub(answer.resident_at_rest);
        } else if phase == Phase::Measure {
            self.at_open = Some(reading);
        }
        Some(answer.pulse.score)
    }

    fn bury(&mut self, cause: String) {
        tracing::warn!("{} has died ({cause}); the run goes on", self.report.name);
        (self.place, self.report.died, self.latest) = (Place::Dead, Some(cause), None);
        self.census = Census {
            joined: self.census.joined,
            ..Census::default()
        };
    }

    /// What it has used since this was last called.
    pub(super) fn take_usage(&mut self) -> Option<Usage> {
        let latest = self.latest?;
        Some(latest.since(&self.at_last_point.replace(latest)?))
    }
}

/// Connects, and returns how many threads the agent offers.
async fn call(address: SocketAddr, credentials: &Credentials) -> io::Result<(Wire, u16)> {
    credentials
        .allow_listener(address)
        .map_err(io::Error::other)?;
    let tcp = TcpStream::connect(address).await?;
    tcp.set_nodelay(true)?;
    let mut wire = if credentials.is_development() {
        Wire::new(tcp)
    } else {
        let mut config = credentials.client_config(&[Role::LoadAgent]);
        config.alpn_protocols = vec![PROTOCOL.to_vec()];
        let connector = TlsConnector::from(Arc::new(config));
        Wire::new(connector.connect(address.ip().into(), tcp).await?)
    };
    match wire.receive().await? {
        VERSION => wire.answer().await.map(|threads| (wire, threads)),
        other => Err(io::Error::other(format!(
            "it speaks version {other}, not {VERSION}; run the same release on both"
        ))),
    }
}
