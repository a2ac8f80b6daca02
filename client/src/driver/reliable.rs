//! The tasks that serve the login's QUIC connection.

use std::sync::Arc;

use myriad_net::quic::quinn::{Connection, ConnectionError, SendStream};
use myriad_net::quic::{MessageReader, write_message};
use myriad_proto::session::{
    ClientMessage, DisconnectReason, MAX_RULE_BOOK_BYTES, RuleBook, ServerMessage,
};
use tokio::sync::mpsc::{Receiver, Sender};
use tokio::sync::{Mutex, Notify};

use super::Arrival;

/// Closes a connection whose stream has failed, and says why it is over.
pub(super) fn end(quic: &Connection) -> DisconnectReason {
    let Some(error) = quic.close_reason() else {
        close(quic, DisconnectReason::Protocol);
        return DisconnectReason::Protocol;
    };
    match error {
        ConnectionError::ApplicationClosed(close) => {
            DisconnectReason::from_code(close.error_code.into_inner())
                .unwrap_or(DisconnectReason::Shutdown)
        }
        // A reset comes from a server that has restarted.
        ConnectionError::Reset => DisconnectReason::Shutdown,
        ConnectionError::TimedOut => DisconnectReason::TimedOut,
        ConnectionError::LocallyClosed => DisconnectReason::Left,
        _ => DisconnectReason::Protocol,
    }
}

pub(super) fn close(quic: &Connection, reason: DisconnectReason) {
    quic.close(reason.code().into(), b"");
}

/// Passes on the server's messages, and after the last of them the reason for the end.
pub(super) async fn read(quic: Connection, mut reader: MessageReader, arrivals: Sender<Arrival>) {
    loop {
        match reader.next().await {
            Ok(Some(bytes)) => match ServerMessage::read(&bytes) {
                Ok(Some(message)) => drop(arrivals.send(Arrival::Message(message)).await),
                Ok(None) => {}
                Err(_) => break,
            },
            // A server may finish the stream just before it closes the connection with its reason.
            Ok(None) => break drop(quic.closed().await),
            Err(_) => break,
        }
    }
    let _ = arrivals.send(Arrival::Ended(end(&quic))).await;
}

/// A failed write needs no report, since the reader sees the same end. Once told that the client is
/// `moving`, it says so, and leaves further messages for the next login's writer.
pub(super) async fn write(
    mut writer: SendStream,
    messages: Arc<Mutex<Receiver<ClientMessage>>>,
    moving: Arc<Notify>,
) {
    let mut messages = messages.lock().await;
    loop {
        let message = tokio::select! {
            biased;
            () = moving.notified() => ClientMessage::Moving,
            Some(message) = messages.recv() => message,
        };
        let bytes = postcard::to_stdvec(&message).expect("a Vec has room");
        if write_message(&mut writer, &bytes).await.is_err() || message == ClientMessage::Moving {
            return;
        }
    }
}

pub(super) async fn fetch_rule_book(quic: Connection, arrivals: Sender<Arrival>) {
    let fetch = async {
        let (mut request, mut book) = quic.open_bi().await.ok()?;
        request.finish().ok()?;
        RuleBook::new(book.read_to_end(MAX_RULE_BOOK_BYTES).await.ok()?).ok()
    };
    let arrival = fetch
        .await
        .map_or_else(|| Arrival::Ended(end(&quic)), Arrival::RuleBook);
    let _ = arrivals.send(arrival).await;
}
