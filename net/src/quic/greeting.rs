//! The first message each way on a link: the two ends' [`Terms`].

use myriad_proto::terms::{Disagreement, Terms};
use quinn::{Connection, ConnectionError, Incoming, SendStream};

use super::{MAX_LINK_MESSAGE_BYTES, MessageError, MessageReader, QuicError, write_message};

/// A link whose ends agree.
pub(super) struct Greeted {
    pub(super) connection: Connection,
    pub(super) writer: SendStream,
    pub(super) reader: MessageReader,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum GreetingError {
    #[error(transparent)]
    Connection(#[from] ConnectionError),
    #[error(transparent)]
    Stream(#[from] MessageError),
    #[error(transparent)]
    Terms(#[from] Disagreement),
    #[error(transparent)]
    Connect(#[from] QuicError),
}

impl GreetingError {
    /// Whether either end said no, to a certificate or to terms, rather than nothing.
    pub(super) fn is_refusal(&self) -> bool {
        match self {
            Self::Connection(error) | Self::Connect(QuicError::Handshake(error)) => match error {
                ConnectionError::ApplicationClosed(close) => !close.reason.is_empty(),
                ConnectionError::ConnectionClosed(close) => !close.reason.is_empty(),
                other => matches!(other, ConnectionError::TransportError(_)),
            },
            other => matches!(other, Self::Terms(_)),
        }
    }
}

/// The dialling end speaks first.
pub(super) async fn offer(connection: Connection, terms: &Terms) -> Result<Greeted, GreetingError> {
    let exchange = async {
        let (mut writer, stream) = connection.open_bi().await?;
        let mut reader = MessageReader::new(stream, MAX_LINK_MESSAGE_BYTES);
        write_message(&mut writer, terms.to_string().as_bytes()).await?;
        read(&mut reader).await?.admit(terms)?;
        Ok((writer, reader))
    };
    let outcome = exchange.await;
    conclude(connection, outcome)
}

pub(super) async fn answer(incoming: Incoming, terms: &Terms) -> Result<Greeted, GreetingError> {
    let connection = incoming.await?;
    let exchange = async {
        let (mut writer, stream) = connection.accept_bi().await?;
        let mut reader = MessageReader::new(stream, MAX_LINK_MESSAGE_BYTES);
        terms.admit(&read(&mut reader).await?)?;
        write_message(&mut writer, terms.to_string().as_bytes()).await?;
        Ok((writer, reader))
    };
    let outcome = exchange.await;
    conclude(connection, outcome)
}

async fn read(reader: &mut MessageReader) -> Result<Terms, GreetingError> {
    Ok(Terms::read(&reader.next().await?.unwrap_or_default())?)
}

/// Gives the other end our reason for refusing, or takes its reason in place of a broken stream.
fn conclude(
    connection: Connection,
    outcome: Result<(SendStream, MessageReader), GreetingError>,
) -> Result<Greeted, GreetingError> {
    match (outcome, connection.close_reason()) {
        (Ok((writer, reader)), _) => Ok(Greeted {
            connection,
            writer,
            reader,
        }),
        (Err(_), Some(reason)) => Err(reason.into()),
        (Err(error), None) => {
            connection.close(1u8.into(), error.to_string().as_bytes());
            Err(error)
        }
    }
}
