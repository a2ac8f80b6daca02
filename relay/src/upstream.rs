//! Keeps a link to each listed source, and tells the core which cells each link brings.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use myriad_net::quic::{self, Links, QuicError};
use myriad_net::tls::Credentials;
use myriad_net::udp::Peer;
use myriad_proto::CellId;
use myriad_proto::snapshot::link::LinkId;

use crate::Relay;

/// Where some cells' frames come from: a world server's feed, or a parent relay.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// Its QUIC address.
    pub address: SocketAddr,
    /// The cells to take from it.
    pub cells: Vec<CellId>,
}

pub(crate) struct Upstream {
    credentials: Credentials,
    runtime: tokio::runtime::Handle,
    cells: BTreeMap<SocketAddr, Vec<CellId>>,
    undialled: BTreeSet<SocketAddr>,
    open: BTreeMap<LinkId, SocketAddr>,
}

impl Upstream {
    /// Call this inside the tokio runtime that is to carry the links.
    pub(crate) fn new(credentials: Credentials) -> Self {
        Self {
            credentials,
            runtime: tokio::runtime::Handle::current(),
            cells: BTreeMap::new(),
            undialled: BTreeSet::new(),
            open: BTreeMap::new(),
        }
    }

    /// How many links are open.
    pub(crate) fn len(&self) -> usize {
        self.open.len()
    }

    pub(crate) fn has(&self, link: LinkId) -> bool {
        self.open.contains_key(&link)
    }

    /// Takes a new list, and hangs up on those that it lacks.
    pub(crate) fn replace(&mut self, sources: Vec<Source>, links: &mut Links) {
        let mut before = std::mem::take(&mut self.cells);
        for Source { address, cells } in sources {
            if before.remove(&address).is_none() && !self.cells.contains_key(&address) {
                self.undialled.insert(address);
            }
            self.cells.entry(address).or_default().extend(cells);
        }
        for address in before.into_keys() {
            self.undialled.remove(&address);
            links.hang_up(address);
        }
    }

    /// Starts dialling the sources that are new. Those that fail stay new.
    pub(crate) fn dial(&mut self, links: &mut Links) -> Result<(), QuicError> {
        let _inside = self.runtime.enter();
        let mut outcome = Ok(());
        self.undialled.retain(|&address| {
            let endpoint = quic::cluster_client(address, &self.credentials);
            let dialled = endpoint.map(|endpoint| links.dial(endpoint, address));
            dialled.map_err(|error| outcome = Err(error)).is_err()
        });
        outcome
    }

    pub(crate) fn open(&mut self, link: LinkId, address: SocketAddr, relay: &mut Relay<Peer>) {
        self.open.insert(link, address);
        self.route(relay);
    }

    pub(crate) fn close(&mut self, link: LinkId, relay: &mut Relay<Peer>) {
        self.open.remove(&link);
        relay.disconnect_source(link);
        self.route(relay);
    }

    /// An address that was dropped and listed again has two links for a moment. The newer serves.
    pub(crate) fn route(&self, relay: &mut Relay<Peer>) {
        let mut served = BTreeSet::new();
        for (&link, address) in self.open.iter().rev() {
            let cells = self.cells.get(address).filter(|_| served.insert(address));
            relay.connect_source(link, cells.into_iter().flatten().copied());
        }
    }
}
