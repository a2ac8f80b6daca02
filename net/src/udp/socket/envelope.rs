//! What goes with one message across the system call: its address and its control messages.

use std::mem::zeroed;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};

use libc::{cmsghdr, in_pktinfo, in6_pktinfo, iovec, mmsghdr, sockaddr_in, sockaddr_in6};

use crate::udp::{MAX_BATCH, Peer};

/// Room for an IPv6 source address and a segment size, aligned for their headers.
type Control = [u64; 8];

#[derive(Clone, Copy)]
#[repr(C)]
union Name {
    v4: sockaddr_in,
    v6: sockaddr_in6,
}

#[derive(Clone, Copy)]
struct Envelope {
    name: Name,
    payload: iovec,
    control: Control,
}

/// A batch of message headers, and the memory that they point to.
pub(super) struct Envelopes {
    pub(super) headers: [mmsghdr; MAX_BATCH],
    envelopes: [Envelope; MAX_BATCH],
}

// SAFETY: the pointers lead into this value and its owner's buffer, and only the kernel follows them.
unsafe impl Send for Envelopes {}

impl std::fmt::Debug for Envelopes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Envelopes")
    }
}

impl Envelopes {
    /// Boxed, because headers point at their neighbours.
    pub(super) fn new() -> Box<Self> {
        // SAFETY: these are C structures, for which zero is valid.
        Box::new(unsafe { zeroed() })
    }

    /// Readies header `index` to receive into `payload`.
    pub(super) fn expect(&mut self, index: usize, payload: *mut [u8]) {
        let envelope = &mut self.envelopes[index];
        envelope.payload = iovec {
            iov_base: payload.cast(),
            iov_len: payload.len(),
        };
        let header = &mut self.headers[index].msg_hdr;
        header.msg_name = (&raw mut envelope.name).cast();
        header.msg_namelen = size_of::<Name>() as u32;
        header.msg_iov = &raw mut envelope.payload;
        header.msg_iovlen = 1;
        header.msg_control = envelope.control.as_mut_ptr().cast();
        header.msg_controllen = size_of::<Control>() as _;
    }

    /// Who sent the message that header `index` received.
    pub(super) fn sender(&self, index: usize) -> Peer {
        let Envelope { name, control, .. } = &self.envelopes[index];
        // SAFETY: every byte is initialised, and both variants are plain numbers.
        let (v4, v6) = unsafe { (&name.v4, &name.v6) };
        let port = u16::from_be(v4.sin_port);
        let address: SocketAddr = if i32::from(v4.sin_family) == libc::AF_INET {
            (v4.sin_addr.s_addr.to_ne_bytes(), port).into()
        } else {
            match Ipv6Addr::from(v6.sin6_addr.s6_addr).to_canonical() {
                IpAddr::V4(ip) => (ip, port).into(),
                IpAddr::V6(ip) => SocketAddrV6::new(ip, port, 0, v6.sin6_scope_id).into(),
            }
        };
        let has_control = self.headers[index].msg_hdr.msg_controllen != 0;
        let mut peer = Peer::from(address);
        peer.local = has_control.then(|| destination(control)).flatten();
        peer
    }

    /// Readies header `index` to send `payload`, cut into segments if `segment_bytes` is shorter.
    pub(super) fn address(
        &mut self,
        index: usize,
        payload: &[u8],
        segment_bytes: usize,
        to: &Peer,
    ) {
        self.expect(index, std::ptr::from_ref(payload).cast_mut());
        let Envelope { name, control, .. } = &mut self.envelopes[index];
        *name = name_of(to.address);
        let mut used = to.local.map_or(0, |local| write_source(control, local));
        if segment_bytes < payload.len() {
            let kind = (libc::SOL_UDP, libc::UDP_SEGMENT);
            used += write_control(&mut control[used..], kind, segment_bytes as u16);
        }
        self.headers[index].msg_hdr.msg_controllen = (used * size_of::<u64>()) as _;
    }
}

/// Linux takes an IPv4 name on a dual-stack socket as it is.
fn name_of(address: SocketAddr) -> Name {
    let mut name = Name {
        v6: sockaddr_in6 {
            sin6_family: libc::AF_INET6 as _,
            sin6_port: address.port().to_be(),
            sin6_flowinfo: 0,
            sin6_addr: libc::in6_addr { s6_addr: [0; 16] },
            sin6_scope_id: 0,
        },
    };
    match address {
        SocketAddr::V4(address) => {
            name.v4.sin_family = libc::AF_INET as _;
            name.v4.sin_addr.s_addr = address.ip().to_bits().to_be();
        }
        SocketAddr::V6(address) => {
            name.v6.sin6_addr.s6_addr = address.ip().octets();
            name.v6.sin6_scope_id = address.scope_id();
        }
    }
    name
}

/// Reads the only control message that these sockets ask for.
fn destination(control: &Control) -> Option<IpAddr> {
    let header = control.as_ptr().cast::<cmsghdr>();
    // SAFETY: `control` is initialised and aligned, and holds a header and either kind of data.
    unsafe {
        match ((*header).cmsg_level, (*header).cmsg_type) {
            (libc::IPPROTO_IP, libc::IP_PKTINFO) => {
                let info = libc::CMSG_DATA(header).cast::<in_pktinfo>().read();
                Some(Ipv4Addr::from(info.ipi_spec_dst.s_addr.to_ne_bytes()).into())
            }
            (libc::IPPROTO_IPV6, libc::IPV6_PKTINFO) => {
                let info = libc::CMSG_DATA(header).cast::<in6_pktinfo>().read();
                Some(Ipv6Addr::from(info.ipi6_addr.s6_addr).to_canonical())
            }
            _ => None,
        }
    }
}

fn write_source(control: &mut [u64], local: IpAddr) -> usize {
    match local {
        IpAddr::V4(ip) => {
            let s_addr = ip.to_bits().to_be();
            let info = in_pktinfo {
                ipi_ifindex: 0,
                ipi_spec_dst: libc::in_addr { s_addr },
                ipi_addr: libc::in_addr { s_addr: 0 },
            };
            write_control(control, (libc::IPPROTO_IP, libc::IP_PKTINFO), info)
        }
        IpAddr::V6(ip) => {
            let s6_addr = ip.octets();
            let info = in6_pktinfo {
                ipi6_addr: libc::in6_addr { s6_addr },
                ipi6_ifindex: 0,
            };
            write_control(control, (libc::IPPROTO_IPV6, libc::IPV6_PKTINFO), info)
        }
    }
}

/// Writes one control message, and returns how many words it took.
fn write_control<T>(control: &mut [u64], (level, kind): (i32, i32), value: T) -> usize {
    let bytes = size_of::<cmsghdr>() + size_of::<T>();
    let words = bytes.div_ceil(size_of::<u64>());
    let header = control[..words].as_mut_ptr().cast::<cmsghdr>();
    // SAFETY: the slice above is aligned, and long enough for the header and the value after it.
    unsafe {
        (*header).cmsg_len = bytes as _;
        (*header).cmsg_level = level;
        (*header).cmsg_type = kind;
        libc::CMSG_DATA(header).cast::<T>().write(value);
    }
    words
}
