//! The lists of servers, one for each role.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use myriad_fleet::Ownership;
use myriad_net::tls;
use myriad_net::udp::XdpOptions;
use myriad_proto::ticket::SiteId;
use myriad_proto::{CellId, Epoch, ServerId};
use myriad_relay::RelayConfig;
use serde::{Deserialize, Serialize};

const fn loopback(port: u16) -> SocketAddr {
    SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), port)
}

/// A `[[join_server]]` entry.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct JoinServer {
    pub(crate) id: ServerId,
    pub(crate) listen: SocketAddr,
    pub(crate) advertise: Option<IpAddr>,
    pub(crate) admin: SocketAddr,
}

impl Default for JoinServer {
    fn default() -> Self {
        Self {
            id: ServerId(0),
            listen: loopback(7700),
            advertise: None,
            admin: loopback(7709),
        }
    }
}

/// A `[[player_server]]` entry.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PlayerServer {
    pub(crate) id: ServerId,
    pub(crate) login: SocketAddr,
    pub(crate) listen: SocketAddr,
    pub(crate) advertise: Option<IpAddr>,
    pub(crate) admin: SocketAddr,
    pub(crate) capacity: usize,
    pub(crate) workers: Option<usize>,
    pub(crate) cpus: Vec<usize>,
    pub(crate) io: Io,
    pub(crate) interface: Option<String>,
    pub(crate) generic_xdp: bool,
    pub(crate) xdp_packets_per_second: u32,
}

impl Default for PlayerServer {
    fn default() -> Self {
        Self {
            id: ServerId(0),
            login: loopback(7710),
            listen: loopback(7711),
            advertise: None,
            admin: loopback(7719),
            capacity: 10_000,
            workers: None,
            cpus: Vec::new(),
            io: Io::Sockets,
            interface: None,
            generic_xdp: false,
            xdp_packets_per_second: XdpOptions::new("").packets_per_second,
        }
    }
}

/// How a player server receives and sends its players' packets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Io {
    /// Plain UDP sockets, which need no privileges.
    Sockets,
    /// An XDP program and AF_XDP sockets, which need root.
    Xdp,
}

/// A `[[world_server]]` entry.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct WorldServer {
    pub(crate) id: ServerId,
    pub(crate) listen: SocketAddr,
    pub(crate) feed: SocketAddr,
    pub(crate) advertise: Option<IpAddr>,
    pub(crate) admin: SocketAddr,
    pub(crate) cells: Option<Vec<CellId>>,
    pub(crate) epoch: Epoch,
}

impl Default for WorldServer {
    fn default() -> Self {
        Self {
            id: ServerId(0),
            listen: loopback(7400),
            feed: loopback(7401),
            advertise: None,
            admin: loopback(7409),
            cells: None,
            epoch: Ownership::FIRST_EPOCH,
        }
    }
}

/// A `[[relay]]` entry.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Relay {
    pub(crate) id: ServerId,
    pub(crate) listen: SocketAddr,
    pub(crate) advertise: Option<IpAddr>,
    pub(crate) admin: SocketAddr,
    pub(crate) site: SiteId,
    pub(crate) capacity: usize,
    /// Where the relays whose `parent` it is reach it.
    pub(crate) feed: Option<SocketAddr>,
    pub(crate) parent: Option<ServerId>,
}

impl Default for Relay {
    fn default() -> Self {
        Self {
            id: ServerId(0),
            listen: loopback(7730),
            advertise: None,
            admin: loopback(7739),
            site: SiteId(0),
            capacity: RelayConfig::MAX_VIEWERS,
            feed: None,
            parent: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Join,
    World,
    Relay,
    Player,
}

impl Role {
    /// The name of its list in the configuration.
    pub(crate) const fn table(self) -> &'static str {
        match self {
            Self::Join => "join_server",
            Self::World => "world_server",
            Self::Relay => "relay",
            Self::Player => "player_server",
        }
    }

    /// What its certificate says.
    pub(crate) const fn identity(self) -> tls::Role {
        match self {
            Self::Join => tls::Role::JoinServer,
            Self::World => tls::Role::WorldServer,
            Self::Relay => tls::Role::Relay,
            Self::Player => tls::Role::PlayerServer,
        }
    }

    /// The command that runs it.
    pub(crate) fn command(self) -> String {
        self.table().replace('_', "-")
    }
}

/// An entry of any list.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub(crate) enum Server {
    #[serde(rename = "join-server")]
    Join(JoinServer),
    #[serde(rename = "world-server")]
    World(WorldServer),
    Relay(Relay),
    #[serde(rename = "player-server")]
    Player(PlayerServer),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Transport {
    Tcp,
    Udp,
}

/// Evaluates `$body` with the entry of whatever role `$server` has.
macro_rules! with_entry {
    ($server:expr, $entry:ident => $body:expr) => {
        match $server {
            Server::Join($entry) => $body,
            Server::World($entry) => $body,
            Server::Relay($entry) => $body,
            Server::Player($entry) => $body,
        }
    };
}

impl Server {
    pub(crate) const fn role(&self) -> Role {
        match self {
            Self::Join(_) => Role::Join,
            Self::World(_) => Role::World,
            Self::Relay(_) => Role::Relay,
            Self::Player(_) => Role::Player,
        }
    }

    pub(crate) const fn id(&self) -> ServerId {
        with_entry!(self, entry => entry.id)
    }

    pub(crate) const fn admin(&self) -> SocketAddr {
        with_entry!(self, entry => entry.admin)
    }

    pub(crate) const fn set_admin(&mut self, admin: SocketAddr) {
        with_entry!(self, entry => entry.admin = admin);
    }

    pub(super) const fn advertise(&self) -> Option<IpAddr> {
        with_entry!(self, entry => entry.advertise)
    }

    /// What it listens on for clients and other servers, by key.
    pub(super) fn listeners(&self) -> Vec<(&'static str, Transport, SocketAddr)> {
        use Transport::{Tcp, Udp};
        match self {
            Self::Join(server) => vec![("listen", Tcp, server.listen)],
            Self::World(server) => vec![("listen", Tcp, server.listen), ("feed", Udp, server.feed)],
            Self::Relay(server) => {
                let feed = server.feed.map(|feed| ("feed", Udp, feed));
                [("listen", Udp, server.listen)]
                    .into_iter()
                    .chain(feed)
                    .collect()
            }
            Self::Player(server) => {
                vec![("login", Udp, server.login), ("listen", Udp, server.listen)]
            }
        }
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.role().command(), self.id())
    }
}

/// Where others reach a listener.
pub(crate) fn reached_at(listen: SocketAddr, advertise: Option<IpAddr>) -> SocketAddr {
    advertise.map_or(listen, |host| SocketAddr::new(host, listen.port()))
}
