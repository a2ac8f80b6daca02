//! A client's QUIC connection: its login, its reliable messages and its rule book.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use metrics::counter;
use myriad_net::quic::quinn::{Connection, ConnectionError, Endpoint, Incoming, SendStream};
use myriad_net::quic::{MessageReader, export_secret, write_message};
use myriad_net::world_time;
use myriad_proto::ConnectionId;
use myriad_proto::packet::Secret;
use myriad_proto::session::{
    DisconnectReason, Hello, MAX_MESSAGE_BYTES, Refusal, ServerMessage, Welcome,
};
use myriad_proto::token::{Claims, Grant, Seat};
use serde::Serialize;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::time::{sleep, timeout};

use super::drain::MOVE_TIMEOUT;
use super::latest::{Latest, Place};
use super::mailbox::Command;
use super::{Shared, lock};

/// The most connections that have yet to show a good token. Past this they are refused at once.
const MAX_LOGINS: usize = 2048;
/// Past this many, a client must first prove its address, so forged ones cannot fill the rest.
const UNPROVEN_LOGINS: usize = 256;
const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);
/// A client may have a level to load between its welcome and its first packet.
const FIRST_PACKET_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a client may leave a message unread.
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long the last messages have to arrive, before the connection is closed over them.
const LINGER: Duration = Duration::from_secs(1);

/// The largest game message in its envelope.
const MAX_FRAME_BYTES: usize = MAX_MESSAGE_BYTES + 16;
/// The most that may wait for one client.
const MAX_BACKLOG_BYTES: usize = 1 << 20;

enum Outgoing {
    Message(ServerMessage),
    /// At most one waits, so a slow reader skips versions and is not overrun.
    Stash(Place<Vec<u8>>),
    End(DisconnectReason),
}

fn weight(message: &ServerMessage) -> usize {
    size_of::<Outgoing>()
        + match message {
            ServerMessage::Game(bytes) => bytes.len(),
            ServerMessage::Stretch(it) => it.state.len() + size_of_val(&*it.checksums),
            ServerMessage::Verdict(verdict) => size_of_val(&**verdict),
            ServerMessage::Colliders(news) => (news.changes.iter())
                .map(|(_, it)| size_of_val(&*it.removed) + size_of_val(&*it.placed))
                .sum(),
            _ => 0,
        }
}

/// A worker's end of a session.
pub(super) struct Line {
    /// Bounded by `backlog_bytes`.
    outgoing: mpsc::UnboundedSender<Outgoing>,
    backlog_bytes: Arc<AtomicUsize>,
    taken: Option<oneshot::Sender<usize>>,
    stash: Latest<Vec<u8>>,
}

impl Line {
    pub(super) fn take_for(&mut self, worker: usize) {
        self.taken.take().map(|taken| taken.send(worker));
    }

    /// Returns false if too much is waiting already.
    pub(super) fn send(&mut self, message: ServerMessage) -> bool {
        if let ServerMessage::Stash(bytes) = message {
            if let Some(place) = self.stash.set(bytes) {
                let _ = self.outgoing.send(Outgoing::Stash(place));
            }
            return true;
        }
        let has_room = self
            .backlog_bytes
            .fetch_add(weight(&message), Ordering::Relaxed)
            < MAX_BACKLOG_BYTES;
        if has_room {
            // A session that has ended has told the worker so, by a command that is on its way.
            let _ = self.outgoing.send(Outgoing::Message(message));
        }
        has_room
    }

    pub(super) fn end(self, reason: DisconnectReason) {
        let _ = self.outgoing.send(Outgoing::End(reason));
    }
}

/// Serves every client that connects, until the endpoint is closed.
pub(super) async fn accept(endpoint: Endpoint, shared: Arc<Shared>) {
    let logins = Arc::new(Semaphore::new(MAX_LOGINS));
    while let Some(incoming) = endpoint.accept().await {
        let is_crowded = MAX_LOGINS - logins.available_permits() >= UNPROVEN_LOGINS;
        if is_crowded && !incoming.remote_address_validated() {
            let _ = incoming.retry();
        } else if let Ok(permit) = logins.clone().try_acquire_owned() {
            tokio::spawn(log_in(incoming, permit, shared.clone()));
        } else {
            lock(&shared.statistics).logins.busy += 1;
            incoming.refuse();
        }
    }
}

async fn greet(incoming: Incoming) -> Option<(Connection, SendStream, MessageReader, Hello)> {
    let quic = incoming.await.ok()?;
    let (writer, stream) = quic.accept_bi().await.ok()?;
    let mut reader = MessageReader::new(stream, MAX_FRAME_BYTES);
    let Some(hello) = Hello::read(&reader.next().await.ok()??) else {
        quic.close(DisconnectReason::Protocol.code().into(), b"");
        return None;
    };
    Some((quic, writer, reader, hello))
}

async fn log_in(incoming: Incoming, _permit: OwnedSemaphorePermit, shared: Arc<Shared>) {
    let Ok(Some((quic, mut writer, reader, hello))) = timeout(LOGIN_TIMEOUT, greet(incoming)).await
    else {
        lock(&shared.statistics).logins.incomplete += 1;
        return;
    };
    let (to_outgoing, outgoing) = mpsc::unbounded_channel();
    let (to_taken, taken) = oneshot::channel();
    let backlog_bytes = Arc::<AtomicUsize>::default();
    let line = Line {
        outgoing: to_outgoing,
        backlog_bytes: backlog_bytes.clone(),
        taken: Some(to_taken),
        stash: Latest::new(),
    };
    let answer = admit(&shared, &hello, export_secret(&quic), line).await;
    let reply = answer.as_ref().map(|(welcome, _)| welcome);
    lock(&shared.statistics).logins.count(reply);
    // If this fails, the session finds out why.
    let _ = write(&quic, &mut writer, &reply).await;
    let Ok((welcome, claims)) = answer else {
        return linger(writer).await;
    };
    // A task of its own, so that the login's much larger one is freed.
    let session = Session {
        connection: welcome.connection,
        quic,
        backlog_bytes,
        shared,
    };
    tokio::spawn(async move {
        let reason = tokio::select! {
            reason = session.read(reader, taken) => reason,
            Err(reason) = session.write(writer, outgoing, claims) => reason,
            reason = session.serve_rule_books() => reason,
        };
        session.close(reason).await;
    });
}

/// Judges a login, and fetches its player from storage unless that is here already.
async fn admit(
    shared: &Shared,
    hello: &Hello,
    secret: Secret,
    line: Line,
) -> Result<(Welcome, Claims), Refusal> {
    if shared.drain.borrow().is_some() {
        return Err(Refusal::Draining);
    }
    let (mut welcome, mut admission, is_here) = shared.roster.admit(hello, secret)?;
    let claims = admission.claims().clone();
    let fetched = async {
        let is_saved = shared.has_storage && claims.seat == Seat::Player;
        if is_saved && is_here {
            admission.expect_avatar();
        } else if is_saved {
            let (record, was_held) = shared.keeper.claim(&claims).await?;
            admission.resume(record, was_held).map_err(|error| {
                tracing::error!(
                    "player {} is refused, as its record is: {error}",
                    claims.player
                );
                Refusal::Record(error.to_string())
            })?;
        }
        shared.roster.wait(admission, line)
    };
    let fetched = fetched.await;
    fetched.inspect_err(|_| shared.roster.turn_away(claims.player))?;
    welcome.now = world_time();
    Ok((welcome, claims))
}

async fn write(
    quic: &Connection,
    writer: &mut SendStream,
    message: &impl Serialize,
) -> Result<(), DisconnectReason> {
    let bytes = postcard::to_stdvec(message).expect("a Vec has room");
    let written = timeout(WRITE_TIMEOUT, write_message(writer, &bytes)).await;
    written
        .map_err(|_| DisconnectReason::Overrun)?
        .map_err(|_| reason_for_end(quic))
}

/// Gives what has been written time to arrive.
async fn linger(mut writer: SendStream) {
    if writer.finish().is_ok() {
        let _ = timeout(LINGER, writer.stopped()).await;
    }
}

/// Why a stream of this connection has failed. Only a goodbye gives up the avatar.
fn reason_for_end(quic: &Connection) -> DisconnectReason {
    let goodbye = DisconnectReason::Left;
    match quic.close_reason() {
        Some(ConnectionError::ApplicationClosed(close))
            if close.error_code == goodbye.code().into() =>
        {
            goodbye
        }
        Some(ConnectionError::LocallyClosed) => DisconnectReason::Shutdown,
        Some(_) => DisconnectReason::TimedOut,
        None => DisconnectReason::Protocol,
    }
}

struct Session {
    connection: ConnectionId,
    quic: Connection,
    backlog_bytes: Arc<AtomicUsize>,
    shared: Arc<Shared>,
}

impl Session {
    /// Until a worker has taken the connection, its messages wait in QUIC's window.
    async fn read(
        &self,
        mut reader: MessageReader,
        taken: oneshot::Receiver<usize>,
    ) -> DisconnectReason {
        let Ok(Ok(worker)) = timeout(FIRST_PACKET_TIMEOUT, taken).await else {
            return DisconnectReason::TimedOut;
        };
        loop {
            let message = match reader.next().await {
                Ok(Some(bytes)) => postcard::from_bytes(&bytes),
                // A client with nothing more to say may still play.
                Ok(None) => return std::future::pending().await,
                Err(_) => return reason_for_end(&self.quic),
            };
            let Ok(message) = message else {
                return DisconnectReason::Protocol;
            };
            self.shared.mailboxes[worker]
                .command(Command::Message(self.connection, message))
                .await;
        }
    }

    async fn write(
        &self,
        mut writer: SendStream,
        mut outgoing: mpsc::UnboundedReceiver<Outgoing>,
        claims: Claims,
    ) -> Result<std::convert::Infallible, DisconnectReason> {
        let (invite, mut invitation) = mpsc::channel(1);
        let mut relocation = pin!(self.relocate(claims, invite));
        let mut rule_book = self.shared.rule_book.subscribe();
        rule_book.mark_changed();
        loop {
            let next = tokio::select! {
                next = outgoing.recv() => next.ok_or(DisconnectReason::Shutdown)?,
                Ok(()) = rule_book.changed() => {
                    let version = rule_book.borrow_and_update().version();
                    self.own(ServerMessage::RuleBook(version))
                }
                Some(grant) = invitation.recv() => self.own(ServerMessage::Move(grant)),
                () = &mut relocation => Outgoing::End(DisconnectReason::Shutdown),
            };
            match next {
                Outgoing::Message(message) => {
                    write(&self.quic, &mut writer, &message).await?;
                    self.backlog_bytes
                        .fetch_sub(weight(&message), Ordering::Relaxed);
                }
                Outgoing::Stash(place) => {
                    write(&self.quic, &mut writer, &ServerMessage::Stash(place.take())).await?;
                }
                Outgoing::End(reason) => {
                    linger(writer).await;
                    return Err(reason);
                }
            }
        }
    }

    /// Counts a message that comes from the session itself, and not from the worker.
    fn own(&self, message: ServerMessage) -> Outgoing {
        (self.backlog_bytes).fetch_add(weight(&message), Ordering::Relaxed);
        Outgoing::Message(message)
    }

    /// Once the server drains, invites the client to move. Completes if it cannot, or does not.
    async fn relocate(&self, claims: Claims, invite: mpsc::Sender<Box<Grant>>) {
        let mut drains = self.shared.drain.subscribe();
        let drain = drains.wait_for(Option::is_some).await.map(|d| d.clone());
        // Boxed, since every session would otherwise carry its size for life.
        let relocation = Box::pin(async {
            let drain = drain.ok()??;
            let (grant, _turn) = drain.place(claims, &self.shared).await?;
            invite.send(Box::new(grant)).await.ok()?;
            sleep(MOVE_TIMEOUT).await;
            Some(())
        });
        let outcome = relocation.await.map_or("no_server", |()| "ignored");
        counter!("myriad_player_server_moves_total", "outcome" => outcome).increment(1);
    }

    /// Answers each further stream with the current book. This is also what notices a connection's end.
    async fn serve_rule_books(&self) -> DisconnectReason {
        while let Ok((mut stream, _request)) = self.quic.accept_bi().await {
            let book = self.shared.rule_book.borrow().clone();
            // Messages go first.
            let _ = stream.set_priority(-1);
            let _ = stream.write_all(book.bytes()).await;
        }
        reason_for_end(&self.quic)
    }

    async fn close(&self, reason: DisconnectReason) {
        self.quic.close(reason.code().into(), b"");
        if let Some(worker) = self.shared.roster.close(self.connection) {
            self.shared.mailboxes[worker]
                .command(Command::Disconnect(self.connection, reason))
                .await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_that_falls_behind_gets_only_the_latest_stash() {
        let (outgoing, mut queue) = mpsc::unbounded_channel();
        let mut line = Line {
            outgoing,
            backlog_bytes: Arc::default(),
            taken: None,
            stash: Latest::new(),
        };
        for versions in [0..100, 100..101] {
            let last = versions.end - 1;
            for version in versions {
                assert!(line.send(ServerMessage::Stash(vec![version; 65_536])));
            }
            let Ok(Outgoing::Stash(place)) = queue.try_recv() else {
                panic!("no stash was queued");
            };
            assert!(place.take() == [last; 65_536] && queue.is_empty());
        }
    }
}
