//! Every role's endpoint for operators: `/metrics`, `/healthz` and `/readyz`.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use rustix::time::{ClockId, clock_gettime};
use tokio::task::JoinSet;

use super::ListenError;
use super::listener::Listener;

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

/// A running admin endpoint. Dropping it stops the endpoint.
#[derive(Debug)]
pub struct Handle {
    listener: Listener,
    ready: Arc<AtomicBool>,
    _upkeep: JoinSet<()>,
}

impl Handle {
    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.listener.address
    }

    /// Sets the answer of `/readyz`, which starts as no.
    pub fn set_ready(&self, ready: bool) {
        self.ready.store(ready, Ordering::Relaxed);
    }
}

/// Starts the endpoint. Do so before the role, since what is counted earlier is not recorded.
pub async fn start(listen: SocketAddr) -> Result<Handle, StartError> {
    let recorder = RECORDER.as_ref().ok_or(StartError::Recorder)?;
    let ready = Arc::new(AtomicBool::new(false));
    let routes = Router::new()
        .route("/metrics", get(async || render(recorder)))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .with_state(ready.clone());
    let listener = Listener::serve(listen, routes).await?;
    let mut _upkeep = JoinSet::new();
    _upkeep.spawn(async {
        loop {
            tokio::time::sleep(UPKEEP_INTERVAL).await;
            recorder.run_upkeep();
        }
    });
    Ok(Handle {
        listener,
        ready,
        _upkeep,
    })
}

/// The CPU time that this process has used, over all its threads.
pub fn process_cpu() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default()
}

fn render(recorder: &PrometheusHandle) -> impl IntoResponse + use<> {
    // The `metrics` crate has only whole-number counters.
    let text = format!(
        "{}# TYPE process_cpu_seconds_total counter\nprocess_cpu_seconds_total {}\n",
        recorder.render(),
        process_cpu().as_secs_f64()
    );
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], text)
}

async fn readiness(State(ready): State<Arc<AtomicBool>>) -> (StatusCode, &'static str) {
    if ready.load(Ordering::Relaxed) {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "not ready\n")
    }
}
