//! Login and reliable messages, which travel over QUIC.
//!
//! The client opens one stream, sends [`Hello`], and gets `Result<Welcome, Refusal>`. The same
//! stream then carries [`ClientMessage`]s and [`ServerMessage`]s. The rule book comes on a stream
//! of its own, so that it holds up nothing else.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{GameIdentity, Stretch, Verdict};
use crate::collider::ColliderNews;
use crate::packet::Rejection;
use crate::snapshot::ViewSettings;
use crate::terms::Versions;
use crate::token::{Grant, Seat, Token, TokenRefusal};
use crate::{ConnectionId, EntityId, Grid, InputNumber, TickRate, WorldTime};

/// The versions of everything that clients and servers say to each other that this release speaks.
pub const PROTOCOL: Versions = Versions::new(1, 1);

/// The largest game message, in either direction.
pub const MAX_MESSAGE_BYTES: usize = 16 * 1024;

/// The largest rule book.
pub const MAX_RULE_BOOK_BYTES: usize = 16 * 1024 * 1024;

/// The level that a server runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LevelIdentity {
    /// A hash of its geometry.
    pub digest: u64,
    /// If it is the generated world, the seed from which a client can make it.
    pub seed: Option<u64>,
}

/// The client's first message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    /// The client's [`PROTOCOL`]. It comes first in every version.
    pub protocol: Versions,
    /// From the join service.
    pub token: Token,
    /// The game that the client was built for.
    pub game: GameIdentity,
}

impl Hello {
    /// Reads a client's first message. What a later version appends is ignored. Of one that has no
    /// version in common with this release only the range is read, which is enough to refuse it.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let protocol: Versions = postcard::from_bytes(bytes).ok()?;
        if PROTOCOL.agree(protocol).is_some() {
            return postcard::from_bytes(bytes).ok();
        }
        Some(Self {
            protocol,
            token: Token(Vec::new()),
            game: GameIdentity::default(),
        })
    }
}

/// The answer to a good [`Hello`]: what a client needs to play.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Welcome {
    /// The version that both ends speak from here on.
    pub protocol: u16,
    /// Who the client is.
    pub player: EntityId,
    /// Whether it plays or only views.
    pub seat: Seat,
    /// For its UDP packets.
    pub connection: ConnectionId,
    /// Where to send them, at the address that it logged in to.
    pub port: u16,
    /// The server's clock.
    pub now: WorldTime,
    /// How far its inputs may fall behind before the server steps it itself.
    pub grace: Duration,
    /// The world's cells.
    pub grid: Grid,
    /// The world's tick.
    pub tick_rate: TickRate,
    /// The level.
    pub level: LevelIdentity,
    /// Tiles and tiers.
    pub view: ViewSettings,
    /// The size of the deep state's fields that both ends have. No others travel or are compared.
    pub state_bytes: u16,
}

impl Welcome {
    /// For nobody yet, with the default view.
    #[doc(hidden)]
    pub fn new(grid: Grid, tick_rate: TickRate, level: LevelIdentity) -> Self {
        Self {
            protocol: PROTOCOL.newest,
            player: EntityId::default(),
            seat: Seat::default(),
            connection: ConnectionId::default(),
            port: 0,
            now: WorldTime::default(),
            grace: Duration::ZERO,
            grid,
            tick_rate,
            level,
            view: ViewSettings::default(),
            state_bytes: 0,
        }
    }
}

/// Why a login is refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// No version in common. It is the first variant, in this form, in every version.
    #[error("the client speaks protocol {client} and the server {server}; update the older one")]
    Protocol {
        /// The client's range.
        client: Versions,
        /// The server's.
        server: Versions,
    },
    /// Another game, or a version whose fields are at odds with the server's. It says which.
    #[error("the server runs another game: {0}")]
    Game(String),
    /// A bad token.
    #[error(transparent)]
    Token(#[from] TokenRefusal),
    /// No room.
    #[error("the player server is full")]
    Full,
    /// The server is going down. Another grant will name another.
    #[error("the player server is shutting down; ask for a new grant")]
    Draining,
    /// The player's saved state is out of reach, and starting without it would lose it.
    #[error("the player server cannot reach the saved players; try again shortly")]
    Storage,
    /// A later grant for the same player has been used.
    #[error("the player has logged in with a later grant")]
    Superseded,
    /// The player's saved state does not fit this game.
    #[error("the player's saved state cannot be read: {0}")]
    Record(String),
    /// A reason that a later release has, in words, since this one could not read a new variant.
    #[error("{0}")]
    Other(String),
}

/// Why a connection ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum DisconnectReason {
    /// The client asked to leave.
    #[error("the player left")]
    Left,
    /// The other end went silent.
    #[error("the connection timed out")]
    TimedOut,
    /// The same player logged in again.
    #[error("the player logged in from somewhere else")]
    Replaced,
    /// The server has no room for the player.
    #[error("the player server is full")]
    Full,
    /// The server is stopping.
    #[error("the server is shutting down")]
    Shutdown,
    /// The client did not read its reliable messages, or sent them too fast.
    #[error("too many reliable messages were waiting")]
    Overrun,
    /// The other end sent something that is not in the protocol.
    #[error("the other end broke the protocol")]
    Protocol,
    /// The game's code, or an operator, sent the player away.
    #[error("the player was removed from the game")]
    Kicked,
    /// The player goes on at another server.
    #[error("the player moved to another server")]
    Moved,
}

impl DisconnectReason {
    /// Every reason, in the order of `as usize`.
    #[doc(hidden)]
    pub const ALL: [Self; 9] = [
        Self::Left,
        Self::TimedOut,
        Self::Replaced,
        Self::Full,
        Self::Shutdown,
        Self::Overrun,
        Self::Protocol,
        Self::Kicked,
        Self::Moved,
    ];

    /// The code with which QUIC closes the connection. Zero, QUIC's default, is no reason.
    #[doc(hidden)]
    pub const fn code(self) -> u32 {
        self as u32 + 1
    }

    /// The reason that a closing code stands for.
    #[doc(hidden)]
    pub fn from_code(code: u64) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|reason| u64::from(reason.code()) == code)
    }

    /// Its label in metrics.
    pub const fn label(self) -> &'static str {
        [
            "left",
            "timed_out",
            "replaced",
            "full",
            "shutdown",
            "overrun",
            "protocol",
            "kicked",
            "moved",
        ][self as usize]
    }
}

/// A reliable message from a client.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ClientMessage {
    /// The game's own, of at most [`MAX_MESSAGE_BYTES`].
    Game(Vec<u8>),
    /// The answer to [`ServerMessage::Move`]: the client has reached its new server, and sends
    /// nothing more to this one.
    Moving,
}

/// A reliable message from a player server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ServerMessage {
    /// The game's own, of at most [`MAX_MESSAGE_BYTES`].
    Game(Vec<u8>),
    /// The server judged the shot of an input to be a hit.
    Hit {
        /// The input that fired.
        input: InputNumber,
        /// Who was hit.
        target: EntityId,
    },
    /// The current rule book: sent after login and at each change. A client that lacks it opens a
    /// stream, finishes its own half, and reads the book to the end of the other.
    RuleBook(RuleBookVersion),
    /// This server is going down, and the client should log in with this grant.
    #[doc(hidden)]
    Move(Box<Grant>),
    /// In an [audit](super::Status::audit), what the server did to the player's state.
    #[doc(hidden)]
    Stretch(Box<Stretch>),
    /// In an audit, how the server judged a shot.
    #[doc(hidden)]
    Verdict(Box<Verdict>),
    /// A change to the colliders around the player.
    #[doc(hidden)]
    Colliders(Box<ColliderNews>),
    /// The whole of the player's stash, as committed. One that is overtaken may be left out.
    Stash(Vec<u8>),
}

impl ServerMessage {
    /// Reads one message. `None` is one with a variant that only a later release knows, which is
    /// passed over, as are bytes that such a release has appended.
    pub fn read(bytes: &[u8]) -> Result<Option<Self>, Rejection> {
        match postcard::from_bytes(bytes) {
            Ok(message) => Ok(Some(message)),
            // Postcard's own errors are for bytes that are cut short or malformed.
            Err(postcard::Error::SerdeDeCustom) => Ok(None),
            Err(_) => Err(Rejection::Malformed),
        }
    }
}

/// The SHA-256 of a rule book, so the same book has the same version on every server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleBookVersion(pub [u8; 32]);

/// Large data that rarely changes, such as names and weapon tables. Clones share the bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleBook {
    version: RuleBookVersion,
    bytes: Arc<[u8]>,
}

/// A rule book past [`MAX_RULE_BOOK_BYTES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a rule book is at most {MAX_RULE_BOOK_BYTES} bytes, not {0}")]
pub struct RuleBookTooLarge(usize);

impl RuleBook {
    /// Checks the size and finds the version.
    pub fn new(bytes: Vec<u8>) -> Result<Self, RuleBookTooLarge> {
        if bytes.len() > MAX_RULE_BOOK_BYTES {
            return Err(RuleBookTooLarge(bytes.len()));
        }
        let hash = ring::digest::digest(&ring::digest::SHA256, &bytes);
        let version = RuleBookVersion(hash.as_ref().try_into().expect("SHA-256 has 32 bytes"));
        Ok(Self {
            version,
            bytes: bytes.into(),
        })
    }

    /// Its version.
    pub const fn version(&self) -> RuleBookVersion {
        self.version
    }

    /// Its content.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}
