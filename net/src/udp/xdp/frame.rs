//! The Ethernet, IP and UDP headers that the kernel would otherwise read and write.

use std::net::{IpAddr, SocketAddr};
use std::ops::Range;

use super::shared::{
    ETHER_TYPE_IPV4, ETHER_TYPE_IPV6, ETHER_TYPE_VLAN, ETHERNET_BYTES, IPV4_BYTES, IPV4_PLAIN,
    IPV6_BYTES, PROTOCOL_UDP, UDP_BYTES, VLAN_BYTES,
};
use crate::udp::Peer;

/// What [`wrap`] needs before a payload: every header, rounded up to a cache line.
pub(super) const HEADROOM_BYTES: usize = 128;

const HOP_LIMIT: u8 = 64;
const DONT_FRAGMENT: u16 = 0x4000;

/// The link-layer way back to a peer: to whichever router or neighbour its packet came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Hop {
    pub(crate) local: [u8; 6],
    pub(crate) next: [u8; 6],
    /// The priority and the VLAN id.
    pub(crate) tag: Option<[u8; 2]>,
}

#[inline]
fn field<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

#[inline]
fn word(bytes: &[u8], at: usize) -> Option<u16> {
    field(bytes, at).map(u16::from_be_bytes)
}

/// The sender and the payload's place, for a frame that the XDP program has accepted.
#[inline]
pub(super) fn parse(frame: &[u8]) -> Option<(Peer, Range<usize>)> {
    let is_tagged = word(frame, 12)? == ETHER_TYPE_VLAN;
    let hop = Hop {
        local: field(frame, 0)?,
        next: field(frame, 6)?,
        tag: field(frame, ETHERNET_BYTES).filter(|_| is_tagged),
    };
    let ip = ETHERNET_BYTES + usize::from(is_tagged) * VLAN_BYTES;
    let (source, local, udp): (IpAddr, IpAddr, _) = match word(frame, ip - 2)? {
        ETHER_TYPE_IPV4 => {
            let (source, local) = (field::<4>(frame, ip + 12)?, field::<4>(frame, ip + 16)?);
            (source.into(), local.into(), ip + IPV4_BYTES)
        }
        ETHER_TYPE_IPV6 => {
            let (source, local) = (field::<16>(frame, ip + 8)?, field::<16>(frame, ip + 24)?);
            (source.into(), local.into(), ip + IPV6_BYTES)
        }
        _ => return None,
    };
    // The datagram's own length, since Ethernet pads short frames.
    let payload = udp + UDP_BYTES..udp + usize::from(word(frame, udp + 4)?);
    frame.get(payload.clone())?;
    let peer = Peer {
        address: SocketAddr::new(source, word(frame, udp)?),
        local: Some(local),
        hop: Some(hop),
    };
    Some((peer, payload))
}

/// Writes headers in front of the payload, which is all of `frame` after [`HEADROOM_BYTES`], and
/// returns where they start. `None` if the way to the peer is unknown.
#[inline]
pub(super) fn wrap(frame: &mut [u8], port: u16, to: &Peer) -> Option<usize> {
    let hop = to.hop?;
    let (headroom, payload) = frame.split_first_chunk_mut::<HEADROOM_BYTES>()?;
    let udp_bytes = (UDP_BYTES + payload.len()) as u16;
    let mut headers = Backwards {
        headroom,
        start: HEADROOM_BYTES,
    };
    let mut udp = |addresses: u64| {
        let header = [port, to.address.port(), udp_bytes, 0].map(u16::to_be_bytes);
        let pseudo_header = [PROTOCOL_UDP.into(), udp_bytes].map(u16::to_be_bytes);
        let total = addresses + sum(pseudo_header.as_flattened()) + sum(header.as_flattened());
        // Zero means "no checksum", so it is sent as its other form.
        let checksum = match checksum(total + sum(payload)) {
            [0, 0] => [0xff, 0xff],
            checksum => checksum,
        };
        headers.put(&checksum);
        headers.put(header[..3].as_flattened());
    };
    let ether_type = match (to.local?, to.address.ip()) {
        (IpAddr::V4(local), IpAddr::V4(remote)) => {
            let addresses = [local.octets(), remote.octets()];
            let address_sum = sum(addresses.as_flattened());
            udp(address_sum);
            let header = [
                [IPV4_PLAIN, 0],
                (IPV4_BYTES as u16 + udp_bytes).to_be_bytes(),
                [0, 0],
                DONT_FRAGMENT.to_be_bytes(),
                [HOP_LIMIT, PROTOCOL_UDP],
            ];
            headers.put(addresses.as_flattened());
            headers.put(&checksum(sum(header.as_flattened()) + address_sum));
            headers.put(header.as_flattened());
            ETHER_TYPE_IPV4
        }
        (IpAddr::V6(local), IpAddr::V6(remote)) => {
            let addresses = [local.octets(), remote.octets()];
            udp(sum(addresses.as_flattened()));
            let [high, low] = udp_bytes.to_be_bytes();
            headers.put(addresses.as_flattened());
            headers.put(&[6 << 4, 0, 0, 0, high, low, PROTOCOL_UDP, HOP_LIMIT]);
            ETHER_TYPE_IPV6
        }
        _ => return None,
    };
    headers.put(&ether_type.to_be_bytes());
    if let Some(tag) = hop.tag {
        headers.put(&tag);
        headers.put(&ETHER_TYPE_VLAN.to_be_bytes());
    }
    headers.put(&hop.local);
    headers.put(&hop.next);
    Some(headers.start)
}

/// Writes each header in front of the last.
struct Backwards<'a> {
    headroom: &'a mut [u8; HEADROOM_BYTES],
    start: usize,
}

impl Backwards<'_> {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.start -= bytes.len();
        self.headroom[self.start..][..bytes.len()].copy_from_slice(bytes);
    }
}

/// Part of an Internet checksum. Its sum is the same in any byte order and word size (RFC 1071), so
/// this adds native words in a loop that the compiler vectorises.
#[inline]
fn sum(bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks();
    let last = std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0));
    let value = |word: &[u8; 4]| u64::from(u32::from_ne_bytes(*word));
    words.iter().map(value).sum::<u64>() + value(&last)
}

#[inline]
fn checksum(sum: u64) -> [u8; 2] {
    let folded = (0..4).fold(sum, |sum, _| (sum & 0xffff) + (sum >> 16));
    (!(folded as u16)).to_ne_bytes()
}

/// A frame's payload, and the frame that would send it back from `port`.
#[cfg(feature = "fuzzing")]
pub fn echo_frame(frame: &[u8], port: u16) -> Option<(&[u8], Vec<u8>)> {
    let (peer, payload) = parse(frame)?;
    let payload = &frame[payload];
    let mut reply = [&[0; HEADROOM_BYTES], payload].concat();
    let start = wrap(&mut reply, port, &peer)?;
    Some((payload, reply.split_off(start)))
}

#[cfg(test)]
pub(super) mod tests {
    use etherparse::{PacketBuilder, VlanId};

    use super::*;

    const ROUTER: [u8; 6] = [2, 0, 0, 0, 0, 1];
    const CARD: [u8; 6] = [2, 0, 0, 0, 0, 2];

    /// A frame from the router, by an independent implementation.
    pub(crate) fn build(
        from: SocketAddr,
        to: SocketAddr,
        vlan: Option<u16>,
        payload: &[u8],
    ) -> Vec<u8> {
        let ethernet = PacketBuilder::ethernet2(ROUTER, CARD);
        macro_rules! ip {
            ($link:expr) => {
                match (from.ip(), to.ip()) {
                    (IpAddr::V4(from), IpAddr::V4(to)) => {
                        $link.ipv4(from.octets(), to.octets(), 64)
                    }
                    (IpAddr::V6(from), IpAddr::V6(to)) => {
                        $link.ipv6(from.octets(), to.octets(), 64)
                    }
                    _ => panic!("mixed families"),
                }
            };
        }
        let ip = match vlan {
            Some(id) => ip!(ethernet.single_vlan(VlanId::try_new(id).unwrap())),
            None => ip!(ethernet),
        };
        let mut frame = Vec::new();
        ip.udp(from.port(), to.port())
            .write(&mut frame, payload)
            .unwrap();
        frame
    }

    /// A client and its server, in each family.
    pub(crate) fn pairs() -> [[SocketAddr; 2]; 2] {
        [
            ["198.51.100.7:50123", "192.0.2.1:4000"],
            ["[2001:db8:1::7]:50123", "[2001:db8::1]:4000"],
        ]
        .map(|pair| pair.map(|address| address.parse().unwrap()))
    }

    fn assert_reply_matches([client, server]: [SocketAddr; 2], vlan: Option<u16>, payload: &[u8]) {
        let mut request = build(client, server, vlan, payload);
        request.extend([0xee; 7]);
        let (peer, place) = parse(&request).unwrap();
        assert_eq!((peer.address, &request[place]), (client, payload));

        let mut reply = [&[0xee; HEADROOM_BYTES], payload].concat();
        let start = wrap(&mut reply, server.port(), &peer).unwrap();
        let mut expected = build(server, client, vlan, payload);
        expected[..12].rotate_left(6);
        assert_eq!(reply[start..], expected);
    }

    #[test]
    fn a_padded_request_is_read_and_its_reply_goes_back_the_same_way_at_every_size() {
        let payload: Vec<u8> = (0..1200u32).map(|n| 255 - (n * n % 61) as u8).collect();
        for (pair, vlan) in pairs()
            .into_iter()
            .flat_map(|pair| [(pair, None), (pair, Some(77))])
        {
            (0..=1200).for_each(|bytes| assert_reply_matches(pair, vlan, &payload[..bytes]));
        }
    }

    #[test]
    fn every_checksum_value_is_written_right_including_zero() {
        (0..=u16::MAX).for_each(|word| assert_reply_matches(pairs()[1], None, &word.to_be_bytes()));
    }

    #[test]
    fn a_frame_cut_anywhere_is_refused() {
        for [client, server] in pairs() {
            let frame = build(client, server, Some(5), &[1; 40]);
            assert!((0..frame.len()).all(|bytes| parse(&frame[..bytes]).is_none()));
        }
    }
}
