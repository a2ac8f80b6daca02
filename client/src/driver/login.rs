//! From a grant to a link.

use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use myriad_net::quic::quinn::{self, SendStream};
use myriad_net::quic::{MessageReader, QuicError, connect_login, write_message};
use myriad_proto::WorldTime;
use myriad_proto::limits::MAX_STASH_BYTES;
use myriad_proto::session::{
    DisconnectReason, GameIdentity, Hello, MAX_MESSAGE_BYTES, PROTOCOL, Refusal, Welcome,
};
use myriad_proto::token::Grant;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::network::Endpoints;
use super::{Link, Network, local_time, reliable};

/// How long a server may take over the handshake, and again over its answer.
pub const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);

/// Room for the largest stash with its envelope, and for a welcome with the largest schema.
const MAX_FRAME_BYTES: usize = MAX_STASH_BYTES + MAX_MESSAGE_BYTES;

/// Why a login failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoginError {
    /// No connection could be made, or the server is not the one that the grant names.
    #[error(transparent)]
    Connect(#[from] QuicError),
    /// Nothing is there, or UDP does not get through.
    #[error("the player server at {0} did not answer within {LOGIN_TIMEOUT:?}")]
    Unanswered(SocketAddr),
    /// The server said no.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The connection ended before the server had answered.
    #[error("the login was cut short: {0}")]
    Ended(DisconnectReason),
}

/// A login that the server has accepted.
pub(super) struct Accepted {
    pub(super) quic: quinn::Connection,
    pub(super) writer: SendStream,
    pub(super) reader: MessageReader,
    pub(super) welcome: Welcome,
    pub(super) welcomed: WorldTime,
    pub(super) dialer: Dialer,
}

/// A login in progress. Await it, [`wait`](Self::wait) for it, or [`check`](Self::check) it each
/// frame.
#[must_use]
pub struct LoggingIn {
    outcome: oneshot::Receiver<Result<Accepted, LoginError>>,
    network: Network,
}

impl LoggingIn {
    pub(super) fn start(network: Network, dialer: Dialer, grant: Grant) -> Self {
        let (sender, outcome) = oneshot::channel();
        network.runtime().spawn(async move {
            let login = async {
                let quic = dialer.connect(&grant, LOGIN_TIMEOUT).await?;
                dialer.log_in(quic, grant).await
            };
            let _ = sender.send(login.await);
        });
        Self { outcome, network }
    }

    /// Blocks until the login is over. In `async` code, await it instead.
    pub fn wait(self) -> Result<Link, LoginError> {
        finish(&self.network, self.outcome.blocking_recv().ok())
    }

    /// The outcome, once there is one. It is given only once.
    pub fn check(&mut self) -> Option<Result<Link, LoginError>> {
        match self.outcome.try_recv() {
            Err(oneshot::error::TryRecvError::Empty) => None,
            outcome => Some(finish(&self.network, outcome.ok())),
        }
    }
}

impl Future for LoggingIn {
    type Output = Result<Link, LoginError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let outcome = Pin::new(&mut self.outcome).poll(context);
        outcome.map(|outcome| finish(&self.network, outcome.ok()))
    }
}

/// There is no `outcome` if the runtime was shut down.
fn finish(
    network: &Network,
    outcome: Option<Result<Accepted, LoginError>>,
) -> Result<Link, LoginError> {
    let accepted = outcome.ok_or(LoginError::Ended(DisconnectReason::Left))??;
    Ok(Link::new(network.clone(), accepted))
}

/// Logs in to servers of one game. Unlike a [`Network`], it may be dropped on the network's thread.
#[derive(Clone, Debug)]
pub(super) struct Dialer {
    pub(super) endpoints: Arc<Endpoints>,
    pub(super) game: GameIdentity,
}

impl Dialer {
    pub(super) fn runtime(&self) -> &Handle {
        &self.endpoints.runtime
    }

    pub(super) async fn connect(
        &self,
        grant: &Grant,
        patience: Duration,
    ) -> Result<quinn::Connection, LoginError> {
        let endpoint = self.endpoints.get(grant.login)?;
        let connecting = connect_login(&endpoint, grant.login, grant.certificate_hash);
        let connected = timeout(patience, connecting).await;
        Ok(connected.map_err(|_| LoginError::Unanswered(grant.login))??)
    }

    pub(super) async fn log_in(
        &self,
        quic: quinn::Connection,
        grant: Grant,
    ) -> Result<Accepted, LoginError> {
        let hello = Hello {
            protocol: PROTOCOL,
            token: grant.token,
            game: self.game.clone(),
        };
        let exchange = async {
            let (mut writer, stream) = quic.open_bi().await.ok()?;
            let mut reader = MessageReader::new(stream, MAX_FRAME_BYTES);
            write_message(&mut writer, &postcard::to_stdvec(&hello).ok()?)
                .await
                .ok()?;
            let answer = reader.next().await.ok()??;
            let answer: Result<Welcome, Refusal> = postcard::from_bytes(&answer).ok()?;
            Some((writer, reader, answer))
        };
        let exchanged = timeout(LOGIN_TIMEOUT, exchange).await;
        let exchanged = exchanged.map_err(|_| LoginError::Unanswered(grant.login))?;
        let (writer, reader, answer) =
            exchanged.ok_or_else(|| LoginError::Ended(reliable::end(&quic)))?;
        Ok(Accepted {
            welcome: answer?,
            welcomed: local_time(),
            dialer: self.clone(),
            quic,
            writer,
            reader,
        })
    }
}
