//! What a certificate says its holder is, and who is let in.

use std::fmt;

use rustls::client::verify_server_name;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::ParsedCertificate;
use serde::{Deserialize, Serialize};

/// A role is a DNS name under this one, so that any TLS library can check a server's.
pub(super) const ROLE_DOMAIN: &str = "myriad.internal";

/// What a holder of keys is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Role {
    /// Signs tokens.
    JoinServer,
    /// Writes to the world, sends heartbeats and seals tickets.
    PlayerServer,
    /// Serves cells, and calls other world servers for its callers.
    WorldServer,
    /// Reads snapshots and opens tickets.
    Relay,
    /// Sees the status, kicks, drains, and does what a tool or a monitor may.
    Operator,
    /// Reads and writes the world database.
    Tool,
    /// Reads metrics.
    Monitor,
    /// Asks for grants, with the studio's key and no certificate.
    Backend,
    /// An etcd server, which may do nothing in Myriad.
    Etcd,
    /// A PostgreSQL server, which may do nothing in Myriad.
    Postgres,
    /// Runs bots for an operator's load test, and asks for their grants.
    LoadAgent,
}

impl Role {
    /// Every role.
    pub const ALL: [Self; 11] = [
        Self::JoinServer,
        Self::PlayerServer,
        Self::WorldServer,
        Self::Relay,
        Self::Operator,
        Self::Tool,
        Self::Monitor,
        Self::Backend,
        Self::Etcd,
        Self::Postgres,
        Self::LoadAgent,
    ];

    /// Myriad's own servers.
    pub const SERVERS: &[Self] = Self::ALL.split_at(4).0;

    /// Its name in commands, folders and certificates.
    pub const fn name(self) -> &'static str {
        match self {
            Self::JoinServer => "join-server",
            Self::PlayerServer => "player-server",
            Self::WorldServer => "world-server",
            Self::Relay => "relay",
            Self::Operator => "operator",
            Self::Tool => "tool",
            Self::Monitor => "monitor",
            Self::Backend => "backend",
            Self::Etcd => "etcd",
            Self::Postgres => "postgres",
            Self::LoadAgent => "load-agent",
        }
    }

    /// The name that its certificates have, such as `relay.myriad.internal`. Nothing resolves it.
    pub fn dns_name(self) -> String {
        format!("{self}.{ROLE_DOMAIN}")
    }

    /// The role that a certificate claims. Its signature is the caller's to check.
    pub(super) fn of(certificate: &CertificateDer<'_>) -> Option<Self> {
        let parsed = ParsedCertificate::try_from(certificate).ok()?;
        Self::ALL.into_iter().find(|role| {
            let name = ServerName::try_from(role.dns_name());
            name.is_ok_and(|name| verify_server_name(&parsed, &name).is_ok())
        })
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Who is at the other end of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    /// Any program on this host, which a server that has no keys trusts.
    Local,
    /// Someone whose certificate names no role, or who showed none.
    Anonymous,
    /// The holder of a certificate from the cluster's authority.
    Certified(Role),
}

impl Peer {
    /// The holder of a certificate whose signature has been checked.
    pub(super) fn holding(certificate: Option<&CertificateDer<'_>>) -> Self {
        let role = certificate.and_then(Role::of);
        role.map_or(Self::Anonymous, Self::Certified)
    }

    /// Refuses everyone but the `allowed`.
    pub fn require(self, allowed: &'static [Role]) -> Result<(), Denied> {
        let role = match self {
            Self::Local => return Ok(()),
            Self::Certified(role) if allowed.contains(&role) => return Ok(()),
            Self::Certified(role) => Some(role),
            Self::Anonymous => None,
        };
        Err(Denied { role, allowed })
    }
}

/// A peer that may not do what it asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Denied {
    role: Option<Role>,
    allowed: &'static [Role],
}

impl Denied {
    /// Whether the peer showed no role at all, rather than a wrong one.
    pub const fn is_anonymous(&self) -> bool {
        self.role.is_none()
    }
}

impl fmt::Display for Denied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let allowed = Vec::from_iter(self.allowed.iter().map(|role| role.name()));
        write!(f, "this needs a certificate for {}", allowed.join(" or "))?;
        self.role
            .map_or(Ok(()), |role| write!(f, ", not for {role}"))
    }
}

impl std::error::Error for Denied {}
