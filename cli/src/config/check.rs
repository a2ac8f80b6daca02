//! The rules that a configuration must keep, beyond its types.

use std::collections::HashMap;
use std::fmt::Display;
use std::ops::RangeInclusive;

use myriad_fleet::OwnershipError;
use myriad_fleet::join::MAX_PLAYERS_PER_SERVER;
use myriad_net::udp::MAX_WORKERS;
use myriad_proto::{Grid, GridError};

use super::servers::Transport;
use super::{Config, Fault, Io, PlayerServer, Relay, Role, Server, reached_at};

impl Config {
    pub(super) fn check(&self) -> Result<(), Fault> {
        self.level
            .validate()
            .map_err(|error| Fault::within("level", error))?;
        self.view
            .check()
            .map_err(|error| Fault::within("view", error))?;
        self.check_times()?;
        self.check_ids_and_ports()?;
        self.check_etcd()?;
        self.check_world()?;
        self.keyed_servers().try_for_each(|(entry, server)| {
            self.check_exposure(&entry, &server)?;
            match &server {
                Server::Player(server) => check_player_server(&entry, server),
                Server::Relay(relay) => self.check_relay(&entry, relay),
                _ => Ok(()),
            }
        })
    }

    /// Logs what is allowed, but is more often a slip than a choice.
    pub(crate) fn warn(&self) {
        if self.cluster.keys.is_none() {
            tracing::warn!(
                "[cluster] has no `keys`, so any program on this host can act as a server"
            );
        }
        if self.cluster.keys.is_some() && self.etcd.as_ref().is_some_and(|etcd| !etcd.uses_tls()) {
            tracing::warn!(
                "[etcd] has plain HTTP endpoints, so whoever reaches them can move cells"
            );
        }
        for PlayerServer {
            id, io, interface, ..
        } in &self.player_server
        {
            if *io == Io::Sockets && interface.is_some() {
                tracing::warn!(
                    "player-server {id} has an `interface`, but uses sockets; XDP needs `io = \"xdp\"`"
                );
            }
        }
    }

    /// Every server, with the key of its entry.
    fn keyed_servers(&self) -> impl Iterator<Item = (String, Server)> {
        let mut counts = HashMap::<Role, usize>::new();
        self.servers().map(move |server| {
            let count = counts.entry(server.role()).or_default();
            *count += 1;
            (format!("{}[{}]", server.role().table(), *count - 1), server)
        })
    }

    fn check_times(&self) -> Result<(), Fault> {
        let (world, netcode) = (&self.world, &self.netcode);
        within("world.history_ms", world.history_ms, 100..=10_000)?;
        within(
            "world.frame_delay_ms",
            world.frame_delay_ms.unwrap_or(0),
            0..=1000,
        )?;
        within(
            "netcode.token_lifetime_ms",
            netcode.token_lifetime_ms,
            1000..=3_600_000,
        )?;
        within("netcode.input_grace_ms", netcode.input_grace_ms, 100..=5000)?;
        within("netcode.posthumous_ms", netcode.posthumous_ms, 0..=5000)?;
        // The login's QUIC connection gives up after 35 s of silence.
        within("netcode.timeout_ms", netcode.timeout_ms, 1000..=30_000)?;
        within(
            "netcode.reconnect_grace_ms",
            netcode.reconnect_grace_ms,
            0..=3_600_000,
        )?;
        within(
            "netcode.save_interval_ms",
            netcode.save_interval_ms,
            100..=3_600_000,
        )?;
        if let Some(delay) = world
            .frame_delay_ms
            .filter(|&delay| delay >= netcode.rewind_cap_ms)
        {
            let cap = netcode.rewind_cap_ms;
            let problem = format!(
                "every view would be {delay} ms old or more, so no shot would fit `rewind_cap_ms` in [netcode] ({cap} ms)"
            );
            return Err(Fault::at("world.frame_delay_ms", problem));
        }
        if netcode.rewind_cap_ms > world.history_ms {
            let (cap, history) = (netcode.rewind_cap_ms, world.history_ms);
            let problem = format!(
                "{cap} ms is further back than `history_ms` in [world] keeps ({history} ms)"
            );
            return Err(Fault::at("netcode.rewind_cap_ms", problem));
        }
        Ok(())
    }

    fn check_world(&self) -> Result<(), Fault> {
        let world = &self.world;
        // A grid that is fitted to the level has the same cells as this one, wherever they lie.
        let side = world
            .cell_metres
            .unwrap_or(if world.level.is_some() { 4.0 } else { 1000.0 });
        let origin = world.origin.unwrap_or_default();
        let grid = Grid::new(origin, side, world.cells.columns, world.cells.rows);
        let grid = grid.map_err(|error| match error {
            GridError::Origin => Fault::at("world.origin", error),
            _ if world.cell_metres.is_some() => Fault::at("world.cell_metres", error),
            _ => Fault::at("world.cells", error),
        })?;
        self.ownership(&grid).map(drop).map_err(|error| {
            let blamed = self.world_server.iter().rposition(|server| match error {
                OwnershipError::Contested(cell, ..) | OwnershipError::NoSuchCell { cell, .. } => {
                    server.cells.iter().flatten().any(|&listed| listed == cell)
                }
                _ => server.cells.is_none(),
            });
            Fault::at(
                format!("world_server[{}].cells", blamed.unwrap_or(0)),
                error,
            )
        })
    }

    fn check_ids_and_ports(&self) -> Result<(), Fault> {
        let (mut ids, mut ports) = (HashMap::new(), HashMap::new());
        for (entry, server) in self.keyed_servers() {
            if let Some(other) = ids.insert((server.role(), server.id()), entry.clone()) {
                let problem = format!("{other} also has id {}; give each its own", server.id());
                return Err(Fault::at(format!("{entry}.id"), problem));
            }
            // Every host has a loopback of its own, so a port is told apart by its server's host.
            let mut listeners = server.listeners();
            let host = reached_at(listeners[0].2, server.advertise()).ip();
            listeners.push(("admin", Transport::Tcp, server.admin()));
            for (name, transport, address) in listeners {
                let key = format!("{entry}.{name}");
                let other = ports.insert((host, transport, address), key.clone());
                if let Some(other) = other.filter(|_| address.port() != 0) {
                    return Err(Fault::at(
                        key,
                        format!("{address} is also {other}; choose another port"),
                    ));
                }
            }
        }
        Ok(())
    }

    fn check_relay(&self, entry: &str, relay: &Relay) -> Result<(), Fault> {
        within(
            format!("{entry}.capacity"),
            relay.capacity,
            1..=MAX_PLAYERS_PER_SERVER,
        )?;
        let mut ancestors = std::iter::successors(Some(relay), |relay| self.parent_of(relay));
        let problem = match (relay.parent, self.parent_of(relay)) {
            (Some(id), None) if self.etcd.is_none() => format!("no relay has id {id}"),
            (Some(id), Some(parent)) if parent.feed.is_none() => {
                format!("relay {id} needs a `feed` address, to be a parent")
            }
            _ if ancestors.nth(self.relay.len()).is_some() => {
                "the relays' parents form a loop".to_owned()
            }
            _ => return Ok(()),
        };
        Err(Fault::at(format!("{entry}.parent"), problem))
    }

    /// Nothing leaves loopback without credentials, and others can tell where to find it.
    fn check_exposure(&self, entry: &str, server: &Server) -> Result<(), Fault> {
        let listeners = server.listeners().into_iter();
        let listeners = listeners.chain([("admin", Transport::Tcp, server.admin())]);
        for (name, _, address) in listeners.filter(|(.., address)| !address.ip().is_loopback()) {
            let needs = if self.cluster.keys.is_none() {
                "is off loopback, so set `keys` in [cluster]; `myriad keys init` makes them"
            } else if name != "admin"
                && reached_at(address, server.advertise())
                    .ip()
                    .is_unspecified()
            {
                "is every interface, so set `advertise` to the address at which others reach it"
            } else {
                continue;
            };
            return Err(Fault::at(
                format!("{entry}.{name}"),
                format!("{address} {needs}"),
            ));
        }
        Ok(())
    }
}

fn check_player_server(entry: &str, server: &PlayerServer) -> Result<(), Fault> {
    within(
        format!("{entry}.capacity"),
        server.capacity,
        1..=MAX_PLAYERS_PER_SERVER,
    )?;
    within(
        format!("{entry}.workers"),
        server.workers.unwrap_or(1),
        1..=MAX_WORKERS,
    )?;
    within(
        format!("{entry}.xdp_packets_per_second"),
        server.xdp_packets_per_second,
        50..=1_000_000,
    )?;
    if server.listen.ip() != server.login.ip() {
        let problem = "`login` and `listen` must have the same IP address, and differ in port";
        return Err(Fault::at(format!("{entry}.listen"), problem));
    }
    if server.io == Io::Xdp && server.interface.is_none() {
        let problem = "XDP needs `interface`: the name of the one on which players' packets arrive";
        return Err(Fault::at(format!("{entry}.io"), problem));
    }
    Ok(())
}

pub(super) fn within<T: PartialOrd + Display>(
    key: impl Into<String>,
    value: T,
    range: RangeInclusive<T>,
) -> Result<(), Fault> {
    if range.contains(&value) {
        return Ok(());
    }
    let (least, most) = range.into_inner();
    Err(Fault::at(
        key,
        format!("must be from {least} to {most}, not {value}"),
    ))
}
