//! What a load test and its agents say to each other.
//!
//! A test is one TCP connection, with mutual TLS if there are keys. Each message is a 32-bit length
//! and then postcard.
//!
//! | The test sends | The agent answers |
//! |---|---|
//! | | [`VERSION`], then its number of threads |
//! | An [`Assignment`] | `()`, once it has reached the cluster and loaded its level |
//! | A `Phase`, again and again | An `Answer`. The first starts the bots |
//!
//! After the version, every answer is a `Result` whose error is text.

use std::io;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::job::Job;
use crate::Trace;

/// Raise it with any change to a message.
pub(super) const VERSION: u32 = 1;
pub(super) const PROTOCOL: &[u8] = b"myriad-load";

/// How long an agent may take to reach the cluster and load a level.
pub(super) const PREPARATION_TIMEOUT: Duration = Duration::from_secs(60);

/// Room for a trace of five million rows.
const MAX_MESSAGE_BYTES: usize = 256 << 20;

#[derive(Serialize, Deserialize)]
pub(super) struct Assignment {
    pub(super) join: String,
    pub(super) job: Job,
    pub(super) trace: Option<Trace>,
}

trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

pub(super) struct Wire(Box<dyn Io>);

impl Wire {
    pub(super) fn new(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Self {
        Self(Box::new(stream))
    }

    pub(super) async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut bytes = postcard::to_extend(message, vec![0; 4]).map_err(io::Error::other)?;
        let length = checked(bytes.len() - 4)? as u32;
        bytes[..4].copy_from_slice(&length.to_be_bytes());
        self.0.write_all(&bytes).await?;
        self.0.flush().await
    }

    pub(super) async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut bytes = vec![0; checked(self.0.read_u32().await? as usize)?];
        self.0.read_exact(&mut bytes).await?;
        postcard::from_bytes(&bytes).map_err(io::Error::other)
    }

    /// An agent's answer, or its refusal as an error.
    pub(super) async fn answer<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let answer: Result<T, String> = self.receive().await?;
        answer.map_err(io::Error::other)
    }
}

fn checked(length: usize) -> io::Result<usize> {
    let problem = || format!("a message is at most {MAX_MESSAGE_BYTES} bytes, not {length}");
    (length <= MAX_MESSAGE_BYTES)
        .then_some(length)
        .ok_or_else(|| io::Error::other(problem()))
}

/// Gives up on an exchange after `limit`.
pub(super) async fn within<T>(
    limit: Duration,
    exchange: impl Future<Output = io::Result<T>>,
) -> Result<T, String> {
    match tokio::time::timeout(limit, exchange).await {
        Err(_) => Err(format!("it said nothing for {limit:?}")),
        Ok(Err(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {
            Err("it closed the connection".to_owned())
        }
        Ok(outcome) => outcome.map_err(|error| error.to_string()),
    }
}
