//! A private network for tests and benchmarks: two namespaces, joined by veth pairs.
//!
//! The namespaces have no names. The kernel removes them, with their interfaces, once no thread or
//! descriptor refers to them, so even a killed process leaves nothing behind. Nothing is added to
//! the host's own namespace. It takes root and iproute2's `ip`.

mod allocations;
mod namespace;
mod polling;

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::atomic::{AtomicU32, Ordering};

pub use allocations::CountingAllocator;
pub use namespace::Namespace;

use crate::udp::Peer;
use crate::udp::xdp::Hop;

/// The most links in a testbed.
pub const MAX_LINKS: usize = 250;

/// One end of a veth pair.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct End {
    /// The interface's name.
    pub interface: String,
    /// Its Ethernet address.
    pub mac: [u8; 6],
    /// Its IPv4 address, in a /24 that it shares with the other end.
    pub v4: Ipv4Addr,
    /// Its IPv6 address.
    pub v6: Ipv6Addr,
}

/// A veth pair.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Link {
    /// The end in [`Testbed::servers`].
    pub server: End,
    /// The end in [`Testbed::clients`].
    pub client: End,
}

impl Link {
    /// Lets an AF_XDP outbox at the clients' end send first, and from any `source`.
    pub fn route_to_server(&self, source: Ipv4Addr, port: u16) -> Peer {
        Peer {
            address: (self.server.v4, port).into(),
            local: Some(source.into()),
            hop: Some(Hop {
                local: self.client.mac,
                next: self.server.mac,
                tag: None,
            }),
        }
    }
}

/// Two namespaces and the links between them.
#[derive(Debug)]
#[non_exhaustive]
pub struct Testbed {
    /// Where servers run. They reach each other at any link's server address.
    pub servers: Namespace,
    /// Where clients run.
    pub clients: Namespace,
    /// An interface takes one XDP program, so each player server needs a link of its own.
    pub links: Vec<Link>,
}

/// Why there is no testbed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TestbedError {
    /// More links than [`MAX_LINKS`].
    #[error("a testbed has at most {MAX_LINKS} links, not {0}")]
    Links(usize),
    /// The kernel refused a namespace.
    #[error("cannot make or enter a network namespace: {0}; run as root")]
    Namespace(io::Error),
    /// `ip` is missing, or failed.
    #[error("`ip` failed: {0}; install iproute2, and use a kernel with veth and IPv6")]
    Ip(String),
    /// An interface's receive path could not be given its own thread.
    #[error(
        "cannot pin an interface's NAPI threads: {0}; use Linux 5.12 or newer, outside a container"
    )]
    Polling(io::Error),
}

impl End {
    fn new(link: u8, host: u8) -> Self {
        // Kernel threads are named after their interface, and are found by that name.
        static MADE: AtomicU32 = AtomicU32::new(0);
        let serial = MADE.fetch_add(1, Ordering::Relaxed) % 0x1000;
        Self {
            interface: format!("my{:x}x{serial:x}", std::process::id()),
            mac: [2, 0, 0, 77, link, host],
            v4: Ipv4Addr::new(10, 77, link, host),
            v6: Ipv6Addr::new(0xfd77, link.into(), 0, 0, 0, 0, 0, host.into()),
        }
    }

    fn mac_text(&self) -> String {
        self.mac.map(|byte| format!("{byte:02x}")).join(":")
    }

    fn creation(&self, queues: usize) -> String {
        let (name, mac) = (&self.interface, self.mac_text());
        format!("name {name} address {mac} numrxqueues {queues} numtxqueues {queues}")
    }

    /// Neighbours are fixed, so that no first packet waits for a look-up.
    fn configuration(&self, other: &Self) -> String {
        let Self {
            interface, v4, v6, ..
        } = self;
        let neighbour = format!("lladdr {} dev {interface}", other.mac_text());
        format!(
            "address add {v4}/24 dev {interface}\n\
             address add {v6}/64 dev {interface} nodad\n\
             link set {interface} up\n\
             neighbour add {} {neighbour}\n\
             neighbour add {} {neighbour}\n",
            other.v4, other.v6
        )
    }
}

impl Testbed {
    /// Makes `links` veth pairs, each with `queues` queues in both directions.
    pub fn new(links: usize, queues: usize) -> Result<Self, TestbedError> {
        if links > MAX_LINKS {
            return Err(TestbedError::Links(links));
        }
        let (servers, clients) = (Namespace::new()?, Namespace::new()?);
        let link = |index| Link {
            server: End::new(index, 1),
            client: End::new(index, 2),
        };
        let links: Vec<_> = (0..links as u8).map(link).collect();
        let mut scripts = [(); 2].map(|()| String::from("link set lo up\n"));
        for Link { server, client } in &links {
            let (near, far) = (server.creation(queues), client.creation(queues));
            scripts[0] += &format!(
                "link add {near} type veth peer {far} netns {}\n",
                clients.path()
            );
            scripts[0] += &server.configuration(client);
            scripts[1] += &client.configuration(server);
        }
        servers.ip(&scripts[0])?;
        clients.ip(&scripts[1])?;
        Ok(Self {
            servers,
            clients,
            links,
        })
    }
}
