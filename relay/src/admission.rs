//! The handshake: a ticket, a proven address and fresh keys.

use std::net::{IpAddr, SocketAddr};

use myriad_proto::packet::{Rejection, Secret};
use myriad_proto::snapshot::datagram::{Random, agree, random_from};
use myriad_proto::ticket::{Checker, Claims, LIFETIME};
use myriad_proto::{ConnectionId, EntityId, Epoch, ServerId, WorldTime};
use rustc_hash::FxHashMap;

use crate::Refusal;

/// Why a hello was not answered.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Denial {
    Rejected(Rejection),
    Refused(Refusal),
}

impl From<Rejection> for Denial {
    fn from(rejection: Rejection) -> Self {
        Self::Rejected(rejection)
    }
}

impl From<Refusal> for Denial {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

/// What a hello has earned.
#[derive(Debug)]
pub(crate) enum Verdict {
    /// A cookie to bring back.
    Cookie(Random),
    /// A connection with this secret.
    Admit(Claims, Secret),
}

#[derive(Debug)]
pub(crate) struct Admission {
    relay: ServerId,
    /// One for each ticket key that is accepted.
    tickets: Vec<Checker>,
    /// New at each start, so that no cookie, and so no key, outlives a restart.
    boot: Secret,
    /// The ticket that last admitted each player, kept until it expires. A replayed hello would
    /// otherwise bring back a closed connection's keys, and repeat their nonces.
    admitted: FxHashMap<EntityId, (Epoch, WorldTime)>,
}

impl Admission {
    pub(crate) fn new(relay: ServerId, ticket_key: &Secret, boot: Secret) -> Self {
        Self {
            relay,
            tickets: vec![Checker::new(ticket_key)],
            boot,
            admitted: FxHashMap::default(),
        }
    }

    pub(crate) fn set_ticket_keys(&mut self, keys: &[Secret]) {
        self.tickets = keys.iter().map(Checker::new).collect();
    }

    /// The claims of a ticket that is genuine, current and for this relay.
    pub(crate) fn check(&self, now: WorldTime, ticket: &[u8]) -> Result<Claims, Denial> {
        self.open(now, ticket).map(|(claims, _)| claims)
    }

    fn open(&self, now: WorldTime, ticket: &[u8]) -> Result<(Claims, &Checker), Denial> {
        let mut attempts = (self.tickets.iter()).map(|key| Ok((key.open(ticket)?, key)));
        let opened = attempts.find(|attempt| !matches!(attempt, Err(Rejection::Forged)));
        let (claims, key) = opened.unwrap_or(Err(Rejection::Forged))?;
        if claims.relay != self.relay {
            return Err(Refusal::WrongRelay.into());
        }
        if now >= claims.issued + LIFETIME {
            return Err(Refusal::Expired.into());
        }
        Ok((claims, key))
    }

    /// Keeps nothing for a client until it has brought a cookie back from its address.
    pub(crate) fn judge(
        &mut self,
        now: WorldTime,
        from: SocketAddr,
        (random, answer, ticket): (Random, Option<(Random, Random)>, &[u8]),
    ) -> Result<Verdict, Denial> {
        let (claims, key) = self.open(now, ticket)?;
        let number = (claims.epoch, claims.issued);
        if self.admitted.get(&claims.player) >= Some(&number) {
            return Err(Refusal::Superseded.into());
        }
        let (ip, port) = (octets(from), from.port().to_le_bytes());
        let cookie = random_from(&self.boot, &[b"cookie", &ip, &port, &random, ticket]);
        let Some(answer) = answer else {
            return Ok(Verdict::Cookie(cookie));
        };
        let (secret, proof) = agree(&key.secret_of(ticket), &random, &cookie);
        // Whole-word arithmetic, so that the time taken says nothing of where they differ.
        let differ = |a, b| u128::from_ne_bytes(a) ^ u128::from_ne_bytes(b);
        if differ(answer.0, cookie) | differ(answer.1, proof) != 0 {
            return Err(Rejection::Forged.into());
        }
        self.admitted.insert(claims.player, number);
        Ok(Verdict::Admit(claims, secret))
    }

    /// What only a client that receives at `address` can learn. It differs after each move.
    pub(crate) fn path_token(&self, id: ConnectionId, moves: u32, address: SocketAddr) -> u64 {
        let (id, moves) = (id.0.to_le_bytes(), moves.to_le_bytes());
        let (ip, port) = (octets(address), address.port().to_le_bytes());
        u128::from_le_bytes(random_from(&self.boot, &[b"path", &id, &moves, &ip, &port])) as u64
    }

    pub(crate) fn forget_expired(&mut self, now: WorldTime) {
        self.admitted
            .retain(|_, (_, issued)| now < *issued + LIFETIME);
    }
}

fn octets(address: SocketAddr) -> [u8; 16] {
    match address.ip() {
        IpAddr::V4(ip) => ip.to_ipv6_mapped().octets(),
        IpAddr::V6(ip) => ip.octets(),
    }
}
