//! Loads the XDP program, attaches it, and keeps its maps.

use std::error::Error;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::{Mutex, MutexGuard, PoisonError};

use aya::maps::{HashMap, Map, MapData, PerCpuArray, XskMap};
use aya::programs::links::FdLink;
use aya::programs::{Xdp, XdpMode};
use aya::{Ebpf, EbpfLoader, Pod};
use myriad_proto::ConnectionId;
use myriad_proto::limits::MAX_PACKET_BYTES;
use myriad_proto::packet::{KIND_SEALED, OVERHEAD_BYTES, VERSION};

use super::error::Step;
use super::shared::{Address, Budget, Fate, Settings, fingerprint};
use super::xsk::Xsk;
use super::{FilterCounters, XdpError, XdpOptions};

/// Built from `ebpf/` by `ebpf/build`.
static OBJECT: &[u8] = aya::include_bytes_aligned!("filter.o");

/// Map updates that only replace.
const BPF_EXIST: u64 = 2;

// SAFETY: plain numbers in C layout, with no padding.
unsafe impl Pod for Settings {}
// SAFETY: as above.
unsafe impl Pod for Budget {}

type Connections = HashMap<MapData, u64, Budget>;
type Failure = Box<dyn Error>;

pub(super) struct Program {
    /// The kernel detaches the program when this descriptor closes, however the process ends.
    link: Option<FdLink>,
    interface: String,
    ebpf: Ebpf,
    connections: Mutex<Connections>,
    counters: PerCpuArray<MapData, u64>,
}

impl std::fmt::Debug for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Program({})", self.interface)
    }
}

fn mapped(ip: IpAddr) -> Address {
    match ip {
        IpAddr::V4(ip) => ip.to_ipv6_mapped().octets(),
        IpAddr::V6(ip) => ip.octets(),
    }
}

fn take_map(ebpf: &mut Ebpf, name: &str) -> Map {
    ebpf.take_map(name).expect("the object has this map")
}

fn entry_point(ebpf: &mut Ebpf) -> &mut Xdp {
    ebpf.program_mut("myriad_filter")
        .and_then(|program| program.try_into().ok())
        .expect("the object has this XDP program")
}

impl Program {
    pub(super) fn load(
        options: &XdpOptions,
        port: u16,
        addresses: &[(IpAddr, bool)],
        queues: usize,
    ) -> Result<Self, XdpError> {
        let packet_cost_ns = 1_000_000_000 / u64::from(options.packets_per_second.max(1));
        let settings = Settings {
            packet_cost_ns,
            burst_ns: packet_cost_ns * u64::from(options.burst_packets.max(1)),
            port,
            min_payload_bytes: OVERHEAD_BYTES as u16,
            max_payload_bytes: MAX_PACKET_BYTES as u16,
            prefix: [VERSION, KIND_SEALED],
        };
        let load = || -> Result<Self, Failure> {
            let mut ebpf = EbpfLoader::new()
                .btf(None)
                .override_global("SETTINGS", &settings, true)
                .map_max_entries("ADDRESSES", addresses.len() as u32)
                .map_max_entries("CONNECTIONS", options.max_connections.max(1))
                .map_max_entries("SOCKETS", queues as u32)
                .load(OBJECT)?;
            entry_point(&mut ebpf).load()?;
            let mut served = HashMap::try_from(take_map(&mut ebpf, "ADDRESSES"))?;
            for &(ip, is_on_vlan) in addresses {
                HashMap::<_, Address, u8>::insert(
                    &mut served,
                    mapped(ip),
                    u8::from(is_on_vlan),
                    0,
                )?;
            }
            Ok(Self {
                link: None,
                interface: options.interface.clone(),
                connections: Mutex::new(take_map(&mut ebpf, "CONNECTIONS").try_into()?),
                counters: take_map(&mut ebpf, "COUNTERS").try_into()?,
                ebpf,
            })
        };
        load().map_err(|error| Step::Load.failed(&options.interface, &*error))
    }

    pub(super) fn attach<'a>(
        &mut self,
        options: &XdpOptions,
        interface_index: u32,
        sockets: impl Iterator<Item = &'a Xsk>,
    ) -> Result<(), XdpError> {
        let attach = || -> Result<FdLink, Failure> {
            let mut map = XskMap::try_from(self.ebpf.map_mut("SOCKETS").ok_or("no such map")?)?;
            for (queue, socket) in (0..).zip(sockets) {
                map.set(queue, socket.as_fd().as_raw_fd(), 0)?;
            }
            let mode = if options.generic {
                XdpMode::Skb
            } else {
                XdpMode::Driver
            };
            let program = entry_point(&mut self.ebpf);
            let link = program.attach_to_if_index(interface_index, mode)?;
            // aya may have fallen back to netlink, whose attachment would outlive a killed process.
            // That kind fails this conversion, and is detached by it.
            Ok(program.take_link(link)?.try_into()?)
        };
        let link = attach().map_err(|error| Step::Attach.failed(&options.interface, &*error))?;
        self.link = Some(link);
        Ok(())
    }

    fn connections(&self) -> MutexGuard<'_, Connections> {
        self.connections
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn admit(&self, connection: ConnectionId) -> Result<(), XdpError> {
        self.connections()
            .insert(connection.0, Budget::default(), 0)
            .map_err(|error| Step::Admit.failed(&self.interface, &error))
    }

    pub(super) fn prefer(&self, connection: ConnectionId, address: SocketAddr) {
        let budget = Budget {
            own_source: fingerprint(mapped(address.ip()), address.port()),
            ..Budget::default()
        };
        // This fails only for a connection that is not admitted, which must stay so.
        let _ = self.connections().insert(connection.0, budget, BPF_EXIST);
    }

    pub(super) fn expel(&self, connection: ConnectionId) {
        let _ = self.connections().remove(&connection.0);
    }

    pub(super) fn counters(&self) -> FilterCounters {
        let total = |fate: Fate| {
            let by_cpu = self.counters.get(&(fate as u32), 0);
            by_cpu.map_or(0, |counts| counts.iter().sum())
        };
        FilterCounters {
            redirected: total(Fate::Redirected),
            passed: total(Fate::Passed),
            malformed: total(Fate::Malformed),
            unknown_connection: total(Fate::UnknownConnection),
            over_rate: total(Fate::OverRate),
        }
    }
}

#[cfg(test)]
#[path = "program_tests.rs"]
mod tests;
