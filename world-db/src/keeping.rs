//! What routers and nodes tell each other so that each cell has one keeper.
//!
//! A cell's owner leases the role to one of the routers that offer to host it. The host counts the
//! lease from when it asked, by its own clock, and the owner from when it answered, so the host's
//! always ends first.

use std::time::Duration;

use myriad_proto::{CellId, Epoch, WorldTime};
use serde::{Deserialize, Serialize};

/// How long a role lasts unless it is renewed. It is longer than a frozen host's actors stay in
/// the frames, so that they are gone before their successors come.
pub(crate) const LEASE: Duration = Duration::from_secs(3);

/// How often a host repeats its offer, which renews its leases.
pub(crate) const OFFER_INTERVAL: Duration = Duration::from_millis(500);

/// One host's time as one cell's keeper.
pub(crate) type Role = (CellId, Epoch);

/// From a host to a node, about that node's cells.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Offer {
    pub(crate) sent: WorldTime,
    /// Whether it takes new roles.
    pub(crate) is_willing: bool,
    /// How many cells it keeps, on all nodes.
    pub(crate) keeps: u32,
    pub(crate) held: Vec<Role>,
    /// Roles that it has given up, and for which it has no call in flight.
    pub(crate) resigned: Vec<Role>,
}

/// From a node to a host.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Leases {
    /// When the offer that this answers was sent.
    pub(crate) from: WorldTime,
    pub(crate) roles: Vec<Role>,
    pub(crate) ruling: Ruling,
}

/// What becomes of some roles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Ruling {
    Granted,
    /// This never revives a role that has lapsed.
    Renewed,
    /// The host has more than its share, and is to resign them.
    Recalled,
}
