//! Who is up, as every server sees it: from a static list, or from etcd.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use myriad_proto::ticket::{RelayEntry, SiteId};
use myriad_proto::token::BootId;
use myriad_proto::{CellId, ServerId, WorldTime};
use serde::{Deserialize, Serialize};

use crate::Owner;

/// A server's role, and where others reach it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Service {
    /// A join server.
    JoinServer {
        /// Its HTTP address.
        address: SocketAddr,
    },
    /// A player server. Clients learn its address from a join server.
    PlayerServer,
    /// A world server.
    WorldServer {
        /// Its gRPC address.
        address: SocketAddr,
        /// Where relays reach it.
        feed: SocketAddr,
    },
    /// A relay.
    Relay {
        /// Where clients reach it.
        address: SocketAddr,
        /// Its site.
        site: SiteId,
        /// Where its children reach it.
        feed: Option<SocketAddr>,
    },
}

impl Service {
    /// The role's name, which is also its command.
    pub const fn role(&self) -> &'static str {
        match self {
            Self::JoinServer { .. } => "join-server",
            Self::PlayerServer => "player-server",
            Self::WorldServer { .. } => "world-server",
            Self::Relay { .. } => "relay",
        }
    }
}

/// One server of the cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Member {
    /// Unique within its role.
    pub id: ServerId,
    /// What it is.
    #[serde(flatten)]
    pub service: Service,
    /// Its endpoint for operators.
    pub admin: SocketAddr,
    /// Which run of it. Zero in a static list.
    pub boot: BootId,
    /// It is going down, and should be given nothing more.
    pub draining: bool,
    /// Its grid and tick in words, if its role has them. All members' must be the same.
    pub world: Option<String>,
}

impl Member {
    /// A member that is not draining.
    pub const fn new(id: ServerId, service: Service, admin: SocketAddr) -> Self {
        Self {
            id,
            service,
            admin,
            boot: BootId(0),
            draining: false,
            world: None,
        }
    }

    /// Whether it can own cells.
    pub const fn is_world_server(&self) -> bool {
        matches!(self.service, Service::WorldServer { .. })
    }
}

/// The servers that are up, and the owner of each cell.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Membership {
    /// Every server.
    pub members: Vec<Member>,
    /// The cells that have an owner among them.
    pub owners: BTreeMap<CellId, Owner>,
    /// For each cell that was taken from a running server, that server.
    pub predecessors: BTreeMap<CellId, ServerId>,
}

impl Membership {
    /// From its parts.
    pub fn new(members: Vec<Member>, owners: impl IntoIterator<Item = (CellId, Owner)>) -> Self {
        Self {
            members,
            owners: owners.into_iter().collect(),
            predecessors: BTreeMap::new(),
        }
    }

    /// Where the join servers listen.
    pub fn join_servers(&self) -> impl Iterator<Item = SocketAddr> {
        self.members
            .iter()
            .filter_map(|member| match member.service {
                Service::JoinServer { address } => Some(address),
                _ => None,
            })
    }

    /// Each world server, with its gRPC address and its feed's.
    pub fn world_servers(&self) -> impl Iterator<Item = (ServerId, SocketAddr, SocketAddr)> {
        self.members
            .iter()
            .filter_map(|member| match member.service {
                Service::WorldServer { address, feed } => Some((member.id, address, feed)),
                _ => None,
            })
    }

    /// The relays that clients should use: those that are not draining, unless all are.
    pub fn relays(&self) -> Vec<RelayEntry> {
        let relays = |draining: bool| -> Vec<RelayEntry> {
            let members = self.members.iter().filter(|m| m.draining == draining);
            let entries = members.filter_map(|&Member { id, service, .. }| match service {
                Service::Relay { address, site, .. } => Some(RelayEntry { id, site, address }),
                _ => None,
            });
            entries.collect()
        };
        Some(relays(false))
            .filter(|serving| !serving.is_empty())
            .unwrap_or_else(|| relays(true))
    }

    /// Where the children of relay `id` reach it.
    pub fn relay_feed(&self, id: ServerId) -> Option<SocketAddr> {
        self.members.iter().find_map(|member| match member.service {
            Service::Relay { feed, .. } if member.id == id => feed,
            _ => None,
        })
    }

    /// The cells of one world server.
    pub fn cells_of(&self, server: ServerId) -> impl Iterator<Item = CellId> {
        let owned = self.owners.iter().filter(move |(_, o)| o.server == server);
        owned.map(|(&cell, _)| cell)
    }
}

/// The latest word on a cluster's membership.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct News {
    /// Who is up.
    pub membership: Arc<Membership>,
    /// A time at which this server still had its lease, and had heard of every earlier change.
    pub as_of: WorldTime,
}

impl News {
    /// From its parts.
    pub fn new(membership: Membership, as_of: WorldTime) -> Self {
        let membership = Arc::new(membership);
        Self { membership, as_of }
    }
}
