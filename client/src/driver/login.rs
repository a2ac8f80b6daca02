//! From a grant to a link.

use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use myriad_net::quic::quinn::{self, Endpoint, SendStream};
use myriad_net::quic::{MessageReader, QuicError, connect_login, write_message};
use myriad_proto::WorldTime;
use myriad_proto::session::{DisconnectReason, Hello, MAX_MESSAGE_BYTES, Refusal, Welcome};
use myriad_proto::token::CertificateHash;
use tokio::sync::oneshot;

use super::{Link, Network, local_time, reliable};

/// How long a login may take.
pub const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);

/// Room for the largest game message with its envelope, and for a welcome with the largest schema.
const MAX_FRAME_BYTES: usize = 4 * MAX_MESSAGE_BYTES;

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
}

/// A login in progress. Await it, [`wait`](Self::wait) for it, or [`check`](Self::check) it each
/// frame.
#[must_use]
pub struct LoggingIn {
    outcome: oneshot::Receiver<Result<Accepted, LoginError>>,
    network: Network,
}

impl LoggingIn {
    pub(super) fn start(
        network: Network,
        server: SocketAddr,
        certificate: CertificateHash,
        hello: Hello,
    ) -> Self {
        let (sender, outcome) = oneshot::channel();
        let endpoint = network.endpoint_for(server);
        network.runtime().spawn(async move {
            let login = async { log_in(&endpoint?, server, certificate, &hello).await };
            let outcome = tokio::time::timeout(LOGIN_TIMEOUT, login).await;
            let _ = sender.send(outcome.unwrap_or(Err(LoginError::Unanswered(server))));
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

async fn log_in(
    endpoint: &Endpoint,
    server: SocketAddr,
    certificate: CertificateHash,
    hello: &Hello,
) -> Result<Accepted, LoginError> {
    let quic = connect_login(endpoint, server, certificate).await?;
    let exchange = async {
        let (mut writer, stream) = quic.open_bi().await.ok()?;
        let mut reader = MessageReader::new(stream, MAX_FRAME_BYTES);
        write_message(&mut writer, &postcard::to_stdvec(hello).ok()?)
            .await
            .ok()?;
        let answer = reader.next().await.ok()??;
        let answer: Result<Welcome, Refusal> = postcard::from_bytes(&answer).ok()?;
        Some((writer, reader, answer))
    };
    let exchanged = exchange.await;
    let (writer, reader, answer) =
        exchanged.ok_or_else(|| LoginError::Ended(reliable::end(&quic)))?;
    Ok(Accepted {
        welcome: answer?,
        welcomed: local_time(),
        quic,
        writer,
        reader,
    })
}
