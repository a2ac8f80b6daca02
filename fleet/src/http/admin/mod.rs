//! Every role's endpoint for probes, monitors and operators.
//!
//! `/healthz` and `/readyz` answer anyone. `/metrics` and `/v1/status` need a monitor's or an
//! operator's certificate, and `/v1/players`, `/v1/kick` and `/v1/drain` an operator's.

mod operator;
mod process;
mod scrape;

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use myriad_net::tls::{Credentials, Role};
use myriad_proto::ServerId;
use rustix::time::{ClockId, clock_gettime};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

pub use operator::{Load, MAX_LOOKED_UP, OperatorClient, Report, Request, Resident};
pub use process::Consumption;
pub use scrape::Scrape;

use super::ListenError;
use super::listener::{Caller, Listener};
use super::problem::Refusal;

/// The most requests that wait for the role. Past this they are refused.
const MAX_REQUESTS: usize = 64;

/// Histograms keep every sample until they are folded, whether or not anyone scrapes.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(5);

/// A process has one recorder, so roles that share a process share their metrics.
static RECORDER: LazyLock<Option<PrometheusHandle>> =
    LazyLock::new(|| PrometheusBuilder::new().install_recorder().ok());

/// Why an admin endpoint did not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// The process's metrics go elsewhere.
    #[error("another `metrics` recorder is installed; remove it, or serve the metrics yourself")]
    Recorder,
    /// Its address is not available.
    #[error(transparent)]
    Listen(#[from] ListenError),
}

#[derive(Debug)]
struct Shared {
    credentials: Credentials,
    id: ServerId,
    ready: AtomicBool,
    draining: AtomicBool,
    requests: mpsc::Sender<Request>,
}

/// A running admin endpoint. Dropping it stops the endpoint.
#[derive(Debug)]
pub struct Handle {
    listener: Listener,
    shared: Arc<Shared>,
    _upkeep: JoinSet<()>,
}

impl Handle {
    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.listener.address
    }

    /// Sets the answer of `/readyz`, which starts as no.
    pub fn set_ready(&self, ready: bool) {
        self.shared.ready.store(ready, Ordering::Relaxed);
    }

    /// Sets what its [`Report`] says of draining.
    pub fn set_draining(&self, draining: bool) {
        self.shared.draining.store(draining, Ordering::Relaxed);
    }
}

/// Starts the endpoint of server `id`, and returns with it the requests that the role must serve.
/// Do so before the role starts, since what is counted earlier is not recorded.
pub async fn start(
    listen: SocketAddr,
    credentials: Credentials,
    id: ServerId,
) -> Result<(Handle, mpsc::Receiver<Request>), StartError> {
    let recorder = RECORDER.as_ref().ok_or(StartError::Recorder)?;
    let (requests, received) = mpsc::channel(MAX_REQUESTS);
    let shared = Arc::new(Shared {
        credentials,
        id,
        ready: AtomicBool::new(false),
        draining: AtomicBool::new(false),
        requests,
    });
    let routes = operator::routes()
        .route("/metrics", get(async |caller| render(caller, recorder)))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .with_state(shared.clone());
    let listener = Listener::serve(listen, &shared.credentials, routes).await?;
    let mut _upkeep = JoinSet::new();
    _upkeep.spawn(async {
        loop {
            tokio::time::sleep(UPKEEP_INTERVAL).await;
            recorder.run_upkeep();
        }
    });
    let handle = Handle {
        listener,
        shared,
        _upkeep,
    };
    Ok((handle, received))
}

/// The CPU time that this process has used, over all its threads.
pub fn process_cpu() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default()
}

fn render(
    Caller(peer): Caller,
    recorder: &PrometheusHandle,
) -> Result<impl IntoResponse + use<>, Refusal> {
    peer.require(&[Role::Monitor, Role::Operator])?;
    let is_refused = myriad_net::refusal::current().is_some();
    metrics::gauge!("myriad_refused").set(u8::from(is_refused));
    let own = Consumption::own();
    metrics::gauge!("process_resident_memory_bytes").set(own.resident_bytes as f64);
    metrics::gauge!("process_open_fds").set(own.open_descriptors as f64);
    // The `metrics` crate has only whole-number counters.
    let text = format!(
        "{}# TYPE process_cpu_seconds_total counter\nprocess_cpu_seconds_total {}\n",
        recorder.render(),
        own.cpu.as_secs_f64()
    );
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], text))
}

async fn readiness(State(shared): State<Arc<Shared>>) -> (StatusCode, &'static str) {
    if shared.ready.load(Ordering::Relaxed) {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "not ready\n")
    }
}
