//! Runs bots on this host for a load test on another.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use myriad_client::Bot;
use myriad_fleet::http::JoinClient;
use myriad_game::{Game, Setup};
use myriad_net::tls::{Callers, Credentials, Listener, Role};
use myriad_proto::session::Welcome;
use tokio::sync::Mutex;

use super::crews::Crews;
use super::wire::{Assignment, PREPARATION_TIMEOUT, PROTOCOL, VERSION, Wire, within};
use super::{BotRecording, Host, scout};
use crate::MAX_PLAYERS;

/// If a test says nothing for this long, its bots leave.
const SILENCE_LIMIT: Duration = Duration::from_secs(15);

/// How long a test waits for the one before it to hang up.
const TURN_TIMEOUT: Duration = Duration::from_secs(1);

/// An agent that is listening. It takes one test at a time, and only from an operator.
pub struct Agent {
    listener: Listener,
    credentials: Credentials,
    host: Host,
}

struct Service<F> {
    credentials: Credentials,
    host: Host,
    setup: F,
    turn: Mutex<()>,
}

impl Agent {
    /// Off loopback, `credentials` must be real keys.
    pub async fn bind(
        address: SocketAddr,
        credentials: Credentials,
        host: Host,
    ) -> io::Result<Self> {
        let callers = Callers::Only(&[Role::Operator]);
        Ok(Self {
            listener: Listener::bind(address, &credentials, callers, PROTOCOL).await?,
            credentials,
            host,
        })
    }

    /// Where it listens.
    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Serves for ever. `setup` gives the game with the level that a cluster runs, or says why not.
    pub async fn serve<G: Game, B: Bot<G>>(
        mut self,
        setup: impl Fn(&Welcome) -> Result<Arc<Setup<G>>, String> + Send + Sync + 'static,
    ) {
        let service = Arc::new(Service {
            credentials: self.credentials,
            host: self.host,
            setup,
            turn: Mutex::new(()),
        });
        loop {
            let (wire, service) = (Wire::new(self.listener.accept().await), service.clone());
            tokio::spawn(async move {
                if let Err(cause) = service.attend::<G, B>(wire).await {
                    tracing::info!("the test is over: {cause}");
                }
            });
        }
    }
}

impl<F> Service<F> {
    async fn attend<G: Game, B: Bot<G>>(&self, mut wire: Wire) -> Result<(), String>
    where
        F: Fn(&Welcome) -> Result<Arc<Setup<G>>, String>,
    {
        let turn = tokio::time::timeout(TURN_TIMEOUT, self.turn.lock()).await;
        let offer = turn.as_ref().map(|_| self.host.threads);
        let offer = offer.or(Err("it is running another test"));
        let greeting = async {
            wire.send(&VERSION).await?;
            wire.send(&offer).await
        };
        within(SILENCE_LIMIT, greeting).await?;
        offer?;
        let Assignment { join, job, trace } = within(PREPARATION_TIMEOUT, wire.receive()).await?;
        let prepared = async {
            if job.players > MAX_PLAYERS || job.crews.len() > self.host.threads.into() {
                return Err("the test asks for more than it offered".to_owned());
            }
            let client =
                JoinClient::new(&join, &self.credentials).map_err(|error| error.explain())?;
            let welcome = scout::<G>(&client, job.player(job.crews.start, 1)).await;
            let welcome = welcome.map_err(|error| format!("{:#}", anyhow::Error::new(error)))?;
            Ok((client, (self.setup)(&welcome)?))
        };
        let prepared = prepared.await;
        within(SILENCE_LIMIT, wire.send(&prepared.as_ref().map(drop))).await?;
        let (client, setup) = prepared?;

        let mut phase = within(PREPARATION_TIMEOUT, wire.receive()).await?;
        tracing::info!("running {} bots against {join}", job.bots());
        let (trace, unrecorded) = (trace.map(Arc::new), BotRecording::default());
        let crews = Crews::start::<G, B>(&job, &self.host, &client, &setup, trace, &unrecorded);
        loop {
            let answer = match &crews {
                Ok(crews) => crews.ask(phase).await,
                Err(error) => Err(format!("it cannot start its threads: {error}")),
            };
            let exchange = async {
                wire.send(&answer).await?;
                wire.receive().await
            };
            phase = within(SILENCE_LIMIT, exchange).await?;
        }
    }
}
