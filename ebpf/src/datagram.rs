//! Finds the UDP datagram in a frame, in a way that the kernel's verifier can follow.

use aya_ebpf::programs::XdpContext;

use crate::shared::{
    Address, ETHER_TYPE_IPV4, ETHER_TYPE_IPV6, ETHER_TYPE_VLAN, ETHERNET_BYTES, IPV4_BYTES,
    IPV4_PLAIN, IPV6_BYTES, PROTOCOL_UDP, UDP_BYTES, VLAN_BYTES,
};

/// "More fragments" and the fragment offset.
const FRAGMENT_BITS: u16 = 0x3fff;

/// The unread rest of a frame.
pub(crate) struct Cursor {
    at: usize,
    end: usize,
}

impl Cursor {
    #[inline(always)]
    pub(crate) fn peek<const N: usize>(&self) -> Option<&'static [u8; N]> {
        // Opaque, or the compiler rewrites the comparison into a form that proves nothing to the
        // verifier.
        if core::hint::black_box(self.at + N) > self.end {
            return None;
        }
        // SAFETY: these bytes are within the frame, which outlives the program's run.
        Some(unsafe { &*(self.at as *const [u8; N]) })
    }

    #[inline(always)]
    fn take<const N: usize>(&mut self) -> Option<&'static [u8; N]> {
        let bytes = self.peek()?;
        self.at += N;
        Some(bytes)
    }
}

#[inline(always)]
fn word<const N: usize>(bytes: &[u8; N], at: usize) -> u16 {
    u16::from_be_bytes([bytes[at], bytes[at + 1]])
}

#[inline(always)]
fn address<const N: usize>(bytes: &[u8]) -> Address {
    let mut address = [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 0, 0, 0, 0];
    address[16 - N..].copy_from_slice(&bytes[..N]);
    address
}

pub(crate) struct Datagram {
    pub(crate) is_tagged: bool,
    pub(crate) source: Address,
    pub(crate) destination: Address,
    pub(crate) source_port: u16,
    pub(crate) destination_port: u16,
    pub(crate) payload: Cursor,
    /// The datagram's size according to the IP header, and to its own.
    claimed_bytes: (usize, usize),
}

impl Datagram {
    /// `None` for anything but unicast, unfragmented UDP with at most one VLAN tag, and neither IP
    /// options nor extension headers.
    #[inline(always)]
    pub(crate) fn parse(context: &XdpContext) -> Option<Self> {
        let mut cursor = Cursor {
            at: context.data(),
            end: context.data_end(),
        };
        let ethernet = cursor.take::<ETHERNET_BYTES>()?;
        let is_multicast = (ethernet[0] | ethernet[6]) & 1 != 0;
        let is_tagged = word(ethernet, 12) == ETHER_TYPE_VLAN;
        let ether_type = match is_tagged {
            true => word(cursor.take::<VLAN_BYTES>()?, 2),
            false => word(ethernet, 12),
        };
        let (source, destination, ip_payload_bytes) = match ether_type {
            _ if is_multicast => return None,
            ETHER_TYPE_IPV4 => {
                let ip = cursor.take::<IPV4_BYTES>()?;
                if ip[0] != IPV4_PLAIN || word(ip, 6) & FRAGMENT_BITS != 0 || ip[9] != PROTOCOL_UDP
                {
                    return None;
                }
                let bytes = usize::from(word(ip, 2)).wrapping_sub(IPV4_BYTES);
                (address::<4>(&ip[12..]), address::<4>(&ip[16..]), bytes)
            }
            ETHER_TYPE_IPV6 => {
                let ip = cursor.take::<IPV6_BYTES>()?;
                // No real destination starts with zero, and a mapped one would pass for IPv4.
                if ip[0] >> 4 != 6 || ip[6] != PROTOCOL_UDP || word(ip, 24) == 0 {
                    return None;
                }
                let bytes = word(ip, 4).into();
                (address::<16>(&ip[8..]), address::<16>(&ip[24..]), bytes)
            }
            _ => return None,
        };
        let udp = cursor.take::<UDP_BYTES>()?;
        Some(Self {
            is_tagged,
            source,
            destination,
            source_port: word(udp, 0),
            destination_port: word(udp, 2),
            payload: cursor,
            claimed_bytes: (ip_payload_bytes, word(udp, 4).into()),
        })
    }

    /// `None` unless both headers agree and the frame holds that much. What follows is padding.
    #[inline(always)]
    pub(crate) fn payload_bytes(&self) -> Option<usize> {
        let (by_ip, by_udp) = self.claimed_bytes;
        let bytes = by_udp.checked_sub(UDP_BYTES)?;
        (by_ip == by_udp && bytes <= self.payload.end - self.payload.at).then_some(bytes)
    }
}
