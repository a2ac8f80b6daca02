//! Tickets: how a player server tells a relay where a viewer stands.
//!
//! The player server's [`Issuer`] writes a [`Ticket`] a few times a second. The client reads which
//! relay it names, and forwards the sealed part, which only relays can open, with a [`Checker`].

mod issuer;
mod wish;

use std::net::SocketAddr;
use std::time::Duration;

use arrayvec::ArrayVec;
pub use issuer::{Holder, Issuer, RelayEntry, Viewer};
use ring::aead::{Aad, LessSafeKey, NONCE_LEN, Nonce};
use serde::{Deserialize, Serialize};
pub use wish::{SiteId, Wish};

use crate::packet::{Rejection, Secret};
use crate::{EntityId, Epoch, GroupId, Position, ServerId, WorldTime};

/// The largest ticket.
pub const MAX_TICKET_BYTES: usize = 256;

/// A ticket as it travels.
pub type TicketBytes = ArrayVec<u8, MAX_TICKET_BYTES>;

/// How long a relay serves a viewer after its newest ticket was issued.
pub const LIFETIME: Duration = Duration::from_secs(5);

/// How long a ticket admits to its group. This bounds what a former member can gain by
/// withholding the tickets that follow.
pub const GROUP_LIFETIME: Duration = Duration::from_secs(2);

/// The largest sealed part that this release writes: the nonce, the claims and the tag.
const MAX_SEALED_BYTES: usize = 96;

/// What a client reads. An issuer writes it from borrowed slices, and so allocates nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticket<Probes = Vec<(SiteId, SocketAddr)>, Sealed = Vec<u8>> {
    /// The player's epoch. A ticket of a higher one is newer, whatever its issuer's clock says.
    pub epoch: Epoch,
    /// Rises with each ticket of one epoch.
    pub issued: WorldTime,
    /// The relay to use.
    pub relay: ServerId,
    /// Where to reach it.
    pub address: SocketAddr,
    /// What the connection's keys derive from.
    pub secret: Secret,
    /// If there is more than one site, a relay in some of them, to measure the round trip to.
    pub probes: Probes,
    /// The [`Claims`], for the relay.
    pub sealed: Sealed,
    /// The group that those name.
    pub group: Option<GroupId>,
}

impl Ticket {
    /// Reads what [`Issuer::issue`] wrote.
    pub fn read(bytes: &[u8]) -> Result<Self, Rejection> {
        let ticket = postcard::from_bytes(bytes).ok();
        ticket
            .filter(|_| bytes.len() <= MAX_TICKET_BYTES)
            .ok_or(Rejection::Malformed)
    }
}

/// What a player server vouches for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claims {
    /// Whose view it is.
    pub player: EntityId,
    /// The player's epoch.
    pub epoch: Epoch,
    /// When this was said. It is also the ticket's number.
    pub issued: WorldTime,
    /// The only relay that takes it.
    pub relay: ServerId,
    /// Where the viewer stands.
    pub position: Position,
    /// Its velocity along X and Z, in decimetres a second.
    pub velocity: [i16; 2],
    /// The group whose bulletins it may be sent.
    pub group: Option<GroupId>,
}

/// The keys that player servers and relays share.
#[derive(Debug)]
pub struct Checker {
    root: Secret,
}

impl Checker {
    /// Derives them from one ticket key.
    pub fn new(key: &Secret) -> Self {
        let root = key.derive(&[b"ticket"]);
        Self { root }
    }

    /// Each ticket has a key of its own: a large cluster seals more than one key safely could.
    fn key_for(&self, nonce: &[u8]) -> LessSafeKey {
        self.root.derive(&[b"seal", nonce]).key()
    }

    /// Opens a ticket's sealed part. Its relay and its age are the caller's to judge.
    pub fn open(&self, sealed: &[u8]) -> Result<Claims, Rejection> {
        let (nonce, rest) = sealed.split_first_chunk().ok_or(Rejection::Malformed)?;
        // With room for claims that a later release appends.
        let mut buffer = [0; MAX_TICKET_BYTES];
        let buffer = buffer.get_mut(..rest.len()).ok_or(Rejection::Malformed)?;
        buffer.copy_from_slice(rest);
        let claims = self
            .key_for(nonce)
            .open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), buffer)
            .map_err(|_| Rejection::Forged)?;
        postcard::from_bytes(claims).map_err(|_| Rejection::Malformed)
    }

    /// The secret that goes with a ticket's sealed part.
    pub fn secret_of(&self, sealed: &[u8]) -> Secret {
        self.root.derive(&[b"secret", sealed])
    }

    /// The nonce is derived from the claims, so issuers need share no counter and keep no state.
    fn seal(&self, claims: &Claims) -> ArrayVec<u8, MAX_SEALED_BYTES> {
        let sealed = ArrayVec::from_iter([0; NONCE_LEN]);
        let mut sealed = postcard::to_extend(claims, sealed).expect("claims have a bounded size");
        let (nonce, body) = sealed.split_at_mut(NONCE_LEN);
        nonce.copy_from_slice(&self.root.derive(&[b"nonce", body]).0[..NONCE_LEN]);
        let key = self.key_for(nonce);
        let nonce = Nonce::try_assume_unique_for_key(nonce).expect("it has a nonce's length");
        let tag = key.seal_in_place_separate_tag(nonce, Aad::empty(), body);
        sealed.extend(
            tag.expect("far below AES-GCM's size limit")
                .as_ref()
                .iter()
                .copied(),
        );
        sealed
    }
}
