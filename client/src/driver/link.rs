//! One login's sockets and streams.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use myriad_game::{Game, Level, Setup};
use myriad_net::quic::{export_secret, local_address_for, quinn};
use myriad_proto::WorldTime;
use myriad_proto::packet::Secret;
use myriad_proto::session::{
    ClientMessage, DisconnectReason, MAX_MESSAGE_BYTES, RuleBook, ServerMessage, Welcome,
};
use tokio::sync::mpsc::{self, error::TrySendError};
use tokio::task::{AbortHandle, JoinSet};

use super::login::Accepted;
use super::udp::Socket;
use super::{Network, reliable};
use crate::{Client, ClientError, Options};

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
    /// The connection is over.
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

/// The way to a player server and its relays, after a login. It only carries bytes.
///
/// A game hands it to a [`Connection`](super::Connection). A tool that stands between the core and
/// the network, as a load test does to lose and delay packets, uses it directly.
///
/// Dropping it is like losing the network: the avatar waits for the player to come back.
#[derive(Debug)]
pub struct Link {
    welcome: Welcome,
    welcomed: WorldTime,
    quic: quinn::Connection,
    /// Until a client has it.
    secret: Option<Secret>,
    /// One for each kind of local address that has been needed, since a relay's address family
    /// may differ from the player server's.
    sockets: Vec<Socket>,
    arrivals: mpsc::Receiver<Arrival>,
    arrive: mpsc::Sender<Arrival>,
    unsent: mpsc::Sender<ClientMessage>,
    tasks: JoinSet<()>,
    fetch: Option<AbortHandle>,
    /// Last, so that its thread outlives the rest.
    network: Network,
}

impl Link {
    pub(super) fn new(network: Network, accepted: Accepted) -> Self {
        let Accepted {
            quic,
            writer,
            reader,
            welcome,
            welcomed,
        } = accepted;
        let (arrive, arrivals) = mpsc::channel(MAX_ARRIVALS);
        let (unsent, messages) = mpsc::channel(MAX_UNSENT_MESSAGES);
        let mut tasks = JoinSet::new();
        tasks.spawn_on(
            reliable::read(quic.clone(), reader, arrive.clone()),
            network.runtime(),
        );
        tasks.spawn_on(reliable::write(writer, messages), network.runtime());
        Self {
            welcome,
            welcomed,
            secret: Some(export_secret(&quic)),
            quic,
            sockets: Vec::new(),
            arrivals,
            arrive,
            unsent,
            tasks,
            fetch: None,
            network,
        }
    }

    /// What the server said at login: who this is, and in what world.
    pub const fn welcome(&self) -> &Welcome {
        &self.welcome
    }

    /// The server's level, if it is a generated one. A level from a file is the game's to load.
    pub fn generated_level(&self) -> Option<Level> {
        let seed = self.welcome.level.seed?;
        Some(Level::generate(seed, &self.welcome.grid))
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
        let server = SocketAddr::new(self.quic.remote_address().ip(), self.welcome.port);
        let secret = self.secret.as_ref().expect("a link has only one client");
        let client = Client::new(self.welcomed, setup, options, &self.welcome, server, secret)?;
        self.secret = None;
        Ok(client)
    }

    /// The next arrival, if one is waiting.
    pub fn try_receive(&mut self) -> Option<Arrival> {
        self.arrivals.try_recv().ok()
    }

    /// Waits for the next arrival. Cancelling loses nothing.
    pub async fn receive(&mut self) -> Arrival {
        self.arrivals.recv().await.expect("the link holds a sender")
    }

    /// Sends a packet from [`Client::poll_transmit`]. An error means that this one packet is lost.
    pub fn send(&mut self, to: SocketAddr, packet: &[u8]) -> io::Result<()> {
        let local = local_address_for(to);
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
        if self.quic.close_reason().is_some() {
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
        while self.tasks.try_join_next().is_some() {}
        let fetch = reliable::fetch_rule_book(self.quic.clone(), self.arrive.clone());
        let fetch = self.tasks.spawn_on(fetch, self.network.runtime());
        self.fetch.replace(fetch).inspect(AbortHandle::abort);
    }

    /// Ends the connection and tells the server why. [`DisconnectReason::Left`] takes the avatar out
    /// of the world at once.
    pub fn close(&self, reason: DisconnectReason) {
        reliable::close(&self.quic, reason);
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // Before the streams go, or the server would see them end with no reason.
        self.close(DisconnectReason::TimedOut);
    }
}
