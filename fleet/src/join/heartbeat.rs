//! What a player server tells the join service.

use std::net::SocketAddr;
use std::time::Duration;

use myriad_proto::token::{BootId, CertificateHash};
use myriad_proto::{EntityId, ServerId, WorldTime};
use serde::{Deserialize, Serialize};

/// How often a player server sends a heartbeat.
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);

/// A player server that is silent for longer gets no more players.
pub const SILENCE_LIMIT: Duration = crate::LEASE;

/// The most seats that the join service fills on one player server.
pub const MAX_PLAYERS_PER_SERVER: usize = 1 << 20;

/// The longest heartbeat: a full server's ids at nine bytes each, and the rest.
pub const MAX_HEARTBEAT_BYTES: usize = MAX_PLAYERS_PER_SERVER * 9 + 1024;

/// The whole state of a player server, as far as joining goes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heartbeat {
    /// Which server.
    pub server: ServerId,
    /// Which run of it.
    pub boot: BootId,
    /// When that run began. Of two runs with one server id, the later is believed.
    pub started: WorldTime,
    /// When this was sent.
    pub sent: WorldTime,
    /// Where clients log in.
    pub login: SocketAddr,
    /// What they pin.
    pub certificate_hash: CertificateHash,
    /// Its endpoint for health and metrics.
    pub admin: SocketAddr,
    /// The path that its players' packets really take, such as `sockets` or `xdp`.
    pub io: String,
    /// The most players that it takes.
    pub capacity: usize,
    /// It is going down, and takes nobody.
    pub stopping: bool,
    /// It can reach the saved players. If not, it can take only those that it holds.
    pub has_storage: bool,
    /// Everyone whose record it holds, connected or awaited back, in any order.
    pub players: Vec<EntityId>,
}

/// Why a heartbeat was not believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum HeartbeatError {
    /// Long delayed, or from a host whose clock is off.
    #[error("the heartbeat's time is {0:?} from the join server's; synchronise the hosts' clocks")]
    Stale(Duration),
    /// Two running servers share an id.
    #[error("a player server that started later also has id {0}; give each its own")]
    Superseded(ServerId),
}
