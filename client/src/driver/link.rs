//! One login's sockets and streams.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use myriad_game::{Game, Level, Setup};
use myriad_net::quic::{export_secret, quinn};
use myriad_proto::WorldTime;
use myriad_proto::packet::Secret;
use myriad_proto::session::{
    ClientMessage, DisconnectReason, MAX_MESSAGE_BYTES, RuleBook, ServerMessage, Welcome,
};
use myriad_proto::token::Grant;
use tokio::sync::mpsc::{self, error::TrySendError};
use tokio::sync::oneshot::error::TryRecvError;
use tokio::sync::{Mutex, Notify};
use tokio::task::{AbortHandle, JoinSet};

use super::login::{Accepted, Dialer};
use super::succession::{GrantError, GrantSource, SILENCE, Successor, is_mishap};
use super::udp::Socket;
use super::{Network, local_time, reliable};
use crate::{Client, ClientError, Options, Relink};

/// The most reliable messages that may wait for the network.
pub const MAX_UNSENT_MESSAGES: usize = 1024;

/// The most arrivals that wait for a frame: several seconds of a crowded view.
const MAX_ARRIVALS: usize = 4096;

/// Something that came from the network.
#[derive(Debug)]
#[non_exhaustive]
pub enum Arrival {
    /// For [`Client::handle_packet`].
    Packet {
        /// When it came, by [`local_time`](super::local_time).
        at: WorldTime,
        /// Its sender.
        from: SocketAddr,
        /// Its payload.
        bytes: Vec<u8>,
    },
    /// For [`Client::handle_message`].
    Message(ServerMessage),
    /// What [`Link::fetch_rule_book`] asked for.
    RuleBook(RuleBook),
    /// The link has logged in anew. Call [`Link::succeed`] before anything else.
    Relinked(Relink),
    /// The connection is over, and will not be replaced.
    Ended(DisconnectReason),
}

/// Why a reliable message was not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// Past [`MAX_MESSAGE_BYTES`].
    #[error("a message is at most {MAX_MESSAGE_BYTES} bytes, not {0}")]
    TooLong(usize),
    /// The network is not keeping up. The same message may be offered again.
    #[error("{MAX_UNSENT_MESSAGES} messages are already waiting to be sent")]
    Backlog,
    /// The connection is over.
    #[error("the connection has ended")]
    Ended,
}

/// The way to a player server and its relays, after a login. It only carries bytes, and follows its
/// player from server to server.
///
/// A game hands it to a [`Connection`](super::Connection). A tool that stands between the core and
/// the network, as a load test does to lose and delay packets, uses it directly.
///
/// Dropping it is like losing the network: the avatar waits for the player to come back.
pub struct Link {
    login: Login,
    /// One for each kind of local address that has been needed, since a relay's address family
    /// may differ from the player server's. They outlast a login, so relays notice no change.
    sockets: Vec<Socket>,
    arrivals: mpsc::Receiver<Arrival>,
    arrive: mpsc::Sender<Arrival>,
    unsent: mpsc::Sender<ClientMessage>,
    backlog: Backlog,
    grants: Option<GrantSource>,
    successor: Option<Successor>,
    /// Last, so that its thread outlives the rest.
    network: Network,
}

type Backlog = Arc<Mutex<mpsc::Receiver<ClientMessage>>>;

/// A link's connection to one player server.
struct Login {
    welcome: Welcome,
    welcomed: WorldTime,
    /// Where its packets go.
    server: SocketAddr,
    quic: quinn::Connection,
    dialer: Dialer,
    /// Until a client has it.
    secret: Option<Secret>,
    /// What comes over QUIC. It ends with the login, so that none of it is taken for the next's.
    messages: mpsc::Receiver<Arrival>,
    arrive: mpsc::Sender<Arrival>,
    /// Tells the server that the client has reached another.
    moving: Arc<Notify>,
    /// Since when the server has owed a reply.
    unanswered_since: Option<WorldTime>,
    /// Why it ended, while that is held back for a successor.
    ended: Option<DisconnectReason>,
    tasks: JoinSet<()>,
    fetch: Option<AbortHandle>,
}

impl Login {
    fn new(accepted: Accepted, backlog: Backlog) -> Self {
        let (quic, runtime) = (accepted.quic, accepted.dialer.runtime());
        let ((arrive, messages), mut tasks) = (mpsc::channel(MAX_ARRIVALS), JoinSet::new());
        let reading = reliable::read(quic.clone(), accepted.reader, arrive.clone());
        tasks.spawn_on(reading, runtime);
        let moving = Arc::<Notify>::default();
        tasks.spawn_on(
            reliable::write(accepted.writer, backlog, moving.clone()),
            runtime,
        );
        Self {
            server: SocketAddr::new(quic.remote_address().ip(), accepted.welcome.port),
            welcome: accepted.welcome,
            welcomed: accepted.welcomed,
            secret: Some(export_secret(&quic)),
            quic,
            dialer: accepted.dialer,
            messages,
            arrive,
            moving,
            unanswered_since: None,
            ended: None,
            tasks,
            fetch: None,
        }
    }
}

impl Drop for Login {
    fn drop(&mut self) {
        // Before the streams go, or the server would see them end with no reason.
        reliable::close(&self.quic, DisconnectReason::TimedOut);
    }
}

impl Link {
    pub(super) fn new(network: Network, accepted: Accepted) -> Self {
        let (arrive, arrivals) = mpsc::channel(MAX_ARRIVALS);
        let (unsent, backlog) = mpsc::channel(MAX_UNSENT_MESSAGES);
        let backlog = Arc::new(Mutex::new(backlog));
        Self {
            login: Login::new(accepted, backlog.clone()),
            sockets: Vec::new(),
            arrivals,
            arrive,
            unsent,
            backlog,
            grants: None,
            successor: None,
            network,
        }
    }

    /// Makes it join again by itself if its server dies or goes silent, for up to
    /// [`REJOIN_TIMEOUT`](super::REJOIN_TIMEOUT). `grant` asks the studio's backend for a new grant for
    /// the same player. It runs on the network's runtime, so it must not block.
    pub fn rejoin_with<F>(&mut self, grant: impl Fn() -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<Grant, GrantError>> + Send + 'static,
    {
        self.grants = Some(Arc::new(move || Box::pin(grant())));
    }

    /// Why it is on its way to another server, if it is. The client's own timeout does not count then.
    pub fn relinking(&self) -> Option<Relink> {
        self.successor.as_ref().map(|successor| successor.cause)
    }

    /// What the server said at login: who this is, and in what world.
    pub const fn welcome(&self) -> &Welcome {
        &self.login.welcome
    }

    /// The server's level, if it is a generated one. A level from a file is the game's to load.
    pub fn generated_level(&self) -> Option<Level> {
        let welcome = self.welcome();
        Some(Level::generate(welcome.level.seed?, &welcome.grid))
    }

    /// The core for this login.
    ///
    /// # Panics
    ///
    /// If it has made one before, since two would seal packets with the same key and nonces.
    pub fn client<G: Game>(
        &mut self,
        setup: Arc<Setup<G>>,
        options: Options,
    ) -> Result<Client<G>, ClientError> {
        let (server, login) = (self.login.server, &mut self.login);
        let secret = login.secret.as_ref().expect("a login has only one client");
        let client = Client::new(
            login.welcomed,
            setup,
            options,
            &login.welcome,
            server,
            secret,
        )?;
        login.secret = None;
        Ok(client)
    }

    /// After [`Arrival::Relinked`], replaces `client` with the new login's, which carries on its view.
    pub fn succeed<G: Game>(&mut self, client: &mut Client<G>) -> Result<(), ClientError> {
        let (setup, options) = client.parts();
        let mut next = self.client(setup, options)?;
        next.take_over(client);
        *client = next;
        Ok(())
    }

    /// The next arrival, if one is waiting.
    pub fn try_receive(&mut self) -> Option<Arrival> {
        while let Ok(arrival) =
            (self.arrivals.try_recv()).or_else(|_| self.login.messages.try_recv())
        {
            match arrival {
                Arrival::Packet { from, .. } if from == self.login.server => {
                    self.login.unanswered_since = None;
                    let is_connected = self.login.ended.is_none();
                    self.successor
                        .take_if(|next| is_connected && next.is_needless());
                    return Some(arrival);
                }
                Arrival::Message(ServerMessage::Move(grant)) => {
                    let (dialer, old) = (self.login.dialer.clone(), self.login.moving.clone());
                    (self.successor).get_or_insert_with(|| Successor::invited(dialer, *grant, old));
                }
                // A successor that has shown its token may itself be what replaced this login.
                Arrival::Ended(reason @ DisconnectReason::Replaced)
                    if self
                        .successor
                        .as_ref()
                        .is_some_and(|next| !next.is_needless()) =>
                {
                    self.login.ended = Some(reason);
                }
                Arrival::Ended(reason) if is_mishap(reason) => self.login.ended = Some(reason),
                Arrival::Ended(_) => {
                    (self.grants, self.successor) = (None, None);
                    return Some(arrival);
                }
                _ => return Some(arrival),
            }
        }
        self.look_for_successor()
    }

    fn look_for_successor(&mut self) -> Option<Arrival> {
        if let Some(successor) = &mut self.successor {
            let cause = successor.cause;
            let outcome = successor.outcome.try_recv();
            if matches!(outcome, Err(TryRecvError::Empty)) {
                return None;
            }
            self.successor = None;
            match outcome {
                Ok(accepted) => {
                    self.login = Login::new(accepted, self.backlog.clone());
                    return Some(Arrival::Relinked(cause));
                }
                Err(_) if cause == Relink::Moved => {}
                Err(_) => self.grants = None,
            }
        }
        let unanswered = self.login.unanswered_since;
        let is_silent = unanswered.is_some_and(|since| local_time().since(since) >= SILENCE);
        let reason = (self.login.ended).or(is_silent.then_some(DisconnectReason::TimedOut))?;
        let Some(grants) = self.grants.clone().filter(|_| is_mishap(reason)) else {
            return self.login.ended.take().map(Arrival::Ended);
        };
        let spread = f32::from(self.login.welcome.connection.0 as u8) / 255.0;
        let dialer = self.login.dialer.clone();
        self.successor = Some(Successor::sought(dialer, grants, reason, spread));
        None
    }

    /// Sends a packet from [`Client::poll_transmit`]. An error means that this one packet is lost.
    pub fn send(&mut self, to: SocketAddr, packet: &[u8]) -> io::Result<()> {
        if self.login.unanswered_since.is_none() && to == self.login.server {
            self.login.unanswered_since = Some(local_time());
        }
        let local = self.login.dialer.endpoints.local_for(to);
        if let Some(socket) = self.sockets.iter().find(|socket| socket.local == local) {
            return socket.send(to, packet);
        }
        let socket = Socket::bind(self.network.runtime(), local, self.arrive.clone())?;
        self.sockets.push_mut(socket).send(to, packet)
    }

    /// Sends the next packets from new ports, as is needed when a device changes networks. The
    /// servers follow.
    pub fn rebind(&mut self) {
        self.sockets.clear();
    }

    /// Queues a reliable message for the game's server code.
    pub fn send_message(&self, message: &[u8]) -> Result<(), SendError> {
        if message.len() > MAX_MESSAGE_BYTES {
            return Err(SendError::TooLong(message.len()));
        }
        if self.login.quic.close_reason().is_some() && self.successor.is_none() {
            return Err(SendError::Ended);
        }
        let queued = self.unsent.try_send(ClientMessage::Game(message.to_vec()));
        queued.map_err(|error| match error {
            TrySendError::Full(_) => SendError::Backlog,
            TrySendError::Closed(_) => SendError::Ended,
        })
    }

    /// Asks for the server's current rule book, in place of any fetch that is under way.
    pub fn fetch_rule_book(&mut self) {
        let login = &mut self.login;
        while login.tasks.try_join_next().is_some() {}
        let fetch = reliable::fetch_rule_book(login.quic.clone(), login.arrive.clone());
        let fetch = login.tasks.spawn_on(fetch, self.network.runtime());
        login.fetch.replace(fetch).inspect(AbortHandle::abort);
    }

    /// Ends the connection and tells the server why. [`DisconnectReason::Left`] takes the avatar out
    /// of the world at once.
    pub fn close(&mut self, reason: DisconnectReason) {
        (self.grants, self.successor) = (None, None);
        reliable::close(&self.login.quic, reason);
    }
}

impl std::fmt::Debug for Link {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Link to {}", self.login.server)
    }
}
