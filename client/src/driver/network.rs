//! Where the driver's tasks run.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use myriad_game::{Game, Setup};
use myriad_net::quic::quinn::Endpoint;
use myriad_net::quic::{QuicError, local_address_for, login_client_at};
use myriad_proto::token::Grant;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use super::LoggingIn;
use super::login::Dialer;

/// How long a network's own thread stays to get the last goodbye out.
const GOODBYE_TIME: Duration = Duration::from_millis(20);

/// The background half of any number of connections. It lasts as long as its clones and its links.
#[derive(Clone, Debug)]
pub struct Network(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    endpoints: Arc<Endpoints>,
    thread: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

/// One QUIC endpoint for each kind of local address, since each has a socket and a task.
#[derive(Debug)]
pub(super) struct Endpoints {
    pub(super) runtime: Handle,
    source: Option<IpAddr>,
    by_local: Mutex<BTreeMap<SocketAddr, Endpoint>>,
}

impl Network {
    /// On a thread of its own.
    pub fn new() -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new().name("myriad-network".to_owned());
        let thread = thread.spawn(move || {
            runtime.block_on(async {
                let _ = stopped.await;
                tokio::time::sleep(GOODBYE_TIME).await;
            });
        })?;
        Ok(Self::with(handle, None, Some((stop, thread))))
    }

    /// On a tokio runtime that the program already has, with I/O and timers enabled.
    pub fn on(runtime: Handle) -> Self {
        Self::with(runtime, None, None)
    }

    /// As [`on`](Self::on), but what goes to a server of `source`'s family leaves from `source`,
    /// which must be an address of this host.
    pub fn from_source(runtime: Handle, source: IpAddr) -> Self {
        Self::with(runtime, Some(source), None)
    }

    fn with(
        runtime: Handle,
        source: Option<IpAddr>,
        thread: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
    ) -> Self {
        let by_local = Mutex::default();
        let endpoints = Arc::new(Endpoints {
            runtime,
            source,
            by_local,
        });
        Self(Arc::new(Shared { endpoints, thread }))
    }

    /// Starts logging in to a server of the game `G`. A grant is good for one login.
    pub fn log_in<G: Game>(&self, grant: Grant) -> LoggingIn {
        let dialer = Dialer {
            endpoints: self.0.endpoints.clone(),
            game: Setup::<G>::identity_of_game(),
        };
        LoggingIn::start(self.clone(), dialer, grant)
    }

    pub(super) fn runtime(&self) -> &Handle {
        &self.0.endpoints.runtime
    }
}

impl Endpoints {
    /// The address to bind, with port zero, in order to reach `remote`.
    pub(super) fn local_for(&self, remote: SocketAddr) -> SocketAddr {
        let source = self.source.filter(|ip| ip.is_ipv4() == remote.is_ipv4());
        source.map_or(local_address_for(remote), |ip| (ip, 0).into())
    }

    /// The one that can reach `server`.
    pub(super) fn get(&self, server: SocketAddr) -> Result<Endpoint, QuicError> {
        let mut endpoints = self.by_local.lock().unwrap_or_else(PoisonError::into_inner);
        let local = self.local_for(server);
        if let Some(endpoint) = endpoints.get(&local) {
            return Ok(endpoint.clone());
        }
        let _context = self.runtime.enter();
        Ok(endpoints
            .entry(local)
            .or_insert(login_client_at(local)?)
            .clone())
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.thread.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
