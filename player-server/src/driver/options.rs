//! What a player server's driver is told at start.

use std::net::{Ipv4Addr, SocketAddr};

use myriad_net::thread::allowed_cpus;
use myriad_net::tls::{Credentials, Role};
use myriad_net::udp::{self, BindError, XdpOptions};
use myriad_storage::Storage;
use myriad_world_db::grpc::Layout;

use super::StartError;
use super::roster::max_connections;
use crate::Settings;

/// How to run a player server.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The rules that its cores follow.
    pub settings: Settings,
    /// A player server's. The default is for development, and keeps it on loopback.
    pub credentials: Credentials,
    /// Where to listen for logins.
    pub login: SocketAddr,
    /// Where to listen for inputs.
    pub listen: SocketAddr,
    /// The port to which clients send inputs, if a NAT makes it differ from `listen`'s.
    pub advertised_port: Option<u16>,
    /// The most players and spectators. Past it, logins are refused as full.
    pub capacity: usize,
    /// How many worker threads: by default one on sockets, and one a receive queue under XDP.
    pub workers: Option<usize>,
    /// The CPUs to pin the workers to, in turn. With none given, only the workers of a card with
    /// several queues are pinned: to the CPUs that this process may use.
    pub cpus: Vec<usize>,
    /// Uses AF_XDP, or fails to start. Its limit on connections follows from `capacity`.
    pub xdp: Option<XdpOptions>,
    /// The world servers, and which cells each owns.
    pub layout: Layout,
    /// Where players are saved. Without it, each login that finds no avatar starts afresh.
    pub storage: Option<Storage>,
}

impl Options {
    /// Plain sockets on free loopback ports.
    pub fn new(settings: Settings, layout: Layout) -> Self {
        let loopback = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        Self {
            settings,
            credentials: Credentials::development(Role::PlayerServer),
            login: loopback,
            listen: loopback,
            advertised_port: None,
            capacity: 10_000,
            workers: None,
            cpus: Vec::new(),
            xdp: None,
            layout,
            storage: None,
        }
    }

    pub(super) fn udp(&self) -> Result<udp::Options, BindError> {
        let mut udp = udp::Options::new(self.listen);
        udp.xdp = self.xdp.clone();
        if let Some(xdp) = &mut udp.xdp {
            xdp.max_connections = max_connections(self.capacity)
                .try_into()
                .unwrap_or(u32::MAX);
            udp.workers = udp::receive_queues(&xdp.interface)?;
        }
        udp.workers = self.workers.unwrap_or(udp.workers);
        Ok(udp)
    }

    /// A CPU for each worker, or for none.
    pub(super) fn worker_cpus(&self, workers: usize) -> Result<Vec<usize>, StartError> {
        let allowed = allowed_cpus()?;
        if let Some(&cpu) = self.cpus.iter().find(|cpu| !allowed.contains(cpu)) {
            return Err(StartError::Cpu(cpu, allowed));
        }
        let follows_queues = self.cpus.is_empty() && self.xdp.is_some() && workers > 1;
        let cpus = if follows_queues { &allowed } else { &self.cpus };
        Ok(cpus.iter().copied().cycle().take(workers).collect())
    }
}
