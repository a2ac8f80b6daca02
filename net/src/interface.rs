//! Asks the kernel about a network interface, in the calling thread's network namespace.

use std::ffi::CStr;
use std::io;
use std::net::IpAddr;
use std::os::fd::AsRawFd;

use socket2::{Domain, Socket, Type};

use crate::netlink;
use crate::sys::check;

const ETHTOOL_GDRVINFO: u32 = 0x03;
const ETHTOOL_SGRO: u32 = 0x2c;
const ETHTOOL_GCHANNELS: u32 = 0x3c;

/// Larger than the structure of any ethtool command used here.
type EthtoolWords = [u32; 64];

/// The best that a driver offers.
#[derive(Clone, Copy, Debug)]
pub(crate) enum XdpFeatures {
    None,
    Native,
    ZeroCopy,
}

#[derive(Debug)]
pub(crate) struct Interface {
    pub(crate) name: String,
    pub(crate) index: u32,
    socket: Socket,
}

impl Interface {
    pub(crate) fn find(name: &str) -> io::Result<Self> {
        Ok(Self {
            name: name.to_owned(),
            index: nix::net::if_::if_nametoindex(name)?,
            socket: Socket::new(Domain::IPV4, Type::DGRAM, None)?,
        })
    }

    pub(crate) fn driver(&self) -> io::Result<String> {
        let info = self.ethtool(ETHTOOL_GDRVINFO, 0)?;
        let bytes: Vec<u8> = info[1..9].iter().flat_map(|w| w.to_ne_bytes()).collect();
        let name = CStr::from_bytes_until_nul(&bytes).map_err(io::Error::other)?;
        Ok(name.to_string_lossy().into_owned())
    }

    pub(crate) fn xdp_features(&self) -> io::Result<XdpFeatures> {
        const GET_DEVICE: u8 = 1;
        const INDEX: u16 = 1;
        const FEATURES: u16 = 3;
        const REDIRECT: u64 = 2;
        const ZERO_COPY: u64 = 8;
        let bits = netlink::ask(
            "netdev",
            GET_DEVICE,
            (INDEX, &self.index.to_ne_bytes()),
            FEATURES,
        )?;
        Ok(
            match bits
                .first_chunk()
                .map_or(0, |bits| u64::from_ne_bytes(*bits))
            {
                bits if bits & ZERO_COPY != 0 => XdpFeatures::ZeroCopy,
                bits if bits & REDIRECT != 0 => XdpFeatures::Native,
                _ => XdpFeatures::None,
            },
        )
    }

    /// A driver that cannot say has one.
    pub(crate) fn receive_queues(&self) -> usize {
        const RECEIVE_ONLY: usize = 5;
        const COMBINED: usize = 8;
        self.ethtool(ETHTOOL_GCHANNELS, 0).map_or(1, |counts| {
            (counts[RECEIVE_ONLY] + counts[COMBINED]).max(1) as usize
        })
    }

    pub(crate) fn enable_receive_offload(&self) -> io::Result<()> {
        self.ethtool(ETHTOOL_SGRO, 1).map(drop)
    }

    pub(crate) fn mtu(&self) -> io::Result<u32> {
        let request = self.request(libc::SIOCGIFMTU as _, &mut [0; _])?;
        // SAFETY: this request fills that member.
        Ok(unsafe { request.ifr_ifru.ifru_mtu } as u32)
    }

    fn ethtool(&self, command: u32, argument: u32) -> io::Result<EthtoolWords> {
        let mut words = [0; _];
        words[..2].copy_from_slice(&[command, argument]);
        self.request(libc::SIOCETHTOOL as _, &mut words)?;
        Ok(words)
    }

    fn request(&self, code: libc::Ioctl, data: &mut EthtoolWords) -> io::Result<libc::ifreq> {
        let mut request = libc::ifreq {
            ifr_name: [0; _],
            ifr_ifru: libc::__c_anonymous_ifr_ifru {
                ifru_data: data.as_mut_ptr().cast(),
            },
        };
        for (to, from) in request.ifr_name.iter_mut().zip(self.name.bytes()) {
            *to = from as _;
        }
        // SAFETY: the kernel writes within `request` and, for ethtool, within `data`.
        check(unsafe { libc::ioctl(self.socket.as_raw_fd(), code, &mut request) })?;
        Ok(request)
    }

    /// The addresses whose packets arrive here, each with whether it lives on a VLAN: this
    /// interface's own, those of VLANs, and service addresses on the loopback device.
    pub(crate) fn served_addresses(&self) -> io::Result<Vec<(IpAddr, bool)>> {
        let served = |entry: nix::ifaddrs::InterfaceAddress| {
            let address = entry.address?;
            let ip = match address.as_sockaddr_in() {
                Some(v4) => IpAddr::V4(v4.ip()),
                None => IpAddr::V6(address.as_sockaddr_in6()?.ip()),
            };
            // An IPv4 alias is listed as `eth0:1`.
            let device = entry.interface_name.split(':').next()?;
            let is_here = device == self.name || (device == "lo" && !ip.is_loopback());
            let is_on_vlan = !is_here && is_vlan(device);
            let needs_scope = matches!(ip, IpAddr::V6(ip) if ip.is_unicast_link_local());
            ((is_here || is_on_vlan) && !needs_scope).then_some((ip, is_on_vlan))
        };
        Ok(nix::ifaddrs::getifaddrs()?.filter_map(served).collect())
    }
}

fn is_vlan(device: &str) -> bool {
    std::path::Path::new("/proc/thread-self/net/vlan")
        .join(device)
        .exists()
}
